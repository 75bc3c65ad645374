"""Pages that a person asked for. They have a file of their own, from which nothing public is made."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from surveyor.clock import rfc3339
from surveyor.crawler.fetch_once import OneOffFetcher, Retrieval
from surveyor.crawler.survey import Survey
from surveyor.entries import digest
from surveyor.errors import SurveyorError
from surveyor.http import urls
from surveyor.http.advice import with_advice
from surveyor.http.messages import Web
from surveyor.search.index import (
    BOOKMARK,
    REDIRECTS,
    IndexedPage,
    PageRow,
    SearchIndex,
    bookmark_file,
    opened,
    writable,
)


class Bookmark(NamedTuple):
    url: str
    sha256: str
    fetched_at: str
    title: str | None


def read(survey: Survey, web: Web, data: Path, url: str, tell: Callable[[str], None]) -> tuple[Bookmark, str]:
    """Fetch one page and keep it. Gives its text too. Raises SurveyorError, saying why, if there is no text."""
    identity, path = survey.settings.identity, writable(bookmark_file(data))
    found = OneOffFetcher(survey, web, tell, obey=not identity.discloses_purpose).read(url)
    if found.verdict.text is None:
        raise SurveyorError(_why_not(found, identity.name))
    text, meta = found.verdict.text.decode(), found.verdict.metadata
    record = IndexedPage(
        found.url, digest(found.verdict.text), rfc3339(survey.clock.now()), None, digest(meta) if meta else None
    )
    with opened(path) as index, index.changing():
        # The page's refusals were checked only for these settings' uses, and the file is served as a whole.
        allowed = set(survey.settings.uses).intersection(index.uses if len(index) else survey.settings.uses)
        index.set_uses(sorted({"search", *allowed}))
        index.set_note("source", BOOKMARK)
        index.put(record, text, meta)
        if found.url != url:
            index.set_note(REDIRECTS, (index.note(REDIRECTS) or {}) | {urls.identity(url): found.url})
        return _bookmark(index, index.pages()[-1]), text


def _bookmark(index: SearchIndex, page: PageRow) -> Bookmark:
    return Bookmark(page.record.url, page.record.sha256, page.record.fetched_at, index.title(page))


def _why_not(found: Retrieval, name: str) -> str:
    verdict = found.verdict
    cause = found.detail or " ".join(filter(None, (verdict.outcome, verdict.reason and f"({verdict.reason})")))
    said = f"{found.url} was not kept: {cause if found.detail else cause.replace('_', ' ')}"
    said = f"{with_advice(said, verdict.reason)}."
    if verdict.outcome in ("disallowed", "noindex", "opted_out"):
        return (
            f"{said} {name} promises sites to obey that, and its User-Agent cannot tell them that a person is asking. "
            "An identity with {purpose} in its user_agent can."
        )
    if verdict.outcome == "private_address":
        return f"{said} If that host is yours, list its name under private_hosts in the settings."
    return said


def listing(data: Path) -> list[Bookmark]:
    """Oldest first."""
    if not (path := bookmark_file(data)).exists():
        return []
    with opened(path) as index:
        return sorted((_bookmark(index, page) for page in index.pages()), key=lambda bookmark: bookmark.fetched_at)


def forget(data: Path, url: str) -> str:
    """Erase a bookmark, named by the URL that was typed or the one that it led to. Gives the latter."""
    if (path := bookmark_file(data)).exists():
        with opened(writable(path)) as index:
            if page := index.page_as_typed(url):
                kept = page.record.url
                with index.changing():
                    index.erase(kept)
                    redirects = index.note(REDIRECTS) or {}
                    index.set_note(REDIRECTS, {typed: target for typed, target in redirects.items() if target != kept})
                index.vacuum()
                return kept
    raise SurveyorError(f"{url} is not a bookmark. `surveyor read --list` shows those that there are.")
