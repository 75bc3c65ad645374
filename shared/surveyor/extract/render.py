"""One walk over a region of the tree, which writes Markdown blocks and notes the sections and links among them.

This is the crawl's hottest loop. It follows `first_child` and `next`, which cost less than an iterator, and asks the
region to judge only those elements that have a telling class, attribute or tag.
"""

import re
from collections.abc import Callable, Iterable
from functools import partial

from surveyor.extract import markdown, tables
from surveyor.extract.boilerplate import (
    TELLING_TAGS,
    Region,
    is_hidden,
)
from surveyor.extract.class_names import KIND_OF, Kind
from surveyor.extract.code import code_block, code_span, count_labels_above, is_code_block, signature_text
from surveyor.extract.controls import is_control_button, is_control_link
from surveyor.extract.dom import (
    BLOCKS,
    COMMENT,
    MARK,
    TEXT,
    Attributes,
    Node,
    element_before,
    has,
    has_child,
    tag_id,
    tag_ids,
)
from surveyor.extract.markdown import BREAK, code_in_run, hang, paragraphs, verbatim
from surveyor.extract.maths import formula
from surveyor.extract.result import LimitExceeded, Reason
from surveyor.extract.sections import Outline, is_tagged

MAX_DEPTH = 200

_HEADING_LEVELS = {tag_id(f"h{level}"): level for level in range(1, 7)}
_WORDS_MEET = re.compile("[A-Za-z0-9](?:[A-Za-z]{3}|\0`)")
_ADVICE = re.compile(r" (?:[Cc]lick to \w+|View|Show|Toggle)(?: the)? [Ss]ource(?: code)?$")
_NUMBER = re.compile("[0-9]{1,9}")
_TIMESTAMP = re.compile(r"([0-9]{4})-[0-9]{2}-[0-9]{2}(?=[T ][0-9])")
_CODE, _FLEX = Kind.CODE, Kind.FLEX  # a member is slow to look up
_A, _OL, _TH, _CAPTION = map(tag_id, ["a", "ol", "th", "caption"])


class Renderer:
    """Each element is written by one method, which takes the element and its depth."""

    def __init__(self, region: Region, outline: Outline) -> None:
        self.region = region
        self.blocks: list[str] = []
        self.bodies: list[tuple[int, int]] = []  # slices of the page's blocks that may be all of its content
        self.links: list[tuple[int, str, str]] = []  # to other pages: the index of its block, its href, its words
        self.dates: list[str] = []  # written in place of "27 days ago" and the like
        self.run: list[str] = []  # the paragraph in progress
        self._outline = outline
        self._page = self.blocks  # `blocks` is another list while the inside of an item, quote or cell is written
        self._telling = region.telling
        self._number: int | None = None  # of the next item, in an ordered list
        self._step = 1
        self._items = 0  # written so far in the innermost list
        self._term: str | None = None  # the block that a definition may follow: a term, or its last definition
        self._definitions = 0  # around the current element
        self._in_heading = self._in_quote = self._in_cell = False
        self._in_entry = False  # in the definition of a name that is a section

    def inline(self, parent: Node, depth: int, spaced: bool = False) -> None:
        """Writes what is inside the element, with no break before or after. `spaced` keeps its children apart."""
        self._walk(parent.first_child, depth, spaced)

    def _walk(self, node: Node | None, depth: int, spaced: bool = False) -> None:
        """As `inline`, from this child on. Most callers have the first one at hand."""
        if depth > MAX_DEPTH:
            raise LimitExceeded(Reason.TOO_DEEP)
        depth += 1
        run = self.run
        while node is not None:
            tag = node.tag_id
            if spaced and run and not _continues_text(node):
                run.append(" ")
            if tag == TEXT:
                if run or not node.is_empty_text_node:
                    run.append(node.text_content)  # type: ignore[arg-type]  # None is for other nodes
            elif tag in _WITHOUT_JUDGING:
                _WITHOUT_JUDGING[tag](self, node, depth)
            elif (attributes := node.attributes) and (
                KIND_OF[attributes.get("class")] or not self._telling.isdisjoint(attributes)
            ):
                method = _method(node, self.region.judge(node, attributes))
                (Renderer.badge if self._in_heading and method is Renderer.inline else method)(self, node, depth)
            elif tag in _BY_TAG:
                _BY_TAG[tag](self, node, depth)
            elif tag in TELLING_TAGS:
                _method(node, self.region.judge(node, attributes))(self, node, depth)
            elif self._in_heading and "class" in attributes:
                self.badge(node, depth)
            elif (child := node.first_child) is not None and child.tag_id == TEXT and child.next is None:
                run.append(child.text_content)  # type: ignore[arg-type]
            elif node.next is None:
                # No recursion for a last child, so that tags which were never closed add no depth.
                node, spaced = child, False
                continue
            else:
                self._walk(child, depth)
            node = node.next

    def element(self, node: Node) -> None:
        """Writes one element, as a block if it is not one."""
        method = _WITHOUT_JUDGING.get(node.tag_id) or _method(node, self.region.judge(node, node.attributes))
        method(self, node, 0)
        self.flush()

    def block(self, node: Node, depth: int, spaced: bool = False) -> None:
        run = self.run
        if run:
            self.flush()
        child = node.first_child
        if child is not None and child.tag_id == TEXT:  # as it is in most blocks
            first, child = child, child.next
            if child is None:
                self.blocks += paragraphs(first.text_content)  # type: ignore[arg-type]
                return
            if not first.is_empty_text_node:
                run.append(first.text_content)  # type: ignore[arg-type]
        self._walk(child, depth, spaced)
        if run:  # as `flush` does; most paragraphs end here, and the call would show
            self.blocks += paragraphs("".join(run))
            run.clear()

    def flush(self) -> None:
        """Ends the paragraph in progress."""
        if self.run:
            self.blocks += paragraphs("".join(self.run))
            self.run.clear()

    def _inside(self, node: Node, depth: int) -> list[str]:
        """The element's blocks, kept apart for the caller to place."""
        run = self.run
        if run:
            self.flush()
        child = node.first_child
        if child is not None and child.tag_id == TEXT:
            first, child = child, child.next
            if child is None:
                return paragraphs(first.text_content)  # type: ignore[arg-type]
            if not first.is_empty_text_node:
                run.append(first.text_content)  # type: ignore[arg-type]
        outer = self.blocks
        inner = self.blocks = []
        self._walk(child, depth)
        if run:
            inner += paragraphs("".join(run))
            run.clear()
        self.blocks = outer
        return inner

    def skip(self, node: Node, depth: int) -> None:
        pass

    # Blocks

    def body(self, node: Node, depth: int) -> None:
        self.flush()
        start = len(self.blocks)
        self.block(node, depth)
        if self.blocks is self._page:
            self.bodies.append((start, len(self.blocks)))

    def heading(self, node: Node, depth: int) -> None:
        self._in_heading = True
        blocks = self._inside(node, depth)
        self._in_heading = False
        # Only the first block is the heading: one that was never closed holds whatever follows it.
        if blocks and not is_tagged(blocks[0]):
            self.region.past_title = True
            level = self._outline.level(node, _HEADING_LEVELS.get(node.tag_id, 1))
            line = markdown.heading("#" * level + " ", _without_popup_sign(blocks[0]))
            if level == 1 and self.blocks and self.blocks[-1].partition("\0")[0] == line:
                del blocks[0]  # the title again, for another size of screen
            else:
                blocks[0] = line if self._in_quote else self._outline.add_heading(node, line, level, self._in_entry)
        self.blocks += blocks

    def quote(self, node: Node, depth: int) -> None:
        outer, self._in_quote = self._in_quote, True
        if blocks := self._inside(node, depth):
            self.blocks.append(markdown.quote("\n\n".join(blocks)))
        self._in_quote = outer

    def pre(self, node: Node, depth: int) -> None:
        if self.run:
            self.flush()
        block, language, parts = code_block(node)
        if block:
            if labels := count_labels_above(self.blocks, block, language):
                del self.blocks[-labels:]
            if parts:
                self._note_links(parts)
                block = block.replace("\n", self._outline.tags_of_marks(parts, self._definitions) + "\n", 1)
            self.blocks.append(block)

    def listing(self, node: Node, depth: int) -> None:
        """Items are written where they are met, so that wrappers and stray text among them keep their place."""
        outer = self._number, self._step, self._items
        self._number, self._step, self._items = None, 1, 0
        if node.tag_id == _OL:
            self._number = 1
            attributes = node.attributes
            if "reversed" in attributes:
                self._number, self._step = sum(child.tag == "li" for child in node.iter()), -1
            if start := _NUMBER.match(attributes.get("start") or ""):
                self._number = int(start[0])
        if blocks := self._inside(node, depth):
            if len(blocks) == self._items:
                tight = "\n".join(blocks)
                self.blocks.append("\n\n".join(blocks) if "\n\n" in tight else tight)
            else:
                self.blocks += blocks
        self._number, self._step, self._items = outer

    def item(self, node: Node, depth: int, blocks: list[str] | None = None) -> None:
        marker = "- "
        if self._number is not None:
            own = _NUMBER.match(node.attributes.get("value") or "")
            number = int(own[0]) if own else self._number
            marker, self._number = f"{number}. ", max(number + self._step, 0)
        if blocks := self._inside(node, depth) if blocks is None else blocks:
            if len(blocks) > 1 and blocks[0] in _CHECKBOXES and "\n" not in blocks[1]:
                blocks[:2] = [" ".join(blocks[:2])]
            if len(blocks) == 1 and "\n" not in blocks[0] and blocks[0][0] != "#":
                self.blocks.append(marker + blocks[0])
            elif marker == "- " and any(map(markdown.is_heading, blocks)):
                self.blocks += blocks  # a section or a card, for which the list is only layout
                return
            else:
                over_list = len(blocks) == 2 and blocks[1].startswith(("- ", "1. "))
                self.blocks.append(hang(marker, ("\n" if over_list else "\n\n").join(blocks)))
            self._items += 1

    def declared_item(self, node: Node, depth: int) -> None:
        self.item(node, depth, self._declared_inside(node, depth))

    def term(self, node: Node, depth: int) -> None:
        if node.id and "descname" in (node.html or ""):  # Sphinx, before it named its signatures
            self.signature(node, depth)
        elif blocks := self._inside(node, depth):
            starts_with_prose = not markdown.starts_block(blocks[0])
            if is_prose := starts_with_prose and len(blocks) == 1:
                blocks = blocks[0].split("\n")  # in Markdown, a term is one line
            if starts_with_prose and "\n" not in blocks[0]:
                blocks[0] = self._outline.add_name(node, blocks[0], self._definitions, only_if_anchored=True)
            self.blocks += blocks
            self._term = blocks[-1] if is_prose else None

    def signature(self, node: Node, depth: int, only_if_anchored: bool = False) -> None:
        """A declaration is one code span, however the page styled its parts."""
        if node.parent is not None and node.parent.tag_id == _TH:  # the heading of a column of signatures
            self.block(node, depth)
            return
        if self.run:
            self.flush()
        text, links, marks = signature_text(node)
        at = len(self._page)
        self.links += [(at, href, words) for href, words in links if href[:1] != "#"]
        if block := markdown.inline_code(markdown.squeeze(text)):
            if marks:
                block += self._outline.tags_of_marks(marks, self._definitions)
            elif not only_if_anchored:
                block = self._outline.add_name(node, block, self._definitions, only_if_anchored=False)
            self._term = block
            self.blocks.append(block)

    def declaration(self, node: Node, depth: int) -> None:
        if has_child(node, BLOCKS):  # a box that is named for the declaration in it
            self.block(node, depth)
        else:
            self.signature(node, depth, only_if_anchored=True)

    def mark(self, node: Node, depth: int) -> None:
        """Ends a line that defines a name. A line may have several marks, and a hidden one is not written."""
        count = len(self.blocks)
        self.flush()
        if len(self.blocks) > count and not self._in_heading:
            marks = [node]
            while (other := marks[-1].next) is not None and other.tag_id == MARK:
                marks.append(other)
            line = _ADVICE.sub("", self.blocks[-1]) if "ource" in self.blocks[-1] else self.blocks[-1]
            self.blocks[-1] = line + self._outline.tags_of_marks(marks, self._definitions)

    def definition(self, node: Node, depth: int) -> None:
        if self.run:
            self.flush()
        follows_term = self.blocks and self.blocks[-1] is self._term and element_before(node) is not None
        term = self.blocks.pop() + "\n" if follows_term and _is_bare_term(self.blocks[-1]) else ""
        outer, self._in_entry = self._in_entry, self._in_entry or "\0" in term
        self._definitions += 1
        blocks = self._inside(node, depth)
        self._definitions -= 1
        self._in_entry = outer
        if not follows_term:  # the page only wanted an indent
            self.blocks += blocks
        elif blocks or term:
            self._term = term + hang(": ", "\n\n".join(blocks)) if blocks else term[:-1]
            self.blocks.append(self._term)

    def table(self, node: Node, depth: int) -> None:
        self.flush()
        for child in node.iter():
            if child.tag_id == _CAPTION:
                self.block(child, depth + 1)
        outer, self._in_cell = self._in_cell, True
        self.blocks += tables.html_table(node, self.region, self._inside, self._declared_inside, depth + 3)
        self._in_cell = outer

    def _declared_inside(self, node: Node, depth: int) -> list[str]:
        self.flush()
        outer, self.blocks = self.blocks, []
        self.declaration(node, depth)
        inner, self.blocks = self.blocks, outer
        return inner

    def table_of_boxes(self, node: Node, depth: int, read: Callable[[Node, tables.Render], list[str] | None]) -> None:
        self.flush()
        outer, self._in_cell = self._in_cell, True
        blocks = read(node, partial(self._inside, depth=depth + 3))
        self._in_cell = outer
        if blocks is None:
            self.block(node, depth, spaced=True)
        else:
            self.blocks += blocks

    def tab_list(self, node: Node, depth: int) -> None:
        if has(node, "pre,h2,h3,h4,h5,[role=tabpanel]"):  # an accordion uses these roles too
            self.block(node, depth)
            return
        self.flush()
        labels = tables.tab_labels(node)
        if tables.label_panels(node, labels):
            node.attrs["role"] = "navigation"  # a second try at the page must not label the panels again
        elif not has(node, "a[href]:not([href^='#'])"):  # otherwise they are links to other pages
            self.blocks += paragraphs(" / ".join(tab.text_lexbor() for tab in labels) or node.text_lexbor())

    def panel(self, node: Node, depth: int) -> None:
        if node.attrs.get("role") != "tabpanel" and tables.is_row_of_tabs(node):
            self.tab_list(node, depth)
        else:
            self.block(node, depth)

    def noscript(self, node: Node, depth: int) -> None:
        if self.region.lenient:
            self.block(node, depth)

    # Inline elements

    def link(self, node: Node, depth: int) -> None:
        child, after, attributes = node.first_child, node.next, node.attributes
        if child is None or (("hidden" in attributes or "style" in attributes) and self._is_unseen(attributes)):
            return
        only_text = child.text_content if child.next is None else None
        words = only_text or node.text_lexbor()
        follower = None if after is None else after.tag_id
        in_sentence = follower == TEXT and self.run and not after.text_content.isspace()  # type: ignore[union-attr]
        if not in_sentence and is_control_link(node, attributes, words, bool(only_text)):
            if self.run and (before := self.run[-1].rstrip()).endswith(
                (" ·", " |", " •")
            ):  # it only set the link apart
                self.run[-1] = before[:-1]
            return
        at = len(self._page)
        if only_text:
            self.run.append(words)
        else:
            count = len(self.blocks)
            self._walk(child, depth, KIND_OF[attributes.get("class")] is _FLEX)
            if len(self.blocks) > count:  # a card
                at, words = max(at, len(self._page) - 1), node.text(separator=" ")
        if (href := attributes.get("href")) and href[0] != "#":
            self.links.append((at, href, words))
        if follower == _A:
            self.run.append(" ")  # a style keeps them apart

    def _note_links(self, nodes: Iterable[Node]) -> None:
        """For links in code, whose words are written with the rest of it."""
        for node in nodes:
            if node.tag_id == _A and (href := node.attributes.get("href")) and href[0] != "#":
                self.links.append((len(self._page), href, node.text_lexbor()))

    def emphasis(self, node: Node, depth: int) -> None:
        attributes = node.attributes
        if ("hidden" in attributes or "style" in attributes) and self._is_unseen(attributes):
            return
        if (child := node.first_child) is not None and child.tag_id == TEXT and child.next is None:
            self.run.append(child.text_content)  # type: ignore[arg-type]
        else:
            self._walk(child, depth)

    def _is_unseen(self, attributes: Attributes) -> bool:
        """`aria-hidden` words in a line, such as a chapter's number, are still seen by most readers."""
        return not self.region.lenient and is_hidden({**attributes, "aria-hidden": None})

    def code(self, node: Node, depth: int) -> None:
        child = node.first_child
        if child is None:
            return
        text, alone = child.text_content, child.next is None
        if not alone or (text is None and child.tag_id == _A):
            self._note_links(node.iter())
        text = (text or child.text_lexbor()) if alone else ""
        if alone and text.isprintable():
            if text and " " not in text and "`" not in text:
                self.run.append(f"\0`{text}`\0")
            else:
                self.run.append(code_in_run(code_span(child) if child.first_child is not None else text))
        elif not self.run and is_code_block(node, self._in_cell):
            self.pre(node, depth)
        else:
            self.run.append(code_in_run(code_span(node)))

    def respell(self, node: Node, depth: int, spell: Callable[[str], str]) -> None:
        """Marks up the element's text, unless it turns out to hold blocks."""
        run, start, count = self.run, len(self.run), len(self.blocks)
        self.inline(node, depth)
        if len(self.blocks) == count:
            run[start:] = [spell("".join(run[start:]))]

    def superscript(self, node: Node, depth: int) -> None:
        child = node.first_child
        is_note = child is not None and child.tag_id == _A
        self.respell(node, depth, markdown.footnote if is_note else partial(markdown.script, "^"))

    def badge(self, node: Node, depth: int) -> None:
        """For a label that only a style parts from the name before it, as in `id` `string`."""
        run, start = self.run, len(self.run)
        self.inline(node, depth)
        if 0 < start < len(run) and _WORDS_MEET.match(run[start - 1][-1:] + run[start][:3]):
            run.insert(start, " ")
        elif node.first_child is None and "sep" in node.attrs.sget("class"):  # a style draws it
            run.append(" ")

    def line_break(self, node: Node, depth: int) -> None:
        self.run.append(BREAK)

    def maths(self, node: Node, depth: int) -> None:
        text = formula(node)
        if text is None:
            _BY_TAG.get(node.tag_id, Renderer.inline)(self, node, depth)
        else:
            self.run.append(f"{BREAK * 2}{verbatim(text)}{BREAK * 2}" if text.startswith("$$") else verbatim(text))

    def script(self, node: Node, depth: int) -> None:
        if node.attrs.sget("type").startswith("math/tex"):
            self.maths(node, depth)

    def time(self, node: Node, depth: int) -> None:
        """A moment that is told without its year, as in "27 days ago", ages. Its date does not."""
        moment, words = _TIMESTAMP.match(node.attrs.sget("datetime")), node.text_lexbor()
        if moment and moment[1] not in words and ":" not in words:
            self.dates.append(moment[0])
            self.run.append(moment[0])
        else:
            self.inline(node, depth)

    def image(self, node: Node, depth: int) -> None:
        if "emoji" in node.attrs.sget("class"):
            self.run.append(node.attrs.sget("alt"))

    def checkbox(self, node: Node, depth: int) -> None:
        """Only one that the reader cannot change says something: it is an item of a task list."""
        attributes = node.attributes
        is_checkbox = "checkbox" in (attributes.get("type"), attributes.get("role"))
        if is_checkbox and "disabled" in attributes and not is_hidden(attributes):
            self.run.append(_CHECKBOXES["checked" in attributes or attributes.get("aria-checked") == "true"] + " ")

    def button(self, node: Node, depth: int) -> None:
        if node.attrs.get("role") == "checkbox":
            self.checkbox(node, depth)
        if not is_control_button(node):
            self.label(node, depth)

    def label(self, node: Node, depth: int) -> None:
        self.inline(node, depth, spaced=True)
        if self.run and node.next is not None and node.next.tag_id in _CONTROLS:
            self.run.append(" ")


def _without_popup_sign(line: str) -> str:
    return (markdown.squeeze(line.replace("ⓘ", " ")) or line) if "ⓘ" in line else line


def _is_bare_term(block: str) -> bool:
    """Whether a term has no definition yet."""
    return "\n" not in block and not block.startswith(": ")


def _continues_text(node: Node) -> bool:
    """React puts a comment between two pieces of one text."""
    before = node.prev
    return node.tag_id == COMMENT or (node.tag_id == TEXT and before is not None and before.tag_id == COMMENT)


Method = Callable[[Renderer, Node, int], None]


def _method(node: Node, kind: Kind | None) -> Method:
    """How to write an element, once the region has judged it."""
    if kind in _WHATEVER_THE_TAG:
        return _WHATEVER_THE_TAG[kind]
    tag = node.tag_id
    method = _BY_TAG.get(tag) or (Renderer.block if tag in TELLING_TAGS else Renderer.inline)
    if kind is None:
        return method
    if kind is _CODE and (method is Renderer.table or (method is Renderer.block and not has(node, "p,pre"))):
        return Renderer.pre
    return _BY_METHOD_AND_KIND.get((method, kind), method)


def _each(tags: str, method: Method) -> dict[int, Method]:
    return dict.fromkeys(tag_ids(tags), method)


_CHECKBOXES = ("[ ]", "[x]")
_CONTROLS = tag_ids("button label input")
_WHATEVER_THE_TAG: dict[Kind | None, Method] = {
    Kind.CONTROL: Renderer.skip,
    Kind.MATHS: Renderer.maths,
    Kind.TABS: Renderer.tab_list,
}
_BY_METHOD_AND_KIND: dict[tuple[Method, Kind], Method] = {
    (Renderer.block, Kind.ADMONITION): Renderer.quote,
    (Renderer.block, Kind.TITLE): Renderer.heading,
    (Renderer.block, Kind.BODY): Renderer.body,
    (Renderer.block, Kind.PANEL): Renderer.panel,
    (Renderer.block, Kind.SIGNATURE): Renderer.signature,
    (Renderer.block, Kind.TABLE): partial(Renderer.table_of_boxes, read=tables.aria_table),
    (Renderer.block, Kind.GRID): partial(Renderer.table_of_boxes, read=tables.grid_table),
    (Renderer.block, Kind.FLEX): partial(Renderer.block, spaced=True),
    (Renderer.term, Kind.SIGNATURE): Renderer.signature,
    (Renderer.item, Kind.SIGNATURE): Renderer.signature,
    (Renderer.block, Kind.DECLARATION): Renderer.declaration,
    (Renderer.item, Kind.DECLARATION): Renderer.declared_item,
    (Renderer.label, Kind.BLOCK): Renderer.block,
    (Renderer.inline, Kind.TITLE): Renderer.heading,
    (Renderer.inline, Kind.BLOCK): Renderer.block,
    (Renderer.inline, Kind.BADGE): Renderer.badge,
    (Renderer.inline, Kind.PANEL): Renderer.badge,
    (Renderer.inline, Kind.FLEX): partial(Renderer.inline, spaced=True),
}
_WITHOUT_JUDGING = {
    COMMENT: Renderer.skip,
    MARK: Renderer.mark,
    **_each("style svg template iframe object embed video audio canvas map title meta link noembed rp", Renderer.skip),
    **_each("select textarea datalist", Renderer.skip),
    **_each("input", Renderer.checkbox),
    **_each("a", Renderer.link),
    **_each("code tt samp", Renderer.code),
    **_each("em strong b", Renderer.emphasis),
    **_each("br", Renderer.line_break),
    **_each("script", Renderer.script),
    **_each("math", Renderer.maths),
}
_BY_TAG = {
    **_each("p div section main address center figure figcaption hgroup hr", Renderer.block),
    **_each("dl details summary form fieldset legend", Renderer.block),
    **_each("h1 h2 h3 h4 h5 h6", Renderer.heading),
    **_each("pre xmp listing plaintext", Renderer.pre),
    **_each("ul ol menu dir", Renderer.listing),
    **_each("li", Renderer.item),
    **_each("dt", Renderer.term),
    **_each("dd", Renderer.definition),
    **_each("blockquote", Renderer.quote),
    **_each("table", Renderer.table),
    **_each("sup", Renderer.superscript),
    **_each("sub", partial(Renderer.respell, spell=partial(markdown.script, "_"))),
    **_each("del s strike", partial(Renderer.respell, spell=markdown.struck)),
    **_each("time", Renderer.time),
    **_each("img", Renderer.image),
    **_each("button", Renderer.button),
    **_each("label", Renderer.label),
    **_each("noscript noframes", Renderer.noscript),
}
