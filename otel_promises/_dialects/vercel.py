"""The Vercel AI SDK's own `ai.*` attributes, written up to version 6. Version 7 speaks GenAI."""

from collections.abc import Sequence

from otel_promises._dialects.flattened import get_first
from otel_promises._dialects.messages import (
    parse_structure,
    read_arguments,
    read_definitions,
    read_messages,
    read_result,
    to_optional_text,
)
from otel_promises._dialects.reading import SpanReading, SpanRole
from otel_promises._model.span import LogRecord, Span


def read(span: Span, role: SpanRole, logs: Sequence[LogRecord]) -> SpanReading | None:
    values = span.attributes
    if "ai.operationId" not in values:
        return None
    reading = SpanReading(
        agent=to_optional_text(values.get("ai.telemetry.functionId")),
        conversation_id=to_optional_text(values.get("ai.telemetry.metadata.sessionId")),
        tool=to_optional_text(values.get("ai.toolCall.name")),
        call_id=to_optional_text(values.get("ai.toolCall.id")),
        arguments=read_arguments(get_first(values, "ai.toolCall.args", "ai.toolCall.input")),
        result=read_result(get_first(values, "ai.toolCall.result", "ai.toolCall.output")),
        inputs=read_messages(values.get("ai.prompt.messages")),
        definitions=read_definitions(values.get("ai.prompt.tools")),
        finish_reason=to_optional_text(values.get("ai.response.finishReason")),
        response_id=to_optional_text(values.get("ai.response.id")),
    )
    if isinstance(prompt := parse_structure(values.get("ai.prompt"))[0], dict):
        reading.inputs = reading.inputs or read_messages(prompt.get("prompt") or prompt.get("messages"))
    text, calls = get_first(values, "ai.response.text", "ai.response.object"), values.get("ai.response.toolCalls")
    if text or calls:
        reading.outputs = read_messages({"role": "assistant", "content": text, "tool_calls": parse_structure(calls)[0]})
    return reading
