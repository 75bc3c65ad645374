"""What Lambda hands to a function, and a queue that only takes notes."""

import copy
import json
from types import SimpleNamespace

from tests.store.aws_stores import ROOT

_RECORD = json.loads((ROOT / "events/fetch.json").read_text())["Records"][0]


def sqs_event(*bodies, receipts=1, handle="handle"):
    records = [copy.deepcopy(_RECORD) for _ in bodies]
    for number, (record, body) in enumerate(zip(records, bodies, strict=True)):
        record |= {"messageId": str(number), "body": body, "receiptHandle": handle}
        record["attributes"]["ApproximateReceiveCount"] = str(receipts)
    return {"Records": records}


def context(clock, seconds=180):
    until = clock.now() + seconds
    return SimpleNamespace(get_remaining_time_in_millis=lambda: int((until - clock.now()) * 1000))


class Recorded:
    def __init__(self):
        self.sent, self.deferred, self.dead = [], [], []

    def send_all(self, messages, each):
        self.sent += messages

    def defer(self, receipt, seconds):
        self.deferred.append(seconds)

    def dead_letter(self, receipt, body):
        self.dead.append(body)
