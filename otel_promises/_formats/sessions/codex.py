"""Codex's rollouts: the items of the Responses API, one a line, among events that repeat them."""

from collections.abc import Iterable, Iterator
from dataclasses import astuple
from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.sessions.session import Entry, Session, join_text, make_tool_use, to_parts
from otel_promises._formats.source import Source
from otel_promises._model.span import Span
from otel_promises._model.usage import Usage
from otel_promises._text import loose_json
from otel_promises._usage import parse_usage

NAME = "Codex"
Line = dict[str, Any]

_NOT_TYPED_BY_THE_USER = (
    *("<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<turn_aborted>", "<skill>"),
    "<subagent_notification>",
)
_CALLS = ("function_call", "custom_tool_call", "local_shell_call")
_HOSTED_CALLS = ("web_search_call", "image_generation_call")
_COMPACTIONS = ("compaction", "compaction_summary", "context_compaction")
_UNSEEN = ("reasoning", "ghost_snapshot", "tool_search_call", "tool_search_output")
_ENVIRONMENT_KEYS = ("cwd", "current_date", "timezone")


def recognises(item: Line) -> bool:
    is_wrapped = item.get("type") in ("session_meta", "response_item") and isinstance(item.get("payload"), dict)
    return is_wrapped or item.get("record_type") == "state"


def read(items: Iterable[Line], source: Source) -> Iterator[Span]:
    reader = _Reader()
    for number, line in enumerate(items, 1):
        if line.get("type") == "session_meta" and any(e.message["role"] == "assistant" for e in reader.session.entries):
            yield from reader.session.to_spans()
            reader = _Reader()
        with reader.session.catch_malformed(f"record {number}", NAME, source.report):
            reader.add(line)
    yield from reader.session.to_spans()


class _Reader:
    def __init__(self) -> None:
        self.session = Session("codex")
        self._reply: Entry | None = None
        self._model: str | None = None
        self._total_usage: Any = None
        self._environment = ""

    def add(self, line: Line) -> None:
        time_ns, kind, payload = fields.guess_time(line.get("timestamp")), line.get("type"), line.get("payload")
        if payload is None:  # the first rollouts had a bare header, and bare items
            kind, payload = "response_item" if kind else "session_meta" if "id" in line else None, line
        if kind == "session_meta":
            self.session.id = self.session.id or payload.get("id")
            self.session.version = payload.get("cli_version")
            if instructions := payload.get("base_instructions") or payload.get("instructions"):
                self.session.add("system", join_text(instructions), time_ns)
        elif kind == "turn_context":
            self._model = payload.get("model")
            known = "\n".join(f"{key}: {payload[key]}" for key in _ENVIRONMENT_KEYS if payload.get(key))
            if known and known != self._environment:
                self._environment = known
                self.session.add("system", known, time_ns)
        elif kind == "compacted":
            self.session.add("summary", payload.get("message") or None, time_ns)
        elif kind == "response_item":
            self._add_item(payload, time_ns)
        elif kind == "event_msg" and payload.get("type") == "token_count":
            self._count_tokens(payload.get("info") or {})
        elif kind == "event_msg" and payload.get("type") == "thread_rolled_back":
            turns = [n for n, entry in enumerate(self.session.entries) if entry.message["role"] == "user"]
            if turns and payload.get("num_turns"):
                del self.session.entries[turns[-payload["num_turns"] :][0] :]

    def _add_item(self, item: Line, time_ns: int) -> None:
        kind, role, content = item.get("type"), item.get("role"), item.get("content")
        if role == "assistant":
            self._extend_reply(to_parts(content), time_ns)
        elif role:
            is_context = role == "user" and join_text(content).lstrip().startswith(_NOT_TYPED_BY_THE_USER)
            self.session.add("system" if is_context else role, content, time_ns)
        elif kind in _CALLS:
            arguments = next((item[key] for key in ("arguments", "input", "action") if key in item), None)
            self._extend_reply([make_tool_use(item.get("call_id"), item.get("name", "shell"), arguments)], time_ns)
        elif kind in _HOSTED_CALLS:
            call = {"type": kind.removesuffix("_call"), "action": item.get("action"), "status": item.get("status")}
            self._extend_reply([{"type": "server_tool_call", "server_tool_call": call}], time_ns)
        elif str(kind).endswith("_call_output"):
            self.session.add_result(item.get("call_id"), _unwrap_output(item.get("output")), time_ns)
        elif kind in _COMPACTIONS:
            self.session.add("summary", None, time_ns)
        elif kind not in _UNSEEN:
            self.session.add(str(kind), content or loose_json.format_text(item), time_ns)

    def _extend_reply(self, parts: list[Any], time_ns: int) -> None:
        """The items of one reply follow each other, with no result or prompt between them."""
        if self._reply is None or not self.session.entries or self.session.entries[-1] is not self._reply:
            self._reply = self.session.add("assistant", [], model=self._model)
        self._reply.message["content"] += parts
        self._reply.time_ns = time_ns

    def _count_tokens(self, info: Line) -> None:
        """The event is repeated whenever the rate limits change."""
        total, last = info.get("total_token_usage"), info.get("last_token_usage")
        if self._reply and last and total != self._total_usage:
            self._total_usage = total
            earlier, now = astuple(self._reply.usage), astuple(parse_usage(last))
            self._reply.usage = Usage(*(b if a is None else a + (b or 0) for a, b in zip(earlier, now, strict=True)))


def _unwrap_output(output: Any) -> Any:
    return output["content"] if isinstance(output, dict) and "content" in output else output
