"""`format-1.tar.xz` holds a public folder and two exports of it, all written by the first release.

`/moved` had become a redirect and `/deleted` a 404 by the exports' checkpoint. `/refused` was withdrawn between that
checkpoint and the exports, and `/later` after them.
"""

from pathlib import Path

import pytest

from surveyor.errors import ProofError
from surveyor.export import shards
from surveyor.export.check import check_export
from surveyor.export.folder import Export
from surveyor.ledger.reader import open_log
from surveyor.tlog.source import open_source
from tests.export.helpers import edit_manifest, path_of, paths, rows
from tests.formats.freeze import unpack
from tests.support.surveys import command, json_lines

pytestmark = pytest.mark.parametrize("format", ["jsonl", "parquet"])


@pytest.fixture
def old(tmp_path):
    unpack("format-1", tmp_path, Path(__file__).parent)
    return tmp_path


def test_it_passes_the_audit_under_its_own_rule_and_can_be_trained_on(old, format):
    audit = command("audit", old / "public", "--export", old / format, "--json")
    assert audit.returncode == 0
    assert list(map(path_of, json_lines(audit.stdout)[-1]["withdrawn_later"])) == ["/later"]
    (opened := Export(old / format)).require_use("ai-train")
    held = sorted(path_of(page.url) for page in opened.pages())
    assert held == ["/", "/deleted", "/kept", "/later", "/moved", "/target"]


def test_it_fails_the_audit_without_one_of_its_rows(old, format):
    opened, (shard,) = Export(old / format), (old / format / "data").iterdir()
    shards.write(shard, format, opened.manifest.columns, list(opened.rows())[:-1])
    edit_manifest(old / format, lambda manifest: manifest.update(pages=5))
    with pytest.raises(ProofError, match="lacks"):
        check_export(open_log(open_source(str(old / "public"))), old / format)


def test_a_new_export_of_the_same_ledger_holds_the_current_pages(old, out, format):
    assert command("export", out, "--from", old / "public", "--format", format).returncode == 0
    assert paths(out) == ["/", "/kept", "/target"]
    described = {path_of(row["url"]): (row["title"], row["lang"], *map(path_of, row["aliases"])) for row in rows(out)}
    assert described["/kept"] == ("Handbook", None, "/twin") and described["/target"] == ("Handbook", None, "/moved")
    assert command("audit", old / "public", "--export", out).returncode == 0
