"""The Python API on a data folder: mistaken arguments, and pages that are only bookmarked or mirrored."""

from concurrent.futures import ThreadPoolExecutor

import pytest

import surveyor as api
from surveyor.clock import rfc3339
from tests.search.test_bookmarks import read
from tests.support.corpus import about, copy, revisit
from tests.support.surveys import Surveyor


@pytest.fixture
def docs(site, surveyor):
    docs = site({"/": about("zqalpaca"), "/private": about("zqsecret")})
    surveyor.crawl(docs.url())
    return docs


def test_a_mistyped_use_or_folder_is_an_error_and_not_an_empty_corpus(surveyor, docs):
    with pytest.raises(api.UsageError, match="ai-train"):
        api.open_data(surveyor.path, use="train")
    with pytest.raises(api.UsageError, match="open_source"):
        api.open_data(surveyor.public)
    with pytest.raises(api.UsageError, match="no survey"):
        api.open_data("~no-such-user/docs")


def test_a_pinned_key_binds_search_too(surveyor, docs, tmp_path, clock):
    other = Surveyor(tmp_path / "other", clock)
    other.crawl(docs.url())
    ours, theirs = ((each.public / "ledger/key").read_text() for each in (surveyor, other))
    assert api.open_data(surveyor.path, key=ours).search("zqalpaca").total == 1
    with pytest.raises(api.ProofError):
        api.open_data(surveyor.path, key=theirs).search("zqalpaca")


@pytest.mark.parametrize("method", ["diff", "receipt"])
def test_a_page_that_show_has_is_not_said_to_be_unread(surveyor, docs, tmp_path, clock, method):
    read(surveyor, docs.url("/private"))
    with pytest.raises(api.NoText, match="is a bookmark"):
        getattr(api.open_data(surveyor.path), method)(docs.url("/private"))
    with pytest.raises(api.NoText, match="has not been read"):
        getattr(api.open_data(surveyor.path), method)(docs.url("/nowhere"))
    copy(Surveyor(tmp_path / "mine", clock).path, surveyor.public)
    with pytest.raises(api.NoText, match=f"--from {surveyor.public}"):
        getattr(api.open_data(tmp_path / "mine"), method)(docs.url())


def test_show_gives_the_later_of_the_surveys_reading_and_a_bookmark(surveyor, docs, clock):
    corpus, before = api.open_data(surveyor.path), rfc3339(clock.now())
    read(surveyor, docs.url())
    assert corpus.show(docs.url()).source == "local"  # the same text, of which the survey has proof
    docs.routes["/"] = about("zqllama")
    read(surveyor, docs.url())
    page = corpus.show(docs.url())
    assert page.source == "bookmark" and "zqllama" in page.text and "zqalpaca" in corpus.show(docs.url(), before).text
    docs.routes["/"] = about("zqvicuna")
    revisit(surveyor)
    assert "zqvicuna" in corpus.show(docs.url()).text


def test_pages_may_be_continued_in_another_thread(surveyor, site):
    docs = site({"/": about("zqalpaca", "/a", "/b"), **{f"/{name}": about(f"zq{name}") for name in "abcd"}})
    surveyor.crawl(docs.url())
    for path in ("/c", "/d"):
        read(surveyor, docs.url(path))
    pages, found = api.open_data(surveyor.path).pages(), []
    with ThreadPoolExecutor(1) as elsewhere:
        for _ in range(3):
            found += [next(pages, None), elsewhere.submit(next, pages, None).result()]
    assert [page and page.url for page in found] == [*map(docs.url, ("/", "/a", "/b", "/c", "/d")), None]
