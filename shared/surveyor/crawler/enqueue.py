"""Putting seeds and links in the frontier, each at the least depth known.

A link that is not followed gets a row too, marked with the cause. So it can be counted, and it can be followed as
soon as the cause is removed, with no new request for the page that had the link.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, repeat
from typing import TypeVar

from surveyor.crawler import freshness, order, parking, shapes
from surveyor.crawler.models import (
    HOSTS,
    PENDING_LINKS,
    Discovery,
    Host,
    LeftOut,
    Page,
    Parked,
    PendingLinks,
    Reroute,
    page_key,
)
from surveyor.crawler.policy import Policy
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.entries import fingerprint, links_entry
from surveyor.http import urls
from surveyor.http.formats import named_format
from surveyor.http.messages import MAX_REDIRECTS
from surveyor.store.ports import MAX_ROW_BYTES, MAX_WRITES, Key, fits
from surveyor.store.records import decode

T = TypeVar("T")
Others = Mapping[str, LeftOut | None]  # links that a visit did not follow, each with any cause fixed by its HTML
Dates = Mapping[str, int]  # as a sitemap gives them

MAX_LISTED_LINKS = 5000  # in a page's row, and in one ledger entry
MAX_PARENTS = 3  # remembered for a link that is left out

_SPARE_WRITES = 10  # the most that one link can need, with the writes that end a transaction
_LINKS_AT_ONCE = MAX_WRITES - _SPARE_WRITES
_MAX_LEFT_OUT = 100_000  # rows for one host, unless pages_per_host is higher
# A transaction may hold 4 MB. These keep the notes of one visit or sitemap within that, however long the URLs.
_NOTE_BYTES, _MAX_NOTES = 150_000, 24


def may_be_a_page(policy: Policy, url: str) -> bool:
    """Links that fail this are neither followed nor counted."""
    on_our_hosts = policy.settings.surface.has_origin(urls.parts(url))
    return on_our_hosts and not urls.is_asset(url) and not urls.secret_parameter(url)


def rule_against(policy: Policy, host: Host, url: str) -> LeftOut | None:
    """What forbids a link whichever page has it."""
    if refusal := policy.refusal(host, url):
        return LeftOut(refusal.parked)
    objection = policy.settings.surface.objection(url)
    return objection and (LeftOut.EXCLUDE if objection.setting == "exclude" else LeftOut.INCLUDE)


def cause_against(policy: Policy, host: Host, url: str, parent: Page | None) -> LeftOut | None:
    """Why one more link cannot be followed from this page, or from a sitemap (None)."""
    limits = policy.limits
    if cause := rule_against(policy, host, url):
        return cause
    if (parent.depth if parent else 0) >= limits.max_depth:
        return LeftOut.MAX_DEPTH
    if parent and parent.discovered + parent.unlisted >= limits.links_per_page:
        return LeftOut.LINKS_PER_PAGE
    room = limits.pages_per_host - (0 if parent else limits.pages_per_host // 10)  # a tenth is kept for linked pages
    return LeftOut.PAGES_PER_HOST if host.taken_in >= room else None


def may_follow(policy: Policy, page: Page) -> bool:
    """Whether links that the page left out may still be followed from it."""
    return page.parked not in (Parked.OPERATOR, Parked.ROBOTS) and policy.outside(page) in (None, "max_depth")


def may_have(page: Page, url: str) -> bool:
    """For a link that was left out. A page that had too many to list may still have any of them."""
    return url in page.passed_over or page.passed_over_more


def fitting(links: Sequence[str], share: int = 2) -> list[str]:
    """As many of the first links as fit in this share of a page's row."""
    kept = list(links[:MAX_LISTED_LINKS])
    while not fits('","'.join(kept).encode(), MAX_ROW_BYTES // share):
        kept = kept[: len(kept) * 3 // 4]
    return kept


def add_seeds(survey: Survey) -> None:
    now = survey.clock.now()
    add_pages(survey, [Discovery(url, 0, url, now, n) for n, url in enumerate(survey.settings.seeds)])


def add_pages(survey: Survey, pages: list[Discovery]) -> None:
    _until_done(survey, _arrive_some, pages)


def after_visit(
    txn: Transaction, page: Page, followed: list[str], discovered: int, others: Others
) -> list[PendingLinks]:
    """Give a page its links, and add them in this transaction if they fit. Gives notes for `settle` if they do not."""
    notes = set_links(txn, page, followed, discovered, list(others))
    if discovered + len(others) < _LINKS_AT_ONCE:
        arrivals = _arrivals(txn.policy, page, txn.now, discovered)
        txn.prefetch(page_key(url) for url in (*followed[:discovered], *others))
        if not _arrive_some(arrivals, txn) and not _offer_some(page.url, "", {}, list(others.items()), txn):
            return notes
    if txn.room < _MAX_NOTES:
        return [*notes, note_page(txn, page, others)]
    return [*notes, note_page(txn, page), *note_others(txn, page.url, others)]


def set_links(
    txn: Transaction, page: Page, followed: list[str], discovered: int, others: list[str]
) -> list[PendingLinks]:
    """Gives a note of the links that it had left out and no longer has, if there are any."""
    dropped = set(page.passed_over).difference(followed, others)
    page.links, page.discovered, page.unlisted, page.has_no_links = followed, discovered, 0, False
    _pass_over(page, others)
    if not dropped:
        return []
    note = PendingLinks(page.url, txn.now, _MAX_NOTES, dict.fromkeys(sorted(dropped)), dropped=True)
    if pending := txn.load(PendingLinks, note.key):
        note.others |= pending.others
    txn.put(note)
    return [note]


def _pass_over(page: Page, links: list[str]) -> None:
    page.passed_over = fitting(links, 8)
    page.passed_over_more = len(page.passed_over) < len(links)


def note_page(txn: Transaction, page: Page, others: Others | None = None) -> PendingLinks:
    """Have `settle` go through the page's `links`, and a few others."""
    note = PendingLinks(page.url, txn.now, others=dict(others or {}))
    if earlier := txn.load(PendingLinks, note.key):
        note.since = max(note.since, earlier.since + 0.001)  # so that whoever has the earlier note leaves this one
        note.others = earlier.others | note.others
    txn.put(note)
    return note


def note_others(
    txn: Transaction, url: str, others: Others, listed: str = "", dates: Dates | None = None
) -> list[PendingLinks]:
    parts = enumerate(islice(_in_parts(others), _MAX_NOTES - 1), 1)
    dated = dates if dates and txn.policy.settings.follow_lastmod else None
    notes = [
        PendingLinks(url, txn.now, n, part, listed, [dated[u] for u in part] if dated else []) for n, part in parts
    ]
    txn.prefetch(note.key for note in notes)
    for note in notes:
        txn.replace(note)
    return notes


def _in_parts(others: Others) -> Iterator[dict[str, LeftOut | None]]:
    rest = list(others.items())
    while rest:
        count = MAX_LISTED_LINKS
        while not fits("".join(url for url, _ in rest[:count]).encode(), _NOTE_BYTES):
            count = min(count, len(rest)) // 2
        yield dict(rest[:count])
        del rest[:count]


def settle(survey: Survey, note: PendingLinks) -> None:
    """Put a note's links in the frontier. The note is deleted last, so after a crash this is simply done again."""
    if not note.part and (page := survey.page(note.url)):
        add_pages(survey, _arrivals(survey.policy, page, note.since))
    if note.dropped:
        _until_done(survey, partial(_drop_some, note.url), list(note.others))
    else:
        offer(survey, note.url, note.others, note.listed, dict(zip(note.others, note.dates, strict=False)))
    survey.atomically(lambda txn: txn.delete(note) if txn.load(PendingLinks, note.key) == note else None)


def settle_all(survey: Survey, until: float) -> bool:
    """Settle notes until none is left (True), or the time is up."""
    while rows := survey.table.query(PENDING_LINKS, limit=10):
        for _, body in rows:
            settle(survey, decode(PendingLinks, body))
            if survey.clock.now() >= until:
                return False
    return True


def offer(survey: Survey, source: str, others: Others, listed: str = "", dates: Dates | None = None) -> None:
    """Follow those links of a page or sitemap that the limits now allow, and mark the rest as left out."""
    _until_done(survey, partial(_offer_some, source, listed, dates or {}), list(others.items()))


def _until_done(survey: Survey, step: Callable[[list[T], Transaction], list[T]], items: list[T]) -> None:
    """`step` does what fits in one transaction, and gives back the rest."""
    for start in range(0, len(items), _LINKS_AT_ONCE):
        rest = items[start : start + _LINKS_AT_ONCE]
        while rest:
            rest = survey.atomically(partial(step, rest))


def _arrivals(policy: Policy, page: Page, now: float, most: int | None = None) -> list[Discovery]:
    """Where the page's first followed links lead. A redirect keeps its depth."""
    links, is_redirect = page.links[:most], page.links == [page.moved_to]
    depth, redirects = (page.depth, page.redirects + 1) if is_redirect else (page.depth + 1, 0)
    if page.seed not in policy.settings.seed_set or depth > policy.limits.max_depth or redirects > MAX_REDIRECTS:
        return []
    levels = [page.suspicion] * len(links) if is_redirect else shapes.suspicions(page, links)
    tiers = [page.tier] if is_redirect and links else order.tiers(page.seed, page, links)
    arrivals = [
        Discovery(url, depth, page.seed, now, position, page.url, int(level), redirects, tier=int(tier))
        for position, (url, level, tier) in enumerate(zip(links, levels, tiers, strict=True))
    ]
    for arrival in arrivals:
        arrival.beyond = bool(not page.is_current or named_format(arrival.url)) and policy.may_reach_beyond(arrival.url)
    return arrivals


def _arrive_some(arrivals: list[Discovery], txn: Transaction) -> list[Discovery]:
    txn.prefetch(key for each in arrivals for key in (page_key(each.url), Key(HOSTS, urls.parts(each.url).host)))
    for done, arrival in enumerate(arrivals):
        if txn.room < _SPARE_WRITES:
            return arrivals[done:]
        _arrive(txn, arrival)
    return []


def _arrive(txn: Transaction, arrival: Discovery) -> None:
    page = txn.page(arrival.url)
    if page is None or page.left_out:
        txn.put_page(Page(**vars(replace(arrival, listed=arrival.listed or (page.listed if page else "")))))
    elif arrival.depth < txn.policy.depth_of(page):
        was_deepest = txn.policy.depth_of(page) >= txn.policy.limits.max_depth
        page.depth, page.seed, page.parent = arrival.depth, arrival.seed, arrival.parent
        page.redirects, page.suspicion = arrival.redirects, min(page.suspicion, arrival.suspicion)
        page.tier = min(page.tier, arrival.tier)
        if page.outcome:
            txn.replace(Reroute(page.url, page.depth, page.parent, txn.now))
        if page.links or page.passed_over:
            note_page(txn, page, dict.fromkeys(page.passed_over if was_deepest else ()))
        txn.put_page(page)
    elif arrival.suspicion < page.suspicion:
        page.suspicion = arrival.suspicion
        txn.put_page(page)
    else:
        return
    parking.update(arrival.url, txn)


def _offer_some(
    source: str, listed: str, dates: Dates, links: list[tuple[str, LeftOut | None]], txn: Transaction
) -> list[tuple[str, LeftOut | None]]:
    """`listed` is empty unless the source is a sitemap, which counts as a page at depth 0 with no limit on links."""
    policy, parent = txn.policy, None if listed else txn.page(source)
    if not links or not (listed or (parent and may_follow(policy, parent))):
        return []
    depth, seed = (parent.depth, parent.seed) if parent else (0, _seed_beside(policy, source))
    txn.prefetch(page_key(url) for url, _ in links)
    levels = shapes.suspicions(parent, [url for url, _ in links]) if parent else repeat(0)
    followed, done = [], 0
    tiers = order.tiers(seed, parent, [url for url, _ in links])
    for (url, fixed), level, tier in zip(links, levels, tiers, strict=False):
        if txn.room < _SPARE_WRITES:
            break
        link = Discovery(
            url, depth + 1, seed, txn.now, done, source, int(level), 0, listed, int(tier), dates.get(url, 0)
        )
        if _offer(txn, link, parent, fixed):
            followed.append(url)
        done += 1
    if followed:
        txn.log(links_entry(source, depth, followed, txn.now, sitemap=parent is None), f"links {fingerprint(followed)}")
    if followed and parent:
        list_discoveries(parent, followed)
        txn.put_page(parent)
    return links[done:]


def _offer(txn: Transaction, link: Discovery, parent: Page | None, fixed: LeftOut | None) -> bool:
    """Whether the link was followed."""
    policy, host, page = txn.policy, txn.host_of(link.url), txn.page(link.url)
    if page and link.listed and page.listed != link.listed:
        page.listed, page.suspicion = link.listed, 0
        txn.put_page(page)
        parking.update(page.url, txn)
        page = txn.page(link.url)
    if page and link.lastmod and not page.left_out:
        freshness.note_date(txn, host, page, link.lastmod)
    if page and not page.left_out and (parent or policy.depth_of(page) <= policy.limits.max_depth):
        return False
    if (cause := fixed or cause_against(policy, host, link.url, parent)) is None:
        _arrive(txn, link)
        if parent:
            parent.unlisted += 1
        return True
    if page is None:
        if sum(host.left_out.values()) < max(_MAX_LEFT_OUT, policy.limits.pages_per_host):
            txn.put_page(Page(**vars(link), left_out=cause))
    elif page.left_out and link.parent:
        others = [url for url in page.parents if url != link.parent][: MAX_PARENTS - 1]
        if (link.depth < policy.depth_of(page) or page.parent == link.parent) and (cause, link.depth) != (
            page.left_out,
            page.depth,
        ):
            txn.put_page(Page(**vars(replace(link, listed=page.listed)), left_out=cause, other_parents=others))
        elif link.parent not in page.parents and len(page.parents) < MAX_PARENTS:
            page.other_parents.append(link.parent)
            txn.put_page(page)
    return False


def adopt(survey: Survey, source: str, links: list[str]) -> None:
    """Have a page list links that name it as their parent, which store format 2 did not do, or else forget them."""

    def step(txn: Transaction) -> None:
        if (page := txn.page(source)) and not page.has_no_links:
            _pass_over(page, [*page.passed_over, *(url for url in links if page.moved_to in (None, url))])
            txn.put_page(page)

    survey.atomically(step)
    _until_done(survey, partial(_drop_some, source), links)


def _drop_some(source: str, links: list[str], txn: Transaction) -> list[str]:
    """Forget the links that were left out and that no page is known to have any more."""
    parent = txn.page(source)
    txn.prefetch(map(page_key, links))
    for done, url in enumerate(links):
        if txn.room < _SPARE_WRITES:
            return links[done:]
        page = txn.page(url)
        if page and page.left_out and source in page.parents and not (parent and may_have(parent, url)):
            if rest := [other for other in page.parents if other != source]:
                page.parent, page.other_parents = rest[0], rest[1:]
                txn.put_page(page)
            else:
                txn.delete_page(page)
    return []


def list_discoveries(page: Page, followed: list[str]) -> None:
    """Move links that were counted in `unlisted` to the discoveries in `links`, if there is room."""
    links = [*page.links[: page.discovered], *followed, *page.links[page.discovered :]]
    if len(fitting(links)) == len(links):
        page.links, page.discovered, page.unlisted = (
            links,
            page.discovered + len(followed),
            page.unlisted - len(followed),
        )


def _seed_beside(policy: Policy, sitemap: str) -> str:
    seeds, host = policy.settings.seeds, urls.parts(sitemap).host
    return next((seed for seed in seeds if urls.parts(seed).host == host), seeds[0])
