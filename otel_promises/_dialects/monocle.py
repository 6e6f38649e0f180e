"""Monocle: the span events `data.input` and `data.output`, with each message written as `{role: content}`."""

from collections.abc import Iterator, Sequence
from typing import Any

from otel_promises._dialects.flattened import get_first
from otel_promises._dialects.messages import read_arguments, read_messages, read_result, to_optional_text
from otel_promises._dialects.reading import Message, SpanReading, SpanRole
from otel_promises._model.span import LogRecord, Span
from otel_promises._text import loose_json

_ROLES = ("system", "developer", "user", "human", "assistant", "ai", "model", "tool", "tools", "function")


def read(span: Span, role: SpanRole, logs: Sequence[LogRecord]) -> SpanReading | None:
    if "span.type" not in span.attributes or span.name.startswith("claude_code."):
        return None
    events = {event.name: event.attributes for event in span.events}
    given, returned = events.get("data.input", {}).get("input"), events.get("data.output", {}).get("response")
    name = to_optional_text(span.attributes.get("entity.1.name"))
    reading = SpanReading(conversation_id=to_optional_text(span.attributes.get("scope.agentic.session")))
    if role == "tool":
        reading.tool, reading.result = name, read_result(returned)
        reading.arguments = read_arguments(given[0] if isinstance(given, list) and len(given) == 1 else given)
        return reading
    reading.agent = name if role == "agent" else None
    reading.inputs, reading.outputs = list(_read_entries(given, "user")), list(_read_entries(returned, "assistant"))
    reading.finish_reason = to_optional_text(events.get("metadata", {}).get("finish_reason"))
    return reading


def _read_entries(value: Any, default_role: str) -> Iterator[Message]:
    entries = loose_json.decode(value)
    for entry in entries if isinstance(entries, list) else [value] if value else []:
        item, role, content = loose_json.decode(entry), default_role, entry
        if isinstance(item, dict) and len(item) == 1 and next(iter(item)) in _ROLES:
            ((role, content),) = item.items()
        elif isinstance(item, dict) and item.keys() == {"call_id", "output"}:
            yield from read_messages({"type": "function_call_output", **item})
            continue
        if calls := list(_read_calls(content)):
            yield from read_messages({"role": "assistant", "tool_calls": calls})
        else:
            yield from read_messages({"role": role, "content": content})


def _read_calls(content: Any) -> Iterator[dict[str, Any]]:
    for part in map(loose_json.decode, content if isinstance(content, list) else [content]):
        if isinstance(part, dict) and "tool_arguments" in part:
            name, call_id = get_first(part, "tool_name", "tool_function"), get_first(part, "tool_id", "call_id")
            yield {"id": call_id, "name": name, "arguments": part["tool_arguments"]}
