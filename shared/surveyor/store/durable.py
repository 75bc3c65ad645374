"""Making what was written survive a power cut."""

import fcntl
import os
from contextlib import suppress
from pathlib import Path


def sync_open(descriptor: int) -> None:
    """On macOS, `fsync` leaves the data in the drive's own cache."""
    if full := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # network and some other file systems lack it
            fcntl.fcntl(descriptor, full)
            return
    os.fsync(descriptor)


def sync(path: Path) -> None:
    """For a file, or for the names in a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        sync_open(descriptor)
    finally:
        os.close(descriptor)
