"""The link graph."""

from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from surveyor.crawler.status import explain
from tests.support.sites import Answer, page


def test_the_graph_is_walked_by_keyboard_and_by_pointer(surveyor, site, browse):
    other = site({"/far": Answer(status=404)})
    docs = site({"/": page("/a", "/b"), "/a": page("/", other.url("/far"))})
    surveyor.crawl(docs.url(), other.url())
    tab = browse("graph.html")
    expect(tab.locator("#depths td")).to_have_text(["1", "2", "–", "3", "1", "–", "1", "2"])  # noqa: RUF001
    assert tab.locator("path.crossings").get_attribute("d").count("M") == 1
    tab.get_by_role("button", name=f"{docs.host}:").press("Enter")
    tab.get_by_role("button", name="/a", exact=True).press("Enter")
    expect(tab.locator("#inspector")).to_be_focused()
    expect(tab.locator("#inspector")).to_contain_text("2 links followed from it")
    tab.get_by_role("button", name="Draw only this branch").press("Enter")
    expect(tab.locator("#extent")).to_contain_text("2 pages reached through")
    tab.get_by_role("button", name="Back to the wider graph").click()
    tab.locator("#rose").evaluate("rose => rose.scrollIntoView()")
    box = tab.locator("path.dots.skipped").bounding_box()
    tab.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(tab.locator("#inspector .chosen")).to_contain_text("/far")
    expect(tab.locator("#inspector button.choice")).to_have_count(2)


@pytest.mark.parametrize(("hosts", "depths"), [(1, 5), (15, 5), (3, 400)])
def test_at_ten_thousand_pages_each_has_a_dot_of_its_own(surveyor, browse, hosts, depths):
    surveyor.home.publish()
    found = browse("manual").evaluate(
        """async ([hosts, depths]) => {
        const { layOut, RADIUS } = await import("./site/assets/graph-layout.js");
        const pages = Array.from({ length: 10000 }, (_, n) => ({
          host: Math.floor(hosts * ((n * 0.618034) % 1) ** 3), depth: Math.floor(depths * (n / 10000) ** 0.2) }));
        const { pitch } = layOut(pages);
        let least = Infinity;
        pages.sort((a, b) => a.x - b.x).forEach((a, n) => {
          for (let b; (b = pages[++n]) && b.x - a.x < least; )
            least = Math.min(least, Math.hypot(a.x - b.x, a.y - b.y));
        });
        return { pitch, least, inside: pages.every((page) => Math.hypot(page.x, page.y) <= RADIUS) };
        }""",
        [hosts, depths],
    )
    assert found["inside"]
    assert found["pitch"] > 4
    assert found["least"] > 0.74 * found["pitch"]  # the width of a dot


def test_a_page_is_found_by_part_of_its_address_and_the_choice_survives_going_back(surveyor, site, browse):
    docs = site({"/": page("/guide/levels", "/guide/angles", "/about")})
    surveyor.crawl(docs.url())
    tab = browse("graph.html")
    tab.get_by_label("Find a page").fill("GUIDE")
    expect(tab.locator("#inspector h2")).to_have_text("2 pages match")
    tab.get_by_label("Find a page").fill("guide lev")
    tab.keyboard.press("Enter")
    tab.locator("#inspector .chosen a").click()
    expect(tab.locator(".plate .address")).to_have_text(docs.url("/guide/levels"))
    tab.go_back()
    expect(tab.locator("#inspector .chosen")).to_contain_text("/guide/levels")
    tab = browse(f"page.html?{urlencode({'url': docs.url('/about')})}")
    tab.get_by_role("link", name="find it in the graph").click()
    expect(tab.locator("#inspector .chosen")).to_contain_text("/about")


def test_a_shorter_way_changes_depth_path_and_links_as_why_has_them(surveyor, site, browse, clock):
    docs = site({"/": page("/a"), "/a": page("/b"), "/b": page("/c"), "/c": page("/d")})
    surveyor.crawl(docs.url())
    docs.routes["/"] = page("/a", head='<nav><a href="/c">More</a></nav>')  # its text is unchanged
    clock.pass_days(15)
    surveyor.crawl(pages=1)
    why = explain(surveyor.survey, docs.url("/d"))
    assert why.path == [docs.url(path) for path in ("/", "/c", "/d")]
    tab = browse(f"graph.html?{urlencode({'page': why.url})}")
    expect(tab.locator("#inspector")).to_contain_text(f"at depth {why.depth}")
    expect(tab.locator("#path li")).to_have_text(["/", "/c"])
    tab.locator("#path button.choice").first.click()
    expect(tab.locator("#inspector")).to_contain_text("2 links followed from it")


def test_the_path_from_the_seed_is_whole_in_one_host_and_in_one_branch(surveyor, site, browse):
    other = site({"/far": page("/farther")})
    docs = site({"/": page("/a"), "/a": page(other.url("/far"))})
    surveyor.crawl(docs.url(), other.url())
    for part in ({"host": other.host}, {"branch": other.url("/far")}):
        tab = browse(f"graph.html?{urlencode({**part, 'page': other.url('/farther')})}")
        expect(tab.locator("#path li")).to_have_text([docs.url()[7:], docs.url("/a")[7:], "/far"])


@pytest.mark.parametrize(("width", "height"), [(390, 700), (1280, 720)])
def test_the_name_and_path_of_a_dot_are_in_view(surveyor, site, browse, width, height):
    docs = site({"/": page("/a"), "/a": page("/far"), "/far": Answer(status=404)})
    surveyor.crawl(docs.url())
    tab = browse("graph.html", viewport={"width": width, "height": height})
    dot = tab.locator("path.dots.skipped")
    dot.evaluate("dot => dot.scrollIntoView({ block: 'nearest' })")
    box = dot.bounding_box()
    for act in (tab.mouse.move, tab.mouse.click):
        act(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(tab.locator("#pointed p")).to_have_text([docs.url("/far")[7:], f"From {docs.url()[7:]} \u203a /a"])
        expect(tab.locator("#pointed")).to_be_in_viewport(ratio=1)
    tab.locator("#path button.choice").last.press("Enter")
    expect(tab.locator("#pointed .url")).to_have_text(docs.url("/a")[7:])
    expect(tab.locator("#inspector .chosen")).to_be_in_viewport()


def test_links_arrive_after_a_request_has_failed(surveyor, site, browse, bucket):
    surveyor.crawl(site({"/": page("/a")}).url())
    tab = browse("graph.html")
    expect(tab.locator("button.choice")).to_be_visible()
    bucket.routes.failing = True
    tab.locator("button.choice").click()
    expect(tab.locator("#trouble")).to_contain_text("answered 503")
    bucket.routes.failing = False
    expect(tab.locator("#inspector")).to_contain_text("1 link followed from it")
    expect(tab.locator("#trouble")).to_be_hidden()


def test_the_finder_finds_what_the_look_up_finds(surveyor, site, browse):
    docs = site({"/": page("/guide/", "/guide/levels")})
    surveyor.crawl(docs.url())
    tab = browse("graph.html")
    for typed in ("/guide/levels#top", "/guide/levels/?utm_source=x", "/guide/levels.", "/guide/levels?highlight=a"):
        tab.get_by_label("Find a page").fill(docs.url(typed))
        expect(tab.locator("#inspector li"), typed).to_have_text([docs.url("/guide/levels")[7:]])


@pytest.mark.parametrize("sitemap_first", [False, True])
def test_with_a_sitemap_the_path_is_by_links_where_there_is_one(surveyor, site, browse, sitemap_first):
    docs = site({"/": page("/a"), "/a": page("/b"), "/b": page("/c"), "/.well-known/tdmrep.json": Answer(status=404)})
    docs.routes["/sitemap.xml"] = Answer("\n".join(map(docs.url, ["/c", "/lone", "/b", "/a", "/"])))
    if sitemap_first:  # as in a store of an earlier release, whose site is made again
        seed, docs.routes["/"] = docs.routes["/"], page()
        docs.routes["/sitemap.xml"] = Answer("\n".join(map(docs.url, ["/a", "/b", "/c", "/lone"])))
        surveyor.crawl_whole(docs.url())
        docs.routes["/"] = seed
        surveyor.clock.pass_days(15)
        surveyor.crawl()
        (surveyor.public / "site/head.json").unlink()
        surveyor.home.publish()
    else:
        surveyor.crawl_whole(docs.url())
    tab = browse(f"graph.html?page={docs.url('/c')}")
    expect(tab.locator("#path li")).to_have_text(["/", "/a", "/b"])
    expect(tab.locator("#depths td")).to_have_text(["1", "2", "1", "1", "5"])
    expect(browse(f"graph.html?page={docs.url('/lone')}").locator("#pointed")).to_contain_text("From a sitemap")
