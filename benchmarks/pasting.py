"""A pasted address, at the default pace on an injected clock: how much of the manual is read, and how soon.

Usage: python -m benchmarks.pasting SHARED_FOLDER [PACKAGE...]
Each site is served below /manual/, and answers in 100 ms of that clock.
"""

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from benchmarks import harness
from benchmarks.harness import MANUALS, OTHERS, REFERENCES, Pages, Row, Site
from surveyor import operate
from surveyor.configure import Options
from surveyor.crawler import order
from surveyor.crawler.models import Tier
from surveyor.crawler.runner import Runner, Watcher
from surveyor.entries import Visit
from surveyor.http.client import HttpClient
from tests.support.surveys import JumpingClock

_STARTS = 5
_ANSWER_SECONDS = 0.1
_QUERIES = {"python3.11-doc": "python", "postgresql-doc-15": "postgres"}


class Reading(NamedTuple):
    requests: list[str]  # paths, in order
    read: set[str]  # the files that gave a text
    broken: int  # requests for links that lead nowhere
    seconds: float


class _Visits(Watcher):
    def __init__(self) -> None:
        super().__init__()
        self.all: list[Visit] = []

    def visited(self, visit: Visit) -> None:
        self.all.append(visit)


def _file(address: str) -> str:
    path = "/" + address.partition("/manual/")[2].partition("?")[0]
    return f"{path}index.html" if path.endswith("/") else path


@contextmanager
def _below_manual(pages: Pages, asked: list[str], clock: JumpingClock) -> Iterator[str]:
    def page(path: str) -> bytes | None:
        asked.append(path)
        clock.sleep(_ANSWER_SECONDS)
        return pages(path.removeprefix("/manual")) if path.startswith("/manual/") else None

    with harness.served(page, "127.9.0.1") as root:
        yield f"{root}manual/"


def paste(pages: Pages, start: str) -> Reading:
    """Nothing is published, since that takes no time on this clock."""
    clock, asked, visits = JumpingClock(), list[str](), _Visits()
    began = clock.now()
    with tempfile.TemporaryDirectory() as data, _below_manual(pages, asked, clock) as root:
        home = operate.start(Path(data), Options([root + start.lstrip("/")]), print, clock=clock)
        with closing(HttpClient(clock)) as client:
            Runner(home.survey, client, lambda: None, visits).run()
    read = {_file(visit.url) for visit in visits.all if visit.sha256}
    return Reading(asked, read, sum(visit.status == 404 for visit in visits.all), clock.now() - began)


def from_any_start(name: str, site: Site) -> Row:
    """The manual is what its front page leads to."""
    pages = harness.folder_pages(site.root)
    front = paste(pages, site.front)
    inner = [paste(pages, start) for start in random.Random(0).sample(sorted(front.read), _STARTS)]
    shares = " ".join(f"{len(each.read & front.read) / len(front.read):.1%}" for each in inner)
    requests = sum(len(each.requests) - each.broken for each in (front, *inner))
    waste = 1 - sum(len(each.read) for each in (front, *inner)) / requests
    measured = f"{len(front.read):,} pages in {front.seconds / 60:.1f} min; {shares}; {waste:.1%}"
    return f"{name}: from the front; share from five inner pages; requests that gave no page", "99%; 5%", measured


def half_the_answers(name: str, shared: Path) -> Row:
    """Beside plain breadth-first order, in which every link is of one tier."""
    queries = map(json.loads, (shared / "search" / "queries.jsonl").read_text().splitlines())
    right = {page for query in queries if query["site"] == _QUERIES[name] for page in query["pages"]}

    def requests_needed() -> int:
        paths = list(map(_file, paste(harness.folder_pages(MANUALS[name].root), "").requests))
        return int(statistics.median_high(paths.index(page) + 1 for page in right))

    ours = requests_needed()
    with mock.patch.object(order, "tiers", lambda seed, parent, links: [Tier.LINKED] * len(links)):
        plain = requests_needed()
    what = f"{name}: requests before half the right pages are held, over breadth-first order"
    return what, "under 1", f"{ours / plain:.2f} ({ours} against {plain})"


def five_hundred_pages() -> Row:
    menu = "".join(f'<a href="/manual/{number}.html">Part {number}</a>' for number in range(1, 500))

    def page(path: str) -> bytes | None:
        words = " ".join("".join(random.Random(f"{path}{n}").choices("abcdefgh", k=6)) for n in range(200))
        return None if path.endswith(".xml") else f"<nav>{menu}</nav><main><h1>A part</h1><p>{words}</main>".encode()

    reading = paste(page, "")
    return "A site of 500 pages", "10 minutes", f"{len(reading.read)} pages in {reading.seconds / 60:.1f} minutes"


def first_answer() -> Row:
    """In real time, from starting `surveyor crawl` to the end of the first `surveyor search` that finds the page."""
    command = [sys.executable, "-m", "surveyor"]
    pages = harness.folder_pages(MANUALS["python3.11-doc"].root)
    with tempfile.TemporaryDirectory() as data, harness.served(pages, "127.9.0.1") as root:
        began = time.perf_counter()
        argv = [*command, "crawl", f"{root}library/json.html", "--data", data]
        with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as crawl:
            next(line for line in crawl.stderr or () if line.startswith("Search already works"))
            search = [*command, "search", "json.dumps", "--data", data]
            while "json.html" not in subprocess.run(search, capture_output=True, text=True).stdout:
                if crawl.poll() is not None:
                    raise RuntimeError("the crawl ended before its first page was found")
            seconds = time.perf_counter() - began
            crawl.terminate()
    return "The first page is searchable, in real time", "5 s", f"{seconds:.1f} s"


def measure(shared: Path, names: tuple[str, ...] = ()) -> Iterator[Row]:
    if not names:
        yield from (first_answer(), five_hundred_pages())
    for name, site in (MANUALS | REFERENCES | OTHERS).items():
        if site.root.is_dir() and (name in names or not names):
            yield from_any_start(name, site)
            if name in _QUERIES:
                yield half_the_answers(name, shared)


if __name__ == "__main__":
    harness.show(measure(Path(sys.argv[1]), tuple(sys.argv[2:])))
