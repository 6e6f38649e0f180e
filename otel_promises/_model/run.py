"""An agent run as ordered steps, with no trace of the framework that wrote it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from otel_promises._model.assessment import Evaluation, Reading
from otel_promises._model.promises import Act
from otel_promises._model.usage import Usage

# Opens each correction of the guard. It quotes the wrong value, so it must never count as evidence for it.
CORRECTION = "[answer check]"

# Before a conversation's id, where that could be taken for a path or for a run's id.
CONVERSATION_PREFIX = "conversation:"

Role = Literal["system", "user", "model", "tool"]
Termination = Literal["completed", "error", "budget", "aborted", "paused", "incomplete"]


@dataclass(frozen=True, slots=True)
class Call:
    """A tool call that a model asked for."""

    tool: str
    arguments: Any = None
    id: str | None = None


@dataclass(frozen=True, slots=True)
class Step:
    """One message of a run: a prompt, a model's reply or a tool's result. Steps are numbered from 1."""

    number: int
    role: Role
    trace_id: str
    span_id: str
    message_index: int | None = None
    agent: str | None = None
    text: str = ""
    # A model step asks for calls; a tool step answers one call, which step `caller` made.
    calls: tuple[Call, ...] = ()
    call: Call | None = None
    caller: int | None = None
    # What the instrumentation reported about a failure. Failures that only the text shows are left to analysis.
    error: str | None = None
    # The model step whose words this tool result or task only passes on.
    relays: int | None = None
    # 0 for the agent that talks to the user; one more for each delegation.
    depth: int = 0
    # A model call beside the conversation, such as one that writes its title.
    aside: bool = False
    # Known only from a later prompt's history, so the trace may not hold what it rested on.
    inherited: bool = False
    content: Literal["whole", "cut", "missing"] = "whole"
    # Of its span. A transcript has no clock.
    start_ns: int = 0
    end_ns: int = 0
    # A tool step whose times are those of its call, and not those of a later model call that was shown the result.
    is_timed: bool = False


@dataclass(frozen=True, slots=True)
class ModelCall:
    """One request to a model. One that failed has no step."""

    trace_id: str
    span_id: str
    step: int | None
    agent: str | None = None
    provider: str | None = None
    model: str | None = None
    usage: Usage = field(default_factory=Usage)
    start_ns: int = 0
    end_ns: int = 0
    error: str | None = None
    # Its counts are a share of its agent's total.
    is_estimated: bool = False


@dataclass(frozen=True, slots=True)
class RunGap:
    """Something that the trace does not show."""

    code: str
    steps: tuple[int, ...]
    message: str
    fix: str
    # From this step on, a value with no source may have one that we cannot see.
    hides_from: int | None = None


@dataclass(frozen=True, slots=True)
class Run:
    """The ordered steps of one agent run, and what else its trace says. This is the input of the analysis."""

    run_id: str
    trace_ids: tuple[str, ...]
    steps: tuple[Step, ...]
    answer: int | None = None
    termination: Termination = "completed"
    gaps: tuple[RunGap, ...] = ()
    tool_definitions: Mapping[str, str] = field(default_factory=dict)
    conversation_id: str | None = None
    user_id: str | None = None
    # The id under which the provider holds earlier turns, and the ids by which a later turn can name this one.
    continues: str | None = None
    continued_by: tuple[str, ...] = ()
    label: str | None = None
    service: str | None = None
    start_ns: int = 0
    end_ns: int = 0
    acts: tuple[Act, ...] = ()
    # The provider, the model, its settings and the service's version, as far as they are recorded.
    configuration: Mapping[str, str] = field(default_factory=dict)
    # Why the model stopped writing its last reply, and what ended the run if it did not complete.
    stop_reason: str | None = None
    error: str | None = None
    model_calls: tuple[ModelCall, ...] = ()
    # Model calls that failed leave no step.
    model_errors: tuple[str, ...] = ()
    # The steps after which the run waited for a person.
    pauses: tuple[int, ...] = ()
    # What judges and people have said about the run, oldest first.
    readings: tuple[Reading, ...] = ()
    evaluations: tuple[Evaluation, ...] = ()

    def step(self, number: int) -> Step:
        return self.steps[number - 1]

    @property
    def agent(self) -> str | None:
        return next((step.agent for step in self.steps if step.role == "model" and not step.depth), None)

    @property
    def history(self) -> set[int]:
        """The numbers of the steps that belong to earlier turns: those inherited, and the user's words before them."""
        own = next((s.number for s in self.steps if s.role == "model" and not s.inherited), len(self.steps))
        last = max((step.number for step in self.steps[:own] if step.inherited), default=0)
        asked = [step.number for step in self.steps[:own] if step.role == "user"]
        return {step.number for step in self.steps if step.inherited} | {n for n in asked[:-1] if n < last}

    @property
    def sent_back(self) -> set[int]:
        """The numbers of the model's replies that the guard answered with a correction, and the user never saw."""
        numbers, last_reply = set(), 0
        for step in self.steps:
            if step.role == "model":
                last_reply = step.number
            elif step.role == "user" and CORRECTION in step.text:
                numbers.add(last_reply)
        return numbers

    @property
    def task(self) -> str | None:
        """The user's words that opened this run. Turns that it only inherits come before them."""
        own = next((s.number for s in self.steps if s.role == "model" and not s.inherited), len(self.steps))
        return next(
            (step.text for step in reversed(self.steps[:own]) if step.role == "user" and CORRECTION not in step.text),
            None,
        )
