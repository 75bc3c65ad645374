"""The recipe for OpenAPI 3 and Swagger 2: a section for each operation, and one for each named schema."""

import re
from collections.abc import Iterator
from typing import Any

from surveyor.extract import document, json_yaml, markdown
from surveyor.extract.document import Block, heading, prose
from surveyor.extract.openapi_schemas import Node, Place, Schemas, bulleted, code, mapping, sequence, string
from surveyor.extract.result import RECIPES, Extraction, Format, LimitExceeded, Reason, longest_text

_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace", "query")
_LONGEST_EXAMPLE = 4000
_NOT_IN_AN_ANCHOR = re.compile(r"[^A-Za-z0-9_.-]++")


def is_specification(value: Any) -> bool:
    root = mapping(value)
    has_content = any(isinstance(root.get(key), dict) for key in ("info", "paths"))
    return has_content and string(root.get("openapi") or root.get("swagger"))[:1].isdigit()


def read_specification(root: Node, page_bytes: int) -> Extraction:
    """Raises LimitExceeded. If repeating a schema's fields in each operation would pass the limit, it is only named."""
    try:
        return _read(root, longest_text(page_bytes), reach=1)
    except LimitExceeded:
        return _read(root, longest_text(page_bytes), reach=0)


def _read(root: Node, budget: int, reach: int) -> Extraction:
    schemas, info = Schemas(root, budget), mapping(root.get("info"))
    blocks = [block for block in _Writer(root, schemas, reach).blocks() if block.text]
    if len(text := document.joined(blocks)) > budget:
        raise LimitExceeded(Reason.TOO_COMPLEX)
    # `info.license` is the API's, which need not be that of its documentation.
    metadata = document.metadata(blocks, schemas.links, title=string(info.get("title")))
    return Extraction(text + "\n", None, [], None, None, [], metadata, recipe=RECIPES[Format.OPENAPI])


class _Writer:
    def __init__(self, root: Node, schemas: Schemas, reach: int) -> None:
        self._root, self._schemas, self._place = root, schemas, Place(reach)
        self._components = mapping(root.get("components"))

    def blocks(self) -> Iterator[Block]:
        root, info = self._root, mapping(self._root.get("info"))
        yield from heading(1, string(info.get("title"))) or heading(1, "API")
        yield from _labelled("Version", string(info.get("version")))
        yield from prose(string(info.get("summary")))
        yield from self._described(info, 1)
        yield from _labelled("Licence", string(mapping(info.get("license")).get("name")))
        yield from self._servers(root)
        yield from self._authentication()
        yield from self._groups()
        if hooks := list(self._operations(root.get("webhooks") or root.get("x-webhooks"))):
            yield from heading(2, "Webhooks")
            yield from (block for each in hooks for block in self._operation(*each, level=3))
        yield from self._named_schemas()

    def _described(self, node: Node, level: int) -> Iterator[Block]:
        yield from self._schemas.described(node.get("description"), level)
        more = mapping(node.get("externalDocs"))
        if (url := string(more.get("url"))) and (words := string(more.get("description")) or "More"):
            self._schemas.links.append((url, words))

    def _servers(self, node: Node) -> Iterator[Block]:
        servers = [mapping(each) for each in sequence(node.get("servers"))]
        if address := string(node.get("host")) + string(node.get("basePath")):
            schemes = [f"{string(each)}://" for each in sequence(node.get("schemes"))[:4] if node.get("host")]
            servers += [{"url": scheme + address} for scheme in schemes or [""]]
        yield from _list(
            "Servers", [self._entry(code(each.get("url")), [], each, _variables(each)) for each in servers]
        )

    def _authentication(self) -> Iterator[Block]:
        schemes = mapping(self._components.get("securitySchemes") or self._root.get("securityDefinitions"))
        if schemes:
            yield from heading(2, "Authentication")
            yield Block(bulleted([self._scheme(name, self._schemas.resolved(each)) for name, each in schemes.items()]))

    def _scheme(self, name: str, scheme: Node) -> str:
        traits = [string(scheme.get(key)) for key in ("type", "scheme", "bearerFormat", "flow", "in")]
        details = []
        for flow, values in [("", scheme), *mapping(scheme.get("flows")).items()]:
            for key in ("authorizationUrl", "tokenUrl", "refreshUrl", "openIdConnectUrl"):
                if url := code(mapping(values).get(key)):
                    details.append(self._entry(f"{string(flow)} {key} {url}", [], {}))
            scopes = mapping(mapping(values).get("scopes")).items()
            details += [self._entry(code(scope), ["scope"], {"description": words}) for scope, words in scopes]
        text = self._entry(code(name), [*traits, code(scheme.get("name"))], scheme)
        return f"{text}\n{bulleted(list(dict.fromkeys(details)))}" if details else text

    def _operations(self, paths: Any) -> Iterator[tuple[str, Node, Node]]:
        """Each one's method and path, itself, and what it shares with the others of its path."""
        for path, value in mapping(paths).items():
            shared = {} if path.startswith("x-") else self._schemas.resolved(value)
            self._schemas.spend(len(shared))
            if "$ref" in shared:
                yield string(path), {"$ref": shared["$ref"]}, {}
            for method, operation in shared.items():
                if method in _METHODS and isinstance(operation, dict):
                    yield f"{method.upper()} {string(path)}", self._schemas.resolved(operation), shared

    def _groups(self) -> Iterator[Block]:
        """Operations stand under their first tag, in the order of `tags`."""
        tags = {string(mapping(tag).get("name")): mapping(tag) for tag in sequence(self._root.get("tags"))}
        groups: dict[str, list[tuple[str, Node, Node]]] = {name: [] for name in ["", *tags]}
        for each in self._operations(self._root.get("paths")):
            groups.setdefault(string(next(iter(sequence(each[1].get("tags"))), "")), []).append(each)
        for name, operations in groups.items():
            tag = tags.get(name, {})
            title = heading(2, string(tag.get("x-displayName")) or name) if operations or "description" in tag else []
            yield from title
            yield from self._described(tag, 2)
            for each in operations:
                yield from self._operation(*each, level=3 if title else 2)

    def _operation(self, name: str, operation: Node, shared: Node, level: int) -> Iterator[Block]:
        summary, own_id = string(operation.get("summary") or shared.get("summary")), operation.get("operationId")
        anchor = _NOT_IN_AN_ANCHOR.sub("-", string(own_id) or name.lower()).strip("-")
        self._schemas.spend(len(name) + len(summary) + len(anchor))
        yield from heading(level, f"{name} - {summary}" if summary else name, anchor)
        yield from prose("Deprecated." if operation.get("deprecated") == "true" else "")
        yield from _labelled("See", code(operation.get("$ref")))
        yield from self._described(operation if "description" in operation else shared, level)
        yield from _labelled("Operation ID", code(own_id))
        yield from self._servers(operation if "servers" in operation else shared)
        yield from _labelled("Authentication", self._security(operation.get("security", self._root.get("security"))))
        parameters = self._parameters(operation, shared)
        body = self._schemas.resolved(operation.get("requestBody") or parameters.pop(("body", ""), None))
        yield from _list("Parameters", [self._parameter(each) for each in parameters.values()])
        if body:
            yield from _list("Request body", self._contents("", body, self._media_types(operation, "consumes")))
        yield from _list("Responses", list(self._responses(operation)))
        for sample in map(mapping, sequence(operation.get("x-codeSamples") or operation.get("x-code-samples"))):
            language = re.sub(r"[^\w+#-]", "", string(sample.get("lang"))).lower()
            yield self._fenced(string(sample.get("source")), language)
        for callback in mapping(operation.get("callbacks")).values() if level < 4 else ():
            for path, inner, around in self._operations(self._schemas.resolved(callback)):
                yield from self._operation(f"Callback {path}", inner, around, 4)

    def _security(self, requirements: Any) -> str:
        options = []
        for requirement in sequence(requirements):
            scopes = {code(name): ", ".join(map(code, sequence(each))) for name, each in mapping(requirement).items()}
            options.append(
                " and ".join(f"{name} ({each})" if each else name for name, each in scopes.items()) or "none"
            )
        self._schemas.spend(sum(map(len, options)))
        return " or ".join(options)

    def _parameters(self, operation: Node, shared: Node) -> dict[tuple[str, str], Node]:
        """An operation's own replace those of its path. Swagger 2 has the body among them."""
        found = {}
        for value in sequence(shared.get("parameters")) + sequence(operation.get("parameters")):
            where = string((each := self._schemas.resolved(value)).get("in"))
            found[where, "" if where == "body" else string(each.get("name") or each.get("$ref"))] = each
        self._schemas.spend(len(found))
        return found

    def _parameter(self, node: Node) -> str:
        """In Swagger 2 a parameter or a header is its own schema."""
        content = mapping(next(iter(mapping(node.get("content")).values()), None))
        traits = [string(node.get("in")), "required" * (node.get("required") == "true")]
        return self._entry(code(node.get("name")), traits, node, node.get("schema") or content.get("schema") or node)

    def _responses(self, operation: Node) -> Iterator[str]:
        for status, value in mapping(operation.get("responses")).items():
            if not status.startswith("x-"):
                response = self._schemas.resolved(value)
                first, *others = self._contents(code(status), response, self._media_types(operation, "produces"))
                headers = [
                    self._parameter(self._schemas.resolved(each) | {"name": name, "in": "header"})
                    for name, each in mapping(response.get("headers")).items()
                ]
                yield first + ("\n\n" if "\n\n" in first else "\n") + bulleted(headers) if headers else first
                yield from others

    def _media_types(self, operation: Node, key: str) -> list[str]:
        return [string(each) for each in sequence(operation.get(key) or self._root.get(key))[:10]]

    def _contents(self, name: str, node: Node, media_types: list[str]) -> list[str]:
        """An item for each schema that a body or a response may have. Media types that share one are named together."""
        content = mapping(node.get("content"))
        if not content and "schema" in node:
            examples = mapping(node.get("examples"))
            content = {each: {"schema": node["schema"], "example": examples.get(each)} for each in media_types or [""]}
        groups: list[tuple[list[str], Node]] = []
        for media_type, value in content.items():
            self._schemas.spend(1)
            if groups and groups[-1][1].get("schema") == mapping(value).get("schema"):
                groups[-1][0].append(code(media_type))
            else:
                groups.append(([code(media_type)], mapping(value)))
        items: list[str] = []
        for names, value in groups or [([], {"schema": node if "$ref" in node else None})]:
            types, required = " or ".join(filter(None, names)), "required" * (node.get("required") == "true")
            about = {} if items else {"description": node.get("description")}
            item = self._entry(name or types, [name and types, required], about, value.get("schema"))
            items.append("\n\n".join(filter(None, (item, self._example(value)))))
        return items

    def _example(self, content: Node) -> str:
        """The first one, unless it is very long."""
        first = self._schemas.resolved(next(iter(mapping(content.get("examples")).values()), None))
        if (value := content.get("example") or first.get("value")) is None:
            return ""
        written, language = (value, "") if isinstance(value, str) else (json_yaml.dump(value), "json")
        if len(written) > _LONGEST_EXAMPLE:
            self._schemas.spend(len(written) // 10)
            return ""
        return self._fenced(string(written), language).text

    def _fenced(self, source: str, language: str) -> Block:
        self._schemas.spend(len(source))
        return Block(markdown.fenced(source, language))

    def _named_schemas(self) -> Iterator[Block]:
        named = mapping(self._components.get("schemas") or self._root.get("definitions"))
        yield from heading(2, "Schemas" if named else "")
        for name, value in named.items():
            schema = self._schemas.resolved(value)
            yield from heading(3, string(name), "schema-" + _NOT_IN_AN_ANCHOR.sub("-", name))
            yield from self._described(schema, 3)
            kind = self._schemas.type_of(value)
            yield from prose(f"Type: {kind}. " * bool(kind) + self._schemas.facts(schema, {}))
            yield Block(self._schemas.fields(value, Place(0)))

    def _entry(self, name: str, traits: list[str], node: Node, schema: Any = None) -> str:
        return self._schemas.entry(name, traits, node, schema, self._place)


def _variables(server: Node) -> Node:
    """A server's variables read as the fields of a schema."""
    return {"type": "template", "properties": server["variables"]} if "variables" in server else {}


def _labelled(label: str, run: str) -> list[Block]:
    return prose(f"{label}: {run}") if run else []


def _list(label: str, items: list[str]) -> list[Block]:
    return [Block(f"{label}:"), Block(text)] if (text := bulleted(items)) else []
