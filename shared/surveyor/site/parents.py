"""The page from which the graph hangs another: one that links to it if there is one, and else its sitemap."""

from contextlib import suppress
from functools import lru_cache

from surveyor.crawler.models import Discovery
from surveyor.errors import ProofError
from surveyor.http import urls
from surveyor.ledger.reader import OwnLog
from surveyor.ledger.url_index import UrlIndex
from surveyor.tlog.tiles import WIDTH

_BUNDLES_KEPT, _LINKERS_KEPT = 32, 4096


class Parents:
    """For one batch of entries: it keeps the bundles that it has read."""

    def __init__(self, log: OwnLog, index: UrlIndex) -> None:
        self._log, self._index = log, index
        self._bundle = lru_cache(_BUNDLES_KEPT)(log.bundle)
        self._linker = lru_cache(_LINKERS_KEPT)(self._read_linker)

    def of(self, page: Discovery) -> str | None:
        """The frontier knows only what found a page first, so the URL index is asked where that may be a sitemap."""
        if page.listed and page.depth == 1 and page.parent != page.seed and not page.redirects:
            with suppress(ProofError):  # the index is only a hint, and damage to it must not stop the site
                linkers = (self._linker(index) for index in self._index.postings(page.url).linked)
                others = (url for url in linkers if url and urls.identity(url) != urls.identity(page.url))
                return next(others, page.parent)
        return page.parent

    def _read_linker(self, index: int) -> str | None:
        """None for a sitemap."""
        if index >= self._log.size:
            return None
        entry = self._log.parse(index, self._bundle(index // WIDTH)[index % WIDTH])
        return None if entry.get("sitemap") else str(entry["url"])
