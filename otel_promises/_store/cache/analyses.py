"""Opens a snapshot of the store with every run diagnosed. Only new and changed traces are analyzed."""

import time
import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import duckdb

from otel_promises._model.errors import InputError
from otel_promises._model.settings import Settings
from otel_promises._store import damage, engine
from otel_promises._store.cache.cache_files import LAYOUT, Cache, Checkpoint
from otel_promises._store.engine import Connection
from otel_promises._store.reading import IS_TOO_LARGE, TRACE_START, WEIGHT, UnreadableRowError
from otel_promises._store.store import RECORDS, Store
from otel_promises._store.table import Snapshot

if TYPE_CHECKING:
    from otel_promises._store.cache.refreshing import Executor

_Refresh = Callable[[Connection], Iterator[bytes | Path]]
# Called with the number of traces analyzed so far, and the total.
Progress = Callable[[int, int], None]
Result = TypeVar("Result")

FINGERPRINT = "count(*) || ':' || bit_xor(digest)"


def open_analyzed(
    store: Store, settings: Settings, progress: Progress | None = None, executor: "Executor | None" = None
) -> Connection:
    """Open the store, adding the views `internal.analyses` (one row a trace) and `internal.files` (all data files)."""
    store.require_exists()
    cache = Cache(store, settings)

    def refresh(connection: Connection) -> Iterator[bytes | Path]:
        # Loaded only now: the analyzer takes longer to import than most queries take to run.
        from otel_promises._store.cache import refreshing

        return refreshing.compute_rows(
            connection, settings, make_timestamp(connection), progress, executor or refreshing.LocalExecutor()
        )

    with cache.lock() as is_locked:
        try:
            return store.read_with_repair(lambda: _open(store, cache, settings, refresh, is_locked, trusts_cache=True))
        except InputError:
            if not cache.is_damaged():  # it may hold hours of work
                raise
            cache.clear()
            return store.read_with_repair(
                lambda: _open(store, cache, settings, refresh, is_locked, trusts_cache=is_locked)
            )


def read_with_repair(store: Store, settings: Settings, read: Callable[[], Result]) -> Result:
    """Like `Store.read_with_repair`, but also rebuild a damaged cache. Other errors are raised unchanged."""
    cache, was_cleared = Cache(store, settings), False
    while True:
        try:
            return read()
        except (duckdb.Error, UnreadableRowError) as error:
            if damage.repair(store.table, error):
                continue
            if was_cleared or damage.is_unrelated(error) or not cache.is_damaged():
                raise
            with cache.lock():
                cache.clear()
            was_cleared = True


def make_timestamp(connection: Connection) -> int:
    """Return a time later than every row of the cache, even if the clock has been set back."""
    ((latest,),) = connection.execute("SELECT max(stored_ns) FROM internal.cached").fetchall()
    return max(time.time_ns(), (latest or 0) + 1)


def attach(connection: Connection, cached: Snapshot) -> None:
    """Define the views `internal.cached` and `internal.analyses` over a snapshot of the cache."""
    weakref.finalize(connection, cached.release)
    if torn := damage.find_truncated(cached.files):
        raise InputError(f"{torn[0]}: damaged")
    connection.execute(
        f"CREATE OR REPLACE VIEW internal.cached AS {engine.scan(cached.files, LAYOUT.columns)}; "
        f"CREATE OR REPLACE VIEW internal.analyses AS FROM ({cached.query}) WHERE fingerprint IS NOT NULL"
    )


def _open(
    store: Store, cache: Cache, settings: Settings, refresh: _Refresh, is_locked: bool, *, trusts_cache: bool
) -> Connection:
    # Coverage first: a reader with no lock must not assume more coverage than its snapshot has.
    covered = cache.read_checkpoint() if trusts_cache else None
    cached = cache.take_snapshot() if trusts_cache else Snapshot(LAYOUT)
    covered = covered if cached.files else None
    stored = store.take_snapshot()
    connection = store.open(stored)
    attach(connection, cached)
    if not (
        covered and _has_only_grown(stored, covered) and {path.name for path in stored.files} == set(covered.files)
    ):
        elsewhere: list[Path] = []

        def save(rows: Iterator[bytes | Path]) -> None:
            nonlocal cached
            elsewhere.extend(cache.save(rows, connection, is_locked=is_locked))
            if is_locked:
                cached.release()
                cache.compact_if_due()
                cached = cache.take_snapshot()
            attach(connection, cached := replace(cached, tail=list(dict.fromkeys([*cached.tail, *elsewhere]))))

        save(
            _compute_new_rows(
                connection, stored, covered if covered and _has_only_grown(stored, covered) else None, refresh
            )
        )
        may_be_linked = "continues IS NOT NULL OR len(declared_ids) > 0"
        if connection.execute(f"SELECT 1 FROM internal.cached WHERE {may_be_linked} LIMIT 1").fetchall():
            from otel_promises._store.cache import earlier_turns

            save(earlier_turns.refresh(connection, settings, make_timestamp(connection)))
        if is_locked and not elsewhere:
            cache.write_checkpoint(stored)
    listed = ", ".join(map(engine.quote, (*stored.files, *cached.files)))
    connection.execute(f"CREATE VIEW internal.files AS SELECT unnest([{listed}]::VARCHAR[]) AS path")
    return connection


def _has_only_grown(stored: Snapshot, covered: Checkpoint) -> bool:
    """Whether the store has only gained rows since the cache was last complete."""
    if stored.version == covered.version:
        return {path.name for path in stored.files}.issuperset(covered.files)
    return stored.version > covered.version and stored.removed_at == covered.removed_at


def _compute_new_rows(
    connection: Connection, stored: Snapshot, covered: Checkpoint | None, refresh: _Refresh
) -> Iterator[bytes | Path]:
    """Yield the rows that bring the cache up to date.

    Without `covered`, every trace is checked, and the rows of removed traces are voided.
    """
    known = set(covered.files if covered else ())
    news = engine.scan([path for path in stored.files if path.name not in known], RECORDS.columns)
    touched = f"WHERE trace_id IN (SELECT trace_id FROM {news})" if covered else ""
    gone = "FROM internal.analyses ANTI JOIN internal.copies USING (trace_id)" + (" WHERE false" if covered else "")
    connection.execute(
        f"""
        CREATE TEMP TABLE stale AS
        SELECT t.* FROM (
            SELECT trace_id, {FINGERPRINT} AS fingerprint, {TRACE_START} AS start_ns, {IS_TOO_LARGE} AS is_too_large,
                sum({WEIGHT}) AS weight
            FROM internal.records {touched} GROUP BY 1
        ) t ANTI JOIN internal.analyses a USING (trace_id, fingerprint);
        CREATE TEMP TABLE gone AS SELECT trace_id {gone}
        """
    )
    if connection.execute("SELECT trace_id FROM stale UNION ALL FROM gone LIMIT 1").fetchall():
        yield from refresh(connection)
    connection.execute("DROP TABLE stale; DROP TABLE gone")
