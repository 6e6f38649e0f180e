"""Chat transcripts. Each becomes one trace with a span a message, so it is stored and queried like any other."""

import json
from collections.abc import Iterator
from typing import Any

from otel_promises._formats.fields import derive_id
from otel_promises._formats.problems import EXAMPLE
from otel_promises._model.errors import InputError
from otel_promises._model.span import (
    TRANSCRIPT_INDEX,
    TRANSCRIPT_LABEL,
    TRANSCRIPT_MESSAGE,
    TRANSCRIPT_PREAMBLE,
    TRANSCRIPT_SCOPE,
    Origin,
    Span,
)

_ORIGIN = Origin({"service.name": "transcript"}, TRANSCRIPT_SCOPE)
_ROLELESS_ITEMS = ("function_call", "function_call_output", "reasoning", "human", "ai", "system", "tool")


def is_message(item: Any) -> bool:
    return isinstance(item, dict) and ("role" in item or item.get("type") in _ROLELESS_ITEMS)


def recognises(document: Any) -> bool:
    first = document[0] if isinstance(document, list) and document else document
    if isinstance(first, list):
        return bool(first) and is_message(first[0])
    return is_message(first) or (isinstance(first, dict) and "messages" in first)


def read(document: Any) -> Iterator[Span]:
    if isinstance(document, list) and not is_message(document[0]):
        for conversation in document:
            yield from read(conversation)
        return
    conversation = document if isinstance(document, dict) else {"messages": document}
    messages = conversation["messages"]
    if not isinstance(messages, list) or not messages:
        raise InputError(f"the transcript's `messages` must be a list with at least one message; {EXAMPLE}")
    for index, message in enumerate(messages):
        if not isinstance(message, dict) or not ("role" in message or "type" in message):
            raise InputError(f"message {index} of the transcript has no role; {EXAMPLE}")

    label = conversation.get("id")
    preamble = _dump_canonical({key: value for key, value in conversation.items() if key not in ("id", "messages")})
    texts = [_dump_canonical(message) for message in messages]
    # The id follows the content, so importing a transcript twice stores it once.
    trace_id = derive_id(None if label is None else str(label), preamble, texts, digits=32)
    root_id = trace_id[:16]
    attributes = {TRANSCRIPT_PREAMBLE: preamble} | ({} if label is None else {TRANSCRIPT_LABEL: str(label)})
    yield Span(trace_id, root_id, None, "transcript", "internal", attributes=attributes, origin=_ORIGIN)
    for index, (message, text) in enumerate(zip(messages, texts, strict=True)):
        yield Span(
            trace_id,
            f"{index + 1:016x}",
            root_id,
            str(message.get("role") or message.get("type")),
            "internal",
            attributes={TRANSCRIPT_INDEX: index, TRANSCRIPT_MESSAGE: text},
            origin=_ORIGIN,
        )


def _dump_canonical(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)
