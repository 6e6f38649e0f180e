"""Stores a judge's or a person's reading of a run as an `assess` span in its trace, and reads it back."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, get_args

from otel_promises._model.assessment import Assessment, AssessorRole, Outcome, Quote, Reading
from otel_promises._model.run import Run
from otel_promises._model.span import OWN_SCOPE, READING, READING_SPAN, Origin, Record, Span
from otel_promises._model.version import __version__
from otel_promises._text import loose_json

_ORIGIN = Origin({"service.name": "otel-promises"}, OWN_SCOPE, __version__)


def write_span(run: Run, reading: Reading) -> Span:
    """Return the reading as a child of the last step, at that step's time, so that the run's times do not change."""
    step, text = run.steps[-1], json.dumps(asdict(reading), ensure_ascii=False)
    span_id = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).hexdigest()
    attributes = {READING: loose_json.replace_surrogates(text)}
    times = (step.end_ns, step.end_ns)
    return Span(
        step.trace_id, span_id, step.span_id, READING_SPAN, "internal", *times, attributes=attributes, origin=_ORIGIN
    )


def read_spans(records: Iterable[Record]) -> tuple[Reading, ...]:
    """The readings among these records, oldest first. One that cannot be parsed is left out."""
    parsed = (_parse_reading(record.attributes[READING]) for record in records if READING in record.attributes)
    return tuple(sorted(filter(None, parsed), key=lambda reading: reading.time_ns))


def _parse_reading(attribute: Any) -> Reading | None:
    match loose_json.decode(attribute):
        case {
            "role": role,
            "assessor": str(assessor),
            "assessments": list(items),
            "last": last,
            "whole": bool(whole),
            "complaint": str() | None as complaint,
            "tokens": int(tokens),
            "time_ns": int(time_ns),
        } if role in get_args(AssessorRole) and 0 <= tokens < 2**31 and 0 <= time_ns < 2**63:
            assessments = tuple(filter(None, map(_parse_assessment, items)))
            return Reading(role, assessor, assessments, _parse_quote(last), whole, complaint, tokens, time_ns)
    return None


def _parse_assessment(item: Any) -> Assessment | None:
    match item:
        case {
            "outcome": outcome,
            "at": at,
            "reason": str(reason),
            "kind": str() | None as kind,
            "value": str() | None as value,
            "source": source,
            "expression": str() | None as expression,
            "sure": bool(sure),
            "uses": list(uses),
        } if outcome in get_args(Outcome):
            source = None if source is None else _parse_quote(source)
            used = tuple(map(_parse_quote, uses))
            return Assessment(outcome, _parse_quote(at), reason, kind, value, source, expression, sure, used)
    return None


def _parse_quote(item: Any) -> Quote:
    match item:
        case {
            "trace_id": str(trace_id),
            "span_id": str(span_id),
            "message_index": int() | None as message_index,
            "role": str(role),
            "position": int(position),
            "words": str(words),
        }:
            return Quote(trace_id, span_id, message_index, role, position, words)
    return Quote()
