import json
import shutil
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from surveyor.cli import verify as verifying
from surveyor.cli.app import app
from surveyor.entries import Outcome, canonical
from surveyor.errors import ProofError
from surveyor.extract.result import RECIPES
from surveyor.ledger.diff import unified
from surveyor.ledger.reader import open_log
from surveyor.ledger.url_index import name_of
from surveyor.ledger.verify import recorded
from surveyor.tlog.source import open_source
from tests.ledger.ledgers import HOST
from tests.support.sites import Answer, page, redirect, robots
from tests.support.surveys import command


@pytest.fixture
def verify(surveyor, clock, tmp_path, monkeypatch):
    """The command as a stranger runs it, with no survey of their own, on the test's clock."""
    monkeypatch.setattr(verifying, "SystemClock", lambda: clock)
    monkeypatch.chdir(tmp_path)

    def run(url, *options):
        done = CliRunner().invoke(app, ["verify", url, "--from", str(surveyor.public), "--json", *map(str, options)])
        assert done.stdout, done.exception
        return SimpleNamespace(code=done.exit_code, text=done.stdout, **json.loads(done.stdout))

    return run


@pytest.fixture
def server(surveyor, site):
    made = site({"/": page("/a", "/old", "/lost"), "/old": redirect("/new"), "/lost": Answer(status=404)})
    surveyor.crawl(made.url())
    made.seen.clear()
    return made


def test_the_command_prints_a_checklist_and_then_a_diff(surveyor, site, clock, tmp_path):
    clock.time = 1_700_000_000.0  # the command's own clock is the real one
    server = site()
    surveyor.crawl(server.url(), limits={"cooldown_seconds": 0})
    done = command("verify", server.url().removeprefix("http://") + "#top", "--data", surveyor.path)
    assert done.returncode == 0, done.stderr
    lines = [line.split()[:2] for line in done.stdout.splitlines()[:4]]
    assert lines == [["ok", "signature"], ["ok", "entry"], ["ok", "text"], ["ok", "live"]]
    server.routes["/"] = page(text="Blocks are now made quite differently, as this page explains at length.")
    done = command("verify", server.url(), "--data", surveyor.path)
    assert done.returncode == 1
    assert "\n-This is the page" in done.stdout and "\n+Blocks are now" in done.stdout


def test_a_stranger_reads_politely_in_the_verifiers_name(server, verify):
    assert [verify(server.url(path)).result for path in ("/", "/a")] == ["verified", "verified"]
    assert server.paths == ["/robots.txt", "/", "/a"]
    assert all(seen.headers["user-agent"].startswith("surveyor-verify/") for seen in server.seen)
    assert all(later.began - seen.ended >= 20 for seen, later in zip(server.seen, server.seen[1:], strict=False))


def test_the_operator_shares_the_surveys_rules_and_leaves_no_visit(surveyor, server, verify):
    before = (surveyor.public / "ledger/checkpoint").read_bytes()
    assert verify(server.url("/a"), "--data", surveyor.path).code == 0
    assert server.paths == ["/a"] and server.seen[0].headers["user-agent"].startswith("QEDSurveyor/")
    surveyor.home.publish()
    assert (surveyor.public / "ledger/checkpoint").read_bytes() == before


def test_a_settings_file_gives_the_identity_and_the_pace(server, verify, tmp_path):
    config = tmp_path / "mine.toml"
    config.write_text('[identity]\nname = "Mine"\nuser_agent = "Mine/1 ({purpose})"\n[limits]\ncooldown_seconds = 45')
    assert verify(server.url(), "--config", config).code == 0
    assert server.seen[1].headers["user-agent"] == "Mine/1 (user-initiated retrieval)"
    assert server.seen[1].began - server.seen[0].ended >= 45


def test_a_page_that_now_refuses_the_survey_is_not_requested(server, verify):
    server.routes["/robots.txt"] = robots("User-agent: QEDSurveyor\nDisallow: /a")
    found = verify(server.url("/a"))
    assert (found.code, found.result, server.paths) == (1, "unreadable", ["/robots.txt"])
    assert "line 2" in found.text


def test_a_page_without_a_text_on_record_says_why_and_is_not_requested(surveyor, server, verify, clock):
    server.routes["/a"] = Answer(status=410)
    clock.pass_days(15)
    surveyor.crawl()
    server.seen.clear()
    found = [verify(server.url(path)) for path in ("/unknown", "/lost", "/a")]
    assert [(each.code, each.result) for each in found] == [(1, "never_read"), (1, "never_read"), (1, "withdrawn")]
    assert "status_404" in found[1].text and "status_410" in found[2].text and server.seen == []


def test_a_failed_revisit_leaves_the_text_to_verify(surveyor, server, verify, clock):
    server.routes["/a"] = Answer(status=500)
    clock.pass_days(15)
    surveyor.crawl()
    del server.routes["/a"]
    found = verify(server.url("/a"))
    assert (found.code, found.entry["outcome"]) == (0, "read") and "latest visit: http_error" in found.text


def test_a_logged_redirect_leads_to_its_targets_record_but_never_to_a_request(server, site, verify):
    assert verify(server.url("/old")).entry["url"] == server.url("/new")
    server.seen.clear()
    server.routes["/old"] = page()
    assert (verify(server.url("/old")).result, server.paths) == ("changed", ["/old"])


def test_another_recipe_is_not_called_a_change(server, verify, monkeypatch):
    monkeypatch.setitem(RECIPES, "html", "qed-text/99")
    assert verify(server.url("/a")).code == 0
    server.routes["/a"] = page(text="The same page, as a later recipe might have written it down for us.")
    found = verify(server.url("/a"))
    assert (found.code, found.result) == (1, "other_recipe")


@pytest.mark.parametrize("pattern", ["text/*", "ledger/checkpoint", "ledger/tile/0/*/*", "ledger/tile/entries/*/*"])
@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-1])])
def test_a_broken_proof_exits_3_without_a_request(surveyor, server, verify, pattern, damage):
    for path in surveyor.public.glob(pattern):
        damage(path)
    found = verify(server.url("/a"))
    assert (found.code, found.result, server.seen) == (3, "broken", [])


def test_a_withdrawal_during_the_check_is_no_broken_proof(ledger):
    ledger.visit("/a")
    log = ledger.publish().log()
    ledger.withdraw("/a")
    ledger.publish()
    assert recorded(log, f"{HOST}/a", print).deciding.entry["outcome"] == Outcome.WITHDRAWN


def test_an_entry_is_found_in_a_handful_of_requests(ledger, bucket):
    server = bucket(ledger.fill(3000).publish().public)
    source = open_source(server.url)
    history = recorded(open_log(source), f"{HOST}/700", print)
    source.close()
    assert (history.deciding.number, history.content.text) == (700, "The text of /700\n")
    assert len(server.asked) <= 9 and sum("entries" in key for key in server.asked) == 1


def test_an_index_that_is_wrong_or_gone_changes_no_answer(ledger):
    ledger.fill(600).publish()
    row = f"{name_of(f'{HOST}/7')}|8||"
    for content in ({"v": 1, "size": 600, "below": "", "rows": [row]}, {"v": 1, "below": "", "rows": []}, [], None):
        if content is None:
            shutil.rmtree(ledger.public / "index")
        else:
            ledger.survey.files.put("index/root.json", canonical(content))
        history = recorded(ledger.log(), f"{HOST}/7", print)
        assert (history.deciding.number, history.complete) == (7, True)


def test_a_missing_text_is_a_broken_proof_even_as_the_log_grows(ledger):
    (ledger.public / "text" / ledger.visit("/a")).unlink()
    log = ledger.publish().log()
    ledger.fill(3).publish()
    with pytest.raises(ProofError, match="never withdrawn"):
        recorded(log, f"{HOST}/a", print)


def test_a_diff_of_long_texts_keeps_its_line_numbers():
    old = [f"line {n}" for n in range(1, 20_001)]
    lines = list(unified(old, [*old[:9999], "new", *old[10_000:]], "stored", "live"))
    assert lines[2] == "@@ -9997,7 +9997,7 @@" and lines[6:8] == ["-line 10000", "+new"] and len(lines) == 11


def test_a_settings_file_cannot_hurry_a_host_that_the_survey_reads(surveyor, server, verify, tmp_path):
    surveyor.apply_settings(server.url(), limits={"cooldown_seconds": 30})
    (config := tmp_path / "quick.toml").write_text("[limits]\ncooldown_seconds = 0\n")
    assert [verify(server.url(), "--config", config, "--data", surveyor.path).code for _ in range(2)] == [0, 0]
    assert server.seen[-1].began - server.seen[-2].ended >= 30


def test_ones_own_survey_may_be_begun_again(site, tmp_path):
    server = site()
    for _ in range(2):
        shutil.rmtree(tmp_path / "data", ignore_errors=True)
        assert command("crawl", server.url(), "--cooldown", 0, "--data", tmp_path / "data").returncode == 0
        assert command("verify", server.url(), "--data", tmp_path / "data").returncode == 0


def test_a_swapped_link_is_a_change(server, verify):
    server.routes["/"] = page("/a", "/malware", "/lost")
    found = verify(server.url())
    assert (found.code, found.result, found.live_sha256) == (1, "changed", found.entry["sha256"])
    assert "-link: [Section 1](/old)\n+link: [Section 1](/malware)" in found.diff


def test_a_page_that_is_no_longer_current_says_why_and_is_not_requested(surveyor, site, verify, clock):
    server, elsewhere = site({"/": page("/gone", "/moved", "/dropped")}), site()
    surveyor.crawl(server.url())
    server.routes |= {"/gone": Answer(status=404), "/moved": redirect(elsewhere.url("/new"))}
    clock.pass_days(15)
    surveyor.crawl(server.url(), exclude=["/dropped"])
    server.seen.clear()
    found = [verify(server.url(path)) for path in ("/gone", "/moved", "/dropped")]
    assert [(each.code, each.result) for each in found] == [(1, "gone"), (1, "moved"), (1, "outside")]
    assert found[1].moved_to == elsewhere.url("/new") and server.seen == elsewhere.seen == []
