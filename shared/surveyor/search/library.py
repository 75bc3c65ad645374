"""Everything that a data folder offers to search: its own current pages, its bookmarks and its mirrors."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from surveyor.errors import UsageError
from surveyor.http import editions, urls
from surveyor.ledger.reader import Log
from surveyor.ledger.restored import check_folder
from surveyor.search import indexing, mirrors
from surveyor.search.index import (
    OWN,
    PageRow,
    Progress,
    SearchIndex,
    kept_files,
    no_progress,
    opened,
    own_file,
    remove,
    writable,
)
from surveyor.search.matching import Matcher
from surveyor.search.query import Query, parse
from surveyor.search.results import Copy, Results, find, no_page
from surveyor.search.scope import Scope
from surveyor.search.sites import Site as Site
from surveyor.search.sites import crawl_in, sites
from surveyor.store.folder import Folder, store_folder
from surveyor.tlog.checkpoint import CHECKPOINT_KEY

_PAGES_AT_ONCE = 200
_VERSIONS_NAMED = 20
_SECONDS_FOR_TITLES = 0.1


class StoredPage(NamedTuple):
    url: str
    sha256: str
    fetched_at: str
    ledger_index: int | None  # None for a bookmark
    meta_sha256: str | None
    source: str
    text: str
    meta: bytes | None  # for `extract.metadata.load`


class Library:
    """Files are opened for each call, so a long-lived Library sees crawls, withdrawals and new mirrors.

    With `use`, any corpus whose `uses` lack it is left out of every answer.
    """

    def __init__(self, data: Path, *, use: str | None = None, bookmarks: bool = True) -> None:
        self.data, self._use, self._bookmarks = data, use, bookmarks
        self._temporary: TemporaryDirectory[str] | None = None

    @classmethod
    def of_log(cls, log: Log, progress: Progress = no_progress, *, use: str | None = None) -> "Library":
        """A checked copy of a SOURCE's current pages, in a temporary folder that `close` deletes."""
        temporary = TemporaryDirectory(prefix="surveyor-")
        library = cls(Path(temporary.name), use=use)
        library._temporary = temporary
        mirrors.copy(library.data, log, pinned=False, progress=progress)
        return library

    def close(self) -> None:
        if self._temporary:
            self._temporary.cleanup()

    def search(
        self,
        query: str,
        *,
        site: str | None = None,
        version: str | None = None,
        limit: int = 10,
        offset: int = 0,
        semantic: bool = False,
        progress: Progress = no_progress,
    ) -> Results:
        """The best sections, one from each page that is not a whole book. Our own new pages are indexed first.

        `site` is `HOST[:PORT][/PATH]` or `/PATH`. `semantic` also ranks by meaning: see `search.semantic`.
        """
        if limit < 1 or offset < 0:
            raise UsageError("the limit must be at least 1, and the offset at least 0")
        parsed, prepare = parse(query, site, version), None
        if semantic:
            from surveyor.search.semantic import embed_new_pages, meaning_of  # an optional extra

            prepare = partial(embed_new_pages, progress=progress)
        with crawl_in(self.data, self._use) as crawl:  # first, so that a page that is read meanwhile is not missed
            waiting = crawl.waiting(parsed.scope) if crawl else 0
        with self._indexes(progress=progress, prepare=prepare) as every:
            indexes = _searchable(every)
            meaning = meaning_of(indexes, parsed) if semantic and parsed.terms else None
            results = find(indexes, parsed, limit, offset, meaning)
            notes = results.notes if results.total or (every and not indexes) else [_why_nothing(indexes, parsed)]
            barred = [_barred(index) for index in every if index not in indexes]
        return replace(results, notes=[_partial(waiting)] * bool(waiting) + barred + notes, waiting=waiting)

    def page(self, url: str) -> StoredPage | None:
        """A bookmark or a mirrored page: of several, the one read last. Our own pages are in the public store."""
        with self._indexes(own=False) as indexes:
            held = [(index, page) for index in indexes if (page := index.page_as_typed(url))]
            return _stored(*max(held, key=lambda pair: pair[1].record.fetched_at)) if held else None

    def pages(self) -> Iterator[StoredPage]:
        """Every bookmark and mirrored page. No file stays open between pages, so any thread may ask for the next."""
        with self._indexes(own=False) as indexes:
            listed = {index.source: [page.record.url for page in index.pages()] for index in indexes}
        for source, addresses in listed.items():
            for start in range(0, len(addresses), _PAGES_AT_ONCE):
                yield from self._still_held(source, addresses[start : start + _PAGES_AT_ONCE])

    def _still_held(self, source: str, addresses: list[str]) -> list[StoredPage]:
        with self._indexes(own=False) as indexes:
            theirs = (index for index in indexes if index.source == source)
            return [_stored(index, page) for index in theirs for page in map(index.page, addresses) if page]

    def with_text(self, sha256: str) -> list[StoredPage]:
        """The current pages that have this text, from every source."""
        with self._indexes() as indexes:
            return [_stored(index, page) for index in indexes for page in index.holders(sha256)]

    def sites(self) -> list[Site]:
        """What there is, by source, section and version. A section is listed as soon as a page of it waits."""
        with crawl_in(self.data, self._use) as crawl, self._indexes(seconds=_SECONDS_FOR_TITLES) as indexes:
            own = next((index for index in indexes if index.source == OWN), None)
            return sites(own, crawl) + [site for index in indexes if index is not own for site in sites(index, None)]

    def holders(self, digests: Collection[str]) -> list[Copy]:
        """The bookmarks and mirrored pages that have any of these texts."""
        with self._indexes(own=False) as indexes:
            return [
                Copy(page.record.url, index.source, sha256)
                for index in indexes
                for sha256 in sorted(digests)
                for page in index.holders(sha256)
            ]

    def rebuild(self, progress: Progress = no_progress) -> int:
        """Index our own pages afresh from the public store, and the others from their texts. Gives how many."""
        remove(writable(own_file(self.data)))
        for path in kept_files(self.data):
            with opened(path) as index, index.changing():
                index.reindex()
        with self._indexes(progress=progress) as indexes:
            return sum(map(len, indexes))

    @contextmanager
    def _indexes(
        self,
        *,
        own: bool = True,
        seconds: float | None = None,
        progress: Progress = no_progress,
        prepare: Callable[[list[SearchIndex]], None] | None = None,
    ) -> Iterator[list[SearchIndex]]:
        """Each as a snapshot. Before that, ours is brought up to date, and `prepare` may change the searchable ones."""
        with ExitStack() as stack:
            indexes = []
            if own and (store_folder(self.data) / CHECKPOINT_KEY).exists():
                check_folder(self.data)
                files = Folder(store_folder(self.data), self.data / "scratch")
                indexes.append(stack.enter_context(indexing.own_index(files, self.data, seconds, progress)))
            indexes += [stack.enter_context(opened(path)) for path in kept_files(self.data, bookmarks=self._bookmarks)]
            indexes = [index for index in indexes if self._use is None or self._use in index.uses]
            if prepare:
                prepare(_searchable(indexes))
            for index in indexes:
                stack.enter_context(index.snapshot())
            yield indexes


def _searchable(indexes: list[SearchIndex]) -> list[SearchIndex]:
    return [index for index in indexes if "search" in index.uses]


def _stored(index: SearchIndex, page: PageRow) -> StoredPage:
    return StoredPage(*page.record, index.source, index.text(page), index.meta(page))


def _barred(index: SearchIndex) -> str:
    whose = "This survey's pages" if index.source == OWN else f"The pages mirrored from {index.source}"
    return f"{whose} are not searched, since their `uses` leave out search."


def _partial(waiting: int) -> str:
    pages = "1 page is" if waiting == 1 else f"{waiting:,} pages are"
    return f"The crawl has not finished: {pages} still waiting to be read, so these results are partial."


def _why_nothing(indexes: list[SearchIndex], query: Query) -> str:
    if not query.terms:
        if not query.text:
            return "Give some words to search for."
        return f"“{query.text}” has no letter or digit, and punctuation is not indexed. Try words that describe it."
    if not any(len(index) for index in indexes):
        return "There is nothing to search yet: there is no current page, bookmark or mirror."
    if query.scope and not Matcher(indexes, Query("", (), query.scope)).has_passages:
        held = [site for index in indexes for site in sites(index, None)]
        return f"{no_page(query)} is held here. {_what_there_is(query.scope, held)}"
    if phrases := [f"“{term.typed}”" for term in query.terms if term.required]:
        return f"{no_page(query)} has {' and '.join(phrases)}. Words in quotes must be there, together and in order."
    return f"{no_page(query)} has {'this word' if len(query.terms) == 1 else 'any of these words'}."


def _what_there_is(scope: Scope, held: list[Site]) -> str:
    """What may have been meant by a filter that lets no page through."""
    versions = {site.version for site in held if site.version and scope.accepts_host(urls.parts(site.url).host)}
    if scope.version and versions:
        return f"The versions are {', '.join(sorted(versions, key=editions.version_order)[:_VERSIONS_NAMED])}."
    known = Counter[str]()
    for site in held:
        parts = urls.parts(site.url)
        known[parts.host + parts.port] += site.pages
    if near := get_close_matches(str(Scope(scope.host, scope.port)), known, n=1):
        return f"The nearest site is {near[0]}."
    return f"There are pages of {', '.join(name for name, _ in known.most_common(5))}."
