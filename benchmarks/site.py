"""What the public site costs to keep up and to look at: `python -m benchmarks.site [PAGES...]`. Needs Chromium."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import Browser, sync_playwright

from benchmarks import harness, synthetic
from benchmarks.harness import Row
from surveyor.crawler.survey import Survey
from surveyor.ledger.reader import OwnLog
from surveyor.local import LocalHome
from surveyor.site.publisher import publish_site
from surveyor.store.folder import Folder
from surveyor.tlog.checkpoint import CHECKPOINT_KEY
from surveyor.tlog.tiles import WIDTH
from tests.support.surveys import serving

_SIZES = (1000, 100_000)
_PAGES_A_TICK, _TICKS_A_DAY = 6, 480
_OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*"]
_TRANSFERS = (
    """() => performance.getEntries().filter((each) => "transferSize" in each).map((each) => each.transferSize)"""
)


class _Replay(Folder):
    """A public folder whose ledger seems to have only `size` entries yet, and which notes the size of each write."""

    def __init__(self, data: Path, origin: str) -> None:
        super().__init__(data / "public", data / "scratch")
        self.origin, self.size = origin, 0
        self.written: list[int] = []

    def get(self, key: str) -> bytes | None:
        return f"{self.origin}\n{self.size}\n".encode() if key == CHECKPOINT_KEY else super().get(key)

    def put(self, key: str, data: bytes) -> None:
        self.written.append(len(data))
        super().put(key, data)


def _publishing(data: Path, pages: int) -> Iterator[Row]:
    real = LocalHome(data).survey
    files = _Replay(data, OwnLog(real.files).origin)
    survey = Survey(real.table, files, real.clock)

    def publish(size: int) -> tuple[float, list[int]]:
        files.size, files.written, began = size, [], time.process_time()
        publish_site(survey)
        return time.process_time() - began, files.written

    end = OwnLog(real.files).size // WIDTH * WIDTH  # only full bundles can stand in for the partial ones of the time
    start = max(end - _PAGES_A_TICK * _TICKS_A_DAY, end // 2)
    publish(0)
    # As a local crawl does it: about every two seconds, at three milliseconds a page.
    cpu = sum(publish(min(size, start))[0] for size in range(700, start + 700, 700))
    yield f"Site, CPU a page in a local crawl, {pages:,} pages", "0.1 ms", f"{cpu / start * 1000:.3f} ms"
    ticks = [publish(size) for size in range(start + _PAGES_A_TICK, end, _PAGES_A_TICK)]
    objects = [len(written) for _, written in ticks]
    kilobytes = sum(sum(written) for _, written in ticks) / len(ticks) / 1000
    milliseconds = sum(cpu for cpu, _ in ticks) / len(ticks) * 1000
    mean = f"{sum(objects) / len(ticks):.2f} objects (at most {max(objects)})"
    yield (
        f"Site, written a tick, {pages:,} pages",
        "3 objects",
        f"{mean}, {kilobytes:.0f} kB, {milliseconds:.0f} ms CPU",
    )
    publish_site(real)


def _withdrawing(data: Path, pages: int) -> Iterator[Row]:
    """The whole command, with its start and its publication. The slowest of three."""

    def clocks() -> tuple[float, float]:
        return time.perf_counter(), os.times().children_user + os.times().children_system

    times = []
    for number in range(11, 14):
        argv = [sys.executable, "-m", "surveyor", "withdraw", synthetic.page_url(0, number), "--data", str(data)]
        began = clocks()
        said = subprocess.run(argv, check=True, capture_output=True, text=True).stdout
        times.append([end - start for start, end in zip(began, clocks(), strict=True)])
        if not said.startswith("Withdrew 1 page"):
            raise RuntimeError(said)
    seconds, cpu = map(max, zip(*times, strict=True))
    yield f"`withdraw` of one page, {pages:,} pages", "1 s", f"{seconds:.2f} s, {cpu:.2f} s of CPU"


def _showing(browser: Browser, root: str, pages: int) -> Iterator[Row]:
    """With an empty cache, until the last thing that the page draws is there."""
    url = synthetic.page_url(0, 7)
    for name, address, last in (
        ("plate", "index.html", ".checks .good"),
        ("changes", "changes.html", "tbody tr"),
        ("host", f"host.html?{urlencode({'name': url})}", "#requests table"),
        ("look-up", f"page.html?{urlencode({'url': url})}", ".checks .good"),
        ("graph", "graph.html", "#depths table"),
        ("manual", "manual", "#verify button"),
    ):
        tab = browser.new_page()
        tab.add_init_script("performance.setResourceTimingBufferSize(10000)")
        tab.goto(root + address, wait_until="commit")
        shown = tab.wait_for_function(
            "last => document.querySelector(last) && performance.now()", arg=last
        ).json_value()
        sizes = tab.evaluate(_TRANSFERS)
        tab.close()
        yield (
            f"Site, showing the {name}, {pages:,} pages",
            "",
            f"{len(sizes)} requests, {sum(sizes) / 1000:,.0f} kB, {shown:,.0f} ms",
        )


def measure(shared: Path, sizes: Sequence[int] = _SIZES) -> list[Row]:
    if (chromium := shutil.which("chromium") or shutil.which("google-chrome")) is None:
        raise RuntimeError("there is no Chromium on PATH")
    rows: list[Row] = []
    for pages in sizes:
        with tempfile.TemporaryDirectory() as scratch:
            synthetic.build(data := Path(scratch), pages)
            rows += _publishing(data, pages)
            rows += _withdrawing(data, pages)
            with serving(data / "public", 0) as root, sync_playwright() as playwright:
                rows += _showing(playwright.chromium.launch(executable_path=chromium, args=_OFFLINE), root, pages)
    return rows


if __name__ == "__main__":
    harness.show(measure(Path(), [int(size) for size in sys.argv[1:]] or _SIZES))
