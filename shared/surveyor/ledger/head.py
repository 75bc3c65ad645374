"""The table's record of the ledger. It imports no cryptography, so that the planner can read it cheaply."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from surveyor.clock import epoch, rfc3339
from surveyor.entries import Outcome, fingerprint
from surveyor.store.ports import Key
from surveyor.store.records import Record, decode
from surveyor.tlog.tiles import EMPTY_ROOT

if TYPE_CHECKING:
    from surveyor.crawler.survey import Survey

HEAD, STAMPING = Key("ledger", "head"), Key("ledger", "stamping")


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


@dataclass(frozen=True, slots=True)
class Stamping:
    """How things stand with the timestamp authority: see stamps.py."""

    authority: str = ""  # a fingerprint of its URL
    asked_at: float = 0.0
    trouble: str | None = None  # with that request
    size: int = 0  # entries that the latest stamp covers
    stamped_at: float | None = None  # by the authority's clock

    @classmethod
    def of(cls, row: bytes | None, url: str) -> "Stamping":
        """Another authority has not been asked yet, so a mistyped address can be mended at once."""
        state, authority = decode(cls, row or b"{}"), fingerprint(url)
        return state if state.authority == authority else replace(state, authority=authority, asked_at=0, trouble=None)

    @property
    def summary(self) -> str:
        words = "Nothing has been stamped yet."
        if self.stamped_at is not None:
            words = f"The ledger's first {self.size:,} entries were stamped at {rfc3339(self.stamped_at)[:19]}Z."
        if self.trouble:
            words += f" The timestamp authority was asked at {rfc3339(self.asked_at)[:19]}Z, and {self.trouble}."
        return words

    def as_dict(self) -> dict[str, Any]:
        stamped_at, asked_at = (rfc3339(at) if at else None for at in (self.stamped_at, self.asked_at))
        return {"size": self.size, "stamped_at": stamped_at, "asked_at": asked_at, "trouble": self.trouble}


def stamping_of(survey: "Survey") -> Stamping | None:
    """None for a survey that names no authority."""
    url = survey.stored_settings and survey.settings.timestamp_url
    return Stamping.of(survey.table.get(STAMPING), url) if url else None
