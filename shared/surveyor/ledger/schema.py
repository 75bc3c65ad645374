"""Ledger entries as bytes, and the shape that a stranger's entry must have. Pure.

An entry is canonical JSON. Readers pass over one whose type is not in `surveyor.entries`.
If it would exceed 65,535 bytes, its `links` (or `settings`) is null, and `links_sha256` (or `settings_sha256`) names
the file under `links/` that holds it.
"""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import AfterValidator, ConfigDict, Field, TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict  # pydantic takes no other before Python 3.12

from surveyor.clock import epoch
from surveyor.entries import ENTRY_VERSION, WITH_TEXT, canonical, digest
from surveyor.errors import ProofError, UsageError
from surveyor.http.urls import MAX_URL_LENGTH
from surveyor.tlog.tiles import MAX_ENTRY_BYTES

Entry = dict[str, Any]

DIGEST_PATTERN = "^[0-9a-f]{64}$"


def _moment(stamp: str) -> str:
    epoch(stamp)
    return stamp


_CONFIG = ConfigDict(strict=True, extra="allow", allow_inf_nan=False, defer_build=True)
_Url = Annotated[str, Field(pattern=r"^https?://[!-.0-~]+/[ -~]*$", max_length=MAX_URL_LENGTH)]
_Urls = Annotated[list[_Url], Field(fail_fast=True)]  # or a long list of wrong ones would fill memory with errors
_Digest = Annotated[str, Field(pattern=DIGEST_PATTERN)]
_Moment = Annotated[str, Field(pattern=r"^[0-9-]{10}T[0-9:.]{8,18}Z$"), AfterValidator(_moment)]
_Count = Annotated[int, Field(ge=0, lt=2**53)]
_Amount = _Count | Annotated[float, Field(ge=0, lt=2**53)]
_Word = Annotated[str, Field(max_length=200)]


@with_config(_CONFIG)
class _Visit(TypedDict):
    type: Literal["visit"]
    v: Literal[1, 2, 3]
    url: _Url
    outcome: _Word
    reason: _Word | None
    fetched_at: _Moment
    status: _Count | None
    bytes: _Count | None
    elapsed_ms: Annotated[int, Field(gt=-(2**53), lt=2**53)] | None  # a clock may be set back meanwhile
    depth: _Count
    seed: _Url
    sha256: _Digest | None
    recipe: _Word | None
    links: _Urls | None
    links_sha256: NotRequired[_Digest]
    meta_sha256: NotRequired[_Digest | None]
    moved_to: NotRequired[_Url | None]
    read_at: NotRequired[_Moment | None]
    surprising: NotRequired[bool]
    same_as: NotRequired[_Url | None]
    early: NotRequired[_Word | None]


@with_config(_CONFIG)
class _Limits(TypedDict):
    cooldown_seconds: _Amount
    revisit_days: _Amount
    links_per_page: _Count
    max_depth: _Count
    max_bytes: NotRequired[_Count]
    delay_factor: NotRequired[_Amount]
    max_crawl_delay_seconds: NotRequired[_Amount]


@with_config(_CONFIG)
class _Settings(TypedDict):
    seeds: _Urls
    limits: _Limits
    site_files: NotRequired[bool]
    sections: NotRequired[dict[_Url, _Urls]]
    follow_lastmod: NotRequired[bool]
    publish: NotRequired[bool]
    uses: NotRequired[Annotated[list[_Word], Field(fail_fast=True)]]


@with_config(_CONFIG)
class _SettingsChange(TypedDict):
    type: Literal["settings"]
    v: Literal[1, 2, 3]
    at: _Moment
    settings: _Settings | None
    settings_sha256: NotRequired[_Digest]


@with_config(_CONFIG)
class _Links(TypedDict):
    type: Literal["links"]
    v: Literal[2, 3]
    at: _Moment
    url: _Url
    depth: _Count
    sitemap: bool
    links: _Urls | None
    links_sha256: NotRequired[_Digest]


@with_config(_CONFIG)
class _Ban(TypedDict):
    type: Literal["ban"]
    v: Literal[2, 3]
    at: _Moment
    url: _Url
    prefix: bool
    undo: bool


@with_config(_CONFIG)
class _Clock(TypedDict):
    type: Literal["clock"]
    v: Literal[3]
    at: _Moment
    host: Annotated[str, Field(max_length=MAX_URL_LENGTH)]


@with_config(_CONFIG)
class _File(TypedDict):
    type: Literal["file"]
    v: Literal[3]
    at: _Moment
    url: _Url
    kind: _Word
    status: _Count | None
    failure: _Word | None
    bytes: _Count | None
    elapsed_ms: Annotated[int, Field(gt=-(2**53), lt=2**53)]


_LAZY = ConfigDict(defer_build=True)
_ENTRY: TypeAdapter[Any] = TypeAdapter(
    Annotated[_Visit | _SettingsChange | _Links | _Ban | _Clock | _File, Field(discriminator="type")], config=_LAZY
)
_BULK: dict[str, TypeAdapter[Any]] = {
    "links": TypeAdapter(_Urls, config=_LAZY),
    "settings": TypeAdapter(_Settings),
}
_TYPES = frozenset({"visit", "settings", "links", "ban", "clock", "file"})
_BULK_FIELDS = {"visit": "links", "links": "links", "settings": "settings"}


def is_known(entry: Entry) -> bool:
    return entry["type"] in _TYPES


def bulk_field(entry: Entry) -> str | None:
    """The one field of an entry that may overflow into a file, if its type has one."""
    return _BULK_FIELDS.get(entry["type"])


def time_of(entry: Entry) -> str:
    """When an entry of any type was made, by the operator's clock."""
    stamp: str = entry["fetched_at" if entry["type"] == "visit" else "at"]
    return stamp


def seal(entry: Entry) -> tuple[bytes, bytes | None]:
    """An entry's bytes in the log, and the file that has to be public with it if it overflows."""
    data, field = canonical(entry), bulk_field(entry)
    if len(data) <= MAX_ENTRY_BYTES or field is None:
        return data, None
    bulk = canonical(entry[field])
    return canonical(entry | {field: None, f"{field}_sha256": digest(bulk)}), bulk


def parse(index: int, data: bytes) -> Entry:
    """Check that every field is present and has its type. A valid signature does not guarantee that."""
    try:
        entry: Entry = _ENTRY.validate_json(data)
    except ValidationError as error:
        for detail in error.errors():
            if detail["type"] == "union_tag_invalid" and isinstance(detail["input"]["type"], str):
                return dict(detail["input"])
            if detail["loc"][1:] == ("v",) and isinstance(detail["input"], int) and detail["input"] > ENTRY_VERSION:
                raise UsageError(f"entry {index} has format {detail['input']}. Upgrade surveyor to read it.") from None
        raise malformed(f"entry {index}", error) from None
    kind = entry["type"]
    if kind == "visit" and (entry["sha256"] or entry.get("meta_sha256")) and entry["outcome"] not in WITH_TEXT:
        raise ProofError(f"entry {index} is malformed: its outcome can have no text")
    if kind == "visit" and not entry["sha256"] and entry["outcome"] in WITH_TEXT:
        raise ProofError(f"entry {index} is malformed: its outcome needs a text")
    if kind in ("settings", "links") and entry[kind] is None and f"{kind}_sha256" not in entry:
        raise ProofError(f"entry {index} is malformed: it has no {kind}")
    return entry


def parse_bulk(field: str, key: str, data: bytes) -> Any:
    try:
        return _BULK[field].validate_json(data)
    except ValidationError as error:
        raise malformed(key, error) from None


def malformed(what: str, error: ValidationError) -> ProofError:
    detail = error.errors()[0]
    return ProofError(f"{what} is malformed: {'.'.join(map(str, detail['loc']))[:100]} {detail['msg'][:200]}")
