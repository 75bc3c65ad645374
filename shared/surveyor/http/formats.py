"""The formats that a page may have, and how its address and Content-Type tell which one it is."""

import re
from enum import StrEnum

from surveyor.http.urls import ASSET


class Format(StrEnum):
    HTML = "html"
    MARKDOWN = "markdown"
    OPENAPI = "openapi"


MEDIA_TYPES = {
    Format.HTML: "text/html",
    Format.MARKDOWN: "text/markdown",
    Format.OPENAPI: "application/vnd.oai.openapi",
}
DOCSIFY_SIDEBAR = "_sidebar.md"

_DECLARED = {
    Format.HTML: re.compile(r"text/html|application/xhtml\+xml"),
    Format.MARKDOWN: re.compile(r"(?:text|application)/(?:x-)?(?:web-)?(?:markdown|mdx?)"),
    # A script or a small JSON file may hold the specification, or its address.
    Format.OPENAPI: re.compile(r"(?:text|application)/(?:.*(?:json|ya?ml|openapi)|(?:x-)?javascript)"),
}
_SAYS_NOTHING = ("", "text/plain", "application/octet-stream", "binary/octet-stream")
_NAMES = {
    Format.MARKDOWN: re.compile(
        r"(?:\.(?:mdx?|MDX?|markdown)(?:\.txt)?|(?<![^/\\])(?i:_?llms[\w.-]{0,40}(?:/[\w.-]{1,40})?\.txt))$"
    ),
    Format.OPENAPI: re.compile(r"\.(?:json|ya?ml|JSON|YA?ML)$"),
}
_NOT_A_ROUTE = re.compile(r"[A-Za-z][\w+.-]*:|//|$")
_ROUTE_OF_A_FILE = re.compile(r"\.(?:html?|js|css|py|sh|xml|toml)$")


def named_format(address: str) -> Format | None:
    """What the end of a URL's path, or of a file's name, suggests."""
    name = address.partition("?")[0][-60:]
    return next((each for each, pattern in _NAMES.items() if pattern.search(name)), None)


def declared_format(content_type: str | None) -> Format | None:
    media_type = _media_type(content_type)
    return next((each for each, pattern in _DECLARED.items() if pattern.fullmatch(media_type)), None)


def format_of(address: str, content_type: str | None) -> Format | None:
    """The header decides. Where it says only "text" or "bytes", as for a file of an unknown type, the name does."""
    return named_format(address) if _media_type(content_type) in _SAYS_NOTHING else declared_format(content_type)


def as_format(content_type: str | None, chosen: Format) -> str | None:
    """The Content-Type that declares this format, with the charset of the one that was sent."""
    if declared_format(content_type) == chosen:
        return content_type
    return f"{MEDIA_TYPES[chosen]}; {content_type or ''}"


def docsify_file(route: str, ending: str) -> str | None:
    """The file that docsify would load for a route such as `guide`, `/api/` or `/guide?id=fees`, if it would."""
    path = re.split("[?#]", route, maxsplit=1)[0]
    if _NOT_A_ROUTE.match(path):
        return None
    if path.endswith("/"):
        return f"{path}README{ending}"
    return path if named_format(path) or _ROUTE_OF_A_FILE.search(path) or ASSET.search(path) else path + ending


def is_set_up(address: str) -> bool:
    """Whether it is named like a viewer's script or settings. Addresses in those are relative to the viewer's page."""
    return address.partition("?")[0].endswith((".js", ".mjs", ".json"))


def _media_type(content_type: str | None) -> str:
    return (content_type or "").partition(";")[0].strip().lower()
