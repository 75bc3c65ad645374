"""What every adapter promises. A test module supplies the fixtures `table`, `files`, `queue` and `keeper`."""

import random

import pytest

from surveyor.crawler.models import SETTINGS_KEY
from surveyor.crawler.transaction import outbox_sort
from surveyor.errors import Conflict, StoreError
from surveyor.store.ports import MAX_ROW_BYTES, MAX_SETTINGS_ROW_BYTES, MAX_WRITES, OUTBOX, Key, QueuePosition, Write
from tests.store.aws_stores import NewQueue, new_bucket, new_keeper, new_table

A, B, C = Key("page a.example", "1"), Key("page a.example", "2"), Key("host", "a.example")


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def fill(table, rows):
    writes = [Write(key, None, body) for key, body in rows.items()]
    for start in range(0, len(writes), MAX_WRITES):
        table.transact(writes[start : start + MAX_WRITES])


class TableContract:
    def test_a_row_is_created_replaced_and_deleted(self, table):
        assert table.get(A) is None
        for old, new in [(None, b"one"), (b"one", b"\x00\xff two"), (b"\x00\xff two", b""), (b"", None)]:
            table.transact([Write(A, old, new)])
            table.flush()
            assert table.get(A) == new

    @pytest.mark.parametrize("company", [[], [Write(C, None, b"along")]], ids=["alone", "in a transaction"])
    @pytest.mark.parametrize(
        "write",
        [
            Write(A, None, b"new"),
            Write(A, b"other", b"new"),
            Write(A, b"other", None),
            Write(A, b"other", b"other"),
            Write(A, None, None),
            Write(B, b"stored", b"new"),
            Write(B, b"stored", None),
            Write(B, b"stored", b"stored"),
        ],
        ids=lambda write: f"{write.key.sort} {write.old} to {write.new}",
    )
    def test_a_wrong_old_body_is_a_conflict_and_nothing_is_written(self, table, write, company):
        fill(table, {A: b"stored"})
        with pytest.raises(Conflict):
            table.transact([*company, write])
        assert table.get_many([A, B, C]) == {A: b"stored"}

    def test_a_write_that_changes_nothing_only_checks(self, table):
        table.transact([Write(A, None, b"stored", QueuePosition("line", "1"))])
        table.transact([Write(A, b"stored", b"stored")])
        table.transact([Write(B, None, None)])
        table.transact([])
        table.transact([Write(A, b"stored", b"stored"), Write(B, None, None), Write(C, None, b"new")])
        assert table.get_many([A, B, C]) == {A: b"stored", C: b"new"}
        assert table.peek("line", 5) == [A]

    def test_one_transaction_creates_replaces_and_deletes(self, table):
        fill(table, {A: b"a", B: b"b"})
        table.transact([Write(A, b"a", b"changed"), Write(B, b"b", None), Write(C, None, b"c")])
        assert table.get_many([A, B, C]) == {A: b"changed", C: b"c"}

    def test_a_transaction_over_the_limits_is_refused_whole(self, table):
        many = [Write(Key("many", str(n)), None, b"x") for n in range(MAX_WRITES + 1)]
        for writes in (many, [many[0], Write(A, None, noise(MAX_ROW_BYTES + 1))]):
            with pytest.raises(StoreError, match="limits"):
                table.transact(writes)
        assert table.query("many", limit=1) == []

    def test_the_settings_and_their_entry_may_be_longer_than_any_other_row(self, table):
        entry, old = Key(OUTBOX, outbox_sort(1.0, "settings")), None
        table.transact([Write(entry, None, noise(MAX_ROW_BYTES + 1))])
        for size in (2 * MAX_ROW_BYTES + 1, 5000, 10, MAX_ROW_BYTES + 1):
            table.transact([Write(SETTINGS_KEY, old, new := noise(size, size))])
            with pytest.raises(Conflict):
                table.transact([Write(SETTINGS_KEY, old, noise(size))])
            assert table.get(SETTINGS_KEY) == new
            old = new
        assert table.query(OUTBOX, limit=2) == [(entry, noise(MAX_ROW_BYTES + 1))]
        table.discard([entry])
        assert table.get_many([entry, SETTINGS_KEY]) == {SETTINGS_KEY: old}
        with pytest.raises(StoreError, match="limits"):
            table.transact([Write(SETTINGS_KEY, old, noise(MAX_SETTINGS_ROW_BYTES + 1))])

    def test_the_size_limit_counts_a_row_deflated(self, table):
        rows = {A: b"Disallow: /private\n" * 50_000, B: noise(MAX_ROW_BYTES - 1000)}
        fill(table, rows)
        assert table.get_many(rows) == rows

    @pytest.mark.parametrize("stale_ok", [False, True])
    def test_any_number_of_keys_is_read_with_repeats_and_gaps(self, table, stale_ok):
        keys = [Key("many", f"{n:03}") for n in range(230)]
        rows = {key: key.sort.encode() for key in keys[::10]}
        fill(table, rows)
        assert table.get_many(iter([keys[0], *keys]), stale_ok=stale_ok) == rows
        assert table.get_many([]) == {}

    def test_a_query_keeps_to_its_partition_in_byte_order(self, table):
        sorts = ["10", "9", "A", "a", "a b", "é", "\uff5e", "\U0001f600"]
        fill(table, {Key("p", sort): sort.encode() for sort in reversed(sorts)} | {Key("p2", "0"): b"other"})
        assert table.query("p", limit=20) == [(Key("p", sort), sort.encode()) for sort in sorts]
        assert [key.sort for key, _ in table.query("p", after="9", limit=2)] == ["A", "a"]
        assert table.query("p", after=sorts[-1], limit=2) == table.query("q", limit=2) == []
        assert table.query("p", limit=0) == []

    def test_a_query_fills_its_limit_past_a_megabyte(self, table):
        rows = {Key("big", str(n)): noise(300_000, n) for n in range(6)}
        fill(table, rows)
        assert table.query("big", limit=5) == list(rows.items())[:5]
        assert table.query("big", limit=50) == list(rows.items())

    def test_a_line_is_ordered_by_rank_and_follows_its_rows(self, table):
        places = {A: QueuePosition("new", "9"), B: QueuePosition("new", "10"), C: QueuePosition("new", "95")}
        table.transact([Write(key, None, b"1", place) for key, place in places.items()])
        assert table.peek("new", 2) == table.peek("new", 5, up_to="9") == [B, A]
        table.transact([Write(A, b"1", b"2", QueuePosition("due", "1")), Write(B, b"1", b"2")])
        assert (table.peek("new", 5), table.peek("due", 5)) == ([C], [A])
        table.transact([Write(A, b"2", None)])
        table.discard([C])
        assert table.peek("new", 5) == table.peek("due", 5) == []

    def test_any_number_of_rows_is_discarded_whatever_they_hold(self, table):
        keys = [Key("many", f"{n:02}") for n in range(60)]
        fill(table, dict.fromkeys(keys, b"x"))
        table.discard(iter([keys[1], A, *keys[1:]]))
        table.discard([])
        assert table.query("many", limit=100) == [(keys[0], b"x")]


class FilesContract:
    def test_a_file_is_put_replaced_and_deleted(self, files):
        assert files.get("text/a") is None
        for data in (noise(100_000), b"", b"last"):
            files.put("text/a", data)
            assert files.get("text/a") == data
        files.delete("text/a")
        files.delete("text/a")
        assert files.get("text/a") is None

    def test_a_swap_needs_exactly_what_is_there(self, files):
        with pytest.raises(Conflict):
            files.swap("ledger/checkpoint", b"one", b"two")
        assert files.get("ledger/checkpoint") is None
        files.swap("ledger/checkpoint", None, b"one")
        for wrong in (None, b"", b"other"):
            with pytest.raises(Conflict):
                files.swap("ledger/checkpoint", wrong, b"two")
        assert files.get("ledger/checkpoint") == b"one"
        files.swap("ledger/checkpoint", b"one", b"two")
        assert files.get("ledger/checkpoint") == b"two"

    def test_keys_are_those_below_the_folder_in_order(self, files):
        below = ["ledger/tile/0/000.p/10", "ledger/tile/0/000.p/9", "ledger/tile/0/x001/000"]
        for key in [*below, "ledger/tile/00", "text/a"]:
            files.put(key, b"x")
        assert files.keys("ledger/tile/0/") == below
        assert files.keys("nothing/") == []


class QueueContract:
    """The fixture also has `due()`, the bodies that can be received now."""

    def test_a_message_arrives_whole_and_not_before_its_delay(self, queue):
        queue.send('{"host":"later.example"}', 899.5)
        queue.send('{"host":"bücher.example","slot":3}', 0)
        assert queue.due() == ['{"host":"bücher.example","slot":3}']


class KeeperContract:
    """The fixture `keeper` makes another keeper of the same key at each call."""

    def test_the_first_key_is_kept_for_good(self, keeper):
        late = keeper()
        assert late.get() is None
        first = keeper().create("first")
        assert first.strip() == "first"
        assert late.create("second") == keeper().get() == first


class AwsContract(TableContract, FilesContract, QueueContract, KeeperContract):
    """On whatever emulator the fixture `aws` reaches."""

    @pytest.fixture
    def table(self, aws):
        return new_table(aws.client("dynamodb"))

    @pytest.fixture
    def files(self, aws):
        return new_bucket(aws.client("s3"))

    @pytest.fixture
    def queue(self, aws):
        return NewQueue(aws.client("sqs"))

    @pytest.fixture
    def keeper(self, aws):
        return new_keeper(aws.client("ssm"))
