"""Whether a crawl is running in a data folder. Each shares a lock, which ends with its process however that dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Protocol, runtime_checkable

from surveyor.crawler.survey import Survey

_STAMP_BYTES = 16


@runtime_checkable
class _InDataFolder(Protocol):
    root: Path


def _lock_file(survey: Survey) -> Path | None:
    """It holds the time at which the latest crawl began. A stack has none."""
    return survey.files.root.with_name("crawl.lock") if isinstance(survey.files, _InDataFolder) else None


@contextmanager
def _holding(path: Path, flags: int, lock: int) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o666)
    try:
        fcntl.flock(descriptor, lock)
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def running(survey: Survey) -> Iterator[None]:
    with ExitStack() as stack:
        if path := _lock_file(survey):
            descriptor = stack.enter_context(_holding(path, os.O_RDWR | os.O_CREAT, fcntl.LOCK_SH))
            os.write(descriptor, f"{survey.clock.now():{_STAMP_BYTES}.3f}".encode())
        yield


def running_since(survey: Survey) -> float | None:
    """None if no crawl is running. A stack's ticks never end, so it has run since it took up its settings."""
    if (path := _lock_file(survey)) is None:
        return survey.stored_settings.adopted_at if survey.stored_settings else None
    try:
        # Those who ask take turns, or one would take another's try at the lock for a crawl.
        with (
            _holding(path.parent, os.O_RDONLY, fcntl.LOCK_EX),
            _holding(path, os.O_RDONLY, fcntl.LOCK_EX | fcntl.LOCK_NB),
        ):
            return None
    except FileNotFoundError:
        return None
    except BlockingIOError:
        return float(path.read_bytes() or survey.clock.now())
