"""The survey's state, as `status` and the plate both take it from crawler/activity.py."""

import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest

from surveyor.clock import DAY, HOUR, MINUTE
from surveyor.crawler import activity, presence, withdrawal
from tests.support.sites import NOINDEX, SITE_FILES, Answer, page, redirect, words

CHALLENGE = Answer(status=403, headers={"cf-mitigated": "challenge"})
PATHS = [f"/{n}" for n in range(8)]
ABSENT = "No crawl is running."


def late(handler):
    threading.Event().wait(0.4)


# Each kind of answer, with the words for it if it holds its host up.
ANSWERS = {
    "text": (page(text=words("more", 200) + " {path}"), None),
    "404": (Answer(status=404), None),
    "410": (Answer(status=410), None),
    "401": (Answer(status=401), None),
    "301": (redirect("http://elsewhere.invalid/"), None),
    "image": (Answer(b"GIF89a", headers={"Content-Type": "image/gif"}), None),
    "402": (Answer(status=402), "answered 402"),
    "405": (Answer(status=405), "answered 405"),
    "403": (Answer(status=403), "answered 403"),
    "429": (Answer(status=429), "answered 429, so we paused"),
    "500": (Answer(status=500), "answered 500"),
    "503": (Answer(status=503), "answered 503, so we paused"),
    "challenge": (CHALLENGE, "answered with a bot challenge, so we paused"),
    "hang-up": (lambda handler: None, "could not be read: network error"),
    "timeout": (late, "could not be read: timeout"),
}


def after(surveyor, seconds=0):
    surveyor.clock.sleep(seconds)
    return activity.phase_now(surveyor.survey)


@pytest.mark.parametrize(("kind", "new_pages_wait"), list(product(ANSWERS, [True, False])))
def test_the_state_follows_from_the_latest_answers_and_whether_a_crawl_runs(surveyor, site, kind, new_pages_wait):
    answer, trouble = ANSWERS[kind]
    paths = PATHS if new_pages_wait else PATHS[:3]
    docs = site({"/": page(*paths), **{path: page(text=words(path)) for path in paths}})
    limits = {"timeout_seconds": 0.2 if kind == "timeout" else 12}
    surveyor.crawl(docs.url(), pages=5 if new_pages_wait else None, limits=limits)
    docs.routes |= dict.fromkeys(["/", *paths], answer)
    if not new_pages_wait:
        surveyor.clock.pass_days(15)
    surveyor.crawl(pages=3 if new_pages_wait else None)
    stopped = after(surveyor)
    with presence.running(surveyor.survey):
        running = after(surveyor)
    is_due = new_pages_wait and "paused" not in (trouble or "")
    assert running.state == ("held_up" if trouble else "reading" if is_due else "at_rest")
    assert stopped.state == ("stopped" if is_due else running.state)
    assert stopped.detail == f"{running.detail} {ABSENT}"
    assert trouble in running.detail if trouble else docs.host not in running.detail


def test_a_finished_crawl_is_at_rest_until_its_revisits_are_due(surveyor, site):
    assert after(surveyor).state == "not_begun"
    surveyor.crawl(site({"/": page("/a")}).url())
    assert (after(surveyor, HOUR).state, after(surveyor).detail) == ("at_rest", f"No new page waits. {ABSENT}")
    assert after(surveyor, 14 * DAY).state == "stopped"


def test_a_good_answer_ends_the_trouble(surveyor, site):
    docs = site({"/": page(*PATHS), **dict.fromkeys(PATHS[:4], Answer(status=500))})
    surveyor.crawl(docs.url(), pages=5)
    with presence.running(surveyor.survey):
        assert after(surveyor).state == "held_up"
        surveyor.crawl(pages=1)
        assert after(surveyor).state == "reading"


def test_broken_pages_of_a_working_site_hold_nothing_up_however_often_they_are_tried(surveyor, site):
    docs = site({"/": page(*PATHS), **dict.fromkeys(PATHS[1::2], Answer(status=500))})
    surveyor.crawl(docs.url())
    surveyor.live(HOUR)
    assert docs.paths.count(PATHS[-1]) > 2
    assert after(surveyor).state == "at_rest"


def test_a_site_that_answers_403_for_each_missing_site_file_is_not_held_up(surveyor, site):
    docs = site({"/": page("/a"), **dict.fromkeys(SITE_FILES, Answer(status=403))})
    surveyor.crawl_whole(docs.url())
    surveyor.clock.pass_days(2)
    surveyor.crawl()
    assert docs.paths[-1] in SITE_FILES
    assert after(surveyor).state == "at_rest"


def test_a_site_whose_pages_fail_stays_held_up_when_its_robots_file_is_read(surveyor, site):
    docs = site({"/": Answer(status=500)})
    surveyor.crawl(docs.url(), limits={"robots_ttl_hours": 0.1})
    surveyor.clock.sleep(7 * MINUTE)
    surveyor.crawl()
    assert (docs.paths[-1], after(surveyor).state) == ("/robots.txt", "held_up")


def test_revisits_that_wait_for_an_outage_to_end_are_held_up(surveyor, site):
    docs = site({"/": page(*PATHS)})
    surveyor.crawl(docs.url())
    docs.routes |= dict.fromkeys(["/", *PATHS], page(text="Back soon.", head=NOINDEX))
    surveyor.clock.pass_days(15)
    surveyor.crawl()
    assert (after(surveyor).state, "look like an outage" in after(surveyor).detail) == ("held_up", True)


@pytest.mark.parametrize(
    ("routes", "said"),
    [
        ({"/": Answer(status=500)}, "its latest page answered 500"),
        ({"/": CHALLENGE}, "a bot challenge"),
        ({"/robots.txt": Answer(status=500)}, "robots.txt answered 500"),
        ({"/.well-known/tdmrep.json": Answer(status=429)}, "tdmrep.json answered 429"),
        ({"/.well-known/tdmrep.json": CHALLENGE}, "tdmrep.json answered with a bot challenge"),
    ],
)
def test_a_site_that_fails_from_the_start_is_named_with_the_next_try(surveyor, site, routes, said):
    surveyor.crawl_whole(site(routes).url())
    phase = after(surveyor)
    assert (phase.state, said in phase.detail, ABSENT in phase.detail) == ("held_up", True, True)
    assert phase.next_try_at > surveyor.clock.now() + 9 * MINUTE


def test_a_dead_site_that_has_left_the_settings_holds_nothing_up(surveyor, site, clock):
    dropped, kept = site(), site()
    surveyor.crawl(dropped.url(), kept.url())
    dropped.routes["/robots.txt"] = Answer(status=500)
    clock.pass_days(2)
    surveyor.crawl()
    assert after(surveyor).state == "held_up"
    surveyor.crawl(kept.url())
    assert after(surveyor).state == "at_rest"


@pytest.mark.parametrize("same_host", [True, False])
def test_one_closed_origin_does_not_hold_up_another(surveyor, site, same_host):
    docs = site({"/": page("/a", "/b")})
    closed = site({"/robots.txt": Answer(status=500)}, address=docs.host if same_host else None)
    with presence.running(surveyor.survey):
        surveyor.crawl(closed.url(), docs.url(), pages=1)
        assert after(surveyor).state == "reading"
        surveyor.crawl()
        assert after(surveyor).state == "held_up"


def test_a_crawl_that_is_killed_is_stopped_at_once(surveyor, site):
    asked = threading.Event()
    surveyor.apply_settings(site({"/": lambda handler: asked.set()}).url(), limits={"cooldown_seconds": 0})
    argv = [sys.executable, "-m", "surveyor", "crawl", "--watch", "--data", surveyor.path]
    with subprocess.Popen(argv, stderr=subprocess.DEVNULL) as crawl:
        try:
            assert asked.wait(60)
            assert ABSENT not in after(surveyor).detail
        finally:
            crawl.kill()
    assert ABSENT in after(surveyor).detail


def test_those_who_ask_at_once_do_not_take_each_other_for_a_crawl(surveyor, site):
    surveyor.crawl(site().url())
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(presence.running_since, [surveyor.survey] * 2000)) == {None}


def test_a_crawl_that_is_stuck_stalls_and_a_withdrawal_does_not_revive_it(surveyor, site):
    docs = site({"/": page("/a", "/b")})
    with presence.running(surveyor.survey):
        surveyor.crawl(docs.url(), pages=1)
        assert after(surveyor).state == "reading"
        assert after(surveyor, 2 * MINUTE).state == "stalled"
        withdrawal.withdraw(surveyor.survey, docs.url())
        assert after(surveyor).state == "stalled"


def test_a_stuck_watch_stalls_once_a_revisit_is_overdue(surveyor, site):
    with presence.running(surveyor.survey):
        surveyor.crawl(site().url(), limits={"revisit_days": 0.25})
        assert after(surveyor, 5 * HOUR).state == "at_rest"
        assert after(surveyor, 2 * HOUR).state == "stalled"


def test_a_long_cooldown_is_not_a_stall(surveyor, site):
    docs = site({"/": page("/a")})
    with presence.running(surveyor.survey):
        surveyor.crawl(docs.url(), limits={"cooldown_seconds": 600, "tick_seconds": 1})
        assert after(surveyor, 10 * MINUTE).state == "reading"
        assert after(surveyor, 2 * MINUTE).state == "stalled"
