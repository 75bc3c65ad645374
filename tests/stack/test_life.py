"""Whole lives of a stack: from an earlier release to its deletion, and from `surveyor init` to a whole site."""

import statistics
import sys
from itertools import pairwise

import pytest
from botocore.exceptions import ClientError

from surveyor.crawler.models import OUTBOX
from tests.export.helpers import rows
from tests.ledger.authority import Authority
from tests.stack.emulator import EMULATOR, Checkout, anonymous, wait_for
from tests.support.sites import Answer, page, words
from tests.support.surveys import command

RELEASES = {"1.0.0": "0b85c39", "2.0.0": "c22d7f1"}
OPENAPI = """
openapi: 3.0.0
info: {title: Blocks, version: "1", description: An interface for reading the blocks of the chain.}
paths: {/blocks: {get: {summary: List the latest blocks, responses: {"200": {description: The blocks}}}}}
"""


def scheduled(emulator, stack):
    events = emulator.client("events")
    rules = [rule for rule in events.list_rules(NamePrefix=f"{stack.name}-")["Rules"] if rule["State"] == "ENABLED"]
    return {target["Id"] for rule in rules for target in events.list_targets_by_rule(Rule=rule["Name"])["Targets"]}


@pytest.mark.parametrize("release", RELEASES)
def test_a_released_stack_is_updated_and_deleted_without_losing_its_survey(emulator, handbooks, tmp_path, release):
    old, new = handbooks(1), handbooks(1)
    checkout = Checkout(tmp_path, emulator, EMULATOR / "bin/python", commit=RELEASES[release])
    checkout.configure([old.url()], cooldown_seconds=1)
    checkout.build(BUILD_PYTHON=sys.executable)  # 1.0.0 builds only with the parser installed
    stack = checkout.deploy("life")
    assert (scheduled(emulator, stack), stack.configuration("Fetcher")["Architectures"]) == (set(), ["arm64"])
    stack.tick()
    stack.invoke("Publisher")
    assert command("audit", stack.url).returncode == 0  # it remembers this checkpoint
    checkpoint, key = (anonymous(f"{stack.url}/ledger/{name}")[2] for name in ("checkpoint", "key"))

    # This release, new settings, a quicker schedule and the other architecture. From here on the rule alone drives it.
    checkout.check_out()
    checkout.configure([old.url(), new.url()], cooldown_seconds=1, tick_seconds=60)
    checkout.edit_template("ScheduleExpression: rate(3 minutes)", "ScheduleExpression: rate(1 minute)")
    checkout.build()
    updated = checkout.deploy("life", Paused="false", Architecture="x86_64", AlarmEmail="operator@example.org")
    fetcher = updated.configuration("Fetcher")
    assert (updated.outputs, scheduled(emulator, stack)) == (stack.outputs, {"planner", "publisher"})
    assert fetcher["Architectures"] == ["x86_64"]
    wait_for(lambda: len(new.seen) == 3, 150)
    stack.drain()
    wait_for(lambda: not stack.wiring().survey().table.query(OUTBOX, limit=1), 150)
    assert anonymous(f"{stack.url}/ledger/checkpoint")[2] != checkpoint
    assert old.paths == new.paths == ["/robots.txt", "/", "/0"]
    assert command("audit", stack.url, "--key", key.decode()).returncode == 0

    checkout.build()
    paused = checkout.deploy("life", Paused="true", PublicUrl="https://survey.example.org")
    assert paused.configuration("Fetcher")["Layers"] == fetcher["Layers"]  # the same source gives the same layer
    assert paused.outputs["PublicUrl"] == paused.variables["PUBLIC_URL"] == "https://survey.example.org"
    assert paused.outputs["SiteUrl"] == "https://survey.example.org/index.html"
    assert scheduled(emulator, stack) == {"publisher"}
    assert "is paused" in command("status", "--stack", "life").stdout

    # With no EmulatorUrl the bucket has the policy that it has on AWS. Nothing runs, since the stack is paused.
    assert anonymous(f"{stack.url}/ledger/checkpoint")[0] == 200
    checkout.deploy("life", EmulatorUrl='""')
    assert anonymous(f"{stack.url}/ledger/checkpoint")[0] == 403

    survey = stack.wiring().survey()
    checkout.sam("delete", "--stack-name", "life", "--no-prompts", "--region", "us-east-1")
    with pytest.raises(ClientError, match="ResourceNotFound"):
        stack.configuration("Fetcher")
    assert {host.name for host in survey.hosts()} == {old.host, new.host}
    assert len(survey.files.keys("text/")) == 4
    assert emulator.client("ssm").get_parameter(Name=stack.outputs["KeyParameter"])
    assert anonymous(f"{stack.url}/ledger/checkpoint")[0] == 403
    gone = command("status", "--stack", "life")
    assert (gone.returncode, "there is no stack 'life'" in gone.stderr) == (2, True)


def test_what_init_wrote_deploys_as_it_is_and_reads_a_whole_site(emulator, handbooks, tmp_path, request):
    handbook, checkout = handbooks(40), Checkout(tmp_path, emulator, EMULATOR / "bin/python")
    handbook.routes |= {
        "/sitemap.xml": Answer(f"<urlset><url><loc>{handbook.url('/listed.md')}</loc></url></urlset>"),
        "/listed.md": Answer("# Listed\n\nThis page is Markdown.", headers={"Content-Type": "text/markdown"}),
        "/api.yaml": Answer(OPENAPI, headers={"Content-Type": "application/yaml"}),
        "/7": page(text="".join(f"<p>{words(n)}</p>" for n in range(9000))),  # 2 MB
    }
    seeds = [handbook.url(path) for path in ("/", "/listed.md", "/api.yaml")]
    assert command("init", *seeds, cwd=checkout.path).returncode == 0
    authority, settings = Authority(tmp_path / "authority"), checkout.path / "surveyor.toml"
    request.addfinalizer(authority.close)
    settings.write_text(f'timestamp_url = "{authority.url}"\n{settings.read_text()}')
    checkout.build()
    stack = checkout.deploy("whole", Paused="false")
    assert 2000 < int(stack.configuration("Fetcher")["MemorySize"]) <= 3008
    stack.invoke("Planner")
    survey, whole = stack.wiring().survey(), {*seeds, *(handbook.url(f"/{n}") for n in range(40))}
    wait_for(lambda: survey.host(handbook.host).tally == {"read": len(whole)}, 400)
    waits = [later.began - earlier.ended for earlier, later in pairwise(handbook.seen)]
    print(f"{len(waits)} waits: median {statistics.median(waits):.2f} s, mean {statistics.mean(waits):.2f} s")
    assert (min(waits) >= 1, len(set(handbook.paths))) == (True, len(handbook.paths))

    assert command("refresh", handbook.url("/3"), "--stack", stack.name).returncode == 0
    wait_for(lambda: handbook.paths.count("/3") == 2, 400)
    checkout.deploy("whole", Paused="all")
    stack.invoke("Publisher")
    assert command("export", "--from", stack.url, "--all", tmp_path / "out").returncode == 0
    assert {row["url"] for row in rows(tmp_path / "out")} == whole
    assert command("audit", stack.url).returncode == 0
    assert (anonymous(f"{stack.url}/stamps/sizes")[0], stack.messages("DeadLetterQueueUrl")) == (200, 0)
