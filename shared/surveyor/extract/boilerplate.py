"""Tells a page's content from the boilerplate around it: menus, footers, buttons and whatever is hidden.

When in doubt it keeps an element, since lost content is worse than kept boilerplate.
"""

import re
from itertools import islice, takewhile

from surveyor.extract.class_names import KIND_OF, Kind
from surveyor.extract.controls import LINE_OF_PROSE, LONGEST_LABEL, is_control_button, is_label, is_popup
from surveyor.extract.dom import (
    BLOCKS,
    FLOW,
    HEADINGS,
    Attributes,
    Node,
    ancestors,
    element_before,
    has,
    ink,
    inked,
    is_beside_words,
    is_blank,
    is_within,
    siblings,
    tag_id,
    tag_ids,
)

# An element with none of these attributes, and no telling class or tag, needs no judging.
_TELLING_ATTRIBUTES = frozenset({"role", "hidden", "aria-hidden", "style", "data-as"})

_ABBR, _NAV, _DIV, _TABLE, _HEADER, _FOOTER = map(tag_id, ["abbr", "nav", "div", "table", "header", "footer"])
_BY_TAG = {
    _NAV: Kind.CONTROL,
    _FOOTER: Kind.CHROME,
    tag_id("dialog"): Kind.CHROME,
    tag_id("aside"): Kind.MENU,
    _HEADER: Kind.HEADER,
    tag_id("article"): Kind.BODY,
}
TELLING_TAGS = frozenset(_BY_TAG)
_BY_ROLE = {
    **dict.fromkeys(["navigation", "search", "menu", "menubar", "toolbar", "tooltip", "doc-toc"], Kind.CONTROL),
    **dict.fromkeys(["banner", "contentinfo", "dialog", "alertdialog"], Kind.CHROME),
    **dict.fromkeys(["table", "grid", "treegrid"], Kind.TABLE),
    "tablist": Kind.TABS,
    "tab": Kind.BLOCK,
    "complementary": Kind.MENU,
    "tabpanel": Kind.PANEL,
    "note": Kind.ADMONITION,
}
_CONTROL, _HIDDEN = Kind.CONTROL, Kind.HIDDEN  # a member is slow to look up
_MENUS = frozenset({Kind.MENU, Kind.CONTENTS})
_BOILERPLATE = _MENUS | {Kind.CONTROL, Kind.LABEL, Kind.CHROME, Kind.HEADER, Kind.MARGIN}
_NAMED_MENUS = _MENUS | {Kind.CONTROL, Kind.CHROME}
_ONLY_STYLE = frozenset({None, Kind.GRID, Kind.FLEX})
_NAMED_BY_ID = _BOILERPLATE - {Kind.CONTROL} | {Kind.BODY}
# A telling tag outranks these.
_VAGUE = frozenset(
    {None, Kind.SWITCH, Kind.TOOLTIP, Kind.BODY, Kind.BLOCK, Kind.BADGE, Kind.PANEL, Kind.HIDDEN, Kind.GRID, Kind.FLEX}
)
_IN_A_LINE = frozenset({Kind.POPUP, Kind.TOOLTIP, Kind.SWITCH})
_NEVER_HIDDEN = frozenset({Kind.PANEL, Kind.MATHS})
_BOXES = tag_ids("div table td ul center")
_BARS = _BOXES | tag_ids("p")
_SECTIONING = tag_ids("article section blockquote figure")
_INLINE = tag_ids("span i font small kbd var cite abbr u mark")
_NOSCRIPT = tag_ids("noscript")
_QUOTING = tag_ids("blockquote figure")
_NOT_SHOWN = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I | re.A)
_PREFORMATTED = re.compile(r"white-space\s*:\s*pre(?![\w-])", re.I | re.A)
_GRID = re.compile(r"display\s*:\s*grid", re.I | re.A)
_PAGE_OF_PROSE = 500

_LABEL = re.compile(r"[^\0-@]{2,20}(?: [^\0-@]{2,20})?:?")
_GOES_ELSEWHERE = re.compile(r"\b(?:next|prev(?:ious)?|back|up|return|go|skip|jump)\b|[←«\u2039]", re.I | re.A)
TITLE_SEPARATOR = re.compile(" [-|·•»/\u2013\u2014:]+ ")


class Region:
    """The part of a page that is read, and the judge of each element in it.

    `landmark`: the page itself calls this its main content. The other two flags are for second tries.
    `index`: the first try found only headings, so the menu under the title is the content.
    `lenient`: the first try found nothing, so only tags and roles are believed, not class names.
    """

    def __init__(self, root: Node, *, landmark: bool, index: bool = False, lenient: bool = False) -> None:
        self.root, self.landmark, self.index, self.lenient = root, landmark, index, lenient
        self.telling = _TELLING_ATTRIBUTES if landmark else _TELLING_ATTRIBUTES | {"id"}
        self.past_title = False  # the renderer sets it at the first heading
        self._prose: int | None = None
        title = _find_title(root)
        self._around_title = {} if title is None else {node.mem_id: node for node in (title, *ancestors(title))}

    def remove_unnamed_menus(self) -> None:
        """Removes the boxes of links that come before the title or beside it in its <header>, and their twins below."""
        first = self.root.css_first("h1,h2,h3") if self.landmark and self._around_title else None
        if first is not None and first.tag != "h1":
            return  # what comes before is an earlier part of the text
        removed: set[bytes] = set()
        for step in self._around_title.values():
            if step.mem_id == self.root.mem_id:
                break
            boxes = list(islice(siblings(step, before=True), 20))
            if step.parent is not None and step.parent.tag_id == _HEADER:
                boxes += [box for box in islice(siblings(step, before=False), 20) if has(box, "li")]
            for box in boxes:
                named = box.tag_id == _NAV or KIND_OF[box.attrs.get("class")] in _NAMED_MENUS
                if named or not has(box, "a") or not _is_link_bar(box) or has(box, "[class*=badge]"):
                    continue
                if not _is_labelled_link(box):
                    removed.add(inked(box.text_lexbor()))
                    box.decompose(recursive=False)
            if removed and step.parent is not None:
                _remove_closing_bars(step, removed)

    def is_telling(self, attributes: Attributes) -> bool:
        return KIND_OF[attributes.get("class")] is not None or not self.telling.isdisjoint(attributes)

    def judge(self, node: Node, attributes: Attributes) -> Kind | None:
        """CONTROL for anything that is left out; otherwise how the element is to be written, if specially."""
        kind = self._kind(node, attributes)
        if kind in _IN_A_LINE:
            if kind is Kind.TOOLTIP:
                may_be = is_within(node, HEADINGS, 3)
            else:
                may_be = kind is Kind.SWITCH or node.tag_id not in BLOCKS
            if may_be and is_popup(node, kind):
                return _CONTROL
            kind = None
        if kind in _BOILERPLATE:
            if self._is_boilerplate(node, kind):
                return _CONTROL
            kind = None
        if kind not in _NEVER_HIDDEN and (kind is _HIDDEN or is_hidden(attributes)):
            if not self._is_folded_content(node, attributes):
                return _CONTROL
            return None if kind is Kind.HIDDEN else kind
        return kind

    def _kind(self, node: Node, attributes: Attributes) -> Kind | None:
        tag = node.tag_id
        if tag == _NAV:
            return _CONTROL
        if (role := attributes.get("role")) and (kind := _BY_ROLE.get(role.strip(" ").lower())):
            return kind
        classes = attributes.get("class")
        kind = KIND_OF[classes]
        # A section's id is made from its heading, and so says nothing of its purpose.
        if not self.landmark and kind in _ONLY_STYLE and tag in _BOXES and "sect" not in (classes or ""):
            kind = by_id if (by_id := KIND_OF[attributes.get("id")]) in _NAMED_BY_ID else kind
        if kind not in _VAGUE and not (self.lenient and kind in _BOILERPLATE):
            return kind
        if tag in _BY_TAG:
            return _BY_TAG[tag]
        if tag == _DIV and (style := attributes.get("style")):
            if _PREFORMATTED.search(style):
                return Kind.CODE
            if kind is None and _GRID.search(style):
                return Kind.GRID
        if attributes.get("data-as") == "p":
            return Kind.BLOCK
        return None if kind in _BOILERPLATE else kind

    def _is_boilerplate(self, node: Node, kind: Kind | None) -> bool:
        if node.mem_id in self._around_title:
            # It holds the title, so it is a wrapper: a <nav> that was never closed, or a layout named for its sidebar.
            return kind is _CONTROL and node.tag_id not in HEADINGS and not self._holds_most(node, kind)
        if self.index and self.past_title and (kind in _MENUS or node.tag_id == _NAV) and self._is_index(node):
            return False
        if kind is _CONTROL:
            return node.parent is None or node.parent.tag_id != _ABBR  # there it spells out an icon: "Deprecated"
        if kind in _MENUS and not self.index and _only_wraps_nav(node):
            return True
        if kind is Kind.LABEL:
            return is_label(node)
        if kind is Kind.CONTENTS and self._is_chapter_list(node):
            return False
        if kind is Kind.HEADER and not self.past_title and not self.landmark and self._heads_the_content(node):
            return False
        if kind is Kind.HEADER and self.past_title and _turns_the_page(node):
            return True
        if kind is Kind.MENU and self.past_title and _is_data_table(node):
            return False
        return not _is_misnamed(node, kind) and self._is_outside_the_text(node, kind)

    def _is_outside_the_text(self, node: Node, kind: Kind | None) -> bool:
        if kind is Kind.CHROME or not self._is_inside_content(node, kind):
            return not has(node, "pre") and not self._holds_most(node, kind)
        if kind not in _MENUS:
            return False
        prose, links = _measure(node)
        if prose >= _PAGE_OF_PROSE or has(node, "pre,article p"):
            return False  # a layout box that is named for the sidebar in it
        if (first := node.css_first("nav,p")) is not None and first.tag_id == _NAV and prose < LINE_OF_PROSE:
            return True
        return links >= prose and links > 0 and not _is_sentence_with_link(node)

    def _is_chapter_list(self, contents: Node) -> bool:
        """Whether a table of contents follows the title or a paragraph, and lists other pages."""
        if (outer := contents.parent) is not None and KIND_OF[outer.attrs.get("class")] is Kind.CONTENTS:
            return self._is_chapter_list(outer)
        before = next((other for other in siblings(contents, before=True) if other.first_child is not None), None)
        if before is None or not self.past_title or contents.tag_id in _BY_TAG:
            return False
        if before.tag_id not in FLOW and not (before.mem_id in self._around_title and _is_title_page(before)):
            return False
        return len({link.attrs.sget("href").partition("#")[0] for link in contents.css("a")}) > 1

    def _heads_the_content(self, header: Node) -> bool:
        """Whether a header is the page's own and not the site's: it gives facts in a table, or the page's <title>.

        A line of it that is the <title> becomes the page's heading.
        """
        facts = has(header, "th + td")
        inside = any(Kind.BODY in (KIND_OF[up.attrs.get("class")], KIND_OF[up.id]) for up in ancestors(header))
        if not (facts or inside) or _is_mostly_links(header):
            return False
        title = None if header.parser.head is None else header.parser.head.css_first("title")
        whole = "" if title is None else title.text_lexbor()
        name = TITLE_SEPARATOR.split(whole)[0].strip()
        heading = next((node.text_lexbor().strip(" \n#¶") for node in self._around_title.values()), None)
        if name and (heading is None or not (name in heading or heading in whole)):
            for line in header.css("p,div,span"):
                if line.mem_id != header.mem_id and line.text_lexbor().strip() == name and not has(line, "a"):
                    line.attrs["class"] = "headertitle"
                    return True
        return facts and inside

    def _is_index(self, menu: Node) -> bool:
        """More than "previous" and "next", and in a box that holds the title too."""
        if menu.parent is None or menu.parent.mem_id not in self._around_title:
            return False
        links = len(menu.css("li a,dt a"))
        return links > 2 or (len(menu.css("td a")) > 1 and not _GOES_ELSEWHERE.search(menu.text_lexbor()))

    def _is_inside_content(self, node: Node, kind: Kind | None) -> bool:
        if self.landmark or (kind is Kind.HEADER and self.past_title):
            return True
        before = element_before(node)
        if kind in _MENUS and node.tag_id == _DIV and self.past_title and before and before.tag_id in FLOW:
            return True  # a box among the paragraphs
        after = next(siblings(node, before=False), None)
        if node.tag == "aside" and self.past_title and after and (after.tag_id in FLOW or after.tag == "section"):
            return True
        return any(up.tag_id in _SECTIONING for up in ancestors(node))

    def _is_folded_content(self, node: Node, attributes: Attributes) -> bool:
        """Whether something hidden is there to be opened by the reader, rather than to be read by a script."""
        if self.lenient or node.mem_id in self._around_title or attributes.get("hidden") == "until-found":
            return True
        if not (size := ink(node.text_lexbor())):
            return False
        if has(node, "pre,table,h1,h2,h3,h4" if size < 300 else "pre,table,h1,h2,h3,h4,p,li"):
            return True
        opener = element_before(node)
        if opener is not None and opener.tag == "button" and not has(node, "a") and not is_control_button(opener):
            return True
        around = (KIND_OF[up.attrs.get("class")] for up in islice(ancestors(node), 2))
        return node.tag_id == _DIV and Kind.PANEL in around

    def _holds_most(self, node: Node, kind: Kind | None) -> bool:
        """Whether it has an article or a page's worth of prose, and more prose than the rest of the region."""
        is_layout = kind in _MENUS and node.tag_id == _DIV
        if self._around_title and node.mem_id not in self._around_title and not (is_layout or has(node, "h1,h2,h3")):
            return False  # a long legal footer under a short page
        if len(text := node.text_lexbor()) < LINE_OF_PROSE:
            return False
        least = LINE_OF_PROSE if kind in _MENUS and has(node, "article") else _PAGE_OF_PROSE
        if len(text) < least or not has(node, "p,h1,h2,h3,br") or (prose := _measure(node)[0]) < least:
            return False
        if self._prose is None:
            self._prose = _measure(self.root)[0]
        return 2 * prose > self._prose


def _remove_closing_bars(step: Node, above: set[bytes]) -> None:
    """Removes those of the last boxes after it that repeat a bar of links from above the title, or turn the page."""
    last = None if step.parent is None else step.parent.last_child
    boxes = [] if last is None else [last, *islice(siblings(last, before=True), 5)]
    for box in takewhile(lambda box: box.mem_id != step.mem_id, boxes):
        if box.tag_id in _BARS and len(text := box.text_lexbor()) < 2 * _PAGE_OF_PROSE and (words := inked(text)):
            turns = len(box.css("a")) > 1 and not has(box, "h1,h2,h3,h4,li,code") and _GOES_ELSEWHERE.search(text)
            if (words in above or turns) and _is_link_bar(box):
                box.decompose(recursive=False)


def _turns_the_page(header: Node) -> bool:
    """Whether it is the bar of "Next" and "Up" that a manual in one page repeats above each section."""
    if len(text := header.text_lexbor()) > _PAGE_OF_PROSE or not _GOES_ELSEWHERE.search(text):
        return False
    links = len(header.css("a"))
    return links > 1 and not has(header, "h1,h2,h3,h4,h5,h6") and (links > 5 or _is_link_bar(header))


def _only_wraps_nav(node: Node) -> bool:
    children = list(islice(node.iter(include_text=True, skip_empty=True), 2))
    return len(children) == 1 and children[0].tag_id == _NAV


def _is_title_page(box: Node) -> bool:
    """Whether the box that holds the title holds no more than a front page does, such as authors and an abstract."""
    if ink(box.text_lexbor()) < _PAGE_OF_PROSE:
        return True
    is_content = box.tag_id in _SECTIONING or Kind.BODY in (KIND_OF[box.attrs.get("class")], KIND_OF[box.id])
    return not is_content and not has(box, "pre,article") and len(box.css("h1,h2")) <= 2


def _is_data_table(node: Node) -> bool:
    """Whether it is, or only wraps, a table with column headings."""
    table = node if node.tag_id == _TABLE else next(node.iter(), None)
    return (
        table is not None and table.tag_id == _TABLE and has(table, "th + th") and not has(table, "[rel],[accesskey]")
    )


def _is_link_bar(box: Node) -> bool:
    """Whether it is mostly links, or several links after a short label."""
    prose, links = _measure(box)
    return links > 0 and (links >= prose or (prose <= LONGEST_LABEL and len(box.css("a[href]")) > 3))


def _is_labelled_link(box: Node) -> bool:
    """Such as "Package org.acme" above a class's name."""
    links = box.css("a")
    name = ".".join([link.text_lexbor() for link in links]).replace("::", ".")  # each part may be a link
    label, _, rest = box.text_lexbor().replace("::", ".").rpartition(name or "\0")
    return not rest.strip() and _LABEL.fullmatch(label.strip()) is not None and not _GOES_ELSEWHERE.search(label)


def _is_mostly_links(node: Node) -> bool:
    prose, links = _measure(node)
    return links >= prose and links > 0


def _is_sentence_with_link(node: Node) -> bool:
    """Such as "Defined in vault.ts", which is no menu however long the link is."""
    links = node.css("a")
    return len(links) <= 3 and all(map(is_beside_words, links))


def _measure(node: Node) -> tuple[int, int]:
    """How much of its text is prose, and how much is links."""
    links = ink("".join([part.text_lexbor() for part in node.css("a[href]")]))
    unseen = ink("".join([part.text_lexbor() for part in node.css("script,style,button")]))
    return ink(node.text_lexbor()) - links - unseen, links


def _is_misnamed(node: Node, kind: Kind | None) -> bool:
    """Whether its place shows that it is text, whatever it is called."""
    tag = node.tag_id
    if tag == _FOOTER:
        return is_within(node, _QUOTING, 2)  # a quotation's source
    return tag in HEADINGS or (tag in _INLINE and kind is not Kind.CHROME and is_beside_words(node))


def is_hidden(attributes: Attributes) -> bool:
    if "hidden" in attributes or attributes.get("aria-hidden") == "true":
        return True
    return "style" in attributes and _NOT_SHOWN.search(attributes["style"] or "") is not None


def _find_title(root: Node) -> Node | None:
    """The first <h1> that is not a link to another page, as a site's name is. With no <h1>, the first <h2>."""
    first = root.css_first("h1")
    if first is None:
        return root.css_first("h2,.headertitle") or _opening_heading(root)
    if _may_be_title(first):
        return first
    return next(filter(_may_be_title, root.css("h1")[1:8]), None)


def _may_be_title(heading: Node) -> bool:
    return not _is_link(heading) and not is_within(heading, _NOSCRIPT, 2)


def _opening_heading(root: Node) -> Node | None:
    """A lesser heading is the title if no prose comes before it."""
    heading = root.css_first("h3,h4")
    if heading is None or _is_link(heading):
        return None
    steps = takewhile(lambda step: step.mem_id != root.mem_id, (heading, *ancestors(heading)))
    before = (box for step in steps for box in siblings(step, before=True))
    return heading if sum(_measure(box)[0] for box in islice(before, 50)) < LINE_OF_PROSE else None


def _is_link(heading: Node) -> bool:
    """One that has several links is a qualified name, each part of which leads to its own page."""
    links = heading.css("a[href]")
    if len(links) > 1 and "#" not in links[1].attrs.sget("href") and not any(map(is_blank, links)):
        return False
    link = links[0] if links else heading.parent
    return link is not None and link.tag == "a" and "#" not in (link.attrs.get("href") or "#")
