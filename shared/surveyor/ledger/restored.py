"""Noticing a store that is a copy, or was restored from a backup. Until `recover` has run, it may not sign."""

import shlex
from contextlib import closing
from pathlib import Path

from surveyor.errors import ProofError
from surveyor.ledger.head import HEAD, LedgerHead
from surveyor.store.folder import DataFolder
from surveyor.store.ports import Files, Table
from surveyor.store.records import read
from surveyor.tlog.checkpoint import Verifier
from surveyor.tlog.keys import KeyFile, SeenCheckpoints
from surveyor.tlog.tiles import ENTRIES, WIDTH, Tile

NEW_LOG_ADVICE = (
    "If no later copy exists, begin a new log by crawling into an empty --data folder, and stop serving this one: "
    "it may hold texts that were withdrawn."
)


class Restored(ProofError):
    """The store is behind its own ledger, so signing would fork the history."""

    def __init__(self, evidence: str) -> None:
        super().__init__(
            f"this survey seems to have been restored from a backup: {evidence}. Its texts may have been withdrawn "
            "since, and to sign would fork its history. "
            "Run `surveyor recover --from SOURCE`, where SOURCE is the latest copy of its public "
            "folder or bucket. Leave out --from if the backup was copied over the newer folder, or is only a table. "
            + NEW_LOG_ADVICE
        )


def check_not_a_copy(keys: KeyFile) -> None:
    """Of two folders with one key, only the first may sign, or it would be left behind its own ledger."""
    if original := keys.original():
        here, there = (shlex.quote(str(path.parent)) for path in (keys.path, original))
        raise ProofError(
            f"{here} is a copy of {there}, and only one of them can go on with their ledger.\n"
            f"To start a survey of its own: `surveyor init --data {here}`, "
            "then `surveyor crawl --config surveyor.toml --data NEW_FOLDER`.\n"
            f"To take the original's place: `surveyor recover --data {here} --from {there}`."
        )
    keys.claim()


def check_folder(data: Path) -> None:
    if DataFolder.exists(data):
        folder = DataFolder(data)
        with closing(folder.table):
            check_not_restored(folder.table, folder.files)


def check_not_restored(table: Table, files: Files) -> None:
    """For a data folder. Raises Restored if its files, or this machine's memory, show a later ledger than its table."""
    if (head := read(table, LedgerHead, HEAD)) is None:
        return
    check_not_recovering(head)
    seen, on_disk = SeenCheckpoints(Verifier.parse(head.verifier)).latest(), tiled_size(files, head.size)
    # Read again: whatever a publisher in another process has written meanwhile, it committed to the head first.
    head = read(table, LedgerHead, HEAD) or head
    size = head.size + (len(head.batch.sorts) if head.batch else 0)
    if seen and seen.size > size:
        raise Restored(f"it has {size:,} entries, and this machine has seen {seen.size:,} signed")
    if on_disk > size:
        raise Restored(f"it has {size:,} entries, and its public folder has the tiles of {on_disk:,}")


def tiled_size(files: Files, size: int) -> int:
    """How many entries the bundles in `files` hold, given that they hold at least `size`."""
    number = size // WIDTH
    while files.get(Tile(0, number).key) is not None:
        number += 1
    names = (key.rpartition("/")[2] for key in files.keys(f"{Tile(ENTRIES, number).key}.p/"))
    return number * WIDTH + max((int(name) for name in names if name.isdecimal()), default=0)


def check_not_recovering(head: LedgerHead) -> None:
    if head.recovered is not None:
        raise ProofError("`surveyor recover` was begun on this survey and has not finished. Run it again.")
