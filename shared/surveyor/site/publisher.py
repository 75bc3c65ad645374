"""Keeping the public site up to date with the ledger and the hosts.

The head is written last, and only over the head that was read. Every file written before it is the same whoever
writes it, so a publisher may die at any write, or run beside another.
"""

from collections.abc import Sequence
from itertools import islice

from surveyor.clock import epoch
from surveyor.crawler import activity
from surveyor.crawler.models import REROUTES, Page, Reroute, page_key
from surveyor.crawler.survey import Survey
from surveyor.current import state_after
from surveyor.entries import Outcome, fingerprint
from surveyor.errors import Conflict
from surveyor.http import urls
from surveyor.ledger.reader import OwnLog
from surveyor.ledger.schema import Entry
from surveyor.ledger.versions import ChangeKind
from surveyor.site.changes import ChangeFinder
from surveyor.site.head import HEAD_KEY, SiteHead, Terms, parse_head
from surveyor.site.hosts import HostPublisher, folder_of
from surveyor.site.journal import ADDED, ALTERED, REROUTED, ChunkLost, RerouteRow, VisitRow, file_excess
from surveyor.site.pages import publish_pages
from surveyor.store.ports import Files, Table
from surveyor.store.records import decode
from surveyor.tlog.tiles import WIDTH

_BATCH = 10_000  # entries taken in for one write of the head
_LOOKED_UP_AT_ONCE = 1000
_ATTEMPTS = 10
_RECENT = 8
_PLATES = 20
_NAME_DIGITS = 12
_FORMAT_1_FOLDERS = ("site/hosts/", "site/robots/")


def publish_site(survey: Survey) -> None:
    """Write what has changed: usually the head alone, and nothing when nothing has."""
    survey.refresh()
    publish_pages(survey.files, survey.settings if survey.stored_settings else None)
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            while not _advance(survey):
                pass
            return
        except (Conflict, ChunkLost) as setback:  # the publisher that got there first may have known less than we do
            if attempt == _ATTEMPTS:
                raise
            if isinstance(setback, ChunkLost):
                survey.files.delete(HEAD_KEY)  # the journals are filled again from the start of the ledger


def _advance(survey: Survey) -> bool:
    """Take in one batch of entries. True once the head has caught up."""
    files = survey.files
    old = files.get(HEAD_KEY)
    head, log = parse_head(old), OwnLog(files)
    if not head.folder or head.log != log.origin or head.size > log.size:
        head = _new_head(files, log)
    progress = (head.size, head.last_reroute)
    _take_entries(survey.table, log, head)
    has_all_reroutes = _take_reroutes(survey.table, head)
    if (head.size, head.last_reroute) != progress:
        file_excess(files, head.folder, head.journals)
    _describe_survey(survey, head)
    if (new := head.model_dump_json().encode()) != old:
        files.swap(HEAD_KEY, old, new)
    return head.size >= log.size and has_all_reroutes


def _new_head(files: Files, log: OwnLog) -> SiteHead:
    """Each ledger's journals have their own folder, so the chunks of another ledger are never taken for them."""
    for folder in _FORMAT_1_FOLDERS:
        for key in files.keys(folder):
            files.delete(key)
    return SiteHead(log=log.origin, folder=f"site/journals/{fingerprint(log.origin)}")


def _describe_survey(survey: Survey, head: SiteHead) -> None:
    hosts = list(survey.hosts()) if survey.stored_settings else []
    prospects = [activity.prospect(survey, host) for host in hosts]
    head.activity = activity.timeline(survey, hosts, prospects)
    if survey.stored_settings:
        name, limits = survey.settings.identity.name, survey.limits
        head.terms = Terms(name=name, tick_seconds=limits.tick_seconds, revisit_seconds=limits.revisit_seconds)
        head.hosts = list(map(HostPublisher(survey, head.hosts).state, hosts, prospects))


def _take_entries(table: Table, log: OwnLog, head: SiteHead) -> None:
    stop = min(head.size + _BATCH, log.size)
    visits = ((index, entry) for index, entry in log.entries(head.size, stop) if entry["type"] == "visit")
    shown, changes = head.plates[:1], ChangeFinder(log)
    while some := list(islice(visits, _LOOKED_UP_AT_ONCE)):
        for change in (row for index, entry in some for row in changes.rows(index, entry)):
            head.journal(ADDED if change.change == ChangeKind.ADDED else ALTERED).rows.append(change)
        rows = _visit_rows(table, some)
        for row in rows:
            head.journal(f"{folder_of(urls.parts(row.url).host)}/{row.kind}").rows.append(row)
        head.chart.add((row.at, row.kind) for row in rows)
        head.recent = [*reversed(rows), *head.recent][:_RECENT]
        head.plates = _plates(head.plates, rows)
        head.last_request_at = max((row.at for row in rows if row.requested), default=head.last_request_at)
    if head.plates[:1] != shown:
        head.plate = _stored_entry(log, head.plates[0][0]) if head.plates else None
    head.size = stop


def _take_reroutes(table: Table, head: SiteHead) -> bool:
    """No ledger entry records that a visited page was found nearer a seed, so the table does. True if none is left."""
    rows = table.query(REROUTES, after=head.last_reroute, limit=_LOOKED_UP_AT_ONCE)
    for key, body in rows:
        reroute = decode(Reroute, body)
        row = RerouteRow(_short_name(reroute.url), reroute.depth, reroute.parent and _short_name(reroute.parent))
        head.journal(REROUTED).rows.append(row)
        head.last_reroute = key.sort
    return len(rows) < _LOOKED_UP_AT_ONCE


def _stored_entry(log: OwnLog, index: int) -> str:
    return log.bundle(index // WIDTH)[index % WIDTH].decode()


def _short_name(url: str) -> str:
    return page_key(url).sort[:_NAME_DIGITS]


def _visit_rows(table: Table, visits: Sequence[tuple[int, Entry]]) -> list[VisitRow]:
    """An entry has a page's links but not the one link that led to it, so that comes from the frontier."""
    keys = [page_key(entry["url"]) for _, entry in visits]
    pages = {key: decode(Page, body) for key, body in table.get_many(set(keys)).items()}
    return [_visit_row(index, entry, pages.get(key)) for (index, entry), key in zip(visits, keys, strict=True)]


def _visit_row(index: int, entry: Entry, page: Page | None) -> VisitRow:
    return VisitRow(
        entry=index,
        at=int(epoch(entry["fetched_at"])),
        url=entry["url"],
        outcome=entry["outcome"],
        reason=entry["reason"],
        status=entry["status"],
        bytes=entry["bytes"],
        requested=entry["elapsed_ms"] is not None,
        depth=page.depth if page else entry["depth"],
        page=_short_name(entry["url"]),
        parent=_short_name(page.parent) if page and page.parent else None,
    )


def _plates(earlier: list[tuple[int, str]], rows: Sequence[VisitRow]) -> list[tuple[int, str]]:
    """Several are kept, so that the plate has something to fall back on when its page stops being current."""
    latest = {url: index for index, url in reversed(earlier)}
    for row in rows:
        if state_after(row.outcome, row.reason):
            latest.pop(row.url, None)
        if row.outcome in (Outcome.READ, Outcome.UNCHANGED):
            latest[row.url] = row.entry
    return [(index, url) for url, index in reversed(latest.items())][:_PLATES]
