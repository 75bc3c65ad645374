"""Promises 1, 2, 5 and 11: what is sent, how much is read, and what is recorded."""

import gzip
import hashlib

import pytest

from surveyor.errors import UsageError
from surveyor.extract.result import RECIPES
from tests.support.sites import Answer, html, page, redirect


def test_every_request_is_a_plain_get_under_one_name(surveyor, site):
    assets = '<img src="/a.png"><script src="/a.js"></script><iframe src="/f"></iframe><form action="/s"></form>'
    host = site({"/robots.txt": Answer(status=404, headers={"Set-Cookie": "sid=1"})})
    login = host.url("/members").replace("//", "//reader:secret@")
    host.routes["/"] = page(login, "/b.pdf", "/c.tar.gz", "/robots.txt", head=assets, headers={"Set-Cookie": "sid=1"})
    surveyor.crawl(host.url())
    assert host.paths == ["/robots.txt", "/", "/members"]
    for seen in host.seen:
        assert (seen.method, seen.headers["user-agent"]) == ("GET", "QEDSurveyor/1.0 (+https://theqed.org/manual)")
        assert not {"cookie", "authorization", "referer"} & set(seen.headers)


def test_a_purpose_is_disclosed_where_the_identity_has_one(surveyor, site):
    host = site()
    surveyor.crawl(host.url(), identity={"name": "Bot", "user_agent": "Bot/1 ({purpose})"})
    agents = [seen.headers["user-agent"] for seen in host.seen]
    assert agents == ["Bot/1 (crawling instructions retrieval)", "Bot/1 (automatic crawling)"]


def test_a_visit_records_everything_and_its_text_hashes_to_its_name(surveyor, site):
    host = site({"/": page("/a")})
    home, leaf = surveyor.crawl(host.url())
    assert (home.status, home.depth, home.links, home.recipe) == (200, 0, [host.url("/a")], RECIPES["html"])
    assert (leaf.depth, leaf.seed, leaf.links) == (1, host.url(), [])
    assert home.bytes > 100 and home.elapsed_ms is not None and home.fetched_at.endswith("Z")
    assert hashlib.sha256(surveyor.text(home.sha256).encode()).hexdigest() == home.sha256


@pytest.mark.parametrize(("megabytes", "outcome"), [(1.3, "read"), (6.1, "too_large")])
def test_max_bytes_counts_what_is_sent_and_a_page_may_inflate_tenfold(surveyor, site, megabytes, outcome):
    body = html(head=f"<script>{'0' * int(megabytes * 1e6)}</script>").encode()
    host = site({"/": Answer(gzip.compress(body), headers={"Content-Encoding": "gzip"})})
    assert surveyor.crawl(host.url()).outcomes() == {"/": outcome}


def test_no_credential_is_requested_or_recorded(surveyor, site):
    host = site({"/signed": redirect("/file?X-Amz-Signature=zqsecret", 302)})
    host.routes["/"] = page("/api?api_key=zqsecret", "/signed", "/swap?token=USDT", "/keys?key=Enter")
    with pytest.raises(UsageError, match="access_token") as refused:
        surveyor.crawl(host.url("/?access_token=zqsecret"))
    assert surveyor.crawl(host.url()).of(host.url("/signed"))[0].reason == "to_credential"
    assert host.paths[2:] == ["/signed", "/swap?token=USDT", "/keys?key=Enter"]
    assert "zqsecret" not in str(refused.value) and not surveyor.files_with("zqsecret")


def test_the_name_of_a_private_host_is_not_published(surveyor, site):
    surveyor.crawl(site().url(), private_hosts=["zqwiki.internal"])
    assert [path.name for path in surveyor.files_with("zqwiki") if surveyor.public in path.parents] == []


def test_cloudflares_own_addresses_are_not_pages(surveyor, site):
    host = site({"/": page("/cdn-cgi/l/email-protection#1a2b")})
    assert surveyor.crawl(host.url()).outcomes() == {"/": "read"}
