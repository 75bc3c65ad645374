"""What is held and what still waits, through the command, the page, the API and MCP alike."""

import pytest

import surveyor as api
from surveyor.search.web_page import search_page
from surveyor.site.render import render
from tests.search.test_mcp import talk
from tests.support.corpus import about, index_pages
from tests.support.surveys import command, json_lines


@pytest.fixture
def docs(site, surveyor):
    """Two versions of a library and a second manual. Each has a page that has not been read."""
    routes = {"/tool/": about("welcome", "/tool/late", title="Tool")}
    for version in ("2.2", "3.0"):
        routes[f"/jar/{version}/"] = about(f"lids in {version}", f"/jar/{version}/late", title=f"Jar {version}")
    docs = site(routes | {f"{path}late": about("zqlate") for path in routes})
    seeds = list(map(docs.url, routes))
    surveyor.crawl(*seeds, pages=3, keep_to_sections=True)
    return docs


def test_each_section_is_listed_with_its_title_and_versions_and_what_waits(surveyor, docs):
    index_pages(surveyor.path, {"a": "# Mirrored\n"})
    with api.open_data(surveyor.path) as corpus:
        listed = [
            (each.url, each.title, each.version, each.versions, each.pages, each.waiting) for each in corpus.sites()
        ]
    assert listed == [
        (docs.url("/jar/3.0/"), "Jar 3.0", "3.0", ["3.0", "2.2"], 1, 1),
        (docs.url("/jar/2.2/"), "Jar 2.2", "2.2", ["3.0", "2.2"], 1, 1),
        (docs.url("/tool/"), "Tool", None, [], 1, 1),
        ("https://docs.example/", "Mirrored", None, [], 1, 0),
    ]


def test_every_interface_gives_the_current_version_and_says_what_waits(surveyor, docs):
    partial, current, old = "3 pages are still waiting", docs.url("/jar/3.0/"), docs.url("/jar/2.2/")
    done = command("search", "lids", "--json", "--data", surveyor.path)
    (hit,) = json_lines(done.stdout)
    assert (hit["url"], hit["version"], hit["copies"][0]["version"]) == (current, "3.0", "2.2")
    assert partial in done.stderr
    assert old in command("search", "lids", "version:2.2", "--data", surveyor.path).stdout
    page = search_page(surveyor.path, render)({"q": "lids", "host": "/jar"})
    assert partial in page and "Version 2.2 is at" in page and page.count("<li>") == 1

    async def conversation(call):
        answer = await call("search", query="lids")
        assert (answer["waiting"], [hit["url"] for hit in answer["hits"]]) == (3, [current])
        assert partial in answer["notes"][0]
        assert (await call("search", query="lids", version="2.2"))["hits"][0]["url"] == old

    talk(surveyor.path, conversation)
    with api.open_data(surveyor.path) as corpus:
        assert (corpus.search("lids").waiting, corpus.search("lids", site="other.example").waiting) == (3, 0)
        surveyor.crawl()
        assert (corpus.search("zqlate").waiting, corpus.search("zqlate").notes) == (0, [])


def test_results_have_the_length_items_and_truth_of_their_hits(surveyor, docs):
    with api.open_data(surveyor.path) as corpus:
        nothing, some = corpus.search("zqnothing"), corpus.search("handbook")
    assert (bool(nothing), len(nothing), list(nothing)) == (False, 0, [])
    assert (bool(some), len(some), list(some), some[0]) == (True, 2, some.hits, some.hits[0])
