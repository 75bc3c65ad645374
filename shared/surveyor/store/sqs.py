"""The queue on SQS, which counts in whole seconds. Waits are rounded up, so that nothing comes early."""

import math
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from surveyor.store.aws import translated, until_done
from surveyor.store.ports import MAX_DELAY_SECONDS, Each

if TYPE_CHECKING:
    from mypy_boto3_sqs import SQSClient

_SENT_AT_ONCE = 10


class SqsQueue:
    def __init__(self, client: "SQSClient", url: str) -> None:
        self._client = client
        self._url = url

    def send(self, body: str, delay_seconds: float) -> None:
        with translated(self._url):
            self._client.send_message(QueueUrl=self._url, MessageBody=body, DelaySeconds=_whole(delay_seconds))

    def send_all(self, messages: Sequence[tuple[str, float]], each: Each = map) -> None:
        """Bodies with their delays, ten to a request."""

        def send(entries: list[Any]) -> list[Any]:
            reply = self._client.send_message_batch(QueueUrl=self._url, Entries=entries)
            failed = {failure["Id"] for failure in reply.get("Failed", ())}
            return [entry for entry in entries if entry["Id"] in failed]

        entries = [
            {"Id": str(number), "MessageBody": body, "DelaySeconds": _whole(delay)}
            for number, (body, delay) in enumerate(messages)
        ]
        batches = (entries[start : start + _SENT_AT_ONCE] for start in range(0, len(entries), _SENT_AT_ONCE))
        list(each(partial(until_done, self._url, send), batches))

    def defer(self, receipt: str, seconds: float) -> None:
        """Have a message that was received come again after this long, unless it is deleted."""
        with translated(self._url):
            self._client.change_message_visibility(
                QueueUrl=self._url, ReceiptHandle=receipt, VisibilityTimeout=_whole(seconds)
            )

    def length(self) -> int:
        """About how many messages could be received now."""
        with translated(self._url):
            reply = self._client.get_queue_attributes(
                QueueUrl=self._url, AttributeNames=["ApproximateNumberOfMessages"]
            )
        return int(reply["Attributes"]["ApproximateNumberOfMessages"])


def _whole(seconds: float) -> int:
    return math.ceil(min(max(seconds, 0), MAX_DELAY_SECONDS))
