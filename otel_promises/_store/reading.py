"""Reads whole traces from a snapshot, with only a few in memory at a time."""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from itertools import groupby
from operator import itemgetter, xor
from typing import Any

from otel_promises._formats import rows
from otel_promises._model import limits
from otel_promises._model.span import Record
from otel_promises._store import engine
from otel_promises._store.engine import Connection

COLUMNS = ", ".join(rows.COLUMNS)
# A record as DuckDB returns it: those columns, in that order.
StoredRow = tuple[Any, ...]

# A transcript has no clock, so it counts from when it was stored.
TRACE_START = "coalesce(min(start_ns) FILTER (signal = 'span' AND start_ns > 0), min(stored_ns))"
# About what a record takes in memory.
WEIGHT = "size + 1024"
# An aggregate over the rows of one trace.
IS_TOO_LARGE = f"(count(*) > {limits.MAX_RUN_RECORDS} OR sum(size) > {limits.MAX_RUN_BYTES})"

_READ_BYTES = 32 * 2**20
get_trace_id, get_key, get_digest, get_size, _ORDER, _RANK = (
    itemgetter(*map(list(rows.COLUMNS).index, names.split()))
    for names in ("trace_id", "trace_id record_id", "digest", "size", "start_ns record_id", "size digest")
)


class UnreadableRowError(Exception):
    """A row of a readable file is not a valid record."""


def sql_latest_traces(count: int) -> str:
    return f"SELECT trace_id FROM internal.copies GROUP BY 1 ORDER BY {TRACE_START} DESC, 1 LIMIT {count}"


def is_too_large(connection: Connection, trace_id: str) -> bool:
    """Whether the trace passes the size limits. This does not load it."""
    for view in ("copies", "records"):  # the first is quicker, and never counts too few
        found = connection.execute(
            f"SELECT {IS_TOO_LARGE} FROM internal.{view} WHERE trace_id = {engine.quote(trace_id)}"
        )
        if not found.fetchall()[0][0]:
            return False
    return True


def read_records(connection: Connection, trace_ids: Sequence[str]) -> list[Record]:
    return [
        record
        for trace in select_traces(connection, engine.sql_in("trace_id", trace_ids))
        for record in decode_rows(trace)
    ]


def read_traces(connection: Connection, among: str | None = None) -> Iterator[list[Record]]:
    """Yield the records of each trace in the relation `among`, or of every trace."""
    return map(decode_rows, read_stored_traces(connection, among))


def read_stored_traces(connection: Connection, among: str | None = None) -> Iterator[list[StoredRow]]:
    for trace_ids, files in _plan_batches(connection, among):
        condition = f"{engine.sql_in('filename', files)} AND {engine.sql_in('trace_id', trace_ids)}"
        yield from select_traces(connection, condition)


def select_traces(connection: Connection, condition: str) -> list[list[StoredRow]]:
    """Return the matching rows grouped by trace, with the best copy of each record."""
    found = sorted(select_rows(connection, condition), key=get_trace_id)
    return [deduplicate(copies) for _, copies in groupby(found, get_trace_id)]


def select_rows(connection: Connection, condition: str) -> list[StoredRow]:
    return connection.execute(f"SELECT {COLUMNS} FROM internal.copies WHERE {condition}").fetchall()


def deduplicate(copies: Iterable[StoredRow]) -> list[StoredRow]:
    return sorted({get_key(copy): copy for copy in sorted(copies, key=_RANK)}.values(), key=_ORDER)


def compute_fingerprint(digests: Iterable[int]) -> str:
    """Compute in Python what `analyses.FINGERPRINT` computes in SQL."""
    listed = list(digests)
    return f"{len(listed)}:{reduce(xor, listed, 0)}"


def decode_rows(trace: Iterable[StoredRow]) -> list[Record]:
    try:
        return [rows.from_row(dict(zip(rows.COLUMNS, row, strict=True))) for row in trace]
    except (ValueError, TypeError) as error:
        raise UnreadableRowError(str(error)) from None


def measure_traces(connection: Connection, trace_ids: Sequence[str]) -> dict[str, int]:
    chosen = engine.sql_in("trace_id", trace_ids)
    found = connection.execute(f"SELECT trace_id, sum({WEIGHT}) FROM internal.copies WHERE {chosen} GROUP BY 1")
    return dict(found.fetchall())


def _plan_batches(connection: Connection, among: str | None) -> Iterator[tuple[list[str], list[str]]]:
    """Traces that share a file go together, so that each file is read about once however many there are."""
    chosen = f"WHERE trace_id IN (SELECT trace_id FROM {among})" if among else ""
    yield from connection.execute(
        f"""
        WITH places AS (SELECT trace_id, filename, sum({WEIGHT}) AS weight FROM internal.copies {chosen} GROUP BY 1, 2),
        batches AS (
            SELECT trace_id, sum(sum(weight)) OVER (ORDER BY min(filename), trace_id) // {_READ_BYTES} AS batch
            FROM places GROUP BY 1
        )
        SELECT list(DISTINCT trace_id), list(DISTINCT filename) FROM places JOIN batches USING (trace_id)
        GROUP BY batch ORDER BY batch
        """
    ).fetchall()
