import html
import re
from urllib.parse import parse_qsl, urlsplit

from surveyor.search import index
from surveyor.search.web_page import search_page
from surveyor.site.render import render
from tests.support.corpus import about, hits, index_pages


def stored_links(page):
    return [html.unescape(link) for link in re.findall(r'href="([^"]*)">Stored text', page)]


def follow(data, link):
    return search_page(data, render)(dict(parse_qsl(urlsplit(link).query)))


def test_the_page_tells_an_empty_folder_from_an_unfinished_crawl_and_indexes_for_itself(surveyor, site):
    page = search_page(surveyor.path, render)
    assert "nothing to search yet" in page({"q": "zqalpaca"})
    docs = site({"/": about("welcome", "/a"), "/a": about("zqalpaca")})
    surveyor.clock.time = 1_700_000_000  # the page goes by the real clock, and `/a` has to be due by that
    surveyor.crawl(docs.url(), pages=1)
    assert "The crawl has not finished" in page({"q": "zqalpaca"})
    surveyor.crawl()
    assert "The crawl has not finished" not in page({"q": "zqbison"})  # though revisits have long been due
    index.remove(index.own_file(surveyor.path))
    assert docs.url("/a") in page({"q": "zqalpaca"})


def test_the_stored_text_opens_at_the_marked_passage_and_names_its_origin(tmp_path):
    index_pages(
        tmp_path, {"types": "# Types\n\nLong ago.\n\n## Splitting\n\nUse `str.split` here.\n\n## End\n\nBye.\n"}
    )
    (link,) = stored_links(search_page(tmp_path, render)({"q": "str.split"}))
    shown = follow(tmp_path, link)
    assert link.endswith("#passage")
    assert re.search(r'id="passage"[^>]*>## Splitting\s+Use `<mark>str.split</mark>` here.\s+</span>## End', shown)
    assert all(part in shown for part in (">Types</h1>", "https://docs.example/types", "2027-01-01", "Long ago."))


def test_a_text_from_two_sources_leads_to_both(surveyor, site):
    docs = site({"/": about("zqalpaca")})
    surveyor.crawl(docs.url())
    index_pages(surveyor.path, {docs.url(): surveyor.text(hits(surveyor.path, "zqalpaca")[0].sha256)})
    page = search_page(surveyor.path, render)({"q": "zqalpaca"})
    assert "Read by this survey" in page and "Mirrored from elsewhere" in page
    shown = [follow(surveyor.path, link) for link in stored_links(page)]
    assert [each.index("Read by") < each.index("Mirrored from") for each in shown] == [True, False]


def test_paging_gives_the_count_and_the_page_number(tmp_path):
    index_pages(tmp_path, {str(n): f"# Page {n}\n\nGas.\n" for n in range(23)})
    assert "Results 21 to 23 of 23 · page 3 of 3" in search_page(tmp_path, render)({"q": "gas", "page": "3"})
