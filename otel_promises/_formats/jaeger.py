"""Jaeger's own JSON: a query reply, the UI's download, or one bare trace."""

import base64
from collections.abc import Iterator
from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.tags import lift_tags, parse_annotation, separate_shared_ids
from otel_promises._model.span import Event, Link, Origin, Span


def recognises(document: Any) -> bool:
    first = next(iter(_list_traces(document)), None)
    return isinstance(first, dict) and "spans" in first and ("processes" in first or "traceID" in first)


def read(document: Any) -> Iterator[Span]:
    for trace in _list_traces(document):
        origins = {key: _read_origin(process) for key, process in (trace.get("processes") or {}).items()}
        yield from separate_shared_ids([_read_span(span, origins) for span in trace["spans"] or ()])


def _list_traces(document: Any) -> list[Any]:
    traces = document.get("data", [document]) if isinstance(document, dict) else document
    return traces if isinstance(traces, list) else []


def _read_tags(tags: list[dict[str, Any]] | None) -> dict[str, Any]:
    return {str(tag["key"]): _read_value(str(tag.get("type")).lower(), tag.get("value")) for tag in tags or ()}


def _read_value(kind: str, value: Any) -> Any:
    match kind:
        case "int64":
            return int(value)
        case "float64":
            return float(value)
        case "bool":
            return value in (True, "true")
        case "binary":
            return base64.b64decode(value)
    return value


def _read_origin(process: dict[str, Any]) -> Origin:
    return Origin({"service.name": process.get("serviceName"), **_read_tags(process.get("tags"))})


def _read_event(log: dict[str, Any]) -> Event:
    time_ns, entries = fields.to_nanoseconds(log.get("timestamp"), 1000), log.get("fields") or []
    named = next((entry for entry in entries if entry["key"] == "event"), None)
    attributes = _read_tags([entry for entry in entries if entry is not named])
    name = str(named["value"]) if named else ""
    return Event(name, time_ns, attributes) if attributes else parse_annotation(name, time_ns)


def _read_span(span: dict[str, Any], origins: dict[str, Origin]) -> Span:
    trace_id = fields.parse_trace_id(span.get("traceID"))
    parent, links = fields.parse_parent_id(span.get("parentSpanID")), []
    for reference in span.get("references") or ():
        link = Link(fields.parse_trace_id(reference["traceID"]), fields.parse_span_id(reference["spanID"]))
        if reference.get("refType") == "CHILD_OF" and link.trace_id == trace_id and parent in (None, link.span_id):
            parent = link.span_id
        else:
            links.append(link)
    # A link to the parent overwrites the type of the parent reference, which is always listed first.
    if parent is None and links and links[0].trace_id == trace_id:
        parent = links[0].span_id
    start_ns = fields.to_nanoseconds(span.get("startTime"), 1000)
    return lift_tags(
        Span(
            trace_id=trace_id,
            span_id=fields.parse_span_id(span.get("spanID")),
            parent_span_id=parent,
            name=str(span.get("operationName") or ""),
            start_ns=start_ns,
            end_ns=fields.to_nanoseconds(start_ns + fields.to_nanoseconds(span.get("duration"), 1000)),
            attributes=_read_tags(span.get("tags")),
            events=tuple(_read_event(log) for log in span.get("logs") or ()),
            links=tuple(links),
            origin=_read_origin(span["process"])
            if span.get("process")
            else origins.get(span.get("processID", ""), Origin()),
        )
    )
