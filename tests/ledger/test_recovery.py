"""A data folder is backed up, goes on, and is put back."""

import itertools
import json
import re
import shlex
import shutil

import pytest

from surveyor.crawler.survey import Survey
from surveyor.crawler.withdrawal import withdraw
from surveyor.errors import ProofError, StoreError
from surveyor.ledger.publisher import KEY_FILE
from surveyor.ledger.reader import open_log
from surveyor.ledger.recovery import recover
from surveyor.ledger.stamps import stamp_checkpoint
from surveyor.store.ports import Write
from surveyor.tlog.keys import KeyFile
from surveyor.tlog.source import open_source
from tests.ledger.authority import Authority
from tests.ledger.ledgers import HOST, Ledger, audited
from tests.ledger.test_publisher import WRITES, Watched
from tests.support.sites import Answer, page, redirect, robots
from tests.support.surveys import Surveyor, command


def copy_of(surveyor, path):
    surveyor.survey.table.flush()
    shutil.copytree(surveyor.path, path)
    return Surveyor(path, surveyor.clock)


def recover_from(surveyor, source, survey=None):
    result = recover(survey or surveyor.survey, KeyFile(surveyor.path / KEY_FILE), open_source(str(source)))
    surveyor.home.publish()
    return result


def public_files(surveyor):
    return {key for folder in ("text/", "meta/") for key in surveyor.survey.files.keys(folder)}


def assert_goes_on_from(restored, later):
    """One sound history, of which the later ledger is the start."""
    log, theirs = (open_log(open_source(str(each.public)), remember=False) for each in (restored, later))
    log.check_extends(theirs.size, theirs.checkpoint.root)
    assert audited(restored.public)[1]["faults"] == []


def forget_this_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "another machine"))


@pytest.fixture
def handbook(site):
    return site({"/": page("/a", "/b", "/c", "/private/x"), "/c": page("/d", "/e")})


@pytest.fixture
def backup(surveyor, handbook, tmp_path):
    """Made after three pages. Then /a and a section are withdrawn, and two more pages are read. /e still waits."""
    surveyor.crawl(handbook.url(), pages=3)
    backup = copy_of(surveyor, tmp_path / "backup")
    withdraw(surveyor.survey, handbook.url("/a"))
    withdraw(surveyor.survey, handbook.url("/private"), prefix=True)
    surveyor.crawl(pages=2)
    return backup


def test_a_restored_folder_signs_nothing_and_says_how_to_go_on(backup, handbook):
    checkpoint = (backup.public / "ledger/checkpoint").read_bytes()
    withdraw(backup.survey, handbook.url("/b"))
    with pytest.raises(ProofError, match=r"surveyor recover --from.*begin a new log"):
        backup.home.publish()
    assert (backup.public / "ledger/checkpoint").read_bytes() == checkpoint


def test_a_checkpoint_that_this_machine_only_read_counts_too(surveyor, backup, monkeypatch, tmp_path):
    forget_this_machine(monkeypatch, tmp_path)
    backup.home.publish()
    open_log(open_source(str(surveyor.public)))
    with pytest.raises(ProofError, match="this machine has seen"):
        backup.home.publish()


def test_recover_takes_up_visits_withdrawals_and_bans(surveyor, backup, handbook, clock):
    result = recover_from(backup, surveyor.public)
    assert (result.withdrawals, result.missing) == (2, [])
    assert public_files(backup) == public_files(surveyor)
    assert backup.survey.host(handbook.host).tally == surveyor.survey.host(handbook.host).tally
    assert [visit.url for visit in backup.crawl()] == [handbook.url("/e")]

    clock.pass_days(15)
    handbook.routes["/"] = page("/a", "/b", "/c", "/private/new")
    assert set(backup.crawl().outcomes()) == {"/", "/b", "/c", "/d", "/e"}
    withdraw(backup.survey, handbook.url("/"), prefix=True)
    backup.home.publish()
    assert public_files(backup) == set()
    assert_goes_on_from(backup, surveyor)


@pytest.mark.parametrize("elsewhere", [False, True], ids=["same machine", "another machine"])
def test_a_backup_copied_over_the_newer_folder_is_mended_from_that_folder(
    surveyor, backup, handbook, tmp_path, monkeypatch, elsewhere
):
    mixed = tmp_path / "mixed"
    shutil.copytree(surveyor.path, mixed, ignore=shutil.ignore_patterns("*-wal", "*-shm"))
    shutil.copytree(backup.path, mixed, dirs_exist_ok=True)
    if elsewhere:
        forget_this_machine(monkeypatch, tmp_path)
    refused = command("withdraw", handbook.url("/b"), "--data", mixed)
    assert (refused.returncode, "surveyor recover" in refused.stderr) == (3, True)

    done = command("recover", "--data", mixed, "--json")
    assert (done.returncode, done.stderr, json.loads(done.stdout)["withdrawals"]) == (0, "", 2)
    found = command("search", "blocks", "--data", mixed, "--json").stdout
    assert {json.loads(line)["url"] for line in found.splitlines()} == set(map(handbook.url, ("/", "/c", "/d")))
    assert_goes_on_from(Surveyor(mixed, surveyor.clock), surveyor)


def test_what_was_crawled_after_the_restore_does_not_bring_a_withdrawn_text_back(surveyor, backup, handbook, clock):
    clock.pass_days(15)
    backup.home.publish = lambda: None  # as on a stack, whose fetchers go on while its publisher refuses
    assert backup.crawl().outcomes()["/private/x"] == "read"
    del backup.home.publish
    recover_from(backup, surveyor.public)
    texts = "".join(backup.text(key.removeprefix("text/")) for key in backup.survey.files.keys("text/"))
    assert [path for path in ("/a,", "/b,", "/e,", "/private") if path in texts] == ["/b,", "/e,"]
    assert_goes_on_from(backup, surveyor)


def test_a_later_robots_rule_is_not_overridden_by_the_backups_rules(surveyor, site, clock, tmp_path):
    handbook = site({"/": page("/a", "/b")})
    surveyor.crawl(handbook.url(), limits={"revisit_days": 0.5})
    backup = copy_of(surveyor, tmp_path / "backup")
    handbook.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /a")
    clock.pass_days(0.6)
    surveyor.crawl(handbook.url(), limits={"revisit_days": 0.5, "robots_ttl_hours": 1}, uses=["search"])
    recover_from(backup, surveyor.public)
    assert backup.survey.stored_settings.settings == surveyor.survey.stored_settings.settings
    clock.pass_days(0.6)
    backup.crawl()
    assert handbook.paths.count("/a") == 1
    assert public_files(backup) == public_files(surveyor)
    assert_goes_on_from(backup, surveyor)


def test_rows_that_waited_in_the_backup_are_logged_once(ledger, surveyor, tmp_path):
    surveyor.apply_settings(f"{HOST}/")
    ledger.fill(2).publish().fill(4).withdraw("/0")
    restored = Ledger(backup := copy_of(surveyor, tmp_path / "backup"))
    ledger.fill(300).publish()
    recover_from(backup, surveyor.public)
    assert restored.paths() == ledger.paths()
    assert public_files(backup) == public_files(surveyor)


def test_a_format_1_ledger_shows_its_bans_by_its_withdrawals(surveyor, handbook, clock, tmp_path, monkeypatch):
    surveyor.crawl(handbook.url())
    backup = copy_of(surveyor, tmp_path / "backup")
    withdraw(surveyor.survey, handbook.url("/a"))
    table = surveyor.survey.table
    for key, body in table.query("outbox", limit=10):
        row = json.loads(body)
        old = {
            name: value for name, value in row["entry"].items() if name not in ("meta_sha256", "moved_to", "read_at")
        }
        kept = json.dumps(row | {"entry": old | {"v": 1}}).encode() if old["type"] == "visit" else None
        table.transact([Write(key, body, kept)])
    surveyor.home.publish()
    recover_from(backup, surveyor.public)
    clock.pass_days(15)
    assert "/a" not in backup.crawl().outcomes()
    assert public_files(backup) == public_files(surveyor)


@pytest.mark.parametrize("fault", ["older", "another key", "tampered", "forked"])
def test_a_copy_that_is_not_our_latest_ledger_changes_nothing(surveyor, backup, handbook, tmp_path, monkeypatch, fault):
    source = surveyor
    if fault == "older":
        source = copy_of(backup, tmp_path / "older")
    elif fault == "another key":
        (source := Surveyor(tmp_path / "other", surveyor.clock)).crawl(handbook.url())
    elif fault == "tampered":
        for bundle in surveyor.public.glob("ledger/tile/entries/000.p/*"):
            bundle.write_bytes(bundle.read_bytes().replace(b"/private", b"/pirates"))
    else:
        forget_this_machine(monkeypatch, tmp_path)
        backup.crawl(pages=1)
    before = Ledger(backup).files(), backup.survey.table.query("ledger", limit=9)
    message = {"older": "name a later copy", "another key": "not signed by", "tampered": "entry", "forked": "histories"}
    with pytest.raises(ProofError, match=message[fault]):
        recover_from(backup, source.public)
    assert (Ledger(backup).files(), backup.survey.table.query("ledger", limit=9)) == before


@pytest.mark.parametrize("moment", ["before", "after"])
def test_recover_finishes_after_failing_at_any_write(surveyor, backup, handbook, tmp_path, moment):
    for number in itertools.count():
        copy, writes = copy_of(backup, tmp_path / f"copy{number}"), itertools.count()

        def fail(now, name, arguments, number=number, writes=writes):
            if now == moment and name in WRITES and next(writes) == number:
                raise StoreError("the write failed")

        failing = Survey(Watched(copy.survey.table, fail), Watched(copy.survey.files, fail), copy.clock)
        try:
            recover_from(copy, surveyor.public, failing)
            break
        except StoreError:
            recover_from(copy, surveyor.public)
        assert public_files(copy) == public_files(surveyor)
        assert Ledger(copy).paths() == Ledger(surveyor).paths()
    assert number > 20


def test_the_work_does_not_grow_with_the_store(tmp_path, clock):
    work = []
    for size in (260, 772):
        (surveyor := Surveyor(tmp_path / f"{size}", clock)).apply_settings(f"{HOST}/")
        ledger = Ledger(surveyor).fill(size).publish()
        backup, calls = copy_of(surveyor, tmp_path / f"backup of {size}"), []
        ledger.fill(size + 5).withdraw("/0")
        ledger.publish()
        table, files = (Watched(port, lambda *call, calls=calls: calls.append(call)) for port in ports_of(backup))
        recover(Survey(table, files, clock), KeyFile(backup.path / KEY_FILE), open_source(str(surveyor.public)))
        work.append(len(calls))
    assert work[1] <= work[0] * 1.05


def ports_of(surveyor):
    return surveyor.survey.table, surveyor.survey.files


def test_links_that_a_raised_limit_let_in_are_not_followed_a_second_time(surveyor, site, tmp_path):
    host = site({"/": page(*(f"/{n}" for n in range(30)))})
    surveyor.crawl(host.url(), limits={"links_per_page": 2})
    backup = copy_of(surveyor, tmp_path / "backup")
    surveyor.crawl(host.url(), limits={"links_per_page": 10})
    recover_from(backup, surveyor.public)
    assert backup.crawl() == [] and backup.left_out(host) == {"links_per_page": 20}
    assert audited(backup.public)[0] == 0


@pytest.mark.parametrize(("answer", "requests"), [(Answer(status=500), 2), (redirect("/a", 302), 1)])
def test_after_recovery_only_a_failure_is_retried_early(surveyor, site, clock, tmp_path, answer, requests):
    host = site({"/": page("/a"), "/a": answer})
    surveyor.crawl(host.url(), pages=1)
    backup = copy_of(surveyor, tmp_path / "backup")
    surveyor.crawl()
    recover_from(backup, surveyor.public)
    clock.pass_days(0.5)
    backup.crawl()
    assert host.paths.count("/a") == requests
    assert_goes_on_from(backup, surveyor)


@pytest.mark.parametrize("arguments", [("search", "blocks"), ("show", "{url}"), ("mcp",), ("serve",), ("changes",)])
def test_a_restored_folder_gives_no_page_until_it_is_recovered(backup, handbook, arguments):
    done = command(*(each.format(url=handbook.url("/a")) for each in arguments), "--data", backup.path, input="")
    assert (done.returncode, done.stdout, "surveyor recover" in done.stderr) == (3, "", True)


def test_a_temporary_redirect_to_a_login_is_no_withdrawal_after_a_recovery_either(surveyor, site, clock, tmp_path):
    host = site({"/login": Answer('<meta name="robots" content="noindex"><form><input type=password></form>')})
    surveyor.crawl(host.url("/a"))
    backup = copy_of(surveyor, tmp_path / "backup")
    host.routes["/a"] = redirect("/login", 302)
    clock.pass_days(15)
    surveyor.crawl()
    assert recover_from(backup, surveyor.public).withdrawals == 0
    assert public_files(backup) == public_files(surveyor) != set()


@pytest.mark.skipif(not shutil.which("openssl"), reason="needs openssl")
def test_the_later_timestamps_are_taken_up_and_the_authority_is_kept(surveyor, handbook, clock, tmp_path, request):
    request.addfinalizer((authority := Authority(tmp_path / "authority")).close)
    surveyor.crawl(handbook.url(), pages=2, timestamp_url=authority.url)
    backup = copy_of(surveyor, tmp_path / "backup")
    clock.pass_days(0.5)
    surveyor.crawl(handbook.url(), timestamp_url=authority.url, exclude=["*/e"])
    stamp_checkpoint(surveyor.survey)
    later = {key: surveyor.survey.files.get(key) for key in surveyor.survey.files.keys("stamps/")}
    assert set(later) > set(backup.survey.files.keys("stamps/"))
    recover_from(backup, surveyor.public)
    assert {key: backup.survey.files.get(key) for key in later} == later
    assert backup.survey.settings.timestamp_url == surveyor.survey.settings.timestamp_url is not None


@pytest.fixture
def copied(handbook, tmp_path):
    """A data folder, a copy of it, and the commands that crawling the copy suggests."""
    original, copy = tmp_path / "original", tmp_path / "a copy"
    command("crawl", handbook.url(), "--cooldown", 0, "--pages", 2, "--data", original)
    shutil.copytree(original, copy)
    asked, refused = len(handbook.paths), command("crawl", "--data", copy)
    assert (refused.returncode, len(handbook.paths)) == (3, asked)
    return original, copy, [shlex.split(line)[1:] for line in re.findall(r"`(.*?)`", refused.stderr, re.S)]


def test_a_copy_is_stopped_before_it_signs_and_can_become_a_survey_of_its_own(copied, handbook, tmp_path):
    original, copy, (init, crawl, _) = copied
    assert command("withdraw", handbook.url(), "--data", copy).returncode == 3
    assert [command(*each, cwd=tmp_path).returncode for each in (init, crawl)] == [0, 0]
    assert command("crawl", "--data", original).returncode == 0
    assert len({(data / "public/ledger/key").read_text() for data in (original, tmp_path / "NEW_FOLDER")}) == 2


def test_a_copy_can_take_the_originals_place_and_be_moved(copied, tmp_path):
    original, copy, (*_, take_over) = copied
    assert command("crawl", "--pages", 1, "--data", original).returncode == 0
    assert command(*take_over).returncode == 0
    assert "is a copy of" in command("crawl", "--data", original).stderr
    moved = copy.rename(tmp_path / "moved")
    assert command("crawl", "--data", moved).returncode == 0
    assert audited(moved / "public")[1]["faults"] == []
