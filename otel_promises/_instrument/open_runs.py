"""The spans of runs that are still going on, kept in memory for `verify`."""

import threading
import weakref
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from otel_promises._dialects.roles import find_role
from otel_promises._instrument import forks, sdk_records
from otel_promises._instrument.drops import DropCounter
from otel_promises._instrument.journal import Journal
from otel_promises._model import span as model
from otel_promises._model.span import OWN_SCOPE, LogRecord, Record
from otel_promises._text.text_pool import count_chars

MAX_TRACES = 4096
MAX_BYTES = 176 * 2**20
# States are kept only while the buffer holds less than this, since working one out takes memory of its own.
_STATES_BELOW_BYTES = 112 * 2**20
MAX_TRACE_BYTES = 32 * 2**20
_MAX_AGENT_NAMES = 1024

NOT_HELD = "this run is not wholly in memory: it began before instrument(), or outgrew the buffer"
NOT_SAMPLED = (
    "sampling left this run unrecorded; pass messages=, or use record() with @tool on every tool, "
    "which are checked whether sampled or not"
)
_PRIVATE = Resource({})


@dataclass(eq=False)
class OpenTrace:
    """One trace's ended spans and log records, and the guard's state for it."""

    # None once it was evicted: part of a run cannot show that a value has no source.
    journal: Journal | None = field(default_factory=Journal)
    has_own_tools: bool = False
    has_framework_tools: bool = False
    # By the agent's span id and what was checked, the corrections since the last check that passed.
    rejections: dict[tuple[str, str], int] = field(default_factory=dict)
    # The guard's objections that it need not raise again.
    settled: set[str] = field(default_factory=set)


class OpenRuns(SpanProcessor):
    """A span processor that buffers each trace until its root ends, within a memory limit."""

    def __init__(self, drops: DropCounter) -> None:
        self._drops = drops
        self._live: weakref.WeakValueDictionary[int, Span] = weakref.WeakValueDictionary()
        # The content of our own spans as it was, before it was scrubbed or withheld.
        self._originals: weakref.WeakKeyDictionary[Span, dict[str, Any]] = weakref.WeakKeyDictionary()
        self._traces: OrderedDict[int, OpenTrace] = OrderedDict()
        # What the guard has worked out about a trace, and its size, the latest used last.
        self._states: OrderedDict[OpenTrace, tuple[Any, int]] = OrderedDict()
        self._bytes = 0
        # By the name given to `record`, whether a framework's tools ran in its sampled runs.
        self._uses_framework_tools: dict[str, bool] = {}
        # Told of every span that ends, and of every agent's log record.
        self.listeners: list[Callable[[Record], None]] = []
        self.reset()
        forks.reset_in_children(self)

    def reset(self) -> None:
        self._lock = threading.RLock()

    @cached_property
    def private_tracer(self) -> trace.Tracer:
        """A tracer whose spans go only to this buffer. They replace our own spans where those were not sampled."""
        provider = TracerProvider(ALWAYS_ON, _PRIVATE, shutdown_on_exit=False)
        provider.add_span_processor(self)
        return provider.get_tracer(OWN_SCOPE)

    def get_originals(self, span: trace.Span) -> dict[str, Any] | None:
        """Attributes put here replace the span's own, for `verify` alone."""
        if isinstance(span, Span) and span.get_span_context().trace_id in self._traces:
            return self._originals.setdefault(span, {})
        return None

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        context = span.get_span_context()
        self._live[context.span_id] = span
        if span.parent is None or span.parent.is_remote:
            with self._lock:
                self._traces.setdefault(context.trace_id, OpenTrace())
                if len(self._traces) > MAX_TRACES:
                    self._release(self._traces.popitem(last=False)[1])

    def on_end(self, span: ReadableSpan) -> None:
        try:
            for listener in self.listeners if span.resource is not _PRIVATE else ():
                listener(sdk_records.convert_span(span))
            if context := span.get_span_context():
                live = self._live.pop(context.span_id, None)
                self._keep(context.trace_id, span, self._originals.pop(live, None) if live else None)
        except Exception as error:
            self._drops.add("tagging_failed", error=error)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        """On SDK 1.38 the default gives None, at which the provider stops flushing the processors after this one."""
        return True

    def on_log(self, record: LogRecord) -> None:
        for listener in self.listeners:
            listener(record)
        with self._lock:
            if held := self._traces.get(int(record.trace_id, 16)):
                self._append(held, lambda: record, count_chars((record.body, record.attributes)))

    def find(self, current: Span) -> tuple[OpenTrace, model.Span, list[model.Span]]:
        """The trace, the nearest agent's span at or above `current`, and the trace's other open spans.

        Going by the agent and not by the trace keeps two runs of one request apart.
        """
        above = [current]
        while (parent := above[-1].parent) and (span := self._live.get(parent.span_id)) and span not in above:
            above.append(span)
        scope = next((span for span in above if find_role(span.attributes or {}) == "agent"), above[-1])
        trace_id = scope.get_span_context().trace_id
        if (held := self._traces.get(trace_id)) is None:
            raise LookupError(NOT_HELD)
        if scope.resource is _PRIVATE and self._uses_framework_tools.get(
            _get_agent_name(scope), not held.has_own_tools
        ):
            raise LookupError(NOT_SAMPLED)
        others = [span for span in self._list_live_spans(trace_id) if span is not scope]
        return held, self._convert_open_span(scope), list(map(self._convert_open_span, others))

    def get_blocks(self, held: OpenTrace, first: int) -> tuple[list[bytes], bytes]:
        with self._lock:
            if journal := held.journal:
                before = journal.size
                blocks = journal.get_blocks(first)
                self._bytes += journal.size - before
                return blocks
        raise LookupError(NOT_HELD)

    def take_state(self, held: OpenTrace) -> Any:
        """What `keep_state` was given, if it is still here. Taking it out keeps two threads from sharing it."""
        with self._lock:
            state, size = self._states.pop(held, (None, 0))
            self._bytes -= size
        return state

    def keep_state(self, held: OpenTrace, state: Any, size: int) -> None:
        with self._lock:
            self.take_state(held)
            if held.journal:
                self._states[held] = state, size
                self._bytes += size
                self._make_room()

    def _convert_open_span(self, span: Span) -> model.Span:
        return _convert_span(span, self._originals.get(span))

    def _list_live_spans(self, trace_id: int) -> list[Span]:
        live = (reference() for reference in self._live.valuerefs())
        return [span for span in live if span and span.get_span_context().trace_id == trace_id]

    def _keep(self, trace_id: int, span: ReadableSpan, originals: dict[str, Any] | None) -> None:
        with self._lock:
            if (held := self._traces.get(trace_id)) is None:
                return
            attributes = sdk_records.copy_attributes(span)
            self._note_tools(held, span, find_role(attributes), is_own=originals is not None)
            # Another request of the same trace may still be under way here.
            if span.parent is None or (span.parent.is_remote and not self._list_live_spans(trace_id)):
                self._release(self._traces.pop(trace_id))
            else:
                chars = count_chars((attributes, originals, *(event.attributes for event in span.events)))
                self._append(held, partial(_convert_span, span, originals), chars)

    def _note_tools(self, held: OpenTrace, span: ReadableSpan, role: str | None, *, is_own: bool) -> None:
        if role == "tool":
            held.has_own_tools |= is_own
            held.has_framework_tools |= not is_own
        elif role == "agent" and is_own and span.resource is not _PRIVATE:
            known, name = self._uses_framework_tools, _get_agent_name(span)
            if name in known or len(known) < _MAX_AGENT_NAMES:
                known[name] = held.has_framework_tools or known.get(name, False)

    def _append(self, held: OpenTrace, make: Callable[[], Record], chars: int) -> None:
        if (journal := held.journal) is None:
            return
        before, is_whole = journal.size, False
        try:
            journal.append(make, chars)
            is_whole = True
        finally:
            self._bytes += journal.size - before
            if not is_whole or journal.size > MAX_TRACE_BYTES:
                self._release(held)
        self._make_room()

    def _make_room(self) -> None:
        """Evict the guard's states first, since they can be computed again, and then the largest traces."""
        while self._bytes > min(_STATES_BELOW_BYTES, MAX_BYTES) and self._states:
            self.take_state(next(iter(self._states)))
        while self._bytes > MAX_BYTES and (held := [each for each in self._traces.values() if each.journal]):
            self._release(max(held, key=lambda each: each.journal.size if each.journal else 0))

    def _release(self, held: OpenTrace) -> None:
        self.take_state(held)
        self._bytes -= held.journal.size if held.journal else 0
        held.journal = None


def _convert_span(span: ReadableSpan, originals: dict[str, Any] | None) -> model.Span:
    record = sdk_records.convert_span(span)
    return replace(record, attributes={**record.attributes, **originals}) if originals else record


def _get_agent_name(span: ReadableSpan) -> str:
    return str((span.attributes or {}).get("gen_ai.agent.name"))
