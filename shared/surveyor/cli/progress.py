"""What a crawl shows on stderr: a line for each visit and, on a terminal, a live table of hosts beneath."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from surveyor.cli import output
from surveyor.cli.output import inert, note
from surveyor.cli.status import closure_advice, explanation_lines
from surveyor.clock import span
from surveyor.crawler.frontier import Frontier, outlook
from surveyor.crawler.models import HELD, Host
from surveyor.crawler.politeness import Claim, Wanted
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
_HOSTS_SHOWN, _SEEDS_SHOWN = 12, 3


class Lines:
    """`move_seed` is offered each redirect that leaves the surface, and says whether it took the target in."""

    def __init__(self, survey: Survey, move_seed: Callable[[str, str], bool]) -> None:
        self.survey, self._move_seed = survey, move_seed
        self.outcomes: Counter[str] = Counter()
        self._announced = 0.0

    def show(self, line: str) -> None:
        note(line)

    def visited(self, visit: Visit) -> None:
        self.outcomes[visit.outcome] += 1
        self.show(output.visit_line(visit.as_dict()))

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
        settings, advice = self.survey.settings, ""
        if target not in settings.surface and self._move_seed(url, target):
            advice = ", so the survey starts from there"
        elif target not in settings.surface and url in settings.seed_set:
            advice = "; add it as a seed to read it"
        self.show(f"{'':<21}it leads to {target}{advice}")

    def waiting(self, in_flight: int, until: float, host: str | None) -> None:
        seconds = until - self.survey.clock.now()
        if not in_flight and _WORTH_SAYING_SECONDS <= seconds < math.inf and until > self._announced + 1:
            self._announced = until
            self.show(_waiting_for(seconds, host))


class LiveTable(Lines):
    def __init__(self, survey: Survey, move_seed: Callable[[str, str], bool], live: "Live") -> None:
        super().__init__(survey, move_seed)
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
        read = output.count(sum(host.tally.get(HELD, 0) for host in hosts), "page")
        footer = f"{read} from {output.count(len(hosts), 'host')}. {doing}. Ctrl-C stops; the next run resumes."
        return Group("", table, Text(footer, style="bold"))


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
def watching(survey: Survey, move_seed: Callable[[str, str], bool]) -> Iterator[Lines]:
    if not sys.stderr.isatty():
        yield Lines(survey, move_seed)
        return
    from rich.console import Console
    from rich.live import Live

    with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:
        table = LiveTable(survey, move_seed, live)
        try:
            yield table
        finally:
            table.flush()


def opening(survey: Survey, purpose: Purpose) -> Iterator[str]:
    """Who is reading and how fast. Before the first request, also how long to expect and what would be quicker."""
    settings, limits = survey.settings, survey.limits
    hosts = len(settings.surface.hosts)
    by_budget = limits.tick_seconds * hosts / limits.pages_per_tick  # seconds between two pages of one host
    budget = f", {limits.pages_per_tick:,} pages every {limits.tick_seconds:g} s" if by_budget > 1 else ""
    yield f"Reading as {settings.identity.agent(purpose)}: {limits.cooldown_seconds:g} s between requests{budget}."
    seconds = max(limits.cooldown_seconds, by_budget)
    if seconds >= 1 and not any(host.ended_at for host in survey.hosts()):
        each = "a site" if hosts == 1 else "each site"
        yield f"Expect about {span(100 * seconds)} for {each} of 100 pages, and {span(1000 * seconds)} for 1,000."
        if by_budget > limits.cooldown_seconds:
            yield "A higher pages_per_tick would be quicker."
        yield "If the site is yours or allows it, --cooldown SECONDS is quicker. Ctrl-C stops; the next run resumes."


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
    yield "A survey never asks again early. After mending a site of your own, use a new --data folder."


def _until(report: HostReport, page_at: float, now: float) -> str:
    for origin in report.origins:
        if origin.closed and origin.next_at is not None and (page_at > origin.next_at):
            return f"until {output.when(max(origin.next_at, now), now)}, because {closure_advice(origin.closed)}"
    if report.paused_until:
        return f"until {output.when(report.paused_until, now)}, because the host is paused"
    return "for the next run" if page_at <= now + report.gap_seconds else f"until {output.when(page_at, now)}"
