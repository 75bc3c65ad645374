"""What is content, and what is the site's boilerplate."""

import pytest

from tests.extract.pages import main, read, text

LINKS = "<ul><li><a href=a>Alpha</a><li><a href=b>Beta</a><li><a href=c>Gamma</a></ul>"
ARTICLE = "<h1>Gas</h1><p>Every step costs gas, which the sender pays.</p>"
TEXT = "# Gas\n\nEvery step costs gas, which the sender pays."

LAYOUTS = {
    "main": "<header>Acme {v}</header><main>{article}</main><div>Build {v}</div>",
    "role": "<div>Acme {v}</div><div role=main>{article}</div>",
    "boilerplate inside main": (
        "<main><div class=md-sidebar>{links}</div><ol class=breadcrumbs><li>{v}</ol>{article}"
        "<div class=toc><a href=#a>Gas</a> <a href=#b>Fees</a></div>"
        "<a class=edit-this-page href=e>Improve {v}</a><footer>{v}</footer></main>"
    ),
    "article": "<main><div>Version {v}</div><article>{article}</article><div>Share {v}</div></main>",
    "tags": "<header>Acme {v}</header><nav>{v}</nav>{article}<aside>{v}</aside><footer>{v}</footer>",
    "ids": "<div id=header>Acme {v}</div><div id=sidebar>{v}{links}</div>{article}<div id=footer>{v}</div>",
    "content id": "<div>Acme {v}</div><div id=content>{article}</div><div>Build {v}</div>",
    "layout table": "<table><tr><td>{links}<a href=v>{v}</a><td>{article}</table><p>© 2020 Acme {v}",
    "the site's name as h1": "<div class=header><h1><a href=/>Acme {v}</a></h1></div>{article}",
    "wrapper named for its sidebar": "<div class=layout-sidebar><nav>{v}</nav>{article}</div>",
    "last updated": "<main>{article}<p>Last updated on 3 May 20{v} by Ada</p></main>",
    "cookie notice": "{article}<div class=cookie-banner><p>We use cookies {v}.</p></div><div role=dialog>{v}</div>",
    "nonces": "<main>{article}<script nonce={v}>{v}</script><span hidden>{v}</span><input value={v}><!--{v}--></main>",
    "page turns": "<main>{article}<a href=n><span>Next</span><span>Fees {v}</span></a></main>",
    "CSS modules": "<main>{article}<div class=lastUpdated_JAkA>{v}</div></main>",
    "two landmarks": "<main hidden>{v}</main><main>{article}</main>",
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
@pytest.mark.parametrize("version", ["17", "26 again"])
def test_the_text_does_not_change_with_the_boilerplate(layout, version):
    assert text(layout.format(article=ARTICLE, links=LINKS, v=version)) == TEXT


@pytest.mark.parametrize(
    "heading",
    [
        "<h2>Fees<a class=headerlink href=#f>Link</a></h2>",
        "<h2><a href=#f>#</a> Fees</h2>",
        "<h2><a href=#f>Fees</a></h2>",
        "<h2>Fees <a href=#f><span class=sr-only>Section titled Fees</span><svg><text>x</text></svg></a></h2>",
        "<h2 class=anchorTargetStickyNavbar_Vzrq><a href=f>Fees</a></h2>",
        "<h2><button aria-expanded=false>Fees</button></h2>",
        "<h2>Fees<button>Copy link</button></h2>",
    ],
)
def test_headings_lose_their_anchors_and_nothing_else(heading):
    assert main(heading) == "## Fees"


TABS = {
    "roles, in order": (
        "<ul role=tablist><li role=tab>A<li role=tab>B</ul>"
        "<div><div role=tabpanel>one</div><div role=tabpanel hidden>two</div></div>"
    ),
    "roles, by id": (
        "<div><div role=tablist><button role=tab aria-controls=b>B</button><button role=tab id=a>A</button></div></div>"
        "<div role=tabpanel aria-labelledby=a>one</div><div role=tabpanel id=b hidden>two</div>"
    ),
    "labels among panels": "<input id=a><label for=a>A</label><div>one</div><input id=b><label for=b>B</label><div>two",
    "a row of labels": (
        "<div class=tabs><input><label>A</label><input><label>B</label></div>"
        '<div><div><p>one</div><div style="display:none"><p>two</div></div>'
    ),
    "an accordion": (
        "<div role=tablist><div role=tab>A</div><div role=tabpanel>one</div>"
        "<div role=tab>B</div><div role=tabpanel>two</div></div>"
    ),
}


@pytest.mark.parametrize("tabs", TABS.values(), ids=TABS)
def test_each_tab_has_its_label_even_while_hidden(tabs):
    assert main(tabs) == "A\n\none\n\nB\n\ntwo"


def test_a_panel_that_is_the_only_one_sent_gets_the_selected_label():
    tabs = "<div role=tablist><b role=tab>A</b><b role=tab aria-selected=true>B</b></div><div role=tabpanel>two</div>"
    assert main(tabs) == "B\n\ntwo"


@pytest.mark.parametrize(
    "html",
    [
        "<section id=navigation><p>Keep these words.</p></section>",
        "<div class=section id=search><p>Keep these words.</p></div>",
        "<p>Intro.</p><div class=sidebar><p>Keep these words.</p></div>",
        "<div class=card-header>Keep these words.</div>",
        "<p>Keep <span class=menu>these</span> words.</p>",
        "<p>Keep <button>these</button> words.</p>",
        "<div class=copy><p>Keep these words.</p></div>",
        "<aside class=footnote><a href=x>Keep these words.</a></aside>",
        "<aside><p>Keep these words. <a href=x>a/long/path/to/a/source/file.ts</a></aside><h2>More</h2>",
        "<form><p>Keep these words.</p></form>",
        '<div class="hidden md:block">Keep these words.</div>',
        "<table><tr><th>a<th>b<tr><td class=lang>Keep these words.<td>c</table>",
        "<p>Last updated: 3 fixes. Keep these words.</p>",
        "<p>Last modified times are kept. Keep these words.</p>",
    ],
)
@pytest.mark.parametrize("page", ["<main><h1>T</h1>{}</main>", "<h1>T</h1>{}"])
def test_content_is_kept_whatever_it_is_called(page, html):
    assert "Keep these words." in text(page.format(html))


@pytest.mark.parametrize("index", [LINKS, f"<div class=toc>{LINKS}</div>", f"<nav>{LINKS}</nav>"])
def test_an_index_page_keeps_its_list_of_links(index):
    assert main(index) == "- Alpha\n- Beta\n- Gamma"


def test_a_list_of_links_alone_is_text():
    assert text(f"<div class=menu>{LINKS}</div>") == "- Alpha\n- Beta\n- Gamma"


def test_links_before_the_first_section_are_not_taken_for_a_menu():
    assert text(f"<main>{LINKS}<h2>More</h2><p>Words.</main>").startswith("- Alpha")


def test_a_title_above_the_landmark_is_kept_but_the_sites_name_is_not():
    assert text("<title>Gas - Acme</title><div><h1>Gas</h1></div><main><p>Words.</main>") == "# Gas\n\nWords."
    assert text("<title>Acme - Gas</title><header><h1>Acme</h1></header><main><p>Words.</main>") == "Words."


def test_an_empty_landmark_does_not_hide_the_page():
    assert text(f"<main></main>{ARTICLE}") == TEXT


def test_a_nav_that_was_never_closed_does_not_hide_the_page():
    assert text(f"<nav>{ARTICLE}" + "<p>More words about gas.</p>" * 40).startswith(TEXT)


def test_streamed_parts_go_where_their_placeholders_are():
    page = (
        "<main><h1>Gas</h1><!--$?--><template id=B:0></template><p>Loading…</p><!--/$--><p>End.</p></main>"
        "<div hidden id=S:0><p>One.</p><template id=P:1></template></div><div hidden id=S:1><pre>two</pre></div>"
    )
    assert text(page) == "# Gas\n\nOne.\n\n```\ntwo\n```\n\nEnd."


def test_an_article_served_only_in_noscript_is_read():
    page = f"<body><div id=app></div><script src=a.js></script><noscript>{ARTICLE * 20}</noscript>"
    assert text(page).startswith(TEXT)


def test_a_landmark_that_is_only_a_card_does_not_hide_the_article():
    page = f"<title>Blog</title>{ARTICLE}{'<p>More words about gas.</p>' * 60}<main><h3>Another post</h3><p>Read</main>"
    assert text(page).startswith(TEXT)


def test_an_article_in_a_box_named_sidebar_is_kept():
    words = "<p>More words about gas.</p>" * 30
    page = f"<h1>Gas</h1><div class=page-sidebar><nav>{LINKS}</nav><div>{words}</div></div>"
    assert text(page).count("More words") == text(f"<main>{page}</main>").count("More words") == 30


def test_cards_under_a_heading_are_not_a_pager():
    cards = "<a href=a><svg></svg><p>Stake</p></a><a href=b class=ml-auto><svg></svg><p>Vote</p></a>"
    assert main(f"<p>Words.</p><div>{cards}</div>") == "Words."
    assert main(f"<p>Words.</p><h2>Next steps</h2><div>{cards}</div>").endswith("Stake\n\nVote")


@pytest.mark.parametrize("age", ["3 days ago", "3 个月前"])
def test_a_relative_time_in_the_text_becomes_its_date(age):
    row = f"<tr><td>v2<td><time datetime=2025-06-07T08:09:10Z>{age}</time>"
    assert main(f"<table>{row}</table>").startswith("| v2 | 2025-06-07 |")


@pytest.mark.parametrize(
    "stamp",
    [
        "<p>Posted 1 hour ago",
        "<p>Posted 3 days ago by Ann",
        "<p>Generated on 2027-01-04 12:00:01 UTC from commit 3f9a2c1",
        "<p>Generated on Mon Jan 4 2027 from commit <code>abcdef0</code>.",
        "<p>Build ID: 8f3a-22c1",
        "<p>Rendered in 12 ms",
        "<h2>Feedback</h2><p>Was this page helpful?<p>Thank you, and do write to us.",
    ],
)
def test_a_stamp_or_a_closing_form_is_not_text(stamp):
    assert main(f"<p>Words.</p>{stamp}") == "Words."


@pytest.mark.parametrize(
    "line",
    [
        "The fee was raised 2 days ago.",
        "Generated on 2027-01-04, the key expires in a year.",
        "Build ID 7 fixes the fee.",
        "Built on Ethereum",
    ],
)
def test_a_sentence_about_a_build_or_an_age_is_text(line):
    assert main(f"<p>{line}") == line


def test_an_age_goes_from_the_middle_of_a_page_too():
    assert "ago" not in main("<p>Words." * 9 + "<p>Edited 2 hours ago" + "<p>Words." * 9)


def test_a_title_that_is_given_twice_is_written_once():
    assert text("<div><h1>Gas</h1></div><h1>Gas</h1><p>Words.") == "# Gas\n\nWords."


def test_a_shadow_root_is_read_with_its_slots_filled():
    card = (
        "<x-card><template shadowrootmode=open><style>a{}</style><h2><slot name=t>Untitled</slot></h2><p><slot></slot>"
        "<p><slot name=u>Fallback.</slot><x-b><template shadowrootmode=open><a href=in>Inner.</a></template></x-b>"
        "</template>Body.<b slot=t>Fees</b></x-card><template><p>Inert.</template>"
        "<svg><template shadowrootmode=open></template></svg>"
    )
    assert main(card) == "## Fees\n\nBody.\n\nFallback.Inner."
    assert read(card).links == ["in"]


@pytest.mark.parametrize(
    ("html", "expected"),
    [
        ("土の表\n  面が<b>乾\n</b>く", "土の表面が乾く"),
        ("用\n<code>ls</code>\n列\n出", "用 `ls` 列出"),
        ("한\n글 a\n字", "한 글 a 字"),
    ],
)
def test_a_wrapped_line_of_chinese_or_japanese_gains_no_space(html, expected):
    assert main(f"<p>{html}") == expected
