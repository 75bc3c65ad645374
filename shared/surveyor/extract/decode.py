"""From a response's bytes to the tree that a browser would show, without running the page's scripts."""

import re

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, SelectolaxError
from w3lib.encoding import html_to_unicode

from surveyor.extract.dom import Node, ancestors

_XHTML = b"www.w3.org/1999/xhtml"
_CDATA = re.compile(rb"<!\[CDATA\[((?:[^\]]++|\](?!\]>))*+)(?:\]\]>)?")
_SELF_CLOSING = re.compile(rb"/>(?<!<br />)(?<!<br/>)")
_OPEN_TAG = re.compile(
    rb"""<(?!(?:area|base|br|col|embed|hr|img|input|link|meta|param|source|track|wbr)\b)"""
    rb"""([a-z][\w:-]*+)(?:\s++[\w:.-]++\s*+=\s*+(?:"[^"]*+"|'[^']*+'))*+\s*+""",
    re.I,
)
_HEX_BYTES = re.compile(r"(?:[0-9a-f]{2}){2,}", re.I | re.A)
# Cloudflare takes these for e-mail addresses: `widget@5.7.2`, `action@v4.1`, `root@10.0.0.1`, `git@host.example`.
_NOT_A_MAILBOX = re.compile(
    r"git@.*|.*@(?:[v^~]?[0-9]+\.[0-9x].*(?<![a-z]{2})|[v^~]?[0-9]+\.[0-9]+\.[0-9]+[-+].*)", re.A
)


def parse(body: bytes, content_type: str | None) -> LexborHTMLParser:
    html = _as_utf8_html(body, content_type)
    try:
        tree = LexborHTMLParser(html, options=LexborDocumentOptions.WO_EVENTS)
    except SelectolaxError as error:  # any bytes are HTML, so only an allocation can have failed
        raise MemoryError from error
    if tree.body is not None:
        if templates := tree.tags("template"):
            _place_streamed_parts(tree.body, templates)
            _attach_shadow_roots(templates)
        if _holds(html, b"__cf_email__"):
            _unmask_false_addresses(tree.body)
    return tree


def _as_utf8_html(body: bytes, content_type: str | None) -> bytes:
    encoding, text = html_to_unicode(content_type, body)
    # Most pages come through unchanged, and need not be encoded again.
    html = body if encoding == "utf-8" and body[:1] != b"\xef" and "\ufffd" not in text else text.encode()
    # XHTML is known by its own start too, so that a saved copy reads the same without its header.
    if html.startswith(b"<?xml") or _XHTML in html[:512] or "xhtml+xml" in (content_type or "").lower():
        return _close_empty_elements(_CDATA.sub(_escaped, html) if _holds(html, b"[CDATA[") else html)
    return html


def _holds(html: bytes, mark: bytes) -> bool:
    """On a whole page, a search from the end takes half the time of `in`."""
    return html.rfind(mark) >= 0


def _escaped(cdata: re.Match[bytes]) -> bytes:
    return cdata[1].replace(b"&", b"&amp;").replace(b"<", b"&lt;")


def _close_empty_elements(xhtml: bytes) -> bytes:
    """An HTML parser ignores the slash in `<script/>`, and would take the rest of the page for the script."""
    pieces, done, last = [], 0, 0
    for end in _SELF_CLOSING.finditer(xhtml):
        at = end.start()
        if tag := _OPEN_TAG.fullmatch(xhtml, max(xhtml.rfind(b"<", last, at), last), at):
            pieces.append(b"%b></%b>" % (xhtml[done:at], tag[1]))
            done = at + 2
        last = at
    return b"".join([*pieces, xhtml[done:]])


def _place_streamed_parts(body: Node, templates: list[Node]) -> None:
    """React sends slow parts of a page last, hidden, with a script that moves each to its placeholder.

    This does the same: `<template id="B:7">` or `id="P:7"` is replaced by the children of `id="S:7"`.
    """
    parts = [node for node in body.iter() if (node.id or "").startswith("S:")]
    places = {name[2:]: node for node in templates if (name := node.id or "").startswith(("B:", "P:"))}
    for part in parts[:1000]:
        place = places.pop((part.id or "")[2:], None)
        # A part holds only the placeholders of later parts. One that held its own could not be moved.
        if place is not None and not any(up.mem_id == part.mem_id for up in ancestors(place)):
            if (place.id or "").startswith("B:"):
                _remove_fallback(place)
            place.replace_with(part, move=True)
            part.unwrap()


def _remove_fallback(place: Node) -> None:
    """The fallback, such as "Loading…", runs up to the comment that closes the boundary."""
    fallback: list[Node] = []
    depth, node = 0, place.next
    while node is not None and len(fallback) < 100:
        if node.is_comment_node:
            mark = node.comment_content or ""
            depth += mark.startswith("$") - (mark == "/$")
            if depth < 0:
                for stale in fallback:
                    stale.decompose(recursive=False)
                return
        fallback.append(node)
        node = node.next


def _attach_shadow_roots(templates: list[Node]) -> None:
    """A browser shows a `<template shadowrootmode>` inside its parent, whose other children fill its slots."""
    for template in templates:  # which grows by those that were inside one
        host = template.parent
        if host is None or not ("shadowrootmode" in template.attrs or "shadowroot" in template.attrs):
            continue
        if template.first_child is not None or not (roots := template.template_fragments()):
            continue  # in SVG or MathML, it is an ordinary element
        root = roots[0]
        templates += root.css("template")
        slots = {slot.attrs.sget("name"): slot for slot in reversed(root.css("slot"))}
        filled = set()
        for child in host.iter(include_text=True):
            slot = slots.get(child.attrs.sget("slot") if child.is_element_node else "")
            if slot is not None and child.mem_id != template.mem_id:
                slot.insert_before(child, move=True)
                if not child.is_empty_text_node:
                    filled.add(slot.attrs.sget("name"))
        for name in filled:
            slots[name].decompose(recursive=False)  # it holds only a fallback
        for child in root.iter(include_text=True):
            template.insert_before(child, move=True)


def _unmask_false_addresses(body: Node) -> None:
    """Cloudflare replaces whatever looks like an e-mail address with "[email protected]". Real ones stay masked."""
    for mask in body.css("[data-cfemail]"):
        if _HEX_BYTES.fullmatch(encoded := mask.attrs.sget("data-cfemail")):
            key, *masked = bytes.fromhex(encoded)
            original = bytes(byte ^ key for byte in masked).decode(errors="replace")
            if "\0" not in original and _NOT_A_MAILBOX.fullmatch(original):
                mask.replace_with(original)
