"""What the site says of each host: its counts and condition in the head, and its rules in files of their own.

Robots rules, the operator's bans and the first pages that are left out seldom change, so each is a file named by what
it is made from.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic import BaseModel

from surveyor import __version__
from surveyor.crawler.activity import Hindrance, Prospect
from surveyor.crawler.models import Host, Page, left_out_queue
from surveyor.crawler.policy import origin_files
from surveyor.crawler.status import LEFT_OUT_CAUSES, OriginReport, SitemapReport, gap_seconds, host_report
from surveyor.crawler.survey import Survey
from surveyor.entries import canonical, fingerprint
from surveyor.http.robots import TDM_RESERVATION, Directive, Rule, Rules, citation
from surveyor.settings import Limits, Settings
from surveyor.site.manual import duration
from surveyor.store.records import decode

_LEFT_OUT_LISTED = 20


class OriginState(BaseModel):
    origin: str
    status: int | None
    redirected_to: str | None
    closed: str | None  # why, in words
    rules: str | None  # the key of the file that has them
    asked_at: float | None
    next_at: float | None


class LeftOut(NamedTuple):
    pages: int
    why: str
    remedy: str  # what the operator can change, or empty
    first: str | None  # the key of the file that has the first of their addresses


class HostState(BaseModel):
    host: str
    folder: str  # of its journals
    read: int  # current pages
    waiting: int
    skipped: dict[str, int]
    left_out: list[LeftOut]
    sitemap: SitemapReport | None
    gap_seconds: float  # the least, however quickly it answers
    hindrance: Hindrance | None
    bans: str | None  # the key of the file that has them
    origins: list[OriginState]


@lru_cache(maxsize=4096)
def folder_of(host: str) -> str:
    """Not the name itself, which may hold characters that a key or a URL cannot."""
    return fingerprint(host)


class HostPublisher:
    """Describes hosts, and writes those of their files that the `earlier` descriptions do not name."""

    def __init__(self, survey: Survey, earlier: Sequence[HostState]) -> None:
        self._survey = survey
        self._written = {host.bans for host in earlier} | {origin.rules for host in earlier for origin in host.origins}
        self._left_out = {(host.host, each.why): each for host in earlier for each in host.left_out}

    def state(self, prospect: Prospect) -> HostState:
        host = prospect.host
        report = host_report(self._survey, host)
        return HostState(
            host=host.name,
            folder=folder_of(host.name),
            read=report.read,
            waiting=report.waiting,
            skipped=report.skipped,
            left_out=[self._listed(host, cause, pages) for cause, pages in report.left_out.items()],
            sitemap=report.sitemap,
            gap_seconds=gap_seconds(self._survey.policy, replace(host, elapsed=0)),
            hindrance=prospect.hindrance,
            bans=self._bans(host) if host.bans else None,
            origins=[self._origin(host, origin) for origin in report.origins],
        )

    def _listed(self, host: Host, cause: str, pages: int) -> LeftOut:
        why, remedy = LEFT_OUT_CAUSES[cause]
        earlier, table = self._left_out.get((host.name, why)), self._survey.table
        if earlier and earlier.pages == pages:
            return earlier
        rows = table.peek(left_out_queue(host.name, cause), _LEFT_OUT_LISTED)
        key = f"site/left-out/{fingerprint(rows)}.json" if rows else None
        if key and key != (earlier and earlier.first):
            first = sorted((decode(Page, body) for body in table.get_many(rows).values()), key=lambda page: page.rank)
            self._survey.files.put(key, canonical([page.url for page in first]))
        return LeftOut(pages, why, remedy, key)

    def _origin(self, host: Host, report: OriginReport) -> OriginState:
        origin, settings = host.origins[report.origin], self._survey.settings
        rules, key = self._survey.policy.rules(origin), None
        if rules.directives:
            delays = (settings.limits.cooldown_seconds, settings.limits.max_crawl_delay_seconds)
            made_from = (
                __version__,
                report.origin,
                origin_files(origin),
                (*settings.identity.names, *self._survey.policy.former_names),
                settings.needs,
                delays,
            )
            key = f"site/rules/{fingerprint(made_from)}.json"
            if key not in self._written:
                self._survey.files.put(key, canonical(_rules_file(report.origin, rules, settings)))
        return OriginState(
            origin=report.origin,
            status=report.status,
            redirected_to=report.redirected_to,
            closed=report.unread,
            rules=key,
            asked_at=report.asked_at,
            next_at=report.next_at,
        )

    def _bans(self, host: Host) -> str:
        bans = self._survey.policy.bans(host)
        key = f"site/bans/{fingerprint(bans.pages, bans.prefixes)}.json"
        if key not in self._written:
            self._survey.files.put(key, canonical({"pages": bans.pages, "prefixes": bans.prefixes}))
        return key


def _rules_file(origin: str, rules: Rules, settings: Settings) -> dict[str, Any]:
    """`rules` are for the owner to read. `checks` let the look-up page tell which line forbids a URL."""
    ignored = set(rules.ignored)
    lines = [
        {
            "place": f"{'tdmrep.json, rule' if directive.name == TDM_RESERVATION else 'Line'} {directive.line}",
            "text": str(directive),
            "ignored": directive in ignored,
            "note": _why_ignored(directive) if directive in ignored else _delay_note(directive, settings),
        }
        for directive in rules.directives
    ]
    checks = [[[_patterns(origin, each) for each in tier] for tier in tiers] for tiers in rules.patterns()]
    return {"rules": lines, "checks": checks}


def _patterns(origin: str, rules: Iterable[Rule]) -> list[tuple[list[str], str | None]]:
    """In order of precedence, each with the words of its refusal if it is one."""
    ranked = sorted(rules, key=lambda rule: rule.rank, reverse=True)
    return [(rule.pieces, None if rule.permits else citation(rule.directive, origin)) for rule in ranked]


def _why_ignored(directive: Directive) -> str:
    if directive.name == "crawl-delay":
        return "Ignored: it is not a number of seconds."
    if directive.name.startswith("content-"):
        return "Ignored: it says nothing that we understand."
    return "Ignored: a path starts with / or *."


def _delay_note(directive: Directive, settings: Settings) -> str | None:
    if directive.name != "crawl-delay":
        return None
    alone = Rules([Directive(0, "user-agent", "*"), directive], settings.identity.names, settings.needs)
    return _delay_words(alone.crawl_delay, settings.limits)


def _delay_words(asked: float, limits: Limits) -> str | None:
    longest = max(limits.max_crawl_delay_seconds, limits.cooldown_seconds)
    if asked > longest:
        return f"Capped: this survey waits {duration(longest)} at most. A Disallow, a 429 or a 503 does more."
    if asked < limits.cooldown_seconds:
        return f"We already wait longer: {duration(limits.cooldown_seconds)}."
    return None
