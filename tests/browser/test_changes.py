"""The page of recent changes, and the difference between two versions of a page."""

from contextlib import closing
from itertools import groupby, takewhile
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from surveyor.clock import rfc3339
from surveyor.current import _PASSING_REASONS, state_after
from surveyor.entries import Outcome
from surveyor.ledger.history import History
from surveyor.ledger.reader import open_log
from surveyor.tlog.source import open_source
from tests.formats.freeze import Relocated, handbook, unpack
from tests.ledger.ledgers import ScriptedLog, day, random_history
from tests.support.sites import Answer, page, redirect, words
from tests.support.surveys import JumpingClock, Surveyor, command, json_lines

ROWS = "#content tbody tr"


def long_page(fee):
    body = "".join(
        f"<h2>Part {n}</h2><p>Station {n} charges a fee of {fee if n == 170 else 10} gwei for each reading.</p>"
        for n in range(300)
    )
    return Answer(f"<!doctype html><title>Fees</title><main><h1>Fees</h1>{body}</main>")


def revisit(surveyor):
    surveyor.clock.pass_days(15)
    surveyor.crawl()


@pytest.mark.parametrize("linked_first", [False, True], ids=["found by the redirect", "found by a link"])
def test_one_number_one_move_and_one_deletion_are_all_that_is_reported(surveyor, site, browse, linked_first):
    moving = page(text="This chapter is about to move, and will say the same at its new address.")
    docs = site({"/": page("/fees", "/old", "/doomed", "/steady"), "/fees": long_page(10), "/old": moving})
    surveyor.crawl(docs.url())
    expect(browse("changes.html").locator(f"{ROWS} .change")).to_have_text(["Added"] * 5)
    surveyor.clock.pass_days(1)
    since = rfc3339(surveyor.clock.now() - 1)
    docs.routes |= {"/fees": long_page(99), "/old": redirect("/new"), "/new": moving, "/doomed": Answer(status=404)}
    if linked_first:
        surveyor.crawl(docs.url(), docs.url("/new"))
    revisit(surveyor)
    listed = json_lines(command("changes", "--since", since, "--json", "--data", surveyor.path).stdout)
    expected = {docs.url("/fees"): "changed", docs.url("/old"): "moved", docs.url("/doomed"): "gone"}
    assert {row["url"]: row["change"] for row in listed} == expected
    tab = browse("changes.html")
    expect(tab.locator(ROWS)).to_have_count(8)
    tab.get_by_role("link", name="Without added pages").click()
    expect(tab.locator(ROWS)).to_have_count(3)
    expect(tab.locator(ROWS, has_text="/old")).to_contain_text("Movedto /new")
    expect(tab.locator(ROWS, has_text="/doomed")).to_contain_text("GoneHTTP error, status 404")
    tab.locator(ROWS, has_text="/fees").get_by_role("link", name="What changed").click()
    expect(tab.locator(".passage")).to_have_count(1)
    expect(tab.locator(".passage").locator("h3, del, ins")).to_have_text(["Under “Part 170”", "10", "99"])
    expect(tab.locator(".passage")).to_be_in_viewport()


def test_any_two_versions_are_compared_with_their_links(surveyor, site, browse):
    def edition(fee, target):
        return page(text=f'The fee is {fee} gwei, as <a href="{target}">the table</a> of the other site shows.')

    docs = site({"/": edition(1, "https://example.org/v1")})
    surveyor.crawl(docs.url())
    for answer in (edition(2, "https://example.org/v1"), edition(2, "https://example.org/v2")):
        docs.routes["/"] = answer
        revisit(surveyor)
    tab = browse(f"page.html?{urlencode({'url': docs.url()})}")
    links = ["the table → https://example.org/v1", "the table → https://example.org/v2"]
    expect(tab.locator("#changes")).to_contain_text("The text is the same.")
    expect(tab.locator("#changes :is(del, ins)")).to_have_text(links)
    tab.get_by_label("From").select_option(index=0)
    expect(tab.locator("#changes :is(del, ins)")).to_have_text(["1", "2", *links])
    tab.reload()
    expect(tab.locator("#changes :is(del, ins)")).to_have_text(["1", "2", *links])
    for meta in (surveyor.public / "meta").iterdir():
        meta.write_text(meta.read_text().replace("/v2", "/v3"))
    tab.reload()
    expect(tab.locator("#changes").get_by_role("alert")).to_contain_text("Do not trust this comparison")


def test_a_moved_page_keeps_its_history_at_its_new_address(surveyor, site, browse):
    docs = site({"/": page("/old"), "/old": page(text="The fee is 10 gwei for each reading of a level.")})
    surveyor.crawl(docs.url())
    docs.routes |= {"/old": redirect("/new"), "/new": page(text="The fee is 99 gwei for each reading of a level.")}
    revisit(surveyor)
    tab = browse("changes.html?show=altered")
    expect(tab.locator(f"{ROWS} .change")).to_have_text(["Changed", "Moved"])
    tab.get_by_role("link", name="What changed").click()
    expect(tab.locator("#changes :is(del, ins)")).to_have_text(["10", "99"])
    expect(tab.get_by_label("From").locator("option:checked")).to_contain_text("at its former address, /old")
    expect(tab.locator("#inward li")).to_have_text(["/old (moved here)"])


def test_a_page_that_another_redirects_onto_has_only_its_own_versions(surveyor, site, browse):
    docs = site({"/": page("/old", "/guide"), "/old": page(text=words("old")), "/guide": page(text=words("guide"))})
    surveyor.crawl(docs.url())
    docs.routes["/old"] = redirect("/guide")
    revisit(surveyor)
    expect(browse("changes.html?show=altered").locator(f"{ROWS} .change")).to_have_text(["Moved"])
    tab = browse(f"page.html?{urlencode({'url': docs.url('/guide')})}")
    expect(tab.locator("#inward")).to_contain_text("moved here")
    expect(tab.locator("#changes")).to_have_count(0)


def test_a_heading_whose_id_alone_changed_is_shown(surveyor, site, browse):
    def edition(anchor):
        return Answer(f'<!doctype html><main><h1>Fees</h1><h2 id="{anchor}">Base fee</h2><p>{words(1)}</p></main>')

    docs = site({"/": edition("base")})
    surveyor.crawl(docs.url())
    docs.routes["/"] = edition("base-fee")
    revisit(surveyor)
    tab = browse("changes.html?show=altered")
    tab.get_by_role("link", name="What changed").click()
    expect(tab.locator("#changes :is(del, ins)")).to_have_text(["Base fee → #base", "Base fee → #base-fee"])


def test_older_changes_take_the_focus_and_are_still_there_on_the_way_back(surveyor, site, browse):
    paths = [f"/{n}" for n in range(70)]
    docs = site({"/": page(*paths), **{path: page(text=words(path)) for path in paths}})
    surveyor.crawl(docs.url(), limits={"links_per_page": 70})
    tab = browse("changes.html")
    tab.get_by_role("button", name="Show older changes").press("Enter")
    links = tab.locator(f"{ROWS} a")
    expect(links.nth(50)).to_be_focused()
    tab.keyboard.press("Tab")
    expect(links.nth(51)).to_be_focused()
    links.nth(65).click()
    expect(tab.locator(".plate")).to_be_visible()
    tab.go_back()
    expect(links).to_have_count(71)
    expect(links.nth(65)).to_be_focused()
    expect(links.nth(65)).to_be_in_viewport()


def test_the_script_and_python_agree_on_a_pages_versions(surveyor, browse):
    surveyor.home.publish()
    script = ScriptedLog(surveyor.public)
    for seed in range(25):
        random_history(script, seed, f"/{seed}")
    for text in ("Real", "Down for maintenance"):
        script.read(0, "/paused", text)
    script.read(1, "/paused", "Real", outcome=Outcome.RESTORED, reason="maintenance", read_at=day(0))
    history = History(open_log(open_source(str(script.publish().public)), remember=False))

    def versions(url):
        kept = takewhile(lambda reading: reading.version.state != "withdrawn", history.lineage(url))
        runs = groupby(reversed([reading for reading in kept if reading.has_text]), lambda each: each.version.sha256)
        return [next(run).ledger_index for _, run in runs]

    expected = {url: versions(url) for url in {entry["url"] for entry in script.entries}}
    assert sum(script.entries[found[0]]["url"] != url for url, found in expected.items() if found) > 10
    found = browse("manual").evaluate(
        """async (urls) => {
        const { historyOf } = await import("./site/assets/history.js");
        const ledger = await (await import("./site/assets/ledger.js")).openLedger();
        const versions = async (url) => (await (await historyOf(ledger, url)).versions()).map(({ index }) => index);
        return Promise.all(urls.map(versions));
        }""",
        list(expected),
    )
    assert dict(zip(expected, found, strict=True)) == expected


def test_a_site_made_by_an_earlier_release_is_remade_and_a_new_recipe_is_no_change(browse, bucket, tmp_path):
    old = Surveyor(unpack(1, tmp_path / "old"), JumpingClock())
    bucket.routes.public = old.public
    old.home.publish()
    assert not [name for name in ("site/robots", "site/assets/standing.js") if (old.public / name).exists()]
    expect(browse().locator(".checks .good")).to_have_count(2)
    tab = browse("changes.html?show=altered")
    expect(tab.locator(f"{ROWS} .change")).to_contain_text(["Changed"])
    tab.get_by_role("link", name="What changed").click()
    expect(tab.locator("#changes ins").first).to_be_visible()
    url = tab.locator(".plate .address").inner_text()
    with closing(handbook(old.clock)) as site:
        assert old.crawl(client=Relocated(old.clock, site)).of(url)[-1].recipe != "qed-text/1"
    expect(browse("changes.html").locator(f"{ROWS} .changed")).to_have_count(1)
    tab = browse(f"page.html?{urlencode({'url': url})}")
    expect(tab.locator("#changes .notice")).to_contain_text("not counted as a change by the site")


def test_an_edit_script_is_right_and_as_short_as_can_be(surveyor, browse):
    surveyor.home.publish()
    wrong = browse("manual").evaluate(
        """async () => {
        const { edits } = await import("./site/assets/diff.js");
        let seed = 1;
        const pick = (n) => (seed = (seed * 48271) % 2147483647) % n;
        const random = () => Array.from({ length: pick(14) }, () => "abc"[pick(3)]);
        const common = (a, b) => a.reduce((above, x) => b.reduce((row, y, n) =>
          [...row, x === y ? above[n] + 1 : Math.max(above[n + 1], row[n])], [0]), Array(b.length + 1).fill(0)).at(-1);
        const without = (runs, ...kinds) => runs.flatMap((run) => (kinds.includes(run.kind) ? [] : run.items));
        const large = (letter) => Array.from({ length: 200000 }, (_, n) => letter + n);
        return [...Array.from({ length: 3000 }, () => [random(), random()]), [large("a"), large("b")]]
          .filter(([a, b]) => {
            const runs = edits(a, b);
            return `${without(runs, "added")}` !== `${a}` || `${without(runs, "removed")}` !== `${b}`
              || (a.length < 99 && without(runs, "added", "removed").length !== common(a, b));
          }).slice(0, 3);
        }"""
    )
    assert wrong == []


def test_the_script_and_python_agree_on_which_pages_are_current(surveyor, browse):
    surveyor.home.publish()
    statuses = [f"status_{status}" for status in range(400, 600)]
    reasons = [None, "robots_rule", "robots_timeout", "soft_404", "settings", *_PASSING_REASONS, *statuses]
    cases = [(outcome.value, reason) for outcome in Outcome for reason in reasons]
    found = browse("manual").evaluate(
        """async (cases) => {
        const { stateAfter } = await import("./site/assets/visits.js");
        return cases.map(([outcome, reason]) => stateAfter({ outcome, reason }));
        }""",
        [list(case) for case in cases],
    )
    assert dict(zip(cases, found, strict=True)) == {case: state_after(*case) for case in cases}
