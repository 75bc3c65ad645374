"""What changed: the one answer behind the command, the API, MCP, the site's list and its feed.

The work follows the number of entries in the period asked about, not the ledger's length.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise, starmap
from typing import NamedTuple

from surveyor.errors import ProofError
from surveyor.http import urls
from surveyor.http.messages import MAX_REDIRECTS
from surveyor.ledger.history import History
from surveyor.ledger.lineage import lineage
from surveyor.ledger.reader import Reader
from surveyor.ledger.schema import Entry
from surveyor.ledger.url_index import UrlIndex
from surveyor.ledger.versions import Change, Edit, Finding, Reading, compare, reading_of, without_maintenance


class Unindexed(ProofError):
    """The index cannot say what came before a period."""


class _Earlier(NamedTuple):
    """What the index has of a page before a period."""

    states: tuple[int, ...] = ()  # newest first
    tag: str | None = None  # of the newest
    is_cut: bool = False  # there were more
    arrivals: tuple[int, ...] = ()  # newest first


_NOTHING = _Earlier()


class Period:
    """The readings of some entries from `start` on, in memory. Earlier ones are looked up when they are needed."""

    def __init__(self, log: Reader, index: UrlIndex, entries: Iterable[tuple[int, Entry]], start: int) -> None:
        self._log, self._index, self._start = log, index, start
        self._pages: dict[str, list[Reading]] = {}  # oldest first, and only the ends of each version
        self._sources: defaultdict[str, list[str]] = defaultdict(list)
        self._hints: dict[str, _Earlier] = {}
        self._fetched: dict[int, Reading | None] = {}
        self._stop = start
        for reading in filter(None, starmap(reading_of, entries)):
            self._stop = reading.ledger_index + 1
            own = self._pages.setdefault(reading.page, [])
            if len(own) > 1 and own[-2].version == own[-1].version == reading.version:
                own.pop()
            elif target := reading.leads_to:
                self._sources[target].append(reading.url)
            own.append(reading)

    def touched(self) -> dict[str, list[Reading]]:
        """The readings of each page but those that the index shows to be unchanged, whose past is never fetched."""
        pages = {
            page: own
            for page, own in self._pages.items()
            if not (tag := self._earlier(page).tag) or any(reading.version.tag != tag for reading in own)
        }
        for index in sorted(index for page in pages for index in self._earlier(page).states[:1]):
            self._reading(index)  # in the ledger's order, each bundle is fetched once
        return pages

    def readings(self, url: str, size: int) -> Iterator[Reading]:
        page = urls.identity(url)
        readings = chain(reversed(self._pages.get(page, ())), self._readings_before(page))
        return without_maintenance(reading for reading in readings if reading.ledger_index < size)

    def sources(self, url: str) -> Iterator[str]:
        page = urls.identity(url)
        yield from reversed(self._sources.get(page, ()))
        yield from (each.url for each in map(self._reading, self._earlier(page).arrivals) if each and each.leads_to)

    def _readings_before(self, page: str) -> Iterator[Reading]:
        earlier = self._earlier(page)
        for reading in filter(None, map(self._reading, earlier.states)):
            if reading.page != page:
                raise Unindexed("it points to another page's entry")
            yield reading
        if earlier.is_cut:
            raise Unindexed("it has dropped a page's earliest visits")

    def _earlier(self, page: str) -> _Earlier:
        if self._start and page not in self._hints:
            try:
                postings, covered = self._index.postings(page), self._index.covered
            except ProofError as error:
                raise Unindexed(str(error)) from None
            if covered < self._start:
                raise Unindexed("it is behind the log")
            first = max(postings.states_from, 0)
            states = tuple(index for index in reversed(postings.states) if first <= index < self._start)
            # Only a page's latest redirect is listed, so one after the period may stand for one before it.
            before, after = range(self._start), range(self._stop, self._log.size)
            arrivals = tuple(index for index in reversed(postings.arrivals) if index in before or index in after)
            self._hints[page] = _Earlier(states, postings.states[states[0]] if states else None, first > 0, arrivals)
        return self._hints.get(page, _NOTHING)

    def _reading(self, index: int) -> Reading | None:
        if index not in self._fetched:
            self._fetched[index] = reading_of(index, self._log.entry(index))
        return self._fetched[index]


def findings(history: History, start: int | None) -> list[Finding]:
    """How each page differs from what it was when the ledger had `start` entries; with None, its latest change.

    They are in the order in which they were seen.
    """
    if start and history.is_indexed and start > history.log.size - start:  # else the whole log is quicker
        try:
            return _findings(history.log, start, start)
        except Unindexed as error:
            history.distrust_index(str(error))
    return _findings(history.log, 0, start)


def _findings(log: Reader, read_from: int, start: int | None) -> list[Finding]:
    period = Period(log, UrlIndex(log.source), log.entries(read_from), read_from)
    pages = (page for page, own in period.touched().items() if own[-1].ledger_index >= (start or 0))
    lineages = ((page, lineage(period, page, log.size)) for page in pages)
    found = (_latest(page, readings) if start is None else _since(start, readings) for page, readings in lineages)
    return sorted(filter(None, found), key=lambda finding: (finding.change or finding.latest).ledger_index)


def _since(start: int, newest_first: Iterable[Reading]) -> Finding | None:
    later: list[Reading] = []
    for reading in newest_first:
        if reading.ledger_index < start:
            return compare(reading, later[::-1])
        later.append(reading)
    return compare(None, later[::-1])


def _latest(page: str, newest_first: Iterable[Reading]) -> Finding | None:
    """The page's latest reading that showed a change, with whatever could not be compared since."""
    since: list[Edit] = []
    for reading, before in pairwise(chain(newest_first, [None])):
        if reading and reading.page == page and (step := compare(before, [reading])):
            if step.change:
                return step._replace(edits=[*step.edits, *since])
            since[:0] = step.edits
    return Finding(since[-1].new, None, since) if since else None


def change_at(period: Period, reading: Reading, size: int) -> Change | None:
    """The change that one reading showed, as far as the first `size` entries tell."""
    earlier = (each for each in lineage(period, reading.url, size) if each.ledger_index <= reading.ledger_index)
    found = compare(next(earlier, None), [reading]) if next(earlier, None) == reading else None
    return found.change if found else None


def in_doubt_after(period: Period, reading: Reading) -> Reading | None:
    """The earlier reading, if any, whose change this one may put in another light.

    That is a maintenance page which it undoes, or the first text of the page to which it redirects, if that text may
    have come from here.
    """
    size, step = reading.ledger_index, reading
    if reading.undoes_maintenance:
        return next(period.readings(reading.url, size), None)
    for _ in range(MAX_REDIRECTS):
        if not (target := step.leads_to) or not (readings := list(period.readings(target, size))):
            break
        if first := next((each for each in reversed(readings) if each.has_text), None):
            own = next((each.version.sha256 for each in period.readings(reading.url, size) if each.has_text), None)
            return first if own == first.version.sha256 or any(period.sources(reading.url)) else None
        step = readings[0]
    return None
