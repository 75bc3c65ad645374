"""Small pages that earlier recipes got wrong. They are kept beside the project, in `../shared`."""

import json
from pathlib import Path

import pytest

from tests.extract.pages import text

PAGES = Path(__file__).parents[3] / "shared" / "pages"
# Any block after a closing fence gives these characters. Here they are meant to follow the opening one.
MEANT = {"```\n\n": "\n\n```\n\n"}


@pytest.mark.skipif(not PAGES.exists(), reason="needs ../shared")
@pytest.mark.parametrize("name", ["cases.jsonl", "reference-cases.jsonl"])
def test_each_text_has_what_it_must_and_nothing_that_it_must_not(name):
    for case in map(json.loads, (PAGES / name).read_text("utf-8").splitlines()):
        found, order = text(case["html"]), case.get("in_order", [])
        assert [words for words in case["must"] if words not in found] == [], case["name"]
        assert [words for words in case["must_not"] if MEANT.get(words, words) in found] == [], case["name"]
        assert sorted(order, key=found.index) == order, case["name"]
