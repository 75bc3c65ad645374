"""Options that several commands share."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Protocol

import typer

from surveyor.errors import UsageError

# Every command loads this module, so it imports the rest only when that is used.
if TYPE_CHECKING:
    from surveyor.crawler.survey import Survey
    from surveyor.store.folder import DataFolder

DEFAULT_DATA = Path("surveyor-data")
_LONGEST_FILE_NAME = 255  # in bytes; to ask after a longer one is an error


def from_home(path: Path | None) -> Path | None:
    """No shell expands the `~` of `--data=~/docs`, or of an argument in an agent's JSON settings."""
    return path and Path(os.path.expanduser(path))  # noqa: PTH111  (Path's own method raises for an unknown user)


def _data_folder(typed: Path) -> Path:
    path = from_home(typed) or typed
    _refuse_public(path, [path])
    return path


def _data_folder_to_make(typed: Path) -> Path:
    """A store inside a public folder would put its signing key where anyone can fetch it."""
    path = from_home(typed) or typed
    _refuse_public(path, [path, *path.resolve().parents])
    return path


def _refuse_public(data: Path, folders: list[Path]) -> None:
    from surveyor.store.folder import DataFolder

    if DataFolder.exists(data):
        return
    from surveyor.tlog.checkpoint import CHECKPOINT_KEY

    if public := next((folder for folder in folders if (folder / CHECKPOINT_KEY).is_file()), None):
        advice = (
            f"Give --data {shlex.quote(str(public.parent))}"
            if DataFolder.exists(public.parent)
            else "To read that survey, give its folder to --from or `surveyor mirror`"
        )
        raise UsageError(f"{public} is a survey's public folder, so --data cannot be in it. {advice}.")


def _verifier_key(typed: str | None) -> str | None:
    if typed and _is_file(typed):
        raise UsageError(f'--key takes the key itself, not its file. Write --key "$(cat {shlex.quote(typed)})"')
    return typed


def _is_file(typed: str) -> bool:
    return len(os.fsencode(typed)) <= _LONGEST_FILE_NAME and Path(typed).is_file()


Data = Annotated[Path, typer.Option("--data", metavar="DIR", callback=_data_folder, help="The data folder.")]
DataToMake = Annotated[
    Path, typer.Option("--data", metavar="DIR", callback=_data_folder_to_make, help="The data folder. It may be new.")
]
Stack = Annotated[str | None, typer.Option("--stack", metavar="NAME", help="A deployed stack, in place of --data.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Config = Annotated[Path | None, typer.Option("--config", metavar="FILE", callback=from_home, help="A settings file.")]
Key = Annotated[
    str | None,
    typer.Option(
        "--key",
        metavar="KEY",
        callback=_verifier_key,
        help="The log's verifier key. Otherwise the first one seen there is kept.",
    ),
]
Cooldown = Annotated[
    float | None,
    typer.Option(
        min=0, metavar="SECONDS", help="Time between requests to a host. Under 20, it also lifts the tick budget."
    ),
]
Contact = Annotated[
    str | None,
    typer.Option("--contact", metavar="URL_OR_EMAIL", help="Where a site's owner can reach you. Sets the User-Agent."),
]
Uses = Annotated[
    str | None,
    typer.Option(
        "--uses", metavar="LIST", help="What the text is for: any of search,ai-input,ai-train. It can only narrow."
    ),
]
Private = Annotated[bool, typer.Option("--private", help="Do not publish the text. This cannot be undone.")]


def open_home(data: Path, stack: str | None) -> "Home":
    if stack is not None:
        if data != DEFAULT_DATA:
            raise UsageError("give --data or --stack, not both")
        from surveyor.aws.stack import StackHome

        return StackHome(stack)
    from surveyor.local import LocalHome

    return LocalHome(data)


def published_folder(data: Path) -> "DataFolder":
    """A crawl that was killed may have left visits, and withdrawals among them, that are not in its ledger yet."""
    from surveyor.store.folder import DataFolder
    from surveyor.store.ports import OUTBOX

    folder = DataFolder(data)
    if folder.writable and folder.table.query(OUTBOX, limit=1):
        open_home(data, None).publish()
    return folder


def url_argument(text: str) -> str:
    """The normalised form of a URL that was typed, with or without its scheme."""
    from surveyor.http import urls

    if _is_file(text):
        raise UsageError(f"{text} is a file, not a URL. For the URLs in it, write $(cat {shlex.quote(text)})")
    return urls.required(text)


class Home(Protocol):
    @property
    def survey(self) -> "Survey": ...

    @property
    def source(self) -> str:
        """Its public store, as a SOURCE for `verify` and `audit`."""

    @property
    def paused(self) -> bool:
        """Its schedule is switched off."""

    def publish(self) -> None:
        """Bring the ledger and the site up to date, and delete withdrawn texts."""

    def dead_letters(self) -> int | None:
        """None where there is no queue."""
