"""The planner proposes each tick's pages. It marks nothing on them: the host's lease decides what is requested."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from surveyor.clock import MINUTE
from surveyor.crawler import enqueue, frontier, parking, politeness, review, schedule, stored_settings, withdrawal
from surveyor.crawler.frontier import Frontier, Scope
from surveyor.crawler.models import TICK, Host, Job, Page, Tick
from surveyor.crawler.policy import Policy
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.store.ports import MAX_DELAY_SECONDS, Each, Queue
from surveyor.store.records import read

_TIDY_SECONDS = 20
_EARLY_SHARE = 1 / 6  # of a tick by which a timer may fire early and still count as the next one
_DISPATCH_SECONDS = 2  # allowed for a message to reach a fetcher, and for its writes
_STALLED_SECONDS = 15 * MINUTE
_HOSTS_AT_ONCE = 400  # their rules fit in the policy's cache together
_FEW_HOSTS = 100  # the rules of so few are most likely cached already


@dataclass
class _Share:
    """One host's part of a tick."""

    host: Host
    start: float  # seconds into the tick at which it is free
    cycle: float  # from the start of one request to the next, at best
    files: int  # requests for robots.txt and site files, which come first
    room: int  # for pages
    origins: list[str]
    slots: int = 0
    pages: list[Page] = field(default_factory=list)  # the first that are ready
    sought: int = 0  # how many were looked for

    @property
    def may_have_more(self) -> bool:
        """Whether its queues have to be read to know if it can use another slot."""
        return self.slots == len(self.pages) == self.sought < self.room


def tidy(survey: Survey, seconds: float = _TIDY_SECONDS) -> bool:
    """Finish what a crash or a change of rules left to do, for about this long at most. True when nothing is left."""
    clock = survey.clock
    until = clock.now() + seconds
    survey.refresh()
    due = []
    for host in survey.hosts():
        if wrong_clock := politeness.has_future_times(host, clock.now()):
            survey.atomically(partial(politeness.correct_times, host.name))
        if wrong_clock or review.is_due(survey.policy, host):
            due.append(host.name)
    reviewed = [clock.now() < until and review.review_host(survey, name, until) for name in due]
    # Withdrawals get time of their own, so that a long review cannot hold them up.
    moved = withdrawal.settle_moves(survey, max(until, clock.now() + seconds / 4))
    return enqueue.settle_all(survey, until) and moved and all(reviewed) and not stored_settings.end_relinking(survey)


def plan(survey: Survey, queue: Queue, each: Each = map, scope: Scope | None = None) -> Tick | None:
    """Spend one tick's budget. None if this tick's is already spent, as when its event is delivered twice.

    The hosts' queues are read through `each`, so it may use threads only if the table allows that.
    """
    if survey.clock.now() < opens_at(survey):
        return None
    tidy(survey)
    now = survey.clock.now()
    hosts = sorted(survey.hosts(), key=lambda host: (not host.asked, host.tick, host.spent))
    shares: list[_Share] = []
    for start in range(0, len(hosts), _HOSTS_AT_ONCE):
        _read_rules(survey.policy, some := hosts[start : start + _HOSTS_AT_ONCE])
        shares += filter(None, (_share(survey.policy, host, now) for host in some))
    _allot(survey, shares, now, each, scope or Scope())
    jobs = list(_jobs(survey.limits.tick_seconds, shares, now))
    # Dying after this write leaves slots unused, and their pages still first in their queues.
    tick = survey.atomically(lambda txn: _claim(survey, txn, hosts, [job for job, _ in jobs], now))
    for job, delay in jobs if tick else ():
        queue.send(job.to_message(), delay)
    return tick


def last_tick(survey: Survey) -> Tick:
    return read(survey.table, Tick, TICK) or Tick()


def next_tick_at(survey: Survey, tick: Tick) -> float:
    """A tick that was shortened in the settings takes effect at once. One dated by a wrong clock does not count."""
    if schedule.is_in_future(tick.at, survey.clock.now()):
        return 0.0
    return min(tick.next_at, tick.at + survey.limits.tick_seconds * (1 + _EARLY_SHARE))


def opens_at(survey: Survey, tick: Tick | None = None) -> float:
    return next_tick_at(survey, tick or last_tick(survey)) - survey.limits.tick_seconds * _EARLY_SHARE


def last_request_at(hosts: list[Host]) -> float:
    """When the latest request ended, or 0. One that is under way does not count."""
    return max((host.ended_at for host in hosts if not host.lease), default=0.0)


def is_stalled(tick: Tick) -> bool:
    """Work has been planned for a quarter of an hour, and no request has ended."""
    return tick.unanswered_since is not None and tick.at - tick.unanswered_since >= _STALLED_SECONDS


def _claim(survey: Survey, txn: Transaction, hosts: list[Host], jobs: list[Job], now: float) -> Tick | None:
    last = txn.load(Tick, TICK) or Tick()
    if now < opens_at(survey, last):
        return None
    answered_at = last_request_at(hosts)
    waiting = last.unanswered_since if last.unanswered_since and answered_at < last.unanswered_since <= now else now
    # Counting from when it was due, not from an early start, keeps the long-run rate at one budget a tick.
    next_at = max(now, next_tick_at(survey, last)) + survey.limits.tick_seconds
    tick = Tick(now, next_at, sum(job.slot is not None for job in jobs), waiting if jobs else None)
    txn.put(tick)
    return tick


def _share(policy: Policy, host: Host, now: float) -> _Share | None:
    limits, gap = policy.limits, politeness.gap(policy, host)
    window = min(limits.tick_seconds, MAX_DELAY_SECONDS)
    start = max(politeness.free_at(host, gap) - now, 0.0)
    if start >= window:
        return None
    stale = frontier.stale_origins(policy, host, now + start)
    # A closed origin gets no slot until its rules have been read: it would most likely go unused.
    hopeful = [name for name in stale if not host.origins[name].closed]
    origins = sorted({*frontier.open_origins(policy, host, now), *hopeful})
    files = len(stale) + len(frontier.origins_with_sitemaps_due(policy, host, origins, now + start))
    cycle = gap + host.elapsed
    # Sitemaps take no room, since the first of them waits for the linked pages.
    room = math.ceil((window - start) / cycle) - len(stale) if cycle else limits.pages_per_tick
    return _Share(host, start, cycle, files, room if origins else 0, origins)


def _read_rules(policy: Policy, hosts: Sequence[Host]) -> None:
    if len(hosts) > _FEW_HOSTS:
        policy.read_ahead(hosts)


def _allot(survey: Survey, shares: list[_Share], now: float, each: Each, scope: Scope) -> None:
    """Hosts take slots in turn, the longest unserved first. What is left goes to hosts about to learn new links."""

    def look(even_share: int, share: _Share) -> list[str]:
        queues = Frontier(survey.table, survey.policy, share.host, now, scope=scope)
        share.sought = min(share.room, max(share.slots + even_share, 2 * share.sought))
        share.pages = queues.ready(share.origins, share.sought)
        return queues.outdated

    def with_a_page(some: list[_Share], even_share: int) -> list[_Share]:
        unknown = [share for share in some if share.may_have_more]
        _read_rules(survey.policy, [share.host for share in unknown])
        outdated.update(url for urls in each(partial(look, even_share), unknown) for url in urls)
        return [share for share in some if share.slots < len(share.pages)]

    def exploring(some: list[_Share], _: int) -> list[_Share]:
        return [share for share in some if any(page.due_at is None for page in share.pages)]

    outdated: set[str] = set()
    _deal(shares, _deal(shares, survey.limits.pages_per_tick, with_a_page), exploring)
    for url in sorted(outdated):
        survey.atomically(partial(parking.update, url))


def _deal(shares: list[_Share], slots: int, takers: Callable[[list[_Share], int], list[_Share]]) -> int:
    """One slot a host in each round. Returns how many slots nobody took.

    `takers` picks, from hosts that could each be given a slot now, those that want one. It is also told how many
    slots each would get if all were shared evenly.
    """
    while slots and (shares := [share for share in shares if share.slots < share.room]):
        even_share, served, start = math.ceil(slots / len(shares)), [], 0
        while some := shares[start : start + min(slots, _HOSTS_AT_ONCE)]:
            start += len(some)
            for share in takers(some, even_share):
                share.slots += 1
                slots -= 1
                served.append(share)
        shares = served
    return slots


def _jobs(tick_seconds: float, shares: list[_Share], now: float) -> Iterator[tuple[Job, float]]:
    """Each job with its delay. Different hosts start at once, and one host's jobs follow each other."""
    expires, slot = now + tick_seconds, 0
    for share in shares:
        if share.files:
            yield Job(share.host.name, now, expires=expires), share.start
        requests = max(share.files + share.slots, 1)
        evenly = (min(tick_seconds, MAX_DELAY_SECONDS) - share.start) / requests
        spacing = min(share.cycle + min(_DISPATCH_SECONDS, share.cycle), evenly)
        proposed = [page.url for page in share.pages]
        for turn in range(share.slots):
            url = proposed[turn] if turn < len(proposed) else None
            yield Job(share.host.name, now, slot, url, expires), share.start + (share.files + turn) * spacing
            slot += 1
