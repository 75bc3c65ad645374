"""Moving entries from the outbox into the signed log, a batch at a time.

The order of writes, for each batch:

1. The batch is committed to the table's `LedgerHead` by compare-and-swap. From here on it is the only possible future.
2. Its link lists, tiles and index rows are published. Each has the same bytes whoever writes it.
3. The checkpoint is signed, and swapped for the one that was read.
4. The texts that its withdrawals released are deleted.
5. Its rows leave the outbox, and the head moves on.

Any publisher can repeat steps 2 to 5, so neither a crash nor a race can sign a second history.
"""

import math
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from surveyor.crawler import outbox
from surveyor.crawler.models import OUTBOX, UNHELD, OutboxEntry
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.entries import digest
from surveyor.errors import Conflict, ProofError
from surveyor.ledger.head import HEAD, Batch, LedgerHead
from surveyor.ledger.reader import OwnLog
from surveyor.ledger.restored import Restored, check_not_a_copy, check_not_recovering, check_not_restored
from surveyor.ledger.schema import seal
from surveyor.ledger.url_index import Indexer, clear
from surveyor.store.layout import links_key
from surveyor.store.ports import Files, Key, Table, Write
from surveyor.store.records import Record, decode, encode, read
from surveyor.tlog import tiles
from surveyor.tlog.checkpoint import CHECKPOINT_KEY, VERIFIER_KEY, Signer, Verifier, new_secret
from surveyor.tlog.keys import KeyFile, KeyKeeper, SeenCheckpoints
from surveyor.tlog.source import OwnFiles
from surveyor.tlog.tiles import ENTRIES, WIDTH, Tile
from surveyor.tlog.tree import Tree

KEY_FILE = "signing-key"

_MOST_ENTRIES, _MOST_LINKS = 2048, 400_000  # in a batch, which is held in memory
_FIRST_ENTRIES = 128
_REINDEXED_AT_ONCE = 4096
_CONFLICTS = 5
_LEASE = Key("ledger", "lease")
_LONGEST_LEASE_SECONDS = 1000  # Lambda allows 900. A lease that ends later was taken under a wrong clock
_LEASE_MARGIN_SECONDS = 20  # for clocks that differ, and for a request that outlives its sender


def publish_ledger_here(survey: Survey, data: Path) -> None:
    """For a data folder whose publishing lock the caller holds."""
    check_not_restored(survey.table, survey.files)
    keys = KeyFile(data / KEY_FILE)
    if _has_work(survey.table) or (not keys.path.exists() and survey.table.get(HEAD)):
        # A folder has no URL, and `.invalid` is never anyone's (RFC 2606).
        signer = _signer(survey, keys, f"{secrets.token_hex(6)}.surveyor.invalid/ledger", str(keys.path))
        if head := read(survey.table, LedgerHead, HEAD):  # first, since another survey's key would pass for a copy
            check_key(head, signer.verifier)
        check_not_a_copy(keys)
        appender = Appender(survey, signer, prune=True, on_signed=SeenCheckpoints(signer.verifier).remember)
        _drain(survey, appender, math.inf, lambda: True)


def publish_ledger(survey: Survey, keys: KeyKeeper, origin: str, *, seconds: float) -> bool:
    """For Lambda, where publishers may overlap. True if nothing is left waiting.

    `origin` is the ledger's public URL, such as `https://bucket.s3.amazonaws.com/ledger`; it names a new key, and is
    ignored once there is one. `seconds` is how long this process can still live: nothing new is begun after half of it.
    """
    if not _has_work(survey.table):
        return True
    began = survey.clock.now()
    until = began + seconds / 2
    lease = _Lease(secrets.token_hex(8), began + seconds + _LEASE_MARGIN_SECONDS)
    signer = _signer(survey, keys, origin.split("://")[-1].rstrip("/"), "the key store")
    leased = False

    def may_delete() -> bool:
        nonlocal leased
        leased = leased or _take(survey, lease)
        return leased and survey.clock.now() < until

    # Partial tiles are kept. S3 answers a stranger's request for a deleted one with 403, and a log client that holds
    # an older checkpoint falls back to the full tile only on 404.
    done = _drain(survey, Appender(survey, signer, prune=False), until, may_delete)
    # After an error the lease is left to run out, since a deletion that timed out may yet land.
    if leased:
        survey.atomically(lambda txn: txn.delete(lease) if txn.load(_Lease, _LEASE) == lease else None)
    return done


class _Append(NamedTuple):
    """All that one batch adds to the public store."""

    rows: Sequence[OutboxEntry]
    overflows: list[bytes]  # links and settings that were too long for their entries
    tiles: dict[Tile, bytes]
    root: bytes


class Appender:
    """Raises Conflict when another publisher got ahead, and ProofError when the store is not as we left it.

    With `prune`, a tile's partial versions are deleted once it is full. `on_signed` is given each public checkpoint.
    """

    def __init__(
        self, survey: Survey, signer: Signer, *, prune: bool, on_signed: Callable[[bytes], None] = lambda note: None
    ) -> None:
        self._survey, self._files, self._signer = survey, survey.files, signer
        self._prune, self._on_signed = prune, on_signed
        self.caught_up = False  # the latest batch took all that the outbox had

    def sign_next(self) -> LedgerHead | None:
        """Steps 1 to 3, for the unfinished batch or else a new one. None if nothing waits."""
        # In this order. The checkpoint then cannot be ahead of the head, nor a row be logged without the head changing.
        note = self._files.get(CHECKPOINT_KEY)
        stored = read(self._survey.table, LedgerHead, HEAD)
        head, append = stored or LedgerHead(str(self._signer.verifier)), None
        self.caught_up = False
        if self._is_signed(head, note) and note:
            self._on_signed(note)
            return head
        if (batch := head.batch) is None:
            rows, self.caught_up = _next_rows(self._survey.table)
            if not rows:
                return None
            append = self._prepare(head, rows)
            batch = Batch([row.sort for row in rows], append.root.hex(), [row.sort for row in rows if row.released])
            head = replace(head, batch=batch, misses=head.misses.after(row.entry for row in rows))
            self._replace(stored, head)
        self._survey.table.flush()
        self._publish(head, append or self._prepare_again(head, batch), note)
        return head

    def finish(self, head: LedgerHead, may_delete: Callable[[], bool]) -> bool:
        """Steps 4 and 5. Returns False, leaving the rest for later, as soon as `may_delete` does."""
        assert head.batch
        batch, size = head.batch, head.size + len(head.batch.sorts)
        if not outbox.release_texts(self._survey, batch.releasing, may_delete):
            return False
        outbox.retire(self._survey, batch.sorts)
        if self._prune:
            _prune_partials(self._files, head.size, size)
        self._replace(head, replace(head, size=size, root=batch.root, batch=None))
        return True

    def _is_signed(self, head: LedgerHead, note: bytes | None) -> bool:
        """Whether the public checkpoint covers the head's batch. It must in any case be of the head's history."""
        check_not_recovering(head)
        check_key(head, self._signer.verifier)
        if note is None:
            return False
        size, root, _ = self._signer.verifier.open(note)
        if head.batch and (size, root.hex()) == (head.size + len(head.batch.sorts), head.batch.root):
            return True
        if (size, root.hex()) != (head.size, head.root) and not self._tree(head).extends(size, root):
            raise Restored(f"its public ledger, of {size:,} entries, is not the one of {head.size:,} in its table")
        return False

    def _tree(self, head: LedgerHead) -> Tree:
        return Tree(OwnFiles(self._files), head.size, bytes.fromhex(head.root))

    def _prepare(self, head: LedgerHead, rows: Sequence[OutboxEntry]) -> _Append:
        tree, sealed = self._tree(head), [seal(row.entry) for row in rows]
        partials = tree.partials | {ENTRIES: tree.bundle(head.size // WIDTH) if head.size % WIDTH else []}
        files, root = tiles.grow(head.size, partials, [data for data, _ in sealed])
        return _Append(rows, [overflow for _, overflow in sealed if overflow], files, root)

    def _prepare_again(self, head: LedgerHead, batch: Batch) -> _Append:
        keys = [Key(OUTBOX, sort) for sort in batch.sorts]
        bodies = self._survey.table.get_many(keys)
        if len(bodies) < len(keys):
            raise Conflict("entries of the ledger's unfinished batch have left the outbox")
        append = self._prepare(head, [decode(OutboxEntry, bodies[key]) for key in keys])
        if append.root.hex() != batch.root:
            raise ProofError("the outbox no longer holds the entries that were committed to the ledger")
        return append

    def _publish(self, head: LedgerHead, append: _Append, note: bytes | None) -> None:
        """The checkpoint goes last, so a reader finds all that it implies, and it never moves backwards."""
        for overflow in dict.fromkeys(append.overflows):
            _create(self._files, links_key(digest(overflow)), overflow)
        for tile, data in append.tiles.items():
            _create(self._files, tile.key, data)
        try:
            self._index(head.size, append.rows)
        except ProofError:  # a damaged hint must not hold up the ledger, nor the withdrawals that wait for it
            clear(self._files)
        if note is None:
            _create(self._files, VERIFIER_KEY, f"{head.verifier}\n".encode())
        signed = self._signer.sign(head.size + len(append.rows), append.root)
        self._files.swap(CHECKPOINT_KEY, note, signed)
        self._on_signed(signed)

    def _index(self, start: int, rows: Sequence[OutboxEntry]) -> None:
        indexer = Indexer(self._files)
        if indexer.size < start:  # it was deleted, and is rebuilt a part at a time
            extend_index(self._files)
            indexer = Indexer(self._files)
        if indexer.size == start:
            indexer.add(enumerate((row.entry for row in rows), start), start + len(rows))

    def _replace(self, old: LedgerHead | None, new: LedgerHead) -> None:
        self._survey.table.transact([Write(HEAD, encode(old) if old else None, encode(new))])


def _next_rows(table: Table) -> tuple[list[OutboxEntry], bool]:
    """The rows for one batch, and whether they are all that waits. More are read only while their links would fit."""
    limit = _FIRST_ENTRIES
    while True:
        rows = outbox.waiting(table, limit := min(limit, _MOST_ENTRIES))
        links = sum(len(row.entry.get("links") or ()) for row in rows)
        if len(rows) < limit or limit == _MOST_ENTRIES or 4 * links > _MOST_LINKS:
            return rows, len(rows) < limit
        limit *= 4


def extend_index(files: Files) -> bool:
    """Adds some of the signed entries that the URL index lacks. True when it lacks no more."""
    indexer, log = Indexer(files), OwnLog(files)
    stop = min(log.size, indexer.size + _REINDEXED_AT_ONCE)
    if indexer.size < stop:
        indexer.add(((index, log.whole(entry)) for index, entry in log.entries(indexer.size, stop)), stop)
    return stop == log.size


def _create(files: Files, key: str, data: bytes) -> None:
    """For a file that never changes. Finding the same bytes there is success."""
    try:
        files.swap(key, None, data)
    except Conflict:
        if (found := files.get(key)) is None:
            raise
        if found != data:
            raise Restored(f"{key} exists with other bytes than its ledger's") from None


def _prune_partials(files: Files, old_size: int, size: int) -> None:
    hashes = tiles.edge(old_size)
    for tile in [*hashes, *(tile._replace(level=ENTRIES) for tile in hashes if tile.level == 0)]:
        if tiles.tile_at(tile.level, tile.number, size).is_full:
            for key in files.keys(f"{tile.full.key}.p/"):
                files.delete(key)


def check_key(head: LedgerHead, verifier: Verifier) -> None:
    if head.verifier != str(verifier):
        raise ProofError(f"the signing key is not the one that began this ledger, {head.verifier}. Restore that.")


def open_signer(secret: str | None, where: str) -> Signer:
    if secret is None:
        raise ProofError(f"the ledger's signing key is missing from {where}. Restore it: no other can extend this log.")
    try:
        return Signer(secret)
    except ValueError:
        raise ProofError(f"the ledger's signing key in {where} is damaged. Restore it.") from None


def _signer(survey: Survey, keys: KeyKeeper, origin: str, where: str) -> Signer:
    """Makes a key only for a log that has not begun."""
    if (secret := keys.get()) is None:
        begun = survey.table.get(HEAD) or survey.files.get(CHECKPOINT_KEY) or survey.files.get(VERIFIER_KEY)
        # Asked again, since another publisher may have made both the key and the log just now.
        secret = keys.get() if begun else keys.create(new_secret(origin))
    return open_signer(secret, where)


def _has_work(table: Table) -> bool:
    if table.query(OUTBOX, limit=1) or table.peek(UNHELD, 1):
        return True
    head = read(table, LedgerHead, HEAD)
    return bool(head and head.batch)


def _drain(survey: Survey, appender: Appender, until: float, may_delete: Callable[[], bool]) -> bool:
    """Appends batches until the outbox is empty (True) or the time is up, then finishes deletions left by a crash."""
    conflicts = 0
    while True:
        try:
            if (head := appender.sign_next()) is None:
                break
            if not appender.finish(head, may_delete):
                return False
            if appender.caught_up:
                break
        except Conflict:
            if (conflicts := conflicts + 1) == _CONFLICTS:
                raise
        if survey.clock.now() >= until:
            return False
    # Last, so that a restored table has been noticed before anything is deleted on its word.
    return outbox.erase_leftovers(survey, may_delete)


@dataclass(slots=True)
class _Lease(Record):
    """The right to delete texts. Signing is safe in any race, so a tick with no withdrawal takes no lease."""

    token: str
    until: float

    @property
    def key(self) -> Key:
        return _LEASE


def _take(survey: Survey, lease: _Lease) -> bool:
    def step(txn: Transaction) -> bool:
        holder = txn.load(_Lease, _LEASE)
        if holder and holder != lease and txn.now < holder.until < txn.now + _LONGEST_LEASE_SECONDS:
            return False
        txn.put(lease)
        return True

    return survey.atomically(step)
