"""Promise 10, and the operator's own withdrawals."""

import pytest

from surveyor.clock import DAY
from surveyor.crawler import planner, withdrawal
from surveyor.crawler.fetcher import Fetcher
from surveyor.crawler.models import Job
from surveyor.crawler.survey import Survey
from surveyor.errors import SurveyorError
from surveyor.http.client import HttpClient
from tests.support.sites import Answer, page, redirect, robots
from tests.support.surveys import command


def held(surveyor):
    return {key.removeprefix("text/") for key in surveyor.survey.files.keys("text/")}


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("Disallow: /a", "robots_rule"),
        ("Content-Signal: /a ai-train=no", "content_signal"),
        ("Content-Usage: /a train-ai=n", "content_usage"),
    ],
)
def test_a_robots_refusal_withdraws_after_the_next_robots_fetch(surveyor, site, clock, line, reason):
    host = site({"/": page("/a")})
    home, _ = surveyor.crawl(host.url())
    host.routes["/robots.txt"] = robots(f"User-agent: *\n{line}")
    clock.pass_days(1.01)
    [visit] = surveyor.crawl()
    assert (visit.url, visit.outcome, visit.reason) == (host.url("/a"), "withdrawn", reason)
    assert held(surveyor) == {home.sha256}
    assert host.paths[3:] == ["/robots.txt"]


def test_a_host_that_left_the_settings_can_still_withdraw_its_text(surveyor, site, clock):
    gone, kept = site(), site()
    surveyor.crawl(gone.url())
    [visit] = surveyor.crawl(kept.url(), private_hosts=[gone.host]).of(kept.url())
    gone.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /")
    clock.pass_days(1.01)
    surveyor.crawl()
    assert held(surveyor) == {visit.sha256}


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (page(head='<meta name="robots" content="noindex">'), "noindex"),
        (page(head='<meta name="tdm-reservation" content="1">'), "tdm_reservation"),
        (page(headers={"X-Robots-Tag": "noai"}), "noai"),
        (Answer(status=304, headers={"X-Robots-Tag": "noindex"}), "noindex"),
        (Answer(status=401), "status_401"),
        (Answer(status=410), "status_410"),
        (Answer(status=451), "status_451"),
    ],
)
def test_a_refusal_at_a_revisit_withdraws_every_version(surveyor, site, clock, answer, reason):
    host = site()
    for edition in ("first", "second"):
        host.routes["/"] = page(text=f"This is the {edition} edition.", headers={"ETag": f'"{edition}"'})
        surveyor.crawl(host.url())
        clock.pass_days(15)
    assert len(held(surveyor)) == 2
    host.routes["/"] = answer
    [visit] = surveyor.crawl()
    assert (visit.outcome, visit.reason, visit.sha256, held(surveyor)) == ("withdrawn", reason, None, set())


@pytest.mark.parametrize(
    "routes",
    [
        {"/": Answer('<meta name="robots" content="noindex">Gone?', status=404, headers={"X-Robots-Tag": "noindex"})},
        {"/": Answer(status=403)},
        {"/": Answer(status=500)},
        {"/": Answer(status=401, headers={"cf-mitigated": "challenge"})},
        {"/robots.txt": Answer(status=500)},
    ],
)
def test_any_other_failure_withdraws_nothing(surveyor, site, clock, routes):
    host = site()
    [first] = surveyor.crawl(host.url())
    host.routes |= routes
    clock.pass_days(15)
    surveyor.crawl()
    assert host.paths[-1] in routes and len(host.paths) > 2
    assert held(surveyor) == {first.sha256}


def test_a_text_stays_until_its_last_holder_refuses(surveyor, site):
    same = page(text="Two addresses have this very text.")
    host = site({"/a": same, "/b": same})
    surveyor.crawl(host.url("/a"), host.url("/b"))
    for path, left in (("/a", 1), ("/b", 0)):
        withdrawal.withdraw(surveyor.survey, host.url(path))
        surveyor.home.publish()
        assert len(held(surveyor)) == left


def test_a_page_that_is_allowed_again_is_read_again_but_no_sooner(surveyor, site, clock):
    host = site({"/": page(headers={"ETag": '"1"'})})
    [first] = surveyor.crawl(host.url())
    for rules in ("Disallow: /", "Allow: /"):
        host.routes["/robots.txt"] = robots(f"User-agent: *\n{rules}")
        clock.pass_days(2)
        surveyor.crawl()
    assert host.paths.count("/") == 1
    clock.pass_days(11)
    assert surveyor.crawl().outcomes() == {"/": "read"}
    assert held(surveyor) == {first.sha256}


def test_a_section_withdrawn_by_hand_stays_out_until_that_is_undone(surveyor, site, clock):
    host = site({"/": page("/docs", "/docs/a", "/docs-old")})
    twin = site(address=host.host)
    surveyor.crawl(host.url(), twin.url("/docs"))
    withdrawal.withdraw(surveyor.survey, host.url("/docs"), prefix=True)
    host.routes["/"] = page("/docs/a", "/docs/new", text="Changed, so that its links are chosen anew.")
    clock.pass_days(15)
    assert {visit.url for visit in surveyor.crawl()} == {host.url(), host.url("/docs-old"), twin.url("/docs")}
    withdrawal.withdraw(surveyor.survey, host.url("/docs"), prefix=True, undo=True)
    assert surveyor.crawl().outcomes() == {"/docs": "read", "/docs/a": "read", "/docs/new": "read"}


def test_withdrawing_from_a_mistyped_host_is_an_error(surveyor, site):
    surveyor.apply_settings(site().url())
    with pytest.raises(SurveyorError, match="not a host of this survey"):
        withdrawal.withdraw(surveyor.survey, "https://dcos.test/")


def test_a_withdrawal_waits_for_a_fetch_of_the_same_page(surveyor, site, clock, monkeypatch):
    host = site()
    surveyor.crawl(host.url("/first"))
    surveyor.apply_settings(host.url("/first"), host.url())
    planner.tidy(surveyor.survey)
    clock.sleep(5)
    fetcher = Fetcher(surveyor.survey)
    claim = fetcher.begin(Job(host.host))
    response = HttpClient(clock).get(claim.request)
    monkeypatch.setattr(clock, "sleep", lambda seconds: fetcher.finish(claim, response))
    withdrawal.withdraw(surveyor.survey, host.url())
    surveyor.home.publish()
    assert len(held(surveyor)) == 1
    assert surveyor.survey.host(host.host).tally == {"read": 1, "withdrawn/by_operator": 1}


@pytest.mark.parametrize("stall_at", ["response", "put"])
def test_a_fetcher_that_outstays_its_lease_cannot_bring_a_withdrawn_text_back(surveyor, site, clock, stall_at):
    def withdraw_meanwhile():
        clock.sleep(600)
        withdrawal.withdraw(surveyor.survey, host.url())
        surveyor.home.publish()

    class StalledFiles:
        def put(self, key, data):
            withdraw_meanwhile()
            surveyor.survey.files.put(key, data)

    host = site()
    [first] = surveyor.crawl(host.url("/first"), host.url(), pages=1)
    clock.sleep(5)
    fetcher = Fetcher(Survey(surveyor.survey.table, StalledFiles(), clock))
    claim = fetcher.begin(Job(host.host))
    response = HttpClient(clock).get(claim.request)
    if stall_at == "response":
        withdraw_meanwhile()
    fetcher.finish(claim, response)
    surveyor.home.publish()
    assert held(surveyor) == {first.sha256}


def moved(surveyor, site, clock, status=301):
    """/old has moved to /mid and then to /new, on another host. All three have had texts of their own."""
    host, other = site({"/": page("/old", "/mid")}), site()
    surveyor.crawl(host.url(), other.url())
    host.routes |= {"/old": redirect("/mid", status), "/mid": redirect(other.url("/new"), status)}
    clock.pass_days(15)
    surveyor.live(2.1 * DAY)
    assert len(held(surveyor)) == 5
    return host, other


@pytest.mark.parametrize("status", [301, 302])
@pytest.mark.parametrize(
    "refusal",
    [
        {"/new": page(head='<meta name="robots" content="noai">')},
        {"/new": page(head='<meta name="robots" content="noindex">')},
        {"/new": Answer(status=410)},
        {"/robots.txt": robots("User-agent: *\nDisallow: /new")},
        None,
    ],
)
def test_a_refusal_withdraws_the_addresses_that_moved_to_the_page(surveyor, site, clock, status, refusal):
    _, other = moved(surveyor, site, clock, status)
    if refusal:
        other.routes |= refusal
        clock.pass_days(1.1 if "/robots.txt" in refusal else 15)
        surveyor.crawl()
    else:
        withdrawal.withdraw(surveyor.survey, other.url("/new"))
        surveyor.home.publish()
    assert len(held(surveyor)) == len(surveyor.survey.files.keys("meta/")) == 2
    assert command("audit", surveyor.path).returncode == 0


@pytest.mark.parametrize(
    ("routes", "kept"),
    [
        ({"/old": redirect("/new"), "/new": page(head='<meta name="robots" content="noai">')}, False),
        ({"/old": redirect("/new"), "/robots.txt": robots("User-agent: *\nDisallow: /new")}, False),
        ({"/old": redirect("/auth/old"), "/robots.txt": robots("User-agent: *\nDisallow: /auth")}, False),
        ({"/old": redirect("/auth/old"), "/auth/old": page(head='<meta name="robots" content="noindex">')}, False),
        ({"/old": redirect("/login?next=/old", 302), "/robots.txt": robots("User-agent: *\nDisallow: /login")}, True),
        ({"/old": redirect("/404.html", 302), "/404.html": page(head='<meta name="robots" content="noindex">')}, True),
    ],
)
def test_a_move_to_a_page_that_already_refuses_withdraws_at_once_if_it_is_permanent(
    surveyor, site, clock, routes, kept
):
    host = site()
    [first] = surveyor.crawl(host.url("/old"))
    host.routes |= routes
    clock.pass_days(15)
    surveyor.crawl()
    assert held(surveyor) == ({first.sha256} if kept else set())


@pytest.mark.parametrize("by_operator", [False, True])
def test_a_refusal_reaches_a_page_that_moved_outside_the_surface(surveyor, site, clock, by_operator):
    host = site()
    surveyor.crawl(host.url("/docs/a"), include=[host.url("/docs/*")])
    host.routes["/docs/a"] = redirect("/blog/a")
    clock.pass_days(15)
    surveyor.crawl()
    assert len(held(surveyor)) == 1
    if by_operator:
        withdrawal.withdraw(surveyor.survey, host.url("/blog/a"))
    else:
        host.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /blog/")
        clock.pass_days(1.1)
    surveyor.crawl()
    assert held(surveyor) == set()


def test_a_page_that_moved_back_is_not_withdrawn_with_its_old_target(surveyor, site, clock):
    host, other = moved(surveyor, site, clock)
    del host.routes["/mid"]
    clock.pass_days(15)
    surveyor.crawl()
    withdrawal.withdraw(surveyor.survey, other.url("/new"))
    surveyor.home.publish()
    assert len(held(surveyor)) == 4


@pytest.mark.parametrize("name", ["authentication", "errors", "error-codes", "login", "install"])
@pytest.mark.parametrize("status", [301, 307])
def test_a_page_about_errors_or_logins_that_moves_to_a_refusal_is_withdrawn(surveyor, site, clock, name, status):
    host = site()
    surveyor.crawl(host.url(f"/v1/{name}"))
    host.routes |= {
        f"/v1/{name}": redirect(f"/v2/{name}", status),
        "/robots.txt": robots("User-agent: *\nDisallow: /v2/"),
    }
    clock.pass_days(15)
    surveyor.live(2.1 * DAY)
    assert held(surveyor) == set()


def test_a_later_rule_against_a_file_that_a_page_moved_to_withdraws_the_page(surveyor, site, clock):
    host = site()
    [old] = surveyor.crawl(host.url("/old"))
    host.routes["/old"] = redirect("/files/guide.pdf")
    clock.pass_days(15)
    surveyor.crawl()
    assert held(surveyor) == {old.sha256}
    host.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /files/")
    clock.pass_days(15)
    surveyor.crawl()
    assert held(surveyor) == set()
