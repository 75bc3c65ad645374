"""A query as typed: words, "quoted phrases" and filters. There are no operators, so no syntax errors. Pure."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from surveyor.errors import UsageError
from surveyor.http import editions
from surveyor.search import english
from surveyor.search.names import TypedName
from surveyor.search.scope import Scope, place_named
from surveyor.search.words import UNSPACED, spelt_alike, stems, words_of

MAX_QUERY_LENGTH = 2000
MAX_PHRASE_WORDS = 100  # each has its positions compared in every passage that holds them all
MAX_WORDS_SOUGHT = 20  # of a longer query, the first and last ten: a pasted traceback ends with its message

_PIECE = re.compile(r'["“„]([^"“”]*)["”“]|([^\s"“”„]+)')
_UNPRINTABLE = re.compile("[\x00-\x1f\ud800-\udfff]")
_NUMBERED_NAME = re.compile(r"\W*([A-Za-z]{2,})-?([0-9]+)\W*")
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]+[.,?!]*")
_BETWEEN_NAMES = re.compile(r"[(){}\[\],;=]")
_CONTRACTION = re.compile(r"\b\w+n['\u2019]t\b|(?<=\w)['\u2019](?:s|m|d|re|ve|ll)\b", re.IGNORECASE)
_SEVERITY = re.compile(r"^\s*(?:error|fatal|warning|panic):\s+(?=\S)", re.IGNORECASE)
_PASTED = re.compile(
    r"""(?i:error|exception|fatal|warning|panic|traceback)\b[^:"]{0,30}:|\w[(\[][^"()]*"|=\s*" """, re.X
)

_HIRAGANA, _KATAKANA = "\u3040-\u309f", "\u30a0-\u30fa\u30fc-\u30ff"
_SYLLABLES = "\u3400-\u9fff\uac00-\ud7a3\uf900-\ufaff"  # Han and Hangul, whose words mostly have two characters
_SCRIPT_RUN = re.compile(
    f"(?P<grammar>[{_HIRAGANA}]+)|(?P<syllables>[{_SYLLABLES}]+)"
    f"|(?P<letters>[{_KATAKANA}]+|[\u0e00-\u17ff]+)|[^{UNSPACED}\u3000-\u303f]+"
)
_HAS_UNSPACED = re.compile(f"[{UNSPACED}]")
_ASKING = re.compile("如何|怎么样|怎[么麼样樣]|[为為]?什[么麼]|[请請][问問]|是否|(?<!目)的|[吗嗎呢]")


class Role(Enum):
    WORD = auto()
    PHRASE = auto()  # it was in quotes, and has to be there
    VALUE = auto()  # the asker's own name or value, in a pasted error or call
    FILLER = auto()  # it says little of what is wanted
    KEYWORD = auto()  # `with` in `with statement`. It is spelt alone, as typed, then with each such noun
    FRAGMENT = auto()  # a few characters of an unspaced script, which may or may not be a word


class Term(NamedTuple):
    """Words that must stand together and in order, in any one of these spellings."""

    typed: str
    spellings: tuple[tuple[str, ...], ...]
    role: Role = Role.WORD
    alike: tuple[str, ...] = ()  # words that count for it, though for less

    @property
    def words(self) -> tuple[str, ...]:
        return self.spellings[0]

    @property
    def required(self) -> bool:
        return self.role is Role.PHRASE

    @property
    def loosely(self) -> "Term":
        """The words that count for it, as a term of their own."""
        return Term(self.typed, tuple((word,) for word in self.alike))


@dataclass(frozen=True)
class Query:
    text: str  # without the filters and the quotes
    terms: tuple[Term, ...]
    scope: Scope | None

    @property
    def name(self) -> TypedName | None:
        return TypedName.of(self.text)


def parse(typed: str, site: str | None = None, version: str | None = None) -> Query:
    """`site` and `version` override a `site:` and a `version:` in the query."""
    if len(typed) > MAX_QUERY_LENGTH:
        raise UsageError(f"a query may have {MAX_QUERY_LENGTH:,} characters at most")
    typed = spelt_alike(unicodedata.normalize("NFC", _UNPRINTABLE.sub(" ", typed)).replace("\ufeff", ""))
    pieces, scope = _without_filters(_PIECE.findall(_SEVERITY.sub("", typed)), site, version)
    terms: list[Term] = []
    for quoted, bare in pieces:
        if not quoted:
            terms += _loose_terms(bare)
        elif _PASTED.search(typed) or _is_value(quoted, pieces):
            terms += (term._replace(role=Role.VALUE) for term in _loose_terms(quoted))
        elif words := words_of(quoted):
            terms.append(Term(quoted, (tuple(words),), Role.PHRASE))
    if any(len(term.words) > MAX_PHRASE_WORDS for term in terms):
        raise UsageError(f"a phrase may have {MAX_PHRASE_WORDS} words at most")
    text = " ".join(quoted or bare for quoted, bare in pieces).strip()
    terms = _with_keywords(terms or list(terms_of(text)))
    return Query(text, telling(_with_alike(terms)), scope)


def _without_filters(
    pieces: list[tuple[str, str]], site: str | None, version: str | None
) -> tuple[list[tuple[str, str]], Scope | None]:
    kept, place, wanted = [], None, ""
    for quoted, bare in pieces:
        name, _, value = bare.partition(":")
        if name.lower() == "site" and (named := place_named(value)):
            place = named
        elif name.lower() == "version" and _is_version(value):
            wanted = value
        else:
            kept.append((quoted, bare))
    if site and site.strip() and (place := place_named(site)) is None:
        raise UsageError(f"{site[:200]!r} is not a host name such as docs.example.org, or a path such as /guide")
    if version and version.strip() and not _is_version(wanted := version.strip()):
        raise UsageError(f"{version[:200]!r} is not a version such as 2.2, v3 or stable")
    scope = (place or Scope())._replace(version=wanted)
    return kept, scope if any(scope) else None


def _is_version(written: str) -> bool:
    return editions.is_version(written) or editions.is_version(f"v{written}")


def _is_value(quoted: str, pieces: list[tuple[str, str]]) -> bool:
    """In a message such as `database "shop" does not exist`, quotes hold a name that no manual has."""
    around = [bare.lower().replace("\u2019", "'").strip(".,:") for _, bare in pieces if bare]
    if len(around) < 2 or around[0] in english.QUESTION_WORDS:
        return False
    return not english.COMPLAINTS.isdisjoint(around) or (len(around) > 2 and " " not in quoted and not pieces[0][0])


def _loose_terms(text: str) -> Iterator[Term]:
    return terms_of(_BETWEEN_NAMES.sub(" ", _CONTRACTION.sub("", text)))


def terms_of(text: str) -> Iterator[Term]:
    """One for each run of characters between spaces. People write both `ERC-20` and `ERC20`."""
    for typed in text.split():
        if name := _NUMBERED_NAME.fullmatch(typed):
            letters, digits = name[1].lower(), name[2]
            yield Term(typed, ((letters, digits), (letters + digits,)))
        elif _HAS_UNSPACED.search(typed):
            yield from _fragments(typed)
        elif words := words_of(typed):
            yield Term(typed, (tuple(words),))


def _fragments(typed: str) -> Iterator[Term]:
    """With no dictionary to say where words end, every few neighbouring characters are taken for one."""
    runs = list(_SCRIPT_RUN.finditer(_ASKING.sub(" ", typed).strip() or typed))
    for run in [run for run in runs if not run["grammar"] or len(run[0]) > 4] or runs:
        if run.lastgroup is None:
            yield from terms_of(run[0])
            continue
        words, size = words_of(run[0]), 2 if run["syllables"] else 4
        for start in range(max(len(words) - size, 0) + bool(words)):
            fragment = tuple(words[start : start + size])
            yield Term("".join(fragment), (fragment,), Role.FRAGMENT if len(words) > size else Role.WORD)


def _with_keywords(terms: list[Term]) -> list[Term]:
    """A word such as `with` is the very subject if it is in backticks, or before a word such as `statement`.

    So it is in a query of two words, as in `yield from`.
    """
    marked = list(terms)
    for place, term in enumerate(terms):
        if not _is_stop_word(term) or term.words[0] not in english.KEYWORDS:
            continue
        if any(following.words[0].removesuffix("s") in english.SYNTAX for following in terms[place + 1 : place + 2]):
            marked[place + 1] = terms[place + 1]._replace(role=Role.FILLER, alike=tuple(sorted(english.SYNTAX)))
            pair = terms[place : place + 2]
        elif len(terms) == 2 or "`" in term.typed:
            pair = terms if len(terms) == 2 else [term, *terms_of("keyword")]
        else:
            continue
        constructs = [(*term.words, noun) for noun in sorted(english.SYNTAX)]
        marked[place] = Term(term.typed, (term.words, pair[0].words + pair[1].words, *constructs), Role.KEYWORD)
    return marked


def _with_alike(terms: list[Term]) -> list[Term]:
    """In a question, `delete` also stands for `remove`, and `check out` for `checkout`. Code stays as it is."""
    if len(terms) < 2:
        return terms
    plain = [term.words[0] if _is_plain(term) else "" for term in terms]
    stem_of, marked = stems(set(plain)), []
    for place, (term, word) in enumerate(zip(terms, plain, strict=True)):
        if word:
            pairs = (plain[start : start + 2] for start in (place - 1, place) if 0 <= start < len(terms) - 1)
            joined = ["".join(pair) for pair in pairs if all(pair) and english.STOP_WORDS.isdisjoint(pair)]
            adjective = [word[:-2]] if word.endswith("ly") and len(word) > 6 else []  # the stemmer leaves `strictly`
            role = Role.FILLER if word in english.FILLERS else term.role
            term = term._replace(role=role, alike=(*_synonyms().get(stem_of[word], ()), *joined, *adjective))
        marked.append(term)
    return marked


def _is_plain(term: Term) -> bool:
    return term.role is Role.WORD and _PLAIN_WORD.fullmatch(term.typed) is not None


@cache
def _synonyms() -> dict[str, list[str]]:
    """By stem."""
    stem_of = stems({word for group in english.SYNONYMS for word in group})
    found: dict[str, list[str]] = defaultdict(list)
    for group in english.SYNONYMS:
        for word in group:
            found[stem_of[word]] += (other for other in group if stem_of[other] != stem_of[word])
    return dict(found)


def telling(terms: list[Term]) -> tuple[Term, ...]:
    """Without repeats, and without words such as `how` and `the` unless there are no others."""
    kept = [term for term in terms if not _is_stop_word(term)] or terms
    distinct = list({(term.spellings, term.required): term for term in kept}.values())
    optional, half = [term for term in distinct if not term.required], MAX_WORDS_SOUGHT // 2
    return tuple(term for term in distinct if term not in optional[half:-half])


def _is_stop_word(term: Term) -> bool:
    """`BY` in `GROUP BY` is not one, nor is `__if__`."""
    is_code = (term.typed.isupper() and term.typed not in ("A", "I", "AND", "OR")) or "_" in term.typed
    return term.role in (Role.WORD, Role.VALUE) and not is_code and " ".join(term.words) in english.STOP_WORDS
