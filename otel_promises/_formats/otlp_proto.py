"""OTLP protobuf: an export request or `TracesData`, for traces or for logs."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError
from opentelemetry.proto.common.v1 import common_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.resource.v1 import resource_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from otel_promises._formats import fields
from otel_promises._formats.problems import NO_TRACE, Reject, read_each
from otel_promises._model.errors import InputError
from otel_promises._model.span import Event, Link, LogRecord, Origin, Record, Span


def read(payload: bytes) -> list[Record]:
    """The two signals share their outer shape, so only the inside of a record tells which one this is."""
    try:
        traces = parse(trace_pb2.TracesData, payload)
        if all(span.trace_id for group in traces.resource_spans for s in group.scope_spans for span in s.spans):
            return list(read_spans(traces))
    except DecodeError:
        pass
    try:
        return list(read_logs(parse(logs_pb2.LogsData, payload)))
    except DecodeError:
        raise InputError("damaged, or not OTLP: a protobuf message does not parse") from None


def read_spans(request: Any, reject: Reject | None = None) -> Iterator[Span]:
    for group in request.resource_spans:
        for scoped in group.scope_spans:
            origin = read_origin(group, scoped)
            yield from read_each(read_span, scoped.spans, origin, reject)


def read_logs(request: Any, reject: Reject | None = None) -> Iterator[LogRecord]:
    """Only the records that belong to a trace."""
    for group in request.resource_logs:
        for scoped in group.scope_logs:
            origin = read_origin(group, scoped)
            logs = (log for log in scoped.log_records if reject or log.trace_id.strip(b"\0"))
            yield from read_each(_read_log, logs, origin, reject)


def parse(message_type: Any, payload: bytes) -> Any:
    try:
        return message_type.FromString(payload)
    except DecodeError:
        # Tempo cuts strings inside a character, and one such string makes protobuf refuse the whole message.
        descriptor = _build_lenient_pool().FindMessageTypeByName(message_type.DESCRIPTOR.full_name)
        lenient = message_factory.GetMessageClass(descriptor).FromString(payload)
        _repair_strings(lenient, message_type.DESCRIPTOR)
        return message_type.FromString(lenient.SerializeToString())


@cache
def _build_lenient_pool() -> Any:
    pool: Any = descriptor_pool.DescriptorPool()
    for module in (common_pb2, resource_pb2, trace_pb2, logs_pb2):
        file = descriptor_pb2.FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)
        messages = list(file.message_type)
        while messages:
            message = messages.pop()
            messages.extend(message.nested_type)
            for field in message.field:
                if field.type == field.TYPE_STRING:
                    field.type = field.TYPE_BYTES
        pool.Add(file)
    return pool


def _repair_strings(message: Any, real_descriptor: Any) -> None:
    for field, value in message.ListFields():
        real = real_descriptor.fields_by_name[field.name]
        if real.type == real.TYPE_STRING and isinstance(value, bytes):
            setattr(message, field.name, value.decode(errors="replace").encode())
        elif real.type == real.TYPE_MESSAGE:
            for child in [value] if hasattr(value, "ListFields") else value:
                _repair_strings(child, real.message_type)


def read_value(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [read_value(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return _read_attributes(value.kvlist_value.values)
    return getattr(value, kind) if kind else None


def _read_attributes(pairs: Any) -> dict[str, Any]:
    return {pair.key: (value := pair.value).string_value or read_value(value) for pair in pairs}


def read_origin(group: Any, scoped: Any) -> Origin:
    return Origin(
        resource=_read_attributes(group.resource.attributes),
        scope_name=scoped.scope.name,
        scope_version=scoped.scope.version,
        scope_attributes=_read_attributes(scoped.scope.attributes),
        resource_schema_url=group.schema_url,
        scope_schema_url=scoped.schema_url,
        resource_dropped_attributes=group.resource.dropped_attributes_count,
        scope_dropped_attributes=scoped.scope.dropped_attributes_count,
    )


def read_span(span: Any, origin: Origin) -> Span:
    return Span(
        trace_id=fields.parse_trace_id(span.trace_id.hex()),
        span_id=fields.parse_span_id(span.span_id.hex()),
        parent_span_id=fields.parse_parent_id(span.parent_span_id.hex()),
        name=span.name,
        kind=fields.parse_span_kind(span.kind),
        start_ns=fields.to_nanoseconds(span.start_time_unix_nano),
        end_ns=fields.to_nanoseconds(span.end_time_unix_nano),
        status=fields.parse_status(span.status.code),
        status_message=span.status.message,
        attributes=_read_attributes(span.attributes),
        events=tuple(
            Event(event.name, event.time_unix_nano, _read_attributes(event.attributes), event.dropped_attributes_count)
            for event in span.events
        ),
        links=tuple(
            Link(
                link.trace_id.hex().zfill(32),
                link.span_id.hex().zfill(16),
                _read_attributes(link.attributes),
                link.trace_state,
                link.flags,
                link.dropped_attributes_count,
            )
            for link in span.links
        ),
        origin=origin,
        trace_state=span.trace_state,
        flags=span.flags,
        dropped_attributes=span.dropped_attributes_count,
        dropped_events=span.dropped_events_count,
        dropped_links=span.dropped_links_count,
    )


def _read_log(log: Any, origin: Origin) -> LogRecord:
    if not log.trace_id:
        raise InputError(NO_TRACE)
    return LogRecord(
        trace_id=fields.parse_trace_id(log.trace_id.hex()),
        span_id=fields.parse_span_id(log.span_id.hex() or "0"),
        name=log.event_name,
        time_ns=fields.to_nanoseconds(log.time_unix_nano),
        observed_ns=fields.to_nanoseconds(log.observed_time_unix_nano),
        body=read_value(log.body),
        attributes=_read_attributes(log.attributes),
        origin=origin,
        severity_number=log.severity_number,
        severity_text=log.severity_text,
        flags=log.flags,
        dropped_attributes=log.dropped_attributes_count,
    )
