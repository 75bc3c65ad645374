"""What there is to search, section by section, and how much of it a crawl has yet to read."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from surveyor.crawler.models import HOSTS, SETTINGS_KEY, WAITING, Host, Page, StoredSettings, new_queue
from surveyor.entries import uses_of
from surveyor.http import editions, urls
from surveyor.search.index import OWN, SearchIndex
from surveyor.search.scope import Scope
from surveyor.store.folder import DataFolder
from surveyor.store.ports import Table
from surveyor.store.records import decode, read, scan

_SECTION_GLOB = re.compile(r"(https?://[^*/]+/(?:[^*]*/)?)\*?")


class Site(NamedTuple):
    """One version of one section of a site."""

    origin: str
    source: str
    pages: int
    read_at: str | None  # of its most recently read page
    url: str  # the folder that holds it
    title: str | None  # of its front page
    version: str | None
    versions: list[str]  # all that there are of this manual, the preferred first
    waiting: int  # pages that the crawl has found and not yet read


class Crawl:
    """What a data folder's own survey is set to read, and has still to read."""

    def __init__(self, table: Table, stored: StoredSettings) -> None:
        self._table, self._settings = table, stored.settings
        self._hosts = [host for host in scan(table, Host, HOSTS) if host.tally.get(WAITING)]

    def waiting(self, scope: Scope | None) -> int:
        """On the scope's hosts, since a page that waits may link into any part of them."""
        return sum(host.tally[WAITING] for host in self._hosts if scope is None or scope.accepts_host(host.name))

    def folders(self) -> list[str]:
        """The sections to which the settings limit it, sorted. None lies within another."""
        from surveyor.settings import validate  # slow to import, and a search does not need it

        globs = validate(self._settings, "the stored settings", stored=True).globs
        found: list[str] = []
        for folder in sorted(glob[1] for glob in map(_SECTION_GLOB.fullmatch, globs) if glob):
            if not found or not folder.startswith(found[-1]):
                found.append(folder)
        return found

    def waiting_urls(self) -> Iterator[str]:
        for host in self._hosts:
            for origin in host.origins:
                rows = self._table.get_many(self._table.peek(new_queue(origin), host.tally[WAITING]))
                yield from (decode(Page, row).url for row in rows.values())


@contextmanager
def crawl_in(data: Path, use: str | None) -> Iterator[Crawl | None]:
    """None for a folder of bookmarks and mirrors, and for a survey whose text is not for this use."""
    if not DataFolder.exists(data):
        yield None
        return
    with closing(DataFolder(data).table) as table:
        stored = read(table, StoredSettings, SETTINGS_KEY)
        yield Crawl(table, stored) if stored and use in (None, *uses_of(stored.settings)) else None


def sites(index: SearchIndex | None, crawl: Crawl | None) -> list[Site]:
    """Those of one source. Only our own has a `crawl`, and it has no `index` until it has read a page."""
    folders = crawl.folders() if crawl else []
    held: dict[str, list[tuple[str, str]]] = defaultdict(list)
    for url, read_at in index.readings() if index is not None else ():
        held[_section(url, folders)].append((url, read_at))
    waiting = Counter(_section(url, folders) for url in (crawl.waiting_urls() if crawl else ()))
    sections = sorted({*held, *waiting}, key=lambda each: (editions.edition(each).before, editions.preference(each)))
    versions = defaultdict(list)
    for edition in filter(lambda each: each.version, map(editions.edition, sections)):
        versions[edition.page].append(edition.version)
    return [
        Site(
            origin=urls.parts(section).origin,
            source=OWN if index is None else index.source,
            pages=len(held[section]),
            read_at=max((read_at for _, read_at in held[section]), default=None),
            url=section,
            title=None if index is None else _title(index, section, [url for url, _ in held[section]]),
            version=editions.edition(section).version or None,
            versions=versions[editions.edition(section).page],
            waiting=waiting[section],
        )
        for section in sections
    ]


def _section(url: str, folders: list[str]) -> str:
    """The deepest of a page's origin, its folder among `folders`, and the folder of its version."""
    place, edition = bisect_right(folders, url + "/"), editions.edition(url)
    folder = (
        folders[place - 1] if place and (url + "/").startswith(folders[place - 1]) else url[: url.index("/", 8) + 1]
    )
    return max(folder, edition.folder, key=len) if edition.version else folder


def _title(index: SearchIndex, section: str, pages: list[str]) -> str | None:
    """That of the section's index page, or else of the first of its pages that was read."""
    found = map(index.page, (section, f"{section}index.html", section.rstrip("/"), *pages[:1]))
    return next((title for page in found if page and (title := index.title(page))), None)
