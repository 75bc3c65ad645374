"""Telling people what changed: exit codes, ignored lines, every diff at once, the feed and the cron recipe."""

import os
import random
import re
import subprocess
import sys
import time
from pathlib import Path

import feedparser
import pytest

import surveyor as api
from surveyor.clock import DAY, rfc3339
from surveyor.ledger.reader import OwnLog
from surveyor.ledger.url_index import UrlIndex
from surveyor.site import feed
from surveyor.site.changes import change_rows
from tests.ledger.ledgers import ScriptedLog, day, random_history
from tests.support.sites import Answer, page, redirect, words
from tests.support.surveys import JumpingClock, Surveyor, command, json_lines, serving


def article(*paragraphs, title="Fees"):
    body = "".join(f"<p>{paragraph}</p>" for paragraph in paragraphs)
    return Answer(f"<!doctype html><title>{title}</title><main><h1>{title}</h1>{body}</main>")


def revisit(surveyor):
    """Gives a time between the two crawls."""
    since = rfc3339(surveyor.clock.now() + DAY)
    surveyor.clock.pass_days(15)
    surveyor.crawl()
    return since


@pytest.fixture
def eventful(surveyor, site):
    """A site on which a page changed, one moved, one went, one came and one was withdrawn."""
    paths = ["/fees", "/old", "/doomed", "/refused", "/steady"]
    docs = site({"/": page(*paths), **{path: page(text=words(path)) for path in paths}})
    docs.routes["/fees"] = article("The fee is 10 gwei.", '<a href="/fresh?a=1&b=2">More</a>')
    docs.routes["/fresh?a=1&b=2"] = Answer(status=404)
    surveyor.crawl(docs.url())
    docs.routes |= {"/old": redirect("/new"), "/new": docs.routes["/old"], "/doomed": Answer(status=404)}
    docs.routes["/fees"] = article("The fee is 99 gwei.", '<a href="/fresh?a=1&b=2">More</a>')
    docs.routes |= {"/refused": Answer(status=410), "/fresh?a=1&b=2": article("Brand new words.", title="Novelty")}
    kinds = {"/fees": "changed", "/old": "moved", "/doomed": "gone", "/refused": "withdrawn", "/fresh?a=1&b=2": "added"}
    return docs, revisit(surveyor), {docs.url(path): kind for path, kind in kinds.items()}


def test_diff_with_no_url_shows_every_page_that_changes_lists(surveyor, eventful):
    docs, since, kinds = eventful
    listed = command("changes", "--since", since, "--exit-code", "--json", "--data", surveyor.path)
    assert listed.returncode == 1 and {row["url"]: row["change"] for row in json_lines(listed.stdout)} == kinds
    diffs = json_lines(command("diff", "--since", since, "--json", "--data", surveyor.path).stdout)
    assert [diff["change"] for diff in diffs] == json_lines(listed.stdout)
    shown = command("diff", "--since", since, "--data", surveyor.path)
    assert shown.returncode == 0 and all(url in shown.stdout for url in kinds)
    assert "-The fee is 10 gwei.\n+The fee is 99 gwei.\n" in shown.stdout and "+Brand new words.\n" in shown.stdout
    assert f"-{words('/doomed')}" in shown.stdout
    assert not any(words(path) in shown.stdout for path in ("/refused", "/steady", "/old"))
    undated = command("diff", "--data", surveyor.path).stdout
    assert re.findall(r"^\+\+\+ (\S+)", undated, re.M) == [docs.url("/fees")] and docs.url("/steady") in undated
    for name in ("changes", "diff"):
        quiet = command(name, "--since", rfc3339(surveyor.clock.now() + 1), "--exit-code", "--data", surveyor.path)
        assert (quiet.returncode, quiet.stdout) == (0, "")


def test_ignore_leaves_out_only_edits_that_lie_wholly_in_matching_lines(surveyor, site):
    def edition(count, fee=10, target="/a"):
        counter = f'Seen by <a href="https://example.org/{count}">{count} readers</a>'
        return article(
            counter, *map(words, range(9)), f'The fee is {fee} gwei, <a href="https://example.org{target}">see</a>.'
        )

    paths = ["/counter", "/fee", "/link", "/more"]
    docs = site({"/": page(*paths), **dict.fromkeys(paths, edition(1))})
    surveyor.crawl(docs.url())
    docs.routes |= {"/counter": edition(2), "/fee": edition(2, fee=99), "/link": edition(2, target="/b")}
    docs.routes["/more"] = Answer(edition(1).body.replace("</main>", "<p>Online now: 7</p></main>"))
    since, corpus, ignore = revisit(surveyor), api.open_data(surveyor.path), ["^Seen by", r"now: \d+$"]
    assert len(corpus.changes(since)) == 4
    assert {change.url for change in corpus.changes(since, ignore=ignore)} == {docs.url("/fee"), docs.url("/link")}
    shown = "".join(diff.text for diff in corpus.diffs(since, ignore=ignore))
    assert "+The fee is 99" in shown and "+link: [see](https://example.org/b)" in shown and "readers" not in shown
    assert corpus.diff(docs.url("/counter"), ignore="^Seen by").lines == []
    options = ("--since", since, "--exit-code", "--data", surveyor.path)
    codes = [
        command("changes", *options, "--ignore", "Seen|now", "--ignore", last).returncode
        for last in ("x{9}", "fee", "(", "")
    ]
    assert codes == [1, 0, 2, 2]
    assert "outside the ignored lines" in command("diff", docs.url("/counter"), *options, "--ignore", "Seen").stderr


def test_a_page_that_could_not_be_compared_is_counted_and_is_no_change(tmp_path):
    script = ScriptedLog(tmp_path / "public")
    for path in ("/same", "/edited"):
        script.read(0, path, "Ten", recipe="qed-text/1")
    for path, text in (("/same", "Ten"), ("/edited", "Twelve")):
        script.read(10, path, text)
    options = ("--since", day(5), "--exit-code", "--from", script.publish().public)
    listed, shown = command("changes", *options), command("diff", *options)
    assert (listed.returncode, listed.stdout) == (0, "") and "1 page could not be compared" in listed.stderr
    assert "not counted as a change" in shown.stdout and "-Ten\n+Twelve" in shown.stdout and "/same" not in shown.stdout


@pytest.mark.parametrize("seed", range(20))
def test_the_site_the_list_and_the_diff_agree(tmp_path, seed):
    script = ScriptedLog(tmp_path / "public")
    script.pad(-1, 520 * (seed % 2))
    start = len(script.entries)
    random_history(script, seed)
    corpus, log = api.open_source(script.publish(batch=7 if start == 0 else 200).public), OwnLog(script.files)
    corpus.tell = pytest.fail
    visits, step = list(log.entries(start)), random.Random(seed).choice([1, 3, 10])
    rows = change_rows(log, visits, index := UrlIndex(log.source))
    assert rows == [
        row for at in range(0, len(visits), step) for row in change_rows(log, visits[at : at + step], index)
    ]
    latest = {row.url: row for _, row in sorted({row.entry: row for row in rows}.items()) if row.change}
    for change in corpus.changes():
        if change.url in latest and change.previous_sha256 and not _is_first_text(script, change):
            row = latest[change.url]
            assert (row.change, row.entry, row.earlier) == (
                change.change,
                change.ledger_index,
                change.previous_ledger_index,
            )
    for number in range(0, len(visits), 3):
        listed = {diff.url: diff for diff in corpus.diffs(day(number))}
        for url in {entry["url"] for _, entry in visits}:
            was, now = _text(script.entries[: start + number], url), _text(script.entries, url)
            kind = listed[url].change.change if url in listed else None
            if _was_withdrawn(script, url):
                assert kind or was == now or not was
            elif was and now:
                assert kind == (None if was == now else "changed")
                assert corpus.diff(url, day(number)).lines == (listed[url].lines if kind else [])
            elif was and not now:
                assert kind in ("moved", "gone", "withdrawn")
            elif now and not was and kind != "added":  # it had been at another address
                assert corpus.show(url, day(number - 0.5)).url != url


def _text(entries, url):
    return next((entry["sha256"] for entry in reversed(entries) if entry["url"] == url), None)


def _is_first_text(script, change):
    """The site's row says what was known then, and the page that moved here may have come back since."""
    return not any(entry["url"] == change.url and entry["sha256"] for entry in script.entries[: change.ledger_index])


def _was_withdrawn(script, url):
    return any(entry["url"] == url and entry["outcome"] == "withdrawn" for entry in script.entries)


def test_the_sites_list_takes_back_a_maintenance_page_and_an_address_that_was_not_new(tmp_path):
    script = ScriptedLog(tmp_path / "public")
    for path, text in (("/a", "Real"), ("/old", "Moving"), ("/a", "Down for maintenance"), ("/new", "Moving")):
        script.read(0, path, text)
    script.read(1, "/a", "Real", outcome="restored", reason="maintenance", read_at=day(0))
    script.move(1, "/old", "/hop")
    script.move(1, "/hop", "/new")
    log = OwnLog(script.publish().files)
    rows = {row.entry: row.change for row in change_rows(log, list(log.entries()), UrlIndex(log.source))}
    assert rows == {0: "added", 1: "added", 2: None, 3: None, 5: "moved"}


def test_the_feed_lists_addresses_and_kinds_and_nothing_of_a_page(surveyor, eventful):
    docs, _, kinds = eventful
    with serving(surveyor.public, 0) as url:
        parsed = feedparser.parse(f"{url}changes.atom")
    assert (parsed.bozo, parsed.version) == (False, "atom10") and parsed.feed.link == f"{url}changes.html"
    assert {entry.link: entry.tags[0].term for entry in parsed.entries[:5]} == kinds
    assert len({entry.id for entry in parsed.entries}) == len(parsed.entries) == 11
    assert parsed.feed.updated == max(entry.updated for entry in parsed.entries)
    (changed,) = (entry for entry in parsed.entries if entry.title == f"Changed: {docs.url('/fees')}")
    assert f'href="{url}page.html?url=' in changed.summary and "against=" in changed.summary
    written = (surveyor.public / "changes.atom").read_text()
    assert not any(word in written for word in ("gwei", "Novelty", "Brand", "Fees"))
    for name in ("index.html", "changes.html"):
        assert 'href="changes.atom"' in (surveyor.public / name).read_text()
    for damage in (Path.unlink, lambda path: path.write_text("<feed/>")):
        damage(surveyor.public / "changes.atom")
        surveyor.home.publish()
        assert (surveyor.public / "changes.atom").read_text() == written


def test_new_pages_push_no_edit_out_of_the_feed(surveyor, site):
    docs = site({"/": article("The fee is 10 gwei.")})
    limits = {"links_per_page": 1000}
    surveyor.crawl(docs.url(), limits=limits)
    paths = [f"/{n}" for n in range(260)]
    docs.routes |= {"/": page(*paths), **{path: page(text=words(path)) for path in paths}}
    revisit(surveyor)
    entries = feedparser.parse((surveyor.public / "changes.atom").read_bytes()).entries
    assert [entry.link for entry in entries] == [*map(docs.url, paths[: -feed.ROWS - 1 : -1]), docs.url()]


@pytest.mark.parametrize("fee", [10, 99])
def test_the_cron_recipe_prints_the_diffs_and_otherwise_nothing(tmp_path, site, fee):
    (line,) = re.findall(r"^@daily (.+)", (Path(__file__).parents[2] / "docs/history.md").read_text(), re.M)
    docs = site({"/": article("The fee is 10 gwei.")})
    Surveyor(tmp_path / "surveyor-data", JumpingClock(time.time() - 15 * DAY)).crawl(docs.url())
    docs.routes["/"] = article(f"The fee is {fee} gwei.")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:/usr/bin:/bin"}
    done = subprocess.run(["/bin/sh", "-c", line], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert docs.paths.count("/") == 2 and done.stderr == ""
    assert done.stdout == "" if fee == 10 else "-The fee is 10 gwei.\n+The fee is 99 gwei.\n" in done.stdout


STAMPS = [
    ("Posted 1 hour ago", "Posted 15 days ago"),
    ("Generated on 2027-01-04 12:00 UTC from commit 3f9a2c1", "Generated on 2027-01-19 08:30 UTC from commit b70e4dd"),
    ("Build ID: 8f3a-22c1", "Build ID: 90bc-417e"),
]
FACTS = [
    ("The fee was raised 2 days ago.", "The fee was raised 9 days ago."),
    ("The fork is on 2027-01-04, at noon.", "The fork is on 2027-02-11, at noon."),
    ("Build ID 7 fixes the fee.", "Build ID 8 fixes the fee."),
]


def test_a_stamp_of_the_build_is_no_change_and_a_date_in_a_sentence_is(surveyor, site):
    def editions(which):
        body = list(map(words, range(20)))
        tops = {f"/top/{n}": article(pair[which], *body) for n, pair in enumerate(STAMPS + FACTS)}
        return tops | {f"/end/{n}": article(*body, pair[which]) for n, pair in enumerate(STAMPS + FACTS)}

    docs = site({"/": page(*editions(0)), **editions(0)})
    surveyor.crawl(docs.url())
    docs.routes |= editions(1)
    changed = {change.url for change in api.open_data(surveyor.path).changes(revisit(surveyor))}
    assert changed == {docs.url(f"/{place}/{n}") for place in ("top", "end") for n in (3, 4, 5)}
