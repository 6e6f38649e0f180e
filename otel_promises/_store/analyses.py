"""The diagnoses of stored runs. They are only a cache: deleting them loses nothing."""

import hashlib
import shutil
import tempfile
import time
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import duckdb

from otel_promises._dialects import joining
from otel_promises._model.errors import InputError
from otel_promises._model.settings import Settings
from otel_promises._model.span import Record, group_by_trace
from otel_promises._pipeline import diagnosed
from otel_promises._store import engine, run_rows
from otel_promises._store.engine import Connection
from otel_promises._store.store import TRACE_START, Store, compact_if_due, records_of, traces
from otel_promises._store.table import Layout, Snapshot, Table

Row = dict[str, Any]
# Told how many of the traces that need analysis are done, and how many there are.
Progress = Callable[[int, int], None]

# One row a trace. A run's own columns are on the row of its first trace.
_LAYOUT = Layout(
    {
        "trace_id": "VARCHAR",
        "fingerprint": "VARCHAR",
        "run_id": "VARCHAR",
        # For a fragment of a loop with no root span: its ties, and a hash of the fragments that it was joined with.
        "gives": "VARCHAR[]",
        "takes": "VARCHAR[]",
        "joined": "VARCHAR",
        "stored_ns": "BIGINT",
        **run_rows.COLUMNS,
    },
    key=("trace_id",),
    rank=("stored_ns",),
)
_SEGMENT_ROWS = 500
_UNUSED_CACHE_SECONDS = 7 * 24 * 3600


def open_analyzed(store: Store, settings: Settings, progress: Progress | None = None) -> Connection:
    """A connection with `internal.records`, `internal.traces` and `internal.analyses`, all as of one moment."""
    store.require()
    table = Table(store.table.folder / "cache" / _cache_key(settings), _LAYOUT)
    connection = store.open()
    with store.failures():
        connection.execute(
            "CREATE TABLE internal.traces AS SELECT trace_id, count(*) || ':' || bit_xor(digest) AS fingerprint, "
            f"{TRACE_START} AS start_ns FROM internal.records GROUP BY 1"
        )
        cached = _cached(table, connection)
        fresh = _save(_refresh(connection, settings, progress), table, connection)
        renewed = _LAYOUT.winners(engine.scan(fresh, _LAYOUT.columns))
        connection.execute(
            "CREATE VIEW internal.analyses AS SELECT a.*, t.start_ns FROM ("
            f"SELECT c.* FROM ({cached.query}) c ANTI JOIN {renewed} f USING (trace_id) "
            f"UNION ALL SELECT * FROM {renewed}) a JOIN internal.traces t USING (trace_id, fingerprint)"
        )
        connection.execute("DROP TABLE internal.known")
    return connection


def _cached(table: Table, connection: Connection) -> Snapshot:
    """Load what is known into `internal.known`. A cache that cannot be read is as good as none."""

    def load(snapshot: Snapshot) -> Snapshot:
        weakref.finalize(connection, snapshot.release)
        connection.execute(
            "CREATE TABLE internal.known AS SELECT trace_id, gives, takes, joined "
            f"FROM ({snapshot.query}) c SEMI JOIN internal.traces t USING (trace_id, fingerprint)"
        )
        return snapshot

    for _ in range(2):
        try:
            if not table.exists:
                _drop_unused_caches(table.folder.parent)
                table.create()
            with suppress(OSError):
                table.lock_path.touch()
            return load(table.snapshot())
        except (InputError, duckdb.Error):
            shutil.rmtree(table.folder, ignore_errors=True)
        except OSError:
            break
    return load(Snapshot(_LAYOUT))


def _refresh(connection: Connection, settings: Settings, progress: Progress | None) -> Iterator[Row]:
    """Rows for the traces that are new or changed, and for the fragments that now join differently."""
    listed = connection.execute("SELECT trace_id, fingerprint, start_ns FROM internal.traces ORDER BY start_ns, 1")
    fingerprints = {trace_id: fingerprint for trace_id, fingerprint, _ in listed.fetchall()}
    known = connection.execute("SELECT * FROM internal.known").fetchall()
    ties = {row[0]: joining.Ties(tuple(row[1]), tuple(row[2])) for row in known if row[3]}
    joined = {row[0]: row[3] for row in known}

    def rows_of(members: list[str], records: Sequence[Record], key: str | None = None) -> Iterator[Row]:
        found = diagnosed(records, settings)
        for trace_id in members:
            row: Row = {"trace_id": trace_id, "fingerprint": fingerprints[trace_id], "stored_ns": time.time_ns()}
            if key:
                row.update(gives=ties[trace_id].gives, takes=ties[trace_id].takes, joined=key)
            if found:
                row["run_id"] = found.run.run_id
                row |= run_rows.to_row(*found) if trace_id == found.run.run_id else {}
            yield row

    stale = "(SELECT trace_id FROM internal.traces EXCEPT SELECT trace_id FROM internal.known)"
    for done, records in enumerate(traces(connection, stale), 1):
        if joining.is_fragment(records):
            ties[records[0].trace_id] = joining.ties_of(records)
        else:
            yield from rows_of([records[0].trace_id], records)
        if progress:
            progress(done, len(fingerprints) - len(known))

    groups = defaultdict(list)
    for trace_id, first in joining.first_of((t, ties[t]) for t in fingerprints if t in ties).items():
        groups[first].append(trace_id)
    changed = {}
    for members in groups.values():
        key = _hash(*(f"{trace_id} {fingerprints[trace_id]}" for trace_id in members))
        if any(joined.get(trace_id) != key for trace_id in members):
            changed[key] = members
    keys = list(changed)
    for start in range(0, len(keys), _SEGMENT_ROWS):
        batch = keys[start : start + _SEGMENT_ROWS]
        by_trace = group_by_trace(records_of(connection, [trace_id for key in batch for trace_id in changed[key]]))
        for key in batch:
            yield from rows_of(changed[key], [record for t in changed[key] for record in by_trace[t]], key)


def _save(rows: Iterator[Row], table: Table, connection: Connection) -> list[Path]:
    files = []
    while batch := [row for _, row in zip(range(_SEGMENT_ROWS), rows, strict=False)]:
        try:
            files.append(table.append(batch))
        except OSError:  # a read-only store keeps its analyses only for this connection
            table = Table(Path(tempfile.mkdtemp(prefix="otel-promises-")), _LAYOUT)
            weakref.finalize(connection, shutil.rmtree, table.folder, ignore_errors=True)
            files.append(table.append(batch))
    if files and table.exists:
        compact_if_due(table)
    return files


def _drop_unused_caches(folder: Path) -> None:
    for lock in folder.glob("*/compaction.lock"):
        if time.time() - lock.stat().st_mtime > _UNUSED_CACHE_SECONDS:
            shutil.rmtree(lock.parent, ignore_errors=True)


def _cache_key(settings: Settings) -> str:
    patterns = [p.pattern for t in settings.tools for p in (*t.failure, *t.not_failure)]
    # A pattern's repr is cut at 200 characters.
    patterns += [pattern.pattern for pattern in settings.ignore_patterns]
    return _hash(_analyzer_source(), repr(replace(settings, ignore_patterns=())), *patterns)


@cache
def _analyzer_source() -> str:
    """Two installs from one repository can differ and still have the same version number."""
    package = Path(__file__).parent.parent
    parts = ("_model", "_dialects", "_analysis", "_store")
    return _hash(*(file.read_text("utf-8") for part in parts for file in sorted((package / part).rglob("*.py"))))


def _hash(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=8).hexdigest()
