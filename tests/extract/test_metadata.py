"""A page's title, sections and links, and which of its links are navigation."""

import pytest

from surveyor.entries import canonical
from surveyor.extract.metadata import Section, load, spans
from tests.extract.pages import read


def meta(html):
    reading = read(html)
    return load(reading.text, reading.metadata)


def links(html):
    return [(link.text, link.href) for link in meta(f"<main><h1>T</h1>{html}</main>").links]


def test_the_stored_file_is_canonical_with_a_licence_and_characters_to_escape():
    odd = "a\\b &quot;é&quot; \U0001f517"
    page = f'<link rel=license href="/{odd}"><h1 id="{odd}\t">{odd}</h1><h2>Bare</h2><p>See <a href="/{odd}">{odd}</a>.'
    found = meta(page)
    assert found.license == found.links[0].href == '/a\\b "é" \U0001f517'
    assert [section.anchor for section in found.sections] == ['a\\b "é" \U0001f517\t', None]
    assert read(page).metadata == canonical(found.model_dump())


def test_the_stored_file_is_the_models_canonical_json():
    page = '<html lang=pt_BR><base href=/v2/><link rel=Canonical href="/gás"><h1 id=g>Gás</h1><a href=a>A</a>'
    found = meta(page)
    assert (found.lang, found.base, found.canonical) == ("pt-BR", "/v2/", "/gás")
    assert read(page).metadata == canonical(found.model_dump(exclude={"license"}))


def test_a_page_without_text_has_no_metadata():
    assert read("<h1>Not found</h1>").metadata is None


@pytest.mark.parametrize(
    ("html", "title"),
    [
        ("<title>Gas | Acme</title><h1>Gas</h1>", "Gas"),
        ("<title>Acme docs</title><h1>Paying <code>gas</code></h1><h2>Fees</h2>", "Paying gas"),
        ("<title>Gas | Acme v2</title><h1>Acme v2</h1><h2>Gas</h2>", "Gas"),
        ("<title>Acme - Gas</title><h1>Acme</h1><h2>Gas</h2>", "Gas"),
        ("<title>Gas | Acme</title><h1>Acme</h1><h2>Paying</h2>", "Gas | Acme"),
        ("<title>The gas model</title><h1>1. Overview</h1><h1>2. Fees</h1>", "The gas model"),
        ("<title>Gas</title><p>Words.", "Gas"),
        ("<p>Words.<svg><title>Icon</title></svg>", None),
    ],
)
def test_the_title_is_the_pages_and_not_the_sites(html, title):
    assert meta(html).title == title


@pytest.mark.parametrize(
    ("html", "anchor"),
    [
        ("<h2 id=fees>Fees</h2>", "fees"),
        ("<div id=all><h2>Fees<span><a href=#f%C3%A9es>#</a></span></h2></div>", "fées"),
        ("<section id=fees><span id=index-3></span><div><h2>Fees</h2></div></section>", "fees"),
        ("<h2><a name=fees></a>Fees</h2>", "fees"),
        ("<a name=fees></a>\n<h2>Fees</h2>", "fees"),
        ("<div id=all><p>Words.</p><h2>Fees</h2></div>", None),
        ("<h2 id=0xdeadbeef01>Fees</h2>", "0xdeadbeef01"),
    ],
)
def test_a_heading_has_the_sites_own_anchor(html, anchor):
    assert meta(f"<h1>T</h1>{html}").sections[-1].anchor == anchor


def test_defined_names_are_sections_that_start_at_their_line():
    page = (
        "<h1>Vaults 💰</h1><pre>`class Vault`\n# Vaults 💰</pre><div class=note><h3>Note</h3><p>Mind.</div>"
        "<dl><dt class=sig id=Vault>class Vault<a class=headerlink href=#Vault>¶</a><dd><p>Holds coins."
        "<dl><dt class=sig id=Vault.open>open(<em>key</em>)<dd>Opens it.</dl>"
        "<dt id=FEE><code>max_fee</code> (<code>int</code>)<dd>A cap.<dt>Returns<dd>Nothing.<dt id=note>[1]<dd>So.</dl>"
        "<table><tr><td><p class=func_signature><a id=f></a><code>burn</code> ( <code>int</code> )<p>Burns.</table>"
    )
    text = read(page).text
    assert [(s.title, s.level, s.anchor, text[s.start :].partition("\n")[0]) for s in meta(page).sections] == [
        ("Vaults 💰", 1, None, "# Vaults 💰"),
        ("class Vault", 7, "Vault", "`class Vault`"),
        ("open", 8, "Vault.open", "  `open(key)`"),
        ("max_fee", 7, "FEE", "`max_fee` (`int`)"),
        ("burn", 7, "f", "`burn ( int )`"),
    ]
    assert text[meta(page).sections[1].start :].startswith("`class Vault`\n: Holds")


def test_an_unclosed_heading_does_not_swallow_the_next():
    assert [section.title for section in meta("<h1><div><h2>Fees</h2><p>Words.").sections] == ["Fees"]


def test_spans_give_each_sections_end_and_path():
    outline = [("A", 1, 5), ("B", 2, 10), ("c", 7, 20), ("D", 2, 30)]
    sections = [Section(title=title, level=level, anchor=None, start=start) for title, level, start in outline]
    assert [span[1:] for span in spans(sections, 40)] == [
        (10, 40, ("A",)),
        (20, 30, ("A", "B")),
        (30, 30, ("A", "B", "c")),
        (40, 40, ("A", "D")),
    ]


def test_a_swapped_download_changes_the_metadata_though_not_the_text():
    good, bad = (read(f"<h1>T</h1><p>Get <a href=//{host}/w.zip>the wallet</a>.") for host in ("a.test", "b.test"))
    assert good.text == bad.text and good.metadata != bad.metadata


def test_links_are_those_of_the_content_once_each():
    html = (
        "<nav><a href=menu>Menu</a></nav><p><a href=a>A  b</a>, <a href=a>A b</a>, <a href=#top>up</a>, "
        "<a href='javascript:go()'>go</a>, <code><a href=c>c</a></code><dl><dt class=sig>f(<a href=int>int</a>)</dl>"
        "<pre>get <a href=w.sh>w.sh</a></pre><p><a href=app.apk rel=nofollow><img src=badge></a>"
    )
    assert links(html) == [("A b", "a"), ("c", "c"), ("int", "int"), ("w.sh", "w.sh"), ("", "app.apk")]


def test_no_credential_is_stored():
    html = "<p><a href='/a?api_key=s3cret'>A</a>, <a href='https://me:s3cret@b.test/?page=2'>B</a>."
    assert links(html) == [("B", "https://b.test/?page=2")]


@pytest.mark.parametrize(
    "html",
    [
        "<h2 id='radix-:r{}:'>Fees</h2>",
        "<h2 id='_R_{}ab_'>Fees</h2>",
        "<div id=idm4581{}><h2>Fees</h2></div>",
        "<h2 id=h-3fa85f64-5717-4562-b3fc-2c963f66af{}>Fees</h2>",
        "<p>See <a href='/a;jsessionid=A{}'>this</a>.",
        "<p>See <a href='/a.pdf?dpl=dpl_{}&amp;page=2'>this</a>.",
        "<p>See <a href='/a?_wpnonce={}'>this</a>.",
        "<p>Write to <a href='/cdn-cgi/l/email-protection#{}'>us</a>.",
        "<p>Words.<p>Last updated on 3 May 2024 by <a href=/commit/{}>Ada</a>",
    ],
)
def test_metadata_does_not_vary_with_builds_or_sessions(html):
    first, second = (read(f"<main><h1>T</h1>{html.format(number)}</main>").metadata for number in (17, 26))
    assert first == second is not None


def test_file_like_links_are_navigation_only_in_a_menu():
    reading = read(
        "<nav><a href=/sdk/web3.js>a</a><a href=/guide.html#x.y>b</a><a href=/guide/>c</a></nav>"
        "<div id=sidebar><ul><li><a href='ERC20.sol?v=1'>d</a></ul></div>"
        "<div class=layout-sidebar><main><h1>T</h1><p>Get <a href=/lib.js>it</a>.</main><a href=/x.js>x</a></div>"
    )
    assert reading.navigation == {"/sdk/web3.js", "ERC20.sol?v=1"}


def test_frames_are_links_and_iframes_are_not():
    reading = read("<frameset><frame src=menu.html><frameset><frame src=Array.map></frameset></frameset>")
    assert (reading.links, reading.navigation) == (["menu.html", "Array.map"], {"menu.html", "Array.map"})
    assert read("<p>Words.<iframe src=ad.html></iframe>").links == []


BY = "https://creativecommons.org/licenses/by/4.0/"


def json_ld(source):
    return f"<script type='application/ld+json'>{source}</script>"


@pytest.mark.parametrize(
    ("html", "declared"),
    [
        (f"<link rel=License href=' {BY}'>", BY),
        (f"<footer><a rel='nofollow license' href={BY}?utm_source=x>CC BY</a></footer>", BY),
        ("<meta name=DCTERMS.license content=' CC BY\n4.0 '><meta name=DC.rights content='© Acme'>", "CC BY 4.0"),
        ("<meta name=DC.Rights content=MIT>", "MIT"),
        (json_ld(f'{{"@type": "TechArticle", "license": "{BY}"}}'), BY),
        (json_ld(f'[{{"@graph": [{{"@type": "WebPage", "license": [{{"url": "{BY}"}}]}}]}}]'), BY),
        (f"<link rel=license href=/terms><a rel=license href={BY}>CC BY</a>", "/terms"),
        (json_ld(f'{{"@type": "ImageObject", "license": "{BY}"}}'), None),
        (f"<figure><a rel=license href={BY}>Photo</a></figure>", None),
        (json_ld('{"license": 3}') + json_ld('{"license": "\\ud800"}') + json_ld('{"license"'), None),
        (json_ld('{"license":' + "[" * 100_000), None),
        ("<link rel=license href=''><p>Licensed under the MIT licence.", None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_the_licence_is_what_the_page_declares_for_itself(html, declared):
    page = f"{html}<h1>T</h1><p>Words."
    assert meta(page).license == declared
    assert (b'"license"' in read(page).metadata) == (declared is not None)
