"""A page's history across its moves. Pure: the readings come from a `Record`.

site/assets/history.js repeats this rule for the record page, and a browser test holds the two together.
"""

from collections.abc import Iterable, Iterator
from itertools import dropwhile, takewhile
from typing import Protocol

from surveyor.current import State
from surveyor.http import urls
from surveyor.ledger.versions import Reading

_SOURCES_TRIED = 20


class Record(Protocol):
    def readings(self, url: str, size: int) -> Iterator[Reading]:
        """A page's own readings among the first `size` entries, newest first: at least the ends of each version."""

    def sources(self, url: str) -> Iterable[str]:
        """The pages that have ever redirected here, the latest first. It may name others too."""


def lineage(record: Record, url: str, size: int) -> Iterator[Reading]:
    """A page's readings, newest first. Before its first text come those of the address that it moved from, if any."""
    readings = record.readings(url, size)
    while True:
        first: Reading | None = None
        held_back: list[Reading] = []  # they have no text, and may turn out to precede the first
        for reading in readings:
            held_back.append(reading)
            if first is None or reading.has_text:
                yield from held_back
                first, held_back = reading if reading.has_text else None, []
        former = first and _former(record, first, held_back[0].ledger_index if held_back else -1, size)
        if not former:
            yield from held_back
            return
        readings = dropwhile(lambda reading: not reading.has_text, record.readings(former.url, size))


def _former(record: Record, first: Reading, absent_at: int, size: int) -> Reading | None:
    """The last text of the page whose move explains the `first` text of another, which had none at `absent_at`.

    A redirect onto a page that was there already explains nothing. So the move has to be seen before that first text,
    unless the two texts are the same: a link often leads to a new address before the old one is revisited.
    """
    found, seen = [], {urls.identity(first.url)}
    targets = [(first.url, -1)]  # each with the entry by which its whole way to `first` had been seen
    for target, led_on_at in targets:
        for source in takewhile(lambda _: len(seen) <= _SOURCES_TRIED, record.sources(target)):
            if urls.identity(source) in seen:
                continue
            seen.add(urls.identity(source))
            text, redirects = _departure(record.readings(source, size))
            moves = [each for each in redirects if each.leads_to == urls.identity(target)]
            moved_at = max(moves[0].ledger_index, led_on_at) if moves else -1
            if moves and text is None:
                targets.append((source, moved_at))
            elif text and moved_at > absent_at and text.ledger_index < first.ledger_index:
                is_same = text.version.sha256 == first.version.sha256
                if is_same or moved_at < first.ledger_index:
                    found.append((is_same, text))
    return max(found)[1] if found else None


def _departure(newest_first: Iterable[Reading]) -> tuple[Reading | None, list[Reading]]:
    """A page's last text, unless that was withdrawn, and the redirects that took its place, oldest first."""
    since: list[Reading] = []
    for reading in takewhile(lambda reading: reading.version.state != State.WITHDRAWN, newest_first):
        if reading.has_text:
            return reading, list(takewhile(lambda later: later.leads_to, reversed(since)))
        since.append(reading)
    return None, since[::-1]
