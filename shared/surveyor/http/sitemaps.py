"""Reading a sitemap or an index of sitemaps (sitemaps.org, version 0.9). No I/O."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

from defusedxml.ElementTree import ParseError, iterparse

# The protocol's own limits for one file. What lies beyond them is ignored.
MAX_URLS = 50_000
MAX_BYTES = 50 * 2**20

_MAX_NESTING = 20
_KINDS = ("url", "sitemap")
# Generators forget to escape a URL's `&`. It needs no escape in CDATA, and a NUL after it means UTF-16.
_CDATA_OR_BARE_AMPERSAND = re.compile(
    rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!(?:amp|lt|gt|quot|apos|#x?[0-9A-Fa-f]+);|\0)", re.S
)


class Sitemap(NamedTuple):
    """Addresses as the file wrote them."""

    pages: dict[str, int]  # each with its `lastmod` in seconds since 1970, or 0
    sitemaps: list[str]


def parse(body: bytes) -> Sitemap:
    """Any bytes give a result. A damaged file gives what stands before the damage, and entities are never expanded.

    A file is gzip if its bytes say so, whatever its name.
    """
    if body.startswith(b"\x1f\x8b"):
        body = _inflated(body)
    body = body[:MAX_BYTES].removeprefix(codecs.BOM_UTF8).lstrip()
    found = Sitemap({}, [])
    for kind, address, date in islice(_lines(body) if body[:4].lower() == b"http" else _locations(body), MAX_URLS):
        if kind == "sitemap":
            found.sitemaps.append(address)
        else:
            found.pages[address] = _seconds(date)
    return found


def _inflated(body: bytes) -> bytes:
    """What comes before any damage, such as a comment that a cache has put after the stream."""
    file, whole = gzip.GzipFile(fileobj=io.BytesIO(body)), bytearray()
    with suppress(OSError, EOFError, zlib.error):
        while piece := file.read1(min(MAX_BYTES - len(whole), 2**20)):
            whole += piece
    return bytes(whole)


def _seconds(date: str) -> int:
    """A W3C date, with or without its time. Without a zone it is in UTC."""
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(date.upper())
        return max(int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()), 0)
    return 0


def _lines(body: bytes) -> Iterator[tuple[str, str, str]]:
    """The protocol's other form: a text file with one URL a line."""
    return (("url", line.decode(errors="replace").strip(), "") for line in io.BytesIO(body) if line.strip())


def _locations(body: bytes) -> Iterator[tuple[str, str, str]]:
    """The name, `loc` and `lastmod` of each `url` and `sitemap`. An image's or a video's `loc` has another parent."""
    path: list[str] = []
    fields: dict[str, str] = {}
    body = _CDATA_OR_BARE_AMPERSAND.sub(lambda found: found[1] or b"&amp;", body)
    # defusedxml raises a ValueError at an entity's declaration, and expat a LookupError for an unknown encoding.
    with suppress(ParseError, ValueError, LookupError):
        for event, element in iterparse(io.BytesIO(body), ("start", "end")):
            if event == "start":
                path.append(element.tag.rpartition("}")[2].lower())
                if len(path) > _MAX_NESTING:
                    return
                continue
            if (name := path.pop()) in _KINDS:
                if address := fields.get("loc"):
                    yield name, address, fields.get("lastmod", "")
                fields.clear()
            elif path and path[-1] in _KINDS:
                fields[name] = (element.text or "").strip()
            element.clear()
