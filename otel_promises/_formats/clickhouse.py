"""Rows of ClickHouse's `otel_traces` table, as JSONEachRow, FORMAT JSON or read from Parquet."""

from collections.abc import Iterator
from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.otlp_json import any_value
from otel_promises._model.span import Event, Link, Origin, Span
from otel_promises._text import loose_json


def recognises(document: Any) -> bool:
    first = next(iter(_rows(document)), None)
    return isinstance(first, dict) and "TraceId" in first and "SpanName" in first


def read(document: Any) -> Iterator[Span]:
    return map(_span, _rows(document))


def _rows(document: Any) -> list[Any]:
    rows = document.get("data", [document]) if isinstance(document, dict) else document
    return rows if isinstance(rows, list) else []


def _attributes(column: Any, prefix: str = "") -> dict[str, Any]:
    """A JSON column nests dotted keys, where a Map column keeps them flat."""
    flat: dict[str, Any] = {}
    for key, value in dict(loose_json.decode(column) or {}).items():
        if isinstance(value, dict):
            flat.update(_attributes(value, f"{prefix}{key}."))
        elif isinstance(value, str) and value.startswith('{"values":[{"') and (array := loose_json.parse(value)):
            flat[prefix + key] = any_value({"arrayValue": array})
        else:
            flat[prefix + key] = value
    return flat


def _nested(row: dict[str, Any], name: str) -> list[dict[str, Any]]:
    """A Nested column, whether exported as a list of objects or as parallel arrays."""
    if name in row:
        return list(row[name] or ())
    columns = {key.partition(".")[2]: values or [] for key, values in row.items() if key.startswith(f"{name}.")}
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _span(row: dict[str, Any]) -> Span:
    start_ns = fields.timestamp(row["Timestamp"])
    service = {"service.name": row["ServiceName"]} if row.get("ServiceName") else {}
    return Span(
        trace_id=fields.trace_id(row["TraceId"]),
        span_id=fields.span_id(row.get("SpanId")),
        parent_span_id=fields.parent_id(row.get("ParentSpanId")),
        name=str(row["SpanName"]),
        kind=fields.span_kind(row.get("SpanKind")),
        start_ns=start_ns,
        end_ns=fields.nanoseconds(start_ns + fields.nanoseconds(row.get("Duration"))),
        status=fields.status(row.get("StatusCode")),
        status_message=str(row.get("StatusMessage") or ""),
        attributes=_attributes(row.get("SpanAttributes")),
        events=tuple(
            Event(str(event["Name"]), fields.timestamp(event["Timestamp"]), _attributes(event.get("Attributes")))
            for event in _nested(row, "Events")
        ),
        links=tuple(
            Link(
                fields.trace_id(link["TraceId"]),
                fields.span_id(link["SpanId"]),
                _attributes(link.get("Attributes")),
                str(link.get("TraceState") or ""),
            )
            for link in _nested(row, "Links")
        ),
        origin=Origin(
            {**service, **_attributes(row.get("ResourceAttributes"))},
            str(row.get("ScopeName") or ""),
            str(row.get("ScopeVersion") or ""),
        ),
        trace_state=str(row.get("TraceState") or ""),
    )
