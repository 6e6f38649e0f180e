"""Zipkin v2 JSON: a list of spans, or a search reply's list of such lists."""

from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.tags import event_from_annotation, lift_tags, separate_shared_ids
from otel_promises._model.span import Origin, Span


def recognises(document: Any) -> bool:
    first = next(iter(_spans(document)), None)
    return isinstance(first, dict) and "traceId" in first and "id" in first


def read(document: Any) -> list[Span]:
    return separate_shared_ids([_span(span) for span in _spans(document)])


def _spans(document: Any) -> list[Any]:
    items = document if isinstance(document, list) else [document]
    return [span for item in items for span in (item if isinstance(item, list) else [item])]


def _span(span: dict[str, Any]) -> Span:
    tags = dict(span.get("tags") or {})
    # The Python exporter stamps a whole batch with one endpoint, so the tag is the better witness.
    service = tags.pop("service.name", None) or (span.get("localEndpoint") or {}).get("serviceName")
    start_ns = fields.nanoseconds(span.get("timestamp"), 1000)
    return lift_tags(
        Span(
            trace_id=fields.trace_id(span.get("traceId")),
            span_id=fields.span_id(span.get("id")),
            parent_span_id=fields.parent_id(span.get("parentId")),
            name=str(span.get("name") or ""),
            kind=fields.span_kind(span.get("kind") or "internal"),
            start_ns=start_ns,
            end_ns=fields.nanoseconds(start_ns + fields.nanoseconds(span.get("duration"), 1000)),
            attributes=tags,
            events=tuple(
                event_from_annotation(str(note.get("value", "")), fields.nanoseconds(note.get("timestamp"), 1000))
                for note in span.get("annotations") or ()
            ),
            origin=Origin({"service.name": service} if service else {}),
        )
    )
