"""What a crawl shows on stderr: a line for each visit and, on a terminal, a live table of hosts beneath."""

import math
import shlex
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from surveyor.cli import output
from surveyor.cli.output import inert, note
from surveyor.cli.status import closure_advice, explanation_lines
from surveyor.clock import span
from surveyor.crawler import adapt, freshness
from surveyor.crawler.frontier import Frontier, outlook
from surveyor.crawler.models import HELD, WAITING, Host
from surveyor.crawler.politeness import Claim, Wanted
from surveyor.crawler.runner import Watcher
from surveyor.crawler.status import HostReport, explain, finishing_times, host_report, left_out_words, total_left_out
from surveyor.crawler.survey import Survey
from surveyor.entries import Visit
from surveyor.http import urls
from surveyor.http.messages import Response
from surveyor.settings import Purpose

if TYPE_CHECKING:
    from rich.console import RenderableType
    from rich.live import Live

_WORTH_SAYING_SECONDS = 5
_REDRAW_SECONDS = 0.25
_COUNT_SECONDS = 30  # between lines that say how far a run is, where there is no table
_HOSTS_SHOWN, _SEEDS_SHOWN = 12, 3


class Lines(Watcher):
    """`where` is the --data option that a suggested command needs."""

    def __init__(self, survey: Survey, where: str) -> None:
        super().__init__(self.show)
        self.survey, self._where = survey, where
        self._is_empty = not any(HELD in host.tally for host in survey.hosts())
        self._announced, self._counted_at = 0.0, survey.clock.now()

    def show(self, line: str) -> None:
        note(line)

    def visited(self, visit: Visit) -> None:
        super().visited(visit)
        self.show(output.visit_line(visit.as_dict()))
        if self._is_empty and visit.sha256 and "search" in self.survey.settings.uses:
            self._is_empty = False
            self.show(f"Search already works, in another terminal: surveyor search WORDS{self._where}")

    def read_file(self, claim: Claim, response: Response) -> None:
        host = self.survey.host(urls.parts(f"{claim.origin}/").host)
        origin, url, said = host.origin(claim.origin), claim.request.url, ""
        if claim.wanted == Wanted.ROBOTS:
            if origin.chain:
                return
            rules = output.count(len(self.survey.policy.rules(origin).directives), "line")
            url = f"{claim.origin}/robots.txt"
            said = f"closed: {closure_advice(origin.closed)}" if origin.closed else f"{rules} for us"
        elif claim.wanted == Wanted.SITEMAP and (report := host_report(self.survey, host)).sitemap:
            [seconds] = finishing_times(self.survey, [host])
            left = f"; {report.waiting:,} wait, about {span(seconds)} at this pace" if seconds and seconds > 1 else ""
            said = f"{output.count(report.sitemap.listed, 'page')} listed{left}"
        self.show(f"{claim.wanted:<15} {response.status or '-':>3}  {url}  {said}".rstrip())

    def left_behind(self, url: str, target: str) -> None:
        settings = self.survey.settings
        advice = "; add it as a seed to read it" if target not in settings.surface and url in settings.seed_set else ""
        self.show(f"{'':<21}it leads to {target}{advice}")

    def waiting(self, in_flight: int, until: float, host: str | None) -> None:
        now = self.survey.clock.now()
        seconds = until - now
        if now >= self._counted_at + _COUNT_SECONDS and seconds < _COUNT_SECONDS:
            self._counted_at = now
            self.show(_how_far(self.survey, list(self.survey.hosts())))
        if not in_flight and _WORTH_SAYING_SECONDS <= seconds < math.inf and until > self._announced + 1:
            self._announced = until
            self.show(_waiting_for(seconds, host))


class LiveTable(Lines):
    def __init__(self, survey: Survey, where: str, live: "Live") -> None:
        super().__init__(survey, where)
        self._live = live
        self._lines: list[str] = []
        self._drawn_at = 0.0

    def show(self, line: str) -> None:
        self._lines.append(inert(line))

    def waiting(self, in_flight: int, until: float, host: str | None) -> None:
        now = self.survey.clock.now()
        if now - self._drawn_at >= _REDRAW_SECONDS:
            self._drawn_at = now
            doing = f"Reading from {output.count(in_flight, 'host')}" if in_flight else _waiting_for(until - now, host)
            self._live.update(self._table(doing, now))
            self.flush()

    def flush(self) -> None:
        if self._lines:
            self._live.console.out("\n".join(self._lines), highlight=False)
            self._lines.clear()
        self._live.refresh()

    def _table(self, doing: str, now: float) -> "RenderableType":
        from rich.console import Group
        from rich.table import Column, Table
        from rich.text import Text

        hosts = sorted(self.survey.hosts(), key=lambda host: -host.ended_at)
        numbers = (Column(name, justify="right") for name in ("read", "waiting", "skipped"))
        table = Table("host", *numbers, "", box=None, header_style="dim", pad_edge=False)
        for host in sorted(hosts[:_HOSTS_SHOWN], key=lambda host: host.name):
            report = host_report(self.survey, host)
            counts = (f"{number:,}" for number in (report.read, report.waiting, sum(report.skipped.values())))
            table.add_row(Text(host.name), *counts, Text(_doing(host, report, now), style="dim"))
        footer = f"{_how_far(self.survey, hosts)} {doing}. Ctrl-C stops; the next run resumes."
        return Group("", table, Text(footer, style="bold"))


def _how_far(survey: Survey, hosts: list[Host]) -> str:
    read, waiting = (sum(host.tally.get(name, 0) for host in hosts) for name in (HELD, WAITING))
    seconds = max(filter(None, finishing_times(survey, hosts)), default=0)
    left = f", and {waiting:,} known to wait: about {span(seconds)} more" if waiting and seconds >= 1 else ""
    return f"{output.count(read, 'page')} read{left}."


def _waiting_for(seconds: float, host: str | None) -> str:
    if math.isinf(seconds):
        return "Waiting for pages to fall due"
    return f"Waiting {span(max(seconds, 0))} for " + (f"the cooldown of {host}" if host else "the next tick")


def _doing(host: Host, report: HostReport, now: float) -> str:
    if report.paused_until:
        return f"paused for {span(report.paused_until - now)}"
    if host.lease:
        return "reading"
    if all(origin.closed for origin in report.origins):
        return "closed"
    cooling = host.ended_at + report.gap_seconds - now
    return f"cooldown {span(cooling)}" if cooling > 0 and report.waiting else ""


@contextmanager
def watching(survey: Survey, where: str) -> Iterator[Lines]:
    if not sys.stderr.isatty():
        yield Lines(survey, where)
        return
    from rich.console import Console
    from rich.live import Live

    with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:
        table = LiveTable(survey, where, live)
        try:
            yield table
        finally:
            table.flush()


def opening(survey: Survey, purpose: Purpose) -> Iterator[str]:
    """Who is reading and how fast. Before the first request, also what, for which uses, and how long to expect."""
    settings, limits = survey.settings, survey.limits
    hosts, is_first = len(settings.surface.hosts), not any(host.ended_at for host in survey.hosts())
    if is_first:
        what = settings.seeds[0] + (f" and {len(settings.seeds) - 1:,} more" if len(settings.seeds) > 1 else "")
        reach = "the manual at" if settings.keep_to_sections else "from"
        yield f"Reading {reach} {what}, as {adapt.described(settings)}."
    by_budget = limits.tick_seconds * hosts / limits.pages_per_tick  # seconds between two pages of one host
    pace = f"{limits.cooldown_seconds:g} s between requests" + (
        ", more if the site is slow" if limits.delay_factor else ""
    )
    pace += f", {limits.pages_per_tick:,} pages every {limits.tick_seconds:g} s" if settings.has_budget else ""
    seconds = max(limits.cooldown_seconds, by_budget)
    expected = f" Expect about {span(100 * seconds)} for each 100 pages of a site." if is_first and seconds >= 1 else ""
    yield f"As {settings.identity.agent(purpose)}: {pace}.{expected}"
    if is_first and seconds >= _WORTH_SAYING_SECONDS:
        if by_budget > limits.cooldown_seconds:
            yield "A higher pages_per_tick would be quicker."
        yield "If the site is yours or allows it, --cooldown SECONDS is quicker. Ctrl-C stops; the next run resumes."


def already_read(survey: Survey, typed: Sequence[str]) -> Iterator[str]:
    """For typed pages that this run will not ask for. Each line ends in a command."""
    now = survey.clock.now()
    pages = freshness.pages_named(survey, typed[:_SEEDS_SHOWN], prefix=False) if typed else ()
    for page in pages:
        if page.ended_at and page.is_queued and (page.due_at or 0) > now:
            asked = f"{page.url} was requested at {output.when(page.ended_at, now)}"
            yield f"{asked}. To read it again now: surveyor refresh {shlex.quote(page.url)}"


def summary(survey: Survey, outcomes: Counter[str]) -> Iterator[str]:
    """What this run did, what is held, what waits until when, and what was left out."""
    now, hosts = survey.clock.now(), list(survey.hosts())
    reports = [host_report(survey, host) for host in hosts]
    done = ", ".join(f"{number:,} {outcome.replace('_', ' ')}" for outcome, number in outcomes.most_common())
    read = output.count(sum(report.read for report in reports), "page")
    yield f"This run: {done or 'no visits'}. The survey holds {read} from {output.count(len(hosts), 'host')}."
    times = [outlook(Frontier(survey.table, survey.policy, host, now), now).page_at for host in hosts]
    waiting = [(report, at) for report, at in zip(reports, times, strict=True) if report.waiting]
    for report, at in waiting[:_HOSTS_SHOWN]:
        yield f"{report.host}: {output.count(report.waiting, 'page')} waiting {_until(report, at, now)}."
    if len(waiting) > _HOSTS_SHOWN:
        yield f"Pages wait on {output.count(len(waiting) - _HOSTS_SHOWN, 'more host')}: see `surveyor status`."
    if not waiting and (first := min(times, default=math.inf)) < math.inf:
        yield f"Nothing new waits. The next retry or revisit is due at {output.when(max(first, now), now)}."
    for cause, number in total_left_out(reports).items():
        yield f"Left out: {output.count(number, 'linked page')} {left_out_words(cause)}."
    if not any(report.read for report in reports):
        yield from _why_nothing_is_held(survey, now)


def _why_nothing_is_held(survey: Survey, now: float) -> Iterator[str]:
    for seed in survey.settings.seeds[:_SEEDS_SHOWN]:
        yield ""
        yield from explanation_lines(explain(survey, seed), now)
    yield ""
    yield "`surveyor refresh` asks for pages again. robots.txt is read again only after robots_ttl_hours."


def _until(report: HostReport, page_at: float, now: float) -> str:
    for origin in report.origins:
        if origin.closed and origin.next_at is not None and (page_at > origin.next_at):
            return f"until {output.when(max(origin.next_at, now), now)}, because {closure_advice(origin.closed)}"
    if report.paused_until:
        return f"until {output.when(report.paused_until, now)}, because the host is paused"
    return "for the next run" if page_at <= now + report.gap_seconds else f"until {output.when(page_at, now)}"
