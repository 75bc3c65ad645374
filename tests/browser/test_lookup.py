"""Looking up a URL. The page must find what `surveyor why` finds, and give the same reasons."""

import json
from pathlib import Path
from urllib.parse import urlencode

from playwright.sync_api import expect

from surveyor import current
from surveyor.crawler import withdrawal
from surveyor.crawler.status import explain
from surveyor.entries import Outcome
from surveyor.extract.result import Reason
from tests.support.sites import Answer, page, redirect, robots
from tests.support.surveys import command

CASES = json.loads((Path(__file__).parents[1] / "support/url_cases.json").read_text("utf-8"))


def look_up(browse, url):
    return browse(f"page.html?{urlencode({'url': url})}")


def test_a_url_is_looked_up_with_its_versions_and_its_links(surveyor, site, browse, clock):
    docs = site({"/": page("/guide"), "/guide": page("/a", "/b", text="The first edition of the guide.")})
    (first,) = surveyor.crawl(docs.url()).of(docs.url("/guide"))
    docs.routes["/guide"] = page("/a", "/b", text="The second edition of the guide.")
    clock.pass_days(15)
    surveyor.crawl()
    tab = browse("page.html")
    tab.get_by_role("textbox", name="URL").fill(f"  {docs.host}:{docs.port}/%67uide#top ")
    tab.keyboard.press("Enter")
    expect(tab.locator(".text")).to_contain_text("second edition")
    expect(tab.locator("#content .notice")).to_have_count(0)
    expect(tab.locator("#inward li")).to_have_text(["/"])
    expect(tab.locator("#outward li")).to_have_text(["/a", "/b"])
    tab.get_by_role("link", name=first.sha256[:12]).click()
    expect(tab.locator(".text")).to_contain_text("first edition")
    expect(tab.locator("#content .notice")).to_contain_text("earlier version")
    expect(tab.locator(".checks .good")).to_have_count(2)


def test_a_url_without_text_says_why(surveyor, site, browse, clock):
    docs = site({"/": page("/gone", "/missing", "/caf%c3%a9/", "/waiting"), "/missing": Answer(status=404)})
    surveyor.crawl(docs.url(), pages=4)
    expect(look_up(browse, docs.url("/waiting")).locator(".plate")).to_contain_text("not been visited yet")
    docs.routes["/gone"] = Answer(status=410)
    clock.pass_days(15)
    surveyor.crawl()
    for url, words in {
        docs.url("/gone"): "Its text was withdrawn (status 410)",
        docs.url("/missing"): "We hold no text of it. HTTP error, status 404",
        docs.url("/café?utm_source=x"): "This one is nearest",
        docs.url("/never"): "No link to it has been followed",
        "docs.example.org/guide": "docs.example.org is not among the seeds or hosts",
    }.items():
        expect(look_up(browse, url).locator("#content")).to_contain_text(words)


def test_a_typed_address_finds_what_why_finds(surveyor, site, browse):
    docs = site()
    surveyor.crawl(*map(docs.url, CASES["held"]))
    for case in [*CASES["cases"], *({"typed": typed} for typed in CASES["not_urls"])]:
        tab = look_up(browse, case["typed"].replace("{host}", f"{docs.host}:{docs.port}"))
        if case.get("finds"):
            expect(tab.locator(".plate .address"), str(case)).to_have_text(docs.url(case["finds"]))
        else:
            words = "We have no record of http" if "finds" in case else "not an http or https URL"
            expect(tab.locator("#content"), str(case)).to_contain_text(words)


def test_a_url_that_is_left_out_has_the_reason_that_why_gives(surveyor, site, browse):
    rules = """User-agent: *
        Content-Signal: /docs/essays/ ai-train=no
        Content-Signal: /docs/notes/ ai-train=no
        Disallow: /docs/private
        Allow: /docs/private/open
        Disallow: /*/it's$
        """
    named = "User-agent: QEDSurveyor\nContent-Signal: /docs/notes/free ai-train=yes\nDisallow: /*.php$"
    one, two = site({"/robots.txt": robots(rules)}), site({"/robots.txt": robots(f"{rules}\n{named}")})
    globs = {"include": [one.url("/docs/*")], "exclude": ["*/drafts/*"]}
    surveyor.crawl(one.url("/docs/"), one.url("/docs/private/seed"), two.url("/docs/"), **globs)
    withdrawal.withdraw(surveyor.survey, one.url("/docs/banned"), prefix=True)
    surveyor.home.publish()
    paths = ["private/x", "private/seed", "private/open/x", "it's", "essays/a", "notes/a", "notes/free", "a.php"]
    paths += ["drafts/a", "banned/a", "banned-not", "logo.png", "../blog"]
    urls = [docs.url(f"/docs/{path}").replace("/docs/..", "") for docs in (one, two) for path in paths]
    found = [explain(surveyor.survey, url) for url in [*urls, f"http://{one.host}:1/", "http://example.org/"]]
    assert len({each.because for each in found}) > 10
    for each in found:
        words = f"Left out: {each.because}." if each.state == "left_out" else "No link to it has been followed"
        expect(look_up(browse, each.url).locator("#content"), each.url).to_contain_text(words)


def test_a_page_that_was_never_read_is_not_said_to_have_had_a_text(surveyor, site, browse):
    docs = site({"/": page("/unread")})
    surveyor.crawl(docs.url(), docs.url("/seed"), pages=1)
    withdrawal.withdraw(surveyor.survey, docs.url("/unread"))
    surveyor.home.publish()
    for path, words in {
        "/unread": "Left out: the operator withdrew it.",
        "/seed": "Waiting for its turn. It is a seed",
        "/robots.txt": "is not a page. It is read as rules",
    }.items():
        expect(look_up(browse, docs.url(path)).locator("#content")).to_contain_text(words)


def test_a_page_that_is_no_longer_current_says_so_and_keeps_its_history(surveyor, site, browse, clock):
    docs = site({"/": page("/gone", "/moved", "/failing", "/excluded")})
    surveyor.crawl(docs.url())
    docs.routes |= {"/gone": Answer(status=404), "/moved": redirect("/new"), "/failing": Answer(status=500)}
    clock.pass_days(15)
    surveyor.crawl(docs.url(), exclude=["*/excluded"])
    for path, words in {
        "/gone": "Gone. We hold no current text",
        "/moved": f"Moved to {docs.url('/new')}",
        "/excluded": "Left out: it matches the exclude glob */excluded",
    }.items():
        tab = look_up(browse, docs.url(path))
        expect(tab.locator(".plate")).to_contain_text(words)
        expect(tab.locator(".text")).to_have_count(0)
        tab.locator("#visits a.digest").last.click()
        expect(tab.locator("#content .notice")).to_contain_text("earlier version")
        expect(tab.locator(".text")).to_contain_text(path)
    tab = look_up(browse, docs.url("/failing"))
    expect(tab.locator("#content .notice")).to_contain_text("The latest visit failed")
    expect(tab.locator(".checks .good")).to_have_count(2)
    surveyor.crawl(docs.url())
    tab = look_up(browse, docs.url("/excluded"))
    tab.locator("#visits tr", has_text="Restored, by a change of settings").get_by_role("link").click()
    expect(tab.locator(".plate .facts")).to_contain_text("No request")
    expect(tab.locator(".checks .good")).to_have_count(2)


def test_a_withdrawn_page_stays_marked_so_after_later_visits(surveyor, site, browse, clock):
    docs = site()
    surveyor.crawl(docs.url())
    for status in (410, 404):
        docs.routes["/"] = Answer(status=status)
        clock.pass_days(15)
        assert surveyor.crawl()
    tab = look_up(browse, docs.url())
    expect(tab.locator(".plate")).to_contain_text("Its text was withdrawn (status 410)")
    tab.locator("#visits a.digest").click()
    expect(tab.locator(".plate")).to_contain_text("Its text was withdrawn (status 410)")


def test_an_altered_entry_that_has_no_text_gives_the_warning_too(surveyor, site, browse):
    docs = site({"/": Answer(status=404)})
    surveyor.crawl(docs.url())
    bundle = surveyor.public / "ledger/tile/entries/000.p/3"
    bundle.write_bytes(bundle.read_bytes().replace(b"status_404", b"status_403"))
    expect(look_up(browse, docs.url()).locator("#content").get_by_role("alert")).to_contain_text("Do not trust")


def test_a_page_that_only_a_sitemap_lists_is_shown_on_every_page(surveyor, site, browse):
    docs = site()
    listing = f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9"><url><loc>{docs.url("/lone")}</loc></url></urlset>'
    docs.routes |= {"/sitemap.xml": Answer(listing), "/.well-known/tdmrep.json": Answer(status=404)}
    surveyor.crawl(docs.url(), site_files=True)
    tab = look_up(browse, docs.url("/lone"))
    expect(tab.locator("#inward li")).to_have_text(["/sitemap.xml (a sitemap)"])
    tab.locator("#inward a").click()
    expect(tab.locator(".plate")).to_contain_text("A sitemap")
    expect(tab.locator("#outward li")).to_have_text(["/lone"])
    expect(browse(f"host.html?name={docs.host}").locator("#left-out")).to_contain_text("list 1 page: 1 current")
    expect(browse(f"graph.html?page={docs.url('/lone')}").locator("#pointed")).to_contain_text("From a sitemap")


def test_a_link_that_the_latest_reading_dropped_is_marked(surveyor, site, browse, clock):
    docs = site({"/": page("/a", "/b")})
    surveyor.crawl(docs.url())
    docs.routes["/"] = page("/a")
    clock.pass_days(15)
    surveyor.crawl()
    expect(look_up(browse, docs.url()).locator("#outward li")).to_have_text(["/a"])
    expect(look_up(browse, docs.url("/a")).locator("#inward li")).to_have_text(["/"])
    dropped = look_up(browse, docs.url("/b")).locator("#inward li")
    expect(dropped).to_have_text(["/ (not followed at its latest reading)"])


def test_an_address_as_people_paste_it_is_found_or_pointed_to_as_why_does(surveyor, site, browse):
    docs = site({"/": page("/a|b", "/c%7Cd", "/x^2", "/guide", "/f(x)", "/v1.")})
    held = {visit.url.removeprefix(docs.origin) for visit in surveyor.crawl(docs.url())}
    for typed, path in {
        docs.url("/a|b"): "/a",
        docs.url("/a%7Cb"): "/a",
        docs.url("/c|d"): "/c",
        docs.url("/x^2"): "/x",
        f"({docs.url('/guide')})": "/guide",
        f"({docs.url('/guide')}).": "/guide",
        f"({docs.url('/f(x)')})": "/f(x)",
        docs.url("/guide."): "/guide",
        docs.url("/f(x)),"): "/f(x)",
        docs.url("/v1."): "/v1.",
    }.items():
        (url,) = [docs.url(each) for each in held if each.startswith(path)]
        expect(look_up(browse, typed).locator(".plate .address"), typed).to_have_text(url)
        assert json.loads(command("why", typed, "--json", "--data", surveyor.path).stdout)["url"] == url
    highlighted = docs.url("/guide?highlight=level")
    expect(look_up(browse, highlighted).locator("#nearest a")).to_have_text(docs.url("/guide"))
    assert explain(surveyor.survey, highlighted).nearest == docs.url("/guide")


def test_a_page_that_is_gone_is_marked_wherever_it_is_said_to_link(surveyor, site, browse, clock):
    docs = site({"/": page("/hub"), "/hub": page("/leaf")})
    surveyor.crawl(docs.url())
    docs.routes["/hub"] = Answer(status=404)
    clock.pass_days(15)
    surveyor.crawl()
    expect(look_up(browse, docs.url("/leaf")).locator("#inward li")).to_have_text(["/hub (it is gone)"])
    expect(look_up(browse, docs.url("/hub")).locator("#outward")).to_contain_text("The page is gone.")
    expect(browse(f"graph.html?page={docs.url('/hub')}").locator("#inspector")).to_contain_text("The page is gone.")


def test_the_scripts_and_the_crawler_agree_on_the_state_after_every_outcome_and_reason(surveyor, browse):
    surveyor.home.publish()
    statuses = (f"status_{status}" for status in (400, 401, 403, 404, 410, 429, 451, 500))
    reasons = [None, "robots_rule", "robots_timeout", "noarchive", *Reason, *statuses, *current._PASSING_REASONS]
    visits = [{"outcome": outcome, "reason": reason} for outcome in (*Outcome, "later") for reason in reasons]
    script = """async (visits) => visits.map((await import("./site/assets/visits.js")).stateAfter)"""
    assert browse("manual").evaluate(script, visits) == [current.state_after(**visit) for visit in visits]


def test_the_pages_pass_over_an_entry_of_a_type_that_they_do_not_know(surveyor, site, browse):
    docs = site({"/": page("/a")})
    surveyor.crawl(docs.url(), pages=1)
    later = {"v": 3, "type": "weather", "at": "2027-01-01T00:00:00.000Z", "url": docs.url("/a")}
    surveyor.survey.atomically(lambda txn: txn.log(later, "weather"))
    surveyor.crawl()
    for address in ("index.html", f"page.html?url={docs.url('/a')}"):
        expect(browse(address).locator(".checks .good")).to_have_count(2)
