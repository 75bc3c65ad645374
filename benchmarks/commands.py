"""The operator's commands as whole processes, on a small survey and a large one."""

import statistics
import tempfile
import time
import timeit
from pathlib import Path

from benchmarks import harness, synthetic
from benchmarks.harness import Row
from surveyor import operate
from surveyor.configure import Options

_SIZES = (1000, 100_000)


def _seconds(*arguments: object, rounds: int = 5) -> float:
    return statistics.median(harness.surveyor(*arguments).wall for _ in range(rounds))


def _before_a_request(data: Path) -> list[float]:
    """CPU seconds to queue one page for a refresh, to add a site, and to queue every page. No request is made."""
    survey = operate.resume(data).survey
    steps = (
        lambda: operate.ask_for(operate.resume(data).survey, [synthetic.page_url(0, 50)], print),
        lambda: operate.start(data, Options(["http://localhost:1/docs/"]), print),
        lambda: operate.ask_for(survey, [], print),
    )
    return [timeit.timeit(step, timer=time.process_time, number=1) for step in steps]


def measure(shared: Path) -> list[Row]:
    rows = [("`surveyor --help`", "200 ms", f"{_seconds('--help', rounds=11) * 1000:.0f} ms")]
    commands = {"status": (), "why": (synthetic.page_url(0, 50),), "log": ("--json",)}
    with tempfile.TemporaryDirectory() as scratch:
        for size in _SIZES:
            synthetic.build(Path(scratch, str(size)), size)
        for name, arguments in commands.items():
            small, large = (_seconds(name, *arguments, "--data", Path(scratch, str(size))) for size in _SIZES)
            target = "in step with the visits" if name == "log" else "flat"
            rows.append((f"`{name}` at 1,000 and 100,000 pages", target, f"{small:.2f} and {large:.2f} s"))
        queued = zip(*(_before_a_request(Path(scratch, str(size))) for size in _SIZES), strict=True)
        for what, (small, large) in zip(("`refresh URL`", "Adding a site", "`refresh`"), queued, strict=True):
            rows.append((f"{what}, until its first request", "", f"{small:.3f} and {large:.3f} s"))
    return rows


if __name__ == "__main__":
    harness.show(measure(Path()))
