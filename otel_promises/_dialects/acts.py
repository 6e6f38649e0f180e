"""Reads promise acts from the spans that declare them, and from guardrail spans."""

from collections.abc import Iterable
from datetime import UTC, datetime

from otel_promises import semconv
from otel_promises._dialects.roles import find_guard_outcome, find_role
from otel_promises._model.promises import Act
from otel_promises._model.span import VERDICT, Record, Span

# The name of the record in which `shared_acts` brings the acts of other traces.
SHARED_ACTS = "otel_promises.shared_acts"

_ACTS = ("offer", "accept", "refuse", "assess", "withdraw")
_TEXT_FIELDS = {
    "name": semconv.PROMISE_NAME,
    "promiser": semconv.PROMISE_PROMISER,
    "promisee": semconv.PROMISE_PROMISEE,
    "body": semconv.PROMISE_BODY,
    "constraint": semconv.PROMISE_CONSTRAINT,
    "version": semconv.PROMISE_VERSION,
    "supersedes": semconv.PROMISE_SUPERSEDES,
    "outcome": semconv.PROMISE_OUTCOME,
    "assessor": semconv.PROMISE_ASSESSOR,
    "criterion": semconv.PROMISE_CRITERION,
    "reason": semconv.PROMISE_REASON,
}


def read_acts(records: Iterable[Record]) -> tuple[Act, ...]:
    """Return the acts in time order. Those that the processor inferred are left out, since analysis finds more."""
    found = (act for record in records if VERDICT not in record.attributes for act in _read(record))
    return tuple(sorted(filter(None, found), key=lambda act: (act.time_ns, _ACTS.index(act.act), act.span_id or "")))


def _read(record: Record) -> list[Act | None]:
    if isinstance(record, Span):
        return [_parse_act(record)]
    try:
        acts = [Act(**fields) for fields in record.body] if record.name == SHARED_ACTS and not record.span_id else []
    except TypeError:
        return []
    return [act for act in acts if act.act in _ACTS]


def _parse_act(span: Span) -> Act | None:
    attributes = span.attributes
    is_inferred = str(attributes.get(semconv.PROMISE_INFERRED)).lower() == "true"  # Zipkin makes every value a string
    is_guard = find_role(attributes) == "guard"
    if (
        attributes.get(semconv.PROMISE_ACT) in _ACTS
        and semconv.PROMISE_ID in attributes
        and not (is_inferred or is_guard)
    ):
        texts = {field: str(attributes[key]) for field, key in _TEXT_FIELDS.items() if key in attributes}
        act, promise_id = attributes[semconv.PROMISE_ACT], str(attributes[semconv.PROMISE_ID])
        expires_ns = _parse_time(attributes.get(semconv.PROMISE_EXPIRES))
        return Act(
            act, promise_id, span.start_ns, span.trace_id, span.span_id, expires_ns=expires_ns, inferred=False, **texts
        )
    if is_guard:
        name = str(attributes.get("gen_ai.evaluation.name", span.name))
        outcome = find_guard_outcome(attributes, span.status_message if span.status == "error" else None)
        return Act(
            "assess",
            "",
            span.end_ns,
            span.trace_id,
            span.span_id,
            outcome=outcome,
            assessor=name,
            criterion=name,
            inferred=True,
        )
    return None


def _parse_time(text: object) -> int | None:
    try:
        moment = datetime.fromisoformat(str(text))
        return int(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1e6) * 1000
    except (ValueError, OverflowError):
        return None
