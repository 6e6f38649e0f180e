"""Google's Agent Development Kit: the `gcp.vertex.agent.*` attributes of its first schema."""

from collections.abc import Sequence

from otel_promises._dialects import genai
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
    # With content capture off, each of these attributes is still there and holds an empty object.
    values = {
        key.removeprefix("gcp.vertex.agent."): value
        for key, value in span.attributes.items()
        if key.startswith("gcp.vertex.agent.") and value != "{}"
    }
    if not values:
        return None
    request = parse_structure(values.get("llm_request"))[0]
    config = request.get("config") if isinstance(request, dict) else None
    inputs = read_messages(values.get("llm_request")) or genai.read(span, role, logs).inputs
    for message in inputs:
        # After a transfer, the other agent's calls and results come back as user text.
        if message.role == "user" and (message.text or "").startswith("For context:"):
            message.role = "context"
    return SpanReading(
        inputs=inputs,
        outputs=read_messages(values.get("llm_response"), "assistant"),
        definitions=read_definitions(config.get("tools")) if isinstance(config, dict) else {},
        arguments=read_arguments(values.get("tool_call_args")),
        result=read_result(values.get("tool_response")),
        conversation_id=to_optional_text(values.get("session_id")),
    )
