"""Zipkin v2 JSON: a list of spans, or a search reply's list of such lists."""

from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.tags import lift_tags, parse_annotation, separate_shared_ids
from otel_promises._model.span import Origin, Span


def recognises(document: Any) -> bool:
    first = next(iter(_list_spans(document)), None)
    return isinstance(first, dict) and "traceId" in first and "id" in first


def read(document: Any) -> list[Span]:
    return separate_shared_ids([_read_span(span) for span in _list_spans(document)])


def _list_spans(document: Any) -> list[Any]:
    items = document if isinstance(document, list) else [document]
    return [span for item in items for span in (item if isinstance(item, list) else [item])]


def _read_span(span: dict[str, Any]) -> Span:
    tags = dict(span.get("tags") or {})
    # The Python exporter stamps a whole batch with one endpoint, so the tag is more reliable.
    service = tags.pop("service.name", None) or (span.get("localEndpoint") or {}).get("serviceName")
    start_ns = fields.to_nanoseconds(span.get("timestamp"), 1000)
    return lift_tags(
        Span(
            trace_id=fields.parse_trace_id(span.get("traceId")),
            span_id=fields.parse_span_id(span.get("id")),
            parent_span_id=fields.parse_parent_id(span.get("parentId")),
            name=str(span.get("name") or ""),
            kind=fields.parse_span_kind(span.get("kind") or "internal"),
            start_ns=start_ns,
            end_ns=fields.to_nanoseconds(start_ns + fields.to_nanoseconds(span.get("duration"), 1000)),
            attributes=tags,
            events=tuple(
                parse_annotation(str(note.get("value", "")), fields.to_nanoseconds(note.get("timestamp"), 1000))
                for note in span.get("annotations") or ()
            ),
            origin=Origin({"service.name": service} if service else {}),
        )
    )
