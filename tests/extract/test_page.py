"""Encodings, links, directives, and pages that store nothing."""

import codecs

import pytest

from surveyor.extract.page import read_page
from tests.extract.pages import read, text

XHTML = '<html xmlns="http://www.w3.org/1999/xhtml">'
SCRIPT = "<script src=/app.js></script>"
ARTICLE = "<h1>Gas</h1><p>Every step costs gas.</p>"


def test_a_byte_order_mark_outranks_the_header():
    assert read_page(codecs.BOM_UTF8 + "<p>naïve</p>".encode(), "text/html; charset=iso-8859-2").text == "naïve\n"


def test_the_header_outranks_the_meta():
    assert read("<meta charset=gbk><p>€5", "text/html; charset=utf-8").text == "€5\n"


def test_broken_bytes_are_replaced():
    assert read_page(b"<p>a\xffb", "text/html; charset=utf-8").text == "a\ufffdb\n"


def test_xhtml_closes_its_own_tags_and_has_cdata():
    body = '<head><title/><script src="a.js"/></head><body><a id="x"/><pre><![CDATA[a < b && c]]></pre><p>d<br/>e</p>'
    expected = "```\na < b && c\n```\n\nd\ne\n"
    assert read(XHTML + body).text == read(body, "application/xhtml+xml").text == expected


def test_links_are_the_whole_pages_as_written_and_in_order():
    reading = read(
        '<base href="/v2/"><base href="/v3/"><link href=s.css><nav><a href="/guide/">G</a></nav><a name=x></a>'
        '<main><a href="gas?a=1&amp;b=2#top">x</a><a href=no rel="external NoFollow">n</a><map><area href=c%23></map>'
    )
    assert (reading.base, reading.links) == ("/v2/", ["/guide/", "gas?a=1&b=2#top", "c%23"])


def test_meta_names_are_tidied_and_found_anywhere():
    page = '<meta charset=utf-8><meta NAME=" Robots " content="NoIndex"><p>x<meta http-equiv=TDM-Reservation content=1>'
    assert read(page).directives == [("robots", "NoIndex"), ("tdm-reservation", "1")]


@pytest.mark.parametrize("content", ["0; URL=/new/", "0;url='/new/'", " 3 , /new/ ", "0.5; Url = /new/"])
def test_a_refresh_is_a_redirect(content):
    reading = read(f'<meta content="{content}" http-equiv="Refresh"><p>Moved.')
    assert (reading.text, reading.reason, reading.refresh) == (None, "redirect_stub", "/new/")


@pytest.mark.parametrize("content", ["300", "0;", "1800; url=/logout", "soon; url=/x"])
def test_a_reload_or_a_slow_refresh_is_not(content):
    reading = read(f'<meta http-equiv=refresh content="{content}">{ARTICLE}')
    assert reading.text and reading.refresh is None


def test_a_refresh_in_noscript_is_followed_only_from_a_page_with_no_text():
    refresh = '<noscript><meta http-equiv=refresh content="0;url=/nojs"></noscript>'
    kept = read(refresh + ARTICLE)
    assert (kept.text, kept.refresh) == ("# Gas\n\nEvery step costs gas.\n", None)
    assert read(refresh + SCRIPT).refresh == "/nojs"


STANDINS = [
    ("empty", ""),
    ("empty", "<nav><a href=a>A</a></nav><img src=a>"),
    ("empty", "<frameset><frame src=a></frameset>"),
    ("needs_scripts", f'<div id="app">Loading</div>{SCRIPT}<a href="#/setup"></a>'),
    ("needs_scripts", f"<body><noscript>You need to enable JavaScript to run this app.</noscript><div></div>{SCRIPT}"),
    ("needs_scripts", f"<div class=navbar>Acme</div><main></main>{SCRIPT}"),
    ("needs_scripts", f"<h1>Acme</h1><p>Loading documentation…</p>{SCRIPT}"),
    ("needs_scripts", f"<div id=app>加载中...</div>{SCRIPT}"),
    ("needs_scripts", f"<p>Please wait while the docs load.</p>{SCRIPT}"),
    ("soft_404", "<title>Not found</title><h1>Not found</h1>"),
    ("soft_404", "<title>Page Not Found | Acme</title><p>We could not find what you were looking for.</p>"),
    ("soft_404", "<h1>404</h1><h2>This page could not be found.</h2>"),
    ("soft_404", "<h1>Not Found</h1><p>The requested URL /x was not found on this server.</p>"),
    ("soft_404", "<h1>Oops</h1><p>The page you are looking for does not exist.</p>"),
    ("challenge", f"<title>Just a moment...</title><body><noscript>Enable JavaScript and cookies</noscript>{SCRIPT}"),
    (
        "challenge",
        "<h1>d.test</h1><p>Verify you are human by completing the action below.</p><div class=cf-turnstile></div>",
    ),
    ("challenge", "<p>Checking your browser before accessing d.test.</p><form id=challenge-form></form>"),
    ("challenge", "<title>Attention Required! | Shield</title><h1 id=cf-wrapper>Sorry, you have been blocked</h1>"),
    ("login", "<h1>Sign in</h1><form>Email <input> Password <input type=password></form><a href=r>Forgot it?</a>"),
    ("login", "<form><input name=user><input type=PASSWORD><button>Go</button></form>"),
    ("redirect_stub", "<p>Redirecting to <a href=/new>/new</a>...</p>"),
    ("redirect_stub", "<script>location.replace('/new')</script>"),
]


@pytest.mark.parametrize(("reason", "html"), STANDINS)
def test_a_standin_stores_nothing_and_says_why(reason, html):
    reading = read(html)
    assert (reading.text, reading.reason) == (None, reason)


def test_a_page_with_no_text_still_gives_its_links():
    assert read(f'<div>Loading</div>{SCRIPT}<a href="#/setup"></a>').links == ["#/setup"]


@pytest.mark.parametrize(
    "html",
    [
        "<p>naïve</p>",
        "<h1>Gas</h1>",
        ARTICLE,
        "<title>404 Not Found</title><h1>404 Not Found</h1><p>A server sends this status when it has no such resource.",
        "<h1>Page not found</h1>" + "<p>Sorry is what a good 404 page says, and it links to the home page.</p>" * 20,
        "<p>Please log in to view this page.</p>",
        "<p>Checking your browser before accessing d.test.</p>",
        "<h1>Handling 404 errors</h1><p>Retry once.</p>",
        "<h1>CAPTCHA</h1><p>A CAPTCHA asks you to verify you are human.</p>",
        "<h1>Access denied</h1><p>This error means that the role lacks the permission.</p>",
        "<h1>Log in</h1><p>Run the login command, then paste your password.</p>",
        f"<header><form><input type=password></form></header>{ARTICLE}",
        "<h1>Loading</h1><p>Modules are loaded once.</p>",
        "<h1>Sync</h1><p>Please wait while the node catches up.</p>",
        "<h1>Redirecting</h1><p>Send a 301 when a page has moved.</p>",
        "<h1>Widgets</h1><p>The widget requires JavaScript.</p>",
    ],
)
def test_a_short_real_page_keeps_its_text(html):
    assert text(html + SCRIPT)
