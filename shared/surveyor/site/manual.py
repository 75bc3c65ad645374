"""The manual, made from the settings in force and from the constants that the crawler itself reads."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from surveyor.clock import DAY, HOUR, MINUTE
from surveyor.crawler import freshness, outages, schedule, shapes, site_files
from surveyor.extract.result import Format
from surveyor.http import robots, sitemaps, urls
from surveyor.http.directives import AI_USES, DEFAULT_PAUSE_SECONDS, KEEP, MAX_PAUSE_SECONDS, PUBLISH, Use
from surveyor.http.messages import MAX_INFLATION, MAX_REDIRECTS
from surveyor.settings import VERIFIER, Identity, Limits, Purpose, Settings

_PURPOSES = {
    Purpose.CRAWL: "A page, in the course of the survey.",
    Purpose.ROBOTS: "Your robots.txt, or a sitemap or tdmrep.json if this survey reads those.",
    Purpose.PERSON: "One page that a person asked for, to read it or to check our record of it.",
    Purpose.SELF_TEST: "The built-in demonstration, which never leaves the machine that runs it.",
}


class UseWords(NamedTuple):
    meaning: str
    signals: list[str]  # those that refuse it


_RESERVATIONS = ["noai", "tdm-reservation: 1"]
_NEEDS: dict[str, UseWords] = {
    Use.SEARCH: UseWords("search", ["Content-Signal: search=no", "Content-Usage: search=n"]),
    Use.AI_INPUT: UseWords(
        "input to AI models", ["Content-Signal: ai-input=no", "Content-Usage: ai-use=n", *_RESERVATIONS]
    ),
    Use.AI_TRAIN: UseWords(
        "training AI models", ["Content-Signal: ai-train=no", "Content-Usage: train-ai=n", *_RESERVATIONS]
    ),
    KEEP: UseWords("keeping a copy of the text", ["Content-Signal: use=immediate"]),
    PUBLISH: UseWords("publishing the text in full", ["noarchive", "nocache", "Content-Signal: use=reference"]),
}
_UNFOLDED_ADDRESSES = 20  # a longer list is folded away


class Example(NamedTuple):
    """A robots.txt to copy, with what the crawler's own parser makes of it."""

    text: str
    read: list[str]
    left: list[str]


def _example(settings: Settings, lines: list[str], paths: list[str], agent: str | None = None) -> Example:
    text = "\n".join([f"User-agent: {agent or settings.identity.name}", *lines])
    rules = robots.Rules(robots.parse(text.encode()), settings.identity.names, settings.needs)
    left = [path for path in paths if rules.objection(f"https://docs.example.org{path}")]
    return Example(text, [path for path in paths if path not in left], left)


def _examples(settings: Settings) -> dict[str, Example]:
    delay = f"Crawl-delay: {_number(settings.limits.max_crawl_delay_seconds).replace(',', '')}"
    return {
        "stop": _example(settings, ["Disallow: /"], []),
        "slow": _example(settings, [delay, "Allow: /"], []),
        "section": _example(settings, ["Disallow: /", "Allow: /docs/"], ["/docs/intro", "/", "/blog/"]),
        "patterns": _example(
            settings,
            ["Disallow: /*/drafts/", "Disallow: /*print$"],
            ["/v2/intro", "/v2/printing", "/v2/drafts/next", "/v2/intro/print"],
        ),
        "training": _example(
            settings, [f"Content-Signal: /essays/ {_use_to_refuse(settings)}=no"], ["/docs/intro", "/essays/first"], "*"
        ),
    }


def _use_to_refuse(settings: Settings) -> Use:
    return Use.AI_TRAIN if Use.AI_TRAIN in settings.uses else settings.uses[0]


def _contact(identity: Identity) -> tuple[str, str | None] | None:
    """The contact as written, and where it leads if it is an address. By default it is the one in the User-Agent."""
    named = re.search(r"\+(?:mailto:|(?=https?://))([^\s;)]+)", identity.user_agent)
    if (written := identity.contact or (named and named[1])) is None:
        return None
    if mail := re.fullmatch(r"(?i:mailto:)?([\w.+-]+@[\w-]+(?:\.[\w-]+)+)", written):
        return mail[1], f"mailto:{mail[1]}"
    return written, None if " " in written else urls.typed(written)


def _number(value: float) -> str:
    return f"{value:,.6f}".rstrip("0").rstrip(".")


def duration(seconds: float) -> str:
    """Exact, since these are promises: a small whole number of some unit, or else a short decimal."""
    seconds = round(seconds, 6)
    units = [(size, name) for size, name in ((DAY, "day"), (HOUR, "hour"), (MINUTE, "minute")) if seconds > size]
    units.append((1, "second"))
    whole = [(size, name) for size, name in units if seconds % size == 0 and seconds / size < 200]
    exact = [(size, name) for size, name in units if abs(round(seconds / size, 3) * size - seconds) < 1e-6]
    size, name = (whole or exact or units[-1:])[0]
    return f"{_number(seconds / size)} {name}{'' if seconds == size else 's'}"


def manual_values(settings: Settings, former_names: Sequence[str]) -> dict[str, Any]:
    """What templates/manual.html is filled with."""
    identity, limits = settings.identity, settings.limits
    return {
        "settings": settings,
        "identity": identity,
        "limits": limits,
        "agents": [(identity.agent(purpose), meaning) for purpose, meaning in _PURPOSES.items()],
        "verifier": VERIFIER,
        "examples": _examples(settings),
        "limit_rows": [(name, _number(value), Limits.model_fields[name].description) for name, value in limits],
        "hosts": sorted(settings.surface.hosts),
        "former_names": former_names,
        "uses": [_NEEDS[use].meaning for use in settings.uses],
        "needs": {need: _NEEDS[need] for need in settings.needs},
        "may_give_up": [need for need in settings.may_give_up if need in settings.needs],
        "markdown": Format.MARKDOWN in settings.formats,
        "openapi": Format.OPENAPI in settings.formats,
        "other_uses": [use for use in Use if use not in settings.uses],
        "reserved": not AI_USES.isdisjoint(settings.uses),
        "contact": _contact(identity),
        "unfolded": _UNFOLDED_ADDRESSES,
        "duration": duration,
        "number": _number,
        "default_pause": DEFAULT_PAUSE_SECONDS,
        "longest_pause": MAX_PAUSE_SECONDS,
        "schedule": schedule,
        "freshness": freshness,
        "sitemap_bytes": sitemaps.MAX_BYTES,
        "fruitless_sitemaps": site_files.MAX_FRUITLESS,
        "surprises": outages.SURPRISES,
        "shape_budget": shapes.BUDGET + shapes.OVERDRAFT,
        "max_inflation": MAX_INFLATION,
        "max_redirects": MAX_REDIRECTS,
        "robots_bytes": max(limits.max_bytes, robots.MAX_ROBOTS_BYTES),
    }
