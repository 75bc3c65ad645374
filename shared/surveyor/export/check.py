"""Auditing an export: showing that it is exactly what its manifest's options select from a ledger.

Rows are compared, and not the shards' bytes, which another release of zlib or pyarrow may pack differently.
"""

import hashlib
from collections.abc import Iterable, Iterator
from itertools import accumulate, zip_longest
from pathlib import Path
from typing import NamedTuple

from surveyor.entries import digest
from surveyor.errors import ProofError
from surveyor.export import markdown
from surveyor.export.contents import Body, Contents
from surveyor.export.folder import Export
from surveyor.export.format_1 import Manifest1, snapshot_1
from surveyor.export.left_out import is_justified
from surveyor.export.manifest import CARD, LINKS, LLMS_TXT, MANIFEST, ExportRow, Manifest, TreeHead
from surveyor.export.rows import Progress, Rows
from surveyor.export.snapshot import CurrentPage, Later, LinkTable, Snapshot, Terms, later_than, snapshot, tree_head
from surveyor.extract.metadata import Section
from surveyor.http import urls
from surveyor.ledger.reader import Log
from surveyor.ledger.replay import MissingFiles


class Checked(NamedTuple):
    manifest: Manifest | Manifest1
    manifest_sha256: str
    withdrawn_later: list[str]  # URLs that are rightly in the export, but have been withdrawn since it was made
    unchecked: list[str]  # URLs left out for a reason that needs a text which has been withdrawn since
    uses: list[str]  # the survey's latest, which may be fewer than the export's


def check_export(log: Log, path: Path, progress: Progress = lambda stage, done, total: None) -> Checked:
    """Raises ProofError, naming the first difference."""
    # 1. The files are those of the manifest.
    export = Export(path)
    manifest = export.manifest
    # 2. Its checkpoint is in this ledger's history.
    _check_checkpoint(log, manifest.checkpoint, path)
    # 3. The pages that it leaves out as withdrawn really were withdrawn after that.
    later = later_than(log, manifest.checkpoint.size)
    leaving = {urls.identity(page.url) for page in manifest.withdrawn_since}
    if false := min(leaving - later.withdrawn, default=None):
        raise ProofError(f"{path} leaves out {false[:200]} as withdrawn, which it was not")
    if isinstance(manifest, Manifest1):
        return _check_format_1(log, export, manifest, leaving, later, progress)
    if (manifest.selection.since or 0) > manifest.checkpoint.size:
        raise ProofError(f"{path} holds changes since a point that is past its checkpoint")
    with snapshot(log, manifest.checkpoint.size, manifest.selection, leaving, manifest.v) as pages:
        return _Audit(export, manifest, pages, later, progress).run()


class _Audit:
    def __init__(self, export: Export, manifest: Manifest, pages: Snapshot, later: Later, progress: Progress) -> None:
        self._export, self._manifest, self._pages = export, manifest, pages
        self._later, self._progress = later, progress
        self._contents = Contents(pages.log, pages.db, manifest.selection)
        self._withdrawals = MissingFiles(pages.log)
        self._deleted: set[str] = set()  # pages whose files a withdrawal has deleted since the export was made

    def run(self) -> Checked:
        export, manifest, pages = self._export, self._manifest, self._pages
        # 4. Its uses are those of the survey, at the checkpoint or later.
        own = Terms(manifest.uses, manifest.publish)
        if own not in (terms := [pages.terms, *self._later.terms]):
            raise ProofError(f"{export.path} allows other uses than the survey does: {', '.join(manifest.uses)[:200]}")
        # 5. Its reason for each other page that it leaves out is true.
        self._load(pages.pages())
        unchecked = list(self._check_left_out())
        # 6. Its rows are those of the remaining pages, in order.
        rows = Rows(pages, manifest.left_out)
        self._check_rows(rows)
        # 7. Its links, its totals, its card and its llms.txt follow from those.
        _check_links(export, link_table := pages.link_table())
        _check_description(export, rows.manifest(manifest.format, own, link_table.links, manifest.files))
        if manifest.format == "markdown" and _digest(markdown.llms_txt(export.path)) != manifest.files[LLMS_TXT].sha256:
            raise ProofError(f"{export.path / LLMS_TXT} is not the list of these pages")
        withdrawn = self._later.withdrawn | self._deleted
        withdrawn_later = [page.url for page in rows.pages() if page.page in withdrawn] if withdrawn else []
        return Checked(manifest, export.manifest_sha256, withdrawn_later, unchecked, terms[-1].uses)

    def _load(self, pages: Iterable[CurrentPage]) -> None:
        total = len(self._pages)
        for done, missing in enumerate(self._contents.load(pages), 1):
            if missing:
                if missing.page.page not in self._later.withdrawn:
                    self._withdrawals.check(missing.page.url, missing.key)
                self._deleted.add(missing.page.page)
            self._progress("Reading pages", done, max(done, total))

    def _check_left_out(self) -> Iterator[str]:
        """Yields the URLs whose reasons can no longer be checked."""
        claims, path = self._manifest.left_out, self._export.path
        reasons = {urls.identity(claim["url"]): claim["reason"] for claim in claims}
        if [page.url for page in self._pages.pages() if page.page in reasons] != [claim["url"] for claim in claims]:
            raise ProofError(f"{path / MANIFEST} lists pages as left out that are not the ledger's, or not in order")
        for claim in claims:
            others = [page for url in claim["of"] if (page := self._pages.find(urls.identity(url)))]
            if unloaded := [page for page in others if page.page not in self._pages]:
                self._load(unloaded)
            are_current = len(others) == len(claim["of"])
            if are_current and self._deleted & {urls.identity(claim["url"]), *(page.page for page in others)}:
                yield claim["url"]
            elif not are_current or not is_justified(claim, reasons, self._pages, self._contents):
                raise ProofError(f"{path} leaves out {claim['url']} for a reason that is not true: {claim['reason']}")

    def _check_rows(self, rows: Rows) -> None:
        path, total = self._export.path, len(rows)
        for done, (found, page) in enumerate(zip_longest(self._export.rows_by_page(), rows.pages()), 1):
            if found is None:
                raise ProofError(f"{path} lacks {page.url}")
            if page is None:
                _compare(path, found[0], None)
            elif page.page in self._deleted:
                self._check_deleted(rows, page, found)
            elif (body := self._contents.body(page.page)) is None:
                raise ProofError(f"{path} does not leave out {page.url}, which is in another language")
            else:
                for row, expected in zip_longest(found, rows.of(page, body)):
                    _compare(path, row, expected)
            self._progress("Checking rows", done, total)

    def _check_deleted(self, rows: Rows, page: CurrentPage, found: list[ExportRow]) -> None:
        """The ledger still has the text's digest. What its rows took from its metadata cannot be checked."""
        starts = accumulate((len(row.text) for row in found[:-1]), initial=0)
        sections = [Section(title="", level=1, anchor=None, start=start) for start in starts]
        body = Body("".join(row.text for row in found), found[0].title, found[0].lang, found[0].license, sections)
        for row, expected in zip_longest(found, rows.of(page, body)):
            if row and expected and row.page_sha256:
                row = row._replace(url=row.url.partition("#")[0], headings=expected.headings)
            _compare(self._export.path, row, expected)


def _check_format_1(
    log: Log, export: Export, manifest: Manifest1, leaving: set[str], later: Later, progress: Progress
) -> Checked:
    """It needs no text from the source, only the ledger."""
    text_bytes, withdrawn_later = 0, []
    with snapshot_1(log, manifest.checkpoint.size, leaving) as pages:
        for done, (row, expected) in enumerate(zip_longest(export.rows(), pages.rows()), 1):
            _compare(export.path, row, expected._replace(text=row.text) if row and expected else expected)
            text_bytes += len(row.text.encode())
            if urls.identity(row.url) in later.withdrawn:
                withdrawn_later.append(row.url)
            progress("Checking rows", done, manifest.pages)
        _check_links(export, pages.link_table)
        _check_description(export, pages.manifest(manifest.format, text_bytes, manifest.files))
    return Checked(
        manifest, export.manifest_sha256, withdrawn_later, [], later.terms[-1].uses if later.terms else manifest.uses
    )


def _check_checkpoint(log: Log, head: TreeHead, path: Path) -> None:
    if head.key != str(log.key):
        raise ProofError(f"{path} was cut from another ledger, whose key is {head.key[:200]}")
    if head.size > log.size:
        raise ProofError(f"{path} was cut at {head.size:,} entries, but the ledger has only {log.size:,}")
    if head != tree_head(log, head.size):
        raise ProofError(f"{path} names a checkpoint that this ledger never had at {head.size:,} entries")


def _compare(path: Path, row: ExportRow | None, expected: ExportRow | None) -> None:
    if row is None and expected is not None:
        raise ProofError(f"{path} lacks {expected.url}")
    if row is not None and expected is None:
        raise ProofError(f"{path} has a page too many: {row.url[:200]}")
    if row and expected and row != expected:
        field = next(name for name in ("url", *ExportRow._fields) if getattr(row, name) != getattr(expected, name))
        found, wanted, url = getattr(row, field), getattr(expected, field), expected.url
        raise ProofError(f"{path}: the row for {url} has the {field} {found!r:.200}, the ledger {wanted!r:.200}")


def _check_links(export: Export, link_table: LinkTable) -> None:
    if _digest(link_table) != export.manifest.files[LINKS].sha256:
        raise ProofError(f"{export.path / LINKS} is not the ledger's link graph")


def _check_description(export: Export, expected: Manifest | Manifest1) -> None:
    if digest(expected.encoded()) != export.manifest_sha256:
        raise ProofError(f"{export.path / MANIFEST} is not the manifest of this snapshot")
    if digest(expected.card()) != expected.files[CARD].sha256:
        raise ProofError(f"{export.path / CARD} is not the card of this snapshot")


def _digest(pieces: Iterable[bytes]) -> str:
    total = hashlib.sha256()
    for piece in pieces:
        total.update(piece)
    return total.hexdigest()
