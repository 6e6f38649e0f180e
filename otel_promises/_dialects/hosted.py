"""Tools that the provider runs in the middle of its reply, as GenAI's `server_tool_call` parts record them."""

from dataclasses import replace
from typing import Any

from otel_promises._dialects.reading import Message
from otel_promises._model.run import Call
from otel_promises._text import loose_json

_OUTCOMES = ("output", "outputs", "result", "results", "response", "content", "tools")
_BOOKKEEPING = "type status error is_error server_label server_name container_id approval_request_id".split()


def read_call(part: dict[str, Any]) -> tuple[Call, Message]:
    """The call and its result. The result has no text where the part does not hold it."""
    body = _get_body(part, "server_tool_call")
    given = {key: value for key, value in body.items() if key not in (*_OUTCOMES, *_BOOKKEEPING)}
    arguments = next((given[key] for key in ("arguments", "input", "action") if key in given), given)
    result = _make_result(part, body, next((body[key] for key in _OUTCOMES if body.get(key) is not None), None))
    name = str(part.get("name") or body.get("type") or "")
    return Call(name, loose_json.decode(arguments), result.call_id), replace(result, name=name)


def read_response(part: dict[str, Any]) -> Message:
    body = _get_body(part, "server_tool_call_response")
    rest = {key: value for key, value in body.items() if key not in _BOOKKEEPING and value is not None}
    only = next(iter(rest)) if len(rest) == 1 else None
    return _make_result(part, body, rest[only] if only in _OUTCOMES else rest or None)


def merge_responses(messages: list[Message]) -> list[Message]:
    """Put each separate response in the place of the empty result that its call left."""
    merged: list[Message] = []
    waiting: dict[str | None, int] = {}
    for message in messages:
        if message.hosted and message.name is None and waiting and message.call_id in (*waiting, None):
            at = waiting.pop(message.call_id) if message.call_id else waiting.popitem()[1]
            merged[at] = replace(message, call_id=merged[at].call_id, name=merged[at].name)
            continue
        if message.hosted and message.text is None:
            waiting[message.call_id] = len(merged)
        merged.append(message)
    return merged


def is_encrypted(content: Any) -> bool:
    """Anthropic's web search gives titles and addresses in clear, and the pages only encrypted."""
    return isinstance(content, list) and any(isinstance(hit, dict) and "encrypted_content" in hit for hit in content)


def _get_body(part: dict[str, Any], key: str) -> dict[str, Any]:
    body = loose_json.decode(part.get(key))
    if isinstance(body, dict):
        return body
    return {"output": body} if key.endswith("response") else {"arguments": body or part.get("arguments")}


def _make_result(part: dict[str, Any], body: dict[str, Any], content: Any) -> Message:
    error = body.get("error") or (content.get("error_code") if isinstance(content, dict) else None)
    failed = bool(error or body.get("is_error") or body.get("status") == "failed")
    if isinstance(content, list) and content and all(isinstance(b, dict) and b.get("type") == "text" for b in content):
        content = "\n".join(str(block.get("text")) for block in content)
    shown = error or content if content is not None or error else "failed" if failed else None
    return Message(
        "tool",
        None if shown is None else loose_json.format_text(shown),
        call_id=str(part["id"]) if part.get("id") else None,
        failed=failed,
        opaque=is_encrypted(content),
        hosted=True,
    )
