"""The second stage of a search: the best passages of the first are read and scored closely, and pages are ordered."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple

from surveyor.search.copies import Held, by_version
from surveyor.search.index import PAGE_SHIFT, SearchIndex
from surveyor.search.matching import INDEX_SHIFT, Matches
from surveyor.search.names import TypedName
from surveyor.search.scoring import Candidate, Scorer, defines
from surveyor.search.words import words_of

DEPTH = 1000  # pages that a search can list
_READ = 120  # passages that are scored closely
_READ_FROM_A_PAGE = 4
_READ_FOR_A_NAME = 4  # more from each page, which may define it several times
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
    passage_id: int  # its best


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
    candidates = [_candidate(key, pages[key >> PAGE_SHIFT]) for key in keys]
    scorer, by_page = Scorer(matches, candidates), defaultdict(list)
    for each in candidates:
        score = scorer.passage(each) + (_MEANING * max(meaning.similarity(each.key), 0) if meaning else 0)
        by_page[each.key >> PAGE_SHIFT].append((score, each))
    ranked = [_page_score(pages[page_key], scored, scorer, matches.query.name) for page_key, scored in by_page.items()]
    ranked = _with_openings(sorted(ranked, key=_best_first), scorer)
    floor = ranked[-1].score if ranked else 0.0
    rest = [key for page_key, key in best_keys.items() if page_key in pages and page_key not in by_page]
    for key in rest[: DEPTH - len(ranked)]:
        score = floor * matches.scores[key] / matches.scores[order[0]]
        ranked.append(Ranked(score, pages[key >> PAGE_SHIFT], key & _PASSAGE_ID))
    return ranked


def _best_first(each: Ranked) -> tuple[float, str]:
    return -each.score, each.held.url


def _page_score(held: Held, scored: list[tuple[float, Candidate]], scorer: Scorer, name: TypedName | None) -> Ranked:
    scored.sort(key=itemgetter(0), reverse=True)
    shown, weight = scored[0][1], held.page.weight
    score = sum(share * each for share, (each, _) in zip(_NEXT_BEST, scored, strict=False))
    score = (score + scorer.title(shown.title)) * weight
    if name:
        certainty, shown = max(((defines(name, each), each) for _, each in scored), key=itemgetter(0))
        score += _DEFINES * certainty * (1 + weight) / 2  # a class's page is full of links, and no index for that
    return Ranked(score, held, shown.key & _PASSAGE_ID)


def _with_openings(ranked: list[Ranked], scorer: Scorer) -> list[Ranked]:
    best = ranked[:_OPENINGS_READ]
    gains = scorer.openings([index.opening(page, _OPENING_LENGTH) for _, (index, page), _ in best])
    best = [
        each._replace(score=each.score + gain * each.held.page.weight) for each, gain in zip(best, gains, strict=True)
    ]
    return sorted(best, key=_best_first) + ranked[_OPENINGS_READ:]


def _current_pages(indexes: Sequence[SearchIndex], page_keys: Iterable[int], matches: Matches) -> dict[int, Held]:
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
    return {bases[first.within] + first.page.id: first for first, *_ in by_version(held)}


def _to_read(order: list[int], pages: dict[int, Held], is_name: bool) -> list[int]:
    """The best passages, with few from any one page. Pages with a low weight get fewer still."""
    chosen: list[int] = []
    taken: Counter[int] = Counter()
    for key in order:
        if (held := pages.get(key >> PAGE_SHIFT)) is None:
            continue
        most = (_READ_FROM_A_PAGE if held.page.weight > 0.8 else 1) + _READ_FOR_A_NAME * is_name
        if taken[key >> PAGE_SHIFT] < most:
            taken[key >> PAGE_SHIFT] += 1
            chosen.append(key)
            if len(chosen) == _READ:
                break
    return chosen


def _candidate(key: int, held: Held) -> Candidate:
    passage = held.within.passage(held.page, key & _PASSAGE_ID)
    return Candidate(key, passage, held.within.title(held.page) or "", words_of(passage.text))
