"""What holds for any page."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from surveyor.extract.markdown import squeeze
from surveyor.extract.metadata import load
from surveyor.extract.page import read_page
from surveyor.extract.result import Reason
from tests.extract.pages import read, text

TAGS = (
    "p div span a b h1 h2 ul ol li dl dt dd pre code table tr td th caption blockquote br sup sub del main nav header "
    "article aside details button label math svg script noscript template select frameset title meta base "
    "time img input mfrac msup mi frame link dialog footer section h4 dfn slot nextid abbr"
)
ATTRIBUTES = [
    "",
    "",
    " hidden",
    " href",
    " href=#",
    " class",
    " role=tab",
    " colspan=2",
    " id=S:1",
    " id=B:1",
    " start=x",
]
ATTRIBUTES += [f" role={role}" for role in ("tablist", "tabpanel", "table", "row", "cell", "checkbox disabled", "main")]
ATTRIBUTES += [" id=a", " href=a.js", " value=0", " reversed", " datetime=2020-01-02T03", " data-cfemail=0040312e31"]
ATTRIBUTES += [
    " id=word",
    " name=word",
    " id=word class=def",
    " href=#word",
    " shadowrootmode=open",
    " rel=license href=a",
]
ATTRIBUTES += [" class=src", " class=tooltip", " class=tooltiptext"]
CLASSES = "math toc note line linenos content fragment badge sig flex grid header tabs katex katex-html vlist-t diff"
ATTRIBUTES += [f" class={name}" for name in CLASSES.split()]
WORDS = [
    "(",
    ")",
    "word",
    " ",
    "\n",
    "# ",
    "```",
    "`",
    "|",
    "\\",
    "1",
    "\0",
    "\x02",
    "\xa0",
    "\u200b",
    "&#13;",
    "<!--$-->",
    "é",
]
tags = st.sampled_from(TAGS.split())
soup = st.lists(
    st.builds("<{}{}>".format, tags, st.sampled_from(ATTRIBUTES))
    | st.builds("</{}>".format, tags)
    | st.sampled_from(WORDS),
    max_size=40,
).map("".join)


def escaped(raw):
    return raw.replace("&", "&amp;").replace("<", "&lt;")


@settings(max_examples=600)
@given(soup.map(str.encode) | st.binary(), st.none() | st.text(max_size=20) | st.just("application/xhtml+xml"))
def test_any_bytes_give_a_tidy_text_or_a_reason(body, content_type):
    reading = read_page(body, content_type)
    if reading.text is None:
        assert reading.reason in list(Reason)
    else:
        assert reading.reason is None
        assert reading.text == reading.text.strip("\n ") + "\n"
        starts = [section.start for section in load(reading.text, reading.metadata).sections]
        assert starts == sorted(starts) and all(f"\n{reading.text}"[start] == "\n" for start in starts)
        assert not re.search("[\0-\x08\x0b-\x1f\x7f-\x9f]", reading.text)


@given(st.text("ab`#<& \t\n", max_size=30))
def test_code_comes_back_exactly(middle):
    code = f"a{middle}b"
    fence, *lines, end = text(f"<pre>{escaped(code)}</pre>").split("\n")
    assert "\n".join(lines) == code
    assert fence == end and fence not in code


@settings(max_examples=300)
@given(st.lists(st.tuples(st.sampled_from(["h2", "p", "pre", "blockquote"]), st.text("a#`~ \n", max_size=8))))
def test_the_outline_has_the_pages_headings_and_no_others(blocks):
    page = "<h1>T</h1>" + "".join(f"<{tag}>{words}</{tag}>" for tag, words in blocks)
    expected = [(2, " ".join(words.split())) for tag, words in blocks if tag == "h2" and words.strip()]
    reading = read(page)
    sections = load(reading.text, reading.metadata).sections
    assert [(section.level, section.title) for section in sections] == [(1, "T"), *expected]
    assert [section.start for section in sections] == [section.start for section in load(reading.text, None).sections]


def test_a_text_without_metadata_is_titled_by_its_first_heading_outside_code():
    assert load("```sh\n# comment\n```\n\n## Fees\n\n# Gas\n", None).title == "Fees"
    assert load("No heading.\n", None).title is None


def test_no_character_depends_on_pythons_unicode_tables():
    """The quick way through `squeeze` is chosen by `isprintable`. An unprintable character forces the other."""
    everything = "".join(map(chr, [*range(1, 0xD800), *range(0xE000, 0x20000)]))
    printable = "".join(filter(str.isprintable, everything))
    assert squeeze(printable) == squeeze(printable + "\x01")
    assert not any(character.isspace() for character in printable if character != " ")
    spaces = [*range(9, 14), *range(0x1C, 0x21), 0x85, 0xA0, 0x1680, *range(0x2000, 0x200B), 0x2028, 0x2029, 0x202F]
    assert [ord(character) for character in everything if character.isspace()] == [*spaces, 0x205F, 0x3000]
