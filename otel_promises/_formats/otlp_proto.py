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
from otel_promises._formats.problems import NO_TRACE, Reject, each
from otel_promises._model.errors import InputError
from otel_promises._model.span import Event, Link, LogRecord, Origin, Record, Span


def read(payload: bytes) -> list[Record]:
    """The two signals share their outer shape, so only the inside of a record tells which one this is."""
    try:
        traces = parse(trace_pb2.TracesData, payload)
        if all(span.trace_id for group in traces.resource_spans for s in group.scope_spans for span in s.spans):
            return list(spans_of(traces))
    except DecodeError:
        pass
    try:
        return list(logs_of(parse(logs_pb2.LogsData, payload)))
    except DecodeError:
        raise InputError("damaged, or not OTLP: a protobuf message does not parse") from None


def spans_of(request: Any, reject: Reject | None = None) -> Iterator[Span]:
    for group in request.resource_spans:
        for scoped in group.scope_spans:
            origin = origin_of(group, scoped)
            yield from each(span_of, scoped.spans, origin, reject)


def logs_of(request: Any, reject: Reject | None = None) -> Iterator[LogRecord]:
    """Only the records that belong to a trace."""
    for group in request.resource_logs:
        for scoped in group.scope_logs:
            origin = origin_of(group, scoped)
            logs = (log for log in scoped.log_records if reject or log.trace_id.strip(b"\0"))
            yield from each(_log, logs, origin, reject)


def parse(message_type: Any, payload: bytes) -> Any:
    try:
        return message_type.FromString(payload)
    except DecodeError:
        # Tempo cuts strings inside a character, and one such string makes protobuf refuse the whole message.
        descriptor = _pool_with_strings_as_bytes().FindMessageTypeByName(message_type.DESCRIPTOR.full_name)
        lenient = message_factory.GetMessageClass(descriptor).FromString(payload)
        _mend_strings(lenient, message_type.DESCRIPTOR)
        return message_type.FromString(lenient.SerializeToString())


@cache
def _pool_with_strings_as_bytes() -> Any:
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


def _mend_strings(message: Any, real_descriptor: Any) -> None:
    for field, value in message.ListFields():
        real = real_descriptor.fields_by_name[field.name]
        if real.type == real.TYPE_STRING and isinstance(value, bytes):
            setattr(message, field.name, value.decode(errors="replace").encode())
        elif real.type == real.TYPE_MESSAGE:
            for child in [value] if hasattr(value, "ListFields") else value:
                _mend_strings(child, real.message_type)


def value_of(value: Any) -> Any:
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [value_of(item) for item in value.array_value.values]
    if kind == "kvlist_value":
        return _attributes(value.kvlist_value.values)
    return getattr(value, kind) if kind else None


def _attributes(pairs: Any) -> dict[str, Any]:
    return {pair.key: (value := pair.value).string_value or value_of(value) for pair in pairs}


def origin_of(group: Any, scoped: Any) -> Origin:
    return Origin(
        resource=_attributes(group.resource.attributes),
        scope_name=scoped.scope.name,
        scope_version=scoped.scope.version,
        scope_attributes=_attributes(scoped.scope.attributes),
        resource_schema_url=group.schema_url,
        scope_schema_url=scoped.schema_url,
        resource_dropped_attributes=group.resource.dropped_attributes_count,
        scope_dropped_attributes=scoped.scope.dropped_attributes_count,
    )


def span_of(span: Any, origin: Origin) -> Span:
    return Span(
        trace_id=fields.trace_id(span.trace_id.hex()),
        span_id=fields.span_id(span.span_id.hex()),
        parent_span_id=fields.parent_id(span.parent_span_id.hex()),
        name=span.name,
        kind=fields.span_kind(span.kind),
        start_ns=fields.nanoseconds(span.start_time_unix_nano),
        end_ns=fields.nanoseconds(span.end_time_unix_nano),
        status=fields.status(span.status.code),
        status_message=span.status.message,
        attributes=_attributes(span.attributes),
        events=tuple(
            Event(event.name, event.time_unix_nano, _attributes(event.attributes), event.dropped_attributes_count)
            for event in span.events
        ),
        links=tuple(
            Link(
                link.trace_id.hex().zfill(32),
                link.span_id.hex().zfill(16),
                _attributes(link.attributes),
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


def _log(log: Any, origin: Origin) -> LogRecord:
    if not log.trace_id:
        raise InputError(NO_TRACE)
    return LogRecord(
        trace_id=fields.trace_id(log.trace_id.hex()),
        span_id=fields.span_id(log.span_id.hex() or "0"),
        name=log.event_name,
        time_ns=fields.nanoseconds(log.time_unix_nano),
        observed_ns=fields.nanoseconds(log.observed_time_unix_nano),
        body=value_of(log.body),
        attributes=_attributes(log.attributes),
        origin=origin,
        severity_number=log.severity_number,
        severity_text=log.severity_text,
        flags=log.flags,
        dropped_attributes=log.dropped_attributes_count,
    )
