"""Promise 4: cooldowns and pauses."""

from itertools import pairwise

import pytest

from surveyor.clock import DAY, HOUR, MINUTE
from surveyor.crawler.fetcher import Fetcher
from surveyor.crawler.models import Job
from tests.support.sites import Answer, page, redirect, robots
from tests.support.surveys import Surveyor


def gaps(*sites):
    seen = sorted((request for each in sites for request in each.seen), key=lambda request: request.began)
    return [later.began - earlier.ended for earlier, later in pairwise(seen)]


@pytest.mark.parametrize("tick", [0, 180])
def test_the_cooldown_covers_every_port_and_kind_of_request(surveyor, site, clock, tick):
    def slow(handler):
        clock.sleep(9)
        return page()

    one = site({"/": page("/old", "/slow"), "/old": redirect("/new"), "/slow": slow})
    two = site({"/": page("/1")}, address=one.host)
    surveyor.crawl(one.url(), two.url(), limits={"cooldown_seconds": 20, "tick_seconds": tick})
    assert len(gaps(one, two)) == 7
    assert min(gaps(one, two)) >= 20


@pytest.mark.parametrize(("asked", "kept"), [(5, 20), (45, 45), (3600, 60)])
def test_a_longer_crawl_delay_is_honoured_up_to_its_ceiling(surveyor, site, asked, kept):
    host = site({"/robots.txt": robots(f"User-agent: *\nCrawl-delay: {asked}"), "/": page("/1", "/2")})
    surveyor.crawl(host.url(), limits={"cooldown_seconds": 20})
    assert len(gaps(host)) == 3
    assert all(kept <= gap < kept + 1 for gap in gaps(host))


@pytest.mark.parametrize(
    ("answer", "pause"),
    [
        (Answer(status=429, headers={"Retry-After": "7200"}), 2 * HOUR),
        (Answer(status=503), 10 * MINUTE),
        (Answer(status=429, headers={"Retry-After": "99999999"}), DAY),
        (Answer(status=403, headers={"cf-mitigated": "challenge"}), 10 * MINUTE),
    ],
)
def test_a_busy_host_is_paused(surveyor, site, clock, answer, pause):
    host = site({"/": page("/busy", "/next"), "/busy": answer})
    surveyor.crawl(host.url())
    clock.time = host.seen[-1].ended + pause - 2 * MINUTE
    surveyor.crawl()
    assert host.paths[-1] == "/busy"
    clock.sleep(3 * MINUTE)
    surveyor.crawl()
    assert "/next" in host.paths
    assert gaps(host)[2] >= pause


def test_a_longer_cooldown_in_new_settings_counts_from_the_last_request(surveyor, site):
    host = site({"/": page("/1")})
    surveyor.crawl(host.url(), pages=1)
    surveyor.crawl(host.url(), limits={"cooldown_seconds": 50})
    assert gaps(host)[1] >= 50


def test_the_tick_budget_holds_across_runs(surveyor, site, clock):
    host = site({"/": page(*(f"/{n}" for n in range(14)))})
    began = clock.now()
    surveyor.crawl(host.url(), limits={"tick_seconds": 180}, pages=4)
    surveyor.crawl()
    ticks = [int((seen.began - began) // 180) for seen in host.seen[1:]]
    assert ticks == [0] * 4 + [1] * 6 + [2] * 5


def test_a_lease_left_by_a_crash_is_waited_out_however_long(surveyor, site, clock):
    host = site({"/": page("/a")})
    surveyor.crawl(host.url(), limits={"cooldown_seconds": 55, "timeout_seconds": 100}, pages=1)
    clock.sleep(60)
    Fetcher(surveyor.survey).begin(Job(host.host))
    died_at = clock.now()
    assert surveyor.crawl().outcomes() == {"/a": "read"}
    assert host.seen[-1].began >= died_at + 155


def test_a_budget_adopted_by_another_process_binds_a_running_crawl(surveyor, site, clock):
    host = site({"/": page("/a")})
    surveyor.crawl(host.url(), pages=1)
    clock.sleep(5)
    Surveyor(surveyor.path, clock).apply_settings(host.url(), limits={"tick_seconds": 180})
    assert Fetcher(surveyor.survey).begin(Job(host.host)) is None
