import json
import shutil
import subprocess
import sys

import pytest

from surveyor.crawler.fetch_once import OneOffFetcher
from surveyor.crawler.survey import Survey
from surveyor.errors import StoreError, UsageError
from surveyor.http.client import HttpClient
from surveyor.ledger.publisher import publish_ledger_here
from surveyor.ledger.reader import OwnLog
from surveyor.site import journal
from surveyor.site.publisher import publish_site
from tests.support.sites import Answer, page, redirect, robots


class Watched:
    """The real files, with `before` and `after` called around each write."""

    def __init__(self, files, before=lambda key: None, after=lambda key: None):
        self.root, self.get, self.keys, self.written = files.root, files.get, files.keys, []

        def watched(write):
            def call(key, *arguments):
                before(key)
                write(key, *arguments)
                self.written.append(key)
                after(key)

            return call

        self.put, self.swap, self.delete = map(watched, (files.put, files.swap, files.delete))


def publish(surveyor, **hooks):
    """Gives the keys written."""
    files = Watched(surveyor.survey.files, **hooks)
    publish_site(Survey(surveyor.survey.table, files, surveyor.clock))
    return files.written


def site_files(surveyor):
    files = surveyor.survey.files
    return {key: files.get(key) for key in files.keys("") if key.startswith("site/") or "/" not in key}


def journalled(surveyor):
    """The entries in the journals, read as a browser reads them."""
    files, entries = surveyor.survey.files, []
    head = json.loads(files.get("site/head.json"))
    for name, kept in head["journals"].items():
        if "/" not in name:  # not a host's
            continue
        chunks = (
            files.get(f"{head['folder']}/{name}-{n}.jsonl") for n in range(-(-kept["filed"] // journal.CHUNK_ROWS))
        )
        filed = [json.loads(line) for chunk in chunks for line in chunk.splitlines()][: kept["filed"]]
        entries += [(row[0], row[2]) for row in filed + kept["rows"]]
    return sorted(entries)


def logged(surveyor):
    return [(n, entry["url"]) for n, entry in OwnLog(surveyor.survey.files).entries() if "url" in entry]


@pytest.fixture
def wide(surveyor, site):
    """A survey of sites of `pages` pages each, in which only the ledger is published."""

    def apply_settings(hosts, pages):
        sites = [site({"/": page(*(f"/{n}" for n in range(1, pages))), "/3": Answer(status=404)}) for _ in range(hosts)]
        surveyor.home.publish = lambda: publish_ledger_here(surveyor.survey, surveyor.path)
        surveyor.apply_settings(
            *(each.url() for each in sites), limits={"links_per_page": pages, "cooldown_seconds": 0}
        )

    return apply_settings


@pytest.fixture
def small_files(monkeypatch):
    for name, value in (("CHUNK_ROWS", 8), ("_HEAD_ROWS", 2), ("_HEAD_ROWS_PER_JOURNAL", 1)):
        monkeypatch.setattr(journal, name, value)


def test_nothing_is_written_when_nothing_has_changed(surveyor, site, clock):
    surveyor.crawl(site({"/": page("/a"), "/robots.txt": robots("User-agent: *\nDisallow: /b")}).url())
    clock.pass_days(3)
    assert publish(surveyor) == []


def test_a_tick_writes_the_head_and_the_feed_and_now_and_then_a_chunk(surveyor, wide):
    wide(hosts=4, pages=70)
    publish(surveyor)
    ticks = []
    while surveyor.crawl(pages=6):
        ticks.append(publish(surveyor))
    assert max(map(len, ticks)) == 3
    assert sum(map(len, ticks)) < 2.2 * len(ticks)
    assert journalled(surveyor) == logged(surveyor)


def test_new_settings_rewrite_the_manual_and_no_asset(surveyor):
    surveyor.apply_settings("http://localhost/")
    publish(surveyor)
    surveyor.apply_settings("http://localhost/", limits={"max_depth": 2})
    assert publish(surveyor) == ["manual.html", "manual"]


@pytest.mark.parametrize("hook", ["before", "after"])
def test_a_publisher_may_die_at_any_write(surveyor, wide, small_files, hook, tmp_path):
    wide(hosts=2, pages=20)
    surveyor.crawl(pages=11)
    publish(surveyor)
    surveyor.apply_settings(*surveyor.survey.settings.seeds, limits={"links_per_page": 20, "max_depth": 2})
    surveyor.crawl()
    start = site_files(surveyor)
    writes = publish(surveyor)
    whole = site_files(surveyor)
    assert len(writes) > 5
    for fatal in writes:
        for key in writes:
            (surveyor.public / key).write_bytes(start[key]) if key in start else (surveyor.public / key).unlink()

        def die(key, fatal=fatal):
            if key == fatal:
                raise StoreError("died")

        with pytest.raises(StoreError):
            publish(surveyor, **{hook: die})
        visible = journalled(surveyor)
        assert visible == logged(surveyor)[: len(visible)]
        publish(surveyor)
        assert site_files(surveyor) == whole


@pytest.mark.parametrize("overtaken_at", range(4))
def test_a_publisher_that_is_overtaken_undoes_nothing(surveyor, wide, small_files, overtaken_at):
    wide(hosts=2, pages=20)
    publish(surveyor)
    surveyor.crawl(pages=22)
    writes = []

    def overtake(key):
        writes.append(key)
        if len(writes) == overtaken_at + 1:
            surveyor.crawl()
            publish(surveyor)

    publish(surveyor, before=overtake)
    assert len(logged(surveyor)) == 42
    assert journalled(surveyor) == logged(surveyor)


@pytest.mark.parametrize("lost", ["site/head.json", "site/journals"])
def test_what_is_lost_is_made_again_from_the_ledger(surveyor, wide, small_files, lost):
    wide(hosts=1, pages=30)
    surveyor.crawl(pages=12)
    publish(surveyor)
    path = surveyor.public / lost
    shutil.rmtree(path) if path.is_dir() else path.write_text('{"size": 3, "jour')
    surveyor.crawl()
    publish(surveyor)
    assert journalled(surveyor) == logged(surveyor)


def test_a_page_that_comes_back_is_added_though_another_once_moved_to_it(surveyor, site, clock, head):
    text = page(text="This chapter says the same at either of its addresses.")
    docs = site({"/": page("/old"), "/old": text})
    surveyor.crawl(docs.url())
    for routes in ({"/old": redirect("/mid"), "/mid": redirect("/new"), "/new": text}, {"/new": Answer(status=404)}):
        docs.routes |= routes
        clock.pass_days(15)
        surveyor.crawl()
    docs.routes["/new"] = text
    clock.pass_days(1)
    surveyor.crawl()
    rows = sorted(row for name in ("added", "altered") for row in head()["journals"][name]["rows"])
    found = [(row[2], row[4].removeprefix(docs.origin)) for row in rows[2:]]
    assert found == [("moved", "/old"), ("gone", "/new"), ("added", "/new")]


def test_a_head_from_a_later_release_is_left_alone(surveyor):
    surveyor.survey.files.put("site/head.json", b'{"v": 4}')
    with pytest.raises(UsageError, match="Upgrade"):
        publish(surveyor)
    assert surveyor.survey.files.get("site/head.json") == b'{"v": 4}'


def test_the_site_holds_no_text_and_the_plate_falls_back_after_a_withdrawal(surveyor, site, clock, head):
    docs = site({"/": page("/later"), "/later": page(title="Heliotrope", text="Mirrors flash between the hilltops.")})
    surveyor.crawl(docs.url())
    assert json.loads(head()["plate"])["url"] == docs.url("/later")
    assert not any(b"Heliotrope" in body or b"hilltops" in body for body in site_files(surveyor).values())
    docs.routes["/robots.txt"] = robots("User-agent: *\nDisallow: /later")
    clock.pass_days(2)
    surveyor.crawl()
    assert json.loads(head()["plate"])["url"] == docs.url()
    (origin,) = head()["hosts"][0]["origins"]
    rules = json.loads(surveyor.survey.files.get(origin["rules"]))["rules"]
    assert [(rule["place"], rule["text"]) for rule in rules] == [("Line 2", "Disallow: /later")]


def test_a_private_reading_leaves_no_trace(surveyor, site, clock):
    docs, elsewhere = site(), site({"/robots.txt": robots("User-agent: *\nDisallow: /diary")})
    surveyor.crawl(docs.url(), private_hosts=[elsewhere.host])
    before, client = site_files(surveyor), HttpClient(clock)
    for url in (elsewhere.url("/private"), docs.url("/private")):
        assert OneOffFetcher(surveyor.survey, client, print).retrieve(url).verdict.text
    client.close()
    surveyor.home.publish()
    assert site_files(surveyor) == before


def test_an_ordinary_tick_does_not_import_jinja(surveyor, site):
    surveyor.crawl(site().url())
    (surveyor.public / "site/head.json").unlink()
    script = """if True:
        import pathlib, sys
        from surveyor.clock import SystemClock
        from surveyor.site.publisher import publish_site
        from surveyor.store.folder import DataFolder
        from surveyor.crawler.survey import Survey
        folder = DataFolder(pathlib.Path(sys.argv[1]))
        publish_site(Survey(folder.table, folder.files, SystemClock()))
        print("jinja2" in sys.modules)"""
    assert subprocess.check_output([sys.executable, "-c", script, surveyor.path], text=True) == "False\n"
    assert (surveyor.public / "site/head.json").is_file()


def test_many_hosts_are_described_alike_in_batches_and_through_another_map(surveyor, wide, monkeypatch):
    wide(hosts=5, pages=5)
    surveyor.crawl(pages=12)
    publish(surveyor)
    whole, calls = site_files(surveyor), []

    def each(function, items):
        calls.append(len(items))
        return map(function, items)

    monkeypatch.setattr("surveyor.site.publisher._HOSTS_AT_ONCE", 2)
    monkeypatch.setattr("surveyor.site.publisher._FEW_HOSTS", 1)
    publish_site(Survey(surveyor.survey.table, surveyor.survey.files, surveyor.clock), each)
    assert (site_files(surveyor), calls) == (whole, [2, 2, 2, 2, 1, 1])
