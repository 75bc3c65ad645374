"""The versions, readings and twins of a page are one hit."""

import pytest

from surveyor.errors import UsageError
from surveyor.search import matching
from surveyor.search.library import Library
from tests.search.test_answers import FILLER, html
from tests.search.test_bookmarks import read
from tests.support.corpus import about, found, hits, index_pages


def listed(data, typed, **options):
    """For each hit's path, those of its copies."""
    return {hit.url[21:]: [copy.url[21:] for copy in hit.copies] for hit in hits(data, typed, **options)}


def tls(version, words="enabled"):
    return f"# TLS\n\nIn release {version} it is {words} by default.\n"


def test_the_current_version_is_the_one_hit_and_a_filter_picks_another(tmp_path):
    old = {f"{name}/tls": tls(name, "disabled") for name in ("v1", "2.9", "2.10", "dev")}
    index_pages(tmp_path, old)
    assert listed(tmp_path, "tls") == {"2.10/tls": ["2.9/tls", "v1/tls", "dev/tls"]}
    index_pages(tmp_path, {"latest/tls": tls("3")})
    assert listed(tmp_path, "tls disabled by default") == {"latest/tls": ["2.10/tls", "2.9/tls", "v1/tls", "dev/tls"]}
    assert Library(tmp_path).search("tls").total == 1
    for version, path in [("2.9", "2.9/tls"), ("2", "2.10/tls"), ("1", "v1/tls"), ("V1", "v1/tls"), ("dev", "dev/tls")]:
        assert (
            list(listed(tmp_path, f"tls version:{version}")) == list(listed(tmp_path, "tls", version=version)) == [path]
        )
    assert list(listed(tmp_path, "tls site:/v1")) == ["v1/tls"]
    assert "The versions are latest, 2.10, 2.9, v1, dev." in Library(tmp_path).search("tls", version="7").notes[0]
    with pytest.raises(UsageError, match="not a version"):
        hits(tmp_path, "tls", version="newest")


def test_what_only_an_old_version_has_is_found_and_marked(tmp_path):
    index_pages(tmp_path, {"v1/tls": tls(1, "zqoff"), "stable/tls": tls(2)})
    results = Library(tmp_path).search("zqoff")
    assert (results[0].version, results[0].copies[0].version) == ("v1", "stable")
    assert "another version of https://docs.example/stable/tls" in results.notes[0]


def test_the_current_version_leads_even_if_its_match_was_never_listed(tmp_path, monkeypatch):
    monkeypatch.setattr(matching, "WINDOW", 3)
    monkeypatch.setattr(matching, "BUDGET", 3)
    index_pages(tmp_path, {f"1.{n}/tls": tls(n) for n in range(9)} | {"stable/tls": tls(10)})
    assert found(tmp_path, "enabled") == ["https://docs.example/stable/tls"]


def test_folders_that_only_look_like_versions_are_not_joined(tmp_path):
    titles = {"docs/dev/": "Hacking", "docs/": "Welcome", "1/intro": "Basics", "2/intro": "Loops"}
    titles |= {"lessons/1.1/": "Sums", "lessons/1.2/": "Products", "releases/4.1/": "4.1", "releases/4.2/": "4.2"}
    index_pages(tmp_path, {path: f"# {title}\n\nGas.\n" for path, title in titles.items()})
    assert listed(tmp_path, "gas") == {path: [] for path in titles}
    index_pages(tmp_path, {f"docs/{n}/oil": f"# 9.{n}. Oil\n\nIn {n}.\n" for n in (9, 15)})
    assert listed(tmp_path, "oil") == {"docs/15/oil": ["docs/9/oil"]}


def test_the_later_reading_of_a_page_leads(surveyor, site):
    docs = site({"/": about("alpacas and zqwool")})
    surveyor.crawl(docs.url())
    docs.routes["/"] = about("alpacas and zqhay")
    surveyor.clock.pass_days(1)
    read(surveyor, docs.url())
    (hit,) = hits(surveyor.path, "alpacas zqwool")
    assert (hit.source, [copy.source for copy in hit.copies]) == ("bookmark", ["local"])
    assert "no longer matches" in Library(surveyor.path).search("zqwool").notes[0]
    docs.routes["/"] = about("alpacas and zqgrass")
    surveyor.clock.pass_days(15)
    surveyor.crawl()
    assert [hit.source for hit in hits(surveyor.path, "alpacas")] == ["local"]


def test_a_chapter_and_its_mathjax_twin_are_one_hit(tmp_path):
    def chapter(formula, switch):
        return html("Groups", f"<p>MathJax {switch}. The order of {formula} is finite.</p>{FILLER}")

    index_pages(tmp_path, {"chap1_mj.html": chapter(r"\(G \times \pi\)", "off"), "chap1.html": chapter("G · π", "on")})
    assert listed(tmp_path, "order finite") == {"chap1.html": ["chap1_mj.html"]}


@pytest.mark.parametrize("heading", ["{name}", "Network"])
def test_pages_that_differ_in_a_fact_stay_apart_whatever_their_canonical(tmp_path, heading):
    def network(name, chain):
        words = " ".join(f"word{letter}{other}" for letter in "abcdefghijklmnop" for other in "abcdefghijklmnop")
        body = f"<p>The chain id is {chain}.</p><p>{words}</p>"
        return html(heading.format(name=name), body, '<link rel="canonical" href="/mainnet">')

    index_pages(tmp_path, {"mainnet": network("Mainnet", 56), "testnet": network("Testnet", 97)})
    assert listed(tmp_path, "chain id") == {"mainnet": [], "testnet": []}


def test_a_manual_in_one_page_is_searched_by_section(tmp_path):
    filler = "Every call needs a token, and a wrong one is refused. " * 115
    sections = [f"## Widget {n}\n\nReturns the zq{n}x of the widget.\n\n{filler}\n\n" for n in range(800)]
    index_pages(tmp_path, {"llms-full.txt": (text := "# Manual\n\n" + "".join(sections))})
    assert len(text) > 5_000_000
    assert [hits(tmp_path, typed)[0].section for typed in ("zq799x token", "widget 640")] == [
        "Manual > Widget 799",
        "Manual > Widget 640",
    ]
    assert {hit.section[-3:] for hit in hits(tmp_path, "zq100x zq400x zq700x")} == {"100", "400", "700"}


def test_a_section_counts_for_its_own_page_and_not_for_the_manual_in_one_page(tmp_path):
    parts = {f"part{n}": f"# Part {n}\n\nOn brewing {n}. {'Steep the leaves, then pour. ' * 5}\n\n" for n in range(9)}
    index_pages(tmp_path, {"print": "".join(parts.values())} | parts)
    assert found(tmp_path, "brewing leaves")[-1] == "https://docs.example/print"
