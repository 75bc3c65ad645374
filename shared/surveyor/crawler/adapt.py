"""What a survey learns from its seeds' first answers: where the manual is, and which uses the site permits.

Both are changes of settings, so the ledger records them. They are made before the answer is recorded, which then has
its links followed like any other.
"""

from collections.abc import Callable
from contextlib import suppress
from itertools import combinations

from surveyor.crawler import enqueue, links, redirects
from surveyor.crawler.models import Discovery, Page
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

_WORDS = {Use.AI_TRAIN.value: "training", PUBLISH: "republishing"}


def is_first_answer(page: Page) -> bool:
    """Whether the page is a seed, or where one redirects to, and has never given a text."""
    return page.depth == 0 and not page.edition


def find_section(survey: Survey, page: Page, verdict: Verdict, tell: Tell) -> None:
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
        may_follow = settings.site_files and is_new and redirects.is_same_site(page.url, target)
        if may_follow and _take_in(survey, page, [target, sections.own_folder(target)]):
            tell(f"{page.url} leads to {target}, so the survey starts from there.")
    elif settings.keep_to_sections and (found or verdict.text) and not sections.is_below(page.url, page.seed):
        relative = links.resolved((href for href in verdict.hrefs if href.startswith("../")), page.url, verdict.base)
        folder = sections.manual_around(page.url, found, relative)
        is_wider = f"{folder}*" not in settings.surface and folder != sections.own_folder(page.url)
        needs_front = sections.unlinked_front(page.url, folder, found)
        if (is_wider or needs_front) and _take_in(survey, page, [folder]) and is_wider:
            tell(f"{page.url} is one page of a manual, so the survey reads all of {folder}")
        if needs_front and folder in survey.settings.sections.get(page.seed, ()):
            enqueue.add_pages(survey, [Discovery(folder, 1, page.seed, survey.clock.now())])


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


def give_up_uses(survey: Survey, seed: str, refuses: Callable[[Policy], bool], tell: Tell) -> bool:
    """For a seed whose site refuses one of the survey's needs. Says whether it does so no longer.

    A survey that holds pages, or whose operator chose its uses, is only told what would narrow it.
    """
    survey.refresh()
    settings, host = survey.settings, urls.parts(seed).host
    needs = [need for need in _WORDS if need in settings.needs and [need] != settings.uses]
    choices = (chosen for count in (1, 2) for chosen in combinations(needs, count))
    least = next((each for each in choices if not refuses(survey.policy.under(settings.without(each)))), None)
    if least is None:
        return False
    narrower, said = settings.without(least), f"{host} refuses {' and '.join(_WORDS[need] for need in least)}"
    holds_pages = any(origin.held for each in survey.hosts() for origin in each.origins.values())
    if not holds_pages and set(least).issubset(settings.may_give_up):
        with suppress(UsageError):  # a stack cannot stop publishing
            apply_settings(survey, narrower)
            tell(f"{said}, so this is now {described(narrower)}.")
            return True
    options = f"--uses {','.join(narrower.uses)} " * (narrower.uses != settings.uses) + "--private" * (PUBLISH in least)
    tell(f"{said}. To narrow the whole survey and read it: surveyor crawl {options.strip()}; surveyor refresh {seed}")
    return False


def apply_rules(survey: Survey, origin: str, tell: Tell) -> None:
    """Call when an origin's rules have been read, and before its pages are reviewed under them."""
    host = survey.host(urls.parts(f"{origin}/").host)
    settings = survey.settings
    starts = (*settings.seeds, *(url for taken in settings.sections.values() for url in taken))
    for url in (url for url in starts if url.startswith(f"{origin}/")):
        refusal = survey.policy.site_refusal(host, url)
        page = survey.page(url) if refusal and refusal.outcome == Outcome.OPTED_OUT else None
        if page and is_first_answer(page) and not page.parked:
            give_up_uses(survey, url, lambda policy: policy.site_refusal(host, url) is not None, tell)  # noqa: B023
            return


def described(settings: Settings) -> str:
    *first, last = settings.uses
    uses = f"{', '.join(first)} and {last}" if first else last
    return f"a {'public' if settings.publish else 'private'} survey, for {uses}"
