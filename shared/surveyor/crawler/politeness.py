"""The host's lease, which keeps the cooldown and any pause (promise 4). No request is made without it."""

import secrets
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from surveyor.clock import DAY
from surveyor.crawler import schedule
from surveyor.crawler.models import Host, Lease
from surveyor.crawler.policy import Policy
from surveyor.crawler.schedule import MARGIN_SECONDS, is_in_future
from surveyor.crawler.transaction import Transaction
from surveyor.entries import Cause, Outcome, clock_entry, file_entry, fingerprint
from surveyor.http import urls
from surveyor.http.directives import DEFAULT_PAUSE_SECONDS, is_challenge, pause_seconds
from surveyor.http.messages import MAX_INFLATION, Request, Response, is_passing
from surveyor.settings import Purpose

START_SECONDS = 2.0  # from deciding to take a lease to the start of its request
# Results lost in a row before a URL counts as failed, in case it is what kills its fetcher.
MAX_LOSSES = 5
MAX_LOSSES_HERE = 25  # on one machine it is nearly always a person who kills the process

PAUSING_STATUSES = (429, 503)

_POLL_SECONDS = 0.25
_FAILURES_KEPT = 10
_STATUSES_OF_A_PAGE = (401, 404, 410, 451)  # they say what became of it, so its host is working


class Wanted(StrEnum):
    """What a request is for."""

    PAGE = "page"
    ROBOTS = "robots"
    TDMREP = "tdmrep"
    SITEMAP = "sitemap"


@dataclass(frozen=True, slots=True)
class Claim:
    """Permission to make one request, under a lease."""

    host: str
    token: str
    request: Request
    wanted: Wanted = Wanted.PAGE
    origin: str = ""  # whose rules or sitemaps are wanted. After a redirect it may not be the request's own
    is_public: bool = False  # it is the survey's own request, and not a person's `read` or `verify`
    files_intact: bool = False  # the page's latest text and metadata were found in the public store just now
    known_html: str | None = None  # the digest of the HTML that gave them, if the same HTML would again


@dataclass(frozen=True, slots=True)
class Later:
    """Not now. It is worth asking again at this time."""

    at: float


def gap(policy: Policy, host: Host) -> float:
    """The least time between two requests: the cooldown, a Crawl-delay, or a multiple of the last one's time."""
    delay = max((policy.rules(origin).crawl_delay for origin in host.origins.values()), default=0.0)
    seconds = max(
        policy.limits.cooldown_seconds,
        min(max(delay, policy.limits.delay_factor * host.elapsed), policy.limits.max_crawl_delay_seconds),
    )
    return seconds + MARGIN_SECONDS if seconds else 0.0


def free_at(host: Host, gap_seconds: float) -> float:
    """The earliest start of the host's next request, unless a lease is released sooner."""
    return max(host.ended_at + gap_seconds, host.paused_until, host.lease.until if host.lease else 0.0)


def wait(policy: Policy, host: Host, now: float) -> Later | None:
    """None when the host may be asked for something now."""
    seconds = gap(policy, host)
    free = free_at(host, seconds)
    if now >= free:
        return None
    # A lease is usually released long before it runs out.
    return Later(min(free, now + seconds + _POLL_SECONDS) if host.lease else free)


def take(txn: Transaction, host: Host, url: str, purpose: Purpose, **details: Any) -> Claim:
    """Lease a free host for long enough to cover the request and a cooldown, in case this process dies.

    `details` are fields of the Request.
    """
    settings = txn.policy.settings
    host.losses = losses(host, url)
    host.ended_at = txn.now + START_SECONDS + settings.limits.timeout_seconds
    host.lease = Lease(secrets.token_hex(8), url, host.ended_at + gap(txn.policy, host))
    txn.put(host)
    usual: dict[str, Any] = {
        "max_bytes": settings.limits.max_bytes,
        "inflation": MAX_INFLATION,
        "start_by": txn.now + START_SECONDS,
        "formats": settings.formats,
        "private_ok": host.name in settings.may_be_private,
    }
    request = Request(
        url=url,
        user_agent=settings.identity.agent(purpose),
        timeout_seconds=settings.limits.timeout_seconds,
        **usual | details,
    )
    return Claim(host.name, host.lease.token, request)


def take_under_rules(txn: Transaction, host: Host, url: str, purpose: Purpose, **details: Any) -> Claim:
    """As `take`, for a request that has to start while the origin's robots rules are still fresh."""
    fresh_until = schedule.robots_fresh_until(host.origin(urls.parts(url).origin), txn.policy.limits)
    return take(txn, host, url, purpose, start_by=min(txn.now + START_SECONDS, fresh_until), **details)


def losses(host: Host, url: str) -> int:
    """For a free host: how many requests in a row for this URL never had their result recorded."""
    return host.losses + 1 if host.lease and host.lease.url == url else 0


def holder(txn: Transaction, claim: Claim) -> Host | None:
    """The host, unless the claim was already released or its lease has passed to another."""
    host = txn.host(claim.host)
    return host if host.lease and host.lease.token == claim.token else None


def release(txn: Transaction, host: Host, response: Response | None, *, challenged: bool = False) -> None:
    """The cooldown runs from the end of the request, and a 429 or 503 pauses the host."""
    host.lease, host.losses, host.ended_at = None, 0, response.ended if response else txn.now
    if response:
        host.elapsed = round(response.ended - response.began, 3)
        if response.status in PAUSING_STATUSES:
            pause(host, response.ended + pause_seconds(response.headers, response.ended), f"status_{response.status}")
        if challenged or is_challenge(response.headers):
            pause(host, response.ended + DEFAULT_PAUSE_SECONDS, "challenge")
    txn.put(host)


def note_page(host: Host, response: Response, *, challenged: bool, is_retry: bool) -> None:
    """Keep `Host.failures`. A page that fails again is no news of its host, unless the host is failing already."""
    is_turned_away = (response.status or 0) >= 400 and response.status not in _STATUSES_OF_A_PAGE
    if not (challenged or is_passing(response) or is_turned_away):
        host.failures = []
    elif host.failures or not is_retry:
        earlier = host.failures[:-1] if is_retry else host.failures[1 - _FAILURES_KEPT :]
        host.failures = [*earlier, cause_of(response, challenged)]


def cause_of(response: Response, challenged: bool = False) -> str:
    """Why a request failed, as a Cause."""
    if challenged or is_challenge(response.headers):
        return str(Cause(Outcome.CHALLENGED))
    if response.failure and (response.status or 0) < 400:
        return str(Cause(*response.failure))
    return str(Cause(Outcome.HTTP_ERROR, f"status_{response.status}"))


def release_file(txn: Transaction, claim: Claim, response: Response) -> Host | None:
    """Release the lease of a request that is not for a page, and log the request. None if the lease was lost."""
    if host := holder(txn, claim):
        release(txn, host, response)
        if claim.is_public:
            facts = {"status": response.status, "bytes": response.size, "elapsed_ms": response.elapsed_ms}
            failure = str(Cause(*response.failure)) if response.failure else None
            entry = file_entry(claim.request.url, claim.wanted, response.began, failure=failure, **facts)
            txn.log(entry, f"file {fingerprint(claim.request.url)}", response.began)
    return host


def give_back(claim: Claim, response: Response | None, txn: Transaction) -> None:
    """Release a lease whose request leaves no record, or was never sent."""
    if host := holder(txn, claim):
        release(txn, host, response)


def pause(host: Host, until: float, cause: str) -> None:
    host.paused_until, host.pause_cause = max(host.paused_until, until + MARGIN_SECONDS), cause


def revoke(host: Host, url: str, now: float) -> bool:
    """Make sure that no fetcher, however late, can still record this URL. False while one has a live lease for it."""
    if host.lease and host.lease.url == url:
        if now < host.lease.until:
            return False
        host.lease = None
    return True


def has_future_times(host: Host, now: float) -> bool:
    of_rules = (moment for origin in host.origins.values() for moment in (origin.asked_at, origin.read_at))
    return any(is_in_future(moment, now) for moment in (host.ended_at, host.tick, *of_rules))


def correct_times(name: str, txn: Transaction) -> None:
    """Mend a host that was last asked while the clock was ahead.

    Nobody knows when that really was. So its cooldown and any pause start now, its rules count as stale, and its
    pages are reviewed, which restarts their waits too.
    """
    host, now = txn.host(name), txn.now
    if not has_future_times(host, now):
        return
    pause_left = min(host.paused_until - host.ended_at, DAY)
    host.lease, host.ended_at, host.paused_until = None, now, now + pause_left if pause_left > 0 else 0.0
    host.tick, host.spent, host.reviewed, host.reviewing = 0.0, [], "", None
    for origin in host.origins.values():
        origin.read_at = origin.asked_at = origin.retry_at = None
        if origin.tdm:
            origin.tdm.asked_at, origin.tdm.retry_at = None, 0.0
        if origin.sitemaps:
            origin.sitemaps.scope = ""
    txn.put(host)
    if host.is_surveyed:  # a host that only a person asked for is no part of the ledger
        txn.log(clock_entry(name, now), f"clock {name}")
