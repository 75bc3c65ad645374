"""Sitemaps and tdmrep.json."""

import gzip
import json
from itertools import pairwise

import pytest

from surveyor.clock import MINUTE
from surveyor.crawler.status import explain, host_report
from tests.support.sites import RULES, Answer, page, redirect, robots
from tests.support.surveys import command

TDMREP = "/.well-known/tdmrep.json"


def xml(kind, *addresses):
    outer = "urlset" if kind == "url" else "sitemapindex"
    items = "".join(f"<{kind}><loc><![CDATA[ {address} ]]></loc></{kind}>" for address in addresses)
    return (
        f'<?xml version="1.0"?><{outer} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{items}</{outer}>'.encode()
    )


def file(body, **headers):
    return Answer(body, headers={"Content-Type": "application/octet-stream", **headers})


def test_without_site_files_neither_is_requested(surveyor, site):
    host = site()
    host.routes["/robots.txt"] = robots(f"Sitemap: {host.url('/map.xml')}")
    surveyor.crawl(host.url())
    assert host.paths == ["/robots.txt", "/"]


def test_pages_that_only_a_sitemap_lists_are_read_and_compared(surveyor, site):
    host, other = site({"/docs/lost": Answer(status=404), "/docs/old": redirect("/docs/")}), site()
    maps = ["/missing.xml", "/packed.xml.gz", "/plain.xml.gz", "/moved.xml", "/private/map.xml", "/index.xml"]
    host.routes |= {
        "/robots.txt": robots(f"User-agent: *\nDisallow: /private/\nSitemap: {host.url('/index.xml')}"),
        "/index.xml": file(xml("sitemap", *map(host.url, maps), other.url("/sitemap.xml"))),
        "/missing.xml": Answer(status=404),
        "/packed.xml.gz": file(gzip.compress(xml("url", host.url("/docs/a"), host.url("/docs/web3.js")))),
        "/plain.xml.gz": file(xml("url", *map(host.url, ["/docs/", "/docs/lost", "/blog/x"]), other.url())),
        "/moved.xml": redirect("/sitemap.txt"),
        "/sitemap.txt": file(f"{host.url('/docs/old')}\r\n\r\n{host.url('/docs/a.pdf')}\r\n"),
    }
    surveyor.crawl_whole(host.url("/docs/"))
    assert set(surveyor.current()) == set(map(host.url, ["/docs/", "/docs/a", "/docs/web3.js"]))
    assert len(host.paths) == len(set(host.paths)) and not other.paths and "/private/map.xml" not in host.paths
    assert min(later.began - earlier.ended for earlier, later in pairwise(host.seen)) >= 1
    sitemap = host_report(surveyor.survey, surveyor.survey.host(host.host)).sitemap
    assert (sitemap.listed, sitemap.read, sitemap.moved, sitemap.not_read) == (5, 3, 1, 1)
    assert explain(surveyor.survey, host.url("/docs/a")).path == [host.url("/packed.xml.gz"), host.url("/docs/a")]
    assert command("audit", surveyor.path).returncode == 0


@pytest.mark.parametrize("tick", [0, 180])
def test_the_usual_sitemap_is_read_again_at_the_revisit_pace(surveyor, site, clock, tick):
    host = site()
    host.routes["/sitemap.xml"] = file(xml("url", host.url("/a")))
    surveyor.crawl(host.url(), site_files=True, limits={"tick_seconds": tick, "cooldown_seconds": 20})
    host.routes["/sitemap.xml"] = file(xml("url", host.url("/b")))
    for days, pages, requests in ((2, 2, 1), (13, 3, 2)):
        clock.pass_days(days)
        surveyor.crawl()
        assert (len(surveyor.current()), host.paths.count("/sitemap.xml")) == (pages, requests)
    assert host_report(surveyor.survey, surveyor.survey.host(host.host)).sitemap.listed == 1


def test_a_widened_glob_takes_in_what_the_sitemap_lists(surveyor, site):
    host = site()
    host.routes["/sitemap.xml"] = file(xml("url", host.url("/blog/a")))
    surveyor.crawl_whole(host.url("/docs/"))
    assert surveyor.crawl(host.url("/docs/"), site_files=True).outcomes() == {"/blog/a": "read"}


def reserving(*rules):
    return file(json.dumps([{"location": location, "tdm-reservation": value} for location, value in rules]))


def test_tdmrep_is_read_before_any_page_and_its_first_match_decides(surveyor, site):
    host = site({TDMREP: reserving(("/essays/open", 0), ("/essays/", 1)), "/": page("/essays/a", "/essays/open")})
    surveyor.crawl_whole(host.url())
    assert host.paths == [*RULES, "/", "/essays/open", "/sitemap.xml"]
    assert "tdmrep.json reserves /essays/" in explain(surveyor.survey, host.url("/essays/a")).because


def test_a_new_reservation_withdraws_within_a_day(surveyor, site, clock):
    host = site()
    surveyor.crawl_whole(host.url())
    host.routes[TDMREP] = reserving(("/", 1))
    clock.pass_days(1.1)
    assert [(visit.outcome, visit.reason) for visit in surveyor.crawl()] == [("withdrawn", "tdm_reservation")]


def test_pages_wait_until_tdmrep_has_answered_once(surveyor, site, clock):
    host = site({TDMREP: Answer(status=500)})
    surveyor.crawl_whole(host.url())
    assert host.paths == RULES
    host.routes[TDMREP] = Answer(status=404)
    clock.sleep(11 * MINUTE)
    assert surveyor.crawl().outcomes() == {"/": "read"}


def test_site_files_obey_robots_txt_and_a_search_only_survey_needs_no_tdmrep(surveyor, site):
    shy, plain = site({"/robots.txt": robots("User-agent: *\nDisallow: /\nAllow: /$")}), site()
    surveyor.crawl(shy.url(), site_files=True)
    surveyor.crawl(plain.url(), site_files=True, uses=["search"])
    assert (shy.paths, plain.paths) == (["/robots.txt", "/"], ["/robots.txt", "/", "/sitemap.xml"])


DAMAGED_TDMREP = Answer('[{"location": "/private", "tdm-reservation": 1},]')


@pytest.mark.parametrize(
    ("answer", "stands"),
    [
        (redirect("/wartung.html", 302), True),
        (Answer("Error establishing a database connection"), True),
        (Answer('{"error": "try later"}'), True),
        (DAMAGED_TDMREP, True),
        (Answer("[]"), False),
        (Answer(""), False),
        (Answer(status=404), False),
    ],
)
def test_a_known_reservation_stands_until_the_file_says_otherwise_or_has_gone(surveyor, site, clock, answer, stands):
    rules = Answer(json.dumps([{"location": "/private", "tdm-reservation": 1}]))
    host = site({TDMREP: rules, "/sitemap.xml": Answer(status=404), "/": page("/private")})
    surveyor.crawl_whole(host.url())
    host.routes[TDMREP] = answer
    clock.pass_days(2)
    surveyor.crawl()
    assert ("/private" not in host.paths) == stands


def test_no_page_is_read_behind_a_reservation_that_cannot_be_parsed(surveyor, site):
    host = site({TDMREP: DAMAGED_TDMREP})
    surveyor.crawl_whole(host.url())
    assert host.paths == ["/robots.txt", TDMREP]


def test_a_page_that_only_a_sitemap_lists_is_read_once_robots_txt_allows_it(surveyor, site, clock):
    host = site({"/robots.txt": robots("User-agent: *\nDisallow: /a"), TDMREP: Answer(status=404)})
    host.routes["/sitemap.xml"] = Answer(f"<urlset><url><loc>{host.url('/a')}</loc></url></urlset>")
    surveyor.crawl_whole(host.url())
    assert "/a" not in host.paths
    host.routes["/robots.txt"] = Answer(status=404)
    clock.pass_days(2)
    surveyor.crawl()
    assert "/a" in host.paths and command("audit", surveyor.path).returncode == 0


def test_linked_pages_come_before_those_that_only_a_sitemap_lists_and_keep_some_room(surveyor, site, clock):
    host = site({"/": page("/docs/"), "/docs/": page("a", "b")})
    host.routes["/sitemap.xml"] = file(xml("url", *(host.url(f"/forum/thread-{n}") for n in range(500))))
    surveyor.crawl(host.url(), site_files=True, limits={"pages_per_host": 30})
    assert host.paths[2:7] == ["/", "/docs/", "/docs/a", "/docs/b", "/sitemap.xml"]
    host.routes["/docs/"] = page("a", "b", "later")
    clock.pass_days(15)
    assert surveyor.crawl().outcomes()["/docs/later"] == "read"


def test_a_shops_sitemaps_are_not_all_read_for_a_small_section(surveyor, site):
    host = site({"/docs/": page("a"), "/docs/sitemap.xml": Answer(status=404)})
    shop = {f"/maps/shop-{n}.xml": file(xml("url", host.url(f"/shop/{n}"))) for n in range(300)}
    host.routes |= shop | {"/maps/docs.xml": file(xml("url", host.url("/docs/unlinked")))}
    host.routes["/sitemap.xml"] = file(xml("sitemap", *map(host.url, [*shop, "/maps/docs.xml"])))
    assert "/docs/unlinked" in surveyor.crawl_whole(host.url("/docs/")).outcomes()
    assert sum(path.endswith(".xml") for path in host.paths) < 36


@pytest.mark.parametrize(
    "served",
    [
        lambda body: file(body.replace(b"<url>", b" " * 7_000_000 + b"<url>")),
        lambda body: file(gzip.compress(body) + b"<!-- cached -->"),
        lambda body: file(gzip.compress(body) + b"<!-- cached -->", **{"Content-Encoding": "gzip"}),
    ],
)
def test_a_sections_own_sitemap_is_read_up_to_the_protocols_limits(surveyor, site, served):
    host = site()
    host.routes["/docs/sitemap.xml"] = served(xml("url", host.url("/docs/a")))
    assert surveyor.crawl_whole(host.url("/docs/")).outcomes() == {"/docs/": "read", "/docs/a": "read"}


@pytest.mark.parametrize("on_surface", [True, False])
def test_a_sitemap_on_another_host_is_read_if_that_is_on_the_surface(surveyor, site, on_surface):
    docs, files = site(), site({"/": Answer(status=404)})
    docs.routes["/robots.txt"] = robots(f"Sitemap: {files.url('/docs.xml')}")
    files.routes["/docs.xml"] = file(xml("url", docs.url("/unlinked")))
    surveyor.crawl_whole(docs.url(), *[files.url()] * on_surface)
    assert ("/unlinked" in docs.paths, bool(files.paths)) == (on_surface, on_surface)
    assert surveyor.audit() == []


def test_a_challenge_on_a_sitemap_pauses_the_host(surveyor, site):
    host = site({"/1.xml": Answer(status=403, headers={"cf-mitigated": "challenge"})})
    host.routes["/robots.txt"] = robots(f"Sitemap: {host.url('/1.xml')}\nSitemap: {host.url('/2.xml')}")
    surveyor.crawl_whole(host.url())
    assert host.paths[-1] == "/1.xml"


def test_a_host_with_room_for_one_request_a_tick_is_read(surveyor, site):
    host = site({"/robots.txt": robots("User-agent: *\nCrawl-delay: 60"), "/": page("/a")})
    assert len(surveyor.crawl(host.url(), site_files=True, limits={"tick_seconds": 60})) == 2
