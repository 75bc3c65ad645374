"""Rows to a shard's file and back, in bounded memory. The same rows give the same bytes."""

# mypy: disable-error-code="import-untyped"

import gzip
import json
import os
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from surveyor.errors import ProofError
from surveyor.export.manifest import LIST_COLUMNS, ExportRow, Format
from surveyor.ledger.reader import MAX_TEXT_BYTES

_MAX_LINE_BYTES = 6 * MAX_TEXT_BYTES + 100_000  # JSON spells a byte in six at most

_GZIP_LEVEL = 4  # higher levels take twice the time for a twentieth less
_GROUP_CHARACTERS = 4 << 20
_ROWS_AT_ONCE = 64
_FIXED_CHARACTERS = 400  # about what a row's digests, date and URL take
_OPTIONAL_COLUMNS = ("recipe", "title", "lang", "license")
_DICTIONARY_COLUMNS = ["source", "recipe"]

# The limits of a stranger's Parquet file, for one row group when it is decompressed.
MAX_GROUP_BYTES = 2 * MAX_TEXT_BYTES
_MAX_GROUP_VALUES = 2_000_000
_MAX_DICTIONARY_BYTES = 64 << 10  # every row may repeat it
_PLAIN, _DICTIONARY_ENCODINGS = 0, (2, 8)
_TRUE, _FALSE, _I32, _I64, _BYTES, _STRUCT = 1, 2, 5, 6, 8, 12  # Thrift's types
_DICTIONARY_PAGE = 2
_PAGE_FIELDS = {
    0: (5, 2),
    _DICTIONARY_PAGE: (7, 2),
    3: (8, 4),
}  # by page type: its own header, and the encoding in that


def runs(rows: Iterable[ExportRow], characters: int) -> Iterator[Iterator[ExportRow]]:
    """Consecutive runs, each ending with the row that brings it to about this size. Use each up before the next."""
    rest = iter(rows)

    def run(first: ExportRow) -> Iterator[ExportRow]:
        remaining = characters
        for row in chain([first], rest):
            yield row
            strings = chain((row.text, row.title or ""), row.aliases or (), row.headings or ())
            if (remaining := remaining - _FIXED_CHARACTERS - sum(map(len, strings))) <= 0:
                return

    return map(run, rest)


def write(path: Path, format: Format, columns: Sequence[str], rows: Iterable[ExportRow]) -> None:
    (_write_lines if format == "jsonl" else _write_parquet)(path, columns, rows)


def read(path: Path, format: Format, columns: Sequence[str]) -> Iterator[ExportRow]:
    """Raises ProofError unless the file holds rows with these columns, and nothing else."""
    with read_errors(path):
        for fields in (_read_lines if format == "jsonl" else _read_parquet)(path, columns):
            yield to_row(fields, columns)


@contextmanager
def read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, LookupError, TypeError, OSError, EOFError, RecursionError, zlib.error) as error:
        raise ProofError(f"{path} is not a shard of an export: {error}") from None


def to_row(fields: dict[str, Any], columns: Sequence[str]) -> ExportRow:
    """Raises ValueError unless the fields are these columns, each with its type."""
    if tuple(fields) != tuple(columns):
        raise ValueError("it has other columns")
    for name, value in fields.items():
        if name in LIST_COLUMNS:
            valid = isinstance(value, list) and all(isinstance(item, str) for item in value)
        else:
            valid = type(value) is (int if name == "ledger_index" else str)
        if not valid and not (value is None and name in _OPTIONAL_COLUMNS):
            raise ValueError(f"a row's {name} has the wrong type")
    return ExportRow(**fields)


def json_line(fields: dict[str, Any]) -> bytes:
    """ASCII, so that no reader finds a line break inside it."""
    return json.dumps(fields).encode() + b"\n"


def json_lines(file: BinaryIO | gzip.GzipFile) -> Iterator[dict[str, Any]]:
    while line := file.readline(_MAX_LINE_BYTES):
        fields = json.loads(line)
        # A key given twice, for one, could be taken differently by other readers.
        if not isinstance(fields, dict) or json_line(fields) != line:
            raise ValueError("a line is not as it would have been written")
        yield fields


def _write_lines(path: Path, columns: Sequence[str], rows: Iterable[ExportRow]) -> None:
    with path.open("wb") as file, gzip.GzipFile("", "wb", _GZIP_LEVEL, file, mtime=0) as packed:
        packed.writelines(json_line({name: getattr(row, name) for name in columns}) for row in rows)


def _read_lines(path: Path, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    with gzip.open(path) as file:
        yield from json_lines(file)


def _schema(columns: Sequence[str]) -> Any:
    import pyarrow as pa  # slow to load, and only Parquet needs it

    types = {"ledger_index": pa.int64()} | dict.fromkeys(LIST_COLUMNS, pa.list_(pa.string()))
    return pa.schema([(name, types.get(name, pa.string())) for name in columns])


def _write_parquet(path: Path, columns: Sequence[str], rows: Iterable[ExportRow]) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    schema = _schema(columns)
    options = {"use_dictionary": _DICTIONARY_COLUMNS, "write_statistics": ["url", "date", "ledger_index"]}
    with path.open("wb") as file, pq.ParquetWriter(file, schema, compression="zstd", **options) as writer:
        for group in runs(rows, _GROUP_CHARACTERS):
            values = dict(zip(ExportRow._fields, zip(*group, strict=True), strict=True))
            writer.write_batch(pa.record_batch([values[name] for name in columns], schema=schema))


def _read_parquet(path: Path, columns: Sequence[str]) -> Iterator[dict[str, Any]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as file, pq.ParquetFile(file, pre_buffer=False) as table:
            if not table.schema_arrow.equals(_schema(columns)):
                raise ValueError("it has other columns")
            for number in range(table.num_row_groups):
                _check_size(file, table.metadata.row_group(number))
                for batch in table.iter_batches(_ROWS_AT_ONCE, [number], use_threads=False):
                    yield from batch.to_pylist()
    except pa.ArrowException as error:
        raise ValueError(error) from None


def _check_size(file: BinaryIO, group: Any) -> None:
    """A few kilobytes of Parquet can stand for gigabytes. Raises ValueError for a row group that is past the limits.

    The footer's totals prove nothing: pyarrow allocates what each page's own header asks for, and has no limit to set.
    """
    size = values = 0
    for column in map(group.column, range(group.num_columns)):
        may_repeat = column.path_in_schema in _DICTIONARY_COLUMNS
        for page in _page_headers(file, column):
            size, values = size + page.size, values + page.values
            if size > MAX_GROUP_BYTES or values > _MAX_GROUP_VALUES:
                limits = f"{MAX_GROUP_BYTES:,} bytes or {_MAX_GROUP_VALUES:,} values"
                raise ValueError(f"a row group unpacks to more than {limits}")
            if page.is_dictionary and page.size > _MAX_DICTIONARY_BYTES:
                raise ValueError(f"a dictionary unpacks to more than {_MAX_DICTIONARY_BYTES:,} bytes")
            if page.encoding != _PLAIN and not (may_repeat and page.encoding in _DICTIONARY_ENCODINGS):
                raise ValueError(f"{column.path_in_schema} is not encoded as it would have been written")


class _PageHeader(NamedTuple):
    is_dictionary: bool
    size: int
    values: int
    encoding: int


def _page_headers(file: BinaryIO, column: Any) -> Iterator[_PageHeader]:
    """The field numbers are those of `PageHeader` in Parquet's parquet.thrift."""
    unread = column.num_values
    file.seek(min(column.dictionary_page_offset or column.data_page_offset, column.data_page_offset))
    while unread > 0:
        header = _thrift_struct(file)
        kind, unpacked, packed = header[1], header[2], header[3]
        details, encoding = _PAGE_FIELDS[kind]
        page = _PageHeader(
            kind == _DICTIONARY_PAGE, max(unpacked, packed), header[details][1], header[details][encoding]
        )
        if min(unpacked, packed, page.values) < 0:
            raise ValueError("a page's header is malformed")
        yield page
        unread -= 0 if page.is_dictionary else page.values
        file.seek(packed, os.SEEK_CUR)


def _thrift_struct(file: BinaryIO) -> dict[int, Any]:
    """A struct in Thrift's compact protocol, by field number. Page headers have integers, flags, bytes and structs."""
    fields: dict[int, Any] = {}
    number = 0
    while mark := file.read(1)[0]:
        step, kind = divmod(mark, 16)
        number += step
        if not step or kind not in (_TRUE, _FALSE, _I32, _I64, _BYTES, _STRUCT):
            raise ValueError("a page's header is malformed")
        if kind == _STRUCT:
            fields[number] = _thrift_struct(file)
        elif kind == _BYTES:
            file.seek(_varint(file), os.SEEK_CUR)
        elif kind in (_I32, _I64):
            zigzag = _varint(file)
            fields[number] = (zigzag >> 1) ^ -(zigzag & 1)
    return fields


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 63, 7):
        byte = file.read(1)[0]
        value |= (byte & 127) << shift
        if byte < 128:
            return value
    raise ValueError("a page's header is malformed")
