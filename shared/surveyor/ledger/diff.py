"""Unified diffs of two versions of a page: first its text, then its links and other metadata. Pure."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable
from difflib import Match, SequenceMatcher
from itertools import filterfalse
from typing import NamedTuple

from surveyor.errors import UsageError
from surveyor.ledger.history import Content
from surveyor.ledger.versions import ChangeKind, Finding, Reading

Ignored = Callable[[str], bool]
"""Whether a change to this line is of no interest."""

_NO_FILE = "/dev/null"
_CONTEXT = 3
_LONGEST_GAP = 2000  # lines; difflib's time is quadratic, so a longer stretch with no anchor counts as all changed


class Difference(NamedTuple):
    finding: Finding  # without the edits that were ignored
    old: Reading | None
    new: Reading | None
    lines: list[str]


def difference(finding: Finding, content: Callable[[Reading], Content], ignored: Ignored | None) -> Difference:
    """What a finding shows: each of its edits in turn, or the whole of a text that came or went."""
    if text := finding.text:
        if finding.latest.has_text:
            return Difference(finding, None, text, diff_content(None, content(text), _NO_FILE, _label(text)))
        return Difference(finding, text, None, diff_content(content(text), None, _label(text), _NO_FILE))
    kept, lines = [], []
    for edit in finding.edits:
        labels = [_label(reading, marked=not edit.comparable) for reading in edit]
        if (own := diff_content(content(edit.old), content(edit.new), labels[0], labels[1], ignored)) or not ignored:
            kept.append(edit)
            lines += own
    finding = finding._replace(edits=kept)
    if finding.change and finding.change.change == ChangeKind.CHANGED and kept == finding.uncompared:
        finding = finding._replace(change=None)
    return Difference(finding, kept[0].old, kept[-1].new, lines) if kept else Difference(finding, None, None, [])


def _label(reading: Reading, marked: bool = False) -> str:
    mark = f" (other recipe: {reading.version.recipe})" if marked else ""
    return f"{reading.url}{mark}\t{reading.read_at}"


def ignoring(patterns: str | Iterable[str]) -> Ignored | None:
    """Whether any of a user's regular expressions is found in a line. None if there are none."""
    compiled = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        try:
            compiled.append(re.compile(pattern))
        except (re.error, OverflowError, RecursionError) as error:
            raise UsageError(f"--ignore: {pattern[:200]!r} is not a regular expression: {error}") from None
        if not pattern:
            raise UsageError("--ignore: an empty pattern would hide every edit")
    return (lambda line: any(each.search(line) for each in compiled)) if compiled else None


def diff_content(
    old: Content | None, new: Content | None, old_label: str, new_label: str, ignored: Ignored | None = None
) -> list[str]:
    """A label is a name, and optionally a tab and a time. Metadata is compared only if both versions have it."""
    lines = list(unified(_lines(old), _lines(new), old_label, new_label, ignored))
    if old and new and old.meta is not None and new.meta is not None and old.meta != new.meta:
        labels = [
            f"{name} (metadata){tab}{time}" for name, tab, time in (x.partition("\t") for x in (old_label, new_label))
        ]
        lines += unified(_metadata_lines(old, ignored), _metadata_lines(new, ignored), labels[0], labels[1], ignored)
    return lines


def _lines(content: Content | None) -> list[str]:
    return content.text.removesuffix("\n").split("\n") if content else []


def _metadata_lines(content: Content, ignored: Ignored | None) -> list[str]:
    """A title, an anchor or a link is left out if its words stand only in ignored lines of the text."""
    meta, text = content.metadata, _lines(content) if ignored else []
    hidden = "\n".join(filter(ignored, text))
    shown = "\n".join(filterfalse(ignored, text)) if hidden else ""
    fields = {"lang": meta.lang, "canonical": meta.canonical, "base": meta.base, "license": meta.license}
    lines = [
        *((f"title: {title}", title) for title in [meta.title] if title is not None),
        *((f"{name}: {value}", "") for name, value in fields.items() if value is not None),
        *((f"anchor: #{section.anchor}", section.title) for section in meta.sections if section.anchor),
        *((f"link: [{link.text}]({link.href})", link.text) for link in meta.links),
    ]
    return [line.replace("\n", " ") for line, words in lines if words not in hidden or words in shown]


def unified(
    old: list[str], new: list[str], old_label: str, new_label: str, ignored: Ignored | None = None
) -> list[str]:
    """The lines of a unified diff, without line ends. A hunk that changes only ignored and empty lines is left out."""
    lines: list[str] = []
    for hunk in _AnchoredMatcher(old, new).get_grouped_opcodes(_CONTEXT) if old != new else ():
        body: list[str] = []
        for kind, old_start, old_end, new_start, new_end in hunk:
            body += ((" " if kind == "equal" else "-") + line for line in old[old_start:old_end])
            if kind != "equal":
                body += ("+" + line for line in new[new_start:new_end])
        if not ignored or not all(line[0] == " " or len(line) == 1 or ignored(line[1:]) for line in body):
            lines += [f"@@ -{_span(hunk[0][1], hunk[-1][2])} +{_span(hunk[0][3], hunk[-1][4])} @@", *body]
    return [f"--- {old_label}", f"+++ {new_label}", *lines] if lines else []


def _span(start: int, end: int) -> str:
    return f"{start + 1}" if end - start == 1 else f"{start + (end > start)},{end - start}"


class _AnchoredMatcher(SequenceMatcher[str]):
    """Patience diff: lines that occur once in each text are matched first, and difflib only fills the gaps."""

    def __init__(self, old: list[str], new: list[str]) -> None:
        super().__init__()
        self._old, self._new = old, new

    def get_matching_blocks(self) -> list[Match]:
        old, new = self._old, self._new
        blocks: list[Match] = []
        a = b = 0
        for next_a, next_b in [*_anchors(old, new), (len(old), len(new))]:
            found = [Match(a + gap.a, b + gap.b, gap.size) for gap in _gap_matches(old[a:next_a], new[b:next_b])]
            for block in (*found, Match(next_a, next_b, int(next_a < len(old)))):
                if blocks and (blocks[-1].a + blocks[-1].size, blocks[-1].b + blocks[-1].size) == block[:2]:
                    blocks[-1] = blocks[-1]._replace(size=blocks[-1].size + block.size)
                elif block.size:
                    blocks.append(block)
            a, b = next_a + 1, next_b + 1
        return [*blocks, Match(len(old), len(new), 0)]


def _anchors(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The longest run, in both texts' order, of lines that occur exactly once in each."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: b for b, line in enumerate(new) if in_new[line] == 1 == in_old[line]}
    ends: list[int] = []  # the least place in `new` at which a run of each length can end
    before: dict[int, int | None] = {}
    for b in (places[line] for line in old if line in places):
        length = bisect_left(ends, b)
        before[b] = ends[length - 1] if length else None
        ends[length : length + 1] = [b]
    in_order = {line: a for a, line in enumerate(old) if line in places}
    run, last = [], ends[-1] if ends else None
    while last is not None:
        run.append((in_order[new[last]], last))
        last = before[last]
    return run[::-1]


def _gap_matches(old: list[str], new: list[str]) -> list[Match]:
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    inner_old, inner_new = old[head : len(old) - tail], new[head : len(new) - tail]
    inner = []
    if inner_old and inner_new and max(len(inner_old), len(inner_new)) <= _LONGEST_GAP:
        inner = SequenceMatcher(None, inner_old, inner_new).get_matching_blocks()
    shifted = (Match(head + block.a, head + block.b, block.size) for block in inner)
    return [Match(0, 0, head), *shifted, Match(len(old) - tail, len(new) - tail, tail)]


def _common_start(old: list[str], new: list[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
