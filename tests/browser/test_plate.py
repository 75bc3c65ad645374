import hashlib
import re
import shlex
import shutil
from concurrent.futures import ThreadPoolExecutor
from threading import Event
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

from surveyor.crawler import withdrawal
from tests.support.sites import Answer, page, robots
from tests.support.surveys import Surveyor, command

TEXT, LEDGER = '[data-check="text"]', '[data-check="ledger"]'


def test_the_plate_verifies_a_digest_and_gives_a_command_that_does_the_same(surveyor, site, browse):
    docs = site({"/": page(title="Théodolites", text="Angles are read twice, on both faces. 測量")})
    (visit,) = surveyor.crawl(docs.url())
    tab = browse()
    expect(tab.locator(TEXT)).to_contain_text("Verified.")
    expect(tab.locator(LEDGER)).to_contain_text("In the ledger. This visit is entry 1,")
    expect(tab.locator(".seal > .digest")).to_have_text(visit.sha256)
    expect(tab.locator(".plate").get_by_role("heading")).to_have_text("Théodolites")
    expect(tab.locator(".plate .address")).to_have_text(docs.url())
    expect(tab.locator("#checkpoint")).to_contain_text("Holds")
    curl, _, address, _, checker = shlex.split(tab.locator(".seal pre").inner_text())
    with urlopen(address) as reply:
        assert (curl, checker, hashlib.sha256(reply.read()).hexdigest()) == ("curl", "sha256sum", visit.sha256)


def test_a_tampered_text_is_flagged(surveyor, site, browse):
    (visit,) = surveyor.crawl(site().url())
    file = surveyor.public / "text" / visit.sha256
    file.write_bytes(file.read_bytes().replace(b"blocks", b"clocks"))
    tab = browse()
    expect(tab.locator(TEXT)).to_contain_text("Mismatch.")
    expect(tab.locator(f"{TEXT} .digest")).to_have_text(hashlib.sha256(file.read_bytes()).hexdigest())
    expect(tab.locator(".plate").get_by_role("alert")).to_contain_text("Do not trust this text")


def test_a_text_swapped_together_with_its_digest_is_not_in_the_ledger(surveyor, site, browse):
    (visit,) = surveyor.crawl(site().url())
    forged = hashlib.sha256(b"Forged.\n").hexdigest()
    (surveyor.public / "text" / forged).write_bytes(b"Forged.\n")
    head = surveyor.public / "site/head.json"
    head.write_text(head.read_text().replace(visit.sha256, forged))
    tab = browse()
    expect(tab.locator(LEDGER)).to_contain_text("Not in the ledger.")
    expect(tab.locator(".plate").get_by_role("alert")).to_be_visible()


def test_a_checkpoint_with_a_bad_signature_is_flagged(surveyor, site, browse):
    surveyor.crawl(site().url())
    file = surveyor.public / "ledger/checkpoint"
    note = file.read_text()
    file.write_text(note[:-40] + ("B" if note[-40] == "A" else "A") + note[-39:])
    tab = browse()
    expect(tab.locator(LEDGER)).to_contain_text("Not signed.")
    expect(tab.locator("#checkpoint")).to_contain_text("Does not hold")


def replace_line(number, change):
    def damage(note):
        lines = note.split(b"\n")
        return b"\n".join([*lines[:number], change(lines[number]), *lines[number + 1 :]])

    return damage


DAMAGE = {
    "an altered entry": ("ledger/tile/entries/000.p/2", lambda data: data.replace(b'"status":200', b'"status":203')),
    "an altered leaf hash": ("ledger/tile/0/000.p/2", lambda data: data[:32] + bytes(32)),
    "no bundle": ("ledger/tile/entries/000.p/2", None),
    "no signature": ("ledger/checkpoint", lambda note: note.partition(b"\n\n")[0] + b"\n"),
    "a cut signature": ("ledger/checkpoint", lambda note: note[:-30]),
    "a signature that is not base64": ("ledger/checkpoint", lambda note: note[:-30] + b"!\n"),
    "a garbled root": ("ledger/checkpoint", replace_line(2, lambda root: b"!!" + root[2:])),
    "a raised size": ("ledger/checkpoint", replace_line(1, lambda size: size + b"0")),
    "an empty checkpoint": ("ledger/checkpoint", lambda note: b""),
    "no checkpoint": ("ledger/checkpoint", None),
    "no key": ("ledger/key", None),
    "a garbled key": ("ledger/key", lambda key: key[:-9] + b"!\n"),
}


def test_any_damage_to_the_ledger_gives_the_warning(surveyor, site, browse, bucket):
    surveyor.crawl(site().url())
    bucket.routes.caching = False
    for name, (key, damage) in DAMAGE.items():
        file = surveyor.public / key
        sound = file.read_bytes()
        file.write_bytes(damage(sound)) if damage else file.unlink()
        tab = browse()
        expect(tab.locator(".plate").get_by_role("alert"), name).to_contain_text("Do not trust this text")
        expect(tab.locator(LEDGER), name).to_have_class("bad")
        expect(tab.locator("#trouble"), name).to_be_hidden()
        file.write_bytes(sound)
    expect(tab.locator(".checks .good")).to_have_count(2)


def test_an_open_plate_takes_up_a_new_survey_at_the_same_address(surveyor, site, browse, clock):
    surveyor.crawl(site().url())
    tab = browse()
    tab.get_by_role("button", name="Hold this page").click()
    other, docs = Surveyor(surveyor.path.with_name("other"), clock), site()
    other.crawl(docs.url())  # of the same size, so its tiles have the names that the browser has cached
    shutil.copytree(other.public, surveyor.public, dirs_exist_ok=True)
    expect(tab.locator(".plate .address")).to_have_text(docs.url())
    expect(tab.locator(".checks .good")).to_have_count(2)


def test_a_held_page_is_marked_as_withdrawn_though_another_has_its_text(surveyor, site, browse):
    twin = page(text="These two pages say the very same thing about the survey.")
    docs = site({"/a": twin, "/b": twin})
    _, last = surveyor.crawl(docs.url("/a"), docs.url("/b"))
    tab = browse()
    tab.get_by_role("button", name="Hold this page").click()
    withdrawal.withdraw(surveyor.survey, last.url)
    surveyor.home.publish()
    assert surveyor.text(last.sha256)
    expect(tab.locator("#plate")).to_contain_text("Its text was withdrawn (by the operator)")
    expect(tab.locator("#plate .good")).to_have_count(0)


def test_the_plate_stalls_by_the_clock_alone(surveyor, site, browse, clock):
    clock.time -= 3600
    surveyor.apply_settings(site().url())
    surveyor.home.publish()
    expect(browse().locator("#state")).to_have_text("Stalled")


def test_a_bot_challenge_is_named(surveyor, site, browse):
    challenge = Answer(status=403, headers={"cf-mitigated": "challenge"})
    surveyor.crawl(site({"/": page("/a", "/b"), "/a": challenge}).url(), pages=2)
    tab = browse()
    expect(tab.locator(".standing")).to_contain_text(
        re.compile("Held up.*bot challenge.*next try is due in 10 minutes")
    )
    expect(tab.locator("#hosts")).to_contain_text("bot challenge")


def test_a_page_that_is_gone_leaves_the_plate_and_the_count(surveyor, site, browse, clock):
    docs = site({"/": page("/a")})
    surveyor.crawl(docs.url())
    docs.routes["/a"] = Answer(status=404)
    clock.pass_days(15)
    surveyor.crawl()
    tab = browse()
    expect(tab.locator(".plate .address")).to_have_text(docs.url())
    expect(tab.locator("#totals dd")).to_have_text(["1", "0", "1", "1"])


def test_without_webcrypto_nothing_is_claimed(surveyor, site, browse):
    docs = site()
    surveyor.crawl(docs.url())
    tab = browse(host="plain.test")
    expect(tab.locator(TEXT)).to_contain_text("Not checked. Your browser offers no WebCrypto")
    expect(tab.locator(".text")).to_contain_text("how blocks are made")
    expect(tab.locator(".plate .good, #checkpoint .good")).to_have_count(0)
    expect(browse(f"page.html?url={docs.url()}", host="plain.test").locator("#content")).to_contain_text("no WebCrypto")


def test_the_plate_follows_a_running_crawl_without_a_reload(surveyor, site, browse):
    def once_shown(path, answer):
        """The crawl is held at this request until the test has seen the page before it on the plate."""
        return lambda handler: answer if seen[path].wait(30) else Answer(status=500)

    seen = {"/b": Event(), "/c": Event()}
    docs = site({"/": page("/b"), "/b": once_shown("/b", page("/c")), "/c": once_shown("/c", page())})
    surveyor.apply_settings(docs.url(), limits={"cooldown_seconds": 0, "timeout_seconds": 60})
    surveyor.home.publish()
    tab = browse()
    expect(tab.locator("#plate")).to_contain_text("No page has been read yet")
    expect(tab.locator("#state")).to_have_text("Reading")
    tab.evaluate("window.neverReloaded = true")
    with ThreadPoolExecutor() as pool:
        crawl = pool.submit(command, "crawl", "--data", surveyor.path)
        for shown, next_path in (("/", "/b"), ("/b", "/c")):
            expect(tab.locator(".plate .address")).to_have_text(docs.url(shown))
            expect(tab.locator("#state")).to_have_text("Reading")
            seen[next_path].set()
        assert crawl.result().returncode == 0
    expect(tab.locator(".plate .address")).to_have_text(docs.url("/c"))
    expect(tab.locator(TEXT)).to_contain_text("Verified.")
    expect(tab.locator("#state")).to_have_text("At rest")
    expect(tab.locator("#totals dd")).to_have_text(["3", "0", "0", "1"])
    assert tab.evaluate("window.neverReloaded")


def test_a_held_page_stays_until_it_is_withdrawn(surveyor, site, browse, clock):
    docs = site({"/": page("/next")})
    surveyor.crawl(docs.url(), pages=1)
    tab = browse()
    tab.get_by_role("button", name="Hold this page").click()
    surveyor.crawl()
    expect(tab.locator("#checkpoint dd").first).to_have_text("3")
    expect(tab.locator(".plate .address")).to_have_text(docs.url())
    docs.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /")
    clock.pass_days(2)
    surveyor.crawl()
    expect(tab.locator("#plate")).to_contain_text("have been withdrawn")
    expect(tab.locator("body")).not_to_contain_text("how blocks are made")


@pytest.mark.parametrize(
    ("routes", "pages", "state"),
    [
        ({}, None, "At rest"),
        ({}, 1, "Stopped"),
        ({"/robots.txt": Answer(status=500)}, None, "Held up"),
        ({"/a": Answer(status=429, headers={"Retry-After": "80000"})}, None, "Held up"),
    ],
)
def test_after_hours_of_silence_the_state_says_why(surveyor, site, browse, clock, routes, pages, state):
    clock.time -= 3 * 3600
    surveyor.crawl(site({"/": page("/a", "/b"), **routes}).url(), pages=pages)
    expect(browse().locator("#state")).to_have_text(state)


def test_a_finished_survey_that_no_longer_runs_says_so(surveyor, site, browse, clock):
    clock.time -= 2 * 86400
    surveyor.crawl(site().url())
    expect(browse().locator(".standing")).to_contain_text(re.compile("At rest.*2 days ago.*not running now"))
    clock.pass_days(2)
    surveyor.crawl()
    expect(browse().locator(".standing")).to_contain_text(re.compile("At rest.*revisited after 14 days"))


def test_a_store_that_fails_is_said_to_and_tried_again(surveyor, site, browse, bucket):
    surveyor.crawl(site().url())
    tab = browse()
    expect(tab.locator(TEXT)).to_be_visible()
    bucket.routes.failing = True
    expect(tab.locator("#trouble")).to_contain_text(re.compile("answered 503.*out of date"))
    bucket.routes.failing = False
    expect(tab.locator("#trouble")).to_be_hidden()


def test_every_page_has_an_empty_state(surveyor, browse):
    surveyor.home.publish()
    for address, words in {
        "index.html": "No survey has run here yet",
        "changes.html": "No change yet",
        "host.html": "No host yet",
        "graph.html": "nothing to draw",
        "page.html?url=docs.example.org": "We have no record",
        "manual": "No survey has run here",
    }.items():
        expect(browse(address).locator("main")).to_contain_text(words)
