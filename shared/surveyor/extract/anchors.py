"""Which of a page's ids leads to a heading or a term."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice
from urllib.parse import unquote

from surveyor.extract.boilerplate import is_sign
from surveyor.extract.class_names import KIND_OF, Kind
from surveyor.extract.dom import HEADINGS, Node, ancestors, is_blank, nodes_beside, tag_id, tag_ids

_A, _H1 = tag_id("a"), tag_id("h1")
_IN_A_MARGIN = tag_ids("a span div small button")
_WHOLE_PAGE = tag_ids("body main")
_WIDGETS = tag_ids("button input select label svg img")
_LONGEST_MARGIN = 80
# Ids that a framework or a build makes up. They change while the page does not, and nobody links to them.
_GENERATED_ID = re.compile(
    r"radix-|headlessui-|base-ui-|react-(?:aria|tabs|select)|mui-|rc[-_](?:tabs|select)|ember[0-9]|yui_|_[rR]_\w*_(?:-|$)"
    r"|[:«][rR]\w*[:»]|(?:(?:[a-z]++-)?id[mp]?|d[0-9]+e)[0-9]{4,}$|ientry-id|org[0-9a-f]{7}$"
    r"|(?:[a-z]++[-_])?(?=[0-9a-f]{8})"
    r"(?:[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?=[a-f]*[0-9])(?=[0-9]*[a-f])[0-9a-f]{8,32}$)",
    re.A,
)


class Anchors:
    """A page's ids. One that is repeated names only its first place, since that is where a browser goes."""

    def __init__(self, body: Node) -> None:
        self._body = body
        self._places = _first_places(body)

    def inside(self, root: Node) -> Iterable[tuple[str, Node]]:
        """The ids that lead into an element, each with its place, in order."""
        if root.mem_id == self._body.mem_id:
            return self._places.items()
        return [(name, node) for name, node in _first_places(root).items() if not self.is_taken(node)]

    def own(self, node: Node) -> str | None:
        name = _name(node)
        return name if name and not self.is_taken(node) and is_stable(name) else None

    def is_taken(self, node: Node) -> bool:
        """Whether its id leads to an earlier element."""
        return self._places.get(_name(node), node).mem_id != node.mem_id

    def of_term(self, term: Node) -> str | None:
        return self.own(term) or next(self._inside(term), None)

    def of_heading(self, heading: Node) -> str | None:
        """Its id, its permalink, the box that it opens, an id inside it, or an anchor just before it."""
        if anchor := self.own(heading):
            return self._linked_box(heading, anchor) or anchor
        if self.is_taken(heading):
            return self._of_wrapper(heading)
        others = chain(_permalinks(heading), self._of_boxes(heading), self._inside(heading), self._before(heading))
        return next(others, None)

    def _linked_box(self, heading: Node, anchor: str) -> str | None:
        """Where a heading and the box that it opens both have an id, the page's own links tell which is meant."""
        box = heading.parent
        if box is None or not box.id or (outer := next(self._of_boxes(heading), None)) is None:
            return None
        return outer if outer in self._linked and anchor not in self._linked else None

    @cached_property
    def _linked(self) -> set[str]:
        return {unquote(link.attrs.sget("href")[1:]) for link in self._body.css("a[href^='#']")}

    def _of_wrapper(self, heading: Node) -> str | None:
        """For a heading whose id was taken by the box that it opens, or by an anchor just before it."""
        name = _name(heading)
        return name if name in chain(self._of_boxes(heading), self._before(heading)) else None

    def _inside(self, node: Node) -> Iterator[str]:
        for part in islice(node.traverse(), 1, 30):
            if (name := self.own(part)) and not _is_widget(part):
                yield name

    def _of_boxes(self, heading: Node) -> Iterator[str]:
        inner = heading
        for box in islice(ancestors(heading), 5):
            if box.tag_id in _WHOLE_PAGE or not all(map(is_blank, nodes_beside(inner, before=True))):
                return
            if (name := self.own(box)) and KIND_OF[name] is not Kind.BODY:
                yield name
            inner = box

    def _before(self, heading: Node) -> Iterator[str]:
        for node in nodes_beside(heading, before=True):
            if not is_blank(node):
                return
            if node.is_element_node:
                yield from filter(None, map(self.own, islice(node.traverse(), 3)))


def is_stable(name: str) -> bool:
    return _GENERATED_ID.match(name) is None


def leads_to(link: Node, name: str) -> bool:
    return unquote(link.attrs.sget("href").partition("#")[2]) == name


def opens_with_heading(box: Node, name: str) -> bool:
    """Whether the box, whose id is `name`, starts with a heading. Puts that heading before its margin, if it has one.

    A margin is a few words that float at a heading's side, such as a version, and so belong to its section. It is known
    by its box, which holds nothing after the heading, or else links to itself.
    """
    margin: list[Node] = []
    for heading in box.iter(include_text=True, skip_empty=True):
        if heading.tag_id in HEADINGS:
            break
        if len(margin) == 3 or heading.tag_id not in _IN_A_MARGIN:
            return False
        margin.append(heading)
    else:
        return False
    words = "".join([node.text_lexbor() for node in margin]).strip()
    if not words:
        return True
    if len(words) > _LONGEST_MARGIN or KIND_OF[name] is Kind.BODY or heading.tag_id == _H1:
        return False
    links = (link for node in (*margin, heading) for link in node.css("a"))
    if all(map(is_blank, nodes_beside(heading, before=False))) or any(leads_to(link, name) for link in links):
        margin[0].insert_before(heading, move=True)
        return True
    return False


def _first_places(root: Node) -> dict[str, Node]:
    places: dict[str, Node] = {}
    for node in root.css("[id],a[name]"):
        places.setdefault(node.id or node.attrs.sget("name"), node)
    places.pop("", None)
    return places


def _name(node: Node) -> str:
    return node.id or (node.attrs.sget("name") if node.tag_id == _A else "")


def _is_widget(node: Node) -> bool:
    """Its id is there for a script or a style."""
    if any(part.tag_id in _WIDGETS for part in (node, *islice(ancestors(node), 3))):
        return True
    return node.attrs.get("role") == "button" or node.attrs.sget("href").startswith("javascript:")


def _permalinks(heading: Node) -> Iterator[str]:
    for link in heading.traverse():
        if link.tag_id == _A and (href := link.attrs.sget("href")).startswith("#"):
            words = link.text_lexbor()
            if (is_blank(link) or is_sign(words)) and (name := unquote(href[1:])) and is_stable(name):
                yield name
