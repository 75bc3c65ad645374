import gzip
from xml.sax.saxutils import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from surveyor.http import robots, sitemaps


def urlset(*addresses, prolog=""):
    return f"{prolog}<urlset>{''.join(f'<url><loc>{each}</loc></url>' for each in addresses)}</urlset>".encode()


@given(
    st.lists(st.from_regex(r"https://d\.test/[a-zé&?=<]{0,9}", fullmatch=True)),
    st.sampled_from([b"", b"\xef\xbb\xbf", b"\r\n "]),
    st.booleans(),
)
def test_what_was_listed_comes_back(addresses, lead, packed):
    body = lead + urlset(*map(escape, addresses), prolog='<?xml version="1.0" encoding="UTF-8"?>')
    assert sitemaps.parse(gzip.compress(body) if packed else body) == (dict.fromkeys(addresses, 0), [])


@given(
    st.lists(
        st.binary(max_size=9)
        | st.sampled_from([b"<url>", b"<loc>", b"</loc>", b"\x1f\x8b", b"http", b'[{"location":', b"}]"])
    )
)
def test_any_bytes_give_a_result(pieces):
    assert all(sitemaps.parse(b"".join(pieces)).pages)
    assert robots.Rules(robots.parse_tdmrep(b"".join(pieces)) or []).ignored == []


@pytest.mark.parametrize("entity", ['"https://d.test/a"', 'SYSTEM "secret.txt"'])
def test_entities_are_never_expanded(entity):
    assert sitemaps.parse(urlset("&e;", prolog=f"<!DOCTYPE urlset [<!ENTITY e {entity}>]>")).pages == {}


def test_an_images_address_is_no_page():
    body = (
        b'<urlset xmlns:i="i"><url><loc>https://d.test/a</loc><i:image><i:loc>https://d.test/b</i:loc></i:image></url>'
    )
    assert sitemaps.parse(body).pages == {"https://d.test/a": 0}


def test_the_protocols_limits_bound_a_file():
    assert len(sitemaps.parse(urlset(*range(50_010))).pages) == 50_000
    padded = urlset("/first").replace(b"</urlset>", b" " * sitemaps.MAX_BYTES) + urlset("/beyond")
    assert list(sitemaps.parse(gzip.compress(padded, 1)).pages) == ["/first"]
    assert sitemaps.parse(b"<a>" * 1_000_000) == ({}, [])


def test_an_unescaped_ampersand_loses_nothing():
    written = ["/a?x=1&y=2", "/b?x=1&amp;y=2", "<![CDATA[/c?x=1&y=2]]>", "/d?x=1&#38;y=2"]
    body = "".join(f"<url><loc>{address}</loc></url>" for address in written)
    assert list(sitemaps.parse(f"<urlset>{body}</urlset>".encode()).pages) == [f"/{name}?x=1&y=2" for name in "abcd"]


@pytest.mark.parametrize(
    ("written", "seconds"),
    [
        ("1970-01-02", 86_400),
        (" 1970-01-01T01:00:30+01:00\n", 30),
        ("1970-01-01t00:01z", 60),
        ("1970-01-01 00:00:05.250", 5),
        ("0001-01-01", 0),
        ("yesterday", 0),
    ],
)
def test_a_date_belongs_to_its_own_address_in_either_order(written, seconds):
    date = f"<lastmod>{written}</lastmod>"
    body = f"<urlset><url>{date}<loc>/a</loc></url><url><loc>/b</loc></url><url><loc>/c</loc>{date}</url></urlset>"
    assert sitemaps.parse(body.encode()).pages == {"/a": seconds, "/b": 0, "/c": seconds}
