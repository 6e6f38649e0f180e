"""From OTLP bytes to spans on disk, beside merely parsing those bytes."""

from collections.abc import Iterator

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.speed import workload
from benchmarks.speed.measuring import Figure, Options, cpu_seconds
from otel_promises._receiver.ingest import Ingestor
from otel_promises._store.store import Store

_RUNS = 512


def figures(options: Options) -> Iterator[Figure]:
    requests, folders = list(workload.requests(_RUNS)), []
    spans = _RUNS * workload.SPANS_PER_RUN

    def afresh() -> None:
        folders.append(options.scratch / f"ingest-{len(folders)}")
        # As `serve` does once it has a request's body.
        intake = Ingestor(Store(folders[-1]), None, lambda trace_ids: None)
        for body in requests:
            intake.accept(body, "traces")

    parsing, storing = cpu_seconds([lambda: _parse(requests), afresh], 8 * options.rounds)
    store = Store(folders[-1])
    if store.open().execute("SELECT count(*) FROM internal.records").fetchall() != [(spans,)]:
        raise RuntimeError("not every span was stored")
    detail = f"{spans / storing:,.0f} spans a CPU-second, against {spans / parsing:,.0f}"
    yield Figure("ingest, share of the rate of parsing alone", parsing / storing, detail, at_least=0.5)


def _parse(requests: list[bytes]) -> None:
    for body in requests:
        for group in ExportTraceServiceRequest.FromString(body).resource_spans:
            for scoped in group.scope_spans:
                for span in scoped.spans:
                    for pair in span.attributes:
                        value = pair.value
                        _ = pair.key, getattr(value, value.WhichOneof("value"))
