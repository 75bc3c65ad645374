import gzip
import os
import threading
from contextlib import closing

import pytest

from surveyor.errors import ProofError, StoreError, UsageError
from surveyor.ledger.reader import open_log, texts_in_order
from surveyor.tlog.source import HttpSource, open_source
from tests.support.sites import Answer, redirect


def test_one_place_has_one_name_however_it_is_typed(ledger, monkeypatch):
    monkeypatch.chdir(ledger.fill(1).publish().data)
    assert {open_source(text).name for text in (".", " public/ ", str(ledger.data))} == {str(ledger.public.resolve())}
    typed = ("HTTPS://Bucket.example", "https://bucket.example/", "https://bucket.example/index.html#hosts")
    assert {open_source(text).name for text in typed} == {"https://bucket.example"}


@pytest.mark.parametrize("text", ["", "no/such/folder", "s3://bucket", "file:///tmp"])
def test_what_is_no_source_is_bad_usage(text):
    with pytest.raises(UsageError):
        open_source(text)


def test_a_place_without_a_ledger_says_so(tmp_path, bucket):
    for text in (str(tmp_path), bucket(tmp_path).url):
        with closing(open_source(text)) as source, pytest.raises(UsageError, match="no ledger"):
            open_log(source)


def test_a_folder_gives_only_its_own_plain_files_of_bounded_size(tmp_path):
    public = tmp_path / "site"
    public.mkdir()
    (tmp_path / "private").write_text("mine")
    (public / "link").symlink_to(tmp_path / "private")
    (public / "folder").symlink_to(tmp_path)
    os.mkfifo(public / "pipe")
    (public / "long").write_bytes(bytes(11))
    source = open_source(str(public))
    for key in ("link", "folder/private", "pipe", "long"):
        with pytest.raises(ProofError, match=key):
            source.get(key, 10)
    assert (source.get("long", 11), source.get("absent/file", 10)) == (bytes(11), None)


def test_a_bucket_cannot_send_too_much_or_send_us_elsewhere(site, clock):
    elsewhere = site()
    routes = {
        "/long": Answer(bytes(101)),
        "/packed": Answer(gzip.compress(bytes(10_000_000)), headers={"Content-Encoding": "gzip"}),
        "/moved": redirect(elsewhere.url()),
        "/absent": Answer(bytes(300), status=403),
    }
    with closing(HttpSource(site(routes).url(), clock)) as source:
        for key in ("long", "packed"):
            with pytest.raises(ProofError, match="larger"):
                source.get(key, 100)
        with pytest.raises(StoreError, match="Redirects are not followed"):
            source.get("moved", 100)
        assert source.get("absent", 32) is None
    assert elsewhere.seen == []


def test_a_failing_bucket_is_tried_again_and_is_no_broken_proof(site, clock):
    answers = iter([Answer(status=503), None, Answer(b"here")])
    server = site({"/busy": lambda handler: next(answers), "/down": Answer(status=500)})
    with closing(HttpSource(server.url(), clock)) as source:
        assert source.get("busy", 10) == b"here"
        with pytest.raises(StoreError, match="answered 500"):
            source.get("down", 10)


def test_a_long_text_is_not_fetched_before_its_turn(ledger, bucket):
    texts = ["short", "a" * 3_000_000, "b" * 3_000_000]
    digests = [ledger.visit(f"/{n}", text=text) for n, text in enumerate(texts)]
    server, tried = bucket(ledger.publish().public), threading.Event()
    server.before = lambda key: key == f"text/{digests[2]}" and tried.set()
    with closing(open_source(server.url)) as source:
        found = texts_in_order(open_log(source), digests, lambda sha256: sha256)
        assert [next(found)[1].decode() for _ in range(2)] == texts[:2]
        assert tried.wait(30)  # another thread finds out that it is long
        before = server.asked.count(f"text/{digests[2]}")
        assert next(found)[1].decode() == texts[2]
        assert (before, server.asked.count(f"text/{digests[2]}")) == (1, 2)
