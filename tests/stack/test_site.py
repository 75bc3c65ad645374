"""The public site in Chromium, read anonymously from the bucket of a deployed stack."""

import re
import time
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import launch, watched_tabs
from tests.support.sites import Site, page, robots
from tests.support.surveys import command

REVISIT_SECONDS = 5


@pytest.fixture(scope="module")
def docs():
    routes = {"/": page("/fees", "/extra"), "/robots.txt": robots("User-agent: *\nDisallow: /private")}
    site = Site(routes | {"/fees": page(text="The fee is 10 gwei for each reading of a level.")})
    yield site
    site.close()


@pytest.fixture(scope="module")
def stack(deploy, docs):
    """Every page is read, one changes, and every page is read again."""
    stack = deploy("site", [docs.url()], cooldown_seconds=0, revisit_days=REVISIT_SECONDS / 86400)
    stack.tick()
    docs.routes["/fees"] = page(text="The fee is 99 gwei for each reading of a level.")
    time.sleep(REVISIT_SECONDS)  # the functions run on the real clock
    stack.tick()
    stack.invoke("Publisher")
    return stack


@pytest.fixture(scope="module")
def browse(stack):
    with launch() as browser, watched_tabs(browser) as go:
        yield lambda address, **fields: go(f"{stack.url}/", f"{address}?{urlencode(fields)}")


def test_the_plate_checks_its_text_and_the_ledger(browse):
    tab = browse("index.html")
    expect(tab.locator(".checks .good")).to_have_count(2)
    expect(tab.locator("#totals dd")).to_have_text(["3", "0", "0", "1"])
    expect(tab.locator("#state")).to_have_text(re.compile("Reading|At rest"))
    expect(tab.locator(".standing")).not_to_contain_text("No crawl is running")
    tab.get_by_role("link", name="Manual", exact=True).click()
    expect(tab.locator("h1")).to_contain_text("The manual of")
    expect(browse("manual").locator("h1")).to_contain_text("The manual of")


def test_a_change_is_listed_and_shown(browse):
    tab = browse("changes.html", show="altered")
    tab.get_by_role("link", name="What changed").click()
    expect(tab.locator("#changes :is(del, ins)")).to_have_text(["10", "99"])


def test_the_hosts_rules_and_its_graph_load(browse, docs):
    expect(browse("host.html", name=docs.host).locator(".rules td")).to_have_text(["Disallow: /private"])
    requests = browse("host.html", name=docs.host).locator("#requests td a")
    expect(requests).to_have_text(docs.paths[::-1])
    expect(browse("page.html", url=docs.url("/private")).locator("#content")).to_contain_text("Left out: line 2 of")
    expect(browse("graph.html", page=docs.url()).locator("#inspector")).to_contain_text("2 links followed from it")


def test_a_withdrawal_shows_at_once(browse, stack, docs):
    assert command("withdraw", docs.url("/extra"), "--stack", stack.name).returncode == 0
    expect(browse("page.html", url=docs.url("/extra")).locator(".plate")).to_contain_text("Its text was withdrawn")
