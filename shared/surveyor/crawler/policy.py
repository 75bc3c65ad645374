"""The rules in force: the settings, each origin's cached robots rules, and the operator's withdrawals."""

import math
from collections.abc import Iterable
from copy import copy
from functools import lru_cache
from typing import NamedTuple

from surveyor.crawler.models import Bans, Discovery, Host, Origin, Page, Parked, RobotsFile, StoredSettings
from surveyor.entries import Outcome, fingerprint
from surveyor.errors import StoreError, SurveyorError
from surveyor.extract.result import format_read_by
from surveyor.http import urls
from surveyor.http.directives import AI_USES
from surveyor.http.robots import TDM_RESERVATION, Directive, Rules, citation
from surveyor.settings import Limits, Settings
from surveyor.store.ports import Key, Table
from surveyor.store.records import decode, read

_NO_RULES = Rules()


class Refusal(NamedTuple):
    """Why a URL may not be read, even if it is on the surface."""

    parked: Parked
    outcome: Outcome
    reason: str
    detail: str


class Policy:
    """It only reads, and caches what it has read."""

    def __init__(self, table: Table, settings: Settings | None = None) -> None:
        self._table, self._settings = table, settings
        self._rules = lru_cache(maxsize=1024)(self._load_rules)
        self._bans = lru_cache(maxsize=1024)(self._load_bans)
        self._ahead: dict[Key, bytes] = {}
        self.link_rules = ""  # changes when the same HTML could have other links followed, or could refuse us
        self.scope = ""  # changes when a known page could join or leave the survey, or be due at another time
        self.former_names: tuple[str, ...] = ()
        self.relinking = False

    def use(self, settings: Settings, stored: StoredSettings) -> None:
        self._settings, limits = settings, settings.limits
        self.former_names, self.relinking = tuple(stored.former_names), stored.relinking_until is not None
        surface = sorted(settings.surface.hosts), settings.globs, settings.exclude
        formats = settings.formats, settings.follow_sources
        self.link_rules = fingerprint(surface, limits.links_per_page, settings.identity.name, formats)
        numbers = limits.max_depth, limits.revisit_days, limits.max_bytes, limits.pages_per_host
        self.scope = fingerprint(self.link_rules, settings.seeds, settings.needs, numbers)

    def under(self, settings: Settings) -> "Policy":
        """What the rules would be with other uses."""
        other = copy(self)
        other._settings = settings
        return other

    @property
    def settings(self) -> Settings:
        if self._settings is None:
            raise SurveyorError("this survey has not run yet. A new stack begins at its first tick.")
        return self._settings

    @property
    def limits(self) -> Limits:
        return self.settings.limits

    def rules(self, origin: Origin | None) -> Rules:
        """An origin's latest rules, however old."""
        if origin is None or not (files := origin_files(origin)):
            return _NO_RULES
        return self._rules(files, self.settings.identity.names, self.former_names, self.settings.needs)

    def read_ahead(self, hosts: Iterable[Host]) -> None:
        """Read the rules of many hosts in a few calls, for `rules` to find. They replace those last read ahead."""
        files = (sha256 for host in hosts for origin in host.origins.values() for sha256 in origin_files(origin))
        self._ahead = self._table.get_many(RobotsFile(sha256, []).key for sha256 in files)

    def bans(self, host: Host) -> Bans:
        return self._bans(host.name, host.bans)

    def refusal(self, host: Host, url: str) -> Refusal | None:
        if host.bans and self.bans(host).covers(url):
            return Refusal(Parked.OPERATOR, Outcome.WITHDRAWN, "by_operator", "the operator withdrew it")
        return self.site_refusal(host, url)

    def site_refusal(self, host: Host, url: str) -> Refusal | None:
        origin = urls.parts(url).origin
        if (line := self.rules(host.origins.get(origin)).objection(url)) is None:
            return None
        detail = citation(line, origin)
        if line.name == "disallow":
            return Refusal(Parked.ROBOTS, Outcome.DISALLOWED, "robots_rule", detail)
        return Refusal(Parked.ROBOTS, Outcome.OPTED_OUT, line.name.replace("-", "_"), detail)

    def depth_of(self, page: Discovery) -> float:
        """Hops from a seed that is still in the settings."""
        return page.depth if page.seed in self.settings.seed_set else math.inf

    def may_reach_beyond(self, url: str) -> bool:
        """Whether only `include` is against this address, and that does not hold for a script-only page's source."""
        objection = self.settings.surface.objection(url) if self.settings.follow_sources else None
        return objection is not None and objection.setting == "include"

    def outside(self, page: Discovery) -> str | None:
        """The setting that leaves a known page out of today's survey, if one does."""
        objection = self.settings.surface.objection(page.url)
        if objection and not (page.beyond and self.may_reach_beyond(page.url)):
            return objection.setting
        if isinstance(page, Page) and page.recipe and format_read_by(page.recipe) not in self.settings.formats:
            return "formats"
        if page.seed not in self.settings.seed_set:
            return "seeds"
        if urls.secret_parameter(page.url):
            return "credential"
        return "max_depth" if page.depth > self.limits.max_depth else None

    def _load_rules(
        self, files: tuple[str, ...], names: tuple[str, ...], former: tuple[str, ...], uses: tuple[str, ...]
    ) -> Rules:
        directives: list[Directive] = []
        for sha256 in files:
            key = RobotsFile(sha256, []).key
            if (body := self._ahead.get(key) or self._table.get(key)) is None:
                raise StoreError(f"the robots rules {sha256} are missing from the table")
            directives += decode(RobotsFile, body).directives
        binding = [line for line in directives if line.name != TDM_RESERVATION or not AI_USES.isdisjoint(uses)]
        return Rules(binding, names, uses, former)

    def _load_bans(self, host: str, _version: int) -> Bans:
        return read(self._table, Bans, Bans(host).key) or Bans(host)


def origin_files(origin: Origin) -> tuple[str, ...]:
    """The digests of the RobotsFile rows that hold an origin's rules."""
    return tuple(filter(None, (origin.rules, origin.tdm.rules if origin.tdm else None)))
