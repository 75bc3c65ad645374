"""`surveyor demo`, `init`, `crawl` and `refresh`."""

import gc
import os
import shlex
import shutil
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from surveyor import operate
from surveyor.cli import progress
from surveyor.cli.options import (
    DEFAULT_DATA,
    Config,
    Contact,
    Cooldown,
    Data,
    DataToMake,
    Private,
    Stack,
    Uses,
    from_home,
    open_home,
    url_argument,
)
from surveyor.cli.output import count, note, say
from surveyor.cli.settings import can_ask, with_contact
from surveyor.configure import DEFAULT_FILE, Options, recall, settings_to_write
from surveyor.crawler.models import HELD
from surveyor.crawler.stored_settings import apply_settings
from surveyor.demo import folder
from surveyor.errors import SurveyorError, UsageError
from surveyor.local import LocalHome
from surveyor.settings import Purpose, read_values, render, validate

commands = typer.Typer()

_DEMO_LIMITS = {"tick_seconds": 0, "cooldown_seconds": 0.2}


@commands.command()
def demo(data: DataToMake = DEFAULT_DATA, config: Config = None) -> None:
    """Crawl a built-in handbook, then show the live site.

    No request leaves this machine. Only the identity is taken from --config.
    """
    from surveyor.cli.serve import show  # `crawl` needs neither, and both load an HTTP server
    from surveyor.demo.sites import handbook

    identity = {key: value for key, value in (read_values(config) if config else {}).items() if key == "identity"}
    home = folder.claim(data)
    with handbook(home.survey.settings.seeds if home.survey.stored_settings else ()) as seeds:
        apply_settings(home.survey, validate({"seeds": seeds, "limits": _DEMO_LIMITS, **identity}))
        _run(home, Purpose.SELF_TEST)
        where, public = _data_option(data), shlex.quote(home.source)
        say("\nTry, in another terminal:" if sys.stdout.isatty() else "\nTry:")
        if not shutil.which("surveyor") and (activate := Path(sys.executable).with_name("activate")).is_file():
            say(f"  source {shlex.quote(str(activate))}")  # as after `make demo`
        say(f"  surveyor search merkle proof{where}\n  surveyor audit {public}")
        if not sys.stdout.isatty():
            say(f"  surveyor serve{where}    (shows the live plate)")
            return
        say(f"  surveyor verify {seeds[0]}hashes --from {public}{where}    (while the demo runs)\n")
        show(data, open_browser=bool(sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)))


@commands.command()
def init(
    urls: Annotated[list[str] | None, typer.Argument(metavar="URL", help="The seeds.", show_default=False)] = None,
    contact: Contact = None,
    config: Annotated[Path, typer.Option(metavar="FILE", callback=from_home, help="The file to write.")] = DEFAULT_FILE,
    data: Annotated[
        Path | None, typer.Option(metavar="DIR", callback=from_home, help="Start from this survey's settings.")
    ] = None,
    uses: Uses = None,
    private: Private = False,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a settings file from a few URLs, or from a survey that exists.

    From URLs, the settings read those manuals whole, as `surveyor crawl URL` does. No request is made.
    """
    if config.exists() and not force:
        raise UsageError(f"{config} exists. Name another file with --config, or replace it with --force.")
    if not config.parent.is_dir():
        raise UsageError(f"there is no folder {config.parent} to write {config.name} in")
    if not (urls or data):
        raise UsageError("give the URLs to read, or --data DIR for the settings of a survey that exists")
    given = _options(urls, None, None, contact, uses, private)
    settings = with_contact(lambda options: settings_to_write(data, options, note), given)
    config.write_text(render(settings), encoding="utf-8")
    kept = f", kept to {', '.join(settings.globs)}" if settings.globs and data else ""
    say(f"Wrote {config} with {count(len(settings.seeds), 'seed')}{kept}.")
    say(f"Next: surveyor crawl --config {shlex.quote(str(config))}{_data_option(data or DEFAULT_DATA)}")


@commands.command()
def crawl(
    urls: Annotated[list[str] | None, typer.Argument(metavar="URL", help="Seeds to add.")] = None,
    config: Config = None,
    data: DataToMake = DEFAULT_DATA,
    pages: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Stop after requesting this many pages.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep running, for revisits too, until Ctrl-C.")] = False,
    cooldown: Cooldown = None,
    contact: Contact = None,
    uses: Uses = None,
    private: Private = False,
) -> None:
    """Run the survey on this machine.

    A new survey made from URLs reads the whole manual that each belongs to. The run ends once no page can be read in
    the next tick plus a minute, and exits 1 if the survey then holds no page.

    The store remembers its settings, so `surveyor crawl` alone resumes. If they came from a file that has been edited
    since, that file is read again.
    """
    given = _options(urls, config, cooldown, contact, uses, private)
    home = with_contact(lambda options: operate.start(data, options, note, _confirm), given)
    if recall(data) is None and DEFAULT_FILE.is_file():
        note(f"./{DEFAULT_FILE} is not in use: this store's settings come from the command line.")
    for line in progress.already_read(home.survey, given.seeds):
        note(line + _data_option(data))
    _run(home, Purpose.CRAWL, pages=pages, watch=watch)
    if not any(HELD in host.tally for host in home.survey.hosts()):
        raise typer.Exit(SurveyorError.exit_code)


@commands.command()
def refresh(
    urls: Annotated[list[str] | None, typer.Argument(metavar="URL", help="The pages. Without any, all.")] = None,
    prefix: Annotated[bool, typer.Option("--prefix", help="Every page at or below each URL.")] = False,
    data: Data = DEFAULT_DATA,
    stack: Stack = None,
) -> None:
    """Read pages again now, once each, under robots.txt and the cooldown.

    The ledger records that a person asked. An origin that was never reached is tried again too. It exits 1 if a page
    could not be requested, and the next crawl then reads that first. A stack reads them at its next ticks.
    """
    addresses = [url_argument(text) for text in urls or ()]
    if stack is not None:
        asked = operate.ask_for(open_home(data, stack).survey, addresses, note, prefix=prefix)
        say(f"{count(asked, 'page')} will be read first, from the stack's next tick on.")
        return
    home = operate.resume(data)
    asked = operate.ask_for(home.survey, addresses, note, prefix=prefix)
    note(f"Refreshing {count(asked, 'page')}.")
    _run(home, Purpose.CRAWL, asked_only=True)
    for line in (left := operate.not_refreshed(home.survey)):
        say(line)
    if left or (addresses and not asked):
        raise typer.Exit(SurveyorError.exit_code)


def _options(
    urls: list[str] | None,
    config: Path | None,
    cooldown: float | None,
    contact: str | None,
    uses: str | None,
    private: bool,
) -> Options:
    for text in urls or ():
        url_argument(text)  # it may be a file's name
    chosen = None if uses is None else operate.typed_uses(uses)
    return Options(operate.typed_seeds(urls or ()), config, cooldown, contact, chosen, private)


def _confirm() -> None:
    if can_ask():
        typer.confirm("Go on?", abort=True, err=True)


def _data_option(data: Path) -> str:
    return "" if data == DEFAULT_DATA else f" --data {shlex.quote(str(data))}"


def _run(
    home: LocalHome, purpose: Purpose, *, pages: int | None = None, watch: bool = False, asked_only: bool = False
) -> None:
    survey = home.survey
    for line in progress.opening(survey, purpose):
        note(line)
    gc.set_threshold(50_000)  # a crawl makes millions of short-lived objects and few cycles
    with (
        progress.watching(survey, _data_option(home.folder.path)) as watcher,
        operate.runner_for(home, watcher, purpose) as runner,
    ):

        def stop(number: int, _frame: object) -> None:
            """Requests under way end and are recorded. A second signal stops the process at once, which is safe too."""
            runner.stop()
            signal.signal(number, earlier[number])

        earlier = {int(number): signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            runner.run(pages=pages, watch=watch, asked_only=asked_only)
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
    for line in progress.summary(survey, watcher.outcomes):
        say(line)
