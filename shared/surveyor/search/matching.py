"""The first stage of a search: which passages match, and roughly how well, from the full-text index alone.

The work is bounded however common the words are. Every match of the rarer terms is listed. A term with more matches
than the budget allows is looked for only together with the other terms.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from string import ascii_lowercase
from typing import NamedTuple

from surveyor.search import english
from surveyor.search.index import LENGTH_STEPS, PAGE_SHIFT, PageRow, SearchIndex, Shard
from surveyor.search.names import TypedName, name_tag, owner_tag
from surveyor.search.passages import heading_tag, keyword_tag
from surveyor.search.query import Query, Role, Term, telling, terms_of
from surveyor.search.words import in_heading, stems, unnumbered, words_of

BUDGET = 16_000  # matches listed in full, over all the terms of a query
WINDOW = 2000  # matches listed for a combination of common terms. The earliest are taken
_SAMPLE = 400  # matches from which a term's frequency is estimated
_SHARDS_FOR_SPELLING = 3
_MOST_MENDED = 3
_STEMS_TRIED, _PASSAGES_FOR_SPELLING = 3, 12

# A passage's key is its id with the number of its index above it, so keys from several indexes can be mixed.
INDEX_SHIFT = 56

_IN_HEADING, _WHOLE_HEADING, _DEFINES = 0.5, 1.0, 2.5
_WORTH = {Role.VALUE: 0.3, Role.FILLER: 0.6}
ALIKE = 0.7  # what a synonym counts for
_KNOWN = {(word,) for group in english.SYNONYMS for word in group}  # none of these is a slip
_BY_LENGTH = [1 / (0.8 + 0.045 * step) for step in range(LENGTH_STEPS)]


@dataclass(frozen=True)
class _Part:
    """One shard of one index."""

    index: SearchIndex
    shard: Shard
    key_base: int


@dataclass
class Postings:
    """The passages that match an FTS5 expression."""

    expression: str
    keys: set[int] = field(default_factory=set)
    estimate: float = 0  # how many there are in all
    unfinished: list[_Part] = field(default_factory=list)  # shards with more matches than `keys` has


class Matches(NamedTuple):
    query: Query  # as it was searched for, once terms that no page has were replaced
    rarity: list[float]  # for each of its terms, and 0 for one that nothing matches
    scores: dict[int, float]  # by passage key
    replaced: list[tuple[Term, list[Term]]]
    complete: bool  # every matching passage is in `scores`


class Matcher:
    """Searches several indexes as one, so that a word is equally rare in all of them."""

    def __init__(self, indexes: Sequence[SearchIndex], query: Query) -> None:
        self._query = query
        self._parts = [
            _Part(index, shard, number << INDEX_SHIFT)
            for number, index in enumerate(indexes)
            for shard in index.shards()
        ]
        self._site = ""
        self._passages = float(sum(part.shard.passages for part in self._parts))
        if query.scope:
            within = self._sample(" AND ".join(map(_quoted, query.scope.tags)))
            held = {key >> PAGE_SHIFT for key in within.keys}
            self._parts = [part for part in self._parts if any(_holds(part, page) for page in held)]
            self._site, self._passages = f" AND {within.expression}", within.estimate

    @property
    def has_passages(self) -> bool:
        """Whether there is anything to search, within the query's scope."""
        return self._passages > 0

    def matches(self) -> Matches:
        found, replaced = self._terms()
        query, postings = replace(self._query, terms=tuple(found)), list(found.values())
        in_headings = [self._sample(_expression(term, heading=True)) for term in query.terms]
        whole = self._sample(_quoted(heading_tag(bare := unnumbered(query.text), words_of(bare))))
        definitions = [self._sample(expression) for expression in _definitions(query.name)]
        alike = [self._sample(_expression(term.loosely)) if term.alike else Postings("") for term in query.terms]
        self._finish(alike, self._finish([*postings, *in_headings, whole, *definitions], BUDGET))
        plain = [number for number, term in enumerate(query.terms) if term.role is not Role.KEYWORD]
        self._combine([postings[each] for each in plain], [in_headings[each] for each in plain], definitions)
        rarity: list[float] = []
        scores: dict[int, float] = defaultdict(float)
        for term, in_text, loosely, in_title in zip(query.terms, postings, alike, in_headings, strict=True):
            matching = in_text.estimate or loosely.estimate or in_title.estimate
            rarity.append(weight := _rarity(matching, self._passages) * _WORTH.get(term.role, 1) * bool(matching))
            _add_by_length(scores, in_text.keys, weight)
            _add_by_length(scores, loosely.keys - in_text.keys, weight * ALIKE)
            _add(scores, in_title.keys, weight * _IN_HEADING)
        _add(scores, whole.keys, (sum(rarity) or 1) * _WHOLE_HEADING)
        for defining in definitions:
            _add(scores, defining.keys, (sum(rarity) or 1) * _DEFINES)
        if phrases := [each for term, each in found.items() if term.required]:
            pages = set.intersection(*({key >> PAGE_SHIFT for key in each.keys} for each in phrases))
            scores = {key: scores[key] for each in phrases for key in each.keys if key >> PAGE_SHIFT in pages}
        return Matches(query, rarity, scores, replaced, not any(each.unfinished for each in postings))

    def best_in(self, index: SearchIndex, page: PageRow, matches: Matches) -> int | None:
        """The id of the page's best passage, whether or not `matches` lists the page. None if it does not match."""
        sql = f"SELECT rowid FROM words_{page.shard}(?) WHERE rowid >= ? AND rowid < ?"
        scores: dict[int, float] = defaultdict(float)
        for term, weight in zip(matches.query.terms, matches.rarity, strict=True):
            for heading in (False, True):
                values = _expression(term, heading=heading), page.id << PAGE_SHIFT, page.id + 1 << PAGE_SHIFT
                if not (ids := [each for (each,) in index.db.execute(sql, values)]) and term.required and not heading:
                    return None
                _add(scores, ids, weight * (_IN_HEADING if heading else 1))
        return max(scores, key=scores.__getitem__, default=None)

    def _terms(self) -> tuple[dict[Term, Postings], list[tuple[Term, list[Term]]]]:
        """A name that no page has is replaced by its parts, and a word that no page has by one that is a typo away."""
        found: dict[Term, Postings] = {}
        replaced: list[tuple[Term, list[Term]]] = []
        attempts = 0
        for term in self._query.terms:
            found[term] = self._sample(_expression(term))
            if found[term].keys or term.role is not Role.WORD or term.words in _KNOWN or attempts == _MOST_MENDED:
                continue
            attempts += 1
            others = {each: self._sample(_expression(each)) for each in self._substitutes(term)}
            if others := {each: postings for each, postings in others.items() if postings.keys}:
                del found[term]
                found |= others
                replaced.append((term, list(others)))
        return found, replaced

    def _substitutes(self, term: Term) -> Iterable[Term]:
        if len(term.spellings) > 1:  # `EIP-9999` is not answered by every page that says `EIP`
            return ()
        if len(term.words) > 1:
            return telling(list(terms_of(" ".join(term.words[-6:])))) if term.typed.isascii() else ()
        return terms_of(self._respelt(term.words[0]) or "")

    def _respelt(self, word: str) -> str | None:
        """The commonest word on a page that is one edit away and has the same first two letters."""
        if not (4 < len(word) < 25 and word.isascii() and word.isalpha()):
            return None
        edits = dict.fromkeys(_one_edit_from(word))
        stem_of = stems(edits)
        uses: Counter[str] = Counter()
        for part in sorted(self._parts, key=lambda part: -part.shard.size)[:_SHARDS_FOR_SPELLING]:
            index, shard = part.index, part.shard
            table = f"temp.tokens_{shard.id}"
            index.db.execute(f"CREATE VIRTUAL TABLE IF NOT EXISTS {table} USING fts5vocab(main, words_{shard.id}, row)")
            sql = f"SELECT term, doc FROM {table} WHERE term >= ? AND term < ?"
            uses.update(dict(index.db.execute(sql, (word[:2], word[:2] + "{"))))
        # Many a made-up word has the stem of a real one, so only the texts can say which is on a page.
        indexed = [stem for stem in dict.fromkeys(map(stem_of.__getitem__, edits)) if uses[stem]]
        for stem in sorted(indexed, key=uses.__getitem__, reverse=True)[:_STEMS_TRIED]:
            spellings = [edit for edit in edits if stem_of[edit] == stem]
            written = self._words_around(spellings[0])
            if found := next((variant for variant in spellings if variant in written), None):
                return found
        return None

    def _words_around(self, word: str) -> set[str]:
        """The words of some current passages that have a form of this word."""
        keys = ((part, key) for part in self._parts for key in self._keys(part, _quoted(word), _SAMPLE))
        listed = [(part.index, key - part.key_base) for part, key in islice(keys, _SAMPLE)]
        return {
            each
            for index, passage_id in listed[:: len(listed) // _PASSAGES_FOR_SPELLING + 1]
            for page in index.pages([passage_id >> PAGE_SHIFT])
            for each in words_of(index.passage(page, passage_id).text)
        }

    def _keys(self, part: _Part, expression: str, limit: int) -> list[int]:
        sql = f"SELECT group_concat(id + ?) FROM (SELECT rowid AS id FROM words_{part.shard.id}(?) LIMIT ?)"
        (listed,) = part.index.db.execute(sql, (part.key_base, f"({expression}){self._site}", limit)).fetchone()
        return json.loads(f"[{listed}]") if listed else []

    def _sample(self, expression: str) -> Postings:
        """The first matches in each shard. How far into the shard they reach tells how many more there are."""
        postings, limit = Postings(expression), min(max(_SAMPLE // max(len(self._parts), 1), 24), BUDGET)
        for part in self._parts:
            keys = self._keys(part, expression, limit)
            postings.keys.update(keys)
            if len(keys) < limit:
                postings.estimate += len(keys)
                continue
            first, last = part.shard.first_page, part.shard.last_page
            reached = ((keys[-1] - part.key_base) >> PAGE_SHIFT) - first + 1
            postings.estimate += min(limit * (last - first + 1) / reached, part.shard.passages)
            postings.unfinished.append(part)
        return postings

    def _finish(self, samples: list[Postings], left: int) -> int:
        """List all the matches of as many as a budget allows, rarest first. Gives what is left of it."""
        for postings in sorted(samples, key=lambda each: each.estimate):
            # The matches of a word are often bunched, so an estimate that is a little too high is put to the test.
            small = self._passages <= 4 * BUDGET
            while postings.unfinished and left > 0 and (small or postings.estimate <= left):
                keys = self._keys(postings.unfinished[0], postings.expression, left + 1)
                postings.keys.update(keys)
                left -= len(keys)
                if left >= 0:
                    del postings.unfinished[0]
            postings.estimate = max(postings.estimate if postings.unfinished else 0, len(postings.keys))
        return left

    def _combine(self, postings: list[Postings], in_headings: list[Postings], definitions: list[Postings]) -> None:
        """Find the common terms where they matter most: all in one passage, beside a rare term, or in a heading."""
        if common := [each for each in postings if each.unfinished]:
            self._window(common)
            if rare := [each.expression for each in postings if each.keys and not each.unfinished]:
                self._window(common, f" AND ({' OR '.join(rare)})")
        if any(each.unfinished for each in in_headings):
            self._window(in_headings)
        for defining in definitions:
            if defining.unfinished:
                self._window([defining])
        for in_text, in_title in zip(postings, in_headings, strict=True):
            if in_text.unfinished:
                in_text.keys |= in_title.keys

    def _window(self, together: list[Postings], condition: str = "") -> None:
        expression, left = " AND ".join(each.expression for each in together) + condition, WINDOW
        for done, part in enumerate(self._parts):
            keys = self._keys(part, expression, max(left // (len(self._parts) - done), 1))
            left -= len(keys)
            for each in together:
                each.keys.update(keys)


def _rarity(matching: float, passages: float) -> float:
    """BM25's inverse document frequency, flattened: a question's rarest word is often just the asker's own."""
    return float(math.log(1 + (max(passages - matching, 0) + 0.5) / (matching + 0.5)) ** 0.65)


def _holds(part: _Part, page_key: int) -> bool:
    return part.shard.first_page <= page_key - (part.key_base >> PAGE_SHIFT) <= part.shard.last_page


def _add(scores: dict[int, float], keys: Iterable[int], amount: float) -> None:
    for key in keys:
        scores[key] += amount


def _add_by_length(scores: dict[int, float], keys: Iterable[int], amount: float) -> None:
    by_length = [amount * factor for factor in _BY_LENGTH]
    for key in keys:
        scores[key] += by_length[key % LENGTH_STEPS]


def _quoted(tokens: str) -> str:
    """An FTS5 string, in which nothing is an operator. Words and tags never contain a quote."""
    return f'"{tokens}"'


def _expression(term: Term, *, heading: bool = False) -> str:
    spellings = [in_heading(words) if heading else " ".join(words) for words in term.spellings]
    if term.role is Role.KEYWORD:  # alone, it counts only as code or as a whole heading. Phrases in text are slow
        spellings = [name_tag(term.words[0]), *spellings[1:]] if heading else [keyword_tag(term.words[0]), spellings[1]]
    return f"({' OR '.join(map(_quoted, spellings))})"


def _definitions(name: TypedName | None) -> Iterator[str]:
    """Expressions for the sections that define the name, and for those that do so under its qualifier."""
    if name:
        own, inherited = (_quoted(name_tag(name.parts[-1], inherited=each)) for each in (False, True))
        yield own
        if name.parts[1:]:
            yield f"({own} OR {inherited}) AND {_quoted(owner_tag(name.parts[-2]))}"


def _one_edit_from(word: str) -> Iterator[str]:
    """Likelier slips come first: two letters swapped, then one left out, wrong or added."""
    splits = [(word[:place], word[place:]) for place in range(2, len(word) + 1)]
    yield from (head + tail[1] + tail[0] + tail[2:] for head, tail in splits if len(tail) > 1)
    yield from (head + letter + tail for head, tail in splits for letter in ascii_lowercase)
    yield from (head + letter + tail[1:] for head, tail in splits if tail for letter in ascii_lowercase)
    yield from (head + tail[1:] for head, tail in splits if tail)
