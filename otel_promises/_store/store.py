"""The user's spans and log records: adding them, and opening a snapshot of them."""

import logging
import os
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import duckdb

from otel_promises._formats import rows
from otel_promises._model.errors import InputError
from otel_promises._model.span import Record
from otel_promises._store import compaction, damage, engine, manifest, reading
from otel_promises._store.engine import Connection
from otel_promises._store.reading import UnreadableRowError
from otel_promises._store.table import Layout, Snapshot, Table

DEFAULT_FOLDER = ".otel-promises"
FOLDER_VARIABLE = "OTEL_PROMISES_STORE"
RECORDS = Layout(
    {**rows.COLUMNS, "stored_ns": "BIGINT"},
    key=("trace_id", "record_id"),
    rank=("size", "digest"),
    weight=f"{reading.WEIGHT} + strlen(origin) + coalesce(strlen(body), 0)",
)

_SEGMENT_ROWS = 20_000
_SEGMENT_BYTES = 16 * 2**20

Result = TypeVar("Result")

_log = logging.getLogger("otel_promises")


class Store:
    """A folder of spans and log records. Making this object touches no file."""

    def __init__(self, folder: str | os.PathLike[str] | None = None) -> None:
        self.name = os.fspath(folder or os.environ.get(FOLDER_VARIABLE) or DEFAULT_FOLDER)
        # Resolved now, since the process may change its directory later.
        self.table = Table(Path(self.name).expanduser().absolute(), RECORDS)

    def create(self) -> None:
        folder = self.table.folder
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{self.name}: a store is a folder, and this is a file")
        with self.translate_errors():
            is_new = not folder.exists()
            self.table.create()
            if is_new:  # traces hold prompts, which nobody means to commit
                (folder / ".gitignore").write_text("*\n")

    def add(self, records: Iterable[Record], *, compact: bool = True) -> None:
        """When this returns, every record is on disk. Adding one again changes nothing."""
        self.add_rows(map(rows.to_row, records), compact=compact)

    def add_rows(self, given: Iterable[rows.Row], *, compact: bool = True) -> None:
        batch: list[rows.Row] = []
        size = 0
        try:
            for row in given:
                row["stored_ns"] = time.time_ns()
                batch.append(row)
                size += row["size"] + len(row["origin"]) + len(row["body"] or "")
                if len(batch) >= _SEGMENT_ROWS or size >= _SEGMENT_BYTES:
                    full, batch, size = batch, [], 0
                    self._write(full, compact=compact)
        finally:  # where the source fails part of the way, what it has given is kept
            if batch:
                self._write(batch, compact=compact)

    def take_snapshot(self) -> Snapshot:
        self.require_exists()
        while True:
            snapshot = self.table.take_snapshot()
            if not (torn := damage.find_truncated(snapshot.files)):
                return snapshot
            snapshot.release()
            damage.quarantine(self.table, torn)

    def open(self, snapshot: Snapshot | None = None) -> Connection:
        """A connection whose files stay for as long as it lives.

        `internal.records` has each record once. `internal.copies` has every stored copy, with their `filename`.
        """
        snapshot = snapshot or self.take_snapshot()
        # Without this, a large query would spill into the user's working directory.
        connection = engine.open_database(temp_directory=engine.choose_spill_folder())
        weakref.finalize(connection, snapshot.release)
        connection.execute(
            f"CREATE SCHEMA internal; CREATE VIEW internal.records AS {snapshot.query}; "
            f"CREATE VIEW internal.copies AS {engine.scan(snapshot.files, RECORDS.columns, named=True)}"
        )
        return connection

    def read_latest(self, count: int) -> list[Record]:
        """The records of the traces that started last."""
        among = f"({reading.sql_latest_traces(count)})"
        return self.read_with_repair(
            lambda: [record for trace in reading.read_traces(self.open(), among) for record in trace]
        )

    def require_exists(self) -> None:
        if not self.table.exists:
            raise InputError(
                f"{self.name}: no store here; name yours with --store, or make one with `import` or `demo`"
            )
        manifest.read(self.table.folder)

    def read_with_repair(self, read: Callable[[], Result]) -> Result:
        """Call `read`.

        If a damaged file stops it, quarantine that file and retry. `read` must open its own snapshot.
        """
        with self.translate_errors(repairs=False):
            while True:
                try:
                    return read()
                except (duckdb.Error, UnreadableRowError) as error:
                    if not damage.repair(self.table, error):
                        raise

    @contextmanager
    def translate_errors(self, *, repairs: bool = True) -> Iterator[None]:
        """Turn errors of the disk and of DuckDB into an `InputError` that names the store."""
        try:
            yield
        except OSError as error:
            raise InputError(f"{self.name}: cannot use the store: {(error.strerror or str(error)).lower()}") from None
        except (duckdb.Error, UnreadableRowError) as error:
            if repairs and damage.repair(self.table, error):
                raise InputError(f"{self.name}: a damaged file stopped this, and is now set aside; try again") from None
            raise InputError(f"{self.name}: cannot read the store: {engine.get_first_line(error)}") from None

    def compact_if_due(self) -> bool:
        """Compact if that is due, and return False on failure. The rows are safe either way, so nothing is raised."""
        try:
            self.read_with_repair(lambda: compaction.is_due(self.table) and compaction.compact(self.table))
        except InputError as error:
            _log.warning("%s (while compacting)", error)
            return False
        return True

    def _write(self, batch: list[rows.Row], *, compact: bool) -> None:
        self.create()
        with self.translate_errors():
            self.table.append(lambda draft: engine.write_flat(batch, RECORDS.columns, draft))
        if compact:
            self.compact_if_due()
