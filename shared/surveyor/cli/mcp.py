"""`surveyor mcp`."""

from typing import Annotated

import typer

from surveyor.cli.options import DEFAULT_DATA, Contact, DataToMake, published_folder
from surveyor.cli.output import stages
from surveyor.cli.search import Semantic
from surveyor.errors import UsageError

commands = typer.Typer()

_MAX_SITES = 20


@commands.command()
def mcp(
    data: DataToMake = DEFAULT_DATA,
    bookmarks: Annotated[bool, typer.Option("--bookmarks", help="Serve your private bookmarks too.")] = False,
    semantic: Semantic = False,
    allow_crawl: Annotated[
        bool, typer.Option("--allow-crawl", help="Let the agent add and refresh sites, and run the survey meanwhile.")
    ] = False,
    contact: Contact = None,
    max_sites: Annotated[
        int, typer.Option(min=0, metavar="N", help="The most sites that agents may add.")
    ] = _MAX_SITES,
    private_host: Annotated[
        list[str] | None,
        typer.Option(metavar="HOST[:PORT]", help="A private address that the agent may add. It can be repeated."),
    ] = None,
) -> None:
    """Serve search, pages and their history to a coding agent, over stdio. Needs the `mcp` extra.

    It serves only text whose `uses` include ai-input. Without --allow-crawl it makes no request. With it, the folder
    may be new, and other people's sites need a --contact.
    """
    from surveyor.mcp_server.crawling import Crawling, Permission
    from surveyor.mcp_server.server import serve

    permission = Permission(max_sites, contact, private_host or ())
    if not allow_crawl and permission != Permission(_MAX_SITES):
        raise UsageError("--contact, --max-sites and --private-host go with --allow-crawl")
    crawling = Crawling(data, permission) if allow_crawl else None
    with stages() as progress:
        serve(published_folder(data).path, bookmarks=bookmarks, semantic=semantic, crawling=crawling, progress=progress)
