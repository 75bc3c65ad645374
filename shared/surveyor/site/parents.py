"""The page from which the graph hangs another: one that links to it if there is one, and else its sitemap."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from itertools import islice

from surveyor.crawler.models import Discovery
from surveyor.errors import ProofError
from surveyor.http import urls
from surveyor.ledger.reader import OwnLog
from surveyor.ledger.url_index import UrlIndex
from surveyor.tlog.tiles import WIDTH

_BUNDLES_KEPT, _LINKERS_KEPT, _PAGES_SEARCHED = 32, 4096, 500


class Parents:
    """For one batch of entries: it keeps the bundles that it has read."""

    def __init__(self, log: OwnLog, index: UrlIndex) -> None:
        self._index = index
        # Not a method: that would be a cycle, which keeps each batch's index in memory until it is collected.
        self._linker = lru_cache(_LINKERS_KEPT)(partial(_linker, log, lru_cache(_BUNDLES_KEPT)(log.bundle)))

    def of(self, page: Discovery) -> str | None:
        """The frontier knows only what found a page first, so the URL index is asked where that may be a sitemap."""
        if page.listed and page.depth == 1 and page.parent != page.seed and not page.redirects:
            return next(self._linkers(page.url), page.parent)
        return page.parent

    def path(self, url: str, seeds: Collection[str]) -> list[str]:
        """The shortest way by links from a seed to this page. Empty if none is found."""
        ways, seen = [[url]], {url}
        for way in islice(ways, _PAGES_SEARCHED):
            if way[0] in seeds:
                return way
            for linker in self._linkers(way[0]):
                if linker not in seen:
                    seen.add(linker)
                    ways.append([linker, *way])
        return []

    def _linkers(self, page: str) -> Iterator[str]:
        with suppress(ProofError):  # the index is only a hint, and damage to it must not stop the site
            linkers = (self._linker(index) for index in self._index.postings(page).linked)
            yield from (url for url in linkers if url and urls.identity(url) != urls.identity(page))


def _linker(log: OwnLog, bundle: Callable[[int], Sequence[bytes]], index: int) -> str | None:
    """None for a sitemap."""
    if index >= log.size:
        return None
    entry = log.parse(index, bundle(index // WIDTH)[index % WIDTH])
    return None if entry.get("sitemap") else str(entry["url"])
