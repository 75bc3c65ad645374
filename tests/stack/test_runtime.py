"""Each built function on its own event, with nothing but the layer to import from."""

import gzip
import json
import subprocess
import sys

import pytest

from surveyor.aws.planner import PlannerFunction
from surveyor.entries import digest
from surveyor.settings import load
from tests.aws.lambda_events import Recorded, sqs_event
from tests.stack.emulator import anonymous
from tests.stack.runtime import bare_python, function_environment, running
from tests.store.aws_stores import ROOT, create_queue
from tests.support.sites import Answer


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return bare_python(tmp_path_factory.mktemp("python"))


@pytest.fixture(scope="module")
def handbook(handbooks):
    return handbooks(3, address="127.0.0.1")  # the host that events/fetch.json names


@pytest.fixture(scope="module")
def stack(deploy, handbook):
    return deploy("runtime", [handbook.url()], cooldown_seconds=0)


def test_each_function_does_its_work_on_its_event(built, python, stack, handbook, emulator, tmp_path):
    assert subprocess.run([python, "-c", "import boto3"], capture_output=True).returncode != 0
    variables = stack.variables | {"QUEUE_URL": create_queue(emulator.client("sqs"))}  # one that no fetcher polls
    results = {}
    for function, event in [("Planner", "tick"), ("Fetcher", "fetch"), ("Publisher", "publish")]:
        with running(built, python, function, variables, tmp_path / function) as invoke:
            results[function] = invoke((ROOT / f"events/{event}.json").read_bytes())

    assert results == {
        "Planner": {"planned": 6, "repeated": False, "stalled": []},
        "Fetcher": {"batchItemFailures": []},
        "Publisher": {"done": True},
    }
    assert handbook.paths == ["/robots.txt", "/"]
    (key,) = stack.wiring().survey().files.keys("text/")
    assert key == f"text/{digest(anonymous(f'{stack.url}/{key}')[2])}"
    assert anonymous(f"{stack.url}/ledger/checkpoint")[2].splitlines()[1] == b"3"  # settings, robots.txt and the visit
    logged = [json.loads(line) for line in (tmp_path / "Fetcher").read_text().splitlines() if line.startswith("{")]
    assert [(line["url"], line["outcome"]) for line in logged] == [(handbook.url(), "read")]


def test_a_fetcher_starts_without_what_it_does_not_use(built, python, stack):
    script = "import app, sys; print(*sys.modules)"
    options = {"cwd": built.built / "FetcherFunction", "env": function_environment(built, stack.variables)}
    modules = subprocess.run([python, "-c", script], capture_output=True, text=True, check=True, **options).stdout
    assert "surveyor.crawler.fetcher" in modules.split()
    assert {"aws_lambda_powertools.utilities.parser", "cryptography", "jinja2", "sqlite3"}.isdisjoint(modules.split())


PEAKS = """
import app, json, resource, sys, types
context = types.SimpleNamespace(get_remaining_time_in_millis=lambda: 180_000)
for event in json.loads(sys.argv[1]):
    app.handler(event, context)
app.handler._extractor.close()
own = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(own, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can cap the parser's memory")
def test_the_largest_pages_fit_in_the_fetchers_memory(built, python, deploy, handbooks):
    """Both inflate to nearly ten times max_bytes. One is like a real reference page, and the other passes the cap."""
    section = (
        '<h2 id="f{0}">f{0}</h2><div class="prose api"><p>It returns block <code>{0}</code> by its hash.</p></div>'
    )
    bodies = {"/": "".join(map(section.format, range(52_000))), "/tags": "<p><b>x</b>" * 530_000}
    site = handbooks(0)
    for path, body in bodies.items():
        packed = gzip.compress(f"<!doctype html><title>API</title><main>{body}</main>".encode())
        site.routes[path] = Answer(packed, headers={"Content-Encoding": "gzip"})
    stack = deploy("memory", [site.url(path) for path in bodies], cooldown_seconds=0)
    survey, planned = stack.wiring().survey(), Recorded()
    PlannerFunction(survey, planned, load(built.path / "surveyor.toml"), stack.name)({}, None)
    events = [sqs_event(body) for body, _ in planned.sent]

    megabytes = stack.configuration("Fetcher")["MemorySize"]
    variables = stack.variables | {"AWS_LAMBDA_FUNCTION_MEMORY_SIZE": str(megabytes)}
    options = {"cwd": built.built / "FetcherFunction", "env": function_environment(built, variables)}
    done = subprocess.run([python, "-c", PEAKS, json.dumps(events)], stdout=subprocess.PIPE, check=True, **options)
    handler, parser = (int(kilobytes) / 1024 for kilobytes in done.stdout.splitlines()[-1].split())
    print(f"peaks: {handler:.0f} and {parser:.0f} MB")
    assert [survey.page(site.url(path)).standing for path in bodies] == ["read", "no_text/too_complex"]
    assert handler + parser < megabytes


def test_the_layers_trimmed_sdk_still_knows_where_aws_is(built, python):
    """Every other test gives it the emulator's address. This one only has it work addresses out, and sends nothing."""
    script = """
import os
from surveyor.aws.wiring import Wiring
aws = Wiring(*"abcdef").aws
print(os.environ.get("AWS_CA_BUNDLE"))
print(*(aws.client(service).meta.endpoint_url for service in ("dynamodb", "sqs", "ssm")))
print(aws.client("s3").generate_presigned_url("get_object", {"Bucket": "bucket", "Key": "key"}).partition("?")[0])
"""
    environment = function_environment(built, {"AWS_DEFAULT_REGION": "eu-central-1"})
    del environment["AWS_ENDPOINT_URL"]
    done = subprocess.run([python, "-c", script], env=environment, capture_output=True, text=True, check=True)
    *services, key = done.stdout.partition("\n")[2].split()
    assert done.stdout.startswith(f"{built.built}/Layer/python/surveyor/aws/amazon-roots.pem\n")
    assert services == [f"https://{name}.eu-central-1.amazonaws.com" for name in ("dynamodb", "sqs", "ssm")]
    assert key in ("https://bucket.s3.amazonaws.com/key", "https://bucket.s3.eu-central-1.amazonaws.com/key")
