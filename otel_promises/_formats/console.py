"""What the Python SDK's `to_json()` writes, for spans and log records: console output, or a list of them."""

from collections.abc import Iterator
from typing import Any

from otel_promises._formats import fields
from otel_promises._model.span import Event, Link, LogRecord, Origin, Record, Span
from otel_promises._text.loose_json import decode


def recognises(document: Any) -> bool:
    first = decode(next(iter(_list_items(document)), None))
    if not isinstance(first, dict):
        return False
    return ("context" in first and "start_time" in first) or ("severity_number" in first and "trace_id" in first)


def read(document: Any) -> Iterator[Record]:
    for item in map(decode, _list_items(document)):
        if "context" in item:
            yield _read_span(item)
        elif str(item.get("trace_id") or "").removeprefix("0x").strip("0"):
            yield _read_log(item)


def _list_items(document: Any) -> list[Any]:
    return document if isinstance(document, list) else [document]


def _read_origin(item: dict[str, Any]) -> Origin:
    resource = item.get("resource") or {}
    return Origin(dict(resource.get("attributes") or {}), resource_schema_url=resource.get("schema_url") or "")


def _read_ids(context: dict[str, Any]) -> tuple[str, str]:
    return fields.parse_trace_id(context.get("trace_id")), fields.parse_span_id(context.get("span_id"))


def _read_span(item: dict[str, Any]) -> Span:
    status = item.get("status") or {}
    return Span(
        *_read_ids(item["context"]),
        parent_span_id=fields.parse_parent_id(item.get("parent_id")),
        name=str(item.get("name") or ""),
        kind=fields.parse_span_kind(item.get("kind")),
        start_ns=fields.parse_timestamp(item.get("start_time")),
        end_ns=fields.parse_timestamp(item.get("end_time")),
        status=fields.parse_status(status.get("status_code")),
        status_message=str(status.get("description") or ""),
        attributes=dict(item.get("attributes") or {}),
        events=tuple(
            Event(
                str(event["name"]), fields.parse_timestamp(event.get("timestamp")), dict(event.get("attributes") or {})
            )
            for event in item.get("events") or ()
        ),
        links=tuple(
            Link(*_read_ids(link["context"]), dict(link.get("attributes") or {})) for link in item.get("links") or ()
        ),
        origin=_read_origin(item),
    )


def _read_log(item: dict[str, Any]) -> LogRecord:
    return LogRecord(
        *_read_ids(item),
        name=str(item.get("event_name") or ""),
        time_ns=fields.parse_timestamp(item.get("timestamp")),
        observed_ns=fields.parse_timestamp(item.get("observed_timestamp")),
        body=item.get("body"),
        attributes=dict(item.get("attributes") or {}),
        origin=_read_origin(item),
    )
