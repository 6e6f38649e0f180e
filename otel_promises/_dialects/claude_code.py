"""Claude Code's own telemetry. Replies and arguments are log records, and results are span events."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

from otel_promises._dialects.flattened import get_first
from otel_promises._dialects.messages import read_arguments, read_messages, read_result, to_optional_text
from otel_promises._dialects.reading import Message, SpanReading, SpanRole
from otel_promises._model.span import LogRecord, Span


def move_logs(spans: Sequence[Span], logs: Sequence[LogRecord]) -> Iterator[LogRecord]:
    """Give each reply and result to the span of its call: they are all logged under the turn's span.

    `spans` are in the order in which they started.
    """
    requests = [span for span in spans if span.name == "claude_code.llm_request"]
    by_id = {
        str(own_id): span
        for span in spans
        if span.name in ("claude_code.tool", "claude_code.llm_request")
        if (own_id := get_first(span.attributes, "tool_use_id", "request_id"))
    }
    for log in logs:
        event, owner = log.attributes.get("event.name"), None
        if event in ("tool_result", "assistant_response"):
            owner = by_id.get(str(get_first(log.attributes, "tool_use_id", "request_id")))
        if event == "assistant_response" and owner is None:
            started = bisect_right(requests, log.time_ns, key=lambda span: span.start_ns)
            owner = requests[started - 1] if started else None
        yield replace(log, trace_id=owner.trace_id, span_id=owner.span_id) if owner else log


def read(span: Span, role: SpanRole, logs: Sequence[LogRecord]) -> SpanReading | None:
    if not span.name.startswith("claude_code."):
        return None
    values = {key: value for log in logs for key, value in log.attributes.items()} | dict(span.attributes)
    if role == "agent":
        prompt = get_first(values, "user_prompt", "prompt")
        # Only a session's first turn starts with an empty context.
        is_later = str(values.get("interaction.sequence", 1)) != "1"
        return SpanReading(
            inputs=read_messages({"role": "user", "content": prompt}),
            continues=to_optional_text(values.get("session.id")) if is_later else None,
        )
    if role == "model":
        logged = [log.attributes["response"] for log in logs if "response" in log.attributes]
        reply = logged or values.get("response.model_output")
        return SpanReading(
            outputs=read_messages({"role": "assistant", "content": reply}) if reply else [],
            finish_reason=to_optional_text(values.get("stop_reason")),
        )
    output = next((event.attributes for event in span.events if event.name == "tool.output"), {})
    result = read_result(next((output[key] for key in ("content", "output", "diff") if key in output), None))
    if result and any(key.endswith("_truncated") and value for key, value in output.items()):
        result.cut = True
    if str(values.get("success")).lower() == "false":
        result = Message("tool", str(values.get("error") or "error"), failed=True)
    named = {key: values[key] for key in ("file_path", "full_command") if key in values}
    return SpanReading(
        tool=to_optional_text(values.get("tool_name")),
        call_id=to_optional_text(values.get("tool_use_id")),
        arguments=read_arguments(values.get("tool_input")) or named or None,
        result=result,
    )
