"""Chooses the runs to remove, by age or to fit a size. A labelled run is never chosen."""

from dataclasses import dataclass

from otel_promises._dialects import joining
from otel_promises._model.span import READING_SPAN
from otel_promises._store import reading
from otel_promises._store.engine import Connection
from otel_promises._store.labelled import list_labelled
from otel_promises._store.store import Store

_ROOTS_IN_A_READ = 2000
# A time before 1973 is no time: it is missing, or in another unit than nanoseconds.
_EARLIEST_NS = 10**17


@dataclass(frozen=True, slots=True)
class Removal:
    """A trace to be removed. One that is not an agent run counts as a run of its own."""

    trace_id: str
    run: str
    records: int
    active_ns: int = 0
    # An estimate: a trace's share of a compressed file cannot be known exactly.
    bytes: float = 0


def plan(store: Store, before_ns: int | None, max_bytes: int | None, total_bytes: int) -> tuple[list[Removal], int]:
    """Return the traces to remove, and the number of all runs. The cache is assumed to shrink as the spans do."""
    snapshot = store.take_snapshot()
    connection = store.open(snapshot)
    sizes = {str(path): path.stat().st_size for path in snapshot.files}
    scale, firsts = total_bytes / max(sum(sizes.values()), 1), _find_first_traces(connection)
    connection.execute(
        f"""
        CREATE TEMP TABLE traces AS
        WITH places AS (
            SELECT trace_id, filename, sum({reading.WEIGHT}) AS weight FROM internal.copies GROUP BY 1, 2
        ), shares AS (
            SELECT trace_id, size * weight / sum(weight) OVER (PARTITION BY filename) AS bytes
            FROM places JOIN (SELECT unnest($1::VARCHAR[]) AS filename, unnest($2::DOUBLE[]) AS size) USING (filename)
        ), lives AS (
            SELECT trace_id, count(*) AS records, max(greatest(start_ns, end_ns)) AS clock,
                   coalesce(max(stored_ns) FILTER (name <> '{READING_SPAN}'), max(stored_ns)) AS stored
            FROM internal.records GROUP BY 1
        )
        SELECT trace_id, coalesce(first, trace_id) AS run, records,
               if(clock BETWEEN {_EARLIEST_NS} AND stored, clock, stored) AS active, bytes
        FROM lives JOIN (SELECT trace_id, sum(bytes) AS bytes FROM shares GROUP BY 1) USING (trace_id)
        LEFT JOIN (SELECT unnest($3::VARCHAR[]) AS trace_id, unnest($4::VARCHAR[]) AS first) USING (trace_id)
        """,
        [list(sizes), [size * scale for size in sizes.values()], list(firsts), list(firsts.values())],
    )
    going = connection.execute(
        """
        WITH runs AS (
            SELECT run, sum(bytes) AS bytes, max(active) AS active,
                   bool_or(trace_id IN (SELECT unnest($3::VARCHAR[]))) AS labelled
            FROM traces GROUP BY run
        )
        FROM traces SEMI JOIN (
            FROM runs
            QUALIFY NOT labelled AND (active < $1 OR sum(bytes) OVER (ORDER BY labelled DESC, active DESC, run) > $2)
        ) USING (run)
        """,
        [before_ns, max_bytes, list_labelled(connection)],
    ).fetchall()
    return [Removal(*row) for row in going], connection.execute("SELECT count(DISTINCT run) FROM traces").fetchall()[0][
        0
    ]


def _find_first_traces(connection: Connection) -> dict[str, str]:
    """Map each fragment of a run with no root span to that run's first trace, without diagnosing any."""
    roots = connection.execute(
        f"SELECT {reading.COLUMNS} FROM internal.copies WHERE signal = 'span' AND parent_span_id IS NULL"
    )
    fragments: list[str] = []
    while some := roots.fetchmany(_ROOTS_IN_A_READ):
        fragments += (root.trace_id for root in reading.decode_rows(some) if joining.is_fragment([root]))
    connection.execute("CREATE TEMP TABLE fragments AS SELECT unnest(?::VARCHAR[]) AS trace_id", [fragments])
    ties = {
        (joining.get_start_ns(records), records[0].trace_id): joining.find_join_keys(records)
        for records in reading.read_traces(connection, "fragments")
    }
    return joining.find_first_traces((trace_id, ties[start, trace_id]) for start, trace_id in sorted(ties))
