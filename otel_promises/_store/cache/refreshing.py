"""Computes new rows of the cache for the traces in the temporary tables `stale` and `gone`."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Protocol

import orjson

from otel_promises import _workers
from otel_promises._dialects.joining import JoinKeys
from otel_promises._model.settings import Settings
from otel_promises._store import engine, loaded_runs, reading
from otel_promises._store.cache import trace_rows
from otel_promises._store.cache.trace_rows import Fragment, StoredTrace, TraceVersion
from otel_promises._store.engine import Connection
from otel_promises._store.reading import StoredRow

# A row, a finished file of rows, or a trace that has to wait for the others of its run.
Results = Iterable[bytes | Path | Fragment]

# Enough to make a trip to a worker cheap, and few enough to keep the workers evenly busy.
_RECORDS_IN_A_TASK = 200
_BYTES_IN_A_TASK = 2**20
_RUNS_IN_A_READ = 500
_BYTES_IN_A_READ = 32 * 2**20


class Executor(Protocol):
    """Where the analysis runs: on this machine, or on Spark."""

    def diagnose_traces(self, connection: Connection, settings: Settings, stamp: int) -> Results:
        """Diagnose the traces in `stale` that are not too large."""

    def diagnose_joined(
        self, connection: Connection, settings: Settings, stamp: int, runs: list[list[Fragment]]
    ) -> Results:
        """Diagnose runs that consist of several traces."""


class LocalExecutor:
    """Runs the analysis on this machine's cores."""

    def diagnose_traces(self, connection: Connection, settings: Settings, stamp: int) -> Results:
        yield from chain.from_iterable(
            _workers.parallel_map(partial(trace_rows.diagnose_traces, settings, stamp), _read_tasks(connection))
        )
        found = connection.execute(
            "SELECT trace_id, start_ns, fingerprint FROM stale "
            f"WHERE NOT is_too_large AND weight > {loaded_runs.LONG_BYTES}"
        )
        long = [TraceVersion(*row) for row in found.fetchall()]
        if not loaded_runs.is_keeping_runs():
            work = partial(trace_rows.diagnose_trace, settings, stamp)
            yield from _workers.parallel_map(
                work, ((each, loaded_runs.read_long_run(connection, [each.trace_id])) for each in long)
            )
            return
        for each in long:
            with loaded_runs.open_long_run(connection, [each.trace_id]) as run:
                row = trace_rows.diagnose_trace(settings, stamp, (each, run.records), run.progress)
            yield row

    def diagnose_joined(
        self, connection: Connection, settings: Settings, stamp: int, runs: list[list[Fragment]]
    ) -> Results:
        long: list[list[Fragment]] = []
        work = partial(trace_rows.diagnose_joined, settings, stamp)
        yield from chain.from_iterable(_workers.parallel_map(work, _read_joined_runs(connection, runs, long.append)))
        for members in long:
            with loaded_runs.open_long_run(connection, [member.trace_id for member in members]) as run:
                found = trace_rows.diagnose_joined_records(settings, stamp, members, run.records, run.progress)
            yield from found


def compute_rows(
    connection: Connection,
    settings: Settings,
    stamp: int,
    progress: Callable[[int, int], None] | None,
    workforce: Executor,
) -> Iterator[bytes | Path]:
    for (trace_id,) in connection.execute("FROM gone").fetchall():
        yield orjson.dumps({"trace_id": trace_id, "stored_ns": stamp})
    for trace_id, fingerprint, start_ns, *_ in connection.execute("FROM stale WHERE is_too_large").fetchall():
        yield trace_rows.make_too_large_row(trace_id, fingerprint, start_ns, stamp)

    ((count,),) = connection.execute("SELECT count(*) FROM stale").fetchall()
    fragments: list[Fragment] = []

    def diagnose_fragments() -> Iterator[bytes | Path | Fragment]:
        yield from workforce.diagnose_joined(connection, settings, stamp, _find_changed_runs(connection, fragments))

    done = 0
    for result in chain(workforce.diagnose_traces(connection, settings, stamp), diagnose_fragments()):
        if isinstance(result, Fragment):
            fragments.append(result)
            continue
        yield result
        if progress:
            progress(done := min(done + 1, count), count)


def _find_changed_runs(connection: Connection, fresh: list[Fragment]) -> list[list[Fragment]]:
    changed = "trace_id IN (SELECT trace_id FROM stale UNION ALL FROM gone)"
    known = "FROM internal.analyses WHERE joined IS NOT NULL"
    if not fresh and not connection.execute(f"SELECT 1 {known} AND {changed} LIMIT 1").fetchall():
        return []
    found = connection.execute(
        f"SELECT trace_id, start_ns, fingerprint, gives, takes, joined {known} AND NOT {changed}"
    )
    others = (
        Fragment(row[0], row[1], row[2], JoinKeys(tuple(row[3]), tuple(row[4])), row[5]) for row in found.fetchall()
    )
    return trace_rows.find_changed_runs([*fresh, *others])


def _read_tasks(connection: Connection) -> Iterator[list[StoredTrace]]:
    starts: dict[str, int] = dict(connection.execute("SELECT trace_id, start_ns FROM stale").fetchall())
    task, count, size = [], 0, 0
    short = f"(FROM stale WHERE NOT is_too_large AND weight <= {loaded_runs.LONG_BYTES})"
    for stored in reading.read_stored_traces(connection, short):
        trace_id = reading.get_trace_id(stored[0])
        task.append(StoredTrace(trace_id, starts[trace_id], stored))
        count, size = count + len(stored), size + sum(map(reading.get_size, stored))
        if count >= _RECORDS_IN_A_TASK or size >= _BYTES_IN_A_TASK:
            yield task
            task, count, size = [], 0, 0
    if task:
        yield task


def _read_joined_runs(
    connection: Connection, runs: list[list[Fragment]], set_aside: Callable[[list[Fragment]], None]
) -> Iterator[tuple[list[Fragment], dict[str, list[StoredRow]]]]:
    """Yield each short run with its stored rows, and pass each long one to `set_aside`."""
    for start in range(0, len(runs), _RUNS_IN_A_READ):
        some = runs[start : start + _RUNS_IN_A_READ]
        weights = reading.measure_traces(connection, [member.trace_id for members in some for member in members])
        reads: dict[int, list[list[Fragment]]] = {}
        total = 0
        for members in some:
            if (weight := sum(weights[member.trace_id] for member in members)) > loaded_runs.LONG_BYTES:
                set_aside(members)
            else:
                reads.setdefault((total := total + weight) // _BYTES_IN_A_READ, []).append(members)
        for read in reads.values():
            wanted = engine.sql_in("trace_id", [member.trace_id for members in read for member in members])
            stored = {reading.get_trace_id(trace[0]): trace for trace in reading.select_traces(connection, wanted)}
            yield from ((members, {m.trace_id: stored[m.trace_id] for m in members}) for members in read)
