import itertools
import shutil
import stat

import pytest

from surveyor.crawler.models import OUTBOX, text_row
from surveyor.crawler.survey import Survey
from surveyor.errors import ProofError, StoreError
from surveyor.ledger import publisher, url_index
from surveyor.ledger.publisher import KEY_FILE, Appender, publish_ledger
from surveyor.ledger.reader import OwnLog
from surveyor.tlog import tiles
from surveyor.tlog.keys import KeyFile
from tests.ledger.ledgers import HOST, Ledger, audited, look_up
from tests.support.surveys import Surveyor

WRITES = {"transact", "discard", "flush", "put", "swap", "delete", "create"}
SECONDS = 120


class Watched:
    """A port that tells `around` of each call, before it and after it."""

    def __init__(self, port, around):
        self._port, self._around = port, around

    def __getattr__(self, name):
        def call(*arguments, **options):
            self._around("before", name, arguments)
            result = getattr(self._port, name)(*arguments, **options)
            self._around("after", name, arguments)
            return result

        return call


def tick(ledger, around=lambda *call: None):
    """One run of the function on Lambda."""
    real = ledger.survey
    survey = Survey(Watched(real.table, around), Watched(real.files, around), real.clock)
    keys = Watched(KeyFile(ledger.data / KEY_FILE), around)
    return publish_ledger(survey, keys, "https://bucket.example/ledger/", seconds=SECONDS)


def calls_of(ledger):
    calls = []
    assert tick(ledger, lambda moment, name, arguments: moment == "before" and calls.append((name, *arguments[:1])))
    return calls


def copies(ledger, tmp_path):
    ledger.survey.table.flush()
    for number in itertools.count():
        shutil.copytree(ledger.data, tmp_path / f"copy{number}")
        yield number, Ledger(Surveyor(tmp_path / f"copy{number}", ledger.survey.clock))


def first_batch(ledger):
    ledger.visit("/a")
    return ["/a"]


def eventful_batch(ledger):
    """It completes a tile, withdraws a text, overflows an entry and spills the index."""
    ledger.visit("/gone")
    for _ in range(253):
        ledger.visit("/same")
    assert tick(ledger)
    ledger.withdraw("/gone")
    ledger.visit("/wide", links=[f"{HOST}/{'long' * 200}/{n}" for n in range(100)])
    ledger.visit("/last")
    return ["/gone", *["/same"] * 253, "/gone", "/wide", "/last"]


def assert_sound(ledger, paths, signed):
    log = ledger.log()
    assert ledger.paths() == paths
    for note in signed:
        log.check_extends(*log.key.open(note)[:2])
    code, report = audited(ledger.public)
    assert (code, report["texts"]) == (0, len(list((ledger.public / "text").iterdir())))
    assert look_up(log.source, HOST + paths[-1]) == (url_index.Postings(held=[len(paths) - 1]), len(paths))
    assert not ledger.survey.table.query(OUTBOX, limit=1)


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.parametrize("prepare", [first_batch, eventful_batch])
def test_failing_any_write_leaves_a_sound_log_with_each_visit_once(ledger, tmp_path, monkeypatch, prepare, moment):
    monkeypatch.setattr(url_index, "FILE_BYTES", 2500)
    # With a data folder's pruning as well, so that those writes fail too.
    monkeypatch.setattr(publisher, "Appender", lambda survey, signer, prune: Appender(survey, signer, prune=True))
    paths = prepare(ledger)
    for number, copy in copies(ledger, tmp_path):
        writes, signed = itertools.count(), []

        def fail(now, name, arguments, number=number, writes=writes, signed=signed):
            if name == "swap" and arguments[0] == "ledger/checkpoint":
                signed.append(arguments[2])
            if now == moment and name in WRITES and next(writes) == number:
                raise StoreError("the write failed")

        try:
            tick(copy, fail)
            break
        except StoreError:
            copy.visit("/later")  # so that a batch made afresh would differ
            copy.survey.clock.sleep(180)
            assert tick(copy)
        assert_sound(copy, [*paths, "/later"], signed)
        assert prepare is first_batch or not list(copy.public.glob("ledger/tile/[0e]*/000.p"))
    assert number >= (10 if prepare is first_batch else 20)


@pytest.mark.parametrize("prepare", [first_batch, eventful_batch])
def test_a_publisher_overtaken_at_any_point_signs_no_second_history(ledger, tmp_path, monkeypatch, prepare):
    monkeypatch.setattr(url_index, "FILE_BYTES", 2500)
    paths = prepare(ledger)
    for number, copy in copies(ledger, tmp_path):
        calls, signed, raced = itertools.count(), [], []

        def note(now, name, arguments, signed=signed):
            if name == "swap" and arguments[0] == "ledger/checkpoint":
                signed.append(arguments[2])

        def overtake(now, name, arguments, number=number, calls=calls, copy=copy, raced=raced, note=note):
            note(now, name, arguments)
            if now == "before" and next(calls) == number:
                raced.append(copy.visit("/later"))
                tick(copy, note)

        tick(copy, overtake)
        if not raced:
            break
        assert tick(copy)
        assert_sound(copy, [*paths, "/later"], signed)
    assert number > 20


def test_an_idle_tick_writes_nothing_and_needs_no_key(ledger):
    assert {name for name, *_ in calls_of(ledger)} <= {"get", "query", "peek"}
    assert not (ledger.data / KEY_FILE).exists()
    before = ledger.fill(3).publish().files()
    assert not {name for name, *_ in calls_of(ledger)} & WRITES
    assert ledger.publish().files() == before


def test_a_tick_does_the_same_work_however_long_the_log(ledger):
    work = []
    for size in (300, 1100):
        ledger.fill(size).publish().fill(size + 6)
        work.append([name for name, *_ in calls_of(ledger)])
    assert work[0] == work[1]
    assert work[0].count("swap") + work[0].count("put") == 4


def test_nothing_is_public_until_the_batch_would_survive_a_power_cut(ledger):
    names = [name for name, *_ in calls_of(ledger.fill(1))]
    assert names.index("transact") < names.index("flush") < names.index("swap")


def test_partial_tiles_are_served_until_their_tile_is_full(ledger):
    early = ledger.fill(3).publish().log()
    ledger.fill(5).publish()
    assert sorted(path.name for path in ledger.public.glob("ledger/tile/entries/000.p/*")) == ["3", "5"]
    ledger.fill(257).publish()
    names = [key.removeprefix("ledger/tile/") for key in ledger.survey.files.keys("ledger/tile/")]
    assert names == ["0/000", "0/001.p/1", "1/000.p/1", "entries/000", "entries/001.p/1"]
    assert len(list(early.entries())) == 3


def test_a_bucket_keeps_the_partial_tiles_of_every_checkpoint(ledger):
    """S3 answers 403 for a missing file, and other people's log clients give up on that."""
    sizes = (3, 255, 257, 513)
    for size in sizes:
        assert tick(ledger.fill(size))
    for size in sizes:
        for tile in [*tiles.edge(size), tiles.tile_at(tiles.ENTRIES, size // tiles.WIDTH, size)]:
            assert (ledger.public / tile.key).is_file()


def test_the_key_is_private_and_names_the_public_url(ledger):
    tick(ledger.fill(1))
    key = ledger.data / KEY_FILE
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert ledger.log().key.name == "bucket.example/ledger"
    secret = key.read_bytes().strip()[-40:]
    assert not any(secret in path.read_bytes() for path in ledger.public.rglob("*") if path.is_file())


@pytest.mark.parametrize(("found", "complaint"), [(None, "missing"), ("", "damaged"), ("another", "not the one")])
def test_without_its_own_key_a_log_is_left_alone(ledger, tmp_path, clock, found, complaint):
    ledger.fill(1).publish().fill(2)
    key, before = ledger.data / KEY_FILE, ledger.files()
    secret = key.read_text()
    key.unlink()
    if found is not None:
        other = Ledger(Surveyor(tmp_path / "other", clock)).fill(1).publish()
        key.write_text(found and (other.data / KEY_FILE).read_text())
    with pytest.raises(ProofError, match=complaint):
        ledger.publish()
    assert (ledger.files(), key.exists()) == (before, found is not None)
    key.write_text(secret)
    assert ledger.publish().log().size == 2


def test_a_table_restored_from_a_backup_signs_nothing(ledger, tmp_path):
    _, restored = next(copies(ledger.fill(2).publish(), tmp_path))
    shutil.copytree(ledger.fill(4).publish().public, restored.public, dirs_exist_ok=True)
    for path in ("/x", "/y", "/z"):
        restored.visit(path)
    before = restored.files()
    with pytest.raises(ProofError, match="fork"):
        restored.publish()
    assert restored.files() == before


def test_a_tampered_tile_is_never_signed_over(ledger):
    bundle = ledger.fill(2).publish().fill(3).public / "ledger/tile/entries/000.p/2"
    bundle.write_bytes(bundle.read_bytes().replace(b"/0", b"/9"))
    with pytest.raises(ProofError, match="entry 0"):
        ledger.publish()
    assert OwnLog(ledger.survey.files).size == 2


def test_a_tile_that_exists_with_other_bytes_is_fatal(ledger):
    ledger.fill(1).publish().fill(2).survey.files.put("ledger/tile/0/000.p/2", bytes(64))
    with pytest.raises(ProofError, match="other bytes"):
        ledger.publish()
    assert OwnLog(ledger.survey.files).size == 1


def test_a_text_is_deleted_only_after_its_withdrawal_is_signed(ledger):
    sha256 = ledger.visit("/a")
    ledger.withdraw("/a")
    calls = calls_of(ledger)
    assert calls.index(("swap", "ledger/checkpoint")) < calls.index(("delete", f"text/{sha256}"))
    assert ledger.survey.table.get(text_row(sha256)) is None


def test_nobody_deletes_while_a_publisher_that_was_deleting_may_be_alive(ledger, clock):
    text = ledger.public / "text" / ledger.visit("/a")
    ledger.withdraw("/a")

    def hang(moment, name, arguments):
        if name == "delete":
            raise StoreError("timed out")

    with pytest.raises(StoreError):
        tick(ledger, hang)
    clock.sleep(SECONDS)
    assert not tick(ledger) and text.exists()
    clock.sleep(60)
    assert tick(ledger) and not text.exists()


def test_a_backlog_is_left_to_the_next_tick_before_time_runs_out(ledger, clock, monkeypatch):
    monkeypatch.setattr(publisher, "_MOST_ENTRIES", 30)
    ledger.fill(40)
    for number in range(40):
        ledger.withdraw(f"/{number}")
    for _ in range(20):
        began = clock.now()
        done = tick(ledger, lambda *call: clock.sleep(0.3))
        assert clock.now() - began < SECONDS
        if done:
            break
    assert done and ledger.log().size == 80 and not list(ledger.public.glob("text/*"))


def test_links_and_settings_that_overflow_an_entry_are_given_by_digest(surveyor, ledger):
    links = [f"{HOST}/{'section/' * 5}{n}" for n in range(5000)]
    surveyor.apply_settings(f"{HOST}/", exclude=links[:1500])
    ledger.visit("/wide", links=links)
    log = ledger.publish().log()
    (_, change), (_, visit) = log.entries()
    assert (change["settings"], visit["links"]) == (None, None)
    assert log.whole(change)["settings"]["exclude"] == links[:1500]
    assert log.links(visit) == links
    (ledger.public / "links" / visit["links_sha256"]).unlink()
    assert audited(ledger.public)[1]["faults"] == [f"links/{visit['links_sha256']} is missing"]
