"""The survey on one machine: the timer, the queue and the fetchers in one loop."""

import heapq
import itertools
import math
import threading
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from queue import Empty, SimpleQueue
from typing import NamedTuple

from surveyor.clock import MINUTE
from surveyor.crawler import activity, adapt, freshness, frontier, planner
from surveyor.crawler.fetcher import Fetcher
from surveyor.crawler.frontier import Frontier, Scope
from surveyor.crawler.models import Job
from surveyor.crawler.politeness import MAX_LOSSES_HERE, Claim, Later, Wanted
from surveyor.crawler.responses import Verdict
from surveyor.crawler.survey import Survey
from surveyor.entries import Visit
from surveyor.http import urls
from surveyor.http.messages import Response, Web
from surveyor.settings import Purpose

MAX_IN_FLIGHT = 128

_PATIENCE_SECONDS = MINUTE + 1  # past the next tick; the second lets a Crawl-delay of a minute fit
_BEAT_SECONDS = 0.25  # the longest that the loop goes without noticing a stop
_ROUND_SECONDS = 2.0  # between looks at every host, and between publications, at least
_ROUND_SHARE = 0.03  # of the time that they may take
_LONGEST_ROUND_SECONDS = 20.0
_SPARE_SECONDS = 1.0  # a wait at least this long is used for other work


class Watcher:
    """Is told what a run does. It counts the visits, and `tell` is given what the survey found out about its seeds."""

    def __init__(self, tell: adapt.Tell = lambda line: None) -> None:
        self.tell = tell
        self.outcomes: Counter[str] = Counter()

    def visited(self, visit: Visit) -> None:
        self.outcomes[visit.outcome] += 1

    def read_file(self, claim: Claim, response: Response) -> None:
        """A request for robots.txt, tdmrep.json or a sitemap has been recorded."""

    def left_behind(self, url: str, target: str) -> None:
        """A redirect was not followed."""

    def waiting(self, in_flight: int, until: float, host: str | None) -> None:
        """Called often. The next thing due is a request to `host`, or else a tick."""


class Answered(NamedTuple):
    claim: Claim
    response: Response | None
    verdict: Verdict | None


class RequestThreads:
    """They make requests and have the pages extracted. They never use the store, which belongs to the loop.

    Every request starts at once, since its lease is already running. So threads are made as they are needed.
    """

    def __init__(self, web: Web, fetcher: Fetcher) -> None:
        self._web, self._fetcher = web, fetcher
        self._todo: SimpleQueue[Claim | None] = SimpleQueue()
        self._done: SimpleQueue[Answered | Exception] = SimpleQueue()
        self._threads = 0
        self.in_flight = 0

    def start(self, claim: Claim) -> None:
        self.in_flight += 1
        if self.in_flight > self._threads:
            self._threads += 1
            threading.Thread(target=self._work, daemon=True).start()
        self._todo.put(claim)

    def next_done(self, seconds: float) -> Answered | None:
        """The next request to end, or None if none does in this time."""
        try:
            result = self._done.get(timeout=max(seconds, 0))
        except Empty:
            return None
        self.in_flight -= 1
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        for _ in range(self._threads):
            self._todo.put(None)

    def _work(self) -> None:
        while claim := self._todo.get():
            try:
                response = self._web.get(claim.request)
                self._done.put(Answered(claim, response, self._fetcher.judge(claim, response)))
            except Exception as error:
                self._done.put(error)


class Agenda:
    """The queue, in memory. Nothing is lost with it, since a job only proposes."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._heap: list[tuple[float, int, Job]] = []
        self._order = itertools.count()

    def send(self, body: str, delay_seconds: float) -> None:
        self.add(Job.from_message(body), self._now() + delay_seconds)

    def add(self, job: Job, at: float) -> None:
        heapq.heappush(self._heap, (at, next(self._order), job))

    def first(self) -> tuple[float, str | None]:
        return (self._heap[0][0], self._heap[0][2].host) if self._heap else (math.inf, None)

    def pop(self) -> Job:
        return heapq.heappop(self._heap)[2]


class Runner:
    def __init__(
        self,
        survey: Survey,
        web: Web,
        publish: Callable[[], None],
        watcher: Watcher,
        purpose: Purpose = Purpose.CRAWL,
        while_waiting: Callable[[float], None] = lambda seconds: None,
    ) -> None:
        """`while_waiting` is given a number of seconds for which the loop has nothing to do."""
        self._while_waiting = while_waiting
        self._has_news = False  # something was published since `while_waiting` last finished early
        self._survey, self._publish, self._watcher = survey, publish, watcher
        self._now = survey.clock.now
        self._fetcher = Fetcher(survey, purpose, MAX_LOSSES_HERE, tell=watcher.tell)
        self._requests = RequestThreads(web, self._fetcher)
        self._agenda = Agenda(self._now)
        self._claimed: dict[str, Job] = {}
        self._standing: set[str] = set()  # hosts with a job that has no budget
        self._began = self._now()
        self._round_at = self._tick_at = 0.0
        self._pages_left = math.inf
        self._stopping, self._woken, self._is_empty = False, False, True
        self._worked = False  # since the last round
        survey.on_visit = watcher.visited

    def stop(self) -> None:
        """Start nothing more. Requests under way are still recorded. Safe in a signal handler."""
        self._stopping = True

    def wake(self) -> None:
        """Look at every host now, since another thread has given the survey something to read."""
        self._woken = True

    def run(self, *, pages: int | None = None, watch: bool = False, asked_only: bool = False) -> None:
        """Until stopped, or `pages` were requested, or (unless watching) nothing can be read soon."""
        self._pages_left = math.inf if pages is None else pages
        self._fetcher.scope = Scope(math.inf if watch else self._began, asked_only)
        freshness.retry_unreached(self._survey)
        with activity.running(self._survey), closing(self._requests):
            while self._step(watch):
                pass
        self._publish()

    def _step(self, watch: bool) -> bool:
        if self._woken:
            self._woken, self._round_at = False, 0
        taking = not self._stopping and self._pages_left > 0
        if not taking and not self._requests.in_flight:
            return False
        if taking and self._now() >= self._round_at and not self._round() and not watch:
            return False
        if taking and self._now() >= self._tick_at:
            self._tick()
        until = self._start_due() if taking else math.inf
        if self._worked and not self._requests.in_flight and not self._agenda.first()[1]:
            self._round_at = 0  # this may be the end
            return True
        self._watcher.waiting(self._requests.in_flight, min(until, self._tick_at), self._agenda.first()[1])
        self._wait(min(until, self._tick_at if taking else math.inf) - self._now())
        return True

    def _wait(self, seconds: float) -> None:
        if self._requests.in_flight:
            if done := self._requests.next_done(min(seconds, _BEAT_SECONDS)):
                self._finish(*done)
        elif self._has_news and seconds >= _SPARE_SECONDS:
            began = self._now()
            self._while_waiting(_BEAT_SECONDS)
            self._has_news = self._now() - began >= _BEAT_SECONDS
        else:
            self._survey.clock.sleep(min(seconds, _BEAT_SECONDS))

    def _tick(self) -> None:
        survey = self._survey
        if survey.settings.has_budget:
            tick = (
                planner.plan(survey, self._agenda, scope=self._fetcher.scope)
                if self._now() >= self._next_tick()
                else None
            )
            self._tick_at = self._next_tick() if tick is None else tick.next_at
        else:
            self._tick_at = math.inf

    def _next_tick(self) -> float:
        return planner.next_tick_at(self._survey, planner.last_tick(self._survey))

    def _round(self) -> bool:
        """Tidy, publish and look at every host. False when there is no reason to go on."""
        survey, began = self._survey, self._now()
        self._has_news, self._worked = self._has_news or self._worked, False
        tidied = planner.tidy(survey, seconds=1)
        self._publish()
        horizon = self._horizon()
        going = not tidied or self._requests.in_flight > 0
        for host in survey.hosts():
            if not going or host.name not in self._standing:
                queues = Frontier(survey.table, survey.policy, host, self._now(), scope=self._fetcher.scope)
                outlook = frontier.outlook(queues, self._began)
                going = going or outlook.page_at <= horizon or outlook.file_at <= horizon
                self._stand_by(host.name)
        self._tick_at = min(self._tick_at, self._next_tick()) if survey.settings.has_budget else math.inf
        pause = max(_ROUND_SECONDS, min((self._now() - began) / _ROUND_SHARE, _LONGEST_ROUND_SECONDS))
        self._round_at = self._now() + (pause if tidied else _BEAT_SECONDS)
        return going

    def _horizon(self) -> float:
        return self._now() + self._survey.limits.tick_seconds + _PATIENCE_SECONDS

    def _stand_by(self, host: str) -> None:
        """Without a budget, each host that may have work has one job, which stands until it finds none soon."""
        if not self._survey.settings.has_budget and host not in self._standing:
            self._standing.add(host)
            self._agenda.add(Job(host), self._now())

    def _start_due(self) -> float:
        """Begin the jobs that are due. Gives the time at which there will be another."""
        while self._requests.in_flight < MAX_IN_FLIGHT and self._pages_left > 0:
            at, _ = self._agenda.first()
            if at > self._now():
                return at
            job = self._agenda.pop()
            result = self._fetcher.begin(job)
            if isinstance(result, Claim):
                self._pages_left -= result.wanted == Wanted.PAGE
                self._claimed[result.token] = job
                self._requests.start(result)
            elif isinstance(result, Later) and (job.tick is not None or result.at <= self._horizon()):
                self._agenda.add(job, result.at)
            elif job.tick is None:
                self._standing.discard(job.host)
        return math.inf

    def _finish(self, claim: Claim, response: Response | None, verdict: Verdict | None) -> None:
        job, self._worked = self._claimed.pop(claim.token), True
        links = self._fetcher.finish(claim, response, verdict)
        if claim.wanted == Wanted.PAGE:
            self._pages_left += response is None
        elif response:
            self._watcher.read_file(claim, response)
        if links.moved_to and not links.followed:
            self._watcher.left_behind(claim.request.url, links.moved_to)
        if self._is_empty and verdict and verdict.text:
            self._is_empty, self._round_at = False, 0  # the first page is searchable at once
        if self._fetcher.outlasts(job, claim):
            self._agenda.add(job, self._now())
        for host in {urls.parts(url).host for url in links.discoveries}:
            self._stand_by(host)
