"""Which traces make one run. A loop with no root span leaves one trace a call, and only their history ties them."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from otel_promises._dialects.reading import Message
from otel_promises._dialects.roles import role_of
from otel_promises._dialects.tree import plant
from otel_promises._model.span import Record, Span, group_by_trace

# Gemini CLI gives each batch of tool calls a trace of its own, under a span of this name.
_TOOL_BATCH = "schedule_tool_calls"


@dataclass(frozen=True, slots=True)
class Ties:
    """Keys by which a fragment can be continued, and the keys of the fragment that it continues."""

    gives: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()


def is_fragment(records: Iterable[Record]) -> bool:
    roots = (record for record in records if isinstance(record, Span) and record.parent_span_id is None)
    return any(role_of(root.attributes) in ("model", "tool") or root.name == _TOOL_BATCH for root in roots)


def ties_of(records: Sequence[Record]) -> Ties:
    if not is_fragment(records):
        return Ties()
    nodes = plant(records).playing("model", "tool")
    root = next((node for node in nodes if node.span.parent_span_id is None), None)
    if root is None or root.role == "tool":
        return Ties(takes=tuple(f"call:{node.reading.call_id}" for node in nodes if node.reading.call_id))
    reading = root.reading
    task = next((message.text for message in reading.inputs if message.role == "user"), None)
    gives = [_key(task, message) for message in reading.outputs if message.role == "assistant"]
    gives += [f"call:{call.id}" for message in reading.outputs for call in message.calls if call.id]
    gives += [f"response:{reading.response_id}"] if reading.response_id else []
    takes = []
    # A prompt that ends with the user's words opens a new turn, and each turn is a run.
    if reading.inputs and reading.inputs[-1].role == "tool":
        replies = [message for message in reversed(reading.inputs) if message.role == "assistant"]
        takes = [_key(task, message) for message in replies]
        # LiteLLM records a reply's calls without their ids, and the next prompt has them.
        takes += [_key(task, replace(m, calls=tuple(replace(c, id=None) for c in m.calls))) for m in replies[:1]]
        takes += [f"call:{reading.inputs[-1].call_id}"] if reading.inputs[-1].call_id and not replies else []
        takes += [f"response:{reading.continues}"] if reading.continues else []
    return Ties(tuple(gives), tuple(takes))


def group(records: Iterable[Record]) -> list[list[Record]]:
    """The records of each run, in the order in which their traces first came."""
    traces = group_by_trace(records)
    fragments = sorted((started(members), trace_id) for trace_id, members in traces.items() if is_fragment(members))
    firsts = first_of((trace_id, ties_of(traces[trace_id])) for _, trace_id in fragments)
    runs: dict[str, list[Record]] = defaultdict(list)
    for trace_id, members in traces.items():
        runs[firsts.get(trace_id, trace_id)] += members
    return list(runs.values())


def first_of(fragments: Iterable[tuple[str, Ties]]) -> dict[str, str]:
    """For each fragment, given in the order in which they started, the first trace of its run."""
    giver: dict[str, str] = {}
    firsts = {}
    for trace_id, ties in fragments:
        firsts[trace_id] = next((giver[key] for key in ties.takes if key in giver), trace_id)
        giver.update(dict.fromkeys(ties.gives, firsts[trace_id]))
    return firsts


def started(records: Iterable[Record]) -> int:
    return min((record.start_ns for record in records if isinstance(record, Span)), default=0)


def _key(task: str | None, reply: Message) -> str:
    said = [(call.id or call.arguments, call.tool) for call in reply.calls] or (reply.text or "").strip()
    return hashlib.blake2b(repr((task, said)).encode(), digest_size=12).hexdigest()
