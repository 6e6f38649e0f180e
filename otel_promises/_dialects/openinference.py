"""OpenInference: flattened messages, and `input.value` and `output.value` on every kind of span."""

from collections.abc import Sequence
from typing import Any

from otel_promises._dialects.flattened import get_first, read_indexed
from otel_promises._dialects.messages import (
    parse_structure,
    read_arguments,
    read_conversation,
    read_definitions,
    read_messages,
    read_result,
    to_optional_text,
)
from otel_promises._dialects.reading import Message, SpanReading, SpanRole
from otel_promises._model.span import Attributes, LogRecord, Span

_METADATA = ("lc_agent_name", "lc_tool_call_id")


def read(span: Span, role: SpanRole, logs: Sequence[LogRecord]) -> SpanReading | None:
    values = span.attributes
    if "openinference.span.kind" not in values:
        return None
    # Phoenix's API gives each field of the metadata as an attribute of its own.
    metadata = _parse_object(values.get("metadata")) or {key: values.get(f"metadata.{key}") for key in _METADATA}
    reading = SpanReading(
        agent=to_optional_text(get_first(values, "agent.name", "graph.node.id") or metadata.get("lc_agent_name")),
        conversation_id=to_optional_text(values.get("session.id")),
    )
    if role == "model":
        _read_model(reading, span)
    elif role == "tool":
        _read_tool(reading, span)
        reading.call_id = to_optional_text(
            get_first(values, "tool.id", "tool_call.id") or metadata.get("lc_tool_call_id")
        )
    else:
        if role == "agent":
            reading.agent = reading.agent or span.name.removesuffix(".run")
        reading.inputs = _read_input_or_output(values.get("input.value"), "task", "user")
        reading.outputs = _read_input_or_output(values.get("output.value"), "raw", "assistant")
    return reading


def _parse_object(value: Any) -> dict[str, Any]:
    inner = parse_structure(value)[0]
    return inner if isinstance(inner, dict) else {}


def _read_input_or_output(value: Any, key: str, role: str) -> list[Message]:
    """What went into or came out of an agent: plain text, an object with that text under `key`, or messages."""
    inner = parse_structure(value)[0]
    text = inner.get(key) if isinstance(inner, dict) else value if isinstance(inner, str) else None
    return read_messages({"role": role, "content": text}) if text else read_conversation(value, role)


def _read_flattened(values: Attributes, prefix: str, role: str | None) -> list[Message]:
    """Without a default `role`, a message that has lost its own is left out."""
    messages = []
    for item in read_indexed(values, prefix):
        if not role and "message.role" not in item:
            continue
        parts = [
            {"type": part.get("message_content.type"), "text": part.get("message_content.text")}
            for part in read_indexed(item, "message.contents")
            if part.get("message_content.type") != "tool_use"
        ]
        calls = [
            {key: call.get(f"tool_call.function.{key}") for key in ("name", "arguments")}
            | {"id": call.get("tool_call.id")}
            for call in read_indexed(item, "message.tool_calls")
        ]
        message = {
            "role": item.get("message.role", role),
            "name": item.get("message.name"),
            "content": item.get("message.content", parts or None),
            "tool_calls": calls,
        }
        if "message.tool_call_id" in item:
            message.update(role="tool", tool_call_id=item["message.tool_call_id"])
        messages += read_messages(message)
    return messages


def _read_model(reading: SpanReading, span: Span) -> None:
    values = span.attributes
    reading.inputs = _read_flattened(values, "llm.input_messages", None if span.dropped_attributes else "user")
    reading.outputs = _read_flattened(values, "llm.output_messages", "assistant")
    # The attribute limit takes flattened messages one by one. The whole request, where it is left, has them all.
    if not reading.inputs or span.dropped_attributes:
        whole = read_conversation(values.get("input.value"), "user")
        if len(whole) >= len(reading.inputs) or (whole and not whole[-1].cut):
            system = [m for m in reading.inputs if m.role == "system" and whole and whole[0].role != "system"]
            reading.inputs = system + whole
    reading.inputs = reading.inputs or read_messages(get_first(values, "llm.prompts", "llm.prompts.0.prompt.text"))
    if not reading.outputs or span.dropped_attributes:
        reading.outputs = _read_input_or_output(values.get("output.value"), "text", "assistant") or reading.outputs
    reading.definitions = read_definitions([tool.get("tool.json_schema") for tool in read_indexed(values, "llm.tools")])
    reading.definitions = reading.definitions or read_definitions(
        _parse_object(values.get("llm.invocation_parameters"))
    )
    reading.finish_reason = to_optional_text(values.get("llm.finish_reason"))
    parameters = _parse_object(values.get("llm.invocation_parameters"))
    continues = get_first(parameters, "previous_response_id", "conversation")
    reading.continues = to_optional_text(continues.get("id") if isinstance(continues, dict) else continues)
    reading.response_id = to_optional_text(_parse_object(values.get("output.value")).get("id"))


def _read_tool(reading: SpanReading, span: Span) -> None:
    values = span.attributes
    reading.tool = to_optional_text(values.get("tool.name"))
    if reading.tool and (description := values.get("tool.description")):
        reading.definitions = {reading.tool: str(description)}
    arguments = read_arguments(values.get("input.value"))
    if isinstance(arguments, dict) and arguments.keys() >= {"args", "kwargs"}:
        names = list(_parse_object(values.get("tool.parameters")))
        positional = arguments["args"] if isinstance(arguments["args"], list) else []
        named = {names[n] if n < len(names) else f"argument_{n}": value for n, value in enumerate(positional)}
        arguments = named | _parse_object(arguments["kwargs"])
    reading.arguments = arguments
    documents = [
        {key.removeprefix("document."): value for key, value in document.items() if key != "document.score"}
        for document in read_indexed(values, "retrieval.documents")
    ]
    reading.result = read_result(documents or values.get("output.value"))
    if values["openinference.span.kind"] == "RETRIEVER":
        reading.tool = reading.tool or span.name
