"""Groups traces into runs. An agent loop with no root span leaves one trace, or fragment, for each call."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from otel_promises._dialects.reading import Message
from otel_promises._dialects.roles import find_role
from otel_promises._dialects.tree import build_tree
from otel_promises._model.span import Record, Span
from otel_promises._queries import group_by_trace

# Gemini CLI gives each batch of tool calls a trace of its own, under a span of this name.
_TOOL_BATCH = "schedule_tool_calls"


@dataclass(frozen=True, slots=True)
class JoinKeys:
    """What links fragments: a later one `takes` a key that an earlier one `gives`."""

    gives: tuple[str, ...] = ()
    takes: tuple[str, ...] = ()


def is_fragment(records: Iterable[Record]) -> bool:
    """Whether the trace's root is a single model or tool call, so that it may be only part of a run."""
    roots = (record for record in records if isinstance(record, Span) and record.parent_span_id is None)
    return any(find_role(root.attributes) in ("model", "tool") or root.name == _TOOL_BATCH for root in roots)


def find_join_keys(records: Sequence[Record]) -> JoinKeys:
    if not is_fragment(records):
        return JoinKeys()
    nodes = build_tree(records).select("model", "tool")
    root = next((node for node in nodes if node.span.parent_span_id is None), None)
    if root is None or root.role == "tool":
        return JoinKeys(takes=tuple(f"call:{node.reading.call_id}" for node in nodes if node.reading.call_id))
    reading = root.reading
    task = next((message.text for message in reading.inputs if message.role == "user"), None)
    gives = [_hash_reply(task, message) for message in reading.outputs if message.role == "assistant"]
    gives += [f"call:{call.id}" for message in reading.outputs for call in message.calls if call.id]
    gives += [f"response:{reading.response_id}"] if reading.response_id else []
    takes = []
    # A prompt that ends with the user's words opens a new turn, and each turn is a run.
    if reading.inputs and reading.inputs[-1].role == "tool":
        replies = [message for message in reversed(reading.inputs) if message.role == "assistant"]
        takes = [_hash_reply(task, message) for message in replies]
        # LiteLLM records a reply's calls without their ids, and the next prompt has them.
        takes += [_hash_reply(task, replace(m, calls=tuple(replace(c, id=None) for c in m.calls))) for m in replies[:1]]
        takes += [f"call:{reading.inputs[-1].call_id}"] if reading.inputs[-1].call_id and not replies else []
        takes += [f"response:{reading.continues}"] if reading.continues else []
    return JoinKeys(tuple(gives), tuple(takes))


def group(records: Iterable[Record]) -> list[list[Record]]:
    """The records of each run, in the order in which their traces first came."""
    traces = group_by_trace(records)
    fragments = sorted(
        (get_start_ns(members), trace_id) for trace_id, members in traces.items() if is_fragment(members)
    )
    firsts = find_first_traces((trace_id, find_join_keys(traces[trace_id])) for _, trace_id in fragments)
    runs: dict[str, list[Record]] = defaultdict(list)
    for trace_id, members in traces.items():
        runs[firsts.get(trace_id, trace_id)] += members
    return list(runs.values())


def find_first_traces(fragments: Iterable[tuple[str, JoinKeys]]) -> dict[str, str]:
    """For each fragment, given in the order in which they started, the first trace of its run."""
    giver: dict[str, str] = {}
    firsts = {}
    for trace_id, ties in fragments:
        firsts[trace_id] = next((giver[key] for key in ties.takes if key in giver), trace_id)
        giver.update(dict.fromkeys(ties.gives, firsts[trace_id]))
    return firsts


def get_start_ns(records: Iterable[Record]) -> int:
    return min((record.start_ns for record in records if isinstance(record, Span)), default=0)


def _hash_reply(task: str | None, reply: Message) -> str:
    said = [(call.id or call.arguments, call.tool) for call in reply.calls] or (reply.text or "").strip()
    return hashlib.blake2b(repr((task, said)).encode(), digest_size=12).hexdigest()
