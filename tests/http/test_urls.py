import pytest
from hypothesis import given
from hypothesis import strategies as st

from surveyor.crawler import links
from surveyor.http import urls
from surveyor.http.surface import Surface

BASE = "https://d.test/a/b?q"


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("/x#top", "https://d.test/x"),
        ("/y/../x/./", "https://d.test/x/"),
        ("HTTPS://D.Test.:443/X", "https://d.test/X"),
        ("/%61%7e?%62=%2F", "https://d.test/a~?b=%2F"),
        ("/x?utm_source=a&b=1&fbclid=2&a=&UTM_Term", "https://d.test/x?b=1&a="),
        ("/x?utm_source=a", "https://d.test/x"),
        ("/x?b=2&a=1&ref=v2", "https://d.test/x?b=2&a=1&ref=v2"),
        ("/sdk/c%23/intro#top", "https://d.test/sdk/c%23/intro"),
        ("/a%2fb//c", "https://d.test/a%2fb//c"),
        ("https://bücher.test:8443/", "https://xn--bcher-kva.test:8443/"),
        ("//reader:secret@d.test/m", "https://d.test/m"),
        (" /x\n", "https://d.test/x"),
        ("http://0x7f.1/", "http://127.0.0.1/"),
        ("http://[::FFFF:127.0.0.1]:80/", "http://[::ffff:7f00:1]/"),
        ("mailto:a@d.test", None),
        ("javascript:go()", None),
        ("http://[", None),
        ("/" + "x" * 3000, None),
    ],
)
def test_one_address_is_one_page(written, meant):
    assert urls.normalise(written, BASE) == meant


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        (" docs.example.org ", "https://docs.example.org/"),
        ("docs.example.org:8443/a?u=http://b", "https://docs.example.org:8443/a?u=http://b"),
        ("localhost:8000/docs", "http://localhost:8000/docs"),
        ("127.0.0.1:8000", "http://127.0.0.1:8000/"),
        ("[::1]:81", "http://[::1]:81/"),
        ("ftp://example.org", None),
        ("./site", None),
        ("me@example.org", None),
        ("", None),
    ],
)
def test_urls_typed_without_a_scheme_are_understood(written, meant):
    assert urls.typed(written) == meant


pieces = ["%", "%2e", "%36", "%31", "%2F", ".", "..", "/", "?", "&", "#", "utm_a", "%75tm_b=", "é", " ", "\\", ":", "@"]
references = st.lists(st.sampled_from([*pieces, "http:", "https:", "//", "a"]), max_size=9).map("".join) | st.text()


@given(references)
def test_normalising_twice_changes_nothing(reference):
    if url := urls.normalise(reference, BASE):
        assert urls.normalise(url) == url
        assert url.isascii() and url.isprintable() and " " not in url and "#" not in url
        assert urls.parts(url).origin + urls.parts(url).target == url


@given(references)
def test_the_cache_of_links_by_folder_changes_no_link(reference):
    url = urls.normalise(reference, BASE)
    assert links.resolved([reference], BASE, None) == ([url] if url not in (None, BASE) else [])


def test_escapes_that_differ_only_in_case_are_one_page():
    assert links.resolved(["/%c3%a9", "/%C3%A9", "/é"], BASE, None) == ["https://d.test/%c3%a9"]


@pytest.mark.parametrize(
    ("path", "asset"),
    [("/a.PNG", True), ("/a.tar.gz?x", True), ("/a.html", False), ("/v1.2", False), ("/a?f=b.pdf", False)],
)
def test_assets_are_known_by_their_path(path, asset):
    assert urls.is_asset(f"https://d.test{path}") == asset


@pytest.mark.parametrize(
    ("url", "on"),
    [
        ("https://d.test/", True),
        ("http://d.test/docs/a", True),
        ("https://d.test/blog/a", False),
        ("https://d.test/docs/old/a", False),
        ("https://d.test/docs/a?print=1", False),
        ("https://d.test/docs/%C3%A9/a", False),
        ("https://d.test:8443/docs/a", False),
        ("https://p.test:8443/any", True),
        ("https://p.test/any", True),
        ("https://more.test/any", True),
        ("https://more.test:8443/any", False),
        ("https://sub.more.test/any", False),
        ("https://other.test/docs/a", False),
    ],
)
def test_the_surface_is_hosts_ports_and_globs(url, on):
    exclude = ["*/old/*", "*?print=*", "/docs/é/*"]
    surface = Surface(["https://d.test/", "https://p.test:8443/"], ["more.test"], ["https://D.test/docs/*"], exclude)
    assert (url in surface) == on


def test_a_glob_that_ends_in_a_slash_takes_in_what_lies_below():
    surface = Surface(["https://d.test/"], [], [], ["/c-api/"])
    assert [f"https://d.test/{path}" in surface for path in ("c-api/", "c-api/list", "c-apis")] == [False, False, True]
