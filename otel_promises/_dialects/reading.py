"""The types in which a dialect returns the content of one span."""

from dataclasses import dataclass, field
from typing import Any, Literal

from otel_promises._model.run import Call

SpanRole = Literal["model", "tool", "agent", "chain", "guard"]


class TruncatedText(str):
    """A string that an attribute length limit has shortened."""

    __slots__ = ()


@dataclass(slots=True)
class Message:
    """One chat message, whichever provider's shape it came in."""

    # "context" is a framework's retelling of other steps, and "summary" a model's, written to compact them.
    role: Literal["system", "user", "assistant", "tool", "context", "summary"]
    # None where the instrumentation kept the message and withheld its content.
    text: str | None = None
    calls: tuple[Call, ...] = ()
    call_id: str | None = None
    name: str | None = None
    failed: bool = False
    cut: bool = False
    # It holds something that the model saw and we cannot read, such as an image.
    opaque: bool = False
    # The result of a tool that the provider ran itself.
    hosted: bool = False
    # A role or a kind of part that we do not know, as the source spells it.
    unknown: str | None = None


@dataclass(slots=True)
class SpanReading:
    """The content of one span. All fields are optional; of several dialects, the first to fill a field wins."""

    inputs: list[Message] = field(default_factory=list)
    outputs: list[Message] = field(default_factory=list)
    definitions: dict[str, str] = field(default_factory=dict)
    finish_reason: str | None = None
    response_id: str | None = None
    # The provider holds earlier turns under this id, and the request did not repeat them.
    continues: str | None = None
    tool: str | None = None
    arguments: Any = None
    call_id: str | None = None
    result: Message | None = None
    agent: str | None = None
    conversation_id: str | None = None
