"""Promise 7: which links are followed, and what is left out."""

import random

import pytest

from surveyor.crawler.status import explain
from surveyor.http import urls
from tests.support.sites import Answer, Everywhere, html, page, redirect, robots, words
from tests.support.surveys import Surveyor, command


def test_14_links_are_spread_over_the_page_and_none_is_wasted(surveyor, site):
    outside = site()
    wasted = [link for n in range(20) for link in (f"/{n}.png", f"/private/{n}", outside.url(f"/{n}"), "/", "#top")]
    host = site({"/robots.txt": robots("User-agent: *\nDisallow: /private/")})
    host.routes["/"] = page(*wasted, *(f"/p{n}" for n in range(140)))
    surveyor.crawl(host.url())
    assert host.paths[2:] == [f"/p{n}" for n in range(5, 140, 10)]
    assert outside.paths == []


def test_links_that_are_already_known_do_not_use_the_14(surveyor, site):
    menu = [f"/m{n}" for n in range(14)]
    host = site({"/": page(*menu), "/m0": page(*menu, *(f"/new{n}" for n in range(14)))})
    assert len(surveyor.crawl(host.url())) == 29


def test_an_unchanged_page_never_gives_more_than_its_14(surveyor, site, clock):
    host = site({"/": page(*(f"/p{n}" for n in range(60)))})
    surveyor.crawl(host.url())
    clock.pass_days(15)
    assert {visit.outcome for visit in surveyor.crawl()} == {"unchanged"}
    assert len({path for path in host.paths if path.startswith("/p")}) == 14


def test_5000_long_links_neither_overflow_the_store_nor_stop_the_survey(surveyor, site):
    noise = random.Random(1)
    host = site({"/": page(*(f"/{noise.randbytes(100).hex()}" for _ in range(5000)))})
    [visit] = surveyor.crawl(host.url(), limits={"links_per_page": 5000, "max_bytes": 2_000_000}, pages=1)
    assert surveyor.survey.host(host.host).tally["waiting"] == 5000 > len(visit.links) > 1000


def test_endless_addresses_end_at_the_depth_limit_with_one_text(surveyor, site):
    same = page("more/", text="The same page answers every path.")
    host = site({"/" + "more/" * n: same for n in range(9)})
    assert [visit.depth for visit in surveyor.crawl(host.url())] == [0, 1, 2, 3, 4]
    assert len(surveyor.survey.files.keys("text/")) == 1


def test_links_resolve_against_base_and_go_out_as_written(surveyor, site):
    host = site({"/a/b/c": page("gas", "/guide/", "/sdk/c%23/intro#top", "#/setup", head='<base href="../../v2/">')})
    surveyor.crawl(host.url("/a/b/c"))
    assert host.paths[2:] == ["/v2/gas", "/guide/", "/sdk/c%23/intro", "/v2/"]


CHAIN = {"/": page("/1"), **{f"/{n}": page(f"/{n + 1}") for n in range(1, 9)}}


def test_a_page_found_nearer_a_seed_takes_the_smaller_depth_with_all_below_it(surveyor, site, clock):
    host, other = site(CHAIN), site()
    surveyor.crawl(host.url())
    other.routes["/"] = page(host.url("/3"))
    surveyor.crawl(host.url(), other.url())
    assert explain(surveyor.survey, host.url("/4")).path == [other.url(), host.url("/3"), host.url("/4")]
    clock.pass_days(15)
    assert {visit.url: visit.depth for visit in surveyor.crawl()}[host.url("/6")] == 4


def test_edited_globs_and_hosts_take_effect_on_the_frontier(surveyor, site):
    other = site()
    host = site({"/": page("/docs/a", "/blog/a", other.url("/x"))})
    surveyor.crawl(host.url(), other.url(), pages=2)
    assert surveyor.crawl(host.url(), exclude=["*/blog/*"]).outcomes() == {"/": "set_aside", "/docs/a": "read"}
    assert surveyor.crawl(host.url(), other.url()).outcomes() == {"/": "restored", "/blog/a": "read", "/x": "read"}


def test_pages_of_a_removed_seed_stay_only_if_another_seed_reaches_them(surveyor, site):
    host = site({"/old": page("/shared", "/only-old"), "/new": page("/shared"), "/shared": page("/below")})
    surveyor.crawl(host.url("/old"), host.url("/new"), pages=2)
    assert surveyor.crawl(host.url("/new")).outcomes() == {"/old": "set_aside", "/shared": "read", "/below": "read"}


def test_a_lower_max_depth_takes_effect_on_the_frontier(surveyor, site):
    host = site(CHAIN)
    surveyor.crawl(host.url(), pages=2)
    assert surveyor.crawl(host.url(), limits={"max_depth": 1}) == []
    assert "max_depth is 1" in explain(surveyor.survey, host.url("/2")).because


LIMITED = [
    ({"limits": {"links_per_page": 2}}, {"links_per_page": 3}),
    ({"limits": {"max_depth": 0}}, {"max_depth": 5}),
    ({"limits": {"max_bytes": 2000}}, {"max_bytes": 1}),
    ({"limits": {"pages_per_host": 4}}, {"pages_per_host": 2}),
    ({"exclude": ["*/e"]}, {"exclude": 1}),
    ({"include": ["*/a"]}, {"include": 4}),
]


@pytest.mark.parametrize(("settings", "left_out"), LIMITED)
def test_what_is_left_out_is_counted_and_is_read_at_once_when_the_limit_is_lifted(surveyor, site, settings, left_out):
    host = site({"/": page(*(f"/{name}" for name in "abcde")), "/e": page(text="long " * 500)})
    surveyor.crawl(host.url(), **settings)
    assert surveyor.left_out(host) == left_out
    surveyor.crawl(host.url())
    assert (len(surveyor.current()), surveyor.left_out(host), host.paths.count("/")) == (6, {}, 1)
    assert command("audit", surveyor.path).returncode == 0


def test_a_limit_that_is_raised_a_little_lets_in_just_that_many(surveyor, site):
    host = site({"/": page(*(f"/{n}" for n in range(300)))})
    surveyor.crawl(host.url())
    assert len(surveyor.crawl(host.url(), limits={"links_per_page": 20})) == 6
    assert (
        "raise links_per_page"
        in explain(surveyor.survey, host.url(next(f"/{n}" for n in range(300) if f"/{n}" not in host.paths))).because
    )


def test_a_link_that_has_left_the_page_gives_its_place_back(surveyor, site, clock):
    host = site({"/": page(*(f"/v1/{n}" for n in range(20)))})
    surveyor.crawl(host.url())
    host.routes["/"] = page(*(f"/v2/{n}" for n in range(20)))
    clock.pass_days(15)
    surveyor.crawl()
    assert len([path for path in host.paths if path.startswith("/v2/")]) == 14


def test_a_new_proposal_is_found_from_an_index_of_seeds(surveyor, site, clock):
    listed = [f"/eip-{n}" for n in range(1200)]
    host = site({"/all": page(*listed)})
    surveyor.crawl(host.url("/all"), *map(host.url, listed), pages=1)
    host.routes["/all"] = page(*listed[:700], "/eip-new", *listed[700:])
    clock.pass_days(15)
    surveyor.crawl(pages=1)
    assert explain(surveyor.survey, host.url("/eip-new")).state == "waiting"


def test_pages_named_like_source_files_are_read_only_from_navigation(surveyor, site):
    menu = '<nav><a href="/sdk/web3.js">web3.js</a> <a href="/api/Array.map">map</a> <a href="/a.pdf">PDF</a></nav>'
    host = site({"/": Answer(menu + html(text='Download <a href="/Token.sol">the contract</a> and then compile it.'))})
    assert set(surveyor.crawl(host.url()).outcomes()) == {"/", "/sdk/web3.js", "/api/Array.map"}
    assert "named like a source file" in explain(surveyor.survey, host.url("/Token.sol")).because


def test_each_frame_is_a_link(surveyor, site):
    host = site({"/": Answer('<frameset cols="20%,80%"><frame src="menu.html"><frame src="body.html"></frameset>')})
    assert surveyor.crawl(host.url()).outcomes() == {"/": "no_text", "/menu.html": "read", "/body.html": "read"}


@pytest.mark.parametrize("form", [";jsessionid={}.node_2", "?PHPSESSID={}", "?sid={}"])
def test_a_fresh_session_id_on_every_link_makes_no_new_page(surveyor, site, form):
    def with_session(handler):
        session = random.randbytes(16).hex()
        return page(*(f"/{n}{form.format(session)}" for n in range(10)))

    host = site(dict.fromkeys(["/", *(f"/{n}" for n in range(10))], with_session))
    assert len(surveyor.crawl(host.url())) == 11


def test_a_sidebar_on_every_page_is_recorded_once(tmp_path, site, clock):
    def links_recorded(pages):
        sidebar = "<nav>" + "".join(f'<a href="/{n}">Page {n}</a>' for n in range(pages)) + "</nav>"
        host = site(dict.fromkeys(["/", *(f"/{n}" for n in range(pages))], Answer(sidebar + html())))
        visits = Surveyor(tmp_path / str(pages), clock).crawl_whole(host.url())
        assert len(visits) == pages + 1
        return sum(len(visit.links) for visit in visits)

    assert links_recorded(160) < 2.1 * links_recorded(80)


def test_links_beyond_what_a_visit_can_list_are_followed_too(surveyor, site):
    host = site({"/": page(*(f"/{n}" for n in range(5200)))})
    surveyor.crawl_whole(host.url(), pages=1)
    assert surveyor.survey.host(host.host).tally == {"read": 1, "waiting": 5200}


@pytest.mark.parametrize("later", [redirect("/0"), page("/1", head='<meta name="robots" content="nofollow">')])
def test_what_a_page_left_out_is_not_followed_once_it_offers_no_links(surveyor, site, clock, later):
    host = site({"/": page(*(f"/{n}" for n in range(20)))})
    surveyor.crawl(host.url())
    host.routes["/"] = later
    clock.pass_days(15)
    surveyor.crawl()
    assert surveyor.crawl(host.url(), limits={"links_per_page": 100}) == []


def test_a_seed_replaced_by_a_page_that_links_back_to_it_keeps_every_page(surveyor, site):
    sidebar = ["/", *(f"/{n}" for n in range(100))]
    host = site({path: page(*sidebar, text=f"About {path}") for path in sidebar})
    surveyor.crawl_whole(host.url())
    surveyor.crawl(host.url("/0"), limits={"links_per_page": 5000, "max_depth": 50})
    assert len(surveyor.current()) == 101


def test_a_capitalised_suffix_is_part_of_a_name(surveyor, site):
    host = site({"/": page("/System.Xml", "/Data.Map", "/LOGO.PNG", "/feed.xml")})
    assert set(surveyor.crawl(host.url()).outcomes()) == {"/", "/System.Xml", "/Data.Map"}
    assert surveyor.left_out(host) == {"file_name": 1}


@pytest.mark.parametrize("form", ["{path};jsessionid={id}", "{path}?PHPSESSID={id}", "/(S({id})){path}"])
def test_a_site_that_redirects_into_a_session_id_is_read_and_the_id_is_never_recorded(surveyor, site, form):
    session, host = "a1" * 16, site()

    def answer(target):
        path = urls.parts(urls.normalise(host.url(target))).target
        links = (form.format(path=each, id=session) for each in ("/a", "/b"))
        return (
            page(*links, text=words(path)) if session in target else redirect(form.format(path=path, id=session), 302)
        )

    host.routes = Everywhere(answer)
    surveyor.crawl(host.url())
    assert set(surveyor.current()) == set(map(host.url, ("/", "/a", "/b"))) and len(host.paths) == 1 + 2 * 3
    assert [path for path in surveyor.files_with(session) if "public" in path.parts] == []
    assert surveyor.audit() == []


@pytest.mark.parametrize("later", ["", '<a rel="nofollow" href="/x">x</a>'])
@pytest.mark.parametrize("edited", [["/a"], ["/b"], ["/a", "/b"]])
def test_a_left_out_link_goes_when_the_last_page_that_had_it_drops_it(surveyor, site, clock, later, edited):
    host = site({"/": page("/a", "/b"), "/a": page("/x"), "/b": page("/x")})
    surveyor.crawl(host.url(), limits={"max_depth": 1})
    host.routes |= {path: Answer(html() + later) for path in edited}
    clock.pass_days(15)
    surveyor.crawl()
    stays = len(edited) == 1
    assert surveyor.left_out(host) == ({"max_depth": 1} if stays else {})
    assert surveyor.crawl(host.url()).outcomes() == ({"/x": "read"} if stays else {})


@pytest.mark.parametrize("new_seed", ["/hub", "/start", "/17"])
def test_a_seed_replaced_by_another_that_reaches_the_same_pages_changes_nothing(surveyor, site, clock, new_seed):
    leaves, whole = [f"/{n}" for n in range(150)], {"links_per_page": 5000, "max_depth": 50}
    etag = {"ETag": '"1"'}
    host = site({"/old": page(*leaves, "/hub"), "/hub": page(*leaves), "/start": page("/hub")})
    host.routes |= {path: page("/hub", text=words(path), headers=etag) for path in leaves}
    surveyor.crawl(host.url("/old"), limits=whole)
    changed = surveyor.crawl(host.url(new_seed), limits=whole).outcomes()
    assert changed == {"/old": "set_aside"} | ({"/start": "read"} if new_seed == "/start" else {})
    clock.pass_days(15)
    surveyor.crawl()
    clock.pass_days(15)
    host.seen.clear()
    surveyor.crawl(host.url(new_seed), host.url("/another"), limits=whole)
    assert all("if-none-match" in seen.headers for seen in host.seen if seen.path in leaves)
    assert surveyor.audit() == []
