"""Replaying the ledger: each page's state, the files that it holds, and why a file may be missing."""

import json
import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

from surveyor.current import State, destination, read_at, state_of
from surveyor.entries import Outcome
from surveyor.errors import ProofError, StoreError
from surveyor.http import urls
from surveyor.ledger.reader import Log, Reader
from surveyor.ledger.schema import Entry
from surveyor.store.layout import meta_key, text_key

Progress = Callable[[int, int], None]
"""Is told how many pages are done, and how many there are in all."""

_SCHEMA = """
PRAGMA journal_mode = OFF;
BEGIN;
CREATE TABLE page (page TEXT PRIMARY KEY, url, state, sha256, meta_sha256, read_at, recipe, ledger_index, moved_to);
CREATE TABLE withdrawn (page TEXT PRIMARY KEY);
CREATE TABLE linking (page TEXT PRIMARY KEY, url, ledger_index, links, links_sha256);
"""


@contextmanager
def replay(entries: Iterable[tuple[int, Entry]], links: bool = False) -> Iterator[sqlite3.Connection]:
    """A temporary database of what these entries say. Its `page` columns hold `urls.identity` of a URL.

    - `page` has a row for each page whose state they decide, taken from the deciding visit. `state` is a
      `current.State`. The digests and the recipe are null unless that is `current`.
    - `withdrawn` has every page that they withdraw, even if it was read again later.
    - `linking`, if `links` is true, has the links followed at each page's latest visit that parsed it.
    """
    with closing(sqlite3.connect("", isolation_level=None, check_same_thread=False)) as db:
        try:
            db.executescript(_SCHEMA)
            for index, entry in entries:
                if state := state_of(entry):
                    _set_state(db, index, entry, state)
                if links and entry["type"] == "visit":
                    _set_links(db, index, entry)
        except sqlite3.OperationalError as error:
            raise StoreError(f"a temporary file could not be written: {error}") from error
        yield db


def _set_state(db: sqlite3.Connection, index: int, entry: Entry, state: State) -> None:
    page = urls.identity(entry["url"])
    recipe = entry["recipe"] if state == State.CURRENT else None
    text = (entry["sha256"], entry.get("meta_sha256"), read_at(entry), recipe)
    row = (page, entry["url"], state.value, *text, index, destination(entry))
    db.execute("INSERT OR REPLACE INTO page VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
    if state == State.WITHDRAWN:
        db.execute("INSERT OR IGNORE INTO withdrawn VALUES (?)", (page,))


def _set_links(db: sqlite3.Connection, index: int, entry: Entry) -> None:
    if entry["links"] is not None or "links_sha256" in entry:
        row = (urls.identity(entry["url"]), entry["url"], index, json.dumps(entry["links"]), entry.get("links_sha256"))
        db.execute("INSERT OR REPLACE INTO linking VALUES (?, ?, ?, ?, ?)", row)


class Holding(NamedTuple):
    page: str  # `urls.identity` of the entry's URL
    sha256: str | None  # None for a withdrawal


def holding(entry: Entry) -> Holding | None:
    """The text that this entry gives its page, or its withdrawal. None for any other entry.

    A page holds every text that it was given until it is withdrawn, even while it is moved or gone.
    """
    if entry["type"] != "visit" or not (entry["sha256"] or entry["outcome"] == Outcome.WITHDRAWN):
        return None
    return Holding(urls.identity(entry["url"]), entry["sha256"])


class Holdings:
    """Which text and metadata files each page holds, by their keys in the public store."""

    def __init__(self) -> None:
        self.holders: dict[str, int] = {}  # for every file ever named, how many pages hold it now
        self.files: dict[str, tuple[str, ...]] = {}  # for each page

    def apply(self, entry: Entry) -> None:
        if (change := holding(entry)) is None:
            return
        if change.sha256 is None:
            for key in self.files.pop(change.page, ()):
                self.holders[key] -= 1
            return
        held, meta_sha256 = self.files.get(change.page, ()), entry.get("meta_sha256")
        for key in (text_key(change.sha256), *([meta_key(meta_sha256)] if meta_sha256 else ())):
            if key not in held:
                self.holders[key] = self.holders.get(key, 0) + 1
                held += (key,)
        self.files[sys.intern(change.page)] = held


def withdrawals(log: Reader, start: int) -> Iterator[str]:
    """The pages withdrawn from entry `start` on."""
    return (change.page for _, entry in log.entries(start) if (change := holding(entry)) and not change.sha256)


class MissingFiles:
    """Tells whether a missing text or metadata file was withdrawn after `log` was opened, or has been lost.

    A file is deleted only after its withdrawal is signed, so the source's latest checkpoint decides.
    """

    def __init__(self, log: Log) -> None:
        self.latest = log  # the log as of the latest checkpoint read
        self._withdrawn: set[str] = set()

    def refresh(self) -> None:
        start, self.latest = self.latest.size, self.latest.latest()
        self._withdrawn.update(withdrawals(self.latest, start))

    def was_withdrawn(self, url: str) -> bool:
        """As of the last `refresh`."""
        return urls.identity(url) in self._withdrawn

    def check(self, url: str, key: str) -> None:
        """Call when the file `key`, which this page holds, is missing. Raises ProofError unless it was withdrawn."""
        if not self.was_withdrawn(url):
            self.refresh()
        if not self.was_withdrawn(url):
            raise ProofError(self.fault(url, key))

    @staticmethod
    def fault(url: str, key: str) -> str:
        return f"{key} is missing, and {url} was never withdrawn"


def decoded(sha256: str, data: bytes | ProofError | None) -> str | None:
    """The text that `texts_in_order` or `Reader.text` gave, as a string. None if it is missing."""
    if isinstance(data, ProofError):
        raise data
    try:
        return None if data is None else data.decode()
    except UnicodeDecodeError:
        raise ProofError(f"{text_key(sha256)} is not UTF-8") from None
