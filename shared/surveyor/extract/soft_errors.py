"""Pages served in place of the real one: script shells, soft 404s, challenges, logins and redirect stubs.

All are short and hold no code. A challenge is known by its vendor's markup and a login by its form, and a page that
could as well be documentation about an error keeps its text.
"""

import re
from dataclasses import dataclass
from typing import NamedTuple

from selectolax.lexbor import LexborHTMLParser

from surveyor.extract.markdown import is_heading, squeeze
from surveyor.extract.result import Reason

LONGEST_SOFT_ERROR = 800


def _any_of(*phrases: str, start: str = "", end: str = "") -> re.Pattern[str]:
    return re.compile(f"{start}(?:{'|'.join(phrases)}){end}".replace("'", "['\u2019]"), re.I | re.A | re.M)


_SENTENCE = r"(?:^[#> -]*|[.!?] )"
_PUNCTUATION = r"[ .!?:…]*"
_TITLE_PARTS = re.compile(" [-|·•\u2013\u2014:]+ ")

_MISSING = r"(?:(?:was |is )?not found|(?:could not|couldn't|cannot|can't) be found|(?:does not|doesn't) exist)"
_THING = r"(?:(?:this |that |the )?(?:page|file|document|content|article|resource) )?"
_NOT_FOUND_LABEL = _any_of(
    rf"(?:http |error )*404(?: error)?(?:\W+{_THING}{_MISSING})?",
    rf"{_THING}{_MISSING}(?: \(?404\)?)?",
    start=r"(?:(?:oops|sorry|uh[ -]oh)\W+)?",
    end=_PUNCTUATION,
)
_APOLOGY = _any_of(
    r"(?:page|link|url|address|what) (?:that )?you(?:'re| are| were)? (?:looking for|requested|tried|entered|followed)",
    r"^(?:sorry|oops)[,.!]|^(?:but )?we (?:could|can)(?:n't|'t| ?not)|keep looking|nothing (?:was found|here)",
    rf"^the requested (?:url|page)(?: [^ ]+)? {_MISSING}(?: on this server)?\.?$",
    r"contact the owner of the site|try (?:searching|the search)|(?:use|using) the (?:search|navigation)",
    r"(?:back|go|return|take me)(?: to)?(?: the)? home",
    r"(?:this|that) (?:page|url|document's url) (?:is|has|does|could|may|might|was)"
    r"(?: ?not|n't| no longer| invalid| gone|(?: have)?(?: been)? (?:re)?moved)",
)
_NO_SUCH_PAGE = _any_of(
    rf"(?:sorry, )?(?:the page (?:that )?you(?:'re| are| were)? (?:looking for|requested)|this page) {_MISSING}",
    start=_SENTENCE,
)

_CHALLENGE_LABEL = _any_of(
    r"just a moment|one moment,? please|attention required|one more step|(?:vercel )?security check(?:point)?",
    r"(?:human|bot) verification|are you (?:a )?(?:human|robot)|pardon our interruption|ddos-guard|robot check",
    r"making sure you're not a bot|access denied|client challenge|verification required",
    end=_PUNCTUATION,
)
_CHALLENGE = _any_of(
    r"(?:verify(?:ing)?|confirm|prove|making sure|checking) (?:that |if )?"
    r"you(?: are|'re) (?:a |not a )?(?:human|robot|bot)",
    r"(?:we're )?(?:checking|verifying) (?:your browser(?: before|[.…]|$)|if the site connection)",
    r"enable javascript and cookies to continue",
    r"complete the (?:security check|captcha) (?:below|to (?:access|continue))",
    r"(?:sorry, )?you have been blocked|our systems have detected unusual traffic|press (?:&|and) hold to confirm",
    r"request unsuccessful\. incapsula",
    start=_SENTENCE + "(?:please )?",
)
_BLOCKED = _any_of(r"ray id:|reference #|^you don't have permission to access|we (?:need to|think you|are checking)")
_CHALLENGE_WIDGET = ".cf-turnstile,.g-recaptcha,.h-captcha"  # a page's own form may have one too
_CHALLENGE_MARKUP = (
    "#challenge-form,#challenge-running,#challenge-error-text,#cf-error-details,#cf-wrapper,#anubis_challenge,"
    "#px-captcha,iframe[src*=_Incapsula_Resource],[src*='captcha-delivery.com'],script[src*='ddos-guard/js-challenge'],"
    "script[src*='/cdn-cgi/challenge-platform/'][src*=orchestrate],script[src*='.awswaf.com/'][src*='challenge.js']"
)

_LOGIN_LABEL = _any_of(
    r"(?:please )?(?:log|sign)[ -]?(?:in|on)(?: (?:to|with|or) .{1,40}| required)?",
    r"welcome back|(?:authentication|password) (?:required|protected)",
    end=_PUNCTUATION,
)
_LOGIN_DEMAND = _any_of(
    r"(?:log|sign)(?:ged|ed)? ?in to (?:continue|(?:view|see|access|read) this)",
    start=_SENTENCE + "(?:please |you (?:must|need to) )?(?:be )?",
)

_LOADING = _any_of(
    r"(?:loading|please wait|initiali[sz]ing)(?: [\w ]{0,25}(?=\.\.\.|…))?",
    r"(?:loading, )?please wait(?: while [\w ]{0,40}load[\w ]{0,25})?|loading (?:the )?(?:docs|documentation)",
    r"[正在努力]*加[载載]中?|載入中|読み込み中|로딩 중|chargement|cargando|carregando|wird geladen|Загрузка",
    end=r"[ .…。\n]*",
)
_ENABLE_SCRIPTS = _any_of(
    r"(?:please |you (?:need to|must) )(?:enable|turn on) javascript",
    r"javascript (?:is (?:required|disabled)|must be enabled)(?:[.!]|$| to (?:run|use|view) this| in your)",
    r"(?:this (?:web ?)?(?:site|page|app|application)|we're sorry but .{1,40}) "
    r"(?:requires|needs|doesn't work (?:properly )?without) javascript",
    start=_SENTENCE,
)

_REDIRECTING = _any_of(r"redirecting(?: you)?(?:[.… ]*| to (?:[^ ]+|.{1,60}(?:\.\.\.|…)))")
_MOVED = _any_of(
    r"redirecting|(?:if )?you (?:are|will|should) (?:not |be |being )+(?:automatically )?redirected",
    r"(?:this|the) (?:page|document) has (?:been )?moved",
    start=_SENTENCE,
)
_NAVIGATES = re.compile(r"location(?:\.href)?\s*=[^=]|location\.(?:replace|assign)\(", re.A)


@dataclass(frozen=True, slots=True)
class _ShortPage:
    tree: LexborHTMLParser
    text: str
    headings: list[str]
    prose: str  # the text without its headings
    labels: list[str]  # what the page calls itself

    def is_labelled(self, pattern: re.Pattern[str]) -> bool:
        return any(map(pattern.fullmatch, self.labels))

    def has(self, selector: str) -> bool:
        return self.tree.css_first(selector) is not None


class SoftError(NamedTuple):
    reason: Reason | None = None  # why the text is not the page that was asked for, if it is not
    reads_as_challenge: bool = False


def soft_error(tree: LexborHTMLParser, text: str) -> SoftError:
    if len(text) > LONGEST_SOFT_ERROR or "```" in text:
        return SoftError()
    lines = [line for line in text.split("\n") if line]
    headings = [line.lstrip("#")[1:] for line in lines if is_heading(line)]
    prose = "\n".join(line for line in lines if not is_heading(line))
    title = tree.css_first("title")
    labels = headings[:2] + _TITLE_PARTS.split("" if title is None else squeeze(title.text_lexbor()[:200]))
    page = _ShortPage(tree, text, headings, prose, labels)
    worded = _reads_as_challenge(page)
    if not text and page.is_labelled(_CHALLENGE_LABEL):  # a vendor's title over nothing
        return SoftError(Reason.CHALLENGE, True)
    if (worded or not text or page.is_labelled(_CHALLENGE_LABEL)) and page.has(
        f"{_CHALLENGE_MARKUP},{_CHALLENGE_WIDGET}"
    ):
        return SoftError(Reason.CHALLENGE, True)
    return SoftError(next((reason for reason, test in _TESTS if test(page)), None if text else Reason.EMPTY), worded)


def _reads_as_challenge(page: _ShortPage) -> bool:
    labelled = page.is_labelled(_CHALLENGE_LABEL)
    if _CHALLENGE.search(page.text):
        return labelled or len(page.prose) < 200
    return labelled and (len(page.prose) < 20 or bool(_BLOCKED.search(page.prose)))


def _is_soft_404(page: _ShortPage) -> bool:
    """Every sentence must speak to the visitor. One that explains anything may be documentation."""
    sentences = [each for each in re.split(r"(?<=[.!?]) |\n", page.prose) if len(each) >= 20]
    if not all(_APOLOGY.search(each) or _NO_SUCH_PAGE.search(each) or _is_label(each) for each in sentences):
        return False
    return page.is_labelled(_NOT_FOUND_LABEL) or bool(_NO_SUCH_PAGE.search(page.text)) or _is_label(page.text)


def _is_label(text: str) -> bool:
    return _NOT_FOUND_LABEL.fullmatch(text) is not None


def _is_login(page: _ShortPage) -> bool:
    if len(page.text) >= 400:
        return False
    labelled = page.is_labelled(_LOGIN_LABEL)
    if page.has("input[type=password i]"):
        return labelled or bool(_LOGIN_DEMAND.search(page.text)) or (not page.headings and len(page.text) < 100)
    return labelled and len(page.text) < 200 and page.has("form input[type=email i], form input[autocomplete=username]")


def _is_redirect_stub(page: _ShortPage) -> bool:
    if _REDIRECTING.fullmatch(page.prose or page.text.lstrip("# ")):
        return True
    if len(page.text) >= 300 or (page.text and not _MOVED.search(page.text)):
        return False
    scripts = [script.text_lexbor() for script in page.tree.tags("script")]
    return (bool(page.text) or len(scripts) == 1) and any(
        len(code) < 1000 and _NAVIGATES.search(code) for code in scripts
    )


def _needs_scripts(page: _ShortPage) -> bool:
    if len(page.text) >= 300:
        return False
    waiting = (
        not page.text or _LOADING.fullmatch(page.prose or page.text.lstrip("# ")) or _ENABLE_SCRIPTS.search(page.text)
    )
    return bool(waiting) and page.has("script:not([type*=json])")


_TESTS = (
    (Reason.SOFT_404, _is_soft_404),
    (Reason.LOGIN, _is_login),
    (Reason.REDIRECT_STUB, _is_redirect_stub),
    (Reason.NEEDS_SCRIPTS, _needs_scripts),
)
