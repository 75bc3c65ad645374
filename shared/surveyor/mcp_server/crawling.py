"""The crawl behind `mcp --allow-crawl`, and the guards on what an agent may have it read.

An agent acts on text that strangers wrote. So all that it can give is an address, and the rest is the operator's.
"""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, Self

from surveyor import operate
from surveyor.clock import Clock, SystemClock, rfc3339
from surveyor.configure import Options
from surveyor.crawler import freshness
from surveyor.crawler.adapt import TO_NARROW
from surveyor.crawler.models import OUTBOX, WAITING
from surveyor.crawler.runner import Runner, Watcher
from surveyor.crawler.status import Explanation, explain
from surveyor.crawler.stored_settings import apply_settings
from surveyor.crawler.survey import Survey
from surveyor.demo.folder import holds_demo
from surveyor.entries import WITH_TEXT, Cause, Outcome, Visit
from surveyor.errors import SurveyorError, UsageError
from surveyor.http import urls
from surveyor.http.client import HttpClient
from surveyor.http.messages import MAX_REDIRECTS, Request, Response, Web
from surveyor.http.network import is_public
from surveyor.http.surface import Surface
from surveyor.local import LocalHome
from surveyor.mcp_server.interest import Interest
from surveyor.search.query import Query
from surveyor.search.scope import place_named
from surveyor.settings import IdentityMissing, Settings, Use, contact_identity, refuse_secret
from surveyor.store.folder import Folder, locked

_USES = (Use.SEARCH, Use.AI_INPUT)
_ADDED = "agent-sites"  # a file in the data folder: the seeds that agents added, one a line
_ADDING_SECONDS, _READING_SECONDS, _ENDING_SECONDS, _POLL_SECONDS = 4, 10, 5, 0.1
_STEERING_SHARE = 0.2  # of the crawl's time, at most
_ASKS_THE_OPERATOR = "Only whoever set up this server can change that"


@dataclass(frozen=True)
class Permission:
    """What the operator gave with `--allow-crawl`."""

    max_sites: int
    contact: str | None = None
    private_hosts: Sequence[str] = ()  # each HOST, or HOST:PORT


class Refreshed(NamedTuple):
    asked: int
    waiting: int
    notes: list[str]


class _Steering(Watcher):
    def __init__(self, survey: Survey, interest: Interest, tell: Callable[[str], None]) -> None:
        super().__init__(tell)
        self._survey, self._interest, self._next_at = survey, interest, 0.0

    def visited(self, visit: Visit) -> None:
        self._interest.note_read(visit.url)

    def waiting(self, in_flight: int, until: float, host: str | None) -> None:
        if (began := self._survey.clock.now()) >= self._next_at:
            self._interest.steer(self._survey)
            self._next_at = began + (self._survey.clock.now() - began) / _STEERING_SHARE


class _WatchedWeb:
    """Settings open a private host as a whole. Here it is open only on the ports that the operator named."""

    def __init__(self, web: Web, interest: Interest, is_named: Callable[[urls.Parts], bool]) -> None:
        self._web, self._interest, self._is_named = web, interest, is_named

    def get(self, request: Request) -> Response | None:
        if request.private_ok:
            request = replace(request, private_ok=self._is_named(urls.parts(request.url)))
        if (response := self._web.get(request)) and response.is_html:
            self._interest.note_html(request.url, response.body)
        return response


class Crawling:
    """Inside `with`, a thread runs the survey as `crawl --watch` would. Any thread may call the methods.

    All its state is in the data folder, so a later server goes on where this one stopped.
    """

    def __init__(self, data: Path, permission: Permission, clock: Clock | None = None) -> None:
        """Makes the folder if it is new. Raises UsageError if an agent could be given nothing from its survey."""
        self._data, self._permission, self._clock = data, permission, clock or SystemClock()
        self._named = {_place(each) for each in permission.private_hosts}
        self._interest, self._starting = Interest(), threading.Lock()
        self._thread: threading.Thread | None = None
        self._runner: Runner | None = None
        self._is_open = False
        self._told: list[str] = []  # by the crawl, and not yet passed on
        if permission.contact is not None:
            contact_identity(permission.contact)
        with self._survey(create=True) as survey:
            if (settings := self._settings(survey)) and Use.AI_INPUT not in settings.uses:
                raise UsageError(
                    f"the survey in {data} is not for ai-input. Give an agent a folder of its own with --data."
                )
        if settings:
            operate.start(data, Options(contact=permission.contact), self._told.append, clock=self._clock)

    def __enter__(self) -> Self:
        self._is_open = True
        self._keep_running()
        return self

    def __exit__(self, *error: object) -> None:
        """A request under way is given a moment to end and be recorded."""
        with self._starting:
            self._is_open = False
            if self._runner:
                self._runner.stop()
        if self._thread:
            self._thread.join(_ENDING_SECONDS)

    def add(self, typed: str) -> tuple[str, list[str]]:
        """Gives the seed, and what there is to say of it once it has answered or a few seconds have passed."""
        [url], notes = operate.typed_seeds(typed), list[str]()
        refuse_secret(url)
        with locked(self._data / "agent.lock"), self._survey() as survey:
            settings, page = self._settings(survey), survey.page(url)
            if settings and page and not (page.left_out or page.parked):
                notes.append(f"{url} is in the survey already. `refresh` reads it again.")
            else:
                self._plant(url, survey, notes)
        self._interest.ask_for(url, self._clock.now())
        self._wait(_ADDING_SECONDS, lambda survey: not _is_coming(_final(survey, url)))
        return url, notes

    def _plant(self, url: str, survey: Survey, notes: list[str]) -> None:
        settings, parts, permission = self._settings(survey), urls.parts(url), self._permission
        added = self._added(settings)
        is_private = _is_private(parts, settings) or any(host == parts.host for host, _ in self._named)
        if is_private and not self._is_named(parts, settings):
            raise UsageError(
                f"{parts.host}{parts.port} is a private address. {_ASKS_THE_OPERATOR}, with --private-host."
            )
        if settings and (refusal := _operators_refusal(survey, url)):
            raise UsageError(f"{url} may not be read: {refusal}. {_ASKS_THE_OPERATOR}.")
        if url not in added and len(added) >= permission.max_sites:
            raise UsageError(
                f"agents may add {permission.max_sites} sites here. {_ASKS_THE_OPERATOR}, with --max-sites."
            )
        # First, so that dying between the two cannot lose count. A line whose seed is not there counts for nothing.
        if not (settings and url in settings.seed_set):
            Folder(self._data, self._data).put(_ADDED, "\n".join([*added, url]).encode())
        options = Options([url], contact=permission.contact, uses=None if settings else _USES, private=not settings)
        try:
            started = operate.start(self._data, options, notes.append, clock=self._clock).survey
        except IdentityMissing:
            raise UsageError(
                f"sites are owed a way to reach whoever reads them, and this server has none. "
                f"{_ASKS_THE_OPERATOR}, with --contact."
            ) from None
        if self._is_flagged(parts) and parts.host not in started.settings.may_be_private:
            apply_settings(
                started, started.settings.changed(private_hosts=[*started.settings.private_hosts, parts.host])
            )

    def _is_flagged(self, parts: urls.Parts) -> bool:
        return not self._named.isdisjoint({(parts.host, ""), (parts.host, _port(parts))})

    def _is_named(self, parts: urls.Parts, settings: Settings | None) -> bool:
        """Whether the operator named this host and port: to this server, to an earlier one, or in the settings."""
        if self._is_flagged(parts) or settings is None:
            return self._is_flagged(parts)
        added = self._added(settings)
        own = (url for seed in settings.seeds if seed not in added for url in (seed, *settings.sections.get(seed, ())))
        ports = {_port(each) for each in map(urls.parts, own) if each.host == parts.host}
        ports |= {":80", ":443"} if parts.host in settings.hosts else set()
        agents = {_port(each) for each in map(urls.parts, added) if each.host == parts.host}
        if parts.host in settings.private_hosts and (ports or not agents):  # the operator put it there
            return True
        # A name may also have been added while it passed for public, so only its sole port was surely named.
        were_named = len(agents) == 1 or _is_private(parts, None)
        return _port(parts) in (ports | agents if were_named else ports)

    def _added(self, settings: Settings | None) -> list[str]:
        file = self._data / _ADDED
        lines = file.read_text().split() if file.is_file() else []
        return [url for url in lines if settings and url in settings.seed_set]

    def refresh(self, typed: str | None, *, prefix: bool) -> Refreshed:
        """Waits a little for the pages to be read."""
        notes: list[str] = []
        with self._survey() as survey:
            if self._settings(survey) is None:
                raise UsageError("there is nothing to refresh yet. `add_site` adds a manual.")
            addresses = operate.typed_seeds([typed] if typed else [])
            if addresses and next(freshness.pages_named(survey, addresses, prefix=prefix), None) is None:
                raise UsageError(f"{addresses[0]} is not in the survey. `add_site` adds it.")
            asked = operate.ask_for(survey, addresses, notes.append, prefix=prefix)
        self._wait(_READING_SECONDS, lambda survey: not _asked(survey))
        with self._survey() as survey:
            failed = [_trouble(explain(survey, url)) for url in addresses if not prefix]
            return Refreshed(asked, _asked(survey), [*notes, *filter(None, failed)])

    def publish(self) -> None:
        """So that an answer has every page that was read up to now."""
        home = LocalHome(self._data, clock=self._clock)
        with closing(home.folder.table):
            if home.folder.table.query(OUTBOX, limit=1):
                home.publish()

    def look_for(self, query: Query) -> None:
        self._interest.look_for(query, self._clock.now())

    def wait_for(self, typed: str) -> str:
        """Have a page read next, if the crawl may yet bring it. Raises SurveyorError if it takes too long.

        Gives the address to show, which is that of the page's source if it needs scripts.
        """
        url = urls.required(typed)

        def is_over(survey: Survey) -> bool:
            found = _final(survey, url)
            if found.state == "unknown":  # a page that waits may link to it
                return not survey.host(urls.parts(url).host).tally.get(WAITING)
            if found.state == "waiting":
                self._interest.ask_for(found.url, self._clock.now())
            return found.state != "waiting"

        with self._survey() as survey:
            if self._settings(survey) is None:
                return typed
            if not (over := is_over(survey)):
                self._interest.ask_for(url, self._clock.now())
                over = self._wait(_READING_SECONDS, is_over)
                survey.refresh()
            found = _final(survey, url)
        if over:
            return found.url + "".join(typed.strip().partition("#")[1:]) if found.state == "read" else typed
        if found.state == "unknown":
            raise SurveyorError(
                f"no page that was read so far links to {url}. Ask again later, or give it to `add_site`."
            )
        raise SurveyorError(_trouble(found) or f"{url} is read next. Ask again in a few seconds.")

    def notes(self) -> list[str]:
        """What the crawl has found out since the last call, and why any site that an agent added gives nothing."""
        self._keep_running()
        # An agent with a shell would run the command, which cannot be undone and may leave it no text at all.
        told = [self._told.pop(0).partition(f" {TO_NARROW}")[0] for _ in range(len(self._told))]
        with self._survey() as survey:
            troubles = [_trouble(_final(survey, url)) for url in self._added(self._settings(survey))]
        return [*told, *filter(None, troubles)]

    def _wait(self, seconds: float, is_over: Callable[[Survey], bool]) -> bool:
        """Has the crawl start on what was just asked of it, and says whether that is over in time."""
        until = self._clock.now() + seconds
        self._keep_running()
        if self._runner:
            self._runner.wake()
        with self._survey() as survey:
            while not (over := is_over(survey)) and self._clock.now() < until:
                self._clock.sleep(_POLL_SECONDS)
                survey.refresh()
        self.publish()
        return over

    @contextmanager
    def _survey(self, *, create: bool = False) -> Iterator[Survey]:
        """A connection serves one thread, and each call may come on another."""
        home = LocalHome(self._data, create=create, clock=self._clock)
        with closing(home.folder.table):
            yield home.survey

    def _settings(self, survey: Survey) -> Settings | None:
        """None until there is a survey. The demo's is none, since the first real one takes its place."""
        return survey.settings if survey.stored_settings and not holds_demo(self._data) else None

    def _keep_running(self) -> None:
        with self._starting:
            if self._is_open and not (self._thread and self._thread.is_alive()):
                with self._survey() as survey:
                    if self._settings(survey):
                        self._thread = threading.Thread(target=self._run, name="crawl", daemon=True)
                        self._thread.start()

    def _run(self) -> None:
        try:
            home = operate.resume(self._data, self._clock)
            with closing(HttpClient(self._clock)) as client:
                web = _WatchedWeb(client, self._interest, lambda parts: self._is_named(parts, home.survey.settings))
                watcher = _Steering(home.survey, self._interest, self._told.append)
                runner = Runner(home.survey, web, home.publish, watcher, while_waiting=home.index_for_search)
                with self._starting:
                    self._runner = runner
                    if not self._is_open:
                        return
                runner.run(watch=True)
        except SurveyorError as error:
            self._told.append(f"The crawl stopped, and is tried again at the next call: {error}")


def _place(typed: str) -> tuple[str, str]:
    """The host that `--private-host` names, and its port if that was written."""
    if (place := place_named(typed)) is None or not place.host:
        raise UsageError(f"--private-host takes HOST or HOST:PORT, not {typed[:200]!r}")
    return place.host, f":{place.port}" if place.port else ""


def _port(parts: urls.Parts) -> str:
    return parts.port or (":443" if parts.origin.startswith("https:") else ":80")


def _is_private(parts: urls.Parts, settings: Settings | None) -> bool:
    """Whether a seed there could open up a private address. Any other name is judged when it is looked up."""
    if address := urls.address_literal(parts.host):
        return not is_public(str(address))
    return parts.host == "localhost" or (settings is not None and parts.host in settings.private_hosts)


def _operators_refusal(survey: Survey, url: str) -> str | None:
    """A seed needs no `include` glob, so an agent's could otherwise reach round them."""
    settings, host = survey.settings, survey.host(urls.parts(url).host)
    if survey.policy.bans(host).covers(url):
        return "the operator withdrew it"
    other_seed = urls.parts(url).origin + "/?"  # puts the origin on the surface, and exempts no page
    objection = Surface([other_seed], [], settings.include, settings.exclude).objection(url)
    return objection and objection.detail


def _final(survey: Survey, url: str) -> Explanation:
    """Of the page, or of where it leads if it redirects or needs scripts."""
    found = explain(survey, url)
    for _ in range(MAX_REDIRECTS):
        if found.leads_to and survey.page(found.leads_to):
            found = explain(survey, found.leads_to)
        elif found.reason == "needs_scripts" and (page := survey.page(found.url)):
            sources = filter(None, map(survey.page, page.links[:MAX_REDIRECTS]))
            hopeful = (each for each in sources if each.is_current or each.reason in (None, "needs_scripts"))
            found = explain(survey, max(hopeful, key=lambda each: each.is_current, default=page).url)
    return found


def _is_coming(found: Explanation) -> bool:
    return found.state == "waiting" and not found.held_up


def _asked(survey: Survey) -> int:
    return sum(host.asked for host in survey.hosts())


def _trouble(found: Explanation) -> str | None:
    """Why a page has no text, unless that is only because its turn has not come."""
    if found.closed and Cause.parse(found.closed).outcome == Outcome.PRIVATE_ADDRESS:
        return f"{found.url} or its robots.txt leads to a private address. {_ASKS_THE_OPERATOR}, with --private-host."
    if found.held_up:
        return f"{found.url} cannot be read before {rfc3339(found.not_before or 0)}: {found.held_up}"
    if found.state == "left_out":
        return f"{found.url} is not read: {found.because}"
    if found.outcome is None or found.outcome in WITH_TEXT:
        return None
    if found.leads_to:
        return f"{found.url} leads to {found.leads_to}, which is outside the survey. `add_site` can add that."
    return f"{found.url} gave no text: {Cause(found.outcome, found.reason)}"
