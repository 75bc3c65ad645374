"""The stack on a virtual clock: the real planner, fetcher and publisher, with a timer and a queue that misbehave.

A stall runs other functions in the middle of a store call, so they interleave as separate machines would.
"""

import heapq
import itertools
import random
import sqlite3
from functools import partial

from surveyor.clock import DAY
from surveyor.crawler import planner
from surveyor.crawler.fetcher import Fetcher
from surveyor.crawler.models import Job
from surveyor.crawler.politeness import Claim, Later
from surveyor.crawler.stored_settings import apply_settings
from surveyor.crawler.survey import Survey
from surveyor.errors import StoreError
from surveyor.extract.page import read_page
from surveyor.ledger.publisher import publish_ledger
from surveyor.ledger.recovery import recover
from surveyor.settings import QED_SURVEYOR, validate
from surveyor.store.folder import DataFolder
from surveyor.tlog.keys import KeyFile
from surveyor.tlog.source import OwnFiles
from tests.simulation.faults import Death, Faults, Faulty
from tests.simulation.web import VirtualWeb
from tests.support.surveys import JumpingClock

TICK, FUNCTION_TIMEOUT, VISIBILITY_TIMEOUT, LEASE_AFTER_START = 180, 60, 360, 32
# In days: the clock is a year ahead for twenty minutes, and later the table is restored from a backup.
CLOCK_AHEAD, BACKED_UP_ON, RESTORED_ON = (0.8, 0.814), 14.05, 15.4


class MachineClock:
    """What the functions take for the time."""

    def __init__(self, web):
        self._web, self.sleep = web, web.clock.sleep

    def now(self):
        return self._web.clock.now() + self._web.skew


class World:
    def __init__(self, path, behaviours, *, days, pages, seed, fault_rate, accidents=False):
        self.accidents = []  # the times at which the clock jumped or the table was restored
        self._has_accidents, self._backup = accidents, sqlite3.connect(":memory:")
        self.clock, self.random, self.days = JumpingClock(), random.Random(seed), days
        self.folder, self.keys = DataFolder(path, create=True), KeyFile(path / "signing-key")
        self.web = VirtualWeb(self.clock, behaviours, pages, days, seed)
        self.faults = Faults(self.random, fault_rate, self._stall)
        self.settings = validate({"seeds": self.web.seeds, "identity": QED_SURVEYOR.model_dump()})
        self._table, self._files, self._queue = (
            Faulty(port, self.faults) for port in (self.folder.table, self.folder.files, self)
        )
        self._events, self._order = [], itertools.count()
        self._warm = []  # idle execution environments, with whatever they have cached
        self._deadlines = []

    def run(self):
        """Faults end with the last day. An hour without them lets every function finish what it began."""
        start = self.clock.now()
        for tick in range(int((self.days * DAY + 3600) / TICK)):
            at = start + tick * TICK
            self.faults.rate *= tick * TICK < self.days * DAY
            if self._has_accidents:
                self._have_accidents(tick)
            for function in (self._plan, self._publish):
                self._deliver(at + self.random.uniform(0, 2), partial(self._invoke, function))
            self._run_until(at + TICK)
        self._run_until(self.clock.now() + VISIBILITY_TIMEOUT * 10)
        self._invoke(self._publish)
        return self

    def _have_accidents(self, tick):
        def is_now(day):
            return tick == int(day * DAY / TICK)

        if any(map(is_now, CLOCK_AHEAD)):
            self.web.skew = 365 * DAY - self.web.skew
            self.accidents.append(self.clock.now())
        elif is_now(BACKED_UP_ON):
            self.folder.table._db.backup(self._backup)
        elif is_now(RESTORED_ON):
            self._restore()

    def _restore(self):
        """As the runbook has it: pause the stack, let the publisher finish, restore the table and recover."""
        rate, self.faults.rate = self.faults.rate, 0
        self._run_until(self.clock.now() + 2 * TICK)
        self._invoke(self._publish)
        self._events.clear()
        self._warm.clear()
        self._backup.backup(self.folder.table._db)
        survey = Survey(self.folder.table, self.folder.files, self.clock)
        self.recovery = recover(survey, self.keys, OwnFiles(self.folder.files))
        self.accidents.append(self.clock.now())
        self.faults.rate = rate

    def send(self, body, delay_seconds):
        self._deliver(self.clock.now() + round(delay_seconds), partial(self._receive, Job.from_message(body)))

    def _deliver(self, at, action):
        for _ in range(1 + self.faults.strikes("delivered twice", 30)):
            late = self.random.choice([1, 30, 170, 1000]) if self.faults.strikes("delivered late", 20) else 0
            self._at(at + self.random.uniform(0.02, 0.3) + late, action)

    def _at(self, moment, action):
        heapq.heappush(self._events, (moment, next(self._order), action))

    def _run_until(self, moment):
        while self._events and self._events[0][0] <= moment:
            at, _, action = heapq.heappop(self._events)
            self.clock.time = max(self.clock.time, at)
            action()
        self.clock.time = max(self.clock.time, moment)

    def _stall(self, seconds):
        self._run_until(self.clock.now() + seconds)
        if self.clock.now() > self._deadlines[-1]:
            raise Death

    def _invoke(self, function, *arguments):
        """True unless it failed. Death takes the execution environment with it."""
        self._deadlines.append(self.clock.now() + FUNCTION_TIMEOUT)
        try:
            if not self._warm:
                survey = Survey(self._table, self._files, MachineClock(self.web))
                self._warm.append((survey, Fetcher(survey, extract=read_page)))
            environment = self._warm.pop(self.random.randrange(len(self._warm)))
            function(*environment, *arguments)
            self._warm.append(environment)
        except (StoreError, Death):
            return False
        finally:
            self._deadlines.pop()
        return True

    def _plan(self, survey, fetcher):
        apply_settings(survey, self.settings)
        planner.plan(survey, self._queue)

    def _publish(self, survey, fetcher):
        publish_ledger(survey, self.keys, "simulation.test/ledger", seconds=FUNCTION_TIMEOUT)

    def _receive(self, job):
        if not self._invoke(self._begin, job):
            self._again(job, self.random.choice([1, VISIBILITY_TIMEOUT]))

    def _again(self, job, seconds):
        self._at(self.clock.now() + max(seconds, 0) + self.random.uniform(0.02, 1), partial(self._receive, job))

    def _begin(self, survey, fetcher, job):
        step = fetcher.begin(job)
        if isinstance(step, Later):
            self._again(job, step.at - survey.clock.now())
        elif isinstance(step, Claim):
            seen = len(self.web.exchanges)
            response = self.web.get(step.request)
            end = partial(self._end, job, step, response, self.web.exchanges[seen:])
            self._at(response.ended - self.web.skew if response else self.clock.now(), end)

    def _end(self, job, claim, response, exchanges):
        finished = self._invoke(lambda survey, fetcher: fetcher.finish(claim, response))
        for exchange in exchanges:
            too_late = self.clock.now() > exchange.began + LEASE_AFTER_START - 2
            exchange.lost = not finished or too_late or any(moment > exchange.began for moment in self.accidents)
        if not finished or Fetcher.outlasts(job, claim):
            self._again(job, 0)
