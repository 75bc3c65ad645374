"""The manual's examples are taken from the published page, and put to a real crawl."""

import json
from itertools import pairwise

import pytest
from selectolax.lexbor import LexborHTMLParser

from surveyor.settings import Limits, Purpose
from tests.support.sites import page, robots

OWN = {"name": "HandbookBot", "user_agent": "HandbookBot/2 (+https://operator.example/?a=1&b=<2>)"}


@pytest.fixture
def manual(surveyor):
    def publish(*seeds, **settings):
        surveyor.apply_settings(*(seeds or ["http://localhost/"]), **settings)
        surveyor.home.publish()
        return LexborHTMLParser(surveyor.survey.files.get("manual").decode())

    return publish


def words(node):
    return " ".join(node.text().split())


def texts(node, selector):
    return [found.text() for found in node.css(selector)]


def test_it_gives_the_user_agent_that_sites_receive(manual, surveyor, site):
    docs = site()
    printed = texts(manual(docs.url(), identity=OWN), ".agent")
    surveyor.crawl()
    assert {request.headers["user-agent"] for request in docs.seen} == set(printed) == {OWN["user_agent"]}


def test_purposes_are_listed_only_when_the_user_agent_has_them(manual):
    plain = words(manual(identity=OWN).css_first("#identity"))
    assert "denied to crawlers" not in plain
    assert not any(purpose in plain for purpose in Purpose)
    open_about_it = manual(identity={"name": "Bot", "user_agent": "Bot/1 ({purpose})"})
    assert texts(open_about_it, ".agent") == [f"Bot/1 ({purpose})" for purpose in Purpose]
    assert "denied to crawlers" in words(open_about_it.css_first("#identity"))


def test_it_follows_a_change_of_limits(manual):
    assert "older than 24 hours" in words(manual().css_first("#stop"))
    changed = manual(limits={"robots_ttl_hours": 1.5, "cooldown_seconds": 130, "max_bytes": 1_234_567})
    assert [row.id for row in changed.css(".limits tbody tr")] == list(Limits.model_fields)
    assert texts(changed, "#max_bytes .number, #robots_ttl_hours .number") == ["1,234,567 bytes", "1.5 hours"]
    stop = words(changed.css_first("#stop"))
    assert "older than 90 minutes" in stop
    assert "leave 130 seconds" in stop
    assert "a Crawl-delay does not slow it further" in stop


@pytest.mark.parametrize(
    ("days", "words"),
    [(1.1, "1.1 days"), (14, "14 days"), (0.5, "12 hours"), (1.5, "36 hours"), (0.01, "14.4 minutes")],
)
def test_a_length_of_time_has_a_natural_unit(manual, days, words):
    assert f"due {words} after" in manual(limits={"revisit_days": days}).css_first("#stop").text()


@pytest.mark.parametrize(
    ("contact", "href"),
    [
        ("survey@operator.example", "mailto:survey@operator.example"),
        ("operator.example/contact", "https://operator.example/contact"),
        ("javascript:alert(1)", None),
        (None, "https://operator.example/?a=1&b=%3C2%3E"),
    ],
)
def test_it_names_the_operator_with_a_link_to_the_contact(manual, contact, href):
    who = manual(identity=OWN | {"operator": "Levels & <Co>", "contact": contact}).css_first("#operator")
    assert "run by Levels & <Co>" in words(who)
    assert [link.attributes["href"] for link in who.css("a")] == ([href] if href else [])


@pytest.mark.parametrize("uses", [["search"], ["ai-input"], ["search", "ai-input", "ai-train"]])
@pytest.mark.parametrize("publish", [True, False])
def test_it_prints_the_signals_that_are_obeyed_and_no_other(manual, surveyor, site, uses, publish):
    printed = manual(uses=uses, publish=publish)
    assert texts(printed, "code.use") == [*uses, "keep", "publish"][: None if publish else -1]
    assert ("is private" in words(printed.css_first(".lede"))) != publish
    listed = set(texts(printed, ".signals code"))
    signals = listed | {"noai", "tdm-reservation: 1", "Content-Signal: search=no", "Content-Signal: ai-train=no"}
    signals |= {"noarchive", "nocache", *(f"Content-Signal: use={use}" for use in ("immediate", "reference", "full"))}
    routes = {f"/{n}": signal for n, signal in enumerate(sorted(signals))}
    headers = {signal: dict([signal.split(": ")]) if ":" in signal else {"X-Robots-Tag": signal} for signal in signals}
    docs = site({path: page(headers=headers[signal]) for path, signal in routes.items()})
    outcomes = surveyor.crawl(*map(docs.url, routes), uses=uses, publish=publish).outcomes()
    assert {routes[path] for path, outcome in outcomes.items() if outcome == "opted_out"} == listed


@pytest.mark.parametrize("site_files", [False, True])
def test_it_says_whether_sitemaps_and_tdmrep_are_requested(manual, surveyor, site, site_files):
    docs = site()
    said = words(manual(docs.url(), site_files=site_files).css_first("#site-files"))
    surveyor.crawl()
    assert said.startswith("We request your sitemaps") == ("/sitemap.xml" in docs.paths) == site_files
    assert ("is not read" in said) != ("/.well-known/tdmrep.json" in docs.paths)


@pytest.mark.parametrize("cause", ["excluded", "oversized"])
def test_what_it_says_of_pages_that_are_not_checked_again_is_true(manual, surveyor, site, clock, cause):
    docs = site({"/": page("/a")})
    assert "not checked again" in words(manual(docs.url()).css_first("#unchecked"))
    (visit,) = surveyor.crawl().of(docs.url("/a"))
    docs.routes["/a"] = page(head='<meta name="robots" content="noindex">' + " " * 700_000 * (cause == "oversized"))
    clock.pass_days(15)
    surveyor.crawl(docs.url(), exclude=["*/a"] if cause == "excluded" else [])
    assert surveyor.text(visit.sha256)
    docs.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /a")
    clock.pass_days(2)
    surveyor.crawl()
    assert surveyor.text(visit.sha256) is None


def test_a_long_list_of_seeds_is_folded(manual):
    assert manual().css("details") == []
    printed = manual(*(f"http://localhost/{n}" for n in range(1200)))
    assert texts(printed, "#surface summary") == ["Show all 1,200 seeds"]
    assert len(printed.css("#surface details:not([open]) li")) == 1200


def test_private_hosts_are_nowhere_on_the_site(manual, surveyor):
    manual(private_hosts=["vault.internal"])
    assert not [file for file in surveyor.public.rglob("*") if file.is_file() and b"vault" in file.read_bytes()]


def test_it_lists_the_surface_as_text(manual):
    seed = "http://localhost/a?b='1'&c=2"
    printed = manual(seed, hosts=["127.0.0.9"], exclude=["*/<b>*"])
    assert texts(printed, "#surface .url") == ["http://localhost/a?b=%271%27&c=2", "127.0.0.9", "localhost", "*/<b>*"]


@pytest.mark.parametrize("name", ["section", "patterns", "training"])
def test_each_example_does_what_its_caption_says(manual, surveyor, site, name):
    example = manual(identity=OWN).css_first(f"#example-{name}")
    reads, leaves = texts(example, ".reads code"), texts(example, ".leaves code")
    assert reads and leaves
    docs = site({"/robots.txt": robots(example.css_first("pre").text())})
    surveyor.crawl(*map(docs.url, reads + leaves), identity=OWN)
    assert sorted(docs.paths) == sorted(["/robots.txt", *reads])


def test_the_way_to_stop_us_works_within_the_time_it_says_and_withdraws_the_text(manual, surveyor, site, clock):
    docs = site()
    rules = manual(docs.url()).css_first("#example-stop pre").text()
    (visit,) = surveyor.crawl()
    docs.routes["/robots.txt"] = robots(f"User-agent: *\nAllow: /\n\n{rules}")
    clock.sleep(24 * 3600 + 1)
    surveyor.crawl()
    assert surveyor.text(visit.sha256) is None
    assert docs.paths == ["/robots.txt", "/", "/robots.txt"]


def test_the_way_to_slow_us_works(manual, surveyor, site):
    docs = site({"/": page("/next")})
    docs.routes["/robots.txt"] = robots(manual(docs.url()).css_first("#example-slow pre").text())
    surveyor.crawl()
    _, first, second = docs.seen
    assert second.began - first.ended >= 60


def test_every_link_within_it_leads_somewhere(manual, surveyor):
    printed = manual()
    for link in printed.css("a[href]:not(#operator a), link[href]"):
        file, _, fragment = link.attributes["href"].partition("#")
        assert (surveyor.public / (file.partition("?")[0] or "manual")).is_file()
        assert not fragment or printed.css_first(f"#{fragment}")


def test_the_pace_that_it_states_is_the_pace_that_a_slow_site_gets(manual, surveyor, site, clock):
    def slow(seconds, *links):
        return lambda handler: (clock.sleep(seconds), page(*links))[1]

    docs = site({"/": slow(0.01, "/a"), "/a": slow(0.5, "/b"), "/b": slow(8, "/c")})
    assert "times as long" not in words(manual(docs.url()).css_first("#pace"))
    said = words(manual(docs.url(), limits={"delay_factor": 10, "max_crawl_delay_seconds": 30}).css_first("#pace"))
    assert "leave 1 second between them. We wait 10 times as long as your last response took" in said
    assert "up to 30 seconds" in said
    surveyor.crawl()
    assert [round(then.began - first.ended) for first, then in pairwise(docs.seen[1:])] == [1, 5, 30]


def test_it_names_only_what_the_settings_allow(manual):
    assert manual().css("#formats, #lastmod, #giving-up") == []
    assert texts(manual(may_give_up=["publish"]), "#giving-up code") == ["publish"]
    printed = manual(formats=["html", "markdown"], site_files=True, follow_lastmod=True)
    assert [word in words(printed.css_first("#formats")) for word in ("llms.txt", "OpenAPI")] == [True, False]
    assert printed.css_first("#lastmod")
    assert "sitemaps once in 24 hours" in words(printed.css_first("#site-files"))


def test_a_former_name_is_printed_and_its_rules_are_shown_as_binding(manual, surveyor, site, head):
    docs = site({"/robots.txt": robots("User-agent: HandbookBot\nDisallow: /a\n\nUser-agent: Bot\nDisallow: /b")})
    surveyor.crawl(docs.url(), identity=OWN)
    assert texts(manual(docs.url(), identity={"name": "Bot", "user_agent": "Bot/1"}), "#former-names code") == [
        "HandbookBot"
    ]
    rules = json.loads(surveyor.survey.files.get(head()["hosts"][0]["origins"][0]["rules"]))["rules"]
    assert sorted(rule["text"] for rule in rules) == ["Disallow: /a", "Disallow: /b"]
