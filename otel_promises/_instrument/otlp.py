"""The stock OTLP exporters, for a provider that we made. Nothing is sent unless the environment names a place."""

import os
from importlib import import_module
from typing import Any, Literal

from opentelemetry.sdk.trace import SpanProcessor
from opentelemetry.sdk.trace.export import BatchSpanProcessor

Signal = Literal["TRACES", "LOGS"]


def make_span_processor() -> SpanProcessor | None:
    if not (package := _choose_exporter_package("TRACES")):
        return None
    return BatchSpanProcessor(import_module(f"{package}.trace_exporter").OTLPSpanExporter())


def make_log_processor() -> Any:
    if not (package := _choose_exporter_package("LOGS")):
        return None
    exporter = import_logs_module(f"{package}.{{}}log_exporter").OTLPLogExporter()
    return import_logs_module("opentelemetry.sdk.{}logs.export").BatchLogRecordProcessor(exporter)


def import_logs_module(template: str) -> Any:
    """Import a module for logs. Before SDK 1.46, their names have a leading underscore."""
    try:
        return import_module(template.format(""))
    except ModuleNotFoundError:
        return import_module(template.format("_"))


def _choose_exporter_package(signal: Signal) -> str | None:
    def read_setting(name: str) -> str:
        specific, general = f"OTEL_EXPORTER_OTLP_{signal}_{name}", f"OTEL_EXPORTER_OTLP_{name}"
        return (os.environ.get(specific) or os.environ.get(general) or "").strip()

    exporters = os.environ.get(f"OTEL_{signal}_EXPORTER", "").strip()
    if "otlp" not in exporters if exporters else not read_setting("ENDPOINT"):
        return None
    protocol = read_setting("PROTOCOL") or (
        "grpc" if read_setting("ENDPOINT").rstrip("/").endswith(":4317") else "http"
    )
    return f"opentelemetry.exporter.otlp.proto.{'grpc' if protocol == 'grpc' else 'http'}"
