"""Results, messages and progress, on a terminal or a pipe. Text from the web never reaches either as control codes."""

import json
import math
import re
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from datetime import datetime
from typing import Any

from surveyor.clock import DAY, rfc3339, span

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def inert(text: str) -> str:
    """The text with escapes and direction overrides spelt out. Tabs and newlines stay."""
    return _CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def say(line: str = "") -> None:
    """A result, on stdout."""
    print(inert(line))


def say_json(value: Mapping[str, object]) -> None:
    """One object on one line of stdout. It is ASCII, so no reader finds a line break inside it."""
    print(json.dumps(value))


def note(line: str = "") -> None:
    """Progress or advice, on stderr."""
    print(inert(line), file=sys.stderr, flush=True)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def when(moment: float, now: float) -> str:
    """A local time, and how far off it is."""
    if math.isinf(moment):
        return "never"
    local = datetime.fromtimestamp(moment).astimezone()
    stamp = local.strftime("%H:%M:%S" if abs(moment - now) < DAY / 2 else "%Y-%m-%d %H:%M")
    return f"{stamp} (in {span(moment - now)})" if moment >= now else f"{stamp} ({span(now - moment)} ago)"


def stamped(report: Mapping[str, Any]) -> dict[str, Any]:
    """A report for --json: its times, at any depth, in RFC 3339."""

    def plain(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [stamped(item) if isinstance(item, dict) else item for item in value]
        return rfc3339(value) if value is not None and name.endswith(("_at", "_until", "_before")) else value

    return {name: plain(name, value) for name, value in report.items()}


def visit_line(visit: Mapping[str, Any]) -> str:
    tail = visit["sha256"][:12] if visit["sha256"] else visit["reason"]
    return f"{visit['outcome']:<15} {visit['status'] or '-':>3}  {visit['url']}" + (f"  {tail}" if tail else "")


_REDRAW_SECONDS = 0.2
_LINE_SECONDS = 5


@contextmanager
def stages() -> Iterator[Callable[[str, int, int], None]]:
    """Takes what is being done, how much of it is, and of how much.

    A bar on a terminal; elsewhere, a line now and then. Work that is soon over shows neither.
    """
    terminal = sys.stderr.isatty()
    interval = _REDRAW_SECONDS if terminal else _LINE_SECONDS
    due, draw = time.monotonic() + interval, None
    with ExitStack() as stack:

        def advance(doing: str, done: int, total: int) -> None:
            nonlocal due, draw
            if (now := time.monotonic()) < due:
                return
            due = now + interval
            if terminal:
                draw = draw or stack.enter_context(_bar())
                draw(doing, done, total)
            else:
                note(f"{doing}: {done:,} of {total:,}")

        yield advance


@contextmanager
def _bar() -> Iterator[Callable[[str, int, int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("")
        yield lambda doing, done, total: bar.update(task, description=doing, completed=done, total=total)
