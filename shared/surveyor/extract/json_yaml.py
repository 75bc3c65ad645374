"""Reads JSON or YAML as dicts, lists and strings, within limits. Nothing in the input is ever run or constructed.

A number, a truth value or null stays as it was written, so `1.10`, `no` and `2027-01-31` are never turned into others.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from surveyor.extract.result import LimitExceeded, Reason

MAX_DEPTH = 100
_ALIASED_VALUES = 1_000_000  # that aliases may stand for, in all
_LITERAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?|true|false|null")
_OTHER_SPELLINGS = {"": "null", "~": "null"} | {
    spell(word): word for word in ("true", "false", "null") for spell in (str.title, str.upper)
}


class Bare(str):
    """A value that JSON writes without quotes."""

    __slots__ = ()


_CONSTANTS = {True: Bare("true"), False: Bare("false"), None: Bare("null")}


def load(text: str) -> Any:
    """Raises LimitExceeded if it is malformed, nested too deeply, or made huge or endless by its aliases."""
    try:
        return _from_json(json.loads(text, parse_int=Bare, parse_float=Bare, parse_constant=Bare, strict=False), 0)
    except RecursionError:
        raise LimitExceeded(Reason.TOO_DEEP) from None
    except ValueError:
        return _from_yaml(text)


def dump(value: Any, indent: str = "\n") -> str:
    """As JSON. With an empty `indent`, on one line."""
    if isinstance(value, str):
        return value if isinstance(value, Bare) else json.dumps(value, ensure_ascii=False)
    inner = indent and indent + "  "
    if isinstance(value, dict):
        marks, parts = "{}", [f"{dump(key)}: {dump(each, inner)}" for key, each in value.items()]
    else:
        marks, parts = "[]", [dump(each, inner) for each in value]
    return marks[0] + inner + f",{inner or ' '}".join(parts) + indent + marks[1] if parts else marks


def _from_json(value: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise LimitExceeded(Reason.TOO_DEEP)
    if not isinstance(value, dict | list):
        return _CONSTANTS[value]
    for key, each in value.items() if isinstance(value, dict) else enumerate(value):
        if not isinstance(each, str):
            value[key] = _from_json(each, depth + 1)
    return value


def _from_yaml(text: str) -> Any:
    """Its first document. It is built from the parser's events, since the library's own loaders have no limits."""
    events = yaml.parse(text, Loader=yaml.CSafeLoader)
    try:
        first = next((event for event in events if isinstance(event, yaml.NodeEvent)), None)
        return _CONSTANTS[None] if first is None else _Builder(events).build(first, 0)
    except yaml.YAMLError as error:  # libyaml looks ahead, and may meet its own limit on depth before we meet ours
        raise LimitExceeded(Reason.TOO_DEEP if "nesting depth" in str(error) else Reason.MALFORMED) from None


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int, int] | None] = {}  # a value, its size and its height. None while open
        self._values = self._aliased = self._deepest = 0

    def build(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(str(event.anchor), depth)
        if not event.anchor:
            return self._value(event, depth)
        self._anchors[event.anchor] = None
        before, deepest, self._deepest = self._values, self._deepest, depth
        value = self._value(event, depth)
        self._anchors[event.anchor] = value, self._values - before, self._deepest - depth
        self._deepest = max(self._deepest, deepest)
        return value

    def _alias(self, name: str, depth: int) -> Any:
        if name not in self._anchors:
            raise LimitExceeded(Reason.MALFORMED)
        if (known := self._anchors[name]) is None:  # it holds itself
            raise LimitExceeded(Reason.TOO_DEEP)
        value, size, height = known
        self._aliased += size
        if self._aliased > _ALIASED_VALUES:
            raise LimitExceeded(Reason.TOO_COMPLEX)
        self._count(size, depth + height)
        return value

    def _count(self, values: int, depth: int) -> None:
        self._values += values
        if depth > self._deepest:
            self._deepest = depth
            if depth > MAX_DEPTH:
                raise LimitExceeded(Reason.TOO_DEEP)

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            self._count(1 + len(event.value) // 50, depth)
            word = _OTHER_SPELLINGS.get(event.value, event.value)
            return Bare(word) if event.implicit[0] and _LITERAL.fullmatch(word) else event.value
        self._count(1, depth)
        items = []
        while not isinstance(inner := next(self._events), yaml.CollectionEndEvent):
            items.append(self.build(inner, depth + 1))
        return items if isinstance(event, yaml.SequenceStartEvent) else _mapping(items)


def _mapping(items: list[Any]) -> dict[str, Any]:
    """From keys and values in turn. `<<` brings in the keys of other mappings."""
    found: dict[str, Any] = {}
    for key, value in zip(items[::2], items[1::2], strict=True):
        if key == "<<":
            for other in value if isinstance(value, list) else [value]:
                for name, each in other.items() if isinstance(other, dict) else ():
                    found.setdefault(name, each)
        elif isinstance(key, str):
            found[str(key)] = value
    return found
