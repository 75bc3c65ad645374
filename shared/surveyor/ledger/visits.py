"""Lists of visits, for `surveyor log`."""

import heapq
from collections.abc import Iterable, Iterator
from itertools import takewhile

from surveyor.clock import epoch
from surveyor.entries import VISIT_FIELDS
from surveyor.http import urls
from surveyor.ledger.dates import CLOCK_STEP_SECONDS, size_at
from surveyor.ledger.history import History
from surveyor.ledger.reader import Reader
from surveyor.ledger.schema import Entry

# A visit is logged when it ends, so a slow one follows others that began later, though rarely more than this many.
_REORDERED = 2000


def all_visits(log: Reader, since: float | None = None, pending: Iterable[Entry] = ()) -> Iterator[Entry]:
    """Oldest first, in constant memory. `pending` are entries that were not yet in the log before it was opened."""
    start = 0 if since is None else size_at(log, since)
    logged = (log.whole(entry) for _, entry in log.entries(start) if entry["type"] == "visit")
    return _by_time(_with_pending(logged, pending, since))


def page_visits(history: History, url: str, since: float | None = None, pending: Iterable[Entry] = ()) -> list[Entry]:
    """The visits to a page and to the addresses that it moved from, oldest first."""
    found: dict[int, Entry] = {}
    for address in {url, *(reading.url for reading in history.lineage(url))}:
        found |= dict(takewhile(lambda visit: _is_after(visit[1], since), history.visits(address)))
    logged = (history.log.whole(found[index]) for index in sorted(found))
    own = (entry for entry in pending if urls.identity(entry.get("url", "")) == urls.identity(url))
    return list(_with_pending(logged, own, since))


def _is_after(visit: Entry, since: float | None) -> bool:
    return since is None or epoch(visit["fetched_at"]) > since


def _with_pending(logged: Iterable[Entry], pending: Iterable[Entry], since: float | None) -> Iterator[Entry]:
    def name(visit: Entry) -> tuple[str, str, str]:
        return visit["fetched_at"], visit["url"], visit["outcome"]

    def fields(visit: Entry) -> Entry:
        return {field: visit.get(field) for field in VISIT_FIELDS}

    waiting = {name(entry): entry for entry in pending if entry["type"] == "visit" and _is_after(entry, since)}
    for visit in logged:
        waiting.pop(name(visit), None)
        yield fields(visit)
    yield from map(fields, waiting.values())


def _by_time(visits: Iterable[Entry]) -> Iterator[Entry]:
    """Sort visits that overlapped. Where the clock was set back, the ledger's own order stands."""
    window: list[tuple[int, float, int, Entry]] = []
    steps, latest = 0, 0.0
    for number, visit in enumerate(visits):
        moment = epoch(visit["fetched_at"])
        steps, latest = (steps + 1, moment) if moment < latest - CLOCK_STEP_SECONDS else (steps, max(latest, moment))
        heapq.heappush(window, (steps, moment, number, visit))
        if len(window) > _REORDERED:
            yield heapq.heappop(window)[-1]
    yield from (item[-1] for item in sorted(window))
