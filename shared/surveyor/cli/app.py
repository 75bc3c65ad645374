"""The command's entry point: finds the subcommand, and turns errors into exit codes."""

import gc
import os
import sys
from importlib import import_module
from typing import Annotated, Any, NamedTuple

import typer
from typer.core import TyperGroup

from surveyor import __version__
from surveyor.cli.output import note, say
from surveyor.errors import SurveyorError


class Listing(NamedTuple):
    module: str  # in this package
    summary: str  # the line in `surveyor --help`


COMMANDS = {
    "demo": Listing("crawl", "Crawl a built-in handbook, then show the live site."),
    "init": Listing("crawl", "Write a settings file from a few URLs, or from a survey."),
    "crawl": Listing("crawl", "Run the survey on this machine."),
    "refresh": Listing("crawl", "Read some pages, or all, again now."),
    "status": Listing("status", "Show each host's progress, and what was left out."),
    "why": Listing("status", "Say why a page was read, is waiting or was left out."),
    "withdraw": Listing("status", "Delete a page's public text, and keep the page out."),
    "serve": Listing("serve", "Serve the public site and search on this machine."),
    "search": Listing("search", "Search crawled, bookmarked and mirrored pages."),
    "read": Listing("search", "Fetch one page and keep it as a private bookmark."),
    "mirror": Listing("search", "Check and copy another survey's pages, for search."),
    "mcp": Listing("mcp", "Serve search and pages to a coding agent, over stdio."),
    "show": Listing("history", "Print a page's stored text, or one section of it."),
    "changes": Listing("history", "List the pages that were added, changed, moved or removed."),
    "diff": Listing("history", "Show how one page, or every changed page, differs."),
    "receipt": Listing("history", "Print a proof of one reading that can be checked offline."),
    "log": Listing("history", "List visits, of one page or of all."),
    "extract": Listing("extract", "Print the text of a saved page, exactly as it is hashed."),
    "verify": Listing("verify", "Check a page's record against the live page."),
    "audit": Listing("verify", "Check a whole ledger, its texts and the survey's conduct."),
    "recover": Listing("recover", "Bring a restored store level with its own later ledger."),
    "export": Listing("export", "Write the corpus as a dataset."),
    "train": Listing("export", "Train a small language model on an export."),
}


class LazyGroup(TyperGroup):
    """Imports a command's module only when that command is used, so `--help` loads none of them."""

    def list_commands(self, ctx: Any) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            self.commands = dict.fromkeys(COMMANDS, self)  # Typer suggests the nearest of these names
            return None
        module = import_module(f"{__package__}.{COMMANDS[cmd_name].module}")
        gc.freeze()  # what is imported stays, and collecting it at exit would be a tenth of a short command
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        single.registered_commands = [
            info for info in module.commands.registered_commands if (info.name or info.callback.__name__) == cmd_name
        ]
        return typer.main.get_command(single)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, listing.summary) for name, listing in COMMANDS.items()])


app = typer.Typer(
    cls=LazyGroup,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Rich's help pages would double the start-up time
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"surveyor {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """A polite crawler of documentation sites whose corpus anyone can verify. Try `surveyor demo`."""


def main() -> None:
    try:
        app(prog_name="surveyor")
    except SurveyorError as error:
        note(f"surveyor: {error}")
        sys.exit(error.exit_code)
    except BrokenPipeError:
        # The reader has what it wanted, as with `| head`. Keep the exit-time flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        note(f"surveyor: {error.filename}: {error.strerror}" if error.filename else f"surveyor: {error}")
        sys.exit(SurveyorError.exit_code)
