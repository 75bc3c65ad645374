"""`surveyor mcp`."""

from typing import Annotated

import typer

from surveyor.cli.options import DEFAULT_DATA, Data, published_folder
from surveyor.cli.output import stages
from surveyor.cli.search import Semantic

commands = typer.Typer()


@commands.command()
def mcp(
    data: Data = DEFAULT_DATA,
    bookmarks: Annotated[bool, typer.Option("--bookmarks", help="Serve your private bookmarks too.")] = False,
    semantic: Semantic = False,
) -> None:
    """Serve search, pages and their history to a coding agent, over stdio. Needs the `mcp` extra.

    It makes no request, and serves only text whose `uses` include ai-input.
    """
    from surveyor.mcp_server import serve

    with stages() as progress:
        serve(published_folder(data).path, bookmarks=bookmarks, semantic=semantic, progress=progress)
