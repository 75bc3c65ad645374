"""Checking one page: its entry, its stored text, and then the page as it is now."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from surveyor.current import State
from surveyor.entries import digest
from surveyor.ledger.history import Content, History, NoText
from surveyor.ledger.reader import Log
from surveyor.ledger.schema import Entry
from surveyor.ledger.versions import Reading


class Result(StrEnum):
    VERIFIED = "verified"
    CHANGED = "changed"
    OTHER_RECIPE = "other_recipe"
    UNREADABLE = "unreadable"  # the live page, now
    NEVER_READ = "never_read"
    MOVED = "moved"
    GONE = "gone"
    OUTSIDE = "outside"
    WITHDRAWN = "withdrawn"
    BROKEN = "broken"


_RESULTS = {State.MOVED: Result.MOVED, State.GONE: Result.GONE, State.OUTSIDE: Result.OUTSIDE}


class Logged(NamedTuple):
    number: int
    entry: Entry


@dataclass
class PageRecord:
    """What the log says of the page that a URL leads to."""

    redirects: list[Reading] = field(default_factory=list)  # from the URL that was asked about
    latest: Logged | None = None  # its latest visit
    deciding: Logged | None = None  # the latest visit that was not a passing failure
    content: Content | None = None  # if the page is current
    absence: Result = Result.NEVER_READ  # otherwise, why it is not
    complete: bool = False  # the log itself was searched, so nothing rests on the index


def recorded(log: Log, url: str, tell: Callable[[str], None]) -> PageRecord:
    """Raises ProofError if an entry, the text or the metadata is not what was signed."""
    history = History(log, tell)
    found = history.find(url)
    record = PageRecord(found.redirects, next(map(Logged._make, history.visits(found.url)), None))
    if reading := found.reading:
        record.deciding = Logged(reading.ledger_index, log.entry(reading.ledger_index))
    if reading and reading.has_text:
        try:
            record.content = history.content(reading)
        except NoText:  # it was withdrawn after the log was opened
            return recorded(log.latest(), url, tell)
    else:
        record.absence = _absence(history, found.url, bool(found.redirects))
    record.complete = history.covered == 0
    return record


def _absence(history: History, url: str, redirected: bool) -> Result:
    """A page is gone, or outside the settings, only if it once had a text."""
    latest = None
    for reading in history.readings(url, history.log.size):
        latest = latest or reading.version.state
        if reading.version.state == State.WITHDRAWN:
            return Result.WITHDRAWN
        if reading.has_text:
            return _RESULTS.get(latest, Result.GONE)
    return Result.MOVED if redirected or latest == State.MOVED else Result.NEVER_READ


def compare(entry: Entry, live: Content, recipe: str) -> Result:
    """Under another recipe, a difference says nothing about the page, so it is not called a change."""
    stored_meta, live_meta = entry.get("meta_sha256"), None if live.meta is None else digest(live.meta)
    if digest(live.text.encode()) == entry["sha256"] and stored_meta in (None, live_meta):
        return Result.VERIFIED
    return Result.CHANGED if entry["recipe"] == recipe else Result.OTHER_RECIPE
