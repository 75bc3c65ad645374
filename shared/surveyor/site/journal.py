"""The site's long lists, as append-only journals: each host's requests, the pages' changes, and their reroutes.

A journal's newest rows are kept in the head. They move to numbered chunks only when the head is full, the longest
journal first, so that a tick seldom writes a chunk. Row n is the same whoever writes it, since the ledger decides the
order. assets/store.js names the fields of each kind of row in the same order as here.
"""

from typing import Any, NamedTuple

from pydantic import BaseModel

from surveyor.entries import Outcome, canonical
from surveyor.errors import StoreError
from surveyor.store.ports import Files

CHUNK_ROWS = 500
_HEAD_ROWS = 150
_HEAD_ROWS_PER_JOURNAL = 12  # a default tick adds six visits and six changes, so filing one journal makes room

ADDED, ALTERED, REROUTED = "added", "altered", "rerouted"  # the journals that are not a host's
READ, UNCHANGED, SKIPPED, DECIDED, FILES = "read", "unchanged", "skipped", "decided", "files"  # and those that are
_KINDS: dict[str, str] = {Outcome.READ: READ, Outcome.UNCHANGED: UNCHANGED}


class VisitRow(NamedTuple):
    entry: int  # its index in the ledger
    at: int
    url: str
    outcome: str
    reason: str | None
    status: int | None
    bytes: int | None
    requested: bool  # false for a visit that records a decision, such as a withdrawal
    depth: int
    page: str  # a short name for the URL
    parent: str | None  # the same for the page whose link led here
    early: str | None  # why it was requested before it was due

    @property
    def kind(self) -> str:
        """Which of its host's journals it goes in."""
        return _KINDS.get(self.outcome, SKIPPED) if self.requested else DECIDED


class FileRow(NamedTuple):
    """A request for robots.txt, tdmrep.json or a sitemap."""

    entry: int
    at: int
    url: str
    file: str  # which of those
    failure: str | None
    status: int | None
    bytes: int | None


class ChangeRow(NamedTuple):
    """Of the rows about one entry, the last counts. One with no `change` takes an earlier row back."""

    found_by: int  # the entry that was being taken in
    entry: int  # the entry that shows the change
    change: str | None
    at: int | None = None
    url: str | None = None
    outcome: str | None = None
    reason: str | None = None
    earlier: int | None = None  # the entry of the last reading of the earlier text
    earlier_at: int | None = None
    moved_to: str | None = None


class RerouteRow(NamedTuple):
    """A shorter way has been found to a page that was already visited."""

    page: str
    depth: int
    parent: str | None


class Journal(BaseModel):
    filed: int = 0  # rows in chunks
    rows: list[tuple[Any, ...]] = []  # those that follow


class ChunkLost(StoreError):
    """A chunk has fewer rows than the head says were filed in it."""


def file_excess(files: Files, folder: str, journals: dict[str, Journal]) -> None:
    """Move rows into chunks until the rest fit in the head."""
    excess = sum(len(journal.rows) - _HEAD_ROWS_PER_JOURNAL for journal in journals.values()) - _HEAD_ROWS
    tolerated = 0
    while excess > tolerated:
        name, journal = max(journals.items(), key=lambda item: len(item[1].rows))
        number, earlier = divmod(journal.filed, CHUNK_ROWS)
        rows = journal.rows[: CHUNK_ROWS - earlier]
        if number and not earlier and files.get(f"{folder}/{name}-{number - 1}.jsonl") is None:
            raise ChunkLost(f"{folder}/{name} has lost a chunk")
        _append(files, f"{folder}/{name}-{number}.jsonl", earlier, rows)
        journal.filed, journal.rows = journal.filed + len(rows), journal.rows[len(rows) :]
        excess -= len(rows)
        tolerated = _HEAD_ROWS  # a small excess can wait for the next tick, so that this one writes no second chunk


def _append(files: Files, key: str, earlier: int, rows: list[tuple[Any, ...]]) -> None:
    """A publisher that died, or one running now, may have filed some of these rows or more. A chunk never shrinks."""
    old = files.get(key)
    present = (old or b"").count(b"\n") - earlier
    if present < 0:
        raise ChunkLost(f"{key} has lost rows")
    if present < len(rows):
        files.swap(key, old, (old or b"") + b"".join(canonical(row) + b"\n" for row in rows[present:]))
