"""`surveyor.toml`: its model, reading it and writing it. The crawler and the manual page use the same model."""

import difflib
import json
import re
import tomllib
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from surveyor import __version__
from surveyor.clock import DAY, HOUR
from surveyor.errors import UsageError
from surveyor.extract.result import Format
from surveyor.http import urls
from surveyor.http.directives import KEEP, PUBLISH
from surveyor.http.directives import Use as Use
from surveyor.http.formats import named_format
from surveyor.http.sections import section_globs
from surveyor.http.surface import Glob, Surface, globs_by_host, host_name

MAX_SETTINGS_BYTES = 3_000_000  # some 70,000 seeds; store/ports.py limits the rows that hold them
PRIVATE_KEYS = ("private_hosts", "timestamp_url")  # never published. An authority's address may hold a key
_LONGEST_AGENT = 500
# Of a new survey made from typed URLs: what a new Scrapy project has, and gentler on a slow site.
TYPED_PACE = {"cooldown_seconds": 1.0, "delay_factor": 10.0}
_ADDRESS = re.compile(r"(?:https?://|mailto:|\{manual\}|(?<![^\s(+;])\w[\w.+-]*@)[^\s;)]*")


class Purpose(StrEnum):
    """What fills `{purpose}` in a User-Agent that has one."""

    CRAWL = "automatic crawling"
    ROBOTS = "crawling instructions retrieval"
    PERSON = "user-initiated retrieval"
    SELF_TEST = "automatic self-test"


class _Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True, allow_inf_nan=False)


class Identity(_Section):
    name: str = Field(description="The word by which robots.txt and meta elements address us")
    user_agent: str = Field(description="Sent with every request. It may hold {purpose} and, on a stack, {manual}")
    operator: str | None = Field(default=None, max_length=200, description="Who runs the survey, for the manual page")
    contact: str | None = Field(
        default=None, max_length=400, description="A URL or e-mail address, for the manual page"
    )

    @model_validator(mode="after")
    def _honest(self) -> Self:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,63}", self.name):
            raise ValueError("name must be one word of letters, digits, '-' and '_', such as 'HandbookSurveyor'")
        if not re.fullmatch(rf"[ -~]{{1,{_LONGEST_AGENT}}}", self.user_agent):
            raise ValueError("user_agent must be one line of printable ASCII, 500 characters at most")
        if self.name.lower() not in self.user_agent.lower():
            raise ValueError(f"user_agent must contain the name {self.name!r}, so that a site's owner can address it")
        if re.search(r"(?i)\b(?:mozilla|chrome|safari|firefox)/", self.user_agent):
            raise ValueError("user_agent must not imitate a browser")
        if re.search(r"[{}]", re.sub(r"\{(?:purpose|manual)\}", "", self.user_agent)):
            raise ValueError("user_agent knows only the placeholders {purpose} and {manual}")
        return self

    @property
    def discloses_purpose(self) -> bool:
        return "{purpose}" in self.user_agent

    @property
    def names(self) -> tuple[str, ...]:
        """The names that we answer to. A check of a survey's work is bound by what a site tells the survey."""
        return (self.name, QED_SURVEYOR.name) if self.name == VERIFIER.name else (self.name,)

    def agent(self, purpose: Purpose) -> str:
        return self.user_agent.replace("{purpose}", purpose)


QED_SURVEYOR = Identity(name="QEDSurveyor", user_agent="QEDSurveyor/1.0 (+https://theqed.org/manual)")
VERIFIER = Identity(name="surveyor-verify", user_agent=f"surveyor-verify/{__version__} ({Purpose.PERSON})")


def contact_identity(contact: str, earlier: Identity | None = None) -> Identity:
    """An identity from the URL or e-mail address at which a site's owner can reach the operator.

    An `earlier` identity keeps its name and its operator, since sites know the survey by that name.
    """
    contact = contact.strip()
    mail = re.fullmatch(r"(?i:mailto:)?([\w.+-]+@[\w-]+(?:\.[\w-]+)+)", contact, re.ASCII)
    url = None if mail else urls.typed(contact)
    if not mail and not (url and re.search(r"[.:]|^localhost$", urls.parts(url).host) and len(url) < 400):
        raise UsageError(f"{contact!r} is neither a URL nor an e-mail address")
    # Keep it as it was written where that is safe in a header.
    written = contact if re.fullmatch(r"https?://[!-?A-z~]+", contact) else re.sub("[{}]", "", url or "")
    address = f"mailto:{mail[1]}" if mail else written
    earlier = earlier or Identity(name="Surveyor", user_agent="Surveyor/1.0")
    agent = earlier.user_agent
    # The old contact gives way where the User-Agent has it, or else the first address in it does.
    known = re.search(rf"(?:mailto:)?{re.escape(earlier.contact)}(?![^\s;)])", agent) if earlier.contact else None
    old = known or _ADDRESS.search(agent)
    agent = agent.replace(old[0], address) if old else f"{agent} (+{address})"
    if earlier.name.lower() not in agent.lower() or len(agent) > _LONGEST_AGENT:
        agent = f"{earlier.name}/1.0 (+{address})"
    return earlier.model_copy(update={"user_agent": agent, "contact": mail[1] if mail else written})


def _limit(default: float, description: str, **bounds: Any) -> Any:
    return Field(default, description=description, strict=True, **bounds)


class Limits(_Section):
    pages_per_tick: int = _limit(6, "Pages requested in one tick, over all hosts", ge=1, le=100_000)
    tick_seconds: float = _limit(180.0, "Length of a tick. 0, on one machine only, lifts the budget", ge=0, le=DAY)
    cooldown_seconds: float = _limit(20.0, "Least time between two requests to one host name", ge=0, le=DAY)
    delay_factor: float = _limit(0.0, "Also wait this many times as long as the last response took", ge=0, le=1000)
    max_crawl_delay_seconds: float = _limit(60.0, "Longest Crawl-delay that is honoured", ge=0, le=DAY)
    timeout_seconds: float = _limit(12.0, "Longest that a whole request may take", gt=0, le=300)
    max_bytes: int = _limit(600_000, "Largest response that is read, as the server sends it", ge=1, le=50_000_000)
    robots_ttl_hours: float = _limit(24.0, "How long one reading of robots.txt stands", gt=0, le=24 * 365)
    revisit_days: float = _limit(14.0, "Least time before a page that was read is fetched again", gt=0, le=36_500)
    links_per_page: int = _limit(14, "Most links followed from one page", ge=0, le=100_000)
    max_depth: int = _limit(4, "Most hops from a seed", ge=0, le=99_999)
    pages_per_host: int = _limit(100_000, "Most pages taken in from one host name", ge=1, le=100_000_000)

    @model_validator(mode="after")
    def _rules_outlast_a_cooldown(self) -> Self:
        if self.robots_ttl_seconds <= self.cooldown_seconds:
            raise ValueError("robots_ttl_hours must be longer than cooldown_seconds, or no page could ever be read")
        return self

    @property
    def robots_ttl_seconds(self) -> float:
        return self.robots_ttl_hours * HOUR

    @property
    def revisit_seconds(self) -> float:
        return self.revisit_days * DAY


def _seed(written: str) -> str:
    if (url := urls.typed(written)) is None:
        raise ValueError(f"{written[:200]!r} is not an http or https URL such as 'https://docs.example.org/'")
    return url


def _distinct(values: list[str]) -> list[str]:
    return list(dict.fromkeys(values))


_Url = Annotated[str, AfterValidator(_seed)]
_Seeds = Annotated[list[_Url], AfterValidator(_distinct)]
_Hosts = Annotated[list[Annotated[str, AfterValidator(host_name)]], AfterValidator(_distinct)]
_ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
_Uses = Annotated[list[Annotated[Use, _ANY_CASE]], AfterValidator(lambda uses: [use for use in Use if use in uses])]
_Formats = Annotated[
    list[Annotated[Format, _ANY_CASE]], AfterValidator(lambda formats: [each for each in Format if each in formats])
]
_Optional = list[Annotated[Literal["ai-train", "publish"], _ANY_CASE]]
_Globs = list[Annotated[str, AfterValidator(lambda written: Glob.parse(written).written)]]


class Settings(_Section):
    seeds: _Seeds = Field(min_length=1, description="Where reading starts")
    seed_files: list[str] = Field([], exclude=True, description="Files of further seeds, one URL a line")
    hosts: _Hosts = Field([], description="Further hosts on the surface. The seeds' own always are")
    include: _Globs = Field([], description="URL globs. A host that has any is limited to them and its seeds")
    exclude: _Globs = Field([], description="URL globs that are never read")
    keep_to_sections: bool = Field(False, strict=True, description="Keep a host with no glob to its seeds' sections")
    sections: dict[_Url, _Seeds] = Field({}, description="What the survey found that each seed takes in")
    private_hosts: _Hosts = Field([], description="Names that may resolve to addresses that are not public")
    site_files: bool = Field(False, strict=True, description="Also request sitemaps and /.well-known/tdmrep.json")
    follow_lastmod: bool = Field(False, strict=True, description="Read a page early when its sitemap's date moves on")
    formats: _Formats = Field([Format.HTML], min_length=1, description="Any of html, markdown and openapi")
    follow_sources: bool = Field(
        False, strict=True, description="Read a script-only page's source even outside include"
    )
    uses: _Uses = Field(default=list(Use), min_length=1, description="What the text is for. A store's uses never widen")
    publish: bool = Field(True, strict=True, description="Whether others may have the text. A store never starts to")
    may_give_up: _Optional = Field([], description="What is given up if a seed refuses it before any page is held")
    timestamp_url: _Url | None = Field(None, description="An RFC 3161 authority that stamps the checkpoint")
    identity: Identity = QED_SURVEYOR
    limits: Limits = Limits()

    @cached_property
    def surface(self) -> Surface:
        return Surface([*self.seeds, *self._found], self.hosts, self.globs, self.exclude)

    @cached_property
    def globs(self) -> list[str]:
        """`include`, and the sections of the hosts that it says nothing of."""
        heads = [seed for seed in self.seeds if self.keep_to_sections and self.leaves_free(seed)]
        folders = [url for url in self._found if url.endswith("/") and self.keep_to_sections]
        return [*self.include, *section_globs([*heads, *folders])]

    def leaves_free(self, url: str) -> bool:
        """Whether `include` says nothing of the host of a seed, or of what a seed takes in."""
        return not self._include_by_host.get(urls.parts(url).host)

    @cached_property
    def _include_by_host(self) -> dict[str, list[Glob]]:
        named = (*self.seeds, *(url for taken in self.sections.values() for url in taken))
        return globs_by_host(map(Glob.parse, self.include), [*self.hosts, *(urls.parts(url).host for url in named)])

    @cached_property
    def _found(self) -> list[str]:
        found = (url for seed, taken in self.sections.items() if seed in self.seed_set for url in taken)
        return [url for url in found if self.leaves_free(url)]

    @cached_property
    def has_budget(self) -> bool:
        """Whether the tick's budget can run out before the cooldown does."""
        limits = self.limits
        return limits.pages_per_tick * limits.cooldown_seconds < len(self.surface.hosts) * limits.tick_seconds

    @cached_property
    def may_be_private(self) -> frozenset[str]:
        """The hosts that the operator wrote down as not public."""
        written = (host for host in self.surface.hosts if host == "localhost" or urls.address_literal(host))
        return frozenset({*written, *self.private_hosts})

    @cached_property
    def hosts_without_sitemaps(self) -> frozenset[str]:
        """Those whose seeds are all Markdown or OpenAPI files. A sitemap would bring their pages again as HTML."""
        files = {urls.parts(seed).host for seed in self.seeds if named_format(seed) in self.formats}
        return frozenset(files - {urls.parts(seed).host for seed in self.seeds if not named_format(seed)})

    @cached_property
    def seed_set(self) -> frozenset[str]:
        return frozenset(self.seeds)

    @cached_property
    def needs(self) -> tuple[str, ...]:
        """All that a site has to permit."""
        return (*self.uses, KEEP, PUBLISH) if self.publish else (*self.uses, KEEP)

    def may_address(self, host: str) -> bool:
        """The default identity speaks only to this machine, even about pages kept from earlier settings."""
        return "identity" in self.model_fields_set or urls.is_loopback(host)

    def as_dict(self) -> dict[str, Any]:
        """What `validate` takes back. The loopback default is left out, so that it is never mistaken for a choice."""
        unchosen = None if "identity" in self.model_fields_set else {"identity"}
        return self.model_dump(mode="json", exclude_none=True, exclude=unchosen)

    def published(self) -> dict[str, Any]:
        """What the ledger records."""
        values = self.model_dump(mode="json", exclude=set(PRIVATE_KEYS))
        return values | {"seeds": [seed for seed in self.seeds if not urls.secret_parameter(seed)]}

    def changed(self, **values: Any) -> "Settings":
        return validate(self.as_dict() | values, stored=True)

    def without(self, needs: Collection[str]) -> "Settings":
        """These settings less some uses, or less "publish"."""
        uses = [use for use in self.uses if use not in needs]
        return self.changed(uses=uses, publish=self.publish and PUBLISH not in needs)

    def after(self, earlier: "Settings") -> "Settings":
        """As the successor of a store's settings. What that survey has found out or given up stays so."""
        given_up = [need for need in self.may_give_up if need in self.needs and need not in earlier.needs]
        found = {seed: taken for seed, taken in earlier.sections.items() if seed in self.seed_set} | self.sections
        settings = self.without(given_up) if given_up and not set(given_up).issuperset(self.uses) else self
        return settings if found == self.sections else settings.changed(sections=found)

    def no_quicker_than(self, promised: Limits) -> "Settings":
        """For a person's own request through a survey's store, whose pace the sites have been promised."""
        pace = ("cooldown_seconds", "delay_factor", "max_crawl_delay_seconds", "robots_ttl_hours")
        slowest = {name: max(getattr(self.limits, name), getattr(promised, name)) for name in pace}
        return self.model_copy(update={"limits": self.limits.model_copy(update=slowest)})

    def unpublished(self, uses: Sequence[str] = tuple(Use)) -> "Settings":
        """For a person's own reading, which is passed on to nobody and serves at most these uses."""
        narrowed = [use for use in self.uses if use in uses] or self.uses
        return self.changed(publish=False, uses=narrowed)

    def with_manual(self, manual_url: str) -> "Settings":
        """These settings with `{manual}` in the User-Agent filled in."""
        agent = self.identity.user_agent.replace("{manual}", manual_url)
        if agent == self.identity.user_agent:
            return self
        return validate(self.as_dict() | {"identity": self.identity.model_dump() | {"user_agent": agent}})


class IdentityMissing(UsageError):
    """The settings name a remote host, and no way to reach the operator."""


def validate(values: Mapping[str, Any], source: str = "settings", *, stored: bool = False) -> Settings:
    """Raises UsageError naming each key that is wrong, and what would be right.

    `stored` settings skip the checks for likely mistakes, so that a store opens whatever an earlier release accepted.
    """
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        raise UsageError("\n".join(f"{source}: {_explain(detail)}" for detail in error.errors())) from None
    if len(settings.model_dump_json()) > MAX_SETTINGS_BYTES:
        raise UsageError(f"{source}: settings, with their seed files, may take {MAX_SETTINGS_BYTES:,} bytes at most")
    if not stored:
        for seed in settings.seeds:
            refuse_secret(seed)
        if mistakes := list(settings.surface.mistakes()):
            raise UsageError("\n".join(f"{source}: {mistake}" for mistake in mistakes))
    if "identity" not in values and not all(map(urls.is_loopback, settings.surface.hosts)):
        raise IdentityMissing(
            "sites are owed a way to reach whoever reads them. Give --contact URL_OR_EMAIL, "
            "or an [identity] with a name and a user_agent in the settings file."
        )
    return settings


def refuse_secret(url: str) -> None:
    """The message names the parameter, and leaves out its value."""
    if name := urls.secret_parameter(url):
        raise UsageError(
            f"{url.partition('?')[0]} has the parameter {name}, which looks like a credential. "
            "No credential is ever sent, and a survey's addresses are public. Leave it out."
        )


def whole_site(seeds: Sequence[str]) -> dict[str, Any]:
    """The values of a new survey made from typed URLs. It holds those manuals whole, and keeps them fresh."""
    hosts = len({urls.parts(seed).host for seed in seeds})
    limits = {
        **TYPED_PACE,
        "pages_per_tick": min(max(2000, 200 * hosts), 100_000),  # the cooldown lets a host have 180 pages a tick
        "timeout_seconds": 30,
        "max_bytes": 6_000_000,  # the most that a fetcher in a new AWS account has the memory for
        "links_per_page": 100_000,
        "max_depth": 10_000,
    }
    switches = dict.fromkeys(("keep_to_sections", "site_files", "follow_lastmod", "follow_sources"), True)
    rest = {"formats": [each.value for each in Format], "may_give_up": [Use.AI_TRAIN.value, PUBLISH], "limits": limits}
    return {"seeds": list(seeds), **switches, **rest}


def read_values(path: Path) -> dict[str, Any]:
    """A settings file's values, not yet validated. The URLs in its `seed_files` are added to its `seeds`."""
    try:
        values = tomllib.loads(_read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}") from None
    names, seeds = values.get("seed_files"), values.get("seeds", [])
    if isinstance(names, list) and isinstance(seeds, list) and all(isinstance(name, str) for name in names):
        values["seeds"] = seeds + [seed for name in names for seed in _read_seeds(path.parent / name.strip())]
        del values["seed_files"]
    return values


def _read_seeds(path: Path) -> Iterator[str]:
    """One URL a line. Blank lines, and lines that start with `#`, are passed over."""
    for number, line in enumerate(_read_text(path).splitlines(), 1):
        if (written := line.strip()) and not written.startswith("#"):
            try:
                yield _seed(written)
            except ValueError as error:
                raise UsageError(f"{path}, line {number}: {error}") from None


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SETTINGS_BYTES + 1)
        if len(data) > MAX_SETTINGS_BYTES:
            raise UsageError(f"{path}: settings may take {MAX_SETTINGS_BYTES:,} bytes at most")
        return data.decode("utf-8-sig")
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UsageError(f"{path}: the file must be saved as UTF-8") from None


def load(path: Path) -> Settings:
    return validate(read_values(path), str(path))


_KEYS = {
    **{name: name for name in Settings.model_fields},
    **{name: f"{name} under [identity]" for name in Identity.model_fields},
    **{name: f"{name} under [limits]" for name in Limits.model_fields},
}


def _explain(detail: ErrorDetails) -> str:
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in detail["loc"]).lstrip(".")
    last = str(detail["loc"][-1])
    match detail["type"]:
        case "extra_forbidden" if last in Settings.model_fields:
            return f"{key}: {last} belongs at the top of the file, above every [section]"
        case "extra_forbidden":
            near = difflib.get_close_matches(last.lower(), _KEYS, n=1, cutoff=0.55)
            return f"{key}: unknown key. " + (
                f"Did you mean {_KEYS[near[0]]}?" if near else f"Known: {', '.join(_KEYS)}"
            )
        case "missing" | "too_short" if last == "seeds":
            return 'seeds: give at least one, as in seeds = ["https://docs.example.org/"]'
        case "missing":
            return f"{key}: it is required"
        case "too_short" if last == "uses":
            return 'uses: give at least one of "search", "ai-input" and "ai-train"'
        case "list_type":
            return f'{key}: should be a list, as in {last} = ["..."]'
        case "value_error":
            return f"{key}: {detail['msg'].removeprefix('Value error, ')}"
    return f"{key}: {detail['msg'].removeprefix('Input ')}, not {detail['input']!r:.80}"


def render(settings: Settings) -> str:
    """Every key with its meaning. A key at its default is commented out."""
    lines = [
        "# Settings of one survey. Run it with `surveyor crawl --config` and the name of this file.",
        "",
        *_keys(settings),
    ]
    lines += ["[identity]", *_keys(settings.identity, chosen="identity" in settings.model_fields_set)]
    lines += ["[limits]", *_keys(settings.limits)]
    text = "\n".join(lines)
    return text if "identity" in settings.model_fields_set else text.replace("[identity]", "# [identity]")


def _keys(section: BaseModel, chosen: bool | None = None) -> Iterator[str]:
    for name, field in type(section).model_fields.items():
        value = getattr(section, name)
        if value is not None and not isinstance(value, BaseModel):
            live = value != field.default if chosen is None else chosen
            # JSON's strings, numbers and lists are TOML's too, and so are its objects with `=` for `:`.
            indent = 4 if live and isinstance(value, list) and len(value) > 1 else None
            written = json.dumps(value, indent=indent, separators=("," if indent else ", ", " = "))
            yield from (f"# {field.description}.", f"{'' if live else '# '}{name} = {written.removesuffix('.0')}", "")
