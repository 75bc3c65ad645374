"""Reading a page before its time (promise 6): because a person asks, or because a sitemap's date has moved on.

A sitemap has to earn that right. Each page that it makes due in vain counts against its origin, and each that had
changed counts for it. Once too many were in vain, the rest go back to their usual time, and from then on each round of
sitemaps may make only a few pages due, until those prove to have changed.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from surveyor.clock import DAY
from surveyor.crawler import robots_cache, schedule
from surveyor.crawler.models import Bans, Early, Host, Origin, Page, Tier, new_queue, page_key, pages_of
from surveyor.crawler.policy import Policy
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.entries import Outcome
from surveyor.extract.result import Format, format_read_by
from surveyor.http import urls
from surveyor.http.formats import named_format
from surveyor.store.records import decode, scan

FALSE_DATES = 20  # too many
RETRIED_DATES = 5  # of them are forgiven at each round
_TRUE_DATE = 3  # false ones that it makes up for
_AT_ONCE = 45  # pages in a transaction, each perhaps of another host
_WAITING_LOOKED_AT = 20_000


def pages_named(survey: Survey, addresses: Sequence[str], *, prefix: bool) -> Iterator[Page]:
    """The pages at those addresses, or below them as for a withdrawal. With no address, all that were requested."""
    if addresses and not prefix:
        for url in addresses:
            yield from islice(filter(None, map(survey.page, urls.spellings(url))), 1)
        return
    for host in survey.hosts():
        below = Bans(host.name, prefixes=[Bans.mark(url) for url in addresses if urls.parts(url).host == host.name])
        if below.prefixes or not addresses:
            pages = (page for page in scan(survey.table, Page, pages_of(host.name)) if page.ended_at)
            yield from (page for page in pages if not addresses or below.covers(page.url))


def ask_for(survey: Survey, pages: Iterable[Page], *, named: bool = True) -> Counter[str]:
    """Have these pages requested before all others, once each. Counts them under "asked", or what keeps them out."""
    wanted: dict[str, str] = {}
    for first in pages:
        todo = [first]
        while todo:
            if (page := todo.pop()).url not in wanted:
                wanted[page.url] = page.left_out or page.parked or "asked"
                todo += _behind(survey, page)

    def ask(page: Page) -> None:
        page.early, page.named = Early.REFRESH, named

    _change_each(survey, list(wanted), ask)
    retry_unreached(survey)
    return Counter(wanted.values())


def _behind(survey: Survey, page: Page) -> list[Page]:
    """A page with no text of its own stands for where it leads, or for the files that it is drawn from."""
    has_none = page.outcome in (Outcome.NO_TEXT, Outcome.REDIRECT)
    return [
        each
        for each in filter(None, map(survey.page, page.links if has_none else ()))
        if page.moved_to or each.beyond or named_format(each.url) or format_read_by(each.recipe) != Format.HTML
    ]


def follow_move(txn: Transaction, before: Page, page: Page) -> None:
    """A page that was asked for has moved to a new address, so that is what is wanted."""
    target = txn.page(page.moved_to) if before.is_asked and page.moved_to else None
    if target and target.is_queued and target.ended_at is None:
        target.early = Early.REFRESH
        txn.put_page(target)


def retry_unreached(survey: Survey) -> None:
    for host in survey.hosts():
        if any(origin.unreached for origin in host.origins.values()):
            survey.atomically(partial(robots_cache.retry_unreached, host.name))


def waiting_pages(survey: Survey) -> list[Page]:
    """The first of each origin's new pages."""
    queues = (new_queue(origin) for host in survey.hosts() for origin in host.origins)
    keys = [key for queue in queues for key in survey.table.peek(queue, _WAITING_LOOKED_AT)]
    return [decode(Page, body) for body in survey.table.get_many(keys).values()]


def bring_forward(survey: Survey, pages: Iterable[Page], score: Callable[[Page], float], most: int = 20) -> int:
    """Have the waiting pages with the highest scores above 0 read next, the best first. Gives how many there are."""
    best = sorted((-points, page.rank, page.url) for page in pages if (points := score(page)) > 0)[:most]
    places, now = {url: place for place, (*_, url) in enumerate(best)}, survey.clock.now()

    def move(page: Page) -> None:
        page.tier, page.found_at, page.position = Tier.WANTED, now, places[page.url]

    _change_each(survey, list(places), move)
    return len(places)


def _change_each(survey: Survey, addresses: list[str], change: Callable[[Page], None]) -> None:
    def step(some: list[str], txn: Transaction) -> None:
        txn.prefetch(map(page_key, some))
        for page in filter(None, map(txn.page, some)):
            if page.is_queued:
                change(page)
                page.due_at = schedule.due_at(page, txn.policy.limits)
                txn.put_page(page)

    for start in range(0, len(addresses), _AT_ONCE):
        survey.atomically(partial(step, addresses[start : start + _AT_ONCE]))


def begin_round(origin: Origin) -> int | None:
    """Forgive a few false dates. Gives the round's `probes`."""
    in_doubt = origin.false_dates >= FALSE_DATES
    origin.false_dates = min(origin.false_dates, FALSE_DATES - RETRIED_DATES)
    return FALSE_DATES if in_doubt else None


def note_date(txn: Transaction, host: Host, page: Page, date: int) -> None:
    """A sitemap gives a known page this date. The first one that it gives counts only if it follows the reading."""
    state, limits = host.origin(urls.parts(page.url).origin).sitemaps, txn.policy.limits
    if date < page.lastmod > txn.now + DAY:  # a wrong date, now put right, must not hide every later one
        page.lastmod = 0
    if date <= page.lastmod or not txn.policy.settings.follow_lastmod:
        return
    is_retried = 0 < page.failures < schedule.FAILED_FOR_GOOD and page.surprised_at is None
    if page.ended_at and (page.lastmod or date > page.ended_at) and not (is_retried or page.early or page.parked):
        if (not page.lastmod and txn.now < page.ended_at + limits.robots_ttl_seconds) or (state and state.probes == 0):
            return  # the next round finds the same date
        if state and state.probes:
            state.probes -= 1
            txn.put(host)
        page.early = Early.LASTMOD
        page.due_at = schedule.due_at(page, limits)
    page.lastmod = date
    txn.put_page(page)


def note_reading(host: Host, before: Page, page: Page) -> None:
    if before.early == Early.LASTMOD:
        origin = host.origin(urls.parts(page.url).origin)
        in_vain = (page.state, page.sha256, page.moved_to) == (before.state, before.sha256, before.moved_to)
        origin.false_dates = origin.false_dates + 1 if in_vain else max(origin.false_dates - _TRUE_DATE, 0)


def has_lost_its_right(policy: Policy, host: Host, page: Page) -> bool:
    """Whether a date made the page due that may no longer do so."""
    return page.early == Early.LASTMOD and (
        not policy.settings.follow_lastmod or host.origin(urls.parts(page.url).origin).false_dates >= FALSE_DATES
    )
