import hashlib
import json
import re
import shlex
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event
from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

from surveyor.crawler import freshness, presence, withdrawal
from surveyor.local import LocalHome
from tests.formats.freeze import unpack
from tests.ledger.authority import Authority
from tests.support.sites import Answer, Everywhere, page, robots
from tests.support.surveys import Surveyor, command

TEXT, LEDGER = '[data-check="text"]', '[data-check="ledger"]'


def test_the_plate_verifies_a_digest_and_gives_a_command_that_does_the_same(surveyor, site, browse):
    docs = site({"/": page(title="Théodolites", text="Angles are read twice, on both faces. 測量")})
    (visit,) = surveyor.crawl(docs.url())
    tab = browse()
    expect(tab.locator(TEXT)).to_contain_text("Verified.")
    expect(tab.locator(LEDGER)).to_contain_text("In the ledger. This visit is entry 2,")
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
    "an altered entry": ("ledger/tile/entries/000.p/3", lambda data: data.replace(b'"status":200', b'"status":203')),
    "an altered leaf hash": ("ledger/tile/0/000.p/3", lambda data: data[:64] + bytes(32)),
    "no bundle": ("ledger/tile/entries/000.p/3", None),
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
    with presence.running(surveyor.survey):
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
    expect(tab.locator("#state")).to_have_text("Stopped")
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
    expect(tab.locator("#checkpoint dd").first).to_have_text("4")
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
    expect(browse().locator(".standing")).to_contain_text(re.compile("At rest.*No crawl is running.*2 days ago"))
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


def test_a_site_that_fails_while_new_pages_wait_holds_a_running_crawl_up(surveyor, site, browse):
    paths = [f"/{n}" for n in range(9)]
    docs = site({"/": page(*paths), **dict.fromkeys(paths[4:], Answer(status=500))})
    with presence.running(surveyor.survey):
        surveyor.crawl(docs.url(), pages=5)
        tab = browse()
        expect(tab.locator("#state")).to_have_text("Reading")  # though a crawl of five pages has just ended
        surveyor.crawl(pages=3)
        expect(tab.locator(".standing")).to_contain_text(re.compile("Held up 2 pages wait.*pages answered 500"))
        expect(tab.locator("#state")).to_have_class("warn")


def test_a_site_that_starts_to_answer_403_holds_the_survey_up(surveyor, site, browse, clock):
    clock.time -= 15 * 86400
    docs = site({"/": page("/a", "/b", "/c")})
    surveyor.crawl(docs.url())
    docs.routes |= dict.fromkeys(["/robots.txt", "/", "/a", "/b", "/c"], Answer(status=403))
    clock.pass_days(15)
    surveyor.crawl()
    expect(browse().locator(".standing")).to_contain_text(re.compile("Held up.*answered 403"))


def test_a_429_from_the_start_is_named_and_so_is_the_end_of_the_crawl(surveyor, site, browse):
    surveyor.crawl_whole(site({"/.well-known/tdmrep.json": Answer(status=429)}).url())
    said = "Held up.*tdmrep.json answered 429.*No crawl is running.*next try is due in"
    expect(browse().locator(".standing")).to_contain_text(re.compile(said))


def test_under_serve_a_crawl_that_is_killed_is_stopped_at_once(surveyor, site, browse):
    docs = site()
    docs.routes = Everywhere(lambda path: page(f"{path}a", f"{path}b"))
    surveyor.apply_settings(docs.url(), limits={"cooldown_seconds": 2, "timeout_seconds": 300})
    argv = [sys.executable, "-m", "surveyor"]
    crawl = subprocess.Popen([*argv, "crawl", "--data", surveyor.path], stderr=subprocess.DEVNULL)
    serve = subprocess.Popen(
        [*argv, "serve", "--port", "0", "--data", surveyor.path], stdout=subprocess.PIPE, text=True
    )
    with crawl, serve:
        try:
            tab = browse(root=serve.stdout.readline().strip())
            expect(tab.locator(TEXT)).to_contain_text("Verified.")
            expect(tab.locator("#state")).to_have_text("Reading")
            crawl.kill()
            expect(tab.locator("#state")).to_have_text("Stopped")
        finally:
            crawl.kill()
            serve.kill()


@pytest.mark.parametrize("is_held", [True, False])
@pytest.mark.parametrize("altered", ["checkpoint", "text"])
def test_damage_under_an_open_plate_gives_the_warning(surveyor, site, browse, altered, is_held):
    (visit,) = surveyor.crawl(site().url())
    tab = browse()
    expect(tab.locator(".checks .good")).to_have_count(2)
    if is_held:
        tab.get_by_role("button", name="Hold this page").click()
    file = surveyor.public / ("ledger/checkpoint" if altered == "checkpoint" else f"text/{visit.sha256}")
    file.write_bytes(file.read_bytes()[:-30])
    expect(tab.locator(".plate").get_by_role("alert")).to_contain_text("Do not trust this text")
    expect(tab.locator(LEDGER if altered == "checkpoint" else TEXT)).to_have_class("bad")


def test_checking_again_leaves_an_unfolded_text_as_it_is(surveyor, site, browse):
    surveyor.crawl(site({"/": page(text="A long text. " * 400 + "Its last words.")}).url())
    tab = browse()
    tab.get_by_role("button", name="Show the whole text").click()
    for _ in range(2):
        tab.wait_for_event("requestfinished", lambda request: "/text/" in request.url)
    expect(tab.locator(".text")).to_contain_text("Its last words.")


def test_a_text_that_is_deleted_with_no_withdrawal_gives_a_warning(surveyor, site, browse):
    (visit,) = surveyor.crawl(site().url())
    (surveyor.public / "text" / visit.sha256).unlink()
    for address in ("index.html", f"page.html?url={visit.url}"):
        tab = browse(address)
        expect(tab.locator(".plate").get_by_role("alert")).to_contain_text("This text is missing")
        expect(tab.locator(TEXT)).to_have_class("bad")


def test_a_text_that_is_withdrawn_before_the_site_knows_is_no_damage(surveyor, site, browse):
    (visit,) = surveyor.crawl(site().url())
    head = surveyor.public / "site/head.json"
    earlier = head.read_bytes()
    withdrawal.withdraw(surveyor.survey, visit.url)
    surveyor.home.publish()
    head.write_bytes(earlier)
    expect(browse().locator(".plate")).to_contain_text("Its text was withdrawn")


def test_a_garbled_entry_in_the_head_gives_the_warning(surveyor, site, browse):
    surveyor.crawl(site().url())
    file = surveyor.public / "site/head.json"
    head = json.loads(file.read_text())
    entry = json.loads(head["plate"])
    changed = (entry | {name: value} for name in entry for value in (None, {"x": []}) if entry[name] != value)
    shown = ("url", "sha256", "fetched_at", "bytes", "elapsed_ms", "outcome", "recipe", "early", "read_at")
    garbled = [json.dumps(each) for each in changed if any(each[name] != entry[name] for name in shown)]
    for written in (head["plate"][:-9], "", "null", "7", "{}", *garbled):
        file.write_text(json.dumps(head | {"plate": written}))
        tab = browse()
        expect(tab.locator(".plate").get_by_role("alert"), written).to_contain_text("Do not trust")
        expect(tab.locator("#trouble"), written).to_be_hidden()


def test_pages_that_were_excluded_and_let_back_in_are_on_the_plate_and_counted_once(surveyor, site, browse):
    docs, other = site({"/": page(*(f"/{n}" for n in range(25)))}), site()
    limits = {"links_per_page": 25}
    surveyor.crawl(other.url())
    *_, last = surveyor.crawl(other.url(), docs.url(), limits=limits)
    surveyor.crawl(other.url(), docs.url(), exclude=[docs.url("/*")], limits=limits)
    tab = browse()
    expect(tab.locator(".plate .address")).to_have_text(re.compile(f"{other.url()}|{docs.url()}$"))
    surveyor.crawl(other.url(), docs.url(), limits=limits)
    expect(tab.locator(".plate .address")).to_have_text(last.url)
    expect(tab.locator(".checks .good")).to_have_count(2)
    expect(tab.locator(".chart .key")).to_have_text("27 read")


def test_the_plate_shows_a_private_survey_a_licence_and_the_pace(surveyor, site, browse):
    licence = "https://creativecommons.org/licenses/by/4.0/"
    docs = site({"/": page(head=f'<link rel="license" href="{licence}">')})
    surveyor.crawl(docs.url(), limits={"delay_factor": 10})
    tab = browse()
    expect(tab.locator(".plate .facts")).to_contain_text(re.compile("Licence, as declared.*(creativecommons|CC-BY)"))
    expect(tab.locator("#hosts")).to_contain_text(re.compile("1.60 s.*10 times as long"))
    expect(tab.locator("#private")).to_be_hidden()
    surveyor.crawl(docs.url(), publish=False)
    (surveyor.public).symlink_to("private")
    expect(tab.locator("#private")).to_contain_text("may not be passed on")


def test_a_page_that_was_read_on_request_says_so_on_every_page(surveyor, site, browse):
    docs = site()
    surveyor.crawl(docs.url())
    freshness.ask_for(surveyor.survey, [surveyor.survey.page(docs.url())])
    surveyor.crawl()
    expect(browse().locator(".plate .facts")).to_contain_text("A person asked for it")
    for address, rows in ((f"host.html?name={docs.host}", "#requests"), (f"page.html?url={docs.url()}", "#visits")):
        expect(browse(address).locator(f"{rows} tr", has_text="early because a person asked")).to_have_count(1)


def test_a_markdown_page_and_a_specification_are_shown_and_checked(surveyor, site, browse):
    operation = {"get": {"summary": "List the levels", "responses": {"200": {"description": "All of them"}}}}
    specification = {"openapi": "3.1.0", "info": {"title": "Levels", "version": "1"}, "paths": {"/levels": operation}}
    docs = site(
        {
            "/a.md": Answer("# Angles\n\nRead *each* angle twice.\n", headers={"Content-Type": "text/markdown"}),
            "/openapi.json": Answer(json.dumps(specification), headers={"Content-Type": "application/json"}),
        }
    )
    surveyor.crawl(docs.url("/a.md"), docs.url("/openapi.json"), formats=["html", "markdown", "openapi"])
    for path, name, heading in (("/a.md", "Markdown", "Angles"), ("/openapi.json", "OpenAPI", "Levels")):
        tab = browse(f"page.html?url={docs.url(path)}")
        expect(tab.locator(".plate .facts")).to_contain_text(f"Format{name}")
        expect(tab.locator(".text .level-1")).to_contain_text(heading)
        expect(tab.locator(".checks .good")).to_have_count(2)


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_a_time_stamp_is_shown(surveyor, site, browse, clock, tmp_path):
    clock.time = time.time()
    with closing(Authority(tmp_path / "authority")) as authority:
        surveyor.crawl(site().url(), timestamp_url=authority.url)
    expect(browse().locator("#stamp:not(.warn)")).to_contain_text("entries were stamped")


def test_a_timestamp_authority_that_fails_is_a_warning_and_the_feed_is_offered(surveyor, site, browse):
    authority = site({"/key-in-the-path": Answer(status=500)})
    surveyor.crawl(site().url(), timestamp_url=authority.url("/key-in-the-path"))
    tab = browse()
    expect(tab.locator("#stamp.warn")).to_contain_text(re.compile("Nothing has been stamped yet.*answered 500"))
    assert "answered 500" in command("status", "--data", surveyor.path).stdout
    assert all(surveyor.public not in path.parents for path in surveyor.files_with("key-in-the-path"))
    with urlopen(tab.locator("link[rel=alternate]").evaluate("link => link.href")) as reply:
        assert b"<feed" in reply.read()


@pytest.mark.parametrize("version", [1, 2])
def test_the_site_of_an_earlier_release_is_made_again(browse, bucket, tmp_path, version):
    data = unpack(version, tmp_path / "old")
    earlier_chunks = list(data.glob("public/site/journals/*"))
    LocalHome(data).publish()
    assert not any(folder.exists() for folder in earlier_chunks)
    bucket.routes.public = data / "public"
    tab = browse()
    expect(tab.locator(".checks .good")).to_have_count(2)
    tab.locator("#hosts a").first.click()
    tab.locator("#requests").get_by_role("link", name="changed").first.click()
    expect(tab.locator("#changes ins").first).to_be_visible()
