"""An export's rows and manifest, given the pages that it leaves out. The writer and the auditor both ask here."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from urllib.parse import quote

from surveyor.entries import digest
from surveyor.export.contents import Body
from surveyor.export.manifest import ExportRow, File, Format, LeftOut, Manifest, most_first
from surveyor.export.snapshot import CurrentPage, Snapshot, Terms
from surveyor.extract.metadata import Section, spans
from surveyor.http import urls
from surveyor.ledger.duplicates import keeping_order, url_order

_SAFE_IN_FRAGMENTS = "!$&'()*+,/:;=?@~"  # RFC 3986, section 3.5
_STEPS = """
CREATE TABLE address AS SELECT page, url, sha256 FROM page WHERE page IN selected AND page NOT IN left_out;
CREATE UNIQUE INDEX address_page ON address (page);
CREATE TABLE leader (page TEXT PRIMARY KEY)
"""


Progress = Callable[[str, int, int], None]
"""Is told what is being done, to how many pages so far, and of how many."""


class Rows:
    """Each distinct text is exported once, under one of its addresses. The others are its aliases."""

    def __init__(self, snapshot: Snapshot, left_out: list[LeftOut]) -> None:
        self._snapshot, self.left_out = snapshot, left_out
        self._licenses: Counter[str] = Counter()
        self._hosts: Counter[str] = Counter()
        self._rows = self._text_bytes = 0
        db = self._db = snapshot.db
        db.execute("CREATE TABLE left_out (page TEXT PRIMARY KEY)")
        db.executemany(
            "INSERT OR IGNORE INTO left_out VALUES (?)", ((urls.identity(page["url"]),) for page in left_out)
        )
        for statement in _STEPS.split(";"):
            db.execute(statement)
        order = keeping_order if snapshot.version >= 3 else url_order
        for _, same in groupby(db.execute("SELECT sha256, page, url FROM address ORDER BY sha256"), itemgetter(0)):
            first, *others = same
            leader = min(first, *others, key=lambda row: order(row[2])) if others else first
            db.execute("INSERT INTO leader VALUES (?)", (leader[1],))
        add_alias = "INSERT OR IGNORE INTO address SELECT ?, ?, sha256 FROM address WHERE page = ?"
        copies = ((page["url"], page["of"][0]) for page in left_out if page["reason"] == "canonical" and page["of"])
        for aliases in (copies, snapshot.moves()):
            db.executemany(add_alias, ((urls.identity(url), url, urls.identity(page)) for url, page in aliases))
        db.execute("CREATE INDEX address_text ON address (sha256)")

    def __len__(self) -> int:
        """The number of pages."""
        return int(self._db.execute("SELECT count(*) FROM leader").fetchone()[0])

    def pages(self) -> Iterator[CurrentPage]:
        """The pages that have rows, in the ledger's order."""
        return self._snapshot.pages("leader")

    def of(self, page: CurrentPage, body: Body) -> list[ExportRow]:
        """A page's rows. Call it once for each page, since it adds to the manifest's totals."""
        others = self._db.execute("SELECT url FROM address WHERE sha256 = ? AND page != ?", (page.sha256, page.page))
        aliases = sorted((url for (url,) in others), key=url_order)
        source, change = self._snapshot.head.origin, self._snapshot.change(page.page)
        facts = (page.url, page.read_at, page.sha256, page.recipe, page.ledger_index, body.title, body.lang, aliases)
        whole = ExportRow(page.sha256, body.text, source, *facts, change=change, license=body.license)
        rows = list(section_rows(whole, body.sections)) if self._snapshot.selection.sections else [whole]
        self._hosts[urls.parts(page.url).host] += 1
        self._licenses.update(filter(None, [body.license]))
        self._rows += len(rows)
        self._text_bytes += len(body.text.encode())
        return rows

    def manifest(self, format: Format, terms: Terms, links: int, files: dict[str, File]) -> Manifest:
        """Call it once every page's rows have been made."""
        snapshot = self._snapshot
        return Manifest.model_construct(
            v=snapshot.version,
            checkpoint=snapshot.head,
            format=format,
            pages=self._hosts.total(),
            text_bytes=self._text_bytes,
            links=links,
            hosts=most_first(self._hosts),
            withdrawn_since=snapshot.withdrawn_since,
            files=files,
            rows=self._rows,
            uses=terms.uses,
            publish=terms.publish,
            licenses=most_first(self._licenses),
            tdmrep_json_read=snapshot.read_with_site_files(),
            selection=snapshot.selection,
            left_out=self.left_out,
            removed=snapshot.removed(),
        )


def section_rows(page: ExportRow, sections: Sequence[Section]) -> Iterator[ExportRow]:
    """A page's row cut at the start of each section, and nowhere else. The pieces make up its text again.

    A section with no anchor of its own takes that of the nearest section around it.
    """
    starts: dict[int, tuple[list[str], str | None]] = {0: ([], None)}  # with the headings and the anchor
    anchors: list[str | None] = []  # of the sections around this one, and then its own
    for span in spans(sections, len(page.text)):
        anchors[len(span.path) - 1 :] = [span.section.anchor]
        if 0 <= span.section.start < len(page.text):
            starts[span.section.start] = (list(span.path), next(filter(None, reversed(anchors)), None))
    cuts = sorted(starts)
    for number, (start, end) in enumerate(zip(cuts, [*cuts[1:], len(page.text)], strict=True)):
        text, (headings, anchor) = page.text[start:end], starts[start]
        yield page._replace(
            id=f"{page.sha256}-{number}",
            text=text,
            url=f"{page.url}#{quote(anchor, _SAFE_IN_FRAGMENTS)}" if anchor else page.url,
            sha256=digest(text.encode()),
            headings=headings,
            page_sha256=page.sha256,
        )
