"""Gemini CLI's own telemetry: GenAI's attribute names, holding its own objects."""

from collections.abc import Sequence
from dataclasses import replace

from otel_promises._dialects.messages import parse_structure, read_messages, to_optional_text
from otel_promises._dialects.reading import Message, SpanReading, SpanRole
from otel_promises._model.run import Call
from otel_promises._model.span import LogRecord, Span
from otel_promises._text.loose_json import format_text


def read(span: Span, role: SpanRole, logs: Sequence[LogRecord]) -> SpanReading | None:
    values = span.attributes
    operation = values.get("gen_ai.operation.name")
    if operation == "llm_call":
        # Each chunk of the stream is a message, and a chunk can end inside a number.
        chunks = read_messages(values.get("gen_ai.output.messages"), "assistant")
        calls = tuple(replace(call, id=_strip_tool_prefix(call)) for chunk in chunks for call in chunk.calls)
        reply = Message("assistant", "".join(c.text or "" for c in chunks), calls, cut=any(c.cut for c in chunks))
        return SpanReading(outputs=[reply] if chunks else [])
    if operation != "tool_call":
        return None
    request, outcome = (parse_structure(values.get(f"gen_ai.{side}.messages"))[0] for side in ("input", "output"))
    call = Call(str(values.get("gen_ai.tool.name") or ""), None, to_optional_text(values.get("gen_ai.tool.call_id")))
    reading = SpanReading(
        call_id=_strip_tool_prefix(call), arguments=request.get("args") if isinstance(request, dict) else None
    )
    if isinstance(outcome, dict) and isinstance(response := outcome.get("response"), dict):
        shown = read_messages({"role": "user", "parts": response.get("responseParts")})
        if result := next((message for message in shown if message.role == "tool"), None):
            body = parse_structure(result.text)[0]
            text = body["output"] if isinstance(body, dict) and body.keys() == {"output"} else result.text
            reading.result = replace(
                result, text=format_text(text), failed=outcome.get("status") in ("error", "cancelled")
            )
    return reading


def _strip_tool_prefix(call: Call) -> str | None:
    """The CLI puts the tool's name before a call's id, and takes it off again in the next prompt."""
    return call.id and call.id.removeprefix(f"{call.tool}__")
