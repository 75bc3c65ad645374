"""Chooses the recipe for a response. Those for Markdown and OpenAPI are imported only when one is needed."""

import re
from collections.abc import Iterable
from dataclasses import replace

from surveyor.extract import sources
from surveyor.extract.decode import parse
from surveyor.extract.page import read_page
from surveyor.extract.result import Extraction, LimitExceeded, Reason
from surveyor.http.formats import Format, declared_format

_LONGEST_SHELL = 300  # characters of text, such as a heading and a notice, around the box that scripts would fill
_MAY_HAVE_A_SOURCE = re.compile(rb"(?i)markdown|docsify|swagger|redoc|scalar|api-reference|rapi-?doc|elements-api")
_NAMES_A_VERSION = re.compile(r"""(?:openapi|swagger)["']?\s*+:""")
_LONGEST_SETTINGS = 50_000


def read(body: bytes, content_type: str | None = None) -> Extraction:
    """HTML, unless the type declares another format. It runs in this process: `worker.extract` adds the limits."""
    try:
        match declared_format(content_type):
            case Format.MARKDOWN:
                from surveyor.extract.markdown_page import read_markdown

                return read_markdown(body, content_type)
            case Format.OPENAPI:
                return _read_openapi(body, content_type)
        return _read_html(body, content_type)
    except LimitExceeded as exceeded:
        return Extraction.without_text(exceeded.reason)
    except RecursionError:
        return Extraction.without_text(Reason.TOO_DEEP)


def _read_html(body: bytes, content_type: str | None) -> Extraction:
    page = read_page(body, content_type)
    is_shell = page.reason in (None, Reason.NEEDS_SCRIPTS, Reason.EMPTY) and len(page.text or "") < _LONGEST_SHELL
    if not is_shell or not _MAY_HAVE_A_SOURCE.search(body):
        return page
    tree = parse(body, content_type)
    if page.text is None and (held := _first_specification(sources.embedded_in_page(tree), len(body))):
        return replace(held, links=page.links, base=page.base, directives=page.directives)
    return replace(page, sources=tuple(sources.of_page(tree, has_text=page.text is not None)))


def _read_openapi(body: bytes, content_type: str | None) -> Extraction:
    """A specification, or the script or settings file by which a viewer is given one."""
    from surveyor.extract.document import decoded

    text = decoded(body, content_type)
    is_script = "javascript" in (content_type or "").lower()
    if is_script:
        texts: Iterable[str] = sources.embedded_in_script(text) if sources.sets_up_a_viewer(text) else ()
    else:
        texts = [text] if _NAMES_A_VERSION.search(text) else []
    if page := _first_specification(texts, len(body)):
        return page
    is_settings = sources.sets_up_a_viewer(text) if is_script else '"configUrl"' in text or '"urls"' in text
    if is_settings and len(text) <= _LONGEST_SETTINGS and (found := sources.of_script(text)):
        return replace(Extraction.without_text(Reason.NEEDS_SCRIPTS), sources=tuple(found))
    return Extraction.without_text(Reason.NOT_OPENAPI)


def _first_specification(texts: Iterable[str], page_bytes: int) -> Extraction | None:
    for text in texts:
        from surveyor.extract import json_yaml, openapi

        if openapi.is_specification(root := json_yaml.load(text)):
            return openapi.read_specification(root, page_bytes)
    return None
