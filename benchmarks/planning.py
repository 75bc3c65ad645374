"""Planning one tick on SQLite, with a small frontier and a huge one."""

import statistics
import tempfile
import time
from collections.abc import Sized
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks import harness
from benchmarks.harness import Row
from surveyor.clock import SystemClock
from surveyor.crawler import planner
from surveyor.crawler.models import Page
from surveyor.crawler.runner import Agenda
from surveyor.crawler.stored_settings import apply_settings
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.settings import QED_SURVEYOR, validate
from surveyor.store.folder import DataFolder
from surveyor.store.ports import Files, Table

_HOSTS, _TICKS, _PAGES_A_COMMIT = 15, 200, 80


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


def measure(shared: Path) -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folders = {known: DataFolder(Path(scratch, str(known)), create=True) for known in (1000, 1_000_000)}
        frontiers = [Frontier(folder.table, folder.files, known) for known, folder in folders.items()]
        small, large = zip(*([frontier.tick() for frontier in frontiers] for _ in range(_TICKS)), strict=True)
    rows = [max(rows for rows, _ in ticks) for ticks in (small, large)]
    times = [statistics.median(seconds for _, seconds in ticks) * 1000 for ticks in (small, large)]
    measured = f"{rows[0]} and {rows[1]} rows; {times[1] / times[0]:.2f} times ({times[0]:.1f} and {times[1]:.1f} ms)"
    return [("Planning a tick with 1,000 and 1,000,000 known URLs", "the same reads; 1.5 times", measured)]


if __name__ == "__main__":
    harness.show(measure(Path()))
