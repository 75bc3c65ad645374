"""A data folder of every released format opens whole, and its survey goes on."""

from contextlib import closing

import pytest

from surveyor.crawler import planner
from surveyor.crawler.models import STORE_VERSION
from surveyor.http import urls
from tests.formats.freeze import Relocated, handbook, unpack
from tests.support.corpus import found, log_of
from tests.support.sites import page
from tests.support.surveys import JumpingClock, Surveyor, command, json_lines

every_version = pytest.mark.parametrize("version", range(1, STORE_VERSION + 1))


@pytest.fixture
def data(tmp_path, version):
    return unpack(version, tmp_path)


@every_version
def test_its_history_and_texts_are_all_there(data, tmp_path):
    visits = json_lines(command("log", "--json", "--data", data).stdout)
    outcomes = {}
    for visit in visits:
        outcomes.setdefault(visit["url"].rpartition("/")[2], []).append(visit["outcome"])
    assert outcomes["changed"] == ["read", "read"] and outcomes["withdrawn"] == ["read", "withdrawn"]
    assert outcomes[""] == outcomes["target"] == ["read", "unchanged"]
    assert command("export", tmp_path / "out", "--data", data).returncode == 0
    assert command("audit", data, "--export", tmp_path / "out").returncode == 0


@every_version
@pytest.mark.parametrize("rebuilt", [False, True])
def test_its_pages_bookmarks_and_mirrors_are_found(data, rebuilt):
    if rebuilt:
        assert command("search", "--rebuild", "--data", data).returncode == 0
    assert [len(found(data, word)) for word in ("zqalpaca", "zqferret", "zqdingo", "zqeland")] == [1, 1, 1, 1]
    assert found(data, "zqbison") == found(data, "zqcamel") == []


@every_version
def test_its_frontier_and_ledger_go_on(data):
    clock = JumpingClock()
    surveyor = Surveyor(data, clock)
    before = log_of(surveyor)
    assert command("audit", data).returncode == 0  # it remembers this checkpoint
    with closing(handbook(clock)) as site:
        outcomes = surveyor.crawl(client=Relocated(clock, site)).outcomes()
    assert outcomes["/later"] == outcomes["/"] == "unchanged" and outcomes["/changed"] == "read"
    assert not {"/withdrawn", "/private", "/bookmark"} & set(site.paths)
    assert log_of(surveyor).size > before.size and command("audit", data).returncode == 0


def test_the_first_run_on_a_store_of_format_1_works_out_what_is_current(tmp_path, site):
    """In `1-stale`, each page's path says what became of it, and its text has the word `zq` + its path."""
    clock = JumpingClock(1_790_000_000.0 + 30.1 * 86400)
    surveyor = Surveyor(unpack("1-stale", tmp_path), clock)
    assert surveyor.files_with("zqleaked")
    surveyor.home.publish()
    planner.tidy(surveyor.survey)
    surveyor.home.publish()
    assert {urls.parts(url).target for url in surveyor.current()} == {"/", "/kept", "/flaky", "/new"}
    assert surveyor.files_with("zqleaked") == [] and surveyor.survey.stored_settings.store_version == STORE_VERSION
    assert all(surveyor.files_with(f"zq{word}.") for word in ("deleted", "moved", "excluded"))
    assert [len(found(surveyor.path, word)) for word in ("zqkept", "zqdeleted", "zqexcluded")] == [1, 0, 0]

    host = site({"/large": page(text="long " * 1000)})
    visits = surveyor.crawl(*surveyor.survey.settings.seeds, client=Relocated(clock, host))
    assert (urls.parts(visits[0].url).target, visits[0].outcome) == ("/excluded", "restored")
    assert visits.outcomes()["/large"] == "read"
    assert command("audit", surveyor.path).returncode == 0


def test_a_store_of_format_2_gives_up_what_it_kept_on_a_guess(tmp_path, site):
    """In `2-stale`, /tokens moved to a refusal in /auth/, four pages gave one notice, and /archived has noarchive."""
    clock = JumpingClock(1_790_000_000.0 + 15.1 * 86400)
    surveyor = Surveyor(unpack("2-stale", tmp_path), clock)
    before = surveyor.current()
    assert surveyor.files_with("zqtokens") and len(found(surveyor.path, "zqm0")) == 1
    surveyor.home.publish()
    assert surveyor.files_with("zqtokens") == [] and surveyor.current() == before
    clock.pass_days(15)
    host = site({"/archived": page(head="<meta name=robots content=noarchive>")})
    assert surveyor.crawl(client=Relocated(clock, host)).outcomes()["/archived"] == "withdrawn"
    assert surveyor.files_with("zqarchived") == [] and surveyor.audit() == []
