"""What an export makes of its pages' content: what it leaves out, its aliases, its languages and its sections."""

import random

import pytest
from markdown_it import MarkdownIt

from surveyor.errors import ProofError
from surveyor.export import shards
from surveyor.export.check import check_export
from surveyor.export.folder import Export
from surveyor.export.manifest import Selection
from surveyor.export.write import export
from tests.export.helpers import edit_manifest, left_out, path_of, paths, rows
from tests.support.corpus import log_of, revisit, withdraw
from tests.support.sites import Answer, redirect

WORDS = "block node signs checks every fee the a before after validator sends stores its peers state proof when it can"


def prose(seed, paragraphs=4):
    chance = random.Random(seed)
    return "".join(f"<p>{' '.join(chance.choices(WORDS.split(), k=40)).capitalize()}.</p>" for _ in range(paragraphs))


def chapter(name, extra=""):
    return f"<h1>{name}</h1>{prose(name)}{extra}"


def document(body, head="", lang="en"):
    return Answer(f'<!doctype html><html lang="{lang}"><head>{head}</head><main>{body}</main>')


def canonical(href):
    return f'<link rel="canonical" href="{href}">'


def listing(targets, after=""):
    return "".join(f'<li><a href="{to}">The chapter at {to[-9:]}</a> {after}</li>' for to in targets)


CHAPTERS = {f"/{name.lower()}": chapter(name) for name in ("Blocks", "Fees", "Nodes", "Peers", "Proofs")}


@pytest.fixture
def crawl(site, surveyor):
    def crawl(pages):
        docs = site({path: document(page) if isinstance(page, str) else page for path, page in pages.items()})
        surveyor.crawl(*map(docs.url, pages))
        return docs

    return crawl


@pytest.fixture
def exported(surveyor, tmp_path_factory):
    """Makes an export, and audits it."""

    def exported(**options):
        export(log_of(surveyor), out := tmp_path_factory.mktemp("out"), selection=Selection(**options))
        assert check_export(log_of(surveyor), out).unchecked == []
        return out

    return exported


@pytest.fixture
def book(crawl):
    """Its names mislead: `/print.html` and `/genindex.html` are real pages."""
    numbered = (body.replace("<h1>", f"<h1>{n}.1 ").replace("h1>", "h2>") for n, body in enumerate(CHAPTERS.values()))
    pages = {
        "/start": f"<h1>Contents</h1><p>Start with one of these.</p><ul>{listing(CHAPTERS)}</ul>",
        "/story": "<h1>The whole book</h1>" + "".join(numbered),
        "/v1/fees": chapter("Fees", "<p>This is version 1.2.</p>"),
        "/print.html": chapter("Printing"),
        "/genindex.html": chapter("Generating an index"),
    }
    return crawl(CHAPTERS | pages)


def test_link_lists_repeats_and_near_duplicates_are_left_out_by_content(book, exported):
    out = exported()
    assert paths(out) == sorted([*CHAPTERS, "/print.html", "/genindex.html"])
    found = left_out(out)
    assert set(found.pop("/story")) >= {"repeats", *CHAPTERS}
    assert found == {"/start": ("link_list",), "/v1/fees": ("near_duplicate", "/fees")}
    out = exported(all=True)
    assert paths(out) == sorted(book.routes.keys() - {"/robots.txt"}) and left_out(out) == {}


def test_a_page_is_compared_only_with_the_pages_of_the_same_export(book, exported):
    assert paths(exported(include=["/story", "/v1/*"])) == ["/story", "/v1/fees"]


ADDRESSES = "".join(f'<li><a href="https://scan.example/0x{n:040}">0x{n:040}</a></li>' for n in range(9))
CONTENT = {
    "an all-in-one page with a paragraph of its own": "".join(CHAPTERS.values()) + prose("more", 1),
    "an all-in-one page with a fact of its own": "".join(CHAPTERS.values()) + "<p>The chain id is 97.</p>",
    "a longer version": chapter("Fees", prose("more", 1)),
    "another heading": chapter("Fees").replace("<h1>Fees", "<h1>Testnet fees"),
    "another number": chapter("Fees", "<p>The chain id is 97.</p>"),
    "another number beside a version": chapter("Fees", "<p>In version 2 the chain id is 2025.</p>"),
    "another command": chapter("Fees", "<pre>node --testnet</pre>"),
    "a list of contents with an introduction": f"<h1>Guide</h1>{prose('more', 1)}<ul>{listing([*CHAPTERS] * 9)}</ul>",
    "links with facts beside them": f"<h1>Ports</h1><ul>{listing(CHAPTERS, '30303')}</ul>",
    "links to another host": f"<h1>Contracts</h1><ul>{ADDRESSES}</ul>",
}


@pytest.mark.parametrize("kind", CONTENT)
def test_a_page_with_content_of_its_own_stays(crawl, exported, kind):
    crawl(CHAPTERS | {"/the/doubtful/page": CONTENT[kind]})
    assert left_out(exported()) == {}


def test_pages_whose_values_change_places_both_stay(crawl, exported):
    table = "<table><tr><th>Call<th>Fee<tr><td>send<td>{}<tr><td>mint<td>{}</table>"
    crawl({"/v1": chapter("Fees", table.format(10, 99)), "/v2": chapter("Fees", table.format(99, 10))})
    assert paths(exported()) == ["/v1", "/v2"]


def test_pages_that_share_a_canonical_are_one_row_with_aliases(crawl, exported):
    text = "<h1>Types</h1><p>A value of this type holds twenty bytes, and can be compared with {} value of it.</p>"
    crawl(
        {
            "/types.html": document(text.format("any"), canonical("/types.html")),
            "/types": document(text.format("each"), canonical("/types.html")),
            "/t": document(text.format("any"), canonical("types.html")),
            "/types?ref=nav": document(text.format("every"), canonical("/types.html")),
            "/quite/another": document(chapter("Fees"), canonical("/types.html")),
            "/unheld": document(text.format("some"), canonical("https://elsewhere.example/types")),
        }
    )
    for out in (exported(), exported(all=True)):
        aliases = {path_of(row["url"]): list(map(path_of, row["aliases"])) for row in rows(out)}
        assert aliases == {"/types.html": ["/t", "/types", "/types?ref=nav"], "/quite/another": [], "/unheld": []}


def test_a_page_with_facts_of_its_own_stays_whatever_it_names_as_canonical(crawl, exported):
    def network(name, chain, head=""):
        return document(chapter("Fees", f"<h2>{name}</h2><p>The chain id is {chain}.</p>"), head)

    wrong = canonical("/mainnet")
    crawl(
        {"/mainnet": network("Main", 56), "/testnet": network("Test", 56, wrong), "/devnet": network("Main", 97, wrong)}
    )
    for out in (exported(), exported(all=True)):
        assert paths(out) == ["/devnet", "/mainnet", "/testnet"]


def test_of_a_pages_versions_the_current_one_is_kept(surveyor, crawl, exported):
    states = {"/v1/tls": "disabled", "/v2/tls": "enabled", "/latest/tls": "enabled", "/dev/tls": "required"}
    crawl({path: chapter("TLS", f"<p>It is {state} by default.</p>") for path, state in states.items()})
    (row,) = rows(out := exported())
    assert (path_of(row["url"]), list(map(path_of, row["aliases"]))) == ("/latest/tls", ["/v2/tls"])
    assert left_out(out) == dict.fromkeys(["/v1/tls", "/dev/tls"], ("near_duplicate", "/latest/tls"))
    assert paths(exported(exclude=["/latest/*"])) == ["/v2/tls"]


def test_since_has_a_row_for_a_page_that_gained_or_lost_a_redirect(surveyor, crawl, exported):
    docs = crawl({"/old": chapter("Old"), "/guide": chapter("Guide"), "/hop": redirect("/guide"), "/x": chapter("X")})
    for answer, aliases in ((redirect("/hop"), ["/hop", "/old"]), (Answer(status=404), ["/hop"])):
        size, docs.routes["/old"] = log_of(surveyor).size, answer
        revisit(surveyor)
        (row,) = rows(exported(since=size))
        assert (path_of(row["url"]), row["change"], list(map(path_of, row["aliases"]))) == (
            "/guide",
            "changed",
            aliases,
        )


def test_rows_have_a_title_and_a_language_that_can_choose_them(crawl, exported):
    pages = {"/en/fees": ("Fees", "en-GB"), "/de/fees": ("Fees", "de"), "/fr/fees": ("Frais", "fr"), "/x": ("X", "")}
    crawl({path: document(chapter(title), lang=lang) for path, (title, lang) in pages.items()})
    (row,) = rows(out := exported(lang=["en"]))
    assert (path_of(row["url"]), row["title"], row["lang"].lower(), row["aliases"]) == ("/en/fees", "Fees", "en-gb", [])
    assert left_out(out) == dict.fromkeys(["/de/fees", "/fr/fees", "/x"], ("language",))


def test_sections_have_heading_paths_and_anchors_and_split_no_block(crawl, exported):
    code = "<pre># not a heading\n\n## nor this\nrun()</pre>"
    table = "<table><tr><th>Name</th><th>Fee</th></tr><tr><td># Transfer</td><td>9</td></tr></table>"
    body = f'<h1 id=top>Guide</h1>{prose(1, 1)}<h2 id="é set">Set up</h2>{code}<h3>Linux</h3>{prose(2, 1)}{table}'
    crawl({"/guide": f"<p>Read this first, please.</p>{body}<h2 id=run>Run</h2>{prose(3, 1)}"})
    (page,), sections = rows(exported()), rows(out := exported(sections=True))
    assert [(path_of(row["url"]), row["headings"]) for row in sections] == [
        ("/guide", []),
        ("/guide#top", ["Guide"]),
        ("/guide#%C3%A9%20set", ["Guide", "Set up"]),
        ("/guide#%C3%A9%20set", ["Guide", "Set up", "Linux"]),
        ("/guide#run", ["Guide", "Run"]),
    ]
    assert "".join(row["text"] for row in sections) == page["text"] == next(Export(out).pages()).text
    assert len({row["id"] for row in sections}) == 5 and {row["page_sha256"] for row in sections} == {page["sha256"]}

    def blocks(text):
        return [(token.type, token.content) for token in MarkdownIt().enable("table").parse(text)]

    assert [block for row in sections for block in blocks(row["text"])] == blocks(page["text"])


def test_since_leaves_out_an_all_in_one_page_that_changed_with_its_chapter(surveyor, book, exported):
    size, added = log_of(surveyor).size, prose("added", 1)
    book.routes["/nodes"] = document(chapter("Nodes", added))
    book.routes["/story"] = Answer(book.routes["/story"].body.replace("</main>", f"{added}</main>"))
    book.routes["/print.html"] = document(chapter("Peers", "<p>Printed.</p>"), canonical("/peers"))
    revisit(surveyor)
    out = exported(since=size)
    assert paths(out) == ["/nodes"]
    assert {path: why[0] for path, why in left_out(out).items()} == {"/story": "repeats", "/print.html": "canonical"}


def test_a_swapped_link_is_a_change(surveyor, crawl, exported):
    docs = crawl(CHAPTERS | {"/get": chapter("Get it", '<p><a href="https://files.example/1">Download it</a></p>')})
    size = log_of(surveyor).size
    docs.routes["/get"] = Answer(docs.routes["/get"].body.replace("example/1", "example/2"))
    revisit(surveyor)
    assert paths(exported(since=size)) == ["/get"]


def test_a_reason_that_needs_a_withdrawn_text_is_named_and_is_no_fault(surveyor, book, exported):
    out = exported(sections=True, lang=["en"])
    withdraw(surveyor, book, "/fees")
    checked = check_export(log_of(surveyor), out)
    assert sorted(map(path_of, checked.unchecked)) == ["/story", "/v1/fees"]
    assert checked.withdrawn_later == [book.url("/fees")]
    assert "/story" not in paths(exported()) and "/v1/fees" in paths(exported())


@pytest.mark.parametrize(
    ("path", "reason", "of"),
    [
        ("/nodes", "language", []),
        ("/nodes", "link_list", []),
        ("/nodes", "canonical", ["/peers"]),
        ("/nodes", "near_duplicate", ["/peers"]),
        ("/nodes", "near_duplicate", ["/nodes"]),
        ("/nodes", "near_duplicate", ["/unheld"]),
        ("/nodes", "repeats", ["/story", "/peers"]),
        ("/fees", "near_duplicate", ["/v1/fees"]),  # which is left out as a near-duplicate of this one
    ],
)
def test_a_page_cannot_be_hidden_behind_a_false_reason(surveyor, book, exported, path, reason, of):
    opened, order = Export(out := exported()), [entry.get("url") for _, entry in log_of(surveyor).entries()]
    kept = [row for row in opened.rows() if row.url != book.url(path)]
    shards.write(next((out / "data").iterdir()), "jsonl", opened.manifest.columns, kept)
    claims = [*opened.manifest.left_out, {"url": book.url(path), "reason": reason, "of": list(map(book.url, of))}]
    claims.sort(key=lambda claim: order.index(claim["url"]))
    edit_manifest(out, lambda manifest: manifest.update(left_out=claims))
    with pytest.raises(ProofError, match="for a reason that is not true"):
        check_export(log_of(surveyor), out)


@pytest.mark.parametrize(
    "forged", [{"title": "Forged"}, {"lang": "fr"}, {"aliases": ["https://a.example/"]}, {"headings": []}]
)
def test_a_forged_description_of_a_row_fails_the_audit(surveyor, book, exported, forged):
    opened = Export(out := exported(sections=True))
    first, *others = opened.rows()
    shards.write(next((out / "data").iterdir()), "jsonl", opened.manifest.columns, [first._replace(**forged), *others])
    edit_manifest(out, lambda manifest: None)
    with pytest.raises(ProofError, match=f"has the {next(iter(forged))}"):
        check_export(log_of(surveyor), out)
