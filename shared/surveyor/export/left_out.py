"""Finding the pages that an export leaves out, and checking a manifest's reasons for them.

Comparing every page with every other would take quadratic time, so cheap fingerprints propose the pairs and the rules
in `filters` decide. An auditor needs only the rules.
"""

import heapq
import zlib
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator
from itertools import groupby, pairwise
from typing import get_args

from surveyor.export import filters
from surveyor.export.contents import Content, Contents
from surveyor.export.manifest import LeftOut, Reason
from surveyor.export.snapshot import CurrentPage, Snapshot
from surveyor.http import editions, urls
from surveyor.ledger.duplicates import is_alias, is_copy, keeping_order, nearly_same, url_order, words

_REASONS: tuple[Reason, ...] = get_args(Reason)
_BANDS, _HASHES_IN_A_BAND = 5, 3
_LINES_IN_A_FINGERPRINT = 2

Load = Callable[[Iterable[CurrentPage]], None]


def find_left_out(snapshot: Snapshot, contents: Contents, load: Load) -> list[LeftOut]:
    """In the ledger's order. The selected pages must be loaded; `load` fetches any other that a judgement needs."""
    return _Search(snapshot, contents, load).run()


def is_justified(claim: LeftOut, reasons: dict[str, Reason], snapshot: Snapshot, contents: Contents) -> bool:
    """Whether a manifest's reason for leaving a page out is true. `reasons` has all of the manifest's, by page.

    Every page that the claim names must be loaded.
    """
    page, reason, others = urls.identity(claim["url"]), claim["reason"], list(map(urls.identity, claim["of"]))
    content, text, texts = contents.get(page), contents.text(page), map(contents.text, others)
    if content is None or reason == "language" or text is None:
        return reason == "language" and text is None and not others
    if reason != "canonical" and snapshot.selection.all:
        return False
    if reason == "link_list":
        return content.is_link_list and not others
    if reason == "repeats":  # parts are smaller, so such claims cannot lean on each other in a circle
        return len(set(others)) == len(others) and filters.only_repeats(text, (part or text for part in texts))
    if len(others) != 1 or others[0] == page or (original := next(texts)) is None:
        return False
    if others[0] in reasons and _REASONS.index(reasons[others[0]]) <= _REASONS.index(reason):
        return False
    if reason == "canonical":
        return content.canonical == others[0] and (is_copy if snapshot.version >= 3 else nearly_same)(text, original)
    if snapshot.version >= 3 and editions.preference(others[0]) > editions.preference(page):
        return False
    return filters.is_near_duplicate(text, original)


class _Search:
    def __init__(self, snapshot: Snapshot, contents: Contents, load: Load) -> None:
        self._snapshot, self._contents, self._load = snapshot, contents, load
        self._found: dict[str, tuple[Reason, list[str]]] = {}  # by page
        self._partly_repeated: set[str] = set()  # hosts with a page that has another in it, and more

    def run(self) -> list[LeftOut]:
        self._judge()
        if self._snapshot.selection.since is not None and self._partly_repeated:
            # An all-in-one page changes whenever one of its chapters does. The other chapters show what it is.
            self._load(self._snapshot.pages_of(self._partly_repeated))
            self._judge()
        found = ((page.url, self._found.get(page.page)) for page in self._snapshot.pages())
        return [LeftOut(url=url, reason=why[0], of=why[1]) for url, why in found if why]

    def _judge(self) -> None:
        self._found.clear()
        self._judge_each_alone()
        self._find_canonical_copies()
        if not self._snapshot.selection.all:
            self._find_near_duplicates()
            self._find_repeats()

    def _judge_each_alone(self) -> None:
        for content in self._select("1"):
            if not filters.has_language(content.lang, self._snapshot.selection.lang):
                self._found[content.page] = ("language", [])
            elif content.is_link_list:
                self._found[content.page] = ("link_list", [])

    def _find_canonical_copies(self) -> None:
        contents = self._contents

        def text(page: str) -> str | None:
            if contents.get(page) is None and (unchanged := self._snapshot.find(page)):
                self._load([unchanged])
            return contents.text(page)

        for content in self._select("canonical IS NOT NULL"):
            if content.page not in self._found and is_alias(content.page, contents.canonical, text):
                original = contents.get(content.canonical or "")
                if original and not original.is_link_list:
                    self._found[content.page] = ("canonical", [original.url])

    def _find_near_duplicates(self) -> None:
        """Only among pages with the same first heading. The one that is first in `keeping_order` stays."""
        shared = "SELECT ifnull(heading, '') FROM content GROUP BY 1 HAVING min(sha256) != max(sha256)"
        pages = self._select(f"ifnull(heading, '') IN ({shared})", "ifnull(heading, '')")
        for _, group in groupby(pages, lambda content: content.heading or ""):
            originals: dict[int, str] = {}  # by band
            remaining = (content for content in group if content.page not in self._found)
            for content in sorted(remaining, key=lambda content: keeping_order(content.url)):
                text = self._text(content.page)
                bands = list(_bands(text))
                for page in dict.fromkeys(originals[band] for band in bands if band in originals):
                    if text != (original := self._text(page)) and filters.is_near_duplicate(text, original):
                        self._found[content.page] = ("near_duplicate", [self._url(page)])
                        break
                else:
                    originals |= {band: content.page for band in bands if band not in originals}

    def _find_repeats(self) -> None:
        """From the shortest text up, so that a page's parts come before it."""
        owners: dict[int, tuple[str, int]] = {}  # a page and its length, by the hash of one of its longest lines
        for _, same in groupby(self._select("1", "length, sha256, length(url), url"), lambda content: content.sha256):
            pages = [content for content in same if self._found.get(content.page, ("",))[0] != "language"]
            if not pages:
                continue
            text = self._text(pages[0].page)
            lines = filters.lines_of(text)
            candidates = {owners[key] for key in owners.keys() & map(hash, lines)}
            parts = self._parts(pages[0], text, lines, candidates) if candidates else []
            for content in pages if parts else ():
                self._found.setdefault(content.page, ("repeats", parts))
            if not parts:
                longest = heapq.nlargest(
                    _LINES_IN_A_FINGERPRINT, ((len(line), line) for line in lines if hash(line) not in owners)
                )
                owners.update((hash(line), (pages[0].page, len(text))) for _, line in longest)

    def _parts(self, content: Content, text: str, lines: set[str], candidates: set[tuple[str, int]]) -> list[str]:
        """The URLs of the pages that this one only repeats. Empty if it has more to say."""
        smaller = {page: length for page, length in candidates if length <= filters.PART_SHARE * len(text)}
        is_since = self._snapshot.selection.since is not None
        if not is_since and sum(smaller.values()) < len(text) / 2:
            return []
        parts = [page for page in smaller if filters.is_part(filters.lines_of(self._text(page)), lines)]
        if parts and filters.only_repeats(text, map(self._text, parts)):
            return sorted(map(self._url, parts), key=url_order)
        if parts:
            self._partly_repeated.add(urls.parts(content.url).host)
        return []

    def _select(self, condition: str, order: str = "rowid") -> Iterator[Content]:
        query = f"SELECT * FROM content WHERE {condition} ORDER BY {order}"
        return map(Content._make, self._snapshot.db.execute(query))

    def _text(self, page: str) -> str:
        return self._contents.text(page) or ""

    def _url(self, page: str) -> str:
        content = self._contents.get(page)
        return content.url if content else page


def _bands(text: str) -> Iterator[int]:
    """Fingerprints of which nearly equal texts almost always share one: MinHash with one permutation, in bands."""
    hashes = sorted(map(zlib.crc32, map(str.encode, map(" ".join, pairwise(words(text))))))
    bins = _BANDS * _HASHES_IN_A_BAND
    lowest = [hashes[bisect_left(hashes, (n << 32) // bins) % len(hashes)] for n in range(bins if hashes else 0)]
    for start in range(0, len(lowest), _HASHES_IN_A_BAND):
        yield hash(tuple(lowest[start : start + _HASHES_IN_A_BAND]))
