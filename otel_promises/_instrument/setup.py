"""`instrument()`, which adds the processors to a provider, and the handle that it returns."""

import atexit
import os
import threading
from collections.abc import Iterable
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import SpanLimits, TracerProvider

from otel_promises._instrument import otlp
from otel_promises._instrument.drops import DropCounter, log
from otel_promises._instrument.emitting import emitter
from otel_promises._instrument.fan_out import ExportFanOut
from otel_promises._instrument.log_processor import PromiseLogProcessor
from otel_promises._instrument.open_runs import OpenRuns
from otel_promises._instrument.privacy import Privacy, Redact
from otel_promises._instrument.processor import PromiseSpanProcessor

_CONTENT_VARIABLE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_COUNT_LIMIT = 10_000
_lock = threading.Lock()
_handles: "dict[TracerProvider, Handle]" = {}


def instrument(
    *,
    store: str | os.PathLike[str] | None = None,
    capture_content: bool | None = None,
    redact: Redact | None = None,
    tracer_provider: TracerProvider | None = None,
    keep_attributes: Iterable[str] | None = None,
) -> "Handle":
    """Tag agent spans from now on, and with `store`, also write them to that folder.

    It joins `tracer_provider`, or the global one. If there is none it makes one, which exports by OTLP where the
    `OTEL_*` variables name an endpoint. A second call returns the same handle, and changes only what it names.

    Content is captured and credentials are scrubbed by default. Both settings cover the store, an exporter made here
    and our own spans. To cover an exporter of yours, wrap it in `PromiseSpanProcessor`. Without content, only a fixed
    list of attributes stays, which `keep_attributes` extends.
    """
    with _lock:
        provider = tracer_provider or trace.get_tracer_provider()
        is_new = isinstance(provider, trace.ProxyTracerProvider)
        if is_new:
            provider = TracerProvider(span_limits=_choose_span_limits())
            trace.set_tracer_provider(provider)
        if not hasattr(provider, "add_span_processor"):
            raise TypeError(f"{type(provider).__name__} takes no span processors; pass tracer_provider=")
        sdk_provider: Any = provider
        if sdk_provider not in _handles:
            _handles[sdk_provider] = Handle(sdk_provider, is_ours=is_new)
        handle = _handles[sdk_provider]
        handle._configure(store, capture_content, redact, keep_attributes)
        return handle


def _choose_span_limits() -> SpanLimits:
    """Room for a long chat, which passes the SDK's 128 attributes or events. None leaves a limit to its variable."""
    sets_attributes = "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT" in os.environ or "OTEL_ATTRIBUTE_COUNT_LIMIT" in os.environ
    return SpanLimits(
        max_span_attributes=None if sets_attributes else _COUNT_LIMIT,
        max_events=None if "OTEL_SPAN_EVENT_COUNT_LIMIT" in os.environ else _COUNT_LIMIT,
    )


class Handle:
    """What `instrument()` returns."""

    def __init__(self, provider: TracerProvider, *, is_ours: bool) -> None:
        self._provider = provider
        self._is_ours = is_ours
        self._capture_content: bool = True
        self._redact: Redact = True
        self._keep: list[str] = []
        self._drops = DropCounter()
        self._open_runs = OpenRuns(self._drops)
        self._fan_out = ExportFanOut(self._drops, self._open_runs, scrubs=not is_ours)
        # On our own provider every span passes through us. On the user's, we can only stand beside their exporters.
        self._spans = PromiseSpanProcessor(self._fan_out if is_ours else None)
        self._logs = PromiseLogProcessor(self._fan_out)
        self._logger_provider: object = None
        provider.add_span_processor(self._open_runs)
        provider.add_span_processor(self._spans)
        if not is_ours:
            provider.add_span_processor(self._fan_out)
        atexit.register(self._fan_out.shutdown)

    @property
    def dropped(self) -> dict[str, int]:
        """How much was given up so far, by cause."""
        return dict(self._drops.counts + self._spans._drops.counts + self._logs._drops.counts)

    def flush(self, timeout_seconds: float = 30) -> bool:
        """Hand on every span that has ended. False if that failed or took too long."""
        # Older providers give up at the first processor that fails, which may come before ours.
        millis = int(timeout_seconds * 1000)
        ours = self._spans.force_flush(millis) if self._is_ours else self._fan_out.force_flush(millis)
        return self._provider.force_flush(millis) is not False and ours

    def shutdown(self) -> None:
        """Flush, then stop writing and exporting. Exporters of your own go on."""
        self._fan_out.shutdown()
        if emitter.provider is self._provider:
            emitter.provider = emitter.open_runs = None

    def _configure(
        self,
        store: str | os.PathLike[str] | None,
        capture: bool | None,
        redact: Redact | None,
        keep: Iterable[str] | None,
    ) -> None:
        fan_out = self._fan_out
        self._capture_content = self._capture_content if capture is None else capture
        if redact is not None:
            self._redact = redact if isinstance(redact, bool | str) or hasattr(redact, "pattern") else list(redact)
        if keep is not None:
            self._keep = [keep] if isinstance(keep, str) else list(keep)
        if capture is not None or redact is not None or keep is not None:
            fan_out.privacy = Privacy(self._capture_content, self._redact, self._keep)
        self._spans._privacy = self._logs._privacy = emitter.privacy = fan_out.privacy
        emitter.provider, emitter.open_runs = self._provider, self._open_runs
        if store is not None:
            fan_out.write_to(store)
        if self._is_ours and fan_out.spans is None:
            fan_out.spans = otlp.make_span_processor()
        self._join_logs()
        if self._is_ours and not fan_out.spans and not fan_out.writer:  # as it should be, for `verify` alone
            log.info("otel-promises has nowhere to send spans: pass store= or set OTEL_EXPORTER_OTLP_ENDPOINT.")
        if not self._is_ours and (capture is False or not isinstance(redact, bool | None)):
            log.warning(
                "capture_content and redact do not reach exporters that are already on this TracerProvider; "
                "wrap each in PromiseSpanProcessor."
            )

    def _join_logs(self) -> None:
        api = otlp.import_logs_module("opentelemetry.{}logs")
        provider = api.get_logger_provider()
        # The global provider can be set only once, so we take that place only where content is sent as logs.
        sends_content = os.environ.get(_CONTENT_VARIABLE, "").lower() not in ("", "false", "no_content", "span_only")
        if not hasattr(provider, "add_log_record_processor") and sends_content:
            provider = otlp.import_logs_module("opentelemetry.sdk.{}logs").LoggerProvider(
                resource=self._provider.resource
            )
            api.set_logger_provider(provider)
            self._fan_out.logs = otlp.make_log_processor() if self._is_ours else None
        if hasattr(provider, "add_log_record_processor") and provider is not self._logger_provider:
            provider.add_log_record_processor(self._logs)
            self._logger_provider = provider
