"""Writing an export, which appears whole or not at all."""

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from surveyor.errors import SurveyorError, UsageError
from surveyor.export import markdown, shards
from surveyor.export.contents import Contents
from surveyor.export.left_out import find_left_out
from surveyor.export.manifest import (
    CARD,
    LINKS,
    LLMS_TXT,
    MANIFEST,
    PAGE_LIST,
    ExportRow,
    Format,
    Manifest,
    Selection,
    measured,
    shard_name,
)
from surveyor.export.rows import Progress, Rows
from surveyor.export.snapshot import CurrentPage, Snapshot, Terms, later_than, snapshot
from surveyor.http.surface import Glob
from surveyor.ledger.reader import Log
from surveyor.ledger.replay import MissingFiles
from surveyor.store.durable import sync
from surveyor.tlog.checkpoint import CHECKPOINT_KEY

SHARD_CHARACTERS = 256 << 20

_UNFINISHED = ".unfinished-export"
_MOST_TRIES = 5


class _Overtaken(Exception):
    """A page was withdrawn while we read the texts."""

    def __init__(self, latest: Log) -> None:
        self.latest = latest


def export(
    log: Log,
    out: Path,
    format: Format = "jsonl",
    size: int | None = None,
    selection: Selection | None = None,
    progress: Progress = lambda stage, done, total: None,
    shard_characters: int = SHARD_CHARACTERS,
) -> Manifest:
    """Write the current pages after `size` entries, or after all of them. `out` must be new or empty."""
    size, selection = log.size if size is None else size, selection or Selection()
    _check_request(log, out, format, size, selection)
    for _ in range(_MOST_TRIES):
        later = later_than(log, size)
        try:
            with _staged(out) as folder, snapshot(log, size, selection, later.withdrawn) as pages:
                _check_globs(selection, pages.hosts)
                rows, contents = _choose(pages, progress)
                names = _write_rows(folder, format, selection, _all_rows(rows, contents, progress), shard_characters)
                # Uses only narrow, so the latest settings bind an export of any earlier checkpoint.
                return _describe(folder, names, pages, rows, format, [pages.terms, *later.terms][-1])
        except _Overtaken as overtaken:
            log = overtaken.latest
    raise SurveyorError("pages are being withdrawn faster than they can be exported. Try again when that is over.")


def _check_request(log: Log, out: Path, format: Format, size: int, selection: Selection) -> None:
    if size > log.size:
        raise UsageError(f"--at {size}: the ledger has only {log.size:,} entries. A day is written like 2027-01-04.")
    if selection.since is not None and selection.since > size:
        raise UsageError(f"--since is at size {selection.since:,} of the ledger, past the export's end at {size:,}")
    if selection.sections and format == "markdown":
        raise UsageError("--sections gives rows, so it needs --format jsonl or parquet")
    if any((folder / CHECKPOINT_KEY).is_file() for folder in out.resolve().parents):
        raise UsageError(f"{out} is inside a survey's public folder, where it would outlast withdrawals")


def _check_globs(selection: Selection, hosts: set[str]) -> None:
    """A glob such as `changelog.html` is taken for a host, and would silently match nothing."""
    for glob in map(Glob.parse, (*selection.include, *selection.exclude)):
        if hosts and len(glob.host) == 1 and glob.host[0] not in hosts:
            advice = "" if "://" in glob.written else f" For a path, write '*/{glob.written}'."
            raise UsageError(f"the glob {glob.written!r} names {glob.host[0]}, which is no host of the survey.{advice}")


def _choose(pages: Snapshot, progress: Progress) -> tuple[Rows, Contents]:
    log, total = pages.log, len(pages)
    contents = Contents(log, pages.db, pages.selection)

    def load(wanted: Iterable[CurrentPage]) -> None:
        for done, missing in enumerate(contents.load(wanted), 1):
            if missing:
                (withdrawals := MissingFiles(log)).check(missing.page.url, missing.key)
                raise _Overtaken(withdrawals.latest)
            progress("Reading pages", done, max(done, total))

    load(pages.pages())
    rows = Rows(pages, find_left_out(pages, contents, load))
    if not len(rows) and pages.selection.since is None:
        raise SurveyorError(f"nothing to export: {_why_empty(pages, rows)}")
    return rows, contents


def _why_empty(pages: Snapshot, rows: Rows) -> str:
    if any(page["reason"] != "language" for page in rows.left_out):
        return "every page is a list of links. --all keeps them."
    if rows.left_out:
        return f"no page declares the language {' or '.join(pages.selection.lang)}"
    if pages.selection.include or pages.selection.exclude:
        return "no current page matches the globs. A glob is a URL or a path, such as '/guide/*'."
    return f"no page is current at size {pages.head.size:,} of the ledger, or all have been withdrawn since"


def _all_rows(rows: Rows, contents: Contents, progress: Progress) -> Iterator[ExportRow]:
    total = len(rows)
    for done, page in enumerate(rows.pages(), 1):
        body = contents.body(page.page)
        assert body is not None
        yield from rows.of(page, body)
        progress("Writing pages", done, total)


def _write_rows(
    folder: Path, format: Format, selection: Selection, rows: Iterator[ExportRow], shard_characters: int
) -> list[str]:
    """Gives the names of the files that the manifest must list."""
    if format == "markdown":
        markdown.write(folder, selection.columns, rows)
        with (folder / LLMS_TXT).open("wb") as file:
            file.writelines(markdown.llms_txt(folder))
        return [LLMS_TXT, PAGE_LIST]
    (folder / "data").mkdir()
    names = [shard_name(0, format)]
    shards.write(folder / names[0], format, selection.columns, next(runs := shards.runs(rows, shard_characters), ()))
    for number, run in enumerate(runs, 1):
        names.append(shard_name(number, format))
        shards.write(folder / names[-1], format, selection.columns, run)
    return names


def _describe(folder: Path, names: list[str], pages: Snapshot, rows: Rows, format: Format, terms: Terms) -> Manifest:
    """Write the links, the card and the manifest."""
    with (folder / LINKS).open("wb") as file:
        file.writelines(link_table := pages.link_table())
    manifest = rows.manifest(format, terms, link_table.links, {})
    (folder / CARD).write_bytes(manifest.card())
    manifest.files.update((name, measured(folder / name)) for name in (CARD, LINKS, *names))
    (folder / MANIFEST).write_bytes(manifest.encoded())
    return manifest


@contextmanager
def _staged(out: Path) -> Iterator[Path]:
    """A hidden folder, whose content becomes `out` if the block ends well. What a killed run left there is cleared.

    It lies beside `out`, or inside it if that exists, since it may be a mount point or someone's working directory.
    """
    existed = out.exists()
    if existed and not out.is_dir():
        raise UsageError(f"{out} is a file, and an export is a folder. Name a new one.")
    if existed and any(path.name != _UNFINISHED for path in out.iterdir()):
        raise UsageError(f"{out} is not empty. Name a new folder, or delete that one first.")
    folder = out / _UNFINISHED if existed else out.with_name(f".{out.name}{_UNFINISHED}")
    folder.mkdir(parents=True, exist_ok=True)
    with _descriptor(folder) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UsageError(f"another export to {out} is under way") from None
        draft = folder / "draft"
        try:
            with suppress(FileNotFoundError):
                shutil.rmtree(draft)
            draft.mkdir()
            yield draft
            _put_in_place(draft, out, existed)
        finally:
            shutil.rmtree(folder)


def _put_in_place(draft: Path, out: Path, existed: bool) -> None:
    for folder, _, files in os.walk(draft, topdown=False):
        for name in (*files, "."):
            sync(Path(folder, name))
    if not existed:
        draft.rename(out)
        return
    for path in sorted(draft.iterdir(), key=lambda path: path.name == MANIFEST):  # the manifest goes last
        path.rename(out / path.name)


@contextmanager
def _descriptor(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
