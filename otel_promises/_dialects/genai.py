"""OpenTelemetry's GenAI and MCP conventions, with content in attributes, span events or log records."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from otel_promises._dialects.flattened import get_first
from otel_promises._dialects.messages import (
    parse_structure,
    read_arguments,
    read_definitions,
    read_messages,
    read_result,
    read_system,
    to_optional_text,
)
from otel_promises._dialects.reading import Message, SpanReading, SpanRole, TruncatedText
from otel_promises._model.span import Attributes, LogRecord, Span
from otel_promises._text import loose_json

_DETAILS_EVENT = "gen_ai.client.inference.operation.details"
_OPENAI_CONVERSATION = re.compile(r"conv_[0-9a-f]{32,}")
_ROLE_OF_EVENT = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}


def read(span: Span, role: SpanRole, logs: Sequence[LogRecord]) -> SpanReading:
    events = [(event.name, dict(event.attributes)) for event in span.events]
    events += [event for log in logs for event in _to_events(log)]
    values = {key: value for name, fields in events if name == _DETAILS_EVENT for key, value in fields.items()}
    values.update(span.attributes)
    reading = SpanReading(
        agent=to_optional_text(values.get("gen_ai.agent.name")),
        conversation_id=to_optional_text(get_first(values, "gen_ai.conversation.id", "session.id")),
    )
    if role == "tool":
        _read_tool(reading, values, dict(events))
        return reading

    inputs = read_messages(values.get("gen_ai.input.messages")) or [
        message
        for name, fields in events
        if name in _ROLE_OF_EVENT
        for message in _read_event_messages(fields, _ROLE_OF_EVENT[name])
    ]
    has_system = any(message.role == "system" for message in inputs)
    reading.inputs = ([] if has_system else read_system(values.get("gen_ai.system_instructions"))) + inputs
    choices = [fields for name, fields in events if name == "gen_ai.choice"]
    reading.outputs = (
        read_messages(values.get("gen_ai.output.messages"), "assistant")
        or _read_first_choice(choices)
        or read_messages(to_optional_text(values.get("final_result")), "assistant")
    )
    reading.definitions = read_definitions(values.get("gen_ai.tool.definitions"))
    reasons = loose_json.decode(values.get("gen_ai.response.finish_reasons"))
    reading.finish_reason = to_optional_text(reasons[0] if isinstance(reasons, list) and reasons else reasons or None)
    reading.response_id = to_optional_text(values.get("gen_ai.response.id"))
    reading.continues = to_optional_text(
        get_first(values, "gen_ai.request.previous_response.id", "gen_ai.request.previous_response_id")
        or (None if any(m.role == "assistant" for m in reading.inputs) else find_provider_conversation(values))
    )
    return reading


def find_provider_conversation(values: Attributes) -> str | None:
    """The conversation's id, if the provider keeps its turns. Frameworks put their own session ids there too."""
    conversation = to_optional_text(values.get("gen_ai.conversation.id")) or ""
    is_kept = values.get("openai.api.type") == "responses" or conversation.startswith("resp_")
    return conversation or None if is_kept or _OPENAI_CONVERSATION.fullmatch(conversation) else None


def _to_events(log: LogRecord) -> Iterator[tuple[str, dict[str, Any]]]:
    body = loose_json.decode(log.body)
    name = log.name or str(log.attributes.get("event.name", ""))
    yield name, {**log.attributes, **(body if isinstance(body, dict) else {"content": body})}
    # AWS's distribution moves all the events of a span into one log record.
    for side in ("input", "output") if isinstance(body, dict) else ():
        messages = body[side].get("messages") if isinstance(body.get(side), dict) else None
        for message in messages if isinstance(messages, list) else ():
            if isinstance(message, dict):
                content = message.get("content")
                name = "gen_ai.choice" if side == "output" else f"gen_ai.{message.get('role')}.message"
                yield name, content if isinstance(content, dict) else {"content": content, "message": content}


def _parse_content(value: Any) -> Any:
    """An event attribute holds a list of content blocks as JSON text. Other JSON is the message's own words."""
    blocks, cut = parse_structure(value)
    if isinstance(blocks, dict) and "parts" in blocks:
        return blocks["parts"]
    block_keys = {"text", "toolUse", "toolResult", "type", "image", "document", "reasoningContent"}
    if isinstance(blocks, list) and blocks and all(isinstance(b, dict) and b.keys() & block_keys for b in blocks):
        return [*blocks, {"text": TruncatedText("")}] if cut else blocks
    return value


def _read_event_messages(fields: dict[str, Any], role: str) -> list[Message]:
    message = {"role": role, "content": _parse_content(fields.get("content")), "tool_call_id": fields.get("id")}
    return read_messages({**message, "tool_calls": loose_json.decode(fields.get("tool_calls"))})


def _read_first_choice(choices: list[dict[str, Any]]) -> list[Message]:
    """Read the first choice. A streamed reply may arrive as several events with the same index."""
    messages = []
    for fields in choices:
        if str(fields.get("index") or 0) == "0":
            message = loose_json.decode(fields.get("message", fields))
            is_whole = isinstance(message, dict) and message.keys() & {"content", "tool_calls", "role"}
            messages += _read_event_messages(message if is_whole else {"content": fields.get("message")}, "assistant")
    if len(messages) > 1 and not any(message.calls for message in messages):
        return [Message("assistant", "".join(message.text or "" for message in messages))]
    return messages


def _read_tool(reading: SpanReading, values: dict[str, Any], events: dict[str, dict[str, Any]]) -> None:
    source = get_first(values, "gen_ai.tool.name", "gen_ai.data_source.id", "mcp.resource.uri")
    reading.tool = to_optional_text(source)
    reading.call_id = to_optional_text(values.get("gen_ai.tool.call.id"))
    # On a tool span the `gen_ai.tool.message` event holds the arguments, despite its name.
    arguments = get_first(values, "gen_ai.tool.call.arguments", "tool_arguments", "gen_ai.retrieval.query.text")
    reading.arguments = read_arguments(arguments or events.get("gen_ai.tool.message", {}).get("content"))
    results = (values.get(key) for key in ("gen_ai.tool.call.result", "tool_response", "gen_ai.retrieval.documents"))
    result = next((value for value in results if value is not None), events.get("gen_ai.choice", {}).get("message"))
    reading.result = read_result(result)
    if reading.result and values.get("gen_ai.tool.status") == "error":
        reading.result.failed = True
    if reading.tool and (description := values.get("gen_ai.tool.description")):
        reading.definitions = {reading.tool: str(description)}
