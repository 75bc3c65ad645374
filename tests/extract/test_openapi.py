"""The recipe for OpenAPI, its reader of JSON and YAML, and finding a script-only page's source."""

import codecs
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from surveyor.extract import json_yaml
from surveyor.extract.metadata import load
from surveyor.extract.readers import read
from surveyor.extract.result import Reason

SPECIFICATION = """\
openapi: 3.1.0
info: {title: Café API, version: "1.10", description: "Orders.\\n\\n# Limits\\n\\nSee [fees](/fees)."}
servers: [{url: "https://api.example.org"}]
security: [{key: []}]
tags: [{name: Orders, description: What is *bought*.}]
paths:
  /orders/{id}:
    parameters: [{$ref: "#/components/parameters/Id"}]
    put:
      tags: [Orders]
      summary: Change an order
      operationId: changeOrder
      deprecated: true
      parameters:
        - {name: notify, in: query, description: Whom to tell, schema: {type: string, enum: [none, all], default: all}}
      requestBody:
        required: true
        content:
          application/json: {schema: {$ref: "#/components/schemas/Order"}, example: {cups: 2, note: "2"}}
      responses:
        "200":
          description: Done.
          headers: {ETag: {schema: {type: string}}}
          content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Item"}}}}
        "404": {$ref: "errors.yaml#/Missing"}
components:
  securitySchemes: {key: {type: apiKey, in: header, name: X-Key}}
  parameters: {Id: {name: id, in: path, required: true, schema: {type: integer, minimum: 1}}}
  schemas:
    Item: {type: object, required: [cups], properties: {cups: {type: integer, description: How many.}}}
    Order:
      allOf:
        - $ref: "#/components/schemas/Item"
        - properties: {parent: {anyOf: [{$ref: "#/components/schemas/Order"}, {type: "null"}]}}
"""
TEXT = """\
# Café API

Version: 1.10

Orders.

## Limits

See fees.

Servers:

- `https://api.example.org`

## Authentication

- `key` (apiKey, header, `X-Key`)

## Orders

What is bought.

### PUT /orders/{id} - Change an order

Deprecated.

Operation ID: `changeOrder`

Authentication: `key`

Parameters:

- `id` (path, integer, required): Minimum: `1`.
- `notify` (query, string): Whom to tell. One of: `none`, `all`. Default: `all`.

Request body:

- `application/json` (`Order`, required)
  - `cups` (integer, required): How many.
  - `parent` (`Order` or null)

  ```json
  {
    "cups": 2,
    "note": "2"
  }
  ```

Responses:

- `200` (`application/json`, array of `Item`): Done.
  - `cups` (integer, required): How many.
  - `ETag` (header, string)
- `404` (see `errors.yaml#/Missing`)

## Schemas

### Item

Type: object.

- `cups` (integer, required): How many.

### Order

Type: `Item` and object.

- `parent` (`Order` or null)
"""


def specification(**parts):
    return {"openapi": "3.0.0", "info": {"title": "T"}, **parts}


def page(value):
    return read((value if isinstance(value, str) else json.dumps(value)).encode(), "application/json")


def answering(schema, **parts):
    response = {"description": "OK", "content": {"application/json": {"schema": schema}}}
    return specification(paths={"/a": {"get": {"responses": {"200": response}}}}, **parts)


@pytest.mark.parametrize(
    "body",
    [
        SPECIFICATION.encode(),
        codecs.BOM_UTF8 + SPECIFICATION.replace("\n", "\r\n").encode(),
        json.dumps(yaml.safe_load(SPECIFICATION), indent="\t").encode("utf-16"),
    ],
    ids=["YAML", "BOM and CRLF", "JSON in UTF-16"],
)
def test_a_specification_gives_these_bytes_however_it_is_saved(body):
    """If they change, so do stored digests: the recipe needs a new name."""
    found = read(body, "application/yaml")
    assert (found.recipe, found.text, found.links) == ("qed-openapi/1", TEXT, [])
    meta = load(found.text, found.metadata)
    assert (meta.title, [link.href for link in meta.links]) == ("Café API", ["/fees"])
    anchors = "café-api limits authentication orders changeOrder schemas schema-Item schema-Order"
    assert [each.anchor for each in meta.sections] == anchors.split()


def test_swagger_2_has_its_body_among_the_parameters():
    body = {"in": "body", "name": "body", "required": True, "schema": {"$ref": "#/definitions/Pet"}}
    tag = {"in": "query", "name": "tag", "type": "array", "items": {"type": "string", "enum": ["a"]}}
    operation = {"parameters": [body, tag], "responses": {"200": {"description": "OK", "schema": {"type": "string"}}}}
    root = {"swagger": "2.0", "host": "h.example", "schemes": ["https"], "consumes": ["application/json"]}
    pet = {"properties": {"name": {"type": "string"}}}
    text = page(root | {"paths": {"/pets": {"post": operation}}, "definitions": {"Pet": pet}}).text
    assert "- `https://h.example`" in text and "- `tag` (query, array of string): One of: `a`." in text
    assert "Request body:\n\n- `application/json` (`Pet`, required)\n  - `name` (string)\n" in text
    assert "- `200` (string): OK" in text


def test_yaml_keeps_values_as_they_were_written_and_constructs_nothing():
    source = "a: &x {v: 1.10, w: no, d: 2027-01-31}\nb: {<<: *x, w: '1'}\nc: !!python/object/apply:os.getpid []"
    written = json_yaml.dump(json_yaml.load(source), "")
    assert '"b": {"v": 1.10, "w": "1", "d": "2027-01-31"}, "c": []' in written and '"w": "no"' in written


@pytest.mark.parametrize("reference", ["#/x/a", "#/nowhere", "#/x/a/9/9", "https://example.org/other.json#/A"])
def test_a_reference_that_loops_or_leads_nowhere_is_named(reference):
    text = page(answering({"$ref": reference}, x={"a": {"$ref": "#/x/b"}, "b": {"$ref": "#/x/a"}})).text
    assert f"see `{reference}`" in text


def test_a_schema_that_holds_itself_is_written_once():
    node = {"allOf": [{"$ref": "#/x"}], "properties": {"next": {"type": "array", "items": {"$ref": "#/x"}}}}
    assert page(answering({"$ref": "#/x"}, x=node)).text.count("`next`") == 1


def test_where_fields_would_be_repeated_too_often_a_schema_is_only_named():
    large = {"properties": {f"field{n}": {"description": "Words. " * 100} for n in range(20)}}
    root = answering({"$ref": "#/components/schemas/Large"}, components={"schemas": {"Large": large}})
    root["paths"] = {f"/{n}": root["paths"]["/a"] for n in range(300)}
    text = page(root).text
    assert (text.count("`Large`"), text.count("`field7`")) == (300, 1)


def doubling(key):
    steps = {str(n): {key: [{"$ref": f"#/x/{n + 1}"}] * 2} for n in range(60)}
    if key == "properties":
        steps = {n: {key: dict(zip("ab", step[key], strict=True))} for n, step in steps.items()}
    return answering({"$ref": "#/x/0"}, x=steps)


HEAD = "openapi: 3.0.0\ninfo: {}\n"
REFUSED = {
    "aliases": (
        HEAD + "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
        "too_complex",
    ),
    "doubling fields": (doubling("properties"), "too_complex"),
    "doubling choices": (doubling("oneOf"), "too_complex"),
    "an alias in itself": (HEAD + "paths: &p {a: *p}", "too_deep"),
    "a chain of aliases": (
        HEAD + "a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(200)),
        "too_deep",
    ),
    "deep YAML": (HEAD + "x: " + "[" * 100_000, "too_deep"),
    "deep JSON": ('{"openapi": "3.0.0", "x": ' + "[" * 100_000, "too_deep"),
    "cut off": ('{"openapi": "3.0.0", "info": {"title": ', "malformed"),
    "other JSON": ({"name": "x", "dependencies": {"swagger": "^2.0"}}, "not_openapi"),
}


@pytest.mark.parametrize(("source", "reason"), REFUSED.values(), ids=REFUSED)
def test_what_cannot_be_read_is_refused_with_its_reason(source, reason):
    assert page(source).reason == reason


KEYS = (
    "paths /a get post parameters name in body schema $ref responses 200 content requestBody properties items "
    "allOf oneOf required type enum description summary tags servers variables url security components schemas "
    "securitySchemes flows scopes headers example examples value default callbacks webhooks x-codeSamples source "
    "title info definitions"
)
LEAVES = [
    "#/paths",
    "#/paths/~1a/get",
    "#/components/schemas/get",
    "#/",
    "",
    "# a\n```",
    "\0\ud800",
    "body",
    1,
    True,
    None,
]
values = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=4),
    max_leaves=12,
)


def places(value):
    for key, each in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(each, dict | list):
            yield from places(each)


SAMPLE = json.dumps(yaml.safe_load(SPECIFICATION))


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 1000), st.sampled_from([None, *KEYS.split()]), values), max_size=4))
def test_any_value_in_any_place_gives_a_tidy_text_or_a_reason(damage):
    root = json.loads(SAMPLE)
    for number, other_key, value in damage:
        holder, key = (found := list(places(root)))[number % len(found)]
        holder[other_key if other_key and isinstance(holder, dict) else key] = value
    found = page(root)
    if found.text is None:
        assert found.reason in list(Reason)
    else:
        assert b"\0" not in found.text.encode()
        assert all(found.text[each.start] == "#" for each in load(found.text, found.metadata).sections)


@given(
    st.recursive(
        st.text("ab1 :-'#") | st.integers() | st.booleans() | st.none(),
        lambda inner: st.lists(inner) | st.dictionaries(st.text("ab1"), inner),
        max_leaves=10,
    )
)
def test_json_and_yaml_give_back_the_same_value(value):
    for source in (json.dumps([value]), yaml.safe_dump([value])):
        assert json.loads(json_yaml.dump(json_yaml.load(source))) == [value]


BUNDLE = '<script src="/static/bundle.js"></script>'
SHELLS = {
    '<link rel="Alternate" type="text/markdown" href="a.md">': ["a.md"],
    "<script>window.$docsify = {}</script>": ["README.md", "_sidebar.md"],
    '<script src="//cdn.example/npm/docsify@4"></script>': ["README.md", "_sidebar.md"],
    "<script>$docsify = {basePath: '/md', homepage: 'home.md', loadSidebar: 'toc.md',\n// coverpage: true,\n"
    "loadNavbar: true}</script>": ["/md/home.md", "/md/_sidebar.md", "/md/toc.md", "/md/_navbar.md"],
    "<script>SwaggerUIBundle({url: '/a.json', oauth2RedirectUrl: '/back', validatorUrl: '/v'})</script>": ["/a.json"],
    '<script>SwaggerUIBundle({"urls": [{"url": "\\/v1"}, {"url": "\\u002Fv2"}]})</script>': ["/v1", "/v2"],
    '<div id="swagger-ui"></div><script src="./swagger-initializer.js"></script>': ["./swagger-initializer.js"],
    '<redoc spec-url="a.yaml"></redoc>': ["a.yaml"],
    "<script>Redoc.init('a.yaml', {})</script>": ["a.yaml"],
    '<script id="api-reference" data-url="/a.json"></script>': ["/a.json"],
    "<script>Scalar.createApiReference('#app', {url: '/a.json', proxyUrl: '/proxy'})</script>": ["/a.json"],
    "<script>const at = '/a'; SwaggerUIBundle({url: at, dom_id: '#b'})</script>": ["/a"],
    "<script>SwaggerUIBundle({url: window.location.origin + '/a'})</script>": ["/a"],
    "<script>let at = `${location.origin}/a`; Redoc.init(at, {})</script>": ["/a"],
    '<div id="swagger-ui"></div><script src="swagger-ui.js"></script><script src="main.js"></script>': ["main.js"],
    '<link rel="preload" href="/api-reference"><script src="/index.js"></script>': [],
    '<i class="redoc"></i><script type="application/ld+json">{"url": "/about"}</script>': [],
    "<script>$docsify = {routerMode: 'history'}</script>": ["/README.md", "/_sidebar.md"],
    "<rapi-doc></rapi-doc><script>fetch('/me.json'); d.loadSpec('v1/api.yaml')</script>": ["v1/api.yaml"],
    "<script>fetch({url: '/api/session'})</script>": [],
}


@pytest.mark.parametrize(("markup", "sources"), SHELLS.items())
def test_a_shell_names_its_source(markup, sources):
    found = read(f'<!doctype html><title>Docs</title><body><div id="app"></div>{markup}{BUNDLE}'.encode())
    assert (found.reason, [href for _, href in found.sources]) == ("needs_scripts", sources)


def test_a_page_with_a_text_has_no_use_for_its_markdown():
    assert read(b'<link rel="alternate" type="text/markdown" href="a.md"><h1>Fees</h1><p>Ten gwei.').sources == ()


def test_a_specification_may_stand_in_the_script_or_the_page_that_draws_it():
    script = f'window.onload = function () {{ var options = {{"swaggerDoc": {SAMPLE}}}; SwaggerUIBundle(options) }}'
    assert read(script.encode(), "application/javascript").text == TEXT
    shell = f'<meta name="robots" content="noai"><script id="api-reference" type="application/json">{SAMPLE}</script>'
    found = read((shell + BUNDLE).encode())
    assert (found.text, found.recipe, found.directives) == (TEXT, "qed-openapi/1", [("robots", "noai")])
