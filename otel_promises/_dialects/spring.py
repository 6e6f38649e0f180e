"""Spring AI: `spring.ai.tool.*`, and the `gen_ai.prompt` and `gen_ai.completion` that an observation filter adds."""

from collections.abc import Sequence
from typing import Any

from otel_promises._dialects.messages import (
    parse_structure,
    read_arguments,
    read_conversation,
    read_messages,
    read_result,
    to_optional_text,
)
from otel_promises._dialects.reading import Message, SpanReading, SpanRole
from otel_promises._model.span import LogRecord, Span


def read(span: Span, role: SpanRole, logs: Sequence[LogRecord]) -> SpanReading | None:
    values = span.attributes
    if role == "tool" and (tool := to_optional_text(values.get("spring.ai.tool.definition.name"))):
        description = values.get("spring.ai.tool.definition.description")
        return SpanReading(
            tool=tool,
            call_id=to_optional_text(values.get("spring.ai.tool.call.id")),
            arguments=read_arguments(values.get("spring.ai.tool.call.arguments")),
            result=read_result(values.get("spring.ai.tool.call.result")),
            definitions={tool: str(description)} if description else {},
        )
    if role != "model":
        return None
    # Before 1.0 the two attributes were on span events.
    holders = (values, *(event.attributes for event in span.events))
    prompt, completion = (
        next((holder[key] for holder in holders if key in holder), None)
        for key in ("gen_ai.prompt", "gen_ai.completion")
    )
    if prompt is None and completion is None:
        return None
    reply = next(iter(_split_texts(completion)), None)
    outputs = read_conversation(completion, "assistant") or read_messages(reply or None, "assistant")
    return SpanReading(inputs=read_conversation(prompt, "user") or _read_prompt(_split_texts(prompt)), outputs=outputs)


def _split_texts(value: Any) -> list[str]:
    texts = parse_structure(value)[0]
    if isinstance(texts, list) and all(isinstance(text, str) for text in texts):
        return texts
    if not isinstance(value, str):
        return []
    # The usual filter joins the texts by hand, and does not escape their quotes.
    return value[2:-2].split('", "') if value.startswith('["') and value.endswith('"]') else [value]


def _read_prompt(texts: list[str]) -> list[Message]:
    """The texts have no roles. A tool's result shows as an empty one, and a prompt that ends so holds nothing new."""
    if not texts or not texts[-1]:
        return []
    return [*(Message("context", text) for text in texts[:-1]), Message("user", texts[-1])]
