"""How each host stands, and why a URL was read, is waiting or was left out. It changes nothing."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from surveyor.crawler import frontier, outages, planner, politeness, robots_cache, schedule, shapes
from surveyor.crawler.models import HELD, LEFT_OUT, WAITING, Host, LeftOut, Page, Parked
from surveyor.crawler.policy import Policy
from surveyor.crawler.survey import Survey
from surveyor.current import State
from surveyor.entries import WITH_TEXT, Cause, Outcome
from surveyor.http import urls
from surveyor.http.robots import Directive

MAX_BYTES = "max_bytes"  # a cause too, though such pages were requested

# Each cause, in words that follow a number of pages, and what would have them read.
LEFT_OUT_CAUSES: dict[str, tuple[str, str]] = {
    LeftOut.LINKS_PER_PAGE: ("beyond the links followed from one page", "raise links_per_page"),
    LeftOut.MAX_DEPTH: ("too many hops from a seed", "raise max_depth"),
    MAX_BYTES: ("too large", "raise max_bytes"),
    LeftOut.PAGES_PER_HOST: ("beyond the pages taken from one host", "raise pages_per_host"),
    LeftOut.INCLUDE: ("outside the included sections", "widen include"),
    LeftOut.EXCLUDE: ("excluded", "narrow exclude"),
    LeftOut.FILE_NAME: ("named like a source file, and not in the site's navigation", "add any page to seeds"),
    LeftOut.ENDLESS: ("in a series of addresses that has stopped bringing new text", "add any page to seeds"),
    LeftOut.ROBOTS: ("refused by the site", ""),
    LeftOut.OPERATOR: ("withdrawn by the operator", "use withdraw --undo"),
}


def left_out_words(cause: str) -> str:
    words, remedy = LEFT_OUT_CAUSES[cause]
    return f"{words} ({remedy})" if remedy else words


@dataclass(frozen=True)
class OriginReport:
    origin: str
    status: int | None  # of the last robots.txt
    closed: str | None  # why no page is read from it
    rules: list[Directive]  # the lines that bind us
    asked_at: float | None
    next_at: float | None  # None when it is no longer asked
    redirected_to: str | None  # the URL that answered for its robots.txt


@dataclass(frozen=True)
class SitemapReport:
    """The pages on the surface that a host's sitemaps list, and what became of them."""

    listed: int
    read: int
    waiting: int
    moved: int
    not_read: int


@dataclass(frozen=True)
class HostReport:
    host: str
    read: int  # current pages
    waiting: int  # pages not yet requested
    skipped: dict[str, int]  # pages that were taken in and are not current, by last visit's Cause or "off_surface"
    left_out: dict[str, int]  # pages that are linked but will not be read, by a key of LEFT_OUT_CAUSES
    endless: list[str]  # the shapes of address whose budgets are spent
    held_until: float | None  # revisits wait, because several pages in a row gave surprising answers
    sitemap: SitemapReport | None
    gap_seconds: float  # the cooldown, or its Crawl-delay
    paused_until: float | None
    origins: list[OriginReport]


def host_report(survey: Survey, host: Host) -> HostReport:
    """Reads nothing but cached robots rules."""
    policy, tally = survey.policy, host.tally
    skipped = {
        name: tally[name] for name in sorted(tally) if Cause.parse(name).outcome not in (HELD, WAITING, LEFT_OUT)
    }
    left_out = host.left_out | {MAX_BYTES: _with_outcome(tally, Outcome.TOO_LARGE)}
    return HostReport(
        host=host.name,
        read=tally.get(HELD, 0),
        waiting=tally.get(WAITING, 0),
        skipped=skipped,
        left_out={str(cause): left_out[cause] for cause in LEFT_OUT_CAUSES if left_out.get(cause)},
        endless=shapes.spent_shapes(host),
        held_until=host.held_until if outages.is_held(host, survey.clock.now()) else None,
        sitemap=_sitemap_report(host) if policy.settings.site_files else None,
        gap_seconds=round(max(politeness.gap(policy, host) - schedule.MARGIN_SECONDS, 0), 6),
        paused_until=host.paused_until if host.paused_until > survey.clock.now() else None,
        origins=list(_origin_reports(policy, host)),
    )


def _with_outcome(tally: dict[str, int], outcome: str) -> int:
    return sum(count for name, count in tally.items() if Cause.parse(name).outcome == outcome)


def _sitemap_report(host: Host) -> SitemapReport | None:
    tally = sum(map(Counter, host.listed.values()), Counter[str]())
    counts = tally[HELD], tally[WAITING], _with_outcome(tally, Outcome.REDIRECT)
    return SitemapReport(tally.total(), *counts, tally.total() - sum(counts)) if tally else None


def _origin_reports(policy: Policy, host: Host) -> Iterator[OriginReport]:
    wanted = dict(frontier.wanted_origins(policy, host))
    for name, origin in sorted(host.origins.items()):
        if origin.pages:
            rules = policy.rules(origin).directives
            next_at = schedule.robots_at(origin, policy.limits) if name in wanted else None
            yield OriginReport(
                name, origin.status, origin.closed, rules, origin.asked_at, next_at, origin.redirected_to
            )


def total_left_out(reports: Sequence[HostReport]) -> dict[str, int]:
    totals = sum((Counter(report.left_out) for report in reports), Counter[str]())
    return {str(cause): totals[cause] for cause in LEFT_OUT_CAUSES if cause in totals}


def finishing_times(survey: Survey, hosts: Sequence[Host]) -> list[float | None]:
    """Seconds to request each host's waiting pages, at its own pace and with its turns at the tick budget.

    None for a host that is closed. Pages that are still to be discovered come on top.
    """
    limits, now = survey.limits, survey.clock.now()
    closed = {host.name for host in hosts if all(origin.closed for origin in host.origins.values() if origin.pages)}
    queues = sorted(host.tally.get(WAITING, 0) for host in hosts if host.name not in closed)
    before = [0, *accumulate(queues)]

    def seconds(host: Host, waiting: int) -> float:
        alone = max(host.paused_until - now, 0) + waiting * (politeness.gap(survey.policy, host) + host.elapsed)
        # Hosts take turns, so by its last page each other host has had as many slots, or all that it needs.
        shorter = bisect_left(queues, waiting)
        slots = before[shorter] + waiting * (len(queues) - shorter)
        ticks = math.ceil(slots / limits.pages_per_tick) if slots > limits.pages_per_tick else 0
        return round(max(alone, ticks * limits.tick_seconds), 1)

    waits = ((host, host.tally.get(WAITING, 0)) for host in hosts)
    return [0.0 if not waiting else None if host.name in closed else seconds(host, waiting) for host, waiting in waits]


@dataclass
class Explanation:
    url: str
    # read (it is current), moved or gone (it was current once), skipped (it was requested, and gave no text),
    # waiting, left_out or unknown
    state: str
    because: str | None = None
    closed: str | None = None  # why its origin is closed
    path: list[str] = field(default_factory=list)  # from a seed or a sitemap
    depth: int | None = None
    sha256: str | None = None  # of its latest text, which is only history unless the page is current
    outcome: Outcome | None = None  # of its last visit
    reason: str | None = None
    visited_at: float | None = None
    leads_to: str | None = None
    not_before: float | None = None  # its next request


def explain(survey: Survey, url: str) -> Explanation:
    """A URL that is not known is looked for under its usual other spellings too."""
    page = next(filter(None, map(survey.page, urls.spellings(url))), None)
    url = page.url if page else url
    host = survey.host(urls.parts(url).host)
    obstacle = _obstacle(survey.policy, host, url, page)
    if page is None:
        unknown = "no link to it has been followed: no page that was read has one, or it is marked nofollow"
        return Explanation(url, "left_out" if obstacle else "unknown", obstacle or unknown)
    found = Explanation(url, _state(page, obstacle), obstacle, None, _path(survey, page), page.depth, page.sha256)
    if page.outcome:
        found.outcome, found.visited_at = page.outcome, page.visited_at
        found.reason = None if page.outcome in WITH_TEXT else page.reason
        found.leads_to = page.moved_to if page.outcome == Outcome.REDIRECT or page.state == State.MOVED else None
    if not obstacle:
        found.closed = host.origin(urls.parts(url).origin).closed
        found.not_before = _not_before(survey, host, page)
    return found


def _state(page: Page, obstacle: str | None) -> str:
    if page.is_current:
        return "read"
    if obstacle:
        return "left_out"
    if page.sha256 and page.state in (State.MOVED, State.GONE):
        return str(page.state)
    return "waiting" if page.due_at is None else "skipped"


def _obstacle(policy: Policy, host: Host, url: str, page: Page | None) -> str | None:
    if urls.parts(url).target == robots_cache.PATH and page is None:
        return "robots.txt is read for its rules, and is no page"
    if name := urls.secret_parameter(url):
        return f"its parameter {name} looks like a credential, and none is ever sent"
    if refusal := policy.refusal(host, url):
        return refusal.detail
    if objection := policy.settings.surface.objection(url):
        return objection.detail
    if page is None:
        return "its name ends like an image, an archive or another file that is no page" if urls.is_asset(url) else None
    if page.seed not in policy.settings.seed_set:
        return f"it was reached from {page.seed}, which is no longer a seed"
    if page.depth > policy.limits.max_depth:
        return f"it is {page.depth} hops from a seed, and max_depth is {policy.limits.max_depth}"
    if page.parked == Parked.ENDLESS:
        return f"addresses of the shape {shapes.spent_shape(host, page)} have stopped bringing new text"
    return page.left_out and f"it is {left_out_words(page.left_out)}"


def _path(survey: Survey, page: Page) -> list[str]:
    path = {page.url: None}
    while page.parent and page.parent not in path:
        path[page.parent] = None
        if (parent := survey.page(page.parent)) is None:  # a sitemap
            break
        page = parent
    return list(reversed(path))


def _not_before(survey: Survey, host: Host, page: Page) -> float:
    origin = host.origin(urls.parts(page.url).origin)
    return max(
        survey.clock.now(),
        page.due_at or 0,
        host.held_until if outages.must_wait(host, page, survey.clock.now()) else 0,
        politeness.free_at(host, politeness.gap(survey.policy, host)),
        schedule.robots_at(origin, survey.limits) if origin.closed else 0,
        planner.next_tick_at(survey, planner.last_tick(survey)),
    )
