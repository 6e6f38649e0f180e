"""Gemini CLI's sessions: one JSON document, or a header and then a line for each change."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.problems import SUB_AGENT_LOG, NotTracesError
from otel_promises._formats.sessions.session import Session, join_text, make_tool_use, to_parts
from otel_promises._formats.source import Source
from otel_promises._model.span import Span
from otel_promises._usage import parse_usage

NAME = "Gemini CLI"
Line = dict[str, Any]

_NOTICES = ("info", "warning", "error")
_CONTEXT = ("<session_context>", "<hook_context>")


def recognises(item: Line) -> bool:
    messages = item["messages"] if isinstance(item.get("messages"), list) else ()
    has_replies = any(isinstance(message, dict) and message.get("type") == "gemini" for message in messages)
    return "sessionId" in item and ("projectHash" in item or has_replies)


def read(items: Iterable[Line], source: Source) -> Iterator[Span]:
    for header, messages in _replay(items):
        if header.get("kind") == "subagent" and source.in_folder and source.path and source.path.parent.name != "chats":
            raise NotTracesError(SUB_AGENT_LOG)
        session = Session("gemini-cli", header.get("sessionId"))
        _Reader(session, source).read(messages)
        yield from session.to_spans()


def _replay(lines: Iterable[Line]) -> Iterator[tuple[Line, list[Line]]]:
    """Each session's header and messages. A message is written again whenever it changes."""
    header: Line = {}
    messages: dict[Any, Line] = {}
    for line in lines:
        if "sessionId" in line:
            if messages and line["sessionId"] != header.get("sessionId"):
                yield header, list(messages.values())
                messages = {}
            header = line
        if line.get("$rewindTo") in messages:
            kept = list(messages).index(line["$rewindTo"])
            messages = dict(list(messages.items())[:kept])
        elif "type" in line:
            messages[line.get("id") or len(messages)] = line
        # A checkpoint holds the history as it is from now on, masked or compressed. What the model saw before stands.
        for message in line.get("messages") or line.get("$set", {}).get("messages") or ():
            messages.setdefault(message.get("id") or len(messages), message)
    yield header, list(messages.values())


class _Reader:
    def __init__(self, session: Session, source: Source, **details: Any) -> None:
        self._session = session
        self._source = source
        self._details = details
        self._seen: set[tuple[str, Any]] = set()
        # After a compression, the turns that were kept are written again under new ids.
        self._is_repeating = False

    def read(self, messages: list[Line]) -> None:
        for message in messages:
            kind, time_ns = message.get("type") or message["role"], fields.guess_time(message.get("timestamp"))
            self._is_repeating &= not message.get("model")
            parts = [part for part in to_parts(message.get("content") or message.get("parts")) if self._is_new(part)]
            if kind in ("gemini", "model"):
                self._add_reply(message, parts, time_ns)
            elif kind == "user" and "<state_snapshot>" in join_text(parts):
                self._session.add("summary", parts, time_ns, **self._details)
                self._is_repeating = True
            elif parts and kind not in _NOTICES:
                is_context = all(join_text(part).startswith(_CONTEXT) for part in parts)
                self._session.add("system" if is_context else kind, parts, time_ns, **self._details)

    def _is_new(self, part: Any) -> bool:
        """Calls and results are written twice: in `toolCalls`, and as the parts of messages."""
        for kind in ("functionCall", "functionResponse"):
            if isinstance(part, dict) and isinstance(inner := part.get(kind), dict):
                inner["id"] = _strip_tool_prefix(inner)
                return inner["id"] is None or (kind, inner["id"]) not in self._seen
        key = "text", join_text(part)
        is_repeat = self._is_repeating and key in self._seen
        self._seen.add(key)
        return not is_repeat

    def _add_reply(self, message: Line, parts: list[Any], time_ns: int) -> None:
        calls, tokens = message.get("toolCalls") or [], message.get("tokens") or {}
        if calls:
            parts = [part for part in parts if not (isinstance(part, dict) and "functionCall" in part)]
        parts += [make_tool_use(_strip_tool_prefix(call), call.get("name"), call.get("args")) for call in calls]
        # The CLI answers its own summary, in the model's name.
        is_made_up = self._is_repeating and self._session.entries[-1].message["role"] == "summary" and not calls
        if parts and not is_made_up:
            usage = parse_usage(tokens)
            self._session.add("assistant", parts, time_ns, model=message.get("model"), usage=usage, **self._details)
        for call in calls:
            self._seen.add(("functionCall", _strip_tool_prefix(call)))
            self._add_sub_agent(call)
            self._add_result(call)

    def _add_sub_agent(self, call: Line) -> None:
        names = str(self._session.id), str(call.get("agentId") or "")
        if self._source.path and not self._details and all(re.fullmatch(r"[\w-]+", name) for name in names):
            path = self._source.path.parent / names[0] / f"{names[1]}.jsonl"
            agent = (call.get("args") or {}).get("agent_name") or call.get("name")
            for _, messages in _replay(self._source.read_companion(path)) if path.is_file() else ():
                _Reader(self._session, self._source, agent=agent, parent_call=_strip_tool_prefix(call)).read(messages)

    def _add_result(self, call: Line) -> None:
        call_id, parts = _strip_tool_prefix(call), to_parts(call.get("result"))
        failed = call.get("status") in ("error", "cancelled")
        if not parts and not failed:
            return
        # `result` can hold the results of all the calls of its reply.
        results = [part["functionResponse"] for part in parts if isinstance(part, dict) and "functionResponse" in part]
        own = next(
            (result for result in results if _strip_tool_prefix(result) == call_id), results[0] if results else None
        )
        content = own.get("response") if own else join_text(parts) or call.get("resultDisplay") or call["status"]
        if isinstance(content, dict) and len(content) == 1 and content.keys() <= {"output", "error"}:
            failed, content = failed or "error" in content, content.get("output", content.get("error"))
        if any(isinstance(part, dict) and part.keys() & {"inlineData", "fileData"} for part in parts):
            content = [*to_parts(content), {"type": "image"}]
        self._seen.add(("functionResponse", call_id))
        time_ns, delegated = fields.guess_time(call.get("timestamp")), bool(call.get("agentId"))
        self._session.add_result(call_id, content, time_ns, failed=failed, delegated=delegated, **self._details)


def _strip_tool_prefix(call: Line) -> str | None:
    """The CLI puts the tool's name before a call's id in some places, and not in others."""
    return str(call["id"]).removeprefix(f"{call.get('name')}__") if call.get("id") else None
