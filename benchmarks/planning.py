"""Planning one tick: on SQLite with a small frontier and a huge one, and as the stack does over very many hosts."""

import contextlib
import io
import math
import os
import statistics
import tempfile
import time
from collections.abc import Sized
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks import harness
from benchmarks.aws_latency import SlowAws
from benchmarks.harness import Row
from surveyor.aws.planner import PlannerFunction
from surveyor.aws.wiring import open_survey
from surveyor.clock import SystemClock
from surveyor.crawler import planner, robots_cache, schedule
from surveyor.crawler.models import Page
from surveyor.crawler.runner import Agenda
from surveyor.crawler.stored_settings import apply_settings
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.entries import Outcome, digest
from surveyor.http import robots, urls
from surveyor.settings import QED_SURVEYOR, validate
from surveyor.store.aws import Aws, side_by_side
from surveyor.store.folder import DataFolder
from surveyor.store.ports import Files, Table
from surveyor.store.sqs import SqsQueue
from tests.store.aws_stores import DUMMY_ACCOUNT

_HOSTS, _TICKS, _PAGES_A_COMMIT = 15, 200, 80
_MANY_HOSTS, _MANY_PAGES = 15_000, 6000


class _Counting:
    """A table that counts the rows read from it."""

    def __init__(self, table: Table) -> None:
        self._table, self.rows = table, 0

    def __getattr__(self, name: str) -> Any:
        def call(*arguments: object, **options: object) -> object:
            result = getattr(self._table, name)(*arguments, **options)
            self.rows += 1 if name == "get" else len(result) if isinstance(result, Sized) else 0
            return result

        return call


class _TickClock(SystemClock):
    ahead = 0.0

    def now(self) -> float:
        return super().now() + self.ahead


class Frontier:
    """A survey of 15 hosts with this many known URLs. No request is made."""

    def __init__(self, table: Table, files: Files, known: int) -> None:
        self._clock, self._counting = _TickClock(), _Counting(table)
        self._survey = survey = Survey(self._counting, files, self._clock)
        seeds = [f"https://docs{number}.example/" for number in range(_HOSTS)]
        apply_settings(survey, validate({"seeds": seeds, "identity": QED_SURVEYOR.model_dump()}))
        planner.tidy(survey)

        def add(numbers: range, txn: Transaction) -> None:
            for n in numbers:
                seed = seeds[n % _HOSTS]
                txn.put_page(Page(f"{seed}page/{n}", 1 + n % 4, seed, time.time(), parent=seed))

        for start in range(_HOSTS, known, _PAGES_A_COMMIT):
            survey.atomically(partial(add, range(start, min(start + _PAGES_A_COMMIT, known))))

    def tick(self) -> tuple[int, float]:
        """The rows read, and the seconds taken, to plan the next tick."""
        self._clock.ahead += self._survey.limits.tick_seconds
        self._counting.rows, began = 0, time.perf_counter()
        tick = planner.plan(self._survey, Agenda(self._clock.now))
        if tick is None or tick.planned != self._survey.limits.pages_per_tick:
            raise RuntimeError(f"the tick was not filled: {tick}")
        return self._counting.rows, time.perf_counter() - began


def _settle_host(seed: str, idle: bool, txn: Transaction) -> None:
    """It has fresh robots rules of its own, and ten pages, which are either new or not yet due."""
    file = robots_cache.rules_file(robots.parse(f"User-agent: *\nDisallow: /{urls.parts(seed).host}/".encode()))
    robots_cache.keep(txn, file)
    origin = txn.host_of(seed).origin(urls.parts(seed).origin)
    origin.rules, origin.read_at, origin.asked_at = file.sha256, txn.now, txn.now
    for page in (txn.page(seed), *(Page(f"{seed}page/{n}", 1, seed, txn.now, parent=seed) for n in range(9))):
        if idle:
            page.ended_at, page.outcome = txn.now, Outcome.NO_TEXT
            page.due_at = schedule.due_at(page, txn.policy.limits)
        txn.put_page(page)


def many_hosts(scratch: Path, *, idle: bool) -> Row:
    """A cold planner function, with the real SDK and adapters."""
    seeds = [f"https://docs.{digest(bytes(number))[:12]}.example/" for number in range(_MANY_HOSTS)]
    limits = {"pages_per_tick": _MANY_PAGES}
    settings = validate({"seeds": seeds, "identity": QED_SURVEYOR.model_dump(), "limits": limits})
    folder = DataFolder(scratch, create=True)
    apply_settings(survey := Survey(folder.table, folder.files, SystemClock()), settings)
    for seed in seeds:
        survey.atomically(partial(_settle_host, seed, idle))
    planner.tidy(survey, math.inf)
    with mock.patch.dict(os.environ, DUMMY_ACCOUNT, clear=True):
        slow = SlowAws(aws := Aws("http://127.0.0.1"), scratch / "survey.db")  # it answers before anything is sent
        began, cpu = time.perf_counter(), time.process_time()
        survey, queue = open_survey(aws, "table", "bucket"), SqsQueue(aws.client("sqs"), "queue")
        with contextlib.redirect_stdout(io.StringIO()):  # its log
            result = PlannerFunction(survey, queue, settings, "benchmark", side_by_side())({}, None)
        seconds, cpu = time.perf_counter() - began, time.process_time() - cpu
    if not result["planned"] == slow.used["jobs"] == (0 if idle else _MANY_PAGES):
        raise RuntimeError(f"{result}, with {slow.used['jobs']} jobs sent")
    waits = f"{slow.used['requests']:,} requests that wait {slow.used['seconds']:.0f} s in all"
    what = f"A tick of {result['planned']:,} pages over {_MANY_HOSTS:,} hosts, with AWS's latencies"
    return what, "170 s", f"{seconds:.0f} s; {cpu:.0f} s of CPU; {waits}"


def measure(shared: Path) -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        return [_many_urls(), *(many_hosts(Path(scratch, str(idle)), idle=idle) for idle in (False, True))]


def _many_urls() -> Row:
    with tempfile.TemporaryDirectory() as scratch:
        folders = {known: DataFolder(Path(scratch, str(known)), create=True) for known in (1000, 1_000_000)}
        frontiers = [Frontier(folder.table, folder.files, known) for known, folder in folders.items()]
        small, large = zip(*([frontier.tick() for frontier in frontiers] for _ in range(_TICKS)), strict=True)
    rows = [max(rows for rows, _ in ticks) for ticks in (small, large)]
    times = [statistics.median(seconds for _, seconds in ticks) * 1000 for ticks in (small, large)]
    measured = f"{rows[0]} and {rows[1]} rows; {times[1] / times[0]:.2f} times ({times[0]:.1f} and {times[1]:.1f} ms)"
    return "Planning a tick with 1,000 and 1,000,000 known URLs", "the same reads; 1.5 times", measured


if __name__ == "__main__":
    harness.show(measure(Path()))
