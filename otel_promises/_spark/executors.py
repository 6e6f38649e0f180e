"""Analysis on executors. Spark brings each trace's rows together, and the executors write the cache's files."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from otel_promises._formats import rows
from otel_promises._model.settings import Settings
from otel_promises._spark.session import check_executor
from otel_promises._store import disk, engine, reading
from otel_promises._store.cache import cache_files, trace_rows
from otel_promises._store.cache.trace_rows import Fragment, StoredTrace
from otel_promises._store.engine import Connection
from otel_promises._store.reading import StoredRow, UnreadableRowError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# The rows of one task, each with its group's name and its trace's start in front, in the order of the groups.
_Rows = Iterable[Sequence[Any]]

# A few minutes' work. A lost executor then costs little.
_TRACES_IN_A_TASK = 20_000
_UNREADABLE = re.compile(r"\[FAILED_READ_FILE.*|(?<=UnreadableRowError: ).*")


class SparkExecutor:
    """A `refreshing.Executor` that runs the analysis on Spark."""

    def __init__(self, spark: "SparkSession", scratch: Path) -> None:
        self.traces_read = 0
        self._spark = spark
        self._scratch = scratch

    def diagnose_traces(self, connection: Connection, settings: Settings, stamp: int) -> Iterator[Path | Fragment]:
        wanted = "SELECT trace_id AS run, start_ns AS began, trace_id FROM stale WHERE NOT is_too_large"
        count, results = self._run_groups(connection, wanted, partial(trace_rows.diagnose_traces, settings, stamp))
        self.traces_read += count
        return results

    def diagnose_joined(
        self, connection: Connection, settings: Settings, stamp: int, runs: list[list[Fragment]]
    ) -> Iterator[Path | Fragment]:
        members = [(run[0].trace_id, member.start_ns, member.trace_id) for run in runs for member in run]
        if not members:
            return iter(())
        connection.execute(
            "CREATE OR REPLACE TEMP TABLE members AS "
            "SELECT unnest(?::VARCHAR[]) AS run, unnest(?::BIGINT[]) AS began, unnest(?::VARCHAR[]) AS trace_id",
            list(map(list, zip(*members, strict=True))),
        )
        return self._run_groups(connection, "FROM members", partial(_diagnose_joined, settings, stamp))[1]

    def _run_groups(
        self, connection: Connection, wanted: str, analyze: Callable[[list[StoredTrace]], Iterable[bytes | Fragment]]
    ) -> tuple[int, Iterator[Path | Fragment]]:
        """`wanted` gives the traces, and which go together. Only the files that hold one of them are read."""
        ((count,),) = connection.execute(f"SELECT count(*) FROM ({wanted})").fetchall()
        if not count:
            return 0, iter(())
        engine.copy_to_parquet(connection, wanted, listing := self._scratch / disk.make_name("parquet"))
        files = connection.execute(
            f"SELECT DISTINCT filename FROM internal.copies SEMI JOIN ({wanted}) USING (trace_id)"
        )
        schema = ", ".join(f"{name} {kind.replace('VARCHAR', 'STRING')}" for name, kind in rows.COLUMNS.items())
        stored = self._spark.read.schema(schema).parquet(*(_to_uri(name) for (name,) in files.fetchall()))
        tasks = max(2 * self._spark.sparkContext.defaultParallelism, count // _TRACES_IN_A_TASK)
        grouped = (
            stored.join(self._spark.read.parquet(_to_uri(listing)), "trace_id")
            .repartition(min(tasks, count), "run")
            .sortWithinPartitions("run", "began", "trace_id")
            .select("run", "began", *rows.COLUMNS)
        )
        work = partial(_run_task, (self._scratch, cache_files.hash_analyzer_source()), analyze)
        try:
            return count, iter(grouped.rdd.mapPartitions(work).collect())
        except Exception as error:
            if unread := _UNREADABLE.search(str(error)):  # the store then looks for the damage, and starts us again
                raise UnreadableRowError(unread[0]) from None
            raise


def _run_task(
    expected: tuple[Path, str], analyze: Callable[[list[StoredTrace]], Iterable[bytes | Fragment]], given: _Rows
) -> list[Path | Fragment]:
    """Run on an executor. Each attempt writes its own files, and only those of the accepted one reach the cache."""
    check_executor(expected)
    results: list[Path | Fragment] = []

    def compute_rows() -> Iterator[bytes]:
        for _, group in groupby(given, lambda row: row[0]):
            traces = groupby(group, lambda row: (reading.get_trace_id(row[2:]), row[1]))
            for result in analyze([StoredTrace(*key, _deduplicate(copies)) for key, copies in traces]):
                if isinstance(result, Fragment):
                    results.append(result)
                else:
                    yield result

    for batch in cache_files.split_segments(compute_rows()):
        engine.write_nested(batch, cache_files.LAYOUT.columns, path := expected[0] / disk.make_name("parquet"))
        results.append(path)
    return results


def _diagnose_joined(settings: Settings, stamp: int, traces: list[StoredTrace]) -> list[bytes]:
    members = [trace_rows.make_fragment(trace.version, reading.decode_rows(trace.stored)) for trace in traces]
    return trace_rows.diagnose_joined(settings, stamp, (members, {trace.trace_id: trace.stored for trace in traces}))


def _deduplicate(copies: _Rows) -> list[StoredRow]:
    return reading.deduplicate(tuple(row[2:]) for row in copies)


def _to_uri(path: str | Path) -> str:
    """Return an escaped `file:` URI, since Spark reads a path as a glob on the cluster's default file system."""
    return "file://" + re.sub(r"[\\{}\[\]*?]", r"\\\g<0>", str(path))
