"""Outages are met by scheduling alone. Whatever a page says is recorded; a surprise only has it asked again early.

After three surprises in a row, the host's other revisits wait until one of the three is itself again, or for a day.
So a short outage touches three pages, and a real takedown is obeyed a day late at worst.
"""

from typing import NamedTuple

from surveyor.crawler import schedule, shapes, wording
from surveyor.crawler.models import Host, Page
from surveyor.crawler.responses import Verdict
from surveyor.crawler.transaction import Transaction
from surveyor.current import State, state_after
from surveyor.entries import Outcome
from surveyor.http.messages import TEMPORARY_STATUSES, Response

SURPRISES = 3
SHORT_BYTES = 1000
_DIGITS = 12
_TYPES_OF_NOTICES = ("text/", "application/json")  # a page that became an image or a download is no outage


class Surprise(NamedTuple):
    """The fields of a Visit."""

    surprising: bool = False
    same_as: str | None = None


def is_short(verdict: Verdict) -> bool:
    return 0 < len(verdict.wording) <= SHORT_BYTES


def is_wholly_different(old: bytes, new: bytes) -> bool:
    before, after = wording.word_pairs(old.splitlines()), wording.word_pairs(new.splitlines())
    return len(before & after) < max(len(before), len(after)) / 4


def judge(host: Host, page: Page, response: Response, verdict: Verdict, *, rewritten: bool, shared: bool) -> Surprise:
    """`rewritten`: its text is now short and wholly different. `shared`: another page holds that short text too."""
    if state_after(verdict.outcome, verdict.reason) is None and not verdict.refusal:
        return Surprise()
    refuses = verdict.refusal is not None and verdict.outcome != Outcome.HTTP_ERROR
    media_type = (response.header("content-type") or "text/plain").lower()
    is_bare_notice = verdict.outcome == Outcome.NOT_HTML and media_type.startswith(_TYPES_OF_NOTICES)
    is_missing = verdict.outcome == Outcome.NO_TEXT or is_bare_notice or response.status in TEMPORARY_STATUSES
    if page.surprised_at is not None:
        is_itself = page.text_before is not None and page.text_before == (verdict.sha256 or page.sha256)
        is_a_notice = not is_itself and (is_short(verdict) or verdict.outcome == Outcome.UNCHANGED)
        in_time = response.began < page.surprised_at + schedule.OUTAGE_SECONDS
        return Surprise(in_time and (refuses or is_missing or is_a_notice))
    if page.is_current:
        return Surprise(refuses or is_missing or rewritten)
    if page.state is not None:
        return Surprise()
    if is_short(verdict) and host.last_short and (verdict.sha256 or "").startswith(host.last_short[0]):
        return Surprise(True, host.last_short[1] or None)
    # A made-up series repeats its texts, and so does a page that has moved here.
    shared = shared and not page.redirects and not shapes.is_budgeted(page)
    return Surprise(shared or (len(host.surprises) == SURPRISES and (refuses or is_missing)))


def note_answer(host: Host, before: Page, page: Page, verdict: Verdict, now: float) -> None:
    """Count the host's surprises, and begin or end the wait of its other revisits."""
    if verdict.sha256 and is_short(verdict) and (before.state is None or page.surprised_at is not None):
        host.last_short = verdict.sha256[:_DIGITS], page.url if page.surprised_at is None else ""
    if len(host.surprises) == SURPRISES and not is_held(host, now):
        host.surprises = []
    if page.surprised_at is None and verdict.outcome in (Outcome.READ, Outcome.UNCHANGED):
        if page.url in host.surprises and is_held(host, now):
            host.surprises, host.held_until = [], 0.0
        elif before.is_current and not is_held(host, now):
            host.surprises = []
    elif before.is_current and before.surprised_at is None and page.surprised_at is not None:
        # A page that has waited through one hold begins no other.
        has_waited = (before.due_at or before.ended_at or 0) <= host.held_until <= now
        if len(host.surprises) < SURPRISES and not has_waited:
            host.surprises = [*host.surprises, page.url]
            if len(host.surprises) == SURPRISES:
                host.held_until, host.hold_deleted = now + schedule.OUTAGE_SECONDS, page.state == State.WITHDRAWN


def is_held(host: Host, now: float) -> bool:
    """A hold that would last longer than a day was dated by a wrong clock."""
    return now < host.held_until <= now + schedule.OUTAGE_SECONDS + schedule.CLOCK_TOLERANCE_SECONDS


def must_wait(host: Host, page: Page, now: float) -> bool:
    """A refresh of many pages waits only if the outage, should it be one, would delete their texts."""
    is_revisit = bool(page.due_at) or (page.is_asked and page.is_current and host.hold_deleted and not page.named)
    return is_revisit and is_held(host, now) and page.url not in host.surprises


def retry_twin(txn: Transaction, url: str | None) -> None:
    """Give the early retries to the new page that was the first to give a short text."""
    if url and (page := txn.page(url)) and page.ended_at and page.surprised_at is None and not page.failures:
        page.surprised_at, page.failures = page.ended_at, 1
        page.due_at = schedule.due_at(page, txn.policy.limits)
        txn.put_page(page)
