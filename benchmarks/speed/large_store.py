"""A store filled through `serve`, diagnosed and asked, beside one a tenth its size and one of a single run."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed import pages, workload
from benchmarks.speed.measuring import Figure, Options, Ran, command, cpu_seconds_of, peak_megabytes, python
from benchmarks.speed.serving import serving
from otel_promises._store import pruning
from otel_promises._store.store import Store

_COMPACT = (
    "import sys; from otel_promises._store import compaction as c, store as s; c.compact(s.Store(sys.argv[1]).table)"
)


@dataclass(frozen=True)
class _Built:
    folder: Path
    sent_bytes: int
    bytes_of_spans: int
    receiving_cpu_seconds: float
    receiving_megabytes: float
    diagnosing: Ran


def figures(options: Options) -> Iterator[Figure]:
    runs = -(-options.spans // workload.SPANS_PER_RUN)
    tiny, small, large = (_build(options.scratch / f"store-{count}", count) for count in (1, runs // 10, runs))
    yield from _of_building(small, large, runs)

    def seconds(store: _Built, *arguments: str) -> float:
        return command(*arguments, "--store", store.folder).seconds

    first = next(workload.runs(1))[0].trace_id
    for name in (first, "last"):
        pairs = [(seconds(tiny, "diagnose", name), seconds(large, "diagnose", name)) for _ in range(options.rounds)]
        least, most = map(statistics.median, zip(*pairs, strict=True))
        what = f"`diagnose {'RUN' if name == first else name}`, times its time on a tiny store"
        yield Figure(what, most / least, f"{most:.2f} s, against {least:.2f} s", at_most=2)
    for name in ("runs", "stats"):
        pairs = [(seconds(tiny, name), seconds(large, name)) for _ in range(options.rounds)]
        least, most = map(statistics.median, zip(*pairs, strict=True))
        yield Figure(f"`{name}`", most, f"{most / least:.1f}× the {least:.2f} s on a tiny store", unit=" s")
    yield from pages.of_many_runs(tiny.folder, large.folder, first, options)


def _build(folder: Path, runs: int) -> _Built:
    with serving(folder) as server:
        began = cpu_seconds_of(server.pid)
        sent = server.send(workload.requests(runs))
        cpu_seconds, megabytes = cpu_seconds_of(server.pid) - began, peak_megabytes(server.pid)
    rest = python("-c", _COMPACT, folder)
    size = pruning.measure_store(Store(folder))
    diagnosing = command("stats", "--store", folder)
    return _Built(folder, sent, size, cpu_seconds + rest.cpu_seconds, max(megabytes, rest.peak_megabytes), diagnosing)


def _of_building(small: _Built, large: _Built, runs: int) -> Iterator[Figure]:
    spans, size, work = runs * workload.SPANS_PER_RUN, pruning.measure_store(Store(large.folder)), large.diagnosing
    detail = (
        f"{large.bytes_of_spans / 1e6:,.0f} MB of spans and {(size - large.bytes_of_spans) / 1e6:,.0f} MB of "
        f"diagnoses, for {large.sent_bytes / 1e6:,.0f} MB of OTLP in {spans:,} spans"
    )
    yield Figure("disk, share of the OTLP bytes", size / large.sent_bytes, detail, at_most=0.2)
    ratio = large.receiving_cpu_seconds / small.receiving_cpu_seconds
    detail = f"{spans / large.receiving_cpu_seconds:,.0f} spans a CPU-second, compaction included"
    yield Figure("growth, receiving ten times the spans", ratio, detail, at_most=12)
    detail = f"{runs / work.cpu_seconds:,.0f} runs a CPU-second, in {work.seconds:,.0f} s"
    yield Figure("growth, diagnosing them", work.cpu_seconds / small.diagnosing.cpu_seconds, detail, at_most=12)
    yield Figure("cores at work on the batch", work.cpu_seconds / work.seconds, "CPU time over wall time", unit="")
    yield Figure("memory, receiving", large.receiving_megabytes, "the peak", at_most=1000, unit=" MB")
    yield Figure("memory, diagnosing", work.peak_megabytes, "the peaks of all processes", at_most=1000, unit=" MB")
