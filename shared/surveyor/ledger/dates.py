"""The DATE of `--at` and `--since`, and the place in the ledger that it stands for."""

import re
import time
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta

from surveyor.clock import DAY, HOUR, MINUTE, epoch
from surveyor.errors import UsageError
from surveyor.ledger.reader import Reader
from surveyor.ledger.schema import time_of

When = str | date | timedelta
"""A day or a time, in UTC unless it has an offset; or a length of time before now, such as `36h` or `7d`."""

CLOCK_STEP_SECONDS = 10 * MINUTE
"""Entries are logged promptly, so one dated this long before an earlier one shows a clock set back."""

_DATE = re.compile(r"\d{4}-\d\d-\d\d(?P<time>[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?", re.ASCII)
_AGO = re.compile(r"(\d{1,6}(?:\.\d{1,6})?) ?([SMHDW])", re.ASCII)
_UNITS = {"S": 1, "M": MINUTE, "H": HOUR, "D": DAY, "W": 7 * DAY}
_INSTANT = 0.0005  # half of the millisecond to which entries are dated


def at_moment(when: When, option: str = "--at") -> float:
    """The last moment, in seconds since the epoch, that `--at` includes. A day means its end."""
    start, is_day = _parse(when, option)
    return start + DAY - _INSTANT if is_day else start


def since_moment(when: When, option: str = "--since") -> float:
    """The last moment that `--since` leaves out. A day means its start."""
    return _parse(when, option)[0] - _INSTANT


def size_at(log: Reader, moment: float) -> int:
    """The size that the ledger had at a moment: up to and including the last entry dated no later than that.

    It reads backwards from the end, so its cost follows the number of later entries. A binary search would be misled
    by entries that a wrong clock dated ahead. Here they take their place from the rightly dated ones that follow.
    """
    return next((index + 1 for index, entry in log.entries_backwards() if epoch(time_of(entry)) <= moment), 0)


def _parse(when: When, option: str) -> tuple[float, bool]:
    """When it starts, and whether it is a whole day."""
    if isinstance(when, timedelta):
        return time.time() - when.total_seconds(), False
    text = str(when).strip().upper()
    if ago := _AGO.fullmatch(text):
        return time.time() - float(ago[1]) * _UNITS[ago[2]], False
    if found := _DATE.fullmatch(text):
        with suppress(ValueError, OverflowError):
            start = datetime.fromisoformat(text)
            return start.replace(tzinfo=start.tzinfo or UTC).timestamp(), not found["time"]
    forms = "a day like 2027-01-04, a time like 2027-01-04T16:18:00Z, or a time ago like 36h or 7d"
    raise UsageError(f"{option}: {str(when)[:80]!r} is not {forms}.")
