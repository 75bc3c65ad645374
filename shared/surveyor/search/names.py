"""The names that a section defines, and how well a definition fits a name that was typed. Pure."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from surveyor.search import english
from surveyor.search.words import folded, tag, unnumbered, words_of

DEFINITION = 7  # the lowest `level` of a section that defines a name

_NAME = re.compile(r"[\w$]+(?:(?:[.#-]|::?)[\w$]+)*")
_AFTER_NAME = re.compile(r"[(\[<=]|:\s|\s[\u2013\u2014-]\s|\s*[→⇒]")
_IN_RETURN_TYPE = re.compile(r"(?:<[^()]*>|\[\])(?=[ *&]++[\w$:.]++ ?\()")  # as in `List<T> all()`
_QUALIFIER = re.compile(r"[.#]|::?|->")
_TYPED = re.compile(r"[^\w$]*+([\w$]++(?:[.:#/>-]++[\w$]++)*+)[^\w\s(]*+(\([^()]*+\))?[^\w\s]*+")
_ARITY = re.compile(r"/(\d)(\W*)$")
_OVERLOAD = re.compile(r"[-/](\d+)$|\(.*")  # at the end of an anchor
_TEMPLATE = re.compile(r"^(?:template ?<(?:[^<>]|<(?:[^<>]|<[^<>]*+>)*+>)*+> ?)++")
_KIND_AND_NAME = re.compile(r"([a-z]++) (?:\([^()]*+\) )?([\w$]++)(?!\.|::)")  # as in `func (*Jar) Open`
_MANGLED = re.compile(r"_CPPv\d(?:I.*?E)?(N[KVRO]*+)?(?=[1-9])")
_LENGTH = re.compile(r"[1-9][0-9]?")
_INHERITED = re.compile(r"(?m)^(?:(?:unsafe )?impl\b.* for |Methods from |Blanket Impl|.*\b[Ii]nherited\b)")


class Section(NamedTuple):
    """As much of a section as says what it defines."""

    level: int
    anchor: str | None
    path: str  # the titles of the sections around it, then its own, one a line
    title: str  # of its page


class TypedName(NamedTuple):
    parts: tuple[str, ...]  # `str`, `split`
    marks: str
    is_called: bool
    arity: str | None  # as in `foldl/3`

    @classmethod
    def of(cls, text: str) -> "TypedName | None":
        """The identifier that a query consists of, if it does."""
        arity = _ARITY.search(text)
        found = _TYPED.fullmatch(text[: arity.start()] + arity[2] if arity else text)
        parts = tuple(filter(None, _parts(found[1]))) if found else ()
        if not found or not parts:
            return None
        return cls(parts, _marks(text, parts[-1]), bool(found[2]), arity[1] if arity else None)


def _parts(name: str) -> list[str]:
    return [name] if name.isidentifier() else _QUALIFIER.split(name)


def _marks(text: str, name: str) -> str:
    """Signs that belong to the name as the text has it, as in `empty?`, `foldl'` and `~Path`."""
    before, _, after = text.partition("(")[0].rpartition(name)
    return "~" * before.endswith("~") + after[:1] * after.startswith(("'", "?", "!"))


def _anchored(anchor: str | None) -> list[str]:
    """The parts of the name that an anchor spells. C++ puts each after its length, as in `_CPPv4N3Jar4openEv`."""
    if not anchor or not (mangled := _MANGLED.match(anchor)):
        return _parts(_OVERLOAD.sub("", anchor)) if anchor else [""]
    parts, at = [], mangled.end()
    while length := _LENGTH.match(anchor, at):
        at = length.end() + int(length[0])
        parts.append(anchor[length.end() : at])
    return parts if mangled[1] else parts[:1]


def _after_kind(heading: str, anchor: str | None) -> str | None:
    """The name in a heading such as `type Jar`, if its anchor spells that name."""
    found = _KIND_AND_NAME.match(heading)
    return found[2] if found and found[1] in english.KINDS and found[2] == _anchored(anchor)[-1] else None


def _is_kind(label: str) -> bool:
    """As before the colon in `Class: Server` and `Data type: size_t`, but not in `pub type: u8`."""
    return label.lower() in english.KINDS or (label[:1].isupper() and label.lower().partition(" ")[2] in english.KINDS)


def defined_names(heading: str, level: int, anchor: str | None) -> dict[str, float]:
    """The identifiers that a section's heading introduces, each with a certainty from 0 to 1."""
    if heading.isidentifier() or _NAME.fullmatch(heading):  # only quicker
        return {heading: 1.0}
    if name := _after_kind(heading, anchor):
        return {name: 1.0}
    heading = _TEMPLATE.sub("", heading) if heading.startswith("template") else heading
    heading = unnumbered(_IN_RETURN_TYPE.sub("", heading) if "(" in heading else heading)
    after = _AFTER_NAME.search(heading, 1)
    if after and after[0][0] == ":" and _is_kind(heading[: after.start()]):
        heading, after = heading[after.end() :], _AFTER_NAME.search(heading[after.end() :], 1)
    lead = heading[: after.start()] if after else heading
    called = after is not None and after[0] == "(" and not lead.endswith(" ")
    found = {}
    for names in filter(None, map(_NAME.findall, lead.split(","))):
        may_be_anchored = level >= DEFINITION or "." in (anchor or "") or (called and names[0].islower())
        anchored = _anchored(anchor) if len(names) > 1 and may_be_anchored else [""]
        if anchored[-1] and _parts(names[-1])[-1] == anchored[-1]:
            found[names[-1]] = 1.0
        elif len(anchored) > 1 and names[0] == anchored[-1] and not called:  # labels follow it: `size cached property`
            found[names[0]] = 1.0
        elif len(names) == 1 or called:
            is_prose = names[0].istitle() and len(names) > 1 and level < DEFINITION and "()" in heading  # `Using len()`
            found[names[-1]] = 0.2 if len(names) > 3 else 0.6 if is_prose else 1.0
        elif len(proper := [name for name in names if name.lower() not in english.KINDS]) == 1:  # `class Path`
            found[proper[0]] = 1.0 if level >= DEFINITION or not proper[0][1:].isalpha() or level == 1 else 0.7
        elif level >= DEFINITION:  # `replay_lag interval`: the anchor may tell which it is
            named = [name for name in names if (anchor or "").endswith(_parts(name)[-1])]
            found |= {named[-1]: 1.0} if named else dict.fromkeys((names[0], names[-1]), 1 / len(names))
    return found


@lru_cache(maxsize=1024)
def _owners(line: str, *, is_title: bool = False) -> frozenset[str]:
    """The classes and modules that a heading, or a page's title, may name."""
    names = _NAME.findall(line.partition("<")[0])[:4] if is_title else defined_names(line, 1, None)
    owners = frozenset([folded(_parts(name)[-1]) for name in names])
    return owners if len(owners) == 1 else owners - english.KINDS


def _owners_around(title: str, outer: str) -> frozenset[str]:
    return _owners(title, is_title=True).union(*map(_owners, outer.split("\n")))


def _qualifiers(name: str, anchor: str | None) -> list[str]:
    """Those of the name as it is written, or of its anchor. `method` in `#method.open` is none."""
    parts, anchored = _parts(name), _anchored(anchor)
    anchored = anchored[anchored[0] in english.ANCHOR_KINDS :]
    return (anchored if len(anchored) > len(parts) and anchored[-1] == parts[-1] else parts)[:-1]


def name_tag(name: str, *, inherited: bool = False) -> str:
    """Only the last part counts, since pages and people qualify a name in different ways."""
    return tag(f"{'~' if inherited else '='}{folded(_parts(name)[-1])}")


@lru_cache(maxsize=1024)
def owner_tag(owner: str) -> str:
    return tag(f".{folded(owner)}")


@lru_cache(maxsize=256)
def _tags_around(title: str, outer: str) -> tuple[bool, str]:
    return _INHERITED.search(outer) is not None, " ".join(map(owner_tag, _owners_around(title, outer)))


def definition_tags(names: Iterable[str], anchor: str | None, outer: str, title: str) -> str:
    """Tokens for the names that a section defines, and for whatever they may belong to."""
    inherited, tags = _tags_around(title, outer)
    may_qualify = anchor is not None and ("." in anchor or anchor.startswith("_CPP"))
    for name in names:
        tags += f" {name_tag(name, inherited=inherited)}"
        if (may_qualify or not name.isidentifier()) and (qualifiers := _qualifiers(name, anchor)):
            tags += f" {owner_tag(qualifiers[-1])}"
    return tags


def fit(typed: TypedName, section: Section) -> float:
    """From 0 to 1: how surely this section is where the name is defined."""
    outer, _, heading = section.path.rpartition("\n")
    best = 0.0
    for name, certainty in defined_names(heading, section.level, section.anchor).items():
        if folded(last := _parts(name)[-1]) != folded(typed.parts[-1]):
            continue
        is_code = section.level >= DEFINITION or "(" in heading or _after_kind(heading, section.anchor)
        if section.level > 1 and _anchored(section.anchor)[-1] != last:  # the main definition has an anchor of its own
            certainty *= 0.9 if set(words_of(section.anchor or "")).issuperset(words_of(last)) else 0.8
        if last != typed.parts[-1]:
            certainty *= 0.8 if section.level == 1 else 0.6
        if _marks(heading, last) != typed.marks:
            certainty *= 0.8
        if typed.arity and (overload := _OVERLOAD.search(section.anchor or "")) and overload[1] != typed.arity:
            certainty *= 0.8
        if not is_code and (typed.is_called or section.level > 1):
            certainty *= 0.7
        if _INHERITED.search(outer):
            certainty *= 0.7
        best = max(best, certainty * _owner_fit(typed, _qualifiers(name, section.anchor), section))
    return best


def _owner_fit(typed: TypedName, qualifiers: list[str], section: Section) -> float:
    if len(typed.parts) == 1:
        return 1.0 if not qualifiers else 0.7 if qualifiers[-1] == typed.parts[0] else 0.75  # a constructor is less
    asked, outer = list(typed.parts[:-1]), section.path.rpartition("\n")[0]
    if qualifiers[-len(asked) :] == asked:
        return 1.0 if qualifiers == asked else 0.95
    if section.level == 1 and asked[-1] == typed.parts[-1]:  # `Path::Path` is the constructor, and not the class
        return 0.5
    owners = {folded(qualifiers[-1])} if qualifiers else _owners_around(section.title, outer)
    context = " ".join((section.title, outer, *qualifiers))
    if folded(asked[-1]) in owners:
        is_spelt_so = asked[-1] in (qualifiers[-1:] or context)
        is_whole = set(words_of(context)).issuperset(words_of(" ".join(asked)))
        return 0.7 + 0.1 * is_spelt_so + 0.1 * is_whole + 0.1 * (asked[-1] in section.title)
    if set(words_of(context)).issuperset(words_of(asked[-1])) and len(asked[-1]) > 2:
        return 0.6
    if any(_abbreviates(asked[-1], owner) for owner in owners):
        return 0.6 if len(qualifiers) == 1 else 0.5
    return 0.35 if typed.is_called or len(asked[-1]) <= 2 else 0.1


def _abbreviates(variable: str, owner: str) -> bool:
    """People call a `str` `s`, a `DataFrame` `df`, and a `list` `my_list`."""
    short, letters = (words_of(variable) or [""])[-1], iter(owner)
    return owner[:1] == short[:1] and all(letter in letters for letter in short)
