"""Diagnoses a run again when its earlier turns, or other traces that share its promises, have changed."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from otel_promises import _workers
from otel_promises._dialects import turns
from otel_promises._dialects.shared_acts import add_acts
from otel_promises._model.settings import Settings
from otel_promises._model.span import Record
from otel_promises._service import add_earlier_turns, diagnose_records
from otel_promises._store import loaded_runs, shared_acts
from otel_promises._store.cache import cache_files, trace_rows
from otel_promises._store.engine import Connection

_RUNS_IN_A_READ = 200
_LINKED = """
    WITH runs AS (FROM internal.analyses WHERE trace_id = run_id AND NOT list_contains(gaps, 'run_too_large')),
    continued AS (
        SELECT trace_id FROM (SELECT trace_id, unnest(continued_by) AS continues FROM runs)
        SEMI JOIN runs USING (continues)
    )
    SELECT run_id, continues, continued_by, trace_ids, coalesce(joined, fingerprint), earlier_state,
           start_ns, gives, takes, joined, fingerprint
    FROM runs WHERE continues IS NOT NULL OR trace_id IN (FROM continued) OR earlier_state IS NOT NULL
                 OR trace_id IN (SELECT unnest(?::VARCHAR[]))
    ORDER BY start_ns, run_id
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
    fingerprint: str
    # The traces of each turn before it.
    earlier: Sequence[list[str]] = ()
    act_traces: Sequence[str] = ()


class _Task(NamedTuple):
    row: _Row
    records: list[Record]
    earlier: list[list[Record]]
    acts: list[Record]


def refresh(connection: Connection, settings: Settings, stamp: int) -> Iterator[bytes]:
    """Yield the new rows of the cache. Every trace must already have a current row."""
    sharing = shared_acts.link(connection)
    rows = {row[0]: _Row(*row) for row in connection.execute(_LINKED, [list(sharing)]).fetchall()}
    linked = turns.link(turns.Turn(*row[:3]) for row in rows.values())
    due = []
    for row in rows.values():
        earlier = [rows[run_id] for run_id in linked.get(row.run_id, ())]
        states = [f"{turn.run_id} {turn.state}" for turn in earlier]
        if others := sharing.get(row.run_id):
            row, states = row._replace(act_traces=others.trace_ids), [*states, others.state]
        if (state := cache_files.hash_strings(*states) if states else None) != row.earlier_state:
            due.append(row._replace(earlier_state=state, earlier=[turn.trace_ids for turn in earlier]))
    return iter(_workers.parallel_map(partial(_write_row, settings, stamp), _read_tasks(connection, due)))


def _read_tasks(connection: Connection, due: list[_Row]) -> Iterator[_Task]:
    for start in range(0, len(due), _RUNS_IN_A_READ):
        some = due[start : start + _RUNS_IN_A_READ]
        records = loaded_runs.read_runs(connection, (ids for row in some for ids in (row.trace_ids, *row.earlier)))
        acts = shared_acts.read_acts(connection, (trace_id for row in some for trace_id in row.act_traces))
        for row in some:
            others = [record for trace_id in row.act_traces for record in acts.get(trace_id, ())]
            yield _Task(row, records[row.run_id], [records[ids[0]] for ids in row.earlier], others)


def _write_row(settings: Settings, stamp: int, task: _Task) -> bytes:
    row = task.row
    return trace_rows.make_row(
        trace_rows.TraceVersion(row.run_id, row.start_ns, row.fingerprint),
        [record for record in task.records if record.trace_id == row.run_id],
        diagnose_records(add_acts(add_earlier_turns(task.records, task.earlier), task.acts), settings),
        stamp,
        **{name: getattr(row, name) for name in ("gives", "takes", "joined", "earlier_state", "earlier", "act_traces")},
    )
