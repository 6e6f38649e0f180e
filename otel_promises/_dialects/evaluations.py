"""What other evaluators said of a run, from the event `gen_ai.evaluation.result` on a span or in a log record."""

from collections.abc import Iterator, Sequence
from typing import Literal

from otel_promises._dialects.roles import find_guard_outcome
from otel_promises._model.assessment import Evaluation
from otel_promises._model.run import Run
from otel_promises._model.span import EVALUATION_EVENT, VERDICT, Attributes, Record, Span
from otel_promises._text import loose_json

_OUTCOMES: dict[str, Literal["fault", "sound"]] = {"broken": "fault", "kept": "sound"}
_PREFIX = "gen_ai.evaluation."


def read(records: Sequence[Record], run: Run) -> tuple[Evaluation, ...]:
    """Oldest first. One that names no reply of a model is about the answer."""
    events = sorted(_find_events(records), key=lambda event: (event[0], event[1].span_id, repr(event[2])))
    if not events:
        return ()
    replies = {(step.trace_id, step.span_id): step.number for step in run.steps if step.role == "model"}
    responses = {
        str(record.attributes["gen_ai.response.id"]): replies[key]
        for record in records
        if "gen_ai.response.id" in record.attributes and (key := (record.trace_id, record.span_id)) in replies
    }
    found = []
    for _, record, values in events:
        step = responses.get(str(values.get("gen_ai.response.id"))) or replies.get((record.trace_id, record.span_id))
        outcome = None if "error.type" in values else _OUTCOMES.get(find_guard_outcome(values, None))
        name = str(values.get(f"{_PREFIX}name") or "unnamed")
        found.append(Evaluation(name, outcome or "scored", step or run.answer, _describe(values)))
    return tuple(dict.fromkeys(found))


def _find_events(records: Sequence[Record]) -> Iterator[tuple[int, Record, Attributes]]:
    for record in records:
        if isinstance(record, Span):
            events = () if VERDICT in record.attributes else record.events
            yield from ((e.time_ns, record, e.attributes) for e in events if e.name == EVALUATION_EVENT)
        elif EVALUATION_EVENT in (record.name, record.attributes.get("event.name")):
            body = loose_json.decode(record.body)
            values = (body if isinstance(body, dict) else {}) | dict(record.attributes)
            yield record.time_ns or record.observed_ns, record, values


def _describe(values: Attributes) -> str:
    """As in "fail, 0.2: the amount is not in the record"."""
    label, score, why = (values.get(f"{_PREFIX}{key}") for key in ("score.label", "score.value", "explanation"))
    error = f"the evaluator failed ({values['error.type']})" if "error.type" in values else None
    result = ", ".join(str(part) for part in (error, label, score) if part not in (None, ""))
    return ": ".join(str(part) for part in (result or "no result", why) if part)
