"""Promise 6: revisits and retries."""

import hashlib
from itertools import pairwise

import pytest

from surveyor.clock import DAY, HOUR, MINUTE
from surveyor.extract.result import RECIPES
from tests.support.sites import Answer, page, robots
from tests.support.surveys import command


def test_a_revisit_waits_14_days_and_is_conditional(surveyor, site, clock):
    validators = {"ETag": '"v1"', "Last-Modified": "Mon, 04 Jan 2027 00:00:00 GMT"}
    host = site({"/": page(headers=validators)})
    [first] = surveyor.crawl(host.url())
    host.routes["/"] = Answer(status=304)
    clock.pass_days(13.9)
    assert surveyor.crawl() == []
    clock.pass_days(0.2)
    [second] = surveyor.crawl()
    assert (second.outcome, second.status, second.sha256) == ("unchanged", 304, first.sha256)
    assert [host.seen[-1].headers[name] for name in ("if-none-match", "if-modified-since")] == [*validators.values()]


def test_a_new_recipe_reads_the_page_in_full(surveyor, site, clock, monkeypatch):
    host = site({"/": page(headers={"ETag": '"v1"'})})
    surveyor.crawl(host.url())
    monkeypatch.setitem(RECIPES, "html", "qed-text/99")
    clock.pass_days(15)
    [visit] = surveyor.crawl()
    assert (visit.outcome, visit.recipe) == ("unchanged", "qed-text/99")
    assert "if-none-match" not in host.seen[-1].headers


def test_a_changed_page_keeps_its_versions_and_adds_links(surveyor, site, clock):
    host = site({"/": page(text="The first edition of this page.")})
    [first] = surveyor.crawl(host.url())
    host.routes["/"] = page("/new", text="The second edition of this page.")
    clock.pass_days(15)
    second, new = surveyor.crawl()
    assert (second.outcome, new.url) == ("read", host.url("/new"))
    assert "first edition" in surveyor.text(first.sha256) and "second edition" in surveyor.text(second.sha256)


def test_failures_back_off_to_the_revisit_pace(surveyor, site, clock):
    host = site({"/": Answer(status=500)})
    surveyor.crawl(host.url())
    for step in [5 * MINUTE] * 50 + [6 * HOUR] * 170:
        clock.sleep(step)
        surveyor.crawl()
    waits = [later - earlier for earlier, later in pairwise(s.began for s in host.seen if s.path == "/")]
    assert 10 * MINUTE <= waits[0] < 20 * MINUTE
    assert waits[:7] == sorted(waits[:7])
    assert len(waits) == 8 and all(14 * DAY <= wait < 15 * DAY for wait in waits[6:])


def test_new_pages_and_revisits_take_turns(surveyor, site, clock):
    host = site({"/": page(*(f"/{n}" for n in range(8)))})
    surveyor.crawl(host.url(), pages=4)
    clock.pass_days(15)
    assert [visit.outcome for visit in surveyor.crawl(pages=6)] == ["unchanged", "read"] * 3


@pytest.mark.parametrize(("before", "after", "revisited"), [(1, 30, False), (30, 1, True)])
def test_a_new_revisit_pace_applies_to_pages_already_read(surveyor, site, clock, before, after, revisited):
    host = site()
    surveyor.crawl(host.url(), limits={"revisit_days": before})
    clock.pass_days(2)
    assert bool(surveyor.crawl(host.url(), limits={"revisit_days": after})) == revisited


def test_a_run_sleeps_until_a_retry_that_is_due_soon(surveyor, site, clock):
    host = site({"/": Answer(status=500)})
    surveyor.crawl(host.url())
    clock.sleep(9.5 * MINUTE)
    assert surveyor.crawl().outcomes() == {"/": "http_error"}


def test_reading_goes_on_after_a_run_with_the_clock_a_year_ahead(surveyor, site, clock):
    host, limits = site({"/": page("/a", "/b", "/c")}), {"tick_seconds": 180}
    clock.pass_days(365)
    surveyor.crawl(host.url(), limits=limits, pages=3)
    clock.time -= 365 * DAY
    host.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /a")
    assert surveyor.crawl().outcomes() == {"/a": "withdrawn", "/c": "read"}
    clock.pass_days(14.1)
    assert surveyor.crawl().outcomes() == dict.fromkeys(["/", "/b", "/c"], "unchanged")
    assert command("audit", surveyor.path).returncode == 0


@pytest.mark.parametrize("folder", ["text", "meta"])
@pytest.mark.parametrize("damage", [lambda file: file.unlink(), lambda file: file.write_text("garbled")])
def test_a_lost_file_makes_the_next_revisit_unconditional(surveyor, site, clock, folder, damage):
    def with_etag(handler):
        return Answer(status=304) if handler.headers["If-None-Match"] else page(headers={"ETag": '"1"'})

    surveyor.crawl(site({"/": with_etag}).url())
    [file] = (surveyor.public / folder).iterdir()
    damage(file)
    clock.pass_days(15)
    assert [visit.status for visit in surveyor.crawl()] == [200]
    assert hashlib.sha256(file.read_bytes()).hexdigest() == file.name


def test_a_revisit_with_the_same_html_writes_no_file(surveyor, site, clock):
    [first] = surveyor.crawl(site().url())
    files = {file: file.stat().st_ino for folder in ("text", "meta") for file in (surveyor.public / folder).iterdir()}
    clock.pass_days(15)
    [second] = surveyor.crawl()
    assert (second.outcome, second.sha256, second.meta_sha256) == ("unchanged", first.sha256, first.meta_sha256)
    assert files == {file: file.stat().st_ino for file in files}


def test_a_swapped_link_is_a_change(surveyor, site, clock):
    host = site({"/": page("https://get.example/v1")})
    [first] = surveyor.crawl(host.url())
    host.routes["/"] = page("https://evil.example/v1")
    clock.pass_days(15)
    [second] = surveyor.crawl()
    assert (second.outcome, second.sha256) == ("read", first.sha256) and second.meta_sha256 != first.meta_sha256


@pytest.mark.parametrize(("had_text", "retries"), [(True, 3), (False, 0)])
def test_a_page_that_had_a_text_and_is_gone_gets_a_few_early_retries(surveyor, site, clock, had_text, retries):
    host = site()
    surveyor.apply_settings(host.url())
    if had_text:
        surveyor.crawl()
        clock.pass_days(15)
    host.routes["/"] = Answer(status=404)
    visits = []
    for _ in range(20):
        visits += surveyor.crawl()
        clock.sleep(3 * HOUR)
    assert len(visits) == 1 + retries
    assert command("audit", surveyor.path).returncode == 0


def test_settings_changed_after_a_wrong_clock_are_logged_before_the_links_that_they_allow(surveyor, site, clock):
    host = site({"/": page("/a"), "/a": page("/b")})
    clock.pass_days(365)
    surveyor.crawl(host.url(), limits={"max_depth": 1})
    clock.time -= 365 * DAY
    surveyor.apply_settings(host.url(), limits={"max_depth": 2})
    clock.pass_days(0.1)
    surveyor.crawl()
    assert "/b" in host.paths and command("audit", surveyor.path).returncode == 0
