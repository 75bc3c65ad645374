"""Applying ledger entries to a table that was restored from before them. recovery.py calls it, and has the order.

The outbox may not be empty. Its rows are of two kinds:

- Rows that the later ledger has too. They waited when the backup was made, so the table already reflects them.
- Rows that it lacks, mostly made after the restore. They are logged after the later entries. But where the later
  ledger has its own word on the same page or on the settings, that wins: the row is dropped, like a result lost in a
  crash. Withdrawals and bans are never dropped.
"""

import math
from dataclasses import replace
from functools import partial

from surveyor.clock import epoch
from surveyor.crawler import enqueue, outages, parking, politeness, schedule, stored_settings, withdrawal
from surveyor.crawler.models import OUTBOX, SETTINGS_KEY, OutboxEntry, Page, StoredSettings
from surveyor.crawler.page_state import ledger_end
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.current import state_of
from surveyor.entries import Outcome, Visit, digest
from surveyor.http import urls
from surveyor.http.directives import DEFAULT_PAUSE_SECONDS
from surveyor.ledger.head import HEAD, LedgerHead
from surveyor.ledger.reader import Log
from surveyor.ledger.schema import Entry, seal, time_of
from surveyor.settings import PRIVATE_KEYS, QED_SURVEYOR, validate
from surveyor.store.records import scan

_RELEASING = "recovered"  # starts the sort key of an outbox row that only releases files, and is never logged


class CatchUp:
    """The entries of `log` from `start` on. Every method can be repeated after a crash."""

    def __init__(self, survey: Survey, log: Log, start: int) -> None:
        self._survey, self._log, self._start = survey, log, start
        self._rows = list(scan(survey.table, OutboxEntry, OUTBOX))
        self._logged: set[str] = set()  # sort keys of the rows that the later ledger has too
        self._subjects: set[str] = set()  # what the other later entries speak of
        self._parents: dict[str, str] = {}  # for each link in them, the first page that followed it
        self._parked: set[str] = set()  # pages that the operator withdrew, whose ban may be logged just after them
        self.withdrawals = 0

    def apply(self) -> None:
        waiting = {_fingerprint(row.entry): row.sort for row in self._rows if not row.sort.startswith(_RELEASING)}
        for index, stored in self._log.entries(self._start):
            entry = self._log.whole(stored)
            self.withdrawals += entry.get("outcome") == Outcome.WITHDRAWN
            if sort := waiting.pop(_fingerprint(entry), None) if waiting else None:
                self._logged.add(sort)
            else:
                self._apply(index, entry)
        for row in self._unlogged():
            if row.entry["type"] == "ban" or _subject(row.entry) in self._subjects:
                self._survey.atomically(partial(_reconcile, row))

    def logged_rows(self) -> list[str]:
        """The outbox rows to release and retire, once the later checkpoint is in place."""
        rows = scan(self._survey.table, OutboxEntry, OUTBOX)
        return [row.sort for row in rows if row.sort in self._logged or row.sort.startswith(_RELEASING)]

    def settle(self) -> None:
        """Queues the later entries' links, and holds pages that were read after the restore to the later bans."""
        survey = self._survey
        for url in sorted(
            self._parked.union(row.entry["url"] for row in self._unlogged() if row.entry["type"] == "visit")
        ):
            survey.atomically(partial(parking.update, url))
        enqueue.settle_all(survey, math.inf)
        withdrawal.settle_moves(survey, math.inf)

    def _unlogged(self) -> list[OutboxEntry]:
        return [row for row in self._rows if row.sort not in self._logged and not row.sort.startswith(_RELEASING)]

    def _apply(self, index: int, entry: Entry) -> None:
        survey = self._survey
        if subject := _subject(entry):
            self._subjects.add(subject)
        if entry.get("reason") == "by_operator":
            self._parked.add(entry["url"])
        for link in entry.get("links") or ():
            self._parents.setdefault(link, entry["url"])
        if entry["v"] == 1 and entry["type"] == "visit":  # committed first, so that the visit sees the ban
            survey.atomically(partial(self._step, index, entry, bans_only=True))
        survey.atomically(partial(self._step, index, entry, bans_only=False))
        if entry["type"] == "settings":
            survey.refresh()

    def _step(self, index: int, entry: Entry, txn: Transaction, *, bans_only: bool) -> None:
        head = txn.load(LedgerHead, HEAD)
        if head is None or head.recovered is None or head.recovered > index:
            return
        if bans_only:
            _infer_ban(txn, entry)
            return
        head.recovered = index + 1
        txn.put(head)
        match entry["type"]:
            case "visit":
                _apply_visit(txn, index, entry, self._parents.get(entry["url"]))
            case "settings":
                _apply_settings(txn, entry)
            case "clock":
                txn.put(replace(txn.host(entry["host"]), reviewed="", reviewing=None))
            case "file":
                host, seconds = txn.host_of(entry["url"]), entry["elapsed_ms"] / 1000
                host.ended_at, host.elapsed = epoch(entry["at"]) + seconds, seconds
                txn.put(host)
            case "ban":
                withdrawal.set_ban(txn, entry["url"], prefix=entry["prefix"], undo=entry["undo"])
            case "links" if not entry["sitemap"] and (page := txn.page(entry["url"])):
                # A sitemap's need nothing: the restored table has yet to read that round of sitemaps.
                _apply_links(txn, page, entry)


def _apply_links(txn: Transaction, page: Page, entry: Entry) -> None:
    """These links were followed already, so they take the page's places, and are not logged again."""
    listed = set(page.links[: page.discovered])
    followed = [url for url in entry["links"] if url not in listed]
    page.depth, page.unlisted = min(page.depth, entry["depth"]), page.unlisted + len(followed)
    enqueue.list_discoveries(page, followed)
    txn.put_page(page)
    enqueue.note_page(txn, page, dict.fromkeys(followed if page.unlisted else ()))


def _fingerprint(entry: Entry) -> str:
    return digest(seal(entry)[0])


def _subject(entry: Entry) -> str | None:
    if entry["type"] == "visit":
        return urls.identity(entry["url"])
    return "settings" if entry["type"] == "settings" else None


def _reconcile(row: OutboxEntry, txn: Transaction) -> None:
    """For a row that the later ledger lacks, and whose effect on the table its entries may have undone."""
    entry, stored = row.entry, txn.load(OutboxEntry, row.key)
    if stored is None:
        return
    if entry["type"] == "ban":
        withdrawal.set_ban(txn, entry["url"], prefix=entry["prefix"], undo=entry["undo"])
    elif entry.get("outcome") == Outcome.WITHDRAWN and (page := txn.page(entry["url"])):
        stored.released += txn.apply(page, Visit.of(entry)).released
        txn.put(stored)
    else:
        txn.delete(stored)
        txn.put(replace(stored, sort=f"{_RELEASING} {stored.sort}"))


def _apply_settings(txn: Transaction, entry: Entry) -> None:
    """The ledger lacks the private keys, and has the default identity where none was chosen."""
    old = txn.load(StoredSettings, SETTINGS_KEY)
    earlier = old.settings if old else {}
    values = {name: earlier[name] for name in PRIVATE_KEYS if name in earlier} | entry["settings"]
    settings = validate(values, "the later ledger's settings", stored=True)
    unchosen = "identity" not in earlier and settings.identity == QED_SURVEYOR
    if unchosen and all(map(urls.is_loopback, settings.surface.hosts)):
        settings = validate({name: value for name, value in values.items() if name != "identity"}, stored=True)
    txn.put(stored_settings.succeed(old, settings, epoch(time_of(entry))))


def _infer_ban(txn: Transaction, entry: Entry) -> None:
    """Format 1 has no `ban` entries. It shows only which pages were withdrawn, and which were later requested again."""
    if entry["reason"] == "by_operator":
        if not txn.policy.bans(txn.host_of(entry["url"])).covers(entry["url"]):
            withdrawal.set_ban(txn, entry["url"], prefix=False, undo=False)
    elif entry["elapsed_ms"] is not None:
        withdrawal.set_ban(txn, entry["url"], prefix=False, undo=True)


def _apply_visit(txn: Transaction, index: int, entry: Entry, parent: str | None) -> None:
    visit, at, host = Visit.of(entry), epoch(time_of(entry)), txn.host_of(entry["url"])
    beyond = visit.elapsed_ms is not None and txn.policy.may_reach_beyond(visit.url)
    before = txn.page(visit.url) or Page(visit.url, visit.depth, visit.seed, at, parent=parent, beyond=beyond)
    page, released = txn.apply(before, visit)
    page.visited_at = at
    if released:
        txn.put(OutboxEntry(f"{_RELEASING} {index:018}", entry, released))
    if visit.elapsed_ms is not None:
        host.ended_at, host.elapsed = ledger_end(visit), visit.elapsed_ms / 1000
        if visit.status in politeness.PAUSING_STATUSES:  # the ledger does not have its Retry-After
            politeness.pause(host, host.ended_at + DEFAULT_PAUSE_SECONDS, f"status_{visit.status}")
        outages.retry_twin(txn, visit.same_as)
    if state_of(entry) and visit.links is not None:
        # The ledger lacks the links that were left out. If the page has changed, its next revisit finds them again.
        links, others = enqueue.fitting(visit.links), page.passed_over if visit.outcome == Outcome.UNCHANGED else []
        page.etag = page.last_modified = page.html_digest = None
        enqueue.set_links(txn, page, links, len(links), others)
        enqueue.note_page(txn, page)
    for url in filter(None, (visit.url, visit.moved_to)):
        _forget_old_rules(txn, url, at)
    page.parked = parking.parked(txn.policy, host, page)
    txn.put_page(page)
    txn.put(host)


def _forget_old_rules(txn: Transaction, url: str, at: float) -> None:
    """Rules that were stale at that time had been read again since, so the table's may be wrong."""
    host = txn.host_of(url)
    origin = host.origins.get(urls.parts(url).origin)
    if (
        origin
        and origin.asked_at
        and not (origin.read_at or 0) - 1 <= at < schedule.robots_fresh_until(origin, txn.policy.limits)
    ):
        origin.rules, origin.read_at, origin.asked_at, origin.tdm = "", None, None, None
        txn.put(host)
