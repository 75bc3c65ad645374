"""Pages whose text and metadata are fixed. If one changes, so do stored digests: the recipe needs a new name."""

import codecs
import re
from pathlib import Path

import pytest

from surveyor.extract.page import read_page
from surveyor.extract.result import RECIPES

PAGES = sorted((Path(__file__).parent / "golden").glob("*.html"))


def declared(html, charset):
    return html.replace('charset="utf-8"', f'charset="{charset}"').encode(charset, "xmlcharrefreplace")


SPELLINGS = {
    "as written": str.encode,
    "BOM": lambda html: codecs.BOM_UTF8 + html.encode(),
    "CRLF": lambda html: html.replace("\n", "\r\n").encode(),
    "upper-case tags": lambda html: re.sub(r"</?\w+| \w+(?==\")", lambda found: found[0].upper(), html).encode(),
    "UTF-16": lambda html: html.encode("utf-16"),
    "windows-1252": lambda html: declared(html, "windows-1252"),
    "Shift_JIS": lambda html: declared(html, "shift_jis"),
    "undeclared": lambda html: html.replace('<meta charset="utf-8">', "").encode(),
}


def test_these_are_the_pages_of_this_recipe():
    assert (RECIPES["html"], [page.stem for page in PAGES]) == (
        "qed-text/3",
        ["api", "guide", "old", "reference", "standard"],
    )


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_page_gives_its_recorded_bytes_however_it_is_saved(page, spell):
    reading = read_page(spell(page.read_text("utf-8")))
    assert reading.text.encode() == page.with_suffix(".txt").read_bytes()
    assert reading.metadata == page.with_suffix(".json").read_bytes()
