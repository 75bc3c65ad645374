"""Spells the recipe's Markdown. Strings in, strings out.

A paragraph is first gathered as a *run*: the page's words, with the recipe's own marks and code spans set between NULs.
The parser leaves no NUL in a page, so `paragraphs` can escape the words and leave the marks alone.

The only Unicode table that a result depends on is Python's list of spaces, which a test pins. `isprintable` only
picks a quicker way to the same string: a printable string has no space but U+0020, and nothing to remove.
"""

import re

BREAK = "\0\n\0"  # a <br> in a run

_INVISIBLE = re.compile("[\x01-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\xad\u200b\u2060\ufeff]")
_CONTROLS = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f]")
# Chinese and Japanese have no spaces, so a newline in the HTML between two of their characters is none.
_CJK = "[\u2e80-\u2fdf\u3001-\u312f\u31f0-\u9fff\uf900-\ufaff\uff01-\uff9f\U00020000-\U0003ffff]"
_WRAP_IN_CJK = re.compile(f"\n(?<={_CJK}\n)[ \t\n]*+(?={_CJK})")
_BACKTICKS = re.compile("`+")
_BLANK_LINES = re.compile("\n\n+")
_ONE_TERM = re.compile(r"[-+\u2212]?[^\0 -/:-@\[-`{-~]+")
_HEADING = re.compile("#{1,6} ")
_CLOSING_HASHES = re.compile("(?<![^ ])#+$")
_CODE_OR_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])|(``+) (.+?) \2|`([^`]+)`")

# What CommonMark, or its table, strikethrough and definition list extensions, would take for syntax.
_BLOCK_STARTS = frozenset("#~-=>+*_:|[0123456789")
_BLOCK_SYNTAX = re.compile(
    r"""#{1,6}(?: |$)|>|[-+*:~](?: |$)|~~~|=+$|[|: ]*+-[-|: ]*+$|[*_][*_ ]{2,}$|\[[^\]]+\]: ?[^ ]*(?: ["'(].*)?$"""
    r"|[0-9]{1,9}(?=(?P<number>)[.)](?: |$))"
)
_ESCAPED_START = re.compile(r"([0-9]*)\\(?=[-#>+:=|.)]|[*~](?: |$))")
# These two start with a set of characters, and only then look behind to see which they found, because that is quick.
_MAYBE_SYNTAX = re.compile(r"[*_<&\]\\`~](?:(?<=[\\`])|(?<![A-Za-z0-9]_)(?! |(?<=\])(?:[,.;:]|$)))")
_INLINE_SYNTAX = re.compile(
    r"[\\&\]<](?:(?<=\\)(?=[\0\n!-/:-@\[-`{-~])|(?<=&)(?=#?[A-Za-z0-9]{1,32};)|(?<=\])(?=\()"
    r"|(?<=<)(?:(?=[A-Za-z/!][^<>]*+>|[^ <>@]++@[^ <>]++>|!--|\?)|(?<![^\n]<)(?=[A-Za-z/!])))"
)
_DELIMITER_RUNS = {"*": re.compile(r"\*+"), "_": re.compile("_+"), "~": re.compile("~~+")}
_PUNCTUATION = frozenset("\0!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~")


def squeeze(text: str) -> str:
    """The text on one line, with single spaces and nothing invisible."""
    if "\n" in text:
        if not text.isascii():
            text = _WRAP_IN_CJK.sub("", text)
        # Most runs of spaces are the indents of lines, and stripping lines is quicker than splitting words.
        text = " ".join(map(str.strip, text.split("\n"))).strip() if "\n " in text else text.replace("\n", " ")
    while "  " in text:
        text = text.replace("  ", " ")
    if text.isprintable():
        return text.strip()
    text = " ".join(text.split())
    return text if text.isprintable() else " ".join(_INVISIBLE.sub("", text).split())


def paragraphs(run: str) -> list[str]:
    """A run as paragraphs: one BREAK ends a line, and two end a paragraph."""
    if "\0" in run:
        parts = run.split("\0")
        words = parts[::2]
        if ("" in words and "`\0\0`" in run) or "\n" in parts[1::2] or _may_have_syntax("\0".join(words)):
            return _escaped_paragraphs(parts)
        run = "".join(parts)
    elif _may_have_syntax(run):
        return _escaped_paragraphs([run])
    text = run.strip()
    if "\n" in text or "  " in text or not text.isprintable():
        text = squeeze(text)
    if not text:
        return []
    return [_escape_start(text) if text[0] in _BLOCK_STARTS else text]


def _may_have_syntax(text: str) -> bool:
    """Most text has none of these characters, and eight plain searches are quicker than one by a pattern."""
    if (
        "_" in text
        or "*" in text
        or "<" in text
        or "]" in text
        or "&" in text
        or "`" in text
        or "~" in text
        or "\\" in text
    ):
        return _MAYBE_SYNTAX.search(text) is not None
    return False


def _escaped_paragraphs(parts: list[str]) -> list[str]:
    """`parts` are words and marks in turn. While the words are escaped, one NUL holds the place of each mark."""
    lines = [[parts[0]]]  # each is the words before, between and after its marks
    marks: list[str] = []
    for mark, words in zip(parts[1::2], parts[2::2], strict=True):
        if mark == "\n":
            lines.append([words])
        else:
            line = lines[-1]
            if mark[0] == "`" and len(line) > 1 and not line[-1] and marks[-1][-1] == "`":
                line[-1] = " "  # two code spans that touch would be read as one
            line.append(words)
            marks.append(mark)
    text = "\n".join(map(_squeeze_around_marks, map("\0".join, lines))).strip("\n")
    text = "\n\n".join(map(_escape_inline, _BLANK_LINES.split(text))) if "\n" in text else _escape_inline(text)
    text = "\n".join([_escape_start(line) if line[:1] in _BLOCK_STARTS else line for line in text.split("\n")])
    if marks:
        pieces = [""] * (2 * len(marks) + 1)
        pieces[::2], pieces[1::2] = text.split("\0"), marks
        text = "".join(pieces)
    return text.split("\n\n") if text else []


def _squeeze_around_marks(line: str) -> str:
    """`squeeze`, spared its slowest way when the NULs are all that is unprintable."""
    line = " ".join((line if line.isascii() else _WRAP_IN_CJK.sub("", line)).split())
    return line if line.replace("\0", " ").isprintable() else squeeze(line)


def _escape_start(line: str) -> str:
    """Keeps a line of prose from starting a heading, a list, a quote or any other block."""
    if (found := _BLOCK_SYNTAX.match(line)) is None:
        return line
    at = max(found.start("number"), 0)
    return f"{line[:at]}\\{line[at:]}"


def _escape_inline(text: str) -> str:
    """Puts a backslash before each character of a paragraph that a parser would take for syntax."""
    if not _MAYBE_SYNTAX.search(text):
        return text
    places = [found.start() for found in _INLINE_SYNTAX.finditer(text)]
    if "`" in text and ("\0" in text or text.count("`") > 1):
        places += [at for at, character in enumerate(text) if character == "`"]
    for delimiter in _DELIMITER_RUNS:
        if delimiter in text and text.count(delimiter) > 1:
            places += _paired_delimiters(text, delimiter)
    if not places:
        return text
    places.sort()
    return "\\".join([text[start:end] for start, end in zip([0, *places], [*places, len(text)], strict=True)])


def _paired_delimiters(text: str, delimiter: str) -> list[int]:
    """The places of a paragraph's `*`, `_` or `~~`, if one could open emphasis and a later one close it.

    These are CommonMark's flanking rules. Any character outside ASCII may be punctuation or a letter.
    """
    places: list[int] = []
    opened = paired = False
    for found in _DELIMITER_RUNS[delimiter].finditer(text):
        start, end = found.span()
        before, after = text[start - 1 : start] or " ", text[end : end + 1] or " "
        word_before, word_after = (side.isascii() and side.isalnum() for side in (before, after))
        opens = after not in " \n" and not (word_before and (delimiter == "_" or after in _PUNCTUATION))
        closes = before not in " \n" and not (word_after and (delimiter == "_" or before in _PUNCTUATION))
        paired = paired or (opened and closes)
        opened = opened or opens
        if opens or closes:
            places += range(start, end)
    return places if paired else []


def starts_block(block: str) -> bool:
    """Whether it is a heading, list, quote, table or fence, rather than a paragraph."""
    return not block[:1].isalpha() and (block.startswith(("```", "| ")) or _BLOCK_SYNTAX.match(block) is not None)


def mid_line(block: str) -> str:
    """A paragraph that is to follow a heading's mark or fill a cell, less the escape that only a line's start needs."""
    found = _ESCAPED_START.match(block) if "\\" in block else None
    return found[1] + block[found.end() :] if found else block


def heading(mark: str, block: str) -> str:
    text = " ".join(map(mid_line, block.split("\n"))) if "\n" in block else mid_line(block)
    return mark + (_CLOSING_HASHES.sub(r"\\\g<0>", text) if text[-1] == "#" else text)


def plain(line: str) -> str:
    """A line's words, without backticks and escapes."""
    if "`" not in line and "\\" not in line:
        return line
    return _CODE_OR_ESCAPE.sub(lambda found: found[found.lastindex or 0], line)


def verbatim(text: str) -> str:
    """One line of text, as a part of a run that is never escaped."""
    return text and f"\0{text}\0"


def inline_code(code: str) -> str:
    """`code` is already on one line."""
    if "`" in code:
        ticks = _fence(code, 1)
        return f"{ticks} {code} {ticks}"
    return code and f"`{code}`"


def code_in_run(raw: str) -> str:
    return _spaced_like(raw, verbatim(inline_code(squeeze(raw))))


def script(mark: str, raw: str) -> str:
    """A superscript or subscript: `2^256`, `x_(i+1)`. Ordinals, signs and bracketed notes need no mark."""
    text = squeeze(raw.replace(BREAK, " "))
    if text in ("", "st", "nd", "rd", "th", "®", "™", "*", "†", "‡") or text[0] == "[":
        return _spaced_like(raw, text)
    return _spaced_like(raw, mark + text if _ONE_TERM.fullmatch(text) else f"{mark}({text})")


def footnote(raw: str) -> str:
    text = squeeze(raw.replace(BREAK, " ")).strip("[]")
    return _spaced_like(raw, text and f"[{text}]")


def struck(raw: str) -> str:
    text = squeeze(raw.replace(BREAK, " "))
    return _spaced_like(raw, text and f"\0~~\0{text}\0~~\0")


def _spaced_like(raw: str, text: str) -> str:
    """The text, with a space on each side on which `raw` has one."""
    return (" " if raw[:1].isspace() else "") + text + (" " if raw[-1:].isspace() else "")


def fenced(code: str, language: str) -> str:
    """A code block, or "" if there is no code. Only the last line's ending is dropped."""
    if not code.replace("\n", " ").replace("\t", " ").isprintable():
        code = _CONTROLS.sub("", code.replace("\r\n", "\n").replace("\r", "\n"))
    if not code.strip(" \t\n\xa0"):
        return ""
    lines, _, last = code.rpartition("\n")
    fence = _fence(code, 3) if "`" in code and "```" in code else "```"
    return f"{fence}{language}\n{code if last.strip(' ') else lines}\n{fence}"


def _fence(code: str, shortest: int) -> str:
    return "`" * max(shortest, max(map(len, _BACKTICKS.findall(code))) + 1)


def is_fenced(block: str) -> bool:
    return block.startswith("```") and block.endswith("\n" + block[: len(block) - len(block.lstrip("`"))])


def is_heading(block: str) -> bool:
    return block[0] == "#" and _HEADING.match(block) is not None


def hang(marker: str, text: str) -> str:
    """The text after a list or definition marker, with its later lines indented to match."""
    if "\n" not in text:
        return marker + text
    indented = "\n" + " " * len(marker)
    text = text.replace("\n", indented)
    while indented + "\n" in text:  # a blank line gets no indent
        text = text.replace(indented + "\n", "\n\n")
    return marker + text


def quote(text: str) -> str:
    return "\n".join(["> " + line if line else ">" for line in text.split("\n")])
