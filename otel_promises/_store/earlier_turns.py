"""Runs that continue a conversation, diagnosed again whenever the turns before them change."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from otel_promises import _workers
from otel_promises._dialects import turns
from otel_promises._model.settings import Settings
from otel_promises._model.span import Record, group_by_trace
from otel_promises._pipeline import add_earlier_turns, diagnosed
from otel_promises._store import cache, engine, reading, trace_rows
from otel_promises._store.engine import Connection

_RUNS_IN_A_READ = 200
_LINKED = """
    WITH runs AS (FROM internal.analyses WHERE trace_id = run_id AND NOT list_contains(gaps, 'run_too_large')),
    continued AS (
        SELECT trace_id FROM (SELECT trace_id, unnest(continued_by) AS continues FROM runs)
        SEMI JOIN runs USING (continues)
    )
    SELECT run_id, continues, continued_by, trace_ids, coalesce(joined, fingerprint), earlier_state,
           start_ns, gives, takes, joined
    FROM runs WHERE continues IS NOT NULL OR trace_id IN (FROM continued) ORDER BY start_ns, run_id
"""


class _Row(NamedTuple):
    run_id: str
    continues: str | None
    continued_by: list[str]
    trace_ids: list[str]
    state: str
    earlier_state: str | None
    start_ns: int
    gives: list[str] | None
    takes: list[str] | None
    joined: str | None
    # The traces of each turn before it.
    earlier: Sequence[list[str]] = ()


class _Task(NamedTuple):
    row: _Row
    first_trace: list[reading.Stored]
    records: list[Record]
    earlier: list[list[Record]]


def refresh(connection: Connection, settings: Settings, stamp: int) -> Iterator[bytes]:
    """New rows of the cache, once every trace has a current one."""
    rows = {row[0]: _Row(*row) for row in connection.execute(_LINKED).fetchall()}
    linked = turns.link(turns.Turn(*row[:3]) for row in rows.values())
    due = []
    for row in rows.values():
        earlier = [rows[run_id] for run_id in linked.get(row.run_id, ())]
        state = cache.digest(*(f"{turn.run_id} {turn.state}" for turn in earlier)) if earlier else None
        if state != row.earlier_state:
            due.append(row._replace(earlier_state=state, earlier=[turn.trace_ids for turn in earlier]))
    return iter(_workers.mapped(partial(_write_row, settings, stamp), _read_tasks(connection, due)))


def read_runs(connection: Connection, runs: Iterable[Sequence[str]]) -> dict[str, list[Record]]:
    """The records of each run that is given by its traces, under the id of the first."""
    runs = list(runs)
    by_trace = group_by_trace(reading.records_of(connection, sorted({trace_id for ids in runs for trace_id in ids})))
    return {ids[0]: [record for trace_id in sorted(ids) for record in by_trace.get(trace_id, ())] for ids in runs}


def _read_tasks(connection: Connection, due: list[_Row]) -> Iterator[_Task]:
    for start in range(0, len(due), _RUNS_IN_A_READ):
        some = due[start : start + _RUNS_IN_A_READ]
        records = read_runs(connection, (ids for row in some for ids in (row.trace_ids, *row.earlier)))
        firsts = reading.stored_where(connection, engine.among("trace_id", [row.run_id for row in some]))
        stored = {reading.trace_id_of(trace[0]): trace for trace in firsts}
        for row in some:
            yield _Task(row, stored[row.run_id], records[row.run_id], [records[ids[0]] for ids in row.earlier])


def _write_row(settings: Settings, stamp: int, task: _Task) -> bytes:
    row = task.row
    return trace_rows.row_of(
        trace_rows.Trace(row.run_id, row.start_ns, task.first_trace),
        reading.decoded(task.first_trace),
        diagnosed(add_earlier_turns(task.records, task.earlier), settings),
        stamp,
        **{name: getattr(row, name) for name in ("gives", "takes", "joined", "earlier_state", "earlier")},
    )
