"""`record()`, for a hand-written loop that no instrumentation knows."""

from contextlib import ExitStack
from functools import cache
from types import TracebackType
from typing import Any, Self

from otel_promises._instrument.drops import log
from otel_promises._instrument.own_span import OwnSpan, get_final_output, to_text


class Recording:
    """One run of an agent. Use it with `with` or `async with`."""

    def __init__(
        self, agent: str, task: str | None, instructions: str | None, conversation_id: str | None, user_id: str | None
    ) -> None:
        self._attributes = {
            "gen_ai.operation.name": "invoke_agent",
            "gen_ai.agent.name": agent,
            "gen_ai.conversation.id": conversation_id,
            "user.id": user_id,
        }
        self._prompt = [_make_message(role, text) for role, text in (("system", instructions), ("user", task)) if text]
        self._stack = ExitStack()
        self._has_ended = False

    @property
    def run_id(self) -> str:
        """The id to give `diagnose`."""
        return f"{self._span.span.get_span_context().trace_id:032x}"

    def answer(self, text: Any) -> None:
        """Record what the agent finally told the user."""
        if self._has_ended:
            log.warning("otel-promises cannot record an answer after its `with record(...)` block has ended.")
        self._span.set("gen_ai.output.messages", [_make_message("assistant", get_final_output(text))])

    def __enter__(self) -> Self:
        self._span = OwnSpan(f"invoke_agent {self._attributes['gen_ai.agent.name']}", self._attributes)
        if not self._span.span.get_span_context().is_valid:
            _warn_of_no_provider()
        self._has_ended = False
        self._span.set("gen_ai.input.messages", self._prompt)
        self._stack.enter_context(self._span.activate())
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        self._stack.close()
        self._has_ended = True
        self._span.end(error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        self.__exit__(kind, error, traceback)


def record(
    agent: str,
    *,
    task: str | None = None,
    instructions: str | None = None,
    conversation_id: str | None = None,
    user_id: str | None = None,
) -> Recording:
    """Record one run. Give the system prompt as `instructions` if the agent may quote facts from it."""
    return Recording(agent, task, instructions, conversation_id, user_id)


@cache
def _warn_of_no_provider() -> None:
    log.warning("otel-promises is recording nothing: call instrument() before record().")


def _make_message(role: str, content: Any) -> dict[str, Any]:
    return {"role": role, "parts": [{"type": "text", "content": to_text(content)}]}
