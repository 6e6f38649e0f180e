"""OTLP/JSON, and its relatives: Jaeger v3, Tempo v1 and v2, and Grafana's download."""

import base64
import math
import re
from collections.abc import Iterable, Iterator
from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.problems import NO_TRACE, Reject, read_each
from otel_promises._formats.tags import lift_tags
from otel_promises._model.errors import InputError
from otel_promises._model.span import SPAN_KINDS, STATUSES, Attributes, Event, Link, LogRecord, Origin, Record, Span

_SPAN_LISTS = ("resourceSpans", "batches")
_SEVERITIES = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL")


def recognises(document: Any) -> bool:
    return any(key in _get_body(document) for key in (*_SPAN_LISTS, "resourceLogs", "resource_spans", "resource_logs"))


def read(document: Any, reject: Reject | None = None) -> Iterator[Record]:
    """With `reject`, a bad record is handed to it and the rest are read."""
    body = _get_body(document)
    if "resource_spans" in body or "resource_logs" in body:
        body = to_camel_keys(body)
    for group in (group for key in _SPAN_LISTS for group in body.get(key) or ()):
        for scoped in group.get("scopeSpans") or group.get("instrumentationLibrarySpans") or ():
            origin = _read_origin(group, scoped)
            spans = read_each(_read_span, scoped.get("spans") or (), origin, reject)
            # Jaeger's early v3 API leaves the status and the scope among the attributes.
            yield from map(lift_tags, spans) if "instrumentationLibrary" in scoped else spans
    for group in body.get("resourceLogs") or ():
        for scoped in group.get("scopeLogs") or ():
            origin = _read_origin(group, scoped)
            logs = (log for log in scoped.get("logRecords") or () if reject or log.get("traceId"))
            yield from read_each(_read_log, logs, origin, reject)


def write(records: Iterable[Record]) -> list[dict[str, Any]]:
    """One request for the spans and one for the log records, as far as there are any."""
    groups: dict[tuple[str, str, str], dict[str, dict[str, Any]]] = {}
    for record in records:
        is_span = isinstance(record, Span)
        keys = ("resourceSpans", "scopeSpans", "spans") if is_span else ("resourceLogs", "scopeLogs", "logRecords")
        by_origin = groups.setdefault(keys, {})
        if (origin := repr(record.origin)) not in by_origin:
            by_origin[origin] = _write_origin(record.origin, *keys[1:])
        written = _write_span(record) if isinstance(record, Span) else _write_log(record)
        by_origin[origin][keys[1]][0][keys[2]].append(written)
    return [{keys[0]: list(by_origin.values())} for keys, by_origin in sorted(groups.items(), reverse=True)]


def read_any_value(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    for kind, inner in value.items():
        if inner is None:  # a field that is not set; Phoenix writes all of them
            continue
        if kind in ("stringValue", "boolValue"):
            return inner
        if kind in ("intValue", "doubleValue"):
            try:
                number = int(inner) if kind == "intValue" else float(inner)
            except (TypeError, ValueError):  # one odd attribute is no reason to lose its span
                return inner
            return number if kind == "doubleValue" or -(2**63) <= number < 2**63 else str(number)
        if kind == "arrayValue":
            return [read_any_value(item) for item in (inner or {}).get("values") or ()]
        if kind == "kvlistValue":
            return _read_attributes(inner or {}, "values")
        if kind == "bytesValue":
            return base64.b64decode(inner + "==", altchars=b"-_")
    return None


def _get_body(document: Any) -> dict[str, Any]:
    if not isinstance(document, dict):
        return {}
    inner = document.get("result") or document.get("trace")
    return inner if isinstance(inner, dict) else document


def to_camel_keys(value: Any) -> Any:
    if isinstance(value, list):
        return [to_camel_keys(item) for item in value]
    if isinstance(value, dict):
        return {re.sub(r"_(.)", lambda m: m[1].upper(), key): to_camel_keys(item) for key, item in value.items()}
    return value


def _read_attributes(holder: dict[str, Any], key: str = "attributes") -> dict[str, Any]:
    return {str(pair.get("key", "")): read_any_value(pair.get("value")) for pair in holder.get(key) or ()}


def _read_dropped(holder: dict[str, Any], what: str = "Attributes") -> int:
    return fields.parse_count(holder.get(f"dropped{what}Count"))


def _read_text(holder: dict[str, Any], key: str) -> str:
    return str(holder.get(key) or "")


def _read_origin(group: dict[str, Any], scoped: dict[str, Any]) -> Origin:
    resource = group.get("resource") or {}
    scope = scoped.get("scope") or scoped.get("instrumentationLibrary") or {}
    return Origin(
        resource=_read_attributes(resource),
        scope_name=_read_text(scope, "name"),
        scope_version=_read_text(scope, "version"),
        scope_attributes=_read_attributes(scope),
        resource_schema_url=_read_text(group, "schemaUrl"),
        scope_schema_url=_read_text(scoped, "schemaUrl"),
        resource_dropped_attributes=_read_dropped(resource),
        scope_dropped_attributes=_read_dropped(scope),
    )


def _read_span(span: dict[str, Any], origin: Origin) -> Span:
    status = span.get("status") or {}
    return Span(
        trace_id=fields.parse_trace_id(span.get("traceId")),
        span_id=fields.parse_span_id(span.get("spanId")),
        parent_span_id=fields.parse_parent_id(span.get("parentSpanId")),
        name=_read_text(span, "name"),
        kind=fields.parse_span_kind(span.get("kind")),
        start_ns=fields.to_nanoseconds(span.get("startTimeUnixNano")),
        end_ns=fields.to_nanoseconds(span.get("endTimeUnixNano")),
        status=fields.parse_status(status.get("code")),
        status_message=_read_text(status, "message"),
        attributes=_read_attributes(span),
        events=tuple(
            Event(
                _read_text(e, "name"),
                fields.to_nanoseconds(e.get("timeUnixNano")),
                _read_attributes(e),
                _read_dropped(e),
            )
            for e in span.get("events") or ()
        ),
        links=tuple(_read_link(link) for link in span.get("links") or ()),
        origin=origin,
        trace_state=_read_text(span, "traceState"),
        flags=fields.parse_count(span.get("flags")),
        dropped_attributes=_read_dropped(span),
        dropped_events=_read_dropped(span, "Events"),
        dropped_links=_read_dropped(span, "Links"),
    )


def _read_link(link: dict[str, Any]) -> Link:
    return Link(
        fields.parse_trace_id(link.get("traceId") or "0"),
        fields.parse_span_id(link.get("spanId") or "0"),
        _read_attributes(link),
        _read_text(link, "traceState"),
        fields.parse_count(link.get("flags")),
        _read_dropped(link),
    )


def _read_log(log: dict[str, Any], origin: Origin) -> LogRecord:
    if not log.get("traceId"):
        raise InputError(NO_TRACE)
    severity = log.get("severityNumber") or 0
    if isinstance(severity, str) and not severity.isdigit():
        level = re.fullmatch(rf"SEVERITY_NUMBER_({'|'.join(_SEVERITIES)})(\d?)", severity)
        severity = _SEVERITIES.index(level[1]) * 4 + int(level[2] or 1) if level else 0
    return LogRecord(
        trace_id=fields.parse_trace_id(log.get("traceId")),
        span_id=fields.parse_span_id(log.get("spanId") or "0"),
        name=_read_text(log, "eventName"),
        time_ns=fields.to_nanoseconds(log.get("timeUnixNano")),
        observed_ns=fields.to_nanoseconds(log.get("observedTimeUnixNano")),
        body=read_any_value(log.get("body")),
        attributes=_read_attributes(log),
        origin=origin,
        severity_number=fields.parse_count(severity),
        severity_text=_read_text(log, "severityText"),
        flags=fields.parse_count(log.get("flags")),
        dropped_attributes=_read_dropped(log),
    )


def _write_value(value: Any) -> dict[str, Any]:
    match value:
        case bool():
            return {"boolValue": value}
        case str():
            return {"stringValue": value}
        case int():
            return {"intValue": str(value)}
        case float() if not math.isfinite(value):
            return {"doubleValue": "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"}
        case float():
            return {"doubleValue": value}
        case bytes():
            return {"bytesValue": base64.b64encode(value).decode()}
        case list():
            return {"arrayValue": {"values": [_write_value(item) for item in value]}}
        case dict():
            return {"kvlistValue": {"values": _write_pairs(value)}}
    return {}


def _write_pairs(attributes: Attributes) -> list[dict[str, Any]]:
    return [{"key": key, "value": _write_value(value)} for key, value in attributes.items()]


def _write_fields(attributes: Attributes, dropped: int, **others: Any) -> dict[str, Any]:
    every = {**others, "attributes": _write_pairs(attributes), "droppedAttributesCount": dropped}
    return {key: value for key, value in every.items() if value}


def _write_origin(origin: Origin, scopes_key: str, records_key: str) -> dict[str, Any]:
    scope = _write_fields(
        origin.scope_attributes, origin.scope_dropped_attributes, name=origin.scope_name, version=origin.scope_version
    )
    return {
        "resource": _write_fields(origin.resource, origin.resource_dropped_attributes),
        "schemaUrl": origin.resource_schema_url,
        scopes_key: [{"scope": scope, "schemaUrl": origin.scope_schema_url, records_key: []}],
    }


def _write_span(span: Span) -> dict[str, Any]:
    return _write_fields(
        span.attributes,
        span.dropped_attributes,
        traceId=span.trace_id,
        spanId=span.span_id,
        parentSpanId=span.parent_span_id,
        name=span.name,
        kind=SPAN_KINDS.index(span.kind),
        startTimeUnixNano=str(span.start_ns),
        endTimeUnixNano=str(span.end_ns),
        status=_write_fields({}, 0, code=STATUSES.index(span.status), message=span.status_message),
        traceState=span.trace_state,
        flags=span.flags,
        events=[
            _write_fields(event.attributes, event.dropped_attributes, name=event.name, timeUnixNano=str(event.time_ns))
            for event in span.events
        ],
        links=[
            _write_fields(
                link.attributes,
                link.dropped_attributes,
                traceId=link.trace_id,
                spanId=link.span_id,
                traceState=link.trace_state,
                flags=link.flags,
            )
            for link in span.links
        ],
        droppedEventsCount=span.dropped_events,
        droppedLinksCount=span.dropped_links,
    )


def _write_log(log: LogRecord) -> dict[str, Any]:
    return _write_fields(
        log.attributes,
        log.dropped_attributes,
        traceId=log.trace_id,
        spanId=log.span_id,
        eventName=log.name,
        timeUnixNano=str(log.time_ns),
        observedTimeUnixNano=str(log.observed_ns),
        body=_write_value(log.body),
        severityNumber=log.severity_number,
        severityText=log.severity_text,
        flags=log.flags,
    )
