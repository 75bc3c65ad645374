"""Whether a survey is reading, at rest, held up, stalled or stopped: the one rule behind `status` and the plate.

The answer is a timeline: the states that the survey passes through if nothing more is recorded. It depends on the
store and not on the clock, so it can be published, and stays true after the process that published it has died.
Working it out changes nothing.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from surveyor.clock import MINUTE
from surveyor.crawler import frontier, outages, politeness, schedule
from surveyor.crawler.frontier import Frontier
from surveyor.crawler.models import HELD, WAITING, Host, Origin, Page, due_queue, new_queue
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.current import state_after
from surveyor.entries import Cause, Outcome
from surveyor.settings import Limits, Settings
from surveyor.store.ports import Key
from surveyor.store.records import Record, decode, read

_RUN_KEY = Key("survey", "run")
_MISSED_TICKS = 3
_FAILURES_OF_AN_OUTAGE = 10  # fewer failing pages than this are taken for broken pages of a working site
_HOSTS_NAMED = 3


class Activity(StrEnum):
    NOT_BEGUN = "not_begun"
    READING = "reading"
    AT_REST = "at_rest"  # nothing is due
    HELD_UP = "held_up"  # every page that waits is on a host that is paused, closed or failing
    STALLED = "stalled"  # a request is overdue, and no run has said that it ended
    STOPPED = "stopped"  # pages are due, and the last run on this machine has ended


@dataclass(frozen=True)
class Phase:
    """A state that holds from `since` until the next phase begins. `detail` is whole sentences, and names no time."""

    since: float
    state: Activity
    detail: str
    next_try_at: float | None = None


@dataclass(frozen=True)
class Hindrance:
    """Why a host's pages are not being read."""

    why: str  # a clause with no capital or full stop
    next_try_at: float
    ends: bool  # it is over at `next_try_at`, as a pause is. Otherwise only a good answer ends it


class Prospect(NamedTuple):
    """The earliest times, or infinity, at which a host may be asked for a page and for robots.txt."""

    host: str
    waiting: int
    page_at: float  # not counting the cooldown, since waiting that out is part of reading
    robots_at: float
    free_at: float  # when its cooldown ends
    hindrance: Hindrance | None = None
    retry: bool = False  # its next page is one that failed


@dataclass(slots=True)
class Run(Record):
    """The latest `surveyor crawl` of a data folder. A stack has none, since its ticks never end."""

    began_at: float
    ended: bool = False

    @property
    def key(self) -> Key:
        return _RUN_KEY


@contextmanager
def running(survey: Survey) -> Iterator[None]:
    """Record a run's start and its orderly end. A run that is killed, or raises, shows as stalled."""
    began_at = survey.clock.now()

    def begin(transaction: Transaction) -> None:
        transaction.load(Run, _RUN_KEY)
        transaction.put(Run(began_at))

    def end(transaction: Transaction) -> None:
        if transaction.load(Run, _RUN_KEY) == Run(began_at):  # or else a later run is still going
            transaction.put(Run(began_at, ended=True))

    survey.atomically(begin)
    yield
    survey.atomically(end)


def phase_now(survey: Survey) -> Phase:
    hosts = list(survey.hosts())
    return phase_at(timeline(survey, hosts, [prospect(survey, host) for host in hosts]), survey.clock.now())


def phase_at(phases: Sequence[Phase], moment: float) -> Phase:
    return [phase for phase in phases if phase.since <= moment][-1]


def timeline(survey: Survey, hosts: Sequence[Host], prospects: Sequence[Prospect]) -> list[Phase]:
    """The phases in order of time. The first has always begun."""
    if not survey.stored_settings or not hosts:
        return [Phase(0, Activity.NOT_BEGUN, "No survey has run here yet.")]
    run = read(survey.table, Run, _RUN_KEY)
    # Only a request or a new start is a sign of life. A withdrawal is not, though it is a visit in the ledger.
    alive_at = max(run.began_at if run else survey.stored_settings.adopted_at, *(host.ended_at for host in hosts))
    return _phases(prospects, alive_at, _grace_seconds(survey.limits), ended=bool(run and run.ended))


def _grace_seconds(limits: Limits) -> float:
    return _MISSED_TICKS * limits.tick_seconds + limits.timeout_seconds + MINUTE


def _phases(prospects: Sequence[Prospect], alive_at: float, grace: float, *, ended: bool) -> list[Phase]:
    page_at, robots_at = min(each.page_at for each in prospects), min(each.robots_at for each in prospects)
    waiting = sum(each.waiting for each in prospects)
    work = f"{waiting:,} {'page waits' if waiting == 1 else 'pages wait'}" if waiting else "Pages are due for a visit"
    idle = _idle(prospects, work)
    if ended:
        not_running = Phase(robots_at + grace, idle.state, f"{idle.detail} The survey is not running now.")
        cause = f" It was held up. {_reasons(prospects)}" if idle.state == Activity.HELD_UP else ""
        stopped = Phase(page_at, Activity.STOPPED, f"{work}, and the last run has ended.{cause}")
        phases = [idle, not_running, stopped] if not_running.since < page_at else [idle, stopped]
    else:
        request_at = min(robots_at, *(max(each.page_at, each.free_at) for each in prospects))
        stalled_at = max(request_at, alive_at) + grace
        late = work if page_at < stalled_at else "A reading of robots.txt is overdue"
        stalled = Phase(stalled_at, Activity.STALLED, f"{late}, but the survey has been killed or is stuck.")
        reading = Phase(page_at, Activity.READING, f"{work}.")
        phases = [idle, stalled] if _only_retries(prospects, stalled_at) else [idle, reading, stalled]
    return [phase for phase in phases if phase.since < math.inf]


def _only_retries(prospects: Sequence[Prospect], before: float) -> bool:
    """Whether no page is due by then but on hosts that are failing. Trying those again is not yet reading."""
    return all(each.hindrance and not each.hindrance.ends for each in prospects if each.page_at < before)


def _idle(prospects: Sequence[Prospect], work: str) -> Phase:
    """The state until the next page is due."""
    if tries := [each.hindrance.next_try_at for each in prospects if each.hindrance]:
        lead = f"{work}. " if any(each.waiting for each in prospects) else ""
        return Phase(0, Activity.HELD_UP, lead + _reasons(prospects), min(tries))
    if retries := [each.page_at for each in prospects if each.retry]:
        return Phase(0, Activity.AT_REST, "No new page waits. A page that failed will be tried again.", min(retries))
    return Phase(0, Activity.AT_REST, "No new page waits.")


def _reasons(prospects: Sequence[Prospect]) -> str:
    reasons = [f"{each.host}: {each.hindrance.why}." for each in prospects if each.hindrance]
    rest = [f"That is {_HOSTS_NAMED} of {len(reasons):,} such hosts."] if len(reasons) > _HOSTS_NAMED else []
    return " ".join(reasons[:_HOSTS_NAMED] + rest)


def prospect(survey: Survey, host: Host) -> Prospect:
    """This reads no page while the host is open and has new ones waiting, and a few at most otherwise."""
    origins = dict(frontier.wanted_origins(survey.policy, host))
    closures = {name: found for name, origin in origins.items() if (found := _closure(origin, survey.settings))}
    opened = [name for name in origins if name not in closures]
    waiting = host.tally.get(WAITING, 0)
    has_new = bool(waiting and opened) and (not closures or any(survey.table.peek(new_queue(o), 1) for o in opened))
    due = [] if has_new else _first_due(survey, opened)
    page_at = max(0.0 if has_new else (due[0].due_at or 0.0) if due else math.inf, host.paused_until)
    if due and outages.must_wait(host, due[0], host.ended_at):
        page_at = max(page_at, Frontier(survey.table, survey.policy, host, host.ended_at).next_page_at(opened[0]))
    failing = [page for page in due if page.failures and page.outcome and not state_after(page.outcome, page.reason)]
    hindrance = _trouble(host, failing, page_at)
    if not hindrance and closures and not has_new and (waiting or (HELD in host.tally and not opened)):
        hindrance = min(closures.values(), key=lambda closure: closure.next_try_at)
    free_at = politeness.free_at(host, politeness.gap(survey.policy, host))
    robots_at = min((schedule.robots_at(origin, survey.limits) for origin in origins.values()), default=math.inf)
    retry = bool(failing) and failing[0] is due[0]
    return Prospect(host.name, waiting, page_at, max(robots_at, free_at), free_at, hindrance, retry)


def _closure(origin: Origin, settings: Settings) -> Hindrance | None:
    if origin.closed:
        return Hindrance(closure_words(origin.closed), schedule.robots_at(origin, settings.limits), ends=False)
    tdm, tdmrep_at = origin.tdm, schedule.tdmrep_at(origin, settings)
    if tdm and tdm.failures and tdm.asked_at is None and tdmrep_at < math.inf:
        return Hindrance("tdmrep.json could not be read", tdmrep_at, ends=False)
    return None


def _trouble(host: Host, failing: Sequence[Page], page_at: float) -> Hindrance | None:
    """A pause that keeps a page waiting, or failures that look like an outage rather than a few broken pages."""
    is_paused = host.paused_until > host.ended_at
    if is_paused and page_at == host.paused_until:
        return Hindrance(pause_words(host), page_at, ends=True)
    if not failing:
        return None
    many = len(failing) >= min(_FAILURES_OF_AN_OUTAGE, host.tally.get(HELD, 0))
    if is_paused or many or failing[0].outcome == Outcome.NETWORK_ERROR:
        return Hindrance(_failure_words(failing[0].outcome, failing[0].reason), page_at, ends=False)
    return None


def _first_due(survey: Survey, origins: Sequence[str]) -> list[Page]:
    """The page that is due first. If its last request failed, also the next few, to tell whether they did too."""

    def first(count: int) -> list[Page]:
        keys = [key for origin in origins for key in survey.table.peek(due_queue(origin), count)]
        pages = (decode(Page, body) for body in survey.table.get_many(keys, stale_ok=True).values())
        return sorted(pages, key=lambda page: page.due_at or 0.0)

    pages = first(1)
    return first(_FAILURES_OF_AN_OUTAGE) if any(page.failures for page in pages) else pages


def pause_words(host: Host) -> str:
    cause = host.pause_cause or ""
    if cause.startswith("status_"):
        return f"it answered {cause.removeprefix('status_')}, which asks for a pause"
    return "it answered with a bot challenge, so we paused" if cause == "challenge" else "it was paused"


def _failure_words(outcome: str | None, reason: str | None) -> str:
    if reason and reason.startswith("status_"):
        return f"it answered {reason.removeprefix('status_')}"
    if outcome == Outcome.CHALLENGED:
        return "it answered with a bot challenge"
    return f"requests failed with {_plain(outcome or '', reason)}"


def closure_words(closed: str) -> str:
    """`closed` is an origin's: `status_503`, or a failure's kind with an optional `/reason`."""
    kind, reason = Cause.parse(closed)
    if kind.startswith("status_"):
        return f"robots.txt answered {kind.removeprefix('status_')}"
    return f"robots.txt could not be read: {_plain(kind, reason)}"


def _plain(kind: str, reason: str | None) -> str:
    return (f"{kind} ({reason})" if reason else kind).replace("_", " ")
