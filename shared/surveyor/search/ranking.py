"""The second stage of a search: the best passages of the first are read and scored closely, and pages are ordered.

Scores are in units of the query's total rarity, so a passage of ordinary length that has every term once scores 1.
"""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from operator import itemgetter
from typing import NamedTuple

from surveyor.search.copies import Held, by_version
from surveyor.search.index import PAGE_SHIFT, PageRow, SearchIndex
from surveyor.search.matching import INDEX_SHIFT, Matches
from surveyor.search.names import DEFINITION, TypedName, fit
from surveyor.search.passages import Passage, keywords
from surveyor.search.query import Role
from surveyor.search.snippets import Finder
from surveyor.search.words import unnumbered, words_of

DEPTH = 1000  # pages that a search can list
_READ = 120  # passages that are scored closely
_READ_FROM_A_PAGE = 4
_READ_FOR_A_NAME = 4  # more from each page, which may define it several times

_K1, _B, _USUAL_WORDS = 1.2, 0.3, 110  # BM25's parameters, and a passage's usual length
_IN_HEADING, _IN_PATH = 0.8, 0.7  # a term there counts as this many more occurrences
_PAIRS = 0.15  # neighbours in the query are near each other in the passage
_PHRASE = 0.3  # the whole query is there, word for word
_EXACT = 0.3  # identifiers are spelt as they were typed
_HEADING, _TITLE = 0.6, 0.9  # the query and the heading, or the page's title, are much the same words
_WHOLE_HEADING, _WHOLE_TITLE = 0.8, 2.0  # they are the very same
_DEFINES = 10
_SIGNATURE = 0.15  # of that, for a call that opens a line or a table's row
_NEXT_BEST = (1, 0.3, 0.15, 0.07)  # what a page's passages count for, best first
_WHOLE_PAGE = 0.4
_MEANING = 2.5

_IDENTIFIER = re.compile(r"\w[._:]+\w|^_|[a-z][A-Z]|[A-Z]{2}")
_LINE_LEAD = r"(?m)^[ |:>*-]*`?(?:\w+ )?"


class Meaning(NamedTuple):
    """What the optional embedding model adds."""

    nearest: list[int]  # passage keys
    similarity: Callable[[int], float]  # of a passage to the query: a cosine


class Ranked(NamedTuple):
    score: float
    held: Held
    passage_id: int  # its best


class _Candidate(NamedTuple):
    key: int
    passage: Passage
    title: str
    words: list[str]


def rank(indexes: Sequence[SearchIndex], matches: Matches, meaning: Meaning | None = None) -> list[Ranked]:
    """At most DEPTH pages, best first."""
    order = sorted(matches.scores, key=matches.scores.__getitem__, reverse=True)
    nearest = meaning.nearest if meaning else []
    if any(term.required for term in matches.query.terms):
        nearest = [key for key in nearest if key in matches.scores]
    best_keys: dict[int, int] = {}
    for key in (*nearest, *order):
        if best_keys.setdefault(key >> PAGE_SHIFT, key) == key and len(best_keys) > DEPTH + DEPTH // 2:
            break
    pages = _current_pages(indexes, best_keys, matches)
    keys = dict.fromkeys(
        [
            *_to_read(order, pages, matches.query.name is not None),
            *(key for key in nearest if key >> PAGE_SHIFT in pages),
        ]
    )
    candidates = _read(indexes, pages, keys)
    scorer, by_page = _Scorer(matches, candidates), defaultdict(list)
    for each in candidates:
        score = scorer.passage(each) + (_MEANING * max(meaning.similarity(each.key), 0) if meaning else 0)
        by_page[each.key >> PAGE_SHIFT].append((score, each))
    ranked, name = [], matches.query.name
    for page_key, scored in by_page.items():
        best = heapq.nlargest(len(_NEXT_BEST), scored, key=lambda pair: pair[0])
        score = sum(share * score for share, (score, _) in zip(_NEXT_BEST, best, strict=False))
        score += scorer.page(page_key, pages[page_key], best[0][1].title)
        weight, shown = pages[page_key].weight, best[0][1]
        score *= weight
        if name:
            defines, _, shown = max(
                ((_defines(name, each), score, each) for score, each in scored), key=itemgetter(0, 1)
            )
            score += _DEFINES * defines * (1 + weight) / 2
        ranked.append(_ranked(indexes, score, pages[page_key], shown.key))
    ranked.sort(key=lambda each: (-each.score, each.held.url))
    floor = ranked[-1].score if ranked else 0.0
    rest = [key for page_key, key in best_keys.items() if page_key in pages and page_key not in by_page]
    for key in rest[: DEPTH - len(ranked)]:
        score = floor * matches.scores[key] / matches.scores[order[0]]
        ranked.append(_ranked(indexes, score, pages[key >> PAGE_SHIFT], key))
    return ranked


def _split(key: int) -> tuple[int, int]:
    """The number of a passage's index, and its id there."""
    return divmod(key, 1 << INDEX_SHIFT)


def _ranked(indexes: Sequence[SearchIndex], score: float, page: PageRow, key: int) -> Ranked:
    number, passage_id = _split(key)
    return Ranked(score, Held(indexes[number], page), passage_id)


def _current_pages(indexes: Sequence[SearchIndex], page_keys: Iterable[int], matches: Matches) -> dict[int, PageRow]:
    """Of several versions of a page, only the preferred one.

    The index still has the words of dropped pages, and its tags stand for a scope only roughly.
    """
    scope, shift = matches.query.scope, INDEX_SHIFT - PAGE_SHIFT
    ids = defaultdict(list)
    for page_key in page_keys:
        ids[page_key >> shift].append(page_key % (1 << shift))
    held = [
        Held(indexes[number], page)
        for number, wanted in sorted(ids.items())
        for page in indexes[number].pages(wanted)
        if scope is None or scope.accepts(page.record.url)
    ]
    bases = {index: number << shift for number, index in enumerate(indexes)}
    return {bases[first.within] + first.page.id: first.page for first, *_ in by_version(held)}


def _to_read(order: list[int], pages: dict[int, PageRow], is_name: bool) -> list[int]:
    """The best passages, with few from any one page. Pages with a low weight get fewer still."""
    chosen: list[int] = []
    taken: Counter[int] = Counter()
    for key in order:
        page = pages.get(key >> PAGE_SHIFT)
        if (
            page
            and taken[key >> PAGE_SHIFT] < (_READ_FROM_A_PAGE if page.weight > 0.8 else 1) + _READ_FOR_A_NAME * is_name
        ):
            taken[key >> PAGE_SHIFT] += 1
            chosen.append(key)
            if len(chosen) == _READ:
                break
    return chosen


def _read(indexes: Sequence[SearchIndex], pages: dict[int, PageRow], keys: Iterable[int]) -> list[_Candidate]:
    candidates = []
    for key in keys:
        number, passage_id = _split(key)
        index, page = indexes[number], pages[key >> PAGE_SHIFT]
        passage = index.passage(page, passage_id)
        candidates.append(_Candidate(key, passage, index.title(page) or "", words_of(passage.text)))
    return candidates


class _Scorer:
    def __init__(self, matches: Matches, candidates: list[_Candidate]) -> None:
        self._matches, self._query = matches, matches.query
        self._words = words_of(matches.query.text)
        # A term that no page has takes no share, or it would make every score small.
        rarity = [weight * bool(each.keys) for weight, each in zip(matches.rarity, matches.postings, strict=True)]
        self._shares = [weight / (sum(rarity) or 1) for weight in rarity]
        lines = {line for each in candidates for line in (each.title, *each.passage.path.split("\n"))}
        line_words = {line: words_of(line) for line in lines}
        vocabulary = set().union(*(each.words for each in candidates), *line_words.values())
        self._finder = Finder(self._query.terms, vocabulary)
        self._line_words = line_words
        self._line_places = {line: self._places(words, line) for line, words in line_words.items()}
        typed = [term.typed.strip("`'.,:;?!") for term in self._query.terms]
        self._identifiers = [
            (word, share) for word, share in zip(typed, self._shares, strict=True) if _IDENTIFIER.search(word)
        ]

    def passage(self, candidate: _Candidate) -> float:
        passage, places = candidate.passage, self._places(candidate.words, candidate.passage.text)
        score = self._bm25(candidate, places) + _PAIRS * self._pairs(places)
        if len(self._words) > 1 and all(places) and f" {' '.join(self._words)} " in f" {' '.join(candidate.words)} ":
            score += _PHRASE
        score += _EXACT * sum(share for word, share in self._identifiers if _spelt_in(word, passage.text))
        if 0 < passage.level < DEFINITION:
            score += _HEADING * self._likeness(passage.heading) + _WHOLE_HEADING * self._is_query(passage.heading)
        return score

    def page(self, page_key: int, page: PageRow, title: str) -> float:
        """For how many of the page's passages have each term, and for its title."""
        damping = 0.4 + page.passages / 40
        counts = [each.by_page[page_key] for each in self._matches.postings]
        spread = sum(share * count / (count + damping) for share, count in zip(self._shares, counts, strict=True))
        return _WHOLE_PAGE * spread + _TITLE * self._likeness(title) + _WHOLE_TITLE * self._is_query(title)

    def _places(self, words: list[str], text: str) -> list[list[range]]:
        places = self._finder.places(words)
        for number, term in enumerate(self._query.terms):
            if term.role is Role.KEYWORD and len(words) > 1 and term.words[0] not in keywords(text):
                places[number] = [run for run in places[number] if len(run) > 1]
        return places

    def _bm25(self, candidate: _Candidate, places: list[list[range]]) -> float:
        *outer, heading = candidate.passage.path.split("\n")
        in_heading = self._line_places[heading]
        around = [self._line_places[line] for line in (candidate.title, *outer)]
        length = 1 - _B + _B * max(len(candidate.words), 30) / _USUAL_WORDS
        score = 0.0
        for term, share in enumerate(self._shares):
            count = len(places[term]) / length + _IN_HEADING * bool(in_heading[term])
            count += _IN_PATH * any(line[term] for line in around)
            score += share * count * (_K1 + 1) / (count + _K1)
        return score

    def _pairs(self, places: list[list[range]]) -> float:
        score = 0.0
        for (first, share), (second, other_share) in pairwise(zip(places, self._shares, strict=True)):
            if first and second:
                gaps = (max(b.start - a.stop, a.start - b.stop + 1) for a in first[:12] for b in second[:12])
                score += (share + other_share) / 2 / (1 + max(min(gaps), 0) / 2)
        return score

    def _likeness(self, line: str) -> float:
        """More, the more of the query is in a heading or title and the less else is."""
        places = self._line_places[line]
        if not (covered := sum(share for share, runs in zip(self._shares, places, strict=True) if runs)):
            return 0.0
        matched = len({position for runs in places for run in runs for position in run})
        return covered * (1 + 2 * matched / max(len(words_of(unnumbered(line))), matched)) / 3

    def _is_query(self, line: str) -> float:
        """Whether the line is the query, with or without its section number. Less if `init` was typed `__init__`."""
        if self._query.text in (line, unnumbered(line)):
            return 1.02 if line == self._query.text else 1.0
        words = self._line_words[line]
        if not self._words or words[-1:] != self._words[-1:] or self._words not in (words, words_of(unnumbered(line))):
            return 0.0
        return 0.2 if "_" in self._query.text and "_" not in line else 0.9


def _spelt_in(word: str, text: str) -> bool:
    return word in text and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text) is not None


def _defines(name: TypedName, candidate: _Candidate) -> float:
    """From 0 to 1: how surely this passage is where `name` is defined."""
    passage, last = candidate.passage, name.parts[-1]
    if passage.level and (found := fit(name, passage.section(candidate.title))):
        return found
    written = r"(?:[.#]|::?|->)".join(map(re.escape, name.parts))
    is_signature = last in passage.text and re.search(rf"{_LINE_LEAD}{written}`? ?\(", passage.text)
    return _SIGNATURE if is_signature else 0.0
