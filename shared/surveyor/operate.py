"""Starting, running and refreshing a survey on this machine. The command, the Python API and MCP all come here."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from surveyor.clock import Clock
from surveyor.configure import Options, Tell, remember, settings_for
from surveyor.crawler import freshness, outages
from surveyor.crawler.models import HELD, WAITING, Page, pages_of
from surveyor.crawler.runner import Runner, Watcher
from surveyor.crawler.status import explain
from surveyor.crawler.stored_settings import apply_settings
from surveyor.crawler.survey import Survey
from surveyor.demo import folder
from surveyor.errors import UsageError
from surveyor.http import urls as addresses
from surveyor.http.client import HttpClient
from surveyor.ledger.publisher import KEY_FILE
from surveyor.ledger.restored import check_not_a_copy
from surveyor.local import LocalHome
from surveyor.settings import Purpose, Settings
from surveyor.store.folder import DataFolder
from surveyor.store.records import scan
from surveyor.tlog.checkpoint import CHECKPOINT_KEY
from surveyor.tlog.keys import KeyFile

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Run:
    """What a crawl or a refresh did."""

    outcomes: dict[str, int]  # of its visits
    pages: int  # that the survey now holds
    waiting: int  # new pages, and pages that were asked for, which a later crawl will read
    notes: list[str]  # what the command would have said, such as a use that was given up or why nothing is held


def crawl(
    urls: str | Sequence[str] = (),
    data: Folder = "surveyor-data",
    *,
    config: Folder | None = None,
    contact: str | None = None,
    uses: str | Sequence[str] | None = None,
    private: bool = False,
    cooldown: float | None = None,
    pages: int | None = None,
) -> Run:
    """As `surveyor crawl`. It returns once nothing can be read soon, or `pages` have been requested."""
    if pages is not None and pages < 1:
        raise UsageError("pages must be 1 or more")
    notes: list[str] = []
    file = None if config is None else _path(config)
    options = Options(typed_seeds(urls), file, cooldown, contact, None if uses is None else typed_uses(uses), private)
    return _run(start(_path(data), options, notes.append), notes, pages=pages)


def refresh(urls: str | Sequence[str] = (), data: Folder = "surveyor-data", *, prefix: bool = False) -> Run:
    """As `surveyor refresh`: read these pages again now, or with no URL all of them."""
    notes: list[str] = []
    home = resume(_path(data))
    ask_for(home.survey, typed_seeds(urls), notes.append, prefix=prefix)
    return _run(home, notes, asked_only=True)


def _run(home: LocalHome, notes: list[str], *, pages: int | None = None, asked_only: bool = False) -> Run:
    watcher = Watcher(notes.append)
    with runner_for(home, watcher) as runner:
        runner.run(pages=pages, asked_only=asked_only)
    hosts = list(home.survey.hosts())
    held = sum(host.tally.get(HELD, 0) for host in hosts)
    waiting = sum(max(host.tally.get(WAITING, 0), host.asked) for host in hosts)
    for seed in () if held else home.survey.settings.seeds[:3]:
        notes.append(f"{seed}: {explain(home.survey, seed).because}")
    notes += not_refreshed(home.survey) if asked_only else ()
    return Run({str(outcome): count for outcome, count in watcher.outcomes.items()}, held, waiting, notes)


def _path(given: Folder) -> Path:
    return Path(given).expanduser()


def typed_seeds(typed: str | Sequence[str]) -> list[str]:
    """The normalised forms of URLs as people type them."""
    texts = [typed] if isinstance(typed, str) else list(typed)
    if glob := next((text for text in texts if text.rstrip().endswith("*")), None):
        raise UsageError(f"{glob[:200]!r} is a glob, and a seed is one page. Give any page of the section.")
    return [addresses.required(text) for text in texts]


def typed_uses(typed: str | Sequence[str]) -> list[str]:
    return (typed if isinstance(typed, str) else ",".join(typed)).replace(",", " ").split()


def start(
    data: Path,
    options: Options,
    tell: Tell,
    confirm: Callable[[], None] = lambda: None,
    clock: Clock | None = None,
) -> LocalHome:
    """Make or open the survey, and put its settings in force. No request is made.

    `confirm` may raise to stop a change that would set pages aside, once that has been told.
    """
    if not DataFolder.exists(data) and any(
        (each / CHECKPOINT_KEY).is_file() for each in (data, *data.resolve().parents)
    ):
        raise UsageError(f"{data} is in a survey's public folder, where anyone could fetch its signing key")
    settings, file = settings_for(data, options, tell)
    if folder.holds_demo(data):
        tell(f"The demo's store has moved to {folder.set_aside(data)}, so that this survey starts clean.")
    home = resume(data, clock, create=True)
    if home.survey.stored_settings and (dropped := _pages_dropped(home.survey, settings.after(home.survey.settings))):
        tell(
            f"These settings set aside up to {dropped:,} of the pages that are held, until settings take them in again."
        )
        confirm()
    apply_settings(home.survey, settings)
    remember(data, file)  # second, so that dying between the two cannot lose an edit
    return home


def resume(data: Path, clock: Clock | None = None, *, create: bool = False) -> LocalHome:
    """Open a survey in order to make requests."""
    home = LocalHome(data, create=create, clock=clock)
    if not home.folder.writable:
        raise UsageError(f"{data} is read-only")
    if home.survey.stored_settings:
        check_not_a_copy(KeyFile(data / KEY_FILE))
        home.publish()  # this refuses a folder that was restored from a backup, and upgrades one of an older format
    return home


def _pages_dropped(survey: Survey, settings: Settings) -> int:
    old = survey.settings
    same_reach = all(
        getattr(old, name) == getattr(settings, name) for name in ("hosts", "include", "exclude", "formats")
    )
    if same_reach and settings.seed_set >= old.seed_set and settings.limits.max_depth >= old.limits.max_depth:
        return 0
    policy = survey.policy.under(settings)
    pages = (page for host in survey.hosts() for page in scan(survey.table, Page, pages_of(host.name)))
    return sum(page.is_current and policy.outside(page) is not None for page in pages)


def ask_for(survey: Survey, urls: Sequence[str], tell: Tell, *, prefix: bool = False) -> int:
    """Put pages first in their queues, on this machine or on a stack. Gives how many will be requested."""
    if prefix and not urls:
        raise UsageError("--prefix needs a URL")
    for url in urls:
        if next(freshness.pages_named(survey, [url], prefix=prefix), None) is None:
            missing = f"no page at or below {url} has been requested" if prefix else f"{url} is not in the survey"
            raise UsageError(f"{missing}. To add it: surveyor crawl {url}")
    counts: Counter[str] = freshness.ask_for(
        survey, freshness.pages_named(survey, urls, prefix=prefix), named=bool(urls) and not prefix
    )
    asked = counts.pop("asked", 0)
    for cause, number in counts.items() if urls else ():
        tell(f"{number:,} of them will not be requested ({cause}). `surveyor why URL` says why.")
    return asked


def not_refreshed(survey: Survey) -> list[str]:
    """A line for each host with pages that were asked for and still wait."""
    outage = (
        "Three pages in a row refused us, as in an outage, so these wait a day at most. Name a page to read it now."
    )
    return [
        f"{host.name}: {host.asked:,} could not be requested yet. "
        + (outage if outages.is_held(host, survey.clock.now()) else "`surveyor status` says why.")
        for host in survey.hosts()
        if host.asked
    ]


@contextmanager
def runner_for(home: LocalHome, watcher: Watcher, purpose: Purpose = Purpose.CRAWL) -> Iterator[Runner]:
    with closing(HttpClient(home.survey.clock)) as client:
        yield Runner(home.survey, client, home.publish, watcher, purpose, while_waiting=home.index_for_search)
