"""Parsing robots.txt (RFC 9309) and tdmrep.json, and asking whether they forbid a URL. No I/O."""

import codecs
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote

from surveyor.http import urls
from surveyor.http.directives import AI_USES, ALL_NEEDS, preferences

MAX_ROBOTS_BYTES = 512 * 1024  # RFC 9309 section 2.5 asks for at least 500 KiB

# Misspellings are accepted only where they make us read less.
_SPELLINGS = {
    "user-agent": r"user[-_ ]?agents?",
    "disallow": r"dis{1,2}-?al{1,2}ow(?:ed)?|diasllow|disallaw",
    "allow": r"allow",
    "crawl-delay": r"crawl[-_ ]?delay",
    "content-signal": r"content-signals?",
    "content-usage": r"content-usage",
    "sitemap": r"site-?map",
}
_SIGNALS = ("content-signal", "content-usage")
_RESTRICTING = ("disallow", "crawl-delay", *_SIGNALS)
TDM_RESERVATION = "tdm-reservation"
TDMREP_PATH = "/.well-known/tdmrep.json"
_NAMES = list(_SPELLINGS)
_ANY_NAME = "|".join(f"({spelling})" for spelling in _SPELLINGS.values())
# A name counts at the start of a line, even without its colon, or further on after a space and with one.
# The last form is a name that we do not know, which still ends the directive before it.
_DIRECTIVE = re.compile(
    rf"^(?:{_ANY_NAME})(?:[ \t]*:|[ \t])|(?<=[ \t])(?:{_ANY_NAME})[ \t]*:|(?<![^ \t])[a-z-]++:(?!//)",
    re.IGNORECASE | re.ASCII,
)
_TOKEN = re.compile(r"\*(?!\S)|[A-Za-z0-9_-]*")
_NUMBER = re.compile(r"\d*[.,]?\d+")
_PRINTABLE = "".join(map(chr, range(0x21, 0x7F)))
# Characters that one side may escape and the other not. `*` and `$` are literal by the time they get here.
_AS_ESCAPES = str.maketrans({c: f"%{ord(c):02X}" for c in "*$\"'<>`{}|^\\"})
_PLAIN = re.compile(r"[A-Za-z0-9/._~?=&:,+@-]*")


class Directive(NamedTuple):
    line: int
    name: str
    value: str  # printable ASCII and spaces; other bytes are percent-encoded

    def __str__(self) -> str:
        return f"{self.name.capitalize()}: {self.value}"


def parse(body: bytes) -> list[Directive]:
    """The directives that we understand, in order. Anything else, HTML or binary included, is passed over.

    In a web page, they count only if one of them restricts: `userAgent: …` in a script is no empty set of rules.
    """
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        body = body.decode("utf-16", "replace").encode()
    body = re.sub(rb"\A\xef(?:\xbb\xbf?)?", b"", body)  # a byte-order mark, even one cut short
    directives = [found for number, line in enumerate(body.splitlines(), 1) for found in _on_line(number, line)]
    return [] if is_markup(body) and not any(each.name in _RESTRICTING for each in directives) else directives


def is_markup(body: bytes) -> bool:
    return body.lstrip().startswith(b"<")


def is_other_page(body: bytes) -> bool:
    """For a body with no directive: whether it is some other document, and not an empty or commented-out file."""
    lines = body.removeprefix(codecs.BOM_UTF8).splitlines()
    return any(line.partition(b"#")[0].strip() for line in lines)


def parse_tdmrep(body: bytes) -> list[Directive] | None:
    """The rules of a `/.well-known/tdmrep.json`, as directives with the value `1 /path` or `0 /path`.

    None if the body is damaged, or is some other document.
    """
    try:
        rules = json.loads(body if body.strip() else b"[]")
    except (ValueError, RecursionError):
        return None
    found = []
    for number, rule in enumerate(rules if isinstance(rules, list) else [rules], 1):
        if isinstance(rule, dict) and isinstance(location := rule.get("location"), str):
            reserved = str(rule.get(TDM_RESERVATION)).lower() in ("1", "true")
            pattern = quote(_as_path(location.strip()), safe=_PRINTABLE, errors="replace")
            found.append(Directive(number, TDM_RESERVATION, f"{reserved:d} {pattern}"))
    return found if found or isinstance(rules, list) else None


def _on_line(number: int, line: bytes) -> Iterator[Directive]:
    # A no-break space comes with text pasted from a web page.
    text = line.partition(b"#")[0].replace(b"\xc2\xa0", b" ").strip().decode("latin-1")
    marks = list(_DIRECTIVE.finditer(text))
    if not marks or marks[0].start():
        return
    for mark, end in zip(marks, [*(later.start() for later in marks[1:]), len(text)], strict=True):
        name = _NAMES[(mark.lastindex - 1) % len(_NAMES)] if mark.lastindex else None
        if name and (name != "allow" or mark[0].endswith(":")):
            value = text[mark.end() : end].strip(" \t").replace("\t", " ")
            yield Directive(number, name, quote(value, safe=_PRINTABLE + " ", encoding="latin-1"))


def comparable(text: str) -> str:
    """A path, or a literal piece of a pattern, escaped in one way only (RFC 9309 section 2.2.2)."""
    if _PLAIN.fullmatch(text):
        return text
    return urls.identity(urls.unescape_unreserved(quote(text, safe=_PRINTABLE))).translate(_AS_ESCAPES)


def matches(pieces: Sequence[str], text: str) -> bool:
    """Whether the whole text fits a pattern, given as `pattern.split("*")`. It never backtracks."""
    if len(pieces) == 1:
        return text == pieces[0]
    if not text.startswith(pieces[0]):
        return False
    position = len(pieces[0])
    for piece in pieces[1:-1]:
        position = text.find(piece, position)
        if position < 0:
            return False
        position += len(piece)
    return len(text) - position >= len(pieces[-1]) and text.endswith(pieces[-1])


class Rule(NamedTuple):
    rank: tuple[int, bool]  # the highest wins: as a rule, the pattern's length and then the side that wins ties
    pieces: list[str]
    needle: str  # the piece that it shares with the fewest other rules: a quick first test
    permits: bool
    directive: Directive


class _RuleSet:
    """Rules filed by their literal start, so that a path is tried only against those that can fit it."""

    def __init__(self) -> None:
        self._by_start: dict[str, list[Rule]] = defaultdict(list)
        self._lengths: set[int] = set()
        self._needles: Counter[str] = Counter()

    def add(self, pattern: str, directive: Directive, permits: bool, wins_ties: bool, rank: int | None = None) -> None:
        anchored = pattern.endswith("$")
        pieces = [comparable(piece) for piece in pattern.removesuffix("$").split("*")]
        rank = len("*".join(pieces)) + anchored if rank is None else rank
        pieces = pieces if anchored else [*pieces, ""]
        if len(pieces) > 2:  # a run of stars is one star
            pieces = [pieces[0], *filter(None, pieces[1:-1]), pieces[-1]]
        needle = min(filter(None, pieces[1:]), key=lambda piece: (self._needles[piece], -len(piece)), default="")
        self._needles[needle] += 1
        self._by_start[pieces[0]].append(Rule((rank, wins_ties), pieces, needle, permits, directive))
        self._lengths.add(len(pieces[0]))

    def __iter__(self) -> Iterator[Rule]:
        return (rule for rules in self._by_start.values() for rule in rules)

    def winner(self, path: str) -> Rule | None:
        starts = (path[:length] for length in self._lengths if length <= len(path))
        likely = [rule for start in starts for rule in self._by_start.get(start, ()) if rule.needle in path]
        return max((rule for rule in likely if matches(rule.pieces, path)), key=lambda rule: rule.rank, default=None)


class Rules:
    """What an origin's robots.txt and tdmrep.json say to a crawler with these names, whose text has these uses."""

    def __init__(
        self,
        directives: Iterable[Directive] = (),
        names: Collection[str] = (),
        uses: Collection[str] = ALL_NEEDS,
        former_names: Collection[str] = (),
    ) -> None:
        """What is forbidden to a former name, in a group that has that name, is forbidden too."""
        directives = list(directives)
        self.sitemaps = [value for _, name, value in directives if name == "sitemap"]
        self.crawl_delay = 0.0
        self.ignored: list[Directive] = []  # those of `directives` that are malformed, and so have no effect
        self._uses = uses
        self._access, self._reservations = _RuleSet(), _RuleSet()
        # By the use and by whether the group names us. Each kind of signal has its own longest match.
        self._signals: dict[tuple[str, bool], dict[str, _RuleSet]] = defaultdict(lambda: defaultdict(_RuleSet))
        ours = list(_addressed_to(directives, {name.lower() for name in names}))
        self.directives = [directive for directive, _ in ours]
        for directive, named in ours:
            if not self._learn(directive, named):
                self.ignored.append(directive)
        self._former = [_rules_naming(directives, name, uses) for name in former_names]
        self.directives += [line for rules in self._former for line in rules.directives if line not in self.directives]
        self.crawl_delay = max([self.crawl_delay, *(rules.crawl_delay for rules in self._former)])

    def _learn(self, directive: Directive, named: bool) -> bool:
        """False if the directive is malformed."""
        line, name, value = directive
        if name == "allow" and value.startswith(("/", "*")):
            self._access.add(value, directive, permits=True, wins_ties=True)
        elif name == "disallow":
            for pattern in _meant_by_disallow(value) if value else ():
                self._access.add(pattern, directive, permits=False, wins_ties=False)
        elif name == "crawl-delay" and (number := _NUMBER.match(value)):
            self.crawl_delay = max(self.crawl_delay, float(number[0].replace(",", ".")))
        elif name in _SIGNALS:
            path, _, words = value.partition(" ") if value.startswith(("/", "*")) else ("", "", value)
            for use, permits in (permitted := preferences(words)).items():
                self._signals[use, named][name].add(path, directive, permits, wins_ties=not permits)
            return bool(permitted)
        elif name == TDM_RESERVATION:  # in tdmrep.json the first match wins, not the longest
            self._reservations.add(value[2:], directive, permits=value[0] == "0", wins_ties=False, rank=-line)
        else:
            return False
        return True

    def objection(self, url: str) -> Directive | None:
        """The line that forbids a normalised URL: a Disallow, or else a refusal of one of our uses."""
        if not self.directives:
            return None
        path = comparable(urls.parts(url).target)
        return next((rule.directive for rule in self._winners(path) if rule and not rule.permits), None)

    def _winners(self, path: str) -> Iterator[Rule | None]:
        for tiers in self._checks:
            for rule_sets in tiers:
                if any(found := [rules.winner(path) for rules in rule_sets]):
                    yield from found
                    break

    @cached_property
    def _checks(self) -> list[list[list[_RuleSet]]]:
        """A URL must pass every check. Within one, the first tier that has any match decides.

        So for each use, what is said to us by name overrides what is said to all.
        """
        by_use = [[list(self._signals[use, named].values()) for named in (True, False)] for use in self._uses]
        reservations = [] if AI_USES.isdisjoint(self._uses) else [[[self._reservations]]]
        former = (check for rules in self._former for check in rules._checks)
        return [[[self._access]], *filter(any, by_use), *reservations, *former]

    def patterns(self) -> list[list[list[list[Rule]]]]:
        """The checks, their tiers, rule sets and rules, for a script that has to give the same answers."""
        return [[[list(rules) for rules in rule_sets] for rule_sets in tiers] for tiers in self._checks]


def _rules_naming(directives: Sequence[Directive], name: str, uses: Collection[str]) -> Rules:
    own = [directive for directive, named in _addressed_to(directives, {name.lower()}) if named]
    return Rules([Directive(0, "user-agent", name), *own], [name], uses)


def citation(directive: Directive, origin: str) -> str:
    """Where a refusal stands, in words."""
    if directive.name == TDM_RESERVATION:
        return f"rule {directive.line} of {origin}{TDMREP_PATH} reserves {directive.value[2:]}"
    return f"line {directive.line} of {origin}/robots.txt says `{directive}`"


def _as_path(value: str) -> str:
    """A pattern that was written as a whole URL, or without its first slash."""
    path = re.sub(r"(?i)^https?://[^/]*/?", "/", value)
    return path if path.startswith(("/", "*")) else f"/{path}"


def _meant_by_disallow(value: str) -> set[str]:
    """The pattern, and what a mistake in it most likely meant: a whole URL, a missing slash, or several paths."""
    return {value, *re.split(r",?(?<! ) ++(?=/)", _as_path(value))}


def _addressed_to(directives: Sequence[Directive], names: set[str]) -> Iterator[tuple[Directive, bool]]:
    """The lines that bind us, each with whether it names us.

    Groups that name us replace those for `*`, except that a signal under `*`, or above every group, still counts.
    Only Allow and Disallow end a group's list of User-agent lines (RFC 9309 section 2.2.4), so they bind the whole
    list. Any other line binds the User-agent lines directly above it.
    """
    named = any(names.intersection(_agents(value)) for _, name, value in directives if name == "user-agent")
    group: set[str] = set()
    above: set[str] = set()
    group_ended = above_ended = False
    for directive in directives:
        name = directive.name
        if name == "user-agent":
            if group_ended:
                group = set()
            if above_ended:
                above = set()
            group.update(_agents(directive.value))
            above.update(_agents(directive.value))
            group_ended = above_ended = False
        elif name == TDM_RESERVATION:
            yield directive, False
        elif name != "sitemap":
            is_access = name in ("allow", "disallow")
            agents = group if is_access else above
            group_ended, above_ended = group_ended or is_access, True
            if not names.isdisjoint(agents):
                yield directive, True
            elif ("*" in agents or not agents) if name in _SIGNALS else ("*" in agents and not named):
                yield directive, False


def _agents(value: str) -> Iterator[str]:
    for listed in value.partition("(")[0].split(","):
        if token := _TOKEN.match(listed.strip(" \"'")):
            yield token[0].lower()
