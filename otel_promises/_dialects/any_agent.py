"""any-agent: `gen_ai.output` holds a reply, a list of calls, or a tool's result."""

from collections.abc import Sequence

from otel_promises._dialects.messages import parse_structure, read_arguments, read_messages, read_result
from otel_promises._dialects.reading import SpanReading, SpanRole
from otel_promises._model.span import LogRecord, Span


def read(span: Span, role: SpanRole, logs: Sequence[LogRecord]) -> SpanReading | None:
    if (output := span.attributes.get("gen_ai.output")) is None:
        return None
    if role == "tool":
        return SpanReading(
            arguments=read_arguments(span.attributes.get("gen_ai.tool.args")), result=read_result(output)
        )
    listed = parse_structure(output)[0]
    calls = [
        {"name": call["tool.name"], "arguments": call.get("tool.args")}
        for call in (listed if isinstance(listed, list) else ())
        if isinstance(call, dict) and "tool.name" in call
    ]
    return SpanReading(
        outputs=read_messages({"role": "assistant", "content": None if calls else output, "tool_calls": calls})
    )
