"""What a page's response amounts to, and whether it refuses us (promises 8 and 9). No store is used."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from surveyor.crawler.policy import Policy
from surveyor.crawler.politeness import Claim
from surveyor.crawler.robots_cache import Extract
from surveyor.current import REFUSING_STATUSES
from surveyor.entries import Outcome, digest
from surveyor.extract.result import Extraction, format_read_by
from surveyor.http import urls
from surveyor.http.directives import Directives, is_challenge, read_directives
from surveyor.http.formats import Format, as_format
from surveyor.http.messages import REDIRECT_STATUSES, Request, Response

_STATUSES_OF_CHALLENGES = (403, 429, 503)
_MARKDOWN_ALTERNATE = re.compile(  # in a Link header (RFC 8288)
    r'<([^<>]++)>(?=[^<]*?\brel="?[\w ]*?\balternate\b)(?=[^<]*?\btype="?text/(?:x-)?markdown\b)', re.I
)


@dataclass(frozen=True, slots=True)
class Verdict:
    outcome: Outcome
    reason: str | None = None
    refusal: str | None = None  # the reason, if the site wants no copy kept
    # What may be stored
    text: bytes | None = None
    metadata: bytes | None = None
    html_digest: str | None = None
    recipe: str | None = None
    # The page's text and its digest even where it may not be stored. They decide only what is asked for next
    wording: bytes = b""
    sha256: str | None = None
    # Links that may be followed, as written. None if the page was not parsed
    hrefs: Sequence[str] | None = None
    navigation: Collection[str] = ()
    base: str | None = None
    # The files from which scripts would draw it, as written. None unless it needs some, and they may be looked for
    sources: Sequence[str] | None = None


def judge(claim: Claim, response: Response, policy: Policy, extract: Extract, *, obey: bool = True) -> Verdict:
    """`obey=False` is for a person's own reading, which is not bound by what a page says to crawlers."""
    status, request, settings = response.status, claim.request, policy.settings
    if status is None and response.failure:
        return Verdict(*response.failure)
    if is_challenge(response.headers):
        return Verdict(Outcome.CHALLENGED, "challenge_header")
    whole, sent = status in (200, 203), None if response.failure else request.format_of(response)
    html_digest = _html_digest(response) if whole and sent else None
    same_html = html_digest is not None and html_digest == claim.known_html
    parsed = not same_html and (whole or (sent == Format.HTML and status in _STATUSES_OF_CHALLENGES))
    page = extract(response.body, as_format(response.header("content-type"), sent)) if sent and parsed else None
    # Judged before its directives, since such pages are marked noindex.
    if page and (page.reason == "challenge" or (page.reads_as_challenge and not whole)):
        return Verdict(Outcome.CHALLENGED, "challenge_page")
    if status in REDIRECT_STATUSES:
        verdict = _redirect(response.header("location"), None)
    elif status == 304 and (request.etag or request.last_modified):
        verdict = Verdict(Outcome.UNCHANGED, "not_modified")
    elif same_html:
        verdict = Verdict(Outcome.UNCHANGED, html_digest=html_digest)
    elif whole:
        verdict = _content(request, response, page, html_digest)
    else:
        reason = f"status_{status}"
        return Verdict(Outcome.HTTP_ERROR, reason, refusal=reason if reason in REFUSING_STATUSES else None)
    if not obey:
        return verdict
    meta, path = page.directives if page else (), urls.parts(request.url).target
    names = (*settings.identity.names, *policy.former_names)
    return _obeying(verdict, read_directives(response.headers, meta, names, path, settings.needs))


def _html_digest(response: Response) -> str:
    """It covers the headers that change how the same HTML is read."""
    headers = repr([response.headers.get(name) for name in ("content-type", "x-robots-tag")])
    return digest(headers.encode() + response.body)[:24]


def _redirect(location: str | None, base: str | None, reason: str | None = None) -> Verdict:
    if not location:
        return Verdict(Outcome.REDIRECT, "no_location", hrefs=[])
    return Verdict(Outcome.REDIRECT, reason, hrefs=[location], base=base)


def _content(request: Request, response: Response, page: Extraction | None, html_digest: str | None) -> Verdict:
    if response.failure:
        return Verdict(*response.failure)
    if page is None:
        return Verdict(Outcome.NOT_HTML, None if response.header("content-type") else "no_content_type")
    if page.refresh:
        return _redirect(page.refresh, page.base, "meta_refresh")
    if page.reason in ("soft_404", "login"):
        return Verdict(Outcome.NO_TEXT, str(page.reason), hrefs=[])
    if page.reason in ("recipe_failed", "worker_killed"):
        return Verdict(Outcome.NO_TEXT, str(page.reason))
    if page.reason == "not_openapi":
        return Verdict(Outcome.NOT_HTML, str(page.reason))
    sources = [href for each, href in page.sources if each in request.formats]
    if not sources and page.reason == "needs_scripts" and Format.MARKDOWN in request.formats:
        sources = _MARKDOWN_ALTERNATE.findall(",".join(response.headers.get("link", ())))[:1]
    linked = Verdict(
        Outcome.NO_TEXT,
        page.reason and str(page.reason),
        hrefs=page.links,
        navigation=page.navigation,
        base=page.base,
        sources=sources if sources or page.reason == "needs_scripts" else None,
    )
    if page.text is None:
        return linked
    if format_read_by(page.recipe) not in request.formats:
        if Format.HTML in request.formats:  # the page holds a specification for its scripts to draw
            return replace(linked, reason="needs_scripts")
        return replace(linked, outcome=Outcome.NOT_HTML, reason="not_in_formats")
    text = page.text.encode()
    return replace(
        linked,
        outcome=Outcome.READ,
        text=text,
        metadata=page.metadata,
        html_digest=html_digest,
        recipe=page.recipe,
        sha256=digest(text),
        wording=text,
    )


def _obeying(verdict: Verdict, asked: Directives) -> Verdict:
    if asked.opt_out:
        return Verdict(
            Outcome.OPTED_OUT, asked.opt_out, asked.opt_out, wording=verdict.wording, sha256=verdict.sha256, hrefs=[]
        )
    if asked.nofollow:
        reason = "nofollow" if verdict.outcome == Outcome.REDIRECT else verdict.reason
        verdict = replace(verdict, hrefs=[], sources=None, reason=reason)
    if not asked.noindex:
        return verdict
    if verdict.outcome == Outcome.REDIRECT:  # generators mark their redirect stubs noindex, and they are still followed
        return replace(verdict, refusal="noindex")
    # Its sources are the same page in another form.
    refused = replace(verdict, text=None, metadata=None, sources=None)
    return replace(refused, outcome=Outcome.NOINDEX, reason=None, refusal="noindex")
