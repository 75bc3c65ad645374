"""Replies that AWS documents and no emulator gives, scripted against botocore's models of the services."""

import random
import zlib

import pytest
from botocore.stub import Stubber

from surveyor.crawler.models import SETTINGS_KEY
from surveyor.errors import Conflict, StoreError
from surveyor.store.dynamodb import DynamoTable
from surveyor.store.ports import Key, QueuePosition, Write
from surveyor.store.s3 import S3Files
from surveyor.store.sqs import SqsQueue
from surveyor.store.ssm import KeyParameter
from tests.store.aws_stores import create_bucket, create_table, new_table

A, B = Key("p", "a"), Key("p", "b")
BOTH = [Write(A, None, b"a"), Write(B, None, b"b")]


@pytest.fixture
def scripted(aws):
    stubs = []

    def make(service):
        stubs.append(Stubber(aws.client(service)))
        stubs[-1].activate()
        return stubs[-1]

    yield make
    for stub in stubs:
        stub.assert_no_pending_responses()


def item(key, body=None):
    return {"p": {"S": key.partition}, "s": {"S": key.sort}} | ({"b": {"B": zlib.compress(body)}} if body else {})


def cancel(stub, *codes):
    reasons = {"CancellationReasons": [{"Code": code} for code in codes]}
    stub.add_client_error("transact_write_items", "TransactionCanceledException", modeled_fields=reasons)


def test_an_unfinished_read_asks_for_the_rest(scripted):
    stub, rest = scripted("dynamodb"), {"table": {"Keys": [item(B)], "ConsistentRead": True}}
    stub.add_response("batch_get_item", {"Responses": {"table": [item(A, b"a")]}, "UnprocessedKeys": rest})
    stub.add_response("batch_get_item", {"Responses": {"table": [item(B, b"b")]}}, {"RequestItems": rest})
    assert DynamoTable(stub.client, "table").get_many([A, B]) == {A: b"a", B: b"b"}


def test_a_read_goes_on_for_as_long_as_it_makes_progress(scripted):
    stub, keys = scripted("dynamodb"), [Key("p", f"{n:02}") for n in range(20)]
    for done, key in enumerate(keys, 1):
        rest = {"table": {"Keys": list(map(item, keys[done:]))}} if keys[done:] else {}
        stub.add_response("batch_get_item", {"Responses": {"table": [item(key, b"x")]}, "UnprocessedKeys": rest})
    assert DynamoTable(stub.client, "table").get_many(keys) == dict.fromkeys(keys, b"x")


def test_a_read_that_never_finishes_is_an_error_and_not_a_missing_row(scripted):
    stub = scripted("dynamodb")
    for _ in range(7):
        stub.add_response("batch_get_item", {"Responses": {}, "UnprocessedKeys": {"table": {"Keys": [item(A)]}}})
    with pytest.raises(StoreError, match="still refused"):
        DynamoTable(stub.client, "table").get_many([A])


def test_an_unfinished_discard_deletes_the_rest(scripted):
    stub, rest = scripted("dynamodb"), {"table": [{"DeleteRequest": {"Key": item(B)}}]}
    stub.add_response("batch_write_item", {"UnprocessedItems": rest})
    stub.add_response("batch_write_item", {"UnprocessedItems": {}}, {"RequestItems": rest})
    DynamoTable(stub.client, "table").discard([A, B])


def test_an_empty_page_is_not_the_end_of_a_query(scripted):
    stub = scripted("dynamodb")
    stub.add_response("query", {"Items": [], "LastEvaluatedKey": item(A)})
    stub.add_response("query", {"Items": [item(B, b"b")]})
    assert DynamoTable(stub.client, "table").query("p", limit=5) == [(B, b"b")]


@pytest.mark.parametrize("code", ["ThrottlingError", "ProvisionedThroughputExceeded"])
def test_a_throttled_transaction_is_sent_again(scripted, code):
    stub = scripted("dynamodb")
    cancel(stub, "None", code)
    stub.add_response("transact_write_items", {})
    DynamoTable(stub.client, "table").transact(BOTH)


def test_meeting_another_transaction_is_a_conflict(scripted):
    stub = scripted("dynamodb")
    cancel(stub, "ThrottlingError", "TransactionConflict")
    stub.add_client_error("put_item", "TransactionConflictException")
    for writes in (BOTH, BOTH[1:]):
        with pytest.raises(Conflict, match="sort='b'"):
            DynamoTable(stub.client, "table").transact(writes)


def test_any_other_refusal_is_no_conflict(scripted):
    stub = scripted("dynamodb")
    cancel(stub, "ValidationError", "None")
    stub.add_client_error("put_item", "AccessDeniedException")
    for writes in (BOTH, BOTH[1:]):
        with pytest.raises(StoreError, match="table table") as caught:
            DynamoTable(stub.client, "table").transact(writes)
        assert not isinstance(caught.value, Conflict)


def test_a_single_write_is_not_billed_as_a_transaction(aws):
    client, calls = aws.client("dynamodb"), []
    table = new_table(client)
    client.meta.events.register("before-call", lambda model, **_: calls.append(model.name))
    for old, new in [(None, b"a"), (b"a", b"a"), (b"a", None)]:
        table.transact([Write(A, old, new)])
    assert calls == ["PutItem", "GetItem", "DeleteItem"]


def test_long_settings_are_read_whole_only_when_they_have_changed(aws):
    client, calls, body = aws.client("dynamodb"), [], random.Random(0).randbytes(9000)
    table = new_table(client)
    table.transact([Write(SETTINGS_KEY, None, body)])
    client.meta.events.register("after-call", lambda parsed, **_: calls.append(len(str(parsed))))
    assert [table.get(SETTINGS_KEY) for _ in range(3)] == [body] * 3
    assert [size > 4000 for size in calls] == [False, True, False, False]


def test_parts_of_other_settings_are_never_joined(scripted):
    stub, part = scripted("dynamodb"), item(Key("parts survey charter", "0"), b"later") | {"h": {"B": b"2"}}
    stub.add_response("get_item", {"Item": item(SETTINGS_KEY) | {"h": {"B": b"1"}, "n": {"N": "1"}}})
    stub.add_response("batch_get_item", {"Responses": {"table": [part]}})
    with pytest.raises(Conflict, match="while it was read"):
        DynamoTable(stub.client, "table").get(SETTINGS_KEY)


def test_the_messages_that_a_batch_failed_to_send_are_sent_again(scripted):
    stub, failed = scripted("sqs"), [{"Id": "1", "SenderFault": False, "Code": "InternalError"}]
    rest = {"QueueUrl": "url", "Entries": [{"Id": "1", "MessageBody": "b", "DelaySeconds": 2}]}
    stub.add_response("send_message_batch", {"Successful": [], "Failed": failed})
    stub.add_response("send_message_batch", {"Successful": [], "Failed": []}, rest)
    SqsQueue(stub.client, "url").send_all([("a", 0), ("b", 1.5)])


def test_an_item_keeps_its_stored_form(aws):
    client = aws.client("dynamodb")
    DynamoTable(client, name := create_table(client)).transact([Write(A, None, b"abc", QueuePosition("new", "1"))])
    sha256_of_abc = bytes.fromhex("ba7816bf8f01cfea414140de5dae2223")
    expected = item(A, b"abc") | {"h": {"B": sha256_of_abc}, "l": {"S": "new"}, "r": {"S": "1"}}
    assert client.scan(TableName=name)["Items"] == [expected]


def test_a_swap_that_met_another_write_finds_out_how_that_ended(scripted):
    stub = scripted("s3")
    stub.add_client_error("put_object", "ConditionalRequestConflict", http_status_code=409)
    stub.add_client_error("put_object", "PreconditionFailed", http_status_code=412)
    with pytest.raises(Conflict):
        S3Files(stub.client, "bucket").swap("ledger/checkpoint", None, b"new")


def test_a_file_that_may_not_be_read_is_not_missing(scripted):
    stub = scripted("s3")
    stub.add_client_error("get_object", "AccessDenied", http_status_code=403)
    with pytest.raises(StoreError, match=r"s3://bucket/ledger/checkpoint.*AccessDenied"):
        S3Files(stub.client, "bucket").get("ledger/checkpoint")


def test_a_listing_is_followed_to_its_last_page(scripted):
    stub = scripted("s3")
    stub.add_response(
        "list_objects_v2", {"Contents": [{"Key": "a/1"}], "IsTruncated": True, "NextContinuationToken": "t"}
    )
    stub.add_response("list_objects_v2", {"Contents": [{"Key": "a/2"}], "IsTruncated": False})
    assert S3Files(stub.client, "bucket").keys("a/") == ["a/1", "a/2"]


def test_files_are_served_as_what_they_are(aws):
    client = aws.client("s3")
    bucket = S3Files(client, name := create_bucket(client))
    bucket.put("manual", b"x")
    bucket.put("text/0a", b"x")
    bucket.swap("ledger/tile/0/000", None, b"x")
    heads = [client.head_object(Bucket=name, Key=key) for key in ("manual", "text/0a", "ledger/tile/0/000")]
    assert [(head["ContentType"], head["CacheControl"]) for head in heads] == [
        ("text/html; charset=utf-8", "no-cache"),
        ("text/plain; charset=utf-8", "no-cache"),
        ("application/octet-stream", "max-age=604800, immutable"),
    ]


@pytest.mark.parametrize(("seconds", "whole"), [(-3, 0), (0, 0), (0.01, 1), (20.01, 21), (5000, 900)])
def test_a_delay_is_whole_seconds_never_early_and_within_the_limit(scripted, seconds, whole):
    stub = scripted("sqs")
    stub.add_response("send_message", {}, {"QueueUrl": "url", "MessageBody": "job", "DelaySeconds": whole})
    SqsQueue(stub.client, "url").send("job", seconds)


def test_a_key_that_may_not_be_read_is_not_missing(scripted):
    stub = scripted("ssm")
    stub.add_client_error("get_parameter", "AccessDeniedException")
    with pytest.raises(StoreError, match="parameter /key"):
        KeyParameter(stub.client, "/key").get()


def test_a_new_key_is_waited_for_and_then_read_no_more(scripted):
    stub = scripted("ssm")
    stub.add_client_error("put_parameter", "TooManyUpdates")
    stub.add_client_error("get_parameter", "ParameterNotFound")
    stub.add_response("get_parameter", {"Parameter": {"Value": "theirs"}}, {"Name": "/key", "WithDecryption": True})
    keeper = KeyParameter(stub.client, "/key")
    assert keeper.create("ours") == keeper.get() == "theirs"
