"""The second stage of a search: the best passages of the first are read and scored closely, and pages are ordered."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, starmap, zip_longest
from operator import mul
from typing import NamedTuple

from surveyor.search.copies import Held, by_version
from surveyor.search.index import PAGE_SHIFT, SearchIndex
from surveyor.search.matching import INDEX_SHIFT, Matches
from surveyor.search.names import TypedName
from surveyor.search.passages import ASIDE_WEIGHT, Passage
from surveyor.search.scoring import Candidate, Scorer, defines
from surveyor.search.words import words_of

DEPTH = 1000  # pages that a search can list
_LOOKED_UP = 200  # pages at first
_READ = 120  # passages that are scored closely
_READ_FROM_A_PAGE = 4
_READ_FOR_A_NAME = 4  # more from each page, which may define it several times
_BOOK, _READ_FROM_BOOKS = 300, 40  # passages
_LOW_WEIGHT = 0.8
_SAME_WORDS, _MUCH_LONGER = 20, 8  # at the start of two passages, and times as many passages in a page
_OPENINGS_READ, _OPENING_LENGTH = 30, 600  # pages, and characters of each

_NEXT_BEST = (1, 0.35, 0.17, 0.08)  # what a page's passages count for, best first
_DEFINES = 10  # beside the scores of `scoring`
_MEANING = 2.5
_PASSAGE_ID = (1 << INDEX_SHIFT) - 1  # the part of a key that is the passage's id in its index


class Meaning(NamedTuple):
    """What the optional embedding model adds."""

    nearest: list[int]  # passage keys
    similarity: Callable[[int], float]  # of a passage to the query: a cosine


class Ranked(NamedTuple):
    score: float
    held: Held
    passage_id: int
    further: str = ""  # the section, if it is not the best of its page


class Ranking:
    """The matching pages, best first. Of several versions of a page, only the preferred one is listed."""

    def __init__(self, indexes: Sequence[SearchIndex], matches: Matches, meaning: Meaning | None = None) -> None:
        self._indexes, self._matches = indexes, matches
        order = sorted(matches.scores, key=matches.scores.__getitem__, reverse=True)
        nearest = meaning.nearest if meaning else []
        if any(term.required for term in matches.query.terms):
            nearest = [key for key in nearest if key in matches.scores]
        self._best_keys = _best_of_each_page(chain(nearest, order))
        self._unseen = list(self._best_keys)  # pages that have not been looked up
        self._seen: dict[Held, int] = {}  # those that have, and are current and within the scope
        pages: dict[int, Held] = {}
        while self._unseen and len(pages) < _READ:
            pages = {self._seen[first]: first for first, *_ in self._look_up(max(_LOOKED_UP, len(self._seen)))}
        keys = [*_to_read(order, pages, matches.query.name), *(key for key in nearest if key >> PAGE_SHIFT in pages)]
        self.listed = _scored({key: pages[key >> PAGE_SHIFT] for key in keys}, matches, meaning)
        self._list(set(pages.values()).difference(each.held for each in self.listed))

    @property
    def unlisted(self) -> int:
        """About how many pages `list_the_rest` would add."""
        looked_up = len(self._best_keys) - len(self._unseen)
        return min(
            len(self._unseen) * len({each.held for each in self.listed}) // max(looked_up, 1), DEPTH - len(self.listed)
        )

    def list_the_rest(self) -> bool:
        """Up to DEPTH, and say whether there were any. Looking pages up is costly, and few people read that far."""
        known, before = set(self._seen), len(self.listed)
        self._list({versions[0] for versions in self._look_up(len(self._unseen)) if known.isdisjoint(versions)})
        return len(self.listed) > before

    def _look_up(self, count: int) -> list[list[Held]]:
        """Gives all that have been seen so far, by version.

        The index still has the words of dropped pages, and its tags stand for a scope only roughly.
        """
        scope, shift, ids = self._matches.query.scope, INDEX_SHIFT - PAGE_SHIFT, defaultdict(list)
        for page_key in self._unseen[:count]:
            ids[page_key >> shift].append(page_key % (1 << shift))
        del self._unseen[:count]
        for number, wanted in ids.items():
            for page in self._indexes[number].pages(wanted):
                if scope is None or scope.accepts(page.record.url):
                    self._seen[Held(self._indexes[number], page)] = (number << shift) + page.id
        return by_version(sorted(self._seen, key=self._seen.__getitem__))

    def _list(self, pages: set[Held]) -> None:
        """After those that are listed, in the order of the first stage."""
        scores, floor = self._matches.scores, self.listed[-1].score if self.listed else 0.0
        keys = {self._best_keys[self._seen[held]]: held for held in pages}
        order = sorted(keys, key=lambda key: (-scores[key], key))[: DEPTH - len(self.listed)]
        self.listed += [Ranked(floor * scores[key] / scores[order[0]], keys[key], key & _PASSAGE_ID) for key in order]


def _best_of_each_page(keys: Iterable[int]) -> dict[int, int]:
    best: dict[int, int] = {}
    for key in keys:
        if best.setdefault(key >> PAGE_SHIFT, key) == key and len(best) > DEPTH + DEPTH // 2:
            break
    return best


def _scored(passages: dict[int, Held], matches: Matches, meaning: Meaning | None) -> list[Ranked]:
    candidates, name = list(starmap(_candidate, passages.items())), matches.query.name
    if not (name and name.parts[1:]):  # many classes have a method with the same words
        candidates = _without_reprints(candidates, passages)
    scorer, by_page = Scorer(matches, candidates), defaultdict(list)
    for each in candidates:
        score = scorer.passage(each) + (_MEANING * max(meaning.similarity(each.key), 0) if meaning else 0)
        by_page[passages[each.key]].append((score, each))
    ranked = [each for page in by_page.items() for each in _page_scores(*page, scorer, name)]
    pages = sorted((each for each in ranked if not each.further), key=_best_first)
    return sorted([*_with_openings(pages, scorer), *(each for each in ranked if each.further)], key=_best_first)


def _without_reprints(candidates: list[Candidate], pages: dict[int, Held]) -> list[Candidate]:
    """Many manuals come both in parts and all in one page. A passage that both have counts only for the part."""
    lengths = [pages[each.key].page.passages for each in candidates]
    openings = [tuple(each.words[:_SAME_WORDS]) for each in candidates]
    shortest = {opening: length for length, opening in sorted(zip(lengths, openings, strict=True), reverse=True)}
    return [
        each
        for each, length, opening in zip(candidates, lengths, openings, strict=True)
        if len(opening) < _SAME_WORDS or length < _MUCH_LONGER * shortest[opening]
    ]


def _best_first(each: Ranked) -> tuple[float, str]:
    return -each.score, each.held.url


def _page_scores(
    held: Held, scored: list[tuple[float, Candidate]], scorer: Scorer, name: TypedName | None
) -> Iterator[Ranked]:
    """The page at its best passage, then a book's further sections, each for what it scores alone."""
    weight = held.page.weight
    certainties = {each.key: defines(name, each) if name and weight > ASIDE_WEIGHT else 0.0 for _, each in scored}
    best = sorted((score for score, _ in scored), reverse=True)
    (_, shown), *others = sorted(scored, key=lambda pair: (-certainties[pair[1].key], -pair[0]))
    score = (sum(map(mul, _NEXT_BEST, best)) + scorer.title(shown.title)) * weight
    score += _DEFINES * certainties[shown.key] * (1 + weight) / 2  # a class's page has many links, yet is no index
    yield Ranked(score, held, shown.key & _PASSAGE_ID)
    seen = {_section_of(shown.passage)}
    for its_score, each in others if _is_book(held) else ():
        if (section := _section_of(each.passage)) not in seen:
            seen.add(section)
            yield Ranked(its_score * weight, held, each.key & _PASSAGE_ID, section)


def _section_of(passage: Passage) -> str:
    """Subsections without an anchor of their own count as their section."""
    return passage.anchor or passage.path or str(passage.start)


def _with_openings(ranked: list[Ranked], scorer: Scorer) -> Iterator[Ranked]:
    gains = scorer.openings(
        [each.held.within.opening(each.held.page, _OPENING_LENGTH) for each in ranked[:_OPENINGS_READ]]
    )
    for each, gain in zip_longest(ranked, gains):
        yield each._replace(score=each.score + gain * each.held.page.weight) if gain else each


def _to_read(order: list[int], pages: dict[int, Held], name: TypedName | None) -> list[int]:
    """The best passages, with few from any one page. A page with a low weight gets fewer still, and a book more."""
    chosen: list[int] = []
    further: list[int] = []
    taken: Counter[int] = Counter()
    for key in order:
        if (held := pages.get(key >> PAGE_SHIFT)) is None:
            continue
        most = (_READ_FROM_A_PAGE if held.page.weight > _LOW_WEIGHT else 1) + _READ_FOR_A_NAME * bool(name)
        if taken[key >> PAGE_SHIFT] < most:
            taken[key >> PAGE_SHIFT] += 1
            chosen.append(key)
            if len(chosen) == _READ:
                break
        elif len(further) < _READ_FROM_BOOKS and _is_book(held):
            further.append(key)
    return chosen + further


def _is_book(held: Held) -> bool:
    """A whole manual or specification in one page. Its sections are hits of their own."""
    return held.page.passages >= _BOOK and held.page.weight > _LOW_WEIGHT


def _candidate(key: int, held: Held) -> Candidate:
    passage = held.within.passage(held.page, key & _PASSAGE_ID)
    return Candidate(key, passage, held.within.title(held.page) or "", words_of(passage.text))
