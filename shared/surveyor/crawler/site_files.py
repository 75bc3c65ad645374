"""Reading tdmrep.json and sitemaps, under `site_files`. Both wait for the lease and obey robots.txt, as a page does."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace

from surveyor.crawler import enqueue, freshness, politeness, robots_cache, schedule
from surveyor.crawler.models import Host, Origin, PendingLinks, SitemapQueue, SitemapState, TdmState
from surveyor.crawler.policy import Policy
from surveyor.crawler.politeness import Claim, Later, Wanted
from surveyor.crawler.transaction import Transaction
from surveyor.entries import Outcome, fingerprint
from surveyor.http import robots, sitemaps, urls
from surveyor.http.messages import MAX_REDIRECTS, REDIRECT_STATUSES, Response, is_passing
from surveyor.http.robots import TDMREP_PATH
from surveyor.settings import Purpose
from surveyor.store.ports import fits

MAX_SITEMAPS = 1000  # files in one round, for one origin
MAX_FRUITLESS = 24  # files in a row that list no page of the survey end a round

_TDM_KEY = robots.TDM_RESERVATION.encode()
_USUAL_SITEMAP = "sitemap.xml"
_SECTIONS_TRIED, _MAX_LENT = 8, 50
_WORD = re.compile(r"[A-Za-z]+|\d+")
_NAMED_LIKE_A_SITEMAP = re.compile(r"site-?_?map|\.xml|\.gz", re.IGNORECASE)


def _is_disallowed(policy: Policy, host: Host, url: str) -> bool:
    refusal = policy.site_refusal(host, url)
    return refusal is not None and refusal.outcome == Outcome.DISALLOWED


def _redirect_within_origin(url: str, response: Response) -> str | None:
    """Another origin has its own rules, and its own site files."""
    location = response.header("location") if response.status in REDIRECT_STATUSES else None
    return next(iter(_on_origin([location], url)), None) if location else None


def _on_origin(references: Iterable[str], base: str) -> list[str]:
    origin, found = urls.parts(base).origin, (urls.normalise(reference, base) for reference in references)
    return [url for url in found if url and urls.parts(url).origin == origin and not urls.secret_parameter(url)]


def begin_tdmrep(name: str, max_losses: int, txn: Transaction) -> Claim | Later | None:
    """None when no request is needed. Call it only while the origin's robots rules are fresh."""
    host = txn.host_of(name + TDMREP_PATH)
    origin = host.origin(name)
    if txn.now < schedule.tdmrep_at(origin, txn.policy.settings):
        return None
    if later := politeness.wait(txn.policy, host, txn.now):
        return later
    tdm = origin.tdm or TdmState()
    url = tdm.redirects[-1] if tdm.redirects else name + TDMREP_PATH
    if _is_disallowed(txn.policy, host, url):
        origin.tdm = TdmState(tdm.rules, asked_at=txn.now)
        txn.put(host)
        return None
    if politeness.losses(host, url) >= max_losses:
        politeness.release(txn, host, None)
        origin.tdm = _tdm_after_failure(tdm, txn.now, txn.policy, "network_error/result_lost")
        return None
    claim = politeness.take_under_rules(txn, host, url, Purpose.ROBOTS, any_type=True)
    return replace(claim, wanted=Wanted.TDMREP, origin=name)


def finish_tdmrep(claim: Claim, response: Response, txn: Transaction) -> None:
    if (host := politeness.release_file(txn, claim, response)) is None:
        return
    origin = host.origin(claim.origin)
    tdm = origin.tdm or TdmState()
    hop = _redirect_within_origin(claim.request.url, response)
    directives = _tdm_rules(response)
    file = robots_cache.rules_file(directives) if directives else None
    is_damaged = directives is None and _TDM_KEY in response.body and not robots.is_markup(response.body)
    if is_passing(response) or is_damaged or (directives and file is None):
        origin.tdm = _tdm_after_failure(tdm, response.ended, txn.policy, politeness.cause_of(response))
    elif hop and hop.endswith(".json") and len(tdm.redirects) < MAX_REDIRECTS:
        origin.tdm = replace(tdm, redirects=[*tdm.redirects, hop], retry_at=0.0)
    else:
        robots_cache.keep(txn, file)
        rules = tdm.rules if directives is None else file.sha256 if file else ""
        origin.tdm = TdmState(rules, asked_at=response.ended)


def _tdm_rules(response: Response) -> list[robots.Directive] | None:
    """None if the response is neither the file nor the news that there is none. The rules that we knew then stand."""
    if (response.status or 0) // 100 == 4:
        return []
    return robots.parse_tdmrep(response.body) if response.status in (200, 204) and not response.failure else None


def _tdm_after_failure(tdm: TdmState, now: float, policy: Policy, cause: str) -> TdmState:
    """Rules that we knew still stand. With none known, permission is unknown, and pages wait for an answer."""
    if tdm.asked_at is not None:
        return TdmState(tdm.rules, asked_at=now)
    wait = schedule.backoff_seconds(tdm.failures + 1, policy.limits.robots_ttl_seconds)
    return TdmState(tdm.rules, failures=tdm.failures + 1, cause=cause, retry_at=now + wait)


def sitemaps_at(policy: Policy, name: str, origin: Origin) -> float:
    """When this origin's next sitemap is due, or infinity."""
    settings, parts, state = policy.settings, urls.parts(f"{name}/"), origin.sitemaps
    if (
        not settings.site_files
        or not settings.surface.has_origin(parts)
        or parts.host in settings.hosts_without_sitemaps
    ):
        return math.inf
    if state is None or not state.ended or state.scope != _scope(policy, origin):
        return 0.0
    sooner = settings.limits.robots_ttl_seconds if state.failed or settings.follow_lastmod else math.inf
    return state.began_at + min(settings.limits.revisit_seconds, sooner)


def _scope(policy: Policy, origin: Origin) -> str:
    named = policy.rules(origin).sitemaps + sorted(origin.lent)
    return policy.scope + fingerprint(named) if named else policy.scope


def begin_sitemap(name: str, max_losses: int, txn: Transaction) -> Claim | Later | None:
    """None when no request is needed. Call it only while the origin is open."""
    policy, host = txn.policy, txn.host_of(f"{name}/")
    origin = host.origin(name)
    if txn.now < sitemaps_at(policy, name, origin):
        return None
    if later := politeness.wait(policy, host, txn.now):
        return later
    state = origin.sitemaps
    if state is None or state.ended or state.scope != _scope(policy, origin):
        state = _begin_round(txn, host, name)
    txn.put(host)
    queue = txn.load(SitemapQueue, SitemapQueue(name).key) or SitemapQueue(name)
    for url in queue.urls[state.requests :]:
        if not policy.refusal(host, url) and politeness.losses(host, url) < max_losses:
            size = {"max_bytes": sitemaps.MAX_BYTES, "inflation": 1}
            claim = politeness.take_under_rules(txn, host, url, Purpose.ROBOTS, any_type=True, **size)
            return replace(claim, wanted=Wanted.SITEMAP, origin=name)
        state.requests += 1
    state.ended = True
    return None


def _begin_round(txn: Transaction, host: Host, name: str) -> SitemapState:
    policy, origin = txn.policy, host.origin(name)
    origin.lent = {url: at for url, at in origin.lent.items() if txn.now < at + 2 * policy.limits.revisit_seconds}
    earlier, scope = origin.sitemaps, _scope(policy, origin)
    named = list(filter(None, (urls.normalise(url, f"{name}/") for url in policy.rules(origin).sitemaps)))
    _lend(txn, [url for url in named if urls.parts(url).origin != name and not urls.secret_parameter(url)])
    own = _on_origin(named, f"{name}/") + list(origin.lent)
    folders = [folder for folder in _sections(policy, name) if not any(url.startswith(folder) for url in own)]
    guesses = [folder + _USUAL_SITEMAP for folder in [*folders[:_SECTIONS_TRIED], *([] if own else [f"{name}/"])]]
    txn.replace(SitemapQueue(name, _extended([], _likeliest_first(policy, name, guesses + own))))
    state = origin.sitemaps = SitemapState(txn.now, scope, probes=freshness.begin_round(origin))
    if earlier and earlier.scope == scope and txn.now < float(earlier.label) + policy.limits.revisit_seconds:
        state.labelled_at = earlier.labelled_at or earlier.began_at
    elif earlier:
        host.listed.pop(earlier.label, None)
    host.listed.setdefault(state.label, {})
    return state


def _lend(txn: Transaction, foreign: list[str]) -> None:
    """A sitemap on another origin of the surface is read in that origin's turn, under its own rules."""
    for url in [url for url in foreign if txn.policy.settings.surface.has_origin(urls.parts(url))][:_MAX_LENT]:
        lent = (host := txn.host_of(url)).origin(urls.parts(url).origin).lent
        if url in lent or len(lent) < _MAX_LENT:
            lent[url] = txn.now
            txn.put(host)


def _sections(policy: Policy, origin: str) -> list[str]:
    """The outermost folders to which the survey keeps this origin."""
    folders = [glob[:-1] for glob in policy.settings.globs if re.fullmatch(rf"{re.escape(origin)}/[^*]+/\*", glob)]
    return [folder for folder in folders if not any(folder != other and folder.startswith(other) for other in folders)]


def _likeliest_first(policy: Policy, origin: str, files: list[str]) -> list[str]:
    """Those whose address has more of the words of a section come first."""
    words = {word for folder in _sections(policy, origin) for word in _WORD.findall(urls.parts(folder).target)}
    return sorted(files, key=lambda url: -len(words.intersection(_WORD.findall(urls.parts(url).target))))


def _extended(queue: list[str], more: list[str]) -> list[str]:
    queue = list(dict.fromkeys(queue + more))[:MAX_SITEMAPS]
    while not fits('","'.join(queue).encode()):
        queue = queue[: len(queue) * 3 // 4]
    return queue


def read_sitemap(policy: Policy, claim: Claim, response: Response) -> sitemaps.Sitemap:
    """The addresses that the response lists, and the further sitemaps on its origin."""
    source = claim.request.url
    if hop := _redirect_within_origin(source, response):
        return sitemaps.Sitemap({}, [hop] if _NAMED_LIKE_A_SITEMAP.search(urls.parts(hop).target) else [])
    found = sitemaps.parse(response.body if response.status == 200 else b"")
    listed = {url: date for address, date in found.pages.items() if (url := urls.normalise(address, source))}
    return sitemaps.Sitemap(listed, _likeliest_first(policy, claim.origin, _on_origin(found.sitemaps, source)))


def on_surface(policy: Policy, host: Host, origin: str, found: sitemaps.Sitemap) -> sitemaps.Sitemap:
    """It may list the pages of another host only if a robots.txt elsewhere has named a sitemap here."""
    is_lent, surface = host.origin(origin).lent, policy.settings.surface
    ours = (url for url in found.pages if (is_lent or urls.parts(url).host == host.name) and url in surface)
    return found._replace(pages={url: found.pages[url] for url in ours if enqueue.may_be_a_page(policy, url)})


def finish_sitemap(claim: Claim, response: Response, found: sitemaps.Sitemap, txn: Transaction) -> list[PendingLinks]:
    """Gives the notes that will put the listed pages in the frontier."""
    if (host := politeness.release_file(txn, claim, response)) is None:
        return []
    state, queue = host.origin(claim.origin).sitemaps, txn.load(SitemapQueue, SitemapQueue(claim.origin).key)
    if state is None or queue is None:
        return []
    if found.sitemaps:
        queue.urls = _extended(queue.urls, found.sitemaps)
        txn.put(queue)
    state.requests, state.fruitless = state.requests + 1, 0 if found.pages else state.fruitless + 1
    state.ended = state.requests >= len(queue.urls) or state.fruitless >= MAX_FRUITLESS
    state.failed = state.failed or is_passing(response)
    return enqueue.note_others(txn, claim.request.url, dict.fromkeys(found.pages), state.label, found.pages)
