"""Chooses where a page's content is, has it written, and trims the boilerplate from its two ends."""

from itertools import takewhile
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from surveyor.extract.boilerplate import Region, is_hidden
from surveyor.extract.class_names import KIND_OF, Kind
from surveyor.extract.dom import HEADINGS, Node, ancestors, has, is_blank, siblings
from surveyor.extract.markdown import is_fenced, is_heading, squeeze
from surveyor.extract.render import Renderer
from surveyor.extract.sections import Outline, SectionRecord
from surveyor.extract.soft_errors import LONGEST_SOFT_ERROR
from surveyor.extract.stock_lines import stock_lines

_MOST_LANDMARKS = 16
_BANNER_TAGS = ("header", "nav", "aside", "a", "main")
_BANNERS = (Kind.CHROME, Kind.MENU, Kind.HEADER)
_FEW_WORDS = 500


class Content(NamedTuple):
    text: str  # without its final newline; "" if there is none
    sections: list[SectionRecord]
    links: list[tuple[str, str]]  # href and words, as the page has them


class _Part(NamedTuple):
    """What was written of one region."""

    blocks: list[str]
    links: list[tuple[str, str]]


def page_content(tree: LexborHTMLParser) -> Content:
    """Changes the tree."""
    body = tree.body
    if body is None:  # a frameset
        return Content("", [], [])
    outline = Outline(body)
    part = _from_landmarks(tree, body, outline)
    if not part.blocks:
        part = _write(body, outline, landmark=False)
    if not part.blocks:
        part = _render(Region(body, landmark=False, lenient=True), outline)
        if _size(part) <= LONGEST_SOFT_ERROR and has(body.parent or body, "script"):
            return Content("", [], [])  # only the boilerplate of an application's shell
    return Content(*outline.resolve("\n\n".join(part.blocks)), part.links)


def _from_landmarks(tree: LexborHTMLParser, body: Node, outline: Outline) -> _Part:
    """What the page calls its main content, with any of its article that it left outside."""
    mains = _landmarks(body)
    part = _join([_write(main, outline, landmark=True) for main in mains])
    if not part.blocks or _has_title(part) or (heading := body.css_first("h1")) is None or _is_in_banner(heading):
        return part
    title = tree.css_first("title")
    words = squeeze(heading.text_lexbor()).rstrip(" #¶")
    if words and (title is None or squeeze(title.text_lexbor()).startswith(words)):
        before, after = _beside_landmarks(heading, mains)
        return _join([_write_each(before, outline), part, _write_each(after, outline)])
    if _size(part) < _FEW_WORDS and _size(whole := _write(body, outline, landmark=False)) > 2 * _FEW_WORDS:
        return whole  # the landmark is only a card on the page
    return part


def _landmarks(body: Node) -> list[Node]:
    """The outermost <main>s, less those in dialogs. A page with very many has not said where its content is."""
    found = body.css("main,[role=main]:not(main)")
    mains = [main for main in found if main.tag == "main"] or found[:1]
    if len(mains) > _MOST_LANDMARKS:
        return []
    ids = {main.mem_id for main in mains}
    mains = [main for main in mains if not any(up.mem_id in ids or _is_dialog(up) for up in ancestors(main))]
    if len(mains) < 2:
        return mains
    return [main for main in mains if not any(is_hidden(box.attributes) for box in (main, *ancestors(main)))]


def _is_dialog(node: Node) -> bool:
    return node.tag == "dialog" or node.attrs.get("role") in ("dialog", "alertdialog")


def _is_in_banner(heading: Node) -> bool:
    boxes = (box for box in (heading, *ancestors(heading)) if box.tag not in ("body", "html"))
    return has(heading, "a[href]:not([href^='#'])") or any(
        box.tag in _BANNER_TAGS or "role" in box.attrs or KIND_OF[box.attrs.get("class")] in _BANNERS for box in boxes
    )


def _beside_landmarks(heading: Node, mains: list[Node]) -> tuple[list[Node], list[Node]]:
    """The boxes from the title's up to the first landmark's, and those after the last if they go on with a heading."""
    around = {box.mem_id for main in mains for box in (main, *ancestors(main))}
    box = [heading, *takewhile(lambda up: up.mem_id not in around, ancestors(heading))][-1]
    before = [box, *takewhile(lambda other: other.mem_id not in around, siblings(box, before=False))]
    after = [other for other in siblings(mains[-1], before=False) if other.tag != "script" and not is_blank(other)]
    goes_on = bool(after) and after[0].tag_id in HEADINGS and not any(other.mem_id == box.mem_id for other in after)
    return before, after if goes_on else []


def _write_each(boxes: list[Node], outline: Outline) -> _Part:
    """Writes boxes that share a parent, as if they were all that it held."""
    if not boxes or (parent := boxes[0].parent) is None:
        return _Part([], [])
    renderer = Renderer(Region(parent, landmark=False), outline)
    for box in boxes:
        renderer.element(box)
    renderer.bodies.clear()
    return _trim(renderer)


def _write(root: Node, outline: Outline, *, landmark: bool) -> _Part:
    outline.find_definitions(root)
    region = Region(root, landmark=landmark)
    region.remove_unnamed_menus()
    part = _render(region, outline)
    if part.blocks and all(map(is_heading, part.blocks)):
        return _render(Region(root, landmark=landmark, index=True), outline)
    return part


def _render(region: Region, outline: Outline) -> _Part:
    renderer = Renderer(region, outline)
    renderer.block(region.root, 0)
    return _trim(renderer)


def _join(parts: list[_Part]) -> _Part:
    whole = _Part([], [])
    for part in parts:
        whole.blocks.extend(part.blocks)
        whole.links.extend(part.links)
    return whole


def _size(part: _Part) -> int:
    return sum(map(len, part.blocks))


def _has_title(part: _Part) -> bool:
    return any(block.startswith("# ") for block in part.blocks)


def _trim(renderer: Renderer) -> _Part:
    """Keeps the article, less the stock lines near its ends, and the links in what is kept."""
    blocks = renderer.blocks
    start, end = _article(blocks, renderer.bodies)
    stock = stock_lines(blocks, start, end, renderer.dates, has_footer=not renderer.region.landmark)
    if end == len(blocks):
        end += 1  # a link with no words may follow the last block
    return _Part(
        [block for at, block in enumerate(blocks[start:end], start) if at not in stock] if stock else blocks[start:end],
        [(href, words) for at, href, words in renderer.links if start <= at < end and at not in stock],
    )


def _article(blocks: list[str], bodies: list[tuple[int, int]]) -> tuple[int, int]:
    """The slice of the innermost body that leaves out little text and no code, from the title if that precedes it."""
    sizes = list(map(len, blocks)) if bodies else []
    total = sum(sizes)
    for start, end in bodies[:50]:
        inside = sum(sizes[start:end])
        if inside == total:
            break
        if not inside:
            continue
        if 10 * inside < 9 * total and not (total - inside <= _FEW_WORDS and _is_the_body(blocks, bodies, start, end)):
            continue
        if not blocks[start].startswith("# "):
            start = next((at for at in reversed(range(start)) if blocks[at].startswith("# ")), start)
        if not any(map(is_fenced, blocks[:start] + blocks[end:])):
            return start, end
    return 0, len(blocks)


def _is_the_body(blocks: list[str], bodies: list[tuple[int, int]], start: int, end: int) -> bool:
    """On a short page a footer is over a tenth of the text. There it is enough to have no rival and every heading."""
    alone = all(other_start <= start and end <= other_end for other_start, other_end in bodies)
    if not alone or end - start < 2 or not is_heading(blocks[start]):
        return False
    before, inside, after = blocks[:start], blocks[start:end], blocks[end:]
    return not any(map(is_heading, before + after)) and sum(map(len, inside)) > sum(map(len, after))
