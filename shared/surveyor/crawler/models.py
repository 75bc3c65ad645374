"""The records of a survey's private state.

A stored row leaves out fields that have their default value, so a default must never change. Any other change to a
stored form needs a new STORE_VERSION and a migration in `ledger/upgrade.py`.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from enum import IntEnum, StrEnum
from functools import lru_cache
from typing import Any

from surveyor.current import State
from surveyor.entries import Cause, Outcome, digest
from surveyor.http import urls
from surveyor.http.robots import Directive, comparable
from surveyor.store.layout import meta_key, text_key
from surveyor.store.ports import OUTBOX as OUTBOX
from surveyor.store.ports import Key, QueuePosition
from surveyor.store.records import Record, decode, encode

STORE_VERSION = 3

SETTINGS_KEY = Key("survey", "charter")
TICK = Key("survey", "tick")
# Partitions of the table, and one queue.
HOSTS = "host"
PENDING_LINKS = "unsettled"
PENDING_MOVES = "moves"
REROUTES = "reroute"
UNHELD = "unheld"
ASKED_RANK = "!"  # before all others among the new pages

# A host's tally counts each page under one of these, under "left_out/<cause>", or under its last visit's Cause.
WAITING, HELD, OFF_SURFACE, LEFT_OUT = "waiting", "read", "off_surface", "left_out"


@dataclass(slots=True)
class StoredSettings(Record):
    """The settings in force."""

    store_version: int
    settings: dict[str, Any]
    adopted_at: float
    planted: bool = False  # the seeds are in the frontier
    dropped_seeds: bool = False  # some page may have been reached only from a seed that is gone
    relinking_until: float | None = None  # such pages stay current meanwhile, since a new seed may reach them too
    former_names: list[str] = field(default_factory=list)  # a site that refuses one of these refuses the survey
    upgraded_to: int = 0  # during an upgrade, the ledger index of the last page that is done

    @property
    def key(self) -> Key:
        return SETTINGS_KEY


@dataclass(slots=True)
class Tick(Record):
    at: float = 0.0
    next_at: float = 0.0
    planned: int = 0
    unanswered_since: float | None = None  # the first tick that planned work after the last request ended

    @property
    def key(self) -> Key:
        return TICK


@dataclass(frozen=True, slots=True)
class Job:
    """The planner's message to a fetcher.

    With a `slot`, it allows one page request to the host in this tick, however often the message arrives. `url`
    proposes the page. If there is none, or it is no longer due, the host's next page takes the slot.
    With a `tick` and no slot, only robots.txt and site files are read. With neither, there is no budget.
    """

    host: str
    tick: float | None = None
    slot: int | None = None
    url: str | None = None
    expires: float = math.inf

    @property
    def reads_pages(self) -> bool:
        return self.slot is not None or self.tick is None

    def to_message(self) -> str:
        return encode(self).decode()

    @classmethod
    def from_message(cls, body: str) -> "Job":
        return decode(cls, body)


# Hosts


@dataclass(slots=True)
class TdmState:
    """What we know of an origin's /.well-known/tdmrep.json."""

    rules: str = ""  # the digest of its RobotsFile, or empty for no rules
    asked_at: float | None = None  # None until there has been an answer
    failures: int = 0  # in a row, before the first answer
    cause: str | None = None  # of the latest of those
    retry_at: float = 0.0
    redirects: list[str] = field(default_factory=list)  # so far; the last is still to be requested


@dataclass(slots=True)
class SitemapState:
    """The latest round of reading an origin's sitemaps."""

    began_at: float
    scope: str  # a fingerprint of the settings, and of the sitemaps that robots.txt named
    requests: int = 0
    ended: bool = False
    failed: bool = False  # some file could not be had just then
    fruitless: int = 0  # files in a row that listed no page of the survey
    labelled_at: float | None = None  # of an earlier round whose label it keeps, so that no page's row has to change
    probes: int | None = None  # while its dates are in doubt: how many more pages they may make due

    @property
    def label(self) -> str:
        """Marks the pages that this round listed."""
        return f"{self.labelled_at or self.began_at:.6f}"


@dataclass(slots=True)
class Origin:
    """What we know of one scheme, host and port, chiefly of its robots.txt."""

    pages: int = 0
    held: int = 0  # pages with a public text, current or not
    rules: str = ""  # the digest of its RobotsFile, or empty for no rules. They are kept while it is closed
    read_at: float | None = None  # when the rules were requested; None while it is closed or unread
    closed: str | None = None  # why, as a Cause
    status: int | None = None
    asked_at: float | None = None  # when its last robots request ended
    chain: list[str] = field(default_factory=list)  # the redirects so far; the last is still to be requested
    via: str | None = None  # the other origin's robots.txt whose cached rules it took
    redirected_to: str | None = None  # the URL that answered in the end
    retry_at: float | None = None  # for a chain that has to wait, or a server that was never reached
    unreached: int = 0  # tries in a row that made no connection
    tdm: TdmState | None = None
    sitemaps: SitemapState | None = None
    lent: dict[str, float] = field(default_factory=dict)  # its sitemaps, with when another origin last named each
    false_dates: int = 0  # see freshness.py


@dataclass(slots=True)
class Lease:
    token: str
    url: str
    until: float


@dataclass(slots=True)
class Host(Record):
    name: str
    origins: dict[str, Origin] = field(default_factory=dict)
    tally: dict[str, int] = field(default_factory=dict)
    listed: dict[str, dict[str, int]] = field(default_factory=dict)  # the same for each SitemapState.label
    # Politeness
    lease: Lease | None = None
    losses: int = 0  # leases in a row for the same URL that ran out unreleased
    ended_at: float = 0.0  # of the last request; under a lease, the latest that it can end
    elapsed: float = 0.0
    paused_until: float = 0.0
    pause_cause: str | None = None  # "status_429", "status_503" or "challenge"
    failures: list[str] = field(default_factory=list)  # a Cause for each page that began to fail since one was answered
    # Turns
    asked: int = 0  # pages that a person or an agent is waiting for. They go first
    revisit_next: bool = False  # new pages and revisits take turns
    tick: float = 0.0  # the last in which it was asked for a page
    spent: list[int] = field(default_factory=list)  # slots of that tick
    # Reviews
    bans: int = 0  # how often its Bans have changed
    reviewed: str = ""  # a fingerprint of the rules against which all its pages were last checked
    reviewing: tuple[str, str] | None = None  # that fingerprint, and the last page checked so far
    orphaned: str = ""  # the settings' scope when a page was last set aside because its seed had gone
    # See outages.py and shapes.py
    surprises: list[str] = field(default_factory=list)  # the pages whose revisits were the latest surprises in a row
    held_until: float = 0.0  # other revisits wait for those pages
    hold_deleted: bool = False  # the surprise that began the hold was a withdrawal
    last_short: tuple[str, str] | None = None  # the start of the latest short text's digest, and its page if new
    shapes: dict[str, int] = field(default_factory=dict)  # how much of its budget each shape of address has spent
    strained: list[str] = field(default_factory=list)  # those that spent it all, and have not won half of it back

    @property
    def key(self) -> Key:
        return Key(HOSTS, self.name)

    def origin(self, name: str) -> Origin:
        if name not in self.origins:
            self.origins[name] = Origin()
        return self.origins[name]

    @property
    def is_surveyed(self) -> bool:
        """False for a host that was met only by `read`, `verify` or a robots redirect."""
        return bool(self.tally) or any(origin.lent for origin in self.origins.values())

    @property
    def left_out(self) -> dict[str, int]:
        """How many linked pages were not taken in, by cause."""
        causes = ((Cause.parse(name), count) for name, count in self.tally.items())
        return {cause.reason: count for cause, count in causes if cause.outcome == LEFT_OUT and cause.reason}

    @property
    def taken_in(self) -> int:
        return sum(count for name, count in self.tally.items() if not name.startswith(LEFT_OUT))


@dataclass(slots=True)
class RobotsFile(Record):
    """Kept whole and under its digest, so that it never changes and serves whatever name we go by."""

    sha256: str
    directives: list[Directive]

    @property
    def key(self) -> Key:
        return Key("robots", self.sha256)


@dataclass(slots=True)
class SitemapQueue(Record):
    """The files of the current round. `SitemapState.requests` of them have been dealt with."""

    origin: str
    urls: list[str] = field(default_factory=list)

    @property
    def key(self) -> Key:
        return Key("sitemaps", self.origin)


@dataclass(slots=True)
class Bans(Record):
    """What the operator has withdrawn from a host. Each is a `mark`, and the lists are sorted."""

    host: str
    pages: list[str] = field(default_factory=list)
    prefixes: list[str] = field(default_factory=list)

    @staticmethod
    def mark(url: str) -> str:
        """Port, path and query: a withdrawal holds for http and https alike."""
        parts = urls.parts(url)
        return parts.port + comparable(parts.target)

    def covers(self, url: str) -> bool:
        """A prefix that ends in a word covers whole words only: `/docs` covers `/docs/a` but not `/docs-old`."""
        mark = self.mark(url)
        at = bisect_left(self.pages, mark)
        return self.pages[at : at + 1] == [mark] or any(
            mark.startswith(prefix) and (not prefix[-1].isalnum() or mark[len(prefix) :][:1] in ("", "/", "?", "&"))
            for prefix in self.prefixes
        )

    @property
    def key(self) -> Key:
        return Key("bans", self.host)


# Pages


class Parked(StrEnum):
    """What keeps a page that was taken in from being requested."""

    OPERATOR = "operator"
    ROBOTS = "robots"
    SURFACE = "surface"
    ENDLESS = "endless"  # its shape's budget is spent


class LeftOut(StrEnum):
    """Why a link was not followed."""

    ROBOTS = "robots"
    OPERATOR = "operator"
    INCLUDE = "include"
    EXCLUDE = "exclude"
    MAX_DEPTH = "max_depth"
    LINKS_PER_PAGE = "links_per_page"
    PAGES_PER_HOST = "pages_per_host"
    FILE_NAME = "file_name"  # judged from the linking page's HTML, so no change of settings undoes it
    ENDLESS = "endless"  # counts the pages that are parked as such


class Tier(IntEnum):
    """New pages are read tier by tier."""

    WANTED = -1  # its address has the words of an agent's query
    LINKED = 0
    LISTED = 1  # only a sitemap has it
    ASIDE = 2  # an index, a source listing or release notes
    OTHER_EDITION = 3  # an old version or a translation


class Early(StrEnum):
    """Why a page is due before its time."""

    REFRESH = "refresh"
    LASTMOD = "lastmod"


def pages_of(host: str) -> str:
    return f"page {host}"


@lru_cache(maxsize=8192)
def page_key(url: str) -> Key:
    return Key(pages_of(urls.parts(url).host), digest(urls.identity(url).encode())[:32])


def new_queue(origin: str) -> str:
    return f"new {origin}"


def due_queue(origin: str) -> str:
    return f"due {origin}"


def left_out_queue(host: str, cause: str) -> str:
    """Nothing is requested from it. It lets the site name the first pages that are left out."""
    return f"{LEFT_OUT} {cause} {host}"


def due_rank(moment: float) -> str:
    return f"{moment:015.3f}"


@dataclass
class Discovery:
    """How a page was found."""

    url: str
    depth: int
    seed: str
    found_at: float
    position: int = 0  # among the links of the page that led here
    parent: str | None = None  # that page, or a sitemap
    suspicion: int = 0  # a shapes.Suspicion: how likely it is that a program made the address up
    redirects: int = 0  # in a row, to get here
    listed: str = ""  # the label of the last round of sitemaps that listed it
    tier: int = 0  # a Tier
    lastmod: int = 0  # the latest date that a sitemap gave it
    beyond: bool = False  # it is a script-only page's source, and was followed although it lies outside `include`

    @property
    def rank(self) -> str:
        """Its place among the new pages. Of addresses that may be made up, those with fewer parameters come first."""
        later = f"a{min(self.url.count('&'), 9)} " if self.suspicion and "&" in self.url else ""
        if self.tier == Tier.WANTED:  # the latest query comes first
            return f"# {1e10 - self.found_at:017.6f} {self.position:05}"
        later = f"b{self.tier} {later}" if self.tier else later
        return f"{later}{self.depth:05} {self.found_at:017.6f} {self.position:05}"


@dataclass(kw_only=True)
class Schedule:
    """Whether and when a page is requested."""

    left_out: LeftOut | None = None  # it is linked, but has never been taken in
    other_parents: list[str] = field(default_factory=list)  # while it is left out: a few more pages that link to it
    parked: Parked | None = None
    ended_at: float | None = None  # of its last request
    due_at: float | None = None  # `schedule.due_at`, as of its last visit or review
    early: Early | None = None
    named: bool = False  # the refresh is for this very address, and not for a whole section
    failures: int = 0
    too_large_for: int = 0  # the `max_bytes` that its last response was over
    surprised_at: float | None = None  # while its answer may still be an outage's: when it first gave that answer
    text_before: str | None = None  # the digest of the text that it had until then
    novel: bool | None = None  # whether it ever brought new text. None until that mattered
    slowed: bool = False  # it never did, and its shape's budget is spent
    session_target: str | None = None  # where it has just sent us with a session id. No public file has this


@dataclass(kw_only=True)
class LastVisit:
    """What the ledger says of a page."""

    state: State | None = None  # under the rule in current.py
    outcome: Outcome | None = None
    reason: str | None = None
    visited_at: float = 0.0
    last_entry: str = ""  # its latest visit's sort key in the outbox
    moved_to: str | None = None
    moved_for_now: bool = False  # by a temporary redirect that has not yet been seen to last
    moved_at: float = 0.0  # when it was first seen to lead there
    refusal: str | None = None  # the reason, while the page's own response refuses us


@dataclass(kw_only=True)
class Outlinks:
    """The links that a page has followed."""

    links: list[str] = field(default_factory=list)  # the first `discovered` added a page, or brought one nearer a seed
    discovered: int = 0
    unlisted: int = 0  # further discoveries, for which `links` had no room
    edition: str = ""  # the start of the digest of the text that they were chosen from. It outlasts a withdrawal
    has_no_links: bool = False  # only store format 2 sets it, and has no `passed_over`
    passed_over: list[str] = field(default_factory=list)  # its links that were left out, and name it as a parent
    passed_over_more: bool = False  # there was no room for them all


@dataclass(kw_only=True)
class Holdings:
    """A page's public files. A text is named by its digest, and a metadata file by its key."""

    sha256: str | None = None  # its latest text, current or not. The next three fields go with it
    meta_sha256: str | None = None
    recipe: str | None = None
    read_at: float = 0.0
    texts: list[str] = field(default_factory=list)  # the files of every version
    noted: list[str] = field(default_factory=list)  # held, but named by no visit yet

    @property
    def latest_files(self) -> tuple[str | None, ...]:
        return self.sha256, self.meta_sha256 and meta_key(self.meta_sha256)


@dataclass(kw_only=True)
class Validators:
    """What lets a revisit tell cheaply that nothing has changed."""

    basis: str = ""  # the recipe and link rules under which it was read. Under others, it is read in full
    etag: str | None = None
    last_modified: str | None = None
    html_digest: str | None = None


@dataclass
class Page(Validators, Holdings, Outlinks, LastVisit, Schedule, Discovery, Record):
    @property
    def key(self) -> Key:
        return page_key(self.url)

    @property
    def queue_position(self) -> QueuePosition | None:
        if not self.is_queued:
            outcome, cause = Cause.parse(self.standing)
            is_left_out = outcome == LEFT_OUT and cause
            return (
                QueuePosition(left_out_queue(urls.parts(self.url).host, cause or ""), self.rank)
                if is_left_out
                else None
            )
        origin = urls.parts(self.url).origin
        if self.due_at is None:
            return QueuePosition(new_queue(origin), ASKED_RANK if self.is_asked else self.rank)
        return QueuePosition(due_queue(origin), ASKED_RANK if self.named else due_rank(self.due_at))

    @property
    def is_queued(self) -> bool:
        return not (self.parked or self.left_out)

    @property
    def is_asked(self) -> bool:
        return self.early == Early.REFRESH and self.is_queued

    @property
    def parents(self) -> list[str]:
        return [self.parent, *self.other_parents] if self.parent else []

    @property
    def is_current(self) -> bool:
        """A row of store format 1 has no state until the upgrade reaches it, and counts as current if it has a text."""
        return self.sha256 is not None and self.state in (State.CURRENT, None)

    @property
    def standing(self) -> str:
        """What the host's tally counts it under."""
        if self.left_out:
            return f"{LEFT_OUT}/{self.left_out}"
        if self.is_current:
            return HELD
        if self.parked == Parked.SURFACE:
            return OFF_SURFACE
        if self.parked == Parked.ENDLESS:
            return f"{LEFT_OUT}/{LeftOut.ENDLESS}"
        if self.due_at is None and not self.parked:
            return WAITING
        return str(Cause(str(self.outcome), self.reason))


@dataclass(slots=True)
class Move(Record):
    """A redirect, filed under its target so that a refusal there finds the address that moved."""

    target: str
    source: str

    @staticmethod
    def partition(target: str) -> str:
        return f"moved {page_key(target).sort}"

    @property
    def key(self) -> Key:
        return Key(self.partition(self.target), page_key(self.source).sort)


@dataclass(slots=True)
class Reroute(Record):
    """A visited page was found nearer a seed. No ledger entry says so, and the site's graph reads these."""

    url: str
    depth: int
    parent: str | None
    at: float

    @property
    def key(self) -> Key:
        return Key(REROUTES, f"{self.at:017.6f} {page_key(self.url).sort}")


@dataclass(slots=True)
class SeenText(Record):
    """A sample of the wording that a host has given: see wording.py."""

    host: str
    bits: str = ""  # in hex

    @property
    def key(self) -> Key:
        return Key("seen", self.host)


# Work that is committed with a visit and done afterwards, so that a crash cannot lose it


@dataclass(slots=True)
class PendingLinks(Record):
    """Links of a page or sitemap that may not all be in the frontier yet. Part 0 includes the page's own `links`."""

    url: str
    since: float
    part: int = 0
    others: dict[str, LeftOut | None] = field(default_factory=dict)  # not followed yet, with any fixed cause
    listed: str = ""  # for a sitemap, the label of its round
    dates: list[int] = field(default_factory=list)  # and the `lastmod` of each of the `others`, or 0
    dropped: bool = False  # the `others` were left out, and the page no longer has them

    @property
    def key(self) -> Key:
        return Key(PENDING_LINKS, page_key(self.url).sort + (f" {self.part:05}" if self.part else ""))


@dataclass(slots=True)
class PendingMoves(Record):
    """This URL was refused or has moved, so the texts of addresses that lead to a refusal may have to go."""

    url: str
    since: float

    @property
    def key(self) -> Key:
        return Key(PENDING_MOVES, page_key(self.url).sort)


@dataclass(slots=True)
class OutboxEntry(Record):
    """A ledger entry that waits for the publisher."""

    sort: str
    entry: dict[str, Any]
    released: list[str] = field(default_factory=list)  # files that lose a holder once the entry is signed
    after: str = ""  # an entry that has to be logged first

    @property
    def key(self) -> Key:
        return Key(OUTBOX, self.sort)


def file_key(name: str) -> str:
    """The key in the public store of a file named in `Holdings`."""
    return name if "/" in name else text_key(name)


def text_row(name: str) -> Key:
    return Key(f"text {name}", "holders")


@dataclass(slots=True)
class Text(Record):
    """How many pages hold a text or metadata file. At none it is being deleted, and cannot be held until that ends."""

    sha256: str  # its name in `Holdings`
    holders: int
    strays: int = 0  # puts that came too late to be held; each makes a deletion under way start again

    @property
    def key(self) -> Key:
        return text_row(self.sha256)

    @property
    def queue_position(self) -> QueuePosition | None:
        return None if self.holders else QueuePosition(UNHELD, self.sha256)
