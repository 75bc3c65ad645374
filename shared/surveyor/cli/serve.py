"""`surveyor serve`."""

import threading
import webbrowser
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from surveyor.cli.options import DEFAULT_DATA, Data
from surveyor.cli.output import note, stages
from surveyor.cli.search import Semantic
from surveyor.crawler.presence import running_since
from surveyor.errors import SurveyorError
from surveyor.ledger.restored import check_folder
from surveyor.local import LocalHome
from surveyor.search.library import Library
from surveyor.search.web_page import search_page
from surveyor.site.render import render
from surveyor.site.server import open_server

commands = typer.Typer()

Port = Annotated[
    int | None,
    typer.Option("--port", metavar="N", min=0, max=65535, help="By default 8420, or any free port if that is taken."),
]


@commands.command()
def serve(data: Data = DEFAULT_DATA, port: Port = None, semantic: Semantic = False) -> None:
    """Show the public site and search, on this machine only."""
    show(data, port, semantic=semantic)


def show(data: Path, port: int | None = None, *, open_browser: bool = False, semantic: bool = False) -> None:
    """Print the site's address, and serve until Ctrl-C. A crawl may be running in the same folder."""
    check_folder(data)
    home, private = LocalHome(data), {"search": search_page(data, render, semantic=semantic)}
    if semantic:
        with stages() as progress:
            Library(data).search("", semantic=True, progress=progress)  # so that no browser waits for the embedding
    with open_server(home.folder.files.root, port, private) as server, suppress(KeyboardInterrupt):
        server.meanwhile = keeping_up(home)
        print(server.url, flush=True)
        note("The live plate is at this address, for this machine only. Ctrl-C stops it.")
        if open_browser:  # on a thread, since some browsers do not return until they are closed
            threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()
        server.serve_forever()


def keeping_up(home: LocalHome) -> Callable[[], None]:
    """Publishes now, and gives a function that does so again once a crawl has ended: one that is killed cannot."""

    began_at = running_since(home.survey)

    def publish() -> None:
        try:
            home.publish()
        except SurveyorError as error:
            note(f"The site could not be brought up to date, and is shown as it is: {error}")

    def look() -> None:
        nonlocal began_at
        earlier, began_at = began_at, running_since(home.survey)
        if earlier is not None and began_at is None:
            publish()

    publish()
    return look
