"""The publisher function: the ledger, then any upgrade of the store's format, its timestamp, and the site."""

from typing import TYPE_CHECKING

from aws_lambda_powertools import Logger

from surveyor.aws.wiring import Wiring
from surveyor.crawler.survey import Survey
from surveyor.ledger import upgrade
from surveyor.ledger.publisher import publish_ledger
from surveyor.ledger.stamps import stamp_checkpoint
from surveyor.site.publisher import publish_site
from surveyor.store.aws import side_by_side
from surveyor.store.ports import Each
from surveyor.store.ssm import KeyParameter
from surveyor.tlog.keys import KeyKeeper

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.typing import LambdaContext


class PublisherFunction:
    def __init__(self, survey: Survey, keys: KeyKeeper, public_url: str, each: Each = map) -> None:
        self._survey, self._keys, self._public_url, self._each = survey, keys, public_url, each
        self._logger = Logger(service="publisher")

    @classmethod
    def deployed(cls) -> "PublisherFunction":
        wiring = Wiring.from_environment()
        keys = KeyParameter(wiring.aws.client("ssm"), wiring.key_parameter)
        return cls(wiring.survey(), keys, wiring.public_url, side_by_side())

    def __call__(self, event: object, context: "LambdaContext") -> dict[str, bool]:
        """`done` is false when time ran short or another publisher was in the way. The event is not read."""
        survey = self._survey
        survey.refresh()
        done = self._publish_ledger(context)
        if done and upgrade.is_needed(survey):
            upgraded = upgrade.upgrade(survey, survey.clock.now() + _seconds_left(context) / 3)
            done = self._publish_ledger(context) and upgraded
        stamp_checkpoint(survey)
        publish_site(survey, self._each)
        self._logger.info("published", done=done)
        return {"done": done}

    def _publish_ledger(self, context: "LambdaContext") -> bool:
        return publish_ledger(self._survey, self._keys, f"{self._public_url}/ledger", seconds=_seconds_left(context))


def _seconds_left(context: "LambdaContext") -> float:
    return context.get_remaining_time_in_millis() / 1000
