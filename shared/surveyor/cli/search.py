"""`surveyor search`, `read` and `mirror`.

Only what `search` needs is imported at the top. The crawler would double the time that it takes.
"""

import os
import shutil
import sys
import textwrap
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from surveyor.api import open_data
from surveyor.cli.options import (
    DEFAULT_DATA,
    Config,
    Contact,
    Cooldown,
    Data,
    DataToMake,
    Json,
    Key,
    published_folder,
    url_argument,
)
from surveyor.cli.output import count, inert, note, say, say_json, stages
from surveyor.errors import SurveyorError, UsageError
from surveyor.search import mirrors
from surveyor.search.library import Library
from surveyor.search.results import Hit, Results
from surveyor.search.snippets import Piece
from surveyor.tlog.source import open_source

commands = typer.Typer()

Semantic = Annotated[
    bool,
    typer.Option(
        "--semantic", help="Also rank by meaning. Needs the `semantic` extra, and downloads a 23 MB model once."
    ),
]
_List = Annotated[bool, typer.Option("--list", help="Show those that are kept.")]
_Forget = Annotated[bool, typer.Option("--forget", help="Delete it, from search and from the disk.")]
_Site = Annotated[
    str | None,
    typer.Option(
        "--host",
        metavar="HOST[:PORT][/PATH]",
        help="Only pages there, or under a /PATH. Names under the host count too.",
    ),
]

_BOLD, _FAINT, _MARK = "1", "2", "1;33"
_INDENT = "    "
_WIDEST = 110
_VERSIONS_SHOWN = 5


# Words such as `-O2` and `--host-name` are things to search for, and a short option would claim letters of them.
@commands.command(context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]})
def search(
    context: typer.Context,
    words: Annotated[list[str] | None, typer.Argument(metavar="WORDS", help="A question, a name or an error.")] = None,
    host: _Site = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How many hits to show.")] = 10,
    semantic: Semantic = False,
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Make the index afresh from the store first.")] = False,
    data: Data = DEFAULT_DATA,
    as_json: Json = False,
) -> None:
    """Search the pages that were crawled, bookmarked or mirrored. Each hit is a page's best section.

    Type names as they are written: eth_getBalance, EIP-1559, msg.sender. To require a phrase, keep its quotes from the
    shell: '"base fee"'. Add version:2.2 for another version than the current one. Exits 1 if nothing is found.
    """
    if words == ["-h"]:
        print(context.get_help())
        return
    if not words and not rebuild:
        raise UsageError("give some words to search for")
    with open_data(published_folder(data).path) as corpus, stages() as progress:
        if rebuild:
            note(f"Indexed {count(Library(data).rebuild(progress), 'page')}.")
        if not words:
            return
        results = corpus.search(" ".join(words), site=host, limit=limit, semantic=semantic, progress=progress)
    _show_results(results, as_json)
    if dashed := next((word for word in words if word.startswith("--") and (results.notes or not results)), None):
        note(f"{dashed} is not an option of search, so it was taken for a word.")
    if not results.hits:
        raise typer.Exit(SurveyorError.exit_code)


def _show_results(results: Results, as_json: bool) -> None:
    for line in results.notes:
        note(line)
    for number, hit in enumerate(results.hits, 1):
        if as_json:
            say_json(hit.as_dict())
        else:
            print("\n" * (number > 1) + _hit_lines(number, hit))
    if results.more and not as_json:
        note("\nThere are more: raise --limit to see them.")


def _hit_lines(number: int, hit: Hit) -> str:
    versions = list(dict.fromkeys(each.version for each in hit.copies if each.version not in (None, hit.version)))
    copies = f", and {count(len(hit.copies), 'other place')}" if hit.copies else ""
    copies += f" ({', '.join(map(str, versions[:_VERSIONS_SHOWN]))}{', …' * (len(versions) > _VERSIONS_SHOWN)})" * bool(
        versions
    )
    lines = [
        f"{number:>2}. {_styled(hit.label, _BOLD)}",
        inert(hit.link),
        *_wrapped(hit.pieces),
        _styled(f"{hit.sha256}  {hit.fetched_at[:10]}  {hit.source}{copies}", _FAINT),
    ]
    return f"\n{_INDENT}".join(lines)


def _wrapped(pieces: Iterable[Piece]) -> list[str]:
    line = "".join(_styled(piece.text, _MARK) if piece.matched else inert(piece.text) for piece in pieces)
    if not sys.stdout.isatty():
        return [line]
    width = max(min(shutil.get_terminal_size().columns, _WIDEST) - len(_INDENT), 20)
    return textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)


def _styled(text: str, style: str) -> str:
    coloured = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    return f"\x1b[{style}m{inert(text)}\x1b[0m" if coloured else inert(text)


@commands.command()
def read(
    url: Annotated[str | None, typer.Argument(metavar="URL", help="The page.")] = None,
    listed: _List = False,
    forget: _Forget = False,
    config: Config = None,
    cooldown: Cooldown = None,
    contact: Contact = None,
    data: DataToMake = DEFAULT_DATA,
    as_json: Json = False,
) -> None:
    """Fetch one page, print its text, and keep it as a private bookmark.

    It follows redirects but no links, and waits for the host's cooldown. A page that is denied to crawlers is read
    only under an identity with {purpose} in its User-Agent.
    """
    from surveyor.search import bookmarks

    if listed == (url is not None) or (listed and forget):
        raise UsageError("give a URL, --forget URL, or --list")
    if url is None:
        for each in (kept := bookmarks.listing(data)):
            _report(each._asdict(), f"{each.fetched_at[:10]}  {each.url}  {each.title or ''}".rstrip(), as_json)
        if not kept:
            note("No bookmarks. `surveyor read URL` keeps one.")
    elif forget:
        _report_forgotten(bookmarks.forget(data, url_argument(url)), as_json)
    else:
        _keep_bookmark(data, url_argument(url), config, cooldown, contact, as_json)


def _keep_bookmark(
    data: Path, url: str, config: Path | None, cooldown: float | None, contact: str | None, as_json: bool
) -> None:
    from surveyor.cli.settings import settings_for
    from surveyor.crawler.survey import Survey
    from surveyor.http.client import HttpClient
    from surveyor.local import LocalHome
    from surveyor.search import bookmarks

    # As a seed, the typed host may be a private address. These settings are not stored, so they are never published.
    settings, _ = settings_for(data, config, [url], cooldown, contact)
    stored = LocalHome(data, create=True).survey
    survey = Survey(stored.table, stored.files, stored.clock, settings.unpublished())
    with closing(HttpClient(survey.clock)) as client:
        bookmark, text = bookmarks.read(survey, client, data, url, note)
    _report(bookmark._asdict() | {"text": text}, text.removesuffix("\n"), as_json)
    if not as_json:
        note(f"\nKept for your own search: {bookmark.url}  {bookmark.sha256}")


def _report(facts: dict[str, object], words: str, as_json: bool) -> None:
    if as_json:
        say_json(facts)
    else:
        say(words)


def _report_forgotten(name: str, as_json: bool) -> None:
    _report({"forgotten": name}, f"Forgot {name}", as_json)


@commands.command()
def mirror(
    source: Annotated[
        str | None,
        typer.Argument(metavar="SOURCE", help="A survey's public folder or URL. Without one, every mirror."),
    ] = None,
    key: Key = None,
    listed: _List = False,
    forget: _Forget = False,
    data: DataToMake = DEFAULT_DATA,
    as_json: Json = False,
) -> None:
    """Check and copy another survey's current pages, for search.

    A later run fetches only what is new, and follows withdrawals. If a check fails, nothing is added and it exits 3.
    """
    if (listed and (source or forget)) or (source is None and (forget or key)):
        raise UsageError("give a SOURCE, --forget SOURCE, --list, or nothing to update every mirror")
    if listed:
        for each in (kept := mirrors.listing(data)):
            _report(each._asdict(), _described(each), as_json)
        if not kept:
            note("No mirrors. `surveyor mirror SOURCE` makes one.")
    elif source is None:
        raise typer.Exit(_update_mirrors(data, mirrors.listing(data), as_json))
    elif forget:
        _report_forgotten(mirrors.forget(data, source), as_json)
    else:
        _update_mirror(data, source, key, as_json)


def _update_mirror(data: Path, typed: str, key: str | None, as_json: bool) -> None:
    with closing(open_source(typed)) as source, stages() as progress:
        state, changes = mirrors.update(data, source, key, progress)
    run = f"{changes.taken:,} new or changed, {changes.withdrawn:,} withdrawn, {changes.dropped:,} no longer current"
    _report(state._asdict() | changes._asdict(), f"{_described(state)}\nThis run: {run}.", as_json)


def _update_mirrors(data: Path, kept: list[mirrors.Mirror], as_json: bool) -> int:
    """One that fails does not hold up the others. Gives the worst exit code."""
    if not kept:
        raise UsageError(f"{data} has no mirrors yet. Give a SOURCE.")
    worst = 0
    for state in kept:
        try:
            _update_mirror(data, state.source, None, as_json)
        except SurveyorError as error:
            note(f"surveyor: {state.source}: {error}")
            worst = max(worst, error.exit_code)
    return worst


def _described(state: mirrors.Mirror) -> str:
    ledger = f"at size {state.size:,} of the ledger signed by {state.key}"
    return f"{state.source}: {count(state.pages, 'page')} for {', '.join(state.uses) or 'no use'}, {ledger}"
