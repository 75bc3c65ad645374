"""The planner function: puts the deployed settings in force, spends a tick, and says whether the survey has stalled."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import MetricUnit, single_metric

from surveyor.aws.wiring import Wiring
from surveyor.clock import HOUR, MINUTE
from surveyor.crawler import planner, stored_settings
from surveyor.crawler.models import OUTBOX
from surveyor.crawler.survey import Survey
from surveyor.crawler.transaction import outbox_sort
from surveyor.ledger.head import HEAD, LedgerHead
from surveyor.settings import Settings, validate
from surveyor.store.aws import side_by_side
from surveyor.store.ports import Each
from surveyor.store.records import read

_OUTBOX_SECONDS, _OUTBOX_TICKS = 15 * MINUTE, 3  # an entry that has waited longer than both is stuck
_MISSES = 12  # requests in a row that give no text, before that is taken for a fault
_RECENT_SECONDS = HOUR  # after this long with no request, the survey is idle rather than failing


class JobSender(Protocol):
    def send_all(self, messages: Sequence[tuple[str, float]], each: Each) -> None: ...


class _Jobs(list[tuple[str, float]]):
    """A tick's messages, gathered so that they can be sent in batches."""

    def send(self, body: str, delay_seconds: float) -> None:
        self.append((body, delay_seconds))


class PlannerFunction:
    def __init__(self, survey: Survey, queue: JobSender, settings: Settings, stack_name: str, each: Each = map) -> None:
        self._each = each
        self._survey, self._queue, self._settings, self._stack_name = survey, queue, settings, stack_name
        self._logger = Logger(service="planner")

    @classmethod
    def deployed(cls, settings_file: Path) -> "PlannerFunction":
        """`settings_file` is the JSON that the build made of surveyor.toml and its seed files."""
        wiring = Wiring.from_environment()
        settings = validate(json.loads(settings_file.read_bytes())).with_manual(f"{wiring.public_url}/manual")
        return cls(wiring.survey(), wiring.queue(), settings, wiring.stack_name, side_by_side())

    def __call__(self, event: object, context: object) -> dict[str, Any]:
        """The event is not read: the clock and the last tick decide whether there is a budget to spend."""
        stored_settings.apply_settings(self._survey, self._settings)
        tick = planner.plan(self._survey, jobs := _Jobs(), self._each)
        self._queue.send_all(jobs, self._each)
        stalled = {
            "fetchers": planner.is_stalled(tick or planner.last_tick(self._survey)),
            "publisher": self._outbox_is_stuck(),
            "pages": self._no_page_is_read(),
        }
        result = {
            "planned": tick.planned if tick else 0,
            "repeated": tick is None,
            "stalled": [who for who, it_is in stalled.items() if it_is],
        }
        if result["stalled"]:
            self._logger.warning("tick", extra=result)
            with single_metric("Stalled", MetricUnit.Count, 1, namespace="Surveyor") as metric:
                metric.add_dimension("service", self._stack_name)
        else:
            self._logger.info("tick", extra=result)
        return result

    def _outbox_is_stuck(self) -> bool:
        survey = self._survey
        oldest = survey.clock.now() - max(_OUTBOX_SECONDS, _OUTBOX_TICKS * survey.limits.tick_seconds)
        return any(key.sort < outbox_sort(oldest, "") for key, _ in survey.table.query(OUTBOX, limit=1))

    def _no_page_is_read(self) -> bool:
        """A survey that holds nothing finds no links, and so makes few requests. For it, one miss is enough."""
        survey = self._survey
        head = read(survey.table, LedgerHead, HEAD)
        recent = max(_RECENT_SECONDS, _OUTBOX_TICKS * survey.limits.tick_seconds)
        if head is None or not head.misses.count or survey.clock.now() - head.misses.last_at > recent:
            return False
        origins = (origin for host in survey.hosts() for origin in host.origins.values())
        return head.misses.count >= _MISSES or not any(origin.held for origin in origins)
