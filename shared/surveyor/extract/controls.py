"""Tells the small things that only operate a page from its words: buttons, labels, permalinks, pagers and pop-ups."""

import re
from itertools import islice

from surveyor.extract.class_names import KIND_OF, Kind
from surveyor.extract.dom import (
    FLOW,
    HEADINGS,
    Attributes,
    Node,
    element_before,
    ends_its_box,
    has,
    ink,
    is_beside_words,
    is_blank,
    is_within,
    is_words,
    siblings,
    starts_its_box,
    tag_id,
    tag_ids,
)

LONGEST_LABEL = 20
LINE_OF_PROSE = 100
_A, _DIV, _P, _SPAN = map(tag_id, ["a", "div", "p", "span"])
# One sign, shape, pictograph or glyph of an icon font. No mathematical operator is among them: one may be a name.
_SIGN = re.compile(
    "[ \t\n\xa0\u200b]*[#¶§•※↩↑↗⌗⧉ⓘ\u2139\u25a0-\u27bf\ue000-\uf8ff\U0001f4cc-\U0001f4ce\U0001f516\U0001f517]"
    "[\ufe0e\ufe0f]?[ \t\n\xa0\u200b]*"
)
_SOURCE_LINK = re.compile(r"\s*[(\[]?(?:(?:view |show )?source(?: code)?|src)[)\]]?\s*", re.I | re.A)
_NOT_TEXT = frozenset({Kind.CONTROL, Kind.LABEL, Kind.CHROME})
_NOT_LETTERS = re.compile("[0-9 \t\n\xa0.:|]+")
# Each choice starts with a plain letter, which makes a search several times as quick.
_PAGER_LABEL = re.compile(
    "Next(?: [Pp]age)?|Prev(?:ious)?(?: [Pp]age)?|上一[页頁]|下一[页頁]|前へ|次へ|이전|다음|Anterior|Siguiente|Próximo"
    "|Précédent|Suivant|Zurück|Weiter|Vorherige|Nächste|Предыдущая|Следующая"
)
_POINTS_ONWARD = re.compile(r"row-reverse|text-(?:right|end)|m[ls]-auto|chevron-right")
_BUTTON_WORDS = re.compile(
    r"(?:cop(?:y|ied)(?: (?:code(?: block)?|link|page|markdown|to clipboard|(?:as|for) \w+))?"
    r"|(?:expand|collapse|show|hide)(?: all)?"
    r"|(?:show|hide|read|load|view|see) (?:more|less|all)|toggle .{1,30}|back to top|scroll to top|on this page"
    r"|(?:open|close)(?: (?:menu|search|sidebar|in \w+))?|menu|search|share|print|edit|ask ai"
    r"|(?:run|try|play)(?: (?:it(?: out)?|this|(?:this )?(?:code|example)|online|(?:it )?in (?:the )?\w+))?|playground"
    r"|(?:click|tap)(?: here)? to \w+(?: \w+){0,3}|(?:show|hide|view|expand) (?:source|code|source code)"
    r"|(?:show|hide) (?:child \w+|details)|reload|reset|clear|fork|download|(?:next|previous) example"
    r"|submit|send|cancel|subscribe|sign (?:in|up)|log ?in|accept(?: all)?|reject(?: all)?|(?:give |send )?feedback"
    r"|yes|no|复制|複製|コピー|복사|copiar|copier|kopieren)?[ .!…]*",
    re.I | re.A,
)
_OPERATES_CODE = re.compile(r"[ \n▶►(\[]*+(?:run|try|play|edit|copy|open in|source|src|view s)", re.I | re.A)
_LINE_OF_A_FILE = re.compile(r"#(?:L|line-?)[0-9]+(?:-L?[0-9]+)?$")
_OF_A_SENTENCE = tag_ids("p td th dt code")


def is_label(node: Node) -> bool:
    """Whether something named like a label is as small as one: numbers alone, or a word or two that is not code."""
    letters = _NOT_LETTERS.sub("", node.text_lexbor())
    if not letters:
        return True
    return len(letters) <= LONGEST_LABEL and not is_beside_words(node) and not has(node, "p,pre,code,td,li,dt,a[href]")


def is_sign(text: str) -> bool:
    """Whether it is only a sign such as `¶`, which stands for a link or a pop-up."""
    return _SIGN.fullmatch(text) is not None


def is_source_link(words: str) -> bool:
    return _SOURCE_LINK.fullmatch(words) is not None


def only_operates(words: str) -> bool:
    """Whether the words only say what a control does, as "Copy" and "click to show the source" do."""
    return _BUTTON_WORDS.fullmatch(" ".join(words.split())) is not None


def is_popup(node: Node, kind: Kind | None) -> bool:
    """Whether an element in a line is no part of that line: a pop-up, or advice on where to click."""
    if kind is Kind.TOOLTIP:
        return _is_tooltip(node)
    if kind is Kind.SWITCH:
        return is_words(node.first_child) and only_operates(node.text_lexbor())
    return kind is Kind.POPUP


def _is_tooltip(node: Node) -> bool:
    """In code or a heading, whether it is a pop-up's sign, or a pop-up paired with its word rather than that word."""
    if node.text_lexbor().startswith("ⓘ"):
        return True
    box = node.parent
    pair = [] if box is None or box.tag_id != _SPAN else list(islice(box.iter(include_text=True), 3))
    if len(pair) != 2 or len(node.attributes) > 1:
        return False
    return next(node.iter(), None) is None and not any(
        KIND_OF[part.attributes.get("class")] is Kind.POPUP for part in pair
    )


def _leads_to_source(attributes: Attributes, text: str) -> bool:
    """Whether it is "Source" or "Edit", and leads to a line of a file."""
    named = is_source_link(text) or text.strip() == "Edit"
    return named and _LINE_OF_A_FILE.search(attributes.get("href") or "") is not None


def _is_beside_code(link: Node, text: str) -> bool:
    """Whether it is "Run" or the like at the edge of a code block."""
    if not only_operates(text.strip(" \n▶►»")):
        return False
    box = link.parent
    places = (
        (link, box) if box is not None and box.tag_id != _P and starts_its_box(link) and ends_its_box(link) else (link,)
    )
    neighbours = (next(siblings(place, before=side), None) for place in places for side in (True, False))
    return not is_beside_words(link) and any(other is not None and other.tag == "pre" for other in neighbours)


def is_control_link(link: Node, attributes: Attributes, text: str, only_text: bool = False) -> bool:
    """Whether a link outside any sentence is a heading's anchor, "Edit this page", a pager card or the like.

    `only_text`: it is known to hold no element, and so is no card.
    """
    kind = KIND_OF[attributes.get("class")]
    if kind is not None and (
        kind in _NOT_TEXT
        or (kind is Kind.DECLARATION and is_source_link(text))
        or (kind is Kind.SWITCH and only_operates(text))
    ):
        return True
    if len(text) < 40 or len(text.strip()) < 20:
        if ("#" in text or not text.isascii()) and is_sign(text):
            return "#" in (attributes.get("href") or "")
        if text == "Permalink" and not starts_its_box(link):
            return "#" in (attributes.get("href") or "")
        if _OPERATES_CODE.match(text) and (_is_beside_code(link, text) or _leads_to_source(attributes, text)):
            return True
    return not only_text and _is_pager_card(link, text)


def _is_pager_card(link: Node, text: str) -> bool:
    """Whether it leads to the previous or next page: by its label, or with no label by its place and its arrow."""
    box = link.parent
    if box is None or not ((labelled := _PAGER_LABEL.search(text)) or box.tag_id == _DIV):
        return False
    if (child := link.first_child) is None or text == child.text_content:
        return False
    pieces = link.text(separator="\0", skip_empty=True).split("\0") if labelled else []
    if len(pieces) > 1 and any(_PAGER_LABEL.fullmatch(pieces[end].strip(" \n")) for end in (0, -1)):
        return True
    if box.tag_id != _DIV or not has(link, "svg"):
        return False
    cards = [card for card in islice(box.iter(include_text=True), 9) if card.tag_id == _A or not is_blank(card)]
    if len(cards) > 2 or any(card.tag_id != _A for card in cards):
        return False
    before = element_before(box)
    after = "".join(other.text_lexbor() for other in islice(siblings(box, before=False), 20) if other.tag_id in FLOW)
    if (before and before.tag_id in HEADINGS) or ink(after) > LINE_OF_PROSE:
        return False  # cards under "Next steps", or in the middle of the text
    first, last = (card.html or "" for card in (cards[0], cards[-1])) if cards else ("", "")
    if len(cards) == 1:
        return "chevron-left" in first or "chevron-right" in first
    return _POINTS_ONWARD.search(last) is not None and _POINTS_ONWARD.search(first) is None


def is_control_button(button: Node) -> bool:
    """Whether a button only operates the page, as "Copy" does. Sites also put terms, paths and titles in buttons."""
    parent, attributes = button.parent, button.attributes
    if parent is None or (is_words(button.prev) and is_words(button.next)):
        return False
    if parent.tag_id in HEADINGS:
        return is_beside_words(button)
    if not only_operates(button.text_lexbor()):
        return attributes.get("type") == "submit" or attributes.get("aria-haspopup") in ("menu", "listbox", "true")
    # A field may be called "search" or "run". Only a copy button is as likely to stand in a cell or a sentence.
    in_sentence = is_within(button, _OF_A_SENTENCE, 2)
    return not in_sentence or "onclick" in attributes or button.text_lexbor().strip().startswith("Cop")
