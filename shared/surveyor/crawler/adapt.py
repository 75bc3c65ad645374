"""What a survey learns from its seeds' first answers: where the manual is, and which uses the site permits.

Both are changes of settings, so the ledger records them. They are made before the answer is recorded, which then has
its links followed like any other.
"""

import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import combinations

from surveyor.crawler import enqueue, links, redirects, schedule
from surveyor.crawler.models import Discovery, Host, Page
from surveyor.crawler.policy import Policy
from surveyor.crawler.responses import Verdict
from surveyor.crawler.stored_settings import apply_settings
from surveyor.crawler.survey import Survey
from surveyor.entries import Outcome
from surveyor.errors import UsageError
from surveyor.http import sections, urls
from surveyor.http.directives import PUBLISH, Use
from surveyor.settings import Settings

Tell = Callable[[str], None]

TO_NARROW = "To narrow the whole survey and read it"

_WORDS = {Use.AI_TRAIN.value: "training", PUBLISH: "republishing", Use.AI_INPUT.value: "AI input"}
_FEW_PAGES = 20


def is_first_answer(page: Page) -> bool:
    """Whether the page is a seed, or where one redirects to, and has never given a text."""
    return page.depth == 0 and not page.edition


def find_section(survey: Survey, page: Page, verdict: Verdict, tell: Tell, *, for_now: bool = False) -> None:
    """Take in where a seed redirects within its own site, or the manual around it. No `include` glob is widened."""
    survey.refresh()
    settings = survey.settings
    sources = [] if verdict.text else links.resolved(verdict.sources or (), page.url, verdict.base)
    is_elsewhere = not any(settings.surface.has_origin(urls.parts(url)) for url in sources)
    if sources and is_elsewhere and not urls.secret_parameter(sources[0]):
        tell(f"{page.url} is drawn from {sources[0]}, which is on another host. Add that address to read it.")
    if verdict.hrefs is None or not settings.leaves_free(page.url):
        return
    found = links.resolved(verdict.hrefs, page.url, verdict.base)
    if verdict.outcome == Outcome.REDIRECT:
        target = found[0] if found else page.url
        is_new = target not in settings.surface and not urls.secret_parameter(target)
        is_meant = _is_a_move(page, target, survey.clock.now(), for_now=for_now)
        may_follow = settings.site_files and is_new and is_meant and redirects.is_same_site(page.url, target)
        if may_follow and _take_in(survey, page, [target, sections.own_folder(target)]):
            tell(f"{page.url} leads to {target}, so the survey starts from there.")
        if page.state is None and target in survey.settings.surface:
            _meet_rules(survey, survey.host(urls.parts(target).host), target, tell)
    elif settings.keep_to_sections and (found or verdict.text) and not sections.is_below(page.url, page.seed):
        relative = links.resolved((href for href in verdict.hrefs if href.startswith("../")), page.url, verdict.base)
        folder = sections.manual_around(page.url, found, relative)
        _widen(survey, page, folder, tell)
        if sections.unlinked_front(page.url, folder, found):
            _take_in(survey, page, [folder])  # so that the ledger has it as a place to start from
            enqueue.add_pages(survey, [Discovery(folder, 1, page.seed, survey.clock.now())])


def _is_a_move(page: Page, target: str, now: float, *, for_now: bool) -> bool:
    """Whether a seed's redirect shows where its manual is. A temporary one (`for_now`) may be an outage's.

    A manual that is taken down often leads to a folder above, so that counts only as a seed's very first answer.
    """
    leads_up = page.url.startswith(sections.own_folder(target))
    if page.state is None:
        return not (for_now and leads_up and not target.endswith("/"))
    has_lasted = page.moved_to == target and now >= page.moved_at + schedule.LASTING_SECONDS
    return not leads_up and (has_lasted or not for_now)


def find_sections_in_sitemap(survey: Survey, host: Host, listed: Sequence[str], tell: Tell) -> None:
    """For a host on which links led nowhere, as when scripts draw the menu."""
    settings = survey.settings
    if not (listed and settings.keep_to_sections) or host.taken_in > _FEW_PAGES:
        return
    seeds = (seed for seed in settings.seeds if urls.parts(seed).host == host.name and settings.leaves_free(seed))
    for page in filter(None, map(survey.page, seeds)):
        target = survey.page(page.moved_to) if page.moved_to else page
        if target and target.is_current and not target.links:
            _widen(survey, target, sections.manual_among(target.url, listed), tell)


def _widen(survey: Survey, page: Page, folder: str, tell: Tell) -> None:
    is_wider = f"{folder}*" not in survey.settings.surface and folder != sections.own_folder(page.url)
    if is_wider and not sections.is_below(page.url, page.seed) and _take_in(survey, page, [folder]):
        tell(f"{page.url} is one page of a manual, so the survey reads all of {folder}")


def _take_in(survey: Survey, page: Page, addresses: list[str]) -> bool:
    """The last of them is a folder. False if they were taken in before, or cannot be."""
    settings = survey.settings
    with suppress(UsageError):  # as when their host needs an identity, and the seed's did not
        taken = [*settings.sections.get(page.seed, ()), *addresses]
        wider = settings.changed(sections=settings.sections | {page.seed: taken})
        if wider.sections != settings.sections and f"{addresses[-1]}*" in wider.surface:
            apply_settings(survey, wider)
            return True
    return False


def give_up_uses(survey: Survey, seed: str, refuses: Callable[[Policy], bool], tell: Tell) -> None:
    """For a seed whose site refuses one of the survey's needs.

    A survey that holds pages, or may not give that up, is only told what would narrow it.
    """
    survey.refresh()
    settings, host = survey.settings, urls.parts(seed).host
    needs = [need for need in _WORDS if need in settings.needs]
    choices = (
        each for count in (1, 2, 3) for each in combinations(needs, count) if set(settings.uses).difference(each)
    )
    least = next((each for each in choices if not refuses(survey.policy.under(settings.without(each)))), None)
    if least is None:
        return
    narrower, said = settings.without(least), f"{host} refuses {' and '.join(_WORDS[need] for need in least)}"
    holds_pages = any(origin.held for each in survey.hosts() for origin in each.origins.values())
    if not holds_pages and set(least).issubset(settings.may_give_up):
        with suppress(UsageError):  # a stack cannot stop publishing
            apply_settings(survey, narrower)
            tell(f"{said}, so this is now {described(narrower)}.")
            return
    options = f"--uses {','.join(narrower.uses)} " * (narrower.uses != settings.uses) + "--private" * (PUBLISH in least)
    again = (
        ""
        if survey.policy.site_refusal(survey.host(host), seed)
        else f"; surveyor refresh {shlex.quote(seed)}; surveyor crawl"
    )
    tell(f"{said}. {TO_NARROW}: surveyor crawl {options.strip()}{again}")


def apply_rules(survey: Survey, origin: str, tell: Tell) -> None:
    """Call when an origin's rules have been read, and before its pages are reviewed under them."""
    host = survey.host(urls.parts(f"{origin}/").host)
    settings = survey.settings
    starts = (*settings.seeds, *(url for taken in settings.sections.values() for url in taken))
    for url in (url for url in starts if url.startswith(f"{origin}/")):
        page = survey.page(url) if survey.policy.site_refusal(host, url) else None
        if page and is_first_answer(page) and not page.parked and _meet_rules(survey, host, url, tell):
            return


def _meet_rules(survey: Survey, host: Host, url: str, tell: Tell) -> bool:
    """False if the origin's rules refuse no use of this address."""
    refusal = survey.policy.site_refusal(host, url)
    if refuses_a_use := refusal is not None and refusal.outcome == Outcome.OPTED_OUT:
        give_up_uses(survey, url, lambda policy: policy.site_refusal(host, url) is not None, tell)
    return refuses_a_use


def described(settings: Settings) -> str:
    *first, last = settings.uses
    uses = f"{', '.join(first)} and {last}" if first else last
    return f"a {'public' if settings.publish else 'private'} survey, for {uses}"
