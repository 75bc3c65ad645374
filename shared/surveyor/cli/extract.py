"""`surveyor extract`: the text recipe, run on saved pages."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated

import typer

from surveyor.cli.output import inert, note, say_json
from surveyor.entries import digest
from surveyor.errors import SurveyorError, UsageError
from surveyor.extract import worker
from surveyor.extract.result import Extraction, Format
from surveyor.http.formats import as_format, declared_format, named_format

commands = typer.Typer()

_STARTS_AS_OPENAPI = re.compile(r"""\{\s*"|(?:#.*\n|---|\s)*+["']?(?:openapi|swagger)["']?:""")
_STARTS_AS_MARKDOWN = re.compile(r"#{1,6} |---\s*\n|> ")
_EXPLANATIONS = {
    "empty": "it has no words outside its navigation",
    "needs_scripts": "it is drawn by scripts, which are never run",
    "soft_404": "it says that the page was not found",
    "challenge": "it is a check for robots",
    "login": "it asks for a login",
    "redirect_stub": "it only redirects",
    "not_openapi": "it is not an OpenAPI or Swagger specification",
    "malformed": "it is neither valid JSON nor valid YAML",
    "too_deep": "it is nested too deeply, or holds itself",
    "too_complex": "it would take too much time or memory to read",
    "worker_killed": "the process that read it was killed; try again",
    "recipe_failed": "a bug in Surveyor stopped its extraction; please report it, with the page",
}


@commands.command()
def extract(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE", help="Saved HTML, Markdown or OpenAPI, or - for standard input.")
    ],
    content_type: Annotated[
        str | None,
        typer.Option(metavar="TYPE", help="The Content-Type header, if only it gave the format or the charset."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print each file's text, metadata and digests.")] = False,
) -> None:
    """Print a page's text: the exact bytes that are hashed."""
    if as_json:
        _print_records(files, content_type)
    elif len(files) > 1:
        raise UsageError("extract prints one page; add --json for several")
    else:
        _print_text(files[0], content_type)


def _extract(file: str, content_type: str | None) -> Extraction:
    """The format is chosen as a crawl would, by the type or else the name. With neither, by how the file begins."""
    body = _read(file)
    chosen = (
        declared_format(content_type) or named_format(file) or _format_by_start(body, is_named=Path(file).suffix != "")
    )
    return worker.extract(body, as_format(content_type, chosen))


def _format_by_start(body: bytes, *, is_named: bool) -> Format:
    start = "" if is_named else body[:2000].decode("utf-8-sig", "replace").lstrip()
    if _STARTS_AS_OPENAPI.match(start):
        return Format.OPENAPI
    return Format.MARKDOWN if _STARTS_AS_MARKDOWN.match(start) else Format.HTML


def _print_text(file: str, content_type: str | None) -> None:
    page = _extract(file, content_type)
    if page.text is None:
        name = "the page" if file == "-" else file
        target = f" to {page.refresh}" if page.refresh else ""
        if page.sources:
            target = f". Its source is {inert(page.sources[0][1])}"
        raise SurveyorError(f"{name} has no text ({page.reason}): {_EXPLANATIONS[str(page.reason)]}{target}")
    # As bytes, so that neither the locale nor the platform's line ending changes the digest.
    sys.stdout.buffer.write((inert(page.text) if sys.stdout.isatty() else page.text).encode())
    sys.stdout.buffer.flush()


def _print_records(files: list[str], content_type: str | None) -> None:
    """One unreadable file does not cost the others their records."""
    unread = 0
    for file in files:
        try:
            page = _extract(file, content_type)
        except UsageError as error:
            note(f"surveyor: {error}")
            unread += 1
        else:
            say_json({"path": file, **_record(page)})
    if unread:
        raise typer.Exit(UsageError.exit_code)


def _record(page: Extraction) -> dict[str, object]:
    if page.text is None or page.metadata is None:
        return {"text": None, "sha256": None, "meta": None, "meta_sha256": None, "reason": page.reason}
    return {
        "text": page.text,
        "sha256": digest(page.text.encode()),
        "meta": json.loads(page.metadata),
        "meta_sha256": digest(page.metadata),
        "reason": None,
    }


def _read(file: str) -> bytes:
    try:
        body = sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    except OSError as error:
        hint = "; to read a page from the web, pipe it in: curl URL | surveyor extract -" if "://" in file else ""
        raise UsageError(f"cannot read {file}: {error.strerror}{hint}") from error
    if body.startswith(b"\x1f\x8b"):
        raise UsageError(f"cannot read {file}: it is gzip; unpack it, or give curl --compressed")
    return body
