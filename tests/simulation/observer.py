"""Judges the promises, and the corpus, from what the sites served. It shares no rule with the crawler."""

import re
from collections import defaultdict
from dataclasses import dataclass

from tests.simulation.web import NOTICE

AGENT = "QEDSurveyor/1.0 (+https://theqed.org/manual)"
DAY = 86400
COOLDOWN, MAX_DELAY, TIMEOUT, TICK, BUDGET, LINKS, DEPTH = 20, 60, 12, 180, 6, 14, 4


@dataclass
class _Rules:
    at: float
    body: str | None  # None when the origin is closed

    def forbids(self, path):
        return "ai-train=no" in self.body or path.startswith(tuple(re.findall(r"Disallow: (\S+)", self.body)))


def _split(url):
    scheme, _, host, path = url.split("/", 3)
    return f"{scheme}//{host}", host, f"/{path}"


class Observer:
    def __init__(self, seeds, accidents=()):
        """Across an accident, the crawler cannot know how long ago its last request was. Those waits are excused."""
        self._accidents = accidents
        self.objections = []
        self._hosts = {_split(seed)[1] for seed in seeds}
        self._free_at = defaultdict(float)
        self._asked_at = defaultdict(float)
        self._delay = defaultdict(float)
        self._rules = {}
        self._waiting_on = defaultdict(set)  # a redirect's target, and the origins whose rules it will give
        self._last = {}
        self._depth = dict.fromkeys(seeds, 0)
        self._served = defaultdict(dict)  # the links that each page has shown, and the hops that each costs
        self._editions = defaultdict(set)
        self._shown_by = defaultdict(set)
        self._page_times = []
        self._said = defaultdict(list)

    def watch(self, exchanges):
        for exchange in sorted(exchanges, key=lambda exchange: exchange.began):
            origin, host, path = _split(exchange.url)
            self._require(exchange.user_agent == AGENT, exchange, "another User-Agent")
            on_time = exchange.began >= self._free_at[host] or self._accident_since(self._asked_at[host], exchange)
            self._asked_at[host] = exchange.began
            self._require(on_time, exchange, "a cooldown or pause was cut short")
            if path.endswith(".txt"):
                self._robots(exchange, origin, path)
            else:
                self._page(exchange, origin, host, path)
            self._last[exchange.url] = exchange
            pause = 0
            if exchange.status in (429, 503) and not exchange.lost:
                pause = int(exchange.headers.get("retry-after", 600))
            self._free_at[host] = max(self._free_at[host], exchange.ended + max(COOLDOWN, self._delay[host], pause))
        self._budget()
        self._fan_out()
        return self.objections

    def _require(self, holds, exchange, otherwise):
        if not holds:
            self.objections.append(f"{otherwise}: {exchange.url} at {exchange.began:.2f}")

    def _accident_since(self, moment, exchange):
        return any(moment - TIMEOUT < accident <= exchange.began for accident in self._accidents)

    def _not_before(self, exchange, seconds, otherwise):
        last = self._last.get(exchange.url)
        # Only a clock that is ahead can hurry a page. Any accident can hurry robots.txt.
        if last and not (
            self._accident_since(last.began, exchange) and (exchange.skew or exchange.url.endswith(".txt"))
        ):
            wait = TIMEOUT + COOLDOWN if last.lost else seconds(last)
            self._require(exchange.began >= last.began + wait, exchange, otherwise)

    def _robots(self, exchange, origin, path):
        served = set(self._waiting_on[exchange.url])
        self._require(served or path == "/robots.txt", exchange, "nothing redirected here")
        if path == "/robots.txt":
            self._not_before(exchange, lambda last: DAY, "robots.txt twice in a day")
            served.add(origin)
        if exchange.links:
            target = exchange.links[0]
            self._waiting_on[target] |= served
            known = self._rules.get(_split(target)[0]) if target.endswith("/robots.txt") else None
            self._rules |= dict.fromkeys(served, known)
            return
        body = exchange.body if exchange.status == 200 else None
        if body and body.startswith("<") and self._rules.get(origin):
            body = self._rules[origin].body
        self._rules |= dict.fromkeys(served, _Rules(exchange.began, body))
        if exchange.status == 200:
            asked = re.search(r"Crawl-delay: (\d+)", exchange.body)
            host, delay = _split(exchange.url)[1], min(int(asked[1]), MAX_DELAY) if asked else 0
            self._delay[host] = min(delay, self._delay[host]) if exchange.lost else delay

    def _page(self, exchange, origin, host, path):
        rules = self._rules.get(origin)
        self._require(host in self._hosts, exchange, "off the surface")
        self._require(rules and exchange.began < rules.at + DAY, exchange, "no fresh robots rules")
        self._require(not rules or (rules.body and not rules.forbids(path)), exchange, "closed or forbidden")
        self._require(self._depth.get(exchange.url, 99) <= DEPTH, exchange, "too far from a seed")
        self._not_before(exchange, self._least_wait, "again too soon")
        self._said[exchange.url].append(exchange.body if exchange.says else None)
        self._page_times.append(exchange.began)
        self._editions[exchange.url].add(exchange.body)
        for link in exchange.links:
            self._served[exchange.url][link] = 0 if exchange.status == 301 else 1
            self._shown_by[link].add(exchange.url)
        self._spread_depth(exchange.url)

    def _least_wait(self, last):
        """A notice or a refusal may be asked about four more times, and so may a text that two hosts share."""
        in_doubt = last.is_notice or "noindex" in last.body or "by shared" in (last.says or "")
        said = self._said[last.url]
        tries = 5 + len(self._accidents)
        if in_doubt and (len(said) < tries or len(set(said[-tries:])) > 1):
            return 600
        return 14 * DAY if last.says or last.status == 301 else 600

    def _spread_depth(self, url):
        for link, hops in self._served.get(url, {}).items():
            if (depth := self._depth.get(url, 99) + hops) < self._depth.get(link, 99):
                self._depth[link] = depth
                self._spread_depth(link)

    def _budget(self):
        """A window of n ticks overlaps n + 1 of them, and an early timer may bring in one more."""
        for ticks in (1, 20, 480):
            most = BUDGET * (ticks + 2)
            for first, last in zip(self._page_times, self._page_times[most:], strict=False):
                if last - first < ticks * TICK and not any(first <= moment <= last for moment in self._accidents):
                    self.objections.append(f"over {most} pages in {ticks} ticks from {first:.2f}")

    def _fan_out(self):
        for url, links in self._served.items():
            followed = [
                link for link, hops in links.items() if hops and link in self._last and self._shown_by[link] == {url}
            ]
            if len([link for link in followed if self._depth.get(link)]) > LINKS * len(
                self._editions[url] - {""} or [0]
            ):
                self.objections.append(f"more than {LINKS} links followed from {url}")


class Corpus:
    """What each address may hold now, and which texts were refused.

    An answer whose record may have been lost leaves both the old and the new possible.
    """

    def __init__(self, exchanges):
        self._offers = defaultdict(lambda: {None})  # sentences, or None for no current text
        self._history = defaultdict(set)  # the sentences served at an address since it was last refused
        self._leads_to = {}
        self._refusing = set()
        self._rules = {}
        self.refused = set()
        for exchange in sorted(exchanges, key=lambda exchange: exchange.began):
            (self._robots if exchange.url.endswith(".txt") else self._page)(exchange)

    def _robots(self, exchange):
        _, host, path = _split(exchange.url)
        if path != "/robots.txt" or exchange.status != 200 or exchange.body.startswith("<"):
            return
        changed = self._rules.get(host) != exchange.body
        self._rules[host] = exchange.body if not exchange.lost else None
        for url in list(self._offers) if changed else ():
            if _split(url)[1] == host and _Rules(0, exchange.body).forbids(_split(url)[2]):
                self._refuse(url, exchange.lost)

    def _page(self, exchange):
        url = exchange.url
        if exchange.status == 410 or "noindex" in exchange.body:
            self._refuse(url, exchange.lost)
            self._refusing.add(url)
        elif exchange.says or exchange.status in (301, 404):
            self._offers[url] = (self._offers[url] if exchange.lost else set()) | {exchange.says}
            self._history[url].add(exchange.says)
            if exchange.status == 301 and not exchange.lost:
                self._move(url, exchange.links[0])

    def _move(self, url, target):
        self._leads_to[url] = target
        self._offers[target] |= set()
        rules = self._rules.get(_split(target)[1])
        if target in self._refusing or (rules and _Rules(0, rules).forbids(_split(target)[2])):
            self._refuse(url, False)

    def _refuse(self, url, lost):
        self._offers[url] = (self._offers[url] if lost else set()) | {None}
        if not lost:
            self.refused |= self._history.pop(url, set()) - {None}
            for source in [source for source, target in self._leads_to.items() if target == url]:
                self._refuse(source, False)

    def objections(self, exported, public_texts):
        """`exported` has the text at each address in the export."""
        for url in sorted({*self._offers, *exported}):
            if (found := _sentence(exported[url]) if url in exported else None) not in self._offers[url]:
                yield f"the export has {found!r} at {url}, which last offered {self._offers[url]}"
        allowed = set().union(*self._history.values())
        for sentence in sorted(set(map(_sentence, public_texts)) & self.refused - allowed):
            yield f"a refused text is public: {sentence}"


def _sentence(text):
    found = re.search(r"Page \S+ by \S+, in edition \d+\.|Wir sind .* da\.", text)
    return found[0] if found else text


def outage_objections(exchanges, days, exported):
    """An outage of under a day touches few pages that we had, and heals. A takedown is obeyed a day late at worst."""
    read, touched, latest = set(), defaultdict(set), {}
    for each in exchanges:
        if each.url.endswith(".txt") or each.lost:
            continue
        latest[each.url] = each
        if each.is_notice and each.url in read:
            touched[_split(each.url)[1]].add(each.url)
        elif each.says and not each.is_notice:
            read.add(each.url)
    for host, pages in touched.items():
        if not host.startswith("takedown") and len(pages) > 3:
            yield f"an outage touched {len(pages)} pages of {host}"
        # A page that has answered as itself again may since have refused us. `Corpus` judges its absence then.
        unhealed = (NOTICE in exported[url] if url in exported else latest[url].is_notice for url in pages)
        if not host.startswith("takedown") and any(unhealed):
            yield f"a page of {host} has not healed"
    first = min(each.began for each in exchanges)
    for url in read:
        is_late = latest[url].began + 15.5 * DAY < first + days * DAY
        if "//takedown" in url and not latest[url].is_notice and is_late:
            yield f"a takedown was not noticed: {url}"
