"""The ports to storage. They are shaped by DynamoDB, S3 and SQS, and hold no crawl rule.

Every method raises `StoreError` when the service fails. A write that raised may still have taken effect.
"""

import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol

OUTBOX = "outbox"  # the partition of ledger entries that wait to be published
LAST_RANK = "~"  # ranks are ASCII, and sort before this
MAX_WRITES = 100  # DynamoDB's limit for one transaction
MAX_ROW_BYTES = 380_000  # once deflated; DynamoDB's 400 KB also has to hold the keys
MAX_SETTINGS_ROW_BYTES = 5 * MAX_ROW_BYTES  # two of these fit in DynamoDB's transaction of 4 MB
MAX_DELAY_SECONDS = 900  # SQS's limit

Each = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]  # `map`, or a pool's, to make calls side by side


class Key(NamedTuple):
    partition: str
    sort: str


class QueuePosition(NamedTuple):
    """A row's position in a named queue of rows. A queue is ordered by rank, compared as text."""

    queue: str
    rank: str


class Write(NamedTuple):
    """Replace the row `old` by `new`. None stands for no row: it creates as `old`, and deletes as `new`."""

    key: Key
    old: bytes | None
    new: bytes | None
    position: QueuePosition | None = None


def fits(body: bytes, limit: int = MAX_ROW_BYTES) -> bool:
    """Whether a table accepts a row of this size."""
    return len(body) < limit * 0.99 or len(zlib.compress(body)) <= limit


def holds_settings(key: Key) -> bool:
    """The settings in force, or their entry for the ledger. Only these rows grow with the number of hosts."""
    return key == ("survey", "charter") or (key.partition == OUTBOX and key.sort.endswith(" settings"))


def row_limit(key: Key) -> int:
    return MAX_SETTINGS_ROW_BYTES if holds_settings(key) else MAX_ROW_BYTES


class Table(Protocol):
    """Private state. A write that has returned survives the death of the process."""

    def get(self, key: Key) -> bytes | None: ...

    def get_many(self, keys: Iterable[Key], *, stale_ok: bool = False) -> dict[Key, bytes]:
        """The rows that exist, for any number of keys. `stale_ok` halves the price and may miss the latest writes."""

    def query(self, partition: str, *, after: str = "", limit: int) -> list[tuple[Key, bytes]]:
        """Rows in order of sort key. Fewer than `limit` means that there are no more."""

    def peek(self, queue: str, limit: int, up_to: str = LAST_RANK) -> list[Key]:
        """The head of a queue of rows, up to a rank. It may be out of date: read the rows before acting on them."""

    def transact(self, writes: Sequence[Write]) -> None:
        """Up to MAX_WRITES writes to different keys: all of them, or `Conflict` and none if any `old` is wrong."""

    def discard(self, keys: Iterable[Key]) -> None:
        """Delete any number of rows whatever they hold, not atomically."""

    def flush(self) -> None:
        """On return, every earlier write also survives a power cut."""


class Files(Protocol):
    """The public store. A file appears whole or not at all, and on return survives the death of the process."""

    def get(self, key: str) -> bytes | None: ...

    def put(self, key: str, data: bytes) -> None: ...

    def swap(self, key: str, old: bytes | None, new: bytes) -> None:
        """Put `new` only over exactly `old`, or with None only where there is no file. Otherwise `Conflict`.

        It survives a power cut, and so does every text and every file put through this object before it.
        """

    def delete(self, key: str) -> None:
        """Deleting what is not there succeeds."""

    def keys(self, folder: str) -> list[str]:
        """Every key below a folder, whose name ends in a slash."""

    def make_private(self) -> None:
        """Take every file out of the public's reach for good. Raises UsageError where that cannot be done."""


class Queue(Protocol):
    """Messages arrive at least once, in any order."""

    def send(self, body: str, delay_seconds: float) -> None: ...
