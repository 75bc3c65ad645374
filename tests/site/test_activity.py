"""The survey's state, as `status` and the plate both take it from crawler/activity.py."""

import pytest

from surveyor.clock import DAY, HOUR, MINUTE
from surveyor.crawler import activity, withdrawal
from surveyor.crawler.runner import Runner
from surveyor.http.client import HttpClient
from tests.support.sites import Answer, page
from tests.support.surveys import Visits

CHALLENGE = Answer(status=403, headers={"cf-mitigated": "challenge"})


class Killed(Exception):
    pass


def kill_watch(surveyor, *, after_visits):
    """Run `crawl --watch`, and end it with no chance to say so."""

    class Killer(Visits):
        def waiting(self, in_flight, until, host):
            if len(self) >= after_visits and not in_flight:
                raise Killed

    client = HttpClient(surveyor.clock)
    with pytest.raises(Killed):
        Runner(surveyor.survey, client, surveyor.home.publish, Killer()).run(watch=True)
    client.close()


def after(surveyor, seconds=0):
    surveyor.clock.sleep(seconds)
    return activity.phase_now(surveyor.survey)


def test_a_finished_crawl_is_at_rest_until_its_revisits_are_due(surveyor, site):
    assert after(surveyor).state == "not_begun"
    surveyor.crawl(site({"/": page("/a")}).url())
    assert (after(surveyor, HOUR).state, after(surveyor).detail) == ("at_rest", "No new page waits.")
    assert "not running now" in after(surveyor, 2 * DAY).detail
    assert after(surveyor, 13 * DAY).state == "stopped"


def test_a_crawl_that_ends_with_pages_waiting_is_stopped_at_once_and_for_good(surveyor, site):
    surveyor.crawl(site({"/": page("/a", "/b")}).url(), pages=1)
    for seconds in (0, 3 * DAY):
        phase = after(surveyor, seconds)
        assert (phase.state, phase.detail) == ("stopped", "2 pages wait, and the last run has ended.")


def test_a_site_that_goes_down_in_the_middle_holds_the_survey_up(surveyor, site):
    paths = [f"/{n}" for n in range(6)]
    docs = site({"/": page(*paths), **dict.fromkeys(paths[2:], lambda handler: None)})
    surveyor.crawl(docs.url())
    phase = after(surveyor)
    assert phase.state == "held_up"
    assert f"{docs.host}: requests failed with network error" in phase.detail
    assert 9 * MINUTE < phase.next_try_at - surveyor.clock.now() <= 11 * MINUTE


def test_a_site_that_fails_on_its_revisits_holds_the_survey_up(surveyor, site, clock):
    docs = site({"/": page("/a", "/b")})
    surveyor.crawl(docs.url())
    docs.routes |= dict.fromkeys(["/", "/a", "/b"], Answer(status=502))
    clock.pass_days(15)
    surveyor.crawl()
    assert (after(surveyor).state, after(surveyor).detail) == ("held_up", f"{docs.host}: it answered 502.")


def test_one_broken_page_of_a_working_site_holds_nothing_up(surveyor, site):
    surveyor.crawl(site({"/": page("/a", "/b"), "/b": Answer(status=500)}).url())
    assert after(surveyor).state == "at_rest"
    assert "will be tried again" in after(surveyor).detail


@pytest.mark.parametrize(
    ("routes", "words"),
    [
        ({"/": Answer(status=429)}, "it answered 429"),
        ({"/": Answer(status=500)}, "it answered 500"),
        ({"/": CHALLENGE}, "a bot challenge"),
        ({"/": page("/a", "/b"), "/a": CHALLENGE}, "a bot challenge, so we paused"),
        ({"/": page("/a", "/b"), "/a": Answer(status=503)}, "it answered 503, which asks for a pause"),
        ({"/robots.txt": Answer(status=500)}, "robots.txt answered 500"),
    ],
)
def test_being_held_up_names_what_happened(surveyor, site, routes, words):
    surveyor.crawl(site(routes).url())
    assert after(surveyor).state == "held_up"
    assert words in after(surveyor).detail


def test_a_tdmrep_file_that_cannot_be_read_holds_its_site_up(surveyor, site):
    surveyor.crawl(site({"/.well-known/tdmrep.json": Answer(status=500)}).url(), site_files=True)
    assert (after(surveyor).state, "tdmrep.json" in after(surveyor).detail) == ("held_up", True)


def test_a_dead_site_that_has_left_the_settings_holds_nothing_up(surveyor, site, clock):
    dropped, kept = site(), site()
    surveyor.crawl(dropped.url(), kept.url())
    dropped.routes["/robots.txt"] = Answer(status=500)
    clock.pass_days(2)
    surveyor.crawl()
    assert after(surveyor).state == "held_up"
    surveyor.crawl(kept.url())
    assert after(surveyor).state == "at_rest"


def test_one_closed_origin_does_not_hold_up_another_of_its_host(surveyor, site):
    docs = site({"/": page("/a", "/b")})
    closed = site({"/robots.txt": Answer(status=500)}, address=docs.host)
    surveyor.apply_settings(closed.url(), docs.url())
    kill_watch(surveyor, after_visits=2)
    assert after(surveyor).state == "reading"
    assert activity.prospect(surveyor.survey, surveyor.survey.host(docs.host)).hindrance is None
    surveyor.crawl()
    assert after(surveyor).state == "held_up"


def test_a_killed_crawl_stalls_and_a_withdrawal_does_not_revive_it(surveyor, site):
    docs = site({"/": page("/a", "/b")})
    surveyor.apply_settings(docs.url())
    kill_watch(surveyor, after_visits=1)
    assert after(surveyor).state == "reading"
    assert after(surveyor, 2 * MINUTE).state == "stalled"
    withdrawal.withdraw(surveyor.survey, docs.url())
    assert after(surveyor).state == "stalled"


def test_a_killed_watch_stalls_once_a_revisit_is_overdue(surveyor, site):
    surveyor.apply_settings(site().url(), limits={"revisit_days": 0.25})
    kill_watch(surveyor, after_visits=1)
    assert after(surveyor, 5 * HOUR).state == "at_rest"
    assert after(surveyor, 2 * HOUR).state == "stalled"


def test_a_long_cooldown_is_not_a_stall(surveyor, site):
    surveyor.apply_settings(site({"/": page("/a")}).url(), limits={"cooldown_seconds": 600})
    kill_watch(surveyor, after_visits=1)
    assert after(surveyor, 10 * MINUTE).state == "reading"
    assert after(surveyor, 2 * MINUTE).state == "stalled"
