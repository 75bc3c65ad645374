"""Finds the files from which a page's scripts would draw it. The scripts are searched as text, and never run."""

import json
import re
from collections.abc import Iterator
from itertools import islice

from selectolax.lexbor import LexborHTMLParser

from surveyor.http.formats import DOCSIFY_SIDEBAR, Format, declared_format

Source = tuple[Format, str]

_MOST_SPECIFICATIONS = 20
_ADDRESS = r"""\\?["'`]([^"'`\s<>]{1,2000}?)\\?["'`]"""
_SETTING = r"""\b(?:{})\\?["']?\s*+[:=]\s*+"""
_API_VIEWER = re.compile(r"swagger-?ui|redoc\b|@scalar/|Scalar\.|api-reference|rapi-?doc|elements-api", re.I)
_SPECIFICATION_IN_SCRIPT = re.compile(
    rf"(?:{_SETTING.format('url|configUrl|specUrl|swaggerUrl|apiDescriptionUrl')}|Redoc\.init\(\s*+){_ADDRESS}"
)
_SPECIFICATION_ATTRIBUTES = ("spec-url", "apidescriptionurl", "data-url")
_SET_UP_SCRIPT = re.compile(r"(?:init(?:ializer)?|config|index)\.js(?:\?|$)")
_EMBEDDED = re.compile(_SETTING.format("swaggerDoc|spec|content") + r"""(?=\{\s*+")""")
_DOCSIFY = re.compile(r"\$docsify|/docsify(?:@[\w.]++)?(?:\.min)?(?:\.js|[/\"'])")


def of_page(tree: LexborHTMLParser, *, has_text: bool) -> list[Source]:
    """The first kind that the page has: a Markdown alternate, docsify's files, or an API viewer's specification."""
    for link in () if has_text else tree.css("link[rel~=alternate i][href][type]"):
        if declared_format(link.attrs.get("type")) == Format.MARKDOWN:
            return [(Format.MARKDOWN, link.attrs.sget("href"))]
    code, files = _inline_scripts(tree), [node.attrs.sget("src") for node in tree.css("script[src]")]
    if _DOCSIFY.search(code) or any(_DOCSIFY.search(f'/{file}"') for file in files):
        return [(Format.MARKDOWN, href) for href in _docsify_files(code)]
    if not _API_VIEWER.search(tree.html or ""):
        return []
    nodes = tree.css("[spec-url],[apidescriptionurl],script[data-url],#api-reference,[data-configuration]")
    found = [node.attrs.sget(name) for node in nodes for name in _SPECIFICATION_ATTRIBUTES]
    found += in_script(" ".join([code, *(node.attrs.sget("data-configuration") for node in nodes)]))
    # Swagger UI's own distribution keeps the address in a small script beside the page.
    found = list(dict.fromkeys(filter(None, found))) or [file for file in files if _SET_UP_SCRIPT.search(file)][:2]
    return [(Format.OPENAPI, href) for href in found[:_MOST_SPECIFICATIONS]]


def in_script(code: str) -> list[str]:
    """The addresses of specifications in an API viewer's settings."""
    found = (_unescaped(each[1]) for each in _SPECIFICATION_IN_SCRIPT.finditer(code))
    return list(dict.fromkeys(islice((each for each in found if "{" not in each), _MOST_SPECIFICATIONS)))


def sets_up_a_viewer(code: str) -> bool:
    return _API_VIEWER.search(code) is not None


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
    return "\n".join(node.text_lexbor() for node in tree.css("script:not([src])"))


def _unescaped(address: str) -> str:
    return re.sub(r"\\u(00[2-7][0-9a-fA-F])", lambda found: chr(int(found[1], 16)), address).replace("\\/", "/")


def _docsify_files(code: str) -> list[str]:
    """The sidebar is always among them, whether or not it is used: the crawl knows the site's root by it."""
    code = re.sub(r"(?m)^[ \t]*+//.*", "", code)

    def setting(name: str, usual: str) -> str:
        found = re.search(_SETTING.format(name) + rf"(?:{_ADDRESS}|(true|!0|[\[{{]))", code)
        return (found[1] or usual) if found else ""

    base = setting("basePath", "")
    named = (setting("loadSidebar", ""), setting("loadNavbar", "_navbar.md"), setting("coverpage", "_coverpage.md"))
    names = dict.fromkeys(filter(None, (setting("homepage", "") or "README.md", DOCSIFY_SIDEBAR, *named)))
    return [name if "://" in name else (base and base.rstrip("/") + "/") + name.lstrip("/") for name in names]
