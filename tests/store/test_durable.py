"""What one machine does to survive a power cut, and to keep clear of SQLite's fault in resetting its log."""

import errno
import fcntl
import os
import sqlite3
from pathlib import Path

import pytest

from surveyor.store.folder import DataFolder
from surveyor.store.ports import Key, Write
from surveyor.tlog.keys import KeyFile


def write_everything(data):
    folder = DataFolder(data, create=True)
    folder.table.transact([Write(Key("p", "a"), None, b"a")])
    folder.table.flush()
    folder.files.swap("ledger/checkpoint", None, b"signed")
    KeyFile(data / "key").create("secret")
    paths = ("survey.db-wal", "public/ledger/checkpoint", "public/ledger", "key", ".")
    return {(data / path).stat().st_ino for path in paths}


@pytest.mark.parametrize("supported", [True, False])
def test_on_macos_the_drives_own_cache_is_flushed_where_it_can_be(tmp_path, monkeypatch, supported):
    full, plain = set(), set()

    def control(descriptor, command):
        assert command == 51
        if not supported:
            raise OSError(errno.ENOTSUP, "not on this file system")
        full.add(os.fstat(descriptor).st_ino)

    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", control)
    monkeypatch.setattr(os, "fsync", lambda descriptor: plain.add(os.fstat(descriptor).st_ino))
    written = write_everything(tmp_path)
    synced, other = (full, plain) if supported else (plain, full)
    assert (written - synced, other) == (set(), set())


def test_only_checkpoints_that_hold_the_write_lock_are_made_and_they_keep_the_log_short(tmp_path):
    table, statements = DataFolder(tmp_path, create=True).table, []
    assert table._db.execute("PRAGMA wal_autocheckpoint").fetchone() == (0,)
    table._db.set_trace_callback(statements.append)
    for batch in range(300):
        table.transact([Write(Key("p", f"{batch:03} {n}"), None, bytes(1000)) for n in range(100)])
    assert {each for each in statements if "checkpoint" in each} == {"PRAGMA wal_checkpoint(FULL)"}
    assert Path(tmp_path, "survey.db-wal").stat().st_size < Path(tmp_path, "survey.db").stat().st_size / 4


def test_a_reader_cannot_hold_up_a_flush(tmp_path):
    table, reader = DataFolder(tmp_path, create=True).table, sqlite3.connect(tmp_path / "survey.db")
    reader.executescript("BEGIN; SELECT * FROM row")
    table.transact([Write(Key("p", "a"), None, b"a")])
    table.flush()
    reader.close()
