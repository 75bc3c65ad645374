"""Which new pages come first: the manual's own, before its indexes, its old versions and its translations. No I/O."""

from collections.abc import Sequence
from functools import lru_cache

from surveyor.crawler.models import Discovery, Tier
from surveyor.http import editions, urls

_USUAL_LANGUAGE = "en"  # where the seed names none


def tiers(seed: str, parent: Discovery | None, links: Sequence[str]) -> list[Tier]:
    """For each of the links of a page, or of a sitemap (None).

    The edition that is wanted is the seed's. Where the seed names none, it is that of the page, unless that is itself
    another edition, and failing that the best among the links.
    """
    own = parent and parent.tier != Tier.OTHER_EDITION and parent.url
    (version, language), (own_version, own_language) = _edition(seed), _edition(own or seed)
    best = min(filter(None, (_edition(url)[0] for url in links)), key=editions.version_order, default="")
    if parent and any(each.version and each.after and each.page == parent.url for each in map(editions.edition, links)):
        best = ""  # this very page has other versions, so the one without a number is the current one
    # A seed may redirect to another name for its version, as from `stable` to `3.1`.
    versions = {"", version, own_version} if version or own_version or (parent and not own) else {"", best}
    languages = {"", language, own_language} if language or own_language else {"", _USUAL_LANGUAGE}

    def tier(url: str) -> Tier:
        if _edition(url)[0] not in versions or _edition(url)[1] not in languages:
            return Tier.OTHER_EDITION
        if editions.aside(url) not in (None, editions.aside(seed)):
            return Tier.ASIDE
        return Tier.LINKED if parent else Tier.LISTED

    return list(map(tier, links))


@lru_cache(maxsize=8192)
def _edition(url: str) -> tuple[str, str]:
    """The version and the language that an address names. Either may be empty."""
    language = next(filter(editions.is_language, urls.folder(urls.parts(url).target).split("/")), "")
    return editions.edition(url).version, language[:2].lower()
