"""Finds the names that a page defines outside its headings, such as functions, fields and constants.

Generators share no markup for these, but all give each name an anchor. So each anchor is followed to its line of text,
and that line is a definition if it declares a name: see `_declared`. The line gets a mark for the renderer to meet.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from surveyor.extract.anchors import has_fragment, is_stable, leads_to, marks_a_mention, opens_with_heading
from surveyor.extract.class_names import KIND_OF, SIGNATURES, Kind
from surveyor.extract.controls import is_sign
from surveyor.extract.dom import (
    BLOCKS,
    HEADINGS,
    MARK_TAG,
    TEXT,
    Node,
    ancestors,
    has,
    is_blank,
    is_within,
    nodes_beside,
    siblings,
    starts_its_box,
    tag_id,
    tag_ids,
)
from surveyor.extract.markdown import squeeze

_A, _DL, _DT, _DFN, _DIV, _PRE, _BR, _SPAN = map(tag_id, ["a", "dl", "dt", "dfn", "div", "pre", "br", "span"])
_CELLS = tag_ids("td th")
_ENTRY_BOXES = tag_ids("div section")
_CODE = tag_ids("code tt kbd samp var")
_BOLD = tag_ids("b strong dfn")
_MAY_DEFINE = _CODE | _BOLD | _CELLS | tag_ids("a span em i p div section article details summary li tr dl dt pre")
_UNWRITTEN = tag_ids("script style svg button select nav")
_LINE_ENDS = BLOCKS | {_BR}
_NO_ENTRY = frozenset({Kind.CONTROL, Kind.CHROME, Kind.MENU, Kind.CONTENTS, Kind.ADMONITION, Kind.NOTES})
_MOST_STEPS = 30
_DEEPEST_IN_LINE, _LONGEST_LINE = 60, 300  # nodes
_LONGEST_DECLARATION = 40  # lines
_LONGEST_NAME = 100
_LONGEST_LEAD = 4  # words before the name, such as `public static final int`

# The ids of lines, footnotes, index entries and the like.
_COUNTER = re.compile(
    r"_*(?:id|index|lines?|l|lc|n|cb|fn|fnref|ftn|footnote|note|ref|local|codelineno|span|tabbed|p|r)?[-_.:0-9]*[0-9]$",
    re.I | re.A,
)
_PART_OF_PAGE = re.compile(r"\b(?:contents?|footer|footnotes|header|container|wrapper|sidebar|preamble|top|main)$")
_NAME = re.compile(r"[\w$]+(?:(?:[-.]|::)[\w$]+)*[?!']*", re.A)
_SYMBOL = re.compile(r"[^\s\d(\[]\S*")  # a name in any language, unlike `[1]` or `Example 3`
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+", re.A)
_PARAMETERS = re.compile(r"[(\[,](?<=[^(\[].).*", re.S)
_CAPITALISED = re.compile("[A-Z][a-z]+")
_DECLARES = re.compile(r" ?(?:[(<\[]|::? )")
_NAME_CLASS = re.compile(r"(?:^|[ _-])(?:fn|def|desc|mem|field)?name(?: |$)", re.I | re.A)
_ENTRY_CLASS = re.compile(r"\b(?:method|function|member|attribute|property|constant|decl|spec|symbol)\b", re.A)
_DEFINING_CLASS = re.compile(r"(?:^| )(?:def|dfn|definition)(?: |$)")


class Name(NamedTuple):
    anchor: str
    title: str
    entry: int | None  # the `mem_id` of the box that holds its signature and description, if that is known


@dataclass(slots=True)
class _Line:
    block: Node
    nodes: list[Node]  # the block's children that make up the line
    words: Node  # the text node that the anchor leads to


def mark_definitions(anchors: Iterable[tuple[str, Node]]) -> dict[int, Name]:
    """Puts a mark at the end of each line that defines a name. Returns the name of each mark, by its `mem_id`."""
    names: dict[int, Name] = {}
    listings: dict[int, bool] = {}
    for anchor, node in anchors:
        if (tag := node.tag_id) not in _MAY_DEFINE or not _may_define(node, tag, anchor):
            continue
        if (words := _first_words(node)) is None:
            continue
        is_entry = tag in _ENTRY_BOXES and _label_signature(node, anchor, words)
        if (line := _line_at(node, words)) is None or listings.get(block := line.block.mem_id):
            continue
        # An id may look generated because it holds a hash of the signature, which then links to it.
        if not is_stable(anchor) and not (_is_signature(line.block) and _linked_name(anchor, line.nodes)):
            continue
        if not 0 < len(title := squeeze(_declared(node, anchor, line) or "")) <= _LONGEST_NAME:
            continue
        in_code = line.block.tag_id == _PRE
        if (
            in_code
            and block not in listings
            and listings.setdefault(block, _is_listing(line.block, first=not listings))
        ):
            continue
        mark = node.parser.create_node(MARK_TAG)
        if in_code:
            line.words.insert_before(mark, move=True)
        else:
            line.nodes[-1].insert_after(mark, move=True)
        names[mark.mem_id] = Name(anchor, title, node.mem_id if is_entry else None)
    return names


def _may_define(node: Node, tag: int, anchor: str) -> bool:
    """Rules out most anchors without reading any text."""
    if not anchor or (anchor[-1] in "0123456789" and _COUNTER.match(anchor)):
        return False
    if tag == _DT:
        return _starts_with_code(node)  # the renderer gives any other term its anchor
    if tag in BLOCKS:
        return not opens_with_heading(node, anchor) and not _is_layout(node, anchor)
    if marks_a_mention(node, anchor):
        return False
    # A link elsewhere is a use of a name, with an id for its definition to link back to.
    return tag != _A or "href" not in (attributes := node.attributes) or has_fragment(attributes["href"], anchor)


def _label_signature(entry: Node, anchor: str, words: Node) -> bool:
    """Whether a row of styled words opens the box, and one is called its name. That row becomes a signature."""
    row = None if (token := words.parent) is None else token.parent
    if row is None or row.tag_id != _DIV or row.parent is None or row.parent.mem_id != entry.mem_id:
        return False
    parts = list(islice(row.iter(), _MOST_STEPS))
    name = next((part for part in parts if part.tag_id == _SPAN and _is_called_name(part)), None)
    if name is None or name.text_lexbor() != anchor.rpartition(".")[2] or KIND_OF[row.attributes.get("class")]:
        return False
    if is_one_line := all(part.text_lexbor().startswith("@") for part in parts if part.tag_id in BLOCKS):  # decorators
        row.attrs["class"] = "sig"
    return is_one_line


def _line_at(node: Node, words: Node) -> _Line | None:
    if (place := _place_of(words)) is None:
        return None
    block, inner = place
    if block.tag_id == _PRE:
        is_part_of_a_file = node.tag_id == _DIV and _is_in_pre(node)
        return None if is_part_of_a_file else _Line(block, [], words)
    if (words.text_content or "").lstrip().startswith("@") and _is_signature(block):  # a decorator's line comes first
        if KIND_OF[block.attributes.get("class")] not in SIGNATURES:
            block = block.parent or block
        return _Line(block, list(islice(block.iter(include_text=True), _LONGEST_LINE)), words)
    if len(before := _along(inner, _DEEPEST_IN_LINE, before=True)) == _DEEPEST_IN_LINE:
        return None
    return _Line(block, [*reversed(before), inner, *_along(inner, _LONGEST_LINE, before=False)], words)


def _is_layout(box: Node, anchor: str) -> bool:
    """Whether it is a part of the page that has an id for a style or a script, rather than an entry."""
    classes = box.attributes.get("class")
    if classes is None:
        is_so_named = len(anchor) < 3 or _PART_OF_PAGE.search(anchor) is not None
        return box.tag_id == _DIV and is_so_named and not is_within(box, (_DL,), 1)
    return KIND_OF[classes] in _NO_ENTRY or "source-code" in classes


def _first_words(start: Node) -> Node | None:
    """The first text in an anchor or after it. None in or before a heading, or a term with an id of its own."""
    node = start
    for _ in range(_MOST_STEPS):
        if (tag := node.tag_id) in HEADINGS or (tag == _DT and node is not start and node.id):
            return None
        if tag == TEXT and not node.is_empty_text_node and not is_sign(node.text_content or ""):
            return node
        child = None if tag in _UNWRITTEN else node.first_child
        while child is None and (child := node.next) is None:
            if (box := node.parent) is None or box.tag_id in HEADINGS:
                return None
            node = box
        node = child
    return None


def _starts_with_code(term: Node) -> bool:
    first = term.first_child
    if first is not None and first.is_empty_text_node:
        first = first.next
    return first is not None and first.tag_id == _PRE


def _place_of(words: Node) -> tuple[Node, Node] | None:
    """The block that the words are in, and its child that holds them.

    None in a heading, or in a term that has an anchor of its own.
    """
    inner, block = words, words.parent
    for _ in range(_MOST_STEPS):
        if block is None or block.tag_id in BLOCKS:
            break
        inner, block = block, block.parent
    else:
        return None
    outer = block
    for _ in range(3):
        if outer is None or block is None:
            return None
        if (tag := outer.tag_id) == _PRE:
            return outer, inner
        if tag in HEADINGS or (tag == _DT and (outer.id or outer.css_first("[id],[name]"))):
            return None
        outer = outer.parent
    return None if block is None else (block, inner)


def _along(node: Node, most: int, *, before: bool) -> list[Node]:
    """The nodes on one side of it that share its line, nearest first."""
    nodes: list[Node] = []
    other = node.prev if before else node.next
    while other is not None and other.tag_id not in _LINE_ENDS and len(nodes) < most:
        if (child := other.first_child) is not None and child.tag_id in BLOCKS:
            break
        nodes.append(other)
        other = other.prev if before else other.next
    return nodes


def _is_in_pre(node: Node) -> bool:
    return is_within(node, (_PRE,), 6)


def _is_listing(pre: Node, *, first: bool) -> bool:
    """Whether it is a source file rather than a declaration: its lines have anchors, or it is most of a long page."""
    if any(map(_is_numbered_line, islice(pre.traverse(), 1, 12))):
        return True
    code = pre.text_lexbor()
    if not first or code.count("\n") <= _LONGEST_DECLARATION:
        return False
    page = next((box for box in ancestors(pre) if box.tag in ("main", "body") or "role" in box.attrs), pre)
    return 3 * len(code) > 2 * len(" ".join(page.text_lexbor().split()))


def _is_numbered_line(part: Node) -> bool:
    """Its id is a count, or ends with the number that it shows, as in `open-12`."""
    if not (anchor := part.id):
        return False
    number = anchor.rpartition("-")[2]
    return bool(_COUNTER.match(anchor)) or (number.isdigit() and part.text_lexbor().lstrip().startswith(number))


def _declared(node: Node, anchor: str, line: _Line) -> str | None:
    """The name that the line declares at this anchor, if it does."""
    is_inline = node.tag_id not in BLOCKS
    own_words = node.text_lexbor().strip() if is_inline else ""
    if own_words and (node.tag_id == _DFN or _DEFINING_CLASS.search(node.attributes.get("class") or "")):
        return own_words
    if line.block.tag_id == _PRE:
        name = _declared_in_code(anchor, own_words, line, starts_block=not _is_in_pre(node))
        return name or (_field_below(node, anchor) if is_inline else None)
    if own_words and _is_named_code(node, anchor, own_words, line):
        return own_words
    is_signature = _is_signature(line.block)
    named = next(filter(_is_called_name, _parts(line)), None) if is_signature else None
    name = None if named is None else named.text_lexbor()
    if name and anchor.endswith(name):
        return name
    if is_signature and not name and (bold := _bold_name(anchor, line)):
        return bold
    text = squeeze("".join([part.text_lexbor() for part in line.nodes]))
    rest = text[max(text.find(squeeze(line.words.text_lexbor())), 0) :]
    spelt = _spelt(anchor, own_words or rest)
    if is_signature:
        if not spelt and not is_inline and has(node, "a[name]:not([href])"):
            return None  # it only holds a list of entries
        if name and (spelt or "") in name:
            return name
        return spelt or _linked_name(anchor, line.nodes) or _PARAMETERS.sub("", rest)
    if (cell := _first_cell(line.block)) is not None and is_inline:
        return _self_linked(anchor, own_words, line) or spelt or _name_in_row(anchor, cell, text)
    is_entry = cell is not None or _ENTRY_CLASS.search(node.attributes.get("class") or "")
    if spelt and (is_entry or _stands_out(spelt, text, line)):
        return spelt
    if is_inline and not own_words and is_within(line.words, (_DT,), 4):
        return _PARAMETERS.sub("", text) if _NAME.match(text) else text  # a term that follows its anchor
    if (linked := _linked_name(anchor, line.nodes)) and _stands_out(linked, text, line):
        return linked
    return _self_linked(anchor, own_words, line) if is_inline else None


def _bold_name(anchor: str, line: _Line) -> str | None:
    """The word in bold, if the anchor starts with it. The rest of an anchor such as `size:Int` spells types."""
    bold = next((part.text_lexbor() for part in line.nodes if part.tag_id in _BOLD), None)
    return bold if bold and anchor.startswith((f"{bold}:", f"{bold}(")) else None


def _is_named_code(node: Node, anchor: str, own_words: str, line: _Line) -> bool:
    """Whether the anchor is put around one name, which is set as code and which it spells."""
    is_code = node.tag_id == _A and is_within(line.words, _CODE, 1) and "href" not in node.attrs
    return is_code and anchor.endswith(own_words) and _spelt(anchor, own_words) == own_words


def _field_below(node: Node, anchor: str) -> str | None:
    """The anchor of a field, as `Jar.lid`, stands before the comment on it. Its name opens a line below."""
    owner, _, name = anchor.rpartition(".")
    if not owner or not name.isidentifier():
        return None
    parts = (node, *islice(nodes_beside(node, before=False), 2 * _LONGEST_DECLARATION))
    lines = "".join([part.text_lexbor() for part in parts]).split("\n")
    return name if any(line.replace(",", " ").split(None, 1)[:1] == [name] for line in lines) else None


def _self_linked(anchor: str, own_words: str, line: _Line) -> str | None:
    """The one word that follows an empty anchor and links back to it."""
    link, word = line.words.parent, line.words.text_content or ""
    is_linked = not own_words and link is not None and link.tag_id == _A and leads_to(link, anchor)
    return word if is_linked and _SYMBOL.fullmatch(word) else None


def _declared_in_code(anchor: str, own_words: str, line: _Line, starts_block: bool) -> str | None:
    """An example may have an anchor too, so one that is not on the name itself needs the shape of a declaration."""
    if own_words:
        return _spelt(anchor, own_words) if "\n" not in own_words else None
    first_line = line.block.text_lexbor()[:2000].lstrip().partition("\n")[0] if starts_block else _rest_of_line(line)
    in_term = is_within(line.block, (_DT,), 1)
    name = _spelt(anchor, first_line) if in_term or _DECLARES.search(first_line) else None
    if name and (in_term or _DECLARES.match(first_line.partition(name)[2])):
        return name
    return _linked_name(anchor, [line.block]) or (_PARAMETERS.sub("", first_line) if in_term and starts_block else None)


def _rest_of_line(line: _Line) -> str:
    token = line.words.parent
    start = line.words if token is None or token.tag_id in BLOCKS or line.words.next is not None else token
    parts = (start, *islice(nodes_beside(start, before=False), 12))
    return "".join([part.text_lexbor()[:200] for part in parts]).lstrip().partition("\n")[0]


def _spelt(anchor: str, text: str) -> str | None:
    """The name near the text's start that the anchor spells, as `VALshut` and `method-i-shut` spell `shut`.

    One that ends the anchor is preferred, and then the longest.
    """
    head = _PARAMETERS.sub("", anchor)
    if not (spelling := _hyphenated(head)):
        return head if head in text else None  # an operator
    lower = spelling.lower() + "-"
    best, best_fit = None, (False, 0)
    for name in _NAME.findall(text, 0, 200)[:8]:
        words = _hyphenated(name).lower()
        if not words or (at := lower.rfind(words + "-")) < 0:
            continue
        starts_word = at == 0 or lower[at - 1] == "-" or (at > 1 and spelling[at - 2 : at].isupper())
        if starts_word and (fit := (at + len(words) == len(spelling), len(words))) > best_fit:
            best, best_fit = name, fit
    return best


def _hyphenated(name: str) -> str:
    return name if name.isalnum() and name.isascii() else _NOT_ALPHANUMERIC.sub("-", name).strip("-")


def _is_signature(block: Node) -> bool:
    if KIND_OF[block.attributes.get("class")] in SIGNATURES:
        return True
    return (box := block.parent) is not None and KIND_OF[box.attributes.get("class")] in SIGNATURES


def _is_called_name(part: Node) -> bool:
    return _NAME_CLASS.search(part.attributes.get("class") or "") is not None


def _first_cell(block: Node) -> Node | None:
    """The cell that the block starts, if that is the first of its row with any words."""
    for cell in (block, block.parent):
        if cell is not None and cell.tag_id in _CELLS:
            return cell if starts_its_box(block) and starts_its_box(cell) else None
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
    return islice((part for node in line.nodes if node.is_element_node for part in node.traverse()), _MOST_STEPS)


def _linked_name(anchor: str, nodes: list[Node]) -> str | None:
    """The words of a link to the anchor itself."""
    for node in nodes[:8]:
        for link in islice(node.traverse(), 8) if node.is_element_node else ():
            if (
                link.tag_id == _A
                and leads_to(link, anchor)
                and (name := link.text_lexbor()).strip()
                and not is_sign(name)
            ):
                return name
    return None


def _stands_out(name: str, text: str, line: _Line) -> bool:
    """Whether the name leads its line, and is set as code, has the shape of code, or is in bold by itself."""
    lead, _, rest = text.partition(name)
    if lead.count(" ") > _LONGEST_LEAD:
        return False
    if rest.startswith("("):
        return True
    for part in _parts(line):
        if name in (words := part.text_lexbor()):
            if part.tag_id in _CODE or _is_called_name(part):
                return not lead.strip() or words.lstrip().startswith(lead) or _DECLARES.match(rest) is not None
            if part.tag_id in _BOLD and not lead and not _CAPITALISED.fullmatch(name) and words.strip(" :") == name:
                return True
    return not lead and "_" in name
