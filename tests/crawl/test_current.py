"""Which pages are current, in the table and in the ledger alike."""

import pytest

from surveyor.crawler.status import explain
from tests.support.sites import Answer, page, redirect
from tests.support.surveys import command

SOFT_404 = Answer("<title>Not found</title><h1>Not found</h1><a href=/>Home</a>")
LOGIN = Answer("<title>Sign in</title><h1>Sign in</h1><form><input name=user><input type=password></form>")


@pytest.mark.parametrize(
    ("answer", "state", "current"),
    [
        (redirect("/new"), "moved", {"/", "/new"}),
        (redirect("/login", 302), "moved", {"/"}),
        (Answer(status=404), "gone", {"/"}),
        (Answer(status=403), "gone", {"/"}),
        (SOFT_404, "gone", {"/"}),
        (LOGIN, "gone", {"/"}),
        (Answer(""), "gone", {"/"}),
        (page(text="x" * 600_000), "gone", {"/"}),
        (Answer(status=500), "read", {"/", "/old"}),
        (Answer(status=429, headers={"Retry-After": "1"}), "read", {"/", "/old"}),
        (redirect("/old", 302), "read", {"/", "/old"}),
        (lambda handler: None, "read", {"/", "/old"}),
    ],
)
def test_a_pages_latest_word_decides_and_its_text_stays_as_history(surveyor, site, clock, answer, state, current):
    host = site({"/": page("/old"), "/login": LOGIN})
    _, first = surveyor.crawl(host.url())
    host.routes["/old"] = answer
    clock.pass_days(15)
    surveyor.crawl()
    assert set(surveyor.current()) == set(map(host.url, current))
    assert explain(surveyor.survey, first.url).state == state and surveyor.text(first.sha256)


def test_a_failure_does_not_bring_a_gone_page_back_but_a_text_does(surveyor, site, clock):
    host = site()
    surveyor.crawl(host.url())
    for answer, current in ((Answer(status=404), 0), (Answer(status=500), 0), (page(), 1)):
        host.routes["/"] = answer
        clock.pass_days(15)
        surveyor.crawl()
        assert len(surveyor.current()) == current


@pytest.mark.parametrize("edit", [{"exclude": ["*/a"]}, {"limits": {"max_depth": 0}}, {"include": ["*/zzz"]}, None])
def test_pages_outside_the_settings_are_not_current_until_the_edit_is_undone(surveyor, site, clock, edit):
    host, other = site({"/": page("/a")}), site()
    seeds = host.url(), other.url()
    read = {visit.url: visit for visit in surveyor.crawl(*seeds)}
    clock.pass_days(0.5)
    surveyor.crawl(*(seeds if edit else seeds[1:]), **edit or {})
    assert host.url("/a") not in surveyor.current() and other.url() in surveyor.current()
    [restored] = surveyor.crawl(*seeds).of(host.url("/a"))
    assert surveyor.current() == {url: visit.sha256 for url, visit in read.items()}
    assert restored.read_at == read[restored.url].fetched_at and host.paths == ["/robots.txt", "/", "/a"]
    assert command("audit", surveyor.path).returncode == 0


def test_a_gone_page_is_not_brought_back_by_undoing_an_edit(surveyor, site, clock):
    host = site({"/": page("/a")})
    surveyor.crawl(host.url())
    host.routes["/a"] = Answer(status=404)
    clock.pass_days(15)
    surveyor.crawl()
    surveyor.crawl(host.url(), exclude=["*/a"])
    surveyor.crawl(host.url())
    assert set(surveyor.current()) == {host.url()}
