"""OTLP export requests, decoded within limits, and the replies to them."""

import io
import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, Literal

import orjson
import zstandard
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2
from opentelemetry.proto.logs.v1 import logs_pb2
from opentelemetry.proto.trace.v1 import trace_pb2

from otel_promises._formats import otlp_json, otlp_proto, otlp_rows
from otel_promises._formats.problems import MALFORMED, NO_TRACE
from otel_promises._formats.rows import Row, to_row
from otel_promises._text import loose_json

Signal = Literal["traces", "logs", "metrics"]
Cause = Literal["malformed", "too_large", "unsupported", "unauthenticated", "busy"]

MAX_REQUEST_BYTES = 64 * 2**20
# An empty record takes two bytes to send and a hundred or more to hold, so size alone does not bound memory.
MAX_RECORDS = 500_000
MAX_EMPTY_OR_NESTED = 8_000_000
TOO_LARGE = f"the request is larger than the limit of {MAX_REQUEST_BYTES // 2**20} MiB"

# On the wire these are the export requests, and `otlp_proto.parse` can mend their strings.
_REQUESTS = {"traces": trace_pb2.TracesData, "logs": logs_pb2.LogsData}
_REPLIES = {"traces": trace_service_pb2.ExportTraceServiceResponse, "logs": logs_service_pb2.ExportLogsServiceResponse}
_JSON_KEYS = {"traces": ("resourceSpans", "resource_spans"), "logs": ("resourceLogs", "resource_logs")}
_ALL_JSON_KEYS = {*_JSON_KEYS["traces"], *_JSON_KEYS["logs"], "resourceMetrics", "resource_metrics", "batches"}


class RefusalError(Exception):
    """A whole request is refused. `cause` decides the HTTP or gRPC status."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


@dataclass
class Rejections:
    """Records that were left out of a request whose others were kept."""

    count: int = 0
    causes: dict[str, None] = field(default_factory=dict)

    def add(self, cause: str) -> None:
        self.count += 1
        if len(self.causes) < 3:
            self.causes[cause] = None

    def make_reply(self, signal: Signal) -> Any:
        reply: Any = _REPLIES[signal]()
        if self.count:
            setattr(
                reply.partial_success, "rejected_spans" if signal == "traces" else "rejected_log_records", self.count
            )
            reply.partial_success.error_message = "; ".join(self.causes)
        return reply


def decompress(body: bytes, encoding: str) -> bytes:
    """Decompress the body, and never inflate more than the limit."""
    try:
        if encoding in ("", "identity"):
            return body
        if encoding == "zstd":
            reader = zstandard.ZstdDecompressor(max_window_size=MAX_REQUEST_BYTES).stream_reader(
                body, read_across_frames=True
            )
            plain = io.BufferedReader(reader).read(MAX_REQUEST_BYTES + 1)  # type: ignore[type-var,unused-ignore]
            if len(plain) <= MAX_REQUEST_BYTES:
                _require_whole_frames(body)
        elif encoding in ("gzip", "deflate"):
            plain = _inflate(body)
        else:
            raise RefusalError("unsupported", f"the content encoding {encoding[:40]!r} is not gzip, deflate or zstd")
    except (zlib.error, zstandard.ZstdError):
        raise RefusalError("malformed", f"the body is not valid {encoding}") from None
    if len(plain) > MAX_REQUEST_BYTES:
        raise RefusalError("too_large", f"{TOO_LARGE} once decompressed")
    return plain


def _require_whole_frames(body: bytes) -> None:
    """The stream reader takes a frame that was cut short for the end. By now the size is known to be safe."""
    for _ in range(1000):
        if not body:
            return
        decoder = zstandard.ZstdDecompressor(max_window_size=MAX_REQUEST_BYTES).decompressobj()
        decoder.decompress(body)
        if not decoder.eof:
            break
        body = decoder.unused_data
    raise zstandard.ZstdError("cut short")


def _inflate(body: bytes) -> bytes:
    plain = b""
    for _ in range(1000):  # a gzip body may have several members
        if not body or len(plain) > MAX_REQUEST_BYTES:
            return plain
        inflater = zlib.decompressobj(zlib.MAX_WBITS | 32)
        plain += inflater.decompress(body, MAX_REQUEST_BYTES + 1 - len(plain))
        if not inflater.eof and len(plain) <= MAX_REQUEST_BYTES:
            raise zlib.error("cut short")
        body = inflater.unused_data
    raise zlib.error("too many members")


def read_rows(body: bytes, signal: Signal, rejections: Rejections, *, is_json: bool) -> Iterator[Row]:
    """Yield the request's rows. One that cannot be parsed is refused whole; otherwise only bad records are rejected."""
    marks = (b"{", b"[") if is_json else (b"\0",)
    if len(body) > MAX_EMPTY_OR_NESTED and sum(map(body.count, marks)) > MAX_EMPTY_OR_NESTED:
        raise RefusalError("too_large", f"the request has more than {MAX_EMPTY_OR_NESTED:,} nested or empty fields")
    decoded = _read_json(body, signal, rejections) if is_json else _read_protobuf(body, signal, rejections)
    for row in decoded:
        if row["trace_id"].strip("0") and (signal == "logs" or row["span_id"].strip("0")):
            yield row
        else:
            rejections.add("an id is all zeros" if signal == "traces" else NO_TRACE)


def _read_protobuf(body: bytes, signal: Signal, rejections: Rejections) -> Iterator[Row]:
    try:
        if len(body) > 2 * MAX_RECORDS and _count_records(memoryview(body), 2, MAX_RECORDS) > MAX_RECORDS:
            raise RefusalError("too_large", f"the request has more than {MAX_RECORDS:,} records")
        request = otlp_proto.parse(_REQUESTS[signal], body)
    except (DecodeError, IndexError):
        raise RefusalError("malformed", f"the body is not an OTLP protobuf request for {signal}") from None
    if signal == "traces":
        return otlp_rows.read_rows(request, rejections.add)
    return map(to_row, otlp_proto.read_logs(request, rejections.add))


def _count_records(message: memoryview, depth: int, limit: int) -> int:
    """The fields down to the level of spans, counted on the wire and only until they pass the limit."""
    count = at = 0
    while at < len(message) and count <= limit:
        tag, at = _read_varint(message, at)
        count += 1
        if tag & 7 in (0, 2):
            size, at = _read_varint(message, at)
            if tag & 7 == 2:
                holds_records = depth and tag >> 3 == (1 if depth == 2 else 2)
                count += _count_records(message[at : at + size], depth - 1, limit - count) if holds_records else 0
                at += size
        elif tag & 7 in (1, 5):
            at += 8 if tag & 7 == 1 else 4
        else:
            raise DecodeError
    return count


def _read_varint(message: memoryview, at: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        value |= (message[at] & 0x7F) << shift
        at += 1
        if message[at - 1] < 0x80:
            return value, at
    raise DecodeError


def _read_json(body: bytes, signal: Signal, rejections: Rejections) -> Iterator[Row]:
    try:
        try:
            document = orjson.loads(body or b"{}")
        except orjson.JSONDecodeError:  # JavaScript can cut a string inside a surrogate pair
            document = loose_json.replace_surrogates(json.loads(body))
        if not isinstance(document, dict) or loose_json.is_too_deep(document):
            raise ValueError
        ours = {key: document[key] for key in _JSON_KEYS[signal] if key in document}
        # Unknown fields are ignored, but another signal's records must not be dropped as if they were stored.
        if not ours and document.keys() & _ALL_JSON_KEYS:
            raise ValueError
        found = list(islice(otlp_json.read(ours, rejections.add), MAX_RECORDS + 1))
    except (*MALFORMED, RecursionError):
        raise RefusalError("malformed", f"the body is not an OTLP/JSON request for {signal}") from None
    if len(found) + rejections.count > MAX_RECORDS:
        raise RefusalError("too_large", f"the request has more than {MAX_RECORDS:,} records")
    return map(to_row, found)
