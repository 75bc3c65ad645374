"""Whether a survey kept its own limits, judged from its log alone. Pure.

The rules and numbers here are fixed by the entry formats. They are not imported from the crawler, because a later
change to the crawler must not convict a ledger that was written correctly before it.
"""

import math
import struct
import sys
from array import array
from bisect import bisect_right, insort
from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from surveyor.clock import DAY, epoch, span
from surveyor.current import State, state_of
from surveyor.entries import Outcome
from surveyor.http import urls
from surveyor.ledger.dates import CLOCK_STEP_SECONDS
from surveyor.ledger.schema import Entry, time_of

_RETRY_SECONDS = 600
_MOST_SURPRISES = 4  # in a row, after which a page is not asked again early
# A request is decided on a moment before it starts and recorded a moment after it ends, perhaps on another machine's
# clock. So any settings in force this close to it may have governed it, and it is judged by the laxest of them.
_OVERLAP_SECONDS = 5
_MOST_OVERLAPPING = 50  # or a log made mostly of settings would take quadratic time
_ROUNDING_SECONDS = 0.002  # a start and a length, each cut to the millisecond
_FAILURES = {Outcome.CHALLENGED, Outcome.HTTP_ERROR, Outcome.TIMEOUT, Outcome.NETWORK_ERROR, Outcome.PRIVATE_ADDRESS}
_LOST_STATES = (State.GONE, State.MOVED, State.WITHDRAWN)


class Breach(NamedTuple):
    rule: str
    entry: int
    url: str
    detail: str


class _Limits(NamedTuple):
    since: float
    cooldown_seconds: float
    revisit_days: float
    links_per_page: int
    max_depth: int
    max_bytes: int
    site_files: bool
    follow_lastmod: bool
    delay_factor: float
    max_crawl_delay_seconds: float

    def wait_after(self, seconds: float) -> float:
        """The least time between a request that took this long and the next."""
        return max(self.cooldown_seconds, min(self.delay_factor * seconds, self.max_crawl_delay_seconds))


class _Result(IntEnum):
    OTHER = 0
    FAILED = 1
    TOO_LARGE = 2
    TO_SESSION = 3  # a redirect to its own address with a session id
    FILE = 4  # robots.txt, tdmrep.json or a sitemap


class _Early(IntEnum):
    NO = 0
    REFRESH = 1
    LASTMOD = 2


_RESULTS = {"too_large": _Result.TOO_LARGE, "to_session": _Result.TO_SESSION}
_EARLY = {"refresh": _Early.REFRESH, "lastmod": _Early.LASTMOD}


class _Request(NamedTuple):
    era: int  # how many times the clock had been set back before it
    began: float
    ended: float
    entry: int
    page: int
    depth: int
    links: int
    result: int  # a _Result
    entry_format: int
    may_be_retry: bool  # its page's earlier entries allow it after ten minutes
    early: int  # an _Early


_PACKED = struct.Struct("=IddQIQIBB?B")  # a _Request in a fifth of the memory


class _LinksEntry(NamedTuple):
    era: int
    at: float
    entry: int
    page: int
    depth: int
    sitemap: bool
    total: int  # of this and the page's other `links` entries since it was last parsed


class _Era:
    """A stretch of the log in which the clock was never set back."""

    def __init__(self, began: float, limits: list[_Limits]) -> None:
        self.began = self.latest = began
        self.limits = limits  # in order of time


class _PageNumbers(dict[str, int]):
    """A number for each page, so that a million links take four bytes each."""

    def __init__(self) -> None:
        self.urls: list[str] = []

    def __missing__(self, url: str) -> int:
        if (page := urls.identity(url)) != url:
            return self[page]
        url = sys.intern(url)
        self[url] = len(self.urls)
        self.urls.append(url)
        return self[url]


class _LinkGraph:
    def __init__(self) -> None:
        self.roots: set[int] = set()  # seeds, their sections and sitemaps
        self.redirects: defaultdict[int, set[int]] = defaultdict(set)
        self._links: dict[int, array[int]] = {}

    def add_links(self, page: int, links: "array[int]") -> None:
        if links and (known := self._links.setdefault(page, links))[-len(links) :] != links:
            known.extend(links)

    def hops(self) -> dict[int, int]:
        """The fewest logged links from any root to each page. A page's own `depth` is only a claim."""
        hops: dict[int, int] = {}
        queue, depth = deque(self.roots), 0
        while queue:
            further: set[int] = set()
            while queue:
                if (page := queue.popleft()) not in hops:
                    hops[page] = depth
                    queue.extend(self.redirects.get(page, ()))
                    further.update(self._links.get(page, ()))
            queue, depth = deque(further), depth + 1
        return hops


class Conduct:
    """Nothing is judged until every entry is seen, since settings may be logged after a request that they governed."""

    def __init__(self) -> None:
        self.clock_steps: list[int] = []  # the entries at which the clock was set back
        self.requests = self.refreshed = 0  # for pages, and those of them that a person asked for
        self._eras = [_Era(-math.inf, [])]
        self._pages, self._graph = _PageNumbers(), _LinkGraph()
        self._by_host: defaultdict[str, bytearray] = defaultdict(bytearray)
        self._links_entries: list[_LinksEntry] = []
        self._links_since_parsed: Counter[int] = Counter()
        self._had_text: set[int] = set()
        self._may_retry: set[int] = set()
        self._surprises: Counter[int] = Counter()  # in a row, for each page

    @property
    def pace(self) -> str | None:
        """The wait between two requests to a host under the latest settings, in words."""
        for limits in self._eras[-1].limits[-1:]:
            factor, most = limits.delay_factor, limits.max_crawl_delay_seconds
            longer = f", or {factor:g} times the last response's time up to {most:g} s" if factor else ""
            return f"{limits.cooldown_seconds:g} s{longer}"
        return None

    def see(self, index: int, entry: Entry) -> None:
        """Takes whole entries, in ledger order."""
        moment = epoch(time_of(entry))
        self._follow_clock(index, moment, entry["v"])
        if entry["type"] == "settings":
            self._see_settings(moment, entry["settings"])
        elif entry["type"] == "links":
            self._see_links(index, moment, entry)
        elif entry["type"] == "file":
            era, page, ended = len(self._eras) - 1, self._pages[entry["url"]], moment + entry["elapsed_ms"] / 1000
            self._add(entry["url"], _Request(era, moment, ended, index, page, 0, 0, _Result.FILE, entry["v"], False, 0))
        elif entry["type"] == "visit":
            page = self._pages[entry["url"]]
            if entry["elapsed_ms"] is not None:
                self._see_request(index, moment, page, entry)
            self._note_state(page, entry)

    def _follow_clock(self, index: int, moment: float, entry_format: int) -> None:
        """The last settings stay in force when the clock is set back, although they may be dated later."""
        era = self._eras[-1]
        if entry_format >= 2 and moment < era.latest - CLOCK_STEP_SECONDS:
            self._eras.append(_Era(moment, [limits._replace(since=-math.inf) for limits in era.limits[-1:]]))
            self.clock_steps.append(index)
        else:
            era.latest = max(era.latest, moment)

    def _see_settings(self, moment: float, settings: Entry) -> None:
        limits = dict.fromkeys(("max_bytes", "delay_factor", "max_crawl_delay_seconds"), 0) | settings["limits"]
        limits |= {name: settings.get(name, False) for name in ("site_files", "follow_lastmod")}
        insort(self._eras[-1].limits, _Limits(moment, *(limits[name] for name in _Limits._fields[1:])))
        for starts in (settings["seeds"], *settings.get("sections", {}).values()):
            self._graph.roots.update(map(self._pages.__getitem__, starts))

    def _see_links(self, index: int, moment: float, entry: Entry) -> None:
        page, era = self._pages[entry["url"]], len(self._eras) - 1
        self._graph.add_links(page, self._numbers(entry["links"]))
        if entry["sitemap"]:
            self._graph.roots.add(page)
        else:
            self._links_since_parsed[page] += len(entry["links"])
        total = self._links_since_parsed[page]
        self._links_entries.append(_LinksEntry(era, moment, index, page, entry["depth"], entry["sitemap"], total))

    def _see_request(self, index: int, began: float, page: int, entry: Entry) -> None:
        outcome, links = entry["outcome"], self._numbers(entry["links"] or [])
        # A page that we held and that became a redirect marked noindex is logged as withdrawn, with its target.
        if outcome == Outcome.REDIRECT or entry.get("moved_to"):
            self._graph.redirects[page].update(links)
        else:
            self._graph.add_links(page, links)
        if entry["links"] is not None:
            self._links_since_parsed.pop(page, None)
        failed = outcome in _FAILURES or entry["reason"] in ("text_being_deleted", "worker_killed")
        request = _Request(
            era=len(self._eras) - 1,
            began=began,
            ended=began + entry["elapsed_ms"] / 1000,
            entry=index,
            page=page,
            depth=entry["depth"],
            # A redirect's target is not a link. Nor is it when a page that we held became a stub marked noindex.
            links=0 if len(links) == 1 and outcome in (Outcome.REDIRECT, Outcome.WITHDRAWN) else len(links),
            result=_Result.FAILED if failed else _RESULTS.get(outcome) or _RESULTS.get(entry["reason"], _Result.OTHER),
            entry_format=entry["v"],
            may_be_retry=entry["v"] >= 2 and page in self._may_retry,
            early=_EARLY.get(entry.get("early") or "", _Early.NO),
        )
        self._add(entry["url"], request)
        self.requests += 1
        self.refreshed += request.early == _Early.REFRESH

    def _add(self, url: str, request: _Request) -> None:
        self._by_host[urls.parts(url).host] += _PACKED.pack(*request)

    def _note_state(self, page: int, entry: Entry) -> None:
        """A page may be retried early after a surprise, a temporary redirect, or losing a text that it once had.

        A redirect that leads nowhere leaves the page current, but it gave no text either.
        """
        state = state_of(entry)
        lost = state in _LOST_STATES or entry["outcome"] == Outcome.REDIRECT
        if state == State.CURRENT:
            self._had_text.add(page)
        if twin := entry.get("same_as"):
            self._may_retry.add(self._pages[twin])
        if entry.get("surprising"):
            self._surprises[page] += not (entry.get("early") and self._surprises[page])
        elif state:
            self._surprises.pop(page, None)
        in_doubt = 0 < self._surprises[page] <= _MOST_SURPRISES or (
            entry["v"] >= 3 and entry["status"] in (302, 303, 307)
        )
        if entry["reason"] == "maintenance" or in_doubt or (lost and page in self._had_text):
            self._may_retry.add(page)
        elif state and entry["elapsed_ms"] is not None:
            self._may_retry.discard(page)

    def _numbers(self, links: list[str]) -> "array[int]":
        return array("I", map(self._pages.__getitem__, links))

    def breaches(self) -> Iterator[Breach]:
        hops = self._graph.hops()
        for packed in self._by_host.values():
            requests = sorted(map(_Request._make, _PACKED.iter_unpack(packed)))
            for request, rule, detail in self._judge(requests, hops):
                yield Breach(rule, request.entry, self._pages.urls[request.page], detail)
        for listed in self._links_entries:
            if fault := _wrongly_listed(listed, self._in_force(listed.era, listed.at, listed.at)):
                yield Breach("links", listed.entry, self._pages.urls[listed.page], fault)

    def _judge(self, requests: list[_Request], hops: dict[int, int]) -> Iterator[tuple[_Request, str, str]]:
        """One host's requests, in the order in which they were made."""
        latest: dict[int, _Request] = {}
        for previous, request in zip([None, *requests], requests, strict=False):
            if not (limits := self._in_force(request.era, request.began, request.ended)):
                yield request, "settings", "was requested before any settings were logged"
                continue
            if previous and self._comparable(previous, request) and (detail := _hurried(previous, request, limits)):
                yield request, "cooldown", detail
            if request.result == _Result.FILE:
                continue
            if (earlier := latest.get(request.page)) and self._comparable(earlier, request):
                limits_then = self._in_force(earlier.era, earlier.began, earlier.ended)
                if detail := _repeated(earlier, request, limits_then, limits):
                    yield request, "revisit", detail
            if detail := _too_deep(request, hops.get(request.page, math.inf), limits):
                yield request, "depth", detail
            if detail := _too_wide(request, limits):
                yield request, "links", detail
            latest[request.page] = request

    def _comparable(self, earlier: _Request, later: _Request) -> bool:
        """False if the earlier request was dated by a clock that ran ahead, so that the wait cannot be known."""
        eras = self._eras[earlier.era + 1 : min(later.era, earlier.era + _MOST_OVERLAPPING) + 1]
        return all(earlier.ended <= era.began for era in eras)

    def _in_force(self, era: int, began: float, ended: float) -> list[_Limits]:
        limits = self._eras[era].limits
        first = bisect_right(limits, (began - _OVERLAP_SECONDS,))
        last = bisect_right(limits, (ended + _OVERLAP_SECONDS,))
        return limits[max(first - 1, 0) : min(last, first + _MOST_OVERLAPPING)]


def _hurried(previous: _Request, request: _Request, limits: list[_Limits]) -> str | None:
    gap, least = (
        request.began - previous.ended,
        min(each.wait_after(previous.ended - previous.began) for each in limits),
    )
    if gap + _ROUNDING_SECONDS >= least:
        return None
    return f"began {gap:.3f} s after the end of entry {previous.entry}, and the least wait was {round(least, 3):g} s"


def _repeated(earlier: _Request, request: _Request, limits_then: list[_Limits], limits: list[_Limits]) -> str | None:
    """A revisit is scheduled under the limits of the earlier visit, so those count too."""
    if request.early == _Early.REFRESH or (request.early and any(each.follow_lastmod for each in limits)):
        return None
    cap_raised = max(each.max_bytes for each in limits) > min(each.max_bytes for each in limits_then or limits)
    if request.entry_format >= 2 and earlier.result == _Result.TOO_LARGE and cap_raised:
        return None
    if earlier.result == _Result.TO_SESSION and request.result != _Result.TO_SESSION:
        return None
    gap, least = request.began - earlier.ended, min(each.revisit_days for each in limits_then + limits) * DAY
    if earlier.result == _Result.FAILED:
        least = _RETRY_SECONDS
    elif request.may_be_retry:
        least = min(least, _RETRY_SECONDS)
    if gap + _ROUNDING_SECONDS >= least:
        return None
    return f"was requested again {span(gap)} after entry {earlier.entry}, and the least wait was {span(least)}"


def _too_deep(request: _Request, hops: float, limits: list[_Limits]) -> str | None:
    if request.depth > (most := max(each.max_depth for each in limits)):
        return f"is at depth {request.depth}, and max_depth was {most}"
    if hops > request.depth:
        return f"claims depth {request.depth}, but no chain of logged links that short leads to it from a seed"
    return None


def _most_links(depth: int, limits: list[_Limits]) -> int:
    return max((each.links_per_page for each in limits if depth < each.max_depth), default=0)


def _too_wide(request: _Request, limits: list[_Limits]) -> str | None:
    if request.links <= (most := _most_links(request.depth, limits)):
        return None
    return f"followed {request.links} links, and the limit at depth {request.depth} was {most}"


def _wrongly_listed(listed: _LinksEntry, limits: list[_Limits]) -> str | None:
    """Why a `links` entry was not allowed, if it was not."""
    if listed.sitemap:
        return None if any(each.site_files for each in limits) else "is a sitemap, and site_files was off"
    if listed.total <= (most := _most_links(listed.depth, limits)):
        return None
    return f"followed {listed.total} links since it was parsed, and the limit at depth {listed.depth} was {most}"
