"""A specification's references, descriptions and schemas, as the words and lists of the OpenAPI recipe.

Any value may be of any type, since nothing has validated the file. One of the wrong type counts as absent.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

from surveyor.extract import document, json_yaml, markdown
from surveyor.extract.document import Block
from surveyor.extract.markdown_page import Converter
from surveyor.extract.result import LimitExceeded, Reason

Node = dict[str, Any]

_NAMED = re.compile(r"#/(?:components/schemas|definitions)/([^/]++)")
_PLAIN_WORDS = re.compile(r"[A-Za-z][^\\`*\[<&~$|\n]*+(?<!_)")
_STEP_CHARACTERS = 8  # what a look at a schema costs, though it writes nothing
_LONGEST_VALUE = 4000
_CHOICES = ("oneOf", "anyOf")
_FLAGS = {"nullable": "nullable", "readOnly": "read-only", "writeOnly": "write-only", "deprecated": "deprecated"}
_BOUNDS = {
    "const": "Always",
    "default": "Default",
    "minimum": "Minimum",
    "exclusiveMinimum": "Exclusive minimum",
    "maximum": "Maximum",
    "exclusiveMaximum": "Exclusive maximum",
    "multipleOf": "Multiple of",
    "minLength": "Minimum length",
    "maxLength": "Maximum length",
    "minItems": "Minimum items",
    "maxItems": "Maximum items",
    "pattern": "Pattern",
    "example": "Example",
}


def mapping(value: Any) -> Node:
    return value if isinstance(value, dict) else {}


def sequence(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def string(value: Any) -> str:
    """Without the NULs that mark up a run."""
    if not isinstance(value, str) or (value == "null" and isinstance(value, json_yaml.Bare)):
        return ""
    return value if value.isprintable() else document.cleaned(value)


def code(value: Any) -> str:
    """As part of a run."""
    return markdown.code_in_run(markdown.squeeze(string(value)))


def bulleted(items: list[str]) -> str:
    return "\n".join([markdown.hang("- ", item) for item in items if item])


class Place(NamedTuple):
    reach: int  # how many more named schemas, one inside another, have their fields written out here
    inside: tuple[int, ...] = ()  # the schemas around it, so that one which holds itself ends


class Schemas:
    """Raises LimitExceeded once the work would have written `budget` characters, however references multiply it."""

    def __init__(self, root: Node, budget: int) -> None:
        self._root, self._budget = root, budget
        self._described: dict[tuple[str, int], list[Block]] = {}
        self._targets: dict[str, Any] = {}
        self.links: list[tuple[str, str]] = []

    def spend(self, characters: int) -> None:
        self._budget -= characters
        if self._budget < 0:
            raise LimitExceeded(Reason.TOO_COMPLEX)

    def resolved(self, value: Any) -> Node:
        """What a reference leads to, with any keys beside it. One that loops or leaves the file keeps its `$ref`."""
        node, seen = mapping(value), set()
        while (reference := string(node.get("$ref"))) and reference not in seen:
            seen.add(reference)
            if not isinstance(target := self._target(reference), dict):
                break
            self.spend(_STEP_CHARACTERS)
            if len(node) > 1:
                self.spend(len(target))
                target = target | {key: each for key, each in node.items() if key != "$ref"}
            node = target
        return node

    def _target(self, reference: str) -> Any:
        if reference not in self._targets:
            found: Any = self._root if reference.startswith("#/") else None
            for step in unquote(reference).split("/")[1:]:
                if isinstance(found, list):
                    found = found[int(step)] if re.fullmatch("[0-9]{1,9}", step) and int(step) < len(found) else None
                else:
                    found = mapping(found).get(step.replace("~1", "/").replace("~0", "~"))
            self._targets[reference] = found
        return self._targets[reference]

    def described(self, value: Any, below: int) -> list[Block]:
        """A description, which is Markdown. Its headings are set below this many levels."""
        if (words := string(value), below) not in self._described:
            if _PLAIN_WORDS.fullmatch(words) and " _" not in words:
                self._described[words, below] = document.prose(words)
            else:
                converter = Converter(words, below)
                self._described[words, below] = converter.blocks()
                self.links += converter.links
        self.spend(len(words))
        return self._described[words, below]

    def entry(self, name: str, traits: list[str], node: Node, schema: Any, place: Place) -> str:
        """A list item: "`limit` (query, integer, required): How many.", then the schema's bounds and fields.

        `name` and `traits` are runs. The description is that of `node`, or else the schema's own.
        """
        resolved = self.resolved(schema)
        own = node.get("description") or resolved.get("description")
        flags = [word for key, word in _FLAGS.items() if "true" in (node.get(key), resolved.get(key))]
        kinds = ", ".join(filter(None, [*traits[:1], self.type_of(schema), *traits[1:], *flags]))
        head = markdown.paragraphs(f"{name} ({kinds})" if name and kinds else name or kinds)
        blocks = [block.text for block in self.described(own, 6)]
        if facts := markdown.paragraphs(self.facts(resolved, node)):
            is_short = len(blocks) == 1 and _is_prose(blocks[0])
            blocks = [f"{blocks[0]}{'.' * blocks[0][-1].isalnum()} {facts[0]}"] if is_short else blocks + facts
        if head and blocks and _is_prose(blocks[0]):
            head = [f"{head[0]}: {markdown.mid_line(blocks.pop(0))}"]
        self.spend(sum(map(len, head[:1] + facts)) + _STEP_CHARACTERS * len(place.inside))
        text, fields = "\n\n".join(head + blocks), self.fields(schema, place)
        return text + ("\n\n" if blocks else "\n") + fields if text and fields else text or fields

    def facts(self, schema: Node, beside: Node) -> str:
        """The values that it may have, as a run of sentences. An example may stand `beside` the schema."""
        parts = [schema, *self._unnamed_parts(schema)]
        values = {key: part[key] for part in parts[::-1] for key in part.keys() & {"enum", *_BOUNDS}}
        if examples := sequence(schema.get("examples")):
            values.setdefault("example", examples[0])
        if "example" in beside:
            values["example"] = beside["example"]
        allowed = ", ".join(map(self._value, sequence(values.get("enum"))))
        bounds = ((label, self._value(values[key])) for key, label in _BOUNDS.items() if key in values)
        return " ".join(f"{label}: {value}." for label, value in [("One of", allowed), *bounds] if value)

    def _unnamed_parts(self, schema: Node) -> list[Node]:
        """Where the bounds of an array, or of a value that may be null, are written."""
        choices = _choices(schema) + sequence(schema.get("allOf"))
        return [self.resolved(each) for each in (choices if len(choices) == 1 else [schema.get("items")]) if each]

    def _value(self, value: Any) -> str:
        written = value if isinstance(value, str) and value else json_yaml.dump(value, "")
        self.spend(len(written))
        return code(str(written)) if len(written) <= _LONGEST_VALUE else ""

    def type_of(self, value: Any, inside: tuple[int, ...] = ()) -> str:
        """Such as "array of `Pet`", as a run."""
        self.spend(_STEP_CHARACTERS)
        if id(value) in inside:
            return ""
        schema, inside = self.resolved(value), (*inside, id(value))
        if reference := string(schema.get("$ref")):
            return f"see {code(reference)}"
        if name := _name(value):
            return code(name)
        for key, word in (("oneOf", " or "), ("anyOf", " or "), ("allOf", " and ")):
            if kinds := [kind for each in sequence(schema.get(key)) if (kind := self.type_of(each, inside))]:
                return word.join(dict.fromkeys(kinds))
        declared = [
            string(str(each)) for each in sequence(schema.get("type")) or [schema.get("type")] if isinstance(each, str)
        ]
        kind = " or ".join(declared) or ("object" if "properties" in schema else "")
        for key, word in (("items", "array"), ("additionalProperties", "map")):
            if "properties" not in schema and mapping(schema.get(key)) and (part := self.type_of(schema[key], inside)):
                return f"{word} of {part}" + " or null" * ("null" in declared)
        return f"{kind}, {form}" if kind and (form := string(schema.get("format"))) else kind

    def fields(self, value: Any, place: Place) -> str:
        """A list of an object's properties, or of those of an array's items, and of its variants."""
        items, required = [], set[str]()
        parts = list(self._parts(value, place, set()))
        for part, _ in parts:
            required.update(map(string, sequence(part.get("required"))))
        properties = {name: (each, at) for part, at in parts for name, each in mapping(part.get("properties")).items()}
        for name, (each, at) in properties.items():
            items.append(self.entry(code(name), ["", "required" * (name in required)], {}, each, at))
        for part, at in parts:
            items += self._variants(part, at)
        return bulleted(items)

    def _parts(self, value: Any, place: Place, seen: set[int]) -> Iterator[tuple[Node, Place]]:
        """The schema, and those that it is made of. A named one is left to its own section once `reach` is used up."""
        identity = id(self._target(reference) if (reference := string(mapping(value).get("$ref"))) else value)
        if not isinstance(value, dict) or identity in seen or identity in place.inside:
            return
        if _name(value) and place.reach <= 0:
            return
        seen.add(identity)
        schema = self.resolved(value)
        self.spend(_STEP_CHARACTERS + len(sequence(schema.get("required"))))
        inside = (*place.inside, identity)
        for each in sequence(schema.get("allOf")):
            yield from self._parts(each, Place(place.reach, inside), seen)
        inner = Place(place.reach - bool(_name(value)), inside)
        yield schema, inner
        choices = _choices(schema)
        for each in (schema.get("items"), schema.get("additionalProperties"), *(choices if len(choices) == 1 else ())):
            yield from self._parts(each, inner, seen)

    def _variants(self, schema: Node, place: Place) -> list[str]:
        """Only those that say more than their type, which the line above has."""
        if len(choices := _choices(schema)) < 2:
            return []
        told = [each for each in choices if mapping(each).keys() - {"type", "format", "title"}]
        shown = [each for each in told if place.reach > 0 or not _name(each)]
        return [self.entry(f"Variant {string(each.get('title'))}", [], {}, each, place) for each in shown]


def _name(value: Any) -> str:
    found = _NAMED.fullmatch(string(mapping(value).get("$ref")))
    return unquote(found[1]).replace("~1", "/").replace("~0", "~") if found else ""


def _is_null(schema: Any) -> bool:
    return mapping(schema).get("type") == "null"


def _choices(schema: Node) -> list[Any]:
    return [each for key in _CHOICES for each in sequence(schema.get(key)) if not _is_null(each)]


def _is_prose(block: str) -> bool:
    return not markdown.starts_block(block)
