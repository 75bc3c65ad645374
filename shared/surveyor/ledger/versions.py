"""What a page's visits say about its versions, and which differences count as changes. Pure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import groupby, pairwise
from typing import Any, NamedTuple

from surveyor.current import State, destination, read_at, state_of
from surveyor.entries import Outcome, digest
from surveyor.http import urls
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
    """A visit that decided its page's state. Passing failures are not readings. They sort in the ledger's order."""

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
    def page(self) -> str:
        return urls.identity(self.url)

    @property
    def leads_to(self) -> str | None:
        """The page to which it redirects."""
        return self.version.moved_to and urls.identity(self.version.moved_to)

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
    """Leave out the readings of a text that a later `restored` entry shows to have been a maintenance page.

    Only entries of format 2 do that.
    """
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
    """Two readings between which a page's text or metadata came to differ."""

    old: Reading
    new: Reading

    @property
    def comparable(self) -> bool:
        """Texts made by different recipes may differ although the page does not."""
        return self.old.version.recipe == self.new.version.recipe


def edits(oldest_first: Iterable[Reading]) -> list[Edit]:
    """The net difference under each recipe in turn, and those from one recipe to the next."""
    texts = (reading for reading in oldest_first if reading.has_text)
    spans = [list(span) for _, span in groupby(texts, lambda reading: reading.version.recipe)]
    found = [Edit(old[-1], new[0]) for old, new in pairwise(spans) if _differ(old[-1], new[0])]
    for span in spans:
        # If a move leaves the text as it was, the metadata can still have changed at either address.
        parts = [span] if _differ(span[0], span[-1]) else [list(own) for _, own in groupby(span, lambda r: r.page)]
        for part in (part for part in parts if _differ(part[0], part[-1])):
            old = next(a for a, b in pairwise(part) if _differ(part[0], b))
            new = next(a for a, b in pairwise(reversed(part)) if _differ(b, part[-1]))
            found.append(Edit(old, new))
    return sorted(found)


def _differ(old: Reading, new: Reading) -> bool:
    """A move by itself changes the canonical address and the relative links, so across one only texts are compared."""
    a, b = old.version, new.version
    return a.sha256 != b.sha256 or (a.meta_sha256 not in (None, b.meta_sha256) and old.page == new.page)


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


class Finding(NamedTuple):
    """All that is known to have happened to one page in some period."""

    latest: Reading
    change: Change | None  # None if the page differs only from one recipe to the next
    edits: Sequence[Edit] = ()  # of a page that had a text before and has one now
    text: Reading | None = None  # the one that an added page has now, or that a gone page had before

    @property
    def uncompared(self) -> list[Edit]:
        return [edit for edit in self.edits if not edit.comparable]


def compare(before: Reading | None, later: Sequence[Reading]) -> Finding | None:
    """How a page differs after the `later` readings of its lineage, oldest first, from what it was at `before`."""
    if all(before and reading.version == before.version and reading.page == before.page for reading in later):
        return None
    latest, had = later[-1], before if before and before.has_text else None
    texts = [reading for reading in (had, *later) if reading and reading.has_text]
    withdrawals = [reading for reading in later if reading.version.state == State.WITHDRAWN]
    kept = [text for text in texts if not withdrawals or text > withdrawals[-1]]  # the others have been deleted
    if latest.has_text:
        found = edits(texts) if had else []
        if had and not (withdrawals and found):
            sure = [edit for edit in found if edit.comparable]
            change = _change(ChangeKind.CHANGED, latest.url, sure[0].old, sure[-1].new) if sure else None
            return Finding(latest, change, found) if found else None
        first = next(reading for reading in kept if reading.page == latest.page)
        return Finding(latest, _change(ChangeKind.ADDED, latest.url, None, first), text=latest)
    last_text = texts[-1] if texts else None
    if not kept:
        withdrawal = next((reading for reading in withdrawals if not last_text or reading > last_text), None)
        return withdrawal and Finding(latest, _change(ChangeKind.WITHDRAWN, latest.url, last_text, withdrawal))
    first = next(reading for reading in later if reading > kept[-1] and reading.version == latest.version)
    if first.version.state == State.MOVED:
        return Finding(latest, _change(ChangeKind.MOVED, latest.url, last_text, first))
    return Finding(latest, _change(ChangeKind.GONE, latest.url, last_text, first), text=None if withdrawals else had)


def _change(kind: ChangeKind, url: str, old: Reading | None, new: Reading) -> Change:
    removed = kind in (ChangeKind.GONE, ChangeKind.WITHDRAWN)
    reason = new.outcome if new.outcome == Outcome.SET_ASIDE else new.reason or new.outcome
    return Change(
        url=url,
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
