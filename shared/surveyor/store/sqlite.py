"""The table on SQLite. Several processes may share one file; one thread uses a connection.

Up to SQLite 3.51.2, a checkpoint can lose a transaction if another connection restarts the write-ahead log just as it
begins (sqlite.org/wal.html#walresetbug). SQLite's automatic checkpoints let others write, so they are turned off. Ours
are FULL, and hold the write lock from before they read the log's header.
"""

import json
import os
import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from types import TracebackType

from surveyor.errors import Conflict, StoreError
from surveyor.store.durable import sync
from surveyor.store.ports import LAST_RANK, MAX_WRITES, Key, Write, fits, row_limit

_SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
PRAGMA checkpoint_fullfsync = ON; -- for macOS
PRAGMA wal_autocheckpoint = 0;
CREATE TABLE IF NOT EXISTS row (partition TEXT, sort TEXT, line TEXT, rank TEXT, body BLOB, UNIQUE (partition, sort));
CREATE INDEX IF NOT EXISTS line ON row (line, rank) WHERE line IS NOT NULL;
"""
_BUSY_SECONDS = 60
_ROWS_A_CHECKPOINT = 3000  # a crawl rewrites the same few pages, so a longer log means less copying


class _Translated:
    """Turns SQLite's errors into ours. A class, because it is entered a dozen times a page."""

    def __init__(self, path: Path) -> None:
        self._path = path

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if isinstance(error, sqlite3.Error):
            raise StoreError(f"{self._path}: {error}") from error


def is_writable(database: Path) -> bool:
    """SQLite needs the folder too, for its write-ahead log."""
    return os.access(database.parent, os.W_OK) and (os.access(database, os.W_OK) or not database.exists())


def connect_read_only(database: Path) -> sqlite3.Connection:
    """A database in WAL mode can be read in a read-only folder only through its existing log, or as immutable."""
    mode = "mode=ro" if database.with_name(f"{database.name}-wal").exists() else "immutable=1"
    return sqlite3.connect(f"{database.resolve().as_uri()}?{mode}", uri=True, isolation_level=None)


class SqliteTable:
    def __init__(self, path: Path) -> None:
        self._translated = _Translated(path)
        self._log = path.resolve().with_name(f"{path.resolve().name}-wal")
        self._checkpoint_at = 0  # a count of `total_changes`. The first is at once, or short runs would never make one
        with self._translated:
            if is_writable(path):
                self._db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)
                self._db.executescript(_SCHEMA)
            else:
                self._db = connect_read_only(path)

    def close(self) -> None:
        self._db.close()

    def get(self, key: Key) -> bytes | None:
        with self._translated:
            found = self._db.execute("SELECT body FROM row WHERE partition = ? AND sort = ?", key).fetchone()
        return found[0] if found else None

    def get_many(self, keys: Iterable[Key], *, stale_ok: bool = False) -> dict[Key, bytes]:
        sorts = defaultdict(list)
        for key in keys:
            sorts[key.partition].append(key.sort)
        sql = "SELECT sort, body FROM row WHERE partition = ? AND sort IN (SELECT value FROM json_each(?))"
        with self._translated:
            return {
                Key(partition, sort): body
                for partition, wanted in sorts.items()
                for sort, body in self._db.execute(sql, (partition, json.dumps(wanted)))
            }

    def query(self, partition: str, *, after: str = "", limit: int) -> list[tuple[Key, bytes]]:
        sql = "SELECT sort, body FROM row WHERE partition = ? AND sort > ? ORDER BY sort LIMIT ?"
        with self._translated:
            return [(Key(partition, sort), body) for sort, body in self._db.execute(sql, (partition, after, limit))]

    def peek(self, queue: str, limit: int, up_to: str = LAST_RANK) -> list[Key]:
        sql = "SELECT partition, sort FROM row WHERE line = ? AND rank <= ? ORDER BY rank LIMIT ?"
        with self._translated:
            return [Key(*key) for key in self._db.execute(sql, (queue, up_to, limit))]

    def transact(self, writes: Sequence[Write]) -> None:
        # DynamoDB's limits hold here too, so that what works on one machine works on the stack.
        if len(writes) > MAX_WRITES or not all(fits(new, row_limit(key)) for key, _, new, _ in writes if new):
            raise StoreError("a transaction is over the table's limits")
        with self._translated, self._db:
            self._begin()
            for write in writes:
                if not self._apply(write):
                    raise Conflict(f"{write.key} has changed")

    def _begin(self) -> None:
        """A checkpoint that finds another under way does nothing, and need not."""
        if self._db.total_changes >= self._checkpoint_at:
            self._db.execute("PRAGMA wal_checkpoint(FULL)")
            self._checkpoint_at = self._db.total_changes + _ROWS_A_CHECKPOINT
        self._db.execute("BEGIN IMMEDIATE")

    def _apply(self, write: Write) -> bool:
        key, old, new, position = write
        if old == new:
            return self.get(key) == old
        match = "partition = ? AND sort = ? AND body = ?"
        content = (*(position or (None, None)), new)
        if new is None:
            done = self._db.execute(f"DELETE FROM row WHERE {match}", (*key, old))
        elif old is None:
            done = self._db.execute("INSERT OR IGNORE INTO row VALUES (?, ?, ?, ?, ?)", (*key, *content))
        else:
            done = self._db.execute(f"UPDATE row SET line = ?, rank = ?, body = ? WHERE {match}", (*content, *key, old))
        return done.rowcount == 1

    def discard(self, keys: Iterable[Key]) -> None:
        with self._translated, self._db:
            self._begin()
            self._db.executemany("DELETE FROM row WHERE partition = ? AND sort = ?", keys)

    def flush(self) -> None:
        """What is not in the log was synced by a checkpoint. SQLite keeps no lock on that file, so we may open it."""
        try:
            sync(self._log)
        except OSError as error:
            raise StoreError(f"{self._log}: {error.strerror}") from error
