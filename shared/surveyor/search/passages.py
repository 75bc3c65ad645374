"""A page cut into passages, which are what the index holds and what a query is scored against. Pure.

A passage is a section, or a part of a long one. A page's passages, joined in order, are exactly its text.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from surveyor.extract.metadata import Metadata, Section, load, spans
from surveyor.http import editions, urls
from surveyor.http.editions import Aside
from surveyor.ledger.duplicates import canonical_of
from surveyor.search import english
from surveyor.search.words import folded, hashed, in_heading, spelt, tag, unnumbered, words_of

LONGEST = 1600  # characters
DEFINITION = 7  # the lowest `level` of a section that defines a name
_MAX_SECTIONS = 100_000  # of one page. The rest of its text is searched as part of the last
_MAX_TITLE_LENGTH = 300
_MAX_LEVEL = 12
_MANY_LINKS = 300
_WEIGHTS = {Aside.RELEASE_NOTES: 0.7, Aside.INDEX: 0.3, Aside.SOURCE: 0.3, None: 1.0}

_NAME = re.compile(r"[\w$]+(?:(?:[.#-]|::)[\w$]+)*")
_AFTER_NAME = re.compile(r"[(\[<=]|:\s|\s[\u2013\u2014-]\s|\s*→")
_KEYWORD = re.compile(f"`(?<![^ (]`)((?i:{'|'.join(sorted(english.KEYWORDS))}))[` ]")
_QUALIFIER = re.compile(r"[.#]|::")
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
    text: str

    @property
    def heading(self) -> str:
        return self.path.rpartition("\n")[2]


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
    passages = list(_parts(Passage(0, 0, None, "", text[: sections[0].start] if sections else text)))
    anchors: list[str | None] = [None]  # of the sections around this one
    for section, end, _, path in spans(sections, len(text)):
        anchors[len(path) :] = [(section.anchor or "")[: urls.MAX_URL_LENGTH] or anchors[len(path) - 1]]
        titles = "\n".join(map(_one_line, path))
        passages += _parts(Passage(section.start, section.level, anchors[-1], titles, text[section.start : end]))
    title = _one_line(metadata.title) if metadata.title else None
    subject = [word for word in words_of(title or "") if not (word[0].isdigit() or editions.is_version(word))]
    outline = [title or url, *(section.anchor or section.title for section in sections)]
    hashes = hashed(" ".join(subject)), hashed("\n".join(outline))
    return Outline(title, canonical_of(url, metadata), _weight(url, metadata, len(text)), *hashes, passages)


def _one_line(title: str) -> str:
    return title[:_MAX_TITLE_LENGTH].replace("\n", " ")


def _sound(sections: list[Section], length: int) -> list[Section]:
    """A mirror's metadata comes from a stranger, so a section that is out of place is passed over."""
    kept, least = [], 0
    for section in sections[:_MAX_SECTIONS]:
        if least <= section.start < length and 0 < section.level <= _MAX_LEVEL:
            kept.append(section)
            least = section.start + 1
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


def _weight(url: str, metadata: Metadata, length: int) -> float:
    """Release notes, source listings, indexes and other lists of links mention everything and explain little."""
    title = metadata.title or ""
    aside = editions.aside(url) or next((kind for kind, pattern in _TITLES.items() if pattern.search(title)), None)
    linked = sum([len(link.text) for link in metadata.links]) / max(length, 1)
    if len(metadata.links) >= _MANY_LINKS:  # an index repeats its links, and the metadata has each only once
        linked = max(linked, 60 * len(metadata.links) / max(length, 1))
    return _WEIGHTS[aside] * (1 - min(max(1.5 * (linked - 0.25), 0), 0.6))


def defined_names(passage: Passage) -> dict[str, float]:
    """The identifiers that the passage's own heading introduces, each with a certainty from 0 to 1."""
    if not passage.level:
        return {}
    heading = unnumbered(passage.heading)
    after = _AFTER_NAME.search(heading, 1)
    lead = heading[: after.start()] if after else heading
    called = after is not None and after[0] == "(" and not lead.endswith(" ")
    found = {}
    for names in filter(None, map(_NAME.findall, lead.split(","))):
        if len(names) == 1 or called:
            found[names[-1]] = 1.0 if len(names) <= 3 else 0.2  # a sentence that ends in a call defines nothing
        elif passage.level >= DEFINITION:  # `class Path` or `replay_lag interval`: the anchor may tell which it is
            anchored = [name for name in names if (passage.anchor or "").endswith(name_parts(name)[-1])]
            found |= {anchored[-1]: 1.0} if anchored else dict.fromkeys((names[0], names[-1]), 1 / len(names))
    return found


def name_parts(name: str) -> list[str]:
    return _QUALIFIER.split(name)


def name_tag(name: str) -> str:
    """Only the last part counts, since pages and people qualify a name in different ways."""
    return tag(f"={folded(name_parts(name)[-1])}")


def heading_tag(heading: str) -> str:
    """One token for a whole heading, whatever its case, accents and punctuation."""
    return tag(f"#{' '.join(words_of(heading)) or heading.strip()}")


def keywords(text: str) -> set[str]:
    """Those of `english.KEYWORDS` with which some code in the text's sentences begins."""
    return set(map(str.lower, _KEYWORD.findall(text))) if "`" in text else set()


def keyword_tag(keyword: str) -> str:
    return tag(f"`{keyword}")


def indexed_text(passage: Passage, title: str | None) -> str:
    """The passage's words, then tokens for its heading and names. The first passage stands for the title too."""
    headings = {passage.heading} if passage.level else set()
    if title and not passage.start:
        headings.add(title)
    tokens = [spelt(passage.text), *map(name_tag, defined_names(passage)), *map(keyword_tag, keywords(passage.text))]
    for heading in headings:
        if passage.level >= DEFINITION:
            heading = heading.partition("(")[0] or heading
        tokens += (in_heading(words_of(heading)), *map(heading_tag, {heading, unnumbered(heading)}))
    return " ".join(tokens)
