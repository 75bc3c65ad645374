"""How long an agent waits from `add_site` to a right answer, on Python's docs at the default pace.

python -m benchmarks.agent SHARED [--every N] [--unsteered]

Each question gets an empty folder. The agent asks at once and then every five seconds, until a right page is among the
first three hits. Work takes its real time. Only the waits in which nobody has anything to do are skipped.
"""

import argparse
import json
import math
import statistics
import tempfile
import threading
import time
from pathlib import Path

from benchmarks import harness
from benchmarks.harness import Row
from surveyor.mcp_server.crawling import Crawling, Permission
from surveyor.mcp_server.tools import CrawlTools, Tools

_ASKS_EVERY_SECONDS, _GIVES_UP_SECONDS = 5, 120
_RESPONSE_SECONDS = 0.05  # the server's, as if it were far away


class SkippingClock:
    """Real time, less the spells in which both the agent, which is the thread that made it, and the crawl sleep."""

    def __init__(self) -> None:
        self._agent, self._wakes_at, self._skipped = threading.current_thread(), 0.0, 0.0

    def now(self) -> float:
        return time.time() + self._skipped

    def sleep(self, seconds: float) -> None:
        until = self.now() + seconds
        is_agent = threading.current_thread() is self._agent
        if is_agent:
            self._wakes_at = until
        while self.now() < until:
            if not is_agent:
                self._skipped += max(min(until, self._wakes_at) - self.now(), 0)
            if self.now() < until:
                time.sleep(0.002)


def seconds_to_answer(root: Path, query: str, right: list[str], *, steered: bool) -> float:
    clock, files = SkippingClock(), harness.folder_pages(root)

    def pages(path: str) -> bytes | None:
        clock.sleep(_RESPONSE_SECONDS)
        return files(path)

    with (
        harness.served(pages, "127.0.0.1") as url,
        tempfile.TemporaryDirectory() as folder,
        Crawling(Path(folder), Permission(1, private_hosts=[url]), clock) as crawling,
    ):
        tools, began = Tools(Path(folder), crawling=crawling if steered else None), clock.now()
        CrawlTools(tools, crawling).add_site(url)
        while clock.now() - began < _GIVES_UP_SECONDS:
            if any(hit["url"].removeprefix(url[:-1]) in right for hit in tools.search(query, limit=3)["hits"]):
                return clock.now() - began
            clock.sleep(_ASKS_EVERY_SECONDS)
    return math.inf


def measure(shared: Path, every: int = 1, *, steered: bool = True) -> list[Row]:
    rows = map(json.loads, (shared / "search/queries.jsonl").read_text().splitlines())
    questions = [row for row in rows if (row["site"], row["kind"]) == ("python", "question")][::every]
    times = [
        seconds_to_answer(harness.DEBIAN_DOCS[0], row["query"], row["pages"], steered=steered) for row in questions
    ]
    within = (f"{sum(each <= limit for each in times)} within {limit} s" for limit in (30, 60, _GIVES_UP_SECONDS))
    median = statistics.median(times)
    said = f"{median:.0f} s" if median < math.inf else f"over {_GIVES_UP_SECONDS} s"
    return [
        (f"From `add_site` to a right answer, median of {len(times)} questions", "60 s", f"{said}; {', '.join(within)}")
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take only every Nth question")
    parser.add_argument("--unsteered", action="store_true", help="leave the order of pages as it is, for comparison")
    options = parser.parse_args()
    harness.show(measure(options.shared, options.every, steered=not options.unsteered))
