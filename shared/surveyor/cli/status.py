"""`surveyor status`, `why` and `withdraw`."""

import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from surveyor.cli.options import DEFAULT_DATA, Data, Home, Json, Stack, open_home, url_argument
from surveyor.cli.output import count, say, say_json, stamped, when
from surveyor.clock import span
from surveyor.crawler import activity, planner, withdrawal
from surveyor.crawler.activity import Activity, Hindrance
from surveyor.crawler.models import Early
from surveyor.crawler.status import (
    Explanation,
    HostReport,
    OriginReport,
    advised,
    explain,
    finishing_times,
    host_report,
    left_out_words,
    total_left_out,
)
from surveyor.crawler.survey import Survey
from surveyor.entries import Outcome, Visit
from surveyor.errors import SurveyorError, UsageError
from surveyor.ledger.head import Stamping, stamping_of

commands = typer.Typer()

Url = Annotated[str, typer.Argument(metavar="URL", help="The page.", show_default=False)]

_BRACKETED = re.compile(r"^\((.+)\)[.,;:!?]?$")
_COPIES_SHOWN = 10
_TURNS = {  # by a waiting page's tier
    "wanted": "It goes early, since it may answer an agent's query.",
    "listed": "Only a sitemap has it, so it comes after the linked pages.",
    "aside": "It looks like an index, a source listing or release notes, so it comes late.",
    "other_edition": "It looks like an old version or a translation, so it comes last.",
}
_EARLY = {
    Early.REFRESH: "It goes first, since it was asked for with `surveyor refresh`.",
    Early.LASTMOD: "It is due early, since its date in the sitemap has moved on.",
}


@commands.command()
def status(data: Data = DEFAULT_DATA, stack: Stack = None, as_json: Json = False) -> None:
    """Show each host's progress, and what was left out."""
    home = _surveyed(data, stack)
    stamping = stamping_of(home.survey)
    report = _gather(home, stamping)
    if as_json:
        say_json(stamped(report))
    else:
        say("\n".join(_status_lines(report, stamping, home.survey.clock.now())))


def _surveyed(data: Path, stack: str | None) -> Home:
    home = open_home(data, stack)
    if stack is None and not home.survey.stored_settings:
        kept = "`surveyor read --list` and `surveyor mirror --list` show its bookmarks and mirrors"
        raise SurveyorError(f"nothing has been crawled into {data} yet. {kept}.")
    return home


def _gather(home: Home, stamping: Stamping | None) -> dict[str, Any]:
    survey, now = home.survey, home.survey.clock.now()
    user_agent, hosts, tick = survey.settings.identity.user_agent, list(survey.hosts()), planner.last_tick(survey)
    reports, times = [host_report(survey, host) for host in hosts], finishing_times(survey, hosts)
    prospects = [activity.prospect(survey, host) for host in hosts]
    phase = activity.phase_at(activity.timeline(survey, prospects), now)
    state = Activity.STOPPED if home.paused else phase.state
    return {
        "user_agent": user_agent,
        "uses": survey.settings.uses,
        "publish": survey.settings.publish,
        "public": home.source,
        "state": state,
        "detail": "The stack is paused until it is deployed with Paused=false." if home.paused else phase.detail,
        "next_try_at": None if phase.next_try_at is None else max(phase.next_try_at, now),
        "read": sum(report.read for report in reports),
        "waiting": sum(report.waiting for report in reports),
        "skipped": sum(sum(report.skipped.values()) for report in reports),
        "left_out": total_left_out(reports),
        "seconds_to_finish": max((seconds or 0 for seconds in times), default=0),
        "last_request_at": planner.last_request_at(hosts) or None,
        "last_tick_at": tick.at or None,
        "last_tick_pages": tick.planned if tick.at else None,
        "paused": home.paused,
        "stalled": state == Activity.STALLED,
        "timestamp": stamping.as_dict() if stamping else None,
        "dead_letters": home.dead_letters(),
        "hosts": [
            _host(report, prospect.hindrance, seconds, now)
            for report, prospect, seconds in zip(reports, prospects, times, strict=True)
        ],
    }


def _host(report: HostReport, hindrance: Hindrance | None, seconds: float | None, now: float) -> dict[str, Any]:
    return asdict(report) | {
        "origins": [_origin(each, now) for each in report.origins],
        "held_up": hindrance and advised(hindrance.why, hindrance.cause),
        "next_try_at": hindrance and max(hindrance.next_try_at, now),
        "seconds_to_finish": seconds,
    }


def _origin(origin: OriginReport, now: float) -> dict[str, Any]:
    next_at = None if origin.next_at is None else max(origin.next_at, now)
    return asdict(origin) | {"rules": list(map(str, origin.rules)), "next_at": next_at}


def _status_lines(report: dict[str, Any], stamping: Stamping | None, now: float) -> Iterator[str]:
    width = max((len(row["host"]) for row in report["hosts"]), default=4)
    yield (
        f"{'host':<{width}}"
        + "".join(f"{name:>10}" for name in ("read", "waiting", "skipped", "left out"))
        + "  to finish"
    )
    for row in report["hosts"]:
        numbers = row["read"], row["waiting"], sum(row["skipped"].values()), sum(row["left_out"].values())
        yield f"{row['host']:<{width}}{''.join(f'{number:>10,}' for number in numbers)}  {_to_finish(row)}"
        yield from (f"    {line}" for line in _host_remarks(row, now))
    yield ""
    left = report["state"] != Activity.HELD_UP and report["seconds_to_finish"]
    pace = f", about {span(left)} at this pace" if left else ""
    yield f"{count(report['read'], 'page')} read, {report['waiting']:,} waiting{pace}."
    due = "Next visit" if report["state"] == Activity.AT_REST else "Next try"
    next_try = f" {due}: {_soonest(report['next_try_at'], now)}." if report["next_try_at"] is not None else ""
    yield f"{report['state'].replace('_', ' ').capitalize()}. {report['detail']}{next_try}"
    if report["last_request_at"]:
        yield f"Last request: {when(report['last_request_at'], now)}."
    if report["last_tick_at"]:
        planned = count(report["last_tick_pages"], "page")
        yield f"Last tick: {when(report['last_tick_at'], now)}, with {planned} planned."
    if stamping:
        yield stamping.summary
    if report["dead_letters"] is not None:
        yield f"Dead letters: {report['dead_letters']:,}."
    yield f"{'Public store' if report['publish'] else 'Private store, not to be passed on'}: {report['public']}"


def _to_finish(row: dict[str, Any]) -> str:
    if row["seconds_to_finish"] is None:
        return "closed"
    if row["held_up"]:
        return "held up"
    return span(row["seconds_to_finish"]) if row["waiting"] else "nothing waits" if row["left_out"] else "done"


def _soonest(moment: float, now: float) -> str:
    return when(moment, now) if moment > now else "due now"


def _host_remarks(row: dict[str, Any], now: float) -> Iterator[str]:
    if row["skipped"]:
        yield "skipped: " + ", ".join(f"{number:,} {reason}" for reason, number in row["skipped"].items())
    yield from (f"left out: {number:,} {left_out_words(cause)}" for cause, number in row["left_out"].items())
    yield from (f"no new text comes from addresses of the shape {shape}" for shape in row["endless"])
    if row["asked"]:
        yield f"to be refreshed first: {count(row['asked'], 'page')}"
    if row["held_until"]:
        yield f"revisits wait until {when(row['held_until'], now)} at most"
    if sitemap := row["sitemap"]:
        fates = (
            f"{number:,} {name.replace('_', ' ')}" for name, number in sitemap.items() if number and name != "listed"
        )
        yield f"its sitemaps list {count(sitemap['listed'], 'page')}: {', '.join(fates)}"
    if row["paused_until"]:
        yield f"paused until {when(row['paused_until'], now)}"
    if row["held_up"] not in (None, *(closure_advice(each["closed"]) for each in row["origins"] if each["closed"])):
        yield f"held up: {row['held_up']}; next try {_soonest(row['next_try_at'], now)}"
    for origin in row["origins"]:
        if origin["closed"]:
            retry = f"; next try {_soonest(origin['next_at'], now)}" if origin["next_at"] is not None else ""
            yield f"{origin['origin']} is closed: {closure_advice(origin['closed'])}{retry}"
        if elsewhere := origin["sitemaps_elsewhere"]:
            more = f" and {len(elsewhere) - 1:,} more" if elsewhere[1:] else ""
            yield f"not read: the sitemap {elsewhere[0]}{more}, off the surface (add its host to hosts)"


def closure_advice(closed: str) -> str:
    """Why an origin's robots.txt gave no permission, for the operator."""
    return advised(activity.closure_words(closed), closed)


@commands.command()
def why(url: Url, data: Data = DEFAULT_DATA, stack: Stack = None, as_json: Json = False) -> None:
    """Say why a page was read, is waiting or was left out."""
    survey = _surveyed(data, stack).survey
    found = explain(survey, url_argument(_BRACKETED.sub(r"\1", url.strip())))
    if found.path and survey.page(found.path[0]) is None:  # a sitemap found it first
        found.path = _path_by_links(survey, found.url) or found.path
    if as_json:
        say_json(stamped(asdict(found)))
    else:
        say("\n".join(explanation_lines(found, survey.clock.now())))


def _path_by_links(survey: Survey, url: str) -> list[str]:
    # Imported here, since `status` would spend a third of its time on them.
    from surveyor.ledger.reader import OwnLog
    from surveyor.ledger.url_index import UrlIndex
    from surveyor.site.parents import Parents

    log = OwnLog(survey.files)
    return Parents(log, UrlIndex(log.source)).path(url, survey.settings.seed_set)


def explanation_lines(found: Explanation, now: float) -> Iterator[str]:
    yield found.url
    yield {
        "read": f"Read. Its text is text/{found.sha256}",
        "moved": "Moved, so it is not searched or exported.",
        "gone": "Gone, so it is not searched or exported.",
        "waiting": "Waiting for its turn.",
        "skipped": "Requested, but no text is kept.",
        "left_out": f"Left out: {found.because}.",
        "unknown": f"On the surface, but {found.because}.",
    }[found.state]
    if found.state == "read" and found.because:
        yield f"It leaves the corpus at the next run: {found.because}."
    elif found.state != "read" and found.sha256:
        yield f"Its last text stays in the history, as text/{found.sha256}"
    if found.outcome and found.visited_at:
        reason = f" ({found.reason})" if found.reason else ""
        yield f"Last visit: {found.outcome}{reason}, at {when(found.visited_at, now)}."
    if found.outcome == Outcome.TOO_LARGE:
        yield "It was over max_bytes. Raise that in the settings, and it is requested again at once."
    if found.leads_to:
        yield f"It leads to {found.leads_to}"
    if turn := _EARLY[found.early] if found.early else _TURNS.get(found.tier or ""):
        yield turn
    if found.nearest:
        yield f"The survey knows {found.nearest}, without the query."
    if found.held_up:
        yield f"Its site is {'closed to us' if found.closed else 'held up'}: {found.held_up}."
    if found.not_before:
        soon = found.not_before <= now + 1
        yield "It may be requested now." if soon else f"Next request: not before {when(found.not_before, now)}."
        if found.visited_at and not soon and not found.held_up:
            yield "`surveyor refresh URL` asks for it sooner."
    if len(found.path) > 1:
        yield f"Path from its seed (depth {found.depth}):"
        yield from (f"  {url}" for url in found.path)
    elif found.path:
        yield "It is a seed."


@commands.command()
def withdraw(
    url: Url,
    prefix: Annotated[bool, typer.Option("--prefix", help="The whole section at and below this URL.")] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Let it be read again, when it is next due.")] = False,
    data: Data = DEFAULT_DATA,
    stack: Stack = None,
    as_json: Json = False,
) -> None:
    """Delete a page's public text, and keep the page out.

    Every version goes, with the texts of addresses that moved to the page. A text that another page also has stays,
    and that page is named. The ledger keeps the record of the visits.
    """
    if url.rstrip().endswith("*") and not undo:
        raise UsageError("withdraw takes no glob. For every URL that starts so, leave out the * and add --prefix.")
    address, home = url_argument(url), _surveyed(data, stack)
    visits: list[Visit] = []
    home.survey.on_visit = visits.append
    released = withdrawal.withdraw(home.survey, address, prefix=prefix, undo=undo)
    home.publish()
    withdrawn = sum(visit.outcome == Outcome.WITHDRAWN for visit in visits)
    copies = _copies(home, None if stack else data, released)
    subject = f"{address} and what lies below it" if prefix else address
    if as_json:
        say_json({"url": address, "prefix": prefix, "kept_out": not undo, "withdrawn": withdrawn, "copies": copies})
    elif undo:
        say(f"{subject} may be read again, when next due.")
    elif withdrawn:
        say(f"Withdrew {count(withdrawn, 'page')}. {subject} will stay out.")
    else:
        say(f"No text was withdrawn: none is held there. `surveyor log` has the addresses. {subject} will stay out.")
    if copies and not as_json:
        say("The same text is still held by:")
        for copy in copies[:_COPIES_SHOWN]:
            say(f"  {copy['url']}" + ("" if copy["source"] == "local" else f"  ({copy['source']})"))
        if len(copies) > _COPIES_SHOWN:
            say(f"  and {len(copies) - _COPIES_SHOWN:,} more, which --json lists")


def _copies(home: Home, data: Path | None, digests: set[str]) -> list[dict[str, str]]:
    """The survey's other pages that hold any of these texts, and in a data folder the bookmarks and mirrors too."""
    copies = [(url, "local") for url in withdrawal.pages_holding(home.survey, digests)]
    if data and digests:
        from surveyor.search.library import Library  # `status` and `why` need not wait for it

        copies += [(copy.url, copy.source) for copy in Library(data).holders(digests) if copy.source != "local"]
    return [{"url": url, "source": source} for url, source in copies]
