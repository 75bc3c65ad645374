"""Withdrawing a page's texts when its site or the operator refuses it, wherever the page has moved (promise 10).

A withdrawal is a visit that releases the page's files. The publisher deletes them once it is signed: see outbox.py.
"""

import math
import re
from collections.abc import Iterator
from functools import partial
from typing import cast

from surveyor.crawler import page_state, politeness
from surveyor.crawler.models import (
    PENDING_MOVES,
    Bans,
    LeftOut,
    Move,
    Page,
    Parked,
    PendingMoves,
    Text,
    pages_of,
    text_row,
)
from surveyor.crawler.policy import Refusal
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.current import State
from surveyor.entries import Outcome, ban_entry, fingerprint
from surveyor.errors import SurveyorError
from surveyor.http import urls
from surveyor.http.messages import MAX_REDIRECTS
from surveyor.store.records import decode, scan

_POLL_SECONDS = 0.25
_PAGES_AT_ONCE = 30  # each takes three of a transaction's hundred writes
_SCANNED_AT_ONCE = 500
_ESCAPE, _WORD = re.compile("%.."), re.compile("[A-Za-z0-9]+")
_PLAIN_TARGET = re.compile(r"[\w/.~?=&:,+@-]*", re.ASCII)


def park_refused(txn: Transaction, page: Page, refusal: Refusal) -> None:
    """Apply a robots rule or a ban to a known page. No fetcher may have a live lease for it."""
    if page.left_out:
        page.left_out = LeftOut(refusal.parked)
    else:
        page.parked = refusal.parked
    is_recorded = page.reason == refusal.reason and page.state in (State.REFUSED, State.WITHDRAWN) and not page.noted
    if page.left_out or is_recorded:
        txn.put_page(page)
    else:
        txn.record(page, *page_state.as_refusal(page, refusal.outcome, refusal.reason, refusal.reason), txn.now)
    txn.note_moves(page.url)


# Addresses that moved to a refused page


def settle_moves(survey: Survey, until: float) -> bool:
    """Withdraw the texts of addresses that redirect to a refusal. False if time ran out or a page is being fetched."""
    done = True
    for note in scan(survey.table, PendingMoves, PENDING_MOVES):
        if survey.clock.now() >= until:
            return False
        reasons = {page.url: _refusal_ahead(survey, page) for page in _moved_pages_behind(survey, note.url)}
        withdrawn = [survey.atomically(partial(_withdraw_moved, url, why)) for url, why in reasons.items() if why]
        if all(withdrawn):
            survey.atomically(partial(_delete_note, note))
        else:
            done = False
    return done


def _refusal_ahead(survey: Survey, source: Page) -> str | None:
    """The reason, if this page is refused, or redirects that are permanent or have lasted lead to one that is."""
    url, page = source.url, cast(Page | None, source)
    for _ in range(MAX_REDIRECTS + 1):
        refusal = survey.policy.refusal(survey.host(urls.parts(url).host), url)
        if reason := refusal.reason if refusal else page and page.refusal:
            return reason
        # The operator's word needs no time to prove that it is meant.
        if page is None or page.moved_to is None or (page.moved_for_now and not _is_banned(survey, page.moved_to)):
            break
        url, page = page.moved_to, survey.page(page.moved_to)
    return None


def _is_banned(survey: Survey, url: str) -> bool:
    return survey.policy.bans(survey.host(urls.parts(url).host)).covers(url)


def _moved_pages_behind(survey: Survey, url: str) -> Iterator[Page]:
    """This page if it has moved, and every page that leads to it, where they still hold a text."""
    seen, waiting = {urls.identity(url)}, [url]
    while waiting:
        target = waiting.pop()
        if (page := survey.page(target)) and page.moved_to and (page.texts or page.noted):
            yield page
        for move in scan(survey.table, Move, Move.partition(target)):
            source = survey.page(move.source)
            still_leads_here = source and source.moved_to and urls.identity(source.moved_to) == urls.identity(target)
            if still_leads_here and urls.identity(move.source) not in seen:
                seen.add(urls.identity(move.source))
                waiting.append(move.source)


def _withdraw_moved(url: str, reason: str, txn: Transaction) -> bool:
    """False, with nothing done, while a fetcher may be storing a text for it."""
    page, host = txn.page(url), txn.host_of(url)
    if page and page.moved_to and (page.texts or page.noted):
        if not politeness.revoke(host, page.url, txn.now):
            return False
        txn.put(host)  # so that this fails if the lease is taken meanwhile
        txn.record(page, Outcome.WITHDRAWN, reason, txn.now)
    return True


def _delete_note(note: PendingMoves, txn: Transaction) -> None:
    if txn.load(PendingMoves, note.key) == note:
        txn.delete(note)


# The operator's own withdrawals


def withdraw(survey: Survey, url: str, *, prefix: bool = False, undo: bool = False) -> set[str]:
    """Keep a page or a section out of the survey, or let it back in. The visits then wait for the publisher.

    Gives the digests of the texts that its pages held.
    """
    host = survey.host(urls.parts(url).host)
    if host.name not in survey.settings.surface.hosts and not host.tally:
        raise SurveyorError(f"{host.name} is not a host of this survey, so nothing was withdrawn")
    bans = survey.policy.bans(host)
    if undo and Bans.mark(url) not in (bans.prefixes if prefix else bans.pages):
        hint = ", but lies in a withdrawal that was made with another URL or --prefix" if bans.covers(url) else ""
        raise SurveyorError(f"{url} was not withdrawn by this command{hint}")

    def step(txn: Transaction) -> None:
        if set_ban(txn, url, prefix=prefix, undo=undo) and not urls.secret_parameter(url):
            name = f"ban {txn.host_of(url).bans:09} {fingerprint(url)}"
            txn.log(ban_entry(url, txn.now, prefix=prefix, undo=undo), name)

    survey.atomically(step)
    if undo:  # the host's next review frees the pages
        return set()
    covered = list(_covered(survey, url, prefix))
    waiting = [page.url for page in covered]
    # A page that is being fetched is waited for, so that its text cannot arrive after its withdrawal.
    while waiting:
        if survey.atomically(partial(_park_banned, waiting[:_PAGES_AT_ONCE])):
            del waiting[:_PAGES_AT_ONCE]
        else:
            survey.clock.sleep(_POLL_SECONDS)
    while not settle_moves(survey, math.inf):
        survey.clock.sleep(_POLL_SECONDS)
    return {name for page in covered for name in page.texts if "/" not in name}


def pages_holding(survey: Survey, digests: set[str]) -> list[str]:
    """The pages that keep any of these texts public. The pages are scanned only if some text still has a holder."""
    rows = survey.table.get_many(map(text_row, digests)).values()
    held = {text.sha256 for text in (decode(Text, body) for body in rows) if text.holders}
    clue = next(iter(held)) if len(held) == 1 else ""
    pages = (page for host in survey.hosts() for page in _pages_with(survey, host.name, clue))
    return sorted(page.url for page in pages if not held.isdisjoint(page.texts)) if held else []


def _pages_with(survey: Survey, host: str, clue: str) -> Iterator[Page]:
    """A host's pages whose rows have these letters and digits. Decoding the rest would be most of a scan's time."""
    after, wanted = "", clue.encode()
    while rows := survey.table.query(pages_of(host), after=after, limit=_SCANNED_AT_ONCE):
        yield from (decode(Page, body) for _, body in rows if wanted in body)
        after = rows[-1][0].sort


def set_ban(txn: Transaction, url: str, *, prefix: bool, undo: bool) -> bool:
    """Add a ban to its host's list, or remove it. False if that changes nothing."""
    host, mark = txn.host_of(url), Bans.mark(url)
    bans = txn.load(Bans, Bans(host.name).key) or Bans(host.name)
    marks = bans.prefixes if prefix else bans.pages
    if (mark in marks) != undo:
        return False
    marks[:] = sorted({*marks} ^ {mark})
    host.bans += 1
    txn.put(bans)
    txn.put(host)
    return True


def _covered(survey: Survey, url: str, prefix: bool) -> Iterator[Page]:
    """The pages that a new ban covers. Only a prefix, or a URL that can be spelt in several ways, needs a scan."""
    parts = urls.parts(url)
    if not prefix and _PLAIN_TARGET.fullmatch(parts.target):
        both = (f"{scheme}://{parts.host}{parts.port}{parts.target}" for scheme in ("http", "https"))
        return filter(None, map(survey.page, both))
    ban = Bans(parts.host, **{"prefixes" if prefix else "pages": [Bans.mark(url)]})
    clue = max(_WORD.findall(_ESCAPE.sub("/", parts.target)), key=len, default="")
    return (page for page in _pages_with(survey, parts.host, clue) if ban.covers(page.url))


def _park_banned(addresses: list[str], txn: Transaction) -> bool:
    """False, with nothing done, while a fetcher may be storing a text for one of them."""
    host = txn.host_of(addresses[0])
    pages = [page for page in map(txn.page, addresses) if page and Parked.OPERATOR not in (page.parked, page.left_out)]
    if not all(politeness.revoke(host, page.url, txn.now) for page in pages):
        return False
    txn.put(host)  # so that this fails if the lease is taken meanwhile
    for page in pages:
        if refusal := txn.policy.refusal(host, page.url):
            park_refused(txn, page, refusal)
    return True
