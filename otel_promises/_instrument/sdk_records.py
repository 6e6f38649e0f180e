"""The SDK's spans and log records as our own plain types."""

from collections.abc import Mapping
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan

from otel_promises._model.span import Event, Link, LogRecord, Origin, Span
from otel_promises._text.loose_json import replace_surrogates

_MAX_ORIGINS = 256
# By the ids of a resource and a scope, which never change and are slow to hash. Holding them keeps the ids in use.
_origins: dict[tuple[int, int], tuple[Any, Any, Origin]] = {}


def copy_attributes(span: ReadableSpan) -> dict[str, Any]:
    """Copy the span's attributes. That is quicker than one lookup of an absent key in the SDK's own mapping."""
    try:
        # Private to the SDK. Should it change, every span takes the slower way.
        return dict(span._attributes._dict)  # type: ignore[union-attr]
    except AttributeError:
        return dict(span.attributes or {})


def convert_span(span: ReadableSpan) -> Span:
    context = span.get_span_context()
    assert context is not None
    return Span(
        trace_id=f"{context.trace_id:032x}",
        span_id=f"{context.span_id:016x}",
        parent_span_id=f"{span.parent.span_id:016x}" if span.parent else None,
        name=replace_surrogates(str(span.name)),
        kind=span.kind.name.lower(),
        start_ns=span.start_time or 0,
        end_ns=span.end_time or 0,
        status=span.status.status_code.name.lower(),
        status_message=replace_surrogates(span.status.description or ""),
        attributes=_to_plain(copy_attributes(span)),
        events=tuple(
            Event(
                replace_surrogates(event.name),
                event.timestamp,
                _to_plain(event.attributes or {}),
                event.dropped_attributes,
            )
            for event in span.events
        ),
        links=tuple(
            Link(f"{link.context.trace_id:032x}", f"{link.context.span_id:016x}", _to_plain(link.attributes or {}))
            for link in span.links
        ),
        origin=_get_origin(span.resource, span.instrumentation_scope),
        trace_state=context.trace_state.to_header(),
        flags=int(context.trace_flags),
        dropped_attributes=span.dropped_attributes,
        dropped_events=span.dropped_events,
        dropped_links=span.dropped_links,
    )


def convert_log(emitted: Any) -> LogRecord:
    """Convert a log record. SDK 1.38 keeps the resource on the record, and later ones on its wrapper."""
    record = emitted.log_record
    holder = emitted if hasattr(emitted, "resource") else record
    return LogRecord(
        trace_id=f"{record.trace_id:032x}",
        span_id=f"{record.span_id or 0:016x}",
        name=record.event_name or "",
        time_ns=record.timestamp or 0,
        observed_ns=record.observed_timestamp or 0,
        body=_to_plain(record.body),
        attributes=_to_plain(record.attributes or {}),
        origin=_get_origin(holder.resource, emitted.instrumentation_scope),
        severity_number=record.severity_number.value if record.severity_number else 0,
        severity_text=record.severity_text or "",
        flags=int(record.trace_flags or 0),
        dropped_attributes=holder.dropped_attributes,
    )


def _get_origin(resource: Any, scope: Any) -> Origin:
    if (known := _origins.get(key := (id(resource), id(scope)))) is None:
        if len(_origins) >= _MAX_ORIGINS:
            _origins.clear()
        known = _origins[key] = resource, scope, _read_origin(resource, scope)
    return known[2]


def _read_origin(resource: Any, scope: Any) -> Origin:
    return Origin(
        resource=_to_plain(resource.attributes) if resource else {},
        scope_name=scope.name if scope else "",
        scope_version=(scope and scope.version) or "",
        scope_attributes=_to_plain((scope and scope.attributes) or {}),
        resource_schema_url=(resource and resource.schema_url) or "",
        scope_schema_url=(scope and scope.schema_url) or "",
    )


def _to_plain(value: Any) -> Any:
    if type(value) is str:
        return replace_surrogates(value)
    if isinstance(value, Mapping):
        return {_to_plain(str(key)): _to_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_plain(item) for item in value]
    # Subclasses, such as enums and NumPy's floats, become the type that OTLP would carry.
    kinds: tuple[Any, ...] = (bool, int, float, bytes)
    for kind in kinds:
        if isinstance(value, kind):
            return kind(value)
    return None if value is None else replace_surrogates(str.__str__(value) if isinstance(value, str) else str(value))
