"""When a page is requested again (promise 6), and when an origin's rules and sitemaps are. No I/O."""

import math

from surveyor.clock import DAY, MINUTE
from surveyor.crawler.models import Early, Origin, Page
from surveyor.current import State
from surveyor.http.directives import AI_USES
from surveyor.settings import Limits, Settings

# Added to every wait that a site could time, since the site and we see a request end at slightly different moments.
MARGIN_SECONDS = 0.01
FIRST_RETRY_SECONDS = 10 * MINUTE
EARLY_RETRIES = 3  # for a page that had a text and seems to be gone, or whose answer was a surprise
OUTAGE_SECONDS = DAY  # a surprising answer that is still given after this long is no outage's
LASTING_SECONDS = 2 * DAY  # a temporary redirect that is still given after this long counts as a permanent one
SLOWED_REVISITS = 10  # times `revisit_days`, for a page that brought nothing new and whose shape's budget is spent
FAILED_FOR_GOOD = 20  # failures in a row at which the wait has reached any revisit pace
# A stored time further ahead than this was written by a wrong clock. The longest lease is shorter.
CLOCK_TOLERANCE_SECONDS = 10 * MINUTE


def is_in_future(moment: float | None, now: float) -> bool:
    return moment is not None and moment > now + CLOCK_TOLERANCE_SECONDS


def backoff_seconds(failures: int, ceiling: float) -> float:
    """10 minutes, then four times longer after each failure in a row, up to the ceiling."""
    return max(FIRST_RETRY_SECONDS, min(FIRST_RETRY_SECONDS * 4.0 ** (min(failures, FAILED_FOR_GOOD) - 1), ceiling))


def due_at(page: Page, limits: Limits) -> float | None:
    """When a page may next be requested. None if it never was, and 0 if it goes before all others."""
    if page.ended_at is None:
        return None
    if page.reason == "to_session" or page.early == Early.REFRESH:
        return 0.0
    if 0 < page.too_large_for < limits.max_bytes or page.early:
        return page.ended_at
    usual = limits.revisit_seconds * (SLOWED_REVISITS if page.slowed else 1)
    is_surprised = page.surprised_at is not None
    wait = backoff_seconds(page.failures, usual) if page.failures and not (page.slowed and is_surprised) else usual
    if page.surprised_at is not None and not page.slowed:  # a made-up series gives one short text again and again
        wait = min(wait, limits.revisit_seconds, _until(page.surprised_at + OUTAGE_SECONDS, page.ended_at))
    if page.moved_for_now and page.state == State.MOVED and (page.texts or page.redirects):
        wait = min(wait, _until(page.moved_at + LASTING_SECONDS, page.ended_at))
    return page.ended_at + wait + MARGIN_SECONDS


def _until(moment: float, ended_at: float) -> float:
    """The wait for one more try at that moment. Infinity once the page has been tried since."""
    return max(moment - ended_at, FIRST_RETRY_SECONDS) if ended_at < moment else math.inf


def robots_fresh_until(origin: Origin, limits: Limits) -> float:
    return 0.0 if origin.read_at is None else origin.read_at + limits.robots_ttl_seconds


def own_robots_at(origin: Origin, limits: Limits) -> float:
    """When the origin may next be asked for its own /robots.txt."""
    return 0.0 if origin.asked_at is None else origin.asked_at + limits.robots_ttl_seconds + MARGIN_SECONDS


def robots_at(origin: Origin, limits: Limits) -> float:
    """When the next step towards fresh robots rules is due."""
    if origin.chain or origin.unreached:
        return origin.retry_at or 0.0
    own = own_robots_at(origin, limits)
    return min(own, robots_fresh_until(origin, limits)) if origin.via and not origin.closed else own


def tdmrep_at(origin: Origin, settings: Settings) -> float:
    """When tdmrep.json is next due, or infinity if this survey does not read it."""
    tdm, limits = origin.tdm, settings.limits
    if not settings.site_files or AI_USES.isdisjoint(settings.uses):
        return math.inf
    if tdm is None or tdm.redirects or tdm.asked_at is None:
        return tdm.retry_at if tdm else 0.0
    # Under a very short robots_ttl_hours, there must still be turns left for pages.
    return tdm.asked_at + max(limits.robots_ttl_seconds, 4 * limits.cooldown_seconds) + MARGIN_SECONDS


def open_until(origin: Origin, settings: Settings) -> float:
    """Pages may be requested before this time."""
    tdm_at = tdmrep_at(origin, settings)
    unanswered = tdm_at < math.inf and (origin.tdm is None or origin.tdm.asked_at is None)
    return 0.0 if unanswered else min(robots_fresh_until(origin, settings.limits), tdm_at)


def rules_at(origin: Origin, settings: Settings, now: float) -> float:
    """When the next request for robots.txt or tdmrep.json is due. The second is read only under fresh robots rules."""
    robots, tdm = robots_at(origin, settings.limits), tdmrep_at(origin, settings)
    return min(robots, tdm) if max(tdm, now) < robots_fresh_until(origin, settings.limits) else robots
