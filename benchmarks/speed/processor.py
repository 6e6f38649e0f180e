"""What the span processor adds to the SDK's own work on the same spans."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from benchmarks.speed import workload
from benchmarks.speed.measuring import Figure, Options, cpu_seconds, resident_megabytes
from otel_promises import PromiseSpanProcessor
from otel_promises._model.span import Span

SetUp = Callable[[SpanProcessor], list[SpanProcessor]]

_RUNS = 20
_SET_UPS: dict[str, SetUp] = {
    "wrapping the exporter": lambda batch: [PromiseSpanProcessor(batch)],
    "wrapping it, with redact=False": lambda batch: [PromiseSpanProcessor(batch, redact=False)],
    "beside it": lambda batch: [PromiseSpanProcessor(), batch],
}


class _Encoder(SpanExporter):
    """All that the OTLP exporter does but the sending."""

    count = 0

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        encode_spans(spans).SerializeToString()
        self.count += len(spans)
        return SpanExportResult.SUCCESS


def figures(options: Options) -> Iterator[Figure]:
    runs = list(workload.runs(_RUNS))
    per_span = 1e6 / (_RUNS * workload.SPANS_PER_RUN)
    set_ups: list[SetUp] = [lambda batch: [], lambda batch: [batch], *_SET_UPS.values()]
    works = [partial(_export, set_ups[1], _tagged(runs)), *(partial(_export, set_up, runs) for set_up in set_ups)]
    # The aim is a time and no ratio, so it takes the rounds that the machine's other work slowed least.
    by_hand, making, plain, *ours = cpu_seconds(works, 24 * options.rounds, min)
    sdk = plain - making
    detail = (
        f"the SDK takes {making * per_span:.0f} µs to make a span, and {sdk * per_span:.0f} µs to batch and encode it"
    )
    yield Figure("the same tags with no processor", (by_hand - plain) * per_span, detail, unit=" µs")
    for name, seconds in zip(_SET_UPS, ours, strict=True):
        beyond, aim = seconds - by_hand, 15 if name == "wrapping the exporter" else None
        detail = f"{100 * beyond / sdk:.0f}% of batching and encoding"
        yield Figure(f"processor beyond its tags, {name}", beyond * per_span, detail, at_most=aim, unit=" µs")


def memory(options: Options) -> Iterator[Figure]:
    count, readings = options.spans // workload.SPANS_PER_RUN, []

    def watched() -> Iterator[list[Span]]:
        for number, run in enumerate(workload.runs(count)):
            if number in (count // 10, count - 1):
                readings.append(resident_megabytes())
            yield run

    _export(_SET_UPS["wrapping the exporter"], watched())
    detail = f"{readings[0]:.0f} MB after a tenth of {options.spans:,} spans, and {readings[1]:.0f} MB after all"
    yield Figure("processor, growth of memory", readings[1] / readings[0], detail, at_most=1.05)


def _tagged(runs: list[list[Span]]) -> list[list[Span]]:
    kept = InMemorySpanExporter()
    _export(lambda batch: [PromiseSpanProcessor(SimpleSpanProcessor(kept)), batch], runs)
    exported = iter(kept.get_finished_spans())
    return [[replace(span, attributes=dict(next(exported).attributes or {})) for span in run] for run in runs]


def _export(set_up: SetUp, runs: Iterable[list[Span]]) -> None:
    provider, encoder, made = TracerProvider(shutdown_on_exit=False), _Encoder(), 0
    batch = BatchSpanProcessor(encoder)
    for processor in (processors := set_up(batch)):
        provider.add_span_processor(processor)
    tracer = provider.get_tracer("scripted")
    for *steps, root in runs:
        above = tracer.start_span(root.name, attributes=root.attributes)
        context = trace.set_span_in_context(above)
        for step in steps:
            tracer.start_span(step.name, context, attributes=step.attributes).end()
        above.end()
        made += len(steps) + 1
        if made % 1200 == 0:  # a full queue would drop spans, and they would cost nothing
            batch.force_flush()
    batch.shutdown()
    if processors and encoder.count < made:
        raise RuntimeError(f"only {encoder.count} of {made} spans were exported")
