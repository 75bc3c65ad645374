"""Which current pages are one page under several addresses. Search and export share these rules, which are pure.

1. A page is an alias of its `rel=canonical` when `is_alias` says so.
2. Of the remaining pages, those with the same text are one page, under the address that `keeping_order` puts first.

An audit applies these rules to exports made earlier, so making them stricter needs a new export format.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator

from surveyor.extract.metadata import Metadata
from surveyor.http import editions, urls

# Thai, Lao, Chinese and Japanese put no spaces between words, so each of their characters counts as one.
# The ranges are spelt out because `\w` and `\s` change with Python's Unicode tables.
_UNSPACED = "\u0e00-\u0eff\u2e80-\u9fff"
_WORD = re.compile(f"[^\x00-\x20{_UNSPACED}]+|[{_UNSPACED}]")
_RUN = 6

LINE_MARKS = " #>*-:"
VALUE = re.compile(r"^[^A-Za-z]*[0-9]|^(?=.*[0-9]).{20}|`|://")  # a number, a hash or address, code, a URL
_MAY_HAVE_VALUES = re.compile(r"[0-9`/]")
_STAMP = re.compile(
    r"\b(?:version|release|build|revision):? \S*\d\S*|\b20\d\d-\d\d-\d\d\S*"
    r"|\b(?:updated|modified|generated)\b.{0,30}20\d\d\b",
    re.IGNORECASE | re.ASCII,
)
_STAMP_LENGTH = 120


def url_order(url: str) -> tuple[int, str]:
    """A sort key for addresses: the shortest comes first."""
    return len(url), url


def keeping_order(url: str) -> tuple[object, ...]:
    """A sort key for the copies of one page: the current version of a manual comes first, and then the shortest."""
    return editions.preference(url), url_order(url)


def canonical_of(url: str, metadata: Metadata) -> str | None:
    """The other page that a page names as its `rel=canonical`, as a `urls.identity`. None if it names no other."""
    target = urls.normalise(metadata.canonical, urls.base_of(url, metadata.base)) if metadata.canonical else None
    if target is None or urls.identity(target) == urls.identity(url):
        return None
    return urls.identity(target)


def is_alias(page: str, canonical: Callable[[str], str | None], text: Callable[[str], str | None]) -> bool:
    """Whether a current page is a copy of the page `canonical(page)`. Pages are named by their `urls.identity`.

    `canonical` gives a current page's `canonical_of`, and `text` its text, or None for a page that is not current.
    A canonical that we do not hold, or of which it is no copy, changes nothing. Nor does one that is a copy of
    a third page, so an alias never leads to another alias, and pages that name each other both stay.
    A page never gives way to an older version of itself, which a site that forgot to move its canonicals names.
    """

    def copied(page: str) -> str | None:
        target = canonical(page)
        original = None if target is None or _is_older(target, page) else text(target)
        return target if original is not None and is_copy(text(page) or "", original) else None

    target = copied(page)
    return target is not None and copied(target) is None


def _is_older(url: str, than: str) -> bool:
    one, other = editions.edition(url), editions.edition(than)
    return bool(one.version) and one.page == other.page and editions.preference(url) > editions.preference(than)


def is_copy(text: str, original: str) -> bool:
    """Whether a text differs from another in a few words of prose alone.

    Two networks' pages that differ only in a chain id or an address are both content. So no heading or fact may go.
    """
    if text == original:
        return True
    return not _headings_and_facts(text) - _headings_and_facts(original) and nearly_same(text, original)


def _headings_and_facts(text: str) -> Counter[str]:
    """The facts of a line stay together, so that values which change places between table rows are noticed."""
    lines = (line if line.startswith("#") else " ".join(facts) for line, facts in with_facts(text))
    return Counter(filter(None, lines))


def with_facts(text: str) -> Iterator[tuple[str, list[str]]]:
    """Each line with its facts: all the words of code or of a table row, and elsewhere numbers, addresses and URLs.

    A date or a version on a short line is no fact, since it is what tells copies of one page apart.
    """
    in_code = False
    for line in text.split("\n"):
        bare = line.lstrip(LINE_MARKS)
        in_code ^= bare.startswith("```")
        if in_code or bare.startswith("|"):
            yield line, words(line)
        elif _MAY_HAVE_VALUES.search(line):
            unstamped = _STAMP.sub("", line) if len(line) <= _STAMP_LENGTH else line
            yield line, list(filter(VALUE.search, words(unstamped)))
        else:
            yield line, []


def nearly_same(text: str, other: str) -> bool:
    """Whether at most one word in twenty differs. In a short text three may, up to one word in five."""
    if text == other:
        return True
    ours, theirs = words(text), words(other)
    length = max(len(ours), len(theirs))
    allowed = max(length // 20, min(length // 5, 3))
    return not has_own_words(ours, theirs, allowed) and not has_own_words(theirs, ours, allowed)


def has_own_words(ours: list[str], theirs: list[str], allowed: int) -> bool:
    """Whether a text has more than `allowed` words that another lacks, or has them in quite another order.

    One changed word spoils `_RUN` runs of that many words, so counting runs takes order into account in linear time.
    """
    if (Counter(ours) - Counter(theirs)).total() > allowed:
        return True
    return (_runs(ours) - _runs(theirs)).total() > _RUN * allowed


def _runs(words: list[str]) -> Counter[int]:
    return Counter(map(hash, zip(*(words[start:] for start in range(_RUN)), strict=False)))


def words(text: str) -> list[str]:
    """In order, each with its punctuation."""
    return text.split() if text.isascii() else _WORD.findall(text)  # the first is only quicker
