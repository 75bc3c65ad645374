"""Which pages are current: the one rule behind search, export, mirrors, `status`, `why`, `verify` and the site.

A page's state is set by the latest of its visits that says anything about it. Passing failures say nothing, so the
page stays as it was. The rule reads ledger entries only, so a stranger gets the same answer as the operator.
"""

from collections.abc import Mapping
from enum import StrEnum
from typing import Any

from surveyor.entries import WITH_TEXT, Outcome, moved_to


class State(StrEnum):
    CURRENT = "current"  # the entry names its text
    MOVED = "moved"
    GONE = "gone"
    OUTSIDE = "outside"  # today's settings do not take it in
    REFUSED = "refused"  # the site refused it before any text was kept
    WITHDRAWN = "withdrawn"  # its texts are deleted


REFUSING_STATUSES = frozenset({"status_401", "status_410", "status_451"})  # as the reasons of an `http_error`
_GONE_STATUSES = REFUSING_STATUSES | {"status_403", "status_404"}
# Pages that gave no text through a passing fault of ours. Only format 2 has `maintenance`.
PASSING_FAULTS = frozenset({"worker_killed", "text_being_deleted", "maintenance"})
_PASSING_REASONS = PASSING_FAULTS | {"recipe_failed", "no_location", "bad_location", "to_itself", "to_session"}
_STATES: dict[str, State] = {
    Outcome.REDIRECT: State.MOVED,
    Outcome.TOO_LARGE: State.GONE,
    Outcome.NOT_HTML: State.GONE,
    Outcome.NO_TEXT: State.GONE,
    Outcome.SET_ASIDE: State.OUTSIDE,
    Outcome.NOINDEX: State.REFUSED,
    Outcome.OPTED_OUT: State.REFUSED,
    Outcome.WITHDRAWN: State.WITHDRAWN,
}


def state_after(outcome: str, reason: str | None) -> State | None:
    """The state in which a visit leaves its page, or None if it leaves the page as it was."""
    if outcome in WITH_TEXT:
        return State.CURRENT
    if outcome == Outcome.HTTP_ERROR:
        return State.GONE if reason in _GONE_STATUSES else None
    if outcome == Outcome.DISALLOWED:  # the other reasons mean that robots.txt could not be read
        return State.REFUSED if reason == "robots_rule" else None
    return None if reason in _PASSING_REASONS else _STATES.get(outcome)


def state_of(entry: Mapping[str, Any]) -> State | None:
    """`state_after` for any ledger entry. Entries that are not visits change no page."""
    return state_after(entry["outcome"], entry["reason"]) if entry["type"] == "visit" else None


def read_at(entry: Mapping[str, Any]) -> str:
    """When the site served the text that this entry names. A `restored` entry names a text that was read earlier."""
    stamp: str = entry.get("read_at") or entry["fetched_at"]
    return stamp


def destination(entry: Mapping[str, Any]) -> str | None:
    """Where a visit leaves its page leading. A page that is withdrawn leads nowhere."""
    return moved_to(entry) if entry["outcome"] == Outcome.REDIRECT else None
