"""Rows of ClickHouse's `otel_traces` table, as JSONEachRow, FORMAT JSON or read from Parquet."""

from collections.abc import Iterator
from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.otlp_json import read_any_value
from otel_promises._model.span import Event, Link, Origin, Span
from otel_promises._text import loose_json


def recognises(document: Any) -> bool:
    first = next(iter(_list_rows(document)), None)
    return isinstance(first, dict) and "TraceId" in first and "SpanName" in first


def read(document: Any) -> Iterator[Span]:
    return map(_read_span, _list_rows(document))


def _list_rows(document: Any) -> list[Any]:
    rows = document.get("data", [document]) if isinstance(document, dict) else document
    return rows if isinstance(rows, list) else []


def _read_attributes(column: Any, prefix: str = "") -> dict[str, Any]:
    """A JSON column nests dotted keys, where a Map column keeps them flat."""
    flat: dict[str, Any] = {}
    for key, value in dict(loose_json.decode(column) or {}).items():
        if isinstance(value, dict):
            flat.update(_read_attributes(value, f"{prefix}{key}."))
        elif isinstance(value, str) and value.startswith('{"values":[{"') and (array := loose_json.parse(value)):
            flat[prefix + key] = read_any_value({"arrayValue": array})
        else:
            flat[prefix + key] = value
    return flat


def _read_nested(row: dict[str, Any], name: str) -> list[dict[str, Any]]:
    """A Nested column, whether exported as a list of objects or as parallel arrays."""
    if name in row:
        return list(row[name] or ())
    columns = {key.partition(".")[2]: values or [] for key, values in row.items() if key.startswith(f"{name}.")}
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _read_span(row: dict[str, Any]) -> Span:
    start_ns = fields.parse_timestamp(row["Timestamp"])
    service = {"service.name": row["ServiceName"]} if row.get("ServiceName") else {}
    return Span(
        trace_id=fields.parse_trace_id(row["TraceId"]),
        span_id=fields.parse_span_id(row.get("SpanId")),
        parent_span_id=fields.parse_parent_id(row.get("ParentSpanId")),
        name=str(row["SpanName"]),
        kind=fields.parse_span_kind(row.get("SpanKind")),
        start_ns=start_ns,
        end_ns=fields.to_nanoseconds(start_ns + fields.to_nanoseconds(row.get("Duration"))),
        status=fields.parse_status(row.get("StatusCode")),
        status_message=str(row.get("StatusMessage") or ""),
        attributes=_read_attributes(row.get("SpanAttributes")),
        events=tuple(
            Event(
                str(event["Name"]),
                fields.parse_timestamp(event["Timestamp"]),
                _read_attributes(event.get("Attributes")),
            )
            for event in _read_nested(row, "Events")
        ),
        links=tuple(
            Link(
                fields.parse_trace_id(link["TraceId"]),
                fields.parse_span_id(link["SpanId"]),
                _read_attributes(link.get("Attributes")),
                str(link.get("TraceState") or ""),
            )
            for link in _read_nested(row, "Links")
        ),
        origin=Origin(
            {**service, **_read_attributes(row.get("ResourceAttributes"))},
            str(row.get("ScopeName") or ""),
            str(row.get("ScopeVersion") or ""),
        ),
        trace_state=str(row.get("TraceState") or ""),
    )
