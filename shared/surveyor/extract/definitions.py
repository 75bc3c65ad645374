"""Finds the names that a page defines outside its headings, such as functions, fields and constants.

Generators share no markup for these, but all give each name an anchor. So each anchor is followed to its line of text,
and that line is a definition if it declares a name: see `_declared`. The line gets a mark for the renderer to meet.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from typing import NamedTuple

from surveyor.extract.anchors import is_stable, leads_to, opens_with_heading
from surveyor.extract.boilerplate import is_sign
from surveyor.extract.class_names import KIND_OF, SIGNATURES
from surveyor.extract.dom import (
    BLOCKS,
    HEADINGS,
    MARK_TAG,
    TEXT,
    Node,
    ancestors,
    is_blank,
    nodes_beside,
    siblings,
    tag_id,
    tag_ids,
)
from surveyor.extract.markdown import squeeze

_A, _DT, _DFN, _PRE, _BR = map(tag_id, ["a", "dt", "dfn", "pre", "br"])
_CELLS = tag_ids("td th")
_CODE = tag_ids("code tt kbd samp var")
_BOLD = tag_ids("b strong dfn")
_MAY_DEFINE = _CODE | _BOLD | _CELLS | tag_ids("a span em i p div section article details summary li tr dl pre")
_UNWRITTEN = tag_ids("script style svg button select nav")
_LINE_ENDS = BLOCKS | {_BR}
_MOST_STEPS = 30
_LONGEST_NAME = 100
_LONGEST_LEAD = 4  # words before the name, such as `public static final int`

# The ids of lines, footnotes, index entries and the like.
_COUNTER = re.compile(
    r"_*(?:id|index|lines?|l|lc|n|cb|fn|fnref|ftn|footnote|note|ref|local|codelineno|span|tabbed|p|r)?[-_.:0-9]*[0-9]$",
    re.I | re.A,
)
_NAME = re.compile(r"[\w$]+(?:(?:[-.]|::)[\w$]+)*[?!']*", re.A)
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+", re.A)
_PARAMETERS = re.compile(r"(?<=[\w ])[(\[,].*", re.S | re.A)
_DECLARES = re.compile(r" ?(?:[(<\[]|::? )")
_NAME_CLASS = re.compile(r"(?:^|[ _-])(?:fn|desc|mem|field)?name(?: |$)", re.I | re.A)
_DEFINING_CLASS = re.compile(r"(?:^| )(?:def|dfn|definition)(?: |$)")


class Name(NamedTuple):
    anchor: str
    title: str


class _Line(NamedTuple):
    block: Node
    nodes: list[Node]  # the block's children that make up the line
    words: Node  # the text node that the anchor leads to


def mark_definitions(anchors: Iterable[tuple[str, Node]]) -> dict[int, Name]:
    """Puts a mark at the end of each line that defines a name. Returns the name of each mark, by its `mem_id`."""
    names: dict[int, Name] = {}
    listings: dict[int, bool] = {}
    for anchor, node in anchors:
        if node.tag_id not in _MAY_DEFINE or _COUNTER.match(anchor):
            continue
        if node.tag_id in BLOCKS and opens_with_heading(node, anchor):
            continue
        if (words := _first_words(node)) is None:
            continue
        if (line := _line_of(words)) is None:
            continue
        in_code = line.block.tag_id == _PRE
        if in_code and line.block.mem_id not in listings:
            listings[line.block.mem_id] = _is_listing(line.block)
        if in_code and listings[line.block.mem_id]:
            continue
        title = squeeze(_declared(node, anchor, line) or "")
        if 0 < len(title) <= _LONGEST_NAME and is_stable(anchor):
            mark = node.parser.create_node(MARK_TAG)
            if in_code:
                words.insert_before(mark, move=True)
            else:
                line.nodes[-1].insert_after(mark, move=True)
            names[mark.mem_id] = Name(anchor, title)
    return names


def _first_words(start: Node) -> Node | None:
    """The first text in an anchor or after it. None if it leads to a heading, or to a term with an id of its own."""
    node: Node | None = start
    for _ in range(_MOST_STEPS):
        if node is None or (tag := node.tag_id) in HEADINGS or (tag == _DT and node.id):
            return None
        if tag == TEXT and not node.is_empty_text_node and not is_sign(node.text_content or ""):
            return node
        child = None if tag in _UNWRITTEN else node.first_child
        while child is None and node is not None:
            child, node = node.next, node.parent
        node = child
    return None


def _line_of(words: Node) -> _Line | None:
    """None in a heading, or in a term that has an anchor of its own."""
    inner = words
    for block in ancestors(words):
        if (tag := block.tag_id) in BLOCKS:
            break
        inner = block
    else:
        return None
    for outer in (block, *islice(ancestors(block), 2)):
        if (tag := outer.tag_id) == _PRE:
            return _Line(outer, [], words)
        if tag in HEADINGS or (tag == _DT and (outer.id or outer.css_first("[id],[name]"))):
            return None
    before, after = (
        list(islice(takewhile(_is_inline, nodes_beside(inner, before=side)), 500)) for side in (True, False)
    )
    return _Line(block, [*reversed(before), inner, *after], words)


def _is_inline(node: Node) -> bool:
    return node.tag_id not in _LINE_ENDS and ((child := node.first_child) is None or child.tag_id not in BLOCKS)


def _is_listing(pre: Node) -> bool:
    """Whether it is a source file rather than a declaration: its lines have anchors, or it is most of a long page."""
    if any(_COUNTER.match(part.id or "") for part in islice(pre.traverse(), 1, 12)):
        return True
    code, body = pre.text_lexbor(), pre.parser.body
    return code.count("\n") > 40 and body is not None and 10 * len(code) > 8 * len(body.text_lexbor())


def _declared(node: Node, anchor: str, line: _Line) -> str | None:
    """The name that the line declares at this anchor, if it does."""
    is_inline = node.tag_id not in BLOCKS
    own_words = node.text_lexbor() if is_inline else ""
    if own_words and (node.tag_id == _DFN or _DEFINING_CLASS.search(node.attrs.sget("class"))):
        return own_words
    if node.tag_id == _A and "href" in node.attrs and not leads_to(node, anchor):
        return None  # a use of the name, which its definition links back to
    if line.block.tag_id == _PRE:
        return _declared_in_code(anchor, own_words, line)
    text = squeeze("".join([part.text_lexbor() for part in line.nodes]))
    rest = text[max(text.find(squeeze(line.words.text_lexbor())), 0) :]
    spelt = _spelt(anchor, own_words or rest)
    if _is_signature(line.block):
        named = next((part for part in _parts(line) if _NAME_CLASS.search(part.attrs.sget("class"))), None)
        if named is not None and (spelt or "") in (name := named.text_lexbor()):
            return name
        return spelt or _linked_name(anchor, line.nodes) or _PARAMETERS.sub("", rest)
    if (cell := _first_cell(line.block)) is not None and is_inline:
        return spelt or _name_in_row(anchor, cell, text)
    if spelt and (cell is not None or _stands_out(spelt, text, line)):
        return spelt
    if is_inline and not own_words and any(up.tag_id == _DT for up in islice(ancestors(line.words), 4)):
        return _PARAMETERS.sub("", text)  # a term that follows its anchor
    linked = _linked_name(anchor, line.nodes)
    return linked if linked and _stands_out(linked, text, line) else None


def _declared_in_code(anchor: str, own_words: str, line: _Line) -> str | None:
    """An example may have an anchor too, so one that is not on the name itself needs the shape of a declaration."""
    if own_words:
        return _spelt(anchor, own_words) if "\n" not in own_words.strip() else None
    token = line.words.parent
    start = line.words if token is None or token.tag_id in BLOCKS or line.words.next is not None else token
    parts = (start, *islice(nodes_beside(start, before=False), 12))
    rest = "".join([part.text_lexbor()[:200] for part in parts]).lstrip().partition("\n")[0]
    name = _spelt(anchor, rest)
    return name if name and _DECLARES.match(rest.partition(name)[2]) else None


def _spelt(anchor: str, text: str) -> str | None:
    """The name near the text's start that the anchor spells, as `VALshut` and `method-i-shut` spell `shut`.

    One that ends the anchor is preferred, and then the longest.
    """
    spelling = _NOT_ALPHANUMERIC.sub("-", _PARAMETERS.sub("", anchor)).strip("-")
    lower = spelling.lower() + "-"
    best, best_fit = None, (False, 0)
    for name in _NAME.findall(text[:200])[:8]:
        words = _NOT_ALPHANUMERIC.sub("-", name).strip("-").lower()
        at = lower.rfind(words + "-") if words else -1
        starts_word = at == 0 or (at > 0 and lower[at - 1] == "-") or (at > 1 and spelling[at - 2 : at].isupper())
        if starts_word and (fit := (at + len(words) == len(spelling), len(words))) > best_fit:
            best, best_fit = name, fit
    return best


def _is_signature(block: Node) -> bool:
    return any(KIND_OF[box.attrs.get("class")] in SIGNATURES for box in (block, *islice(ancestors(block), 1)))


def _first_cell(block: Node) -> Node | None:
    """The cell that the block starts, if that is the first of its row with any words."""
    for cell in (block, *islice(ancestors(block), 1)):
        if not all(map(is_blank, nodes_beside(cell, before=True))):
            return None
        if cell.tag_id in _CELLS:
            return cell
    return None


def _name_in_row(anchor: str, cell: Node, text: str) -> str | None:
    """A row starts with its name, or with a type and then the name, in bold or as a link to the row."""
    second = next(siblings(cell, before=False), None)
    if second is None:
        return None
    lead = next((part for part in second.iter(include_text=True) if not is_blank(part)), None)
    if lead is not None and (lead.tag_id in _BOLD or (lead.tag_id == _A and leads_to(lead, anchor))):
        return lead.text_lexbor() if _NAME.fullmatch(lead.text_lexbor()) else None
    return text if _NAME.fullmatch(text) and not text[0].isdigit() else None


def _parts(line: _Line) -> Iterator[Node]:
    elements = (part for node in line.nodes if node.is_element_node for part in node.traverse() if part.is_element_node)
    return islice(elements, _MOST_STEPS)


def _linked_name(anchor: str, nodes: list[Node]) -> str | None:
    """The words of a link to the anchor itself."""
    links = (part for node in nodes[:8] if node.is_element_node for part in islice(node.traverse(), 8))
    names = (link.text_lexbor() for link in links if link.tag_id == _A and leads_to(link, anchor))
    return next((name for name in names if name.strip() and not is_sign(name)), None)


def _stands_out(name: str, text: str, line: _Line) -> bool:
    """Whether the name leads its line, and is set as code, has the shape of code, or is in bold by itself."""
    lead, _, rest = text.partition(name)
    if lead.count(" ") > _LONGEST_LEAD:
        return False
    if rest.startswith("("):
        return True
    for part in _parts(line):
        if name in (words := part.text_lexbor()):
            if part.tag_id in _CODE or _NAME_CLASS.search(part.attrs.sget("class")):
                return not lead.strip() or words.lstrip().startswith(lead) or _DECLARES.match(rest) is not None
            if part.tag_id in _BOLD and not lead and not name.istitle() and words.strip(" :") == name:
                return True
    return not lead and "_" in name
