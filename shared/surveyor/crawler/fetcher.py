"""The fetcher: from a job to a leased request, and from its response to a recorded visit.

A page is recorded by these writes, in this order. The process may die after any of them.

1. Take the host's lease. After a death, the page is requested again once the lease has run out.
2. Count the page as a holder of its text and metadata. A withdrawal can now find them.
3. Put those two files in the public store. So no file is ever public without a holder.
4. Commit the visit to the outbox, release the lease and add the links. So no visit names a missing file.
5. Add any links that did not fit in that commit, from a note left by it. After a death, the planner does this.
"""

from collections.abc import Callable
from dataclasses import replace
from enum import Enum, auto
from functools import partial
from typing import NamedTuple, TypeVar

from surveyor.crawler import (
    adapt,
    enqueue,
    frontier,
    other_formats,
    outages,
    parking,
    politeness,
    redirects,
    review,
    robots_cache,
    schedule,
    site_files,
    visits,
    withdrawal,
)
from surveyor.crawler.frontier import Frontier, Scope
from surveyor.crawler.links import LinkChooser, Links
from surveyor.crawler.models import Host, Job, Page, PendingLinks, Text, file_key, text_row
from surveyor.crawler.policy import Policy
from surveyor.crawler.politeness import Claim, Later, Wanted
from surveyor.crawler.responses import Verdict, judge
from surveyor.crawler.robots_cache import Extract
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import Rows, Transaction
from surveyor.entries import Outcome, digest
from surveyor.errors import StoreError
from surveyor.extract import worker
from surveyor.http import urls
from surveyor.http.messages import TEMPORARY_STATUSES, Response
from surveyor.settings import Purpose
from surveyor.store.layout import meta_key, text_key

T = TypeVar("T")

_RETRY_PAUSES = (0.2, 1.0, 2.0)
_TIDY_SECONDS = 5  # for follow-up work after a response. The planner finishes what is left
_STORE_SECONDS = 5  # left on the lease for putting files, since a withdrawal waits only for a live lease
_SITEMAPS_BEFORE_PAGES = 3  # further ones wait until no page is ready


class _FileFirst(NamedTuple):
    """One of this origin's files has to be read before a page is."""

    wanted: Wanted
    origin: str


class _Outdated(NamedTuple):
    """No page is ready, but these are in the way and have to be checked against new rules."""

    urls: list[str]


class _Hold(Enum):
    HELD = auto()
    BEING_DELETED = auto()  # the publisher is halfway through deleting one of these very files
    LEASE_LOST = auto()  # and with it the right to store or commit anything


_BEGIN = {
    Wanted.ROBOTS: robots_cache.begin,
    Wanted.TDMREP: site_files.begin_tdmrep,
    Wanted.SITEMAP: site_files.begin_sitemap,
}


class Fetcher:
    """Call `begin`, make the claim's request, then call `finish`. Other jobs may begin and finish between the two."""

    def __init__(
        self,
        survey: Survey,
        purpose: Purpose = Purpose.CRAWL,
        max_losses: int = politeness.MAX_LOSSES,
        extract: Extract = worker.extract,
        tell: adapt.Tell = lambda line: None,
    ) -> None:
        self._survey, self._policy = survey, survey.policy
        self._purpose, self._max_losses, self._extract = purpose, max_losses, extract
        self._chooser, self._tell = LinkChooser(survey), tell
        self.scope = Scope()

    @staticmethod
    def outlasts(job: Job, claim: Claim) -> bool:
        """Whether the job has more to do once this claim is finished."""
        return claim.wanted != Wanted.PAGE or job.tick is None

    # From a job to a request

    def begin(self, job: Job) -> Claim | Later | None:
        """Never waits. None when the job has nothing left to do."""
        survey = self._survey
        survey.refresh()
        step = survey.atomically(partial(self._claim_page, job))
        if isinstance(step, _FileFirst):
            step = self._claim_file(step)
        elif isinstance(step, _Outdated):
            updated = [survey.atomically(partial(parking.update, url)) for url in step.urls]
            step = Later(survey.clock.now() + (0 if any(updated) else 1))
        return None if isinstance(step, Later) and step.at >= job.expires else step

    def _claim_page(self, job: Job, txn: Transaction) -> Claim | Later | _FileFirst | _Outdated | None:
        """Write 1."""
        policy, now, host = self._policy, txn.now, txn.host(job.host)
        if _is_void(job, host, now) or (job.tick is None and policy.settings.has_budget):
            return None
        if stale := frontier.stale_origins(policy, host, now):
            robots_due = now >= schedule.robots_at(host.origins[stale[0]], policy.limits)
            return _FileFirst(Wanted.ROBOTS if robots_due else Wanted.TDMREP, stale[0])
        if job.reads_pages and (later := politeness.wait(policy, host, now)):
            return later
        origins = frontier.open_origins(policy, host, now)
        queues = Frontier(self._survey.table, policy, host, now, scope=self.scope)
        sitemaps = frontier.origins_with_sitemaps_due(policy, host, origins, now)
        sitemap = next(filter(queues.is_sitemaps_turn, sitemaps), None)
        pages_first = job.reads_pages and (sitemap is None or host.asked or _has_many_sitemaps(host, sitemap))
        if pages_first and (page := _choose(job, txn, queues, origins)):
            return self._take(job, txn, host, page)
        if sitemap:
            return _FileFirst(Wanted.SITEMAP, sitemap)
        return _Outdated(queues.outdated) if queues.outdated else _rules_in_prospect(policy, host, now)

    def _take(self, job: Job, txn: Transaction, host: Host, page: Page) -> Claim | Later:
        """This writes the host's row, so it fails if a visit, rule or withdrawal has landed since that was read."""
        if politeness.losses(host, page.url) >= self._max_losses:
            _give_up(txn, host, page.url)
            return Later(txn.now)
        if job.tick is not None and job.slot is not None:
            host.tick, host.spent = job.tick, [*(host.spent if host.tick == job.tick else ()), job.slot]
        host.revisit_next = page.due_at is None
        intact = page.is_current and self._files_are_intact(page)
        conditional = intact and page.basis == visits.basis(self._policy, host, page)
        validators = {"etag": page.etag, "last_modified": page.last_modified} if conditional else {}
        claim = politeness.take_under_rules(
            txn, host, page.url, self._purpose, target=page.session_target, **validators
        )
        return (
            replace(claim, files_intact=True, known_html=page.html_digest if conditional else None) if intact else claim
        )

    def _files_are_intact(self, page: Page) -> bool:
        """If one is lost or damaged, the page is read in full and its files are put again."""
        files = ((text_key, page.sha256), (meta_key, page.meta_sha256))
        return all(digest(self._survey.files.get(key(sha256)) or b"") == sha256 for key, sha256 in files if sha256)

    def _claim_file(self, step: _FileFirst) -> Claim | Later:
        survey = self._survey
        if claim := survey.atomically(partial(_BEGIN[step.wanted], step.origin, self._max_losses)):
            return replace(claim, is_public=True) if isinstance(claim, Claim) else claim
        self._apply_rules(step.origin)  # they moved on with no request, so the job is worth another look
        return Later(survey.clock.now())

    # From a response to a record

    def judge(self, claim: Claim, response: Response | None) -> Verdict | None:
        """The costly part of `finish`. It uses no store, so any thread may do it beforehand."""
        if response is None or claim.wanted != Wanted.PAGE:
            return None
        return judge(claim, response, self._policy, self._extract)

    def finish(self, claim: Claim, response: Response | None, verdict: Verdict | None = None) -> Links:
        """Record the response, or that the request was never sent, and release the lease."""
        verdict = verdict or self.judge(claim, response)
        # A response cost the site a request, and may ask us to pause, so try hard not to lose it.
        for pause in _RETRY_PAUSES:
            try:
                return self._finish(claim, response, verdict)
            except StoreError:
                self._survey.clock.sleep(pause)
        return self._finish(claim, response, verdict)

    def _finish(self, claim: Claim, response: Response | None, verdict: Verdict | None) -> Links:
        """Safe to repeat."""
        survey = self._survey
        if response is None:
            survey.atomically(partial(politeness.give_back, claim, None))
        elif verdict:
            return self._record_page(claim, response, verdict)
        elif claim.wanted == Wanted.SITEMAP:
            found, host = site_files.read_sitemap(self._policy, claim, response), survey.host(claim.host)
            adapt.find_sections_in_sitemap(survey, host, list(found.pages), self._tell)
            found = site_files.on_surface(self._policy, host, claim.origin, found)
            self._settle(survey.atomically(partial(site_files.finish_sitemap, claim, response, found)))
        else:
            record_rules(survey, claim, response, self._extract)
            self._apply_rules(claim.origin)
        return Links()

    def _apply_rules(self, origin: str) -> None:
        survey, until = self._survey, self._survey.clock.now() + _TIDY_SECONDS
        robots_cache.record_closure(survey, origin)
        adapt.apply_rules(survey, origin, self._tell)
        if review.is_due(self._policy, host := survey.host(urls.parts(f"{origin}/").host)):
            review.review_host(survey, host.name, until)
            withdrawal.settle_moves(survey, until)

    def _settle(self, notes: list[PendingLinks]) -> None:
        """Write 5."""
        until = self._survey.clock.now() + _TIDY_SECONDS
        for note in notes:
            if self._survey.clock.now() < until:
                enqueue.settle(self._survey, note)

    def _record_page(self, claim: Claim, response: Response, verdict: Verdict) -> Links:
        survey, url = self._survey, claim.request.url
        rows: Rows = {}
        page, host = self._continuing(rows, lambda txn: (txn.page(url), txn.host(claim.host)))
        if page is None:
            raise LookupError(f"{url} was requested, but is not in the frontier")
        has_moved = page.depth == 0 and verdict.outcome == Outcome.REDIRECT and survey.settings.keep_to_sections
        if adapt.is_first_answer(page) or has_moved:
            verdict = self._adapt(claim, response, page, verdict)
        elif behind := other_formats.seed_behind(survey, page, verdict):
            adapt.find_section(survey, *behind, self._tell)
        rewritten, shared = self._compare_short_text(page, verdict)
        files = _files_of(verdict)
        to_put = {name: data for name, data in files.items() if not (claim.files_intact and name in page.latest_files)}
        hold = self._store(claim, to_put, rows) if to_put else _Hold.HELD
        if hold == _Hold.BEING_DELETED:
            verdict = Verdict(Outcome.NO_TEXT, "text_being_deleted")
        verdict, links = self._links_of(claim, page, host, verdict)
        surprise = outages.judge(host, page, response, verdict, rewritten=rewritten, shared=shared)
        # Write 4.
        committed = self._continuing(
            rows, partial(visits.commit, claim, visits.Answer(response, verdict, links, surprise))
        )
        if committed is None:
            if hold == _Hold.HELD:
                survey.atomically(partial(_disown, list(to_put)))
            return Links()
        self._chooser.learn(page, links)
        self._settle(committed)
        if verdict.refusal or links.moved_to:
            withdrawal.settle_moves(survey, survey.clock.now() + _TIDY_SECONDS)
        return links

    def _continuing(self, rows: Rows, step: Callable[[Transaction], T]) -> T:
        """The steps of one page read its row and its host's once. Under the lease, others seldom change them."""

        def continued(txn: Transaction) -> T:
            txn.take_over(rows)
            return step(txn)

        return self._survey.atomically(continued)

    def _adapt(self, claim: Claim, response: Response, page: Page, verdict: Verdict) -> Verdict:
        def under(policy: Policy) -> Verdict:
            return judge(claim, response, policy, self._extract)

        if verdict.outcome == Outcome.OPTED_OUT:
            adapt.give_up_uses(self._survey, page.url, lambda policy: bool(under(policy).refusal), self._tell)
            verdict = under(self._policy)  # another seed may have narrowed the survey too
        adapt.find_section(self._survey, page, verdict, self._tell, for_now=response.status in TEMPORARY_STATUSES)
        return verdict

    def _compare_short_text(self, page: Page, verdict: Verdict) -> tuple[bool, bool]:
        """Whether it is wholly different from the page's last text, and whether a new page shares it with another."""
        if not (verdict.text and verdict.sha256 and outages.is_short(verdict)) or verdict.sha256 == page.sha256:
            return False, False
        if page.sha256:
            old = self._survey.files.get(text_key(page.sha256)) or b""
            return outages.is_wholly_different(old, verdict.text), False
        return False, verdict.sha256 not in page.noted and self._survey.table.get(text_row(verdict.sha256)) is not None

    def _store(self, claim: Claim, files: dict[str, bytes], rows: Rows) -> _Hold:
        """Writes 2 and 3."""
        survey, pauses = self._survey, iter(_RETRY_PAUSES)
        while (hold := self._continuing(rows, partial(_hold, claim, list(files)))) == _Hold.BEING_DELETED:
            if (pause := next(pauses, None)) is None:
                break
            survey.clock.sleep(pause)
            rows.clear()
        if hold == _Hold.HELD:
            for name, data in files.items():
                survey.files.put(file_key(name), data)
        return hold

    def _links_of(self, claim: Claim, page: Page, host: Host, verdict: Verdict) -> tuple[Verdict, Links]:
        if verdict.hrefs is None:
            return verdict, Links()
        if verdict.outcome != Outcome.REDIRECT:
            return verdict, self._chooser.choose(page, verdict, host)
        target, obstacle, session = redirects.target_of(claim.request, verdict, page.redirects)
        if session and self._policy.site_refusal(host, urls.parts(page.url).origin + session):
            obstacle, session = "to_itself", None
        links = Links([], moved_to=target, session_target=session)
        if target and not obstacle:
            links, obstacle = redirects.follow(self._policy, page, target, self._survey.host(urls.parts(target).host))
        return replace(verdict, reason=obstacle or verdict.reason), links


def record_rules(survey: Survey, claim: Claim, response: Response, extract: Extract) -> None:
    """Record the response to a request for robots.txt or tdmrep.json."""
    if claim.wanted == Wanted.TDMREP:
        survey.atomically(partial(site_files.finish_tdmrep, claim, response))
    else:
        answer = robots_cache.interpret(claim.request.url, response, extract)
        survey.atomically(partial(robots_cache.finish, claim, response, answer))


def _is_void(job: Job, host: Host, now: float) -> bool:
    """Whether the job has expired, was planned under a wrong clock, or has already had its request."""
    if now >= job.expires or schedule.is_in_future(job.tick, now):
        return True
    if job.tick is None or job.slot is None:
        return False
    return job.tick < host.tick or (job.tick == host.tick and job.slot in host.spent)


def _has_many_sitemaps(host: Host, origin: str) -> bool:
    state = host.origins[origin].sitemaps
    return state is not None and not state.ended and state.requests >= _SITEMAPS_BEFORE_PAGES


def _choose(job: Job, txn: Transaction, queues: Frontier, origins: list[str]) -> Page | None:
    proposed = txn.page(job.url) if job.url and urls.parts(job.url).origin in origins else None
    return (
        proposed
        if proposed and not queues.host.asked and queues.is_ready(proposed)
        else next(iter(queues.ready(origins, 1)), None)
    )


def _rules_in_prospect(policy: Policy, host: Host, now: float) -> Later | None:
    """When rules that are being read elsewhere, or have only just run out, can be followed up."""
    settings = policy.settings
    waiting = [o for o in host.origins.values() if o.pages and not o.closed and now >= schedule.open_until(o, settings)]
    times = [at for origin in waiting if (at := schedule.rules_at(origin, settings, now)) > now]
    return Later(min(times)) if times else None


def _give_up(txn: Transaction, host: Host, url: str) -> None:
    """Fetching this page has killed several fetchers, so record a failure and move on."""
    politeness.release(txn, host, None)
    if page := txn.page(url):
        txn.record(page, Outcome.NETWORK_ERROR, "result_lost", txn.now)


def _files_of(verdict: Verdict) -> dict[str, bytes]:
    """By their names in `Holdings`."""
    files = {verdict.sha256: verdict.text} if verdict.sha256 and verdict.text else {}
    return files | ({meta_key(digest(verdict.metadata)): verdict.metadata} if verdict.metadata else {})


def _hold(claim: Claim, names: list[str], txn: Transaction) -> _Hold:
    """Write 2."""
    host, page = politeness.holder(txn, claim), txn.page(claim.request.url)
    if host is None or host.lease is None or page is None:
        return _Hold.LEASE_LOST
    rows = {name: txn.load(Text, text_row(name)) for name in names if name not in page.noted + page.texts}
    if any(row and not row.holders for row in rows.values()):
        return _Hold.BEING_DELETED
    for name in rows:
        txn.hold(name)
        page.noted.append(name)
        txn.put(page)
    if txn.now + _STORE_SECONDS > host.lease.until:
        host.lease.until = txn.now + _STORE_SECONDS
        txn.put(host)
    return _Hold.HELD


def _disown(names: list[str], txn: Transaction) -> None:
    """We outstayed the lease, so our puts may have followed a withdrawal. A file that nobody holds has to go."""
    for name in names:
        row = txn.load(Text, text_row(name)) or Text(name, 0)
        if not row.holders:
            row.strays += 1
            txn.put(row)
