"""What a rule of the user's own is given, and what it returns. All but `Rule` and `RULE_PREFIX` is public."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from fnmatch import fnmatchcase
from typing import Any, Protocol, TypeVar

from otel_promises._model.run import Role

# Before a rule's name, in `found_by` and in the setting `off`.
RULE_PREFIX = "rule:"
_MARK = "_is_otel_promises_rule"


@dataclass(frozen=True, slots=True)
class StepView:
    """A prompt, a message or a tool's result. `step` is its number, as `otel-promises show` prints it."""

    step: int
    role: Role
    text: str
    agent: str | None


@dataclass(frozen=True, slots=True, eq=False)
class CallView:
    """A tool call that the agent made at `step`. JSON is given as read-only mappings and tuples."""

    step: int
    tool: str
    arguments: Any
    # Both are None while the call has no result.
    result: Any
    result_step: int | None
    failed: bool


@dataclass(frozen=True, slots=True, eq=False)
class ValueView:
    """A number, id, date or the like in the agent's words at `step`."""

    step: int
    text: str
    kind: str
    number: float | None
    unit: str | None
    sentence: str


@dataclass(frozen=True, slots=True)
class RunView:
    """One run as a rule sees it, with the earlier turns that its prompts repeat."""

    steps: tuple[StepView, ...]
    calls: tuple[CallView, ...]
    values: tuple[ValueView, ...]
    answer: StepView | None
    user_id: str | None

    def results(self, tool: str = "*", *, before: int | None = None) -> tuple[CallView, ...]:
        """That tool's calls that have a result and did not fail. With `before`, those answered before that step."""
        return tuple(
            call
            for call in self.calls
            if call.result_step and not call.failed and (before is None or call.result_step < before)
            if call.tool == tool or fnmatchcase(call.tool, tool)
        )


@dataclass(frozen=True, slots=True)
class Fault:
    """What a rule found wrong: a value, a call or a step of the agent, and why."""

    at: ValueView | CallView | StepView
    reason: str
    _: KW_ONLY
    kind: str = "other"
    # Narrows a step to these words, or a call to this argument's value.
    words: str | None = None
    # The earlier result or message that shows it to be wrong.
    source: CallView | StepView | None = None
    # An unsure fault makes the run suspect, and not poisoned.
    sure: bool = True


RuleFunction = Callable[[RunView], Iterable[Fault] | Fault | None]
_Function = TypeVar("_Function", bound=RuleFunction)


def rule(function: _Function) -> _Function:
    """Mark a function as a rule, so that it is found when its file or module is loaded.

    The function takes a `RunView` and yields a `Fault` for each thing that is wrong.
    """
    setattr(function, _MARK, True)
    return function


def is_marked(found: object) -> bool:
    return callable(found) and getattr(found, _MARK, None) is True


class Rule(Protocol):
    """A rule that has been loaded."""

    @property
    def name(self) -> str: ...

    @property
    def function(self) -> RuleFunction: ...

    @property
    def fingerprint(self) -> str:
        """It changes when the rule does."""
