"""The recipe for Markdown. It spells a page as the HTML recipe would, so that all texts are alike to their readers."""

import html
import re
from collections.abc import Iterator
from urllib.parse import unquote

from markdown_it.token import Token

from surveyor.extract import document, markdown
from surveyor.extract.decode import parse
from surveyor.extract.document import Block, joined, prose
from surveyor.extract.markdown_syntax import BLOCK_ELEMENTS, TAG, Parsed, attributes
from surveyor.extract.result import RECIPES, Extraction, Format, LimitExceeded, Reason, longest_text
from surveyor.extract.soft_errors import LONGEST_SOFT_ERROR, soft_error
from surveyor.extract.stock_lines import stock_lines

_INLINE_SYNTAX = re.compile(r"[\\`*_\[<&~$\n]")
# `{#id}` or `{: #id }`, MDX's `[#id]` and `{/* id */}`, and docsify's `:id=`.
_OWN_ANCHOR = re.compile(r"(?:\\?\{:? ?#([^\s}\\]++)[^{}]*+\}|\[#([\w-]++)\]|\{/\* ?#?([\w-]++) ?\*/\}| :id=(\S++))$")
_PERMALINK_SIGNS = " \u200b#¶§🔗"
_PERMALINK = re.compile(rf"\[[{_PERMALINK_SIGNS}]{{0,3}}\]\(#([^\s)]{{1,300}}+)")
_BADGE = re.compile(r"<[A-Z][^<>]*+(?<=/)>")
_CALLOUT = re.compile(r"\[!([A-Za-z]++)\]|[!?]>(?= )")  # GitHub's and docsify's
_LANGUAGE = re.compile(r"[{. ]*+([\w+#-]*+)")
_NO_LANGUAGE = ("text", "txt", "plain", "plaintext", "none")
_BARE_ADDRESS = re.compile(r"https?://[^\s<>()\"']{1,2000}\.(?:mdx?|txt)(?![\w/])")
_ROW, _CELL = re.compile(r"<tr\b[^>]*+>", re.I), re.compile(r"<t[dh]\b[^>]*+>", re.I)
_LINE_BREAK = re.compile(r"<br ?/?>", re.I)
_CODE_ELEMENTS = ("code", "tt", "samp")
_CALLOUTS = frozenset({"Note", "Tip", "Info", "Warning", "Caution", "Danger", "Important"})
# The attributes of a component that a reader would see.
_WORDS = ("title", "label", "caption", "description", "summary")
_NAMES = ("name", "path", "query", "body", "header")
_FLAGS = ("required", "deprecated")


def read_markdown(body: bytes, content_type: str | None) -> Extraction:
    """Raises LimitExceeded."""
    page = Converter(document.decoded(body, content_type))
    blocks = _without_stock_lines(page.blocks())
    if len(text := joined(blocks)) > longest_text(len(body)):
        raise LimitExceeded(Reason.TOO_COMPLEX)
    reason = None if text else Reason.EMPTY
    if len(text) <= LONGEST_SOFT_ERROR and soft_error(parse(b"", None), text).reason == Reason.SOFT_404:
        reason = Reason.SOFT_404
    declared = {name: page.front_matter.get(name) for name in ("title", "lang", "license")}
    return Extraction(
        text=None if reason else text + "\n",
        reason=reason,
        links=page.followed,
        base=None,
        refresh=None,
        directives=page.directives,
        metadata=None if reason else document.metadata(blocks, page.links, **declared),
        recipe=RECIPES[Format.MARKDOWN],
    )


def _without_stock_lines(blocks: list[Block]) -> list[Block]:
    """As in HTML, a line that says when or from what the page was built would make a change of every build."""
    stock = stock_lines([block.text.removeprefix("> ") for block in blocks], 0, len(blocks))
    return [block for at, block in enumerate(blocks) if at not in stock or "\n" in block.text]


class Converter:
    """Turns one Markdown text into the recipe's blocks, and notes its links and what it asks of crawlers.

    Its headings are set `below` this many levels.
    """

    def __init__(self, source: str, below: int = 0) -> None:
        self._parsed, self._below = Parsed(document.cleaned(source)), below
        self.links: list[tuple[str, str]] = []  # each href with its words
        self.followed: list[str] = []
        self.directives: list[tuple[str, str]] = []
        self.front_matter: dict[str, str] = {}
        self._begun = False

    def blocks(self) -> list[Block]:
        """Up to the end of the block that is open."""
        found: list[Block] = []
        titled = None  # where front matter put a title, which a heading of the page's own replaces
        for token in self._within():
            new = self._block(token)
            if titled is not None and new:
                if new[0].level == 1:
                    found[titled] = new.pop(0)
                titled = None
            if token.type == "front_matter" and new and new[0].level:
                titled = len(found)
            found += new
        return found

    def _within(self) -> Iterator[Token]:
        for token in self._parsed.blocks:
            if token.nesting < 0:
                return
            yield token

    def _block(self, token: Token) -> list[Block]:
        is_first, self._begun = not self._begun, True
        match token.type:
            case "paragraph_open":
                return self._paragraph(self._content())
            case "heading_open":
                return self._heading(int(token.tag[1]), self._content())
            case "fence" | "code_block":
                return _code(token.content, token.info)
            case "bullet_list_open" | "ordered_list_open":
                return self._list(token)
            case "blockquote_open":
                return _block(markdown.quote(text) if (text := joined(self.blocks())) else "")
            case "table_open":
                return _table([self._cells() for _ in self._within() for _ in self._within()])
            case "dl_open":
                return self._definitions()
            case "box_open":
                return self.blocks()
            case "math_block":
                return _block(f"$${markdown.squeeze(token.content)}$$")
            case "tags" | "label":
                return prose(self._run(token.content))
            case "raw":
                return self._raw(token) + self._paragraph(token.info.strip())
            case "front_matter":
                return self._front_matter(token.meta, is_first)
        return []

    def _content(self) -> str:
        return "".join([token.content for token in self._within()])

    def _cells(self) -> list[str]:
        return [self._run(self._content()) for _ in self._within()]

    def _paragraph(self, content: str) -> list[Block]:
        if callout := _CALLOUT.match(content):
            return prose((callout[1] or "").capitalize()) + prose(self._run(content[callout.end() :]))
        return prose(self._run(content))

    def _heading(self, level: int, content: str) -> list[Block]:
        anchor, content = None, re.sub(r"(?<!-- )\{docsify-ignore(?:-all)?\}", "", content).rstrip()
        if own := _OWN_ANCHOR.search(content, max(len(content) - 300, 0)):
            content, anchor = content[: own.start()], own[own.lastindex or 0]
        elif permalink := _PERMALINK.search(content):
            anchor = unquote(permalink[1])
        if "<" in content:
            marks = (attributes(tag[3]) for tag in TAG.finditer(content))
            anchor = anchor or next(filter(None, (each.get("id") or each.get("name") for each in marks)), None)
            if not anchor and _BADGE.search(content):  # its words are no part of the site's anchor
                bare = document.heading(1, self._run(_BADGE.sub("", content)))
                anchor = document.slug(document.title_of(bare[0])) if bare else None
        return document.heading(min(level + self._below, 6), self._run(content), anchor)

    def _list(self, opening: Token) -> list[Block]:
        texts = [text for _ in self._within() if (text := _item(self.blocks()))]
        first = int(opening.attrs.get("start", 1))
        markers = (f"{first + n}. " if opening.tag == "ol" else "- " for n in range(len(texts)))
        gap = "\n\n" if any("\n\n" in text for text in texts) else "\n"
        return _block(gap.join(map(markdown.hang, markers, texts)))

    def _definitions(self) -> list[Block]:
        found: list[Block] = []
        for token in self._within():
            if token.type == "dt_open":
                found += prose(self._run(self._content()))
            elif text := joined(self.blocks()):
                found.append(Block(f"{found.pop().text}\n{markdown.hang(': ', text)}" if found else text))
        return found

    def _raw(self, token: Token) -> list[Block]:
        if token.tag == "pre":
            return _code(html.unescape(TAG.sub("", _LINE_BREAK.sub("\n", token.content))).removeprefix("\n"), "")
        if token.tag.startswith("h"):
            return self._heading(int(token.tag[1]), token.content)
        if token.tag != "table":
            return []
        caption, *rows = _ROW.split(token.content)
        return prose(self._run(caption)) + _table([[*map(self._run, _CELL.split(row)[1:])] for row in rows])

    def _front_matter(self, values: dict[str, str], is_first: bool) -> list[Block]:
        """Only what a reader would be shown. Dates and build settings would make the text change with each build."""
        if is_first:
            self.front_matter = values
            self.directives += [("robots", values["robots"])] if "robots" in values else []
            self.directives += [("robots", "noindex")] if values.get("noindex") == "true" else []
        shown = (values.get(name, "") for name in ("subtitle", "description", "summary"))
        title = document.heading(1 + self._below, document.cleaned(values.get("title", "")))
        return title + [block for words in shown for block in prose(self._run(document.cleaned(words)))]

    def _run(self, content: str) -> str:
        """The words of a paragraph, heading or cell, as a run of `markdown.py`."""
        if "://" in content and "](" not in content:
            self.followed += _BARE_ADDRESS.findall(content)
        if not _INLINE_SYNTAX.search(content):
            return content
        parts: list[str] = []
        opened: list[tuple[str, int, str]] = []  # each element, where its words begin, and its href or its mark
        for token in self._parsed.inline(content):
            if token.type in ("text", "text_special"):
                parts.append(token.content)
            elif token.type == "tag":
                self._tag(token, parts, opened)
            elif token.nesting > 0:
                opened.append((token.tag, len(parts), str(token.attrs.get("href", token.markup))))
                self.followed += [opened[-1][2]] if token.tag == "a" else []
            elif token.nesting < 0:
                self._close(token.tag, parts, opened)
            else:
                parts.append(_leaf(token))
        return "".join(parts)

    def _tag(self, token: Token, parts: list[str], opened: list[tuple[str, int, str]]) -> None:
        name, values = token.tag, attributes(token.content)
        if token.markup:
            self._close(name, parts, opened)
        elif name == "meta" and "name" in values:
            self.directives.append((values["name"].lower(), values.get("content", "")))
        elif name[0].isupper():
            parts.append(_component(name, values))
        if not token.markup and name in ("a", *_CODE_ELEMENTS):
            opened.append((name, len(parts), values.get("href", "")))
        if (href := values.get("href")) and name != "link" and "nofollow" not in values.get("rel", "").lower():
            self.followed.append(html.unescape(href))
        if name == "br" or name in BLOCK_ELEMENTS:
            parts.append(markdown.BREAK * (1 if name == "br" else 2))

    def _close(self, name: str, parts: list[str], opened: list[tuple[str, int, str]]) -> None:
        if not opened or opened[-1][0] != name:
            return
        _, start, detail = opened.pop()
        run = "".join(parts[start:])
        words = run.replace("\0`", "").replace("`\0", "").replace("\0", "")
        if name == "a" and not words.strip(_PERMALINK_SIGNS):
            run = ""
        elif name == "a":
            self.links.append((detail, words))
        elif name == "s":
            run = run if "\0" in run else markdown.struck(run)
        elif name in _CODE_ELEMENTS:
            run = markdown.code_in_run(words)
        elif detail == "__" and words.isascii() and words.isidentifier() and words.islower():
            run = f"__{run}__"  # a name such as `__init__` that its author did not escape
        parts[start:] = [run]


def _leaf(token: Token) -> str:
    match token.type:
        case "code_inline":
            return markdown.code_in_run(token.content)
        case "math_inline":
            return markdown.verbatim(f"${markdown.squeeze(token.content)}$")
        case "hardbreak":
            return markdown.BREAK
    return " " if token.type == "softbreak" else ""


def _component(name: str, values: dict[str, str]) -> str:
    """What an MDX component shows of its attributes, such as a tab's title or a parameter's name and type."""
    words = [markdown.code_in_run(values[key]) for key in _NAMES if values.get(key)]
    words += [values[key] for key in _WORDS if values.get(key)]
    words += filter(None, [values.get("text") or values.get("type")])  # beside a text, a type is only its colour
    words += [key for key in _FLAGS if values.get(key) in ("", "true")]
    words += [f"default {markdown.code_in_run(values['default'])}"] if values.get("default") else []
    shown = ", ".join(words) or (name if name in _CALLOUTS else "")
    return shown and shown + markdown.BREAK * 2


def _block(text: str) -> list[Block]:
    return [Block(text)] if text else []


def _code(code: str, info: str) -> list[Block]:
    language = found[1].lower() if (found := _LANGUAGE.match(info)) else ""
    return _block(markdown.fenced(code, "" if language in _NO_LANGUAGE else language))


def _item(blocks: list[Block]) -> str:
    """A list follows its item's words with no blank line."""
    if len(blocks) == 2 and blocks[1].text.startswith(("- ", "1. ")) and not markdown.starts_block(blocks[0].text):
        return f"{blocks[0].text}\n{blocks[1].text}"
    return joined(blocks)


def _table(runs: list[list[str]]) -> list[Block]:
    rows = [[document.one_line(run).replace("|", "\\|") for run in row] for row in runs]
    if not (rows := [row for row in rows if any(row)]):
        return []
    width = max(map(len, rows))
    if width * len(rows) > longest_text(0):
        raise LimitExceeded(Reason.TOO_COMPLEX)
    rows.insert(1, ["---"] * width)
    return [Block("\n".join(f"| {' | '.join(row + [''] * (width - len(row)))} |" for row in rows))]
