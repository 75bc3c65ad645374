"""One deployed survey after its first tick, as sites, strangers and its operator see it."""

import json
import re
import time
from itertools import pairwise
from types import SimpleNamespace
from urllib.parse import urljoin

import pytest
from botocore.exceptions import ClientError

from surveyor.crawler.models import Job
from surveyor.entries import digest
from tests.stack.emulator import anonymous
from tests.support.surveys import command, json_lines

IDENTITY = '[identity]\nname = "HandbookSurveyor"\nuser_agent = "HandbookSurveyor/1.0 (+{manual})"'


@pytest.fixture(scope="module")
def sites(handbooks):
    return [handbooks(10), handbooks(10)]


@pytest.fixture(scope="module")
def stack(deploy, sites):
    return deploy("survey", [site.url() for site in sites], IDENTITY, cooldown_seconds=1)


@pytest.fixture(scope="module", autouse=True)
def first_tick(stack, sites):
    """Delivered twice, and once more when its pages have been read."""
    early = stack.invoke("Publisher")
    results = [stack.invoke("Planner"), stack.invoke("Planner")]
    stack.drain()
    results.append(stack.invoke("Planner"))
    stack.drain()
    assert early == stack.invoke("Publisher") == {"done": True}
    return SimpleNamespace(results=results, seen=[list(site.seen) for site in sites])


def surveyor(*arguments):
    done = command(*arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def visits(stack):
    return json_lines(surveyor("log", "--json", "--stack", stack.name))


def test_the_very_first_tick_reads_six_pages_however_often_it_is_delivered(first_tick):
    assert [(result["planned"], result["repeated"]) for result in first_tick.results] == [(6, False), *[(0, True)] * 2]
    for requests in first_tick.seen:
        paths = [request.path for request in requests]
        assert paths[:2] == ["/robots.txt", "/"]
        assert len(paths) == len(set(paths)) == 4
        assert all(later.began - earlier.ended >= 1 for earlier, later in pairwise(requests))


def test_anyone_gets_a_text_that_hashes_to_its_name(stack):
    latest = {visit["url"]: visit for visit in visits(stack)}
    assert len(latest) == 6
    for sha256 in (visit["sha256"] for visit in latest.values() if visit["outcome"] != "withdrawn"):
        status, headers, body = anonymous(f"{stack.url}/text/{sha256}")
        assert (status, headers["Content-Type"], digest(body)) == (200, "text/plain; charset=utf-8", sha256)


def test_a_stranger_can_change_nothing(stack):
    assert anonymous(f"{stack.url}/text/forged", "PUT", b"forged")[0] == 403
    assert anonymous(f"{stack.url}/ledger/checkpoint", "DELETE")[0] == 403
    assert anonymous(f"{stack.url}/ledger/checkpoint")[0] == 200


def test_the_user_agent_names_the_stacks_own_manual(stack, first_tick):
    (agent,) = {request.headers["user-agent"] for requests in first_tick.seen for request in requests}
    assert agent == f"HandbookSurveyor/1.0 (+{stack.url}/manual)"
    status, headers, body = anonymous(f"{stack.url}/manual")
    assert (status, headers["Content-Type"]) == (200, "text/html; charset=utf-8")
    assert agent in body.decode()


def test_the_site_loads_anonymously(stack):
    status, headers, body = anonymous(stack.outputs["SiteUrl"])
    assert (status, headers["Content-Type"]) == (200, "text/html; charset=utf-8")
    types = {"css": "text/css", "js": "text/javascript"}
    assets = re.findall(r'(?:src|href)="([^"]+\.(css|js))(?:\?[^"]*)?"', body.decode())
    assert {suffix for _, suffix in assets} == set(types)
    for path, suffix in assets:
        status, headers, _ = anonymous(urljoin(stack.outputs["SiteUrl"], path))
        assert (status, headers.get_content_type()) == (200, types[suffix])


def test_a_stranger_audits_the_ledger(stack):
    key = anonymous(f"{stack.url}/ledger/key")[2].decode().strip()
    assert key.startswith(f"{stack.url.removeprefix('http://')}/ledger+")
    surveyor("audit", stack.url, "--key", key)


def test_the_key_is_a_secure_string(stack, emulator):
    parameter = emulator.client("ssm").get_parameter(Name=stack.outputs["KeyParameter"])["Parameter"]
    assert parameter["Type"] == "SecureString"


def test_the_operator_sees_how_it_stands(stack, sites):
    status = surveyor("status", "--stack", stack.name)
    assert all(site.host in status for site in sites)
    assert sites[0].url() in surveyor("why", sites[0].url("/9"), "--stack", stack.name)


def test_the_operator_withdraws_a_page_at_once(stack, sites):
    (sha256,) = [visit["sha256"] for visit in visits(stack) if visit["url"] == sites[1].url()]
    assert anonymous(f"{stack.url}/text/{sha256}")[0] == 200
    surveyor("withdraw", sites[1].url(), "--stack", stack.name)
    assert anonymous(f"{stack.url}/text/{sha256}")[0] in (403, 404)
    assert [(visit["url"], visit["outcome"]) for visit in visits(stack)][-1] == (sites[1].url(), "withdrawn")
    surveyor("audit", stack.url)


def test_a_real_job_that_keeps_failing_becomes_a_dead_letter(stack, sites, emulator):
    """The fetcher loses the right to write to the table, and the queue is left as it was deployed."""
    iam, role = emulator.client("iam"), stack.configuration("Fetcher")["Role"].rpartition("/")[2]
    denial = {"Version": "2012-10-17", "Statement": [{"Effect": "Deny", "Action": "dynamodb:PutItem", "Resource": "*"}]}
    iam.put_role_policy(RoleName=role, PolicyName="broken", PolicyDocument=json.dumps(denial))
    try:
        stack.send(Job(sites[0].host, now := time.time(), 0, expires=now + 180).to_message())
        stack.drain()
    finally:
        iam.delete_role_policy(RoleName=role, PolicyName="broken")
    assert json_lines(surveyor("status", "--json", "--stack", stack.name))[0]["dead_letters"] == 1


def test_the_stack_is_safe_to_leave_in_a_new_account(stack, emulator):
    fetcher, table = stack.outputs["FetcherFunction"], stack.outputs["TableName"]
    (mapping,) = emulator.client("lambda").list_event_source_mappings(FunctionName=fetcher)["EventSourceMappings"]
    assert int(mapping["ScalingConfig"]["MaximumConcurrency"]) == 3
    alarms = emulator.client("cloudwatch").describe_alarms()["MetricAlarms"]
    assert {"Errors", "Throttles"} == {a["MetricName"] for a in alarms if a["Dimensions"][0]["Value"] == fetcher}
    assert ":layer:survey-code:" in stack.configuration("Fetcher")["Layers"][0]["Arn"]
    with pytest.raises(ClientError, match="protect"):
        emulator.client("dynamodb").delete_table(TableName=table)


@pytest.mark.parametrize("key", ["ledger/checkpoint", "ledger/key"])
def test_not_even_the_publisher_may_delete_the_checkpoint_or_the_key(stack, emulator, key):
    s3, bucket = emulator.client_of(stack.configuration("Publisher")["Role"], "s3"), stack.outputs["BucketName"]
    s3.delete_object(Bucket=bucket, Key="ledger/other")
    with pytest.raises(ClientError, match="AccessDenied"):
        s3.delete_object(Bucket=bucket, Key=key)


@pytest.mark.parametrize(
    ("action", "target", "allowed"),
    [
        ("s3:PutObject", "text/0a", {"Fetcher"}),
        ("s3:PutObject", "meta/0a", {"Fetcher"}),
        ("s3:GetObject", "text/0a", {"Fetcher", "Publisher"}),
        ("s3:GetObject", "meta/0a", {"Fetcher", "Publisher"}),
        ("s3:ListBucket", "bucket", {"Fetcher", "Publisher"}),
        ("s3:PutObject", "ledger/checkpoint", {"Publisher"}),
        ("s3:PutObject", "index.html", {"Publisher"}),
        ("s3:DeleteObject", "text/0a", {"Publisher"}),
        ("ssm:GetParameter", "key", {"Publisher"}),
        ("ssm:DeleteParameter", "key", set()),
        ("sqs:SendMessage", "queue", {"Planner"}),
    ],
)
def test_each_role_may_do_only_its_own_part(stack, emulator, action, target, allowed):
    resource = {
        "key": f"arn:aws:ssm:us-east-1:000000000000:parameter{stack.outputs['KeyParameter']}",
        "bucket": f"arn:aws:s3:::{stack.outputs['BucketName']}",
        "queue": f"arn:aws:sqs:us-east-1:000000000000:{stack.outputs['QueueUrl'].rpartition('/')[2]}",
    }.get(target, f"arn:aws:s3:::{stack.outputs['BucketName']}/{target}")

    def may(function):
        question = {"ActionNames": [action], "ResourceArns": [resource]}
        role = stack.configuration(function)["Role"]
        answer = emulator.client("iam").simulate_principal_policy(PolicySourceArn=role, **question)
        return answer["EvaluationResults"][0]["EvalDecision"] == "allowed"

    assert set(filter(may, ("Planner", "Fetcher", "Publisher"))) == allowed
