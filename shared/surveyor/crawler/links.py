"""Choosing which of a page's links to follow (promise 7)."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TypeVar
from zlib import crc32

from surveyor.crawler import enqueue, page_state, shapes
from surveyor.crawler.models import Host, LeftOut, Page, SeenText, page_key
from surveyor.crawler.other_formats import FormatRules, Leads
from surveyor.crawler.responses import Verdict
from surveyor.crawler.survey import Survey
from surveyor.crawler.wording import Wording
from surveyor.http import urls
from surveyor.store.records import decode

T = TypeVar("T")

# Links to known pages are recorded too, for the link graph and in case a seed is dropped. A sidebar's thousands would
# be repeated on every page, so once a link has been recorded a few times, it only takes turns in a sample.
_TIMES_RECORDED, _KNOWN_LINKS_SAMPLED = 3, 32
_MAX_REMEMBERED = 50_000

_resolve = lru_cache(maxsize=32768)(urls.normalise)


@dataclass(frozen=True)
class Links:
    """What came of a page's links."""

    followed: list[str] | None = None  # None when the page was not parsed
    discovered: int = 0  # how many of the first ones add a page, or bring one nearer a seed
    others: dict[str, LeftOut | None] = field(default_factory=dict)  # not followed, and naming this page as a parent
    moved_to: str | None = None  # where a redirect leads, followed or not
    session_target: str | None = None
    novel: bool | None = None  # whether its text is new to the host. None if nothing depends on that
    seen: SeenText | None = None  # with that new text

    @property
    def discoveries(self) -> list[str]:
        return (self.followed or [])[: self.discovered]


def resolved(hrefs: Iterable[str], page: str, base_href: str | None) -> list[str]:
    """The distinct other addresses that a page's links mean, in order."""
    base = urls.base_of(page, base_href)
    # Nearly every link means the same throughout a folder, so the pages of a site share the cache.
    folder = urls.folder(base)
    found: dict[str, str] = {}
    for href in dict.fromkeys([href.partition("#")[0] for href in hrefs]):
        if len(href) <= 4 * urls.MAX_URL_LENGTH and (url := _resolve(href, folder if _in_folder(href) else base)):
            found.setdefault(urls.identity(url) if "%" in url else url, url)
    found.pop(urls.identity(page), None)
    return list(found.values())


def _in_folder(href: str) -> bool:
    """False for what may be only a query, or only a scheme and a query, which keep the base's file name."""
    return href > "!" and href[0] != "?" and (":" not in href[:8] or "://" in href[:9])


def spread(items: Sequence[T], count: int) -> list[T]:
    """Up to `count` items at even steps. A page's first links are mostly its neighbours; these reach the far parts."""
    if len(items) <= count:
        return list(items)
    return [items[(2 * step + 1) * len(items) // (2 * count)] for step in range(count)]


class LinkChooser:
    """Remembers what it has looked up, since a site repeats its navigation and a page never gets deeper."""

    def __init__(self, survey: Survey) -> None:
        self._survey, self._policy = survey, survey.policy
        self._hosts: dict[str, Host] = {}  # read once for each page
        self._wording = Wording(survey.table)
        self._formats, self._leads = FormatRules(survey, resolved), Leads([])  # of the page in hand
        self._forget()

    def _forget(self) -> None:
        self._scope = self._policy.scope
        self._depths: dict[str, float] = {}  # of pages that were taken in
        self._suspects: dict[str, int] = {}  # the Suspicion of those among them that a budget holds for
        self._left_out: dict[str, float] = {}  # the depths of links that were not, and have all the parents they need
        self._recorded: Counter[str] = Counter()
        self._ignored: set[str] = set()

    def choose(self, page: Page, verdict: Verdict, host: Host) -> Links:
        """Until its text changes, a page keeps its earlier discoveries. A link that has left it frees its place."""
        self._start(host, page)
        limits, depth, depths = self._policy.limits, page.depth + 1, self._depths
        self._leads = self._formats.leads(page, verdict)
        found = self._possible_pages(self._leads.found)
        causes = self._causes([url for url in found if depths.get(url, math.inf) > depth], page, verdict)
        self._look_up([url for url, cause in causes.items() if not cause or url not in self._left_out])
        same_text = verdict.sha256 is None or page_state.edition(verdict.sha256) == page.edition
        earlier = set(page.links[: page.discovered]) if same_text and depth <= limits.max_depth else set()
        kept = self._permitted([url for url in found if url in earlier] if earlier else [])[: limits.links_per_page]
        new = [url for url, cause in causes.items() if not cause and depths.get(url, math.inf) > depth]
        suspects = [url for url in found if url in self._suspects and url not in causes] if self._suspects else []
        novel, seen = self._novelty(page, verdict) if new or suspects or shapes.is_budgeted(page) else (None, None)
        if suspects and depth <= limits.max_depth:
            levels = shapes.suspicions(replace(page, novel=page.novel or novel), suspects)
            new += self._permitted(
                [url for url, level in zip(suspects, levels, strict=True) if level < self._suspects[url]]
            )
        new = [url for url in new if url not in earlier]
        discoveries = kept + self._within_hosts(spread(new, limits.links_per_page - len(kept)))
        followed = enqueue.fitting(discoveries + self._known(page, found, discoveries))
        chosen, own = set(followed), set(page.passed_over)
        others: dict[str, LeftOut | None] = {
            url: cause if cause == LeftOut.FILE_NAME else None
            for url, cause in causes.items()
            if url not in chosen and url not in depths and (url in own or self._left_out.get(url, math.inf) > depth)
        }
        return Links(followed, min(len(discoveries), len(followed)), others, novel=novel, seen=seen)

    def learn(self, page: Page, links: Links) -> None:
        """Call once a page's links are committed."""
        if links.seen:
            self._wording.keep(links.seen)
        if page.seed not in self._policy.settings.seed_set or links.moved_to is not None:
            return
        self._recorded.update(links.followed or ())
        levels = shapes.suspicions(replace(page, novel=page.novel or links.novel), links.discoveries)
        for url, level in zip(links.discoveries, levels, strict=True):
            if url in self._depths or level:  # it is looked up when it is next met
                self._depths.pop(url, None)
                self._suspects.pop(url, None)
            else:
                self._depths[url] = page.depth + 1

    def _start(self, host: Host, page: Page) -> None:
        self._hosts = {host.name: host}
        remembered = len(self._depths) + len(self._left_out) + len(self._ignored)
        if self._scope != self._policy.scope or remembered > _MAX_REMEMBERED:
            self._forget()
        if page.state is not None:  # since the last round of visits, links may have lost their parents
            self._left_out = {}

    def _novelty(self, page: Page, verdict: Verdict) -> tuple[bool, SeenText | None]:
        seen = self._wording.after(page.url, verdict.wording)
        return seen is not None or page.depth == 0, seen

    def _host_of(self, url: str) -> Host:
        if (name := urls.parts(url).host) not in self._hosts:
            self._hosts[name] = self._survey.host(name)
        return self._hosts[name]

    def _possible_pages(self, found: list[str]) -> list[str]:
        unseen = [url for url in found if url not in self._depths and url not in self._ignored]
        self._ignored.update(url for url in unseen if not enqueue.may_be_a_page(self._policy, url))
        has_origin, files = self._policy.settings.surface.has_origin, self._leads.files
        return [url for url in found if url not in self._ignored or (url in files and has_origin(urls.parts(url)))]

    def _causes(self, found: list[str], page: Page, verdict: Verdict) -> dict[str, LeftOut | None]:
        """What keeps each link from being followed from this page, apart from how many may be."""
        in_body = {url for url in found if urls.is_named_like_source(url) and url not in self._depths}
        if in_body:
            in_body -= set(resolved(verdict.navigation, page.url, verdict.base))
        files, copies = self._formats.unwanted(found, page, verdict, self._leads)
        files |= in_body - self._leads.files
        too_deep = LeftOut.MAX_DEPTH if page.depth >= self._policy.limits.max_depth else None
        return {
            url: LeftOut.FILE_NAME if url in files else too_deep or self._rule_against(url)
            for url in found
            if url not in copies
        }

    def _rule_against(self, url: str) -> LeftOut | None:
        cause = enqueue.rule_against(self._policy, self._host_of(url), url)
        return (
            None
            if cause == LeftOut.INCLUDE and url in self._leads.beyond and self._policy.may_reach_beyond(url)
            else cause
        )

    def _permitted(self, found: list[str]) -> list[str]:
        return [url for url in found if not self._rule_against(url)]

    def _look_up(self, wanted: list[str]) -> None:
        keys = {page_key(url): url for url in wanted if url not in self._depths}
        for key, body in self._survey.table.get_many(keys, stale_ok=True).items() if keys else ():
            page = decode(Page, body)
            url, depth = keys[key], self._policy.depth_of(page)
            if not page.left_out:
                self._depths[url] = depth
                if shapes.is_budgeted(page):
                    self._suspects[url] = page.suspicion
            elif len(page.parents) >= enqueue.MAX_PARENTS:
                self._left_out[url] = depth

    def _within_hosts(self, new: list[str]) -> list[str]:
        """Those for which their hosts still have room."""
        most, taken, chosen = self._policy.limits.pages_per_host, dict[str, int](), []
        for url in new:
            host = self._host_of(url)
            count = taken.get(host.name) or host.taken_in
            if url in self._depths or count < most:
                taken[host.name] = count + (url not in self._depths)
                chosen.append(url)
        return chosen

    def _known(self, page: Page, found: list[str], discoveries: list[str]) -> list[str]:
        """Links to known pages, to fill what is left of the limit. Each page samples other ones."""
        limits, chosen, recorded = self._policy.limits, set(discoveries), self._recorded
        if page.depth >= limits.max_depth:
            return []
        known = [url for url in found if self._depths.get(url, math.inf) <= page.depth + 1 and url not in chosen]
        if len(known) > _KNOWN_LINKS_SAMPLED and page.depth:
            turn = crc32(page.url.encode()) % len(known)
            sample = {page.seed, *spread(known[turn:] + known[:turn], _KNOWN_LINKS_SAMPLED)}
            known = [url for url in known if url in sample or recorded.get(url, 0) < _TIMES_RECORDED]
        some = spread(known, limits.links_per_page - len(discoveries))
        if some and page.seed not in some and page.seed in known:
            some[0] = page.seed
        return self._permitted(some)
