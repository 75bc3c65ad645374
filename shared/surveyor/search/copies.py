"""Which pages are one hit: the versions and readings of a page, and pages that say the same."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

from surveyor.http import editions, urls
from surveyor.ledger.duplicates import is_alias
from surveyor.search.index import PageRow, SearchIndex
from surveyor.search.words import words_of

_TEX_COMMAND = re.compile(r"\\([A-Za-z]+)")
_SYMBOL = re.compile("[a-z\u0370-\u03ff\u2100-\u214f]")  # a letter as mathematics uses it
_DIGIT = re.compile(r"\d")
_TWINS_TRIED = 3  # for one page, among the better hits with its outline
_LONG_PAGE = 100  # different words


class Held(NamedTuple):
    """A page, in the index that holds it."""

    within: SearchIndex
    page: PageRow

    @property
    def url(self) -> str:
        return self.page.record.url


def by_version(pages: Sequence[Held]) -> list[list[Held]]:
    """Each list has the versions and readings of one page, from the one that should stand for it.

    That is the preferred version, with the text that was read last, from the first source in `pages` that has it.
    """
    families = defaultdict(list)
    for each in pages:
        families[each.page.family].append(each)
    return [versions for family in families.values() for versions in (_split(family) if family[1:] else [family])]


def _split(family: list[Held]) -> list[list[Held]]:
    texts_by_date = [each.page.record.sha256 for each in sorted(family, key=lambda each: each.page.record.fetched_at)]
    recency = {sha256: place for place, sha256 in enumerate(texts_by_date)}
    found: list[list[Held]] = []
    for each in sorted(family, key=lambda each: (editions.preference(each.url), -recency[each.page.record.sha256])):
        if versions := next((versions for versions in found if _is_version_of(each, versions[0])), None):
            versions.append(each)
        else:
            found.append([each])
    return found


def _is_version_of(one: Held, other: Held) -> bool:
    """`/dev/` and `/2/` may be a guide for developers and a second chapter, so there the titles have to agree."""
    return (
        one.page.subject == other.page.subject
        or urls.identity(one.url) == urls.identity(other.url)
        or (editions.edition(one.url).is_certain and editions.edition(other.url).is_certain)
    )


def versions_of(held: Held, indexes: Iterable[SearchIndex]) -> list[Held]:
    """All that are held, this one too, in the order of `by_version`."""
    family = [Held(index, page) for index in indexes for page in index.family(held.page)]
    return next(versions for versions in by_version(family) if held in versions)


class Sameness:
    """Gives pages that say the same one digest: that of a canonical's text, or of the first of some twins."""

    def __init__(self) -> None:
        self._texts: dict[Held, str] = {}
        self._outlines: dict[int, dict[str, Held]] = defaultdict(dict)  # the first page with each digest
        self._wording = cache(lambda held: _Wording.of(held.within.text(held.page)))

    def text_of(self, held: Held) -> str:
        if held not in self._texts:
            text, alike = _original_text(held), self._outlines[held.page.outline]
            if text not in alike:
                tried = islice(alike.items(), _TWINS_TRIED)
                text = next((its for its, twin in tried if self._wording(held).is_twin_of(self._wording(twin))), text)
            alike.setdefault(text, held)
            self._texts[held] = text
        return self._texts[held]

    def known_text_of(self, held: Held) -> str:
        """Quicker, since it compares a page only if its canonical has a text that `text_of` has given."""
        original = held.page.canonical and held.within.page(held.page.canonical)
        if original and original.record.sha256 in self._texts.values():
            return self.text_of(held)
        return self._texts.get(held, held.page.record.sha256)


def _original_text(held: Held) -> str:
    """The digest of its canonical's text if the page is an alias, and otherwise of its own."""
    index, page = held
    if page.canonical is None or (original := index.page(page.canonical)) is None:
        return page.record.sha256

    def canonical(url: str) -> str | None:
        return found.canonical if (found := index.page(url)) else None

    @cache
    def text(url: str) -> str | None:
        return index.text(found) if (found := index.page(url)) else None

    return (original if is_alias(urls.identity(page.record.url), canonical, text) else page).record.sha256


class _Wording(NamedTuple):
    """The words of a text, whatever its markup."""

    words: set[str]
    commands: set[str]  # of TeX

    @classmethod
    def of(cls, text: str) -> "_Wording":
        return cls(set(words_of(_TEX_COMMAND.sub(" ", text))), set(map(str.lower, _TEX_COMMAND.findall(text))))

    def is_twin_of(self, other: "_Wording") -> bool:
        """For pages with one outline. A long one may differ in a word, as in its link to the other, but no number."""
        differing = self.words ^ other.words
        if typeset := self.commands != other.commands:
            differing = {word for word in differing - self.commands - other.commands if not _SYMBOL.fullmatch(word)}
        is_number = str.isdecimal if typeset else _DIGIT.search  # a formula runs digits and letters together
        allowed = 2 * (typeset or len(self.words) > _LONG_PAGE) + typeset * len(self.words) // 100
        return len(differing) <= allowed and not any(map(is_number, differing))
