"""Going through a host's known pages after its rules change: robots.txt, the settings or the operator's withdrawals."""

from collections import defaultdict
from functools import cache, partial

from surveyor.crawler import enqueue, parking, withdrawal
from surveyor.crawler.models import Host, LeftOut, Page, pages_of
from surveyor.crawler.policy import Policy, origin_files
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.entries import fingerprint
from surveyor.store.records import decode

_PAGES_AT_ONCE = 200


def _rules_in_force(policy: Policy, host: Host) -> str:
    files = sorted((name, found) for name, origin in host.origins.items() if (found := origin_files(origin)))
    return policy.scope + fingerprint(files, host.bans, host.strained, policy.relinking)


def is_due(policy: Policy, host: Host) -> bool:
    return host.reviewing is not None or host.reviewed != _rules_in_force(policy, host)


def review_host(survey: Survey, name: str, until: float) -> bool:
    """Carry on from the host's cursor until done (True), or until the time is up or a page is being fetched."""
    while is_due(survey.policy, host := survey.host(name)):
        if not _review_some(survey, host, until):
            return False
    return True


def _review_some(survey: Survey, host: Host, until: float) -> bool:
    rules = _rules_in_force(survey.policy, host)
    cursor = host.reviewing[1] if host.reviewing and host.reviewing[0] == rules else ""
    rows = survey.table.query(pages_of(host.name), after=cursor, limit=_PAGES_AT_ONCE)
    if host.reviewing is None:  # marked first, so that it is finished even if we die and the rules then change back
        survey.atomically(partial(_mark, host.name, rules, cursor))
    going, left_out = True, []
    for key, body in rows:
        page = decode(Page, body)
        if page.left_out:
            left_out.append(page)
        elif not (going := _review_page(survey, host, page)):
            break
        cursor = key.sort
        if not (going := survey.clock.now() < until):
            break
    _review_left_out(survey, host, left_out)
    done = going and len(rows) < _PAGES_AT_ONCE
    survey.atomically(partial(_mark, host.name, rules, None if done else cursor))
    return going


def _review_page(survey: Survey, host: Host, page: Page) -> bool:
    policy, stored = survey.policy, survey.stored_settings
    up_to_date = parking.is_up_to_date(policy, host, page, survey.clock.now())
    if not up_to_date and not survey.atomically(partial(parking.update, page.url)):
        return False
    # When a seed has gone, pages that were reached from it may still be reached from another.
    relink = stored and stored.dropped_seeds and not host.reviewed.startswith(policy.scope)
    if relink and page.links and page.seed in policy.settings.seed_set:
        survey.atomically(lambda txn: enqueue.note_page(txn, page))
    return True


def _review_left_out(survey: Survey, host: Host, pages: list[Page]) -> None:
    """Offer each link again from the pages or sitemap that have it, if its cause is no longer the same."""
    policy, parent_at = survey.policy, cache(survey.page)
    offers: defaultdict[tuple[str, str], dict[str, LeftOut | None]] = defaultdict(dict)
    unlisted: defaultdict[str, list[str]] = defaultdict(list)
    for page in pages:
        if page.parent and (parent := parent_at(page.parent)) and not enqueue.may_have(parent, page.url):
            unlisted[parent.url].append(page.url)
    for source, addresses in unlisted.items():
        enqueue.adopt(survey, source, addresses)
    for page in filter(None, (survey.page(page.url) for page in pages)) if unlisted else pages:
        if page.left_out in (None, LeftOut.FILE_NAME):
            continue
        if refusal := policy.refusal(host, page.url):
            if page.left_out != LeftOut(refusal.parked):
                survey.atomically(partial(_refuse_left_out, page.url))
            continue
        for source, parent in zip(page.parents, map(parent_at, page.parents), strict=True):
            in_sitemap = parent is None and page.listed and policy.settings.site_files
            if (parent or in_sitemap) and page.left_out != enqueue.cause_against(policy, host, page.url, parent):
                offers[source, "" if parent else page.listed][page.url] = None
    for (source, listed), links in offers.items():
        enqueue.offer(survey, source, links, listed)


def _refuse_left_out(url: str, txn: Transaction) -> None:
    page, refusal = txn.page(url), txn.policy.refusal(txn.host_of(url), url)
    if page and page.left_out and refusal:
        withdrawal.park_refused(txn, page, refusal)


def _mark(name: str, rules: str, cursor: str | None, txn: Transaction) -> None:
    host = txn.host(name)
    if cursor is None:
        host.reviewed, host.reviewing = rules, None
    else:
        host.reviewing = (rules, cursor)
    txn.put(host)
