"""The Search page of `surveyor serve`, and its view of a stored text. Both work without scripts."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

from surveyor.errors import UsageError
from surveyor.extract.metadata import load
from surveyor.search.index import BOOKMARK, OWN
from surveyor.search.library import Library
from surveyor.search.query import MAX_QUERY_LENGTH, parse
from surveyor.search.results import Copy, Hit, Results
from surveyor.search.snippets import finder_for

Render = Callable[..., str]

_PER_PAGE = 10
_SOURCES = {OWN: "Read by this survey", BOOKMARK: "Your bookmark"}


def search_page(data: Path, render: Render, *, semantic: bool = False) -> Callable[[Mapping[str, str]], str]:
    """A private page for the site's server, to be named "search". `render` is the site's, and gives it the same look.

    Its fields are `q`, `host` and `page`. With `text`, a digest, it shows that stored text instead.
    """
    library, render = Library(data), partial(render, package="surveyor.search", source_words=_source_words)
    return lambda fields: (
        _stored_text(library, fields, render) if fields.get("text") else _results(library, fields, render, semantic)
    )


def _source_words(source: str) -> str:
    return _SOURCES.get(source) or f"Mirrored from {source}"


def _number(fields: Mapping[str, str], name: str) -> int:
    written = fields.get(name, "")
    return int(written) if written.isdecimal() and len(written) < 10 else 0


def _results(library: Library, fields: Mapping[str, str], render: Render, semantic: bool) -> str:
    typed, host = fields.get("q", "").strip(), fields.get("host", "").strip()
    number = max(_number(fields, "page"), 1)
    offset, results, problem = (number - 1) * _PER_PAGE, Results([], 0, False, []), None
    try:
        if typed:
            results = library.search(typed, site=host, limit=_PER_PAGE, offset=offset, semantic=semantic)
    except UsageError as error:
        problem = f"{str(error)[:1].upper()}{str(error)[1:]}."

    def address(page: int) -> str:
        return f"search?{urlencode({'q': typed, 'host': host, 'page': page})}"

    def stored(hit: Hit, copy: Copy) -> str:
        """A copy with another text has its passages in other places."""
        place = {"start": hit.start, "end": hit.end} if copy.sha256 == hit.sha256 else {}
        words = " ".join(term.typed for term in results.terms)
        fields = {"text": copy.sha256, "url": copy.url, "source": copy.source, "q": words, **place}
        return f"search?{urlencode(fields)}#passage"

    return render(
        "search.html",
        typed=typed,
        host=host,
        longest=MAX_QUERY_LENGTH,
        problem=problem,
        results=results,
        offset=offset,
        number=number,
        pages=math.ceil(results.total / _PER_PAGE),
        marked=finder_for(results.terms, (hit.label for hit in results.hits)).marked,
        stored=stored,
        earlier=address(min(number - 1, math.ceil(results.total / _PER_PAGE)))
        if number > 1 and results.total
        else None,
        later=address(number + 1) if results.more else None,
    )


def _stored_text(library: Library, fields: Mapping[str, str], render: Render) -> str:
    """`url` and `source` choose among the pages that have the text. `start`, `end` and `q` say what to mark."""
    sha256, asked = fields["text"][:64], (fields.get("url"), fields.get("source"))
    holders = sorted(library.with_text(sha256), key=lambda page: (page.url, page.source) != asked)
    if not holders:
        return render("stored-text.html", sha256=sha256, holders=[], title=None)
    text, start = holders[0].text, _number(fields, "start")
    end = max(_number(fields, "end"), start)
    return render(
        "stored-text.html",
        sha256=sha256,
        holders=holders,
        title=load(text, holders[0].meta).title,
        before=text[:start],
        passage=finder_for(parse(fields.get("q", "")).terms, [text[start:end]]).marked(text[start:end]),
        after=text[end:],
    )
