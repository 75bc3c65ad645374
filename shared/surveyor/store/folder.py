"""A data folder, and the public store inside it."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path

from surveyor.errors import Conflict, StoreError, UsageError
from surveyor.store.durable import sync, sync_open
from surveyor.store.layout import meta_key, text_key
from surveyor.store.sqlite import SqliteTable, is_writable

_ABANDONED_SECONDS = 3600
_PUBLIC, _PRIVATE = "public", "private"


def store_folder(data: Path) -> Path:
    """Where a data folder keeps its texts, ledger and site."""
    public, private = data / _PUBLIC, data / _PRIVATE
    return private if private.is_dir() and ((private / "ledger").is_dir() or not public.is_dir()) else public


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait for, then hold, a lock among processes. It ends with its holder, however that dies."""
    with path.open("ab") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


class Folder:
    """Files are written in `scratch`, which is private and on the same disk, then renamed into `root`."""

    def __init__(self, root: Path, scratch: Path) -> None:
        self.root = root
        self._scratch = scratch
        self._draft = scratch / f"{os.urandom(8).hex()}.draft"
        self._unsynced: set[str] = set()  # folders with new names
        if not scratch.is_dir() and os.access(next(filter(Path.exists, scratch.absolute().parents)), os.W_OK):
            scratch.mkdir(parents=True, exist_ok=True)

    def get(self, key: str) -> bytes | None:
        with self._translated(key), suppress(FileNotFoundError), FileIO(f"{self.root}/{key}") as file:
            return file.readall()  # a third of the time of `Path.read_bytes`
        return self.get(key) if self._has_moved() else None

    def make_private(self) -> None:
        if self.root.name == _PUBLIC and not self._has_moved():
            with self._translated(""):
                self.root.mkdir(exist_ok=True)
                self.root = self.root.rename(self.root.with_name(_PRIVATE))
                sync(self.root.parent)

    def _has_moved(self) -> bool:
        """Follows the folder if another process has made it private."""
        if moved := self.root.name == _PUBLIC and store_folder(self.root.parent) != self.root:
            self.root = self.root.with_name(_PRIVATE)
        return moved

    def put(self, key: str, data: bytes) -> None:
        with self._translated(key):
            try:
                with self._draft.open("wb") as file:
                    file.write(data)
                    file.flush()
                    sync_open(file.fileno())
                self._rename_to(key)
            except OSError:
                self._draft.unlink(missing_ok=True)
                raise

    def _rename_to(self, key: str) -> None:
        try:
            os.replace(self._draft, f"{self.root}/{key}")  # noqa: PTH105  # `Path.replace` parses the new path
        except FileNotFoundError:
            self._has_moved()
            (self.root / key).parent.mkdir(parents=True, exist_ok=True)
            self._draft.replace(self.root / key)
            self._unsynced.update(map(str, Path(key).parents))
        self._unsynced.add(key.rpartition("/")[0])

    def swap(self, key: str, old: bytes | None, new: bytes) -> None:
        with self._translated(key), locked(self._scratch / "swap.lock"):
            if self.get(key) != old:
                raise Conflict(f"{key} has changed")
            self._unsynced |= {text_key(""), meta_key("")}  # other processes put these too
            self._sync()
            self.put(key, new)
            self._sync()

    def _sync(self) -> None:
        while self._unsynced:
            with suppress(FileNotFoundError):
                sync(self.root / self._unsynced.pop())

    def clear_drafts(self) -> None:
        """Remove what killed processes left half written, which may be a text that has since been withdrawn."""
        for draft in self._scratch.glob("*.draft"):
            with suppress(FileNotFoundError):
                if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                    draft.unlink()

    def delete(self, key: str) -> None:
        self._has_moved()
        target = self.root / key
        with self._translated(key), suppress(FileNotFoundError):
            target.unlink()
            sync(target.parent)  # or a power cut could bring a withdrawn text back
        with suppress(OSError):  # a bucket has no empty folders either
            target.parent.rmdir()

    def keys(self, folder: str) -> list[str]:
        self._has_moved()
        below = (self.root / folder).rglob("*")
        return sorted(path.relative_to(self.root).as_posix() for path in below if path.is_file())

    @contextmanager
    def _translated(self, key: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise StoreError(f"{self.root / key}: {error.strerror}") from error


_DATABASE = "survey.db"


class DataFolder:
    """Only `public/` is for others to see. In a survey that does not publish, it is named `private/`."""

    def __init__(self, path: Path, *, create: bool = False) -> None:
        if not self.exists(path):
            if not create:
                raise UsageError(
                    f"no survey in {path}. Start one with `surveyor crawl URL`, or name another with --data."
                )
            if path.exists() and not path.is_dir():
                raise UsageError(f"--data names a folder, but {path} is a file")
            path.mkdir(parents=True, exist_ok=True)
            (path / _DATABASE).touch(0o600)  # it names the hosts of bookmarks
        self.path = path
        self.writable = is_writable(path / _DATABASE)
        self.table = SqliteTable(path / _DATABASE)
        self.files = Folder(store_folder(path), path / "scratch")

    @staticmethod
    def exists(path: Path) -> bool:
        return (path / _DATABASE).is_file()
