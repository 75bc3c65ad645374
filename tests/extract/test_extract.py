"""`surveyor extract`, as a process."""

import gzip
import hashlib
import json
import os
import subprocess
import sys

import pytest


def extract(*arguments, page=b"", **environment):
    command = [sys.executable, "-m", "surveyor", "extract", *map(str, arguments)]
    return subprocess.run(command, input=page, capture_output=True, env=os.environ | environment)


def test_it_prints_the_hashed_bytes_in_any_locale():
    page = "<p>Żółć \u202e</p>".encode("iso-8859-2", "xmlcharrefreplace")
    done = extract("-", "--content-type", "text/html; charset=iso-8859-2", page=page, PYTHONIOENCODING="ascii")
    assert (done.returncode, done.stdout) == (0, "Żółć \u202e\n".encode())


def test_a_page_with_no_text_prints_only_its_reason():
    done = extract("-", page=b"<h1>Not found</h1>")
    assert (done.returncode, done.stdout) == (1, b"")
    assert b"soft_404" in done.stderr


def test_json_has_a_record_for_each_file_whatever_its_size(tmp_path):
    (large := tmp_path / "large.html").write_text("<p>" + "word " * 200_000)
    (empty := tmp_path / "empty.html").touch()
    done = extract("--json", large, empty)
    text = "word " * 199_999 + "word\n"
    assert done.returncode == 0
    first, second = map(json.loads, done.stdout.splitlines())
    assert (first["path"], first["text"]) == (str(large), text)
    assert first["sha256"] == hashlib.sha256(text.encode()).hexdigest()
    assert second == dict.fromkeys(first) | {"path": str(empty), "reason": "empty"}


def test_json_has_the_metadata_and_its_digest():
    record = json.loads(extract("--json", "-", page=b"<html lang=en><h1 id=gas>Gas</h1><p>Costs.").stdout)
    assert (record["meta"]["title"], record["meta"]["lang"]) == ("Gas", "en")
    stored = json.dumps(record["meta"], sort_keys=True, separators=(",", ":"))
    assert record["meta_sha256"] == hashlib.sha256(stored.encode()).hexdigest()


def test_an_unreadable_file_is_named_and_the_others_are_still_read(tmp_path):
    (packed := tmp_path / "page.html.gz").write_bytes(gzip.compress(b"<p>x"))
    done = extract("--json", tmp_path / "absent.html", packed, "-", page=b"<p>x")
    assert (done.returncode, json.loads(done.stdout)["text"]) == (2, "x\n")
    assert b"absent.html: No such file" in done.stderr and b"it is gzip" in done.stderr


def test_several_files_need_json():
    done = extract("a.html", "b.html")
    assert done.returncode == 2 and b"--json" in done.stderr


@pytest.mark.parametrize(
    ("name", "options"), [("notes.md", ()), ("-", ()), ("saved.html", ("--content-type", "text/markdown"))]
)
def test_markdown_is_known_by_its_name_its_type_or_its_start(tmp_path, name, options):
    source = b"# Notes\n\nA page:\n\n```html\n<main><p>Sample</p></main>\n```\n"
    (tmp_path / name).write_bytes(source)
    done = extract(name if name == "-" else tmp_path / name, *options, page=source)
    assert (done.returncode, done.stdout) == (0, source)


def test_a_specification_is_read_and_other_yaml_is_refused(tmp_path):
    assert extract("-", page=b"# Ours\nopenapi: 3.0.0\ninfo: {title: Shop}").stdout == b"# Shop\n"
    (other := tmp_path / "other.yaml").write_text("a: 1")
    done = extract(other)
    assert done.returncode == 1 and b"not an OpenAPI" in done.stderr
