"""Chooses where a page's content is, has it written, and trims the boilerplate from its two ends."""

import re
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

_MOST_LANDMARKS = 16
_BANNER_TAGS = ("header", "nav", "aside", "a", "main")
_BANNERS = (Kind.CHROME, Kind.MENU, Kind.HEADER)
_LONGEST_DATELINE = 60
_FEW_WORDS = 500
_EDGE_BLOCKS = 6
_LONGEST_STOCK_LINE = 200
_MONTH = r"(?:jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]*+"
_WHEN = rf"(?:[0-9]{{4}}|[0-9][-/.][0-9]|{_MONTH}\.? [0-9]|[0-9] {_MONTH}| ago|yesterday|today)"
_FEEDBACK = re.compile("#+ Feedback(?:\0|$)")
_ASKS_FOR_FEEDBACK = (
    r"(?:#+ )?(?:was|is|did you find) this(?: page| article| section| content| doc)? (?:helpful|useful)\?.{0,20}$"
)
_STOCK_LINES = (
    r"(?:[^ ]++ · )?(?:(?:this )?(?:page|document|documentation|article) (?:was )?)?"
    r"last (?:updated?|modified|edited|reviewed|changed|built|generated)"
    rf"(?:(?: on| at)?[: ]*$|(?=.*{_WHEN}):?(?: on:?| at)? ?"
    rf"(?:by |[0-9]|(?:[a-z]+,? )?{_MONTH}|[a-z]+day|.{{0,20}} ago))",
    r"(?:最[后後近]更新|上次更新|最終更新|마지막 업데이트|최종 수정|Última actualización|Última atualização"
    r"|Dernière mise à jour|Zuletzt aktualisiert|Последнее обновление).{0,20}[0-9].{0,30}$",
    rf"(?:updated|modified)(?: on|:)? (?=.*{_WHEN})(?:(?:[-0-9/.:, ]|{_MONTH})++|.{{0,20}} ago)$",
    r"(?:generated|created|built|powered) (?:on [^.]{0,80})?(?:by|with|using) "
    r"(?:doxygen|sphinx|mkdocs|hugo|jekyll|docusaurus|gitbook|mintlify|texinfo|javadoc|pandoc)(?:[ .0-9]*$| [0-9])",
    _ASKS_FOR_FEEDBACK,
    r"(?:edit (?:this page|page|on git[a-z]+)(?: on git[a-z]+)?|copy (?:page|as markdown)|on this page|in this article"
    r"|table of contents|rate this page|back to top\W*|skip to (?:main )?content"
    r"|view page source|[0-9]+ min(?:ute)?s? read)$",
    r"(?:an?|[0-9]+) (?:second|minute|hour|day|week|month|year)s? ago$",
    r"(?:[ |·←→«»\[\]]*+(?:next|prev(?:ious)?|up|top|home|contents|index)\b){3,}[ →»\]]*$",
    r"(?:next|previous|up): .*(?:, (?:up|previous): |\[contents\])",
)
# Lines that say only when or from what the page was built. They differ at every build, or every hour.
_AGE = re.compile(
    r"(?:last )?(?:posted|published|edited|updated|modified|created|written|generated|built|synced|reviewed|checked)"
    r"(?: by [^.]{1,40}?)?:? (?:just now|yesterday|today|(?:about |over |almost |less than )?"
    r"(?:an?|a few|[0-9]+) ?[a-z]+ ago)(?: by [^.]{1,40}| · [^.]{1,30})?\.?",
    re.I | re.A,
)
_STAMP_PART = (
    rf"(?:{_MONTH}|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?|on|at|in|from|git|commit|revision"
    r"|build|id|ms|seconds|utc|gmt|[ap]m|[a-z]{1,2}[sd]t|ces?t|[a-f]{7,40}|[-+#a-z_.]*+[0-9][-+\w.:/]*+)(?![a-z])"
)
_BUILD_STAMP = (
    r"(?:(?:(?:this )?(?:page|site|document|documentation) (?:was )?)?(?:auto(?:matically)?[- ]?)?"
    r"(?:generated|built|rendered)(?::| on| at| in| from)"
    r"|(?:build|deploy(?:ment)?)(?: (?:id|number|hash|date|time)|:| (?=#))|(?:request|trace) id:)"
    rf"(?=.*[0-9])[ :`]*+(?:{_STAMP_PART}[ ,.:;()`·|]*+)++"
)
_STOCK_LINE = re.compile("|".join([*_STOCK_LINES, f"{_AGE.pattern}$", f"{_BUILD_STAMP}$"]), re.I | re.A)
_COPYRIGHT = re.compile(r"(?:copyright )?(?:©|\(c\))|copyright [0-9]{4}", re.I | re.A)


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
    edges = {*range(start, min(start + _EDGE_BLOCKS, end)), *range(max(end - _EDGE_BLOCKS, start), end)}
    stock = {at for at in edges if blocks[at][0] not in "`|>" and _is_stock_line(blocks[at], renderer.dates)}
    stock.update(
        [at for at, block in enumerate(blocks) if len(block) < 60 and " ago" in block and _AGE.fullmatch(block)]
    )
    stock.update(_feedback_form(blocks, start, end))
    last = max(edges - stock, default=start)
    if (
        not renderer.region.landmark
        and last > start
        and _is_copyright(blocks[last])
        and not is_heading(blocks[last - 1])
    ):
        stock.add(last)
    if end == len(blocks):
        end += 1  # a link with no words may follow the last block
    return _Part(
        [block for at, block in enumerate(blocks[start:end], start) if at not in stock] if stock else blocks[start:end],
        [(href, words) for at, href, words in renderer.links if start <= at < end and at not in stock],
    )


def _is_stock_line(block: str, dates: list[str]) -> bool:
    """Whether it is "Last updated…", "Was this page helpful?" or the like. In any language, a dateline that ages is."""
    if len(block) > _LONGEST_STOCK_LINE:
        return False
    if dates and len(block) <= _LONGEST_DATELINE and block[0] not in "#-" and any(date in block for date in dates):
        return True
    return _STOCK_LINE.match(block) is not None


def _feedback_form(blocks: list[str], start: int, end: int) -> range:
    """A closing section that only asks whether the page helped, and thanks the reader."""
    for at in range(max(start + 1, end - 4), end - 1):
        if (
            blocks[at][0] == "#"
            and _FEEDBACK.match(blocks[at])
            and re.match(_ASKS_FOR_FEEDBACK, blocks[at + 1], re.I | re.A)
        ):
            return range(at, end)
    return range(0)


def _is_copyright(block: str) -> bool:
    return len(block) <= _LONGEST_STOCK_LINE and _COPYRIGHT.match(block) is not None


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
