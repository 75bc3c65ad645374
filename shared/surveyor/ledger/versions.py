"""What a page's visits say about its versions, and which differences count as changes. Pure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import groupby
from typing import Any, NamedTuple

from surveyor.current import State, destination, read_at, state_of
from surveyor.entries import Outcome, digest
from surveyor.ledger.schema import Entry


class Version(NamedTuple):
    """What a page was. Two readings found the same thing if their versions are equal."""

    state: State
    sha256: str | None  # this and the next two are None unless the state is `current`
    meta_sha256: str | None
    recipe: str | None
    moved_to: str | None

    @property
    def tag(self) -> str:
        """A short hash, for the URL index."""
        return digest(" ".join(map(str, self)).encode())[:8]


class Reading(NamedTuple):
    """A visit that decided its page's state. Passing failures are not readings."""

    ledger_index: int
    url: str
    version: Version
    outcome: str
    reason: str | None
    at: str  # the time of the entry
    read_at: str  # when the site served the text; earlier than `at` for a `restored` entry

    @property
    def has_text(self) -> bool:
        return self.version.state == State.CURRENT

    @property
    def undoes_maintenance(self) -> bool:
        return self.outcome == Outcome.RESTORED and self.reason == "maintenance"


def reading_of(index: int, entry: Entry) -> Reading | None:
    """None for an entry that decides no page's state."""
    if (state := state_of(entry)) is None:
        return None
    recipe = entry["recipe"] if state == State.CURRENT else None
    version = Version(state, entry["sha256"], entry.get("meta_sha256"), recipe, destination(entry))
    return Reading(index, entry["url"], version, entry["outcome"], entry["reason"], entry["fetched_at"], read_at(entry))


def without_maintenance(newest_first: Iterable[Reading]) -> Iterator[Reading]:
    """Leave out the readings of a text that a later `restored` entry shows to have been a maintenance page."""
    restored: Reading | None = None
    false_sha256 = None
    for reading in newest_first:
        sha256 = reading.version.sha256
        if restored and sha256:
            false_sha256 = sha256 if sha256 != restored.version.sha256 else None
            restored = None
        if sha256 and sha256 == false_sha256:
            continue
        if sha256:
            false_sha256 = None
        if reading.undoes_maintenance:
            restored = reading
        yield reading


class Edit(NamedTuple):
    """The site changed a page at some time between these two readings, which used the same recipe."""

    old: Reading
    new: Reading


def edits(oldest_first: Iterable[Reading]) -> list[Edit]:
    """The net change of text or metadata under each recipe in turn.

    Texts made by different recipes differ even if the page does not, so they are never compared.
    """
    found = []
    texts = (reading for reading in oldest_first if reading.has_text)
    for _, same_recipe in groupby(texts, lambda reading: reading.version.recipe):
        runs = [list(run) for _, run in groupby(same_recipe, lambda reading: reading.version)]
        if runs[0][0].version != runs[-1][0].version:
            found.append(Edit(runs[0][-1], runs[-1][0]))
    return found


class ChangeKind(StrEnum):
    ADDED = "added"
    CHANGED = "changed"
    MOVED = "moved"
    GONE = "gone"
    WITHDRAWN = "withdrawn"


@dataclass(frozen=True, slots=True)
class Change:
    """What became of one page. It happened at some time after `previous_read_at`, and was first seen at `seen_at`."""

    url: str
    change: ChangeKind
    seen_at: str
    ledger_index: int
    sha256: str | None
    previous_read_at: str | None  # these three are of the last reading of the earlier text, if there was one
    previous_ledger_index: int | None
    previous_sha256: str | None
    moved_to: str | None
    reason: str | None  # why a page is gone or withdrawn; `set_aside` if it only left the survey's settings

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__slots__}


def net_change(before: Reading | None, later: Sequence[Reading]) -> Change | None:
    """How a page differs after the `later` readings, oldest first, from what it was at `before`."""
    if not later:
        return None
    readings = [before, *later] if before else later
    texts = [reading for reading in readings if reading.has_text]
    if later[-1].has_text:
        if not (before and before.has_text):
            return _change(ChangeKind.ADDED, None, texts[0])
        found = edits(texts)
        return _change(ChangeKind.CHANGED, found[0].old, found[-1].new) if found else None
    last_text = texts[-1] if texts else None
    after = [reading for reading in later if not last_text or reading.ledger_index > last_text.ledger_index]
    if withdrawal := next((reading for reading in after if reading.version.state == State.WITHDRAWN), None):
        return _change(ChangeKind.WITHDRAWN, last_text, withdrawal)
    if last_text is None:
        return None
    first = next(reading for reading in after if reading.version == after[-1].version)
    return _change(ChangeKind.MOVED if first.version.state == State.MOVED else ChangeKind.GONE, last_text, first)


def change_at(earlier: Sequence[Reading], reading: Reading) -> Change | None:
    """The change that one reading shows, given the page's readings before it, oldest first.

    Only the last of those is needed, unless the reading undoes a maintenance page.
    """
    real = without_maintenance([reading, *reversed(earlier)])
    next(real)
    return net_change(next(real, None), [reading])


def change_on_arrival(added: Change, formers: Sequence[Reading], now: Version) -> Change | None:
    """What to list in place of `added` for a new address, given the last texts of the pages that moved to it.

    Only texts are compared, since a move by itself changes the canonical address and the relative links.
    """
    if any(former.version.recipe != now.recipe or former.version.sha256 == now.sha256 for former in formers):
        return None
    return replace(
        added,
        change=ChangeKind.CHANGED,
        previous_read_at=formers[-1].read_at,
        previous_ledger_index=formers[-1].ledger_index,
        previous_sha256=formers[-1].version.sha256,
    )


def _change(kind: ChangeKind, old: Reading | None, new: Reading) -> Change:
    removed = kind in (ChangeKind.GONE, ChangeKind.WITHDRAWN)
    reason = new.outcome if new.outcome == Outcome.SET_ASIDE else new.reason or new.outcome
    return Change(
        url=new.url,
        change=kind,
        seen_at=new.at,
        ledger_index=new.ledger_index,
        sha256=new.version.sha256,
        previous_read_at=old.read_at if old else None,
        previous_ledger_index=old.ledger_index if old else None,
        previous_sha256=old.version.sha256 if old else None,
        moved_to=new.version.moved_to,
        reason=reason if removed else None,
    )
