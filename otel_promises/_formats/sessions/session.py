"""A session's messages as the spans of a transcript, with their times, token counts and sub-agents."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from otel_promises._formats import transcript
from otel_promises._formats.problems import MALFORMED, Problem, Report, explain_malformed
from otel_promises._model.span import (
    TRANSCRIPT_DELEGATED,
    TRANSCRIPT_PARENT_CALL,
    TRANSCRIPT_SCOPE,
    Origin,
    Span,
)
from otel_promises._model.usage import Usage
from otel_promises._usage import write_usage


@dataclass(slots=True)
class Entry:
    """One message of a session."""

    # In any shape that a transcript may have. The role `summary` marks a compaction.
    message: dict[str, Any]
    time_ns: int = 0
    agent: str | None = None
    model: str | None = None
    usage: Usage = field(default_factory=Usage)
    # For a sub-agent's message, the id of the call that started the sub-agent.
    parent_call: str | None = None
    # For a result, that it is a sub-agent's answer.
    delegated: bool = False


@dataclass(slots=True)
class Session:
    """An agent's log as a list of messages. A reader fills it in and calls `to_spans`."""

    service: str
    id: str | None = None
    entries: list[Entry] = field(default_factory=list)
    user: str | None = None
    version: str | None = None
    tools: Any = None
    # What ended the session before it could answer.
    error: str | None = None

    def add(self, role: str, content: Any, time_ns: int = 0, **details: Any) -> Entry:
        self.entries.append(Entry({"role": role, "content": content}, time_ns, **details))
        return self.entries[-1]

    def add_result(self, call_id: Any, content: Any, time_ns: int = 0, *, failed: bool = False, **details: Any) -> None:
        message = {"role": "tool", "tool_call_id": call_id, "content": content} | ({"is_error": True} if failed else {})
        self.entries.append(Entry(message, time_ns, **details))

    @contextmanager
    def catch_malformed(self, line: str, name: str, report: Report) -> Iterator[None]:
        """A malformed line is reported, and leaves a gap in its place."""
        try:
            yield
        except MALFORMED as error:
            report(Problem(f"{line}: {explain_malformed(name, error)}"))
            self.add("malformed line", "")

    def to_spans(self) -> Iterator[Span]:
        if not self.entries:
            return
        models = ", ".join(dict.fromkeys(str(entry.model) for entry in self.entries if entry.model))
        preamble = _drop_nulls({"id": self.id, "model": models or None, "tools": self.tools})
        root, *spans = transcript.read(preamble | {"messages": [entry.message for entry in self.entries]})
        origin = Origin(_drop_nulls({"service.name": self.service, "service.version": self.version}), TRANSCRIPT_SCOPE)
        times = [entry.time_ns for entry in self.entries if entry.time_ns] or [0]
        yield replace(
            root,
            start_ns=min(times),
            end_ns=max(times),
            status="error" if self.error else "unset",
            status_message=str(self.error or ""),
            attributes={**root.attributes, **_drop_nulls({"session.id": self.id, "user.id": self.user})},
            origin=origin,
        )
        latest: dict[str | None, int] = {}
        for entry, span in zip(self.entries, spans, strict=True):
            # A log has the time at which each message was done. Work on it began when the one before was.
            before = latest.get(entry.parent_call, entry.time_ns or min(times))
            end = latest[entry.parent_call] = max(before, entry.time_ns)
            details = {
                "gen_ai.agent.name": entry.agent,
                "gen_ai.response.model": entry.model,
                **write_usage(entry.usage),
                TRANSCRIPT_PARENT_CALL: entry.parent_call,
                TRANSCRIPT_DELEGATED: entry.delegated or None,
            }
            start = end if entry.message.get("role") in ("user", "system") and not _has_results(entry) else before
            attributes = {**span.attributes, **_drop_nulls(details)}
            yield replace(span, start_ns=start, end_ns=end, attributes=attributes, origin=origin)


def make_tool_use(call_id: Any, name: Any, arguments: Any) -> dict[str, Any]:
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def to_parts(content: Any) -> list[Any]:
    """A message's content as a new list of parts."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}] if content else []
    return list(content) if isinstance(content, list) else [content] if content else []


def join_text(content: Any) -> str:
    return "\n".join(str(part.get("text") or "") if isinstance(part, dict) else str(part) for part in to_parts(content))


def _has_results(entry: Entry) -> bool:
    kinds = {"function_response", "functionResponse", "tool_use_id"}
    return any(isinstance(part, dict) and part.keys() & kinds for part in to_parts(entry.message.get("content")))


def _drop_nulls(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
