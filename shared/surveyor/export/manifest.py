"""The export format: its manifest, its rows and the names of its files.

An audit makes the manifest and the dataset card again and compares them, so a change to either needs a new
EXPORT_VERSION. `format_1` has what differs in the exports of the first release.
"""

import hashlib
import io
import json
from collections import Counter
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, with_config
from typing_extensions import TypedDict  # pydantic takes no other before Python 3.12

from surveyor.http.surface import Glob
from surveyor.site.render import render

EXPORT_VERSION = 3
MANIFEST, CARD, LINKS = "manifest.json", "README.md", "links.csv"
PAGE_LIST, LLMS_TXT = "pages.jsonl", "llms.txt"  # of the Markdown format
MAX_MANIFEST_BYTES = 256 << 20

Format = Literal["jsonl", "parquet", "markdown"]
Reason = Literal["language", "link_list", "canonical", "near_duplicate", "repeats"]
"""Why a current page has no row, in the order in which the reasons are tried."""

_Word = Annotated[str, Field(pattern=r"^[^\x00-\x20]+$")]
_Words = Annotated[list[_Word], Field(fail_fast=True)]
_Globs = Annotated[list[Annotated[str, AfterValidator(lambda glob: Glob.parse(glob).written)]], Field(fail_fast=True)]
_SUFFIXES = {"jsonl": "jsonl.gz", "parquet": "parquet"}
_STRICT = ConfigDict(strict=True, extra="forbid", defer_build=True)


class ExportRow(NamedTuple):
    """A page, or one section of a page. An export stores only the fields in its manifest's `columns`."""

    id: str
    text: str
    source: str
    url: str
    date: str
    sha256: str
    recipe: str | None
    ledger_index: int
    title: str | None = None
    lang: str | None = None
    aliases: list[str] | None = None
    headings: list[str] | None = None
    page_sha256: str | None = None
    change: str | None = None
    license: str | None = None


FORMAT_1_COLUMNS = ExportRow._fields[:8]
LIST_COLUMNS = ("aliases", "headings")


class _Model(BaseModel):
    model_config = _STRICT | ConfigDict(frozen=True)


class Selection(_Model):
    """The options that decide which rows an export has."""

    include: _Globs = []
    exclude: _Globs = []
    lang: _Words = []  # in lower case
    since: int | None = Field(default=None, ge=0)  # a size of the ledger
    all: bool = False
    sections: bool = False

    @property
    def columns(self) -> tuple[str, ...]:
        of_sections = ("headings", "page_sha256") if self.sections else ()
        of_changes = () if self.since is None else ("change",)
        return (*FORMAT_1_COLUMNS, "title", "lang", "license", "aliases", *of_sections, *of_changes)


class TreeHead(_Model):
    """A checkpoint without its signature, which a ledger keeps only for its latest one."""

    origin: _Word
    size: int = Field(ge=0)
    root: _Word
    key: _Word


class Withdrawn(_Model):
    url: str
    sha256: str
    ledger_index: int


class File(_Model):
    sha256: str
    bytes: int


# These two are dictionaries because a manifest may list a great many, and models take three times the memory.
@with_config(_STRICT)
class LeftOut(TypedDict):
    url: str
    reason: Reason
    of: Annotated[list[str], Field(fail_fast=True)]  # the pages that have its content


@with_config(_STRICT)
class Removed(TypedDict):
    url: str
    state: str  # a `current.State`
    moved_to: str | None


class BaseManifest(_Model):
    """What the manifests of every format version have."""

    v: int
    checkpoint: TreeHead
    format: Format
    pages: int
    text_bytes: int
    links: int
    hosts: dict[str, int]  # the number of pages of each, most first
    withdrawn_since: list[Withdrawn] = Field(fail_fast=True)  # current at the checkpoint, but left out
    files: dict[str, File]

    def stored(self) -> dict[str, object]:
        return dict(self)

    def encoded(self) -> bytes:
        data = io.BytesIO()  # filled piece by piece, since `json.dumps` would hold all the pieces at once
        data.writelines(map(str.encode, json.JSONEncoder(indent=2, default=dict).iterencode(self.stored())))
        data.write(b"\n")
        return data.getvalue()


class Manifest(BaseManifest):
    rows: int
    uses: _Words
    tdmrep_json_read: bool
    selection: Selection
    left_out: list[LeftOut] = Field(fail_fast=True)
    removed: list[Removed] = Field(fail_fast=True)
    # Format 2 has neither of these, nor the column `license`.
    publish: bool = True
    licenses: dict[str, int] = {}  # the number of pages that declare each, most first

    def stored(self) -> dict[str, object]:
        return {name: value for name, value in self if self.v >= 3 or name not in ("publish", "licenses")}

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(name for name in self.selection.columns if self.v >= 3 or name != "license")

    def reasons(self) -> Counter[Reason]:
        """How many pages were left out for each reason."""
        return Counter(page["reason"] for page in self.left_out)

    def card(self) -> bytes:
        shards = None if self.format == "markdown" else shard_glob(self.format)
        facts = {"shards": shards, "columns": self.columns, "list_columns": LIST_COLUMNS, "reasons": self.reasons()}
        return render("dataset-card.md", package="surveyor.export", **facts, **dict(self)).encode()


def most_first(hosts: Counter[str]) -> dict[str, int]:
    return dict(sorted(hosts.items(), key=lambda pair: (-pair[1], pair[0])))


def shard_name(number: int, format: Format) -> str:
    return f"data/part-{number:05}.{_SUFFIXES[format]}"


def shard_glob(format: Format) -> str:
    return f"data/part-*.{_SUFFIXES[format]}"


def measured(path: Path) -> File:
    with path.open("rb") as file:
        return File(sha256=hashlib.file_digest(file, "sha256").hexdigest(), bytes=file.tell())
