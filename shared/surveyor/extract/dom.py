"""Small questions about Lexbor's tree.

Nodes are told apart by `mem_id`: their `==` serialises both sides. Tags are told apart by `tag_id` where it is hot,
since `tag` builds a string.
"""

from collections.abc import Container, Iterator
from operator import attrgetter
from typing import cast

from selectolax.lexbor import LexborHTMLParser, LexborNode

Node = LexborNode
Attributes = dict[str, str | None]

_SPACES = " \t\n\r\f\xa0\u200b"
_TAG_OF = attrgetter("tag_id")
_SAMPLE = LexborHTMLParser("text<!--comment-->")
TEXT, COMMENT = (node.tag_id for node in cast(Node, _SAMPLE.body).iter(include_text=True))


def tag_id(name: str) -> int:
    """Only for tags that HTML defines: any other has a different id in each document."""
    return _SAMPLE.create_node(name).tag_id


def tag_ids(names: str) -> frozenset[int]:
    return frozenset(map(tag_id, names.split()))


HEADINGS = tag_ids("h1 h2 h3 h4 h5 h6")
FLOW = HEADINGS | tag_ids("p pre")
BLOCKS = HEADINGS | tag_ids(
    "body main article section aside nav header footer div p pre blockquote address center figure figcaption hgroup hr "
    "ul ol menu dir li dl dt dd table caption tr td th details summary form fieldset legend dialog"
)
# The recipe marks places in the tree with an element that HTML defines and pages no longer use.
MARK_TAG = "nextid"
MARK = tag_id(MARK_TAG)


def ancestors(node: Node) -> Iterator[Node]:
    """The enclosing elements, nearest first."""
    parent = node.parent
    while parent is not None and parent.is_element_node:
        yield parent
        parent = parent.parent


def is_within(node: Node, tags: Container[int], levels: int) -> bool:
    """Whether one of the nearest enclosing elements has one of the tags."""
    box = node.parent
    while box is not None and levels:
        if box.tag_id in tags:
            return True
        box, levels = box.parent, levels - 1
    return False


def has_child(node: Node, tags: frozenset[int]) -> bool:
    return not tags.isdisjoint(map(_TAG_OF, node.iter()))


def siblings(node: Node, *, before: bool) -> Iterator[Node]:
    """The elements on one side of the node, nearest first."""
    other = node.prev if before else node.next
    while other is not None:
        if other.is_element_node:
            yield other
        other = other.prev if before else other.next


def nodes_beside(node: Node, *, before: bool) -> Iterator[Node]:
    """As `siblings`, with the text and comments among them."""
    other = node.prev if before else node.next
    while other is not None:
        yield other
        other = other.prev if before else other.next


def element_before(node: Node) -> Node | None:
    other = node.prev
    while other is not None and not other.is_element_node:
        other = other.prev
    return other


def has(node: Node, selector: str) -> bool:
    """Whether the node, or anything in it, matches."""
    return node.css_first(selector) is not None


def is_words(node: Node | None) -> bool:
    """Whether this is a text node with more than spaces in it."""
    return node is not None and node.tag_id == TEXT and not node.is_empty_text_node


def is_beside_words(node: Node) -> bool:
    return is_words(node.prev) or is_words(node.next)


def is_blank(node: Node) -> bool:
    """Whether a node of any type has no words in it."""
    if node.first_child is None:
        return not (node.text_content or "").strip(_SPACES)
    first: Node | None = node
    for _ in range(6):  # a large box has words near its start, and its whole text would be slow to gather
        if first is None:
            break
        if first.tag_id != TEXT:
            first = first.first_child
        elif first.is_empty_text_node:
            first = first.next
        elif (first.text_content or "").strip(_SPACES):
            return False
        else:
            break
    return not node.text_lexbor().strip(_SPACES)


def inked(text: str) -> bytes:
    """The text without its spaces."""
    return text.encode().translate(None, b" \t\n\r\f")


def ink(text: str) -> int:
    return len(inked(text))


def starts_its_box(node: Node) -> bool:
    """Whether no words come before it in its parent."""
    before = node.prev
    while before is not None and (before.is_empty_text_node or is_blank(before)):
        before = before.prev
    return before is None


def ends_its_box(node: Node) -> bool:
    return all(map(is_blank, nodes_beside(node, before=False)))


def with_role(parent: Node, roles: tuple[str, ...]) -> Iterator[Node]:
    """The outermost elements inside it that have one of the roles."""
    for child in parent.iter():
        if child.is_element_node:
            yield from [child] if child.attrs.get("role") in roles else with_role(child, roles)
