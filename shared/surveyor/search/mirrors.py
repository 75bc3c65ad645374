"""Copies of other surveys' current pages, each checked against its signed ledger and kept in a file of its own."""

import os
from base64 import b64decode
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

from surveyor.errors import ProofError, SurveyorError, UsageError
from surveyor.ledger.reader import Log, open_log
from surveyor.ledger.replay import MissingFiles
from surveyor.search.index import (
    Progress,
    SearchIndex,
    mirror_file,
    mirror_files,
    no_progress,
    opened,
    remove,
    writable,
)
from surveyor.search.indexing import apply_restrictions, apply_states, read_pending, replayed
from surveyor.store.folder import DataFolder, locked, store_folder
from surveyor.tlog.checkpoint import b64
from surveyor.tlog.source import Source, open_source


class Mirror(NamedTuple):
    source: str
    key: str
    size: int  # of the ledger, as far as it has been followed
    root: str
    pages: int
    uses: list[str]  # what the source's operator allows its text to be used for


class Changes(NamedTuple):
    taken: int  # pages that are new, or have a new text
    withdrawn: int
    dropped: int  # pages that moved, are gone or left the source's settings


def update(data: Path, source: Source, key: str | None, progress: Progress = no_progress) -> tuple[Mirror, Changes]:
    """Copy what is new. If anything fails, the mirror stays as it was, except that it obeys signed withdrawals."""
    if source.name == str(store_folder(data).resolve()):
        raise UsageError(f"{source.name} is this survey's own corpus, which is searched already")
    log = open_log(source, key)
    DataFolder(data, create=True).table.close()
    return copy(data, log, pinned=key is not None, progress=progress)


def copy(data: Path, log: Log, *, pinned: bool, progress: Progress) -> tuple[Mirror, Changes]:
    """`pinned` says that the user named the log's key, and so may mean to replace a mirror made under another."""
    path = writable(mirror_file(data, log.source.name))
    with locked(data / "mirror.lock"):
        new = not path.exists()
        try:
            with opened(path) as index:
                changes = _follow(index, log, _same_ledger(index, log, pinned), progress)
                return _mirror(index), changes
        except BaseException:
            if new:
                remove(path)
            raise


def _same_ledger(index: SearchIndex, log: Log, pinned: bool) -> bool:
    """The mirror keeps its own record of the ledger, since a data folder can move to where `open_log` has none."""
    if (known := index.note("ledger")) is None:
        return False
    if known["key"] == str(log.key):
        log.check_extends(known["size"], b64decode(known["root"]))
        return True
    if not pinned:
        raise ProofError(
            f"{log.source.name} is signed by {log.key}, but was mirrored under {known['key']}. "
            "If you know this to be a new survey, pass its key with --key."
        )
    return False


def _follow(index: SearchIndex, log: Log, same_ledger: bool, progress: Progress) -> Changes:
    """Withdrawals are committed first, so that a text which the source has lost cannot hold them up."""
    with replayed(log, (index.note("followed") or 0) if same_ledger else 0) as news:
        withdrawn = 0
        if same_ledger:
            with index.changing():
                withdrawn = apply_restrictions(index, news)
        with index.changing():
            if not same_ledger:
                index.clear()
                apply_restrictions(index, news)
            dropped = apply_states(index, news)
            taken = _copy_pending(index, log, progress)
            index.set_note("source", log.source.name)
            index.set_note("ledger", {"key": str(log.key), "size": log.size, "root": b64(log.checkpoint.root)})
            index.set_note("followed", log.size)
    return Changes(taken, withdrawn, dropped)


def _copy_pending(index: SearchIndex, log: Log, progress: Progress) -> int:
    missing, just_withdrawn = MissingFiles(log), []

    def on_fault(url: str, key: str, fault: ProofError | None) -> None:
        if fault:
            raise fault
        missing.check(url, key)
        just_withdrawn.append(url)

    pending, taken = index.pending(), 0
    for taken, _ in enumerate(read_pending(index, log, pending, on_fault), 1):
        progress("Copying", taken, len(pending))
    return taken - sum([index.erase(url) for url in just_withdrawn])


def _mirror(index: SearchIndex) -> Mirror:
    return Mirror(index.source, pages=len(index), uses=index.uses, **index.note("ledger"))


def listing(data: Path) -> list[Mirror]:
    found = []
    for path in mirror_files(data):
        with opened(path) as index:
            if index.note("ledger"):
                found.append(_mirror(index))
    return sorted(found)


def forget(data: Path, typed: str) -> str:
    """Delete the mirror of a SOURCE, which may be gone by now, and give the name that it was kept under."""
    folder = Path(os.path.expanduser(typed.strip())).resolve()  # noqa: PTH111  (Path raises for an unknown user)
    names = [typed.strip(), str(folder), str(store_folder(folder))]
    with suppress(UsageError), closing(open_source(typed)) as source:
        names.insert(0, source.name)
    for name in names:
        if (path := mirror_file(data, name)).exists():
            writable(path)
            with locked(data / "mirror.lock"):
                remove(path)
            return name
    raise SurveyorError(f"{names[0]} is not mirrored. `surveyor mirror --list` shows what is.")
