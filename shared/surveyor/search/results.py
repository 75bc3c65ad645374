"""From a query to hits: each a page's best section, with copies of the page folded into it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote

from surveyor.http import editions
from surveyor.ledger.duplicates import keeping_order
from surveyor.search.copies import Held, Sameness, versions_of
from surveyor.search.index import SearchIndex
from surveyor.search.matching import Matcher, Matches
from surveyor.search.names import DEFINITION
from surveyor.search.passages import Passage
from surveyor.search.query import Query, Role, Term
from surveyor.search.ranking import DEPTH, Meaning, Ranked, Ranking
from surveyor.search.snippets import Piece, finder_for, plain, starts_in_code
from surveyor.search.words import words_of

_AS_GOOD = 0.8  # of a hit's score: a twin that scores less does not give the hit its name


class Copy(NamedTuple):
    url: str
    source: str
    sha256: str

    @property
    def version(self) -> str | None:
        return editions.edition(self.url).version or None

    def as_dict(self) -> dict[str, Any]:
        return self._asdict() | {"version": self.version}


@dataclass(frozen=True, kw_only=True)
class Hit:
    url: str
    title: str | None
    section: str | None  # the headings that lead to the passage, joined by " > "
    anchor: str | None  # the site's own fragment for that section, without the `#`
    start: int  # of the passage in the stored text, in code points
    end: int
    pieces: list[Piece]  # the snippet, with the query's words marked
    sha256: str
    fetched_at: str
    ledger_index: int | None  # None for a bookmark
    source: str  # "local", "bookmark" or a mirror's SOURCE
    score: float  # comparable only within one query
    copies: list[Copy]  # its other versions and readings, and other pages that say the same

    @property
    def version(self) -> str | None:
        """Of the manual, if its URL names one."""
        return editions.edition(self.url).version or None

    @property
    def snippet(self) -> str:
        return "".join(piece.text for piece in self.pieces)

    @property
    def label(self) -> str:
        """The page's title, then those of the section's headings that the title does not already give."""
        title = set(words_of(self.title or ""))
        headings = [each for each in (self.section or "").split(" > ") if not title.issuperset(words_of(each))]
        return " > ".join(filter(None, (self.title, *headings))) or self.url

    @property
    def link(self) -> str:
        """The section on the live site."""
        return self.url + (f"#{quote(self.anchor, safe='/?:@!$&()*+,;=%')}" if self.anchor else "")

    def as_dict(self) -> dict[str, Any]:
        names = "url", "title", "section", "anchor", "link", "snippet", "start", "end", "sha256", "fetched_at"
        facts = {name: getattr(self, name) for name in (*names, "ledger_index", "source", "version")}
        return facts | {"score": round(self.score, 4), "copies": [copy.as_dict() for copy in self.copies]}


@dataclass(frozen=True)
class Results:
    """It has the length, the items and the truth of its `hits`."""

    hits: list[Hit]
    total: int  # hits on all pages of results. Beyond the first 200 it is an estimate
    more: bool  # there are hits after these
    notes: list[str]  # sentences for a person: why nothing was found, or what was searched for instead
    capped: bool = False  # more pages match than `total`
    terms: tuple[Term, ...] = ()  # what was searched for
    waiting: int = 0  # pages that the crawl has found and not yet read

    def __len__(self) -> int:
        return len(self.hits)

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.hits)

    def __getitem__(self, number: int) -> Hit:
        return self.hits[number]


class _Shown(NamedTuple):
    """What a hit is made from."""

    best: Ranked
    versions: list[Held]  # of that page, itself too
    copies: list[Held]


def find(
    indexes: Sequence[SearchIndex], query: Query, limit: int, offset: int, meaning: Meaning | None = None
) -> Results:
    matcher = Matcher(indexes, query)
    matches = matcher.matches()
    ranking = Ranking(indexes, matches, meaning)
    groups, total = _grouped(ranking.listed, offset + limit + 1)
    if len(groups) <= offset + limit and ranking.list_the_rest():
        groups, total = _grouped(ranking.listed, offset + limit + 1)
    shown = [_shown(group, indexes, matcher, matches) for group in groups[offset : offset + limit]]
    passages = [best.held.within.passage(best.held.page, best.passage_id) for best, _, _ in shown]
    bodies = [_body(each.best, passage) for each, passage in zip(shown, passages, strict=True)]
    finder = finder_for(matches.query.terms, bodies)
    hits = list(map(_hit, shown, passages, map(finder.snippet, bodies)))
    notes = [*_notes(matches, hits[0]), *_version_notes(shown[0], matches)] if hits else []
    capped = len(ranking.listed) + ranking.unlisted >= DEPTH or not matches.complete
    return Results(hits, total + ranking.unlisted, len(groups) > offset + limit, notes, capped, matches.query.terms)


def _grouped(ranked: list[Ranked], wanted: int) -> tuple[list[list[Ranked]], int]:
    """The first `wanted` groups of hits that say the same, and about how many groups there are."""
    sameness, groups = Sameness(), defaultdict(list)
    rest = iter(ranked)
    for each in rest:
        groups[sameness.text_of(each.held), each.further].append(each)
        if len(groups) == wanted:
            break
    others = set()
    for each in rest:
        if (key := (sameness.known_text_of(each.held), each.further)) in groups:
            groups[key].append(each)
        else:
            others.add(key)
    return list(groups.values()), len(groups) + len(others)


def _shown(group: list[Ranked], indexes: Sequence[SearchIndex], matcher: Matcher, matches: Matches) -> _Shown:
    """A hit is named by the first source that has it, and there by the canonical, preferred or shortest URL."""

    def precedence(each: Ranked) -> tuple[Any, ...]:
        index, page = each.held
        is_worse = page.record.sha256 != group[0].held.page.record.sha256 and each.score < _AS_GOOD * group[0].score
        return indexes.index(index), page.canonical is not None, is_worse, keeping_order(page.record.url)

    best, *others = sorted(group, key=precedence)
    versions, scope = versions_of(best.held, indexes), matches.query.scope
    for better in versions[: versions.index(best.held)]:  # a common word's matches are not all listed
        if (scope is None or scope.accepts(better.url)) and (found := matcher.best_in(*better, matches)):
            best = Ranked(0, better, found)
            break
    copies = dict.fromkeys([*versions, *(held for each in others for held in versions_of(each.held, indexes))])
    return _Shown(best._replace(score=group[0].score), versions, [each for each in copies if each != best.held])


def _hit(shown: _Shown, passage: Passage, pieces: list[Piece]) -> Hit:
    index, page = shown.best.held
    return Hit(
        url=page.record.url,
        title=index.title(page),
        section=passage.path.replace("\n", " > ") or None,
        anchor=passage.anchor,
        start=passage.start,
        end=passage.start + len(passage.text),
        pieces=pieces,
        sha256=page.record.sha256,
        fetched_at=page.record.fetched_at,
        ledger_index=page.record.ledger_index,
        source=index.source,
        score=shown.best.score,
        copies=[Copy(other.url, other.within.source, other.page.record.sha256) for other in shown.copies],
    )


def _body(best: Ranked, passage: Passage) -> str:
    """What the snippet is taken from. A hit shows the heading already, so that is left out if anything follows it."""
    if 0 < passage.level < DEFINITION:
        body = plain(passage.text.partition("\n")[2])
        return body or plain((best.held.within.passage_after(best.held.page, best.passage_id) or passage).text)
    return plain(passage.text, in_code=passage.start > 0 and not passage.level and starts_in_code(passage.text))


def no_page(query: Query) -> str:
    """The start of a sentence about what was searched."""
    return f"No page of {query.scope}" if query.scope else "No page"


def _notes(matches: Matches, first: Hit) -> Iterator[str]:
    none = no_page(matches.query)
    for term, substitutes in matches.replaced:
        if len(term.words) == 1:
            yield f"{none} has “{term.typed}”, so “{substitutes[0].typed}” was searched for."
        elif term.words[-1] not in words_of((first.section or "").rpartition(" > ")[2]):
            yield f"{none} has “{term.typed}” as it is written, so its parts were searched for."
    sought = zip(matches.query.terms, matches.rarity, strict=True)
    if absent := [term.typed for term, rarity in sought if not rarity and term.role is Role.WORD]:
        yield f"{none} has {', '.join(f'“{word}”' for word in absent)}."


def _version_notes(first: _Shown, matches: Matches) -> Iterator[str]:
    """Says so if the first hit is an old version or reading, since the current one has none of the words."""
    current, scope = first.versions[0], matches.query.scope
    if current != first.best.held and (scope is None or scope.accepts(current.url)):
        if current.url == first.best.held.url:
            yield f"The first hit was read again on {current.page.record.fetched_at[:10]}, and no longer matches."
        else:
            yield f"The first hit is from another version of {current.url}, which does not match."
