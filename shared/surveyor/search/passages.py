"""A page cut into passages, which are what the index holds and what a query is scored against. Pure.

A passage is a section, or a part of a long one. A page's passages, joined in order, are exactly its text.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple

from surveyor.extract.metadata import Metadata, Section, load
from surveyor.http import editions, urls
from surveyor.http.editions import Aside
from surveyor.ledger.duplicates import canonical_of
from surveyor.search import english, names
from surveyor.search.names import DEFINITION, defined_names, definition_tags, name_tag
from surveyor.search.words import hashed, in_heading, spelt, tag, unnumbered, words_of

LONGEST = 1600  # characters
_MAX_SECTIONS = 100_000  # of one page. The rest of its text is searched as part of the last
_MAX_TITLE_LENGTH = 300
_MAX_LEVEL = 12
_MANY_LINKS = 300
ASIDE_WEIGHT = 0.3  # of an index or a source listing, which defines no name
_WEIGHTS = {Aside.RELEASE_NOTES: 0.6, Aside.INDEX: ASIDE_WEIGHT, Aside.SOURCE: ASIDE_WEIGHT, None: 1.0}

_NUMBERED = re.compile(r"-\d+$")
_KEYWORDS = english.KEYWORDS | set(map(str.upper, english.KEYWORDS))
_TITLES = {
    Aside.RELEASE_NOTES: re.compile(
        r"\b(?:release notes|change ?log|what['\u2019]s new|(?:release|version) history"
        r"|(?:release|changes in) v?\d+\.)",
        re.IGNORECASE,
    ),
    Aside.SOURCE: re.compile(r"^Source code for |[ -]Source File$| - source$"),
    Aside.INDEX: re.compile(
        r"^(?:(?:General|Keyword|Alphabetical|Symbol) Index|Index of (?:all )?symbols|List of all \w+)\b", re.IGNORECASE
    ),
}


class Passage(NamedTuple):
    start: int  # in the page's text, in code points
    level: int  # of the section that it begins. 0 if it continues one, or comes before the first
    anchor: str | None  # its section's, or else that of the nearest section around it
    path: str  # the titles of the sections around it, outermost first, one a line
    text: str  # empty for a name that shares its line with the next

    @property
    def heading(self) -> str:
        return self.path.rpartition("\n")[2]

    def section(self, title: str | None) -> names.Section:
        return names.Section(self.level, self.anchor, self.path, title or "")


class Outline(NamedTuple):
    title: str | None
    canonical: str | None  # the identity of another page, of which this one says it is a copy
    weight: float  # what the page's scores are multiplied by
    subject: int  # a hash of its title, without numbers and the names of versions
    outline: int  # a hash of its title and the anchors of its sections
    passages: list[Passage]


def cut(url: str, text: str, meta: bytes | None) -> Outline:
    """Raises ValueError if the metadata is malformed."""
    metadata = load(text, meta)
    sections = _sound(metadata.sections, len(text))
    title = _one_line(metadata.title) if metadata.title else None
    subject = [word for word in words_of(title or "") if not (word[0].isdigit() or editions.is_version(word))]
    outline = [title or url, *[section.anchor or section.title for section in sections]]
    hashes = hashed(" ".join(subject)), hashed("\n".join(outline))
    weight = _weight(url, metadata, text)
    return Outline(title, canonical_of(url, metadata), weight, *hashes, _passages(text, sections))


def _passages(text: str, sections: list[Section]) -> list[Passage]:
    starts = [*[section.start for section in sections], len(text)]
    around = [Passage(0, 0, None, "", text[: starts[0]])]  # the sections that are open, under the text before them
    passages = list(_parts(around[0]))
    for section, end in zip(sections, starts[1:], strict=True):
        while around[-1].level >= section.level:
            around.pop()
        outer, title = around[-1], _one_line(section.title)
        anchor = section.anchor[: urls.MAX_URL_LENGTH] if section.anchor else outer.anchor
        if section.level >= DEFINITION > outer.level and outer.anchor and outer.heading == title:
            anchor = outer.anchor if _NUMBERED.sub("", anchor or "") == outer.anchor else anchor  # one of its overloads
        path = f"{outer.path}\n{title}" if outer.level else title
        around.append(whole := Passage(section.start, section.level, anchor, path, text[section.start : end]))
        passages += _parts(whole) if end - section.start > LONGEST else [whole]
    return passages


def _one_line(title: str) -> str:
    return title[:_MAX_TITLE_LENGTH].replace("\n", " ")


def _sound(sections: list[Section], length: int) -> list[Section]:
    """A mirror's metadata comes from a stranger, so a section that is out of place is passed over.

    Names that are defined on one line start at the same place.
    """
    kept, least = [], 0
    for section in sections[:_MAX_SECTIONS]:
        if least <= section.start < length and 0 < section.level <= _MAX_LEVEL:
            kept.append(section)
            least = section.start + (section.level < DEFINITION)
    return kept


def _parts(section: Passage) -> Iterator[Passage]:
    """A long section is divided at a paragraph's end if it can be, and failing that at a line, sentence or word."""
    text, done = section.text, 0
    while done < len(text):
        end = len(text)
        if end - done > LONGEST:
            breaks = (text.rfind(mark, done + LONGEST // 3, done + LONGEST) for mark in ("\n\n", "\n", ". ", " "))
            end = next((place + 1 for place in breaks if place > 0), done + LONGEST)
        yield Passage(section.start + done, 0 if done else section.level, section.anchor, section.path, text[done:end])
        done = end


def _weight(url: str, metadata: Metadata, text: str) -> float:
    """Release notes, source listings, indexes and other lists of links mention everything and explain little."""
    title, length = metadata.title or "", len(text)
    aside = _aside(url, text) or next((kind for kind, pattern in _TITLES.items() if pattern.search(title)), None)
    linked = sum([len(link.text) for link in metadata.links]) / max(length, 1)
    if len(metadata.links) >= _MANY_LINKS:  # an index repeats its links, and the metadata has each only once
        linked = max(linked, 60 * len(metadata.links) / max(length, 1))
    return _WEIGHTS[aside] * (1 - min(max(1.5 * (linked - 0.25), 0), 0.6))


def _aside(url: str, text: str) -> Aside | None:
    """A folder such as `/tags/` may hold a blog's lists or a part of an API. Only the API's pages show code."""
    aside = editions.aside(url)
    if aside is Aside.INDEX and "```" in text:
        return editions.aside(f"https://host/{url.rstrip('/').rpartition('/')[2]}")
    return aside


def heading_tag(heading: str, words: Sequence[str]) -> str:
    """One token for a whole heading, whatever its case, accents and punctuation."""
    return tag(f"#{' '.join(words) or heading.strip()}")


def halves(heading: str) -> list[str]:
    """Those of a heading such as `GET /pets - List the pets`, each of which names it. Most headings have none."""
    return parts if len(parts := heading.replace(" \u2014 ", " - ").split(" - ")) == 2 else []


def keywords(text: str) -> set[str]:
    """Those of `english.KEYWORDS` that the text has as code."""
    return set(map(str.lower, _KEYWORDS.intersection(text.split("`"))))


@cache
def keyword_tag(keyword: str) -> str:
    return tag(f"`{keyword}")


def indexed_text(passage: Passage, title: str | None) -> str:
    """The passage's words, then tokens for its heading and names. The first passage stands for the title too."""
    start, level, anchor, path, text = passage
    outer, _, heading = path.rpartition("\n")
    tokens = [spelt(text)]
    if "`" in text:
        tokens += map(keyword_tag, keywords(text))
    if level:
        if defined := defined_names(heading, level, anchor):
            tokens.append(definition_tags(defined, anchor, outer, title or ""))
        tokens.append(_heading_tokens(heading, level >= DEFINITION))
    if title and not start and not (level and title == heading):
        tokens += (_heading_tokens(title, False), name_tag(title) if title.isidentifier() else "")
    return " ".join(tokens)


@lru_cache(maxsize=1024)  # a reference repeats its headings
def _heading_tokens(heading: str, is_definition: bool) -> str:
    if is_definition:
        heading = heading.partition("(")[0] or heading
    words = words_of(heading := unnumbered(heading))
    if heading.isidentifier() and heading.isascii():  # its name's tag stands for it
        return in_heading(words)
    wholes = [heading_tag(half, words_of(half)) for half in halves(heading)]
    return " ".join([in_heading(words), heading_tag(heading, words), *wholes])
