"""Chat messages in any provider's shape: OpenAI chat and Responses, Anthropic, Gemini, Bedrock, GenAI, LangChain."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from otel_promises._dialects import hosted, repeats
from otel_promises._dialects.reading import Message, TruncatedText
from otel_promises._model.run import Call
from otel_promises._text import loose_json

_ROLES: dict[str, Any] = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "bot", "chatbot"), "assistant"),
    **dict.fromkeys(("tool", "function", "tool-response", "ipython", "observation", "environment"), "tool"),
    "tool-call": "context",
    "summary": "summary",
}
_CALL_PARTS = ("tool_call", "tool-call", "tool_use", "server_tool_use", "mcp_tool_use")
_CALL_ITEMS = ("function_call", "custom_tool_call", "mcp_call")
_CALL_KEYS = ("toolUse", "function_call", "functionCall")
_RESULT_KEYS = ("toolResult", "function_response", "functionResponse")
_RESULT_ENDINGS = ("tool_result", "tool-result", "tool_call_response", "call_output")
_TEXT_PARTS = ("text", "input_text", "output_text", "refusal", None)
_PRIVATE_PARTS = ("thinking", "reasoning", "redacted_thinking", "step-start")
_MEDIA = re.compile(r"image|audio|video|file|document|blob|uri|binary|media|screenshot|search|_call$")
_WITHHELD = ("<elided>", "__REDACTED__", "REDACTED", "<redacted>", "<REDACTED>", "[REDACTED]")
_WRAPPERS = ("messages", "contents", "choices", "candidates", "generations", "output", "outputs", "inputs", "input")
# Loops without native tool calling hand results back as user text.
_OBSERVATION = re.compile(r"(?<!\s)\s*(?:Observation:|<tool_response>)\s*")


def parse_structure(value: Any) -> tuple[Any, bool]:
    """Parse the value if it is JSON text. Also return whether it was cut short."""
    if not isinstance(value, str):
        return value, False
    if (whole := loose_json.parse(value)) is not None:
        return whole, False
    prefix = loose_json.parse_prefix(value)
    return (value, isinstance(value, TruncatedText)) if prefix is None else (prefix, True)


def read_messages(value: Any, role: str = "user") -> list[Message]:
    """A list of messages, one message, a request or response that holds some, or bare text said by `role`."""
    if value is None:
        return []
    if shared := repeats.read_long_text(value, role, _iter_items, _split):
        return hosted.merge_responses(shared)
    value, cut = parse_structure(value)
    messages = hosted.merge_responses([message for item in _iter_items(value, role) for message in _split(item, role)])
    if cut:
        messages = messages or [Message("context")]
        messages[-1].cut = True
    return messages


def read_conversation(value: Any, role: str) -> list[Message]:
    """Like `read_messages`, for an attribute that may just as well hold something else, such as a graph's state."""
    return (
        read_messages(value, role)
        if any(_is_message(item) for item in _iter_items(parse_structure(value)[0], role))
        else []
    )


def read_system(value: Any) -> list[Message]:
    parts, cut = parse_structure(value)
    if not parts:
        return []
    content = parts if isinstance(parts, list) else parts.get("parts", value) if isinstance(parts, dict) else value
    return [Message("system", message.text, cut=cut) for message in _split({"content": content}, "system")]


def read_result(value: Any) -> Message | None:
    """A tool's result as the model would read it, out of whatever envelope the framework put around it."""
    if value is None or value in _WITHHELD:
        return None
    if isinstance(value, str) and value.startswith('"') and (quoted := loose_json.parse(f"[{value}]")):
        value = quoted[0] if len(quoted) == 1 else value
    inner, cut = parse_structure(value)
    if isinstance(inner, dict) and inner.keys() == {"output", "kwargs"}:
        value = inner = inner["output"]
    if isinstance(inner, dict) and "tool_call_id" in (body := _unwrap_langchain(inner)) and "content" in body:
        result = _make_result(body["content"], body["tool_call_id"], body.get("name"), body.get("status") == "error")
    else:
        result = _make_result(inner if _has_only_text_blocks(inner) or _is_wrapped(inner) else value, None, None, False)
    result.cut = result.cut or cut
    return result


def read_arguments(value: Any) -> Any:
    """Parse a call's arguments. Broken JSON that no limit cut is the model's own, and stays as it was written."""
    if value in _WITHHELD:
        return None
    return parse_structure(value)[0] if isinstance(value, TruncatedText) else loose_json.decode(value)


def read_definitions(value: Any) -> dict[str, str]:
    """Tool definitions by name, from a list of them or from a request that holds one."""
    tools = parse_structure(value)[0]
    if isinstance(tools, dict):
        return read_definitions(_get_first(tools, "tools", "functions", "toolConfig", "config"))
    definitions = {}
    for tool in map(loose_json.decode, tools if isinstance(tools, list) else ()):
        if not isinstance(tool, dict):
            continue
        if declared := tool.get("function_declarations") or tool.get("functionDeclarations"):
            definitions.update(read_definitions(declared))
        elif isinstance(spec := tool.get("function") or tool.get("toolSpec") or tool, dict) and spec.get("name"):
            definitions[str(spec["name"])] = loose_json.format_text(spec)
    return definitions


def to_optional_text(value: Any) -> str | None:
    return None if value is None or value == "" else str(value)


def _unwrap_langchain(item: dict[str, Any]) -> dict[str, Any]:
    """A LangChain message out of either of its serialised forms."""
    if "lc" in item and isinstance(item.get("kwargs"), dict):
        path = item.get("id")
        kind = str(path[-1]).lower().partition("message")[0] if isinstance(path, list) and path else None
        return {**item["kwargs"], "type": kind} if kind in _ROLES else item["kwargs"]
    if isinstance(item.get("data"), dict) and item.keys() == {"type", "data"}:
        return {**item["data"], "type": item["type"]}
    return item


def _get_type(item: dict[str, Any]) -> str | None:
    kind = item.get("type")
    return kind if isinstance(kind, str) else None


def _is_message(item: Any) -> bool:
    if not isinstance(item, dict):
        return False
    kind = _get_type(item) or ""
    return "role" in item or (kind in _ROLES and "content" in item) or kind.endswith(("_call", "_call_output"))


def _iter_items(value: Any, role: str) -> Iterator[Any]:
    """The messages inside lists, requests, responses and choices."""
    if isinstance(value, list):
        for item in value:
            yield from _iter_items(item, role)
        return
    if not isinstance(value, dict) or _is_message(value := _unwrap_langchain(value)):
        yield value
        return
    for key in ("message", "delta", "content", "output"):
        if isinstance(inner := value.get(key), dict) and (
            "parts" in inner or "tool_calls" in inner or key == "message"
        ):
            yield _unwrap_langchain(inner)
            return
    wrapper = next((key for key in _WRAPPERS if isinstance(value.get(key), list | dict) and value[key]), None)
    if wrapper is None:
        yield value
        return
    if role != "assistant":
        config = value["config"] if isinstance(value.get("config"), dict) else value
        system = _get_first(config, "system", "instructions", "system_instruction", "systemInstruction")
        yield from ({"role": "system", "content": message.text} for message in read_system(system))
    yield from _iter_items(value[wrapper], role)


def _get_first(item: dict[str, Any], *keys: str) -> Any:
    return next((item[key] for key in keys if item.get(key) is not None), None)


def _read_call(item: dict[str, Any]) -> Call:
    body = item["function"] if isinstance(item.get("function"), dict) else item
    return Call(
        str(_get_first(body, "name", "toolName") or ""),
        read_arguments(_get_first(body, "arguments", "args", "input")),
        to_optional_text(_get_first(item, "call_id", "toolCallId", "toolUseId", "id")),
    )


def _has_only_text_blocks(value: Any) -> bool:
    if not isinstance(value, list) or not value:
        return False
    allowed = {"type", "text", "json", "annotations", "cache_control", "_meta"}
    return all(isinstance(b, dict) and ("text" in b or "json" in b) and b.keys() <= allowed for b in value)


def _is_wrapped(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    typed = value.keys() == {"type", "value"} and str(value["type"]).endswith(("text", "json", "content"))
    return typed or (value.keys() == {"result"} and not isinstance(value["result"], int | float))


def _is_image(block: Any) -> bool:
    return isinstance(block, dict) and _get_type(block) in ("image", "input_image", "image_url")


def _make_result(content: Any, call_id: Any, name: Any, failed: bool) -> Message:
    if _is_wrapped(content):
        failed = failed or str(content.get("type")).startswith("error")
        content = loose_json.format_text(content.get("result", content.get("value")))
    opaque = hosted.is_encrypted(content)
    if isinstance(content, list) and any(map(_is_image, content)):
        opaque, content = True, [block for block in content if not _is_image(block)] or ""
    if _has_only_text_blocks(content):
        content = "\n".join(loose_json.format_text(_get_first(block, "text", "json")) for block in content)
    text = None if content is None or content in _WITHHELD else loose_json.format_text(content)
    cut = isinstance(content, TruncatedText)
    return Message("tool", text, (), to_optional_text(call_id), to_optional_text(name), failed, cut, opaque)


def _read_result_part(part: dict[str, Any]) -> Message:
    content = _get_first(part, "response", "result", "output", "content")
    returned_null = content is None and any(key in part for key in ("response", "result"))
    return _make_result(
        "" if returned_null else content,
        _get_first(part, "tool_use_id", "toolUseId", "toolCallId", "tool_call_id", "call_id", "id"),
        _get_first(part, "name", "toolName"),
        bool(_get_first(part, "is_error", "isError")) or part.get("status") == "error",
    )


def _split(item: Any, default_role: str) -> list[Message]:
    """Convert one provider's message to ours. It may hold several tool results, and calls that the provider ran."""
    if not isinstance(item, dict):
        item = {"content": item}
    elif _get_type(item) == "compaction" or not (_is_message(item) or item.keys() & {"content", "parts", "tool_calls"}):
        item = {"content": [item]}
    kind = _get_type(item) or ""
    if "role" not in item and kind.endswith(("_call", "_call_output")):
        default_role, item = "assistant", {"content": [item]}
    spelled = unicodedata.normalize("NFKC", str(item.get("role") or kind)).lower().strip(" .")
    # Where a role is an agent's own name, what the message holds says which part it plays.
    declared = _get_first(item, "tool_calls", "toolCalls") or (
        [item["function_call"]] if item.get("function_call") else []
    )
    implied = "assistant" if declared else "tool" if item.get("tool_call_id") else None
    known = _ROLES.get(spelled.removeprefix("messagerole.")) or implied
    role: Any = known or _ROLES[default_role]
    content = _get_first(item, "parts", "content", "text", "refusal")
    parts = content if isinstance(content, list) else [content]

    if role == "tool" and not any(isinstance(part, dict) and _is_result(part) for part in parts):
        if "parts" in item or (isinstance(content, list) and not content):
            content = "\n".join(m.text or "" for m in _split({"content": parts}, "assistant"))
        whole = _read_result_part({**item, "content": content})
        whole.text = whole.text and _OBSERVATION.sub("", whole.text, 1) if "tool_call_id" not in item else whole.text
        return [whole]

    messages = [Message(role, name=to_optional_text(item.get("name")))]
    if spelled and not known and default_role == "user":
        messages[0].unknown = f"the {'role' if item.get('role') else 'type'} {spelled[:40]!r}"
    for part in parts:
        _add_part(messages, part)
    if isinstance(declared, list) and not messages[-1].calls:
        messages[-1].calls = tuple(_read_call(call) for call in declared if isinstance(call, dict))
    said = messages[-1]
    if role == "user" and said.text and (observation := _OBSERVATION.match(said.text)):
        said.role, said.text = "tool", said.text[observation.end() :].removesuffix("</tool_response>")
    kept = [m for m in messages if m.role in ("tool", "summary") or m.text is not None or m.calls or m.opaque]
    if role == "tool":
        kept = [m for m in kept if m.call_id or m.text is not None]
    return kept or ([] if kind in _PRIVATE_PARTS else messages[:1])


def _is_result(part: dict[str, Any]) -> bool:
    return (_get_type(part) or "").endswith(_RESULT_ENDINGS) or any(isinstance(part.get(k), dict) for k in _RESULT_KEYS)


def _add_part(messages: list[Message], part: Any) -> None:
    said = messages[-1]
    if not isinstance(part, dict):
        part = {"text": part}
    kind = _get_type(part)
    if kind == "server_tool_call":
        call, result = hosted.read_call(part)
        said.calls += (call,)
        messages += [result, Message(said.role)]
    elif kind == "server_tool_call_response":
        messages += [hosted.read_response(part), Message(said.role)]
    elif kind == "compaction":
        messages += [Message("summary", to_optional_text(part.get("content"))), Message(said.role)]
    elif _is_result(part):
        messages += [_read_result_part(_get_first(part, *_RESULT_KEYS) or part), Message(said.role, name=said.name)]
    elif kind in (*_CALL_PARTS, *_CALL_ITEMS) or isinstance(_get_first(part, *_CALL_KEYS), dict):
        said.calls += (call := _read_call(part if kind else _get_first(part, *_CALL_KEYS)),)
        if kind == "mcp_call":
            outcome = _make_result(_get_first(part, "error", "output"), call.id, call.tool, bool(part.get("error")))
            messages += [outcome, Message(said.role)]
    elif not _is_skipped(part, kind):
        _add_content(said, part, kind)


def _is_skipped(part: dict[str, Any], kind: str | None) -> bool:
    """Whether the part is the model's reasoning, a cache marker or an empty text."""
    is_private = kind in _PRIVATE_PARTS or part.get("thought") or part.keys() & {"reasoningContent", "cachePoint"}
    return bool(is_private) or (kind in _TEXT_PARTS and part.keys() <= {"type"})


def _add_content(said: Message, part: dict[str, Any], kind: str | None) -> None:
    if kind in _TEXT_PARTS and part.keys() & {"text", "content", "refusal"}:
        text = _get_first(part, "text", "content", "refusal")
        if text is not None and text not in _WITHHELD:
            said.cut = said.cut or isinstance(text, TruncatedText)
            said.text = f"{said.text}\n{loose_json.format_text(text)}" if said.text else loose_json.format_text(text)
    elif kind is None and not part.keys() & {"image", "document", "inline_data", "inlineData", "file_data", "fileData"}:
        said.text = f"{said.text or ''}{loose_json.format_text(part)}"
    else:
        said.opaque = True
        if kind and not _MEDIA.search(kind):
            said.unknown = f"a part of type {kind[:40]!r}"
