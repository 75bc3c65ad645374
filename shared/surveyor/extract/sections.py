"""A page's sections: its headings and defined names, each with the site's own anchor and its place in the text."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import TypedDict

from surveyor.extract.anchors import Anchors
from surveyor.extract.definitions import Name, mark_definitions
from surveyor.extract.dom import HEADINGS, MARK, Node, ancestors, element_before, tag_id
from surveyor.extract.markdown import plain

_NAME_LEVEL = 7
_ARTICLE = tag_id("article")
_LETTER = re.compile(r"[^\0-@\[-`{-\x7f]")


class SectionRecord(TypedDict):
    """The fields of `metadata.Section`. A worker does without that class, since pydantic is slow to import."""

    anchor: str | None
    level: int
    start: int
    title: str


class Outline:
    """Collects sections while a page is written.

    A block may yet be indented, moved into a cell or dropped, so its place is not known until the text is whole.
    Until then the end of a section's first line carries a tag: the section's number between two NULs.
    """

    def __init__(self, body: Node) -> None:
        self._sections: list[SectionRecord] = []
        self._anchors = Anchors(body)
        self._names: dict[int, Name] = {}
        self._entries: set[int] = set()
        self._anchored: SectionRecord | None = None  # the last section with an anchor of its own
        self._entry: tuple[int, int] | None = (
            None  # the last <article> that opened with a lesser heading, and its level
        )

    def find_definitions(self, root: Node) -> None:
        """Changes the tree, so it comes before the region is written."""
        anchors = self._anchors.from_start_of(root)
        if self._names:
            marked = {name.anchor for name in self._names.values()}
            anchors = [(anchor, node) for anchor, node in anchors if anchor not in marked]
        self._names |= mark_definitions(anchors)
        self._entries = {name.entry for name in self._names.values() if name.entry}

    def level(self, heading: Node, level: int) -> int:
        """A heading's level is its own, unless it heads a box inside an entry and would rank above that entry."""
        if self._entry is not None and level < self._entry[1]:
            if any(box.mem_id == self._entry[0] for box in islice(ancestors(heading), 1, 4)):
                return min(self._entry[1] + 1, 6)
        elif level > 2 and (box := heading.parent) is not None and box.tag_id == _ARTICLE:
            opens = self._sections and heading.id and element_before(heading) is None
            self._entry = (box.mem_id, level) if opens else self._entry
        return level

    def add_heading(self, node: Node, line: str, level: int, only_if_anchored: bool) -> str:
        """Returns the line, tagged if it is a section."""
        if level > 4 and self._entries and any(box.mem_id in self._entries for box in islice(ancestors(node), 3)):
            return line  # a label such as "Parameters", which would head all the names after it
        anchor, last = self._anchors.of_heading(node), self._anchored
        if anchor is None and only_if_anchored:
            return line
        tag = self._tag(plain(line[level + 1 :]), level, anchor)
        # A heading such as "Types", repeated with its id under each function, is reached through that function.
        if anchor is None and last and last["level"] != level and self._anchors.is_taken(node):
            self._sections[-1]["anchor"] = None if last["anchor"] == node.id else last["anchor"]
        return line + tag

    def add_name(self, node: Node, line: str, depth: int, *, only_if_anchored: bool) -> str:
        """Returns a term or signature, tagged if it defines a name. `depth` counts the definitions around it."""
        if is_tagged(line) or ((anchor := self._anchors.of_term(node)) is None and only_if_anchored):
            return line
        title = plain(line)
        if line[0] == "`":
            title = title.partition("(")[0].rstrip(" ") or title  # the name, without its parameters
        if not _LETTER.search(title) and (only_if_anchored or anchor is None):
            return line  # the number of a footnote
        tag = self._tag(title, _NAME_LEVEL + depth, anchor)
        if anchor is None and (last := self._anchored) and last["title"] in line:
            before = element_before(node)
            if before is not None and before.tag_id in HEADINGS:  # the heading names it, and it gives the details
                self._sections[-1]["anchor"] = last["anchor"]
        return line + tag

    def tags_of_marks(self, nodes: Iterable[Node], depth: int) -> str:
        """The tags of the names whose marks are among the nodes."""
        names = [self._names.get(node.mem_id) for node in nodes if node.tag_id == MARK]
        return "".join([self._tag(name.title, _NAME_LEVEL + depth, name.anchor) for name in names if name])

    def _tag(self, title: str, level: int, anchor: str | None) -> str:
        self._sections.append({"anchor": anchor, "level": level, "start": 0, "title": title})
        if anchor:
            self._anchored = self._sections[-1]
        return f"\0{len(self._sections) - 1}\0"

    def resolve(self, tagged: str) -> tuple[str, list[SectionRecord]]:
        """The text without its tags, and the sections that are in it."""
        parts = tagged.split("\0")
        sections = []
        position = line_start = 0
        for before, number in zip(parts[::2], parts[1::2], strict=False):
            if (newline := before.rfind("\n")) >= 0:
                line_start = position + newline + 1
            position += len(before)
            section = self._sections[int(number)]
            section["start"] = line_start
            sections.append(section)
        return "".join(parts[::2]), sections


def is_tagged(block: str) -> bool:
    """Whether a section already starts in it."""
    return "\0" in block
