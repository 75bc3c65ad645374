"""Reading a ledger. `open_log` checks every byte against a signature; `OwnLog` trusts our own files."""

import json
import re
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache, partial
from typing import TypeVar

from surveyor.entries import digest
from surveyor.errors import ProofError, UsageError
from surveyor.ledger.schema import DIGEST_PATTERN, Entry, bulk_field, is_known, parse, parse_bulk
from surveyor.store.layout import links_key, meta_key, text_key
from surveyor.store.ports import Files
from surveyor.tlog.checkpoint import CHECKPOINT_KEY, MAX_NOTE_BYTES, VERIFIER_KEY, Checkpoint, Verifier
from surveyor.tlog.known_logs import KnownLogs
from surveyor.tlog.source import OwnFiles, Source, TooLarge
from surveyor.tlog.tiles import ENTRIES, WIDTH, tile_at
from surveyor.tlog.tree import Tree, read_tile

MAX_TEXT_BYTES = 64 * 2**20
MAX_LINKS_BYTES = 12 * 2**20  # 5,000 of the longest URLs
_BUNDLES_KEPT = 3


class Reader(ABC):
    """A log of `size` entries. Methods may be called from several threads."""

    source: Source
    size: int

    @abstractmethod
    def bundle(self, number: int) -> list[bytes]: ...

    @abstractmethod
    def parse(self, index: int, data: bytes) -> Entry: ...

    def entry(self, index: int) -> Entry:
        return self.parse(index, self.bundle(index // WIDTH)[index % WIDTH])

    def entries(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, Entry]]:
        """Entries of every `type` that we know, with their indexes. One bundle is held in memory at a time."""
        stop = self.size if stop is None else min(stop, self.size)
        while start < stop:
            number, skipped = divmod(start, WIDTH)
            for data in self.bundle(number)[skipped : stop - number * WIDTH]:
                if is_known(entry := self.parse(start, data)):
                    yield start, entry
                start += 1

    def entries_backwards(self, start: int = 0, stop: int | None = None) -> Iterator[tuple[int, Entry]]:
        """The same entries as `entries` gives, newest first."""
        stop = self.size if stop is None else min(stop, self.size)
        while start < stop:
            first = (stop - 1) // WIDTH * WIDTH
            bundle = self.bundle(first // WIDTH)
            for index in reversed(range(max(first, start), stop)):
                if is_known(entry := self.parse(index, bundle[index - first])):
                    yield index, entry
            stop = first

    def latest_settings(self, start: int = 0) -> Entry | None:
        """The `settings` of the latest settings entry, if there is one at or after `start`."""
        for number in reversed(range(start // WIDTH, -(-self.size // WIDTH))):
            for index, data in reversed(list(enumerate(self.bundle(number), number * WIDTH))):
                # Most entries are visits, and are passed over without being parsed.
                if (
                    index >= start
                    and b'"settings"' in data
                    and (entry := self.parse(index, data))["type"] == "settings"
                ):
                    settings: Entry = self.whole(entry)["settings"]
                    return settings
        return None

    def whole(self, entry: Entry) -> Entry:
        """The entry as it was recorded: with links or settings that overflowed fetched, checked and put back."""
        field = bulk_field(entry)
        if field is None or (sha256 := entry.get(f"{field}_sha256")) is None:
            return entry
        key = links_key(sha256)
        if (data := self.file(key, MAX_LINKS_BYTES)) is None:
            raise ProofError(f"{key} is missing")
        rest = {name: value for name, value in entry.items() if name != f"{field}_sha256"}
        return rest | {field: parse_bulk(field, key, data)}

    def links(self, entry: Entry) -> list[str]:
        """The URLs that a visit or a `links` entry followed. Empty when the page was not parsed."""
        return self.whole(entry).get("links") or []

    def text(self, sha256: str, limit: int = MAX_TEXT_BYTES) -> bytes | None:
        """None if it is missing: ask `MissingFiles` why. Raises ProofError if it has another digest."""
        return self.file(text_key(sha256), limit)

    def meta(self, sha256: str, limit: int = MAX_TEXT_BYTES) -> bytes | None:
        """A page's metadata file, checked as `text` checks a text."""
        return self.file(meta_key(sha256), limit)

    def file(self, key: str, limit: int = MAX_TEXT_BYTES) -> bytes | None:
        """A file under `text/`, `meta/` or `links/`, checked against the digest in its key."""
        sha256 = key.partition("/")[2]
        if not re.fullmatch(DIGEST_PATTERN, sha256):
            raise ProofError(f"{sha256[:80]!r} is not a digest")
        data = self.source.get(key, limit)
        if data is not None and digest(data) != sha256:
            raise ProofError(f"{key} does not match its digest")
        return data


class Log(Reader):
    """A log as of one signed checkpoint. Its entries are authenticated and well formed, or else ProofError."""

    def __init__(
        self, source: Source, key: Verifier, checkpoint: Checkpoint, known_logs: KnownLogs | None = None
    ) -> None:
        self.source, self.key, self.checkpoint, self.size = source, key, checkpoint, checkpoint.size
        self.tree = Tree(source, checkpoint.size, checkpoint.root)
        self.extends: int | None = None  # the size of the checkpoint seen earlier, if there was one
        self.known_logs = known_logs
        self._bundles = lru_cache(maxsize=_BUNDLES_KEPT)(self.tree.bundle)

    def bundle(self, number: int) -> list[bytes]:
        return self._bundles(number)

    def parse(self, index: int, data: bytes) -> Entry:
        return parse(index, data)

    def root_at(self, size: int) -> bytes:
        """The root hash that this log had at an earlier size."""
        self._check_reaches(size)
        return self.tree.root_at(size)

    def check_extends(self, size: int, root: bytes) -> None:
        """Raises ProofError unless this log continues the one that had this size and root."""
        self._check_reaches(size)
        if not self.tree.extends(size, root):
            raise ProofError(f"the log has forked: its first {size:,} entries are not those signed before")

    def _check_reaches(self, size: int) -> None:
        if size > self.size:
            raise ProofError(f"the log has shrunk from {size:,} entries to {self.size:,}")

    def latest(self) -> "Log":
        """The log as of the source's checkpoint now. A withdrawal is in it before its text goes missing."""
        return _open(self.source, self.key, _read_note(self.source), self.checkpoint, self.known_logs)


def open_log(source: Source, key: str | None = None, *, remember: bool = True) -> Log:
    """Check the signature, and that the log extends what this user last saw at this SOURCE, which is then updated.

    `key` pins the verifier key. Without it the remembered one holds, or on first sight the one that SOURCE offers.
    """
    pinned, known_logs = None if key is None else parse_key(key), KnownLogs(source.name) if remember else None
    # Recalled first: another command may go on to remember a checkpoint later than the one that we fetch.
    known_key, earlier = (known_logs and known_logs.recall()) or (None, None)
    note, offered = source.get(CHECKPOINT_KEY, MAX_NOTE_BYTES), _offered(source)
    if note is None and offered is None:
        if known_key:
            raise ProofError("the ledger that was seen here before is gone, or the public may no longer read it")
        raise UsageError(f"no ledger at {source.name}: it has no {CHECKPOINT_KEY}, or does not let the public read it")
    if note is None or (verifier := pinned or known_key or offered) is None:
        raise ProofError(f"{CHECKPOINT_KEY if note is None else VERIFIER_KEY} is missing")
    if offered not in (None, verifier):
        which = "the one given" if pinned else "the one seen here before"
        advice = "" if pinned else " If you know this to be a new survey, pass its key with --key."
        raise ProofError(f"{VERIFIER_KEY} is {offered}, but {which} is {verifier}.{advice}")
    return _open(source, verifier, note, earlier if known_key == verifier else None, known_logs)


def _open(source: Source, key: Verifier, note: bytes, earlier: Checkpoint | None, known_logs: KnownLogs | None) -> Log:
    log = Log(source, key, key.open(note), known_logs)
    log.root_at(log.size)
    if earlier:
        try:
            log.check_extends(earlier.size, earlier.root)
        except ProofError as error:
            raise ProofError(
                f"{error}. The earlier checkpoint is in {known_logs.path}" if known_logs else str(error)
            ) from None
        log.extends = earlier.size
    if known_logs:
        known_logs.keep(key, log.checkpoint)
    return log


def _read_note(source: Source) -> bytes:
    if (note := source.get(CHECKPOINT_KEY, MAX_NOTE_BYTES)) is None:
        raise ProofError(f"{CHECKPOINT_KEY} is missing")
    return note


def parse_key(typed: str) -> Verifier:
    try:
        return Verifier.parse(typed.strip())
    except ValueError as error:
        raise UsageError(f"--key: {error}") from None


def _offered(source: Source) -> Verifier | None:
    data = source.get(VERIFIER_KEY, MAX_NOTE_BYTES)
    try:
        return None if data is None else Verifier.parse(data.decode().removesuffix("\n"))
    except ValueError as error:
        raise ProofError(f"{VERIFIER_KEY} is not a verifier key: {error}") from None


class OwnLog(Reader):
    """Our own ledger as of its checkpoint, read without any check. It is empty before the first checkpoint.

    `origin` is the checkpoint's first line, and `note` the whole of it.
    """

    def __init__(self, files: Files) -> None:
        self.source = OwnFiles(files)
        self._bundles = lru_cache(maxsize=_BUNDLES_KEPT)(partial(read_tile, self.source))
        self.note = files.get(CHECKPOINT_KEY)
        try:
            self.origin, size, _ = (self.note or b"\n0\n").decode().split("\n", 2)
            self.size = int(size)
        except ValueError:
            raise ProofError(f"{CHECKPOINT_KEY} is not a signed checkpoint") from None

    def bundle(self, number: int) -> list[bytes]:
        return self._bundles(tile_at(ENTRIES, number, self.size))

    def parse(self, index: int, data: bytes) -> Entry:
        try:
            entry: Entry = json.loads(data)
        except ValueError:
            raise ProofError(f"entry {index} is damaged. `surveyor audit` tells more.") from None
        return entry


T = TypeVar("T")
R = TypeVar("R")

_FILES_AT_ONCE = 16
_EARLY_BYTES = 2 * 2**20


def in_order(source: Source, fetch: Callable[[T], R], items: Iterable[T], at_once: int) -> Iterator[tuple[T, R]]:
    """Each item with what `fetch` gives for it, at most `at_once` ahead. Threads would only slow a folder down."""
    if not source.remote:
        yield from ((item, fetch(item)) for item in items)
        return
    with ThreadPoolExecutor(at_once) as pool:
        ahead: deque[tuple[T, Future[R]]] = deque()
        for item in items:
            ahead.append((item, pool.submit(fetch, item)))
            if len(ahead) == at_once:
                first, future = ahead.popleft()
                yield first, future.result()
        yield from ((item, future.result()) for item, future in ahead)


def attempt(read: Callable[[T], R], item: T) -> R | ProofError:
    """Return a ProofError instead of raising it, so that one bad file does not end the reading of many."""
    try:
        return read(item)
    except ProofError as error:
        return error


def files_in_order(
    log: Reader, items: Iterable[T], key_of: Callable[[T], str | None]
) -> Iterator[tuple[T, bytes | ProofError | None]]:
    """Each item with its checked file, or the error in that file. None if it is missing, or the item has no key.

    A long file is fetched only when its turn comes, so that memory never holds several.
    """

    def early(item: T) -> bytes | None:
        return log.file(key, _EARLY_BYTES) if (key := key_of(item)) else None

    for item, data in in_order(log.source, lambda item: attempt(early, item), items, _FILES_AT_ONCE):
        yield item, attempt(log.file, key) if isinstance(data, TooLarge) and (key := key_of(item)) else data


def texts_in_order(
    log: Reader, items: Iterable[T], digest_of: Callable[[T], str | None]
) -> Iterator[tuple[T, bytes | ProofError | None]]:
    """`files_in_order` for texts."""
    return files_in_order(log, items, lambda item: text_key(sha256) if (sha256 := digest_of(item)) else None)
