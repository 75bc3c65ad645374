"""How each host stands, and why a URL was read, is waiting or was left out. It changes nothing."""

import math
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from surveyor.crawler import activity, frontier, outages, planner, politeness, robots_cache, schedule, shapes
from surveyor.crawler.models import HELD, LEFT_OUT, WAITING, Early, Host, LeftOut, Origin, Page, Parked, Tier
from surveyor.crawler.policy import Policy
from surveyor.crawler.survey import Survey
from surveyor.current import State
from surveyor.entries import WITH_TEXT, Cause, Outcome
from surveyor.http import urls
from surveyor.http.advice import with_advice
from surveyor.http.robots import Directive

MAX_BYTES = "max_bytes"  # a cause too, though such pages were requested

_END_OF_A_SENTENCE = re.compile(r"[.,;:!?)\]]{1,3}$")

# Each cause, in words that follow a number of pages, and what would have them read.
LEFT_OUT_CAUSES: dict[str, tuple[str, str]] = {
    LeftOut.LINKS_PER_PAGE: ("beyond the links followed from one page", "raise links_per_page"),
    LeftOut.MAX_DEPTH: ("too many hops from a seed", "raise max_depth"),
    MAX_BYTES: ("too large", "raise max_bytes"),
    LeftOut.PAGES_PER_HOST: ("beyond the pages taken from one host", "raise pages_per_host"),
    LeftOut.INCLUDE: ("outside the included sections", "add a seed there, or widen include"),
    LeftOut.EXCLUDE: ("excluded", "narrow exclude"),
    LeftOut.FILE_NAME: ("named like a source file or a Markdown copy of a page", "add any page to seeds"),
    LeftOut.ENDLESS: ("in a series of addresses that has stopped bringing new text", "add any page to seeds"),
    LeftOut.ROBOTS: ("refused by the site", ""),
    LeftOut.OPERATOR: ("withdrawn by the operator", "use withdraw --undo"),
}


def left_out_words(cause: str) -> str:
    words, remedy = LEFT_OUT_CAUSES[cause]
    return f"{words} ({remedy})" if remedy else words


def advised(why: str, cause: str) -> str:
    """The words for a failure with this Cause, and what the operator can do about it."""
    outcome, reason = Cause.parse(cause)
    if outcome == Outcome.PRIVATE_ADDRESS:
        return "it or its robots.txt leads to a private address (list that host under private_hosts if it is yours)"
    return with_advice(why, reason)


@dataclass(frozen=True)
class OriginReport:
    origin: str
    status: int | None  # of the last robots.txt
    closed: str | None  # why its robots.txt gave no permission, as a Cause
    unread: str | None  # why no page is read from it, in words: that, or a tdmrep.json that has never answered
    rules: list[Directive]  # the lines that bind us
    asked_at: float | None
    next_at: float | None  # None when it is no longer asked
    redirected_to: str | None  # the URL that answered for its robots.txt
    sitemaps_elsewhere: list[str]  # those that its robots.txt names off the surface, and that are therefore not read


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
    asked: int  # pages that a person has asked for with `refresh`
    skipped: dict[str, int]  # pages that were taken in and are not current, by last visit's Cause or "off_surface"
    left_out: dict[str, int]  # pages that are linked but will not be read, by a key of LEFT_OUT_CAUSES
    endless: list[str]  # the shapes of address whose budgets are spent
    held_until: float | None  # revisits wait, because several pages in a row gave surprising answers
    sitemap: SitemapReport | None
    gap_seconds: float  # the wait after its last request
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
        asked=host.asked,
        skipped=skipped,
        left_out={str(cause): left_out[cause] for cause in LEFT_OUT_CAUSES if left_out.get(cause)},
        endless=shapes.spent_shapes(host),
        held_until=host.held_until if outages.is_held(host, survey.clock.now()) else None,
        sitemap=_sitemap_report(host) if policy.settings.site_files else None,
        gap_seconds=gap_seconds(policy, host),
        paused_until=host.paused_until if host.paused_until > survey.clock.now() else None,
        origins=list(_origin_reports(policy, host)),
    )


def gap_seconds(policy: Policy, host: Host) -> float:
    return round(max(politeness.gap(policy, host) - schedule.MARGIN_SECONDS, 0), 6)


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
            closure = activity.closure(origin, policy.settings)
            yield OriginReport(
                origin=name,
                status=origin.status,
                closed=origin.closed,
                unread=closure.why if closure else None,
                rules=policy.rules(origin).directives,
                asked_at=origin.asked_at,
                next_at=schedule.robots_at(origin, policy.limits) if name in wanted else None,
                redirected_to=origin.redirected_to,
                sitemaps_elsewhere=_sitemaps_elsewhere(policy, name, origin),
            )


def _sitemaps_elsewhere(policy: Policy, name: str, origin: Origin) -> list[str]:
    settings = policy.settings
    named = (urls.normalise(written, f"{name}/") for written in policy.rules(origin).sitemaps if settings.site_files)
    return [url for url in dict.fromkeys(named) if url and not settings.surface.has_origin(urls.parts(url))]


def total_left_out(reports: Sequence[HostReport]) -> dict[str, int]:
    totals = sum((Counter(report.left_out) for report in reports), Counter[str]())
    return {str(cause): totals[cause] for cause in LEFT_OUT_CAUSES if cause in totals}


def finishing_times(survey: Survey, hosts: Sequence[Host]) -> list[float | None]:
    """Seconds to request each host's waiting pages, at its own pace and with its turns at the tick budget.

    None for a host that is closed. Pages that are still to be discovered come on top.
    """
    limits, now = survey.limits, survey.clock.now()
    closed = {host.name for host in hosts if _is_closed(survey, host)}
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


def _is_closed(survey: Survey, host: Host) -> bool:
    return all(activity.closure(origin, survey.settings) for origin in host.origins.values() if origin.pages)


@dataclass
class Explanation:
    url: str
    # read (it is current), moved or gone (it was current once), skipped (it was requested, and gave no text),
    # waiting, left_out or unknown
    state: str
    because: str | None = None
    closed: str | None = None  # why its origin is closed, as a Cause
    held_up: str | None = None  # why its origin or its host is not being read, in words
    nearest: str | None = None  # for an address that is not known: the same without its query, if that is
    path: list[str] = field(default_factory=list)  # from a seed or a sitemap
    depth: int | None = None
    sha256: str | None = None  # of its latest text, which is only history unless the page is current
    outcome: Outcome | None = None  # of its last visit
    reason: str | None = None
    visited_at: float | None = None
    leads_to: str | None = None
    early: Early | None = None  # why it is due before its time
    tier: str | None = None  # while it waits: a Tier's name, in lower case
    not_before: float | None = None  # its next request


def explain(survey: Survey, url: str) -> Explanation:
    """A URL that is not known is looked for under its usual other spellings too."""
    page = _find(survey, url)
    url = page.url if page else url
    host = survey.host(urls.parts(url).host)
    obstacle = _obstacle(survey.policy, host, url, page)
    if page is None:
        unknown = "no link to it has been followed: no page that was read has one, or it is marked nofollow"
        near = _find(survey, url.partition("?")[0]) if "?" in url else None
        nearest = near.url if near else None
        return Explanation(url, "left_out" if obstacle else "unknown", obstacle or unknown, nearest=nearest)
    found = Explanation(url, _state(page, obstacle), obstacle, depth=page.depth, sha256=page.sha256)
    found.path = _path(survey, page)
    if page.outcome:
        found.outcome, found.visited_at = page.outcome, page.visited_at
        found.reason = None if page.outcome in WITH_TEXT else page.reason
        found.leads_to = page.moved_to if page.outcome == Outcome.REDIRECT or page.state == State.MOVED else None
    if not obstacle:
        origin = host.origin(urls.parts(url).origin)
        closure = activity.closure(origin, survey.settings)
        hindrance = closure or activity.prospect(survey, host).hindrance
        found.closed, found.held_up = origin.closed, advised(hindrance.why, hindrance.cause) if hindrance else None
        found.early, found.tier = page.early, Tier(page.tier).name.lower() if page.due_at is None else None
        found.not_before = max(_not_before(survey, host, page), closure.next_try_at if closure else 0)
    return found


def _find(survey: Survey, url: str) -> Page | None:
    """A pasted address may end in its sentence's punctuation, and a browser escapes `|` where a site may not."""
    ending = _END_OF_A_SENTENCE.search(url)
    cuts = (url[:end] for end in range(len(url), ending.start() - 1 if ending else len(url) - 1, -1))
    forms = (form for cut in cuts for form in (cut, re.sub("%7[Cc]", "|", cut), cut.replace("|", "%7C")))
    spellings = dict.fromkeys(each for form in dict.fromkeys(forms) for each in urls.spellings(form))
    return next(filter(None, map(survey.page, spellings)), None)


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
    objection = policy.settings.surface.objection(url)
    if objection and not (page and page.beyond and policy.may_reach_beyond(url)):
        return objection.detail
    if page is None:
        return "its name ends like an image, an archive or another file that is no page" if urls.is_asset(url) else None
    if policy.outside(page) == "formats":
        return "its format is not among the survey's formats"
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
    return max(
        survey.clock.now(),
        page.due_at or 0,
        host.held_until if outages.must_wait(host, page, survey.clock.now()) else 0,
        politeness.free_at(host, politeness.gap(survey.policy, host)),
        planner.next_tick_at(survey, planner.last_tick(survey)) if survey.settings.has_budget else 0,
    )
