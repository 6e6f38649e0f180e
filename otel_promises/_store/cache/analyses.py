"""A snapshot of the store with every run diagnosed. Only what has come since the last time is looked at."""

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
from otel_promises._store.cache.cache_files import LAYOUT, Cache, Covered
from otel_promises._store.engine import Connection
from otel_promises._store.reading import IS_TOO_LARGE, TRACE_START, WEIGHT, UnreadableRowError
from otel_promises._store.store import RECORDS, Store
from otel_promises._store.table import Snapshot

if TYPE_CHECKING:
    from otel_promises._store.cache.refreshing import Workforce

_Refresh = Callable[[Connection], Iterator[bytes | Path]]
# Told how many of the traces that need analysis are done, and how many there are.
Progress = Callable[[int, int], None]
Result = TypeVar("Result")

FINGERPRINT = "count(*) || ':' || bit_xor(digest)"


def open_analyzed(
    store: Store, settings: Settings, progress: Progress | None = None, workforce: "Workforce | None" = None
) -> Connection:
    """As `Store.open`, with `internal.analyses`, one row a trace, and `internal.files`, all that the views read."""
    store.require()
    cache = Cache(store, settings)

    def refresh(connection: Connection) -> Iterator[bytes | Path]:
        # Loaded only now: the analyzer takes longer to import than most queries take to run.
        from otel_promises._store.cache import refreshing

        return refreshing.rows(connection, settings, next_stamp(connection), progress, workforce or refreshing.Cores())

    with cache.locked() as is_locked:
        try:
            return store.attempt(lambda: _open(store, cache, settings, refresh, is_locked, trusts_cache=True))
        except InputError:
            if not cache.is_damaged():  # it may hold hours of work
                raise
            cache.clear()
            return store.attempt(lambda: _open(store, cache, settings, refresh, is_locked, trusts_cache=is_locked))


def attempt(store: Store, settings: Settings, read: Callable[[], Result]) -> Result:
    """As `Store.attempt`, and a damaged cache is rebuilt too. An error that no file explains is raised as it is."""
    cache, was_cleared = Cache(store, settings), False
    while True:
        try:
            return read()
        except (duckdb.Error, UnreadableRowError) as error:
            if damage.mend(store.table, error):
                continue
            if was_cleared or damage.is_innocent(error) or not cache.is_damaged():
                raise
            with cache.locked():
                cache.clear()
            was_cleared = True


def next_stamp(connection: Connection) -> int:
    """Later than every row of `internal.analyses`, even if the clock has been set back."""
    ((latest,),) = connection.execute("SELECT max(stored_ns) FROM internal.cached").fetchall()
    return max(time.time_ns(), (latest or 0) + 1)


def attach(connection: Connection, cached: Snapshot) -> None:
    weakref.finalize(connection, cached.release)
    if torn := damage.torn(cached.files):
        raise InputError(f"{torn[0]}: damaged")
    connection.execute(
        f"CREATE OR REPLACE VIEW internal.cached AS {engine.scan(cached.files, LAYOUT.columns)}; "
        f"CREATE OR REPLACE VIEW internal.analyses AS FROM ({cached.query}) WHERE fingerprint IS NOT NULL"
    )


def _open(
    store: Store, cache: Cache, settings: Settings, refresh: _Refresh, is_locked: bool, *, trusts_cache: bool
) -> Connection:
    # In this order, since a reader with no lock must not take a cache for fuller than its snapshot of it is.
    covered = cache.covered() if trusts_cache else None
    cached = cache.snapshot() if trusts_cache else Snapshot(LAYOUT)
    covered = covered if cached.files else None
    stored = store.snapshot()
    connection = store.open(stored)
    attach(connection, cached)
    if not (covered and _follows(stored, covered) and {path.name for path in stored.files} == set(covered.files)):
        elsewhere: list[Path] = []

        def save(rows: Iterator[bytes | Path]) -> None:
            nonlocal cached
            elsewhere.extend(cache.save(rows, connection, is_locked=is_locked))
            if is_locked:
                cached.release()
                cache.compact_if_due()
                cached = cache.snapshot()
            attach(connection, cached := replace(cached, tail=list(dict.fromkeys([*cached.tail, *elsewhere]))))

        save(_rows(connection, stored, covered if covered and _follows(stored, covered) else None, refresh))
        may_be_linked = "continues IS NOT NULL OR len(declared_ids) > 0"
        if connection.execute(f"SELECT 1 FROM internal.cached WHERE {may_be_linked} LIMIT 1").fetchall():
            from otel_promises._store.cache import earlier_turns

            save(earlier_turns.refresh(connection, settings, next_stamp(connection)))
        if is_locked and not elsewhere:
            cache.mark_covered(stored)
    listed = ", ".join(map(engine.quote, (*stored.files, *cached.files)))
    connection.execute(f"CREATE VIEW internal.files AS SELECT unnest([{listed}]::VARCHAR[]) AS path")
    return connection


def _follows(stored: Snapshot, covered: Covered) -> bool:
    """Whether the store has only gained rows since."""
    if stored.version == covered.version:
        return {path.name for path in stored.files}.issuperset(covered.files)
    return stored.version > covered.version and stored.removed_at == covered.removed_at


def _rows(
    connection: Connection, stored: Snapshot, covered: Covered | None, refresh: _Refresh
) -> Iterator[bytes | Path]:
    """With nothing covered, every trace is compared with its row, and the rows of traces that are gone are voided."""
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
