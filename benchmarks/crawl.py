"""`surveyor crawl` as a whole process on loopback: against Scrapy, revisits, coverage, many hosts, and memory."""

import json
import random
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from benchmarks import harness
from benchmarks.harness import MANUALS, OTHERS, REFERENCES, Cost, Pages, Row, Site

_PEER = Path(__file__).with_name("scrapy_peer.py")
# Scrapy spends minutes on the links of rustdoc's largest pages, so that site is left out.
_COMPARED_REFERENCES = {name: site for name, site in REFERENCES.items() if name != "rust-doc"}
_WORDS = ["".join(letters) for letters in product("aeinrstl", repeat=4)]
_IN_A_FORTNIGHT = """
import time
now = time.time
time.time = lambda: now() + 15 * 86400
from surveyor.cli.app import main
main()
"""


@contextmanager
def _sites(sites: list[Pages], *, etags: bool = False) -> Iterator[tuple[Path, list[str]]]:
    with ExitStack() as stack:
        addresses = (f"127.9.{number // 250}.{number % 250 + 1}" for number in range(len(sites)))
        seeds = [stack.enter_context(harness.served(*site, etags=etags)) for site in zip(sites, addresses, strict=True)]
        yield Path(stack.enter_context(tempfile.TemporaryDirectory())), seeds


def _crawl_whole(data: Path, seeds: list[str]) -> Cost:
    return harness.surveyor("crawl", *seeds, "--cooldown", 0, "--data", data)


def _pages_read(data: Path) -> int:
    return int(json.loads(harness.surveyor("status", "--json", "--data", data).output)["read"])


def _endless(path: str) -> bytes | None:
    """A tree of short pages, each with ten below it."""
    if not (path[1:] or "0").isdigit():
        return None
    number = int(path[1:] or 0)
    links = "".join(f'<li><a href="/{number * 10 + n}">Part {n}</a>' for n in range(1, 11))
    words = " ".join(random.Random(number).choices(_WORDS, k=300))  # new text, or the tree would spend its budget
    return f"<main><h1>Page {number}</h1><p>{words}</p><ul>{links}</ul></main>".encode()


class _Turn(NamedTuple):
    """Seconds of CPU on one site."""

    crawl: float
    search: float  # the first, which builds the index
    peer: float  # for as many pages as we read
    wall: float  # ours over the peer's


def _beside_scrapy(site: Site, scratch: Path) -> _Turn:
    with harness.served(harness.folder_pages(site.root), "127.9.0.1") as root:
        data, seed = scratch / "data", root + site.front
        crawl, search = _crawl_whole(data, [seed]), harness.surveyor("search", "index", "--data", data)
        peer = harness.run([sys.executable, _PEER, scratch / "peer", seed])
    harness.surveyor("audit", data)
    return _Turn(crawl.cpu, search.cpu, peer.cpu * _pages_read(data) / int(peer.output), crawl.wall / peer.wall)


def against_scrapy(kind: str, sites: dict[str, Site], target: str, scratch: Path) -> Iterator[Row]:
    """The median is given too, since Scrapy is very slow on a few pages with thousands of links."""
    turns = {name: _beside_scrapy(site, scratch / name) for name, site in sites.items()}
    ratios = {name: turn.peer / turn.crawl for name, turn in turns.items()}
    for name, ratio in ratios.items():
        yield f"Pages per CPU-second, over Scrapy with Resiliparse: {name}", "", f"{ratio:.2f} times"
    crawl, search, peer, _ = map(sum, zip(*turns.values(), strict=True))
    yield f"The median of {kind}", target, f"{statistics.median(ratios.values()):.2f} times"
    yield f"The {kind} in sum", target, f"{peer / crawl:.2f} times"
    yield "The same, with a first search after each crawl", "", f"{peer / (crawl + search):.2f} times"
    yield "Wall time over Scrapy's, the median", "", f"{statistics.median(turn.wall for turn in turns.values()):.2f}"


def comparison() -> Iterator[Row]:
    """Nothing is deleted until the end: just after many files are, making one costs the kernel more."""
    with tempfile.TemporaryDirectory() as scratch:
        yield from against_scrapy("manuals", MANUALS, "3 times", Path(scratch))
        yield from against_scrapy("API references", _COMPARED_REFERENCES, "2.5 times", Path(scratch))


def revisits() -> Iterator[Row]:
    for etags, target in ((True, "0.2"), (False, "0.5")):
        with _sites([harness.folder_pages(site.root) for site in MANUALS.values()], etags=etags) as (scratch, seeds):
            first = _crawl_whole(scratch / "data", seeds)
            again = harness.run([sys.executable, "-c", _IN_A_FORTNIGHT, "crawl", "--data", scratch / "data"])
            if f"{_pages_read(scratch / 'data'):,} unchanged" not in again.output:
                raise RuntimeError(f"not every page was revisited: {again.output}")
        what = f"A fortnight's revisit {'with' if etags else 'without'} ETags, over the first crawl's CPU"
        yield what, target, f"{again.cpu / first.cpu:.2f}"


def coverage() -> Iterator[Row]:
    """Scrapy, with no limit on links or depth, tells which pages are linked."""

    def noting(pages: Pages, asked: set[str], path: str) -> bytes | None:
        if body := pages(path):
            asked.add(path.partition("?")[0])
        return body

    for name, (root, front) in (MANUALS | REFERENCES | OTHERS).items():
        asked: set[str] = set()
        with _sites([partial(noting, harness.folder_pages(root), asked)]) as (scratch, [address]):
            seeds = [address + front]
            _crawl_whole(scratch / "data", seeds)
            harness.surveyor("audit", scratch / "data")
            ours = set(asked)
            harness.run([sys.executable, _PEER, scratch / "peer", *seeds])
            measured = f"{len(ours):,} of {len(asked):,} requested, and {_pages_read(scratch / 'data'):,} have a text"
        yield f"Linked pages of {name}", "all", measured


def full_sidebars(sizes: tuple[int, ...] = (750, 1500)) -> Iterator[Row]:
    """Every page links to every other, so the site's own HTML grows with the square of its pages."""
    measured = []
    for size in sizes:
        sidebar = "<nav>" + "".join(f'<a href="/{n}">Part {n}</a>' for n in range(1, size)) + "</nav>"

        def page(path: str, sidebar: bytes = sidebar.encode()) -> bytes | None:
            return (body := _endless(path)) and sidebar + body.partition(b"<ul>")[0]

        with _sites([page]) as (scratch, seeds):
            cost = _crawl_whole(scratch / "data", seeds)
            harness.surveyor("audit", scratch / "data")
            stored = sum(file.stat().st_size for file in (scratch / "data").rglob("*") if file.is_file())
            measured.append(f"{_pages_read(scratch / 'data'):,} pages: {stored / 1e6:.1f} MB, {cost.cpu:.1f} s of CPU")
    yield "A site whose sidebar lists every page", "in step with the pages", "; ".join(measured)


def many_hosts(hosts: int = 200, pages_each: int = 20) -> Iterator[Row]:
    """The rate is what the sites see, between the first page and the last."""
    times: list[float] = []

    def timed(path: str) -> bytes | None:
        if page := _endless(path):
            times.append(time.monotonic())
        return page

    with _sites([timed] * hosts) as (scratch, seeds):
        harness.crawl(scratch / "data", seeds, "--pages", hosts * pages_each, cooldown_seconds=1)
    # Each host's first page waits for no earlier page, so the clock starts once they have all come.
    rate = (len(times) - hosts) / (times[-1] - times[hosts - 1])
    yield f"{hosts} hosts at a 1 s cooldown, of the rate that allows", "90%", f"{rate / hosts:.1%}"


def memory(sizes: tuple[int, ...] = (3000, 30_000)) -> Iterator[Row]:
    with _sites([_endless] * 4) as (scratch, seeds):
        peaks = [harness.crawl(scratch / str(n), seeds, "--pages", n, max_depth=100).megabytes for n in sizes]
        read = [_pages_read(scratch / str(n)) for n in sizes]
    measured = ", ".join(f"{peak:.0f} MB at {pages:,} pages" for pages, peak in zip(read, peaks, strict=True))
    yield "Crawl memory", "flat, under 200 MB", measured


def measure(shared: Path) -> list[Row]:
    return [*comparison(), *revisits(), *coverage(), *full_sidebars(), *many_hosts(), *memory()]


if __name__ == "__main__":
    harness.show(measure(Path()))
