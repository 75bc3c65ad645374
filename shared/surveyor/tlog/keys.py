"""Where the signing key is kept, and this machine's memory of the checkpoints that it has signed."""

import fcntl
import json
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Protocol

from surveyor.entries import digest
from surveyor.errors import ProofError, StoreError
from surveyor.store.durable import sync_open
from surveyor.store.folder import Folder
from surveyor.tlog.checkpoint import Checkpoint, Verifier
from surveyor.tlog.known_logs import state_folder


class KeyKeeper(Protocol):
    """Holds one secret line of text, which is never replaced. Raises StoreError when it cannot tell what it holds."""

    def get(self) -> str | None:
        """None only if there is certainly no key."""

    def create(self, secret: str) -> str:
        """Durably store `secret` unless there is a key already. Returns whichever is stored now."""


class KeyFile:
    """A file of mode 0600."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def get(self) -> str | None:
        with suppress(FileNotFoundError):
            return self.path.read_text(encoding="utf-8-sig", errors="replace")
        return None

    def create(self, secret: str) -> str:
        folder = os.open(self.path.parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            if not self.path.exists():
                handle, draft = tempfile.mkstemp(dir=self.path.parent)  # of mode 0600 from the start
                with os.fdopen(handle, "w", encoding="utf-8") as file:
                    file.write(f"{secret}\n")
                    file.flush()
                    sync_open(handle)
                Path(draft).replace(self.path)
                sync_open(folder)
        finally:
            os.close(folder)
        return self.path.read_text(encoding="utf-8")

    def original(self) -> Path | None:
        """Another file from which this user signs with the same key, if it is still there."""
        with suppress(OSError, ValueError):
            if secret := self.get():
                other = Path(os.fsdecode(_note_of_place(secret).read_bytes()))
                if not other.samefile(self.path) and _secret_in(other) == secret.strip():
                    return other
        return None

    def claim(self) -> None:
        """Remember that this is the file from which its key signs."""
        if secret := self.get():
            note, place = _note_of_place(secret), os.fsencode(self.path.resolve())
            with suppress(OSError):
                if note.read_bytes() == place:
                    return
            _remember(note, place)


def _secret_in(path: Path) -> str:
    return (KeyFile(path).get() or "").strip()


def _note_of_place(secret: str) -> Path:
    return state_folder() / "places" / digest(secret.strip().encode())[:32]


class SeenCheckpoints:
    """The checkpoints of one key that this user has signed or read.

    They are kept in the user's state folder, so that putting back an older data folder does not put them back too.
    """

    def __init__(self, verifier: Verifier) -> None:
        self._verifier = verifier
        self._signed = state_folder() / "signed" / digest(str(verifier).encode())[:32]

    def latest(self) -> Checkpoint | None:
        checkpoints = []
        for note in self._notes():
            with suppress(ProofError):  # a damaged note proves nothing
                checkpoints.append(self._verifier.open(note))
        return max(checkpoints, key=lambda checkpoint: checkpoint.size, default=None)

    def remember(self, note: bytes) -> None:
        _remember(self._signed, note)

    def _notes(self) -> Iterator[bytes]:
        with suppress(OSError):
            yield self._signed.read_bytes()
        # What `verify`, `audit` and `mirror` saw, at any SOURCE. Those commands report a damaged file themselves.
        for path in state_folder().glob("sources/*.json"):
            with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
                if (known := json.loads(path.read_bytes()))["key"] == str(self._verifier):
                    yield known["checkpoint"].encode()


def _remember(path: Path, data: bytes) -> None:
    """A user with no writable home can still crawl, without this protection."""
    try:
        Folder(path.parent, path.parent).put(path.name, data)
    except (OSError, StoreError):
        _warn_once(f"{state_folder()} is not writable, so a data folder that is copied or restored may go unnoticed")


@cache
def _warn_once(message: str) -> None:
    logging.getLogger(__name__).warning(message)
