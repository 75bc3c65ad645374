"""Bringing one known page into line with the rules in force: parking it, withdrawing it, or letting it back in."""

from surveyor.clock import rfc3339
from surveyor.crawler import freshness, politeness, schedule, shapes, withdrawal
from surveyor.crawler.models import Host, Page, Parked
from surveyor.crawler.policy import Policy
from surveyor.crawler.transaction import Transaction
from surveyor.current import State
from surveyor.entries import Outcome


def parked(policy: Policy, host: Host, page: Page) -> Parked | None:
    if refusal := policy.refusal(host, page.url):
        return refusal.parked
    if policy.outside(page):
        return Parked.SURFACE
    return Parked.ENDLESS if page.ended_at is None and shapes.spent_shape(host, page) else None


def _must_leave(policy: Policy, page: Page) -> bool:
    """For a parked page. One whose seed has gone stays current while another seed may yet prove to reach it."""
    in_doubt = policy.relinking and page.parked == Parked.SURFACE and policy.outside(page) == "seeds"
    return page.state == State.CURRENT and not in_doubt


def is_up_to_date(policy: Policy, host: Host, page: Page, now: float) -> bool:
    """Whether `update` would leave a page that was taken in as it is."""
    return (
        page.parked == parked(policy, host, page)
        and not (_must_leave(policy, page) if page.parked else page.state == State.OUTSIDE)
        and not freshness.has_lost_its_right(policy, host, page)
        and page.slowed == shapes.is_slowed(host, page)
        and page.due_at == schedule.due_at(page, policy.limits)
        and not schedule.is_in_future(page.ended_at, now)
    )


def update(url: str, txn: Transaction) -> bool:
    """False, with nothing done, while a fetcher may be storing the page's text."""
    policy, host, page = txn.policy, txn.host_of(url), txn.page(url)
    if page is None or page.left_out or is_up_to_date(policy, host, page, txn.now):
        return True
    if not politeness.revoke(host, page.url, txn.now):
        return False
    txn.put(host)  # so that this fails if the lease is taken meanwhile
    _correct_times(txn, page)
    page.early = None if freshness.has_lost_its_right(policy, host, page) else page.early
    page.slowed = shapes.is_slowed(host, page)
    page.due_at = schedule.due_at(page, policy.limits)
    was, page.parked = page.parked, parked(policy, host, page)
    txn.put_page(page)
    if refusal := policy.refusal(host, page.url):
        if was != page.parked or page.state == State.CURRENT:
            withdrawal.park_refused(txn, page, refusal)
    elif setting := policy.outside(page):
        if _must_leave(policy, page):
            txn.record(page, Outcome.SET_ASIDE, setting, txn.now)
            # Only some links to known pages are recorded, so the next revisits look at them all again.
            host.orphaned = policy.scope if setting == "seeds" else host.orphaned
    elif page.state == State.OUTSIDE:
        facts = {"sha256": page.sha256, "meta_sha256": page.meta_sha256, "recipe": page.recipe}
        txn.record(page, Outcome.RESTORED, "settings", txn.now, read_at=rfc3339(page.read_at), **facts)
    return True


def _correct_times(txn: Transaction, page: Page) -> None:
    """After a visit under a clock that was ahead, every wait starts now."""
    if schedule.is_in_future(page.ended_at, txn.now):
        page.ended_at = txn.now
        page.surprised_at = page.surprised_at and min(page.surprised_at, txn.now)
        if not txn.is_in_outbox(page.last_entry):
            page.visited_at = txn.now
