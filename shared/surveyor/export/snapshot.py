"""What the ledger alone says about an export: its pages, their moves and links, and the survey's terms.

The writer and the auditor both ask here. With globs or `since`, only the entries about the pages concerned are parsed.
The others are still checked against the signed root, because nothing less shows that no page is missing.
"""

import csv
import heapq
import io
import json
import re
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import NamedTuple

from surveyor.current import State, state_of
from surveyor.entries import publishes, uses_of
from surveyor.errors import StoreError
from surveyor.export.manifest import EXPORT_VERSION, Removed, Selection, TreeHead, Withdrawn
from surveyor.http import urls
from surveyor.http.surface import Glob
from surveyor.ledger.reader import Log
from surveyor.ledger.replay import replay
from surveyor.ledger.schema import Entry
from surveyor.tlog.checkpoint import b64
from surveyor.tlog.tiles import WIDTH

# The last keys of a visit in canonical JSON. A quotation mark in a string is escaped, so no value can imitate them.
_VISIT_END = re.compile(
    rb'"sha256":(?:null|"(\w{64})"),"status":\w+,(?:"surprising":\w+,)?'
    rb'"type":"visit","url":"([ !#-\[\]-~]+)","v":\d+}'
)
_REDIRECT, _WITHDRAWAL = b'"outcome":"redirect"', b'"outcome":"withdrawn"'
_MOST_MOVES = 20  # in a row, from an alias to its page
_PAGES = "SELECT page, url, sha256, meta_sha256, read_at, recipe, ledger_index FROM page WHERE state = 'current'"


class CurrentPage(NamedTuple):
    page: str  # `urls.identity` of the URL
    url: str
    sha256: str
    meta_sha256: str | None
    read_at: str
    recipe: str | None
    ledger_index: int


class Terms(NamedTuple):
    """What the survey's text is for, and whether it may be passed on."""

    uses: list[str]
    publish: bool

    @classmethod
    def of(cls, settings: dict[str, object]) -> "Terms":
        return cls([use for use in uses_of({}) if use in uses_of(settings)], publishes(settings))


class Later(NamedTuple):
    """What the entries after an export's checkpoint say about it."""

    withdrawn: set[str]  # pages
    terms: list[Terms]  # of each change of settings, in order


class _State(NamedTuple):
    sha256: str | None
    meta_sha256: str | None
    moved_to: str | None


class _Changes(NamedTuple):
    earlier: dict[str, str | None]  # each page that changed, with the digest of its text before, if it was current
    texts: set[str]  # the digests of their texts, before and after, and of those to which a changed redirect leads


@contextmanager
def snapshot(
    log: Log, size: int, selection: Selection, leaving: Collection[str], version: int = EXPORT_VERSION
) -> Iterator["Snapshot"]:
    """`leaving` are pages to leave out because they were withdrawn after the first `size` entries."""
    try:
        with ExitStack() as databases:
            yield Snapshot(log, size, selection, leaving, version, databases)
    except sqlite3.OperationalError as error:
        raise StoreError(f"a temporary file could not be written: {error}") from error


class Snapshot:
    """The current pages at a checkpoint that a selection's globs and `since` take in.

    `db` is a temporary database, so memory stays flat. Its table `selected` names these pages.
    """

    def __init__(
        self, log: Log, size: int, selection: Selection, leaving: Collection[str], version: int, databases: ExitStack
    ):
        self.version = version  # of the export format, whose rules may differ
        self.log, self.selection, self.head = log, selection, tree_head(log, size)
        self.terms = Terms.of({})  # at the checkpoint
        self.hosts: set[str] = set()  # that the survey's settings have ever named
        self._site_files = [(0, False)]  # from which entry on, and whether the setting was on
        self._leaving, self._databases, self._fits = leaving, databases, _glob_test(selection)
        self._changes = None if selection.since is None else _changes(log, selection.since, size, self._fits, version)
        self._more_links = databases.enter_context(closing(sqlite3.connect("")))  # of the entries of type `links`
        self._more_links.execute("CREATE TABLE linking (page, url, ledger_index, links, links_sha256)")
        self.db = databases.enter_context(replay(self._noting_other_types(self._relevant_entries()), links=True))
        self._whole_ledger = self.db if self._changes is None else None
        self.withdrawn_since: list[Withdrawn] = []
        self.db.execute("CREATE TABLE selected (page TEXT PRIMARY KEY)")
        self.db.executemany("INSERT INTO selected VALUES (?)", self._select())

    def __len__(self) -> int:
        return int(self.db.execute("SELECT count(*) FROM selected").fetchone()[0])

    def __contains__(self, page: str) -> bool:
        return self.db.execute("SELECT 1 FROM selected WHERE page = ?", (page,)).fetchone() is not None

    def pages(self, table: str = "selected") -> Iterator[CurrentPage]:
        """Those that a table names, in the ledger's order."""
        return map(CurrentPage._make, self.db.execute(f"{_PAGES} AND page IN {table} ORDER BY ledger_index"))

    def find(self, page: str) -> CurrentPage | None:
        """A current page that the globs take in, even if `since` does not."""
        if page in self._leaving:
            return None
        found = (self.db if page in self else self._everything()).execute(f"{_PAGES} AND page = ?", (page,)).fetchone()
        return CurrentPage._make(found) if found and self._fits(page) else None

    def pages_of(self, hosts: Collection[str]) -> Iterator[CurrentPage]:
        """Every page of these hosts that `find` would give."""
        for page in map(CurrentPage._make, self._everything().execute(f"{_PAGES} ORDER BY ledger_index")):
            if urls.parts(page.url).host in hosts and page.page not in self._leaving and self._fits(page.page):
                yield page

    def change(self, page: str) -> str | None:
        """Whether a selected page was `added` or `changed`. None without `since`."""
        if self._changes is None:
            return None
        return "changed" if self._changes.earlier.get(page, "current before") else "added"

    def removed(self) -> list[Removed]:
        """The pages that were current at `since`, and no longer are."""
        if self._changes is None:
            return []
        query = "SELECT page, url, state, moved_to FROM page WHERE state != 'current' ORDER BY ledger_index"
        return [
            Removed(url=url, state=state, moved_to=moved_to)
            for page, url, state, moved_to in self.db.execute(query)
            if self._changes.earlier.get(page)
        ]

    def moves(self) -> Iterator[tuple[str, str]]:
        """Each address that has moved, with the page to which its redirects lead in the end."""
        query = "SELECT url, moved_to FROM page WHERE state = 'moved' AND moved_to IS NOT NULL"
        for url, target in self.db.execute(query):
            for _ in range(_MOST_MOVES):
                page = urls.identity(target)
                if (further := self.db.execute(f"{query} AND page = ?", (page,)).fetchone()) is None:
                    yield url, page
                    break
                target = further[1]

    def read_with_site_files(self) -> bool:
        """Whether `site_files` was on at the checkpoint, and at each selected page's latest reading."""
        ends = [start for start, _ in self._site_files[1:]]
        off = [(start, end) for (start, on), end in zip(self._site_files, ends, strict=False) if not on]
        query = f"{_PAGES} AND page IN selected AND ledger_index >= ? AND ledger_index < ?"
        return self._site_files[-1][1] and not any(self.db.execute(query, span).fetchone() for span in off)

    def link_table(self) -> "LinkTable":
        """The selected pages' links, and the redirects that the selection takes in."""
        self.db.create_function("fits", 1, self._fits)
        query = (
            "SELECT linking.* FROM linking JOIN page USING (page) WHERE page IN selected"
            " OR state = 'moved' AND page.ledger_index >= ? AND fits(page) ORDER BY linking.ledger_index"
        )
        at_visits = self.db.execute(query, (self.selection.since or 0,))
        # Wider settings make a survey follow more of a page's links, without reading the page again.
        superseded = "SELECT 1 FROM linking WHERE page = ? AND ledger_index > ?"
        after_visits = (
            row
            for row in self._more_links.execute("SELECT * FROM linking ORDER BY rowid")
            if row[0] in self and not self.db.execute(superseded, (row[0], row[2])).fetchone()
        )
        rows = heapq.merge(at_visits, after_visits, key=lambda row: row[2])
        return LinkTable(self.log, rows, withdrawn_pages(self.db, self.withdrawn_since))

    def _select(self) -> Iterator[tuple[str]]:
        # A page that shares a changed page's text is selected too, because its aliases have changed.
        for page in map(CurrentPage._make, self.db.execute(f"{_PAGES} ORDER BY ledger_index")):
            if (self._changes is None or page.sha256 in self._changes.texts) and self._fits(page.page):
                if page.page in self._leaving:
                    withdrawn = Withdrawn(url=page.url, sha256=page.sha256, ledger_index=page.ledger_index)
                    self.withdrawn_since.append(withdrawn)
                else:
                    yield (page.page,)

    def _relevant_entries(self) -> Iterator[tuple[int, Entry]]:
        """Enough entries to decide every selected page, every move and every withdrawal."""
        changes = self._changes
        if changes is None and not (self.selection.include or self.selection.exclude):
            yield from self.log.entries(0, self.head.size)
            return
        followed = set(changes.earlier if changes else ())  # a page that mattered once is followed to its last visit

        def wanted(page: str, sha256: str | None) -> bool:
            return page in followed or (sha256 in changes.texts if changes else self._fits(page))

        for index, entry in _entries(self.log, 0, self.head.size, wanted, _REDIRECT, _WITHDRAWAL):
            if entry["type"] == "visit":
                followed.add(urls.identity(entry["url"]))
            yield index, entry

    def _noting_other_types(self, entries: Iterable[tuple[int, Entry]]) -> Iterator[tuple[int, Entry]]:
        for index, entry in entries:
            if entry["type"] == "settings":
                settings = self.log.whole(entry)["settings"]
                self.terms = Terms.of(settings)
                self.hosts.update(urls.parts(seed).host for seed in settings["seeds"])
                self.hosts.update(map(str, hosts) if isinstance(hosts := settings.get("hosts"), list) else ())
                self._site_files.append((index, settings.get("site_files", False)))
            elif entry["type"] == "links" and not entry["sitemap"]:
                links = (json.dumps(entry["links"]), entry.get("links_sha256"))
                row = (urls.identity(entry["url"]), entry["url"], index, *links)
                self._more_links.execute("INSERT INTO linking VALUES (?, ?, ?, ?, ?)", row)
            yield index, entry

    def _everything(self) -> sqlite3.Connection:
        if self._whole_ledger is None:
            self._whole_ledger = self._databases.enter_context(replay(self.log.entries(0, self.head.size)))
        return self._whole_ledger


class LinkTable:
    """The bytes of `links.csv`, in pieces, from rows of `replay`'s table `linking`. It can be read once."""

    def __init__(self, log: Log, rows: Iterable[tuple[str, str, int, str, str | None]], withdrawn: set[str]) -> None:
        self._log, self._rows, self._withdrawn = log, rows, withdrawn
        self.links = 0  # given so far

    def __iter__(self) -> Iterator[bytes]:
        withdrawn = self._withdrawn
        yield _csv([("from_url", "to_url", "ledger_index")])
        for page, url, index, links, sha256 in self._rows:
            if page not in withdrawn:
                followed = self._log.links({"type": "visit", "links": json.loads(links), "links_sha256": sha256})
                edges = [(url, to, index) for to in followed if not withdrawn or urls.identity(to) not in withdrawn]
                self.links += len(edges)
                yield _csv(edges)


def withdrawn_pages(db: sqlite3.Connection, withdrawn_since: list[Withdrawn]) -> set[str]:
    """The pages of a `replay` that were withdrawn and not read again, together with those withdrawn since."""
    query = "SELECT page FROM withdrawn EXCEPT SELECT page FROM page WHERE state = 'current'"
    return {page for (page,) in db.execute(query)} | {urls.identity(page.url) for page in withdrawn_since}


def tree_head(log: Log, size: int) -> TreeHead:
    return TreeHead(origin=log.key.name, size=size, root=b64(log.root_at(size)), key=str(log.key))


def later_than(log: Log, size: int) -> Later:
    later = Later(set(), [])
    for _, entry in _entries(log, size, log.size, lambda page, sha256: False, _WITHDRAWAL):
        if state_of(entry) == State.WITHDRAWN:
            later.withdrawn.add(urls.identity(entry["url"]))
        elif entry["type"] == "settings":
            later.terms.append(Terms.of(log.whole(entry)["settings"]))
    return later


def _changes(log: Log, since: int, size: int, fits: Callable[[str], bool], version: int) -> _Changes:
    """A page has changed if it became current, ceased to be, or has another text or other metadata.

    From format 3, so has one that gained or lost an alias because a redirect began, ended or leads elsewhere.
    """
    after = _states(log.entries(since, size))
    earlier = _states(_entries(log, 0, since if after else 0, partial(_is_among, after)))
    changes, targets = _Changes({}, set()), set[str | None]()
    for page, now in after.items():
        before = earlier.get(page, _State(None, None, None))
        if (before.sha256, before.meta_sha256) != (now.sha256, now.meta_sha256) and fits(page):
            changes.earlier[page] = before.sha256
            changes.texts.update(filter(None, (before.sha256, now.sha256)))
        if before.moved_to != now.moved_to and version >= 3:
            targets |= {before.moved_to, now.moved_to}
    changes.texts.update(_texts_reached(log, size, filter(None, targets), after))
    return changes


def _texts_reached(log: Log, size: int, targets: Iterable[str], known: dict[str, _State]) -> Iterator[str]:
    """The digests of the current pages to which these addresses lead in the end."""
    seen: set[str] = set()
    for _ in range(_MOST_MOVES):
        pages = set(map(urls.identity, targets)) - seen
        seen |= pages
        if unknown := pages - known.keys():
            known |= _states(_entries(log, 0, size, partial(_is_among, unknown)))
        states = [known[page] for page in pages if page in known]
        yield from (state.sha256 for state in states if state.sha256)
        targets = [state.moved_to for state in states if state.moved_to]


def _is_among(pages: Collection[str], page: str, sha256: str | None) -> bool:
    return page in pages


def _states(entries: Iterable[tuple[int, Entry]]) -> dict[str, _State]:
    with replay(entries) as db:
        return {
            page: _State(*state) for page, *state in db.execute("SELECT page, sha256, meta_sha256, moved_to FROM page")
        }


def _entries(
    log: Log, start: int, stop: int, wanted: Callable[[str, str | None], bool], *outcomes: bytes
) -> Iterator[tuple[int, Entry]]:
    """`Log.entries`, less the visits that have none of these outcomes and are not wanted for their page and text.

    Finding those two fields in an entry's bytes takes a tenth of the time that parsing and replaying it would.
    """
    for number in range(start // WIDTH, -(-stop // WIDTH)):
        for index, data in enumerate(log.bundle(number), number * WIDTH):
            if not start <= index < stop:
                continue
            visit = _VISIT_END.fullmatch(data, data.rfind(b'"sha256":'))
            if (
                visit is None
                or wanted(urls.identity(visit[2].decode()), visit[1].decode() if visit[1] else None)
                or any(map(data.__contains__, outcomes))
            ):
                yield index, log.parse(index, data)


def _glob_test(selection: Selection) -> Callable[[str], bool]:
    """Unlike in the settings, an `include` glob limits every host, and not only the one that it names."""
    include, exclude = list(map(Glob.parse, selection.include)), list(map(Glob.parse, selection.exclude))
    if not include and not exclude:
        return lambda url: True

    def fits(url: str) -> bool:
        parts = urls.parts(url)
        included = not include or any(glob.fits(parts) for glob in include)
        return included and not any(glob.fits(parts) for glob in exclude)

    return fits


def _csv(rows: Iterable[tuple[object, ...]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
