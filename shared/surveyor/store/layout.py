"""Where things lie in the public store, and how each is served. The bucket and `DATA/public/` are alike."""

from pathlib import PurePosixPath

_TEXT = "text/plain; charset=utf-8"
_HTML = "text/html; charset=utf-8"
_BY_SUFFIX = {
    ".atom": "application/atom+xml",
    ".html": _HTML,
    ".css": "text/css; charset=utf-8",
    ".js": "text/javascript; charset=utf-8",
    ".json": "application/json",
    ".svg": "image/svg+xml",
    ".tsr": "application/timestamp-reply",
}


def text_key(sha256: str) -> str:
    return f"text/{sha256}"


def meta_key(sha256: str) -> str:
    return f"meta/{sha256}"


def links_key(sha256: str) -> str:
    """A list of links too long for a ledger entry."""
    return f"links/{sha256}"


def content_type(key: str) -> str:
    if key.startswith("ledger/tile/"):
        return "application/octet-stream"
    if key.startswith("meta/"):
        return _BY_SUFFIX[".json"]
    return _HTML if key == "manual" else _BY_SUFFIX.get(PurePosixPath(key).suffix, _TEXT)


def cache_control(key: str) -> str:
    """Only tiles are cached blindly. A text never changes either, but its withdrawal has to show."""
    return "max-age=604800, immutable" if key.startswith("ledger/tile/") else "no-cache"
