from collections import Counter

import pytest

from surveyor.clock import DAY
from surveyor.crawler import politeness
from surveyor.current import State, state_of
from tests.simulation.accounts import corpus_objections, discrepancies, visits_of
from tests.simulation.observer import Observer
from tests.simulation.web import BEHAVIOURS
from tests.simulation.world import TICK, World


def test_no_promise_bends_and_nothing_is_lost_under_faults(tmp_path):
    world = World(tmp_path, BEHAVIOURS, days=16, pages=40, seed=1, fault_rate=0.004, accidents=True).run()
    assert Observer(world.web.seeds, world.accidents).watch(world.web.exchanges) == []
    assert corpus_objections(world) == []
    assert list(discrepancies(world)) == []
    assert len(world.accidents) == 3 and world.recovery.withdrawals > 0
    outcomes = {visit["outcome"] for visit in visits_of(world)}
    assert outcomes >= {
        "read",
        "unchanged",
        "redirect",
        "withdrawn",
        "timeout",
        "http_error",
        "network_error",
    }
    assert len(world.faults.counts) == 9 and min(world.faults.counts.values()) > 10


@pytest.mark.parametrize(
    ("rule", "objection"),
    [
        ("surveyor.ledger.replay.state_of", "the export has"),
        ("surveyor.crawler.withdrawal.settle_moves", "a refused text is public"),
        ("surveyor.crawler.outages.is_held", "an outage touched"),
    ],
)
def test_without_a_rule_for_current_pages_the_observer_objects(tmp_path, monkeypatch, rule, objection):
    without = {
        "state_of": lambda entry: state if (state := state_of(entry)) in (State.CURRENT, State.WITHDRAWN) else None,
        "settle_moves": lambda survey, until: True,
        "is_held": lambda *arguments: False,
    }
    monkeypatch.setattr(rule, without[rule.rpartition(".")[2]])
    world = World(tmp_path, ["moves", "maintenance", "gone"], days=16.5, pages=12, seed=1, fault_rate=0).run()
    assert any(objection in each for each in corpus_objections(world))


def test_without_the_lease_the_observer_objects(tmp_path, monkeypatch):
    monkeypatch.setattr(politeness, "wait", lambda policy, host, now: None)
    world = World(tmp_path, BEHAVIOURS, days=0.1, pages=40, seed=1, fault_rate=0.004).run()
    assert any("cooldown" in objection for objection in Observer(world.web.seeds).watch(world.web.exchanges))


@pytest.mark.parametrize("hosts", [1, 15])
def test_without_faults_the_slots_are_used_and_shared_evenly(tmp_path, hosts):
    world = World(tmp_path, ["plain"] * hosts, days=1, pages=100_000, seed=1, fault_rate=0).run()
    read = Counter(each.url.split("/")[2] for each in world.web.exchanges if not each.url.endswith(".txt"))
    assert read.total() >= 0.99 * 6 * int((DAY + 3600) / TICK)
    assert max(read.values()) - min(read.values()) <= 2
    assert Observer(world.web.seeds).watch(world.web.exchanges) == []
