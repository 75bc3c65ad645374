"""Whether a survey is reading, at rest, held up, stalled or stopped: the one rule behind `status` and the plate.

It goes by two facts: whether a crawl is running, and how each host's latest requests ended. The answer is a timeline,
the states that follow if nothing more is recorded, so it can be published. Working it out changes nothing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from surveyor.clock import MINUTE
from surveyor.crawler import frontier, outages, politeness, presence, schedule
from surveyor.crawler.models import HELD, WAITING, Host, Origin, new_queue
from surveyor.crawler.presence import running as running
from surveyor.crawler.survey import Survey
from surveyor.entries import Cause, Outcome
from surveyor.settings import Settings

_MISSED_TICKS = 3
_FAILURES_OF_AN_OUTAGE = 3  # fewer pages than this are taken for broken pages of a working site
_FAULTS_OF_A_PAGE = (Outcome.HTTP_ERROR, Outcome.TIMEOUT)  # any other failure is its host's at once
_HOSTS_NAMED = 3


class Activity(StrEnum):
    NOT_BEGUN = "not_begun"
    READING = "reading"
    AT_REST = "at_rest"  # nothing is due
    HELD_UP = "held_up"  # a host is paused, closed or failing, and no other has a page due
    STALLED = "stalled"  # a request is overdue, though the survey was running when last seen
    STOPPED = "stopped"  # pages are due, and no crawl is running


@dataclass(frozen=True)
class Phase:
    """A state that holds from `since`, unless a later one in the list has begun. `detail` names no time."""

    since: float
    state: Activity
    detail: str
    next_try_at: float | None = None


@dataclass(frozen=True)
class Hindrance:
    """Why a host's pages are not being read. Only a good answer ends it."""

    why: str  # a clause with no capital or full stop
    next_try_at: float
    cause: str = ""  # the Cause of the request that failed, if one did


class Prospect(NamedTuple):
    host: Host
    page_at: float  # when a page is due, or infinity. Waiting out the cooldown is part of reading
    request_at: float  # when the next request, for a page or for robots.txt, can be made
    hindrance: Hindrance | None


def phase_now(survey: Survey) -> Phase:
    return phase_at(timeline(survey, [prospect(survey, host) for host in survey.hosts()]), survey.clock.now())


def phase_at(phases: Sequence[Phase], moment: float) -> Phase:
    return [phase for phase in phases if phase.since <= moment][-1]


def timeline(survey: Survey, prospects: Sequence[Prospect]) -> list[Phase]:
    if not survey.stored_settings or not prospects:
        return [Phase(0, Activity.NOT_BEGUN, "No survey has run here yet.")]
    waiting = sum(each.host.tally.get(WAITING, 0) for each in prospects)
    work = f"{waiting:,} {'page waits' if waiting == 1 else 'pages wait'}." if waiting else "Pages are due for a visit."
    page_at, reasons = min(each.page_at for each in prospects), _reasons(prospects)
    began_at = presence.running_since(survey)
    absent = ["No crawl is running."] if began_at is None else []

    def phase(since: float, state: Activity, sentences: list[str], next_try_at: float = math.inf) -> list[Phase]:
        next_try = next_try_at if next_try_at < math.inf else None
        return [Phase(since, state, " ".join(sentences + absent), next_try)] if since < math.inf else []

    if tries := [each.hindrance.next_try_at for each in prospects if each.hindrance]:
        idle = phase(0, Activity.HELD_UP, [work, *reasons] if waiting else reasons, min(tries))
    else:
        idle = phase(0, Activity.AT_REST, ["No new page waits."], page_at)
    if began_at is None:
        return idle + phase(page_at, Activity.STOPPED, [work, *reasons])
    reading_at = min((each.page_at for each in prospects if not each.hindrance), default=math.inf)
    # Only a request or a new start is a sign of life. A withdrawal is not, though it is a visit in the ledger.
    alive_at = max(began_at, *(each.host.ended_at for each in prospects))
    grace = _MISSED_TICKS * survey.limits.tick_seconds + survey.limits.timeout_seconds + MINUTE
    stalled_at = max(min(each.request_at for each in prospects), alive_at) + grace
    overdue = ["A request is overdue, so the survey has been killed or is stuck."]
    return idle + phase(reading_at, Activity.READING, [work, *reasons]) + phase(stalled_at, Activity.STALLED, overdue)


def _reasons(prospects: Sequence[Prospect]) -> list[str]:
    reasons = [f"{each.host.name}: {each.hindrance.why}." for each in prospects if each.hindrance]
    rest = [f"That is {_HOSTS_NAMED} of {len(reasons):,} such hosts."] if len(reasons) > _HOSTS_NAMED else []
    return reasons[:_HOSTS_NAMED] + rest


def prospect(survey: Survey, host: Host) -> Prospect:
    """This reads no page while the host is open and has new ones waiting, and a few at most otherwise."""
    origins = dict(frontier.wanted_origins(survey.policy, host))
    closures = {name: found for name, origin in origins.items() if (found := closure(origin, survey.settings))}
    opened, waits = [name for name in origins if name not in closures], WAITING in host.tally
    has_new = waits and any(not closures or survey.table.peek(new_queue(name), 1) for name in opened)
    queues = frontier.Frontier(survey.table, survey.policy, host, host.ended_at)
    page_at = max(0.0 if has_new else min(map(queues.next_page_at, opened), default=math.inf), host.paused_until)
    hindrance = _trouble(host, page_at) if page_at < math.inf else None
    if closures and not has_new and (waits or (HELD in host.tally and not opened)):
        hindrance = min(closures.values(), key=lambda found: found.next_try_at)
    robots_at = min((schedule.robots_at(origin, survey.limits) for origin in origins.values()), default=math.inf)
    free_at = politeness.free_at(host, politeness.gap(survey.policy, host))
    return Prospect(host, page_at, max(min(page_at, robots_at), free_at), hindrance)


def closure(origin: Origin, settings: Settings) -> Hindrance | None:
    """Permission is unknown while robots.txt cannot be read, or tdmrep.json has never answered."""
    if origin.closed:
        return Hindrance(closure_words(origin.closed), schedule.robots_at(origin, settings.limits), origin.closed)
    tdm, tdmrep_at = origin.tdm, schedule.tdmrep_at(origin, settings)
    if tdm and tdm.failures and tdm.asked_at is None and tdmrep_at < math.inf:
        return Hindrance(closure_words(tdm.cause or "no_answer", "tdmrep.json"), tdmrep_at, tdm.cause or "")
    return None


def _trouble(host: Host, page_at: float) -> Hindrance | None:
    failures = host.failures
    if host.paused_until > host.ended_at and (failures or page_at == host.paused_until):
        return Hindrance(f"it {_answer_words(host.pause_cause or '')}, so we paused", page_at)
    many = len(failures) >= min(_FAILURES_OF_AN_OUTAGE, host.tally.get(HELD, 0))
    if failures and (many or Cause.parse(failures[-1]).outcome not in _FAULTS_OF_A_PAGE):
        pages = "its latest pages" if len(failures) > 1 else "its latest page"
        return Hindrance(f"{pages} {_answer_words(failures[-1])}", page_at, failures[-1])
    if outages.is_held(host, host.ended_at) and page_at > host.ended_at:
        return Hindrance(f"{outages.SURPRISES} pages in a row look like an outage, so other revisits wait", page_at)
    return None


def closure_words(cause: str, file: str = "robots.txt") -> str:
    return f"{file} {_answer_words(cause)}"


def _answer_words(cause: str) -> str:
    """`cause` is a Cause, or its reason alone."""
    kind, reason = Cause.parse(cause)
    if (reason or kind).startswith("status_"):
        return f"answered {(reason or kind).removeprefix('status_')}"
    if kind in ("challenge", Outcome.CHALLENGED):
        return "answered with a bot challenge"
    return f"could not be read: {kind}{f' ({reason})' if reason else ''}".replace("_", " ")
