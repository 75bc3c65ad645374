"""`changes.atom`: the latest changes as an Atom feed (RFC 4287). It holds addresses, and no text or title of a page."""

import json
import re
import uuid
from datetime import UTC, datetime
from html import escape
from urllib.parse import urlencode

from surveyor.entries import fingerprint
from surveyor.site.head import SiteHead
from surveyor.site.journal import ADDED, ALTERED, ChangeRow, ChunkLost, Journal
from surveyor.store.ports import Files

FEED_KEY = "changes.atom"
ROWS = 100  # of added pages, and as many of other changes, so that a new section pushes out no edit

_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")


def publish_feed(files: Files, head: SiteHead) -> None:
    """The feed ends in a mark of what it was made from, so one that a crash or a race left behind is put right."""
    name = head.terms.name if head.terms else "Survey"
    journals = {kind: head.journals.get(kind) or Journal() for kind in (ADDED, ALTERED)}
    lengths = [journal.filed + len(journal.rows) for journal in journals.values()]
    mark = f"<!-- {fingerprint(head.log, name, lengths)} -->\n".encode()
    if not (files.get(FEED_KEY) or b"").endswith(mark):
        rows = [row for kind, journal in journals.items() for row in _latest(files, head, kind, journal)]
        in_force = {row.entry: row for row in sorted(rows, key=lambda row: row.found_by)}
        shown = [row for _, row in sorted(in_force.items(), reverse=True) if row.change]
        files.put(FEED_KEY, _feed(head.log, name, shown).encode() + mark)


def _latest(files: Files, head: SiteHead, kind: str, journal: Journal) -> list[ChangeRow]:
    rows, end = journal.rows[-ROWS:], journal.filed
    while end and len(rows) < ROWS:
        number, last = divmod(end - 1, head.chunk_rows)
        key = f"{head.folder}/{kind}-{number}.jsonl"
        if len(lines := (files.get(key) or b"").splitlines()[: last + 1]) <= last:
            raise ChunkLost(f"{key} has lost rows")
        rows, end = [*map(json.loads, lines[len(rows) - ROWS :]), *rows], end - len(lines)
    return [ChangeRow(*row) for row in rows]


def _feed(origin: str, name: str, rows: list[ChangeRow]) -> str:
    """Addresses within the site are relative, so any prefix will do."""
    return f"""<?xml version="1.0" encoding="utf-8"?>
<feed xmlns="http://www.w3.org/2005/Atom">
<id>{_id(origin)}</id>
<title>{_text(name)}: recent changes</title>
<author><name>{_text(name)}</name></author>
<updated>{_time(max((row.at or 0 for row in rows), default=0))}</updated>
<link rel="self" type="application/atom+xml" href="{FEED_KEY}"/>
<link rel="alternate" type="text/html" href="changes.html"/>
{"".join(_entry(origin, row) for row in rows)}</feed>
"""


def _entry(origin: str, row: ChangeRow) -> str:
    assert row.change and row.url
    versions = {"against": row.earlier, "to": row.entry} if row.change == "changed" else {}
    record = escape(f"page.html?{urlencode({'url': row.url} | versions)}{'#changes' if versions else ''}")
    what = row.change.capitalize() + (f" to {row.moved_to}" if row.moved_to else "")
    when = f"between {_time(row.earlier_at)} and" if row.earlier_at else "by"
    summary = f'{_text(what)}, {when} {_time(row.at or 0)}. <a href="{record}">See its record</a>.'
    return f"""<entry>
<id>{_id(f"{origin}#{row.entry}")}</id>
<title>{row.change.capitalize()}: {_text(row.url)}</title>
<updated>{_time(row.at or 0)}</updated>
<category term="{row.change}"/>
<link rel="alternate" href="{_text(row.url)}"/>
<link rel="related" type="text/html" href="{record}"/>
<summary type="html">{escape(summary, quote=False)}</summary>
</entry>
"""


def _text(words: str) -> str:
    return escape(_NOT_IN_XML.sub(" ", words))


def _id(name: str) -> str:
    return uuid.uuid5(uuid.NAMESPACE_URL, name).urn


def _time(moment: int) -> str:
    return datetime.fromtimestamp(moment, UTC).isoformat().replace("+00:00", "Z")
