"""The user's spans and log records: adding them, and reading them back."""

import logging
import os
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from otel_promises._formats import rows
from otel_promises._model.errors import InputError
from otel_promises._model.span import Record, group_by_trace
from otel_promises._store import compaction, engine, manifest
from otel_promises._store.engine import Connection
from otel_promises._store.table import Layout, Table

DEFAULT_FOLDER = ".otel-promises"
FOLDER_VARIABLE = "OTEL_PROMISES_STORE"
RECORDS = Layout({**rows.COLUMNS, "stored_ns": "BIGINT"}, key=("trace_id", "record_id"), rank=("size", "digest"))
# A transcript has no clock, so it counts from when it was stored.
TRACE_START = "coalesce(min(start_ns) FILTER (signal = 'span' AND start_ns > 0), min(stored_ns))"

_SEGMENT_ROWS = 20_000
_SEGMENT_BYTES = 32 * 2**20
_READ_BYTES = 64 * 2**20

_log = logging.getLogger("otel_promises")


class Store:
    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.name = os.fspath(folder or os.environ.get(FOLDER_VARIABLE) or DEFAULT_FOLDER)
        # Resolved now, since the process may change its directory later.
        self.table = Table(Path(self.name).expanduser().absolute(), RECORDS)

    def create(self) -> None:
        folder = self.table.folder
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{self.name}: a store is a folder, and this is a file")
        with self.failures():
            is_new = not folder.exists()
            self.table.create()
            if is_new:  # traces hold prompts, which nobody means to commit
                (folder / ".gitignore").write_text("*\n")

    def add(self, records: Iterable[Record], *, compact: bool = True) -> None:
        """When this returns, every record is on disk. Adding one again changes nothing."""
        batch: list[rows.Row] = []
        size = 0
        try:
            for record in records:
                row = rows.to_row(record)
                batch.append(row | {"stored_ns": time.time_ns()})
                size += row["size"] + len(row["origin"]) + len(row["body"] or "")
                if len(batch) >= _SEGMENT_ROWS or size >= _SEGMENT_BYTES:
                    full, batch, size = batch, [], 0
                    self._write(full, compact=compact)
        finally:  # where the source fails part of the way, what it has given is kept
            if batch:
                self._write(batch, compact=compact)

    def open(self) -> Connection:
        """A connection with the view `internal.records`. Its files stay for as long as it lives."""
        self.require()
        with self.failures():
            snapshot = self.table.snapshot()
            # Without this, a large query would spill into the user's working directory.
            connection = engine.open_database(temp_directory=engine.spill_folder())
            weakref.finalize(connection, snapshot.release)
            connection.execute(f"CREATE SCHEMA internal; CREATE VIEW internal.records AS {snapshot.query}")
        return connection

    def latest(self, count: int) -> list[Record]:
        """The records of the traces that started last."""
        connection = self.open()
        with self.failures():
            return [record for trace in traces(connection, f"({latest_traces(count)})") for record in trace]

    def declared_acts(self) -> list[Record]:
        """Every span that records an act and was not merely tagged with one."""
        declares = """contains(attributes, '"promise.act"') AND NOT contains(attributes, '"promise.inferred":true')"""
        with self.failures():
            return _records_where(self.open(), declares)

    def require(self) -> None:
        if not self.table.exists:
            raise InputError(f"{self.name}: no store here; `otel-promises import FILE` or `demo` makes one")
        manifest.read(self.table.folder)

    @contextmanager
    def failures(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"{self.name}: cannot use the store: {(error.strerror or str(error)).lower()}") from None
        except duckdb.Error as error:
            raise InputError(f"{self.name}: cannot read the store: {engine.first_line(error)}") from None

    def _write(self, batch: list[rows.Row], *, compact: bool) -> None:
        self.create()
        with self.failures():
            self.table.append(batch)
        if compact:
            compact_if_due(self.table)


def compact_if_due(table: Table) -> None:
    """The rows are safe either way, so a compaction that fails must not fail the write."""
    try:
        if compaction.is_due(table):
            compaction.compact(table)
    except (OSError, duckdb.Error) as error:
        _log.warning("%s was not compacted: %s", table.folder, engine.first_line(error))


def latest_traces(count: int) -> str:
    return f"SELECT trace_id FROM internal.records GROUP BY 1 ORDER BY {TRACE_START} DESC, 1 LIMIT {count}"


def records_of(connection: Connection, trace_ids: Sequence[str]) -> list[Record]:
    # Written out, so that DuckDB can skip the row groups that cannot hold them.
    listed = ", ".join(map(engine.literal, trace_ids))
    return _records_where(connection, f"trace_id IN ({listed})")


def _records_where(connection: Connection, condition: str) -> list[Record]:
    columns = ", ".join(rows.COLUMNS)
    found = connection.execute(
        f"SELECT {columns} FROM internal.records WHERE {condition} ORDER BY trace_id, start_ns, record_id"
    )
    return [rows.from_row(dict(zip(rows.COLUMNS, row, strict=True))) for row in found.fetchall()]


def traces(connection: Connection, among: str = "internal.records") -> Iterator[list[Record]]:
    """The records of each trace that the relation names, with only a few traces in memory at a time."""
    sizes = connection.execute(
        "SELECT trace_id, sum(size + 1024) FROM internal.records "
        f"WHERE trace_id IN (SELECT trace_id FROM {among}) GROUP BY 1 ORDER BY 1"
    ).fetchall()
    batch: list[str] = []
    held = 0
    for position, (trace_id, size) in enumerate(sizes, 1):
        batch.append(trace_id)
        held += size
        if held >= _READ_BYTES or position == len(sizes):
            yield from group_by_trace(records_of(connection, batch)).values()
            batch, held = [], 0
