"""What a response asks of crawlers, in its headers and meta elements (promises 8 and 9). No I/O."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from enum import StrEnum
from typing import NamedTuple

from surveyor.clock import DAY, MINUTE

Headers = Mapping[str, list[str]]  # by lower-case name


class Use(StrEnum):
    """What a survey's text is for, in the words of Content-Signal."""

    SEARCH = "search"
    AI_INPUT = "ai-input"
    AI_TRAIN = "ai-train"


ALL_USES = tuple(Use)
AI_USES = frozenset({Use.AI_INPUT, Use.AI_TRAIN})  # what `noai` and a TDM reservation refuse

# Besides its uses, every survey needs leave to keep a text, and one that publishes needs leave to pass it on.
KEEP, PUBLISH = "keep", "publish"
ALL_NEEDS = (*ALL_USES, KEEP, PUBLISH)

DEFAULT_PAUSE_SECONDS = 10 * MINUTE
MAX_PAUSE_SECONDS = DAY

# The labels of Content-Signal and of the drafts of Content-Usage, from the widest to the narrowest.
_LABELS: tuple[Mapping[str, Collection[Use]], ...] = (
    dict.fromkeys(("all", "bots"), ALL_USES),
    dict.fromkeys(("tdm", "ai"), AI_USES),
    {
        "search": [Use.SEARCH],
        **dict.fromkeys(("ai-input", "ai-use", "ai-output"), (Use.AI_INPUT,)),
        **dict.fromkeys(("ai-train", "train-ai", "train-genai"), (Use.AI_TRAIN,)),
    },
)
_PREFERENCE = re.compile(r"(?:^|[\s,;])([a-z-]+)\s*=\s*\"?(yes|no|y|n)\b")
_REUSE = re.compile(r"(?:^|[\s,;])use\s*=\s*\"?(immediate|reference|full)\b")
_CHALLENGE_HEADERS = ("cf-mitigated", "x-vercel-mitigated", "x-amzn-waf-action")
_WORD = re.compile(r"([\w-]+)(\s*:)?")
# In X-Robots-Tag a word before a colon names a crawler, unless it is one of these rules that take a value.
_VALUED = re.compile(r"max-(?:snippet|image-preview|video-preview)|unavailable_after|\d+|.*\dt\d+")


class Directives(NamedTuple):
    noindex: bool
    nofollow: bool
    opt_out: str | None  # the signal that refuses one of the survey's needs


def preferences(text: str) -> dict[str, bool]:
    """Which needs a Content-Signal or Content-Usage value permits. A narrow label overrides a wide one."""
    answers = _PREFERENCE.findall(text.lower())
    permitted: dict[str, bool] = {}
    for labels in _LABELS:
        said = [(use, answer.startswith("y")) for label, answer in answers for use in labels.get(label, ())]
        permitted |= dict(sorted(said, key=lambda pair: not pair[1]))  # of two answers, "no" comes last and wins
    if reuse := set(_REUSE.findall(text.lower())):
        permitted |= {KEEP: "immediate" not in reuse, PUBLISH: reuse == {"full"}}
    return permitted


def read_directives(
    headers: Headers,
    meta: Iterable[tuple[str, str]],
    names: Collection[str],
    path: str,
    uses: Collection[str] = ALL_NEEDS,
) -> Directives:
    """The strictest reading of everything addressed to all crawlers, or to one of our names."""
    ours, for_ai = {name.lower() for name in names}, not AI_USES.isdisjoint(uses)
    words: set[str] = set()
    signals: list[str] = []
    for name, value in (*((name, value) for name, values in headers.items() for value in values), *meta):
        if name in ("robots", "x-robots-tag") or name in ours:
            words.update(_words_for(ours, value.lower()))
        elif (name == "tdm-reservation" and for_ai and "1" in re.split(r"[\s,]+", value)) or (
            name in ("content-signal", "content-usage") and _refuses(value.strip(), path, uses)
        ):
            signals.append(name.replace("-", "_"))
    if PUBLISH in uses and not words.isdisjoint(("noarchive", "nocache")):
        signals.append("noarchive")
    opt_out = "noai" if "noai" in words and for_ai else next(iter(signals), None)
    return Directives(bool(words & {"noindex", "none"}), bool(words & {"nofollow", "none"}), opt_out)


def _words_for(ours: set[str], value: str) -> Iterator[str]:
    addressed, is_value = True, False
    for word, colon in _WORD.findall(value):
        if colon and not _VALUED.fullmatch(word):
            addressed = word in ours or word == "robots"
        elif addressed and not colon and not (is_value and word == "none"):  # as in `max-image-preview: none`
            yield word
        is_value = bool(colon and _VALUED.fullmatch(word))


def _refuses(value: str, path: str, uses: Collection[str]) -> bool:
    scope = re.split(r"[\s*$]", value)[0] if value.startswith("/") else ""
    permitted = preferences(value)
    return path.startswith(scope) and not all(permitted.get(use, True) for use in uses)


def is_challenge(headers: Headers) -> bool:
    """Whether a firewall says that it answered in the site's place, to test for robots."""
    return any(name in headers for name in _CHALLENGE_HEADERS)


def pause_seconds(headers: Headers, now: float) -> float:
    """How long a 429 or 503 asks us to stay away (RFC 9110 section 10.2.3)."""
    asked = [seconds for value in headers.get("retry-after", ()) if (seconds := _seconds(value, now)) is not None]
    return min(max(asked, default=DEFAULT_PAUSE_SECONDS), MAX_PAUSE_SECONDS)


def _seconds(value: str, now: float) -> float | None:
    if re.fullmatch(r"[0-9]+(?:\.[0-9]+)?", value.strip()):
        return float(value)
    try:
        when = parsedate_to_datetime(value)
    except (ValueError, OverflowError):
        return None
    return max(when.replace(tzinfo=when.tzinfo or UTC).timestamp() - now, 0)
