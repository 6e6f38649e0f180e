"""Sends spans and log records to the destinations of `instrument()`."""

import os
import sys
from functools import partial
from typing import TYPE_CHECKING, Any

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from otel_promises._instrument import copies, forks, sdk_records
from otel_promises._instrument.drops import DropCounter, log
from otel_promises._instrument.log_processor import is_agent_record
from otel_promises._instrument.open_runs import OpenRuns
from otel_promises._instrument.privacy import Privacy
from otel_promises._model.errors import InputError
from otel_promises._model.span import OWN_SCOPE, Record

if TYPE_CHECKING:
    from otel_promises._instrument.store_writer import StoreWriter

_FLUSH_SECONDS = 30
_WORKER_FLUSH_SECONDS = 2
_MAX_OPEN_SPANS = 100_000


class ExportFanOut(SpanProcessor):
    """Forwards to the store and the exporters.

    These can change, whereas a provider's processor can never be removed.
    """

    def __init__(self, drops: DropCounter, open_runs: OpenRuns, *, scrubs: bool) -> None:
        self.privacy = Privacy()
        self.writer: StoreWriter | None = None
        self.spans: SpanProcessor | None = None
        self.logs: Any = None
        self._drops = drops
        self._open_runs = open_runs
        self._scrubs = scrubs
        self.reset()
        forks.reset_in_children(self)

    def reset(self) -> None:
        # The ids of the spans that this process started and has not ended.
        self._open: set[int] = set()

    def write_to(self, folder: str | os.PathLike[str]) -> None:
        # These load DuckDB.
        from otel_promises._instrument.store_writer import StoreWriter
        from otel_promises._store.store import Store

        store = Store(folder)
        try:
            store.create()
        except InputError as error:
            # A wrong path is the caller's mistake, and a full disk is not.
            if not isinstance(error.__context__, OSError):
                raise
            log.warning("%s. Spans are dropped until it can be written.", error)
        if self.writer is None or self.writer.store.table != store.table:
            earlier, self.writer = self.writer, StoreWriter(store, self._drops)
            if earlier:
                earlier.flush(_FLUSH_SECONDS)

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if self.writer:
            if len(self._open) > _MAX_OPEN_SPANS:  # they were abandoned
                self._open.clear()
            self._open.add(span.get_span_context().span_id)

    def on_end(self, span: ReadableSpan) -> None:
        try:
            if (writer := self.writer) and (context := span.context):
                self._open.discard(context.span_id)
                if context.trace_flags.sampled:
                    # The rules in force now, since they may be relaxed before the span is written.
                    writer.put_span(partial(self._convert_span, self.privacy), span)
                    if self._is_run_root(span):
                        self._end_run(writer)
            if spans := self.spans:
                spans.on_end(span)
        except Exception as error:
            self._drops.add("downstream_failed", error=error)

    def on_emit(self, emitted: Any) -> None:
        if emitted.log_record.trace_id and is_agent_record(emitted):
            record = sdk_records.convert_log(emitted)
            self._open_runs.on_log(record)
            if writer := self.writer:
                writer.put_log(record)
        if logs := self.logs:
            logs.on_emit(emitted)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        written = self.writer is None or self.writer.flush(timeout_millis / 1000)
        sent = [sink.force_flush(timeout_millis) is not False for sink in (self.spans, self.logs) if sink]
        return written and all(sent)

    def shutdown(self, *_: Any, **__: Any) -> None:
        writer, sinks = self.writer, (self.spans, self.logs)
        self.writer = self.spans = self.logs = None
        if writer:
            writer.flush(_FLUSH_SECONDS)
        for sink in filter(None, sinks):
            sink.shutdown()

    def _is_run_root(self, span: ReadableSpan) -> bool:
        """Whether this is the outermost span of this process, or that of a `record`."""
        if span.parent is None or span.parent.span_id not in self._open:
            # A companion's parent has just ended.
            return not (span.start_time == span.end_time and span.links)
        scope = span.instrumentation_scope
        return bool(scope and scope.name == OWN_SCOPE and span.name.startswith("invoke_agent"))

    def _end_run(self, writer: "StoreWriter") -> None:
        writer.end_run()
        # A pool's workers are daemons, and are killed once their results are in.
        multiprocessing = sys.modules.get("multiprocessing")
        if multiprocessing and multiprocessing.current_process().daemon:
            writer.flush_within(_WORKER_FLUSH_SECONDS)

    def _convert_span(self, privacy: Privacy, span: ReadableSpan) -> Record:
        if self._scrubs:
            span = copies.copy_for_export(span, sdk_records.copy_attributes(span), privacy)
        return sdk_records.convert_span(span)
