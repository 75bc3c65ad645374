"""What a host has to be read, and when. It changes nothing, and makes a few reads however many pages are known."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest

from surveyor.crawler import outages, parking, politeness, schedule, site_files
from surveyor.crawler.models import (
    ASKED_RANK,
    WAITING,
    Host,
    Origin,
    Page,
    Tier,
    due_queue,
    due_rank,
    new_queue,
    page_key,
)
from surveyor.crawler.policy import Policy
from surveyor.http import urls
from surveyor.store.ports import LAST_RANK, Table
from surveyor.store.records import decode

_MAX_PASSED_OVER = 50  # bounds one look at a queue; the host's review deals with the rest


def wanted_origins(policy: Policy, host: Host) -> Iterator[tuple[str, Origin]]:
    """Origins whose rules are kept fresh: those with pages on the surface, and those whose text we hold."""
    settings = policy.settings
    for name, origin in host.origins.items():
        on_surface = (origin.pages or origin.lent) and settings.surface.has_origin(urls.parts(f"{name}/"))
        if (origin.held or on_surface) and settings.may_address(host.name):
            yield name, origin


def stale_origins(policy: Policy, host: Host, now: float) -> list[str]:
    """Origins with a request for robots.txt or tdmrep.json due, those in the middle of redirects first."""
    wanted = wanted_origins(policy, host)
    due = [
        (not origin.chain, name) for name, origin in wanted if now >= schedule.rules_at(origin, policy.settings, now)
    ]
    return [name for _, name in sorted(due)]


def open_origins(policy: Policy, host: Host, now: float) -> list[str]:
    return [name for name, origin in wanted_origins(policy, host) if now < schedule.open_until(origin, policy.settings)]


def origins_with_sitemaps_due(policy: Policy, host: Host, origins: list[str], now: float) -> list[str]:
    return [name for name in origins if now >= site_files.sitemaps_at(policy, name, host.origins[name])]


def is_exploring(policy: Policy, host: Host) -> bool:
    """Whether new pages or sitemaps of the host are still to be read."""
    sitemaps = (site_files.sitemaps_at(policy, name, origin) for name, origin in wanted_origins(policy, host))
    return WAITING in host.tally or 0.0 in sitemaps


@dataclass(frozen=True)
class Scope:
    """What a run on one machine confines itself to."""

    one_pass_from: float = math.inf  # what it reads after this time does not fall due again
    asked_only: bool = False


@dataclass
class Frontier:
    """One look at a host's queues: of new pages by depth, and of visited pages by the time that they are due."""

    table: Table
    policy: Policy
    host: Host
    now: float
    outdated: list[str] = field(default_factory=list)  # URLs that were passed over, and need `parking.update`
    scope: Scope = field(default_factory=Scope)
    _heads: dict[tuple[str, int, str], list[Page]] = field(default_factory=dict)

    def is_ready(self, page: Page) -> bool:
        queued = page.is_queued and self.now >= (page.due_at or 0) and self._is_in_scope(page)
        queued = queued and not outages.must_wait(self.host, page, self.now)
        return queued and parking.is_up_to_date(self.policy, self.host, page, self.now)

    def ready(self, origins: list[str], count: int) -> list[Page]:
        """Up to `count` pages in the order to read them: new ones, shallow first, in turn with those that are due."""
        if (asked := self._asked(origins, count) if self.host.asked else []) and count <= len(asked):
            return asked[:count]
        if self.scope.asked_only:
            return asked
        first, second = (self._due, self._new) if self.host.revisit_next else (self._new, self._due)
        leading = first(origins, count)
        if count == 1 and leading:
            return leading[:1]
        turns = filter(None, chain.from_iterable(zip_longest(leading, second(origins, count))))
        return asked + list(islice((page for page in turns if not page.is_asked), count - len(asked)))

    def is_sitemaps_turn(self, name: str) -> bool:
        """For an origin whose sitemaps are due. Linked pages go before its first round of them."""
        origin, scope = self.host.origins[name], self.scope
        if scope.asked_only or _would_repeat_sitemaps(self.policy, name, origin, scope.one_pass_from):
            return False
        return origin.sitemaps is not None or not any(page.tier <= Tier.LINKED for page in self._new([name], 1))

    def next_page_at(self, origin: str) -> float:
        """When the origin's next page is due, or infinity."""
        if self.scope.asked_only:
            return 0.0 if self.host.asked and self._asked([origin], 1) else math.inf
        pages = self._first(new_queue(origin), 1) or list(filter(self._is_in_scope, self._first(due_queue(origin), 1)))
        if pages and outages.must_wait(self.host, pages[0], self.now):
            retries = (page.due_at or 0.0 for page in self._surprising([origin]))
            return max(pages[0].due_at or 0.0, min([self.host.held_until, *retries]))
        return min(pages[0].due_at or 0.0 if pages else math.inf, self.now if self.outdated else math.inf)

    def _is_in_scope(self, page: Page) -> bool:
        in_this_pass = (page.due_at or 0) < self.scope.one_pass_from + self.policy.limits.revisit_seconds
        return page.is_asked or (in_this_pass and not self.scope.asked_only)

    def _asked(self, origins: list[str], count: int) -> list[Page]:
        heads = [head for name in origins for head in ((new_queue(name), ASKED_RANK), (due_queue(name), due_rank(0)))]
        return [
            page
            for queue, up_to in heads
            for page in self._first(queue, count, up_to)
            if page.is_asked and self.is_ready(page)
        ]

    def _new(self, origins: list[str], count: int) -> list[Page]:
        queues = (new_queue(origin) for origin in origins if WAITING in self.host.tally)
        pages = [page for queue in queues for page in self._first(queue, count)]
        return sorted(pages, key=lambda page: page.rank)

    def _due(self, origins: list[str], count: int) -> list[Page]:
        held = outages.is_held(self.host, self.now)
        up_to = due_rank(0 if held else self.now)
        pages = [page for origin in origins for page in self._first(due_queue(origin), count, up_to)]
        pages += [page for page in self._surprising(origins) if page.due_at and self.is_ready(page)] if held else []
        pages = [page for page in pages if not outages.must_wait(self.host, page, self.now)]
        due = (page for page in pages if self.now >= (page.due_at or 0) and self._is_in_scope(page))
        return sorted(due, key=lambda page: page.due_at or 0)

    def _surprising(self, origins: list[str]) -> list[Page]:
        pages = (decode(Page, body) for body in self.table.get_many(map(page_key, self.host.surprises)).values())
        queued = (page for page in pages if page.is_queued and self._is_in_scope(page))
        return [page for page in queued if urls.parts(page.url).origin in origins]

    def _first(self, queue: str, count: int, up_to: str = LAST_RANK) -> list[Page]:
        if (queue, count, up_to) not in self._heads:
            self._heads[queue, count, up_to] = self._look(queue, count, up_to)
        return self._heads[queue, count, up_to]

    def _look(self, queue: str, count: int, up_to: str) -> list[Page]:
        """It looks further along when DynamoDB's index is behind, or when new rules will move some pages."""
        look = count
        while keys := self.table.peek(queue, look, up_to):
            bodies, pages = self.table.get_many(keys), []
            for page in (decode(Page, bodies[key]) for key in keys if key in bodies):
                if (position := page.queue_position) is None or position.queue != queue:
                    continue
                if parking.is_up_to_date(self.policy, self.host, page, self.now):
                    pages.append(page)
                elif page.url not in self.outdated:
                    self.outdated.append(page.url)
            if len(pages) >= count or len(keys) < look or look > count + _MAX_PASSED_OVER:
                return pages[:count]
            look *= 2
        return []


@dataclass(frozen=True)
class Outlook:
    """The earliest times, or infinity, at which a host could be asked for a page, and for any other file."""

    page_at: float
    file_at: float


def outlook(frontier: Frontier, asked_before: float) -> Outlook:
    """Files last asked for after `asked_before` do not count as due, or short-lived ones would never let a run end.

    A closed origin has no page in prospect, since nothing says that it will open.
    """
    policy, host, now = frontier.policy, frontier.host, frontier.now
    gap, page_at, file_at = politeness.gap(policy, host), math.inf, math.inf
    for name, origin in wanted_origins(policy, host):
        if not frontier.scope.asked_only or origin.closed:
            file_at = min(file_at, _file_at(policy, name, origin, now, asked_before))
        if not origin.closed and gap < policy.limits.robots_ttl_seconds:
            held_up = origin.chain or (origin.tdm and origin.tdm.failures)
            rules_at = schedule.rules_at(origin, policy.settings, now) if held_up else 0.0
            page_at = min(page_at, max(frontier.next_page_at(name), rules_at))
    # A lease may end at any moment, and one that a crash left behind is worth waiting out.
    free_at = max(min(host.ended_at, now) + gap, host.paused_until) if host.lease else politeness.free_at(host, gap)
    return Outlook(max(page_at, free_at), max(file_at, free_at))


def _file_at(policy: Policy, name: str, origin: Origin, now: float, asked_before: float) -> float:
    settings, tdm = policy.settings, origin.tdm
    robots_at = schedule.robots_at(origin, policy.limits)
    if origin.chain or (robots_at <= now and (origin.asked_at or 0) < asked_before):
        return robots_at
    if now >= schedule.robots_fresh_until(origin, policy.limits):
        return math.inf
    if schedule.tdmrep_at(origin, settings) <= now and (tdm is None or (tdm.asked_at or 0) < asked_before):
        return now
    due = now < schedule.open_until(origin, settings) and site_files.sitemaps_at(policy, name, origin) <= now
    return now if due and not _would_repeat_sitemaps(policy, name, origin, asked_before) else math.inf


def _would_repeat_sitemaps(policy: Policy, name: str, origin: Origin, since: float) -> bool:
    """Whether a round that began since then has ended, and only time could make another due."""
    state = origin.sitemaps
    return state is not None and state.began_at >= since and site_files.sitemaps_at(policy, name, origin) > 0
