"""Claude Code's session files, and its `stream-json` output. Each line is one block of a message."""

import heapq
import re
from collections.abc import Iterable, Iterator
from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.problems import SUB_AGENT_LOG, NotTracesError, Report
from otel_promises._formats.sessions.session import Entry, Session, join_text, to_parts
from otel_promises._formats.source import Source
from otel_promises._model.span import Span
from otel_promises._text import loose_json
from otel_promises._usage import parse_usage

NAME = "Claude Code"
Line = dict[str, Any]

_DELEGATING_TOOLS = ("Task", "Agent")
_NOT_TYPED_BY_THE_USER = ("<local-command-", "<system-reminder>", "<ide_")


def recognises(item: Line) -> bool:
    is_message = item.get("type") in ("user", "assistant") and isinstance(item.get("message"), dict)
    return is_message and bool(item.keys() & {"sessionId", "parentUuid", "parent_tool_use_id"})


def read(items: Iterable[Line], source: Source) -> Iterator[Span]:
    lines = list({line.get("uuid") or number: line for number, line in enumerate(items)}.values())
    if all(line.get("isSidechain") for line in lines if recognises(line)):
        if source.in_folder and _has_parent(source, lines):
            raise NotTracesError(SUB_AGENT_LOG)
        lines = [line | {"isSidechain": False} for line in lines]
    for own in _split_sessions(lines):
        merged = heapq.merge(_drop_rewound(own), *_read_sub_agent_logs(source, own), key=_get_order)
        yield from _Reader(own).read(merged, source.report).to_spans()


def _has_parent(source: Source, lines: list[Line]) -> bool:
    name = f"{next(filter(recognises, lines)).get('sessionId')}.jsonl"
    return source.path is not None and any((folder / name).is_file() for folder in source.path.absolute().parents[:5])


def _read_sub_agent_logs(source: Source, lines: list[Line]) -> Iterator[list[Line]]:
    """Yield each sub-agent's lines, from a folder named after the session or, in earlier versions, beside its file."""
    if source.path is None:
        return
    beside = (
        source.path.with_name(f"agent-{name}.jsonl") for name in _map_agent_calls(lines) if re.fullmatch(r"\w+", name)
    )
    for path in (*sorted((source.path.with_suffix("") / "subagents").rglob("*.jsonl")), *beside):
        if path.is_file():
            yield [line for line in source.read_companion(path) if line.get("isSidechain")]


def _map_agent_calls(lines: list[Line]) -> dict[str, str]:
    """By a sub-agent's id, the first call that it answered."""
    calls: dict[str, str] = {}
    for line in filter(recognises, lines):
        if isinstance(outcome := line.get("toolUseResult"), dict) and outcome.get("agentId"):
            for result in _list_blocks(line, "tool_result"):
                calls.setdefault(str(outcome["agentId"]), result["tool_use_id"])
    return calls


def _split_sessions(lines: list[Line]) -> Iterator[list[Line]]:
    """A resumed session goes on under a new id. Another session starts with a line that has no parent."""
    start, session_id = 0, None
    for number, line in enumerate(lines):
        if "parentUuid" not in line or line.get("isSidechain"):
            continue
        if session_id not in (None, line.get("sessionId")) and not (
            line["parentUuid"] or line.get("logicalParentUuid")
        ):
            yield lines[start:number]
            start = number
        session_id = line.get("sessionId")
    yield lines[start:]


def _drop_rewound(lines: list[Line]) -> list[Line]:
    """A rewind leaves the old prompt and all that followed it in the file, and gives the new prompt the same parent."""
    prompts = [line for line in lines if line.get("parentUuid") and _is_prompt(line)]
    latest = {line["parentUuid"]: line for line in prompts}
    dropped = {line.get("uuid") for line in prompts if latest[line["parentUuid"]] is not line} - {None}
    for line in lines:
        if (line.get("parentUuid") or line.get("logicalParentUuid")) in dropped and line.get("uuid"):
            dropped.add(line["uuid"])
    return [line for line in lines if line.get("uuid") not in dropped]


def _is_prompt(line: Line) -> bool:
    is_user = recognises(line) and line["type"] == "user" and not _list_blocks(line, "tool_result")
    return is_user and not (line.get("isMeta") or line.get("isSidechain") or line.get("isCompactSummary"))


def _get_order(line: Line) -> tuple[int, int]:
    """Within one millisecond: the call, then the sub-agent, then its result."""
    return fields.guess_time(line.get("timestamp")), 1 if line.get("isSidechain") else 2 * (line.get("type") == "user")


def _list_blocks(line: Line, kind: str) -> list[Line]:
    parts = to_parts(line["message"].get("content"))
    return [part for part in parts if isinstance(part, dict) and part.get("type") == kind]


class _Reader:
    def __init__(self, lines: list[Line]) -> None:
        latest = next(filter(recognises, reversed(lines)), {})
        self._session = Session("claude-code", latest.get("sessionId") or latest.get("session_id"))
        self._session.version = latest.get("version")
        self._replies: dict[tuple[str | None, str], Entry] = {}
        self._calls: dict[str, Line] = {}
        # The calls that no sub-agent has been matched with yet, by their prompts.
        self._tasks: dict[str, str] = {}
        # The call that started a sub-agent, by the sub-agent's id and by the id of each of its lines.
        self._parent_calls = _map_agent_calls(lines)
        self._environment = ""

    def read(self, lines: Iterable[Line], report: Report) -> Session:
        for line in lines:
            parent_call = self._find_parent_call(line)
            # The CLI's own side work, such as a warm-up, is a sidechain that no call started.
            if parent_call or not line.get("isSidechain"):
                with self._session.catch_malformed(f"the line with the uuid {line.get('uuid')}", NAME, report):
                    self._add(line, parent_call)
        return self._session

    def _find_parent_call(self, line: Line) -> str | None:
        if not line.get("isSidechain"):
            return line.get("parent_tool_use_id")
        names = [name for name in (line.get("agentId"), line.get("parentUuid"), line.get("uuid")) if name]
        call_id = next((self._parent_calls[name] for name in names if name in self._parent_calls), None)
        if call_id is None and recognises(line):
            prompt = join_text(line["message"].get("content"))
            call_id = next((task for task, asked in self._tasks.items() if asked == prompt), None)
        if call_id:
            self._tasks.pop(call_id, None)
            self._parent_calls.update(dict.fromkeys(names, call_id))
        return call_id

    def _add(self, line: Line, parent_call: str | None) -> None:
        time_ns, started_by = fields.guess_time(line.get("timestamp")), self._calls.get(parent_call or "")
        agent = started_by and (started_by["input"].get("subagent_type") or started_by["name"])
        details: dict[str, Any] = {"agent": agent, "parent_call": parent_call}
        if isinstance(attachment := line.get("attachment"), dict):
            if attachment.get("type") == "queued_command":
                self._session.add("user", attachment.get("prompt"), time_ns, **details)
            else:
                self._session.add("system", loose_json.format_text(attachment), time_ns, **details)
        elif not recognises(line):
            return
        elif line["type"] == "assistant":
            self._add_reply(line, time_ns, details)
        else:
            content = line["message"].get("content")
            if not parent_call:
                self._add_environment(line, time_ns)
            is_context = line.get("isMeta") or all(
                join_text(part).startswith(_NOT_TYPED_BY_THE_USER) for part in to_parts(content)
            )
            role = "summary" if line.get("isCompactSummary") else "system" if is_context else "user"
            answered = (
                self._calls.get(block.get("tool_use_id", ""), {}) for block in _list_blocks(line, "tool_result")
            )
            delegated = any(call.get("name") in _DELEGATING_TOOLS for call in answered)
            self._session.add(role, content, time_ns, delegated=delegated, **details)

    def _add_environment(self, line: Line, time_ns: int) -> None:
        """Add the directory, branch and date. The model had them from the system prompt, which the file lacks."""
        known = {"Working directory": line.get("cwd"), "Git branch": line.get("gitBranch")}
        known["Date"] = str(line.get("timestamp") or "")[:10]
        text = "\n".join(f"{name}: {value}" for name, value in known.items() if value)
        if text and text != self._environment and not _list_blocks(line, "tool_result"):
            self._environment = text
            self._session.add("system", text, time_ns)

    def _add_reply(self, line: Line, time_ns: int, details: dict[str, Any]) -> None:
        message = line["message"]
        if message.get("model") == "<synthetic>":  # the CLI's own words, such as an API error
            return
        key = details["parent_call"], message.get("id") or line.get("uuid") or str(len(self._session.entries))
        if key not in self._replies:
            self._replies[key] = self._session.add("assistant", [], model=message.get("model"), **details)
        reply = self._replies[key]
        reply.time_ns, parts = time_ns, reply.message["content"]
        parts += [part for part in to_parts(message.get("content")) if part not in parts]
        # Each line repeats the counts of its whole reply, as far as they were known.
        if usage := message.get("usage"):
            reply.usage = parse_usage(usage, line.get("costUSD"), has_cache_apart=True)
        for call in _list_blocks(line, "tool_use"):
            if isinstance(call.get("input"), dict):
                self._calls[call["id"]] = call
                if isinstance(prompt := call["input"].get("prompt"), str):
                    self._tasks[call["id"]] = prompt
