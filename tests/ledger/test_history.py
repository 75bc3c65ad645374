"""History from logs written to order. Each case runs with no index, with today's, and with the first release's."""

import random
import shutil
import subprocess
import time
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import surveyor
from surveyor.entries import Outcome, canonical
from surveyor.errors import ProofError, UsageError
from surveyor.ledger import url_index
from surveyor.ledger.dates import at_moment, since_moment
from surveyor.ledger.diff import unified
from tests.ledger.ledgers import HOST, ScriptedLog, day


@pytest.fixture
def script(tmp_path):
    return ScriptedLog(tmp_path / "public")


@pytest.fixture(params=["short", "indexed", "old index"])
def opened(request, script):
    def publish():
        if request.param != "short":
            told, script.entries = script.entries, []
            script.pad(-1, 600)
            script.entries += told
        script.publish()
        if request.param == "old index":
            script.drop_tags()
        corpus = surveyor.open_source(script.public)
        corpus.tell = pytest.fail  # the index must serve
        return corpus

    return publish


def changes(corpus, since=None):
    found = corpus.changes(None if since is None else day(since))
    return {change.url.removeprefix(HOST): change.change for change in found}


def edited(diff):
    return [line for line in diff.lines if line[0] in "+-" and line[:3] not in ("+++", "---")]


def test_a_date_gives_the_last_reading_before_it_and_names_the_next(script, opened):
    for number in range(0, 300, 10):
        script.read(number, "/a", "Ten" if number < 200 else "Twelve")
    script.add(300, "/a", Outcome.HTTP_ERROR, reason="status_500")
    corpus, url = opened(), f"{HOST}/a"
    pages = [corpus.show(url, at) for at in (day(0), day(77), day(195), None)]
    assert [(page.text, page.read_at, page.next_read_at, page.same_at_next_read) for page in pages] == [
        ("Ten\n", day(0), day(10), True),
        ("Ten\n", day(70), day(80), True),
        ("Ten\n", day(190), day(200), False),
        ("Twelve\n", day(290), None, None),
    ]
    with pytest.raises(surveyor.NoText, match="had not been read by then"):
        corpus.show(url, day(-0.5))
    (change,), diff = corpus.changes(day(100)), corpus.diff(url)
    assert (change.previous_read_at, change.seen_at) == (diff.old.read_at, diff.new.read_at) == (day(190), day(200))
    assert changes(corpus, 201) == {} and corpus.diff(url, day(201)).lines == []


def test_changes_are_net_and_without_a_date_are_each_pages_latest(script, opened):
    for path in ("/same", "/undone", "/link", "/gone", "/back", "/refused", "/dropped", "/down"):
        script.read(0, path, path)
    script.read(10, "/same", "/same", outcome=Outcome.UNCHANGED)
    script.read(10, "/undone", "For a while")
    script.read(10, "/link", "/link", link="/swapped")
    script.read(10, "/new", "New")
    for path in ("/gone", "/back", "/never"):
        script.add(10, path, Outcome.HTTP_ERROR, reason="status_404")
    script.add(10, "/refused", Outcome.WITHDRAWN, reason="noindex")
    script.add(10, "/dropped", Outcome.SET_ASIDE)
    script.add(10, "/down", Outcome.TIMEOUT)
    script.read(20, "/undone", "/undone")
    script.read(20, "/back", "/back", outcome=Outcome.UNCHANGED)
    script.add(20, "/gone", Outcome.HTTP_ERROR, reason="status_404")
    script.add(20, "/refused", Outcome.NOINDEX)
    corpus = opened()
    net = {"/link": "changed", "/new": "added", "/gone": "gone", "/refused": "withdrawn", "/dropped": "gone"}
    assert changes(corpus, 5) == net
    assert changes(corpus, 15) == {"/undone": "changed", "/back": "added"}
    assert changes(corpus) == net | {"/undone": "changed", "/back": "added", "/same": "added", "/down": "added"}
    assert edited(corpus.diff(f"{HOST}/link")) == ["-link: [Download](/)", "+link: [Download](/swapped)"]
    assert [page.url.removeprefix(HOST) for page in corpus.pages()] == [
        "/back",
        "/down",
        "/link",
        "/new",
        "/same",
        "/undone",
    ]


def test_a_moved_pages_history_is_its_targets_too(script, opened):
    script.read(0, "/first", "10 gwei")
    script.move(10, "/first", "/second")
    script.read(10.1, "/second", "10 gwei")
    script.move(20, "/second", "/third")
    script.read(20.1, "/third", "99 gwei")
    script.move(20.2, "/alias", "/third")
    corpus = opened()
    for path in ("/first", "/third"):
        assert [corpus.show(HOST + path, at).text for at in (day(5), day(20.05), None)] == ["10 gwei\n"] * 2 + [
            "99 gwei\n"
        ]
        assert edited(corpus.diff(HOST + path)) == ["-10 gwei", "+99 gwei"]
    assert corpus.show(f"{HOST}/first").moved_from == f"{HOST}/first"
    assert [visit["url"].removeprefix(HOST) for visit in corpus.visits(f"{HOST}/third", day(5))] == [
        "/first",
        "/second",
        "/second",
        "/third",
    ]
    assert changes(corpus, 15) == {"/second": "moved", "/third": "changed"}
    assert changes(corpus, 5) == {"/first": "moved", "/second": "moved", "/third": "changed"}


@pytest.mark.parametrize("order", [("/old", "/guide"), ("/guide", "/old")])
def test_a_redirect_onto_a_page_that_was_there_already_is_a_move_and_no_more(script, opened, order):
    for path in order:
        script.read(0, path, f"All about {path}")
    script.move(10, "/old", "/guide")
    corpus, guide = opened(), f"{HOST}/guide"
    assert changes(corpus, 5) == {"/old": "moved"}
    assert changes(corpus) == changes(corpus, -0.5) == {"/old": "moved", "/guide": "added"}
    assert corpus.diff(guide).lines == corpus.diff(f"{HOST}/old").lines == corpus.diff(guide, day(-0.5)).lines == []
    assert [visit["url"] for visit in corpus.visits(guide)] == [guide]


def test_a_new_address_that_a_link_led_to_first_is_known_by_its_text(script, opened):
    script.read(0, "/old", "Ten", link="../a")
    script.read(8, "/new", "Ten", link="../../a")
    script.move(10, "/old", "/hop")
    script.move(10, "/hop", "/new")
    script.read(20, "/new", "Ten", link="/swapped")
    corpus = opened()
    assert changes(corpus, 5) == {"/old": "moved", "/new": "changed"}
    assert corpus.show(f"{HOST}/new", day(1)).url == f"{HOST}/old"
    assert edited(corpus.diff(f"{HOST}/new", day(5))) == ["-link: [Download](../../a)", "+link: [Download](/swapped)"]


def test_a_former_address_that_is_withdrawn_leaves_the_history(script, opened):
    script.read(0, "/old", "Secret")
    script.move(10, "/old", "/new")
    script.read(10, "/new", "Public")
    script.add(20, "/old", Outcome.WITHDRAWN, reason="operator")
    corpus = opened()
    assert changes(corpus, 5) == {"/old": "withdrawn", "/new": "added"} and corpus.diff(f"{HOST}/new").lines == []
    assert "Secret" not in "".join(diff.text for diff in corpus.diffs(day(5)))


def test_a_page_that_moved_to_where_nothing_was_read_has_no_text_now(script, opened):
    script.read(0, "/old", "Old")
    script.move(10, "/old", "/unread")
    script.move(10, "/loop", "/back")
    script.move(10, "/back", "/loop")
    corpus = opened()
    for path in ("/old", "/unread", "/loop"):
        with pytest.raises(surveyor.NoText):
            corpus.show(HOST + path)
    assert corpus.show(f"{HOST}/old", day(5)).text == "Old\n"


def test_a_slip_in_the_scheme_or_the_last_slash_gets_a_hint(script, opened):
    script.read(0, "/guide/", "Guide")
    with pytest.raises(surveyor.NoText, match=f"Did you mean {HOST}/guide/"):
        opened().show("https://127.0.0.1/guide")


def test_a_page_that_moved_away_from_its_site_keeps_its_own_diff(script, opened):
    script.read(0, "/old", "One")
    script.read(5, "/old", "Two")
    script.move(10, "/old", "/unread")
    diff = opened().diff(f"{HOST}/old")
    assert edited(diff) == ["-One", "+Two"] and "had moved" in diff.notes[0]


def test_another_recipe_is_never_called_a_change(script, opened):
    for path in ("/kept", "/edited"):
        script.read(0, path, "fee_limit", recipe="qed-text/1")
    script.read(10, "/edited", "fee_cap", recipe="qed-text/1")
    script.read(20, "/kept", "fee\\_limit")
    script.read(20, "/edited", "fee\\_cap")
    corpus = opened()
    assert (changes(corpus, 5), changes(corpus, 15), changes(corpus)["/kept"]) == ({"/edited": "changed"}, {}, "added")
    for since in (None, day(5)):
        kept, both = corpus.diff(f"{HOST}/kept", since), corpus.diff(f"{HOST}/edited", since)
        assert edited(kept) == ["-fee_limit", "+fee\\_limit"] and "(other recipe: qed-text/1)" in kept.lines[0]
        assert (kept.change, kept.uncompared) == (None, True) and "not counted as a change" in kept.notes[0]
        assert edited(both) == ["-fee_limit", "+fee_cap", "-fee_cap", "+fee\\_cap"] and "recipe" not in both.lines[0]
        assert sorted(corpus.changes(since).uncompared) == [f"{HOST}/edited", f"{HOST}/kept"]
        assert {each.url: each.lines for each in corpus.diffs(since)} == {kept.url: kept.lines, both.url: both.lines}
    assert corpus.show(f"{HOST}/kept", day(5)).same_at_next_read is None


def test_leaving_the_settings_is_not_a_reading_of_the_site(script, opened):
    for path in ("/aside", "/back"):
        script.read(0, path, "Same")
    for path in ("/aside", "/back"):
        script.add(10, path, Outcome.SET_ASIDE, reason="exclude")
    script.read(11, "/back", "Same", outcome=Outcome.RESTORED, reason="settings", read_at=day(0))
    script.read(20, "/back", "Same", outcome=Outcome.UNCHANGED)
    corpus = opened()
    aside, back = (corpus.show(HOST + path, day(5)) for path in ("/aside", "/back"))
    assert (aside.next_read_at, aside.same_at_next_read) == (None, None)
    assert (back.next_read_at, back.same_at_next_read) == (day(20), True)


def test_a_maintenance_page_was_never_a_version(script, opened):
    script.read(0, "/a", "Real")
    script.read(10, "/a", "Down for maintenance")
    script.read(12, "/a", "Real", outcome=Outcome.RESTORED, reason="maintenance", read_at=day(0))
    script.add(13, "/a", Outcome.NO_TEXT, reason="maintenance")
    corpus, url = opened(), f"{HOST}/a"
    assert {(page.text, page.read_at) for page in (corpus.show(url, day(11)), corpus.show(url))} == {("Real\n", day(0))}
    assert corpus.diff(url).lines == [] and changes(corpus, 5) == changes(corpus, 11) == {}


def test_nothing_from_before_a_withdrawal_is_given_out_even_if_its_file_remains(script, opened):
    script.read(0, "/a", "Secret")
    script.add(10, "/a", Outcome.WITHDRAWN, reason="operator")
    script.read(20, "/a", "Public")
    corpus, url = opened(), f"{HOST}/a"
    for ask in (corpus.show, corpus.receipt):
        with pytest.raises(surveyor.NoText, match="withdrawn"):
            ask(url, day(5))
    assert corpus.diff(url, day(5)).lines == corpus.diff(url).lines == []
    assert [(diff.change.change, edited(diff)) for diff in corpus.diffs(day(5))] == [("added", ["+Public"])]


def test_entries_that_a_wrong_clock_dated_ahead_keep_their_place(script, opened):
    script.read(0, "/a", "First")
    script.read(365, "/a", "Second")
    script.read(20, "/a", "Third")
    corpus, url = opened(), f"{HOST}/a"
    assert [corpus.show(url, at).text for at in (day(10), day(30), day(400), None)] == ["First\n"] + ["Third\n"] * 3
    assert edited(corpus.diff(url)) == ["-Second", "+Third"] and changes(corpus, 30) == {}
    for visits in (corpus.visits(url), corpus.visits()):
        assert [visit["fetched_at"] for visit in visits][-3:] == [day(0), day(365), day(20)]


@pytest.mark.parametrize("old_index", [False, True])
def test_more_visits_than_the_index_keeps_lose_no_version(script, monkeypatch, old_index):
    monkeypatch.setattr(url_index, "FILE_BYTES", 200)
    script.pad(0, 520)
    for number in range(330):
        script.read(number, "/a", "Early" if number < 3 else "Late")
    script.publish(batch=150)
    if old_index:
        script.drop_tags()
    script.read(330, "/a", "Late")
    script.pad(331, 100)
    corpus, url = surveyor.open_source(script.publish().public), f"{HOST}/a"
    assert edited(corpus.diff(url)) == ["-Early", "+Late"] and corpus.show(url, day(1)).text == "Early\n"
    assert changes(corpus, 2) == {"/a": "changed"} and len(list(corpus.visits(url))) == 331


def test_one_pages_history_takes_a_handful_of_requests(script, bucket):
    for number in range(40):
        script.read(number, "/a", "Early" if number < 10 else "Late")
        script.pad(number, 300)
    server, url = bucket(script.publish(batch=2000).public), f"{HOST}/a"
    with surveyor.open_source(server.url) as corpus:
        asks = [(corpus.show, None, 1), (corpus.receipt, None, 1), (corpus.diff, None, 3), (corpus.show, day(25.5), 6)]
        for ask, when, bundles in asks:
            server.asked.clear()
            ask(url, when)
            assert sum("entries" in key for key in server.asked) <= bundles and len(server.asked) <= 11 + 2 * bundles
        server.asked.clear()
        assert corpus.changes(day(38.5)) == [] and sum("entries" in key for key in server.asked) <= 3


def test_an_index_that_lies_or_is_gone_changes_no_answer(script):
    script.read(0, "/a", "Early")
    script.pad(1, 600)
    script.read(10, "/a", "Late")
    row = f"{url_index.name_of(f'{HOST}/a')}|5,6|||5:x,6:y|7:z"
    script.publish().files.put("index/root.json", canonical({"v": 1, "size": 602, "below": "", "rows": [row]}))
    for _ in range(2):
        corpus = surveyor.open_source(script.public)
        assert edited(corpus.diff(f"{HOST}/a")) == ["-Early", "+Late"] and changes(corpus, 5) == {"/a": "changed"}
        shutil.rmtree(script.public / "index", ignore_errors=True)


@pytest.mark.parametrize("folder", ["text", "meta"])
def test_a_file_that_is_altered_or_lost_is_a_broken_proof(script, folder):
    script.read(0, "/a", "Text")
    corpus, (path,) = surveyor.open_source(script.publish().public), (script.public / folder).iterdir()
    for damage in (lambda: path.write_text("{}"), path.unlink):
        damage()
        with pytest.raises(ProofError, match=path.name):
            corpus.show(f"{HOST}/a")


def test_a_day_means_its_end_for_at_and_its_start_for_since():
    midnight = datetime(2027, 1, 4, tzinfo=UTC).timestamp()
    for typed in ("2027-01-04", " 2027-01-04\n", date(2027, 1, 4)):
        assert midnight - 0.001 < since_moment(typed) < midnight
        assert midnight + 86_399.999 < at_moment(typed) < midnight + 86_400
    for typed in ("2027-01-04t01:00:00z", "2027-01-04 03:00+02:00", "2027-01-04T01:00:00.000", datetime(2027, 1, 4, 1)):
        assert at_moment(typed) == midnight + 3600


def test_a_length_of_time_means_that_long_ago():
    for typed, hours in (("36h", 36), (" 7D\n", 168), ("1.5 d", 36), ("2w", 336), ("90m", 1.5), (timedelta(1), 24)):
        for moment in (at_moment, since_moment):
            assert moment(typed) == pytest.approx(time.time() - hours * 3600, abs=60)


@pytest.mark.parametrize(
    "typed", ["", "-7d", "7y", "d", "yesterday", "2027-13-01", "04/01/2027", "2027", "20270104", "2027-01-04T25:00Z"]
)
def test_what_is_no_date_is_bad_usage(typed):
    with pytest.raises(UsageError, match="--at"):
        at_moment(typed)


def patched(old, lines):
    new, done = [], 0
    for line in lines[2:]:
        if line.startswith("@@"):
            start, _, length = line.split()[1][1:].partition(",")
            first = int(start) - (length != "0")
            new, done = new + old[done:first], first
            continue
        assert line[0] == "+" or old[done] == line[1:]
        done += line[0] != "+"
        new += [line[1:]] * (line[0] != "-")
    return new + old[done:]


_LINES = st.lists(st.sampled_from(["", "", "a", "-- b", *"cdefghijkl"]), max_size=30)


@settings(max_examples=300)
@given(_LINES, _LINES)
def test_a_diff_turns_the_old_lines_into_the_new(old, new):
    assert patched(old, list(unified(old, new, "old", "new"))) == new


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
def test_edits_far_apart_in_a_long_text_give_a_short_diff_that_patch_accepts(tmp_path):
    old = [line for n in range(20_000) for line in (f"Paragraph {n}", "")]
    new = old.copy()
    for place in random.Random(0).sample(range(len(new)), 20):
        new[place] += " edited"
    lines = list(unified(old, new, "old", "new"))
    (file := tmp_path / "old").write_text("\n".join([*old, ""]))
    subprocess.run(["patch", "-s", file], input="\n".join([*lines, ""]), text=True, check=True)
    assert file.read_text() == "\n".join([*new, ""]) and len(lines) <= 2 + 20 * 10
