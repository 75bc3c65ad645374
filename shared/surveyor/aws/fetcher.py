"""The fetcher function. A job that is more than a second early goes back to the queue until its time."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

# These come before anything that imports pydantic, or Powertools loads its parser too, for a third more cold start.
from aws_lambda_powertools import Logger
from aws_lambda_powertools.utilities.batch import BatchProcessor, EventType, process_partial_response
from aws_lambda_powertools.utilities.data_classes.sqs_event import SQSRecord

from surveyor.aws import sizing
from surveyor.aws.wiring import Wiring
from surveyor.clock import MINUTE
from surveyor.crawler.fetcher import Fetcher
from surveyor.crawler.models import Job
from surveyor.crawler.politeness import Later
from surveyor.crawler.survey import Survey
from surveyor.entries import Visit
from surveyor.errors import SurveyorError
from surveyor.extract.result import Extraction
from surveyor.extract.worker import Extractor
from surveyor.http.client import HttpClient
from surveyor.http.messages import Web
from surveyor.store.aws import translated
from surveyor.store.sqs import SqsQueue

if TYPE_CHECKING:
    from aws_lambda_powertools.utilities.batch.types import PartialItemFailureResponse
    from aws_lambda_powertools.utilities.typing import LambdaContext
    from mypy_boto3_sqs import SQSClient

MAX_DEFERRALS = 15  # each counts as a receipt, and the queue itself dead-letters a message after 20
LAST_RECEIPT = 5  # a job that fails on this receipt, or a later one, is not tried again
_REDELIVERY_SECONDS = 30  # how late the queue may bring back a deferred job
_ABANDONED_SECONDS = 5 * MINUTE  # only a visibility timeout brings a job back this long after it expired
_SHORT_WAIT_SECONDS = 1.1  # the queue counts in whole seconds, so it would turn a short cooldown into a long one
_STEPS = 10  # taken for one message in one invocation


class JobQueue(Protocol):
    def defer(self, receipt: str, seconds: float) -> None: ...

    def dead_letter(self, receipt: str, body: str) -> None: ...


class SqsJobQueue(SqsQueue):
    def __init__(self, client: "SQSClient", url: str, dead_letter_url: str) -> None:
        super().__init__(client, url)
        self._dead_letters = SqsQueue(client, dead_letter_url)

    def dead_letter(self, receipt: str, body: str) -> None:
        self._dead_letters.send(body, 0)
        with translated(self._url):
            self._client.delete_message(QueueUrl=self._url, ReceiptHandle=receipt)


class _Deferred(Exception):
    """Reported as a failure, which is the only way to keep Lambda from deleting a message."""


@dataclass
class _Attempt:
    """One delivery of a job, and how far it got."""

    receipts: int
    expires: float = float("inf")
    requested: bool = False  # it has used up its job by making a request, so a retry would do nothing

    def can_be_retried(self, now: float) -> bool:
        """The retry comes `receipts` seconds from now. A job that expired first would vanish as if it were done."""
        in_time = now + self.receipts + _REDELIVERY_SECONDS < self.expires
        return in_time and self.receipts < LAST_RECEIPT and not self.requested


class FetcherFunction:
    def __init__(self, survey: Survey, queue: JobQueue, web: Web, megabytes: int) -> None:
        """`megabytes` is the function's MemorySize."""
        self._survey, self._queue, self._web, self._megabytes = survey, queue, web, megabytes
        self._extractor, self._worker_bytes = Extractor(), 0
        self._fetcher = Fetcher(survey, extract=self._extract)
        self._batch = BatchProcessor(EventType.SQS, raise_on_entire_batch_failure=False)
        self._logger = Logger(service="fetcher", serialize_stacktrace=False)
        survey.on_visit = self._log_visit

    @classmethod
    def deployed(cls) -> "FetcherFunction":
        wiring = Wiring.from_environment()
        survey = wiring.survey()
        queue = SqsJobQueue(wiring.aws.client("sqs"), wiring.queue_url, wiring.dead_letter_queue_url)
        megabytes = int(os.environ.get("AWS_LAMBDA_FUNCTION_MEMORY_SIZE", sizing.WHOLE_CORE_MEGABYTES))
        return cls(survey, queue, HttpClient(survey.clock), megabytes)

    def __call__(self, event: dict[str, Any], context: "LambdaContext") -> "PartialItemFailureResponse":
        """If every job failed, so does the invocation: Lambda's own count of errors is what the alarm watches."""
        response = process_partial_response(event, self._handle, self._batch, context)
        errors = [error for _, error, _ in self._batch.exceptions if error and not isinstance(error, _Deferred)]
        if len(errors) == len(event["Records"]):
            raise errors[0]
        return response

    def _handle(self, record: SQSRecord, lambda_context: "LambdaContext") -> None:
        attempt, clock = _Attempt(int(record.attributes.approximate_receive_count)), self._survey.clock
        try:
            later = self._work(Job.from_message(record.body), attempt, lambda_context)
        except Exception:
            retried = attempt.can_be_retried(clock.now())
            self._logger.exception("job failed", job=record.body[:2000], receipts=attempt.receipts, retried=retried)
            if retried:
                self._queue.defer(record.receipt_handle, attempt.receipts)
            else:
                self._queue.dead_letter(record.receipt_handle, record.body)
            raise
        if later and attempt.receipts > MAX_DEFERRALS:
            self._logger.warning("job dropped; the planner will propose its page again", job=record.body)
        elif later:
            self._queue.defer(record.receipt_handle, later.at - clock.now())
            raise _Deferred

    def _work(self, job: Job, attempt: _Attempt, context: "LambdaContext") -> Later | None:
        """Does all that needs no long wait. Returns the time to go on, or None if the job is over."""
        survey, attempt.expires = self._survey, job.expires
        if attempt.receipts > 1 and survey.clock.now() > job.expires + _ABANDONED_SECONDS:
            raise SurveyorError("an earlier fetcher never answered for this job: Lambda killed or throttled it")
        if survey.stored_settings is None:  # we were started before the first tick
            survey.refresh()
        if survey.stored_settings is None:
            return None
        for _ in range(_STEPS):
            if not self._has_time(context):
                break
            step = self._fetcher.begin(job)
            if step is None or (isinstance(step, Later) and step.at - survey.clock.now() > _SHORT_WAIT_SECONDS):
                return step
            if isinstance(step, Later):
                survey.clock.sleep(step.at - survey.clock.now())
            else:
                attempt.requested = not self._fetcher.outlasts(job, step)
                self._fetcher.finish(step, self._web.get(step.request))
                if attempt.requested:
                    return None
        return Later(survey.clock.now())

    def _has_time(self, context: "LambdaContext") -> bool:
        """A request that was cut off by Lambda's timeout would cost the site a second one."""
        needed = sizing.request_seconds(self._survey.limits, self._megabytes)
        return context.get_remaining_time_in_millis() >= needed * 1000

    def _extract(self, body: bytes, content_type: str | None) -> Extraction:
        """Parses under a cap that leaves the handler its own memory, so that a bad page kills only the worker."""
        if (cap := sizing.worker_bytes(self._survey.limits, self._megabytes)) != self._worker_bytes:
            self._extractor.close()
            self._extractor, self._worker_bytes = Extractor(memory_bytes=cap), cap
        return self._extractor.extract(body, content_type)

    def _log_visit(self, visit: Visit) -> None:
        self._logger.info("visit", url=visit.url, outcome=visit.outcome, reason=visit.reason, status=visit.status)
