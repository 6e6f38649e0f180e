"""Parquet: an export of ClickHouse's `otel_traces`, or our own rows."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import duckdb
import orjson

from otel_promises._formats import clickhouse, rows
from otel_promises._formats.problems import MALFORMED, NotTracesError
from otel_promises._model.errors import InputError
from otel_promises._model.span import Record


def read(stream: IO[bytes]) -> Iterator[Record]:
    # Parquet is read from its end, and the stream may be a pipe or compressed.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.parquet")
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        with duckdb.connect(config={"autoinstall_known_extensions": False}) as connection:
            try:
                connection.execute("SET TimeZone = 'UTC'")
                columns = set(connection.read_parquet(str(path)).columns)
                ours = columns >= rows.COLUMNS.keys()
                if not ours and not columns >= {"TraceId", "SpanName"}:
                    raise NotTracesError("not a trace file: Parquet without the columns of `otel_traces`")
                # Going through JSON keeps nanoseconds, which Python's datetime would drop.
                connection.execute("SELECT to_json(t) FROM read_parquet(?) t", [str(path)])
                while batch := connection.fetchmany(1024):
                    parsed = [_row(text) for (text,) in batch]
                    yield from map(rows.from_row, parsed) if ours else clickhouse.read(parsed)
            except duckdb.Error:
                raise InputError("a Parquet file that is damaged or cut short") from None
            except InputError:
                raise
            except (*MALFORMED, RecursionError):
                raise InputError("malformed Parquet row: a field is missing or has the wrong type") from None


def _row(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:  # DuckDB writes NaN and Infinity bare
        return json.loads(text)
