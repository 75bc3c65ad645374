"""Everything that a data folder offers to search: its own current pages, its bookmarks and its mirrors."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from surveyor.clock import SystemClock
from surveyor.errors import UsageError
from surveyor.http import urls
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
from surveyor.search.query import Query, SiteFilter, parse
from surveyor.search.results import Copy, Results, find
from surveyor.store.folder import DataFolder, Folder, store_folder
from surveyor.tlog.checkpoint import CHECKPOINT_KEY


class StoredPage(NamedTuple):
    url: str
    sha256: str
    fetched_at: str
    ledger_index: int | None  # None for a bookmark
    meta_sha256: str | None
    source: str
    text: str
    meta: bytes | None  # for `extract.metadata.load`


class Site(NamedTuple):
    origin: str
    source: str
    pages: int
    read_at: str  # of its most recently read page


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
        limit: int = 10,
        offset: int = 0,
        semantic: bool = False,
        progress: Progress = no_progress,
    ) -> Results:
        """The best sections, one from each page. Our own new pages are indexed first.

        `site` is `HOST[:PORT][/PATH]`. `semantic` also ranks by meaning: see `search.semantic`.
        """
        if limit < 1 or offset < 0:
            raise UsageError("the limit must be at least 1, and the offset at least 0")
        parsed, prepare = parse(query, site), None
        if semantic:
            from surveyor.search.semantic import embed_new_pages, meaning_of  # an optional extra

            prepare = partial(embed_new_pages, progress=progress)
        with self._indexes(progress=progress, prepare=prepare) as every:
            indexes = _searchable(every)
            meaning = meaning_of(indexes, parsed) if semantic and parsed.terms else None
            results = find(indexes, parsed, limit, offset, meaning)
            notes = results.notes if results.total or (every and not indexes) else [_why_nothing(indexes, parsed)]
            barred = [_barred(index) for index in every if index not in indexes]
        return results._replace(notes=barred + notes + ([] if results.total else _crawl_under_way(self.data)))

    def page(self, url: str) -> StoredPage | None:
        """A bookmark or a mirrored page: of several, the one read last. Our own pages are in the public store."""
        with self._indexes(own=False) as indexes:
            held = [(index, page) for index in indexes if (page := index.page_as_typed(url))]
            return _stored(*max(held, key=lambda pair: pair[1].record.fetched_at)) if held else None

    def pages(self) -> Iterator[StoredPage]:
        """Every bookmark and mirrored page."""
        with self._indexes(own=False) as indexes:
            for index in indexes:
                yield from (_stored(index, page) for page in index.pages())

    def with_text(self, sha256: str) -> list[StoredPage]:
        """The current pages that have this text, from every source."""
        with self._indexes() as indexes:
            return [_stored(index, page) for index in indexes for page in index.holders(sha256)]

    def sites(self) -> list[Site]:
        """What there is, by origin and source."""
        with self._indexes(seconds=0) as indexes:
            return [site for index in indexes for site in _sites(index)]

    def holders(self, digests: Collection[str]) -> list[Copy]:
        """The current pages, bookmarks and mirrored pages that have any of these texts. Nothing new is indexed."""
        wanted = set(digests)
        with self._indexes(seconds=0) as indexes:
            return [
                Copy(page.url, index.source, page.sha256)
                for index in indexes
                for page in index.records()
                if page.sha256 in wanted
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


def _sites(index: SearchIndex) -> list[Site]:
    sql = """SELECT substr(url, 1, 7 + instr(substr(url, 9), '/')), ?, count(*), max(fetched_at)
             FROM (SELECT url, fetched_at FROM page UNION ALL SELECT url, fetched_at FROM pending) GROUP BY 1"""
    return list(map(Site._make, index.db.execute(sql, (index.source,))))


def _barred(index: SearchIndex) -> str:
    whose = "This survey's pages" if index.source == OWN else f"The pages mirrored from {index.source}"
    return f"{whose} are not searched, since their `uses` leave out search."


def _crawl_under_way(data: Path) -> list[str]:
    """What is looked for may be on a page that has not been read yet."""
    if not DataFolder.exists(data):
        return []
    from surveyor.crawler.activity import Activity, phase_now  # slow to import, and needed only when nothing is found
    from surveyor.crawler.models import WAITING
    from surveyor.crawler.survey import Survey

    folder = DataFolder(data)
    with closing(folder.table), suppress(UsageError):  # a folder of bookmarks and mirrors has no settings
        survey = Survey(folder.table, folder.files, SystemClock())
        if not any(host.tally.get(WAITING) for host in survey.hosts()):  # at most, revisits are due
            return []
        activity = phase_now(survey).state
        if activity == Activity.READING:
            return ["A crawl is under way, so there will be more pages to search."]
        if activity in (Activity.STOPPED, Activity.STALLED, Activity.HELD_UP):
            return ["The crawl has not finished. `surveyor status` shows what is waiting."]
    return []


def _why_nothing(indexes: list[SearchIndex], query: Query) -> str:
    if not query.terms:
        if not query.text:
            return "Give some words to search for."
        return f"“{query.text}” has no letter or digit, and punctuation is not indexed. Try words that describe it."
    if not any(len(index) for index in indexes):
        return "There is nothing to search yet: there is no current page, bookmark or mirror."
    if query.site and (problem := _empty_filter(indexes, query.site)):
        return problem
    where = f" of {query.site}" if query.site else ""
    if phrases := [f"“{term.typed}”" for term in query.terms if term.required]:
        return f"No page{where} has {' and '.join(phrases)}. Words in quotes must be there, together and in order."
    return f"No page{where} has {'this word' if len(query.terms) == 1 else 'any of these words'}."


def _empty_filter(indexes: list[SearchIndex], site: SiteFilter) -> str | None:
    """Says so if the filter itself lets no page through, with the site that may have been meant."""
    if Matcher(indexes, Query("", (), site)).has_passages:
        return None
    known = Counter[str]()
    for each in (each for index in indexes for each in _sites(index)):
        parts = urls.parts(f"{each.origin}/")
        known[parts.host + parts.port] += each.pages
    near = get_close_matches(str(site._replace(segments=())), known, n=1)
    advice = (
        f"The nearest site is {near[0]}."
        if near
        else f"There are pages of {', '.join(name for name, _ in known.most_common(5))}."
    )
    return f"No page of {site} is held here. {advice}"
