"""Which waiting pages an agent is likeliest to want: those it asked for, then those that suit its latest queries.

A page that has not been read is known only by its address, and by the words of the links to it.
"""

import html
import math
import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable
from urllib.parse import unquote

from surveyor.clock import MINUTE
from surveyor.crawler import freshness
from surveyor.crawler.links import resolved
from surveyor.crawler.models import Page, Tier
from surveyor.crawler.survey import Survey
from surveyor.extract import metadata
from surveyor.http import editions, urls
from surveyor.search.query import Query
from surveyor.search.words import stems, words_of
from surveyor.store.layout import meta_key

_LASTS_SECONDS = 5 * MINUTE
_QUERIES_KEPT, _PAGES_KEPT = 4, 20
_LABELS_KEPT = 300  # for one page
_ASKED_FOR, _ON_THE_WAY = 1e6, 1e3  # a query gives about 1 at most
_CONTENTS = 0.5  # a table of contents says what many other pages are about
_LINK = re.compile(
    rb"""<a\s[^<>]{0,300}?href=["']?([^\s"'<>#]{1,300}+)[^<>]{0,300}+>"""  # its address, less any fragment
    rb"((?:[^<]|<(?!/?a[\s>])){1,300}+)"
)
_TAG = re.compile(rb"<[^<>]*+>?")
_BYTES_SEARCHED, _LINKS_KEPT = 1_000_000, 100_000
_IS_A_FOLDER = re.compile(r"/(?:index\.html?)?$")
_IS_CONTENTS = re.compile(r"/(?:contents|toc|sitemap|llms\.txt|_sidebar\.md)(?:\.html?|/)?$", re.I)


class Interest:
    """Only the crawl's own thread calls `note_read` and `steer`. Any thread may call the rest."""

    def __init__(self) -> None:
        self._queries: dict[Query, float] = {}  # each with the time at which it was last asked, oldest first
        self._pages: dict[str, float] = {}
        self._has_news = False
        self._unread: set[str] = set()  # pages whose links are still to be looked at
        self._learnt: set[str] = set()  # and those that have been
        self._looked_at: set[str] = set()  # waiting pages whose addresses are among the labels
        self._links_seen: set[tuple[bytes, bytes]] = set()
        self._passing: deque[tuple[str, bytes, bytes]] = deque()  # of those, the ones not yet among the labels
        self._labels: defaultdict[str, set[frozenset[str]]] = defaultdict(set)  # for each address, as sets of stems
        self._pages_with: Counter[str] = Counter()  # for each stem
        self._stems: dict[str, str] = {}

    def look_for(self, query: Query, now: float) -> None:
        others = [pair for pair in self._queries.items() if pair[0] != query]
        self._queries, self._has_news = dict([*others, (query, now)][-_QUERIES_KEPT:]), True

    def ask_for(self, url: str, now: float) -> None:
        self._pages, self._has_news = dict([*self._pages.items(), (url, now)][-_PAGES_KEPT:]), True

    def note_html(self, url: str, body: bytes) -> None:
        """A page's metadata lacks its menus, so their words are picked out as the page goes by."""
        for href, inside in _LINK.findall(body[:_BYTES_SEARCHED]):
            if len(self._links_seen) < _LINKS_KEPT and (link := (href, inside)) not in self._links_seen:
                self._links_seen.add(link)
                self._passing.append((url, *link))

    def note_read(self, url: str) -> None:
        self._unread.add(url)
        self._has_news = True

    def steer(self, survey: Survey) -> None:
        """Put the likeliest pages first, if anything is wanted and anything has happened since the last call."""
        since = survey.clock.now() - _LASTS_SECONDS
        has_news, self._has_news = self._has_news, False
        queries = [query for query, at in self._queries.items() if at > since]
        asked = [url for url, at in self._pages.items() if at > since and has_news]
        rows = {url: next(freshness.pages_named(survey, [url], prefix=False), None) for url in asked}
        missing = [url for url, page in rows.items() if page is None]
        wanted = {page.url for page in rows.values() if page and page.due_at is None}
        if not (has_news and (queries or missing or wanted)):
            return
        waiting = freshness.waiting_pages(survey)
        if queries:
            self._learn(survey, waiting)
        scores = [self._suits(query) for query in queries]

        def score(page: Page) -> float:
            if page.url in wanted:
                return _ASKED_FOR
            if _IS_A_FOLDER.search(page.url) and any(url.startswith(urls.folder(page.url)) for url in missing):
                return _ON_THE_WAY + len(page.url)
            return max((suits(page) * (n + 1) / len(scores) for n, suits in enumerate(scores)), default=0)

        freshness.bring_forward(survey, waiting, score)

    def _learn(self, survey: Survey, waiting: list[Page]) -> None:
        """Also from the pages that led to these, which an earlier run may have read."""
        labels = [(page.url, unquote(_own_part(page))) for page in waiting if page.url not in self._looked_at]
        sources = self._unread | {page.parent for page in waiting if page.parent and page.parent not in self._learnt}
        self._looked_at.update(url for url, _ in labels)
        self._learnt |= sources
        self._unread = set()
        for source in sources:
            labels += _links_of(survey, source)
        while self._passing:
            url, href, inside = self._passing.popleft()
            shown = html.unescape(_TAG.sub(b" ", inside).decode(errors="replace"))
            labels += [(target, shown) for target in resolved([href.decode(errors="replace")], url, None)]
        worded = [(url, words_of(label)) for url, label in labels]
        self._stem(word for _, words in worded for word in words)
        for url, words in worded:
            known, label = self._labels[url], frozenset(map(self._stems.__getitem__, words))
            if label and label not in known and len(known) < _LABELS_KEPT:
                self._pages_with.update(label.difference(*known))
                known.add(label)

    def _stem(self, words: Iterable[str]) -> None:
        self._stems |= stems({word for word in words if word not in self._stems})

    def _suits(self, query: Query) -> Callable[[Page], float]:
        """A rare word counts for more. So does having the words together in one link."""
        words = [word for term in query.terms for word in term.words]
        self._stem(words)
        rarity = {
            stem: math.log(1 + len(self._labels) / self._pages_with[stem])
            for stem in map(self._stems.__getitem__, words)
            if self._pages_with[stem]
        }
        whole = sum(rarity.values())

        def suits(page: Page) -> float:
            if query.scope and not query.scope.accepts(page.url):
                return 0
            shared = [label & rarity.keys() for label in self._labels.get(page.url, ())]
            together = max((sum(map(rarity.__getitem__, each)) for each in shared), default=0)
            anywhere = sum(map(rarity.__getitem__, set[str]().union(*shared)))
            points = (together + anywhere) / (2 * whole) if anywhere else 0
            if page.tier == Tier.OTHER_EDITION and not (query.scope and query.scope.version):
                return 0
            if _IS_CONTENTS.search(page.url):
                return max(points, _CONTENTS)
            if editions.aside(page.url):
                return points / 3
            return max(points, _CONTENTS / 2) if page.url.endswith("/index.html") else points

        return suits


def _own_part(page: Page) -> str:
    return urls.parts(page.url).target.removeprefix(urls.folder(urls.parts(page.seed).target))


def _links_of(survey: Survey, url: str) -> list[tuple[str, str]]:
    """Where a page's links lead, each with its words."""
    page = survey.page(url)
    stored = survey.files.get(meta_key(page.meta_sha256)) if page and page.meta_sha256 else None
    meta = metadata.load("", stored)
    return [(target, link.text) for link in meta.links for target in resolved([link.href], url, meta.base)]
