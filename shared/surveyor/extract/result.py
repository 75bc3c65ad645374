"""What the recipe makes of a page: its text, or the reason why it has none."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from surveyor.http.formats import Format as Format

RECIPES = {Format.HTML: "qed-text/3", Format.MARKDOWN: "qed-markdown/1", Format.OPENAPI: "qed-openapi/1"}


def format_read_by(recipe: str | None) -> Format:
    """For any version of a recipe."""
    family = (recipe or "").partition("/")[0]
    return next((each for each, name in RECIPES.items() if name.partition("/")[0] == family), Format.HTML)


def recipe_for(recorded: str | None) -> str:
    """Today's recipe for a page that was read with this one, which may be an earlier version."""
    return RECIPES[format_read_by(recorded)]


class Reason(StrEnum):
    EMPTY = "empty"
    NEEDS_SCRIPTS = "needs_scripts"
    SOFT_404 = "soft_404"
    CHALLENGE = "challenge"
    LOGIN = "login"
    REDIRECT_STUB = "redirect_stub"
    NOT_OPENAPI = "not_openapi"
    MALFORMED = "malformed"
    TOO_DEEP = "too_deep"
    TOO_COMPLEX = "too_complex"
    RECIPE_FAILED = "recipe_failed"
    WORKER_KILLED = "worker_killed"


@dataclass(frozen=True, slots=True)
class Extraction:
    """What a page says. Exactly one of `text` and `reason` is None. Addresses are as the page wrote them."""

    text: str | None  # ends in one newline
    reason: str | None  # a Reason
    links: list[str]  # of the whole page, in order, without those marked nofollow
    base: str | None
    refresh: str | None  # where a redirect stub leads, if a meta refresh says
    directives: list[tuple[str, str]]  # meta elements: (name or http-equiv in lower case, content)
    metadata: bytes | None = None  # canonical JSON of a `Metadata`, when there is a text
    # Those of `links` that look like files, such as `/sdk/web3.js`, but stand in a menu or sidebar; and all frames.
    navigation: frozenset[str] = frozenset()
    reads_as_challenge: bool = False  # so may a page about one, so it takes a refusing status too
    recipe: str = RECIPES[Format.HTML]
    sources: tuple[tuple[Format, str], ...] = ()  # the files from which its scripts would draw it, best first

    @classmethod
    def without_text(cls, reason: Reason) -> Self:
        """For a page that could not be parsed, and so has no links or directives either."""
        return cls(text=None, reason=reason, links=[], base=None, refresh=None, directives=[])


class LimitExceeded(Exception):
    """Abandons the work on a page. `read_page` turns it into a result."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason)
        self.reason = reason


def longest_text(page_bytes: int) -> int:
    """The most characters that a page's text may have. Indents and repeats can make it far larger than the page."""
    return max(2_400_000, 4 * page_bytes)
