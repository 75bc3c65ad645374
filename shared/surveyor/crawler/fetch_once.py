"""Fetching one page because a person asked, as `verify` and `read` do. It waits its turn, and leaves no visit."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from surveyor.clock import MINUTE, rfc3339, span
from surveyor.crawler import politeness, redirects, robots_cache, schedule, site_files
from surveyor.crawler.activity import closure_words
from surveyor.crawler.fetcher import record_rules
from surveyor.crawler.links import resolved
from surveyor.crawler.politeness import MAX_LOSSES_HERE, Claim, Later, Wanted
from surveyor.crawler.responses import Verdict, judge
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Transaction
from surveyor.entries import Outcome
from surveyor.errors import SurveyorError
from surveyor.extract.result import format_read_by
from surveyor.extract.worker import extract
from surveyor.http import urls
from surveyor.http.formats import Format, is_set_up, named_format
from surveyor.http.messages import Request, Web
from surveyor.settings import Purpose

_PATIENCE_SECONDS = 3 * MINUTE
_SOURCES_TRIED = 3  # a set-up script, its settings and the specification


@dataclass(frozen=True)
class Retrieval:
    url: str  # after redirects
    verdict: Verdict
    detail: str | None = None  # for a refusal in robots.txt: its line, or why the origin is closed
    request: Request | None = None


class OneOffFetcher:
    """Shares the survey's leases and robots rules. With `obey=False` it keeps the pace, but no denial to crawlers."""

    def __init__(self, survey: Survey, web: Web, tell: Callable[[str], None], *, obey: bool = True) -> None:
        self._survey, self._web, self._tell, self._obey = survey, web, tell, obey
        self._formats: set[Format] = set()

    def retrieve(self, url: str, recipe: str | None = None) -> Retrieval:
        """Raises SurveyorError rather than wait more than a few minutes for a host.

        Whatever `formats` says, it takes the format that the address names, or that this recipe reads.
        """
        self._formats = {*self._survey.settings.formats, named_format(url) or Format.HTML, format_read_by(recipe)}
        hops, session = 0, None
        while (found := self._fetch(url, session)).verdict.outcome == Outcome.REDIRECT and found.request:
            target, obstacle, session = redirects.target_of(found.request, found.verdict, hops)
            if not session and (obstacle or target is None):
                return Retrieval(
                    url, Verdict(Outcome.REDIRECT, "too_many_redirects" if obstacle == "to_itself" else obstacle)
                )
            url, hops = target or url, hops + 1
        return found

    def read(self, url: str) -> Retrieval:
        """As `retrieve`, but for a page that needs scripts it gives the first text among the sources that it names."""
        first = self.retrieve(url)
        waiting, tried = self._sources(first, first.url), 0
        while waiting and tried < _SOURCES_TRIED:
            found, tried = self.retrieve(waiting.pop(0)), tried + 1
            if found.verdict.text or found.verdict.refusal:
                return found
            waiting += self._sources(found, first.url if is_set_up(found.url) else found.url)
        return first

    def _sources(self, found: Retrieval, viewer: str) -> list[str]:
        verdict, origin = found.verdict, urls.parts(found.url).origin
        named = [] if verdict.text else resolved(verdict.sources or (), viewer, verdict.base)
        return [url for url in named if urls.parts(url).origin == origin and not urls.secret_parameter(url)]

    def _fetch(self, url: str, session: str | None) -> Retrieval:
        survey, host = self._survey, urls.parts(url).host
        if not survey.settings.may_address(host):
            raise SurveyorError(f"reading {host} needs an identity of your own: give --contact URL_OR_EMAIL")
        survey.atomically(partial(politeness.correct_times, host))
        survey.atomically(partial(robots_cache.retry_unreached, host))
        while True:
            step = survey.atomically(partial(self._next_step, url, session))
            if isinstance(step, Retrieval):
                return step
            if isinstance(step, Later):
                self._wait(host, step)
            elif step and (found := self._request(step)):
                return found

    def _next_step(self, url: str, session: str | None, txn: Transaction) -> Retrieval | Claim | Later | None:
        """None when the rules have moved on with no request, so that another look is needed."""
        policy, now, name, host = txn.policy, txn.now, urls.parts(url).origin, txn.host_of(url)
        details = {"target": session, "formats": self._formats}
        if not self._obey:
            return politeness.wait(policy, host, now) or politeness.take(txn, host, url, Purpose.PERSON, **details)
        origin = host.origin(name)
        if now >= schedule.robots_fresh_until(origin, policy.limits):
            due = schedule.robots_at(origin, policy.limits)
            if now < due and origin.closed and not origin.chain:
                detail = f"{name} is closed until {rfc3339(due)}, because {closure_words(origin.closed)}"
                return Retrieval(url, Verdict(*robots_cache.closure_outcome(origin.closed)), detail)
            return Later(due) if now < due else robots_cache.begin(name, MAX_LOSSES_HERE, txn)
        if now >= schedule.open_until(origin, policy.settings):
            due = schedule.tdmrep_at(origin, policy.settings)
            return Later(due) if now < due else site_files.begin_tdmrep(name, MAX_LOSSES_HERE, txn)
        if refusal := policy.site_refusal(host, name + session if session else url):
            return Retrieval(url, Verdict(refusal.outcome, refusal.reason, refusal=refusal.reason), refusal.detail)
        if politeness.gap(policy, host) >= policy.limits.robots_ttl_seconds:
            raise SurveyorError(f"the Crawl-delay of {host.name} is longer than robots_ttl_hours")
        return politeness.wait(policy, host, now) or politeness.take_under_rules(
            txn, host, url, Purpose.PERSON, **details
        )

    def _request(self, claim: Claim) -> Retrieval | None:
        survey, response = self._survey, self._web.get(claim.request)
        if response and claim.wanted != Wanted.PAGE:
            record_rules(survey, claim, response, extract)
            return None
        survey.atomically(partial(politeness.give_back, claim, response))
        if response is None:
            return None
        verdict = judge(claim, response, survey.policy, extract, obey=self._obey)
        return Retrieval(claim.request.url, verdict, request=claim.request)

    def _wait(self, host: str, later: Later) -> None:
        seconds = later.at - self._survey.clock.now()
        if seconds > _PATIENCE_SECONDS:
            raise SurveyorError(f"{host} may not be asked again until {rfc3339(later.at)}")
        if seconds >= 1:
            self._tell(f"Waiting {span(seconds)} for the cooldown of {host}.")
        self._survey.clock.sleep(seconds)
