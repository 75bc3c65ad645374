import random
import time
from itertools import pairwise

from surveyor.aws.planner import PlannerFunction
from surveyor.crawler import outbox
from surveyor.settings import load
from tests.aws.lambda_events import Recorded
from tests.support.sites import page

FETCHERS, COOLDOWN, PAGES = 8, 0.5, 8


def test_eight_fetchers_racing_on_duplicated_messages_never_break_a_cooldown(deploy, built, handbooks, emulator):
    """Every job of a tick is sent eight times, out of order and with none of its delay."""
    sites = [handbooks(14), handbooks(14)]
    for site in sites:
        site.routes |= {f"/{n}": lambda request: time.sleep(0.1) or page() for n in range(14)}
    stack = deploy("race", [site.url() for site in sites], cooldown_seconds=COOLDOWN, pages_per_tick=PAGES)
    functions = emulator.client("lambda")
    mappings = functions.list_event_source_mappings(FunctionName=stack.outputs["FetcherFunction"])
    (mapping,) = mappings["EventSourceMappings"]
    functions.update_event_source_mapping(UUID=mapping["UUID"], ScalingConfig={"MaximumConcurrency": FETCHERS})

    survey, planned = stack.wiring().survey(), Recorded()
    PlannerFunction(survey, planned, load(built.path / "surveyor.toml"), stack.name)({}, None)
    bodies = [body for body, _ in planned.sent] * FETCHERS
    for body in random.Random(1).sample(bodies, len(bodies)):
        stack.send(body)
    stack.drain()

    assert emulator.log.read_text().count(f"worker spawned for {stack.outputs['FetcherFunction']}") >= FETCHERS
    for site in sites:
        assert all(later.began - earlier.ended >= COOLDOWN for earlier, later in pairwise(site.seen))
        assert site.paths[0] == "/robots.txt"
        assert len(site.paths) == len(set(site.paths))
    requested = sorted(site.url(path) for site in sites for path in site.paths[1:])
    assert len(requested) == PAGES
    logged = sorted(row.entry["url"] for row in outbox.waiting(survey.table, 100) if "url" in row.entry)
    assert logged == sorted([*requested, *(site.url("/robots.txt") for site in sites)])
    assert stack.messages("DeadLetterQueueUrl") == 0
