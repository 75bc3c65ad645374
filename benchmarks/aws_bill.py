"""A month's bill at list prices with no free tier, from a whole survey of real sites at the default limits.

The three functions run in this process against a deployed stack's table and bucket, on a clock that jumps. The survey
runs to its end, so that finding pages is paid for as well as reading them. It then runs on with nothing to read, and a
fortnight later revisits every page. The sites send no ETags, so those revisits are in full.
"""

import contextlib
import heapq
import io
import itertools
import logging
import math
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.aws_meter import Meter, item_size
from benchmarks.harness import Row
from surveyor.aws import sizing
from surveyor.aws.fetcher import FetcherFunction
from surveyor.aws.planner import PlannerFunction
from surveyor.aws.publisher import PublisherFunction
from surveyor.clock import DAY
from surveyor.http.client import HttpClient
from surveyor.http.messages import Request, Response
from surveyor.settings import Limits, load
from surveyor.store.ssm import KeyParameter
from tests.aws.lambda_events import context, sqs_event
from tests.stack.emulator import Stack
from tests.store.aws_stores import ROOT
from tests.support.surveys import JumpingClock

MONTH, PAGES = 30 * DAY, 86_400
PRICES = {  # dollars for one
    "Lambda": {"GB-seconds": 0.0000133334, "invocations": 0.2e-6},
    "DynamoDB": {"write units": 0.625e-6, "read units": 0.125e-6, "table GB": 0.25 + 0.20},  # and its backup
    "S3": {"s3 put": 5e-6, "s3 get": 0.4e-6, "bucket GB": 0.023},
    "SQS": {"sqs": 0.4e-6},
    "CloudWatch": {"alarms": 0.10, "log GB": 0.50 + 0.03},
}

# What no emulator can tell is assumed.
_WAIT_SECONDS = {"dynamodb": 0.008, "sqs": 0.015, "s3": 0.04, "ssm": 0.04, "site": 0.5, "reconnects": 0.005}
_IDLE_SECONDS = {"dynamodb": 60, "sqs": 60, "ssm": 60, "s3": 5, "site": 0}  # after which a connection is closed
_SURFACE_PAGES = 5000  # on the shipped surface, which has never been crawled
_WHOLE_CORE_MB = 1769
_IDLE_POLLS = 5 * MONTH / 20  # five pollers, each waiting 20 s at a time
_PLATFORM_LOG_BYTES = 400  # START, END and REPORT
_WARM_TICKS = 40  # before Lambda replaces an environment, and its caches with it
_FETCHERS = 3  # the default MaximumConcurrency
_IDLE_TICKS = _WARM_TICKS
_SIZES = sizing.sizes(Limits(), hosts=15)
_MEGABYTES = {name: _SIZES[f"{name}Megabytes"] for name in ("Planner", "Fetcher", "Publisher")}

Usage = dict[str, Counter[str]]  # by function


class Costs(NamedTuple):
    """Seconds of CPU that are measured apart from the run."""

    starts: dict[str, float]  # each function's cold start
    reconnect: float


class _Run:
    """Plays EventBridge, SQS and Lambda."""

    def __init__(self, stack: Stack, settings_file: Path, costs: Costs) -> None:
        self._wiring, self._settings, self._costs = stack.wiring(), load(settings_file), costs
        self._meter, self._clock = Meter(self._wiring.aws), JumpingClock()
        self._web = HttpClient(self._clock)
        self._warm: dict[tuple[str, int], Callable[[Any, Any], object]] = {}
        self._messages: list[tuple[float, int, str, int]] = []
        self._order, self._ticks = itertools.count(), 0
        self._delivered = ("", 0)
        self._used_at: dict[tuple[str, int, str], float] = {}  # when each environment last called each service

    def send_all(self, messages: Sequence[tuple[str, float]], each: object) -> None:
        self._meter.used["sqs"] += math.ceil(len(messages) / 10)
        for message in messages:
            self._schedule(*message)

    def _schedule(self, body: str, delay_seconds: float, receipts: int = 0) -> None:
        due = self._clock.now() + math.ceil(delay_seconds)
        heapq.heappush(self._messages, (due, next(self._order), body, receipts + 1))

    def defer(self, receipt: str, seconds: float) -> None:
        self._meter.used["sqs"] += 1
        self._schedule(self._delivered[0], seconds, self._delivered[1])

    def dead_letter(self, receipt: str, body: str) -> None:
        raise RuntimeError(f"a job failed: {body}")

    def skip(self, seconds: float) -> None:
        self._clock.sleep(seconds)

    def replace_environments(self, usage: Usage) -> None:
        """The parsers' processes are ended, since their CPU time is counted only then."""
        before = os.times()
        for function in self._warm.values():
            if isinstance(function, FetcherFunction):
                function._extractor.close()
        usage["Fetcher"]["cpu"] += sum(os.times()[2:4]) - sum(before[2:4])
        self._warm.clear()
        self._used_at.clear()

    def get(self, request: Request) -> Response | None:
        self._meter.used["site"] += 1
        self._meter.used["pages"] += not request.any_type
        return self._web.get(request)

    def tick(self, usage: Usage) -> int:
        """Gives the number of pages that it requested."""
        began, pages = self._clock.now(), usage["Fetcher"]["pages"]
        self._ticks += 1
        if self._ticks % _WARM_TICKS == 0:
            self.replace_environments(usage)
        for name in ("Planner", "Publisher"):
            self._invoke(usage, name, 0, {})
        while self._messages:
            due, number, *self._delivered = heapq.heappop(self._messages)
            self._clock.sleep(due - self._clock.now())
            event = sqs_event(self._delivered[0], receipts=self._delivered[1])
            self._invoke(usage, "Fetcher", number % _FETCHERS, event)
            usage["Fetcher"]["queue"] += 2  # Lambda's own receipt and deletion
        self._clock.sleep(began + self._settings.limits.tick_seconds - self._clock.now())
        return usage["Fetcher"]["pages"] - pages

    def _invoke(self, usage: Usage, name: str, environment: int, event: object) -> None:
        if (name, environment) not in self._warm:
            self._warm[name, environment] = self._start(name)
            usage[name]["cpu"] += self._costs.starts[name]
        began = self._clock.now()
        with self._meter.counting() as used, _logs(name.lower()) as logs:
            self._warm[name, environment](event, context(self._clock))
        now = self._clock.now()
        for service in filter(used.get, _IDLE_SECONDS):
            if now - self._used_at.get((name, environment, service), 0) > _IDLE_SECONDS[service] or service == "site":
                used.update({"reconnects": 1, "cpu": self._costs.reconnect})
            self._used_at[name, environment, service] = now
        usage[name].update(used, invocations=1, slept=now - began, logs=len(logs.getvalue()) + _PLATFORM_LOG_BYTES)

    def _start(self, name: str) -> Callable[[Any, Any], object]:
        wiring, survey = self._wiring, self._wiring.survey(self._clock)
        if name == "Planner":
            return PlannerFunction(survey, self, self._settings, wiring.stack_name)
        if name == "Fetcher":
            return FetcherFunction(survey, self, self, _MEGABYTES[name])
        return PublisherFunction(
            survey, KeyParameter(wiring.aws.client("ssm"), wiring.key_parameter), wiring.public_url
        )


@contextlib.contextmanager
def _logs(service: str) -> Iterator[io.StringIO]:
    with contextlib.redirect_stdout(io.StringIO()) as logs:
        for handler in logging.getLogger(service).handlers:
            handler.setStream(logs)
        yield logs


def _month(name: str, used: Counter[str], scale: float) -> dict[str, float]:
    megabytes = _MEGABYTES[name]
    waits = sum(used[what] * seconds for what, seconds in _WAIT_SECONDS.items()) + used["slept"]
    seconds = used["cpu"] * max(_WHOLE_CORE_MB / megabytes, 1) + waits
    derived = {
        "GB-seconds": seconds * megabytes / 1024,
        "log GB": used["logs"] / 1e9,
        "sqs": used["sqs"] + used["queue"],
    }
    return {what: count * scale for what, count in {**used, **derived}.items()}


def _stored(stack: Stack) -> dict[str, float]:
    objects = stack.emulator.client("s3").get_paginator("list_objects_v2").paginate(Bucket=stack.outputs["BucketName"])
    rows = stack.emulator.client("dynamodb").get_paginator("scan").paginate(TableName=stack.outputs["TableName"])
    # Each row has its index entry, and DynamoDB adds 100 bytes to either.
    table = sum(2 * (item_size(item) + 100) - len(item["b"]["B"]) for item in rows.search("Items[]"))
    return {"bucket GB": sum(objects.search("Contents[].Size")) / 1e9, "table GB": table / 1e9}


def _dollars(counts: dict[str, float], service: str | None = None) -> float:
    lists = [PRICES[service]] if service else PRICES.values()
    return sum(counts.get(what, 0) * price for prices in lists for what, price in prices.items())


def _itemised(title: str, target: str, parts: dict[str, dict[str, float]]) -> Iterator[Row]:
    total = Counter[str]()
    for counts in parts.values():
        total.update(counts)
    yield title, target, f"${_dollars(total):.2f}"
    for service, prices in PRICES.items():
        amounts = ", ".join(f"{round(total[what], 2 if total[what] < 100 else None):,} {what}" for what in prices)
        shares = ", ".join(f"{who} ${cost:.2f}" for who in parts if (cost := _dollars(parts[who], service)) >= 0.005)
        yield f"of which {service}", "", f"${_dollars(total, service):.2f}: {amounts} ({shares})"


def _until_idle(run: _Run, names: list[str]) -> Usage:
    """A tick may have only robots.txt to read, so it takes two without a page to end."""
    usage = {name: Counter[str]() for name in names}
    while run.tick(usage) or run.tick(usage):
        pass
    run.replace_environments(usage)
    return usage


def _parts(*scaled: tuple[Usage, float]) -> dict[str, dict[str, float]]:
    parts: dict[str, Counter[str]] = {}
    for usage, scale in scaled:
        for name, used in usage.items():
            parts.setdefault(name.lower(), Counter()).update(_month(name, used, scale))
    return {name: dict(counts) for name, counts in parts.items()}


def bill(stack: Stack, settings_file: Path, costs: Costs) -> Iterator[Row]:
    run, limits, names = _Run(stack, settings_file, costs), load(settings_file).limits, list(costs.starts)
    ticks = MONTH / limits.tick_seconds
    first = _until_idle(run, names)
    pages, stored = first["Fetcher"]["pages"], _stored(stack)

    def standing(held: int) -> dict[str, dict[str, float]]:
        alarms = (ROOT / "template.yaml").read_text().count("AWS::CloudWatch::Alarm")
        storage = {what: size * held / pages for what, size in stored.items()}
        return {"standing": {"alarms": alarms, "sqs": _IDLE_POLLS, **storage}}

    each_tick = {name: first[name] for name in ("Planner", "Publisher")}
    busy = _parts(({"Fetcher": first["Fetcher"]}, PAGES / pages), (each_tick, ticks / first["Planner"]["invocations"]))
    yield from _itemised(f"The bill at {PAGES:,} new pages a month, from {pages:,}", "$3.50", busy | standing(PAGES))
    reconnects = sum(counts["reconnects"] for counts in busy.values())
    yield "which counts TLS reconnects", "", f"{reconnects:,.0f}"

    idle = {name: Counter[str]() for name in names}
    for _ in range(_IDLE_TICKS):
        run.tick(idle)
    run.replace_environments(idle)
    title = "The bill when idle, holding that month's pages"
    yield from _itemised(title, "$1.50", _parts((idle, ticks / _IDLE_TICKS)) | standing(PAGES))

    run.skip(limits.revisit_seconds)
    again = _until_idle(run, names)
    scale = _SURFACE_PAGES * MONTH / limits.revisit_seconds / again["Fetcher"]["pages"]
    steady = _parts((again, scale), (idle, (ticks - scale * again["Planner"]["invocations"]) / _IDLE_TICKS))
    title = f"A steady month of revisits to {_SURFACE_PAGES:,} unchanged pages on 15 hosts"
    yield from _itemised(title, "", steady | standing(_SURFACE_PAGES))
