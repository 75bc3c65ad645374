import re

import pytest
import yaml

from layers.check import check
from surveyor.aws import sizing
from surveyor.errors import UsageError
from surveyor.extract.worker import memory_needed
from surveyor.settings import Limits
from tests.store.aws_stores import ROOT
from tests.support.surveys import command


@pytest.fixture
def checked(tmp_path):
    def checked(limits, *edits, hosts=(), publish=True):
        template = (ROOT / "template.yaml").read_text()
        for old, new in edits:
            template = template.replace(old, new)
        (tmp_path / "template.yaml").write_text(template)
        top = f'seeds = ["http://127.0.0.1/"]\nhosts = {list(hosts)}\npublish = {str(publish).lower()}'
        (tmp_path / "surveyor.toml").write_text(f"{top}\n[limits]\n{limits}")
        check(tmp_path / "surveyor.toml", tmp_path / "template.yaml")

    return checked


def test_the_shipped_settings_fit_the_shipped_template():
    check(ROOT / "surveyor.toml", ROOT / "template.yaml")


def test_another_tick_is_refused_with_a_remedy_that_works(checked):
    with pytest.raises(UsageError, match=r"tick_seconds is 60.*rate\(3 minutes\)"):
        checked("tick_seconds = 60")
    checked("tick_seconds = 60", ("rate(3 minutes)", "rate(1 minute)"))


def test_what_init_writes_fits_the_shipped_template_and_a_new_account(tmp_path, site):
    assert command("init", site().url(), cwd=tmp_path).returncode == 0
    sizes = sizing.sizes(check(tmp_path / "surveyor.toml", ROOT / "template.yaml").limits, hosts=1)
    assert max(size for name, size in sizes.items() if name.endswith("Megabytes")) <= 3008


@pytest.mark.parametrize("limits", [{}, {"timeout_seconds": 300}, {"max_bytes": 20_000_000}, {"max_bytes": 1}])
def test_a_fetcher_has_the_time_for_its_longest_request_and_the_queue_waits_for_it(limits):
    sizes = sizing.sizes(limits := Limits(**limits), hosts=1)
    needed = sizing.request_seconds(limits, sizes["FetcherMegabytes"])
    assert needed < sizes["FetcherSeconds"] < sizes["VisibilitySeconds"]


def test_the_template_looks_up_just_the_sizes_that_are_worked_out():
    template = (ROOT / "template.yaml").read_text()
    local = yaml.load(template, yaml.BaseLoader)["Mappings"]["Sizes"]["Local"]
    assert (
        set(re.findall(r"FindInMap \[Sizes, !Ref Sizes, (\w+)]", template))
        == set(sizing.sizes(Limits(), 1))
        == set(local)
    )


def test_a_private_survey_is_refused(checked):
    with pytest.raises(UsageError, match="publish is false, and a stack's bucket is public"):
        checked("", publish=False)


def test_a_budget_that_cooldowns_cannot_use_costs_the_planner_nothing(checked):
    checked("pages_per_tick = 100_000")


def test_no_remedy_is_offered_that_aws_would_refuse(checked):
    with pytest.raises(UsageError, match="Lambda allows 10240 at most"):
        checked("max_bytes = 50_000_000")


@pytest.mark.parametrize("max_bytes", [1, 600_000, 5_000_000, 20_000_000])
def test_the_parsers_cap_holds_real_pages_and_fits_in_the_function(max_bytes):
    limits = Limits(max_bytes=max_bytes)
    megabytes = sizing.fetcher_megabytes(limits)
    cap = sizing.worker_bytes(limits, megabytes)
    assert memory_needed(10 * max_bytes) <= cap < megabytes * 2**20 - 10 * max_bytes - 80e6


@pytest.mark.parametrize(
    ("limits", "schedule", "message"),
    [
        ("tick_seconds = 0", "rate(3 minutes)", "Set it to 180"),
        ("", "cron(*/3 * * * ? *)", "must be a rate"),
        ("tick_seconds = 3600", "rate(1 hour)", "would fire between ticks"),
        ("max_byte = 1", "rate(3 minutes)", "Did you mean max_bytes"),
    ],
)
def test_other_mistakes_are_named(checked, limits, schedule, message):
    with pytest.raises(UsageError, match=message):
        checked(limits, ("rate(3 minutes)", schedule))


def test_many_hosts_get_a_larger_planner_and_too_many_are_refused(checked):
    limits = Limits(pages_per_tick=6000)
    assert [sizing.sizes(limits, hosts)["PlannerMegabytes"] for hosts in (15, 15_000)] == [256, 1769]
    hosts = [f"127.1.{n // 250}.{n % 250}" for n in range(15_000)]
    checked("pages_per_tick = 6000", hosts=hosts)
    with pytest.raises(UsageError, match="over 15,001 hosts, needs a Timeout of 121"):
        checked("pages_per_tick = 100_000", ("Timeout: 170", "Timeout: 120"), hosts=hosts)
