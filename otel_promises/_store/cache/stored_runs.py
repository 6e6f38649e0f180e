"""Loads stored runs with their cached diagnoses, so that none is analyzed twice."""

from collections.abc import Sequence
from contextlib import suppress

import duckdb

from otel_promises._dialects.shared_acts import add_acts
from otel_promises._model.errors import InputError
from otel_promises._model.settings import Settings
from otel_promises._model.span import Record
from otel_promises._service import DiagnosedRun, add_earlier_turns, diagnose_run, diagnose_too_large
from otel_promises._store import engine, loaded_runs, reading, shared_acts
from otel_promises._store.cache import analyses, packing, trace_rows
from otel_promises._store.cache.cache_files import Cache
from otel_promises._store.engine import Connection
from otel_promises._store.loaded_runs import LoadedRun
from otel_promises._store.store import Store


def load(analyzed: Connection, run_ids: Sequence[str]) -> list[tuple[list[Record], DiagnosedRun]]:
    """Load these runs through a connection from `open_analyzed`. Unknown ids are skipped."""
    found = analyzed.execute(
        "SELECT run_id, trace_ids, coalesce(earlier, []), coalesce(act_traces, []), diagnosis, "
        "list_contains(gaps, 'run_too_large') "
        f"FROM internal.analyses WHERE {engine.sql_in('trace_id', run_ids)} AND diagnosis IS NOT NULL "
        "ORDER BY start_ns, trace_id"
    ).fetchall()
    unread = {run_id for run_id, *_, is_large in found if is_large and reading.is_too_large(analyzed, run_id)}
    wanted = (ids for run_id, own, earlier, *_ in found if run_id not in unread for ids in (own, *earlier))
    runs, loaded = loaded_runs.read_runs(analyzed, wanted), []
    acts = shared_acts.read_acts(analyzed, (trace_id for row in found for trace_id in row[3]))
    for run_id, _, earlier, act_traces, packed, _ in found:
        records = [] if run_id in unread else add_earlier_turns(runs[run_id], (runs[ids[0]] for ids in earlier))
        if records and act_traces:
            records = add_acts(records, (record for trace_id in act_traces for record in acts.get(trace_id, ())))
        if run := diagnose_too_large(run_id).run if run_id in unread else loaded_runs.assemble(run_id, records):
            loaded.append((records, DiagnosedRun(run, packing.unpack(packed))))
    return loaded


def diagnose_trace(store: Store, settings: Settings, trace_id: str, held: LoadedRun) -> DiagnosedRun | None:
    """Diagnose one trace that is a whole run, without diagnosing the rest of the store.

    `held` may already have some of its records.
    """
    cache = Cache(store, settings)
    with cache.lock(wait=False) as is_locked:
        connection, is_this = store.open(), engine.sql_in("trace_id", [trace_id])
        held.load(connection, [trace_id])
        records, fingerprint, stamp = held.records, held.compute_fingerprint(trace_id), None
        if not records:
            return None
        with suppress(InputError, OSError, duckdb.Error):  # the next look at all runs rebuilds a damaged cache
            analyses.attach(connection, cache.take_snapshot())
            known = connection.execute(
                f"SELECT diagnosis FROM internal.cached WHERE {is_this} AND joined IS NULL "
                f"AND fingerprint = {engine.quote(fingerprint)}"
            ).fetchone()
            if known:
                run = known[0] and held.progress.assemble(records)
                return DiagnosedRun(run, packing.unpack(known[0])) if run else None
            stamp = analyses.make_timestamp(connection)
        run = held.progress.assemble(records)
        found = diagnose_run(run, settings) if run else None
        if is_locked and stamp:
            start = connection.execute(f"SELECT {reading.TRACE_START} FROM internal.copies WHERE {is_this}").fetchall()
            row = trace_rows.make_row(
                trace_rows.TraceVersion(trace_id, start[0][0], fingerprint), records, found, stamp
            )
            with suppress(OSError):
                cache.append([row])
                cache.compact_if_due()
        return found


def read_declared_acts(connection: Connection, promise_ids: Sequence[str] | None = None) -> list[Record]:
    """The spans that record an act and were not merely tagged with one.

    With ids, which needs a connection of `open_analyzed`, only those of the traces that speak of these promises.
    """
    within = "true"
    if promise_ids is not None:
        speaking = "SELECT trace_id FROM internal.analyses WHERE list_has_any(declared_ids, ?)"
        within = engine.sql_in("trace_id", [row[0] for row in connection.execute(speaking, [promise_ids]).fetchall()])
    found = reading.select_traces(connection, f"{within} AND {shared_acts.DECLARES}")
    return [record for trace in found for record in reading.decode_rows(trace)]
