"""Langfuse's observations, from a trace's download, the API or an export, as the spans that its SDK would write."""

from collections.abc import Iterable, Iterator
from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.platforms.times import Clock
from otel_promises._formats.source import Source
from otel_promises._model.span import Origin, Record, Span
from otel_promises._text import loose_json
from otel_promises._usage import parse_usage, write_usage

NAME = "Langfuse"
Row = dict[str, Any]

_TYPES = "GENERATION SPAN EVENT AGENT TOOL CHAIN RETRIEVER EVALUATOR EMBEDDING GUARDRAIL".split()


def recognises(item: Row) -> bool:
    row = next(_iter_rows(item), {})
    return row.get("type") in _TYPES and {"id", "trace_id", "start_time"} <= row.keys()


def read(items: Iterable[Row], source: Source) -> Iterator[Record]:
    clock = Clock(source.report)
    rows = (row for item in items for row in _iter_rows(item))
    return source.read_each(rows, lambda row: [_read_span(row, clock)], NAME)


def _iter_rows(item: Row) -> Iterator[Row]:
    """Each observation, with the ids that only its trace has."""
    trace = item["trace"] if isinstance(item.get("trace"), dict) else item
    rows = item.get("observations") or trace.get("observations") or item.get("data")
    if not isinstance(rows, list):
        yield fields.to_snake_keys(item)
        return
    shared = {key: value for key, value in fields.to_snake_keys(trace).items() if key in ("session_id", "user_id")}
    shared |= {"trace_id": trace["id"]} if "id" in trace else {}
    yield from (shared | fields.to_snake_keys(row) for row in rows if isinstance(row, dict))


def _parse_object(value: Any) -> Row:
    inner = loose_json.decode(value)
    return inner if isinstance(inner, dict) else {}


def _read_span(row: Row, clock: Clock) -> Span:
    metadata = _parse_object(row.get("metadata"))
    usage = _parse_object(row.get("usage_details") or row.get("usage"))
    model, is_call = row.get("model") or row.get("provided_model_name"), row["type"] == "GENERATION"
    cost = _parse_object(row.get("cost_details")).get("total")
    own = {
        "langfuse.observation.type": row["type"].lower(),
        "langfuse.observation.input": loose_json.format_text(row.get("input")),
        "langfuse.observation.output": loose_json.format_text(row.get("output")),
        "langfuse.observation.model.parameters": loose_json.format_text(row.get("model_parameters")),
        "gen_ai.response.model": model if is_call else None,
        **(write_usage(parse_usage(usage, cost)) if is_call else {}),
        "session.id": row.get("session_id"),
        "user.id": row.get("user_id"),
    }
    # A span that came by OTLP keeps its other attributes, its resource and its scope in the metadata.
    attributes = _parse_object(metadata.get("attributes")) | {k: v for k, v in own.items() if v not in (None, "")}
    span = Span(
        fields.coerce_id(row["trace_id"], 32),
        fields.coerce_id(row["id"], 16),
        fields.coerce_parent_id(row.get("parent_observation_id")),
        str(row.get("name", "")),
        status="error" if row.get("level") == "ERROR" else "unset",
        status_message=str(row.get("status_message", "")),
        attributes=attributes,
        origin=Origin(_parse_object(metadata.get("resourceAttributes")), "langfuse"),
    )
    return clock.add_times(span, row.get("start_time"), row.get("end_time"))
