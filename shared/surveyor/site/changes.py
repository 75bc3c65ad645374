"""The rows of the page of recent changes and of the feed. What counts as a change is decided by ledger/changes.py."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from surveyor.clock import epoch
from surveyor.ledger.changes import Period, Unindexed, change_at, in_doubt_after
from surveyor.ledger.reader import OwnLog
from surveyor.ledger.schema import Entry
from surveyor.ledger.url_index import UrlIndex
from surveyor.ledger.versions import Change, Reading
from surveyor.site.journal import ChangeRow


def change_rows(log: OwnLog, visits: Sequence[tuple[int, Entry]], index: UrlIndex) -> list[ChangeRow]:
    """For consecutive visits. The index is only a hint: while it is damaged or being rebuilt, rows are left out."""
    period = Period(log, index, visits, visits[0][0] if visits else 0)
    rows: list[ChangeRow] = []
    with suppress(Unindexed):
        for reading in sorted(reading for own in period.touched().values() for reading in own):
            with suppress(Unindexed):
                rows += _rows(period, reading)
    return rows


def _rows(period: Period, reading: Reading) -> Iterator[ChangeRow]:
    index = reading.ledger_index
    if doubted := in_doubt_after(period, reading):
        was, now = (change_at(period, doubted, size) for size in (index, index + 1))
        if was != now:
            yield _row(index, doubted, now) if now else ChangeRow(index, doubted.ledger_index, None)
    if change := change_at(period, reading, index + 1):
        yield _row(index, reading, change)


def _row(found_by: int, reading: Reading, change: Change) -> ChangeRow:
    return ChangeRow(
        found_by=found_by,
        entry=change.ledger_index,
        change=change.change.value,
        at=int(epoch(change.seen_at)),
        url=change.url,
        outcome=reading.outcome,
        reason=reading.reason,
        earlier=change.previous_ledger_index,
        earlier_at=int(epoch(change.previous_read_at)) if change.previous_read_at else None,
        moved_to=change.moved_to,
    )
