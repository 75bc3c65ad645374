"""`format-2.tar.xz` holds a public folder and four exports of it, all written by release 2.0.0.

It has two versions of a page, and a page that wrongly names another as canonical. Format 3 chooses otherwise for both.
"""

from pathlib import Path

import pytest

from tests.formats.freeze import unpack
from tests.support.surveys import command


@pytest.mark.parametrize("name", ["jsonl", "parquet", "markdown", "since"])
def test_it_passes_the_audit_under_its_own_rules(tmp_path, name):
    unpack("format-2", tmp_path, Path(__file__).parent)
    assert command("audit", tmp_path / "public", "--export", tmp_path / name).returncode == 0
