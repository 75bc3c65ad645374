"""How soon an edit is read, and at what cost: 1,000 pages, 1% of them edited a day, for 30 days of a made-up clock."""

import random
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from benchmarks import harness
from benchmarks.harness import Row
from surveyor import open_data
from surveyor.clock import DAY, HOUR, rfc3339
from surveyor.crawler.runner import Runner, Watcher
from surveyor.crawler.stored_settings import apply_settings
from surveyor.http.client import HttpClient
from surveyor.local import LocalHome
from surveyor.settings import validate, whole_site
from tests.support.surveys import JumpingClock

_PAGES, _DAYS, _EDITS_A_DAY = 1000, 30, 10


class _Docs:
    def __init__(self, clock: JumpingClock, *, always_now: bool) -> None:
        self._clock, self._always_now = clock, always_now
        self.root = ""
        self.edited = {f"/page-{number}": clock.now() - DAY for number in range(_PAGES)}
        self.unread: dict[str, list[float]] = {}  # the times of edits that no request has seen
        self.seen: set[str] = set()  # pages with an edit that one has
        self.delays: list[float] = []
        self.requests = 0

    def edit(self, path: str) -> None:
        self.edited[path] = self._clock.now()
        self.unread.setdefault(path, []).append(self._clock.now())

    def answer(self, path: str) -> bytes | None:
        now = self._clock.now()
        self.requests += 1
        if path == "/sitemap.xml":
            dates = {page: rfc3339(now if self._always_now else at) for page, at in self.edited.items()}
            items = (f"<url><loc>{self.root}{page}</loc><lastmod>{at}</lastmod></url>" for page, at in dates.items())
            return f"<urlset>{''.join(items)}</urlset>".encode()
        if path != "/" and path not in self.edited:
            return None
        for at in self.unread.pop(path, ()):
            self.delays.append(now - at)
            self.seen.add(path)
        chance = random.Random(f"{path} {self.edited.get(path)}")
        words = " ".join("".join(chance.choices("abcdefgh", k=6)) for _ in range(200))
        return f"<main><h1>{path}</h1><p>{words}</main>".encode()


class Month(NamedTuple):
    median_days: float  # an edit that was never read counts as the longest wait
    requests: int  # after the first crawl
    wrong: int  # pages whose edit was read and not reported, or that were reported and not edited


def month(*, follow_lastmod: bool, always_now: bool = False) -> Month:
    """`crawl` is run each hour."""
    clock, chance = JumpingClock(), random.Random(0)
    docs = _Docs(clock, always_now=always_now)
    with (
        tempfile.TemporaryDirectory() as data,
        harness.served(docs.answer, "127.9.0.1") as root,
        closing(HttpClient(clock)) as client,
    ):
        docs.root, home = root.rstrip("/"), LocalHome(Path(data), create=True, clock=clock)
        apply_settings(home.survey, validate(whole_site([root]) | {"follow_lastmod": follow_lastmod}))

        def crawl() -> None:
            Runner(home.survey, client, lambda: None, Watcher()).run()

        crawl()
        began, docs.requests = clock.now() + 1, 0
        edits = [began + chance.uniform(0, _DAYS * DAY) for _ in range(_DAYS * _EDITS_A_DAY)]
        hours = [began + hour * HOUR for hour in range(_DAYS * 24 + 1)]
        for at, is_edit in sorted([(at, True) for at in edits] + [(at, False) for at in hours]):
            clock.sleep(at - clock.now())
            docs.edit(chance.choice(list(docs.edited))) if is_edit else crawl()
        home.publish()
        with open_data(data) as corpus:
            reported = {change.url.removeprefix(docs.root) for change in corpus.changes(rfc3339(began))}
        harness.surveyor("audit", data)
    delays = docs.delays + [float("inf") for times in docs.unread.values() for _ in times]
    return Month(statistics.median(delays) / DAY, docs.requests, len(reported ^ docs.seen))


def measure(shared: Path) -> Iterator[Row]:
    plain, truthful, lying = (
        month(follow_lastmod=False),
        month(follow_lastmod=True),
        month(follow_lastmod=True, always_now=True),
    )
    waits = f"{truthful.median_days:.2f} days, against {plain.median_days:.1f} with plain revisits"
    yield "Median time from an edit to its reading", "under a day", waits
    for what, target, run in (("a truthful sitemap", "1.2", truthful), ('one that always says "now"', "1.5", lying)):
        measured = f"{run.requests / plain.requests:.2f} ({run.requests:,} against {plain.requests:,})"
        yield f"Requests with {what}, over those of plain revisits", target, measured
    yield (
        "Changes that were reported wrongly, or read and not reported",
        "0",
        str(plain.wrong + truthful.wrong + lying.wrong),
    )


if __name__ == "__main__":
    harness.show(measure(Path()))
