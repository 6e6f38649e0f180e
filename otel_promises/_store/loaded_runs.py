"""Stored runs in memory, with repeated history held once. Loading one again reads only the records that changed."""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager

from otel_promises._model.run import Run
from otel_promises._model.span import Record
from otel_promises._queries import group_by_trace
from otel_promises._service import IncrementalAnalysis, assemble_run
from otel_promises._store import engine, reading
from otel_promises._store.engine import Connection
from otel_promises._text.text_pool import TextPool

# A run that weighs less is read whole each time, with no pool.
LONG_BYTES = 4 * 2**20
_KEPT_BYTES = 64 * 2**20
_READ_BYTES = 8 * 2**20

_Key = tuple[str, str]


class LoadedRun:
    """One run's records, and the state of its analysis. It is not thread-safe."""

    def __init__(self) -> None:
        self.progress = IncrementalAnalysis()
        self._pool = TextPool()
        # By trace id and record id, and in the store's order, each record and its digest.
        self._records: dict[_Key, tuple[Record, int]] = {}

    @property
    def records(self) -> list[Record]:
        return [record for record, _ in self._records.values()]

    @property
    def size(self) -> int:
        return self._pool.size + self.progress.size

    def compute_fingerprint(self, trace_id: str) -> str:
        return reading.compute_fingerprint(digest for key, (_, digest) in self._records.items() if key[0] == trace_id)

    def load(self, connection: Connection, trace_ids: Sequence[str]) -> None:
        """Update the records to those that the connection has for these traces."""
        standing = connection.execute(
            f"SELECT trace_id, record_id, digest, filename, {reading.WEIGHT} FROM internal.copies "
            f"WHERE {engine.sql_in('trace_id', trace_ids)} QUALIFY row_number() OVER "
            "(PARTITION BY trace_id, record_id ORDER BY size DESC, digest DESC) = 1 "
            "ORDER BY trace_id, start_ns, record_id"
        ).fetchall()
        known, is_long = self._records, sum(row[4] for row in standing) > LONG_BYTES
        missing = [row for row in standing if row[:2] not in known or known[row[:2]][1] != row[2]]
        is_first = not known
        for batch in _split_batches(missing):
            traces, ids, _, files, _ = (sorted(set(column)) for column in zip(*batch, strict=True))
            digests = {row[:2]: row[2] for row in batch}
            places = f"{engine.sql_in('filename', files)} AND {engine.sql_in('trace_id', traces)}"
            condition = places if is_first else f"{places} AND {engine.sql_in('record_id', ids)}"
            for stored in reading.select_rows(connection, condition):
                if digests.get(key := reading.get_key(stored)) == reading.get_digest(stored):
                    (record,) = reading.decode_rows([stored])
                    known[key] = self._pool.share_record(record) if is_long else record, digests[key]
        self._records = {row[:2]: known[row[:2]] for row in standing}


class _RunCache:
    """The long runs that were used last. Only a server keeps any, since it sees a live run again at each new step."""

    def __init__(self) -> None:
        self.is_on = False
        self.lock = threading.Lock()
        self.runs: OrderedDict[str, LoadedRun] = OrderedDict()


_cache = _RunCache()


@contextmanager
def keep_long_runs() -> Iterator[None]:
    _cache.is_on = True
    try:
        yield
    finally:
        _cache.is_on, _cache.runs = False, OrderedDict()


def is_keeping_runs() -> bool:
    return _cache.is_on


@contextmanager
def open_long_run(connection: Connection, trace_ids: Sequence[str]) -> Iterator[LoadedRun]:
    """Load the run named by the first trace. Only one is open at a time, which bounds the memory."""
    with _cache.lock:
        run = _cache.runs.pop(trace_ids[0], None) or LoadedRun()
        run.load(connection, trace_ids)
        yield run
        if _cache.is_on:
            _cache.runs[trace_ids[0]] = run
            while sum(each.size for each in _cache.runs.values()) > _KEPT_BYTES:
                _cache.runs.popitem(last=False)


def read_long_run(connection: Connection, trace_ids: Sequence[str]) -> list[Record]:
    with open_long_run(connection, trace_ids) as run:
        return run.records


def read_runs(connection: Connection, runs: Iterable[Sequence[str]]) -> dict[str, list[Record]]:
    """The records of each run that is given by its traces, under the id of the first."""
    members = {ids[0]: ids for ids in runs}
    weights = reading.measure_traces(connection, [trace_id for ids in members.values() for trace_id in ids])
    long = {first for first, ids in members.items() if sum(weights.get(each, 0) for each in ids) > LONG_BYTES}
    short = [trace_id for first, ids in members.items() if first not in long for trace_id in ids]
    by_trace = group_by_trace(reading.read_records(connection, short))
    return {
        first: read_long_run(connection, ids)
        if first in long
        else [record for trace_id in sorted(ids) for record in by_trace.get(trace_id, ())]
        for first, ids in members.items()
    }


def assemble(run_id: str, records: Sequence[Record]) -> Run | None:
    """Like `assemble_run`, but reuse what is cached for this run."""
    if run_id not in _cache.runs:
        return assemble_run(records)
    with _cache.lock:
        return _cache.runs.get(run_id, LoadedRun()).progress.assemble(records)


def read_all(connection: Connection) -> Iterator[Record]:
    weighed = f"SELECT trace_id FROM internal.copies GROUP BY 1 HAVING sum({reading.WEIGHT})"
    for trace in reading.read_traces(connection, f"({weighed} <= {LONG_BYTES})"):
        yield from trace
    for (trace_id,) in connection.execute(f"{weighed} > {LONG_BYTES} ORDER BY 1").fetchall():
        yield from read_long_run(connection, [trace_id])


def _split_batches(rows: list[reading.StoredRow]) -> Iterator[list[reading.StoredRow]]:
    """Split rows into reads of bounded size. A file is never split, since DuckDB unpacks all of it for any row."""
    batch: list[reading.StoredRow] = []
    weight = 0
    for row in sorted(rows, key=lambda row: row[3]):
        if weight >= _READ_BYTES and row[3] != batch[-1][3]:
            yield batch
            batch, weight = [], 0
        batch.append(row)
        weight += row[4]
    if batch:
        yield batch
