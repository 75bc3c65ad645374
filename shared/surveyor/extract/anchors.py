"""Which of a page's ids leads to a heading or a term."""

import re
from functools import cached_property
from itertools import dropwhile, islice
from urllib.parse import unquote

from surveyor.extract.class_names import KIND_OF, Kind, names_content
from surveyor.extract.controls import is_sign
from surveyor.extract.dom import (
    HEADINGS,
    TEXT,
    Node,
    ancestors,
    element_before,
    ends_its_box,
    has,
    is_blank,
    siblings,
    starts_its_box,
    tag_id,
    tag_ids,
)

_A, _H1 = tag_id("a"), tag_id("h1")
_IN_A_MARGIN = tag_ids("a span div small button")
_TARGETS = tag_ids("a span")
_ANCHORS = "[id],a[name]"
_WHOLE_PAGE = tag_ids("body main")
_WIDGETS = tag_ids("button input select label svg img")
_BARS = (Kind.HEADER, Kind.CHROME)
_LONGEST_MARGIN = 80
_MOST_STEPS_BACK = 30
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
        self._all = [(node.id or node.attributes.get("name") or "", node) for node in body.css(_ANCHORS)]
        self._places = dict(reversed(self._all))

    def from_start_of(self, root: Node) -> list[tuple[str, Node]]:
        """Each id and its element, in order, from the first that is inside the root."""
        rest = self._all
        if rest and root.mem_id != self._body.mem_id:
            start = None if (first := root.css_first(_ANCHORS)) is None else first.mem_id
            rest = list(dropwhile(lambda pair: pair[1].mem_id != start, rest))
        if len(self._places) == len(self._all):
            return rest
        return [(name, node) for name, node in rest if self._places[name] is node]

    def own(self, node: Node) -> str | None:
        name = node.id or (node.attributes.get("name") if node.tag_id == _A else None)
        return name if name and self._places.get(name, node).mem_id == node.mem_id and is_stable(name) else None

    def is_taken(self, node: Node) -> bool:
        """Whether its id leads to an earlier element."""
        return (name := node.id) is not None and self._places.get(name, node).mem_id != node.mem_id

    def of_term(self, term: Node) -> str | None:
        return self.own(term) or self._inside(term)

    def of_heading(self, heading: Node) -> str | None:
        """Its id, its permalink, the box that it opens, an id inside it, or an anchor just before it."""
        if not (name := heading.id) or not is_stable(name):
            name = _permalink(heading) or self._of_box(heading) or self._inside(heading)
            return name or self._before(heading) or self._of_link_before(heading)
        if self.is_taken(heading):  # perhaps only by the box that it opens, or by an anchor just before it
            return name if name in (self._of_box(heading), self._before(heading)) else None
        return self._linked_box(heading, name) or name

    def _linked_box(self, heading: Node, anchor: str) -> str | None:
        """Where a heading and the box that it opens both have an id, the page's own links tell which is meant."""
        box = heading.parent
        if box is None or not box.id or (outer := self._of_box(heading)) is None:
            return None
        return outer if outer in self._linked and anchor not in self._linked else None

    @cached_property
    def _linked(self) -> set[str]:
        return {unquote(link.attrs.sget("href")[1:]) for link in self._body.css("a[href^='#']")}

    def _inside(self, node: Node) -> str | None:
        """Of several, the one that it links to itself."""
        found = None
        for part in islice(node.traverse(), 1, 30):
            if not (part.id or part.tag_id == _A) or not (name := self.own(part)) or not _may_name(part, node):
                continue
            if marks_a_mention(part, name):
                continue
            if found is None or (_links_to(node, name) and not _links_to(node, found)):
                found = name
        return found

    def _of_box(self, heading: Node) -> str | None:
        inner, box = heading, heading.parent
        for _ in range(5):
            if box is None or box.tag_id in _WHOLE_PAGE or not (starts_its_box(inner) or _follows_a_bar(inner)):
                break
            if box.id and (name := self.own(box)) and not names_content(name):
                return name
            inner, box = box, box.parent
        return None

    def _of_link_before(self, heading: Node) -> str | None:
        """A box may open with a link to itself, which has words for a screen reader, and then with its heading."""
        link = element_before(heading)
        name = self._of_box(link) if link is not None and link.tag_id == _A else None
        return name if link is not None and name and leads_to(link, name) else None

    def _before(self, heading: Node) -> str | None:
        """The nearest anchor with no words between it and the heading. Boxes may open or close between them."""
        node = heading
        for _ in range(_MOST_STEPS_BACK):
            if (before := node.prev) is None:
                if (box := node.parent) is None or box.tag_id in _WHOLE_PAGE:
                    break
                node = box
            else:
                node = before
                while node.tag_id not in HEADINGS and (last := node.last_child) is not None:
                    node = last
            if (tag := node.tag_id) == TEXT or tag in HEADINGS:
                if not node.is_empty_text_node and not is_blank(node):
                    break
            elif name := self.own(node):
                is_target = tag in _TARGETS and not node.attrs.get("href") and not _is_widget(node)
                if is_target or _is_beside(node, heading):
                    return name
        return None


def is_stable(name: str) -> bool:
    return _GENERATED_ID.match(name) is None


def leads_to(link: Node, name: str) -> bool:
    return has_fragment(link.attributes.get("href"), name)


def has_fragment(href: str | None, name: str) -> bool:
    fragment = (href or "").partition("#")[2]
    return name == fragment or ("%" in fragment and name == unquote(fragment))


def marks_a_mention(node: Node, name: str) -> bool:
    """Whether it is there for an index, as `index-3-open` is before a link to `#open`."""
    link = node.next if "-" in name and node.first_child is None else None
    if link is None or link.tag_id != _A:
        return False
    fragment = link.attrs.sget("href").partition("#")[2]
    return bool(fragment) and name.endswith(f"-{unquote(fragment)}")


def opens_with_heading(box: Node, name: str) -> bool:
    """Whether the box, whose id is `name`, starts with a heading. Puts that heading before its margin, if it has one.

    A margin is a few words that float at a heading's side, such as a version, and so belong to its section. It is known
    by its box, which holds nothing after the heading, or else links to itself.
    """
    margin: list[Node] = []
    heading = box.first_child
    while heading is not None and (tag := heading.tag_id) not in HEADINGS:
        if tag == TEXT and not heading.is_empty_text_node:
            return False
        if heading.first_child is not None:
            if len(margin) == 3 or tag not in _IN_A_MARGIN:
                return False
            margin.append(heading)
        heading = heading.next
    if heading is None or not margin:
        return heading is not None
    words = "".join([node.text_lexbor() for node in margin]).strip()
    if not words:
        return True
    if len(words) > _LONGEST_MARGIN or names_content(name) or heading.tag_id == _H1:
        return False
    if ends_its_box(heading) or any(_links_to(node, name) for node in (heading, *siblings(heading, before=True))):
        margin[0].insert_before(heading, move=True)
        return True
    return False


def _is_widget(node: Node) -> bool:
    """Its id is there for a script or a style."""
    if any(part.tag_id in _WIDGETS for part in (node, *islice(ancestors(node), 3))):
        return True
    return node.attrs.get("role") == "button" or node.attrs.sget("href").startswith("javascript:")


def _may_name(part: Node, line: Node) -> bool:
    """Not if it is a few of the line's words that link to another page, as a type in a signature does."""
    leads_away = "#" not in (part.attrs.get("href") or "#")
    return not _is_widget(part) and not (leads_away and part.text_lexbor().strip() != line.text_lexbor().strip())


def _links_to(node: Node, name: str) -> bool:
    return any(leads_to(link, name) for link in node.css("a"))


def _follows_a_bar(node: Node) -> bool:
    """Whether only a bar of links, named as such, comes before it in its box."""
    bar = node.prev
    while bar is not None and is_blank(bar):
        bar = bar.prev
    if bar is None or not bar.is_element_node or KIND_OF[bar.attributes.get("class")] not in _BARS:
        return False
    return starts_its_box(bar) and has(bar, "a[href]") and not has(bar, "h1,h2,h3,h4,h5,h6")


def _is_beside(node: Node, heading: Node) -> bool:
    return any(other.mem_id == node.mem_id for other in islice(siblings(heading, before=True), 5))


def _permalink(heading: Node) -> str | None:
    for link in heading.traverse():
        if link.tag_id != _A or ((words := link.text_lexbor()).isalnum() and words.isascii()):
            continue
        href = link.attributes.get("href") or ""
        if href[:1] == "#" and (is_sign(words) or is_blank(link)) and (name := unquote(href[1:])) and is_stable(name):
            return name
    return None
