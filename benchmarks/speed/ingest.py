"""From OTLP bytes to spans on disk, beside merely parsing those bytes; and the room that they then take."""

import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.speed import workload
from benchmarks.speed.measuring import Figure, Options, cpu_seconds
from otel_promises._backends.receiver.intake import Intake
from otel_promises._store import compaction
from otel_promises._store.store import Store

_RUNS = 512


def figures(options: Options) -> Iterator[Figure]:
    requests, folder = list(workload.requests(_RUNS)), options.scratch / "ingest"
    spans = _RUNS * workload.SPANS_PER_RUN

    def afresh() -> None:
        shutil.rmtree(folder, ignore_errors=True)
        receive(folder, requests, compact=False)

    parsing, storing = cpu_seconds([lambda: _parse(requests), afresh], 8 * options.rounds)
    store = Store(folder)
    (merging,) = cpu_seconds([lambda: compaction.compact(store.table)], 1)
    if store.open().execute("SELECT count(*) FROM internal.records").fetchall() != [(spans,)]:
        raise RuntimeError("not every span was stored")
    detail = (
        f"{spans / storing:,.0f} spans a CPU-second, against {spans / parsing:,.0f}; "
        f"compaction takes {1e6 * merging / spans:.0f} µs a span more, later"
    )
    yield Figure("ingest, share of the rate of parsing alone", parsing / storing, detail, at_least=0.5)


def receive(folder: Path, requests: Iterable[bytes], *, compact: bool) -> int:
    """As `serve` does once it has a request's body. Returns the bytes received."""
    store, size = Store(folder), 0
    intake = Intake(store, None, lambda trace_ids: None)
    for body in requests:
        intake.accept(body, "traces")
        size += len(body)
        if compact:
            store.compact_if_due()
    if compact:
        compaction.compact(store.table)
    return size


def _parse(requests: list[bytes]) -> None:
    for body in requests:
        for group in ExportTraceServiceRequest.FromString(body).resource_spans:
            for scoped in group.scope_spans:
                for span in scoped.spans:
                    for pair in span.attributes:
                        value = pair.value
                        _ = pair.key, getattr(value, value.WhichOneof("value"))
