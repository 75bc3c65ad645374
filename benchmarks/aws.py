"""The stack on an emulator: a fetcher's cold start, the monthly bill, and planning over a large frontier.

Run `.ci/stack --install` once, then `python -m benchmarks.aws SHARED [bill]`. Nothing here reaches AWS.
"""

import os
import resource
import ssl
import statistics
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest import mock

import certifi
import trustme
from botocore.awsrequest import AWSRequest
from botocore.httpsession import URLLib3Session

from benchmarks import harness
from benchmarks.aws_bill import Costs, bill
from benchmarks.aws_meter import Meter
from benchmarks.harness import Row
from surveyor.crawler import planner, stored_settings
from surveyor.crawler.models import Page
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.settings import validate
from surveyor.store.aws import Aws
from tests.stack.emulator import EMULATOR, Checkout, Stack, ministack
from tests.stack.runtime import bare_python, function_environment
from tests.store.aws_stores import NewQueue, new_bucket, new_table
from tests.support.sites import Answer, Site
from tests.support.surveys import JumpingClock

_HOSTS = 15
_STARTS, _TICKS = 11, 15
_FRONTIERS = (1000, 100_000)
_PAGES_A_WRITE = 80


def start_seconds(checkout: Checkout, stack: Stack, python: Path, function: str) -> float:
    """CPU from the start of the interpreter until the handler is ready: imports, clients and the first read."""
    options = {"cwd": checkout.built / f"{function}Function", "env": function_environment(checkout, stack.variables)}

    def once() -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run([python, "-c", "import app, os; os._exit(0)"], check=True, **options)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return statistics.median(once() for _ in range(_STARTS))


def reconnect_seconds(bundle: Path, scratch: Path) -> float:
    """The CPU that a new TLS connection costs the SDK, beyond a request on a kept one, with this CA bundle."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    (scratch / "roots.pem").write_bytes(bundle.read_bytes() + authority.cert_pem.bytes())
    site = Site({"/kept": Answer(), "/new": Answer(headers={"Connection": "close"})}, address="127.0.0.1", tls=context)
    session = URLLib3Session(verify=str(scratch / "roots.pem"))

    def once(path: str) -> float:
        began = time.thread_time()
        assert session.send(AWSRequest("GET", site.url(path)).prepare()).content == b""
        return time.thread_time() - began

    kept, new = (statistics.median(once(path) for _ in range(_STARTS)) for path in ("/kept", "/new"))
    site.close()
    return new - kept


def _add_pages(numbers: range, txn: Transaction) -> None:
    for number in numbers:
        seed = f"http://127.0.0.{number % _HOSTS + 1}/"
        txn.put_page(Page(f"{seed}guide/{number}", 1 + number % 4, seed, number))


def _frontier(aws: Aws, size: int) -> Survey:
    """No fetcher ever runs on it, so nothing is requested."""
    survey = Survey(new_table(aws.client("dynamodb")), new_bucket(aws.client("s3")), JumpingClock())
    stored_settings.apply_settings(
        survey, validate({"seeds": [f"http://127.0.0.{host + 1}/" for host in range(_HOSTS)]})
    )
    planner.tidy(survey)  # new settings have every known page reviewed once, which is not what is measured
    for start in range(_HOSTS, size, _PAGES_A_WRITE):
        survey.atomically(partial(_add_pages, range(start, min(start + _PAGES_A_WRITE, size))))
    return survey


def planning(url: str) -> Iterator[Row]:
    aws = Aws(url)
    meter = Meter(aws)
    queue, surveys = NewQueue(aws.client("sqs")), [_frontier(aws, size) for size in _FRONTIERS]
    ticks: list[list[tuple[float, ...]]] = [[], []]
    for _ in range(_TICKS):
        for survey, costs in zip(surveys, ticks, strict=True):
            survey.clock.sleep(survey.limits.tick_seconds)
            began = time.perf_counter()
            with meter.counting() as used:
                tick = planner.plan(survey, queue)
            assert tick and tick.planned == survey.limits.pages_per_tick
            costs.append((used["dynamodb"], used["read units"], used["cpu"], time.perf_counter() - began))
    small, large = ([statistics.median(column) for column in zip(*costs, strict=True)] for costs in ticks)
    what = f"Planning a tick on the emulator with {_FRONTIERS[0]:,} and {_FRONTIERS[1]:,} known URLs"
    yield f"{what}: requests", "the same", f"{small[0]:g} and {large[0]:g}; {small[1]:g} and {large[1]:g} read units"
    for name, column in (("the planner's CPU", 2), ("time, the emulator's own included", 3)):
        one, other = small[column] * 1000, large[column] * 1000
        yield f"{what}: {name}", "1.5 times", f"{other / one:.2f} times ({one:.0f} and {other:.0f} ms)"


def _serve_sites(shared: Path, scratch: Path, stack: ExitStack) -> list[str]:
    """Python's documentation, and the six generated sites over and over, to make up the shipped surface's size."""
    with tarfile.open(shared / "pages/generated.tar.xz") as archive:
        archive.extractall(scratch / "pages", filter="data")
    roots = [harness.DEBIAN_DOCS[0], *sorted((scratch / "pages").glob("**/site")) * _HOSTS][:_HOSTS]
    served = (harness.served(harness.folder_pages(root), f"127.8.0.{n + 1}") for n, root in enumerate(roots))
    return [stack.enter_context(site) for site in served]


def _rows(shared: Path, with_planning: bool = True) -> Iterator[Row]:
    with ExitStack() as resources:
        scratch = Path(resources.enter_context(tempfile.TemporaryDirectory()))
        emulator = resources.enter_context(ministack(scratch))
        resources.enter_context(mock.patch.dict(os.environ, emulator.environment, clear=True))
        checkout = Checkout(scratch / "checkout", emulator, EMULATOR / "bin/python")
        checkout.configure(_serve_sites(shared, scratch, resources))
        checkout.build()
        stack, python = checkout.deploy("benchmark"), bare_python(scratch / "python")
        starts = {name: start_seconds(checkout, stack, python, name) for name in ("Fetcher", "Planner", "Publisher")}
        yield "Fetcher's cold start from the built layer, CPU", "350 ms", f"{starts['Fetcher'] * 1000:.0f} ms"
        bundles = (checkout.built / "Layer/python/surveyor/aws/amazon-roots.pem", Path(certifi.where()))
        reconnect, usual = (reconnect_seconds(bundle, scratch) for bundle in bundles)
        yield (
            "A TLS reconnect's CPU, with Amazon's roots and with all",
            "",
            f"{reconnect * 1e3:.1f}, {usual * 1e3:.1f} ms",
        )
        yield from bill(stack, checkout.path / "surveyor.toml", Costs(starts, reconnect))
        if with_planning:
            yield from planning(emulator.url)


def measure(shared: Path) -> list[Row]:
    return list(_rows(shared))


if __name__ == "__main__":
    harness.show(_rows(Path(sys.argv[1]), with_planning=sys.argv[2:] != ["bill"]))
