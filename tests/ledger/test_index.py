import random
import shutil
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surveyor.entries import Outcome, canonical
from surveyor.errors import ProofError
from surveyor.ledger import url_index
from surveyor.ledger.url_index import Indexer, Postings, name_of
from surveyor.tlog.source import OwnFiles
from tests.ledger.ledgers import HOST, entry, look_up


class Files(dict):
    """In memory, since these tests write thousands of files."""

    reads = writes = 0

    def get(self, key):
        self.reads += 1
        return super().get(key)

    def swap(self, key, old, new):
        assert super().get(key) == old
        self[key], self.writes = new, self.writes + 1


def add(files, entries):
    indexer = Indexer(files)
    indexer.add(enumerate(entries, indexer.size), indexer.size + len(entries))


def test_every_visit_and_link_is_found_in_five_requests_at_most(monkeypatch):
    monkeypatch.setattr(url_index, "FILE_BYTES", 60)
    chance, files, expected = random.Random(1), Files(), defaultdict(Postings)
    for start in range(0, 1500, 30):
        batch = []
        for number in range(start, start + 30):
            url, *links = (f"{HOST}/{n}" for n in chance.sample(range(1000), 4))
            read = chance.random() < 0.7
            batch.append(entry(url, links=links, **({"outcome": Outcome.READ, "sha256": "a" * 64} if read else {})))
            (expected[url].held if read else expected[url].other).append(number)
            for link in links:
                expected[link].linked.append(number)
        add(files, batch)
    assert max(map(len, files)) == len("index/0a1b.json")
    for url in [*expected, f"{HOST}/unknown"]:
        files.reads = 0
        assert look_up(OwnFiles(files), url) == (expected[url], 1500)
        assert files.reads <= 5


def test_a_tick_writes_under_two_small_files_on_average():
    chance, files = random.Random(2), Files()

    def pages(count):
        return [
            entry(f"/{chance.random()}", links=[f"{HOST}/{chance.random()}" for _ in range(14)]) for _ in range(count)
        ]

    for _ in range(8):
        add(files, pages(1000))
    files.writes = 0
    for _ in range(150):
        add(files, pages(6))
    assert files.writes < 2 * 150
    assert max(map(len, files.values())) < url_index.FILE_BYTES + 100


def test_a_page_that_all_link_to_keeps_its_first_and_latest_links(monkeypatch):
    monkeypatch.setattr(url_index, "FILE_BYTES", 300)
    files = Files()
    for _ in range(200):
        add(files, [entry("/", links=[f"{HOST}/%c3%a9"])] * 10)
    linked = look_up(OwnFiles(files), f"{HOST}/%C3%A9")[0].linked
    assert linked[:10] == list(range(10)) and linked[-10:] == list(range(1990, 2000)) and len(linked) < 400


def test_a_deleted_index_is_rebuilt(ledger):
    shutil.rmtree(ledger.fill(5).publish().public / "index")
    assert look_up(ledger.fill(6).publish().log().source, f"{HOST}/2") == (Postings(held=[2]), 6)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("{")])
def test_a_damaged_index_holds_nothing_up_and_is_rebuilt(ledger, monkeypatch, damage):
    monkeypatch.setattr(url_index, "FILE_BYTES", 60)
    sha256 = ledger.visit("/gone")
    for path in (ledger.fill(40).publish().public / "index").glob("?.json"):
        damage(path)
    ledger.withdraw("/gone")
    assert ledger.fill(80).publish().log().size == 80
    assert not (ledger.public / "text" / sha256).exists()
    source = ledger.fill(81).publish().log().source
    assert all(look_up(source, f"{HOST}/{n}") == (Postings(held=[n]), 81) for n in range(1, 40))


_ODD = st.none() | st.integers() | st.text("0123,|-x", max_size=12).map(lambda row: name_of(HOST) + row)


@given(st.fixed_dictionaries({"v": st.just(1), "size": _ODD, "below": _ODD, "rows": _ODD | st.lists(_ODD)}))
def test_a_strangers_index_gives_numbers_or_is_refused(content):
    with suppress(ProofError):
        postings, covered = look_up(OwnFiles(Files({"index/root.json": canonical(content)})), HOST)
        assert all(isinstance(number, int) for number in (covered, *postings.visits, *postings.linked))
