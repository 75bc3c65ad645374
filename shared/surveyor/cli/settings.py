"""Settings for a command: asking a person for what is missing."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import typer

from surveyor import configure
from surveyor.cli.output import note
from surveyor.configure import Followed, Options
from surveyor.configure import reader_settings as reader_settings
from surveyor.settings import IdentityMissing, Settings

T = TypeVar("T")


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def with_contact(attempt: Callable[[Options], T], options: Options) -> T:
    """On a terminal, ask for a contact if the attempt needs one."""
    try:
        return attempt(options)
    except IdentityMissing:
        if not can_ask():
            raise
    note("Every request tells the site's owner how to reach you.")
    return attempt(replace(options, contact=typer.prompt("Your URL or e-mail address", err=True)))


def settings_for(
    data: Path, config: Path | None, seeds: Sequence[str], cooldown: float | None, contact: str | None
) -> tuple[Settings, Followed | None]:
    given = Options(seeds, config, cooldown, contact)
    return with_contact(lambda options: configure.settings_for(data, options, note), given)
