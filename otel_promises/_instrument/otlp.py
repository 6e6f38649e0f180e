"""The stock OTLP exporters, for a provider that we made. Nothing is sent unless the environment names a place."""

import os
from importlib import import_module
from typing import Any, Literal

from opentelemetry.sdk.trace import SpanProcessor
from opentelemetry.sdk.trace.export import BatchSpanProcessor

Signal = Literal["TRACES", "LOGS"]


def span_processor() -> SpanProcessor | None:
    if not (package := _exporter_package("TRACES")):
        return None
    return BatchSpanProcessor(import_module(f"{package}.trace_exporter").OTLPSpanExporter())


def log_processor() -> Any:
    if not (package := _exporter_package("LOGS")):
        return None
    exporter = logs_module(f"{package}.{{}}log_exporter").OTLPLogExporter()
    return logs_module("opentelemetry.sdk.{}logs.export").BatchLogRecordProcessor(exporter)


def logs_module(template: str) -> Any:
    """Before SDK 1.46, the modules for logs have a leading underscore."""
    try:
        return import_module(template.format(""))
    except ModuleNotFoundError:
        return import_module(template.format("_"))


def _exporter_package(signal: Signal) -> str | None:
    def setting(name: str) -> str:
        specific, general = f"OTEL_EXPORTER_OTLP_{signal}_{name}", f"OTEL_EXPORTER_OTLP_{name}"
        return (os.environ.get(specific) or os.environ.get(general) or "").strip()

    exporters = os.environ.get(f"OTEL_{signal}_EXPORTER", "").strip()
    if "otlp" not in exporters if exporters else not setting("ENDPOINT"):
        return None
    protocol = setting("PROTOCOL") or ("grpc" if setting("ENDPOINT").rstrip("/").endswith(":4317") else "http")
    return f"opentelemetry.exporter.otlp.proto.{'grpc' if protocol == 'grpc' else 'http'}"
