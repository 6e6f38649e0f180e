"""Retention: whole runs leave the store, the oldest first, and their diagnoses with them."""

import errno
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb

from otel_promises._dialects import joining
from otel_promises._model.errors import InputError
from otel_promises._store import cache, compaction, disk, engine, manifest, reading
from otel_promises._store.engine import Connection
from otel_promises._store.store import Store
from otel_promises._store.table import Table

_ROOTS_IN_A_READ = 2000


@dataclass(frozen=True, slots=True)
class Plan:
    """Here a trace that is no agent run counts as a run of its own."""

    runs: int
    trace_ids: list[str]
    records: int
    # When the latest of them was last active.
    until_ns: int | None
    kept_runs: int
    bytes_before: int
    # An estimate: a run's share of a compressed file cannot be known exactly.
    bytes_freed: int


def plan(store: Store, before_ns: int | None, max_bytes: int | None) -> Plan:
    return store.attempt(partial(_plan, store, before_ns, max_bytes))


def remove(store: Store, trace_ids: Sequence[str]) -> None:
    """The spans of all these traces go in one step. A crash leaves either all of them or none."""
    with store.failures():
        try:
            _remove_from(store.table, trace_ids)
        except (OSError, duckdb.IOException) as error:
            if getattr(error, "errno", None) not in (errno.ENOSPC, errno.EDQUOT) and "No space" not in str(error):
                raise
            shutil.rmtree(store.table.folder / cache.FOLDER, ignore_errors=True)  # the one thing that can make room
            _remove_from(store.table, trace_ids)
        for table in _caches(store):
            with disk.exclusive(table.folder / cache.LOCK, wait=True):
                try:
                    if trace_ids:
                        (table.folder / cache.COVERED).unlink(missing_ok=True)
                    _remove_from(table, trace_ids)
                except (OSError, InputError, duckdb.Error):
                    shutil.rmtree(table.folder, ignore_errors=True)


def size_of(store: Store) -> int:
    """Of the spans and the diagnoses that count. Files that only an open connection still holds are left out."""
    return sum(path.stat().st_size for table in (store.table, *_caches(store)) for path in _files(table))


def is_held(store: Store) -> bool:
    """Whether files that no longer count are still on disk, for a connection that has them open."""
    return bool(manifest.read(store.table.folder).dead)


def _files(table: Table) -> list[Path]:
    try:
        return [path for path in table.files(manifest.read(table.folder)) if path.exists()]
    except InputError:
        return []


def _caches(store: Store) -> list[Table]:
    found = (store.table.folder / cache.FOLDER).glob(f"*/{manifest.NAME}")
    return [Table(path.parent, cache.LAYOUT) for path in found]


def _plan(store: Store, before_ns: int | None, max_bytes: int | None) -> Plan:
    snapshot = store.snapshot()
    connection, total = store.open(snapshot), size_of(store)
    sizes = {str(path): path.stat().st_size for path in snapshot.files}
    # The diagnoses are taken to shrink as the spans do.
    scale = total / max(sum(sizes.values()), 1)
    firsts = _firsts(connection)
    connection.execute(
        f"""
        CREATE TEMP TABLE traces AS
        WITH places AS (
            SELECT trace_id, filename, sum({reading.WEIGHT}) AS weight, count(*) AS records,
                   max(greatest(start_ns, end_ns)) AS clock, max(stored_ns) AS stored
            FROM internal.copies GROUP BY 1, 2
        ), shares AS (
            SELECT *, size * weight / sum(weight) OVER (PARTITION BY filename) AS bytes
            FROM places JOIN (SELECT unnest($1::VARCHAR[]) AS filename, unnest($2::DOUBLE[]) AS size) USING (filename)
        )
        SELECT trace_id, coalesce(any_value(first), trace_id) AS run, sum(records) AS records, sum(bytes) AS bytes,
               coalesce(nullif(max(clock), 0), max(stored)) AS active
        FROM shares
        LEFT JOIN (SELECT unnest($3::VARCHAR[]) AS trace_id, unnest($4::VARCHAR[]) AS first) USING (trace_id)
        GROUP BY 1
        """,
        [list(sizes), [size * scale for size in sizes.values()], list(firsts), list(firsts.values())],
    )
    ((runs, trace_ids, records, until_ns, freed, kept),) = connection.execute(
        """
        WITH runs AS (
            SELECT list(trace_id) AS ids, sum(records) AS records, sum(bytes) AS bytes, max(active) AS active, run
            FROM traces GROUP BY run
        ), going AS (
            FROM runs QUALIFY active < $1 OR sum(bytes) OVER (ORDER BY active DESC, run) > $2
        )
        SELECT count(*), flatten(list(ids)), sum(records), max(active), sum(bytes),
               (SELECT count(*) FROM runs) - count(*)
        FROM going
        """,
        [before_ns, max_bytes],
    ).fetchall()
    return Plan(runs, trace_ids or [], records or 0, until_ns, kept, total, round(freed or 0))


def _firsts(connection: Connection) -> dict[str, str]:
    """For each fragment of a loop with no root span, the first trace of its run. This needs no diagnosis."""
    roots = connection.execute(
        f"SELECT {reading.COLUMNS} FROM internal.copies WHERE signal = 'span' AND parent_span_id IS NULL"
    )
    fragments: list[str] = []
    while some := roots.fetchmany(_ROOTS_IN_A_READ):
        fragments += (root.trace_id for root in reading.decoded(some) if joining.is_fragment([root]))
    connection.execute("CREATE TEMP TABLE fragments AS SELECT unnest(?::VARCHAR[]) AS trace_id", [fragments])
    ties = {
        (joining.started(records), records[0].trace_id): joining.ties_of(records)
        for records in reading.traces(connection, "fragments")
    }
    return joining.first_of((trace_id, ties[start, trace_id]) for start, trace_id in sorted(ties))


def _remove_from(table: Table, trace_ids: Sequence[str]) -> None:
    with disk.exclusive(table.lock_path, wait=True), engine.open_database(temp_directory="") as connection:
        current = manifest.read(table.folder)
        connection.execute("CREATE TABLE going AS SELECT unnest(?::VARCHAR[]) AS trace_id", [trace_ids])
        inputs, outputs = [], []
        for path in table.files(current) if trace_ids else ():
            rows = engine.scan([path], {})
            staying = f"FROM {rows} WHERE trace_id NOT IN (FROM going)"
            ((count, left),) = connection.execute(
                f"SELECT count(*), (SELECT count(*) {staying}) FROM {rows}"
            ).fetchall()
            if left < count:
                inputs.append(path)
            # What is left of a segment is a segment again. Until the commit it only repeats rows, which does no harm.
            if 0 < left < count:
                write = partial(engine.copy_to_parquet, connection, f"{staying} ORDER BY trace_id")
                outputs.append(table.append(write, path.parent.name))
        if inputs:
            merged = [path for path in outputs if path.parent.name == "base"]
            current = compaction.commit(table, current, inputs, merged, removes_rows=True)
        compaction.sweep(table, current)
