"""A host's page, the manual, and what holds for every page."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

from playwright.sync_api import expect

from surveyor.ledger import url_index
from surveyor.ledger.reader import OwnLog
from tests.support.sites import Answer, page, redirect, robots


def test_a_host_page_shows_its_rules_and_what_was_skipped(surveyor, site, browse):
    rules = "User-agent: *\nDisallow: /\n\nUser-agent: QEDSurveyor\nDisallow: /private\nCrawl-delay: 7"
    docs = site({"/robots.txt": robots(rules), "/": page("/hidden"), "/hidden": page(headers={"X-Robots-Tag": "noai"})})
    closed = site({"/robots.txt": Answer(status=500)})
    surveyor.crawl(docs.url(), docs.url("/private"), closed.url())
    tab = browse("host.html")
    tab.get_by_role("link", name=docs.host, exact=True).click()
    expect(tab.locator(".rules tr")).to_have_text(["Line 5Disallow: /private", "Line 6Crawl-delay: 7"])
    expect(tab.locator(".origin")).to_contain_text("in 24 hours")
    expect(tab.locator(".totals dd")).to_have_text(["1", "0", "2", "7 s"])
    tab.get_by_role("link", name="Pages read (1)").click()
    expect(tab.locator("#requests td a")).to_have_text(["/"])
    tab.get_by_role("link", name="Pages skipped (1)").click()
    expect(tab.locator("#requests tr", has_text="/hidden")).to_contain_text("Refuses our use of it, by noai")
    expect(tab.locator("#decided tr", has_text="/private")).to_contain_text("Disallowed, by a rule in robots.txt")
    expect(browse(f"host.html?name={closed.url('/any')}").locator(".origin")).to_contain_text("robots.txt answered 500")


def test_a_host_page_marks_lines_without_effect_and_names_a_redirect(surveyor, site, browse):
    rules = "User-agent: *\nAllow: e/1\nCrawl-delay: abc\nCrawl-delay: 3600\nDisallow: /private"
    docs = site({"/robots.txt": redirect("/rules.txt"), "/rules.txt": robots(rules), "/missing": Answer(status=404)})
    surveyor.crawl(docs.url("/private"), docs.url("/missing"))
    tab = browse(f"host.html?name={docs.host}")
    expect(tab.locator(".rules s")).to_have_text(["Allow: e/1", "Crawl-delay: abc"])
    expect(tab.locator(".rules .note")).to_contain_text(["starts with /", "not a number", "60 seconds at most"])
    expect(tab.locator(".origin")).to_contain_text("A redirect, then 200")
    expect(tab.locator(".origin")).to_contain_text(f"It redirects to {docs.url('/rules.txt')}")
    expect(tab.locator("#decided tr", has_text="/private")).to_contain_text("No request")
    expect(tab.locator("#requests tr", has_text="/missing")).to_contain_text("404")


def test_a_host_page_counts_what_is_left_out_with_the_setting_to_change(surveyor, site, browse):
    docs = site({"/": page("/a", "/b", "/c", "/d"), **dict.fromkeys(["/a", "/b", "/c", "/d"], page("/deep"))})
    surveyor.crawl(docs.url(), limits={"links_per_page": 1, "max_depth": 1})
    rows = browse(f"host.html?name={docs.host}").locator("#left-out tr")
    expect(rows.filter(has_text="links_per_page")).to_contain_text("3 pages")
    expect(rows.filter(has_text="max_depth")).to_contain_text("1 page")
    rows.filter(has_text="links_per_page").get_by_text("Show them").click()
    unread = lambda: [path for path in ("/a", "/b", "/c", "/d") if path not in docs.paths]  # noqa: E731
    expect(rows.filter(has_text="links_per_page").get_by_role("link")).to_have_text(unread())
    surveyor.crawl(docs.url(), limits={"links_per_page": 3, "max_depth": 1})
    rows = browse(f"host.html?name={docs.host}").locator("#left-out tr")
    expect(rows.filter(has_text="links_per_page").locator("li")).to_have_text(unread())


def test_of_many_pages_that_are_left_out_the_first_are_listed(surveyor, site, browse):
    paths = [f"/{n}" for n in range(50)]
    docs = site({"/": page(*paths)})
    surveyor.crawl(docs.url(), limits={"max_depth": 0})
    tab = browse(f"host.html?name={docs.host}")
    tab.get_by_text("Show the first 20").click()
    expect(tab.locator("#left-out li")).to_have_text(paths[:20])


def requests_shown(tab):
    """Each row's address and status, oldest first."""
    expect(tab.locator("#requests tbody tr").first).to_be_visible()
    while (older := tab.get_by_role("button", name="Show older requests")).is_visible():
        rows = tab.locator("#requests tbody tr").count()
        older.press("Enter")
        expect(tab.locator("#requests tbody tr")).not_to_have_count(rows)
    script = "rows => rows.map(row => [row.querySelector('a').title, row.cells[3].textContent])"
    return tab.locator("#requests tbody tr").evaluate_all(script)[::-1]


def test_the_record_of_a_host_is_its_own_log_request_for_request(surveyor, site, browse, clock):
    def listing(kind, item, *paths):
        items = "".join(f"<{item}><loc>{docs.url(path)}</loc></{item}>" for path in paths)
        return Answer(f'<{kind} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{items}</{kind}>')

    rules = site({"/rules.txt": robots("User-agent: *\nDisallow: /private")})
    docs = site({"/": page("/a", "/old", "/private", "/broken", "/dropped", "/busy", "/same")})
    docs.routes |= {
        "/robots.txt": redirect(rules.url("/rules.txt")),
        "/.well-known/tdmrep.json": Answer(status=404),
        "/sitemap.xml": listing("sitemapindex", "sitemap", "/sitemap-1.xml", "/sitemap-2.xml"),
        "/sitemap-1.xml": listing("urlset", "url", "/lone", "/a"),
        "/sitemap-2.xml": Answer(status=500),
        "/old": redirect("/new"),
        "/broken": Answer(status=500),
        "/dropped": lambda handler: None,
        "/busy": Answer(status=429, headers={"Retry-After": "5"}),
    }
    surveyor.crawl(docs.url(), site_files=True, private_hosts=[rules.host])
    for exclude in (["*/a"], []):
        clock.pass_days(15)
        surveyor.crawl(docs.url(), site_files=True, private_hosts=[rules.host], exclude=exclude)
    assert docs.paths.count("/robots.txt") == docs.paths.count("/sitemap-1.xml") == 3
    for server in (docs, rules):
        statuses = (getattr(server.routes.get(path) or page(), "status", "No answer") for path in server.paths)
        log = [[server.url(path), str(status)] for path, status in zip(server.paths, statuses, strict=True)]
        assert requests_shown(browse(f"host.html?name={server.host}")) == log


def test_the_focus_stays_with_a_list_that_has_been_shown_to_its_end(surveyor, site, browse):
    docs = site({"/": page(*(f"/{n}" for n in range(20)))})
    surveyor.crawl(docs.url(), limits={"links_per_page": 20})
    tab = browse(f"host.html?name={docs.host}")
    assert len(requests_shown(tab)) == 22
    tab.keyboard.press("Tab")
    expect(tab.locator("#requests td a:focus")).to_have_count(1)


def test_the_manual_opens_from_a_plain_file_server(surveyor, site, browse):
    surveyor.crawl(site().url())
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=surveyor.public)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        tab = browse("", root=f"http://127.0.0.1:{server.server_port}/")
        expect(tab.locator(".checks .good")).to_have_count(2)
        tab.get_by_role("link", name="Manual").click()
        expect(tab.locator("h1")).to_have_text("The manual of QEDSurveyor")
        server.shutdown()


def test_a_survey_too_large_for_single_files_is_read_across_them(surveyor, site, browse, monkeypatch):
    monkeypatch.setattr(url_index, "FILE_BYTES", 1000)
    paths = [f"/{n}" for n in range(560)]
    docs = site({"/": page(*(f"{path}?{'x' * 100}" for path in paths))})  # more links than an entry holds
    surveyor.crawl(docs.url(), limits={"links_per_page": 600, "cooldown_seconds": 0})
    urls = [entry["url"] for _, entry in OwnLog(surveyor.survey.files).entries() if entry["type"] == "visit"]
    assert (surveyor.public / "links").is_dir()
    edge = [entry["url"] for _, entry in OwnLog(surveyor.survey.files).entries(255, 257)]
    for url in (*edge, urls[-1], docs.url()):  # on each side of a tile's edge, and in the partial one
        tab = browse(f"page.html?{urlencode({'url': url})}")
        expect(tab.locator(".checks .good")).to_have_count(2)
    expect(tab.locator("#outward button")).to_have_text("Show more (530 left)")
    assert [url for url, _ in requests_shown(browse(f"host.html?name={docs.host}&show=read"))] == urls
    expect(browse("graph.html").locator("#depths td")).to_have_text(["1", "560", "561"])


def test_the_manual_reads_without_scripts_and_names_its_own_address_with_them(surveyor, site, browse, bucket):
    surveyor.crawl(site().url())
    plain = browse("manual", java_script_enabled=False)
    expect(plain.get_by_text("QEDSurveyor/1.0 (+https://theqed.org/manual)")).to_be_visible()
    expect(plain.get_by_text("surveyor audit SOURCE")).to_be_visible()
    expect(plain.get_by_role("link", name="Search")).to_have_count(0)
    tab = browse("manual", permissions=["clipboard-read", "clipboard-write"])
    tab.locator("#verify button").last.click()
    expect(tab.locator("#verify button").last).to_have_text("Copied")
    assert tab.evaluate("navigator.clipboard.readText()") == f"surveyor audit {bucket.source}"


def test_no_page_scrolls_sideways_on_a_phone(surveyor, site, browse):
    path, wide = "/" + "long" * 100, "w" * 300
    docs = site(
        {"/robots.txt": robots(f"User-agent: *\nDisallow: /{wide}"), path: page(text=f"{wide}<pre>{wide}</pre>")}
    )
    surveyor.crawl(docs.url(path))
    for address, last in {
        "index.html": ".seal",
        f"host.html?name={docs.host}": "#requests table",
        f"page.html?url={docs.url(path)}": ".seal",
        "changes.html": "tbody tr",
        "graph.html": "#depths table",
        "manual": "#verify button",
    }.items():
        tab = browse(address, viewport={"width": 320, "height": 640})
        expect(tab.locator(last).first).to_be_visible()
        assert tab.evaluate("document.documentElement.scrollWidth") == 320, address
        tab.evaluate("document.documentElement.style.fontSize = '130%'")
        assert tab.evaluate("document.documentElement.scrollWidth") == 320, f"{address} at 130%"
