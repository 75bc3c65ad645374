"""Whether a page adds anything to a corpus, judged by its content. Pure.

Losing real content is worse than keeping a repeat, so each rule bounds what a page may have of its own.
An audit applies these rules to exports made earlier, so making one stricter needs a new export format.
"""

import re
from collections.abc import Iterable, Iterator, Sequence

from surveyor.extract.metadata import Metadata
from surveyor.http import urls
from surveyor.ledger.duplicates import LINE_MARKS, VALUE, has_own_words, is_copy, nearly_same, with_facts, words

_FEWEST_LINKS = 5
_LINK_SHARE = 0.5  # of a link list's characters
_PROSE_WORDS = 8  # outside links, from which a line is prose and not a label
_MOST_PROSE_WORDS = 20  # in a link list
_LINK_DISTANCE = 2000  # characters from the link before, within which a link's words are looked for

_FEWEST_WORDS = 100  # in a shorter page, the word that differs is often all that it has to say
_MOST_OWN_WORDS = 25  # that a near-duplicate or a repeat has, and its originals lack

PART_SHARE = 0.9  # a part is at most this much of the page that repeats it
_OWN_SHARE = 0.1  # of a page that only repeats others

_MARKUP = str.maketrans("", "", "`\\")
_NUMBERING = re.compile(r"^(?:[0-9]{1,3}\.|[A-Z]\.)+(?: |[0-9]{1,3} (?=[A-Z]))")  # `2. `, `A.1. `, `1.2 Title`
_ALPHANUMERIC = re.compile(r"[0-9A-Za-z\x80-\u1fff\u2e80-\U0010ffff]")


def has_language(lang: str | None, wanted: Sequence[str]) -> bool:
    """Basic filtering, as in RFC 4647: `en` takes in `en-GB`. With no language wanted, every page passes."""
    tag = f"{(lang or '').strip().lower().replace('_', '-')}-"
    return not wanted or any(tag.startswith(f"{prefix}-") for prefix in wanted)


def is_link_list(url: str, text: str, metadata: Metadata) -> bool:
    """Whether a page is mostly links to other pages of its host, with no code and hardly a sentence of its own."""
    if len(metadata.links) < _FEWEST_LINKS or "```" in text:
        return False
    if sum(len(link.text) for link in metadata.links) < len(text) / 10:  # a quick answer for most pages
        return False
    if len(labels := _inward_labels(url, metadata)) < _FEWEST_LINKS:
        return False
    plain = text.translate(_MARKUP)
    rest = [[word for word in words(line) if _is_word(word)] for line in _without(plain, labels)]
    if sum(len(line) for line in rest if len(line) >= _PROSE_WORDS) > _MOST_PROSE_WORDS:
        return False
    if sum(any(map(VALUE.search, line)) for line in rest) > len(labels) / 4:  # a table of facts about linked things
        return False
    unlinked = sum(len(_ALPHANUMERIC.findall(" ".join(line))) for line in rest)
    return unlinked <= (1 - _LINK_SHARE) * len(_ALPHANUMERIC.findall(plain))


def _is_word(word: str) -> bool:
    """Punctuation is not, and nor are the single letters of an index's A to Z."""
    return _ALPHANUMERIC.search(word) is not None and not (len(word) == 1 and "A" <= word <= "Z")


def _inward_labels(url: str, metadata: Metadata) -> list[str]:
    """Links to other hosts do not count, since a table of addresses that link to a block explorer is content."""
    base, host = urls.base_of(url, metadata.base), urls.parts(url).host
    targets = {href: urls.normalise(href, base) for href in {link.href.partition("#")[0] for link in metadata.links}}
    inward = {href for href, to in targets.items() if to and to != url and urls.parts(to).host == host}
    return [link.text.translate(_MARKUP) for link in metadata.links if link.href.partition("#")[0] in inward]


def _without(text: str, labels: list[str]) -> Iterator[str]:
    """A text's lines, less the words of its links. Metadata lists a repeated link only where it first stands."""
    pieces, position = [], 0
    for label in labels:
        if (start := text.find(label, position, position + _LINK_DISTANCE + len(label))) >= 0:
            pieces.append(text[position:start])
            position = start + len(label)
    known = set(labels)
    for line in " ".join([*pieces, text[position:]]).split("\n"):
        term, _, others = _unnumbered(line).partition(", ")
        pieces = [term] if others in known else [term, *others.split(", ")]
        yield " ".join(piece for piece in pieces if piece.strip() not in known)


def is_near_duplicate(text: str, original: str) -> bool:
    """Whether a page that names no canonical is a copy all the same. It has to be long, and to differ even less."""
    ours = words(text)
    is_close = len(ours) >= _FEWEST_WORDS and is_copy(text, original)
    return is_close and not has_own_words(ours, words(original), _MOST_OWN_WORDS)


def lines_of(text: str) -> set[str]:
    """Without the marks that change when a page is set inside another, such as a heading's level."""
    return {line.lstrip(LINE_MARKS) for line in text.split("\n")}


def is_part(part: set[str], whole: set[str]) -> bool:
    """Whether most of one page's lines are repeated in another's. The rest may be its own heading and signposts."""
    return _length(part & whole) > _length(part) / 2


def only_repeats(text: str, parts: Iterable[str]) -> bool:
    """Whether a page is two or more smaller pages put together, with no fact and hardly a sentence of its own.

    An all-in-one page therefore stays if it has even one chapter that the corpus otherwise lacks.
    """
    whole, count = lines_of(text), 0
    own = set(map(_unnumbered, whole))  # an all-in-one page may number its chapters
    for part in parts:
        lines = lines_of(part)
        if len(part) > PART_SHARE * len(text) or not is_part(lines, whole):
            return False
        if len(part) > len(text) / 2 and nearly_same(part, text):  # it could be left out as a copy of this very page
            return False
        own.difference_update(map(_unnumbered, lines))
        count += 1
    if count < 2 or _length(own) > _OWN_SHARE * _length(whole):
        return False
    if sum(len(words(line)) for line in own) > _MOST_OWN_WORDS:
        return False
    lines_with_facts = (line for line, facts in with_facts(text) if facts and not line.startswith("#"))
    return not own or not any(_unnumbered(line) in own for line in lines_with_facts)


def _unnumbered(line: str) -> str:
    return _NUMBERING.sub("", line.lstrip(LINE_MARKS))


def _length(lines: Iterable[str]) -> int:
    return sum(map(len, lines))
