"""Exports a store, or some of its runs, to one DuckDB, Parquet or OTLP JSON file."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

import orjson

from otel_promises._formats import otlp_json, rows
from otel_promises._model.errors import InputError
from otel_promises._model.settings import Settings
from otel_promises._store import disk, engine, prices, views
from otel_promises._store.cache.analyses import open_analyzed, read_with_repair
from otel_promises._store.engine import Connection
from otel_promises._store.reading import read_traces
from otel_promises._store.store import Store

_CHOSEN = "WHERE trace_id IN (SELECT trace_id FROM chosen)"


def export(store: Store, settings: Settings, target: Path, format_: str, trace_ids: Sequence[str] | None) -> int:
    """Write `target` atomically, and return the number of traces in it."""
    store.require_exists()
    only = "" if trace_ids is None else f"WHERE {engine.sql_in('trace_id', trace_ids)}"
    draft = target.absolute().with_name("." + disk.make_name("part"))
    try:
        draft.touch()
        draft.unlink()
    except OSError as error:
        raise InputError(f"{target}: cannot be written: {(error.strerror or '').lower()}") from None

    def write() -> int:
        draft.unlink(missing_ok=True)
        connection = open_analyzed(store, settings) if format_ == "duckdb" else store.open()
        connection.execute(f"CREATE TABLE chosen AS SELECT DISTINCT trace_id FROM internal.records {only}")
        WRITERS[format_](connection, draft)
        os.replace(draft, target)
        return len(connection.execute("FROM chosen").fetchall())

    try:
        with store.translate_errors(repairs=False):
            return read_with_repair(store, settings, write)
    finally:
        draft.unlink(missing_ok=True)


def _write_duckdb(connection: Connection, path: Path) -> None:
    connection.execute(f"ATTACH {engine.quote(path)} AS exported (TYPE duckdb); CREATE SCHEMA exported.internal")
    for table in ("records", "analyses"):
        connection.execute(f"CREATE TABLE exported.internal.{table} AS FROM memory.internal.{table} {_CHOSEN}")
    connection.execute("DETACH exported")
    with engine.open_database(str(path)) as exported:
        exported.execute(views.read_definitions())
        prices.fill(exported)


def _write_parquet(connection: Connection, path: Path) -> None:
    query = f"SELECT {', '.join(rows.COLUMNS)} FROM internal.records {_CHOSEN} ORDER BY trace_id, start_ns"
    engine.copy_to_parquet(connection, query, path)


def _write_otlp_json(connection: Connection, path: Path) -> None:
    """Write one request a line, as the Collector's file exporter does."""
    with path.open("wb") as file:
        for records in read_traces(connection, "chosen"):
            for request in otlp_json.write(records):
                file.write(orjson.dumps(request, option=orjson.OPT_APPEND_NEWLINE))


WRITERS: dict[str, Callable[[Connection, Path], None]] = {
    "duckdb": _write_duckdb,
    "parquet": _write_parquet,
    "otlp-json": _write_otlp_json,
}
