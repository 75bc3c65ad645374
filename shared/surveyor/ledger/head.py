"""The table's record of the ledger. It imports no cryptography, so that the planner can read it cheaply."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from surveyor.clock import epoch
from surveyor.entries import Outcome
from surveyor.store.ports import Key
from surveyor.store.records import Record
from surveyor.tlog.tiles import EMPTY_ROOT

HEAD = Key("ledger", "head")


@dataclass(slots=True)
class Batch:
    """The outbox rows that are being appended. Their entries never change, and `root` fixes their exact bytes."""

    sorts: list[str]
    root: str
    releasing: list[str] = field(default_factory=list)  # those of the rows that release texts


@dataclass(frozen=True, slots=True)
class Misses:
    """How many requests for pages in a row gave no text, and when the last was made. The stack's alarm watches it."""

    count: int = 0
    last_at: float = 0.0

    def after(self, entries: Iterable[Mapping[str, Any]]) -> "Misses":
        """Redirects are not counted: a site that has moved gives many in a row, and nothing is wrong."""
        misses = self
        for entry in entries:
            if entry["type"] == "visit" and entry["elapsed_ms"] is not None and entry["outcome"] != Outcome.REDIRECT:
                misses = Misses() if entry["sha256"] else Misses(misses.count + 1, epoch(entry["fetched_at"]))
        return misses


@dataclass(slots=True)
class LedgerHead(Record):
    """The ledger's one history. It changes only by compare-and-swap."""

    verifier: str
    size: int = 0
    root: str = EMPTY_ROOT.hex()
    batch: Batch | None = None  # committed, and perhaps not yet all public
    misses: Misses = Misses()
    recovered: int | None = None  # while `recover` is under way: the index of the next entry that it will apply

    @property
    def key(self) -> Key:
        return HEAD
