"""Crawled text is rendered well, and stays text."""

import html
import shlex
from urllib.parse import urlencode

from playwright.sync_api import expect

from tests.support.sites import Answer, page, robots

ARTICLE = """<!doctype html><main><h1>Levels</h1>
<p>Use <code>a`b</code> and <del>chains</del> tapes.<br># Not a heading</p>
<ol start="9"><li>Set up<ul><li>the tripod</li></ul></li><li><p>Read</p><pre>x | y

```
done</pre></li></ol>
<blockquote><p>Measure twice.</p></blockquote><dl><dt>Datum</dt><dd>Where heights start.</dd></dl>
<table><tr><th>Mark</th><th>Note</th><th>Height</th></tr><tr><td>A | B</td><td></td><td>12</td></tr></table></main>"""


def test_each_kind_of_block_comes_back_as_it_was(surveyor, site, browse):
    surveyor.crawl(site({"/": Answer(ARTICLE)}).url())
    text = browse().locator(".text")
    expect(text.get_by_role("heading")).to_have_text(["Levels"])
    expect(text.locator("p").first).to_have_text("Use a`b and chains tapes. # Not a heading")
    expect(text.locator("p code, p s")).to_have_text(["a`b", "chains"])
    expect(text.locator('ol > li[value="9"] > ul > li')).to_have_text("the tripod")
    assert text.locator('ol > li[value="10"] pre').text_content() == "x | y\n\n```\ndone"
    expect(text.locator("blockquote, .term, .definition")).to_have_text(
        ["Measure twice.", "Datum", "Where heights start."]
    )
    expect(text.locator("td")).to_have_text(["A | B", "", "12"])


def test_characters_that_markdown_escapes_come_back_as_they_were(surveyor, site, browse):
    lines = [
        "1. no list",
        "- no item",
        "*a* _b_ ~~c~~ `d` <e> &amp; [f](g)",
        r"C:\*\{x}\ \\ end\ ",
        "> no quote",
        "---",
    ]
    body = "".join(f"<p>{html.escape(line)}</p>" for line in lines) + r"<p><code>a\*b\</code> stays</p>"
    surveyor.crawl(site({"/": Answer(f"<main><h1>Marks in C#</h1>{body}</main>")}).url())
    tab = browse()
    expect(tab.locator(".text p")).to_have_text([*lines, "a\\*b\\ stays"])
    old = (
        """async () => (await import("./site/assets/markdown.js")).renderText("a\\\\*b", "qed-text/1")[0].textContent"""
    )
    assert tab.evaluate(old) == "a\\*b"


def test_a_long_text_is_cut_until_it_is_asked_for(surveyor, site, browse):
    body = "".join(f"<p>Station {n} was levelled from the one before it.</p>" for n in range(400))
    surveyor.crawl(site({"/": Answer(f"<main><h1>Stations</h1>{body}</main>")}).url())
    tab = browse()
    expect(tab.locator(".text")).not_to_contain_text("Station 399")
    tab.get_by_role("button", name="Show the whole text").press("Enter")
    expect(tab.locator(".text p")).to_have_count(400)


def test_no_text_loses_a_word_or_breaks_the_renderer(surveyor, browse):
    surveyor.home.publish()
    lost = browse("manual").evaluate(
        """async () => {
        const { renderText } = await import("./site/assets/markdown.js");
        const marks = ["\\n", "\\n", "\\n\\n", "- ", "  ", "> ", ": ", "# ", "`", "~~",
          "| ", " |", "\\n| --- |\\n", "\\\\", " "];
        let seed = 1;
        const pick = (n) => (seed = (seed * 48271) % 2147483647) % n;
        const random = () => Array.from({ length: 40 }, () => (pick(3) ? marks[pick(marks.length)] : "w")).join("");
        const texts = [...Array.from({ length: 1500 }, random), "> ".repeat(20000) + "w", "`w ``w ".repeat(20000)];
        const count = (text) => text.split("w").length;
        return texts.filter((text) => !/^[ >:-]*```/m.test(text))  // a fence's language is not shown
          .filter((text) => count(renderText(text).map((node) => node.textContent).join("")) !== count(text));
        }"""
    )
    assert lost == []


def test_hostile_titles_urls_and_rules_are_inert_on_every_page(surveyor, site, browse):
    markup = '<img src="/stolen" onerror="alert(1)"><script>alert(2)</script> [x](javascript:alert(3))'
    path = "/'$(touch_x)`;&lt;img?<svg/onload=alert(4)>&q=\"'"
    docs = site({"/robots.txt": robots(f"User-agent: *\nDisallow: /{markup}"), "/": page(html.escape(path))})
    (url,) = surveyor.crawl(docs.url(), pages=1)[0].links
    docs.routes[url.removeprefix(docs.origin)] = page(title=html.escape(markup), text=html.escape(markup))
    surveyor.crawl()
    for address in ("index.html", f"page.html?{urlencode({'url': url})}"):
        tab = browse(address)
        expect(tab.locator(".plate .address")).to_have_text(url)
        expect(tab.locator(".text").get_by_role("heading")).to_have_text(markup)
        expect(tab.locator(".text :is(img, script, a), .plate svg")).to_have_count(0)
    verify = tab.locator("#afresh pre").inner_text()
    assert verify.startswith("surveyor verify '")
    assert shlex.split(verify)[2] == url
    host = browse(f"host.html?name={docs.host}")
    expect(host.locator(".rules td")).to_have_text(f"Disallow: /{markup}")
    expect(host.locator("#requests td a").first).to_have_text(url.removeprefix(docs.origin))
    expect(browse("changes.html").locator("tbody a").first).to_have_text(url.removeprefix("http://"))
    graph = browse("graph.html")
    graph.locator("button.choice").click()
    expect(graph.locator("button.choice")).to_have_text(url.removeprefix(docs.origin))
    expect(browse(f"host.html?{urlencode({'name': markup})}").locator("#content .notice")).to_contain_text(markup)
    expect(browse("page.html?url=javascript://x/%250Aalert(5)").locator("#content")).to_contain_text("not an http")
