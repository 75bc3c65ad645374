"""`surveyor show`, `changes`, `diff`, `receipt` and `log`: reading the record, with no request to a crawled site."""

import os
import re
import sys
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path
from typing import Annotated

import typer

from surveyor import api
from surveyor.cli.options import DEFAULT_DATA, Data, Json, Key, Stack, open_home, url_argument
from surveyor.cli.output import inert, note, say, say_json, visit_line
from surveyor.errors import UsageError
from surveyor.ledger.dates import since_moment
from surveyor.ledger.history import History
from surveyor.ledger.reader import OwnLog, open_log
from surveyor.ledger.schema import Entry
from surveyor.ledger.versions import Change
from surveyor.ledger.visits import all_visits, page_visits
from surveyor.tlog.source import OwnFiles

commands = typer.Typer()

From = Annotated[
    str | None,
    typer.Option("--from", metavar="SOURCE", help="A survey's public folder or bucket URL, in place of --data."),
]
_Url = Annotated[str, typer.Argument(metavar="URL", help="The page.")]
_At = Annotated[
    str | None,
    typer.Option("--at", metavar="DATE", help="As read by the end of this day (UTC), an RFC 3339 time, or 7d ago."),
]
_Since = Annotated[
    str | None,
    typer.Option(
        "--since", metavar="DATE", help="From the start of this day (UTC), an RFC 3339 time, or 36h or 7d ago."
    ),
]
_Ignore = Annotated[
    list[str] | None,
    typer.Option("--ignore", metavar="REGEX", help="Leave out edits that lie only in matching lines. May be repeated."),
]
_ExitCode = Annotated[bool, typer.Option("--exit-code", help="Exit 1 if anything changed, as `git diff` does.")]

_NO_CHANGE = "No page has changed."
_NEXT_READING = {True: "it was the same", False: "it had changed", None: "another recipe was used"}
_COLOURS = {"-": "31", "+": "32", "@": "36"}
_WORD = re.compile(r"\w+|\W")
_MOST_MARKED_WORDS = 5000  # in a changed passage; comparing words takes quadratic time


def _open(data: Path, source: str | None, key: str | None) -> api.Corpus:
    if source is not None and data != DEFAULT_DATA:
        raise UsageError("give --data or --from, not both")
    corpus = api.open_data(data, key=key) if source is None else api.open_source(source, key=key)
    corpus.tell = note
    return corpus


@commands.command()
def show(
    url: Annotated[str, typer.Argument(metavar="URL[#ANCHOR]", help="The page, or one section of it.")],
    at: _At = None,
    data: Data = DEFAULT_DATA,
    source: From = None,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """Print a page's stored text, or one section of it. The site is not asked.

    A moved page is followed to its new address. Exits 1, saying why, if there is no text.
    """
    with _open(data, source, key) as corpus:
        page = corpus.show(url, at)
    if as_json:
        say_json(page.as_dict())
        return
    if page.moved_from:
        note(f"{page.moved_from} has moved to {page.url}.")
    later = f" At a later reading, at {page.next_read_at}, {_NEXT_READING[page.same_at_next_read]}."
    kept = "" if source or page.source == "local" else f" ({page.source})"
    note(f"{page.url}{kept} was read at {page.read_at}.{later if page.next_read_at else ''}")
    if sys.stdout.isatty():
        say(page.text.removesuffix("\n"))
    else:  # the exact bytes, so that they hash to the page's digest
        sys.stdout.buffer.write(page.text.encode())


@commands.command()
def changes(
    since: _Since = None,
    ignore: _Ignore = None,
    exit_code: _ExitCode = False,
    data: Data = DEFAULT_DATA,
    source: From = None,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """List the pages that were added, changed, moved, gone or withdrawn.

    With --since, it compares each page now with what it was then. Otherwise it lists each page's latest change.
    A change is known only to have happened between two readings, and both times are given.
    """
    with _open(data, source, key) as corpus:
        found = corpus.changes(since, ignore=ignore or ())
    for change in found:
        if as_json:
            say_json(change.as_dict())
        else:
            say(_change_line(change))
    if not found:
        note("No page is known to have changed." if found.uncompared else _NO_CHANGE)
    for sentence in found.notes:
        note(sentence)
    raise typer.Exit(int(exit_code and bool(found)))


def _change_line(change: Change) -> str:
    details = [change.reason] if change.reason else []
    if change.previous_read_at:
        details.append(f"earlier text last read at {change.previous_read_at[:19]}Z")
    target = f" -> {change.moved_to}" if change.moved_to else ""
    line = f"{change.seen_at[:19]}Z  {change.change:<9}  {change.url}{target}"
    return f"{line}  ({'; '.join(details)})" if details else line


@commands.command()
def diff(
    url: Annotated[str | None, typer.Argument(metavar="URL", help="The page. Without it, every changed page.")] = None,
    since: _Since = None,
    ignore: _Ignore = None,
    exit_code: _ExitCode = False,
    data: Data = DEFAULT_DATA,
    source: From = None,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """Show how a page's text and links changed, as a unified diff.

    It compares the last two versions, or with --since the version of that date and the latest one. With no URL, it
    does so for every page that `changes` would list.
    """
    changed, found = False, None
    with _open(data, source, key) as corpus:
        patterns = ignore or ()
        for found in (
            corpus.diffs(since, ignore=patterns) if url is None else [corpus.diff(url, since, ignore=patterns)]
        ):
            changed |= found.change is not None
            if as_json:
                say_json(found.as_dict())
            elif url is None:
                _say_one_of_many(found)
            else:
                _say_one(found, ignoring=bool(ignore))
    if found is None:
        note(_NO_CHANGE)
    raise typer.Exit(int(exit_code and changed))


def _say_one(found: api.Diff, *, ignoring: bool) -> None:
    for sentence in found.notes:
        note(sentence)
    if found.new and not found.lines:
        beyond = " outside the ignored lines" if ignoring else ""
        note(f"No change by the site is on record{beyond}. {found.url} was last read at {found.new.read_at}.")
    say_diff(found.lines)


def _say_one_of_many(found: api.Diff) -> None:
    """Everything goes to stdout, so that a mail has each remark beside its diff."""
    if found.change:
        say(_change_line(found.change))
    for sentence in found.notes:
        say(f"{found.url}: {sentence}")
    say_diff(found.lines)


def say_diff(lines: list[str]) -> None:
    """On a terminal, lines are coloured and the words that changed are marked."""
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    for line in _coloured([inert(line) for line in lines]) if coloured else map(inert, lines):
        print(line)


def _coloured(lines: list[str]) -> Iterator[str]:
    headers = {n - back for n, line in enumerate(lines) if _follows_headers(lines, n) for back in (1, 2)}
    runs = groupby(enumerate(lines), lambda item: item[0] not in headers and item[1][0] in "-+")
    for changed, numbered in runs:
        run = list(numbered)
        if changed:
            yield from _marked([line for _, line in run])
        else:
            yield from (_painted(line, "1" if n in headers else _COLOURS.get(line[0])) for n, line in run)


def _follows_headers(lines: list[str], n: int) -> bool:
    return n >= 2 and (lines[n - 2][:4], lines[n - 1][:4], lines[n][:2]) == ("--- ", "+++ ", "@@")


def _marked(run: list[str]) -> Iterator[str]:
    """Removed lines and the added lines that replace them, with the words that differ in reverse video."""
    sides = {sign: _WORD.findall("\n".join(line[1:] for line in run if line[0] == sign)) for sign in "-+"}
    old, new = sides.values()
    if old and new and len(old) + len(new) <= _MOST_MARKED_WORDS:
        for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
            for words, start, end in ((old, old_start, old_end), (new, new_start, new_end)) * (kind != "equal"):
                words[start:end] = [word if word == "\n" else f"\x1b[7m{word}\x1b[27m" for word in words[start:end]]
    for sign, words in sides.items():
        if any(line[0] == sign for line in run):
            yield from (_painted(sign + line, _COLOURS[sign]) for line in "".join(words).split("\n"))


def _painted(line: str, style: str | None) -> str:
    return f"\x1b[{style}m{line}\x1b[0m" if style else line


@commands.command()
def receipt(url: _Url, at: _At = None, data: Data = DEFAULT_DATA, source: From = None, key: Key = None) -> None:
    """Print a proof of one reading, with its text, that stands alone.

    Keep it in a file. Anyone with the survey's key can check it offline: surveyor verify --receipt FILE --key KEY
    """
    with _open(data, source, key) as corpus:
        sys.stdout.buffer.write(corpus.receipt(url, at))


@commands.command()
def log(
    url: Annotated[str | None, typer.Argument(metavar="URL", help="Only this page and its former addresses.")] = None,
    since: _Since = None,
    data: Data = DEFAULT_DATA,
    stack: Stack = None,
    source: From = None,
    key: Key = None,
    as_json: Json = False,
) -> None:
    """List visits, oldest first."""
    url = None if url is None else url_argument(url)
    if source is None:
        _say_visits(_own_visits(data, stack, key, url, since), as_json)
    elif stack is not None:
        raise UsageError("give --stack or --from, not both")
    else:
        with _open(data, source, key) as corpus:
            _say_visits(corpus.visits(url, since), as_json)


def _own_visits(data: Path, stack: str | None, key: str | None, url: str | None, since: str | None) -> Iterator[Entry]:
    """These include the visits that still wait in the outbox."""
    from surveyor.crawler.models import OUTBOX, OutboxEntry  # slow to import, and no other command here needs it
    from surveyor.store.records import scan

    moment, survey = None if since is None else since_moment(since), open_home(data, stack).survey
    # The outbox is read first. An entry leaves it only once it is in the ledger, so none is missed between the two.
    pending = [row.entry for row in scan(survey.table, OutboxEntry, OUTBOX)]
    unchecked = OwnLog(survey.files)
    if unchecked.size == 0:
        return (visit for visit in all_visits(unchecked, moment, pending) if url in (None, visit["url"]))
    signed = open_log(OwnFiles(survey.files), key, remember=False)
    if url is None:
        return all_visits(signed, moment, pending)
    return iter(page_visits(History(signed, note), url, moment, pending))


def _say_visits(visits: Iterator[Entry], as_json: bool) -> None:
    visit = None
    for visit in visits:
        if as_json:
            say_json(visit)
        else:
            say(f"{visit['fetched_at'][:19]}Z  {visit_line(visit)}")
    if visit is None:
        note("No such visit is on record.")
