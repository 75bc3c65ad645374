"""Changing a few records at once, all or nothing. It keeps each host's tally, and puts each visit in the outbox."""

from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

from surveyor.clock import rfc3339
from surveyor.crawler import page_state
from surveyor.crawler.models import HOSTS, OUTBOX, Host, Move, OutboxEntry, Page, PendingMoves, Text, page_key, text_row
from surveyor.crawler.policy import Policy
from surveyor.entries import Outcome, Visit, visit_entry
from surveyor.http import urls
from surveyor.store.ports import MAX_WRITES, Key, Table, Write
from surveyor.store.records import Record, decode, encode

R = TypeVar("R", bound=Record)
Rows = dict[Key, bytes | None]


def outbox_sort(moment: float, name: str) -> str:
    return f"{moment:017.6f} {name}"


class _Counted(NamedTuple):
    """How a page shows in its host's counts."""

    standing: str
    listed: str
    taken_in: bool
    has_text: bool
    is_asked: bool

    @classmethod
    def of(cls, page: Page) -> "_Counted":
        return cls(page.standing, page.listed, not page.left_out, page.sha256 is not None, page.is_asked)


class Transaction:
    """Load records, change them and `put` them. The commit holds only if no row that it writes has changed since."""

    def __init__(self, table: Table, policy: Policy, now: float) -> None:
        self.policy, self.now = policy, now
        self.visits: list[Visit] = []
        self._table = table
        self._bodies: Rows = {}
        self._records: dict[Key, Any] = {}
        self._written: dict[Key, Record | None] = {}
        self._counted: dict[Key, _Counted] = {}
        self._handed_on: Rows = {}

    @property
    def room(self) -> int:
        """How many more rows it may write."""
        return MAX_WRITES - len(self._written)

    def take_over(self, rows: Rows) -> None:
        """Start from the rows as the last transaction left them, and on success leave them there for the next.

        After a conflict they are gone, and so are read afresh. Only the rows that are written are checked.
        """
        self._bodies |= rows
        rows.clear()
        self._handed_on = rows

    def prefetch(self, keys: Iterable[Key]) -> None:
        """Read in one call what is about to be loaded."""
        if wanted := [key for key in keys if key not in self._bodies]:
            self._bodies |= dict.fromkeys(wanted) | self._table.get_many(wanted)

    def load(self, kind: type[R], key: Key) -> R | None:
        if key not in self._records:
            if key not in self._bodies:
                self._bodies[key] = self._table.get(key)
            body = self._bodies[key]
            self._records[key] = None if body is None else decode(kind, body)
        record: R | None = self._records[key]
        return record

    def put(self, record: Record) -> None:
        """A record that was not loaded must be new."""
        key = record.key
        self._records[key] = self._written[key] = record

    def replace(self, record: Record) -> None:
        """Put a record over whatever has its key."""
        self.load(type(record), record.key)
        self.put(record)

    def delete(self, record: Record) -> None:
        self._records[record.key] = self._written[record.key] = None

    def commit(self) -> None:
        writes = [
            Write(key, self._bodies.get(key), *((encode(record), record.queue_position) if record else (None, None)))
            for key, record in self._written.items()
        ]
        if writes:
            self._table.transact(writes)
        self._handed_on |= self._bodies | {write.key: write.new for write in writes}

    def host(self, name: str) -> Host:
        key = Key(HOSTS, name)
        if (host := self.load(Host, key)) is None:
            host = self._records[key] = Host(name)
        return host

    def host_of(self, url: str) -> Host:
        return self.host(urls.parts(url).host)

    def page(self, url: str) -> Page | None:
        key = page_key(url)
        page = self.load(Page, key)
        if page and key not in self._counted:
            self._counted[key] = _Counted.of(page)
        return page

    def put_page(self, page: Page) -> None:
        """For a page that is new, or was loaded with `page`."""
        self.put(page)
        before, after = self._counted.get(page.key), _Counted.of(page)
        if before != after:
            self._counted[page.key] = after
            host = self.host_of(page.url)
            if before:
                _count(host, page.url, before, -1)
            _count(host, page.url, after, 1)
            self.put(host)

    def delete_page(self, page: Page) -> None:
        """For a page that was loaded with `page`, and never taken in."""
        host = self.host_of(page.url)
        _count(host, page.url, self._counted.pop(page.key), -1)
        self.put(host)
        self.delete(page)

    def record(self, page: Page, outcome: Outcome, reason: str | None, moment: float, **facts: Any) -> Page:
        """Commit a visit together with the page's next state, which is returned."""
        began = rfc3339(moment)
        visit = Visit(
            url=page.url, outcome=outcome, reason=reason, fetched_at=began, depth=page.depth, seed=page.seed, **facts
        )
        page, released = self.apply(page, visit)
        # Clocks differ between machines, but a page's own visits must keep their order.
        page.visited_at = max(moment, page.visited_at + 0.001)
        entry = OutboxEntry(outbox_sort(page.visited_at, page.key.sort), visit_entry(visit.as_dict()), released)
        if visit.elapsed_ms is None or outcome == Outcome.WITHDRAWN:  # it may follow the last visit very closely
            entry.after = page.last_entry
        page.last_entry = entry.sort
        self.put(entry)
        self.visits.append(visit)
        return page

    def apply(self, before: Page, visit: Visit) -> page_state.Next:
        """Store a page's next state, with the rows that find its files and the addresses that moved to it."""
        page, _ = result = page_state.next_state(before, visit, self.policy.limits)
        for name in set(page.texts).difference(before.texts, before.noted):  # a fetcher has noted its files already
            self.hold(name)
        self.put_page(page)
        # Also at each revisit, since a target that is no page has no row for a later rule to find.
        self.file_move(before, page, again=bool(visit.moved_to and page.texts))
        return result

    def hold(self, name: str) -> None:
        text = self.load(Text, text_row(name))
        self.put(Text(name, text.holders + 1 if text else 1))

    def file_move(self, before: Page, page: Page, *, again: bool) -> None:
        if page.moved_to != before.moved_to:
            if before.moved_to and (earlier := self.load(Move, Move(before.moved_to, page.url).key)):
                self.delete(earlier)
            if page.moved_to:
                self.replace(Move(page.moved_to, page.url))
        moved = page.moved_to and (page.moved_to, page.moved_for_now) != (before.moved_to, before.moved_for_now)
        if again or moved or page.refusal not in (None, before.refusal):
            self.note_moves(page.url)

    def note_moves(self, url: str) -> None:
        """Have `withdrawal.settle_moves` look at this URL, which has just been refused or has just moved."""
        note = PendingMoves(url, self.now)
        if earlier := self.load(PendingMoves, note.key):
            note.since = max(note.since, earlier.since + 0.001)  # so that whoever has the earlier note leaves this one
        self.put(note)

    def log(self, entry: dict[str, Any], name: str, moment: float | None = None) -> None:
        """Commit an entry that is not a visit. `name` tells it from others of the same moment."""
        self.replace(OutboxEntry(outbox_sort(self.now if moment is None else moment, name), entry))

    def is_in_outbox(self, sort: str) -> bool:
        """Whether this entry still waits for the publisher, so that any which must follow it has to sort after it."""
        return self.load(OutboxEntry, Key(OUTBOX, sort)) is not None


def _count(host: Host, url: str, counted: _Counted, step: int) -> None:
    for tally in (host.tally, host.listed.get(counted.listed)):
        if tally is not None and (count := tally.pop(counted.standing, 0) + step) > 0:
            tally[counted.standing] = count
    host.asked += step * counted.is_asked
    if counted.taken_in:
        origin = host.origin(urls.parts(url).origin)
        origin.pages += step
        origin.held += step * counted.has_text
