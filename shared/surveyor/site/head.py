"""`site/head.json`: all that the plate shows, the newest rows of each journal, and the publisher's place in the ledger.

It is the one file of the site that an ordinary tick rewrites. It holds no page's text or title.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple, Self

from pydantic import BaseModel, ValidationError

from surveyor.clock import DAY, HOUR, MINUTE
from surveyor.crawler.activity import Phase
from surveyor.errors import UsageError
from surveyor.settings import Settings
from surveyor.site.hosts import HostState
from surveyor.site.journal import Journal, VisitRow

HEAD_KEY = "site/head.json"
HEAD_VERSION = 3

MAX_BARS = 72
# Each divides the next, so that bars merge exactly. Past the last, the width doubles.
_WIDTHS = (1, 5, 10, 30, MINUTE, 5 * MINUTE, 10 * MINUTE, 30 * MINUTE, HOUR, 3 * HOUR, 6 * HOUR, 12 * HOUR, DAY)


class VisitChart(BaseModel):
    """Requests for pages over the whole life of a survey, in a bounded number of bars."""

    seconds: int = 1  # the width of a bar
    bars: dict[int, dict[str, int]] = {}  # by its start: how many visits of each kind

    def add(self, visits: Iterable[tuple[int, str]]) -> None:
        """Each visit is its time and its kind."""
        for moment, kind in visits:
            self._count(moment, kind, 1)
        while self.bars and (max(self.bars) - min(self.bars)) // self.seconds >= MAX_BARS:
            self.seconds = next((width for width in _WIDTHS if width > self.seconds), self.seconds * 2)
            narrow, self.bars = self.bars, {}
            for start, counts in narrow.items():
                for kind, count in counts.items():
                    self._count(start, kind, count)

    def _count(self, moment: int, kind: str, count: int) -> None:
        bar = self.bars.setdefault(moment - moment % self.seconds, {})
        bar[kind] = bar.get(kind, 0) + count


class Plate(NamedTuple):
    entry: int
    url: str
    read_at: str


class Terms(BaseModel):
    """What the pages need of the settings."""

    name: str
    tick_seconds: float
    revisit_seconds: float
    publish: bool
    delay_factor: float
    longest_wait_seconds: float  # that `delay_factor` can bring about

    @classmethod
    def of(cls, settings: Settings) -> Self:
        limits = settings.limits
        return cls(
            name=settings.identity.name,
            tick_seconds=limits.tick_seconds,
            revisit_seconds=limits.revisit_seconds,
            publish=settings.publish,
            delay_factor=limits.delay_factor,
            longest_wait_seconds=limits.max_crawl_delay_seconds,
        )


class Stamping(BaseModel):
    """How things stand with the timestamp authority."""

    summary: str
    trouble: bool


class SiteHead(BaseModel):
    v: Literal[3] = 3
    log: str = ""  # the origin of the ledger that the site describes
    size: int = 0  # entries of that ledger that have been taken in
    last_reroute: str = ""  # the sort key of the last Reroute that has been taken in
    terms: Terms | None = None
    activity: list[Phase] = []
    stamping: Stamping | None = None
    last_request_at: float | None = None
    hosts: list[HostState] = []
    other_hosts: dict[str, str] = {}  # the journals' folders of hosts that were asked for a site file and no page
    plates: list[Plate] = []  # the current pages last read, newest first
    plate: str | None = None  # the first of those entries, byte for byte, so that a browser can check it
    recent: list[VisitRow] = []  # newest first
    chart: VisitChart = VisitChart()
    folder: str = ""  # of the journals' chunks
    chunk_rows: int = 0
    journals: dict[str, Journal] = {}

    def journal(self, name: str) -> Journal:
        return self.journals.get(name) or self.journals.setdefault(name, Journal())


def parse_head(body: bytes | None) -> SiteHead:
    """A head that is missing, damaged or from an earlier release starts afresh. One from a later release is refused."""
    try:
        return SiteHead.model_validate_json(body or b"{}")
    except ValidationError as error:
        for detail in error.errors():
            if detail["loc"] == ("v",) and isinstance(detail["input"], int) and detail["input"] > HEAD_VERSION:
                raise UsageError(f"{HEAD_KEY} has format {detail['input']}. Upgrade surveyor to add to it.") from None
        return SiteHead()
