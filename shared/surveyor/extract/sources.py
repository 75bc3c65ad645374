"""Finds the files from which a page's scripts would draw it. The scripts are searched as text, and never run."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from selectolax.lexbor import LexborHTMLParser

from surveyor.http.formats import DOCSIFY_SIDEBAR, Format, declared_format, docsify_file

Source = tuple[Format, str]

_MOST_SPECIFICATIONS = 20
_ADDRESS = r"""\\?["'`]([^"'`\s<>]{1,2000}?)\\?["'`]"""
_SETTING = r"""\b(?:{})\\?["']?\s*+[:=]\s*+"""
_API_VIEWER = re.compile(
    r'swagger-?ui|redoc\b|@scalar/|Scalar\.|id="api-reference"|createApiReference|rapi-?doc|elements-api', re.I
)
_GIVES_AN_ADDRESS = rf"(?:{_SETTING.format('url|configUrl|specUrl|swaggerUrl|apiDescriptionUrl')}|Redoc\.init\(\s*+)"
_VARIABLE = re.compile(rf"{_GIVES_AN_ADDRESS}([A-Za-z_]\w{{0,40}}+)\s*+[,;}})]")
_NAMED_LIKE_ONE = re.compile(
    r"""["'`]([\w./:-]{0,200}(?:openapi|swagger|spec|api)[\w./-]{0,80}\.(?:json|ya?ml))["'`]"""
)
_OWN_ORIGIN = re.compile(r"\$\{(?:\w++\.)?location\.origin\}|\b(?:\w++\.)?location\.origin\s*+\+")
_SPECIFICATION_ATTRIBUTES = ("spec-url", "apidescriptionurl", "data-url")
_SET_UP_SCRIPT = re.compile(r"(?:init(?:ializer)?|config|index)\.js(?:\?|$)")
_LIBRARY = re.compile(r"//|\.min\.|bundle|standalone|preset|swagger-ui\.|redoc\.|docsify[.@-]|prism|plugins?/", re.I)
_EMBEDDED = re.compile(rf"""(?:{_SETTING.format("swaggerDoc|spec|content")}|Redoc\.init\(\s*+)(?=\{{\s*+")""")
_DOCSIFY = re.compile(r"\$docsify|/docsify(?:@[\w.]++)?(?:\.min)?(?:\.js|[/\"'])")


def of_page(tree: LexborHTMLParser, *, has_text: bool) -> list[Source]:
    """The first kind that the page has: a Markdown alternate, docsify's files, or an API viewer's specification."""
    for link in () if has_text else tree.css("link[rel~=alternate i][href][type]"):
        if declared_format(link.attrs.get("type")) == Format.MARKDOWN:
            return [(Format.MARKDOWN, link.attrs.sget("href"))]
    code, files = _inline_scripts(tree), [node.attrs.sget("src") for node in tree.css("script[src]")]
    if _DOCSIFY.search(code) or any(_DOCSIFY.search(f'/{file}"') for file in files):
        routes = [node.attrs.sget("href") for node in tree.css('a[href^="#/"]')]
        if "$docsify" not in code and (scripts := _set_up_scripts(files)):
            return [(Format.OPENAPI, href) for href in scripts] + _docsify_files(code, routes)
        return _docsify_files(code, routes)
    if not _API_VIEWER.search(tree.html or ""):
        return []
    nodes = tree.css("[spec-url],[apidescriptionurl],script[data-url],#api-reference,[data-configuration]")
    found = [node.attrs.sget(name) for node in nodes for name in _SPECIFICATION_ATTRIBUTES]
    found += in_script(" ".join([code, *(node.attrs.sget("data-configuration") for node in nodes)]))
    # Swagger UI's own distribution keeps the address in a small script beside the page.
    found = list(dict.fromkeys(filter(None, found))) or _set_up_scripts(files)
    return [(Format.OPENAPI, href) for href in found[:_MOST_SPECIFICATIONS]]


def of_script(code: str) -> list[Source]:
    """What a viewer's set-up script or file of settings names."""
    return _docsify_files(code, []) if "$docsify" in code else [(Format.OPENAPI, href) for href in in_script(code)]


def _set_up_scripts(files: list[str]) -> list[str]:
    """Those that are named so, or else the site's own."""
    named = [file for file in files if _SET_UP_SCRIPT.search(file)]
    return (named or [file for file in files if not _LIBRARY.search(file)])[:2]


def in_script(code: str) -> list[str]:
    """The addresses of specifications in an API viewer's settings, or in the variables that those name.

    Failing those, they are any that are named like one, as in `fetch("openapi.json")`.
    """
    code = _OWN_ORIGIN.sub("", code)
    givers = [_GIVES_AN_ADDRESS, *map(_SETTING.format, _VARIABLE.findall(code)[:_MOST_SPECIFICATIONS])]
    found = (_unescaped(each[1]) for each in re.finditer(f"(?:{'|'.join(givers)}){_ADDRESS}", code))
    addresses = [each for each in found if "{" not in each] or _NAMED_LIKE_ONE.findall(code)
    return list(dict.fromkeys(addresses[:_MOST_SPECIFICATIONS]))


def sets_up_a_viewer(code: str) -> bool:
    return "$docsify" in code or _API_VIEWER.search(code) is not None


def embedded_in_page(tree: LexborHTMLParser) -> Iterator[str]:
    """Texts that may be a specification, which a viewer was given in place of an address."""
    yield from (node.text_lexbor() for node in tree.css("script#api-reference") if node.child)
    if sets_up_a_viewer(tree.html or ""):
        yield from embedded_in_script(_inline_scripts(tree))


def embedded_in_script(code: str) -> Iterator[str]:
    for found in islice(_EMBEDDED.finditer(code), 3):
        try:
            yield code[found.end() : json.JSONDecoder().raw_decode(code, found.end())[1]]
        except ValueError:
            continue  # it is JavaScript, and not JSON


def _inline_scripts(tree: LexborHTMLParser) -> str:
    return "\n".join(node.text_lexbor() for node in tree.css('script:not([src]):not([type="application/ld+json"])'))


def _unescaped(address: str) -> str:
    return re.sub(r"\\u(00[2-7][0-9a-fA-F])", lambda found: chr(int(found[1], 16)), address).replace("\\/", "/")


def _docsify_files(code: str, routes: list[str]) -> list[Source]:
    """The sidebar is always among them, whether or not it is used: the crawl knows the site's root by it."""
    code = re.sub(r"(?m)^[ \t]*+//.*", "", code)

    def setting(name: str, usual: str) -> str:
        found = re.search(_SETTING.format(name) + rf"(?:{_ADDRESS}|(true|!0|[\[{{]))", code)
        return (found[1] or usual) if found else ""

    # With no `#` in its addresses, the shell stands at every one of them, and routes start from the host's root.
    base = setting("basePath", "") or "/" * (setting("routerMode", "") == "history")
    ending = setting("ext", "") or ".md"
    parts = {"loadSidebar": "_sidebar", "loadNavbar": "_navbar", "coverpage": "_coverpage"}
    named = [setting(name, usual + ending) for name, usual in parts.items()]
    aliases = re.search(_SETTING.format("alias") + r"\{([^{}]*+)", code)
    targets = [
        each for each in re.findall(rf"""["']\s*+:\s*+{_ADDRESS}""", aliases[1] if aliases else "") if "$" not in each
    ]
    named += [docsify_file(route.removeprefix("#"), ending) or "" for route in routes + targets]
    names = dict.fromkeys(filter(None, (setting("homepage", "") or f"README{ending}", DOCSIFY_SIDEBAR, *named)))
    hrefs = (name if "://" in name else (base and base.rstrip("/") + "/") + name.lstrip("/") for name in names)
    return [(Format.MARKDOWN, href) for href in dict.fromkeys(hrefs)]
