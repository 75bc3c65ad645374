"""What a visit makes of its page. The live crawl, `recover` and the upgrade all go by this one pure function.

It sees only the page, the visit as the ledger has it, and the limits. So a page's state never depends on another
page's text, and replaying the ledger gives what the crawl had.
"""

from copy import copy
from typing import NamedTuple

from surveyor.clock import epoch
from surveyor.crawler import schedule
from surveyor.crawler.models import Page
from surveyor.current import PASSING_FAULTS, REFUSING_STATUSES, State, state_after
from surveyor.entries import Outcome, Visit
from surveyor.http.messages import TEMPORARY_STATUSES
from surveyor.settings import Limits

_EDITION_DIGITS = 8
_ROUNDING_SECONDS = 0.002  # a visit's start and length are each cut to the millisecond


class Next(NamedTuple):
    page: Page
    released: list[str]  # the files that it no longer holds


def next_state(before: Page, visit: Visit, limits: Limits) -> Next:
    page, state, at = copy(before), state_after(visit.outcome, visit.reason), epoch(visit.fetched_at)
    page.left_out, page.depth, page.seed = None, visit.depth, visit.seed
    page.outcome, page.reason, page.state = visit.outcome, visit.reason, state or before.state
    if visit.sha256:
        _take_text(page, visit, at)
    released: list[str] = []
    if state == State.WITHDRAWN:
        released, page.texts, page.noted = page.texts + page.noted, [], []
        page.sha256 = page.meta_sha256 = page.recipe = page.etag = page.last_modified = page.html_digest = None
    if visit.elapsed_ms is not None:
        released, page.noted = released + page.noted, []  # what is only noted was stored by a fetcher that died
        if state:
            _note_answer(page, before, visit, at)
        page.failures = _failures(before, visit, state)
        page.ended_at = ledger_end(visit)
    elif visit.reason == "result_lost":
        page.ended_at, page.failures = at, before.failures + 1
    else:
        return Next(page, released)
    page.early, page.named = (page.early, page.named) if visit.reason == "to_session" else (None, False)
    page.too_large_for = limits.max_bytes if visit.outcome == Outcome.TOO_LARGE else 0
    page.due_at = schedule.due_at(page, limits)
    return Next(page, released)


def as_refusal(page: Page, outcome: Outcome, reason: str | None, why: str) -> tuple[Outcome, str | None]:
    """The outcome and reason to record. If the page holds any text, that is a withdrawal with the reason `why`."""
    return (Outcome.WITHDRAWN, why) if page.texts or page.noted else (outcome, reason)


def edition(sha256: str) -> str:
    return sha256[:_EDITION_DIGITS]


def ledger_end(visit: Visit) -> float:
    """The latest that a visit's request can have ended."""
    return epoch(visit.fetched_at) + (visit.elapsed_ms or 0) / 1000 + _ROUNDING_SECONDS


def _take_text(page: Page, visit: Visit, at: float) -> None:
    assert visit.sha256
    if (page.sha256, page.meta_sha256) != (visit.sha256, visit.meta_sha256):
        page.etag = page.last_modified = page.html_digest = None
    page.sha256, page.meta_sha256, page.recipe = visit.sha256, visit.meta_sha256, visit.recipe
    page.read_at, page.edition = epoch(visit.read_at) if visit.read_at else at, edition(visit.sha256)
    page.texts = page.texts + [name for name in page.latest_files if name and name not in page.texts]
    page.noted = [name for name in page.noted if name not in page.texts]


def _note_answer(page: Page, before: Page, visit: Visit, at: float) -> None:
    """Where the page leads and whether it refuses us, for the sake of the addresses that moved here."""
    refuses = page.state in (State.REFUSED, State.WITHDRAWN) or visit.reason in REFUSING_STATUSES
    page.refusal = (visit.reason or str(visit.outcome)) if refuses else None
    if visit.moved_to:
        # A gate's query may differ each time.
        if (
            not 0 < before.moved_at <= at
            or (before.moved_to or "").partition("?")[0] != visit.moved_to.partition("?")[0]
        ):
            page.moved_at = at
        page.moved_to = visit.moved_to
        page.moved_for_now = visit.status in TEMPORARY_STATUSES and at < page.moved_at + schedule.LASTING_SECONDS
    elif visit.sha256:
        page.moved_to, page.moved_for_now, page.moved_at = None, False, 0.0
    if not visit.surprising:
        page.surprised_at = page.text_before = None
    elif before.surprised_at is None:
        page.surprised_at, page.text_before = at, before.sha256


def _failures(before: Page, visit: Visit, state: State | None) -> int:
    """How far the page now is along the growing waits of a retry. At 0 it waits for its revisit."""
    if visit.reason == "to_session":
        return before.failures
    if state is None and visit.outcome == Outcome.NO_TEXT:
        return before.failures + 1 if visit.reason in PASSING_FAULTS else 0
    if (state is None and visit.outcome != Outcome.REDIRECT) or visit.reason == "status_403":
        return before.failures + 1
    # A page that had a text may be missing only during a deployment, so it gets a few early retries.
    is_missing = state in (State.GONE, None) or (state == State.MOVED and visit.status in TEMPORARY_STATUSES)
    if visit.surprising or (is_missing and before.sha256):
        earlier = 0 if visit.surprising and before.surprised_at is None else before.failures
        if earlier < schedule.EARLY_RETRIES:
            return earlier + 1
        return schedule.FAILED_FOR_GOOD
    return schedule.FAILED_FOR_GOOD if visit.outcome == Outcome.HTTP_ERROR else 0
