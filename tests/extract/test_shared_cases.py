"""Small pages that earlier recipes got wrong. They are kept beside the project, in `../shared`."""

import json
from pathlib import Path

import pytest

from tests.extract.pages import text

PAGES = Path(__file__).parents[3] / "shared" / "pages"
FILES = [PAGES / "cases.jsonl", PAGES / "reference-cases.jsonl"] if PAGES.exists() else []
CASES = [json.loads(line) for file in FILES for line in file.read_text("utf-8").splitlines()]
MARKS = {
    "br-code-keeps-source-indent": pytest.mark.xfail(
        strict=True, reason="it forbids a blank line after any fence, even a closing one"
    )
}


@pytest.mark.skipif(not PAGES.exists(), reason="needs ../shared")
@pytest.mark.parametrize(
    "case", [pytest.param(case, id=case["name"], marks=MARKS.get(case["name"], ())) for case in CASES]
)
def test_each_text_has_what_it_must_and_nothing_that_it_must_not(case):
    found, order = text(case["html"]), case.get("in_order", [])
    assert [words for words in case["must"] if words not in found] == []
    assert [words for words in case["must_not"] if words in found] == []
    assert sorted(order, key=found.index) == order
