"""What an agent may have read, and in which order."""

import re
import time

import pytest

from surveyor.clock import SystemClock
from surveyor.crawler.withdrawal import withdraw
from surveyor.errors import UsageError
from surveyor.mcp_server.crawling import Crawling, Permission
from surveyor.mcp_server.interest import Interest
from surveyor.mcp_server.tools import CrawlTools, Tools
from surveyor.search.query import parse
from tests.support.sites import Answer, page, redirect, robots, words
from tests.support.surveys import Surveyor, command

# Outside `with`, a Crawling makes no request. So these addresses are only judged.


def refusal(crawling, url):
    with pytest.raises(UsageError) as caught:
        crawling.add(url)
    return str(caught.value)


def test_a_private_address_is_refused_in_any_spelling_unless_the_operator_named_it(site, tmp_path, clock):
    named, other = site(), site()
    beside = site(address=named.host)
    crawling = Crawling(tmp_path, Permission(5, private_hosts=[f"{named.host}:{named.port}"]), clock)
    number = int.from_bytes(bytes(map(int, other.host.split("."))))
    spellings = (other.host, number, hex(number), f"[::ffff:{other.host}]", f"user@{other.host}.")
    for _ in range(2):  # in an empty folder, and once there is a survey
        for url in (beside.url(), *(f"http://{host}:{other.port}/" for host in spellings)):
            assert "private address" in refusal(crawling, url)
        assert crawling.add(named.url())[0] == named.url()


def test_the_operators_own_seeds_name_their_address_and_its_settings_stay(site, surveyor, clock):
    docs = site()
    surveyor.apply_settings(docs.url("/a/"), exclude=["*/secret/*"], include=["*/a/*", "*/b/*", "*/secret/*"])
    surveyor.crawl()
    withdraw(surveyor.survey, docs.url("/a/"))
    before, crawling = surveyor.survey.settings.as_dict(), Crawling(surveyor.path, Permission(5), clock)
    assert "exclude" in refusal(crawling, docs.url("/secret/"))
    assert "include" in refusal(crawling, docs.url("/c/"))
    assert "withdrew" in refusal(crawling, docs.url("/a/"))
    assert "credential" in refusal(crawling, docs.url("/b/?api_key=hunter2"))
    crawling.add(docs.url("/b/"))
    surveyor.survey.refresh()
    assert surveyor.survey.settings.as_dict() == before | {"seeds": [docs.url("/a/"), docs.url("/b/")]}


def test_the_cap_holds_across_restarts_and_a_site_counts_once(site, tmp_path, clock):
    docs = site()
    permission = Permission(2, private_hosts=[docs.host])
    for path in ("/a/", "/a/", "/b/"):
        Crawling(tmp_path, permission, clock).add(docs.url(path))
    assert "may add 2 sites" in refusal(Crawling(tmp_path, permission, clock), docs.url("/c/"))


def test_another_persons_site_needs_the_operators_contact(tmp_path, clock):
    assert "--contact" in refusal(Crawling(tmp_path, Permission(5), clock), "https://docs.example.org/")
    Crawling(tmp_path, Permission(5, "me@example.org"), clock).add("https://docs.example.org/")
    settings = Surveyor(tmp_path, clock).survey.settings
    assert "me@example.org" in settings.identity.user_agent and not settings.may_be_private


def test_the_server_refuses_what_cannot_work(site, surveyor):
    surveyor.apply_settings(site().url(), uses=["search"])
    for options, word in ((["--allow-crawl"], "ai-input"), (["--max-sites", 3], "--allow-crawl")):
        done = command("mcp", "--data", surveyor.path, *options, input="")
        assert (done.returncode, word in done.stderr) == (2, True)


def test_the_agent_is_told_why_a_site_gives_nothing(site, tmp_path):
    hidden = site()
    docs = site(
        {
            "/robots.txt": robots("User-agent: *\nDisallow: /no"),
            "/gone": Answer(status=404),
            "/away": redirect(hidden.url()),
            "/mine": page(headers={"X-Robots-Tag": "noai"}),
        }
    )
    Surveyor(tmp_path, SystemClock()).apply_settings(docs.url(), limits={"cooldown_seconds": 0})
    with Crawling(tmp_path, Permission(5)) as crawling:
        add = CrawlTools(Tools(tmp_path, crawling=crawling), crawling).add_site
        assert "Disallow: /no" in add(docs.url("/no"))["notes"][-1]
        assert "404" in add(docs.url("/gone"))["notes"][-1]
        assert f"leads to {hidden.url()}" in add(docs.url("/away"))["notes"][-1]
        notes = " ".join(add(docs.url("/mine"))["notes"])
        assert "refuses training and AI input." in notes and "--uses" not in notes
    assert hidden.paths == []


@pytest.fixture
def manual(site, surveyor):
    """Its front page has been read, and the pages that it links to wait."""
    labels = {f"/p{n}": words(n, 3) for n in range(30)} | {"/p17": "Rotating log files", "/p9": "Files", "/p8": "Files"}
    labels |= {"/api/": "More", "/compression": "Other"}
    listed = "".join(f'<p><a href="{path}">{label}</a>: {words(path, 9)}.' for path, label in labels.items())
    docs = site({"/": Answer(f"<main><h1>Manual</h1>{listed}</main>"), "/api/": page("x", "y", "deep")})
    surveyor.crawl(docs.url(), pages=1, limits={"links_per_page": 100})
    return docs


def next_read(surveyor, interest, count):
    read = []
    for _ in range(count):
        interest.steer(surveyor.survey)
        read += surveyor.crawl(pages=1).outcomes()
        interest.note_read(surveyor.survey.settings.seeds[0].rstrip("/") + read[-1])
    return read


def test_pages_whose_address_or_link_has_the_querys_words_are_read_next(manual, surveyor, clock):
    interest = Interest()
    interest.look_for(parse("how do I rotate a log file"), clock.now())
    assert next_read(surveyor, interest, 2) == ["/p17", "/p8"]
    interest.look_for(parse("compressing"), clock.now())
    assert next_read(surveyor, interest, 3) == ["/compression", "/p9", "/p0"]


def test_the_words_of_a_menu_count_too(manual, surveyor, clock):
    interest = Interest()
    interest.note_html(manual.url(), b'<nav><a class="item" href="/p21#top"><b>Caf&eacute;</b> hours</a></nav>')
    interest.look_for(parse("cafe"), clock.now())
    assert next_read(surveyor, interest, 1) == ["/p21"]


def test_a_page_that_is_asked_for_is_read_next_even_if_its_link_is_still_to_be_found(manual, surveyor, clock):
    interest = Interest()
    interest.look_for(parse("rotating"), clock.now())
    interest.ask_for(manual.url("/p25"), clock.now())
    interest.ask_for(manual.url("/api/deep"), clock.now())
    assert next_read(surveyor, interest, 4) == ["/p25", "/api/", "/api/deep", "/p17"]


def test_a_running_crawl_follows_the_agent_and_a_shell_is_read_as_its_source(site, tmp_path):
    menu = "".join(f'<a href="/p{n}">{"Rotating logs" if n == 150 else words(n, 2)}</a>' for n in range(200))
    alternate = '<link rel="alternate" type="text/markdown" href="/app.md"><script src="a.js"></script>'
    routes = {"/": Answer(f'<nav>{menu}<a href="/app">App</a></nav><main><h1>Manual</h1><p>{words(0)}</main>')}
    routes |= {"/p150": page(text="Rotate zqlogs daily."), "/app": Answer(alternate)}
    docs = site(routes | {"/app.md": Answer("# App", headers={"Content-Type": "text/markdown"})})
    settings = {"formats": ["html", "markdown"], "limits": {"cooldown_seconds": 0.2, "links_per_page": 1000}}
    Surveyor(tmp_path, SystemClock()).apply_settings(docs.url(), **settings)
    with Crawling(tmp_path, Permission(5)) as crawling:
        tools = Tools(tmp_path, crawling=crawling)
        tools.read_page(docs.url())
        assert "Ask again" in tools.search("rotate zqlogs")["notes"][-1]
        assert tools.read_page(docs.url("/app"))["text"] == "# App\n"
        while "/p150" not in docs.paths:
            time.sleep(0.05)
        assert "/p149" not in docs.paths


@pytest.mark.parametrize("path", ["/", "/robots.txt"])
@pytest.mark.parametrize("target", ["its own host", "the operator's host", "another host"])
def test_no_redirect_leads_to_a_private_port_that_was_not_named(site, tmp_path, path, target):
    own, named = site(), site()
    hidden = site(address={"the operator's host": own.host, "another host": None}.get(target, named.host))
    named.routes[path] = redirect(hidden.url(path))
    Surveyor(tmp_path, SystemClock()).apply_settings(own.url(), site_files=True, limits={"cooldown_seconds": 0})
    with Crawling(tmp_path, Permission(5, private_hosts=[f"{named.host}:{named.port}"])) as crawling:
        crawling.add(named.url())
        assert path in named.paths and hidden.paths == []
        assert re.search("--private-host|outside the survey", crawling.notes()[-1])


def test_a_name_that_was_given_with_a_port_opens_no_other_to_a_later_server(site, tmp_path, clock):
    named, beside = (f"wiki.test:{site().port}" for _ in range(2))
    Crawling(tmp_path, Permission(5, "me@example.org", [named]), clock).add(f"http://{named}/")
    assert "private address" in refusal(Crawling(tmp_path, Permission(5), clock), f"http://{beside}/")


def test_the_operators_private_hosts_count_with_any_port(site, surveyor, clock):
    first, second, third = (f"http://wiki.test:{site().port}/" for _ in range(3))
    surveyor.apply_settings(first, private_hosts=["wiki.test"], identity={"name": "Bot", "user_agent": "Bot/1"})
    assert [Crawling(surveyor.path, Permission(5), clock).add(url)[0] for url in (second, third)] == [second, third]
