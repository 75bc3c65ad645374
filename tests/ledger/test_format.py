import base64
import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from surveyor.crawler.models import OutboxEntry
from surveyor.entries import Outcome, canonical
from surveyor.errors import ProofError, UsageError
from surveyor.ledger.reader import open_log
from surveyor.ledger.replay import holding
from surveyor.ledger.schema import parse, parse_bulk
from surveyor.store.ports import Write
from surveyor.store.records import encode
from surveyor.tlog import tiles
from surveyor.tlog.checkpoint import Signer, Verifier, new_secret
from surveyor.tlog.source import open_source
from surveyor.tlog.tiles import ENTRIES, Tile
from tests.ledger.ledgers import HOST, entry, forge, rfc6962

SIGNER = Signer(new_secret("log.example/ledger"))
NOTE = SIGNER.sign(7, bytes(range(32)))


def test_three_entries_give_the_known_root():
    assert base64.b64encode(tiles.grow(0, {}, [b"a", b"b", b"c"])[1]) == b"NmQuc8JUCrEh46a/lUWwokmCzYMOsT080Z3jzmwCHsE="


def test_tiles_are_named_as_the_specification_says():
    assert Tile(ENTRIES, 1234067).key == "ledger/tile/entries/x001/x234/067"
    assert Tile(0, 1000, 3).key == "ledger/tile/0/x001/000.p/3"
    names = [tile.key.removeprefix("ledger/tile/") for tile in tiles.edge(70_000)]
    assert names == ["0/273.p/112", "1/001.p/17", "2/000.p/1"]


@settings(max_examples=30)
@given(st.lists(st.sampled_from([1, 2, 100, 255, 256, 257, 512]), min_size=1, max_size=5))
def test_a_log_grown_in_any_batches_has_the_root_of_rfc_6962(batches):
    entries, files = [], {}
    for count in batches:
        size, added = len(entries), [b"%d" % n for n in range(len(entries), len(entries) + count)]
        ends = [*tiles.edge(size), *([Tile(ENTRIES, *divmod(size, 256))] if size % 256 else [])]
        written, root = tiles.grow(size, {tile.level: tiles.unpack(tile, files[tile]) for tile in ends}, added)
        assert not written.keys() & files.keys()
        entries, files = entries + added, files | written
        assert root == rfc6962(entries)


def test_every_earlier_root_follows_from_the_tiles(tmp_path):
    entries = [b"%d" % n for n in range(600)]
    forge(tmp_path, entries)
    log = open_log(open_source(str(tmp_path)))
    for size in (0, 1, 2, 3, 255, 256, 257, 511, 512, 513, 599, 600):
        assert log.root_at(size) == rfc6962(entries[:size])


def test_another_implementation_accepts_a_crawl(surveyor, site, tlogcheck):
    assert len(surveyor.crawl(site().url("/"))) == 1
    assert tlogcheck(surveyor.public).startswith("OK: 3 entries")


def test_another_implementation_accepts_every_size_and_its_history(ledger, tlogcheck, tmp_path):
    kept, count = [], 0
    for size in (1, 255, 256, 257, 65_535, 65_536, 65_537):
        rows = [OutboxEntry(f"{n:09}", {"type": "settings", "n": n}) for n in range(count, size)]
        for start in range(0, len(rows), 100):
            ledger.survey.table.transact([Write(row.key, None, encode(row)) for row in rows[start : start + 100]])
        count = size
        ledger.publish()
        for older in kept if size < 1000 else kept[-1:]:
            verdict = tlogcheck(ledger.public, older)
            assert verdict.startswith(f"OK: {size} entries") and f"extends size {older.name}\n" in verdict
        log = ledger.log()
        for size_then, root_then, _ in (log.key.open(older.read_bytes()) for older in kept):
            assert log.root_at(size_then) == root_then
        kept.append(tmp_path / str(size))
        kept[-1].write_bytes((ledger.public / "ledger/checkpoint").read_bytes())


def test_any_flipped_bit_spoils_a_checkpoint_or_a_key():
    def flips(data):
        return (data[:n] + bytes([data[n] ^ 1 << bit]) + data[n + 1 :] for n in range(len(data)) for bit in range(8))

    assert SIGNER.verifier.open(NOTE)[:2] == (7, bytes(range(32)))
    for damaged in flips(NOTE):
        with pytest.raises(ProofError):
            SIGNER.verifier.open(damaged)
    for damaged in flips(str(SIGNER.verifier).encode()):
        with pytest.raises(ValueError):
            Verifier.parse(damaged.decode())


def test_others_may_cosign_but_cannot_stand_in():
    witnesses = [Signer(new_secret(f"witness{n}.example")).sign(7, bytes(32)).split(b"\n\n")[1] for n in range(16)]
    assert SIGNER.verifier.open(NOTE + b"".join(witnesses)).size == 7
    with pytest.raises(ProofError, match="not signed by"):
        SIGNER.verifier.open(NOTE.split(b"\n\n")[0] + b"\n\n" + witnesses[0])
    with pytest.raises(ProofError, match="bad signature"):
        SIGNER.verifier.open(NOTE + SIGNER.sign(8, bytes(32)).split(b"\n\n")[1])


@given(st.integers(0, len(NOTE)), st.integers(0, 5), st.binary(max_size=20))
def test_no_edit_makes_a_checkpoint_say_anything_else(at, cut, inserted):
    with suppress(ProofError):
        assert SIGNER.verifier.open(NOTE[:at] + inserted + NOTE[at + cut :])[:2] == (7, bytes(range(32)))


@given(st.binary(max_size=40), st.integers(1, 4))
def test_a_bundle_has_one_reading_or_none(data, width):
    entries = tiles.unpack(Tile(ENTRIES, 0, width), data)
    assert entries is None or (len(entries), tiles.pack(ENTRIES, entries)) == (width, data)


_JSON = st.recursive(st.none() | st.booleans() | st.integers() | st.text(), lambda inner: st.lists(inner, max_size=2))


@given(st.sampled_from(sorted(entry())), _JSON)
def test_a_signed_entry_is_well_formed_or_refused(field, value):
    with suppress(ProofError, UsageError):
        found = parse(0, json.dumps(entry() | {field: value}).encode())
        assert found["url"].startswith("http") and found["sha256"] is None and type(found["depth"]) is int


def test_an_entry_cannot_choose_a_path():
    with pytest.raises(ProofError, match="sha256"):
        parse(0, canonical(entry(outcome=Outcome.READ, sha256="../signing-key")))


def test_a_later_format_asks_for_an_upgrade():
    with pytest.raises(UsageError, match="Upgrade"):
        parse(0, canonical(entry() | {"v": 4}))


def test_only_a_withdrawal_ends_a_holding():
    assert holding(entry("/%c3%a9", outcome=Outcome.READ, sha256="a" * 64)) == (f"{HOST}/%C3%A9", "a" * 64)
    assert holding(entry("/%c3%a9", outcome=Outcome.HTTP_ERROR)) is None
    assert holding(entry("/%C3%A9", outcome=Outcome.WITHDRAWN)) == (f"{HOST}/%C3%A9", None)


def test_a_long_list_of_wrong_links_costs_one_error():
    with pytest.raises(ProofError) as caught:
        parse_bulk("links", "links/x", json.dumps([0] * 10_000).encode())
    assert caught.value.__context__.error_count() == 1
