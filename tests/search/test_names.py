"""A name, plain or qualified, leads to its definition, whichever generator wrote the reference."""

import json

import pytest

from surveyor.entries import digest
from surveyor.search.index import IndexedPage, mirror_file, opened
from tests.support.corpus import hits

# For each page, its title and then its sections: level, title, anchor and text.
REFERENCE = {
    "builtins": ("Built-in Functions", (7, "open", "open", "Gives a stream for a path.")),
    "archives": (
        "Archives",
        (7, "tar.open", "tar.open", "Will open an archive. Call open() to open it, as with open()."),
        (7, "class tar.Member", "tar.Member", "One entry."),
        (8, "open", "tar.Member.open", "Will open the entry, as open() does."),
    ),
    "types": (
        "Types",
        (7, "bytes.strip", "bytes.strip", "Trims the bytes."),
        (7, "str.strip", "str.strip", "Trims the text."),
        (7, "class dict", "dict", "A mapping."),
        (8, "items", "dict.items", "Its pairs."),
    ),
    "tutorial": ("Tutorial", (2, "The String open() Method", "use", "Write s.strip(), d.items() or Vec::push.")),
    "struct.Vec.html": (
        "Struct std::vec::Vec",
        (3, "impl<T> Vec<T>", "impl", ""),
        (4, "pub fn push<U: Into<T>>(&mut self, value: U)", "method.push", "Appends an element."),
        (3, "impl<T> Iterator for Vec<T>", "impl-Iterator", ""),
        (4, "fn next(&mut self)", "method.next", "Advances it, giving the next and the next."),
    ),
    "struct.Heap.html": ("Struct std::Heap", (4, "pub fn push(&mut self)", "method.push", "Unlike a Vec push.")),
    "trait.Iterator.html": ("Trait std::Iterator", (4, "fn next(&mut self)", "tymethod.next", "Advances it.")),
    "lists": ("Erlang -- lists", (4, "foldl(Fun, Acc, List) -> Acc", "foldl-3", "Folds from the left.")),
    "ets": ("Erlang -- ets", (4, "foldl(Fun, Acc, Table) -> Acc", "foldl-3", "Is like lists:foldl, for a table.")),
    "StringUtils": ("Class StringUtils", (3, "isBlank", "isBlank(java.lang.String)", "Checks for spaces.")),
    "src-html/StringUtils.html": ("Source", (1, "StringUtils.isBlank", None, "StringUtils.isBlank(a) " * 9)),
    "index-all.html": ("Index", (1, "StringUtils.isBlank", None, "StringUtils.isBlank checks for spaces.")),
    "Data-Fold": ("Data.Fold", (7, "scan'", "v:scan-39-", "A strict scan."), (7, "scan", "v:scan", "Lazily.")),
    "consts": ("Limits", (7, "LOWEST", "LOWEST", None), (7, "HIGHEST", "HIGHEST", "The two bounds.")),
    "jar": ("QJar Class", (3, "QMap<int, Lid> QJar::lids() const", "lids", "All of them.")),
    "Crate": ("Class Crate", (4, "public static char[] stamp(String s)", "stamp", "Marks it.")),
    "Tags/Label": ("Class: Label", (3, "#colour ⇒ String", "colour-instance_method", "```\ndef colour\n```")),
    "Tap": ("Class Tap", (3, "turnOn", "turnon", ""), (7, "turnOn", "turnon-1", "Lets water run.")),
    "errors": ("Errors", (7, "Data type: jar_code_t", "index-jar_005fcode_005ft", "A number.")),
    "uses": (
        "Uses",
        (2, "Lids, stamp and colour", "uses", "QJar::lids, lids, stamp, Crate.stamp, Label#colour, jar_code_t. " * 3),
        (2, "The jar_code_t of a jar", "code", "A jar_code_t is a jar_code_t."),
    ),
    "kiln": (
        "Package kiln",
        (2, "Index", "pkg-index", "func Index, func Heat, type Kiln, func (*Kiln) Heat. Call kiln.Heat."),
        (2, "type Kiln", "Kiln", "An oven."),
        (3, "func (*Kiln) Heat 1.2", "Kiln.Heat", "Heat will heat the kiln."),
        (2, "func Heat", "Heat", "Warms the usual one."),
        (2, "func Index", "Index", "Finds a shelf."),
    ),
    "urns": (
        "API",
        (7, "template<typename T = pair<int>> class urn", "_CPPv4I0EN4clay3urnE", "Holds things."),
        (8, "inline urn", "_CPPv4N4clay3urn3urnEv", "Makes an urn, an empty urn."),
        (8, "inline constexpr auto brim", "_CPPv4NK4clay3urn4brimEv", "Its top."),
    ),
    "glaze": (
        "Glazes",
        (7, "dip(+Pot)", "dip/1", "Will dip it. See dip/2, as dip/2 does more."),
        (7, "dip(+Pot, +Time)", "dip/2", "For so long."),
        (7, "dry?(pot)", "dry?/1", "Is it dry? See dry?/2, as dry?/2 does more."),
        (7, "dry?(pot, time)", "dry?/2", "By then."),
        (4, "gloss cached class-attribute", "glaze.Coat.gloss", "How it shines."),
        (2, "Notes", "notes", "Set Coat.gloss for more gloss."),
    ),
    "Path": ("Path Class Reference", (2, "~Path()", "a1", "Frees a Path."), (2, "Path()", "a2", "Makes one.")),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    with opened(mirror_file(folder, "elsewhere")) as index, index.changing():
        for path, (title, *parts) in REFERENCE.items():
            text, sections = "", []
            for level, heading, anchor, words in [(1, title, None, ""), *parts]:
                sections.append({"title": heading, "level": level, "anchor": anchor, "start": len(text)})
                text += "" if words is None else f"{heading}\n\n{words}\n\n"  # None: it shares the next one's line
            meta = json.dumps({"title": title, "sections": sections}).encode()
            index.put(IndexedPage(f"https://docs.example/{path}", digest(text.encode()), "", 0), text, meta)
    return folder


@pytest.mark.parametrize(
    ("typed", "link"),
    [
        ("open()", "builtins#open"),
        ("Member.open", "archives#tar.Member.open"),
        ("s.strip()", "types#str.strip"),
        ("d.items()", "types#dict.items"),
        ("my_dict.items()", "types#dict.items"),
        ("Vec::push", "struct.Vec.html#method.push"),
        ("std::vec::Vec::push", "struct.Vec.html#method.push"),
        ("Vec", "struct.Vec.html"),
        ("next", "trait.Iterator.html#tymethod.next"),
        ("Vec::next", "struct.Vec.html#method.next"),
        ("lists:foldl", "lists#foldl-3"),
        ("ets:foldl/3", "ets#foldl-3"),
        ("StringUtils.isBlank", "StringUtils#isBlank(java.lang.String)"),
        ("StringUtils#isBlank(String)", "StringUtils#isBlank(java.lang.String)"),
        ("Data.Fold.scan", "Data-Fold#v:scan"),
        ("scan'", "Data-Fold#v:scan-39-"),
        ("LOWEST", "consts#LOWEST"),
        ("Path", "Path"),
        ("Path::Path", "Path#a2"),
        ("~Path()", "Path#a1"),
        ("kiln.Index", "kiln#Index"),
        ("kiln.Heat", "kiln#Heat"),
        ("Kiln.Heat", "kiln#Kiln.Heat"),
        ("urn", "urns#_CPPv4I0EN4clay3urnE"),
        ("clay::urn", "urns#_CPPv4I0EN4clay3urnE"),
        ("urn::brim", "urns#_CPPv4NK4clay3urn4brimEv"),
        ("dip/2", "glaze#dip/2"),
        ("dry?/2", "glaze#dry?/2"),
        ("Coat.gloss", "glaze#glaze.Coat.gloss"),
    ],
)
def test_the_definition_comes_first(data, typed, link):
    assert hits(data, typed)[0].link == f"https://docs.example/{link}"


def test_a_name_that_shares_its_line_is_shown_with_that_line(data):
    assert "The two bounds" in hits(data, "LOWEST")[0].snippet


@pytest.mark.parametrize(
    ("name", "place"),
    [
        ("lids", "jar#lids"),
        ("Tap.turnOn", "Tap#turnon"),
        ("Crate.stamp", "Crate#stamp"),
        ("Label#colour", "Tags/Label#colour-instance_method"),
        ("jar_code_t", "errors#index-jar_005fcode_005ft"),
    ],
)
def test_a_name_is_found_among_its_types_and_labels(data, name, place):
    assert hits(data, name)[0].link == f"https://docs.example/{place}"


def test_documentation_ranks_above_source_listings_and_indexes(data):
    assert hits(data, "isBlank checks for spaces")[0].url == "https://docs.example/StringUtils"


def test_an_unknown_name_is_sought_by_its_parts_even_if_the_first_has_synonyms(data):
    assert hits(data, "get_shelf")[0].link == "https://docs.example/kiln#Index"
