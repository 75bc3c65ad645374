import shutil
import sqlite3
from contextlib import closing

import httpx
import pytest

from surveyor.errors import UsageError
from surveyor.search import index
from surveyor.search.web_page import search_page
from surveyor.site.render import render
from tests.support.corpus import about, files_with, found, hits, index_pages, revisit, withdraw
from tests.support.sites import Answer, robots
from tests.support.surveys import Surveyor, command, json_lines, serving


@pytest.fixture
def docs(site, surveyor):
    docs = site({"/": about("welcome", "/a", "/b"), "/a": about("zqalpaca", title="Herds"), "/b": about("zqbison")})
    surveyor.crawl(docs.url())
    return docs


def test_a_crawl_leaves_its_pages_searchable(surveyor, docs):
    (hit,) = json_lines(command("search", "zqalpaca", "--json", "--data", surveyor.path).stdout)
    assert (hit["url"], hit["source"], hit["title"]) == (docs.url("/a"), "local", "Herds")
    assert "zqalpaca" in hit["snippet"]
    assert "zqalpaca" in surveyor.text(hit["sha256"])
    shown = command("search", "-zqalpaca", "--host", docs.host, "--data", surveyor.path).stdout
    assert all(part in shown for part in (hit["url"], hit["sha256"], "local", hit["snippet"]))


def test_the_command_says_no_when_nothing_is_found_and_refuses_a_missing_folder(surveyor, docs, tmp_path):
    nothing = command("search", '"unheard AND (', "--data", surveyor.path)
    assert (nothing.returncode, nothing.stdout) == (1, "")
    assert command("search", "word", "--data", tmp_path / "none").returncode == 2
    assert not (tmp_path / "none").exists()


def test_only_the_latest_text_is_found_and_a_passing_failure_drops_nothing(surveyor, docs):
    before = hits(surveyor.path, "welcome")[0]
    docs.routes |= {"/a": about("zqllama"), "/b": Answer(status=503)}
    revisit(surveyor)
    assert found(surveyor.path, "zqalpaca") == []
    assert found(surveyor.path, "zqllama") == [docs.url("/a")]
    assert found(surveyor.path, "zqbison") == [docs.url("/b")]
    assert hits(surveyor.path, "welcome")[0].fetched_at > before.fetched_at


def test_every_version_of_a_withdrawn_page_leaves_the_index_and_the_disk(surveyor, docs):
    assert found(surveyor.path, "zqalpaca")
    docs.routes["/a"] = about("xqllama")
    revisit(surveyor)
    assert found(surveyor.path, "xqllama")
    with index.opened(index.own_file(surveyor.path)):  # another connection keeps the write-ahead log in being
        withdraw(surveyor, docs, "/a")
        assert files_with(surveyor.path, "llama") == files_with(surveyor.path, "alpaca") == []
        assert found(surveyor.path, "xqllama") == []
    assert files_with(surveyor.path / "search", "bison")


def test_a_page_that_is_allowed_again_comes_back(surveyor, docs):
    docs.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /a")
    revisit(surveyor)
    assert found(surveyor.path, "zqalpaca") == []
    docs.routes["/robots.txt"] = robots("")
    revisit(surveyor)
    assert found(surveyor.path, "zqalpaca") == [docs.url("/a")]


@pytest.mark.parametrize("harm", ["deleted", "overwritten", "emptied"])
def test_the_index_is_rebuilt_from_the_store(surveyor, docs, harm):
    path, asked = index.own_file(surveyor.path), ["search", "handbook", "--json", "--data", surveyor.path]
    before = command(*asked).stdout
    if harm == "deleted":
        shutil.rmtree(path.parent)
    elif harm == "overwritten":
        path.write_bytes(b"not a database" * 1000)
    else:
        with closing(sqlite3.connect(path)) as db, db:
            db.execute("DELETE FROM page")
        asked.append("--rebuild")
    assert len(json_lines(before)) == 3
    assert command(*asked).stdout == before


def test_a_damaged_text_is_left_out_and_stops_nothing(surveyor, docs):
    (surveyor.public / "text" / hits(surveyor.path, "zqalpaca")[0].sha256).write_text("zqforged")
    shutil.rmtree(surveyor.path / "search")
    surveyor.home.publish()
    assert sorted(found(surveyor.path, "handbook")) == [docs.url(), docs.url("/b")]


def test_the_index_of_another_ledger_is_not_continued(surveyor, docs, site, tmp_path, clock):
    other, elsewhere = Surveyor(tmp_path / "other", clock), site({"/": about("zqcamel")})
    assert found(surveyor.path, "handbook")
    shutil.copytree(surveyor.path / "search", other.path / "search")
    other.crawl(elsewhere.url())
    assert found(other.path, "handbook") == [elsewhere.url()]


def test_a_new_index_version_is_derived_again_and_a_newer_file_is_refused(tmp_path, monkeypatch):
    index_pages(tmp_path, {"a": "# Gas\n"})
    with closing(sqlite3.connect(index.mirror_file(tmp_path, "elsewhere"))) as db:
        db.execute("DROP TABLE words_1")
    monkeypatch.setattr(index, "INDEX_VERSION", index.INDEX_VERSION + 1)
    assert found(tmp_path, "gas") == ["https://docs.example/a"]
    monkeypatch.setattr(index, "FILE_VERSION", 0)
    with pytest.raises(UsageError, match="Upgrade surveyor"):
        found(tmp_path, "gas")


def test_the_search_page_shows_hits_and_keeps_hostile_text_inert(surveyor):
    hostile = "# <script>alert(1)</script>\n\nGas <img src=x onerror=alert(2)> \x1b[31m\n"
    index_pages(
        surveyor.path, {'"><b>': hostile, **{str(n): f"# Page {n}\n\nThe gas, at length.\n" for n in range(12)}}
    )
    with serving(surveyor.public, 0, {"search": search_page(surveyor.path, render)}) as url, httpx.Client() as client:

        def get(**fields):
            return client.get(f"{url}search", params=fields).raise_for_status().text

        (hit,) = hits(surveyor.path, "alert")
        pages = [get(q='gas "<script>'), get(text=hit.sha256), get(q="gas", host='"><b> <script>')]
        assert all(raw not in page for page in pages for raw in ("<script", "<img", "<b>"))
        assert "<mark>Gas</mark>" in pages[0]
        assert hit.sha256 in pages[0]
        assert "onerror=alert(2)&gt;" in pages[1]
        assert "is not a host name" in pages[2]
        assert [get(q="gas", page=number).count("<li>") for number in ("x", "2", "3")] == [10, 3, 0]
        assert "No page of other.example is held" in get(q="gas", host="other.example")
        assert client.get(f"{url}search?q=gas", headers={"Host": "rebound.example"}).status_code == 403
    assert "\x1b" not in command("search", "alert", "--data", surveyor.path).stdout
