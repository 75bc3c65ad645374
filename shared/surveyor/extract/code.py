"""Code blocks, code spans and signatures: their exact text, without line numbers and buttons."""

import re
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from surveyor.extract.boilerplate import is_hidden
from surveyor.extract.class_names import KIND_OF, Kind
from surveyor.extract.controls import (
    is_control_button,
    is_control_link,
    is_label,
    is_popup,
    is_source_link,
    only_operates,
)
from surveyor.extract.dom import (
    BLOCKS,
    MARK,
    TEXT,
    Attributes,
    Node,
    ancestors,
    has,
    has_child,
    is_words,
    tag_id,
    tag_ids,
)
from surveyor.extract.markdown import fenced

# Where an element that is a line of its own starts and ends. Control codes are no part of any text.
_START, _END = "\x02", "\x03"

# Where the HTML's own lines were folded. It is a space, except at either end of a line.
_FOLD = "\x04"
_LAYOUT = re.compile(r"(?<![ \t])[ \t]*+\n[ \t\n]*")
_FOLD_AT_END = re.compile("(?<![^\n])\x04+|\x04(?=\x04|\n|$)")

_INLINE_CODE = tag_ids("code tt samp")
_A, _BR, _BUTTON, _CODE, _CELL, _SPAN = map(tag_id, ["a", "br", "button", "code", "td", "span"])
_PREFORMATTED = tag_ids("pre xmp listing plaintext")
_NOT_A_TOKEN = ":not(pre,code,span),span>*,.diff,[class$=-code-line]"
_NOT_JUST_COLOUR = (
    ":not(span,code),.diff,[class$=-code-line],"
    "[class*=tip],[class*=pop],[class*=hover],[class$=text],[role],[hidden],[style^=display]"
)
_IN_A_SIGNATURE = ":not(span,em,code),[class*=tip]"
_SOURCE_HREF = re.compile(r"(?:^|/)_?(?:src|source|blob|modules)(?:[-/s]|$)|#(?:L|line-?)[0-9]")
_LINES = tag_ids("div p tr li")
_NOT_CODE = tag_ids("script style svg select textarea nav label")
_PARTS_WORDS = BLOCKS | {_BR}
_INLINE_MARKS = {_BR: " ", tag_id("sup"): "^", tag_id("sub"): "_"}
_NOT_PLAIN = _NOT_CODE | {_BUTTON, *_INLINE_MARKS}
_DIFF_SIGNS = {"add": "+", "added": "+", "ins": "+", "remove": "-", "removed": "-", "del": "-"}
_LINE_NUMBER = re.compile(r"[ \xa0]*([0-9]{1,6})[ \xa0.:|]*\n?")
_NUMBER_TOKEN = re.compile(r"\b(?:m[ifh]?|dv|num|number|numeric|literal|constant|token)\b|color:", re.A)
_ONE_CLASS = re.compile("[A-Za-z][-A-Za-z_]*")
_ADVICE = re.compile("(?:lick|ap)(?: here)? to ")
_LINE_CLASS = re.compile(r"(?<![^ _-])line(?![^ _])|Line")
_UNSELECTABLE = re.compile(r"select-none|user-select: ?none")
_STARTS_WITH_NUMBER = re.compile("[\x02\x03\t\n \xa0]*[0-9]")
_LANGUAGE_CLASS = re.compile(
    r"(?<![^ ])(?:language-|lang-|highlight-source-|highlight-|brush: ?|sourceCode |src-|(?=rust\b))([\w+#.-]+)", re.A
)
_LANGUAGE = re.compile(r"[\w+#.-]{1,30}", re.A)
_NO_LANGUAGE = frozenset(
    {"default", "none", "text", "txt", "plain", "plaintext", "nohighlight", "undefined", "fallback"}
)


class CodeBlock(NamedTuple):
    fenced: str  # "" if it is blank
    language: str
    parts: list[Node]  # the elements in it that are more than colour, such as links


def code_block(node: Node) -> CodeBlock:
    """Takes the node's decorations out of the tree."""
    language = _language(node)
    if language == "rust":
        node.strip_tags(["span.boring"])  # scaffolding that makes an example compile, hidden from readers
    in_pre = node.tag_id in _PREFORMATTED
    if in_pre and _is_one_text(node):
        return CodeBlock(fenced(node.text_lexbor(), language), language, [])
    # Outside <pre>, a no-break space is how a space is kept, and a newline beside a <br> is only the HTML's layout.
    if not in_pre:
        _drop_layout(node)
    parts = _more_than_colour(node)
    code = _code(node, parts)
    if not in_pre:
        code = (_FOLD_AT_END.sub("", code).replace(_FOLD, " ") if _FOLD in code else code).rstrip("\n")
        if code[:1] == "\xa0" and code.count("\n") == code.count("\n\xa0") > 0:  # it parted each line from its number
            code = code[1:].replace("\n\xa0", "\n")
        code = code.replace("\xa0", " ")
    return CodeBlock(fenced(code, language), language, parts)


def _more_than_colour(node: Node) -> list[Node]:
    """Most blocks are a flat row of tokens, which is quicker to ask about. A pop-up is nested in its word's box."""
    if not has(node, _NOT_A_TOKEN):
        return []
    found = {part.mem_id: part for part in node.css(_NOT_JUST_COLOUR)}  # one comes for each selector that it matches
    found.pop(node.mem_id, None)
    return list(found.values())


def _drop_layout(node: Node) -> None:
    """Where <br> ends the lines, the HTML's newlines are not shown. In inline code, only a style indents a line."""
    doubled = [
        br for br in node.css("br") if br.next is not None and (br.next.text_content or "").lstrip(" ").startswith("\n")
    ]
    if doubled and node.tag_id in _INLINE_CODE:
        for part in list(node.traverse(include_text=True)):
            if "\n" in (text := part.text_content or ""):
                starts_line = not part.is_empty_text_node and (part.prev is None or part.prev.tag_id == _BR)
                boxes = islice(ancestors(part), 8 if starts_line else 0)
                indent = "    " * sum("indent" in box.attrs.sget("class").split() for box in boxes)
                folded = _LAYOUT.sub(_FOLD, text)
                part.replace_with(_FOLD + indent + folded.lstrip(_FOLD) if indent else folded)
    else:
        for line_break in doubled:
            line_break.decompose()


def _is_one_text(pre: Node) -> bool:
    """Whether it holds no element, apart from one <code> around it all."""
    child = pre.first_child
    if child is not None and child.tag_id == _CODE and child.next is None:
        child = child.first_child
    return child is not None and child.tag_id == TEXT and child.next is None


def is_code_block(code: Node, in_cell: bool) -> bool:
    """Whether a <code> that starts a block, outside any <pre>, is the whole block and has lines."""
    parent, after = code.parent, code.next
    if after is not None and (is_words(after) or (after.tag_id != TEXT and after.tag == "code")):
        return False
    # A style may keep its newlines, but not in a cell or where it has places to wrap: there they only lay out the HTML.
    in_box = parent is not None and parent.tag == "div" and (not in_cell or "class" in code.attrs)
    return (in_box and "\n" in code.text_lexbor().strip("\n ") and not has(code, "wbr")) or has(code, "br,div")


def code_span(node: Node) -> str:
    """The text of inline code."""
    if has_child(node, _NOT_PLAIN):
        for part in node.css("br,sup,sub,button,svg,script,style"):
            if part.tag_id in _INLINE_MARKS:
                part.insert_before(_INLINE_MARKS[part.tag_id])
                part.unwrap(delete_empty=True)
            elif part.tag_id != _BUTTON or is_control_button(part):
                part.decompose(recursive=False)
    return node.text_lexbor()


def signature_text(node: Node) -> tuple[str, list[tuple[str, str]], list[Node]]:
    """A declaration's text without its permalink, source link and other controls; its links; and its marks."""
    links, marks = [], []
    for part in node.css(_IN_A_SIGNATURE):
        if (tag := part.tag_id) == _A:
            words, attributes = part.text_lexbor(), part.attributes
            href = attributes.get("href") or ""
            # Most links are the names of types, and need no judging.
            if (words.isalnum() and "class" not in attributes and words.lower() not in ("source", "src")) or (
                is_words(part.next) or not _is_control_in_signature(part, attributes, words)
            ):
                links.append((href, words))
            else:
                part.decompose(recursive=False)
        elif tag == MARK:
            marks.append(part)
        elif tag in _NOT_CODE or tag == _BUTTON or (tag == _SPAN and _is_decoration(part, part.attributes)):
            part.decompose(recursive=False)
        elif tag in _PARTS_WORDS and part.mem_id != node.mem_id:
            part.insert_before(" ")
    text = node.text_lexbor()
    if " to " in text and _ADVICE.search(text):
        for part in node.css("span"):
            if _ADVICE.search(words := part.text_lexbor()) and only_operates(words):
                part.decompose(recursive=False)
        text = node.text_lexbor()
    return text, links, marks


def _is_control_in_signature(link: Node, attributes: Attributes, words: str) -> bool:
    if is_source_link(words):  # unless that is the name of a type, or of the thing declared
        return "[" in words or "(" in words or _SOURCE_HREF.search(attributes.get("href") or "") is not None
    return is_control_link(link, attributes, words)


def count_labels_above(blocks: list[str], block: str, language: str) -> int:
    """How many of the last blocks are only the language or the line numbers of the fenced block that follows them."""
    above = blocks[-1] if blocks else ""
    if language and len(above) == len(language) and above.lower() == language:
        return 1
    if above.startswith(("1", "```\n1\n")) and _is_line_numbers(above, block):
        return 1
    lines = block.count("\n") - 1
    return lines if above == str(lines) and _is_line_numbers(" ".join(blocks[-lines:]), block) else 0


def _is_line_numbers(text: str, block: str) -> bool:
    """Whether the text, fenced or not, only counts the lines of a fenced block."""
    numbers = text.strip("`").split()
    return len(numbers) > 1 and numbers == [str(number) for number in range(1, block.count("\n"))]


def _code(node: Node, parts: list[Node]) -> str:
    marked = False
    for part in parts:
        if (tag := part.tag_id) == _BR:
            part.replace_with("\n")
        elif tag != MARK:
            attributes = part.attributes
            classes = attributes.get("class")
            if (
                tag in _NOT_CODE
                or (tag == _BUTTON and _is_toolbar_button(part))
                or ((KIND_OF[classes] or "role" in attributes) and _is_decoration(part, attributes))
                or (tag == _SPAN and _is_hidden_in_token(part, attributes))
            ):
                part.decompose(recursive=False)
                continue
            if tag == _A:
                _remove_unnamed_popup(part)
            elif (tag in _LINES or (classes and classes.endswith("-code-line"))) and not _ends_itself(part):
                marked |= _mark_line(part)
            if classes and (tag == _SPAN or tag in _LINES) and (sign := _diff_sign(classes)):
                _show_diff_sign(part, sign)
    code = node.text_lexbor()
    for remove in (_remove_gutter, _remove_named_line_numbers, _remove_unnamed_line_numbers):
        if not _STARTS_WITH_NUMBER.match(code):
            break
        remove(node)
        code = node.text_lexbor()
    if not marked and "\n" not in code:
        for line in node.css("span[class*=line i],span[data-line]"):
            if _is_called_line(line):
                marked |= _mark_line(line)
        code = node.text_lexbor() if marked else code
    return _break_lines(code) if marked else code


def _remove_unnamed_popup(link: Node) -> None:
    """A span that holds only a whole line and then a linked name shows that line when the pointer is over the name."""
    popup = link.prev
    if popup is None or popup.tag_id != _SPAN or popup.prev is not None or link.next is not None:
        return
    if link.parent is not None and link.parent.tag_id == _SPAN and popup.text_lexbor().endswith("\n"):
        popup.decompose(recursive=False)


def _is_hidden_in_token(part: Node, attributes: Attributes) -> bool:
    """Whether it is a pop-up that shares a box with one word. A hidden line is only folded, and stays."""
    if not (is_hidden(attributes) or attributes.get("class") == "tip") or (token := part.parent) is None:
        return False
    word = part.prev or part.next
    is_pair = word is not None and len(list(islice(token.iter(include_text=True), 3))) == 2
    return word is not None and is_pair and word.text_lexbor().isidentifier() and not _is_called_line(token)


def _is_decoration(part: Node, attributes: Attributes) -> bool:
    kind = KIND_OF[attributes.get("class")]
    if kind is None:
        return attributes.get("role") == "tooltip"
    return kind is Kind.CONTROL or is_popup(part, kind) or (kind is Kind.LABEL and is_label(part))


def _is_toolbar_button(button: Node) -> bool:
    """A button inside a token is the token itself, made to show its type when pressed."""
    parent = button.parent
    if parent is not None and parent.tag_id == _SPAN:
        return "copy" in f"{button.attrs.get('class')} {button.attrs.get('aria-label')}".lower()
    return parent is None or parent.tag_id != _CODE or is_control_button(button)


@lru_cache(maxsize=1024)
def _diff_sign(classes: str) -> str | None:
    return next(filter(None, map(_DIFF_SIGNS.get, re.split("[ -]", classes))), None)


def _show_diff_sign(line: Node, sign: str) -> None:
    """Writes the `+` or `-` of a line that the page marks as added or removed only by its colour."""
    if line.first_child is not None and not line.text_lexbor().startswith(sign):
        first = next((part for part in line.traverse(include_text=True) if part.tag_id == TEXT), line.first_child)
        first.insert_before(sign)


def _ends_itself(line: Node) -> bool:
    last = line.last_child
    return last is not None and last.tag_id == _BR and last.prev is not None


def _is_called_line(node: Node) -> bool:
    return "data-line" in node.attrs or _LINE_CLASS.search(node.attrs.sget("class")) is not None


def _mark_line(line: Node) -> bool:
    if line.first_child is None and not _is_called_line(line):
        return False
    line.insert_before(_START)
    line.insert_after(_END)
    return True


def _break_lines(code: str) -> str:
    """Gives each marked line one ending, whether or not the page wrote a newline in it or after it."""
    for mark in (_START, _END):
        while mark * 2 in code:
            code = code.replace(mark * 2, mark)
    code = code.strip(_START + _END)
    code = code.replace(f"{_END}\n{_START}", _END).replace(_END + _START, _END)
    code = code.replace("\n" + _END, _END).replace("\n" + _START, "\n")
    return code.replace(_START, "\n").replace(_END, "\n")


def _remove_gutter(node: Node) -> None:
    """The quick way for a long listing: all spans go that share the class of its first number, if that names one."""
    first = next((part for part in islice(node.traverse(), 1, 8) if is_words(part.first_child)), None)
    name = "" if first is None or first.tag_id != _SPAN else first.attrs.sget("class")
    if first is not None and _ONE_CLASS.fullmatch(name) and KIND_OF[name] is Kind.LABEL and is_label(first):
        node.strip_tags([f"span.{name}"])


def _remove_named_line_numbers(node: Node) -> None:
    for part in node.css("[class*=line i],[class*=ln],[class*=gutter],[class*=select],[style*=select],[aria-hidden]"):
        if part.mem_id == node.mem_id:
            continue
        attributes = part.attributes
        classes = attributes.get("class")
        if (
            _is_decoration(part, attributes)
            or attributes.get("aria-hidden") == "true"
            or _UNSELECTABLE.search(f"{classes} {attributes.get('style')}")
        ):
            _remove_with_line_marks(part)


def _remove_unnamed_line_numbers(node: Node) -> None:
    """Removes elements that are all alike and count up by one, if there is exactly one for each line."""
    numbered = [
        (part, int(found[1]), (part.tag_id, part.attrs.get("class"), part.attrs.get("style")))
        for part in islice(node.traverse(), 1, None)
        if (child := part.first_child) is not None and (found := _LINE_NUMBER.fullmatch(child.text_content or ""))
        if child.next is None
    ]
    if not numbered or _NUMBER_TOKEN.search(str(numbered[0][2])):
        return  # a highlighter says that it is a number in the code
    _, first, look = numbered[0]
    gutter = [(part, number) for part, number, other in numbered if other == look]
    if len(gutter) < 2 or [number for _, number in gutter] != list(range(first, first + len(gutter))):
        return
    lines = _break_lines(node.text_lexbor()).rstrip("\n").split("\n")
    beside = len(lines) == len(gutter) and all(map(_STARTS_WITH_NUMBER.match, lines))
    apart = len(lines) == 2 * len(gutter)  # each number is a box, and so was counted as a line
    if (beside or apart) and not all(map(_LINE_NUMBER.fullmatch, lines)):
        for part, _ in gutter:
            _remove_with_line_marks(part)


def _remove_with_line_marks(part: Node) -> None:
    before, after = part.prev, part.next
    if before and after and (before.text_content, after.text_content) == (_START, _END):
        before.decompose()
        after.decompose()
    part.decompose(recursive=False)


def _language(node: Node) -> str:
    """The first named by the <code> inside, the block itself, or the three boxes around it."""
    inner = node.last_child
    place: Node | None = inner if inner is not None and inner.tag_id == _CODE else node
    for _ in range(4 if place is node else 5):
        if place is None:
            break
        if attributes := place.attributes:
            named = attributes.get("data-language") or attributes.get("data-lang") or attributes.get("language")
            if language := _language_named((named or "")[:40], (attributes.get("class") or "")[:500]):
                return "" if language in _NO_LANGUAGE else language
        place = place.parent
        if place is not None and place.tag_id == _CELL:  # beside its line numbers
            place = next((up for up in islice(ancestors(place), 3) if up.tag == "table"), place).parent
    return ""


@lru_cache(maxsize=4096)
def _language_named(named: str, classes: str) -> str:
    if not named and (found := _LANGUAGE_CLASS.search(classes)):
        named = found[1]
    return named.lower() if _LANGUAGE.fullmatch(named) else ""
