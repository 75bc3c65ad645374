"""The licence that a page declares for itself. It is recorded as the page wrote it, and never guessed from prose."""

import json
import re
from collections.abc import Iterator
from itertools import chain

from surveyor.extract.dom import Node, ancestors
from surveyor.extract.markdown import squeeze

_LONGEST = 500
_DUBLIN_CORE = re.compile(r"(?:dc|dct|dcterms)[.:](?:(?P<license>(?:rights\.)?license)|rights)")
# What a page may show or describe, under a licence that is not the page's.
_OTHER_WORK = re.compile("Image|Photo|Video|Audio|Media|Software|Application|Dataset|Product")
_SURROGATE = re.compile("[\0\ud800-\udfff]")


def declared_license(licensed: list[Node], metas: list[tuple[str, str]], json_ld: list[str]) -> str | None:
    """`licensed` are the elements with rel=license, and `metas` the name and content of each <meta>.

    The head is believed before the body. Dublin Core's `rights` comes last, since it may be only a copyright notice.
    """
    terms = [(found["license"], content) for name, content in metas if (found := _DUBLIN_CORE.fullmatch(name))]
    if not (licensed or terms or json_ld):
        return None
    declared = chain(
        (node.attrs.sget("href") for node in licensed if node.tag == "link"),
        (content for is_license, content in terms if is_license),
        _in_json_ld(json_ld),
        (node.attrs.sget("href") for node in reversed(licensed) if not _is_credit(node)),
        (content for _, content in terms),
    )
    return next((each for each in map(squeeze, declared) if 0 < len(each) <= _LONGEST and each[0] != "#"), None)


def _is_credit(link: Node) -> bool:
    """Whether it gives the licence of a picture or a quotation."""
    return any(box.tag in ("figure", "blockquote") for box in ancestors(link))


def _in_json_ld(scripts: list[str]) -> Iterator[str]:
    for source in scripts:
        if '"license"' not in source:
            continue
        try:
            data = json.loads(source, strict=False, parse_int=float)
        except (ValueError, RecursionError):
            continue  # a browser ignores it too
        works = [
            work for each in _listed(data) if isinstance(each, dict) for work in (each, *_listed(each.get("@graph")))
        ]
        for work in works:
            if isinstance(work, dict) and not _OTHER_WORK.search(str(work.get("@type"))):
                yield from filter(None, map(_named, _listed(work.get("license"))))


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _named(value: object) -> str | None:
    if isinstance(value, dict):
        value = value.get("url") or value.get("@id") or value.get("name")
    return value if isinstance(value, str) and not _SURROGATE.search(value) else None
