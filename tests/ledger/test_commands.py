"""The history commands and the Python API, on real crawls."""

import json
import os
import pty
import re
import shutil
import ssl
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import trustme

import surveyor as api
from surveyor.clock import rfc3339
from surveyor.entries import digest
from tests.formats.freeze import unpack
from tests.support.sites import Answer, html, page, redirect
from tests.support.surveys import command, json_lines

ROOT = Path(__file__).resolve().parents[2]


def specification(fee):
    rules = (f'<h2 id="r{n}">Rule {n}</h2><p>Opcode {n} costs {fee if n == 1700 else n} gas.</p>' for n in range(2000))
    nested = '<h2 id="fee-market">Gas &amp; Fees</h2><p>Intro.</p><h3 id="größe">Size</h3><p>Sub.</p><h2>End</h2>'
    return Answer(f"<!doctype html><title>Spec</title><main><h1>Spec</h1>{nested}{''.join(rules)}</main>")


@pytest.fixture
def server(surveyor, site, clock):
    """Read twice. In between, at `server.between`, one number changed, one page moved and one was deleted."""
    guide = page(text="A guide to staking, which stays the same wherever it lives.")
    made = site({"/": page("/spec", "/old", "/deleted", "/same"), "/spec": specification(21000), "/old": guide})
    surveyor.crawl(made.url())
    clock.pass_days(5)
    made.between = rfc3339(clock.now())[:10]
    clock.pass_days(10)
    made.routes |= {"/spec": specification(21001), "/old": redirect("/new"), "/new": guide}
    made.routes["/deleted"] = Answer(status=404)
    surveyor.crawl()
    made.seen.clear()
    return made


def edited(text):
    return [line for line in text.splitlines() if re.match(r"[-+](?![-+]{2} )", line)]


def test_the_commands_report_one_number_one_move_and_one_deletion(surveyor, server, bucket):
    for where in (("--data", surveyor.path), ("--from", bucket(surveyor.public).url)):
        changes = json_lines(command("changes", "--since", server.between, "--json", *where).stdout)
        assert {(change["url"], change["change"], change["moved_to"]) for change in changes} == {
            (server.url("/spec"), "changed", None),
            (server.url("/old"), "moved", server.url("/new")),
            (server.url("/deleted"), "gone", None),
        }
        assert all(change["previous_read_at"] < server.between < change["seen_at"] for change in changes)
        diff = command("diff", server.url("/spec"), *where)
        assert edited(diff.stdout) == ["-Opcode 1700 costs 21000 gas.", "+Opcode 1700 costs 21001 gas."]
        assert len(diff.stdout.splitlines()) == 11
    assert len(command("changes", "--since", server.between, *where).stdout.splitlines()) == 3
    then = command("show", server.url("/spec#r1700"), "--at", server.between, *where)
    assert then.stdout == "## Rule 1700\n\nOpcode 1700 costs 21000 gas.\n" and "it had changed" in then.stderr
    gone = command("show", server.url("/deleted"), *where)
    assert (gone.returncode, gone.stdout) == (1, "") and "was gone at" in gone.stderr
    moved = command("diff", server.url("/new"), *where)
    assert (moved.returncode, moved.stdout) == (0, "")
    for place in (where, ("--data", surveyor.path)):
        visits = json_lines(command("log", server.url("/new"), "--json", *place).stdout)
        assert [visit["outcome"] for visit in visits] == ["read", "redirect", "read"]
        assert len(command("log", "--since", server.between, *place).stdout.splitlines()) == 6
    assert server.seen == []


def test_the_api_reports_the_same(surveyor, server):
    for corpus in (api.open_data(surveyor.path), api.open_source(surveyor.public)):
        with corpus:
            changes = {change.url: change.change for change in corpus.changes(server.between)}
            assert changes == {
                server.url("/spec"): "changed",
                server.url("/old"): "moved",
                server.url("/deleted"): "gone",
            }
            diff = corpus.diff(server.url("/spec"))
            assert edited(diff.text) == ["-Opcode 1700 costs 21000 gas.", "+Opcode 1700 costs 21001 gas."]
            assert corpus.show(server.url("/new"), at=server.between).url == server.url("/old")
            assert [each.url for each in corpus.pages()] == [
                server.url(path) for path in ("/", "/new", "/same", "/spec")
            ]
            assert corpus.search("staking guide").hits[0].url == server.url("/new")
            assert [(each.origin, each.pages) for each in corpus.sites()] == [(server.origin, 4)]
            key = (surveyor.public / "ledger/key").read_text()
            assert api.verify_receipt(corpus.receipt(server.url("/spec"), server.between), key).text == diff.old.text
    assert server.seen == []


def test_show_gives_the_exact_text_or_a_section_with_its_subsections(surveyor, server):
    corpus, url = api.open_data(surveyor.path), server.url("/spec")
    printed = command("show", url.removeprefix("http://"), "--data", surveyor.path).stdout
    assert digest(printed.encode()) == corpus.show(url).sha256 == api.extract_page(server.routes["/spec"].body).sha256
    for anchor in ("fee-market", "gas-fees", "Gas & Fees", "fee-market:~:text=Intro"):
        assert corpus.show(f"{url}#{anchor}").text == "## Gas & Fees\n\nIntro.\n\n### Size\n\nSub.\n"
    section = json.loads(command("show", f"{url}#gr%C3%B6%C3%9Fe", "--json", "--data", surveyor.path).stdout)
    assert (section["section"], section["anchor"], section["text"]) == ("Size", "größe", "### Size\n\nSub.\n")
    with pytest.raises(api.SurveyorError, match="Try #fee-market"):
        corpus.show(f"{url}#fee-markets")


def test_a_terminal_gets_the_changed_words_marked(surveyor, server):
    ours, theirs = pty.openpty()
    argv = [sys.executable, "-m", "surveyor", "diff", server.url("/spec"), "--data", surveyor.path]
    subprocess.run(argv, stdout=theirs, check=True, env=os.environ | {"NO_COLOR": ""})
    os.close(theirs)
    shown = b""
    with suppress(OSError):  # the end of a terminal's output
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    assert re.findall(rb"\x1b\[7m(.*?)\x1b\[27m", shown) == [b"21000", b"21001"]


def test_reading_needs_no_right_to_write(surveyor, server):
    as_root = ["setpriv", "--inh-caps=-all", "--bounding-set=-all"] * (os.geteuid() == 0)
    if as_root and not shutil.which("setpriv"):
        pytest.skip("root needs setpriv to give up its right to write")
    surveyor.survey.table.close()
    subprocess.run(["chmod", "-R", "a-w", surveyor.path], check=True)
    try:
        assert subprocess.run([*as_root, "touch", surveyor.path / "probe"], capture_output=True).returncode
        for name in ("show", "diff", "receipt", "log", "changes", "verify"):
            url = [server.url("/spec")] * (name != "changes")
            argv = [*as_root, sys.executable, "-m", "surveyor", name, *url, "--data", surveyor.path]
            done = subprocess.run(argv, capture_output=True, text=True)
            assert done.returncode == 0 and done.stdout, (name, done.stdout, done.stderr)
    finally:
        subprocess.run(["chmod", "-R", "u+w", surveyor.path], check=True)


def test_text_that_is_not_meant_for_a_use_is_not_given_out_for_it(surveyor, site, ledger):
    url = site().url()
    surveyor.crawl(url)
    assert api.open_data(surveyor.path, use="ai-input").show(url).url == url
    surveyor.apply_settings(url, uses=["search"])
    for size in (1, 600):
        ledger.fill(size).publish()
        corpus = api.open_data(surveyor.path, use="ai-input")
        with pytest.raises(api.NoText, match="only for search"):
            corpus.show(url)
        assert list(corpus.pages()) == [] and api.open_data(surveyor.path, use="search").show(url).url == url


def test_a_folder_of_the_first_release_gives_its_history(tmp_path):
    corpus = api.open_data(unpack(1, tmp_path))
    changes = {change.url.rpartition("/")[2]: change for change in corpus.changes()}
    assert (changes["changed"].change, changes["withdrawn"].change) == ("changed", "withdrawn")
    url, key = changes["changed"].url, (tmp_path / "data/public/ledger/key").read_text()
    assert api.verify_receipt(corpus.receipt(url), key).text == corpus.diff(url).new.text != corpus.diff(url).old.text
    kept = [each for each in corpus.pages() if each.source != "local"]
    assert len({each.source for each in kept}) == 2 and all(corpus.show(each.url).text == each.text for each in kept)


def test_the_example_in_the_manual_runs(surveyor, server, tmp_path):
    example = (ROOT / "docs/api.md").read_text().split("```python")[1].split("```")[0]
    (tmp_path / "surveyor-data").symlink_to(surveyor.path)
    done = subprocess.run([sys.executable, "-c", example], cwd=tmp_path, capture_output=True, text=True)
    assert all(part in done.stdout for part in ("A guide to staking", " characters", "# Fees\n")), done.stderr


def test_importing_the_package_loads_none_of_the_api():
    code = "import sys, surveyor; assert 'surveyor.api' not in sys.modules; from surveyor import *"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_page_without_text_gives_its_reason():
    assert api.extract_page(b"<html></html>").reason == "empty"
    assert api.extract_page(html(title="Größe").encode("latin-1"), "text/html; charset=latin-1").meta.title == "Größe"


@pytest.fixture
def https(site, tmp_path):
    """Makes sites with certificates from an authority of our own. `https.env` trusts it, as a user's would."""
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")

    def make(routes, name="127.0.0.1"):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(name).configure_cert(context)
        return site(routes, address="127.0.0.1", tls=context)

    make.env = os.environ | {"SSL_CERT_FILE": str(tmp_path / "authority.pem")}
    return make


def test_crawl_read_mirror_and_verify_work_over_https(https, tmp_path):
    server = https({"/": page("/a"), "/a": page(text="Validators take turns to propose the blocks.")})
    theirs, mine = tmp_path / "theirs", tmp_path / "mine"

    def run(*arguments):
        done = command(*arguments, env=https.env)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("crawl", server.url(), "--cooldown", 0, "--data", theirs)
    run("verify", server.url("/a"), "--data", theirs)
    files = (path for path in (theirs / "public").rglob("*") if path.is_file())
    routes = {f"/{path.relative_to(theirs / 'public')}": Answer(path.read_bytes()) for path in files}
    bucket = https(routes)
    run("mirror", bucket.url(), "--data", mine)
    run("read", server.url("/bookmark"), "--cooldown", 0, "--data", mine)
    assert run("show", server.url("/a"), "--data", mine) == run("show", server.url("/a"), "--from", bucket.url())
    sources = {each.url: each.source for each in api.open_data(mine).pages()}
    assert sources == {
        server.url(): bucket.origin,
        server.url("/a"): bucket.origin,
        server.url("/bookmark"): "bookmark",
    }
    with pytest.raises(api.NoText):
        api.open_data(mine, bookmarks=False).show(server.url("/bookmark"))


@pytest.mark.parametrize("fault", ["unknown authority", "another name"])
def test_a_certificate_that_does_not_hold_gets_no_request(https, tmp_path, fault):
    server = https({}, "127.0.0.1" if fault == "unknown authority" else "other.example")
    env = os.environ if fault == "unknown authority" else https.env
    for name, *options in (("crawl", "--cooldown", 0), ("read", "--cooldown", 0), ("mirror",)):
        done = command(name, server.url(), *options, "--data", tmp_path / name, env=env)
        assert done.returncode == 1 and "certificate" in done.stdout + done.stderr, (name, done.stderr)
    assert server.seen == []


@pytest.mark.parametrize("entry", [{"v": 3, "type": "weather"}, {"v": 9, "type": "weather", "url": 5, "at": None}])
def test_an_entry_of_an_unknown_type_is_hashed_and_passed_over(surveyor, site, clock, tmp_path, entry):
    host = site()
    surveyor.crawl(host.url("/a"))
    surveyor.survey.atomically(lambda txn: txn.log(entry, "weather"))
    surveyor.crawl(host.url("/a"), host.url("/b"))
    audit = command("audit", surveyor.path)
    assert audit.returncode == 0 and "1 entry of an unknown type could be hashed, but not judged" in audit.stdout
    readers = [("changes", "--since", "2020-01-01"), ("log",), ("search", "blocks"), ("show", host.url("/a"))]
    for arguments in [*readers, ("export", tmp_path / "out", "--include", "*/a")]:
        assert command(*arguments, "--data", surveyor.path).returncode == 0
    assert command("mirror", surveyor.public, "--data", tmp_path / "other").returncode == 0
