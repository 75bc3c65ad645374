"""Visits, and the ledger entries that record them: canonical JSON with a format version."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, NamedTuple

from surveyor.clock import rfc3339

ENTRY_VERSION = 3
MAX_ENTRY_BYTES = 65_535  # a bundle gives each entry a two-byte length


class Outcome(StrEnum):
    READ = "read"
    UNCHANGED = "unchanged"
    REDIRECT = "redirect"
    DISALLOWED = "disallowed"
    NOINDEX = "noindex"
    OPTED_OUT = "opted_out"
    TOO_LARGE = "too_large"
    NOT_HTML = "not_html"
    NO_TEXT = "no_text"
    CHALLENGED = "challenged"
    HTTP_ERROR = "http_error"
    TIMEOUT = "timeout"
    NETWORK_ERROR = "network_error"
    PRIVATE_ADDRESS = "private_address"
    WITHDRAWN = "withdrawn"
    # No request is made for these two.
    SET_ASIDE = "set_aside"  # a current page is outside the new settings
    RESTORED = "restored"  # an earlier text is current again: see `Visit.read_at`


class Cause(NamedTuple):
    """An outcome with its reason. Where it is stored as one string, that is `outcome/reason` or `outcome` alone."""

    outcome: str
    reason: str | None = None

    @classmethod
    def parse(cls, stored: str) -> "Cause":
        outcome, _, reason = stored.partition("/")
        return cls(outcome, reason or None)

    def __str__(self) -> str:
        return f"{self.outcome}/{self.reason}" if self.reason else str(self.outcome)


WITH_TEXT = frozenset({Outcome.READ, Outcome.UNCHANGED, Outcome.RESTORED})


@dataclass(frozen=True, slots=True, kw_only=True)
class Visit:
    """What became of one page at one time. `elapsed_ms` is null exactly when no request for it was made."""

    url: str
    outcome: Outcome
    reason: str | None = None
    fetched_at: str
    status: int | None = None
    bytes: int | None = None
    elapsed_ms: int | None = None
    depth: int
    seed: str
    sha256: str | None = None
    recipe: str | None = None
    links: list[str] | None = None  # null when the page was not parsed, as after a 304
    meta_sha256: str | None = None  # null for a text of `qed-text/1`, which has no metadata
    moved_to: str | None = None  # where a redirect led, whether or not it was followed
    read_at: str | None = None  # for `restored`: when the site served that text
    surprising: bool = False  # the answer may be an outage's, so the page is asked again early: see crawler/outages.py
    same_as: str | None = None  # another new page that had just given this short text, and is asked again early too
    early: str | None = None  # why it was requested before it was due: "refresh" by a person, or a sitemap's "lastmod"

    def as_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in VISIT_FIELDS}

    @classmethod
    def of(cls, entry: Mapping[str, Any]) -> "Visit":
        """From a whole entry of any format."""
        facts = {name: entry[name] for name in VISIT_FIELDS if name in entry}
        facts.update(outcome=Outcome(entry["outcome"]), moved_to=moved_to(entry))
        return cls(**facts)


VISIT_FIELDS = tuple(field.name for field in fields(Visit))
_ENCODER = json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=False, allow_nan=False)


def moved_to(entry: Mapping[str, Any]) -> str | None:
    """Where a visit's redirect led. Entries of format 1 name the target only if it was followed."""
    followed = entry["links"] if entry["outcome"] == Outcome.REDIRECT else None
    target: str | None = entry.get("moved_to") or next(iter(followed or ()), None)
    return target


def canonical(value: object) -> bytes:
    """UTF-8 JSON with sorted keys and no spaces."""
    return _ENCODER.encode(value).encode()


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def fingerprint(*values: object) -> str:
    """A short name that changes whenever any of the values does."""
    return digest(canonical(values))[:12]


def visit_entry(visit: dict[str, Any]) -> dict[str, Any]:
    return {"v": ENTRY_VERSION, "type": "visit", **visit}


def settings_entry(settings: dict[str, Any], moment: float) -> dict[str, Any]:
    return {"v": ENTRY_VERSION, "type": "settings", "at": rfc3339(moment), "settings": settings}


def links_entry(url: str, depth: int, links: list[str], moment: float, *, sitemap: bool) -> dict[str, Any]:
    """Links that are followed apart from a visit: a sitemap's, or a page's that earlier limits had left out."""
    facts = {"url": url, "depth": depth, "links": links, "sitemap": sitemap}
    return {"v": ENTRY_VERSION, "type": "links", "at": rfc3339(moment), **facts}


def ban_entry(url: str, moment: float, *, prefix: bool, undo: bool) -> dict[str, Any]:
    """The operator's `withdraw`, logged so that a restored store can learn it again."""
    return {"v": ENTRY_VERSION, "type": "ban", "at": rfc3339(moment), "url": url, "prefix": prefix, "undo": undo}


def file_entry(url: str, kind: str, moment: float, **facts: str | int | None) -> dict[str, Any]:
    """A request for robots.txt, tdmrep.json or a sitemap. `ledger/schema.py` names the `facts`."""
    return {"v": ENTRY_VERSION, "type": "file", "at": rfc3339(moment), "url": url, "kind": kind, **facts}


def clock_entry(host: str, moment: float) -> dict[str, Any]:
    """The clock has been set back, so this host's waits start again from now."""
    return {"v": ENTRY_VERSION, "type": "clock", "at": rfc3339(moment), "host": host}


def uses_of(settings: dict[str, Any]) -> list[str]:
    """What the text may be used for, from a settings entry's `settings`. Entries of format 1 allow every use."""
    uses: list[str] = settings.get("uses", ["search", "ai-input", "ai-train"])
    return uses


def publishes(settings: dict[str, Any]) -> bool:
    """Whether the text may be passed on, from the same. It always may under formats 1 and 2."""
    return settings.get("publish", True) is True
