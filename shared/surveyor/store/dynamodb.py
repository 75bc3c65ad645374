"""The table on DynamoDB.

Writes are billed by the kilobyte, attribute names included, so an item is six letters and a deflated body:
`p` and `s` are the key, `b` is the body in zlib's format, `h` is a hash of the body for conditions to compare, and
`l` and `r` are the queue and the rank, which only a queued row has. They key the sparse index `line`.

Long settings are kept in parts, which are items of their own, written in the same transaction. Their row then has `n`,
the number of parts, in place of `b`. So a fetcher learns for one read unit that the settings have not changed.
"""

import hashlib
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from botocore.exceptions import ClientError

from surveyor.errors import Conflict, StoreError
from surveyor.store.aws import attempts, error_code, pause, translated, until_done
from surveyor.store.ports import (
    LAST_RANK,
    MAX_ROW_BYTES,
    MAX_SETTINGS_ROW_BYTES,
    MAX_WRITES,
    Key,
    Write,
    holds_settings,
    row_limit,
)

if TYPE_CHECKING:
    from mypy_boto3_dynamodb import DynamoDBClient

Item = dict[str, Any]

_INDEX = "line"
_GETS_AT_ONCE, _DELETES_AT_ONCE = 100, 25
_ONE_READ_UNIT = 4000  # bytes, with room for the key
_COLLISION_SECONDS = 0.05  # about the life of the transaction that was in the way
# Each as the error of a single write, and as a transaction's reason for being cancelled.
_CHANGED = {"ConditionalCheckFailedException", "ConditionalCheckFailed"}
_COLLIDED = {"TransactionConflictException", "TransactionConflict"}
_THROTTLED = {"ThrottlingError", "ProvisionedThroughputExceeded"}  # the SDK retries neither as a reason


class DynamoTable:
    def __init__(self, client: "DynamoDBClient", name: str) -> None:
        self._client = client
        self._name = name
        self._what = f"table {name}"
        self._last_joined: tuple[Item, bytes] = ({}, b"")  # the hash and the body of the last row that had parts

    def get(self, key: Key) -> bytes | None:
        with translated(self._what):
            item = self._client.get_item(TableName=self._name, Key=_key_item(key), ConsistentRead=True).get("Item")
        return self._body(item) if item else None

    def get_many(self, keys: Iterable[Key], *, stale_ok: bool = False) -> dict[Key, bytes]:
        return {_key(item): self._body(item) for item in self._get_items(keys, stale_ok)}

    def _body(self, item: Item) -> bytes:
        if "b" in item:
            return zlib.decompress(item["b"]["B"])
        digest, body = self._last_joined
        if digest != item["h"]:
            parts = sorted(self._get_items(_part_keys(_key(item), int(item["n"]["N"]))), key=_key)
            if [part["h"] for part in parts] != [item["h"]] * int(item["n"]["N"]):
                raise Conflict(f"{_key(item)} changed while it was read")
            body = zlib.decompress(b"".join(part["b"]["B"] for part in parts))
            self._last_joined = item["h"], body
        return body

    def _get_items(self, keys: Iterable[Key], stale_ok: bool = False) -> list[Item]:
        items: list[Item] = []

        def read(batch: list[Item]) -> list[Any]:
            wanted: Item = {self._name: {"Keys": batch, "ConsistentRead": not stale_ok}}
            reply = self._client.batch_get_item(RequestItems=wanted)
            items.extend(reply["Responses"].get(self._name, ()))
            return [key for left in reply.get("UnprocessedKeys", {}).values() for key in left["Keys"]]

        for batch in _batches(keys, _GETS_AT_ONCE):
            until_done(self._what, read, batch)
        return items

    def query(self, partition: str, *, after: str = "", limit: int) -> list[tuple[Key, bytes]]:
        condition, values = "p = :p", {":p": {"S": partition}}
        if after:  # a key is never empty, even in a comparison
            condition, values = "p = :p AND s > :s", values | {":s": {"S": after}}
        items = self._items(
            limit, KeyConditionExpression=condition, ExpressionAttributeValues=values, ConsistentRead=True
        )
        return [(_key(item), self._body(item)) for item in items]

    def peek(self, queue: str, limit: int, up_to: str = LAST_RANK) -> list[Key]:
        condition, values = "l = :l AND r <= :r", {":l": {"S": queue}, ":r": {"S": up_to}}
        items = self._items(limit, IndexName=_INDEX, KeyConditionExpression=condition, ExpressionAttributeValues=values)
        return [_key(item) for item in items]

    def _items(self, limit: int, **query: Any) -> list[Item]:
        """A reply ends at a megabyte, whatever the limit."""
        items: list[Item] = []
        while len(items) < limit:
            with translated(self._what):
                reply = self._client.query(TableName=self._name, Limit=limit - len(items), **query)
            items += reply["Items"]
            if "LastEvaluatedKey" not in reply:
                break
            query["ExclusiveStartKey"] = reply["LastEvaluatedKey"]
        return items

    def transact(self, writes: Sequence[Write]) -> None:
        if len(writes) > MAX_WRITES:
            raise StoreError("a transaction is over the table's limits")
        if len(writes) == 1 and writes[0].old == writes[0].new:
            if self.get(writes[0].key) != writes[0].old:
                raise Conflict(f"{writes[0].key} has changed")
        elif writes:
            each = [_actions(self._name, write) for write in writes]
            actions = [first for first, *_ in each] + [part for _, *parts in each for part in parts]
            for _ in attempts(self._what):
                if self._attempt(actions, writes):
                    return

    def _attempt(self, actions: list[Any], writes: Sequence[Write]) -> bool:
        """False when it was throttled, and nothing was written."""
        with translated(self._what):
            try:
                self._send(actions)
            except ClientError as error:
                reasons = error.response.get("CancellationReasons", ())
                codes = [reason.get("Code") for reason in reasons] or [error_code(error)]
                if _COLLIDED.intersection(codes):
                    pause(_COLLISION_SECONDS)
                for write, code in zip(writes, codes, strict=False):
                    if code in _CHANGED | _COLLIDED:
                        raise Conflict(f"{write.key} has changed") from None
                if _THROTTLED.isdisjoint(codes):
                    raise
                return False
        return True

    def _send(self, actions: list[Any]) -> None:
        """One write is atomic by itself, at half the price of a transaction."""
        match actions:
            case [{"Put": put}]:
                self._client.put_item(**put)
            case [{"Delete": delete}]:
                self._client.delete_item(**delete)
            case _:
                self._client.transact_write_items(TransactItems=actions)

    def discard(self, keys: Iterable[Key]) -> None:
        def delete(requests: list[Any]) -> list[Any]:
            reply = self._client.batch_write_item(RequestItems={self._name: requests})
            return list(reply.get("UnprocessedItems", {}).get(self._name, ()))

        rows = list(keys)
        parts = [part for key in rows if holds_settings(key) for part in _part_keys(key)]
        for batch in (*_batches(rows, _DELETES_AT_ONCE), *_batches(parts, _DELETES_AT_ONCE)):
            until_done(self._what, delete, [{"DeleteRequest": {"Key": key}} for key in batch])

    def flush(self) -> None:
        """DynamoDB answers a write only once it is durable."""


def _batches(keys: Iterable[Key], size: int) -> Iterator[list[Item]]:
    """A batch that names a key twice is refused."""
    items = [_key_item(key) for key in dict.fromkeys(keys)]
    return (items[start : start + size] for start in range(0, len(items), size))


def _key_item(key: Key) -> Item:
    return {"p": {"S": key.partition}, "s": {"S": key.sort}}


def _key(item: Item) -> Key:
    return Key(item["p"]["S"], item["s"]["S"])


def _part_keys(key: Key, count: int = MAX_SETTINGS_ROW_BYTES // MAX_ROW_BYTES) -> list[Key]:
    return [Key(f"parts {key.partition} {key.sort}", str(number)) for number in range(count)]


def _hash(body: bytes) -> Item:
    """Of the plain body, since two builds of zlib may deflate it differently."""
    return {"B": hashlib.sha256(body).digest()[:16]}


def _actions(table: str, write: Write) -> list[Item]:
    """The write itself, then any parts."""
    key, old, new, position = write
    action: Item = {"TableName": table, "ConditionExpression": "attribute_not_exists(p)"}
    if old is not None:
        action |= {"ConditionExpression": "h = :h", "ExpressionAttributeValues": {":h": _hash(old)}}
    if new == old:
        return [{"ConditionCheck": action | {"Key": _key_item(key)}}]
    if new is None:
        return [{"Delete": action | {"Key": _key_item(key)}}]
    if len(deflated := zlib.compress(new)) > row_limit(key):
        raise StoreError("a transaction is over the table's limits")
    item = _key_item(key) | {"h": _hash(new)}
    if position:
        item |= {"l": {"S": position.queue}, "r": {"S": position.rank}}
    if len(deflated) <= _ONE_READ_UNIT or not holds_settings(key):
        return [{"Put": action | {"Item": item | {"b": {"B": deflated}}}}]
    pieces = [deflated[start : start + MAX_ROW_BYTES] for start in range(0, len(deflated), MAX_ROW_BYTES)]
    parts = (
        {"Put": {"TableName": table, "Item": _key_item(part) | {"h": item["h"], "b": {"B": piece}}}}
        for part, piece in zip(_part_keys(key), pieces, strict=False)
    )
    return [{"Put": action | {"Item": item | {"n": {"N": str(len(pieces))}}}}, *parts]
