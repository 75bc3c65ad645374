"""Dying halfway: each write of a visit fails in turn, before and after it lands."""

import itertools

import pytest

from surveyor.crawler import planner
from surveyor.crawler.fetcher import Fetcher
from surveyor.crawler.models import SETTINGS_KEY, Job, StoredSettings
from surveyor.crawler.politeness import Claim
from surveyor.crawler.runner import Agenda
from surveyor.crawler.survey import Survey
from surveyor.errors import StoreError, UsageError
from surveyor.http.client import HttpClient
from surveyor.store.ports import Write
from surveyor.store.records import encode, read
from tests.simulation.faults import Death
from tests.support.sites import page
from tests.support.surveys import Surveyor


class DyingAt:
    def __init__(self, port, countdown):
        self._port, self._countdown = port, countdown

    def __getattr__(self, name):
        def call(*arguments, **options):
            writes = name in ("transact", "put")
            if writes and next(self._countdown) == 0:
                raise Death
            result = getattr(self._port, name)(*arguments, **options)
            if writes and next(self._countdown) == 0:
                raise Death
            return result

        return call


def work(survey, job):
    """What one invocation of the fetcher does."""
    fetcher, client = Fetcher(survey), HttpClient(survey.clock)
    if isinstance(step := fetcher.begin(job), Claim):
        fetcher.finish(step, client.get(step.request))
    client.close()
    return step


def planned(surveyor):
    agenda = Agenda(surveyor.clock.now)
    planner.plan(surveyor.survey, agenda)
    return [agenda.pop() for _ in iter(lambda: agenda.first()[1], None)]


@pytest.mark.parametrize("moment", range(10))
def test_a_death_at_any_write_loses_no_page_and_doubles_no_visit(surveyor, site, clock, moment):
    host = site({"/first": page(), "/": page(*(f"/{n}" for n in range(30)))})
    surveyor.crawl(host.url("/first"), host.url(), pages=1)
    clock.sleep(5)
    countdown = itertools.count(moment, -1)
    table, files = (DyingAt(port, countdown) for port in (surveyor.survey.table, surveyor.survey.files))
    with pytest.raises(Death):
        work(Survey(table, files, clock), Job(host.host))
    surveyor.crawl()
    assert surveyor.survey.host(host.host).tally == {"read": 16, "left_out/links_per_page": 16}
    assert len(surveyor.survey.files.keys("text/")) == 16
    times = [seen.began for seen in host.seen if seen.path == "/"]
    assert len(times) == 1 or times[1] - times[0] >= 12 + 1


def test_a_text_that_no_visit_came_to_name_is_deleted(surveyor, site, clock):
    host = site({"/": page(text="What the page said when the fetcher died.")})
    surveyor.crawl(host.url("/first"), host.url(), pages=1)
    clock.sleep(5)
    with pytest.raises(Death):
        files = DyingAt(surveyor.survey.files, itertools.count(1, -1))
        work(Survey(surveyor.survey.table, files, clock), Job(host.host))
    assert len(surveyor.survey.files.keys("text/")) == 2
    host.routes["/"] = page(head='<meta name="robots" content="noindex">')
    surveyor.crawl()
    assert len(surveyor.survey.files.keys("text/")) == 1


def test_a_page_that_kills_every_fetcher_does_not_block_the_frontier(surveyor, site, clock):
    host = site({"/": page("/poison", "/next")})
    surveyor.crawl(host.url(), pages=1)
    for _ in range(5):
        clock.sleep(60)
        assert Fetcher(surveyor.survey).begin(Job(host.host)).request.url == host.url("/poison")
    clock.sleep(60)
    for _ in range(2):
        work(surveyor.survey, Job(host.host))
        clock.sleep(2)
    assert surveyor.survey.host(host.host).tally == {"read": 2, "network_error/result_lost": 1}


def test_a_full_disk_stops_the_crawl_with_its_cause_and_nothing_is_lost(surveyor, site, clock):
    host = site({"/": page("/a")})
    surveyor.crawl(host.url(), pages=1)
    surveyor.survey.files._draft.symlink_to("/dev/full")
    with pytest.raises(StoreError, match="No space left"), pytest.MonkeyPatch.context() as patch:
        patch.setattr("pathlib.Path.unlink", lambda *arguments, **options: None)
        surveyor.crawl()
    assert Surveyor(surveyor.path, clock).crawl().outcomes() == {"/a": "read"}


def test_a_tick_delivered_twice_spends_one_budget(surveyor, site, clock):
    surveyor.apply_settings(*(site().url() for _ in range(9)), limits={"tick_seconds": 180})
    assert sum(job.slot is not None for job in planned(surveyor)) == 6
    clock.sleep(100)
    assert planned(surveyor) == []
    clock.sleep(79)
    assert sum(job.slot is not None for job in planned(surveyor)) == 6


def test_a_message_delivered_twice_or_late_changes_nothing(surveyor, site, clock):
    host = site({"/": page("/a", "/b")})
    surveyor.apply_settings(host.url(), limits={"tick_seconds": 180})
    rules, first, second, *_ = planned(surveyor)
    for job in (rules, rules, first, first):
        work(surveyor.survey, job)
        clock.sleep(30)
    clock.sleep(60)
    assert work(surveyor.survey, second) is None
    assert host.paths == ["/robots.txt", "/"]


def test_planning_reads_no_more_of_a_larger_frontier(tmp_path, site, clock):
    def rows_read(links):
        surveyor, host = Surveyor(tmp_path / str(links), clock), site({"/": page(*(f"/{n}" for n in range(links)))})
        surveyor.crawl(host.url(), limits={"tick_seconds": 180, "links_per_page": 5000}, pages=1)
        clock.sleep(180)
        steps = itertools.count()
        surveyor.survey.table._db.set_progress_handler(lambda: next(steps) < 0, 1)
        assert len(planned(surveyor)) == 6
        return next(steps)

    assert rows_read(3000) <= rows_read(30) * 1.1


def test_a_survey_whose_fetchers_never_answer_is_stalled(surveyor, site, clock):
    host = site()
    surveyor.apply_settings(host.url(), limits={"tick_seconds": 180})
    stalled = []
    for _ in range(6):
        jobs = planned(surveyor)
        stalled.append(planner.is_stalled(planner.last_tick(surveyor.survey)))
        clock.sleep(179)
    assert stalled == [False] * 6
    jobs = planned(surveyor)
    assert planner.is_stalled(planner.last_tick(surveyor.survey))
    work(surveyor.survey, jobs[0])
    clock.sleep(180)
    planned(surveyor)
    assert not planner.is_stalled(planner.last_tick(surveyor.survey))


def test_a_store_from_a_later_release_is_refused(surveyor, site, clock):
    surveyor.apply_settings(site().url())
    table = surveyor.survey.table
    charter = read(table, StoredSettings, SETTINGS_KEY)
    charter.store_version += 1
    table.transact([Write(SETTINGS_KEY, table.get(SETTINGS_KEY), encode(charter))])
    with pytest.raises(UsageError, match="Upgrade surveyor"):
        Surveyor(surveyor.path, clock)


def test_a_lost_text_is_put_back_when_its_page_is_next_read(surveyor, site, clock):
    (visit,) = surveyor.crawl(site().url())
    (surveyor.public / "text" / visit.sha256).unlink()
    clock.pass_days(15)
    assert surveyor.crawl().outcomes() == {"/": "unchanged"}
    assert "explains how blocks are made" in surveyor.text(visit.sha256)


def test_the_first_tick_adds_1200_seeds_and_still_reads_six_pages(surveyor, site):
    host = site()
    limits = {"tick_seconds": 180, "cooldown_seconds": 20}
    began = surveyor.clock.now()
    assert len(surveyor.crawl(*(host.url(f"/{n}") for n in range(1200)), limits=limits, pages=6)) == 6
    assert host.seen[-1].began < began + 180 and surveyor.survey.host(host.host).tally["waiting"] == 1194
