"""A scripted coding agent that reads one 3 kB source file at each step. Each model span repeats the whole history.

With `is_short`, its files have 300 characters and a model span holds only the newest message.
"""

import json
import sysconfig
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from opentelemetry import trace

RESULT_CHARS = 3000
_SHORT_RESULT_CHARS = 300
AGENT = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "coder"}


@cache
def _source() -> str:
    """Python's own library."""
    return "".join(path.read_text("utf-8") for path in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))[:60])


def _message(role: str, part: dict[str, Any]) -> str:
    return json.dumps({"role": role, "parts": [part]})


def size_of(step: int) -> int:
    """What the result of this step gives as its file's size."""
    return 41_000 + 37 * step


def answer(step: int, *, is_right: bool = True) -> str:
    return f"The size of module_{step}.py is {size_of(step) if is_right else 987_654:,} bytes."


def history(steps: int, seed: int = 0, *, is_short: bool = False) -> list[str]:
    """The task, and then a call and its result for each step, each as JSON text."""
    messages = [
        _message("user", {"type": "text", "content": "Read the modules in turn, and give the last one's size."})
    ]
    for step in range(1, steps + 1):
        call = {"type": "tool_call", "id": f"call_{step}", "name": "read_next_file", "arguments": {}}
        shown = {"type": "tool_call_response", "id": f"call_{step}", "response": result(step, seed, is_short=is_short)}
        messages += _message("assistant", call), _message("tool", shown)
    return messages


def result(step: int, seed: int = 0, *, is_short: bool = False) -> str:
    start = (step + 7 * seed) * RESULT_CHARS % (len(_source()) - RESULT_CHARS)
    content = _source()[start : start + (_SHORT_RESULT_CHARS if is_short else RESULT_CHARS)]
    return json.dumps({"file": f"module_{step}.py", "size_bytes": size_of(step), "content": content})


def attributes_of_step(
    messages: list[str], step: int, seed: int = 0, *, is_short: bool = False
) -> list[tuple[str, dict[str, Any]]]:
    """The names and attributes of its model span and its tool span."""
    model = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "scripted",
        "gen_ai.input.messages": f"[{', '.join(messages[2 * step - 2 if is_short else 0 : 2 * step - 1])}]",
        "gen_ai.output.messages": f"[{messages[2 * step - 1]}]",
    }
    tool = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "read_next_file",
        "gen_ai.tool.call.id": f"call_{step}",
        "gen_ai.tool.call.arguments": "{}",
        "gen_ai.tool.call.result": result(step, seed, is_short=is_short),
    }
    return [("chat scripted", model), ("execute_tool read_next_file", tool)]


def play(tracer: trace.Tracer, steps: int, seed: int = 0, *, is_short: bool = False) -> Iterator[float]:
    """Make each step's spans under the current span. Yields the CPU seconds that they took on this thread."""
    messages = history(steps, seed, is_short=is_short)
    for step in range(1, steps + 1):
        seconds = 0.0
        for name, attributes in attributes_of_step(messages, step, seed, is_short=is_short):
            began = time.thread_time()
            tracer.start_span(name, attributes=attributes).end()
            seconds += time.thread_time() - began
        yield seconds


def finish(tracer: trace.Tracer, steps: int, seed: int = 0, *, is_short: bool = False) -> None:
    """The model call that gives the answer."""
    messages = history(steps + 1, seed, is_short=is_short)
    name, attributes = attributes_of_step(messages, steps + 1, seed, is_short=is_short)[0]
    said = _message("assistant", {"type": "text", "content": answer(steps)})
    tracer.start_span(name, attributes=attributes | {"gen_ai.output.messages": f"[{said}]"}).end()
