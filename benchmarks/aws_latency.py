"""DynamoDB and SQS in memory, below the real SDK, with AWS's latencies put in. It serves only what a planner asks.

An emulator would not do: it answers one request at a time, and goes through the whole table for each query.
"""

import base64
import io
import json
import sqlite3
import threading
import time
import zlib
from bisect import bisect_right
from collections import Counter, defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

from botocore.awsrequest import AWSResponse
from urllib3 import HTTPResponse

from surveyor.store.aws import Aws

_SECONDS = {"DynamoDB": 0.008, "AmazonSQS": 0.015}
_BYTES_A_SECOND = 10e6

Json = dict[str, Any]


def _key(item: Json) -> tuple[str, str]:
    return item["p"]["S"], item["s"]["S"]


class SlowAws:
    """It starts with the rows of a SQLite table, and checks no condition of a write."""

    def __init__(self, aws: Aws, database: Path) -> None:
        self.used: Counter[str] = Counter()
        self._lock = threading.Lock()
        self._items: dict[tuple[str, str], Json] = {}
        self._sorts: defaultdict[str, list[str]] = defaultdict(list)
        self._queues: defaultdict[str, list[tuple[str, Json]]] = defaultdict(list)
        with closing(sqlite3.connect(database)) as db:
            for partition, sort, queue, rank, body in db.execute("SELECT * FROM row ORDER BY rank, sort"):
                key = {"p": {"S": partition}, "s": {"S": sort}}
                self._items[partition, sort] = key | {"b": {"B": base64.b64encode(zlib.compress(body)).decode()}}
                (self._queues[queue] if queue else self._sorts[partition]).append((rank, key) if queue else sort)
        aws.session.events.register("before-send", self._answer)

    def _answer(self, request: Any, **_: object) -> AWSResponse:
        service, operation = request.headers["X-Amz-Target"].decode().split(".")
        reply = json.dumps(getattr(self, operation)(json.loads(request.body))).encode()
        time.sleep(seconds := _SECONDS[service.partition("_")[0]] + len(reply) / _BYTES_A_SECOND)
        with self._lock:
            self.used.update(requests=1, seconds=seconds)
        return AWSResponse(request.url, 200, {}, HTTPResponse(io.BytesIO(reply), preload_content=False))

    def GetItem(self, asked: Json) -> Json:
        return {"Item": item} if (item := self._items.get(_key(asked["Key"]))) else {}

    def BatchGetItem(self, asked: Json) -> Json:
        ((table, wanted),) = asked["RequestItems"].items()
        return {"Responses": {table: list(filter(None, map(self._items.get, map(_key, wanted["Keys"]))))}}

    def Query(self, asked: Json) -> Json:
        values = {name: value["S"] for name, value in asked["ExpressionAttributeValues"].items()}
        if "IndexName" in asked:
            return {
                "Items": [key for rank, key in self._queues[values[":l"]] if rank <= values[":r"]][: asked["Limit"]]
            }
        sorts = self._sorts[values[":p"]]
        start = bisect_right(sorts, values.get(":s", ""))
        return {"Items": [self._items[values[":p"], sort] for sort in sorts[start : start + asked["Limit"]]]}

    def PutItem(self, asked: Json) -> Json:
        self._items[_key(asked["Item"])] = asked["Item"]
        return {}

    def SendMessageBatch(self, asked: Json) -> Json:
        with self._lock:
            self.used.update(jobs=len(asked["Entries"]))
        return {"Successful": [{"Id": entry["Id"]} for entry in asked["Entries"]]}
