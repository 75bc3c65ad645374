"""A question, a name or a pasted error is answered with the right section."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surveyor.search import index, passages
from surveyor.search.library import Library
from surveyor.search.words import located_words, words_of
from tests.support.corpus import found, hits, index_pages

FILLER = "<p>" + "Other matters are set out here at some length. " * 30 + "</p>"


def html(title, body, head=""):
    return f"<title>{title}</title>{head}<main><h1>{title}</h1>{body}</main>".encode()


def defined(anchor, signature, words):
    return f'<dl><dt id="{anchor}"><code>{signature}</code></dt><dd><p>{words}</p></dd></dl>'


PAGES = {
    "drop": html("DROP TABLE", "<p>Removes a table from the database, with all of its rows.</p>"),
    "faq": html("Questions", "<p>How do I do this? How do I do that? I do not know how, but I do try.</p>"),
    "types": html(
        "Types",
        f'{FILLER}<h2 id="strings">Strings</h2>{FILLER}'
        + defined("str.split", "str.split(sep=None)", "Return the words of the string.")
        + defined("bytes.split", "bytes.split(sep=None)", "Return the runs of the bytes.")
        + defined("object.__init__", "object.__init__(self)", "Called once the instance is made."),
    ),
    "functions": html("Functions", defined("len", "len(s)", "Return the number of items.") + FILLER),
    "tutorial": html("Tutorial", "<p>Call len, len and len again. Then str.split, str.split and __init__.</p>"),
    "privileges": html("pg_init_privs", "<p>What init grants at init time, and every init after.</p>"),
    "errors": html("Constraints", "<p>A duplicate key value violates a unique constraint, and is refused.</p>"),
    "guide": html("Checkpoints", "<p>Vacuum settings decide when old rows are reclaimed.</p>"),
    "release": html("Release Notes", "<p>Vacuum settings decide when old rows are reclaimed sooner.</p>"),
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    index_pages(folder := tmp_path_factory.mktemp("data"), PAGES)
    return folder


@pytest.mark.parametrize(
    ("typed", "link"),
    [
        ("how do I drop a table", "drop"),
        ("what's the way to remove a table, please?", "drop"),
        ("str.split", "types#str.split"),
        ("bytes.split()", "types#bytes.split"),
        ("builtins.bytes.split", "types#bytes.split"),
        ('str.split(",", maxsplit=2)', "types#str.split"),
        ("__init__", "types#object.__init__"),
        ("len", "functions#len"),
        ('ERROR: duplicate key value violates unique constraint "users_pkey"', "errors"),
        ("duplciate key", "errors"),
        ("vacuum settings sooner or later rows reclaimed", "guide"),
    ],
)
def test_the_first_hit_links_to_the_answer(data, typed, link):
    assert hits(data, typed)[0].link == f"https://docs.example/{link}"


def test_a_hit_gives_its_headings_and_its_place_in_the_text(data):
    hit = hits(data, "str.split")[0]
    assert (hit.as_dict()["section"], hit.as_dict()["anchor"]) == ("Types > Strings > str.split", "str.split")
    passage = Library(data).page(hit.url).text[hit.start : hit.end]
    assert passage.startswith("`str.split(") and "words of the string" in passage and "bytes" not in passage


def test_a_quoted_phrase_has_to_be_there(data, tmp_path):
    assert found(data, 'table "unique constraint"') == ["https://docs.example/errors"]
    assert found(data, 'table "constraint unique"') == []
    index_pages(tmp_path, {"both": "# A\n\nred fox\n\n## B\n\nblue hen\n", "one": "# C\n\nred fox, hen, blue\n"})
    assert found(tmp_path, '"red fox" "blue hen"') == ["https://docs.example/both"]


@pytest.mark.parametrize(
    ("typed", "site", "note"),
    [
        ("->>", None, "punctuation is not indexed"),
        ("zqnothing", None, "No page has this word"),
        ('"table drop"', None, "together and in order"),
        ("table", "docs.exampel", "The nearest site is docs.example"),
        ("table", "docs.example:81", "No page of docs.example:81 is held"),
        ("len", "docs.example/drop", "No page of docs.example/drop has this word"),
        ("duplciate", None, "“duplicate” was searched for"),
        ("table zqnothing", None, "No page has “zqnothing”"),
        ("table len", "docs.example/drop", "No page of docs.example/drop has “len”"),
    ],
)
def test_a_search_says_why_it_found_nothing_or_something_else(data, typed, site, note):
    (said,) = Library(data).search(typed, site=site).notes
    assert note in said


def test_a_filter_takes_a_port_and_whole_path_segments(tmp_path):
    deep = "/".join("abcdefghij")
    places = [":81/api", ":81/api/v1", "/api.html", "/api/", "/apiary", f"/{deep}/x", f"/{deep}/y"]
    index_pages(tmp_path, {f"https://a.example{place}": f"# Gas\n\nAt {place}.\n" for place in places})

    def within(site):
        assert found(tmp_path, f"gas site:{site}") == found(tmp_path, "gas", site)
        return sorted(url.removeprefix("https://a.example") for url in found(tmp_path, "gas", site))

    assert within("a.example:81") == places[:2]
    assert within("a.example/api") == sorted(places[:4])
    assert within("https://a.example:443/api/") == places[2:4]
    assert within(f"a.example/{deep}/y") == places[-1:]


def test_a_snippet_has_clean_words_and_marks_only_forms_of_the_query(tmp_path):
    table = "| Name | Use |\n|---|---|\n| `a\\|b` | two lines |"
    text = f"# T\n\nSome links.\n\n{table}\n\n```python\nx = 1 # one\n```\n\n- \\_z\n"
    index_pages(tmp_path, {"a": text})
    (hit,) = hits(tmp_path, "line")
    assert hit.snippet == "Some links. Name · Use a|b · two lines x = 1 # one _z"
    assert [piece.text for piece in hit.pieces if piece.matched] == ["lines"]


def test_pages_with_one_canonical_and_nearly_one_text_are_one_hit(tmp_path):
    def typed(word, canonical="/types", filler=FILLER):
        return html("Types", f"<p>Integers, {word}.</p>{filler}", f'<link rel="canonical" href="{canonical}">')

    copies = {"types.html": typed("zqone"), "types?ref=nav": typed("zqtwo"), "types": typed("zqthree")}
    index_pages(tmp_path, copies | {"other": typed("unlike the rest", filler=""), "stray": typed("x", "/not-held")})
    results = Library(tmp_path).search("integers")
    listed = {hit.url[21:]: sorted(copy.url[21:] for copy in hit.copies) for hit in results.hits}
    assert listed == {"types": ["types.html", "types?ref=nav"], "other": [], "stray": []}
    assert results.total == 3
    assert found(tmp_path, "zqone") == ["https://docs.example/types.html"]


def test_how_pages_fall_into_shards_changes_no_result(data, tmp_path, monkeypatch):
    monkeypatch.setattr(index, "SHARD_CHARACTERS", 100)
    index_pages(tmp_path, PAGES)
    for typed in ("len table rows", "__init__", "matters site:docs.example/types"):
        assert hits(tmp_path, typed) == hits(data, typed) != []


_SECTION = st.fixed_dictionaries(
    {"title": st.text(max_size=5), "level": st.integers(-2, 20), "anchor": st.none(), "start": st.integers(-5, 5000)}
)


@given(st.lists(st.sampled_from(["word ", "\n", "\n\n", "x" * 900, "é", ". "])).map("".join), st.lists(_SECTION))
def test_passages_are_bounded_and_add_up_to_the_text_whatever_the_metadata_says(text, sections):
    cut = passages.cut("https://a.example/", text, json.dumps({"sections": sections}).encode()).passages
    assert "".join(passage.text for passage in cut) == text
    assert all(text.startswith(each.text, each.start) and len(each.text) <= passages.LONGEST for each in cut)


@given(st.text("aCéß合\uff33+#_ .9"))
def test_marking_and_scoring_see_the_same_words(text):
    assert [word for word, _, _ in located_words(text)] == words_of(text)


def test_a_keyword_leads_to_the_section_on_it(tmp_path):
    pages = {
        "with": "# Blocks\n\n## The `with` statement\n\nIt wraps some code.\n",
        "for": "# Flow\n\n## `for` Statements\n\nThey go through the items, and loop.\n",
        "is": "# Comparing\n\n## Identity\n\nThe operators `is` and `is not` test it.\n",
        "statement": "# Statement\n\nWith each statement, a statement ends with a line.\n",
        "loop": "# Tools for a quick loop\n\nA loop is for this, and the loop is for that.\n",
        "operator": "# Operator\n\nAn operator is a sign, and it is short.\n",
    }
    index_pages(tmp_path, pages)
    for typed in ("with statement", "for loop", "is operator", "how does the with statement work"):
        assert found(tmp_path, typed)[0].rpartition("/")[2] in typed.split()[-3:-1]


@pytest.mark.parametrize("message", ['database "shop" does not exist', 'column reference "shop" is ambiguous'])
def test_a_message_is_searched_for_alike_with_and_without_its_prefix(tmp_path, message):
    answer = "# Errors\n\nA database does not exist, or a column reference is ambiguous.\n"
    index_pages(tmp_path, {"errors": answer, "example": "# Example\n\nA shop has a till.\n"})
    assert found(tmp_path, message) == found(tmp_path, f"ERROR:  {message}")
    assert found(tmp_path, message)[0] == "https://docs.example/errors"
    assert found(tmp_path, 'database "shop"') == ["https://docs.example/example"]


def test_a_slip_is_mended_only_to_a_word_that_a_page_has(tmp_path):
    index_pages(tmp_path, {"a": "# Postgres\n\nWe rely on it.\n"})
    assert "“postgres” was searched for" in Library(tmp_path).search("postgress").notes[0]
    assert Library(tmp_path).search("redis").notes == ["No page has this word."]


def test_the_askers_words_find_the_manuals(tmp_path):
    pages = {"rm": "Removes a directory.", "delete": "Deletes a key.", "checkout": "A checkout of a branch."}
    index_pages(tmp_path, {name: f"# Tool\n\n{words}\n" for name, words in pages.items()})
    assert found(tmp_path, "delete a folder")[0] == "https://docs.example/rm"
    assert found(tmp_path, "check out") == ["https://docs.example/checkout"]
    assert found(tmp_path, "folder") == []


def test_a_path_alone_is_a_filter(tmp_path):
    paths = ["library/gas", "3/library/os", "tutorial/library"]
    index_pages(tmp_path, {path: f"# Gas\n\nAt {path}.\n" for path in paths})
    within = [f"https://docs.example/{path}" for path in sorted(paths[:2])]
    assert sorted(found(tmp_path, "gas", "/library")) == sorted(found(tmp_path, "site:/library/ gas")) == within


def test_either_half_of_a_heading_names_its_section(tmp_path):
    headings = ["POST /stacks - Create a pet stack", "GET /pets/{id} - Get a pet", "POST /pets - Create a pet"]
    index_pages(tmp_path, {"api": "# Pets\n\n" + "".join(f"## {each}\n\nCreate a pet first.\n\n" for each in headings)})
    assert [hits(tmp_path, typed)[0].section[7:] for typed in ("GET /pets/{id}", "create a pet")] == headings[1:]
