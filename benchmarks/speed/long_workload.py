"""A scripted coding agent that reads one 3 kB source file at each step. Each model span repeats the whole history."""

import json
import sysconfig
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from opentelemetry import trace

RESULT_CHARS = 3000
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


def history(steps: int, seed: int = 0) -> list[str]:
    """The task, and then a call and its result for each step, each as JSON text."""
    messages = [
        _message("user", {"type": "text", "content": "Read the modules in turn, and give the last one's size."})
    ]
    for step in range(1, steps + 1):
        call = {"type": "tool_call", "id": f"call_{step}", "name": "read_next_file", "arguments": {}}
        shown = {"type": "tool_call_response", "id": f"call_{step}", "response": result(step, seed)}
        messages += _message("assistant", call), _message("tool", shown)
    return messages


def result(step: int, seed: int = 0) -> str:
    start = (step + 7 * seed) * RESULT_CHARS % (len(_source()) - RESULT_CHARS)
    content = _source()[start : start + RESULT_CHARS]
    return json.dumps({"file": f"module_{step}.py", "size_bytes": size_of(step), "content": content})


def attributes_of_step(messages: list[str], step: int, seed: int = 0) -> list[tuple[str, dict[str, Any]]]:
    """The names and attributes of its model span and its tool span."""
    model = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": "scripted",
        "gen_ai.input.messages": f"[{', '.join(messages[: 2 * step - 1])}]",
        "gen_ai.output.messages": f"[{messages[2 * step - 1]}]",
    }
    tool = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "read_next_file",
        "gen_ai.tool.call.id": f"call_{step}",
        "gen_ai.tool.call.arguments": "{}",
        "gen_ai.tool.call.result": result(step, seed),
    }
    return [("chat scripted", model), ("execute_tool read_next_file", tool)]


def play(tracer: trace.Tracer, steps: int, seed: int = 0) -> Iterator[float]:
    """Make each step's spans under the current span. Yields the CPU seconds that ending them took on this thread."""
    messages = history(steps, seed)
    for step in range(1, steps + 1):
        seconds = 0.0
        for name, attributes in attributes_of_step(messages, step, seed):
            span = tracer.start_span(name, attributes=attributes)
            began = time.thread_time()
            span.end()
            seconds += time.thread_time() - began
        yield seconds


def finish(tracer: trace.Tracer, steps: int, seed: int = 0) -> None:
    """The model call that gives the answer."""
    name, attributes = attributes_of_step(history(steps + 1, seed), steps + 1, seed)[0]
    said = _message("assistant", {"type": "text", "content": answer(steps)})
    tracer.start_span(name, attributes=attributes | {"gen_ai.output.messages": f"[{said}]"}).end()
