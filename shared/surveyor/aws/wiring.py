"""What a function knows of its stack: the variables that template.yaml sets, and the adapters made from them."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from surveyor.clock import Clock, SystemClock
from surveyor.crawler.survey import Survey
from surveyor.store.aws import Aws
from surveyor.store.dynamodb import DynamoTable
from surveyor.store.s3 import S3Files
from surveyor.store.sqs import SqsQueue

_AMAZON_ROOTS = Path(__file__).with_name("amazon-roots.pem")  # the layer's build writes it


@dataclass(frozen=True)
class Wiring:
    stack_name: str
    table_name: str
    bucket_name: str
    queue_url: str
    key_parameter: str
    public_url: str
    dead_letter_queue_url: str = ""
    emulator_url: str = ""

    @classmethod
    def from_environment(cls) -> "Wiring":
        return cls(
            **{name: os.environ[name.upper()] for name in cls.__dataclass_fields__ if name.upper() in os.environ}
        )

    @cached_property
    def aws(self) -> Aws:
        if self.emulator_url:
            return Aws(self.emulator_url)
        aws = Aws()
        # AWS closes idle connections between ticks, and the SDK parses its whole CA bundle for each new one. In the
        # commercial regions every certificate comes from Amazon's own few roots, which take far less CPU to load.
        if _AMAZON_ROOTS.exists() and aws.session.region_name in aws.session.get_available_regions("dynamodb"):
            os.environ.setdefault("AWS_CA_BUNDLE", str(_AMAZON_ROOTS))
        return aws

    def survey(self, clock: Clock | None = None) -> Survey:
        return open_survey(self.aws, self.table_name, self.bucket_name, clock)

    def queue(self) -> SqsQueue:
        return SqsQueue(self.aws.client("sqs"), self.queue_url)


def open_survey(aws: Aws, table_name: str, bucket_name: str, clock: Clock | None = None) -> Survey:
    table, files = DynamoTable(aws.client("dynamodb"), table_name), S3Files(aws.client("s3"), bucket_name)
    return Survey(table, files, clock or SystemClock())
