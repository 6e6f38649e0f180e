"""The run that is open around the caller, as far as it has come."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from opentelemetry import trace
from opentelemetry.sdk.trace import Span as LiveSpan

from otel_promises._instrument import own_span
from otel_promises._instrument.emitting import emitter
from otel_promises._instrument.journal import JournalReader
from otel_promises._instrument.open_runs import NOT_SAMPLED
from otel_promises._model.span import Record, Span
from otel_promises._service import IncrementalAnalysis
from otel_promises._text.text_pool import TextPool


@dataclass(frozen=True)
class LiveRun:
    """The records of the open run so far, and the guard's state for it."""

    # The agent's span. It is the root of `records`.
    scope: Span
    records: list[Record]
    progress: IncrementalAnalysis
    # By the agent's span id and what was checked, the corrections since the last check that passed.
    rejections: dict[tuple[str, str], int]
    settled: set[str]


class _State:
    """What the earlier checks of a trace have read."""

    def __init__(self) -> None:
        self.reader = JournalReader()
        self.pool = TextPool()
        self.records: list[Record] = []
        self.progress: defaultdict[str, IncrementalAnalysis] = defaultdict(IncrementalAnalysis)

    @property
    def size(self) -> int:
        return self.pool.size + sum(each.size for each in self.progress.values())


@contextmanager
def open_live_run() -> Iterator[LiveRun]:
    """Yield the run that is open around the caller. Raise `LookupError`, with the reason, if there is none."""
    current, open_runs = own_span.find_recorded_span(), emitter.open_runs
    if open_runs is None or not isinstance(current, LiveSpan):
        context = trace.get_current_span().get_span_context()
        if open_runs and context.is_valid and not context.trace_flags.sampled:
            raise LookupError(NOT_SAMPLED)
        raise LookupError(
            "no recorded run is open here; call instrument() and verify inside the run, or pass messages="
        )
    held, scope, still_open = open_runs.find(current)
    state: _State = open_runs.take_state(held) or _State()
    state.records += map(state.pool.share_record, state.reader.read(*open_runs.get_blocks(held, state.reader.block)))
    now = time.time_ns()
    scope = replace(scope, parent_span_id=None, end_ns=now)
    records = _select_descendants(scope, [*state.records, *(_close_span(span, now) for span in still_open)])
    yield LiveRun(scope, records, state.progress[scope.span_id], held.rejections, held.settled)
    open_runs.keep_state(held, state, state.size)


def _select_descendants(scope: Span, records: list[Record]) -> list[Record]:
    """Return `scope`, the spans below it, and all log records, which count only through their spans."""
    children: dict[str | None, dict[str, Span]] = defaultdict(dict)
    for record in records:
        if isinstance(record, Span):  # one that has just ended may be here twice
            children[record.parent_span_id].setdefault(record.span_id, record)
    inside = [scope]
    for member in inside:
        inside += children.pop(member.span_id, {}).values()
    return [*inside, *(record for record in records if not isinstance(record, Span))]


def _close_span(span: Span, now: int) -> Span:
    """Return an open span as if it ended now. Only an agent's attributes are of use yet."""
    is_agent = span.attributes.get("gen_ai.operation.name") == "invoke_agent"
    return replace(span, end_ns=now, attributes=span.attributes if is_agent else {})
