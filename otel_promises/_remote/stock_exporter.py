"""Verdicts sent through OpenTelemetry's own exporters, which read the `OTEL_EXPORTER_OTLP_*` variables themselves."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib import import_module
from logging.handlers import BufferingHandler
from typing import Any
from urllib.parse import urlsplit

from opentelemetry.proto.trace.v1 import trace_pb2
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, Status, StatusCode, TraceFlags

from otel_promises._model.errors import InputError
from otel_promises._model.version import __version__
from otel_promises._remote import verdicts

_TLS = ("CERTIFICATE", "CLIENT_KEY", "CLIENT_CERTIFICATE")
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def read_variable(name: str) -> str:
    specific, general = (os.environ.get(f"OTEL_EXPORTER_OTLP_{part}{name}", "").strip() for part in ("TRACES_", ""))
    return specific or general


def has_certificates() -> bool:
    return any(map(read_variable, _TLS))


class StockExporter:
    """Wraps the SDK's OTLP exporter, and raises `InputError` when it fails."""

    def __init__(
        self, name: str, endpoint: str, headers: Mapping[str, str], timeout: float | None, *, is_grpc: bool
    ) -> None:
        self._name = name
        options: dict[str, Any] = {"endpoint": endpoint, "timeout": timeout}
        options["headers"] = {key.lower(): value for key, value in headers.items()} or None
        is_local = "://" not in name and urlsplit(f"//{name}").hostname in _LOOPBACK
        if is_grpc and is_local and not (has_certificates() or read_variable("INSECURE")):
            options["insecure"] = True
        for path in filter(None, map(read_variable, _TLS)):
            if not os.path.isfile(path):
                raise InputError(f"{path}: no such file, though an OTEL_EXPORTER_OTLP_* variable names it")
        module = import_module(f"opentelemetry.exporter.otlp.proto.{'grpc' if is_grpc else 'http'}.trace_exporter")
        # They may hold a key for another endpoint. Where they are for this one, the caller has passed them.
        with _hide_variables("OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"):
            self._exporter = module.OTLPSpanExporter(**options)

    def send(self, spans: Sequence[trace_pb2.Span]) -> None:
        # An exporter tells of a failure only in its log.
        logger, told = logging.getLogger("opentelemetry.exporter"), BufferingHandler(100)
        logger.addHandler(told)
        # The `requests` library lets these override the certificate that the exporter gives it.
        bundles = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE") if read_variable("CERTIFICATE") else ()
        try:
            with _hide_variables(*bundles):
                if self._exporter.export([_to_sdk_span(span) for span in spans]) is SpanExportResult.SUCCESS:
                    return
            cause = told.buffer[0].getMessage() if told.buffer else "the export failed"
        except OSError as error:
            cause = str(error)
        finally:
            logger.removeHandler(told)
        raise InputError(f"{self._name}: {cause}")


@contextmanager
def _hide_variables(*names: str) -> Iterator[None]:
    hidden = {name: os.environ.pop(name) for name in names if name in os.environ}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _to_sdk_span(span: trace_pb2.Span) -> ReadableSpan:
    def make_context(span_id: bytes) -> SpanContext:
        return SpanContext(int.from_bytes(span.trace_id), int.from_bytes(span_id), False, TraceFlags(span.flags))

    def read_values(attributes: Any) -> dict[str, Any]:
        return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in attributes}

    return ReadableSpan(
        span.name,
        make_context(span.span_id),
        make_context(span.parent_span_id),
        Resource({"service.name": verdicts.SERVICE}),
        read_values(span.attributes),
        [Event(event.name, read_values(event.attributes), event.time_unix_nano) for event in span.events],
        status=Status(StatusCode.ERROR, span.status.message) if span.status.code else Status(),
        start_time=span.start_time_unix_nano,
        end_time=span.end_time_unix_nano,
        instrumentation_scope=InstrumentationScope(verdicts.SCOPE, __version__),
    )
