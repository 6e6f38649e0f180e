"""The spans of runs that are still going on, kept in memory for `verify`."""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from otel_promises._dialects.roles import role_of
from otel_promises._instrument import forks, sdk_records
from otel_promises._instrument.drops import Drops
from otel_promises._model.span import LogRecord, Record

MAX_TRACES = 4096
MAX_CHARS = 64 * 2**20
_CHARS_PER_RECORD = 2048


@dataclass
class _Trace:
    ended: list[ReadableSpan] = field(default_factory=list)
    logs: list[LogRecord] = field(default_factory=list)
    chars: int = 0
    # Some of its spans were let go, so what is left cannot show that a value has no source.
    is_whole: bool = True


class OpenRuns(SpanProcessor):
    def __init__(self, drops: Drops) -> None:
        self._drops = drops
        self._live: weakref.WeakValueDictionary[int, Span] = weakref.WeakValueDictionary()
        self._traces: OrderedDict[int, _Trace] = OrderedDict()
        self._chars = 0
        # Told of every span that ends, and of every agent's log record.
        self.listeners: list[Callable[[Record], None]] = []
        self.reset()
        forks.reset_in_children(self)

    def reset(self) -> None:
        self._lock = threading.RLock()

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        context = span.get_span_context()
        self._live[context.span_id] = span
        if span.parent is None or span.parent.is_remote:
            with self._lock:
                self._traces.setdefault(context.trace_id, _Trace())
                if len(self._traces) > MAX_TRACES:
                    self._release(self._traces.popitem(last=False)[1])

    def on_end(self, span: ReadableSpan) -> None:
        try:
            for listener in self.listeners:
                listener(sdk_records.span_of(span))
            if context := span.get_span_context():
                self._live.pop(context.span_id, None)
                self._keep(context.trace_id, span)
        except Exception as error:
            self._drops.add("tagging_failed", error=error)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        """On SDK 1.38 the default gives None, at which the provider stops flushing the processors after this one."""
        return True

    def on_log(self, record: LogRecord) -> None:
        for listener in self.listeners:
            listener(record)
        with self._lock:
            if (held := self._traces.get(int(record.trace_id, 16))) and held.is_whole:
                held.logs.append(record)
                self._grow(held, len(str(record.body)) + len(str(record.attributes)))

    def logs_of(self, span: ReadableSpan) -> list[LogRecord]:
        """Of its whole trace. A record counts only through the span that it belongs to."""
        held = self._traces.get(span.context.trace_id if span.context else 0)
        return list(held.logs) if held else []

    def around(self, current: Span) -> tuple[ReadableSpan, list[ReadableSpan]] | None:
        """The nearest agent's span at or above `current`, and all that it holds; None if some of that is gone.

        Going by the agent and not by the trace keeps two runs of one request apart.
        """
        above = [current]
        while (parent := above[-1].parent) and (span := self._live.get(parent.span_id)) and span not in above:
            above.append(span)
        scope = next((span for span in above if role_of(span.attributes or {}) == "agent"), above[-1])
        trace_id = scope.get_span_context().trace_id
        with self._lock:
            held = self._traces.get(trace_id)
            if held is None or not held.is_whole:
                return None
            spans: list[ReadableSpan] = list(held.ended)
        live = (reference() for reference in self._live.valuerefs())
        spans += (span for span in live if span and span.get_span_context().trace_id == trace_id)
        children: dict[int, list[ReadableSpan]] = {}
        for other in spans:
            children.setdefault(other.parent.span_id if other.parent else 0, []).append(other)
        inside: list[ReadableSpan] = [scope]
        for member in inside:
            inside += children.pop(member.context.span_id, []) if member.context else []
        return scope, inside

    def _keep(self, trace_id: int, span: ReadableSpan) -> None:
        with self._lock:
            held = self._traces.get(trace_id)
            if held and span.parent is None:
                self._release(self._traces.pop(trace_id))
            elif held and span.parent and span.parent.is_remote:
                # Another request of the same trace may still be under way here.
                live = (reference() for reference in self._live.valuerefs())
                if not any(other and other.get_span_context().trace_id == trace_id for other in live):
                    self._release(self._traces.pop(trace_id))
            elif held and held.is_whole:
                holders = (span.attributes, *(event.attributes for event in span.events))
                held.ended.append(span)
                self._grow(
                    held, sum(len(v) for holder in holders for v in (holder or {}).values() if isinstance(v, str))
                )

    def _grow(self, held: _Trace, chars: int) -> None:
        """Past the limit the largest run goes, so that one of them cannot push out all the others."""
        held.chars += chars + _CHARS_PER_RECORD
        self._chars += chars + _CHARS_PER_RECORD
        while self._chars > MAX_CHARS:
            self._release(max(self._traces.values(), key=lambda trace: trace.chars))

    def _release(self, held: _Trace) -> None:
        self._chars -= held.chars
        held.ended, held.logs, held.chars, held.is_whole = [], [], 0, False
