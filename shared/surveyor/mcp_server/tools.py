"""The tools that an agent calls. They serve only text whose `uses` include `ai-input`."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from surveyor.api import Corpus, Page, open_data
from surveyor.http import urls
from surveyor.ledger.history import NoText
from surveyor.mcp_server.crawling import Crawling
from surveyor.search.query import parse
from surveyor.search.results import Hit

USE = "ai-input"

_HIT_FIELDS = ("url", "link", "title", "section", "version", "snippet", "start", "sha256", "fetched_at", "source")
_SECTIONS_LISTED, _COPIES_LISTED = 60, 10

_Url = Annotated[str, Field(description="A page's URL")]
_Since = Annotated[str | None, Field(description="A day (2027-01-31), an RFC 3339 time, or 36h or 7d ago")]
_Offset = Annotated[int, Field(ge=0, description="To go on, the `next_offset` of the previous answer")]
_Budget = Annotated[int, Field(ge=200, le=100_000, description="The most characters of text to return")]
_Limit = Annotated[int, Field(ge=1, le=500)]

Answer = dict[str, Any]


class Tools:
    """Each public method is a tool, and its docstring is what the agent reads. Agents send "" for "no date"."""

    def __init__(
        self, data: Path, *, bookmarks: bool = False, semantic: bool = False, crawling: Crawling | None = None
    ) -> None:
        self._data, self._bookmarks, self._semantic, self._crawling = data, bookmarks, semantic, crawling

    def _open(self) -> Corpus:
        """For each call, since a survey that becomes private moves its files."""
        if self._crawling:
            self._crawling.publish()
        return open_data(self._data, use=USE, bookmarks=self._bookmarks)

    def list_sites(self, limit: _Limit = 100, offset: _Offset = 0) -> Answer:
        """List the manuals that are held, each with its title, its versions, and how many pages are held and wait."""
        with self._open() as corpus:
            sites = [site._asdict() for site in corpus.sites()]
        return _some("sites", sites, offset, limit) | {"notes": self._crawling.notes() if self._crawling else []}

    def search(
        self,
        query: Annotated[str, Field(description='A question, a name, an error message, or a "required phrase"')],
        site: Annotated[str | None, Field(description="Only pages under HOST[:PORT][/PATH], or a site's `url`")] = None,
        version: Annotated[str | None, Field(description="Such as 2.2. Otherwise the current one is given")] = None,
        limit: Annotated[int, Field(ge=1, le=50)] = 8,
        offset: _Offset = 0,
    ) -> Answer:
        """Find the sections that best answer a query, one from each page. A hit's other versions are its `copies`."""
        with self._open() as corpus:
            found = corpus.search(
                query, site=site, version=version, limit=limit, offset=offset, semantic=self._semantic
            )
        notes = list(found.notes)
        if self._crawling and found.waiting:
            self._crawling.look_for(parse(query, site, version))
            notes += ["The waiting pages that suit this query are read next. Ask again in a few seconds."]
        if self._crawling and (found.waiting or not found.hits):
            notes += self._crawling.notes()
        answer = {"hits": list(map(_hit, found.hits)), "waiting": found.waiting, "notes": notes}
        return answer | {"next_offset": offset + limit if found.more else None}

    def read_page(
        self,
        url: Annotated[str, Field(description="A page's URL. With #anchor, only that section and its subsections")],
        at: Annotated[str | None, Field(description="The page as of this day (2027-01-31) or RFC 3339 time")] = None,
        max_characters: _Budget = 12_000,
        offset: Annotated[int, Field(ge=0, description="A `next_offset`, or without #anchor a hit's `start`")] = 0,
    ) -> Answer:
        """Read a stored page or section as Markdown. The first part of a long page also lists its main sections."""
        page = self._show(url, at or None)
        names = ("url", "title", "section", "anchor", "read_at", "sha256", "source", "moved_from", "next_read_at")
        answer = {name: getattr(page, name) for name in names} | _within(page.text, offset, max_characters)
        if answer["next_offset"] and not offset and page.section is None:
            # The outermost sections, in the page's order, and no more than would add about a quarter to the budget.
            most = min(max_characters // 400, _SECTIONS_LISTED)
            main = sorted(sorted(page.meta.sections, key=lambda each: each.level)[:most], key=lambda each: each.start)
            answer["sections"] = [
                {"title": each.title[:80], "anchor": each.anchor, "offset": each.start} for each in main
            ]
        return answer

    def _show(self, url: str, at: str | None) -> Page:
        try:
            with self._open() as corpus:
                return corpus.show(url, at)
        except NoText:
            if self._crawling is None or at:
                raise
        url = self._crawling.wait_for(url)
        with self._open() as corpus:
            return corpus.show(url)

    def list_changes(self, since: _Since = None, limit: _Limit = 50, offset: _Offset = 0) -> Answer:
        """List the pages that were added, changed, moved, gone or withdrawn since a date, or each one's last change."""
        with self._open() as corpus:
            changes = corpus.changes(since or None)
        return _some("changes", [change.as_dict() for change in changes], offset, limit) | {"notes": changes.notes}

    def diff_page(
        self, url: _Url, since: _Since = None, max_characters: _Budget = 12_000, offset: _Offset = 0
    ) -> Answer:
        """A unified diff of a page's last two versions, or of what it was at a date and what it is now."""
        with self._open() as corpus:
            facts = corpus.diff(url, since or None).as_dict()
        part = _within(facts.pop("diff"), offset, max_characters)
        return facts | part


class CrawlTools:
    """The tools that `--allow-crawl` adds. No argument of theirs reaches a setting but the seeds."""

    def __init__(self, tools: Tools, crawling: Crawling) -> None:
        self._tools, self._crawling = tools, crawling

    def add_site(
        self, url: Annotated[str, Field(description="Any page of a manual, its llms.txt or its OpenAPI file")]
    ) -> Answer:
        """Start reading the manual that a page belongs to, in that page's version. Search it at once.

        It returns within seconds, and the reading goes on. `list_sites` shows how far it is.
        """
        seed, notes = self._crawling.add(url)
        listed = self._tools.list_sites(limit=500)
        sites = [site for site in listed["sites"] if urls.parts(site["url"]).host == urls.parts(seed).host]
        return {"url": seed, "sites": sites, "notes": notes + listed["notes"]}

    def refresh(
        self,
        url: Annotated[str | None, Field(description="A page's URL. Without one, every page is read again")] = None,
        prefix: Annotated[bool, Field(description="Every page whose address begins with `url`")] = False,
    ) -> Answer:
        """Read pages again now, if the site may have changed. Those still `waiting` when it returns are read next.

        `list_changes` and `diff_page` then show what changed.
        """
        return self._crawling.refresh(url or None, prefix=prefix)._asdict()


def _some(name: str, items: list[Answer], offset: int, limit: int) -> Answer:
    end = offset + limit
    return {name: items[offset:end], "total": len(items), "next_offset": end if end < len(items) else None}


def _within(text: str, offset: int, budget: int) -> Answer:
    """As much of the text from `offset` as fits, ending with a whole line if that wastes less than half."""
    end = offset + budget
    if end < len(text):
        end = text.rfind("\n", offset + budget // 2, end) + 1 or end
    return {"text": text[offset:end], "characters": len(text), "next_offset": end if end < len(text) else None}


def _hit(hit: Hit) -> Answer:
    copies = [{"url": copy.url, "version": copy.version} for copy in hit.copies[:_COPIES_LISTED]]
    return {name: getattr(hit, name) for name in _HIT_FIELDS} | {"copies": copies}
