import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from importlib.util import find_spec

import pytest

from surveyor.crawler import withdrawal
from surveyor.entries import digest
from surveyor.errors import ProofError, SurveyorError, UsageError
from surveyor.export import shards
from surveyor.export.check import check_export
from surveyor.export.folder import Export
from surveyor.export.manifest import Selection
from surveyor.export.write import export
from surveyor.ledger.reader import open_log
from surveyor.tlog.source import open_source
from tests.export.helpers import contents, edges, edit_manifest, paths, rows
from tests.support.corpus import about, log_of, published, revisit, withdraw
from tests.support.sites import Answer, page
from tests.support.surveys import Surveyor, command, json_lines

FIELDS = [
    "id",
    "text",
    "source",
    "url",
    "date",
    "sha256",
    "recipe",
    "ledger_index",
    "title",
    "lang",
    "license",
    "aliases",
]
either_format = pytest.mark.parametrize("format", ["jsonl", "parquet"])


@pytest.fixture
def docs(site, surveyor):
    routes = {"/": about("welcome", "/twin", "/a", "/b,c"), "/a": about("zqalpaca é合", "/"), "/b,c": about("zqbison")}
    docs = site(routes | {"/twin": routes["/b,c"]})
    surveyor.crawl(docs.url())
    return docs


def text_file(surveyor, word):
    return next(file for file in (surveyor.public / "text").iterdir() if word in file.read_text())


@either_format
def test_an_export_holds_each_latest_text_once(surveyor, docs, out, format):
    docs.routes["/a"] = about("zqllama é合", "/")
    revisit(surveyor)
    (said,) = json_lines(command("export", out, "--format", format, "--data", surveyor.path, "--json").stdout)
    log = log_of(surveyor)
    entries = dict(log.entries())
    assert paths(out) == ["/", "/a", "/b,c"]
    for row in rows(out):
        entry = entries[row["ledger_index"]]
        assert list(row) == FIELDS
        assert row["id"] == row["sha256"] == digest(row["text"].encode()) == entry["sha256"]
        assert (row["url"], row["date"], row["recipe"]) == (entry["url"], entry["fetched_at"], entry["recipe"])
        assert "zqalpaca" not in row["text"]
    assert (docs.url(), docs.url("/b,c")) in edges(out)
    manifest = json.loads((out / "manifest.json").read_bytes())
    assert said["manifest_sha256"] == digest((out / "manifest.json").read_bytes())
    assert "{origin}\n{size}\n{root}\n".format(**manifest["checkpoint"]).encode() in log.checkpoint.note
    listed = {name: file["sha256"] for name, file in manifest["files"].items()}
    assert listed == {str(name): digest(data) for name, data in contents(out).items() if name.suffix != ".json"}
    assert check_export(log, out).manifest.pages == 3


@either_format
def test_the_same_checkpoint_gives_the_same_bytes_later_and_elsewhere(surveyor, docs, out, tmp_path, format):
    size = export(log_of(surveyor), out, format).checkpoint.size
    docs.routes["/a"] = about("zqllama", "/new")
    revisit(surveyor)
    (tmp_path / "again").mkdir()
    with published(surveyor) as bucket:
        command("export", ".", "--from", bucket.url(), "--at", size, "--format", format, cwd=tmp_path / "again")
    assert contents(tmp_path / "again") == contents(out)


def test_pages_withdrawn_since_are_left_out_and_listed(surveyor, docs, out, tmp_path):
    size = export(log_of(surveyor), tmp_path / "before").checkpoint.size
    withdraw(surveyor, docs, "/a")
    withdraw(surveyor, docs, "/b,c")
    log = log_of(surveyor)
    manifest = export(log, out, size=size)
    assert paths(out) == ["/", "/twin"]
    assert edges(out) == [(docs.url(), docs.url("/twin"))]
    assert [page.url for page in manifest.withdrawn_since] == [docs.url("/a"), docs.url("/b,c")]
    assert check_export(log, out).withdrawn_later == []
    assert check_export(log, tmp_path / "before").withdrawn_later == [docs.url("/a"), docs.url("/b,c")]
    assert export(log, tmp_path / "latest").withdrawn_since == []
    assert paths(tmp_path / "latest") == ["/", "/twin"]


def test_a_withdrawal_during_the_export_is_followed(surveyor, docs, out):
    log = log_of(surveyor)
    withdraw(surveyor, docs, "/a")
    manifest = export(log, out)
    assert (manifest.checkpoint.size, [page.url for page in manifest.withdrawn_since]) == (log.size, [docs.url("/a")])
    assert paths(out) == ["/", "/b,c"]


@either_format
def test_rows_are_split_into_shards(surveyor, docs, out, format):
    export(log_of(surveyor), out, format, shard_characters=1)
    assert len(list((out / "data").iterdir())) == len(rows(out)) == 3
    assert check_export(log_of(surveyor), out).manifest.pages == 3


def test_links_too_many_for_an_entry_are_in_the_graph(surveyor, site, out):
    docs = site({"/": page(*(f"/{'x' * 900}{n}" for n in range(90)))})
    surveyor.crawl(docs.url(), pages=1, limits={"links_per_page": 90})
    assert any("links_sha256" in entry for _, entry in log_of(surveyor).entries())
    assert export(log_of(surveyor), out, selection=Selection(all=True)).links == len(edges(out)) == 90


def test_links_that_wider_settings_follow_are_in_the_graph(surveyor, site, out):
    docs = site({"/": page("/a", "/b", "/c")})
    surveyor.crawl(docs.url(), limits={"links_per_page": 1})
    surveyor.crawl(docs.url(), limits={"links_per_page": 3})
    export(log_of(surveyor), out)
    assert sorted(edges(out)) == [(docs.url(), docs.url(path)) for path in ("/a", "/b", "/c")]


@pytest.mark.parametrize("harm", [lambda file: file.write_text("forged"), lambda file: file.unlink()])
def test_a_bad_text_fails_the_export_and_leaves_nothing(surveyor, docs, out, harm):
    harm(text_file(surveyor, "zqbison"))
    assert command("export", out, "--data", surveyor.path).returncode == 3
    assert list(out.parent.iterdir()) == []


def test_a_killed_export_does_not_look_whole_and_is_cleared_by_the_next(surveyor, docs, out):
    asked, killed = threading.Event(), threading.Event()
    with published(surveyor) as bucket:
        key = f"/text/{text_file(surveyor, 'zqbison').name}"
        bucket.routes[key] = lambda _: (asked.set(), killed.wait(30), Answer(status=400))[-1]
        with subprocess.Popen([sys.executable, "-m", "surveyor", "export", out, "--from", bucket.url()]) as process:
            assert asked.wait(30)
            with pytest.raises(UsageError, match="under way"):
                export(log_of(surveyor), out)
            os.kill(process.pid, signal.SIGKILL)
        killed.set()
    assert not out.exists()
    export(log_of(surveyor), out)
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize("first", ["search", "export"])
def test_a_withdrawal_that_a_killed_crawl_did_not_publish_still_counts(surveyor, docs, out, first):
    withdrawal.withdraw(surveyor.survey, docs.url("/a"))
    if first == "search":
        assert command("search", "zqalpaca", "--data", surveyor.path).returncode == 1
    assert command("export", out, "--data", surveyor.path).returncode == 0
    assert "/" in paths(out) and "/a" not in paths(out)


def test_bad_requests_are_refused_and_nothing_is_overwritten(surveyor, docs, out):
    log = log_of(surveyor)
    assert "outlast withdrawals" in command("export", surveyor.public / "copy", "--data", surveyor.path).stderr
    with pytest.raises(UsageError, match="has only"):
        export(log, out, size=log.size + 1)
    with pytest.raises(SurveyorError, match="nothing to export"):
        export(log, out, size=1)
    (out.parent / "notes").write_text("mine")
    with pytest.raises(UsageError, match="not empty"):
        export(log, out.parent)
    assert list(contents(out.parent).values()) == [b"mine"]


def forge_rows(change, also=lambda manifest, gone: None):
    """As a careful forger would, who mends the manifest too."""

    def forge(out):
        opened = Export(out)
        honest, (shard,) = list(opened.rows()), (out / "data").iterdir()
        shards.write(shard, opened.manifest.format, opened.manifest.columns, forged := change(honest))
        edit_manifest(out, lambda manifest: (manifest.update(pages=len(forged)), also(manifest, honest[0])))

    return forge


def forge_file(name):
    def forge(out):
        (out / name).write_bytes((out / name).read_bytes() + b"a,b,1\n")
        edit_manifest(out, lambda manifest: None)

    return forge


def claim_withdrawn(manifest, row):
    manifest["withdrawn_since"] = [{"url": row.url, "sha256": row.sha256, "ledger_index": row.ledger_index}]


def reworded(row):
    return row._replace(text="x", sha256=digest(b"x"), id=digest(b"x"))


FORGERIES = {
    "lacks": forge_rows(lambda rows: rows[:-1]),
    "a page too many": forge_rows(lambda rows: [*rows, reworded(rows[0])]),
    "has the id": forge_rows(lambda rows: [reworded(rows[0]), *rows[1:]]),
    "does not match its digest$": forge_rows(lambda rows: [rows[0]._replace(text="x"), *rows[1:]]),
    "has the date": forge_rows(lambda rows: [rows[0]._replace(date="2020"), *rows[1:]]),
    "as withdrawn, which it was not": forge_rows(lambda rows: rows[1:], claim_withdrawn),
    "link graph": forge_file("links.csv"),
    "not the card": forge_file("README.md"),
    "not a shard": lambda out: forge_file(next((out / "data").iterdir()).relative_to(out))(out),
    "never had": lambda out: edit_manifest(out, lambda manifest: manifest["checkpoint"].update(size=3)),
    "has only": lambda out: edit_manifest(out, lambda manifest: manifest["checkpoint"].update(size=99)),
    "not the manifest of this": lambda out: edit_manifest(out, lambda manifest: manifest.update(links=0)),
    "does not list the files": lambda out: edit_manifest(out, lambda m: m["files"].update({"data/../links.csv": 0})),
    "not in the manifest": lambda out: (out / "data/part-99999.jsonl.gz").touch(),
    "digest in the manifest": lambda out: (out / "links.csv").write_text("from_url\n"),
    "links.csv is missing": lambda out: (out / "links.csv").unlink(),
    "not a whole export": lambda out: (out / "manifest.json").unlink(),
    "not the manifest of an export": lambda out: (out / "manifest.json").write_text("[]"),
}


@either_format
def test_an_audit_names_anything_added_changed_or_missing(surveyor, docs, tmp_path, format):
    log = log_of(surveyor)
    for number, (complaint, forge) in enumerate(FORGERIES.items()):
        export(log, out := tmp_path / str(number), format)
        forge(out)
        with pytest.raises(ProofError, match=complaint):
            check_export(log, out)


def test_the_audit_command_checks_an_export(surveyor, docs, out):
    export(log_of(surveyor), out)
    withdraw(surveyor, docs, "/a")
    sound = command("audit", surveyor.public, "--export", out, "--json")
    assert (sound.returncode, json_lines(sound.stdout)[-1]["withdrawn_later"]) == (0, [docs.url("/a")])
    FORGERIES["lacks"](out)
    broken = command("audit", surveyor.public, "--export", out)
    assert (broken.returncode, f"lacks {docs.url('/b,c')}" in broken.stdout) == (3, True)


def test_an_export_of_another_ledger_fails_the_audit(surveyor, docs, out, tmp_path, clock):
    export(log_of(surveyor), out)
    Surveyor(tmp_path / "other", clock).crawl(docs.url())
    with pytest.raises(ProofError, match="another ledger"):
        check_export(open_log(open_source(str(tmp_path / "other"))), out)


def test_a_restored_backup_exports_nothing_until_it_has_taken_up_later_withdrawals(surveyor, docs, out, tmp_path):
    surveyor.survey.table.flush()
    backup = shutil.copytree(surveyor.path, tmp_path / "backup")
    withdraw(surveyor, docs, "/a")
    refused = command("export", out, "--data", backup)
    assert (refused.returncode, out.exists()) == (3, False) and "surveyor recover" in refused.stderr
    assert command("recover", "--from", surveyor.public, "--data", backup).returncode == 0
    assert command("export", out, "--data", backup).returncode == 0
    assert paths(out) == ["/", "/b,c"]


def test_two_sources_or_a_file_as_out_are_named_as_such(surveyor, docs, out):
    assert "not both" in command("export", out, "--from", surveyor.public, "--data", surveyor.path).stderr
    assert "is a file" in command("export", surveyor.path / "survey.db", "--data", surveyor.path).stderr


@pytest.mark.skipif(find_spec("torch") is not None, reason="the train extra is installed")
def test_without_the_extra_train_says_how_to_get_it(out, tmp_path):
    refused = command("train", out, tmp_path / "model")
    assert refused.returncode == 2 and "pip install" in refused.stderr and "torch>=" in refused.stderr
