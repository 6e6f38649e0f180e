"""OpenLLMetry: the older `gen_ai.prompt.N` messages, and the `traceloop.*` envelopes around tools and workflows."""

from collections.abc import Sequence

from otel_promises._dialects.flattened import get_first, read_indexed
from otel_promises._dialects.messages import (
    read_arguments,
    read_conversation,
    read_definitions,
    read_messages,
    read_result,
    to_optional_text,
)
from otel_promises._dialects.reading import Message, SpanReading, SpanRole
from otel_promises._model.run import Call
from otel_promises._model.span import Attributes, LogRecord, Span

_PROPERTY = "traceloop.association.properties."


def read(span: Span, role: SpanRole, logs: Sequence[LogRecord]) -> SpanReading:
    values = span.attributes
    reading = SpanReading(
        agent=to_optional_text(values.get(f"{_PROPERTY}lc_agent_name")),
        conversation_id=to_optional_text(get_first(values, f"{_PROPERTY}thread_id", f"{_PROPERTY}session_id")),
    )
    given, returned = values.get("traceloop.entity.input"), values.get("traceloop.entity.output")
    if role == "model":
        reading.inputs = _read_flattened(values, "gen_ai.prompt", None if span.dropped_attributes else "user")
        reading.outputs = _read_function_calls(values) or _read_flattened(values, "gen_ai.completion", "assistant")[:1]
        reading.definitions = read_definitions(read_indexed(values, "llm.request.functions"))
        reading.finish_reason = to_optional_text(values.get("gen_ai.completion.0.finish_reason"))
    elif role == "tool":
        reading.tool = to_optional_text(values.get("traceloop.entity.name"))
        reading.call_id = to_optional_text(values.get(f"{_PROPERTY}lc_tool_call_id"))
        reading.arguments = envelope = read_arguments(given)
        if isinstance(envelope, dict) and "input_str" in envelope:
            reading.arguments = envelope.get("inputs") or read_arguments(envelope["input_str"])
        elif isinstance(envelope, dict) and envelope.keys() == {"args", "kwargs"}:
            reading.arguments = envelope["kwargs"] or envelope["args"]
        reading.result = read_result(returned)
    else:
        reading.inputs = read_conversation(given, "user")
        reading.outputs = read_conversation(returned, "assistant")
    return reading


def _read_function_calls(values: Attributes) -> list[Message]:
    """LiteLLM writes each call of a reply as a completion of its own, and leaves them out of the reply."""
    completions = read_indexed(values, "gen_ai.completion")
    calls = tuple(
        Call(str(item["function_call.name"]), read_arguments(item.get("function_call.arguments")))
        for item in completions
        if item.get("function_call.name")
    )
    replies = read_messages(values.get("gen_ai.output.messages"), "assistant") if calls else []
    if not calls or any(reply.calls for reply in replies):
        return []
    return [
        Message("assistant", replies[0].text if replies else to_optional_text(completions[0].get("content")), calls)
    ]


def _read_flattened(values: Attributes, prefix: str, role: str | None) -> list[Message]:
    """Without a default `role`, a message that has lost its own is left out."""
    return [
        message
        for item in read_indexed(values, prefix)
        if role or "role" in item
        for message in read_messages({"role": role, **item, "tool_calls": read_indexed(item, "tool_calls")})
    ]
