"""Which Markdown files and specifications a page leads to (promise 7).

They are asked for only when a Markdown page links to them, or when a page that needs scripts points to its source. A
page that is published both as HTML and as Markdown is read in one form: the one that was found first.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from surveyor.crawler.models import Page, page_key
from surveyor.crawler.responses import Verdict
from surveyor.crawler.survey import Survey
from surveyor.entries import Outcome
from surveyor.extract.result import RECIPES
from surveyor.http import urls
from surveyor.http.formats import DOCSIFY_SIDEBAR, Format, docsify_file, is_set_up, named_format
from surveyor.store.records import decode

_LLMS_TXT = "llms.txt"
_FOLDERS_TRIED = 4  # for llms.txt: the host's root, and the nearest to the seed
_ENDING = re.compile(r"(?:/(?:index|README))?(?:\.html?)?(?:\.(?:mdx?|markdown)(?:\.txt)?)?/?$")
_HTML_ENDINGS = ("", "/", ".html", "/index.html")
_MARKDOWN_ENDINGS = (".md", ".html.md", "/index.md", "/index.html.md")
_WITHOUT_TEXT = (Outcome.NO_TEXT, Outcome.NOT_HTML, Outcome.HTTP_ERROR, Outcome.REDIRECT, Outcome.TOO_LARGE)

Resolve = Callable[[Iterable[str], str, str | None], list[str]]


@dataclass(frozen=True)
class Leads:
    """A page's links, and what is special about some of them."""

    found: list[str]  # in order, with its sources first
    files: set[str] = field(default_factory=set)  # may be requested, although they are named like files
    sources: set[str] = field(default_factory=set)  # among those, the page itself in another form
    beyond: set[str] = field(default_factory=set)  # may lie outside `include`, if the settings allow that


class FormatRules:
    """It only reads the table, and for an HTML page with a text and no link to Markdown, not even that."""

    def __init__(self, survey: Survey, resolve: Resolve) -> None:
        self._survey, self._policy, self._resolve = survey, survey.policy, resolve

    def leads(self, page: Page, verdict: Verdict) -> Leads:
        if _is_markdown(verdict):
            return self._of_markdown(page, verdict)
        found = self._resolve(verdict.hrefs or (), page.url, verdict.base)
        sources = self._sources(page, verdict)
        return Leads(list(dict.fromkeys(sources + found)) if sources else found, *[set(sources)] * 3)

    def unwanted(self, found: list[str], page: Page, verdict: Verdict, leads: Leads) -> tuple[set[str], set[str]]:
        """Of these links, the Markdown files that are not to be asked for, and the copies of pages that we have.

        A file whose HTML page is still to be read is among the first, and is followed if that proves to need scripts.
        """
        if Format.MARKDOWN not in self._policy.settings.formats:
            return set(), set()
        named = {url for url in found if named_format(url) == Format.MARKDOWN and url not in leads.sources}
        files, copies = set(), set()
        if named and not _is_markdown(verdict):
            copies = {url for url in named if _stem(url) == _stem(page.url)}
            # A site whose pages are HTML, but keep the names of their sources, is still read.
            in_menus = set(self._resolve(verdict.navigation, page.url, verdict.base))
            files = set() if named_format(page.url) == Format.MARKDOWN else named - in_menus
        for url, twins in self._twins(named - copies, _HTML_ENDINGS).items():
            if any(twin.is_current or twin.refusal for twin in twins):
                copies.add(url)
            elif any(not twin.left_out and twin.outcome not in _WITHOUT_TEXT for twin in twins):
                files.add(url)
        if _is_markdown(verdict) or named_format(page.seed) == Format.MARKDOWN:
            pages = [url for url in found if not named_format(url)]
            listed = {_stem(url) for url in named - files - copies}
            for url, twins in self._twins(pages, _MARKDOWN_ENDINGS).items():
                if _stem(url) in listed or any(not t.left_out and t.outcome not in _WITHOUT_TEXT for t in twins):
                    copies.add(url)
        return files, copies

    def _sources(self, page: Page, verdict: Verdict) -> list[str]:
        """A server that gives its shell for every address gives it for `README.md` too. That one has no source."""
        settings = self._policy.settings
        if verdict.sources is None or named_format(page.url) == Format.MARKDOWN:
            return []
        viewer = page.parent if page.parent and is_set_up(page.url) else page.url
        own = self._resolve(verdict.sources, viewer, verdict.base)
        own = [url for url in own if settings.surface.has_origin(urls.parts(url)) and not urls.secret_parameter(url)]
        if own or verdict.text or Format.MARKDOWN not in settings.formats:
            return own
        if listed := [twin.url for twin in self._twins([page.url], _MARKDOWN_ENDINGS)[page.url]]:
            return listed[:1]
        seed = page.seed if page.depth and urls.parts(page.seed).origin == urls.parts(page.url).origin else page.url
        *nearer, root = _folders(seed if "." in seed.rpartition("/")[2] else seed.rstrip("/") + "/")
        tried = self._resolve([folder + _LLMS_TXT for folder in [*nearer[: _FOLDERS_TRIED - 1], root]], page.url, None)
        return [url for url in tried if url in settings.surface or self._policy.may_reach_beyond(url)]

    def _of_markdown(self, page: Page, verdict: Verdict) -> Leads:
        settings, hrefs = self._policy.settings, verdict.hrefs or ()
        sidebar = self._docsify_sidebar(page.url) if hrefs else None
        found = self._docsify_links(page, hrefs, sidebar) if sidebar else self._resolve(hrefs, page.url, None)
        files = {url for url in found if named_format(url) in settings.formats and not urls.secret_parameter(url)}
        if sidebar:
            return Leads(found, files, files, files if sidebar.beyond else set())
        is_a_list = page.url.endswith(f"/{_LLMS_TXT}")
        beyond = {url for url in files if is_a_list and named_format(url) == Format.OPENAPI}
        # Where the seed's source leads to no other page of the section, the seed was one page of a larger manual.
        if page.depth == 1 and (is_a_list or page.beyond) and page.parent and not self._has_text(page.parent):
            others = (url for url in files - beyond if _stem(url) != _stem(page.parent) and not url.endswith(".txt"))
            beyond = beyond if any(url in settings.surface for url in others) else files
        return Leads(found, files, beyond=beyond)

    def _has_text(self, url: str) -> bool:
        return (page := self._survey.page(url)) is not None and page.is_current

    def _docsify_sidebar(self, url: str) -> Page | None:
        """The one at the root of the docsify site that this file is in. A shell led to it, and no Markdown page."""
        rows = self._rows([folder + DOCSIFY_SIDEBAR for folder in _folders(url)]).values()
        named = [row for row in rows if not row.left_out and row.parent and named_format(row.parent) != Format.MARKDOWN]
        # The nearest shell may also name sidebars in folders below its root.
        return next((row for row in reversed(named) if row.parent == named[0].parent), None)

    def _docsify_links(self, page: Page, hrefs: Iterable[str], sidebar: Page) -> list[str]:
        """A link is a route from the site's root, or under `relativePath` from its page's folder.

        Both are tried, unless one is known already. Each folder may have a sidebar of its own.
        """
        root, folder = urls.folder(sidebar.url), urls.folder(page.url)
        ending = next((each for each in (".markdown", ".mdx") if page.url.endswith(each)), ".md")
        meanings = []
        for href in dict.fromkeys(hrefs):
            if route := _docsify_route(href, sidebar.parent or root, ending):
                starts = [root] if route.startswith("/") else [folder] if route.startswith("../") else [root, folder]
                meanings.append(self._resolve([start + route.lstrip("/") for start in starts], root, None))
            else:
                meanings.append(self._resolve([href], root, None))
        rows = self._rows([url for each in meanings if len(each) > 1 for url in each])
        known = ([url for url in each if url in rows and not rows[url].left_out] or each for each in meanings)
        found = [*self._resolve([DOCSIFY_SIDEBAR], page.url, None), *(url for each in known for url in each)]
        return [url for url in dict.fromkeys(found) if url != page.url]

    def _twins(self, addresses: Iterable[str], endings: tuple[str, ...]) -> dict[str, list[Page]]:
        """For each address, the known pages that differ from it only by such an ending."""
        forms = {url: _forms(url, endings) for url in addresses}
        rows = self._rows([each for of_one in forms.values() for each in of_one])
        return {url: [rows[each] for each in of_one if each in rows] for url, of_one in forms.items()}

    def _rows(self, addresses: list[str]) -> dict[str, Page]:
        """In the same order."""
        keys = {page_key(url): url for url in addresses}
        bodies = self._survey.table.get_many(keys, stale_ok=True) if keys else {}
        return {url: decode(Page, bodies[key]) for key, url in keys.items() if key in bodies}


def seed_behind(survey: Survey, page: Page, verdict: Verdict) -> tuple[Page, Verdict] | None:
    """For the first reading of a seed's Markdown alternate: that seed, and the links that its scripts would show."""
    if page.depth != 1 or page.edition or not _is_markdown(verdict) or page.url.endswith("/README.md"):
        return None
    if not page.parent or _stem(page.parent) != _stem(page.url) or (seed := survey.page(page.parent)) is None:
        return None
    found = filter(None, (urls.normalise(href, page.url) for href in verdict.hrefs or ()))
    return seed, Verdict(Outcome.READ, hrefs=[url for url in found if _stem(url) != _stem(page.url)])


def _is_markdown(verdict: Verdict) -> bool:
    return verdict.recipe == RECIPES[Format.MARKDOWN]


def _stem(url: str) -> str:
    """What `/guide/`, `/guide.html`, `/guide.md` and `/guide/index.md` have in common."""
    origin, _, _, target = urls.parts(url)
    return url if "?" in target else origin + _ENDING.sub("", target, count=1)


def _forms(url: str, endings: tuple[str, ...]) -> list[str]:
    """A host's root has no name to which `.md` could be added."""
    stem = _stem(url)
    return [stem + ending for ending in endings if ending.startswith("/") or stem != urls.parts(url).origin]


def _folders(url: str) -> list[str]:
    """Those that hold the address, innermost first."""
    origin, _, _, target = urls.parts(url)
    names = urls.folder(target).split("/")[:-1]
    return [f"{origin}{'/'.join(names[:count])}/" for count in range(len(names), 0, -1)]


def _docsify_route(href: str, shell: str, ending: str) -> str | None:
    """The file that docsify would load for a link such as `guide`, `/api/` or `#/guide?id=fees`, if it would."""
    before, mark, route = href.partition("#/")
    if mark and _stem(urls.normalise(before, shell) or shell) == _stem(shell):
        href = "/" + route
    return docsify_file(href, ending)
