"""New rows of the cache for the traces in the temporary tables `stale` and `gone`, worked out on all cores."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain

import orjson

from otel_promises import _workers
from otel_promises._dialects.joining import Ties
from otel_promises._model.settings import Settings
from otel_promises._store import engine, reading, trace_rows
from otel_promises._store.engine import Connection
from otel_promises._store.reading import Stored
from otel_promises._store.trace_rows import Fragment, Trace

# Enough to make a trip to a worker cheap, and few enough to keep the workers evenly busy.
_RECORDS_IN_A_TASK = 200
_RUNS_IN_A_READ = 500


def rows(
    connection: Connection, settings: Settings, stamp: int, progress: Callable[[int, int], None] | None
) -> Iterator[bytes]:
    for (trace_id,) in connection.execute("FROM gone").fetchall():
        yield orjson.dumps({"trace_id": trace_id, "stored_ns": stamp})
    for trace_id, fingerprint, start_ns, _ in connection.execute("FROM stale WHERE is_too_large").fetchall():
        yield trace_rows.of_unread(trace_id, fingerprint, start_ns, stamp)

    starts: dict[str, int] = dict(connection.execute("SELECT trace_id, start_ns FROM stale").fetchall())
    fragments = []
    results = _workers.mapped(partial(trace_rows.of_traces, settings, stamp), _tasks(connection, starts))
    for done, result in enumerate(chain.from_iterable(results), 1):
        if isinstance(result, Fragment):
            fragments.append(result)
        else:
            yield result
        if progress:
            progress(done - len(fragments), len(starts))

    changed = "trace_id IN (SELECT trace_id FROM stale UNION ALL FROM gone)"
    known = "FROM internal.analyses WHERE joined IS NOT NULL"
    if not fragments and not connection.execute(f"SELECT 1 {known} AND {changed} LIMIT 1").fetchall():
        return
    done = len(starts) - len(fragments)
    others = connection.execute(
        f"SELECT trace_id, start_ns, fingerprint, gives, takes, joined {known} AND NOT {changed}"
    )
    fragments += (
        Fragment(row[0], row[1], row[2], Ties(tuple(row[3]), tuple(row[4])), row[5]) for row in others.fetchall()
    )
    runs = _with_records(connection, trace_rows.changed_runs(fragments))
    for joined in _workers.mapped(partial(trace_rows.of_joined, settings, stamp), runs):
        yield from joined
        if progress:
            progress(done := min(done + len(joined), len(starts)), len(starts))


def _tasks(connection: Connection, starts: dict[str, int]) -> Iterator[list[Trace]]:
    task, size = [], 0
    for stored in reading.stored_traces(connection, "(FROM stale WHERE NOT is_too_large)"):
        trace_id = reading.trace_id_of(stored[0])
        task.append(Trace(trace_id, starts[trace_id], stored))
        size += len(stored)
        if size >= _RECORDS_IN_A_TASK:
            yield task
            task, size = [], 0
    if task:
        yield task


def _with_records(
    connection: Connection, runs: list[list[Fragment]]
) -> Iterator[tuple[list[Fragment], dict[str, list[Stored]]]]:
    for start in range(0, len(runs), _RUNS_IN_A_READ):
        some = runs[start : start + _RUNS_IN_A_READ]
        wanted = engine.among("trace_id", [member.trace_id for members in some for member in members])
        stored = {reading.trace_id_of(trace[0]): trace for trace in reading.stored_where(connection, wanted)}
        yield from ((members, {m.trace_id: stored[m.trace_id] for m in members}) for members in some)
