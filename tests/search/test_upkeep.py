"""The index follows the ledger: current pages, withdrawals, uses, old files and read-only folders."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from surveyor.entries import digest
from surveyor.errors import ProofError
from surveyor.search import index, indexing, mirrors
from surveyor.search.index import mirror_file, opened, own_file
from surveyor.search.library import Library
from tests.formats.freeze import HERE
from tests.support.corpus import about, copy, files_with, found, hits, index_pages, log_of, revisit, withdraw
from tests.support.sites import Answer, redirect
from tests.support.surveys import command, json_lines


@pytest.fixture
def docs(site, surveyor):
    docs = site({"/": about("welcome", "/a", "/b"), "/a": about("zqalpaca"), "/b": about("zqbison")})
    surveyor.crawl(docs.url())
    return docs


@pytest.fixture
def other(tmp_path):
    return tmp_path / "other"


def test_moved_and_gone_pages_leave_search_and_mirrors(surveyor, docs, other):
    copy(other, surveyor.public)
    assert found(surveyor.path, "zqalpaca") == found(other, "zqalpaca") == [docs.url("/a")]
    docs.routes |= {"/a": redirect("/new"), "/new": about("zqllama"), "/b": Answer(status=404)}
    revisit(surveyor)
    assert copy(other, surveyor.public)[1] == (1, 0, 2)
    for data in (surveyor.path, other):
        assert sorted(found(data, "handbook")) == [docs.url(), docs.url("/new")]


def test_a_page_outside_the_settings_leaves_search_until_they_take_it_in_again(surveyor, docs):
    surveyor.crawl(docs.url(), exclude=[docs.url("/a")])
    assert found(surveyor.path, "zqalpaca") == []
    surveyor.crawl(docs.url())
    assert found(surveyor.path, "zqalpaca") == [docs.url("/a")]


def test_a_page_that_was_gone_before_it_was_withdrawn_is_erased_too(surveyor, docs, other):
    assert found(surveyor.path, "zqalpaca") and copy(other, surveyor.public)
    docs.routes["/a"] = Answer(status=404)
    revisit(surveyor)
    assert not found(surveyor.path, "zqalpaca") and copy(other, surveyor.public)
    withdraw(surveyor, docs, "/a")
    copy(other, surveyor.public)
    assert files_with(surveyor.path, "alpaca") == files_with(other, "alpaca") == []


def test_catching_up_stops_when_its_time_is_out_and_a_search_does_the_rest(surveyor, docs):
    index.remove(own_file(surveyor.path))
    assert not indexing.catch_up(surveyor.survey.files, surveyor.path, seconds=0)
    assert files_with(surveyor.path / "search", "zqalpaca") == []
    assert [site.pages for site in Library(surveyor.path).sites()] == [3]
    assert found(surveyor.path, "zqalpaca") == [docs.url("/a")]
    assert indexing.catch_up(surveyor.survey.files, surveyor.path, seconds=0)


def test_erasing_a_page_rewrites_only_its_shard(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "SHARD_CHARACTERS", 3000)
    index_pages(tmp_path, {str(n): f"# Page\n\n{f'zq{n}yak ' * 30}\n" for n in range(100)})
    with opened(mirror_file(tmp_path, "elsewhere")) as kept:
        before = {page.record.url: page.id for page in kept.pages()}
        with kept.changing():
            assert kept.erase("https://docs.example/40")
        moved = [page for page in kept.pages() if page.id != before[page.record.url]]
        assert files_with(tmp_path, "40yak") == []
    assert 0 < len(moved) < 15
    assert len(found(tmp_path, "page", limit=200)) == 99


def test_old_versions_do_not_pile_up(tmp_path):
    for version in range(20):
        index_pages(tmp_path, {"a": f"# Page\n\nzq{version}yak\n", "b": "# Other\n"})
    assert files_with(tmp_path, "zq3yak") == []
    assert found(tmp_path, "zq19yak") == ["https://docs.example/a"]


def test_the_kept_holders_of_a_text_are_listed_without_indexing_our_own(surveyor, docs):
    (hit,) = hits(surveyor.path, "zqalpaca")
    index_pages(surveyor.path, {"twin": surveyor.text(hit.sha256), "unlike": "# Other\n"})
    index.remove(own_file(surveyor.path))
    held = [(each.url, each.source) for each in Library(surveyor.path).holders([hit.sha256, "0" * 64])]
    assert held == [("https://docs.example/twin", "elsewhere")]
    assert not own_file(surveyor.path).exists()


def test_a_corpus_is_put_only_to_its_uses_and_so_is_its_mirror(surveyor, docs, other):
    copy(other, surveyor.public)
    assert Library(other, use="ai-input").page(docs.url("/a"))
    surveyor.crawl(docs.url(), uses=["search"])
    assert copy(other, surveyor.public)[0].uses == ["search"]
    for data in (surveyor.path, other):
        for_agents = Library(data, use="ai-input")
        assert found(data, "zqalpaca") == [docs.url("/a")]
        assert (for_agents.search("zqalpaca").hits, for_agents.sites(), for_agents.page(docs.url("/a"))) == (
            [],
            [],
            None,
        )


def test_a_corpus_that_is_not_for_search_is_not_indexed(surveyor, docs, other):
    copy(other, surveyor.public)
    surveyor.crawl(docs.url(), uses=["ai-input"])
    copy(other, surveyor.public)
    for data in (surveyor.path, other):
        results = Library(data).search("zqalpaca")
        assert not results.hits and "`uses` leave out search" in results.notes[0]
    with opened(mirror_file(other, str(surveyor.public))) as kept:
        assert kept.db.execute(f"SELECT count(*) FROM words_{kept.shards()[0].id}('zqalpaca')").fetchone() == (0,)
    assert "zqalpaca" in Library(other).page(docs.url("/a")).text


@pytest.mark.parametrize("harm", ["forged", "missing"])
def test_a_mirror_checks_and_keeps_metadata(surveyor, docs, other, tmp_path, harm):
    copy(other, surveyor.public)
    kept = Library(other).page(docs.url("/"))
    file = surveyor.public / "meta" / kept.meta_sha256
    assert kept.meta == file.read_bytes()
    file.write_text("{}") if harm == "forged" else file.unlink()
    with pytest.raises(ProofError, match=file.name):
        copy(tmp_path / "third", surveyor.public)
    index.remove(own_file(surveyor.path))
    assert found(surveyor.path, "welcome") == [docs.url()]


def test_a_mirror_follows_withdrawals_while_a_text_is_lost_at_its_source(surveyor, docs, other):
    copy(other, surveyor.public)
    docs.routes["/b"] = about("zqyak")
    withdraw(surveyor, docs, "/a")
    lost = surveyor.public / "text" / hits(surveyor.path, "zqyak")[0].sha256
    text = lost.read_bytes()
    lost.unlink()
    failed = command("mirror", "--data", other)
    assert (failed.returncode, lost.name in failed.stderr) == (3, True)
    assert files_with(other, "alpaca") == []
    lost.write_bytes(text)
    copy(other, surveyor.public)
    assert found(other, "zqyak") == [docs.url("/b")]


def as_format_1(path, pages):
    """Rewrite a file as release 0b85c39 left it: its notes, and these pages whether or not they are current."""
    with opened(path) as kept:
        notes = [
            note for note in kept.db.execute("SELECT * FROM note") if note[0] in ("source", "ledger", "checkpoint")
        ]
    index.remove(path)
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("CREATE TABLE note (name TEXT PRIMARY KEY, value TEXT)")
        db.execute("CREATE TABLE page (id INTEGER PRIMARY KEY, url, sha256, fetched_at, ledger_index, text)")
        db.executemany("INSERT INTO note VALUES (?, ?)", notes)
        rows = [(url, digest(text.encode()), text) for url, text in pages.items()]
        db.executemany("INSERT INTO page VALUES (NULL, ?, ?, '2027-01-01', 1, ?)", rows)
        db.execute("PRAGMA user_version = 1")


def test_an_old_index_and_an_old_mirror_drop_what_is_no_longer_current(surveyor, docs, other):
    docs.routes["/a"] = Answer(status=404)
    revisit(surveyor)
    assert found(surveyor.path, "zqbison") and copy(other, surveyor.public)
    for path in (own_file(surveyor.path), mirror_file(other, str(surveyor.public))):
        as_format_1(path, {docs.url("/a"): "# Old\n\nzqalpaca\n"})
    assert found(other, "zqalpaca") == [docs.url("/a")]  # a mirror learns otherwise only from its source
    copy(other, surveyor.public)
    for data in (surveyor.path, other):
        assert (found(data, "zqalpaca"), found(data, "zqbison")) == ([], [docs.url("/b")])


@pytest.fixture
def released(tmp_path):
    subprocess.run([sys.executable, "-m", "tarfile", "-e", HERE / "1.tar.xz", tmp_path], check=True)
    return tmp_path / "data"


def test_released_bookmarks_and_mirrors_are_migrated_whole_and_can_be_forgotten(released):
    before = []
    for path in index.kept_files(released):
        with closing(sqlite3.connect(path)) as db:
            before += db.execute("SELECT url, sha256, fetched_at, ledger_index, text FROM page ORDER BY id")
    pages = list(Library(released).pages())
    assert [(*page[:4], page.text) for page in pages] == before != []
    (mirror,) = mirrors.listing(released)
    assert {page.source for page in pages} == {"bookmark", mirror.source} and mirror.size > 0
    word = next(word for word in pages[0].text.replace(",", " ").split() if word.startswith("zq"))
    assert command("read", "--forget", pages[0].url, "--data", released).returncode == 0
    assert files_with(released, word[2:]) == []


def search_read_only(data, *words):
    """Root may write anywhere, unless it gives up its capabilities."""
    subprocess.run(["chmod", "-R", "a-w", data], check=True)
    before = {path: path.read_bytes() for path in data.rglob("*") if path.is_file()}
    powerless = ["setpriv", "--inh-caps=-all", "--bounding-set=-all"] if os.geteuid() == 0 else []
    argv = [*powerless, sys.executable, "-m", "surveyor", "search", *words, "--json", "--data", data]
    done = subprocess.run(argv, capture_output=True, text=True)
    assert {path: path.read_bytes() for path in data.rglob("*") if path.is_file()} == before
    subprocess.run(["chmod", "-R", "u+w", data], check=True)
    assert done.returncode == 0, done.stderr
    return json_lines(done.stdout)


@pytest.mark.parametrize("state", ["current", "behind", "missing"])
def test_search_works_in_a_read_only_folder(surveyor, docs, state):
    index.remove(own_file(surveyor.path))
    if state != "missing":
        indexing.catch_up(surveyor.survey.files, surveyor.path, seconds=None if state == "current" else 0)
    surveyor.survey.table.close()
    assert [hit["url"] for hit in search_read_only(surveyor.path, "zqalpaca")] == [docs.url("/a")]


def test_search_works_in_a_read_only_folder_of_the_released_format(released):
    assert len({hit["source"] for hit in search_read_only(released, "zqalpaca", "zqdingo", "zqeland", "zqferret")}) == 3


def test_a_source_is_searched_through_a_temporary_copy(surveyor, docs):
    library = Library.of_log(log_of(surveyor))
    assert [hit.url for hit in library.search("zqalpaca").hits] == [docs.url("/a")]
    library.close()
    assert not library.data.exists()
