"""Finds the stored traces that declare acts on the same promises, and reads those acts."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from otel_promises._dialects import shared_acts
from otel_promises._model.span import Record
from otel_promises._queries import group_by_trace
from otel_promises._store import engine, reading
from otel_promises._store.engine import Connection

DECLARES = """contains(attributes, '"promise.act"') AND NOT contains(attributes, '"promise.inferred":true')"""
_SHARING = """
    WITH declaring AS MATERIALIZED (
        SELECT coalesce(run_id, trace_id) AS owner, trace_id, fingerprint, start_ns, declared_ids, defined_ids, versions
        FROM internal.analyses WHERE len(declared_ids) > 0
    ), said AS (SELECT owner, unnest(declared_ids) AS promise_id FROM declaring),
    sharing AS (SELECT owner FROM said QUALIFY count(DISTINCT owner) OVER (PARTITION BY promise_id) > 1)
    SELECT owner, list(trace_id ORDER BY trace_id), string_agg(fingerprint ORDER BY trace_id),
           flatten(list(declared_ids)), flatten(list(defined_ids)), flatten(list(versions))
    FROM declaring SEMI JOIN sharing USING (owner) GROUP BY owner ORDER BY min(start_ns), owner
"""


class LinkedTraces(NamedTuple):
    """The other traces with acts on a run's promises."""

    trace_ids: list[str]
    # Differs whenever one of those traces does.
    state: str


def link(analyzed: Connection) -> dict[str, LinkedTraces]:
    """Map each run's id to the other traces that mention its promises."""
    rows = {row[0]: row for row in analyzed.execute(_SHARING).fetchall()}
    linked = shared_acts.link({owner: shared_acts.Mentions(*row[3:]) for owner, row in rows.items()})
    return {
        owner: LinkedTraces(
            [trace_id for other in others for trace_id in rows[other][1]],
            " ".join(f"{other} {rows[other][2]}" for other in others),
        )
        for owner, others in linked.items()
    }


def read_acts(connection: Connection, trace_ids: Iterable[str]) -> dict[str, list[Record]]:
    """By trace, the spans that record an act and were not merely tagged with one."""
    if not (wanted := sorted(set(trace_ids))):
        return {}
    found = reading.select_traces(connection, f"{engine.sql_in('trace_id', wanted)} AND {DECLARES}")
    return group_by_trace(record for trace in found for record in reading.decode_rows(trace))


def has_shared_promises(connection: Connection, records: Sequence[Record]) -> bool:
    """Whether another trace mentions this trace's promises. This needs no diagnoses."""
    if not (ids := shared_acts.list_mentions(records).ids):
        return False
    named = "[attributes ->> 'promise.id', attributes ->> 'promise.supersedes']"
    query = (
        f"SELECT 1 FROM internal.copies WHERE CASE WHEN {DECLARES} AND trace_id <> ? THEN list_has_any({named}, ?) END"
    )
    return bool(connection.execute(f"{query} LIMIT 1", [records[0].trace_id, list(ids)]).fetchall())
