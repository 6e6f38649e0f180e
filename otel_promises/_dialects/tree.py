"""The span tree of a run: each span with its role, its content and its parent. Duplicate spans are merged."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import takewhile
from typing import Any

from otel_promises._dialects import (
    adk,
    any_agent,
    claude_code,
    gemini_cli,
    genai,
    monocle,
    openinference,
    openllmetry,
    payloads,
    spring,
    vercel,
)
from otel_promises._dialects.reading import Message, SpanReading, SpanRole, TruncatedText
from otel_promises._dialects.repeats import ReadingCache
from otel_promises._dialects.roles import find_role
from otel_promises._model.span import Attributes, LogRecord, Record, Span
from otel_promises._text import loose_json

# Those before `genai` unwrap what its attributes hold raw. Those after it fill in what its attributes lack.
DIALECTS: tuple[Any, ...] = (
    *(openinference, vercel, adk, openllmetry, claude_code, gemini_cli, any_agent),
    genai,
    *(payloads, spring, monocle),
)

TEMPO_LIMIT_BYTES = 2048
# What pydantic-ai calls a nameless agent, and LangGraph the node of its prebuilt one.
_DEFAULT_AGENT = "agent"
_READING_FIELDS = [each.name for each in fields(SpanReading)]
_DELEGATE_ARGUMENTS = ("coworker", "subagent_type", "agent_type", "agent_name", "agent")


@dataclass(eq=False)
class Node:
    """One span in the tree. Its `role` is None if it is no part of the agent's work, or duplicates another span."""

    span: Span
    role: SpanRole | None
    logs: list[LogRecord]
    cache: ReadingCache = field(default_factory=ReadingCache)
    parent: "Node | None" = None
    # The nearest tool or agent above this span.
    scope: "Node | None" = None
    # The error of a second span that recorded the same call.
    twin_error: str | None = None
    # A tool with a model call or an agent below it.
    delegates: bool = False
    # The other spans that recorded this model call.
    twins: tuple["Node", ...] = ()

    @cached_property
    def reading(self) -> SpanReading:
        return self.cache.read_span(self.span, self.role, self.logs, self._read) if self.role else SpanReading()

    def _read(self, span: Span) -> SpanReading:
        reading = SpanReading()
        for dialect in DIALECTS:
            if other := dialect.read(span, self.role, self.logs):
                _fill(reading, other)
        return reading

    @property
    def error(self) -> str | None:
        """What the instrumentation says went wrong, if it says that anything did."""
        span = self.span
        kind = span.attributes.get("error.type") or span.attributes.get("rpc.jsonrpc.error_code")
        if span.attributes.get("langfuse.observation.level") == "ERROR":
            kind = kind or span.attributes.get("langfuse.observation.status_message") or "error"
        if span.status != "error" and not kind:
            return self.twin_error
        for event in span.events:
            if event.name == "exception" and (raised := event.attributes.get("exception.type")):
                return f"{raised}: {event.attributes.get('exception.message', '')}".partition("Traceback (most")[0]
        message = span.status_message.partition("Traceback (most")[0].strip()
        return ": ".join(str(part) for part in (kind, message) if part) or "error"

    @property
    def agent(self) -> str | None:
        """The nearest name. A sub-agent with none of its own is named by the call that started it."""
        tool = next((scope for scope in self.iter_scopes() if scope.delegates), None)
        inside = takewhile(lambda node: node is not tool, (self, *self.iter_scopes()))
        named = [node for node in inside if (node is self or node.role == "agent") and node.reading.agent]
        name = named[0].reading.agent if named else None
        if tool is None:
            return name
        # Some frameworks copy the caller's name onto every span below it.
        is_copied = name == tool.reading.agent and not any(node.role == "agent" for node in named)
        if name and name != _DEFAULT_AGENT and not is_copied:
            return name
        return name_delegate(tool.reading.tool or tool.span.name, tool.reading.arguments)

    def iter_scopes(self) -> Iterator["Node"]:
        """Yield the tools and agents above this span, nearest first."""
        node = self.scope
        while node:
            yield node
            node = node.scope


@dataclass(frozen=True)
class Tree:
    """A run's spans in order of start time. `orphans` are those whose parent did not arrive."""

    nodes: list[Node]
    orphans: list[Node]
    # The length at which long strings were cut, in words.
    length_limit: str | None

    def select(self, *roles: SpanRole) -> list[Node]:
        """Return the nodes that have one of these roles."""
        return [node for node in self.nodes if node.role in roles]


def build_tree(records: Sequence[Record], cache: ReadingCache | None = None) -> Tree:
    cache = cache or ReadingCache()
    spans = sorted((r for r in records if isinstance(r, Span)), key=lambda s: (s.start_ns, -s.end_ns, s.span_id))
    spans, length_limit = _mark_cuts(spans, cache)
    logs = defaultdict(list)
    for log in claude_code.move_logs(
        spans, sorted((r for r in records if isinstance(r, LogRecord)), key=_get_log_order)
    ):
        logs[log.trace_id, log.span_id].append(log)
    by_id = {
        (s.trace_id, s.span_id): Node(s, find_role(s.attributes), logs[s.trace_id, s.span_id], cache) for s in spans
    }

    children: dict[Node, list[Node]] = defaultdict(list)
    tops: list[Node] = []
    for node in by_id.values():
        parent = by_id.get((node.span.trace_id, node.span.parent_span_id or ""))
        (children[parent] if parent else tops).append(node)
    # Spans that are each other's parents are never reached from a top, and stay without one.
    waiting = list(tops)
    while waiting:
        parent = waiting.pop()
        for child in children[parent]:
            child.parent = parent
            waiting.append(child)
            _attach_to_parent(child, parent)
    nodes = list(by_id.values())
    _merge_concurrent_twins([node for node in nodes if node.role == "model"])
    return Tree(nodes, [node for node in tops if node.span.parent_span_id], length_limit)


def normalize_tool_name(name: str | None) -> str:
    """A span may spell a tool's name with spaces and capitals where the model's call has underscores."""
    return re.sub(r"[\W_]+", "", name or "").lower()


def name_delegate(tool: str, arguments: Any) -> str | None:
    """The sub-agent that a call starts: the one that its arguments name, else the tool."""
    named = (arguments.get(key) for key in _DELEGATE_ARGUMENTS) if isinstance(arguments, dict) else ()
    return next((name for name in named if name and isinstance(name, str)), tool or None)


def _get_log_order(log: LogRecord) -> tuple[int, int, str, str]:
    return log.time_ns or log.observed_ns, log.observed_ns, log.name, repr(log.body)


def _fill(reading: SpanReading, other: SpanReading) -> None:
    for name in _READING_FIELDS:
        mine, theirs = getattr(reading, name), getattr(other, name)
        # A tool's arguments can be a list too.
        empty_skeleton = isinstance(mine, list) and all(
            isinstance(m, Message) and not (m.text or m.calls) for m in mine
        )
        if mine is None or (theirs and (mine == {} or empty_skeleton)):
            setattr(reading, name, theirs)


def _attach_to_parent(node: Node, parent: Node) -> None:
    node.scope = parent if parent.role in ("tool", "agent") else parent.scope
    if node.role in ("model", "agent") and node.scope and node.scope.role == "tool":
        node.scope.delegates = True
    if node.role == "agent" and node.span.name == _DEFAULT_AGENT and parent.role in ("chain", "agent"):
        graph = parent.reading.agent or parent.span.name
        node.reading.agent = node.reading.agent if graph == "LangGraph" else graph
    outer = parent if node.role == "model" else node.scope
    if outer is None or node.role != outer.role or node.role not in ("model", "tool"):
        return
    # A call inside a call of the same kind is a second instrumentor, the server's side, or the tool's own work.
    same_tool = node.role == "tool" and normalize_tool_name(outer.reading.tool).endswith(
        normalize_tool_name(node.reading.tool)
    )
    if node.role == "model" or same_tool:
        _fill(outer.reading, node.reading)
        outer.twins += (node,)
        outer.twin_error = outer.twin_error or (node.error if same_tool else None)
        node.role = None
    elif outer.reading.result is not None:
        node.role = None


def _merge_concurrent_twins(models: list[Node]) -> None:
    """Merge the spans of two instrumentors that recorded one call: the same reply, at the same time."""
    running: list[Node] = []
    for node in models:
        running = [other for other in running if other.span.end_ns > node.span.start_ns]
        twin = next((other for other in running if _is_same_call(other, node)), None)
        if twin:
            _fill(twin.reading, node.reading)
            twin.twins += (node, *node.twins)
            node.role = None
        else:
            running.append(node)


def _is_same_call(one: Node, other: Node) -> bool:
    if one.reading.response_id and one.reading.response_id == other.reading.response_id:
        return True
    if one.span.origin.scope_name == other.span.origin.scope_name:
        return False
    said, repeated = ([(m.text or "", m.calls) for m in node.reading.outputs] for node in (one, other))
    return bool(said) and said == repeated


def _mark_cuts(spans: list[Span], cache: ReadingCache) -> tuple[list[Span], str | None]:
    """Mark the strings that a length limit cut. It leaves no marker, but they are as long as the trace's longest."""
    lengths = [cache.measure_longest_string(span) for span in spans]
    longest = max(lengths, default=0)
    if longest < 64:
        return spans, None
    candidates = [
        s for s, length in zip(spans, lengths, strict=True) if length == longest or longest <= TEMPO_LIMIT_BYTES
    ]
    holders = [each for span in candidates for each in (span.attributes, *(event.attributes for event in span.events))]
    strings = [value for attributes in holders for value in attributes.values() if type(value) is str]
    limit = f"{TEMPO_LIMIT_BYTES:,} bytes"
    # A cut inside a character comes back as U+FFFD for each stray byte.
    cut = {s for s in strings if longest <= TEMPO_LIMIT_BYTES and len(s) > 500 and _is_tempo_sized(s)}
    if not cut:
        limit, cut = f"{longest:,} characters", {s for s in strings if len(s) == longest}
        broken = any(map(loose_json.is_cut_short, cut))
        if not broken and not (longest % 500 == 0 or longest % 256 == 0 or longest == 1028):
            return spans, None

    def mark(attributes: Attributes) -> Attributes:
        return {key: TruncatedText(v) if type(v) is str and v in cut else v for key, v in attributes.items()}

    shortest = min(map(len, cut))
    return [
        replace(
            span,
            attributes=mark(span.attributes),
            events=tuple(replace(event, attributes=mark(event.attributes)) for event in span.events),
        )
        if length >= shortest
        else span
        for span, length in zip(spans, lengths, strict=True)
    ], limit


def _is_tempo_sized(text: str) -> bool:
    intact = text.rstrip("\ufffd")
    short_by = TEMPO_LIMIT_BYTES - len(intact.encode())
    return short_by == 0 if intact == text else 0 < short_by < 4
