"""`recover`: bringing a store that was restored from a backup level with its own later ledger.

The order of writes. After a crash at any point, running it again finishes the job.

1. The head is marked as being recovered, which stops every publisher.
2. The later texts, metadata, link lists, tiles and timestamps are copied into the public store.
3. The later entries are applied to the table, each in one transaction with the head's cursor. See catch_up.py.
4. The later checkpoint is put in place.
5. The files that its withdrawals released are deleted.
6. The head moves to the later checkpoint, and publishers may go on.

The work is in proportion to the entries that the backup lacks.
"""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import NamedTuple

from surveyor.crawler import outbox
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.entries import digest, publishes
from surveyor.errors import ProofError, UsageError
from surveyor.ledger import url_index
from surveyor.ledger.catch_up import CatchUp
from surveyor.ledger.head import HEAD, LedgerHead
from surveyor.ledger.publisher import check_key, extend_index, open_signer
from surveyor.ledger.reader import Log, in_order
from surveyor.ledger.replay import Holdings
from surveyor.ledger.restored import NEW_LOG_ADVICE, tiled_size
from surveyor.ledger.schema import seal
from surveyor.ledger.stamps import copy_stamps
from surveyor.store.layout import links_key, text_key
from surveyor.store.ports import Files
from surveyor.store.records import read
from surveyor.tlog import tiles
from surveyor.tlog.checkpoint import CHECKPOINT_KEY, MAX_NOTE_BYTES, VERIFIER_KEY, Checkpoint, Signer, Verifier
from surveyor.tlog.keys import KeyFile, KeyKeeper, SeenCheckpoints
from surveyor.tlog.source import OwnFiles, Source
from surveyor.tlog.tiles import ENTRIES, WIDTH, Tile
from surveyor.tlog.tree import read_tile

_FILES_AT_ONCE = 8
_LEVELS = (ENTRIES, *range(8))


class Recovery(NamedTuple):
    size: int  # of the ledger now
    entries: int  # that the table lacked
    withdrawals: int  # among those
    missing: list[str]  # keys of texts and metadata that neither the store nor SOURCE has


def recover(survey: Survey, keys: KeyKeeper, source: Source) -> Recovery:
    """Takes up the entries, withdrawals and bans of the later ledger at `source`. Publish afterwards.

    `source` may be the survey's own public store. No crawl or publisher may be running. Raises ProofError, with
    nothing changed, unless that ledger is signed by our key and extends all that this store and machine have seen.
    """
    signer, files = open_signer(keys.get(), "this survey"), survey.files
    head = read(survey.table, LedgerHead, HEAD) or LedgerHead(str(signer.verifier))
    check_key(head, signer.verifier)
    own = _checkpoint_of(OwnFiles(files), signer.verifier)
    log = _later_log(files, source, signer, head, own)
    if (own.size if own else 0) < head.size:
        raise ProofError(
            "the public store is older than the table, so it may hold texts that the table has forgotten withdrawing. "
            "Replace it with the later copy, or restore the table from the same backup, and run this again."
        )
    holdings = _read_holdings(log, head.size)
    if isinstance(keys, KeyFile):
        keys.claim()  # from now on it is any other folder with this key that is the copy
    if log.size == head.size and head.recovered is None:
        return Recovery(log.size, 0, 0, [])

    survey.atomically(partial(_begin, head))
    if not publishes(log.latest_settings(head.size) or {}):
        files.make_private()
    missing = _copy_texts(log, source, files, [key for key, holders in holdings.holders.items() if holders])
    _copy_ledger(log, files, head.size)
    copy_stamps(log, files)
    catch_up = CatchUp(survey, log, head.size)
    catch_up.apply()
    if own != log.checkpoint:
        files.put(VERIFIER_KEY, f"{signer.verifier}\n".encode())
        survey.table.flush()
        files.swap(CHECKPOINT_KEY, own and own.note, log.checkpoint.note)
    SeenCheckpoints(signer.verifier).remember(log.checkpoint.note)
    released = catch_up.logged_rows()
    outbox.release_texts(survey, released, lambda: True)
    outbox.retire(survey, released)
    _update_index(files)
    survey.atomically(partial(_finish, log.checkpoint))
    catch_up.settle()
    return Recovery(log.size, log.size - head.size, catch_up.withdrawals, missing)


# Which ledger to go on from


def _checkpoint_of(source: Source, verifier: Verifier) -> Checkpoint | None:
    note = source.get(CHECKPOINT_KEY, MAX_NOTE_BYTES)
    return None if note is None else verifier.open(note)


def _later_log(files: Files, source: Source, signer: Signer, head: LedgerHead, own: Checkpoint | None) -> Log:
    """The longest history that is known to have been signed. Every other that we know of must be the start of it."""
    key = signer.verifier
    if (offered := _checkpoint_of(source, key)) is None:
        raise UsageError(f"no ledger at {source.name}: it has no {CHECKPOINT_KEY}")
    known = [each for each in (offered, own, SeenCheckpoints(key).latest()) if each]
    latest = max(known, key=lambda checkpoint: checkpoint.size)
    log = Log(source, key, latest) if latest == offered else _with_tiles(latest, key, OwnFiles(files), source)
    if log is None or log.size < head.size:
        raise ProofError(
            f"{source.name} has {offered.size:,} entries, but {max(latest.size, head.size):,} have been signed. "
            f"Going on from it would fork the history, so name a later copy with --from. {NEW_LOG_ADVICE}"
        )
    log.root_at(log.size)
    for size, root in [(head.size, bytes.fromhex(head.root)), *(each[:2] for each in known)]:
        if not log.tree.extends(size, root):
            raise ProofError(
                f"two different histories have been signed with this key: they part within the first {size:,} "
                "entries. No ledger can extend both, so begin a new one by crawling into an empty --data folder."
            )
    return _from_own_tiles(files, signer, head, log) or log


def _with_tiles(checkpoint: Checkpoint, key: Verifier, *sources: Source) -> Log | None:
    for source in sources:
        with suppress(ProofError):
            (log := Log(source, key, checkpoint)).root_at(log.size)
            return log
    return None


def _from_own_tiles(files: Files, signer: Signer, head: LedgerHead, signed: Log) -> Log | None:
    """A backup that was copied over a newer folder replaced its checkpoint, but left its later tiles.

    Tiles are written only for a committed batch, so if they are whole and extend the signed log, they are its history.
    """
    size, source = tiled_size(files, signed.size), OwnFiles(files)
    if size <= max(signed.size, head.size + len(head.batch.sorts) if head.batch else 0):
        return None
    with suppress(ProofError):
        root = tiles.edge_root([read_tile(source, tile) for tile in tiles.edge(size)])
        log = Log(source, signer.verifier, Checkpoint(size, root, signer.sign(size, root)))
        log.check_extends(signed.size, signed.checkpoint.root)
        return log
    return None


def _read_holdings(log: Log, start: int) -> Holdings:
    """It reads every later entry, so a damaged copy is refused before anything is written."""
    holdings = Holdings()
    for _, entry in log.entries(start):
        holdings.apply(log.whole(entry))
    return holdings


# The public store


def _copy_texts(log: Log, source: Source, files: Files, keys: list[str]) -> list[str]:
    """Returns those that could not be had."""
    reader, missing = Log(source, log.key, log.checkpoint), []

    def fetch(key: str) -> bytes | None:
        sha256 = key.partition("/")[2]
        with suppress(ProofError):  # a damaged text is fetched from its site again, as a missing one is
            return reader.text(sha256) if key == text_key(sha256) else reader.meta(sha256)
        return None

    for key, data in in_order(source, fetch, (key for key in keys if files.get(key) is None), _FILES_AT_ONCE):
        if data is None:
            missing.append(key)
        else:
            files.put(key, data)
    return missing


def _copy_ledger(log: Log, files: Files, start: int) -> None:
    for _, entry in log.entries(start):
        if overflow := seal(log.whole(entry))[1]:
            _put(files, links_key(digest(overflow)), overflow)
    for level in _LEVELS:
        for tile in _tiles_between(level, start, log.size):
            items = log.tree.bundle(tile.number) if level == ENTRIES else log.tree.hashes(level, tile.number)
            _put(files, tile.key, tiles.pack(level, items))
            # The partial tiles of the checkpoints in between are served until their tile is full.
            for earlier in (tile._replace(width=width) for width in range(1, 0 if tile.is_full else tile.width)):
                if log.source.get(earlier.key, earlier.max_bytes) or files.get(earlier.key):
                    _put(files, earlier.key, tiles.pack(level, items[: earlier.width]))
        _delete_tiles_beyond(files, level, log.size)


def _tiles_between(level: int, start: int, size: int) -> Iterator[Tile]:
    numbers = range(tiles.count_at(level, start) // WIDTH, -(-tiles.count_at(level, size) // WIDTH))
    return (tiles.tile_at(level, number, size) for number in numbers)


def _delete_tiles_beyond(files: Files, level: int, size: int) -> None:
    """They are of a batch that was never signed, and would be in the way of the next."""
    first, width = divmod(tiles.count_at(level, size), WIDTH)
    for full in (Tile(level, number) for number in count(first)):
        partials = files.keys(f"{full.key}.p/")
        signed = {full._replace(width=n).key for n in range(1, width + 1)} if full.number == first else set()
        for key in set(partials) - signed:
            files.delete(key)
        if files.get(full.key) is None:
            return
        files.delete(full.key)


def _put(files: Files, key: str, data: bytes) -> None:
    if files.get(key) != data:
        files.put(key, data)


def _update_index(files: Files) -> None:
    try:
        while not extend_index(files):
            pass
    except ProofError:  # the publisher rebuilds it
        url_index.clear(files)


# The head


def _begin(head: LedgerHead, txn: Transaction) -> None:
    stored = txn.load(LedgerHead, HEAD) or head
    if stored.recovered is None:
        stored.recovered = stored.size
        txn.put(stored)


def _finish(checkpoint: Checkpoint, txn: Transaction) -> None:
    """An unfinished batch is dropped. Its rows were either in the later ledger, or are still in the outbox."""
    if head := txn.load(LedgerHead, HEAD):
        txn.put(LedgerHead(head.verifier, checkpoint.size, checkpoint.root.hex(), misses=head.misses))
