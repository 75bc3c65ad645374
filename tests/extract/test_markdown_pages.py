"""The recipe for Markdown."""

import codecs
import html
import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from surveyor.extract import worker
from surveyor.extract.metadata import load
from surveyor.extract.readers import read
from surveyor.extract.result import Reason

GUIDE = """\
---
title: Café fees
description: What a *transfer* costs.
lang: fr-CA
license: CC-BY-4.0
updated: 2027-01-05T10:00:00Z
---
import Tabs from '@theme/Tabs';

A transfer
costs **10** gwei; see [the table](table.md "Fees") and [limits][l]. ![chart](chart.png)

[l]: /limits#daily

<!-- not for readers -->

Setting `max_fee`
-----------------

* one
  + two
* three

~~~html title="index.html"
<meta charset="koi8-r"><meta name="robots" content="noindex">
# not a heading
~~~

Name | Value
:--|--:
`a\\|b` | 1<br>2

## Setting max_fee
"""
GUIDE_TEXT = """\
# Café fees

What a transfer costs.

A transfer costs 10 gwei; see the table and limits.

## Setting `max_fee`

- one
  - two
- three

```html
<meta charset="koi8-r"><meta name="robots" content="noindex">
# not a heading
```

| Name | Value |
| --- | --- |
| `a\\|b` | 1 2 |

## Setting max_fee
"""


def page(source):
    return read(source.encode(), "text/markdown")


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (GUIDE.encode(), "text/markdown"),
        (codecs.BOM_UTF8 + GUIDE.replace("\n", "\r\n").encode(), "TEXT/Markdown; variant=GFM"),
        (GUIDE.encode("utf-16"), "text/x-markdown"),
        (GUIDE.encode("cp1252"), "text/markdown; charset=windows-1252"),
    ],
    ids=["as written", "BOM and CRLF", "UTF-16", "windows-1252"],
)
def test_a_page_gives_these_bytes_however_it_is_saved(body, content_type):
    """If they change, so do stored digests: the recipe needs a new name."""
    found = read(body, content_type)
    assert (found.recipe, found.text, found.directives) == ("qed-markdown/1", GUIDE_TEXT, [])
    assert found.links == ["table.md", "/limits#daily"]
    assert json.loads(found.metadata) == {
        "base": None,
        "canonical": None,
        "lang": "fr-CA",
        "license": "CC-BY-4.0",
        "links": [{"href": "table.md", "text": "the table"}, {"href": "/limits#daily", "text": "limits"}],
        "sections": [
            {"anchor": "café-fees", "level": 1, "start": 0, "title": "Café fees"},
            {"anchor": "setting-max_fee", "level": 2, "start": 90, "title": "Setting max_fee"},
            {"anchor": "setting-max_fee-1", "level": 2, "start": 275, "title": "Setting max_fee"},
        ],
        "title": "Café fees",
    }


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("Use Vec<T> with <your-key>.", r"Use Vec\<T> with \<your-key>."),
        ("Define __init__, in __bold words__.", r"Define \_\_init\_\_, in bold words."),
        ("$a_1 * b_2 * c$ costs $5 or $6.", "$a_1 * b_2 * c$ costs $5 or $6."),
        (
            '<Steps>\n  <Step title="Get it">\n    Run:\n    ```sh\n    go\n    ```\n  </Step>\n</Steps>',
            "Get it\n\nRun:\n\n```sh\ngo\n```",
        ),
        (
            '<Field\n  name="limit" type="int" required icon={{a: 1}}>\nHow many.\n</Field>',
            "`limit`, int, required\n\nHow many.",
        ),
        ("<Warning>Keys are secret.</Warning>", "Warning\n\nKeys are secret."),
        ('!!! note "Mind"\n    One.\n\n    Two.\n\nAfter.', "> Mind\n>\n> One.\n>\n> Two.\n\nAfter."),
        ('=== "Go"\n\n    ```go\n    x := 1\n    ```', "Go\n\n```go\nx := 1\n```"),
        (":::tip\nDo it.\n:::", "Tip\n\nDo it."),
        ('{% tab title="Go" %}\nDo it.\n{% endtab %}', "Go\n\nDo it."),
        ("> [!WARNING]\n> Hot.", "> Warning\n>\n> Hot."),
        ("<details><summary>More</summary>\n\nHere.\n</details>", "More\n\nHere."),
        ("<table><tr><th>A<th>B\n\n<tr><td><code>x</code><td>*y*</table>", "| A | B |\n| --- | --- |\n| `x` | y |"),
        ("<pre><code>a &lt; b\n\n  c</code></pre>", "```\na < b\n\n  c\n```"),
        ("<script>\nalert(1)\n\n</script>\nWords.", "Words."),
        ("Term\n: Meaning.", "Term\n: Meaning."),
        ("Text.\n\n    indented code", "Text.\n\n```\nindented code\n```"),
        ("3. c\n4. d", "3. c\n4. d"),
        ("One.\n\n---\ntitle: Next\n---\n\n# Next page\n\nTwo.", "One.\n\n# Next page\n\nTwo."),
        ("One.\n\n---\nNote: this stays.\n\n---", "One.\n\nNote: this stays."),
        ("One.\n\n---\n\n---\nurl: /b.md\n---\n# Next page", "One.\n\n# Next page"),
        ('+++\ntitle = "Fees"\ndate = 2027-01-04\n+++\nWords.', "# Fees\n\nWords."),
        ("import A, {\n  B,\n} from 'a';\nimport $c from './c.png'\n\nWords.", "Words."),
        ("export const A = () => {\n  a();\n\n  return <b>B</b>;\n};\n\nWords.", "Words."),
        ("export KEY=1\n\nimport data from a file", "export KEY=1\n\nimport data from a file"),
        ("One {/* unsaid */} two.", "One two."),
        ("Paid.[^1]\n\n[^1]: Monthly.\n[^2]: Yearly.", "Paid.[^1]\n\n\\[^1]: Monthly.\n\n\\[^2]: Yearly."),
        ("::: code-group\n:::note[Mind]{#a}\nDo it.\n:::", "Mind\n\nDo it."),
        ('{% embed url="/a%20b" %}\nA film.\n{% endembed %}', "A film."),
        ('## Fees <Badge type="tip" text="beta" />', "## Fees beta"),
        ("# Fees\n\n> Generated on 2027-01-04\n\nDue on 2027-01-04.\n\nBuild ID: 8f3a", "# Fees\n\nDue on 2027-01-04."),
        ("<!-- never closed\n\nWords.", "\\<!-- never closed\n\nWords."),
    ],
)
def test_each_dialect_is_spelt_as_the_html_recipe_would(source, text):
    assert page(source).text == text + "\n"


@pytest.mark.parametrize(
    "heading",
    [
        '## Fees[\u200b](#own "Direct link")',
        "## Fees :id=own {docsify-ignore}",
        "## Fees {#own}",
        "## Fees :id=own",
        '## Fees <a id="own"></a>',
        '<h2 id="own">Fees</h2>\nWords.',
    ],
)
def test_a_heading_keeps_an_anchor_of_its_own(heading):
    found = page(heading)
    assert [(each.title, each.anchor) for each in load(found.text, found.metadata).sections] == [("Fees", "own")]


@pytest.mark.parametrize(
    "start",
    [
        "---\nrobots: [noindex]\n---",
        "+++\nnoindex = true\n+++",
        "---\nrobots: noindex\n---",
        "---\nnoindex: true\n---",
        '<meta name="robots" content="noindex">',
    ],
)
def test_a_page_may_refuse_crawlers_itself(start):
    assert page(f"{start}\n\n# Fees").directives == [("robots", "noindex")]


def test_a_badge_is_no_part_of_an_anchor():
    found = page('## Base fee <Badge text="beta"/>')
    assert [each.anchor for each in load(found.text, found.metadata).sections] == ["base-fee"]


def test_a_credential_in_a_link_is_not_stored_and_nofollow_is_not_followed():
    found = page('[a](a.md?api_key=hunter2) <a rel="nofollow" href="b.md">b</a> <Card href="/c" title="C"/>')
    assert "hunter2" not in found.text + found.metadata.decode()
    assert found.links == ["a.md?api_key=hunter2", "/c"]


def test_an_address_that_stands_alone_is_a_link():
    assert page("- Fees: https://example.org/fees.md.").links == ["https://example.org/fees.md"]


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (" \n<!-- x -->\n", "empty"),
        ("# Page not found", "soft_404"),
        (">" * 500 + " deep", "too_deep"),
        ("".join(f"{' ' * n}<Box>\n" for n in range(500)) + "</Box>", "too_deep"),
        (
            ">" * 90
            + " ```\n"
            + (">" * 90 + "\n") * 15_000
            + "<table><tr>"
            + "<td>x" * 2000
            + "<tr><td>y" * 2000
            + "</table>",
            "too_complex",
        ),
    ],
    ids=["empty", "soft 404", "quotes", "components", "padded rows"],
)
def test_a_page_with_no_text_says_why(source, reason):
    assert page(source).reason == reason


@pytest.mark.parametrize(
    "line", ["<!--\n", "<table>\n\n", "---\na: b\n", "<a b='\n", "$$\n\n", "[a](", "<b>*a ", "{/* ", "import {\n"]
)
def test_many_openings_that_never_close_stay_within_the_workers_limits(line):
    assert worker.extract(("Words.\n\n" + line * 5000).encode(), "text/markdown").text


MARKS = [
    "# ",
    "> ",
    "- ",
    "1. ",
    "    ",
    "\n",
    "\n\n",
    "`",
    "```",
    "*",
    "_",
    "~~",
    "|",
    "|---|",
    "[",
    "](a)",
    "\\",
    "&#0;",
]
MARKS += [
    "word",
    " ",
    "é",
    "\0",
    "\r",
    "---\n",
    "title: x\n",
    ": ",
    "$",
    "$$",
    "!!! note\n",
    ":::",
    "<!--",
    "-->",
    "{#a}",
]
MARKS += [
    "&#10;",
    "<br>",
    "<Tab title='t'>",
    "</Tab>",
    "<table>",
    "<tr>",
    "<td>",
    "</table>",
    "<pre>",
    "</pre>",
    "<h2>",
]
MARKS += ["</h2>", "<a href=x>", "</a>", "<code>", "</code>", "<div>", "</div>", 'title: "\\0\\ud800"\n']


@settings(max_examples=500)
@given(st.lists(st.sampled_from(MARKS), max_size=30).map("".join).map(str.encode) | st.binary())
def test_any_bytes_give_a_tidy_text_or_a_reason(body):
    found = read(body, "text/markdown")
    if found.text is None:
        assert found.reason in list(Reason)
        return
    assert found.text.encode().endswith(b"\n") and "\0" not in found.text and found.text.strip()
    sections = load(found.text, found.metadata).sections
    assert all(found.text.startswith("#" * each.level + " ", each.start) for each in sections)
    assert len({each.anchor for each in sections}) == len(sections)


@settings(max_examples=300)
@given(st.lists(st.sampled_from([*MARKS[:16], " alpha ", " beta ", " gamma "]), max_size=30).map("".join))
def test_no_word_that_commonmark_shows_is_lost(source):
    shown = html.unescape(re.sub("<[^>]*>", "", MarkdownIt().enable("table").render(source)))
    assert re.findall("alpha|beta|gamma", shown) == re.findall(
        "alpha|beta|gamma", re.sub("(?m)^[-> 0-9.]*```[a-z]+$", "", page(source).text or "")
    )
