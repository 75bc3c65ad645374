"""How well a passage, a title or a page's opening answers a query. Pure.

Scores are in units of the query's total rarity, so a passage of ordinary length that has every term once scores 1.
"""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from surveyor.search.matching import ALIKE, Matches
from surveyor.search.names import DEFINITION, TypedName, fit
from surveyor.search.passages import Passage, halves, keywords
from surveyor.search.query import Role
from surveyor.search.snippets import Finder
from surveyor.search.words import unnumbered, words_of

_K1, _B, _USUAL_WORDS = 1.2, 0.15, 110  # BM25's parameters, and a passage's usual length
_IN_HEADING, _IN_PATH = 0.8, 0.7  # a term there counts as this many more occurrences
_FIRST, _FIRST_WORDS = 0.45, 25  # the terms are among a section's first words, which say what it is about
_PAIRS = 0.35  # neighbours in the query are near each other in the passage
_PHRASE = 0.3  # the whole query is there, word for word
_EXACT = 0.3  # identifiers are spelt as they were typed
_HEADING, _TITLE = 0.6, 0.8  # the query and the heading, or the page's title, are much the same words
_WHOLE_HEADING, _WHOLE_TITLE = 0.8, 2.0  # they are the very same
_NEEDED = 2.5  # in a query of no more terms, a passage loses the whole share of each that it lacks
_MOSTLY = 0.65  # a likeness
_OPENING = 0.65  # the terms are in the page's first lines
_OPENS_A_LINE = 0.15  # of a definition's worth, for a call that opens a line, or a name that opens a row or an item

_IDENTIFIER = re.compile(r"\w[._:]+\w|^_|[a-z][A-Z]|[A-Z]{2}")


class Candidate(NamedTuple):
    key: int
    passage: Passage
    title: str
    words: list[str]


class _Places(NamedTuple):
    """For each term, the runs of some words that match it, and those that match a word like it."""

    own: list[list[range]]
    alike: list[list[range]]

    def presence(self, within: float = float("inf")) -> list[float]:
        """For each term, from 0 to 1: how surely it is among so many of the first words."""
        return [
            1.0 if own and own[0].start < within else ALIKE if alike and alike[0].start < within else 0.0
            for own, alike in zip(*self, strict=True)
        ]


class _Line(NamedTuple):
    """A heading or a title."""

    presence: list[float]
    likeness: float  # more, the more of the query is in it and the less else is


class Scorer:
    def __init__(self, matches: Matches, candidates: list[Candidate]) -> None:
        self._query, self._words = matches.query, words_of(matches.query.text)
        self._shares = [weight / (sum(matches.rarity) or 1) for weight in matches.rarity]
        self._keywords = [number for number, term in enumerate(self._query.terms) if term.role is Role.KEYWORD]
        lines = {line for each in candidates for line in (each.title, *each.passage.path.split("\n"))}
        line_words = {line: words_of(unnumbered(line)) for line in lines}
        self._finder = Finder([*self._query.terms, *(term.loosely for term in self._query.terms)])
        self._finder.learn(set().union(*(each.words for each in candidates), *line_words.values()))
        self._lines = {line: self._line(words, line) for line, words in line_words.items()}
        typed = [term.typed.strip("`'.,:;?!") for term in self._query.terms]
        self._identifiers = [
            (word, share) for word, share in zip(typed, self._shares, strict=True) if _IDENTIFIER.search(word)
        ]

    def passage(self, candidate: Candidate) -> float:
        passage, places = candidate.passage, self._places(candidate.words, candidate.passage.text)
        *outer, heading = passage.path.split("\n")
        in_heading = self._lines[heading].presence
        in_path = list(map(max, zip(*(self._lines[line].presence for line in (candidate.title, *outer)), strict=True)))
        score = self._bm25(len(candidate.words), places, in_heading, in_path) + _PAIRS * self._pairs(places.own)
        if (
            len(self._words) > 1
            and all(places.own)
            and f" {' '.join(self._words)} " in f" {' '.join(candidate.words)} "
        ):
            score += _PHRASE
        score += _EXACT * sum(share for word, share in self._identifiers if _spelt_in(word, passage.text))
        if passage.level:
            score += _FIRST * self._share(places.presence(_FIRST_WORDS))
        if 0 < passage.level < DEFINITION:
            score += _HEADING * self._lines[heading].likeness + _WHOLE_HEADING * self._is_query(heading)
        covered = self._share(map(max, places.presence(), in_heading, in_path))
        return float(score * covered ** min(_NEEDED / max(len(self._shares), 1), 1))

    def title(self, title: str) -> float:
        return _TITLE * self._lines[title].likeness + _WHOLE_TITLE * self._is_query(title)

    def openings(self, texts: list[str]) -> list[float]:
        words = list(map(words_of, texts))
        self._finder.learn(set().union(*words))
        return [_OPENING * self._share(self._places(*each).presence()) for each in zip(words, texts, strict=True)]

    def _places(self, words: list[str], text: str) -> _Places:
        places = self._finder.places(words)
        for number in self._keywords:
            if len(words) > 1 and self._query.terms[number].words[0] not in keywords(text):
                places[number] = [run for run in places[number] if len(run) > 1]
        return _Places(places[: len(self._shares)], places[len(self._shares) :])

    def _share(self, presence: Iterable[float]) -> float:
        return sum([share * present for share, present in zip(self._shares, presence, strict=True)])

    def _line(self, words: list[str], line: str) -> _Line:
        places = self._places(words, line)
        matched = len({position for runs in (*places.own, *places.alike) for run in runs for position in run})
        if not matched:
            return _Line([0.0] * len(self._shares), 0.0)
        presence = places.presence()
        return _Line(presence, self._share(presence) * (1 + 2 * matched / len(words)) / 3)

    def _bm25(self, words: int, places: _Places, in_heading: list[float], in_path: list[float]) -> float:
        length = 1 - _B + _B * max(words, 30) / _USUAL_WORDS
        score = 0.0
        for share, own, alike, heading, path in zip(self._shares, *places, in_heading, in_path, strict=True):
            count = len(own) / length + _IN_HEADING * heading + _IN_PATH * path
            loose = count + len(alike) / length
            score += share * (_K1 + 1) * max(count / (count + _K1), ALIKE * loose / (loose + _K1))
        return score

    def _pairs(self, places: list[list[range]]) -> float:
        score = 0.0
        for (first, share), (second, other_share) in pairwise(zip(places, self._shares, strict=True)):
            if first and second:
                gap = min([max(b.start - a.stop, a.start - b.stop + 1) for a in first[:12] for b in second[:12]])
                score += (share + other_share) / 2 / (1 + max(gap, 0) / 2)
        return score

    def _is_query(self, line: str) -> float:
        """Whether the line is the query, with or without its section number. Less if `init` was typed `__init__`."""
        if self._query.text in (line, unnumbered(line)):
            return 1.02 if line == self._query.text else 1.0
        if not self._lines[line].likeness:
            return 0.0
        words = words_of(unnumbered(line))
        if self._keywords and self._lines[line].likeness > _MOSTLY and len(words) <= 3:  # `The for statement`
            return 1.0
        if self._words not in (words_of(line), words):
            return 0.8 * (self._words in map(words_of, halves(line)))
        return 0.2 if "_" in self._query.text and "_" not in line else 0.9


def _spelt_in(word: str, text: str) -> bool:
    return word in text and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text) is not None


def defines(name: TypedName, candidate: Candidate) -> float:
    """From 0 to 1: how surely this passage is where `name` is defined."""
    passage = candidate.passage
    if passage.level and (found := fit(name, passage.section(candidate.title))):
        return found
    written = r"(?:[.#]|::?|->)".join(map(re.escape, name.parts))
    opening = rf"(?m)^[ |:>*-]*(?:`?(?:\w+ )?{written}`? ?\(|(?<=[|-] )`-*{written}`)"
    return _OPENS_A_LINE if name.parts[-1] in passage.text and re.search(opening, passage.text) else 0.0
