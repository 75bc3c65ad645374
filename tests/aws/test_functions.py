"""What the three functions add to the survey, on the embedded store and a clock that jumps."""

import json

import pytest
from pydantic import ValidationError

from surveyor.aws import sizing
from surveyor.aws.fetcher import LAST_RECEIPT, MAX_DEFERRALS, FetcherFunction
from surveyor.aws.planner import PlannerFunction
from surveyor.aws.publisher import PublisherFunction
from surveyor.clock import HOUR, MINUTE
from surveyor.crawler.stored_settings import apply_settings
from surveyor.errors import StoreError, SurveyorError
from surveyor.http.client import HttpClient
from surveyor.settings import Limits, validate, whole_site
from surveyor.tlog.keys import KeyFile
from tests.aws.lambda_events import Recorded, context, sqs_event
from tests.store.aws_stores import resource
from tests.support.sites import Answer, page, redirect

SIZES = sizing.sizes(Limits(), hosts=1)
MEGABYTES = SIZES["FetcherMegabytes"]
KEPT, DELETED = {"batchItemFailures": [{"itemIdentifier": "0"}]}, {"batchItemFailures": []}


class Functions:
    def __init__(self, surveyor, site, **limits):
        self.survey, self.clock, self.site, self.queue = surveyor.survey, surveyor.clock, site, Recorded()
        self.planner = PlannerFunction(
            self.survey, self.queue, validate({"seeds": [site.url()], "limits": limits}), "s"
        )
        self.fetcher = FetcherFunction(self.survey, self.queue, HttpClient(self.clock), MEGABYTES)
        self.publisher = PublisherFunction(self.survey, KeyFile(surveyor.path / "key"), "https://bucket.example")

    def tick(self):
        """The bodies of its jobs. The first is for robots.txt when that is due."""
        self.queue.sent.clear()
        self.stalled = self.planner({}, None)["stalled"]
        return [body for body, _ in self.queue.sent]

    def fetch(self, *bodies, seconds=180, **options):
        return self.fetcher(sqs_event(*bodies, **options), context(self.clock, seconds))

    def publish(self):
        return self.publisher({}, context(self.clock))


@pytest.fixture
def functions(surveyor, site):
    return Functions(surveyor, site({"/": page("/a", "/b")}))


def test_an_early_job_goes_back_to_the_queue_for_the_rest_of_the_cooldown(functions, clock):
    robots, first, *_ = functions.tick()
    assert functions.fetch(robots) == DELETED
    clock.sleep(5)
    began = clock.now()
    assert functions.fetch(first) == KEPT
    assert (clock.now(), functions.queue.deferred) == (began, [pytest.approx(15.01)])
    clock.sleep(16)
    assert functions.fetch(first) == functions.fetch(first) == DELETED
    assert functions.site.paths == ["/robots.txt", "/"]


def test_a_job_that_had_to_read_robots_first_keeps_its_slot(functions, clock):
    _, first, *_ = functions.tick()
    assert functions.fetch(first) == KEPT
    clock.sleep(*functions.queue.deferred)
    assert functions.fetch(first, receipts=2) == DELETED
    assert functions.site.paths == ["/robots.txt", "/"]


def test_what_needs_no_wait_is_done_in_one_invocation(surveyor, site):
    functions = Functions(surveyor, site({"/robots.txt": redirect("/moved/robots.txt")}), cooldown_seconds=0)
    assert functions.fetch(functions.tick()[1]) == DELETED
    assert functions.site.paths == ["/robots.txt", "/moved/robots.txt", "/"]


def test_a_short_cooldown_is_waited_out_rather_than_rounded_up_by_the_queue(surveyor, site):
    functions = Functions(surveyor, site({"/": page("/a")}), cooldown_seconds=1)
    assert [functions.fetch(job) for job in functions.tick()[:3]] == [DELETED] * 3
    first, second, third = (request.began for request in functions.site.seen)
    assert (second - first, third - second, functions.queue.deferred) == (*[pytest.approx(1.01, abs=0.001)] * 2, [])


def test_sections_that_two_fetchers_find_at_once_are_both_kept_through_later_ticks(surveyor, site):
    seeds = [site().url("/docs/start/here") for _ in range(2)]
    deployed, survey = validate(whole_site(seeds)), surveyor.survey
    apply_settings(survey, deployed)
    first, second = (deployed.changed(sections={seed: [seed.removesuffix("start/here")]}) for seed in seeds)
    atomically = survey.atomically

    def overtaken(step):
        del survey.atomically
        apply_settings(survey, first)
        return atomically(step)

    survey.atomically = overtaken
    apply_settings(survey, second)
    PlannerFunction(survey, Recorded(), deployed, "s")({}, None)
    assert survey.settings.sections == first.sections | second.sections


def test_deferrals_never_make_a_dead_letter(functions, clock):
    robots, first, *_ = functions.tick()
    functions.fetch(robots)
    assert functions.fetch(first, receipts=MAX_DEFERRALS) == KEPT
    assert functions.fetch(first, receipts=MAX_DEFERRALS + 1) == DELETED
    assert int(resource("Queue")["RedrivePolicy"]["maxReceiveCount"]) >= MAX_DEFERRALS + 5
    clock.sleep(180)
    assert json.loads(functions.tick()[0])["url"] == functions.site.url()


def test_a_job_that_would_expire_while_waiting_is_dropped(functions, clock):
    robots, first, *_ = functions.tick()
    clock.sleep(170)
    assert functions.fetch(robots) == functions.fetch(first) == DELETED
    assert functions.site.paths == ["/robots.txt"]


def test_no_request_is_begun_that_lambda_might_cut_off(functions):
    assert functions.fetch(functions.tick()[0], seconds=20) == KEPT
    assert functions.site.paths == []


def test_a_bad_message_fails_alone_and_is_retried_with_growing_waits(functions):
    robots, *_ = functions.tick()
    assert functions.fetch("{}", robots, receipts=3) == KEPT
    assert (functions.site.paths, functions.queue.deferred) == (["/robots.txt"], [3])
    with pytest.raises(ValidationError):
        functions.fetch("not a job")


def test_a_store_that_fails_counts_as_an_error_of_the_function(surveyor, site, monkeypatch):
    def refuse(key, data):
        raise StoreError("access denied")

    functions = Functions(surveyor, site(), cooldown_seconds=0)
    monkeypatch.setattr(functions.survey.files, "put", refuse)
    with pytest.raises(StoreError, match="access denied"):
        functions.fetch(job := functions.tick()[1])
    assert functions.queue.dead == [job]  # its request was made, so there is nothing to retry


@pytest.mark.parametrize(("delay", "tries"), [(0, LAST_RECEIPT), (145, 3), (175, 1)])
def test_a_real_job_that_keeps_failing_is_a_dead_letter_before_it_expires(functions, clock, monkeypatch, delay, tries):
    def refuse(writes):
        raise StoreError("access denied")

    job = functions.tick()[0]
    monkeypatch.setattr(functions.survey.table, "transact", refuse)
    clock.sleep(delay)
    for receipts in range(1, tries + 1):
        assert functions.queue.dead == []
        with pytest.raises(StoreError):
            functions.fetch(job, receipts=receipts)
        clock.sleep(receipts)
    assert (functions.queue.dead, functions.queue.deferred) == ([job], list(range(1, tries)))


def test_a_job_whose_fetcher_was_killed_is_a_dead_letter_when_it_comes_back(functions, clock):
    job = functions.tick()[0]
    clock.sleep(SIZES["VisibilitySeconds"])
    assert functions.fetch(job) == DELETED  # one that only waited too long has not failed
    with pytest.raises(SurveyorError, match="killed or throttled"):
        functions.fetch(job, receipts=2)
    assert (functions.queue.dead, functions.site.paths) == ([job], [])


def run_ticks(functions, count):
    """Whole ticks with no cooldown. Returns what the planner then finds stalled."""
    for _ in range(count):
        for job in functions.tick():
            functions.fetch(job)
            functions.clock.sleep(1)
        functions.publish()
        functions.clock.sleep(3 * MINUTE)
    functions.tick()
    functions.clock.sleep(3 * MINUTE)
    return functions.stalled


def test_the_metric_says_stalled_while_visits_go_on_and_no_page_is_read(surveyor, site, clock):
    paths = [f"/{n}" for n in range(14)]
    blocked = site({"/": page(*paths), **dict.fromkeys(paths, Answer(status=500))})
    functions = Functions(surveyor, blocked, cooldown_seconds=0)
    assert run_ticks(functions, 2) == []
    assert run_ticks(functions, 1) == ["pages"]
    blocked.routes.clear()
    assert run_ticks(functions, 4) == []


def test_a_survey_that_has_never_read_a_page_is_stalled_at_its_first_miss(surveyor, site, clock):
    functions = Functions(surveyor, site({"/": Answer("<!doctype html><div id=app></div>")}), cooldown_seconds=0)
    assert run_ticks(functions, 1) == ["pages"]
    clock.sleep(HOUR)
    assert run_ticks(functions, 0) == []


@pytest.mark.parametrize("idle", [None, "fetchers", "publisher"])
def test_the_metric_says_stalled_when_a_function_does_nothing_for_a_quarter_of_an_hour(functions, clock, capsys, idle):
    functions.site.routes["/"] = page(*(f"/{n}" for n in range(14)))
    for _ in range(7):
        began, jobs = clock.now(), functions.tick()
        if idle != "fetchers":
            functions.fetch(jobs[0])
        if idle != "publisher":
            functions.publish()
        clock.sleep(began + 3 * MINUTE - clock.now())
    assert functions.stalled == ([idle] if idle else [])

    reports = [json.loads(line) for line in capsys.readouterr().out.splitlines() if '"_aws"' in line]
    assert [report["Stalled"] for report in reports] in ([[[1]], [[1]] * 2] if idle else [[]])  # from the sixth tick
    alarm = resource("StalledAlarm")
    for report in reports:
        (metric,) = report["_aws"]["CloudWatchMetrics"]
        assert (metric["Namespace"], metric["Metrics"][0]["Name"]) == (alarm["Namespace"], alarm["MetricName"])
        assert (metric["Dimensions"], report["service"]) == ([[each["Name"] for each in alarm["Dimensions"]]], "s")


def test_a_fetcher_that_runs_before_the_first_tick_has_nothing_to_do(functions):
    assert functions.fetch('{"host":"127.0.0.1"}') == DELETED


def test_a_publisher_that_runs_before_the_first_tick_puts_up_the_site_and_no_ledger(functions):
    assert functions.publish() == {"done": True}
    assert functions.survey.files.get("index.html")
    assert functions.survey.files.keys("ledger/") == []
