"""Parquet: an export of ClickHouse's `otel_traces` or of Phoenix's spans, or our own rows."""

import glob
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import duckdb
import orjson

from otel_promises._formats import clickhouse, rows
from otel_promises._formats.platforms import flat
from otel_promises._formats.problems import MALFORMED, NotTracesError, Report, raise_if_fatal
from otel_promises._formats.source import Source
from otel_promises._model.errors import InputError
from otel_promises._model.span import Record


def read(stream: IO[bytes], source: Source) -> Iterator[Record]:
    # Parquet is read from its end, and the stream may be a pipe or compressed.
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "input.parquet")
        with path.open("wb") as copy:
            shutil.copyfileobj(stream, copy)
        yield from read_rows(path, report=source.report)


def read_rows(path: Path, only: range | None = None, report: Report = raise_if_fatal) -> Iterator[Record]:
    source = f"read_parquet(?, hive_partitioning = false, file_row_number = {bool(only)})"
    within = f"WHERE file_row_number BETWEEN {only[0]} AND {only[-1]}" if only else ""
    with _connect() as connection:
        try:
            connection.execute("SET TimeZone = 'UTC'")
            columns = {
                row[0] for row in connection.execute(f"DESCRIBE FROM {source}", _make_parameters(path)).fetchall()
            }
            ours = columns >= rows.COLUMNS.keys()
            is_phoenix = "context.span_id" in columns
            if not ours and not is_phoenix and not columns >= {"TraceId", "SpanName"}:
                raise NotTracesError("not a trace file: Parquet without the columns of `otel_traces`")
            # Going through JSON keeps nanoseconds, which Python's datetime would drop.
            connection.execute(f"SELECT to_json(t) FROM {source} t {within}", _make_parameters(path))
            while batch := connection.fetchmany(1024):
                parsed = [_parse_row(text) for (text,) in batch]
                if is_phoenix:
                    yield from flat.read(parsed, Source(report))
                else:
                    yield from map(rows.from_row, parsed) if ours else clickhouse.read(parsed)
        except duckdb.Error:
            raise InputError("a Parquet file that is damaged or cut short") from None
        except InputError:
            raise
        except (*MALFORMED, RecursionError):
            raise InputError("malformed Parquet row: a field is missing or has the wrong type") from None


def count_rows(path: Path) -> int | None:
    """Return the number of rows, or None if the file is not Parquet."""
    with suppress(OSError, duckdb.Error), path.open("rb") as file:
        if file.read(4) == b"PAR1":
            with _connect() as connection:
                return int(
                    connection.execute("SELECT count(*) FROM read_parquet(?)", _make_parameters(path)).fetchall()[0][0]
                )
    return None


def _connect() -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    return connection


def _make_parameters(path: Path) -> list[str]:
    return [glob.escape(str(path))]


def _parse_row(text: str) -> Any:
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError:  # DuckDB writes NaN and Infinity bare
        return json.loads(text)
