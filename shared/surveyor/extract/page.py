"""Reads one page: its text and metadata, and the links and directives that it gives a crawler."""

import re
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from json.encoder import encode_basestring as quoted
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from surveyor.extract.boilerplate import TITLE_SEPARATOR
from surveyor.extract.class_names import KIND_OF, Kind
from surveyor.extract.content import Content, page_content
from surveyor.extract.decode import parse
from surveyor.extract.dom import Attributes, Node, ancestors, has, tag_id, tag_ids
from surveyor.extract.license import declared_license
from surveyor.extract.markdown import squeeze
from surveyor.extract.result import Extraction, LimitExceeded, Reason, longest_text
from surveyor.extract.sections import SectionRecord
from surveyor.extract.soft_errors import LONGEST_SOFT_ERROR, soft_error
from surveyor.http.urls import publishable

_ANCHORS = tag_ids("a area")
_META, _BASE, _LINK, _SCRIPT, _TITLE = map(tag_id, ["meta", "base", "link", "script", "title"])
_LICENSE = frozenset({"license", "cc:license", "dct:license", "dcterms:license"})
# The HTML standard's "shared declarative refresh steps".
_REFRESH = re.compile(
    r"""\s*+(?=[0-9.])([0-9]*+)[0-9.]*+(?=[\s;,])\s*+[;,]?+\s*+(?:url\s*+=\s*+)?+(?:"([^"]*)|'([^']*)|(.*))""",
    re.I | re.A | re.S,
)
# In hrefs joined by NULs: a last segment with a suffix other than .html or .htm.
_FILE_SUFFIX = re.compile(r"\0(?=[^\0?#]++(?<!\.html)(?<!/))[^\0?#]*\.(?!html?[\0?#])[^\0/.?#]++(?=[\0?#])")
_MENU_ROLES = ("navigation", "menu", "menubar", "tree", "doc-toc")
_MENU_NAME = re.compile("sidebar|toctree", re.I)

_LONGEST_TITLE = 300
_LANGUAGE = re.compile(r"[A-Za-z]{2,8}(?:[-_][A-Za-z0-9]{1,8}){0,5}")
_PLAIN_HREF = re.compile(r"[^?;=@(]*")  # nothing in it could be a parameter, a login or a session id
_NOT_A_DESTINATION = re.compile(r"#|$|javascript:|data:|blob:|.*/cdn-cgi/l/email-protection", re.I)
_CHANGES_WITH_EACH_BUILD = re.compile(
    r"(?:dpl|_rsc|_|(?:_wp|csp[-_]?)?nonce|_?csrf(?:[-_]?token)?|build(?:[-_]?id)?|cache[-_]?bust(?:er)?|cb)=", re.I
)


class _Refresh(NamedTuple):
    target: str
    seconds: float
    in_noscript: bool


@dataclass(slots=True)
class _Markup:
    """What a page's links and its <meta>, <base> and <link> elements say."""

    links: list[str] = field(default_factory=list)
    navigation: frozenset[str] = frozenset()
    base: str | None = None
    canonical: str | None = None
    licensed: list[Node] = field(default_factory=list)  # the elements with rel=license
    json_ld: list[str] = field(default_factory=list)
    directives: list[tuple[str, str]] = field(default_factory=list)
    refreshes: list[_Refresh] = field(default_factory=list)


def read_page(body: bytes, content_type: str | None = None) -> Extraction:
    """Runs the recipe in this process, with no limit on memory or time. `worker.extract` adds those."""
    tree = parse(body, content_type)
    markup = _read_markup(tree)
    try:
        content = _bounded_content(tree, len(body))
        reason, worded = soft_error(tree, content.text)
    except LimitExceeded as exceeded:
        content, reason, worded = Content("", [], []), exceeded.reason, False
    refresh = None if reason is Reason.CHALLENGE else _redirect(markup.refreshes, content.text, reason)
    if refresh:
        reason = Reason.REDIRECT_STUB
    text, metadata = (None, None) if reason else (content.text + "\n", _metadata(tree, markup, content))
    return Extraction(
        text, reason, markup.links, markup.base, refresh, markup.directives, metadata, markup.navigation, worded
    )


def _bounded_content(tree: LexborHTMLParser, page_bytes: int) -> Content:
    try:
        content = page_content(tree)
    except RecursionError:  # in a formula or a table of boxes, whose depth is not counted
        raise LimitExceeded(Reason.TOO_DEEP) from None
    # Indents and padded rows can make a text far larger than its page.
    if len(content.text) > longest_text(page_bytes):
        raise LimitExceeded(Reason.TOO_COMPLEX)
    return content


def _redirect(refreshes: list[_Refresh], text: str, reason: Reason | None) -> str | None:
    """A refresh that is slow, or only for browsers without scripts, does not displace a page that has text."""
    longest_wait = 30 if len(text) <= LONGEST_SOFT_ERROR else 1
    for refresh in refreshes:
        if reason or (not refresh.in_noscript and refresh.seconds <= longest_wait):
            return refresh.target
    return None


def _read_markup(tree: LexborHTMLParser) -> _Markup:
    markup = _Markup()
    links, anchors = markup.links, []
    for node in tree.css("[href],meta,script"):
        tag, attributes = node.tag_id, node.attributes
        if tag in _ANCHORS:
            if "rel" not in attributes or "nofollow" not in _note_relation(markup, node, attributes):
                links.append(attributes.get("href") or "")
                anchors.append(node)
        elif tag == _META:
            _note_meta(markup, node, attributes)
        elif tag == _LINK:
            if _note_relation(markup, node, attributes) == ["canonical"] and markup.canonical is None:
                markup.canonical = attributes.get("href")
        elif tag == _BASE and markup.base is None:
            markup.base = attributes.get("href") or ""
        elif tag == _SCRIPT and "ld+json" in (attributes.get("type") or "").lower():
            markup.json_ld.append(node.text_lexbor())
    frames = [] if tree.body else [src for frame in tree.tags("frame") if (src := frame.attrs.get("src"))]
    markup.navigation = frozenset(_files_in_menus(links, anchors) + frames)
    links += frames
    return markup


def _note_relation(markup: _Markup, node: Node, attributes: Attributes) -> list[str]:
    """Returns the words of its `rel`."""
    relation = (attributes.get("rel") or "").lower().replace(",", " ").split()
    if not _LICENSE.isdisjoint(relation):
        markup.licensed.append(node)
    return relation


def _note_meta(markup: _Markup, node: Node, attributes: Attributes) -> None:
    if "content" not in attributes:
        return
    content = attributes["content"] or ""
    if name := attributes.get("name"):
        markup.directives.append((name.strip().lower(), content))
    if name := attributes.get("http-equiv"):
        name = name.strip().lower()
        markup.directives.append((name, content))
        found = _REFRESH.match(content) if name == "refresh" else None
        if found and (target := (found[2] or found[3] or found[4] or "").strip(" \t\n\f\r")):
            in_noscript = any(up.tag == "noscript" for up in islice(ancestors(node), 8))
            markup.refreshes.append(_Refresh(target, float(found[1] or 0), in_noscript))


def _files_in_menus(hrefs: list[str], anchors: list[Node]) -> list[str]:
    """The hrefs that look like files but stand in the site's navigation, and so are likely to be pages."""
    joined = "\0".join(["", *hrefs, ""])
    in_menu: dict[int, bool] = {}
    found, index, position = [], 0, 0
    for suffix in _FILE_SUFFIX.finditer(joined):
        index += joined.count("\0", position, suffix.start())
        position = suffix.start()
        if _is_in_menu(anchors[index], in_menu):
            found.append(hrefs[index])
    return found


def _is_in_menu(anchor: Node, known: dict[int, bool]) -> bool:
    """`known` has the answer for each box that was passed on the way up from an earlier link."""
    passed, answer = [], False
    for box in ancestors(anchor):
        if box.mem_id in known:
            answer = known[box.mem_id]
            break
        passed.append(box.mem_id)
        if box.tag in ("main", "article", "body", "p") or (answer := _is_menu(box)):
            break
    known.update(dict.fromkeys(passed, answer))
    return answer


def _is_menu(box: Node) -> bool:
    attributes = box.attributes
    if box.tag == "nav" or attributes.get("role") in _MENU_ROLES:
        return True
    names = f"{attributes.get('class') or ''} {attributes.get('id') or ''}"
    named = box.tag == "aside" or KIND_OF[names] in (Kind.MENU, Kind.CONTENTS) or _MENU_NAME.search(names)
    return bool(named) and not has(box, "main,article,pre")  # a layout may be named for the sidebar in it


def _metadata(tree: LexborHTMLParser, markup: _Markup, content: Content) -> bytes:
    """A `metadata.Metadata` as canonical JSON. `entries.canonical` would sort the keys of each link and section."""
    title = None if tree.head is None else next((node for node in tree.head.iter() if node.tag_id == _TITLE), None)
    language = _LANGUAGE.fullmatch(tree.root.attrs.sget("lang").strip(" ")) if tree.root is not None else None
    declared = declared_license(markup.licensed, markup.directives, markup.json_ld)
    licence = declared if declared is None or " " in declared else stored_href(declared)
    fields = {
        "base": _nullable(stored_href(markup.base or "")),
        "canonical": _nullable(stored_href(markup.canonical or "")),
        "lang": _nullable(language[0].replace("_", "-") if language else None),
        "license": licence and quoted(licence),
        "links": _links_json(content.links),
        "sections": _sections_json(content.sections),
        "title": _nullable(_title("" if title is None else squeeze(title.text_lexbor()), content.sections)),
    }
    return ("{" + ",".join([f'"{name}":{value}' for name, value in fields.items() if value]) + "}").encode()


def _links_json(links: list[tuple[str, str]]) -> str:
    """Each link once."""
    records = {
        f'{{"href":{quoted(stored)},"text":{quoted(words if words.isalnum() else squeeze(words))}}}': None
        for href, words in dict.fromkeys(links)
        if (stored := stored_href(href))
    }
    return f"[{','.join(records)}]"


def _sections_json(sections: list[SectionRecord]) -> str:
    records = [
        f'{{"anchor":{_nullable(each["anchor"])},"level":{each["level"]},'
        f'"start":{each["start"]},"title":{quoted(each["title"])}}}'
        for each in sections
    ]
    return f"[{','.join(records)}]"


def _nullable(text: str | None) -> str:
    return "null" if text is None else quoted(text)


def _title(document_title: str, sections: list[SectionRecord]) -> str | None:
    """The page's own heading. The <title> tells it from a heading that only names the site."""
    headings = [section["title"] for section in sections[:3] if section["level"] <= 6]
    first, *others = TITLE_SEPARATOR.split(document_title.lower())
    if not headings:
        title = document_title
    elif own := [heading for heading in headings if heading.lower() == first]:
        # After "Acme" as the site's name, a heading that is the rest of "Acme - Gas" is the page's.
        title = next((heading for heading in headings[headings.index(own[0]) :] if heading.lower() in others), own[0])
    elif headings[0].lower() in others:
        title = document_title  # the heading may be the site's name
    elif headings[0].lower() not in document_title.lower() and not _heads_the_page(sections):
        title = document_title or headings[0]
    else:
        title = headings[0]
    return title[:_LONGEST_TITLE] or None


def _heads_the_page(sections: list[SectionRecord]) -> bool:
    """Whether the first heading is near the top and above all others, unlike "1. Overview" or "NAME"."""
    first, *others = sections
    return first["start"] <= 500 and all(other["level"] > first["level"] for other in others)


@lru_cache(maxsize=16384)
def stored_href(href: str) -> str | None:
    """A link without whatever is secret or differs between two responses. None if nothing is left to store."""
    href = href.strip(" \t\n\r\f")
    if _NOT_A_DESTINATION.match(href):
        return None
    if _PLAIN_HREF.fullmatch(href):
        return href
    address, hash_mark, fragment = (publishable(href) or "").partition("#")
    path, _, query = address.partition("?")
    kept = "&".join(parameter for parameter in query.split("&") if not _CHANGES_WITH_EACH_BUILD.match(parameter))
    return path + (kept and "?" + kept) + hash_mark + fragment or None
