"""What a site says is recorded. An outage only changes when pages are asked for."""

import pytest

from surveyor import open_data
from surveyor.clock import DAY, HOUR, rfc3339
from surveyor.extract import worker
from tests.support.sites import NOINDEX, Answer, Everywhere, page, redirect, robots, words

PATHS = [f"/{name}" for name in "abcdefgh"]


@pytest.fixture
def host(site, surveyor, clock):
    """A handbook whose revisits are due."""
    host = site({"/": page(*PATHS), **{path: page(text=words(path)) for path in PATHS}})
    surveyor.crawl(host.url())
    clock.pass_days(15)
    return host


def notice(head="", detail=""):
    return page(title="Wartung", text=f"Wir sind in Kürze wieder da. Bitte später versuchen. {detail}", head=head)


@pytest.mark.parametrize("paths", [PATHS, ["/", *PATHS], PATHS[:3] + PATHS[4:]])
def test_a_takedown_notice_marked_noindex_is_obeyed_a_day_late_at_worst(surveyor, host, paths):
    host.routes |= dict.fromkeys(paths, page(title="Removed", text="Removed on request.", head=NOINDEX))
    surveyor.live(DAY + HOUR)
    assert len(surveyor.survey.files.keys("text/")) == len(surveyor.current()) == 9 - len(paths)
    assert surveyor.audit() == []


def test_short_pages_that_all_say_that_they_were_removed_are_all_changes(surveyor, host, clock):
    since = rfc3339(clock.now())
    host.routes |= dict.fromkeys(PATHS[:6], page(title="Removed", text="This was removed as unsafe. Use XAsync."))
    surveyor.live(DAY + HOUR)
    changes = open_data(surveyor.path).changes(since)
    assert [(change.url, change.change) for change in changes] == [(host.url(path), "changed") for path in PATHS[:6]]
    assert all(host.paths.count(path) <= 1 + 5 for path in PATHS) and surveyor.audit() == []


@pytest.mark.parametrize("hours", [3, 20])
@pytest.mark.parametrize(
    "answer",
    [
        lambda path: notice(),
        lambda path: notice(NOINDEX),
        lambda path: notice(detail=f"Anfrage {words(path, 1)}"),
        lambda path: Answer("<title>Wartung</title>"),
        lambda path: Answer("Back soon.", headers={"Content-Type": "text/plain"}),
        lambda path: Answer('{"status": "maintenance"}', headers={"Content-Type": "application/json"}),
        lambda path: Answer(f"<title>Wartung</title>{NOINDEX}"),
        lambda path: notice(NOINDEX) if path == "/wartung" else redirect("/wartung", 302),
    ],
)
def test_an_outage_touches_three_pages_and_they_heal(surveyor, host, answer, hours):
    before, routes = surveyor.current(), host.routes
    host.routes = Everywhere(answer)
    touched = {visit.url for visit in surveyor.live(hours * HOUR)}
    assert len(touched & before.keys()) == 3
    host.routes = routes
    surveyor.live(DAY)
    assert before.items() <= surveyor.current().items() and surveyor.audit() == []
    assert all(host.paths.count(path) >= 2 for path in PATHS)


@pytest.mark.parametrize("head", ["", NOINDEX])
def test_new_pages_that_all_give_one_notice_do_not_wait_and_heal(surveyor, site, head):
    host = site({"/": page(*PATHS), **dict.fromkeys(PATHS, notice(head))})
    assert len(surveyor.crawl(host.url())) == 9
    host.routes |= {path: page(text=words(path)) for path in PATHS}
    surveyor.live(HOUR)
    assert len(set(surveyor.current().values())) == 9 and surveyor.audit() == []


def test_an_edit_is_no_surprise(surveyor, host):
    host.routes |= {path: page(text=f"{words(path)} and a few words more") for path in PATHS}
    assert len(surveyor.live(2 * DAY)) == 9


def test_real_pages_that_all_say_noindex_are_all_withdrawn(surveyor, host):
    for answer in host.routes.values():
        answer.headers["X-Robots-Tag"] = "noindex"
    surveyor.live(DAY + HOUR)
    assert surveyor.survey.files.keys("text/") == []


@pytest.mark.parametrize("lasts", [False, True])
def test_temporary_redirects_to_a_forbidden_gate_delete_nothing_unless_they_last_two_days(surveyor, host, lasts):
    routes = host.routes | {"/robots.txt": robots("User-agent: *\nDisallow: /gate")}
    host.routes = routes | {path: lambda handler: redirect(f"/gate?n={len(host.seen)}", 302) for path in PATHS[:3]}
    surveyor.live(2 * DAY - HOUR if lasts else HOUR)
    assert len(surveyor.survey.files.keys("text/")) == 9 == len(surveyor.current()) + 3
    host.routes = host.routes if lasts else routes
    surveyor.live(3 * HOUR)
    assert len(surveyor.survey.files.keys("text/")) == len(surveyor.current()) == (6 if lasts else 9)
    assert surveyor.audit() == []


@pytest.mark.parametrize(
    ("title", "text"),
    [
        ("404 Not Found", "The requested resource could not be found. Check the id that you sent."),
        ("404 Not Found", "The server could not find what you requested. The API sends this for a deleted object."),
        ("Not found", "Sorry is not enough: handle this error by creating the bucket first."),
        ("Access denied", "You don't have permission to access this resource. Ask an owner for the role."),
        ("Verification required", "Please verify that you are human before you call this endpoint again."),
    ],
)
def test_a_page_about_an_error_is_read(surveyor, site, title, text):
    host = site({"/": page("/error", "/after"), "/error": page(title=title, text=text)})
    assert set(surveyor.crawl(host.url()).outcomes().values()) == {"read"} and len(surveyor.current()) == 3


def test_a_page_whose_worker_was_killed_is_tried_again_soon(surveyor, site, clock, monkeypatch):
    host, read = site(), worker._Worker.read

    def killed_first(self, *arguments):
        self._process.kill()
        return read(self, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(worker._Worker, "read", killed_first)
        assert [visit.reason for visit in surveyor.crawl(host.url())] == ["worker_killed"]
    clock.sleep(601)
    assert surveyor.crawl().outcomes() == {"/": "read"} and surveyor.audit() == []
