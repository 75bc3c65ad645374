"""Redirects of pages (promise 7). The target is queued like any link, so it is a new request under every rule."""

from typing import NamedTuple

from surveyor.crawler import enqueue
from surveyor.crawler.links import Links
from surveyor.crawler.models import Host, Page, page_key
from surveyor.crawler.policy import Policy
from surveyor.crawler.responses import Verdict
from surveyor.http import urls
from surveyor.http.formats import named_format
from surveyor.http.messages import MAX_REDIRECTS, Request


class Target(NamedTuple):
    """Where a redirect leads, and the visit's reason if it cannot be followed. An unusable address is None."""

    url: str | None
    obstacle: str | None = None
    session_target: str | None = None  # for `to_session`: the page's own path and query, with the session id


def target_of(request: Request, verdict: Verdict, redirects: int) -> Target:
    """For a response that came after this many redirects in a row."""
    url = request.url
    target = urls.normalise(verdict.hrefs[0], urls.base_of(url, verdict.base)) if verdict.hrefs else None
    if target is None:
        return Target(None, "bad_location" if verdict.hrefs else verdict.reason)
    if urls.secret_parameter(target):
        return Target(None, "to_credential")
    if page_key(target) == page_key(url):
        # Some sites give a page only once its address has a session id. Such an address is requested once.
        whole = None if request.target else urls.with_session(verdict.hrefs[0] if verdict.hrefs else "", url)
        return Target(None, "to_session" if whole else "to_itself", whole)
    return Target(target, "too_many_redirects" if redirects >= MAX_REDIRECTS else None)


def follow(policy: Policy, page: Page, target: str, host: Host) -> tuple[Links, str | None]:
    """The visit's links, and its reason if the target is not followed. `host` is the target's."""
    was_a_page = page.edition or page.listed or urls.is_named_like_source(page.url)
    is_read = named_format(target) in policy.settings.formats and bool(page.depth == 0 or named_format(page.url))
    if target not in policy.settings.surface and not (page.beyond and policy.may_reach_beyond(target)):
        obstacle = "off_surface"
    elif not (is_read or page.beyond) and (
        urls.is_asset(target) or (urls.is_named_like_source(target) and not was_a_page)
    ):
        return Links([], moved_to=target), "to_asset"
    elif refusal := policy.refusal(host, target):
        obstacle = f"to_{refusal.outcome}"
    else:
        return Links([target], 1, moved_to=target), None
    # A target that is left out gets a row, so that a later refusal of it is noticed.
    return Links([], others={target: None} if enqueue.may_be_a_page(policy, target) else {}, moved_to=target), obstacle


def is_same_site(url: str, target: str) -> bool:
    """Whether two addresses differ at most in scheme, port, path and a leading `www.`."""
    return len({urls.parts(each).host.removeprefix("www.") for each in (url, target)}) == 1
