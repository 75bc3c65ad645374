"""API references: their signatures and tables, and a section with the site's anchor for each name."""

import pytest

from surveyor.extract.metadata import load
from tests.extract.pages import main, read, text

LINKS = "<ul><li><a href=a>Alpha</a><li><a href=b>Beta</a><li><a href=c>Gamma</a></ul>"


def sections(html):
    """Those after the title, each with its first line."""
    reading = read(f"<main><h1>Title</h1>{html}</main>")
    found = load(reading.text, reading.metadata).sections[1:]
    return [(each.title, each.anchor, reading.text[each.start :].partition("\n")[0]) for each in found]


DEFINITIONS = {
    "a marked name": (
        '<p class=src><a id="v:open" class=def>open</a> :: Jar <a href="src/J.html#open">Source</a> '
        '<a href="#v:open">#</a></p>',
        ("open", "v:open", "`open :: Jar`"),
    ),
    "a name in a code block": ("<pre><span id=VALshut>val shut</span> : t</pre>", ("shut", "VALshut", "```")),
    "a box around a signature": (
        "<div id=method-i-label class=method-detail><div class=method-heading><span class=method-name>label</span>"
        "<span>(text)</span> <span>click to toggle source</span></div><p>Labels it.</div>",
        ("label", "method-i-label", "`label(text)`"),
    ),
    "a box that is named as an entry": (
        "<div id=m-seal class=method-detail><p>seal <span>click to show source</span><p>Seals it.</div>",
        ("seal", "m-seal", "seal"),
    ),
    "an operator": (
        "<div id='<<(item)-method'><div class=signature>def <b>&lt;&lt;</b>(item)</div></div>",
        ("<<", "<<(item)-method", "`def <<(item)`"),
    ),
    "a field among blocks": (
        "<span id=field.lid><a href=#field.lid></a><code>lid: Lid</code></span><span><div>Old.</div></span>",
        ("lid", "field.lid", "`lid: Lid`"),
    ),
    "a box around code": (
        "<div id=val-fill><a href=#val-fill></a><code>val fill : t</code></div><p>Fills it.",
        ("fill", "val-fill", "`val fill : t`"),
    ),
    "a row": (
        "<table><tr><th>Name<th>Use<tr><td><p><a name=JAR-FULL:CAPS></a>JAR_FULL</p><td>No room.</table>",
        ("JAR_FULL", "JAR-FULL:CAPS", "| JAR_FULL | No room. |"),
    ),
    "a row with an anchor that spells nothing": (
        "<table><tr><td><a id=x7q></a>void<td><b>rinse</b> (int times)</table>",
        ("rinse", "x7q", "| void | rinse (int times) |"),
    ),
    "a term after its anchor": ("<dl><a name=f7></a><dt><b>pour(X)</b><dd>Pours.</dl>", ("pour", "f7", "pour(X)")),
    "a term that is code": ("<dl><div id=SIZE><dt><pre>SIZE = 3</pre><dd>Litres.</div></dl>", ("SIZE", "SIZE", "```")),
    "a term of several blocks": ("<dl><dt id=MAX>MAX<p>The most.</p><dd>9</dl>", ("MAX", "MAX", "MAX")),
    "a short name in a list of terms": (
        "<dl><div id=PI><dt><pre>PI = 3</pre><dd>Near.</div></dl>",
        ("PI", "PI", "```"),
    ),
    "a name in a sentence": (
        "<p>When it is full, the jar gives you <a name=c-JAR_FULL><code>JAR_FULL</code></a>.",
        ("JAR_FULL", "c-JAR_FULL", "When it is full, the jar gives you `JAR_FULL`."),
    ),
    "a field below its comment": (
        "<pre>type Jar struct {\n<span id=Jar.Lid></span>  <span>// What shuts it.</span>\n  Lid bool\n}</pre>",
        ("Lid", "Jar.Lid", "```"),
    ),
    "a row of styled words under a decorator": (
        "<div id=Jar.fill><div class=attr><div>@cached</div> <span>def</span> <span class=name>fill</span>"
        "<span>(*args)</span> <label for=s>View Source</label></div><h6 id=args>Arguments</h6><p>Any.</div>",
        ("fill", "Jar.fill", "`@cached def fill(*args)`"),
    ),
    "a name in bold, whose anchor ends with a type": (
        "<div id='full?:Bool-method'><div class=signature>def <b>full?</b> : Bool</div></div>",
        ("full?", "full?:Bool-method", "`def full? : Bool`"),
    ),
    "a heading after a link to its box": (
        "<section id=pour/2><div><a href=#pour/2><span class=sr-only>Link here</span></a><h2>pour(a, b)</h2></div>",
        ("pour(a, b)", "pour/2", "## pour(a, b)"),
    ),
    "a word that prose defines": ("<p>A <dfn id=x-lid>lid</dfn> shuts it.", ("lid", "x-lid", "A lid shuts it.")),
    "a heading in a box that links to itself": (
        "<section id=method.open><span>1.2</span><a href=#method.open></a><h4>fn open()</h4><p>Opens.</section>",
        ("fn open()", "method.open", "#### fn open()"),
    ),
    "an anchor before the list that a heading opens": (
        "<a id='tip(int)'>\n<!-- -->\n</a><ul><li><h4>tip</h4><p>Tips it.</ul>",
        ("tip", "tip(int)", "#### tip"),
    ),
    "an anchor that ends the paragraph before": (
        "<p>Jars.<a name=lb2>&nbsp;</a><table><tr><td><h2>Lids</h2></table>",
        ("Lids", "lb2", "## Lids"),
    ),
    "a heading that links to one of its anchors": (
        "<h6><a name=h0></a><a name=result></a><a href=jar.html#result>Result</a></h6>",
        ("Result", "result", "###### Result"),
    ),
    "an id that holds a signature's hash": (
        "<div id=map-fffff812><div class=signature>def <a href=Jar.html#map-fffff812>map</a>(f: F)</div></div>",
        ("map", "map-fffff812", "`def map(f: F)`"),
    ),
    "a heading that mentions a type": (
        "<a id=size></a><h4>def size: <a name=core.Int href=Int.html>Int</a></h4>",
        ("def size: Int", "size", "#### def size: Int"),
    ),
    "a decorated signature in a list of entries": (
        "<div id=members><div><a name=depth>\n</a><div class=functionHeader>@property<br>def depth(self): "
        "<a href=jar.py>\n(source)\n</a></div><p>How deep.</div></div>",
        ("depth", "depth", "`@property def depth(self):`"),
    ),
    "a word that links to its own anchor": (
        "<p>(<a name='(d.x7)'></a><span><a href='#%28d.x7%29'>jar-&gt;list</a></span> jar)",
        ("jar->list", "(d.x7)", "(jar->list jar)"),
    ),
    "an entry with headings of its own": (
        "<dl><dt><a name=drain></a>drain (jar)<dd>Empties it.<h3>Returns:</h3>The litres.</dl>",
        ("drain (jar)", "drain", "drain (jar)"),
    ),
    "the id that the page links to": (
        "<p><a href='#add(T)'>add</a></p><section id='add(T)'><h3 id='add(Object)'>add</h3></section>",
        ("add", "add(T)", "### add"),
    ),
}


@pytest.mark.parametrize(("html", "section"), DEFINITIONS.values(), ids=DEFINITIONS)
def test_a_defined_name_is_a_section_with_the_sites_anchor(html, section):
    assert sections(html) == [section]


@pytest.mark.parametrize(
    "html",
    [
        "<p id=storage>Storage is cheap in winter.",
        "<p id=note><b>Note</b>: it is fragile.",
        "<div id=tab-npm><pre>npm install jar</pre></div>",
        "<p class=src><a href=#v:open>open</a> :: Jar",
        "<p><a id=ref-for-open href=#open><code>open</code></a> is used here.",
        "<p><span id=max_size hidden><code>max_size</code></span></p>",
        "<pre><span id=line-1></span><span id=open>open</span> = 1</pre>",
        "<pre><div id=Jar.open>def open(self):\n    pass</div></pre>",
        "<pre><span id=open>open</span>" + " = 1\n" * 50 + "</pre>",
        "<p><a id=ex-a></a><a href=#ex-a>Example 3</a> shows it.",
        "<ol><li id=fn1><code>fn1</code> is a footnote.</ol>",
    ],
)
def test_prose_uses_and_source_files_define_nothing(html):
    assert sections(html) == []


def test_names_that_share_a_line_are_each_a_section():
    html = "<p class=src><a id=v:a class=def>a</a>, <a id=v:b class=def>b</a> :: Int"
    assert sections(html) == [("a", "v:a", "`a, b :: Int`"), ("b", "v:b", "`a, b :: Int`")]


def test_a_signature_under_its_heading_shares_the_anchor():
    html = "<section id='dim(int)'><h3>dim</h3><div class=member-signature>void dim(int by)</div></section>"
    assert [anchor for _, anchor, _ in sections(html)] == ["dim(int)", "dim(int)"]


def test_a_buttons_id_is_no_anchor():
    assert sections("<h2>Jar<button id=copy-path><img id=icon></button></h2>") == [("Jar", None, "## Jar")]


def test_an_anchor_that_ends_a_heading_is_not_the_next_ones():
    assert [anchor for _, anchor, _ in sections("<h2>One<a id=a></a></h2><h2>Two</h2>")] == ["a", None]


def test_a_manual_in_one_page_loses_the_bar_above_each_section():
    bar = "<div class=header><p>Next: <a href=#Wasps>Social wasps</a>, Up: <a href=#Top>Insects</a></div>"
    html = f"<div id=Bees>{bar}<span id=Bees-1></span><h3>Bees</h3><p>Hum.</div>"
    assert main(html) == "### Bees\n\nHum."
    assert sections(html) == [("Bees", "Bees", "### Bees")]


def test_a_repeated_id_names_only_its_first_place():
    entry = "<article><h4 id={0}-1>{0}</h4><div><h3 id=types>Types</h3></div></article>"
    assert [section[1:] for section in sections(entry.format("open") + entry.format("shut"))] == [
        ("open-1", "#### open"),
        ("types", "##### Types"),
        ("shut-1", "#### shut"),
        ("shut-1", "##### Types"),
    ]
    assert [anchor for _, anchor, _ in sections("<h2 id=a>One</h2><h2 id=a>Two</h2>")] == ["a", None]
    assert [anchor for _, anchor, _ in sections("<p id=a>Words.</p><h2 id=a>One</h2>")] == [None]


def test_a_pages_article_keeps_its_heading_levels():
    page = "<article><h3 id=a>A</h3><h2 id=b>B</h2><h3 id=c>C</h3><h2>D</h2></article>"
    assert text(page) == "### A\n\n## B\n\n### C\n\n## D"


TEXTS = {
    "a type's pop-up": (
        "<pre>x = <span class=annot><span class=annottext>Int\n</span><a href=#y>y</a></span></pre>",
        "```\nx = y\n```",
    ),
    "a pop-up with no name": ("<pre>x = <span><span>Int\n</span><a href=#y>y</a></span></pre>", "```\nx = y\n```"),
    "a pop-up paired with its word": (
        "<pre><span><span class=popover>Int</span>x</span> = <span class=tooltip title=Int>y</span></pre>",
        "```\nx = y\n```",
    ),
    "a hidden pop-up": (
        "<pre>x = <span>y<span hidden>Int</span></span> + <span><span class=hover-type>Int</span>z</span></pre>",
        "```\nx = y + z\n```",
    ),
    "folded lines": ("<pre><span>a\n<span hidden>b\n</span></span>c</pre>", "```\na\nb\nc\n```"),
    "a template's prototype in cells": (
        "<table><tr><td>template&lt;T&gt;<tr><td>static<td>int<td>f<td>(<td>T a<td>)</table>",
        "`template<T> static int f(T a)`",
    ),
    "fields after a line of code": (
        "<div><code>type t = {</code><table><tr><td><code>g : int;</code><td><span>(*</span><p>Grams</p>*)</table>",
        "`type t = {`\n\n`g : int;` Grams",
    ),
    "tabs with no role": ("<div><span class=tab>All</span><span class=tab>Static</span></div>", "All Static"),
    "links that operate a heading": (
        "<h2>Lids <a href=# class=list_toggle>collapse</a></h2><h2 id=a>Jars<a href=#a>Permalink</a></h2>",
        "## Lids\n\n## Jars",
    ),
    "a name that is also a button's word": ("<h2>io::<a href=#>copy</a></h2>", "## io::copy"),
    "a switch for the source": (
        "<details class=source-toggle><summary>Source</summary></details><pre>def f</pre>",
        "```\ndef f\n```",
    ),
    "bare links that turn the page": (
        "<p>Next up</p><a href=a>Previous</a> <a href=b>Up</a> <a href=c>Next</a>",
        "Next up",
    ),
    "a prototype in cells": ("<table><tr><td>int f(<td>int a,<tr><td><td>int b);</table>", "`int f(int a, int b);`"),
    "a tooltip in code": ("<pre>f(<span>x<span role=tooltip>int</span></span>)</pre>", "```\nf(x)\n```"),
    "a pop-up and its sign in a heading": (
        "<h4>fn all()<span class=tooltip>ⓘ<span class=tooltip-content>impl All</span></span></h4>",
        "#### fn all()",
    ),
    "a word that opens a pop-up": (
        "<p>Pay <span class=tooltip>gas<span class=tooltiptext>A fee</span></span>.",
        "Pay gas.",
    ),
    "a term that has a tooltip": ("<p><span>Pay <span class=tooltip>gas</span></span>", "Pay gas"),
    "a sign in code": ("<pre>f()<span class=x-tooltip>ⓘ<span>More</span></span></pre>", "```\nf()\n```"),
    "a shape as a permalink": ("<h2><a href=#a>◆&nbsp;</a>latch()</h2>", "## latch()"),
    "a heading's margin": (
        "<section id=f><span>1.9 · <a class=src href=s>source</a></span><h4>fn f()</h4></section>",
        "#### fn f()\n\n1.9",
    ),
    "links that run code or show its source": (
        "<pre>go()</pre><a href=/play>Run</a><p>Goes.</p><a href=g.nim#L3>Source</a><p><a href=r>Run</a></p>",
        "```\ngo()\n```\n\nGoes.\n\nRun",
    ),
    "a type called Source": ("<p class=src>f :: <a href=#t:Source>Source</a>", "`f :: Source`"),
    "a short cell with a label's class": (
        "<table><tr><td class=copy>Pear<td>a<tr><td class=src>Plum<td>b</table>",
        "| Pear | a |\n| --- | --- |\n| `Plum` | b |",
    ),
    "a signature in cells": (
        "<table><tr><td>bool boil<td>(<td>int&nbsp;<td><em>litres</em>,"
        "<tr><td><td><td>T*<td>lid<tr><td><td>)<td>const</table>",
        "`bool boil(int litres, T* lid) const`",
    ),
    "a table of brackets": (
        "<table><tr><td>round<td>(<td>)<tr><td>curly<td>{<td>}</table>",
        "| round | ( | ) |\n| --- | --- | --- |\n| curly | { | } |",
    ),
    "fields with comments": (
        "<table><tr><td><code>int grams;</code><td><code>/*</code><td><p>Weight.<td><code>*/</code></table>",
        "`int grams;` Weight.",
    ),
    "the cases of a type": (
        "<pre>type t =</pre><table><tr><td><code>|</code><td><code>Full</code></table>",
        "```\ntype t =\n```\n\n`|` `Full`",
    ),
    "wrapped code in a cell": (
        "<table><tr><th>A<th>B<tr><td><div><code>f(int a,\n int b)</code></div><td>Does.</table>",
        "| A | B |\n| --- | --- |\n| `f(int a, int b)` | Does. |",
    ),
    "tabs that filter one panel": (
        "<div role=tablist><b role=tab aria-controls=p>Old</b><b role=tab aria-controls=p aria-selected=true>All</b>"
        "</div><div role=tabpanel id=p>Rows.</div>",
        "All\n\nRows.",
    ),
    "code whose lines end in br": (
        "<p><code>\n  &lt;Lock&gt;<br>\n  <span class=indent>\n   Key\n   brass<br>\n  "
        "</span>\n  &lt;/Lock&gt;\n </code></p>",
        "```\n<Lock>\n    Key brass\n</Lock>\n```",
    ),
    "a numbered listing": (
        "<div class=fragment><div class=line><span class=lineno> 1</span>&nbsp;a</div>\n"
        "<div class=line><span class=lineno> 2</span>&nbsp; b</div>\n<div class=ttc>x</div>\n</div>",
        "```\na\n b\n```",
    ),
    "a line that is a block only by its class": (
        "<pre><span class=marked-code-line>a</span><span class=marked-code-line>b</span>c\nd</pre>",
        "```\na\nb\nc\nd\n```",
    ),
    "a table named as a menu": (
        "<table class=related><tr><th>A<th>B<tr><td><a href=a>alpha</a><td><a href=b>beta</a></table>",
        "| A | B |\n| --- | --- |\n| alpha | beta |",
    ),
    "an icon's meaning": (
        "<p><code>align</code> <abbr><span class=sr-only>Deprecated</span></abbr>",
        "`align` Deprecated",
    ),
}


@pytest.mark.parametrize(("html", "expected"), TEXTS.values(), ids=TEXTS)
def test_a_reference_reads_as_a_browser_shows_it(html, expected):
    assert main(html) == expected


def test_a_header_inside_the_content_gives_its_facts_and_the_title():
    page = (
        "<title>Garden.Hose</title><div id=site-header><p>Garden.Hose</p></div><div id=content><div id=module-header>"
        "<table><tr><th>State<td>new</table><p>Garden.Hose</p></div><h1>Watering</h1><p>Slowly.</div>"
    )
    assert text(page) == "| State | new |\n| --- | --- |\n\n# Garden.Hose\n\n# Watering\n\nSlowly."


@pytest.mark.parametrize(("line", "kept"), [("Package", "Package org.acme.ovens\n\n"), ("Back to", "")])
def test_a_labelled_link_above_the_title_stays_unless_it_only_leads_away(line, kept):
    page = f"<main><div>{line} <a href=p>org.acme.ovens</a></div><h1>Timer</h1><p>Rings.</main>"
    assert text(page) == f"{kept}# Timer\n\nRings."


def test_a_qualified_name_whose_parts_are_links_is_kept():
    name = "<a href=a>acme</a>.<a href=b>ovens</a>"
    assert text(f"<main><p>Namespace: {name}</p><h1>Timer</h1></main>") == "Namespace: acme.ovens\n\n# Timer"
    page = f"<body><noscript><h1>No search</h1></noscript><div class=page-header><h1>{name}</h1></div><p>Bakes."
    assert text(page) == "# acme.ovens\n\nBakes."


@pytest.mark.parametrize(
    "front", ["<h2>Bees</h2><span id=a></span>", f"<div class=titlepage><h1>Bees</h1><p>{'Hum. ' * 200}</div>"]
)
def test_a_books_contents_follow_its_title(front):
    assert text(f"<div>{front}<div class=toc>{LINKS}</div></div>").endswith("- Alpha\n- Beta\n- Gamma")


def test_bars_of_links_go_from_both_ends_of_a_page_with_no_h1():
    bar = "<div>Go to part: <a href=1>1</a> <a href=2>2</a> <a href=3>3</a> <a href=4>4</a></div>"
    turn = "<div><a href=1>[Previous]</a> <a href=3>[Next]</a></div>"
    assert (
        text(f"{bar}<h3>Clocks</h3><p>Tick.</p>{LINKS}{bar}{turn}") == "### Clocks\n\nTick.\n\n- Alpha\n- Beta\n- Gamma"
    )


def test_numbered_lines_of_source_define_nothing_whatever_their_ids_start_with():
    line = "<span id=fill-{0}><a href=#fill-{0}><span class=linenos>{0}</span></a>{1}\n</span>"
    assert sections(f"<pre>{line.format(7, 'def fill():')}{line.format(8, '  pass')}</pre>") == []


@pytest.mark.parametrize("box", ["<p>First, {} runs.", "<dl><dt>{}<dd>See there.</dl>"])
def test_an_anchor_that_indexes_a_mention_defines_nothing(box):
    assert sections(box.format("<span id=index-2-jar_fill></span><a href=#jar_fill><code>jar_fill()</code></a>")) == []


def test_a_box_in_monospace_is_code_and_the_note_of_a_copy_button_goes():
    page = (
        "<div class=copy-popup-wrapper>Link copied to clipboard</div><div class=monospace>fun fill(): List&lt;T></div>"
    )
    assert main(page) == "`fun fill(): List<T>`"


def test_a_line_break_inside_styled_inline_code_parts_its_words():
    assert main("<p>Use <tt><span>var a;<br>var b;</span></tt></p>") == "Use `var a; var b;`"
