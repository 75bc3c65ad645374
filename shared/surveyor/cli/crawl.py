"""`surveyor demo`, `init` and `crawl`."""

import gc
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Annotated

import typer

from surveyor.cli import progress
from surveyor.cli.options import DEFAULT_DATA, Config, Contact, Cooldown, DataToMake, from_home, seed_arguments
from surveyor.cli.output import count, note, say
from surveyor.cli.settings import DEFAULT_FILE, recall, remember, settings_for, with_identity, with_seeds
from surveyor.crawler import redirects
from surveyor.crawler.models import HELD
from surveyor.crawler.runner import Runner
from surveyor.crawler.stored_settings import apply_settings
from surveyor.demo import folder
from surveyor.errors import SurveyorError, UsageError
from surveyor.http.client import HttpClient
from surveyor.local import LocalHome
from surveyor.settings import Purpose, read_values, render, validate, whole_site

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
        where = "" if data == DEFAULT_DATA else f" --data {shlex.quote(str(data))}"
        public = shlex.quote(home.source)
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
    urls: Annotated[list[str], typer.Argument(metavar="URL", help="The seeds.", show_default=False)],
    contact: Contact = None,
    config: Annotated[Path, typer.Option(metavar="FILE", callback=from_home, help="The file to write.")] = DEFAULT_FILE,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write a settings file from a few URLs.

    The settings read those sites whole. A host whose seeds all lie below its root is kept to their sections.
    """
    if config.exists() and not force:
        raise UsageError(f"{config} exists. Name another file with --config, or replace it with --force.")
    if not config.parent.is_dir():
        raise UsageError(f"there is no folder {config.parent} to write {config.name} in")
    settings = with_identity(whole_site(seed_arguments(urls)), contact, "init")
    config.write_text(render(settings), encoding="utf-8")
    kept = f", kept to {', '.join(settings.include)}" if settings.include else ""
    say(f"Wrote {config} with {count(len(settings.seeds), 'seed')}{kept}.")
    say(f"Next: surveyor crawl --config {shlex.quote(str(config))}")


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
) -> None:
    """Run the survey on this machine.

    A new survey made from URLs reads the whole section below each of them. The run ends once no page can be read in
    the next tick plus a minute, and exits 1 if the survey then holds no page.

    The store remembers its settings, so `surveyor crawl` alone resumes. If they came from a file that has been edited
    since, that file is read again.
    """
    settings, file = settings_for(data, config, seed_arguments(urls), cooldown, contact)
    if file is None and DEFAULT_FILE.is_file():
        note(f"./{DEFAULT_FILE} is not in use: this store's settings come from the command line.")
    if folder.holds_demo(data):
        note(f"The demo's store has moved to {folder.set_aside(data)}, so that this survey starts clean.")
    home = LocalHome(data, create=True)
    if not home.folder.writable:
        raise UsageError(f"{data} is read-only")
    if home.survey.stored_settings:
        home.publish()  # this refuses a folder that was restored from a backup, and upgrades one of an older format
    apply_settings(home.survey, settings)
    remember(data, file)  # second, so that dying between the two cannot lose an edit
    _run(home, Purpose.CRAWL, pages=pages, watch=watch)
    if not any(HELD in host.tally for host in home.survey.hosts()):
        raise typer.Exit(SurveyorError.exit_code)


def _run(home: LocalHome, purpose: Purpose, *, pages: int | None = None, watch: bool = False) -> None:
    survey = home.survey
    for line in progress.opening(survey, purpose):
        note(line)
    # A crawl makes millions of short-lived objects and no cycles, so looking for cycles often only costs time.
    gc.freeze()
    gc.set_threshold(50_000)
    with closing(HttpClient(survey.clock)) as client, progress.watching(survey, _seed_mover(home)) as watcher:
        runner = Runner(survey, client, home.publish, watcher, purpose, while_waiting=home.index_for_search)

        def stop(number: int, _frame: object) -> None:
            """Requests under way end and are recorded. A second signal stops the process at once, which is safe too."""
            runner.stop()
            signal.signal(number, earlier[number])

        earlier = {int(number): signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
        try:
            runner.run(pages=pages, watch=watch)
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)
    for line in progress.summary(survey, watcher.outcomes):
        say(line)


def _seed_mover(home: LocalHome) -> Callable[[str, str], bool]:
    def move(url: str, target: str) -> bool:
        """Where a whole-site survey's seed redirects within its own site before it is ever read, start from there."""
        survey, page = home.survey, home.survey.page(url)
        never_read = page is not None and page.depth == 0 and not page.edition
        if not (survey.settings.site_files and never_read and redirects.is_same_site(url, target)):
            return False
        with suppress(UsageError):  # as when the target needs an identity, and the seed did not
            settings = validate(with_seeds(survey.settings.as_dict(), [target]), stored=True)
            if target in settings.surface:
                apply_settings(survey, settings)
                if followed := recall(home.folder.path):
                    followed.added.append(target)
                    remember(home.folder.path, followed)
                return True
        return False

    return move
