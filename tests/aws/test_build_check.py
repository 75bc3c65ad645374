import pytest

from layers.check import check
from surveyor.aws import sizing
from surveyor.errors import UsageError
from surveyor.extract.worker import memory_needed
from surveyor.settings import Limits
from tests.store.aws_stores import ROOT

WHOLE_SITE = "max_bytes = 5_000_000\ntimeout_seconds = 30\npages_per_tick = 100_000\nlinks_per_page = 5000"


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


@pytest.mark.parametrize(
    ("limits", "message", "remedy"),
    [
        ("tick_seconds = 60", r"tick_seconds is 60.*rate\(3 minutes\)", ("rate(3 minutes)", "rate(1 minute)")),
        ("timeout_seconds = 120", "needs a Timeout of 217 for FetcherFunction", ("Timeout: 180", "Timeout: 217")),
        (WHOLE_SITE, "`MemorySize: 384` to `MemorySize: 2227`", ("Size: 384", "Size: 2227")),
        (
            "pages_per_tick = 10_000\ncooldown_seconds = 0",
            "needs a Timeout of 241 for PlannerFunction",
            ("Timeout: 170", "Timeout: 241"),
        ),
    ],
)
def test_limits_that_the_stack_cannot_hold_are_refused_with_a_remedy_that_works(checked, limits, message, remedy):
    with pytest.raises(UsageError, match=message):
        checked(limits)
    checked(limits, remedy)


def test_a_private_survey_is_refused(checked):
    with pytest.raises(UsageError, match="publish is false, and a stack's bucket is public"):
        checked("", publish=False)


def test_a_budget_that_cooldowns_cannot_use_costs_the_planner_nothing(checked):
    checked("pages_per_tick = 100_000")


def test_no_remedy_is_offered_that_aws_would_refuse(checked):
    with pytest.raises(UsageError, match="Lambda allows 10240 at most"):
        checked("max_bytes = 50_000_000")
    with pytest.raises(UsageError, match="VisibilityTimeout to 1080"):
        checked("", ("VisibilityTimeout: 1080", "VisibilityTimeout: 100"))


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


def test_many_hosts_count_against_the_planners_time(checked):
    checked("pages_per_tick = 1500")
    with pytest.raises(UsageError, match="over 2,001 hosts, needs a Timeout of 201"):
        checked("pages_per_tick = 1500", hosts=(f"127.1.{n // 250}.{n % 250}" for n in range(2000)))
