"""Keeping the public site up to date with the ledger and the hosts.

The head is written last, and only over the head that was read. Every file written before it is the same whoever
writes it, so a publisher may die at any write, or run beside another.
"""

import heapq
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice

from surveyor.clock import epoch
from surveyor.crawler import activity
from surveyor.crawler.models import REROUTES, Discovery, Reroute, page_key
from surveyor.crawler.survey import Survey
from surveyor.current import read_at, state_of
from surveyor.entries import fingerprint
from surveyor.errors import Conflict
from surveyor.http import urls
from surveyor.ledger.head import stamping_of
from surveyor.ledger.reader import OwnLog
from surveyor.ledger.schema import Entry
from surveyor.ledger.url_index import UrlIndex
from surveyor.ledger.versions import ChangeKind
from surveyor.site import journal
from surveyor.site.changes import change_rows
from surveyor.site.feed import publish_feed
from surveyor.site.head import HEAD_KEY, HEAD_VERSION, Plate, SiteHead, Stamping, Terms, parse_head
from surveyor.site.hosts import HostPublisher, folder_of
from surveyor.site.journal import ADDED, ALTERED, FILES, REROUTED, ChunkLost, FileRow, RerouteRow, VisitRow, file_excess
from surveyor.site.pages import publish_pages
from surveyor.site.parents import Parents
from surveyor.store.ports import Each, Files, Table
from surveyor.store.records import decode
from surveyor.tlog.tiles import WIDTH

_BATCH = 10_000  # entries taken in for one write of the head
_LOOKED_UP_AT_ONCE = 1000
_HOSTS_AT_ONCE = 400  # their rules fit in the policy's cache together
_FEW_HOSTS = 100  # the rules of so few are most likely cached already
_ATTEMPTS = 10
_RECENT = 8
_PLATES = 20
_NAME_DIGITS = 12
_FORMAT_1_FOLDERS = ("site/hosts/", "site/robots/")


def publish_site(survey: Survey, each: Each = map) -> None:
    """Write what has changed: usually the head and the feed, and nothing when nothing has.

    The hosts are looked at through `each`, so it may use threads only if the store allows that.
    """
    survey.refresh()
    publish_pages(survey.files, survey.settings if survey.stored_settings else None, survey.policy.former_names)
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            while not _advance(survey, each):
                pass
            return
        except (Conflict, ChunkLost) as setback:  # the publisher that got there first may have known less than we do
            if attempt == _ATTEMPTS:
                raise
            if isinstance(setback, ChunkLost):
                survey.files.delete(HEAD_KEY)  # the journals are filled again from the start of the ledger


def _advance(survey: Survey, each: Each) -> bool:
    """Take in one batch of entries. True once the head has caught up."""
    files = survey.files
    old = files.get(HEAD_KEY)
    head, log = parse_head(old), OwnLog(files)
    if not head.folder or head.log != log.origin or head.size > log.size:
        head = _new_head(files, log)
    progress, shown = (head.size, head.last_reroute), head.plates[:1]
    _take_entries(survey.table, log, head)
    has_all_reroutes = _take_reroutes(survey.table, head)
    if (head.size, head.last_reroute) != progress:
        file_excess(files, head.folder, head.journals)
    _describe_survey(survey, head, each)
    if not head.plates and progress[0] < head.size == log.size and any(host.read for host in head.hosts):
        head.plates = list(islice(_earlier_plates(log), _PLATES))
    if head.plates[:1] != shown:
        head.plate = _stored_entry(log, head.plates[0].entry) if head.plates else None
    if (new := head.model_dump_json().encode()) != old:
        files.swap(HEAD_KEY, old, new)
    if has_caught_up := head.size >= log.size and has_all_reroutes:
        publish_feed(files, head)
    return has_caught_up


def _new_head(files: Files, log: OwnLog) -> SiteHead:
    """Each ledger and format has its own folder of journals, so that the chunks of another are never taken for them."""
    for folder in (*_FORMAT_1_FOLDERS, f"site/journals/{fingerprint(log.origin)}/"):  # the last is format 2's
        for key in files.keys(folder):
            files.delete(key)
    folder = f"site/journals/{fingerprint(log.origin, HEAD_VERSION)}"
    return SiteHead(log=log.origin, folder=folder, chunk_rows=journal.CHUNK_ROWS)


def _describe_survey(survey: Survey, head: SiteHead, each: Each) -> None:
    hosts, prospects = survey.hosts(), list[activity.Prospect]()
    publisher, head.hosts = HostPublisher(survey, head.hosts), []
    while survey.stored_settings and (some := list(islice(hosts, _HOSTS_AT_ONCE))):
        if len(some) > _FEW_HOSTS:
            survey.policy.read_ahead(some)
        prospects += each(partial(activity.prospect, survey), some)
        head.hosts += each(publisher.state, prospects[-len(some) :])
    for host in head.hosts:
        head.other_hosts.pop(host.host, None)
    head.activity = activity.timeline(survey, prospects)
    if survey.stored_settings:
        head.terms = Terms.of(survey.settings)
        stamping = stamping_of(survey)
        head.stamping = Stamping(summary=stamping.summary, trouble=bool(stamping.trouble)) if stamping else None


def _take_entries(table: Table, log: OwnLog, head: SiteHead) -> None:
    stop = min(head.size + _BATCH, log.size)
    entries, url_index = log.entries(head.size, stop), UrlIndex(log.source)
    parents = Parents(log, url_index)
    while some := list(islice(entries, _LOOKED_UP_AT_ONCE)):
        visits = [(index, entry) for index, entry in some if entry["type"] == "visit"]
        for change in change_rows(log, visits, url_index):
            head.journal(ADDED if change.change == ChangeKind.ADDED else ALTERED).rows.append(change)
        site_files = [_file_row(index, entry) for index, entry in some if entry["type"] == "file"]
        _take_rows(head, _visit_rows(table, parents, visits), site_files)
        head.plates = _plates(head.plates, visits)
    head.size = stop


def _take_rows(head: SiteHead, visits: Sequence[VisitRow], site_files: Sequence[FileRow]) -> None:
    for visit in visits:
        head.journal(f"{folder_of(urls.parts(visit.url).host)}/{visit.kind}").rows.append(visit)
    for file in site_files:
        host = urls.parts(file.url).host
        head.other_hosts[host] = folder_of(host)
        head.journal(f"{folder_of(host)}/{FILES}").rows.append(file)
    requests = [(visit.at, visit.kind) for visit in visits if visit.requested]
    head.chart.add(requests)
    head.recent = [*reversed(visits), *head.recent][:_RECENT]
    head.last_request_at = max([*(at for at, _ in requests), *(f.at for f in site_files)], default=head.last_request_at)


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


def _visit_rows(table: Table, parents: Parents, visits: Sequence[tuple[int, Entry]]) -> list[VisitRow]:
    """An entry has a page's links but not the one link that led to it, so that comes from the frontier."""
    keys = [page_key(entry["url"]) for _, entry in visits]
    pages = {key: decode(Discovery, body) for key, body in table.get_many(set(keys)).items()}
    return [_visit_row(index, entry, pages.get(key), parents) for (index, entry), key in zip(visits, keys, strict=True)]


def _visit_row(index: int, entry: Entry, page: Discovery | None, parents: Parents) -> VisitRow:
    parent = parents.of(page) if page else None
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
        parent=parent and _short_name(parent),
        early=entry.get("early"),
    )


def _file_row(index: int, entry: Entry) -> FileRow:
    facts = (entry[name] for name in ("url", "kind", "failure", "status", "bytes"))
    return FileRow(index, int(epoch(entry["at"])), *facts)


def _plates(earlier: Sequence[Plate], visits: Iterable[tuple[int, Entry]]) -> list[Plate]:
    """Several are kept, so that the plate has something to fall back on when its page stops being current."""
    latest = {plate.url: plate for plate in earlier}
    for index, entry in visits:
        if entry["sha256"]:
            latest[entry["url"]] = Plate(index, entry["url"], read_at(entry))
        elif state_of(entry):
            latest.pop(entry["url"], None)
    return heapq.nlargest(_PLATES, latest.values(), key=lambda plate: (plate.read_at, plate.entry))


def _earlier_plates(log: OwnLog) -> Iterator[Plate]:
    """The current pages, from the latest entry backwards."""
    decided = set()
    for index, entry in log.entries_backwards():
        if state_of(entry) and entry["url"] not in decided:
            decided.add(entry["url"])
            if entry["sha256"]:
                yield Plate(index, entry["url"], read_at(entry))
