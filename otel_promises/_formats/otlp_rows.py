"""OTLP protobuf straight to rows. The receiver's rate depends on this, so a plain span never becomes a `Span`."""

from collections.abc import Iterator
from math import isfinite
from typing import Any

import orjson

from otel_promises._formats import otlp_proto, rows
from otel_promises._formats.problems import Reject, read_each
from otel_promises._model.span import SPAN_KINDS, STATUSES, Span

_NO_PARENT = ("", "0" * 16)


def read_rows(request: Any, reject: Reject) -> Iterator[rows.Row]:
    """Yield the rows that `rows.to_row` would make of `otlp_proto.read_spans`."""
    for group in request.resource_spans:
        for scoped in group.scope_spans:
            origin = otlp_proto.read_origin(group, scoped)
            blank = rows.to_row(Span("", "", origin=origin)) | {"record_id": None, "size": None, "digest": None}
            for span in scoped.spans:
                if row := _convert_plain_span(span, blank):
                    yield row
                else:
                    yield from map(rows.to_row, read_each(otlp_proto.read_span, [span], origin, reject))


def _convert_plain_span(span: Any, blank: rows.Row) -> rows.Row | None:
    """Return the span's row, or None if it has events, links or odd values and needs the general path."""
    trace_id, span_id, parent_id = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
    start_ns, end_ns, kind, status = span.start_time_unix_nano, span.end_time_unix_nano, span.kind, span.status
    pairs, code = span.attributes, status.code
    if (
        len(trace_id) != 32
        or len(span_id) != 16
        or len(parent_id) not in (0, 16)
        or (start_ns | end_ns) >> 63
        or not (0 <= kind < len(SPAN_KINDS) and 0 <= code < len(STATUSES))
        or span.events
        or span.links
        or span.trace_state
        or span.dropped_attributes_count
        or span.dropped_events_count
        or span.dropped_links_count
    ):
        return None
    attributes = {
        pair.key: (value := pair.value).string_value
        or value.int_value
        or (
            number
            if (number := value.double_value) and isfinite(number)
            else rows.tag_value(otlp_proto.read_value(value))
        )
        for pair in pairs[:]
    }
    if len(attributes) == 1:  # it might pass for a tagged value
        return None
    row = blank.copy()
    row["trace_id"], row["span_id"], row["name"] = trace_id, span_id, span.name
    row["kind"] = SPAN_KINDS[kind]
    row["start_ns"], row["end_ns"] = start_ns, end_ns
    row["status"], row["status_message"] = STATUSES[code], status.message
    row["attributes"] = (encoded := orjson.dumps(attributes)).decode()
    if parent_id not in _NO_PARENT:
        row["parent_span_id"] = parent_id
    if flags := span.flags:
        row["details"] = f'{{"flags":{flags}}}'
    return rows.add_derived_columns(row, encoded)
