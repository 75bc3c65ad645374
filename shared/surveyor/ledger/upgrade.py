"""Upgrading a store of an earlier format, by working out each page's state again from the visit that decided it.

Rows of format 1 do not say which pages are current or where pages have moved. Format 2 let some refusals pass.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice

from surveyor.clock import epoch
from surveyor.crawler import parking
from surveyor.crawler.models import OUTBOX, SETTINGS_KEY, STORE_VERSION, OutboxEntry, Page, StoredSettings
from surveyor.crawler.page_state import next_state
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.crawler.withdrawal import settle_moves
from surveyor.current import State, state_after
from surveyor.entries import ENTRY_VERSION, Outcome, Visit
from surveyor.http.messages import TEMPORARY_STATUSES
from surveyor.ledger.reader import OwnLog
from surveyor.ledger.replay import replay
from surveyor.ledger.schema import Entry
from surveyor.store.records import decode

_PAGES_AT_ONCE = 12  # each may take eight of a transaction's hundred writes
_DERIVED = ("state", "read_at", "recipe", "refusal", "moved_to", "moved_at", "moved_for_now")
# Format 1 does not record where a redirect led unless it was followed, but it does say that the target refused us.
_REFUSED_TARGETS = {"to_disallowed": "robots_rule", "to_opted_out": "content_signal", "to_withdrawn": "by_operator"}


@dataclass
class _Past:
    """What the settings once were, noted as the entries go by."""

    max_bytes: int = 0  # under the last settings of format 1
    names: set[str] = field(default_factory=set)

    def noting(self, log: OwnLog) -> Iterator[tuple[int, Entry]]:
        for index, entry in log.entries():
            if entry["type"] == "settings":
                settings = log.whole(entry)["settings"]
                self.names.add(settings["identity"]["name"])
                self.max_bytes = settings["limits"]["max_bytes"] if entry["v"] == 1 else self.max_bytes
            yield index, entry


def is_needed(survey: Survey) -> bool:
    return survey.stored_settings is not None and survey.stored_settings.store_version < STORE_VERSION


def upgrade(survey: Survey, until: float = math.inf) -> bool:
    """Call it after the outbox has been published, and publish again afterwards. False if more is left to do.

    It withdraws the texts of addresses that moved to a page which refuses us. The survey can run meanwhile.
    """
    survey.refresh()
    if (stored := survey.stored_settings) is None or not is_needed(survey):
        return True
    if any(decode(OutboxEntry, body).entry["v"] < ENTRY_VERSION for _, body in survey.table.query(OUTBOX, limit=1)):
        return False
    past, log, done = _Past(), OwnLog(survey.files), stored.upgraded_to
    with replay(past.noting(log)) as db:
        sql = "SELECT ledger_index FROM page WHERE ledger_index > ? AND (state != 'current' OR ? = 1)"
        deciding = {index for (index,) in db.execute(sql, (done, stored.store_version))}
    visits = ((index, Visit.of(entry)) for index, entry in log.entries(done) if index in deciding)
    while batch := list(islice(visits, _PAGES_AT_ONCE)):
        if survey.clock.now() >= until or not survey.atomically(partial(_upgrade_pages, batch, past)):
            break
        done = batch[-1][0]
    finished = not batch and settle_moves(survey, until)
    survey.atomically(partial(_mark, done, finished, past.names - {survey.settings.identity.name}))
    survey.refresh()
    return finished


def _upgrade_pages(batch: list[tuple[int, Visit]], past: _Past, txn: Transaction) -> bool:
    """False, with nothing done, while one of the pages is being fetched."""
    leases = ((txn.host_of(visit.url).lease, visit.url) for _, visit in batch)
    if any(lease and txn.now < lease.until and lease.url == url for lease, url in leases):
        return False
    for _, visit in batch:
        page, state = txn.page(visit.url), state_after(visit.outcome, visit.reason)
        if page and page.state in (None, state) and page.moved_at <= epoch(visit.fetched_at):  # not visited since
            _upgrade_page(txn, page, visit, past)
            parking.update(page.url, txn)
    return True


def _upgrade_page(txn: Transaction, before: Page, visit: Visit, past: _Past) -> None:
    derived = next_state(before, visit, txn.policy.limits).page
    page = replace(before, **{name: getattr(derived, name) for name in _DERIVED})
    if before.state is None and page.outcome == Outcome.TOO_LARGE:
        page.too_large_for = past.max_bytes
    is_firm = visit.status not in TEMPORARY_STATUSES or visit.reason == "to_withdrawn"
    if page.state == State.MOVED and not page.moved_to and is_firm:
        page.refusal = _REFUSED_TARGETS.get(visit.reason or "")
    txn.put_page(page)
    txn.file_move(before, page, again=bool(page.moved_to and page.texts))
    if page.refusal and page.state == State.MOVED and (page.texts or page.noted):
        txn.record(page, Outcome.WITHDRAWN, page.refusal, txn.now)


def _mark(done: int, finished: bool, names: set[str], txn: Transaction) -> None:
    if stored := txn.load(StoredSettings, SETTINGS_KEY):
        version, done = (STORE_VERSION, 0) if finished else (stored.store_version, done)
        former = sorted(names.union(stored.former_names))
        txn.put(replace(stored, store_version=version, upgraded_to=done, former_names=former))
