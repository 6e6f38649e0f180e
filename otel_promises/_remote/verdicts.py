"""A diagnosis as one span in the trace that it is about."""

from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1 import trace_pb2

from otel_promises import semconv
from otel_promises._formats.fields import derive_id
from otel_promises._instrument.redaction import Redactor
from otel_promises._model.span import EVALUATION_EVENT, VERDICT
from otel_promises._queries import list_open_items
from otel_promises._service import DiagnosedRun
from otel_promises._text.loose_json import replace_surrogates

SERVICE = "otel-promises"
SCOPE = "otel_promises.verdict"
_OUTCOMES = {"poisoned": "broken", "suspect": "unknown", "grounded": "kept", "undecidable": "unknown"}
_CRITERION = "each claim traces to a sound source"
_SAMPLED = 1


def make_span(found: DiagnosedRun) -> trace_pb2.Span:
    """Return the verdict as a child of the poisoned or suspect step, else of the answer. Its id is deterministic."""
    run, diagnosis = found
    fault = diagnosis.poisoned_step
    lead = next(iter(list_open_items(diagnosis)), None)
    start = fault or lead
    cause = fault.kind if fault else lead and lead.open
    step = run.step(start.step if start else run.answer or len(run.steps))
    readers = sorted(reader.name for reader in diagnosis.read_by)
    first_gap = next((gap.message for gap in diagnosis.gaps), None)
    explanation = fault.explanation if fault else lead.why if lead else first_gap
    explanation = explanation and Redactor().scrub_text(explanation)
    attributes: dict[str, Any] = {
        VERDICT: diagnosis.verdict,
        "otel_promises.kind": fault and fault.kind,
        "otel_promises.open": lead and lead.open,
        "otel_promises.step": start and start.step,
        "otel_promises.fix": Redactor().scrub_text(start.fix) if start and start.fix else None,
        "otel_promises.traced_claims": diagnosis.coverage.checked,
        "otel_promises.unread_sentences": diagnosis.coverage.unread_sentences,
        "otel_promises.found_by": start and start.found_by,
        "otel_promises.read_by": ", ".join(readers) or None,
        "otel_promises.run_id": run.run_id,
        "otel_promises.service": run.service,
        semconv.PROMISE_ACT: "assess",
        semconv.PROMISE_ID: f"{step.trace_id}-{step.span_id}",
        semconv.PROMISE_NAME: "answer",
        semconv.PROMISE_PROMISER: step.agent or run.service,
        semconv.PROMISE_ASSESSOR: SERVICE,
        semconv.PROMISE_OUTCOME: _OUTCOMES[diagnosis.verdict],
        semconv.PROMISE_CRITERION: _CRITERION,
        semconv.PROMISE_REASON: explanation,
        "gen_ai.evaluation.name": "grounding",
        "gen_ai.evaluation.score.label": diagnosis.verdict,
        "gen_ai.evaluation.score.value": {"poisoned": 0.0, "grounded": 1.0}.get(diagnosis.verdict),
        "gen_ai.evaluation.explanation": explanation,
    }
    pairs = [make_attribute(key, value) for key, value in attributes.items() if value is not None]
    evaluation = [pair for pair in pairs if pair.key.startswith("gen_ai.evaluation.")]
    return trace_pb2.Span(
        trace_id=bytes.fromhex(step.trace_id),
        span_id=bytes.fromhex(derive_id(step.trace_id, step.span_id, diagnosis.verdict, cause, *readers)),
        parent_span_id=bytes.fromhex(step.span_id),
        name=f"assess {diagnosis.verdict}",
        kind=trace_pb2.Span.SPAN_KIND_INTERNAL,
        flags=_SAMPLED,
        # At its step's own time, so that the trace is no longer than it was.
        start_time_unix_nano=step.end_ns,
        end_time_unix_nano=step.end_ns + 1000,
        attributes=pairs,
        # An event of the span, and no log record, since Jaeger and Tempo keep none.
        events=[trace_pb2.Span.Event(name=EVALUATION_EVENT, time_unix_nano=step.end_ns, attributes=evaluation)],
        status=trace_pb2.Status(code=trace_pb2.Status.STATUS_CODE_ERROR, message=fault.kind) if fault else None,
    )


def make_attribute(key: str, value: str | int | float) -> KeyValue:
    if isinstance(value, str):
        return KeyValue(key=key, value=AnyValue(string_value=replace_surrogates(value)))
    return KeyValue(
        key=key, value=AnyValue(int_value=value) if isinstance(value, int) else AnyValue(double_value=value)
    )
