"""The Markdown that sites publish: CommonMark, with the extensions of GitHub, MDX, MkDocs and their kin.

The added rules find where a component, an admonition or front matter begins and ends, so that the Markdown inside is
read as Markdown, and not as raw HTML or indented code.
"""

import re
import tomllib
from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.common.html_blocks import block_names
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from mdit_py_plugins.deflist import deflist_plugin
from mdit_py_plugins.dollarmath import dollarmath_plugin

from surveyor.extract import json_yaml
from surveyor.extract.result import LimitExceeded, Reason

MAX_NESTING = 100
_FRONT_MATTER_LINES = 200
_NAMES_A_PAGE = {"title", "description", "url", "source", "slug"}

_BRACES = r"\{(?:[^{}]++|\{(?:[^{}]++|\{[^{}]*+\})*+\})*+\}"
_VALUE = rf"""(?:"[^"]*+"|'[^']*+'|{_BRACES}|(?:[^\s"'=<>`{{/]|/(?!>))++)"""
_NAME = r"[A-Za-z][\w.-]*+"
TAG = re.compile(rf"<(/?)({_NAME})((?:\s++[\w:@.-]++(?:\s*+=\s*+{_VALUE})?+)*+)\s*+(/?)>", re.A)
_ATTRIBUTE = re.compile(rf"([\w:@.-]++)(?:\s*+=\s*+({_VALUE}))?+", re.A)
_CLOSING_TAG = re.compile(rf"</({_NAME})\s*+>", re.A)
_LONGEST_TAG = 4000
BLOCK_ELEMENTS = frozenset(block_names)
_NEVER_CLOSED = frozenset({"br", "hr", "img", "wbr", "meta", "link", "source", "input", "col"})
_RAW = re.compile(r"<!--|\{/\*|<(script|style|svg|pre|table|h[1-6])(?=[\s>])", re.I | re.A)
_RAW_ENDS = {"<!--": "-->", "{/*": "*/}"}

_ADMONITION = re.compile(r"""(!!!|\?\?\?\+?|===[+!]?) ++(?=[\w"])([\w -]*+)(?:"(.*)")?\s*+""")
_DIRECTIVE = re.compile(
    r":{3,}+ *+(?:([\w-]++)(?![.\w])(.*))?|\{%-? *+(?:end[\w-]++|(\w++)((?:[^%]|%(?!\}))*+))[ -]*+%\}\s*+"
)
_DIRECTIVE_OPTIONS = re.compile(r"\{[^{}]*+\}\s*+$")
_IMPORT = re.compile(r"""import (?:[\w$*, ]{0,200}(?:\{[\w$,\s]{0,2000}+\})? from )?["'][^"'\n]++["'];? *+$""", re.M)
_EXPORT = re.compile(r"export (?:(?:const|let|var) [\w$]++ ?=|(?:default )?(?:async )?function [\w$]*+ ?\()")
_FOOTNOTE = re.compile(r"\[\^[^\]\s]{1,100}+\]:")
_KEY = re.compile(r"""["']?[\w-]++["']?(?::(?:\s|$)| *+=)""")


def attributes(written: str) -> dict[str, str]:
    """One with no value gives an empty string. One that only a script can work out is left out."""
    found = ((name.lower(), value.removeprefix("{").removesuffix("}")) for name, value in _ATTRIBUTE.findall(written))
    return {name: value.strip("\"'") for name, value in found if not value.startswith(("{", "<", "[", "("))}


def _is_markup(tag: re.Match[str], env: Any) -> bool:
    """`Vec<T>` and `<your-key>` are words, since nothing closes them."""
    return bool(tag[1] or tag[4]) or tag[2] in env["closed"] or tag[2].lower() in _NEVER_CLOSED


def _line(state: StateBlock, number: int) -> str:
    return state.src[state.bMarks[number] + state.tShift[number] : state.eMarks[number]]


def _line_at(state: StateBlock, number: int, position: int) -> int:
    return bisect_left(state.eMarks, position, number)


def _next_place(state: StateBlock, wanted: str, start: int) -> int:
    """Where it next stands, or -1. The answer is kept, so that many openings with one end take one search."""
    since, found = state.env["places"].get(wanted, (0, 0))
    if start < since or 0 <= found <= start:
        since, found = state.env["places"][wanted] = start, state.src.find(wanted, start)
    return int(found)


def _extension(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """One rule for all the additions, so that an ordinary line costs one look at its first character."""
    if state.level > MAX_NESTING:  # past its own limit, the library would drop the rest in silence
        raise LimitExceeded(Reason.TOO_DEEP)
    start = state.bMarks[line] + state.tShift[line]
    rule = _RULES.get(state.src[start : start + 1])
    return rule is not None and not state.is_code_block(line) and rule(state, line, end, silent)


def _raw_or_tags(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    return _raw(state, line, end, silent) or _tags(state, line, end, silent) or _directive(state, line, end, silent)


def _raw(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """A comment, or an element whose content is not made of blocks, up to its end."""
    start = state.bMarks[line] + state.tShift[line]
    if not (opening := _RAW.match(state.src, start)):
        return False
    closing = _RAW_ENDS.get(opening[0]) or f"</{opening[1]}>"
    if (stop := _next_place(state, closing, start)) < 0 or (last := _line_at(state, line, stop)) >= end:
        return False
    stop += len(closing)
    if (opening[1] or "").lower() not in ("", "pre") and start < _next_place(state, "```", start) < stop:
        return False
    if not silent:
        token = state.push("raw", (opening[1] or "").lower(), 0)
        token.content, token.info = state.src[start:stop], state.src[stop : state.eMarks[last]]
        state.line = last + 1
    return True


def _tags(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """A line of nothing but tags. One that begins with a box's tag also ends the paragraph before it."""
    start = position = state.bMarks[line] + state.tShift[line]
    tags = []
    while (tag := TAG.match(state.src, position, position + _LONGEST_TAG)) and _is_markup(tag, state.env):
        tags.append(tag)
        position = tag.end() + (state.src[tag.end() : tag.end() + 1] == " ")
    if not tags or (last := _line_at(state, line, position)) >= end:
        return False
    is_alone = not state.src[position : state.eMarks[last]].strip()
    if silent:
        return tags[0][2] in BLOCK_ELEMENTS or tags[0][2][0].isupper()
    if is_alone:
        state.push("tags", "", 0).content = state.src[start:position]
        state.line = last + 1
        if not tags[-1][1] and not tags[-1][4] and tags[-1][2] in state.env["closed"]:
            _indented(state, line, end)
    return is_alone


def _indented(state: StateBlock, opener: int, end: int) -> None:
    """Reads the lines that follow and are indented under the opener, as if they were not."""
    first = state.skipEmptyLines(state.line)
    if first < end and state.sCount[first] > state.sCount[opener]:
        outer, state.blkIndent = state.blkIndent, state.sCount[first]
        state.level += 1
        state.md.block.tokenize(state, first, end)
        state.level -= 1
        state.blkIndent = outer


def _admonition(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """MkDocs' `!!! note "Title"` and `=== "Tab"`."""
    if (found := _ADMONITION.fullmatch(_line(state, line))) and not silent:
        kind = "box" if found[1][0] == "=" else "blockquote"
        state.push(f"{kind}_open", "", 1)
        state.push("label", "", 0).content = found[3] or found[2].strip().capitalize()
        state.line = line + 1
        _indented(state, line, end)
        state.push(f"{kind}_close", "", -1)
    return found is not None


def _directive(state: StateBlock, line: int, _end: int, silent: bool) -> bool:
    """A line that opens or closes `:::note Title`, or `{% tab title="Go" %}`."""
    if (found := _DIRECTIVE.fullmatch(_line(state, line))) and not silent:
        if found[1]:
            kind = "" if found[1].endswith(("group", "tabs")) else found[1].capitalize()
            state.push("label", "", 0).content = _DIRECTIVE_OPTIONS.sub("", found[2]).strip(" []") or kind
        elif found[3]:
            state.push("tags", "", 0).content = f"<{found[3].capitalize()}{found[4]}/>"
        state.line = line + 1
    return found is not None


def _import(state: StateBlock, line: int, _end: int, silent: bool) -> bool:
    if silent or state.level or not (found := _IMPORT.match(state.src, state.bMarks[line] + state.tShift[line])):
        return False
    state.line = _line_at(state, line, found.end()) + 1
    return True


def _export(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """MDX's definition of a component or a value. It goes on while its lines are indented or close a bracket."""
    if silent or state.level or not _EXPORT.match(_line(state, line)):
        return False
    after = (n for n in range(line + 1, end) if not state.tShift[n] and _line(state, n)[:1] not in ")]}")
    state.line = next(after, end)
    return True


def _footnote(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """It is a paragraph. CommonMark would take one of a single word for the address of a link."""
    return _FOOTNOTE.match(_line(state, line)) is not None and (silent or paragraph(state, line, end, silent))


def _front_matter(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """At the top, or with a title or an address anywhere: a file that joins a site's pages may keep each one's."""
    fence = _line(state, line).rstrip()
    if silent or state.level or fence not in ("---", "+++") or not _KEY.match(_line(state, line + 1)):
        return False
    lines = range(line + 1, min(end, line + _FRONT_MATTER_LINES))
    if (last := next((n for n in lines if not state.tShift[n] and _line(state, n).rstrip() == fence), None)) is None:
        return False
    written = state.src[state.bMarks[line + 1] : state.bMarks[last]]
    try:
        values = json_yaml.load(written) if fence == "---" else tomllib.loads(written)
    except (LimitExceeded, ValueError):
        return False
    if not isinstance(values, dict) or (state.tokens and not values.keys() & _NAMES_A_PAGE):
        return False
    state.push("front_matter", "", 0).meta = {
        name.lower(): words for name, value in values.items() if (words := _words(value))
    }
    state.line = last + 1
    return True


def _words(value: Any) -> str:
    """A value of front matter, which may be a list such as `[noindex, nofollow]`."""
    if isinstance(value, list):
        return ", ".join(each for each in value if isinstance(each, str))
    return "true" if value is True else value if isinstance(value, str) and value != "null" else ""


_RULES = {
    **dict.fromkeys("<{", _raw_or_tags),
    **dict.fromkeys("!?=", _admonition),
    ":": _directive,
    "i": _import,
    "e": _export,
    "[": _footnote,
    **dict.fromkeys("-+", _front_matter),
}


def _inline_tag(state: StateInline, silent: bool) -> bool:
    start = state.pos
    if state.src[start] not in "<{":
        return False
    if closing := _RAW_ENDS.get(state.src[start : start + 4]) or _RAW_ENDS.get(state.src[start : start + 3]):
        tag, stop = None, state.src.find(closing, start, min(state.posMax, start + _LONGEST_TAG)) + 3
    else:
        tag = TAG.match(state.src, start, min(state.posMax, start + _LONGEST_TAG))
        stop = tag.end() if tag and _is_markup(tag, state.env) else 0
    if stop <= start + 2:
        return False
    if tag and not silent:
        token = state.push("tag", tag[2], 0)
        token.markup, token.content = tag[1], tag[3]
    state.pos = stop
    return True


class _Parser(MarkdownIt):
    """Addresses stay as they were written. None is ever rendered, so none is unsafe."""

    def normalizeLink(self, url: str) -> str:
        return url

    def normalizeLinkText(self, link: str) -> str:
        return link

    def validateLink(self, url: str) -> bool:
        return True


_PARSER = _Parser("commonmark", {"html": False, "maxNesting": MAX_NESTING + 10})
_PARSER.enable(["table", "strikethrough"]).disable(["html_block", "html_inline"]).use(deflist_plugin)
_PARSER.use(dollarmath_plugin, allow_labels=False, allow_space=False, allow_digits=False, allow_blank_lines=False)
_PARSER.block.ruler.before("table", "extension", _extension, {"alt": ["paragraph", "reference", "blockquote"]})
_PARSER.inline.ruler.after("autolink", "tag", _inline_tag)


class Parsed:
    """A text's blocks. Each one's words are parsed only when asked for, so that a long text takes little memory."""

    def __init__(self, source: str) -> None:
        self._env: dict[str, Any] = {"closed": set(_CLOSING_TAG.findall(source)), "places": {}}
        tokens: list[Token] = []
        _PARSER.block.parse(source, _PARSER, self._env, tokens)
        self.blocks: Iterator[Token] = iter(tokens)

    def inline(self, content: str) -> list[Token]:
        return _PARSER.inline.parse(content, _PARSER, self._env, [])
