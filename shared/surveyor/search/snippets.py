"""Finding a query's terms in a text, and showing the line that best explains a hit."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count
from typing import NamedTuple

from surveyor.extract import markdown
from surveyor.search.query import Term
from surveyor.search.words import located_words, stems, words_of

_LENGTH = 220
_LEAD = 50

_FENCE = re.compile(r"[ >:]*(?:[-*] |\d+\. )?(`{3,}|~{3,})[^`]*$")
_LINE_MARKS = re.compile(r"^(?:\s*(?:#{1,6}|[-*:>]|\d+\.)(?:\s+|$))+")
_RULE = re.compile(r"[-|: ]{3,}$")
_CELL_BAR = re.compile(r"(?:^| )\|(?: \|)*(?= |$)")


class Piece(NamedTuple):
    text: str
    matched: bool


class Finder:
    """Finds terms among words, in every form that the index takes for the same word and in no other."""

    def __init__(self, terms: Sequence[Term]) -> None:
        self._stems = stems({word for term in terms for words in term.spellings for word in words})
        self._tried, self._count = set(self._stems), len(terms)
        self._by_first_stem: dict[str, list[tuple[int, list[str]]]] = defaultdict(list)
        for number, term in enumerate(terms):
            for spelling in dict.fromkeys(tuple(map(self._stems.__getitem__, words)) for words in term.spellings):
                self._by_first_stem[spelling[0]].append((number, list(spelling[1:])))

    def learn(self, vocabulary: set[str]) -> None:
        """Every word that will be looked through has to be given here first."""
        wanted = set(self._stems.values())
        # Stemming changes the last two letters of a stem at most: `possibility` gives `possibl`, and `hoping` `hope`.
        leads = tuple({stem[: max(len(stem) - 2, 2)] for stem in wanted})
        forms = {word for word in vocabulary - self._tried if word.startswith(leads)}
        self._stems |= {word: stem for word, stem in stems(forms).items() if stem in wanted}
        self._tried |= vocabulary

    def places(self, words: Sequence[str]) -> list[list[range]]:
        """For each term, the runs of `words` that match it, in order."""
        found: list[list[range]] = [[] for _ in range(self._count)]
        known = self._stems
        for start in compress(count(), map(known.__contains__, words)):
            for number, rest in self._by_first_stem.get(known[words[start]], ()):
                end = start + 1 + len(rest)
                if not rest or list(map(known.get, words[start + 1 : end])) == rest:
                    found[number].append(range(start, end))
        return found

    def spans(self, text: str) -> list[tuple[int, int, int]]:
        """The start, end and term number of each match, in order."""
        located = list(located_words(text))
        places = self.places([word for word, _, _ in located])
        return sorted(
            (located[run[0]][1], located[run[-1]][2], term) for term, runs in enumerate(places) for run in runs
        )

    def marked(self, text: str) -> list[Piece]:
        """The whole text, in pieces."""
        return list(_pieces(text, self.spans(text)))

    def snippet(self, text: str) -> list[Piece]:
        """The line of a plain text that has the most different terms."""
        spans = self.spans(text)

        def terms_near(first: int) -> tuple[int, int]:
            """How many different terms follow within the line, and how soon."""
            start = spans[first][0]
            ends = {term: end for _, end, term in reversed(spans[first : first + 20]) if end <= start + _LENGTH - _LEAD}
            return len(ends), (start - max(ends.values(), default=start)) // _LEAD

        focus = spans[max(range(len(spans)), key=terms_near)][0] if spans else 0
        start = _line_start(text, focus)
        end = len(text)
        if end > start + _LENGTH:
            space = text.rfind(" ", start + _LENGTH - _LEAD // 2, start + _LENGTH)
            end = space if space > 0 else start + _LENGTH
        inside = [(low - start, min(high, end) - start, term) for low, high, term in spans if start <= low < end]
        dots = [Piece("…", False)]
        return dots * (start > 0) + list(_pieces(text[start:end], inside)) + dots * (end < len(text))


def finder_for(terms: Sequence[Term], texts: Iterable[str]) -> Finder:
    finder = Finder([term._replace(spellings=term.spellings + term.loosely.spellings) for term in terms])
    finder.learn({word for text in texts for word in words_of(text)})
    return finder


def _pieces(text: str, spans: Iterable[tuple[int, int, int]]) -> Iterator[Piece]:
    done = 0
    for start, end, _ in spans:
        if start > done:
            yield Piece(text[done:start], False)
        if end > done:
            yield Piece(text[max(start, done) : end], True)
            done = end
    if done < len(text):
        yield Piece(text[done:], False)


def _line_start(text: str, focus: int) -> int:
    """A little before `focus`: at the start of its sentence if that is near, or else of a word."""
    if focus <= _LEAD:
        return 0
    if (stop := text.rfind(". ", focus - _LEAD, focus)) >= 0:
        return stop + 2
    return text.find(" ", focus - _LEAD, focus) + 1 or focus - _LEAD


def plain(text: str, *, in_code: bool = False) -> str:
    """One line without Markdown's marks. `in_code` says that the text starts inside a code block."""
    lines, fence = [], "```" if in_code else ""
    for line in text.split("\n"):
        if (found := _FENCE.match(line)) and found[1].startswith(fence):
            fence = "" if fence else found[1]
        elif fence:
            lines.append(line)
        elif not _RULE.match(line):
            line = _LINE_MARKS.sub("", line).strip()
            if line.startswith("|"):
                line = _CELL_BAR.sub(" ·", line).strip(" ·").replace("\\|", "|")
            lines.append(markdown.plain(line))
    return " ".join(" ".join(lines).split())


def starts_in_code(part: str) -> bool:
    """Whether a later part of a long section seems to begin inside a code block: its first fence closes one."""
    lines = part.split("\n")
    first = next((number for number, line in enumerate(lines) if _FENCE.match(line)), None)
    return (
        first is not None
        and lines[first].endswith(("```", "~~~"))
        and not "".join(lines[first + 1 : first + 2]).strip()
    )
