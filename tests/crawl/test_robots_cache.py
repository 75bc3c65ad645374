"""Promise 3: robots.txt."""

import hashlib
import random
from itertools import pairwise

import pytest

from surveyor.clock import DAY, HOUR, MINUTE
from surveyor.crawler.status import explain
from surveyor.http.client import HttpClient
from tests.support.sites import Answer, Site, page, redirect, robots

RULES = robots("User-agent: *\nDisallow: /b")


def test_robots_txt_comes_first_and_once_a_day(surveyor, site, clock):
    host = site({"/robots.txt": RULES, "/": page("/a", "/b")})
    surveyor.crawl(host.url())
    clock.sleep(23 * HOUR)
    surveyor.crawl()
    assert host.paths == ["/robots.txt", "/", "/a"]
    clock.sleep(2 * HOUR)
    surveyor.crawl()
    assert host.paths[3:] == ["/robots.txt"]


def test_no_page_is_fetched_on_stale_rules(surveyor, site, clock):
    host = site({"/": page("/a", "/b")})
    surveyor.crawl(host.url(), pages=1)
    host.routes["/robots.txt"] = RULES
    clock.pass_days(1.1)
    assert surveyor.crawl().outcomes() == {"/a": "read", "/b": "disallowed"}
    assert host.paths[2:] == ["/robots.txt", "/a"]


@pytest.mark.parametrize(
    "answer",
    [
        Answer(status=500),
        Answer(status=429, headers={"Retry-After": "1"}),
        Answer(status=302),
        Answer(status=304),
        redirect("/robots.txt"),
        redirect("ftp://elsewhere.test/robots.txt"),
        robots("# padding\n" * 70_000),
        lambda handler: handler.connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\nUser-agent: *\n"),
        lambda handler: None,
    ],
)
def test_robots_that_cannot_be_read_close_the_origin_until_the_next_fetch(surveyor, site, clock, answer):
    host = site({"/robots.txt": answer})
    [visit] = surveyor.crawl(host.url())
    assert visit.reason.startswith("robots_") and visit.elapsed_ms is None
    host.routes["/robots.txt"] = Answer(status=404)
    clock.sleep(23 * HOUR)
    surveyor.crawl()
    assert host.paths == ["/robots.txt"]
    clock.sleep(2 * HOUR)
    assert surveyor.crawl().outcomes() == {"/": "read"}


@pytest.mark.parametrize(
    "answer",
    [Answer(status=401), Answer(status=403), Answer(status=410), page(), Answer(random.Random(1).randbytes(9999))],
)
def test_other_4xx_html_and_binary_open_the_origin(surveyor, site, answer):
    assert surveyor.crawl(site({"/robots.txt": answer}).url()).outcomes() == {"/": "read"}


def test_500_kib_of_rules_are_obeyed_to_the_last_line(surveyor, site):
    filler = "".join(f"Disallow: /{hashlib.sha256(str(n).encode()).hexdigest()}\n" for n in range(6730))
    host = site({"/robots.txt": robots(f"User-agent: *\n{filler}Disallow: /b"), "/": page("/a", "/b")})
    assert surveyor.crawl(host.url(), limits={"max_bytes": 5000}).outcomes() == {"/": "read", "/a": "read"}


@pytest.mark.parametrize(("hops", "read"), [(5, True), (6, False)])
def test_five_redirects_are_followed_off_the_surface_too(surveyor, site, hops, read):
    host = site({"/": page("/a", "/b")})
    other = site({f"/{n}": redirect(f"/{n + 1}") for n in range(1, hops)} | {f"/{hops}": RULES}, address=host.host)
    host.routes["/robots.txt"] = redirect(other.url("/1"))
    surveyor.crawl(host.url())
    assert other.paths == ["/1", "/2", "/3", "/4", "/5"]
    assert host.paths == (["/robots.txt", "/", "/a"] if read else ["/robots.txt"])


def test_a_robots_redirect_cannot_reach_a_private_address(surveyor, site):
    inside = site()
    host = site({"/robots.txt": redirect(inside.url("/robots.txt"))})
    assert surveyor.crawl(host.url()).outcomes() == {"/": "private_address"}
    assert (inside.paths, host.paths) == ([], ["/robots.txt"])


@pytest.mark.parametrize(("private_hosts", "outcome"), [([], "private_address"), (["docs.test"], "read")])
def test_only_a_name_that_the_operator_listed_may_be_private(surveyor, site, clock, private_hosts, outcome):
    host, identity = site(), {"name": "Bot", "user_agent": "Bot/1"}
    client = HttpClient(clock, lambda name: [host.host])
    visits = surveyor.crawl(
        f"http://docs.test:{host.port}/", client=client, identity=identity, private_hosts=private_hosts
    )
    assert visits.outcomes() == {"/": outcome}
    assert bool(host.paths) == bool(private_hosts)


@pytest.mark.parametrize("head_start", [0, 5 * HOUR])
@pytest.mark.parametrize("reverse", [False, True])
def test_two_origins_that_share_a_robots_txt_read_it_once_a_day(surveyor, site, clock, head_start, reverse):
    one = site()
    secure, plain = sorted([one, site(address=one.host)], key=lambda each: each.origin, reverse=reverse)
    secure.routes["/robots.txt"] = RULES
    plain.routes |= {"/robots.txt": redirect(secure.url("/robots.txt")), "/": page("/a", "/b")}
    if head_start:
        surveyor.crawl(secure.url())
        clock.sleep(head_start)
    surveyor.crawl(plain.url(), secure.url())
    for _ in range(72):
        clock.sleep(HOUR)
        surveyor.crawl()
    assert [path for path in plain.paths if path != "/robots.txt"] == ["/", "/a"]
    for origin in (plain, secure):
        times = [seen.began for seen in origin.seen if seen.path == "/robots.txt"]
        assert len(times) >= 3
        assert all(DAY <= later - earlier < DAY + 2 * HOUR for earlier, later in pairwise(times))


def test_a_server_that_was_never_reached_is_tried_again_sooner(surveyor, site, clock):
    host = site()
    host.close()
    assert surveyor.crawl(host.url()).outcomes() == {"/": "network_error"}
    clock.sleep(MINUTE)
    revived = Site(address=host.host, port=host.port)
    assert surveyor.crawl().outcomes() == {"/": "read"}
    revived.close()


def test_a_new_name_takes_its_own_group_from_the_cached_rules(surveyor, site):
    host = site({"/robots.txt": robots("User-agent: Bot\nDisallow: /a"), "/": page("/a")})
    surveyor.crawl(host.url(), pages=1)
    assert surveyor.crawl(host.url(), identity={"name": "Bot", "user_agent": "Bot/1"}).outcomes() == {
        "/a": "disallowed"
    }
    assert host.paths == ["/robots.txt", "/"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_robots_txt_in_the_middle_of_a_chain_is_asked_once(surveyor, site, order):
    first, middle, last = [site() for _ in range(3)][::order]
    last.routes["/robots.txt"] = RULES
    for host, target in ((first, middle), (middle, last)):
        host.routes |= {"/robots.txt": redirect(target.url("/robots.txt")), "/": page("/a", "/b")}
    surveyor.crawl(first.url(), middle.url(), hosts=[last.host])
    assert first.paths == middle.paths == ["/robots.txt", "/", "/a"]
    assert last.paths == ["/robots.txt"]


def test_two_robots_files_that_redirect_to_each_other_close_both(surveyor, site):
    one, two = site(), site()
    one.routes["/robots.txt"], two.routes["/robots.txt"] = (redirect(each.url("/robots.txt")) for each in (two, one))
    assert {visit.outcome for visit in surveyor.crawl(one.url(), two.url())} == {"disallowed"}
    assert one.paths == two.paths == ["/robots.txt"]


def test_an_origin_that_waits_on_a_paused_host_holds_up_no_other(surveyor, site):
    paused = site({"/": Answer(status=429, headers={"Retry-After": "80000"})})
    surveyor.crawl(paused.url())
    waiting = site({"/robots.txt": redirect(paused.url("/rules"))})
    healthy = site(address=waiting.host)
    assert [visit.url for visit in surveyor.crawl(paused.url(), waiting.url(), healthy.url())] == [healthy.url()]


def test_the_default_identity_follows_no_redirect_off_this_machine(surveyor, site):
    [visit] = surveyor.crawl(site({"/robots.txt": redirect("https://other.test/robots.txt")}).url())
    assert visit.reason == "robots_redirect_needs_identity"


CHALLENGE = "<title>Just a moment...</title><h1>Checking your browser</h1><p>Verify you are human to continue.</p>"


@pytest.mark.parametrize(
    "answer",
    [
        Answer(status=403, headers={"cf-mitigated": "challenge"}),
        Answer(status=202, headers={"x-amzn-waf-action": "challenge"}),
        Answer(CHALLENGE, status=403),
        Answer(CHALLENGE),
    ],
)
def test_a_challenge_closes_the_origin_and_keeps_its_rules(surveyor, site, clock, answer):
    host = site({"/robots.txt": RULES, "/": page("/a", "/b")})
    surveyor.crawl(host.url(), pages=1)
    host.routes["/robots.txt"] = answer
    clock.pass_days(1.1)
    surveyor.crawl()
    assert host.paths[2:] == ["/robots.txt"]
    assert "Disallow: /b" in explain(surveyor.survey, host.url("/b")).because


@pytest.mark.parametrize(
    ("answer", "forbidden"),
    [
        (page(text="Back soon."), True),
        (robots("Wartungsarbeiten"), True),
        (robots("# open\n"), False),
        (Answer(status=404), False),
    ],
)
def test_a_web_page_in_place_of_known_rules_leaves_them_standing(surveyor, site, clock, answer, forbidden):
    host = site({"/robots.txt": RULES, "/": page("/a", "/b")})
    surveyor.crawl(host.url(), pages=1)
    host.routes["/robots.txt"] = answer
    clock.pass_days(1.1)
    surveyor.crawl()
    assert "/a" in host.paths and ("/b" not in host.paths) == forbidden


@pytest.mark.parametrize(
    "line",
    [
        "<script>report({\n  userAgent: navigator.userAgent,\n})</script>",
        "<footer><a href=/map>\n  Sitemap </a></footer>",
        "<pre>\nUser agent: QEDSurveyor/1.0\n</pre>",
    ],
)
def test_a_web_page_with_a_line_like_a_directive_leaves_known_rules_standing(surveyor, site, clock, line):
    host = site({"/robots.txt": RULES, "/": page("/b")})
    surveyor.crawl(host.url())
    host.routes["/robots.txt"] = Answer(f"<!doctype html>\n<title>Wartung</title>\n<p>Bald wieder da.</p>\n{line}")
    clock.pass_days(2)
    surveyor.crawl()
    assert host.paths == ["/robots.txt", "/", "/robots.txt"]


def test_rules_wrapped_in_a_web_page_are_obeyed(surveyor, site):
    host = site({"/robots.txt": Answer("<html><pre>\nUser-agent: *\nDisallow: /b\n</pre>"), "/": page("/b")})
    surveyor.crawl(host.url())
    assert host.paths == ["/robots.txt", "/"]
