"""Removes whole runs, and their cached diagnoses, from the store."""

import errno
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import duckdb

from otel_promises._model.errors import InputError
from otel_promises._model.settings import Settings
from otel_promises._store import compaction, disk, engine, manifest, retention
from otel_promises._store.cache import cache_files
from otel_promises._store.engine import Connection
from otel_promises._store.retention import Removal
from otel_promises._store.store import Store
from otel_promises._store.table import Table

# What a run takes on disk is an estimate, so one pass may leave the store a little too large.
_MOST_PASSES = 5


@dataclass(frozen=True, slots=True)
class PruneResult:
    """What `prune` removed, or would remove."""

    removed: list[Removal]
    kept_runs: int
    bytes_before: int
    bytes_after: int

    @property
    def runs(self) -> int:
        return len({trace.run for trace in self.removed})


def prune(
    store: Store, settings: Settings, before_ns: int | None, max_bytes: int | None, *, dry_run: bool
) -> PruneResult:
    store.require_exists()
    before = size = measure_store(store)
    if max_bytes is not None and size > max_bytes:
        size = _reclaim_space(store, settings, dry_run=dry_run)
    removed: list[Removal] = []
    for _ in range(_MOST_PASSES):
        going, runs = store.read_with_repair(partial(retention.plan, store, before_ns, max_bytes, size))
        going = going if dry_run else remove(store, going)
        size = max(size - round(sum(trace.bytes for trace in going)), 0) if dry_run else measure_store(store)
        removed += going
        if dry_run or max_bytes is None or size <= max_bytes or not going:
            break
    return PruneResult(removed, runs - len({trace.run for trace in going}), before, size)


def remove(store: Store, planned: Sequence[Removal]) -> list[Removal]:
    """Remove these traces atomically, and return those removed. A run that has grown since the plan stays."""
    with store.translate_errors():
        try:
            going = _remove_from(store.table, planned, spares_grown=True)
        except (OSError, duckdb.IOException) as error:
            if getattr(error, "errno", None) not in (errno.ENOSPC, errno.EDQUOT) and "No space" not in str(error):
                raise
            # Only deleting the cache can make room.
            shutil.rmtree(store.table.folder / cache_files.FOLDER, ignore_errors=True)
            going = _remove_from(store.table, planned, spares_grown=True)
        for table in _list_caches(store):
            with disk.lock_exclusive(table.folder / cache_files.LOCK, wait=True):
                try:
                    if going:
                        (table.folder / cache_files.COVERED).unlink(missing_ok=True)
                    _remove_from(table, going, spares_grown=False)
                except (OSError, InputError, duckdb.Error):
                    shutil.rmtree(table.folder, ignore_errors=True)
        return going


def measure_store(store: Store) -> int:
    """Return the bytes of the live spans and diagnoses. Dead files that a connection still holds are left out."""
    return sum(map(_measure_table, (store.table, *_list_caches(store))))


def has_dead_files(store: Store) -> bool:
    """Whether replaced files are still on disk, because a connection has them open."""
    return bool(manifest.read(store.table.folder).dead)


def _reclaim_space(store: Store, settings: Settings, *, dry_run: bool) -> int:
    """Compact, delete idle caches and return the size, so that no run is removed for space that these free."""
    own, spared = cache_files.Cache(store, settings).table, 0
    for table in (store.table, *_list_caches(store)):
        with suppress(OSError, InputError, duckdb.Error), ExitStack() as held:
            locks = (table.folder / cache_files.LOCK, *(table.folder / "leases").iterdir())
            is_other = table.folder not in (store.table.folder, own.folder)
            if not is_other:
                compaction.compact(table)
            elif all(held.enter_context(disk.lock_exclusive(lock, wait=False)) for lock in locks):
                if dry_run:
                    spared += _measure_table(table)
                else:
                    shutil.rmtree(table.folder)
    return measure_store(store) - spared


def _measure_table(table: Table) -> int:
    size = 0
    with suppress(InputError):
        for path in table.list_files(manifest.read(table.folder)):
            with suppress(FileNotFoundError):
                size += path.stat().st_size
    return size


def _list_caches(store: Store) -> list[Table]:
    found = (store.table.folder / cache_files.FOLDER).glob(f"*/{manifest.NAME}")
    return [Table(path.parent, cache_files.LAYOUT) for path in found]


def _remove_from(table: Table, planned: Sequence[Removal], *, spares_grown: bool) -> list[Removal]:
    with disk.lock_exclusive(table.lock_path, wait=True), engine.open_database(temp_directory="") as connection:
        current = manifest.read(table.folder)
        files = table.list_files(current) if planned else []
        going = _select_unchanged(connection, planned, files) if spares_grown and files else list(planned)
        ids = [trace.trace_id for trace in going]
        connection.execute("CREATE TABLE going AS SELECT unnest(?::VARCHAR[]) AS trace_id", [ids])
        inputs, outputs = [], []
        for path in files:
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
        return going


def _select_unchanged(connection: Connection, planned: Sequence[Removal], files: Sequence[Path]) -> list[Removal]:
    found = connection.execute(
        f"SELECT trace_id, count(DISTINCT record_id) FROM {engine.scan(files, {})} "
        "WHERE trace_id IN (SELECT unnest(?::VARCHAR[])) GROUP BY 1",
        [[trace.trace_id for trace in planned]],
    )
    counts = dict(found.fetchall())
    grown = {trace.run for trace in planned if counts.get(trace.trace_id, 0) > trace.records}
    return [trace for trace in planned if trace.run not in grown]
