"""What a response changes in the table: the visit, the page, its links and its host's schedule, in one commit."""

import re
from typing import NamedTuple

from surveyor.crawler import enqueue, freshness, outages, page_state, politeness, schedule, shapes, wording
from surveyor.crawler.links import Links
from surveyor.crawler.models import Host, Page, PendingLinks
from surveyor.crawler.policy import Policy
from surveyor.crawler.politeness import Claim
from surveyor.crawler.responses import Verdict
from surveyor.crawler.transaction import Transaction
from surveyor.current import state_after
from surveyor.entries import WITH_TEXT, Outcome, digest
from surveyor.extract.result import recipe_for
from surveyor.http.messages import Response

_VALIDATOR = re.compile(r"[!-~](?:[ -~]{0,254}[!-~])?")  # safe to send back in a header


class Answer(NamedTuple):
    """All that is known of a response before it is committed."""

    response: Response
    verdict: Verdict
    links: Links
    surprise: outages.Surprise


def basis(policy: Policy, host: Host, page: Page) -> str:
    """While this stays the same, the same HTML gives the same text and links, so a revisit may be conditional."""
    return f"{recipe_for(page.recipe)} {policy.link_rules} {int(page.depth < policy.limits.max_depth)}{host.orphaned}"


def commit(claim: Claim, answer: Answer, txn: Transaction) -> list[PendingLinks] | None:
    """Gives the notes for links that did not fit, or None if the lease was lost."""
    host, before = politeness.holder(txn, claim), txn.page(claim.request.url)
    if host is None or before is None:
        return None
    response, verdict, links, surprise = answer
    _release(txn, host, before, response, verdict)
    page = _record(txn, before, answer)
    page.session_target = links.session_target
    freshness.note_reading(host, before, page)
    if verdict.html_digest and page.outcome in WITH_TEXT:  # a 304 need not repeat them
        page.etag, page.last_modified = _validator(response, "etag"), _validator(response, "last-modified")
        page.basis, page.html_digest = basis(txn.policy, host, page), verdict.html_digest
    if state_after(page.outcome or "", page.reason) is None:
        return []
    outages.note_answer(host, before, page, verdict, response.ended)
    outages.retry_twin(txn, surprise.same_as)
    _charge(txn, host, before, page, links)
    if links.followed is None and page.is_current:
        return []
    notes = enqueue.after_visit(txn, page, links.followed or [], links.discovered, links.others)
    freshness.follow_move(txn, before, page)
    return notes


def _release(txn: Transaction, host: Host, page: Page, response: Response, verdict: Verdict) -> None:
    challenged = verdict.outcome == Outcome.CHALLENGED
    politeness.release(txn, host, response, challenged=challenged)
    politeness.note_page(host, response, challenged=challenged, is_retry=page.failures > 0)
    if host.paused_until > response.ended:
        host.revisit_next = False  # after the pause, try another page before the one that caused it


def _record(txn: Transaction, page: Page, answer: Answer) -> Page:
    response, verdict, links, surprise = answer
    outcome, reason, files = verdict.outcome, verdict.reason, (page.sha256, page.meta_sha256)
    if verdict.refusal:
        outcome, reason = page_state.as_refusal(page, outcome, reason, verdict.refusal)
    elif verdict.text:
        files = verdict.sha256, digest(verdict.metadata) if verdict.metadata else None
        # Metadata that differs only because the recipe does is no change.
        same = page.sha256 == files[0] and (page.meta_sha256 == files[1] or page.recipe != recipe_for(verdict.recipe))
        outcome = Outcome.UNCHANGED if same and page.is_current else Outcome.READ
    recipe = recipe_for(verdict.recipe or page.recipe)
    sha256, meta_sha256 = files if outcome in WITH_TEXT else (None, None)
    return txn.record(
        page,
        outcome,
        reason,
        response.began,
        status=response.status,
        bytes=response.size,
        elapsed_ms=response.elapsed_ms,
        sha256=sha256,
        meta_sha256=meta_sha256,
        recipe=recipe,
        links=links.followed,
        moved_to=links.moved_to,
        early=page.early if page.ended_at else None,
        **surprise._asdict(),
    )


def _charge(txn: Transaction, host: Host, before: Page, page: Page, links: Links) -> None:
    """New text refills its shape's budget. Other first requests and early retries spend it, and revisits are free."""
    if links.seen and wording.is_stored_with(page.url):
        txn.replace(links.seen)
    is_judged = links.novel is not None or shapes.is_budgeted(page)
    if is_judged and not page.novel:
        page.novel = bool(links.novel)
    if links.novel or (is_judged and not page.novel and (before.state is None or before.surprised_at is not None)):
        shapes.charge(host, page, novel=bool(links.novel))
    if links.novel and before.state is None and page.parent and host.shapes:
        shapes.credit(host, txn.page(page.parent), page)
    page.slowed = shapes.is_slowed(host, page)
    page.due_at = schedule.due_at(page, txn.policy.limits)


def _validator(response: Response, name: str) -> str | None:
    value = response.header(name)
    return value if value and _VALIDATOR.fullmatch(value) else None
