"""Trajectories of SWE-agent and mini-swe-agent. A command can be a block of text, and its output a user's message."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.sessions.session import Session, join_text, make_tool_use, to_parts
from otel_promises._formats.source import Source
from otel_promises._model.span import Span
from otel_promises._usage import parse_usage

NAME = "SWE-agent"
Item = dict[str, Any]

_COMMAND = re.compile(
    r"```(?:mswea_bash_command|bash)[ \t]*\r?\n(.*?)\r?\n```|<mswea_bash_command>(.*?)</mswea_bash_command>", re.DOTALL
)
_OUTPUT = re.compile(r'\s*(?:<returncode>|\{\s*"returncode")')
_OUT_OF_BUDGET = re.compile(r"LimitsExceeded|exit_cost|exit_context|exit_total_execution_time")


def recognises(item: Item) -> bool:
    if isinstance(item.get("history"), list) and isinstance(item.get("trajectory"), list):
        return True
    if not isinstance(messages := item.get("messages"), list):
        return False
    users = (message for message in messages if isinstance(message, dict) and message.get("role") == "user")
    is_marked = str(item.get("trajectory_format")).startswith("mini-swe-agent")
    return is_marked or any(_OUTPUT.match(join_text(message.get("content"))) for message in users)


def read(items: Iterable[Item], source: Source) -> Iterator[Any]:
    return source.read_each(items, _read_trajectory, NAME)


def _read_trajectory(item: Item) -> Iterator[Span]:
    info, is_mini = item.get("info") or {}, "history" not in item
    session = Session("mini-swe-agent" if is_mini else "swe-agent", item.get("instance_id") or item.get("id"))
    session.version, session.tools = info.get("mini_version") or info.get("swe_agent_version"), item.get("tools")
    status = str(info.get("exit_status") or "submitted")
    if status.lower() != "submitted":
        session.error = f"budget: {status}" if _OUT_OF_BUDGET.search(status) else status
    waiting: list[Any] = []
    for message in item["messages"] if is_mini else item["history"]:
        extra, role = message.get("extra") or {}, message.get("role")
        time_ns = fields.guess_time(extra.get("timestamp"))
        if message.get("is_demo"):
            continue
        if role == "assistant" or message.get("object") == "response":
            parts = _read_reply(message, f"step-{len(session.entries)}")
            waiting = [part["id"] for part in parts if part.get("type") == "tool_use"]
            response = extra["response"] if isinstance(extra.get("response"), dict) else message
            reply, usage = session.add("assistant", parts, time_ns, model=response.get("model")), response.get("usage")
            reply.usage = parse_usage(usage, extra.get("cost"))
        elif waiting and role != "system":
            named = message.get("tool_call_id") or message.get("call_id")
            call_id = waiting.pop(waiting.index(named) if named in waiting else 0)
            session.add_result(call_id, message.get("content", message.get("output")), time_ns)
        elif role != "exit":
            session.add(role or message["type"], message.get("content", message.get("output")), time_ns)
    return session.to_spans()


def _read_reply(message: Item, name: str) -> list[Item]:
    """Return the reply as parts: its text, and then its calls."""
    words, calls = join_text(message.get("thought") or message.get("content")), []
    for call in message.get("tool_calls") or ():
        calls.append(make_tool_use(call.get("id"), call["function"]["name"], call["function"].get("arguments")))
    for output in message["output"] if message.get("object") == "response" else ():
        if output.get("type") == "function_call":
            calls.append(make_tool_use(output.get("call_id"), output.get("name"), output.get("arguments")))
        elif output.get("type") == "message":
            words += join_text(output.get("content"))
    if calls:
        return [*to_parts(words), *calls]
    commands = [action.get("command") for action in (message.get("extra") or {}).get("actions") or ()]
    written = [match[1] or match[2] or "" for match in _COMMAND.finditer(words)]
    # The harness refuses a reply with several blocks.
    commands = [message["action"]] if message.get("action") else commands or written * (len(written) == 1)
    calls = [make_tool_use(f"{name}-{n}", "bash", {"command": command.strip()}) for n, command in enumerate(commands)]
    return [*to_parts(_COMMAND.sub("", words).strip() if calls else words), *calls]
