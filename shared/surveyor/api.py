"""The Python API, which `import surveyor` exports and docs/api.md describes. Nothing here requests a crawled site."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import unquote

from surveyor.clock import epoch
from surveyor.current import State
from surveyor.entries import Outcome, digest, uses_of
from surveyor.errors import SurveyorError, UsageError
from surveyor.extract import metadata
from surveyor.extract.metadata import Metadata
from surveyor.extract.result import RECIPES, Format
from surveyor.http import urls
from surveyor.http.directives import ALL_USES
from surveyor.ledger import receipt as receipts
from surveyor.ledger.changes import findings
from surveyor.ledger.dates import When, at_moment, since_moment, size_at
from surveyor.ledger.diff import Difference, Ignored, difference, ignoring
from surveyor.ledger.history import Content, Found, History, NoText, describe
from surveyor.ledger.reader import in_order, open_log, parse_key
from surveyor.ledger.receipt import Receipt
from surveyor.ledger.replay import replay
from surveyor.ledger.restored import check_folder
from surveyor.ledger.schema import Entry
from surveyor.ledger.stamps import first_stamp
from surveyor.ledger.versions import Change, Finding, Reading, Version
from surveyor.ledger.visits import all_visits, page_visits
from surveyor.store.folder import DataFolder, store_folder
from surveyor.tlog import source as sources
from surveyor.tlog.checkpoint import CHECKPOINT_KEY

if TYPE_CHECKING:
    from surveyor.search.library import Library, Site, StoredPage
    from surveyor.search.results import Results

Progress = Callable[[str, int, int], None]
"""Is told what is being done, how much of it is done, and how much there is in all."""

_Contents = Callable[[Reading], Content]

_PAGES_AT_ONCE = 8
_ANCHORS_SUGGESTED = 10
_UNREQUESTED = (Outcome.SET_ASIDE, Outcome.RESTORED)


@dataclass(frozen=True)
class Extracted:
    """What the recipe makes of a page. Either `text` and `meta` are set, or `reason` says why there is no text."""

    text: str | None
    sha256: str | None
    meta: Metadata | None
    meta_sha256: str | None
    reason: str | None
    recipe: str = RECIPES[Format.HTML]


@dataclass(frozen=True, kw_only=True)
class Page:
    """A stored page, or one section of it. The digests and `meta` are always those of the whole page."""

    url: str
    text: str
    meta: Metadata
    sha256: str
    meta_sha256: str | None
    read_at: str
    source: str  # "local", "bookmark", or the SOURCE that it came from
    recipe: str | None = None
    ledger_index: int | None = None
    section: str | None = None  # the section's title and anchor, if `text` is one section
    anchor: str | None = None
    moved_from: str | None = None  # the URL that was asked for, if that has moved here
    next_read_at: str | None = None  # for an earlier date: when the page was read next
    same_at_next_read: bool | None = None  # None too if that reading used another recipe

    @property
    def title(self) -> str | None:
        return self.meta.title

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"title": self.title, "meta": self.meta.model_dump()}


class Changes(list[Change]):
    """In the order in which they were seen. `uncompared` has the pages that differ from one recipe to the next."""

    def __init__(self, found: Sequence[Finding]) -> None:
        super().__init__(finding.change for finding in found if finding.change)
        self.uncompared = [finding.latest.url for finding in found if finding.uncompared]

    @property
    def notes(self) -> list[str]:
        """Sentences that a reader of the list should see."""
        if not (count := len(self.uncompared)):
            return []
        pages = "1 page" if count == 1 else f"{count:,} pages"
        return [f"{pages} could not be compared across a change of recipe. `surveyor diff` shows what differs."]


@dataclass(frozen=True)
class Diff:
    """Two versions of a page. If nothing differs, `lines` is empty and both are the latest.

    Only in `Corpus.diffs` can a side be None: it has no text, or none that was compared.
    """

    old: Page | None
    new: Page | None
    lines: list[str]  # of a unified diff, without line ends
    notes: list[str]  # sentences that a reader of the diff should see
    url: str
    change: Change | None  # what the site is known to have done
    uncompared: bool  # some of `lines` compare texts of two recipes, and may not be the site's doing

    @property
    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    def as_dict(self) -> dict[str, Any]:
        names = ("url", "read_at", "ledger_index", "sha256", "meta_sha256", "recipe")
        old, new = (page and {name: getattr(page, name) for name in names} for page in (self.old, self.new))
        facts = {"url": self.url, "changed": bool(self.change), "uncompared": self.uncompared, "old": old, "new": new}
        return facts | {"change": self.change and self.change.as_dict(), "diff": self.text, "notes": self.notes}


def extract_page(html: bytes | str, content_type: str | None = None) -> Extracted:
    """The text and metadata that a crawl would store for this page. `content_type` is the header that came with it."""
    from surveyor.extract.worker import extract  # commands that only read need not load the worker pool

    if isinstance(html, str):
        html, content_type = (
            html.encode(errors="replace"),
            f"{(content_type or 'text/html').partition(';')[0]}; charset=utf-8",
        )
    found = extract(html, content_type)
    if found.text is None:
        return Extracted(None, None, None, None, str(found.reason))
    meta, meta_sha256 = metadata.load(found.text, found.metadata), digest(found.metadata) if found.metadata else None
    return Extracted(found.text, digest(found.text.encode()), meta, meta_sha256, None, found.recipe)


def verify_receipt(receipt: bytes | str, key: str, *, timestamp_root: bytes | str | None = None) -> Receipt:
    """Check a receipt offline against a verifier key. Raises ProofError if it is damaged or forged.

    With `timestamp_root`, an authority's root certificate in PEM or DER, it must also carry that authority's stamp.
    """
    root = timestamp_root.encode(errors="replace") if isinstance(timestamp_root, str) else timestamp_root
    return receipts.check(
        receipt.encode(errors="replace") if isinstance(receipt, str) else receipt, parse_key(key), root
    )


def open_data(
    path: str | os.PathLike[str] = "surveyor-data",
    *,
    key: str | None = None,
    use: str | None = None,
    bookmarks: bool = True,
) -> "Corpus":
    """Your own data folder: its survey, bookmarks and mirrors. With `use`, only text whose `uses` include it."""
    data = Path(os.path.expanduser(path))  # noqa: PTH111  (Path's own method raises for an unknown user)
    if not DataFolder.exists(data):
        if (data / CHECKPOINT_KEY).is_file():
            raise UsageError(f"{data} is a survey's public folder, not a data folder. Open it with `open_source`.")
        raise UsageError(f"no survey in {data}. Start one with `surveyor crawl URL`, or name another with --data.")
    return Corpus(sources.PublicFolder(store_folder(data)), key, use, data, bookmarks)


def open_source(source: str | os.PathLike[str], *, key: str | None = None, use: str | None = None) -> "Corpus":
    """Anyone's public folder or bucket URL. Without `key`, the key first seen there is remembered and required."""
    return Corpus(sources.open_source(os.fspath(source)), key, use, None, False)


class Corpus:
    """Made by `open_data` or `open_source`. Each call reads the latest checkpoint, and checks its answer against it."""

    def __init__(
        self, source: sources.Source, key: str | None, use: str | None, data: Path | None, bookmarks: bool
    ) -> None:
        if use is not None and use not in ALL_USES:
            raise UsageError(f"{use!r} is not a use. The uses are {', '.join(ALL_USES)}.")
        self._source, self._key, self._use, self._data, self._bookmarks = source, key, use, data, bookmarks
        self._copy: tuple[bytes, Library] | None = None  # of a SOURCE, for search, with its root hash
        self.tell: Callable[[str], None] = lambda line: None  # is told why a call will be slow

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._source.close()
        self._drop_copy()

    def search(
        self,
        query: str,
        *,
        site: str | None = None,
        version: str | None = None,
        limit: int = 10,
        offset: int = 0,
        semantic: bool = False,
        progress: Progress = lambda doing, done, total: None,
    ) -> "Results":
        """The sections that best answer a query, one for each page. `site` is `HOST[:PORT][/PATH]` or `/PATH`.

        A SOURCE has no search index, so its current pages are first copied to a temporary one.
        """
        library = self._library(progress)
        return library.search(
            query, site=site, version=version, limit=limit, offset=offset, semantic=semantic, progress=progress
        )

    def sites(self) -> "list[Site]":
        """Each origin that can be searched, with its source, number of pages and latest reading."""
        return self._library().sites()

    def show(self, url: str, at: When | None = None) -> Page:
        """A page as it is stored now, or as it was last read by a date. `URL#anchor` gives one section.

        Raises NoText, saying why, if there is none.
        """
        address, moment = _address(url), None if at is None else at_moment(at)
        try:
            history = self._history()
            page = self._found_page(history, history.find(address, moment))
        except NoText:
            if (kept := self._kept(address, moment)) is None:
                raise
            page = kept
        else:  # a mirror's date is a stranger's word, so only a bookmark can outdate the survey's own reading
            kept = self._kept(page.url, moment)
            if kept and kept.ledger_index is None and kept.read_at > page.read_at and kept.text != page.text:
                page = replace(kept, moved_from=page.moved_from)
        return _section(page, url.strip().partition("#")[2])

    def pages(self) -> Iterator[Page]:
        """Every current page of the survey in order of URL, then any bookmarks and mirrored pages."""
        yield from self._survey_pages()
        if self._data:
            yield from map(_kept_page, self._library().pages())

    def changes(self, since: When | None = None, *, ignore: str | Iterable[str] = ()) -> Changes:
        """How each page differs from what it was at a date. Without a date, each page's latest change.

        An edit that lies only in lines which match one of the regular expressions in `ignore` is left out.
        """
        ignored, (history, found) = ignoring(ignore), self._findings(since)
        if ignored:
            compared = self._differences(history, (each._replace(text=None) for each in found), ignored)
            found = [each.finding for each, _ in compared]
        return Changes(found)

    def diff(self, url: str, since: When | None = None, *, ignore: str | Iterable[str] = ()) -> Diff:
        """A page's last two versions, or what it was at a date and what it is now. Raises NoText if it has none."""
        moment, ignored = None if since is None else since_moment(since), ignoring(ignore)
        history, found = self._recorded(_address(url))
        finding, content = history.edits(found, moment), cache(history.content)
        shown = difference(finding, content, ignored)
        diff = self._diff(shown._replace(old=shown.old or finding.latest, new=shown.new or finding.latest), content)
        notes = [f"{describe(each)}." for each in (*found.redirects, found.reading) if each and not each.has_text]
        return replace(diff, notes=notes + diff.notes)

    def diffs(self, since: When | None = None, *, ignore: str | Iterable[str] = ()) -> Iterator[Diff]:
        """A `Diff` for each page that `changes` lists or could not compare.

        With a date, a page that was added or is gone has its whole text in the diff.
        """
        ignored, (history, found) = ignoring(ignore), self._findings(since)
        wanted = (each._replace(text=None) if since is None else each for each in found)
        return (self._diff(*each) for each in self._differences(history, wanted, ignored))

    def visits(self, url: str | None = None, since: When | None = None) -> Iterator[Entry]:
        """The ledger's visits, oldest first: all of them, or those to a page and to the addresses that moved to it."""
        moment, history = None if since is None else since_moment(since), self._history()
        return all_visits(history.log, moment) if url is None else iter(page_visits(history, _address(url), moment))

    def receipt(self, url: str, at: When | None = None) -> bytes:
        """A file that proves a reading of a page, with the first time stamp that covers it. Raises NoText."""
        history, found = self._recorded(_address(url), None if at is None else at_moment(at))
        reading = found.with_text()
        stamp = first_stamp(history.log, reading.ledger_index, self.tell)
        return receipts.issue(history.log, reading.ledger_index, history.content(reading), stamp)

    def _findings(self, since: When | None) -> tuple[History, list[Finding]]:
        moment, history = None if since is None else since_moment(since), self._history()
        return history, findings(history, None if moment is None else size_at(history.log, moment))

    def _differences(
        self, history: History, found: Iterable[Finding], ignored: Ignored | None
    ) -> Iterator[tuple[Difference, _Contents]]:
        """Those that still show something, each with the files that were fetched for it."""

        def fetch(finding: Finding) -> tuple[Difference, _Contents]:
            content = cache(history.content)
            try:
                return difference(finding, content, ignored), content
            except NoText:  # it was withdrawn a moment ago
                return Difference(finding, None, None, []), content

        fetched = (result for _, result in in_order(self._source, fetch, found, _PAGES_AT_ONCE))
        return ((each, content) for each, content in fetched if each.finding.change or each.finding.edits)

    def _diff(self, shown: Difference, content: _Contents) -> Diff:
        finding = shown.finding
        old, new = (self._page(side, content(side)) if side else None for side in (shown.old, shown.new))
        notes = [
            f"It was read with the recipe {a.version.recipe} and then with {b.version.recipe}. "
            "What differs between those two readings may be ours alone, so it is not counted as a change."
            for a, b in finding.uncompared
        ]
        return Diff(old, new, shown.lines, notes, finding.latest.url, finding.change, bool(notes))

    def _recorded(self, address: str, moment: float | None = None) -> tuple[History, Found]:
        """Raises NoText if the survey never read the page. If `show` has a copy of it all the same, it says so."""
        try:
            history = self._history()
            found = history.find(address, moment)
            if not (found.reading or found.redirects):
                found.with_text()  # raises, with the reason
        except NoText:
            if (kept := self._kept(address)) is None:
                raise
            if kept.ledger_index is None:
                raise NoText(f"{kept.url} is a bookmark, which has no history or proof") from None
            advice = f"Its survey has one: give --from {kept.source}"
            raise NoText(f"{kept.url} is a mirrored copy, which has no history or proof. {advice}") from None
        return history, found

    def _kept(self, address: str, moment: float | None = None) -> Page | None:
        """The latest bookmark or mirrored copy of a page, if it was read by then."""
        kept = self._library().page(address) if self._data else None
        return _kept_page(kept) if kept and (moment is None or epoch(kept.fetched_at) <= moment) else None

    def _history(self) -> History:
        """Raises NoText if a data folder has no ledger yet, or the survey's text is not meant for our use."""
        if self._data and not (store_folder(self._data) / CHECKPOINT_KEY).exists():
            raise NoText(f"the survey in {self._data} has not read any page yet")
        if self._data:
            check_folder(self._data)
        history = History(open_log(self._source, self._key, remember=self._data is None), self.tell)
        if self._use and self._use not in (uses := uses_of(history.settings() or {})):
            raise NoText(f"this survey's text is only for {', '.join(uses)}, and not for {self._use}")
        return history

    def _library(self, progress: Progress = lambda doing, done, total: None) -> "Library":
        from surveyor.search.library import Library  # slow to import, and the history commands seldom need it

        if self._data:
            if self._key is not None and (store_folder(self._data) / CHECKPOINT_KEY).exists():
                open_log(self._source, self._key, remember=False)  # the index itself knows nothing of a pinned key
            return Library(self._data, use=self._use, bookmarks=self._bookmarks)
        log = self._history().log
        if self._copy is None or self._copy[0] != log.checkpoint.root:
            self._drop_copy()
            self._copy = log.checkpoint.root, Library.of_log(log, progress, use=self._use)
        return self._copy[1]

    def _drop_copy(self) -> None:
        if self._copy:
            self._copy[1].close()
        self._copy = None

    def _survey_pages(self) -> Iterator[Page]:
        try:
            history = self._history()
        except NoText:
            if self._data is None:
                raise
            return

        def fetch(reading: Reading) -> Page | None:
            try:
                return self._page(reading, history.content(reading))
            except NoText:  # it was withdrawn a moment ago
                return None

        columns = "ledger_index, url, read_at, sha256, meta_sha256, recipe"
        with replay(history.log.entries()) as db:
            rows = db.execute(f"SELECT {columns} FROM page WHERE state = 'current' ORDER BY page")
            readings = (
                Reading(index, url, Version(State.CURRENT, sha256, meta, recipe, None), "read", None, at, at)
                for index, url, at, sha256, meta, recipe in rows
            )
            yield from (page for _, page in in_order(self._source, fetch, readings, _PAGES_AT_ONCE) if page)

    def _found_page(self, history: History, found: Found) -> Page:
        reading, later = found.with_text(), _next_reading(history, found)
        return replace(
            self._page(reading, history.content(reading)),
            moved_from=found.redirects[0].url if found.redirects else None,
            next_read_at=later.at if later else None,
            same_at_next_read=_same(reading, later),
        )

    def _page(self, reading: Reading, content: Content) -> Page:
        assert reading.version.sha256
        return Page(
            url=reading.url,
            text=content.text,
            meta=content.metadata,
            sha256=reading.version.sha256,
            meta_sha256=reading.version.meta_sha256,
            read_at=reading.read_at,
            source="local" if self._data else self._source.name,
            recipe=reading.version.recipe,
            ledger_index=reading.ledger_index,
        )


def _kept_page(kept: "StoredPage") -> Page:
    return Page(
        url=kept.url,
        text=kept.text,
        meta=Content(kept.text, kept.meta).metadata,
        sha256=kept.sha256,
        meta_sha256=kept.meta_sha256,
        read_at=kept.fetched_at,
        source=kept.source,
        ledger_index=kept.ledger_index,
    )


def _address(typed: str) -> str:
    if (url := urls.typed(typed)) is None:
        raise UsageError(f"{typed[:200]!r} is not an http or https URL of at most {urls.MAX_URL_LENGTH} characters")
    return url


def _next_reading(history: History, found: Found) -> Reading | None:
    """A page that was set aside or restored was not requested, so such an entry says nothing of the site."""
    if (following := found.next) is None or following.outcome not in _UNREQUESTED:
        return following
    later = takewhile(lambda each: each.ledger_index > following.ledger_index, history.lineage(found.url))
    requested = [each for each in later if each.outcome not in _UNREQUESTED]
    return requested[-1] if requested else None


def _same(reading: Reading, later: Reading | None) -> bool | None:
    """None if there is no later reading, or it used another recipe and so cannot be compared."""
    if later is None or (later.has_text and later.version.recipe != reading.version.recipe):
        return None
    return later.version == reading.version


def _section(page: Page, fragment: str) -> Page:
    """The section with this anchor, or else this title, with its subsections. An empty fragment means the page."""
    if not (wanted := unquote(fragment.partition(":~:")[0])):  # browsers add `:~:text=` for a highlight
        return page
    spans = metadata.spans(page.meta.sections, len(page.text))
    matches = [span for span in spans if span.section.anchor is not None and unquote(span.section.anchor) == wanted]
    for span in matches or [span for span in spans if _words(wanted) in _names(span.section)]:
        text = page.text[span.section.start : span.outer_end].rstrip() + "\n"
        return replace(page, text=text, section=span.section.title, anchor=span.section.anchor)
    names = [section.anchor or _words(section.title) for section in page.meta.sections]
    near = get_close_matches(wanted[:200], names, _ANCHORS_SUGGESTED) or names[:_ANCHORS_SUGGESTED]
    hint = f"Try {', '.join(f'#{name}' for name in near)}." if near else "It has no sections."
    raise SurveyorError(f"{page.url} has no section #{wanted[:200]}. {hint}")


def _names(section: metadata.Section) -> set[str]:
    return {_words(section.title), _words(section.anchor or "")} - {""}


def _words(text: str) -> str:
    """`Gas & Fees` and `gas-fees` are the same words."""
    return "-".join(re.findall(r"[^\W_]+", text.casefold()))
