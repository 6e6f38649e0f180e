"""The growing list of a run's steps. It pairs each result with its call, for spans and transcripts alike."""

import re
from dataclasses import dataclass, replace
from typing import Any

from otel_promises._dialects.reading import Message
from otel_promises._dialects.tree import name_delegate, normalize_tool_name
from otel_promises._model.run import Call, Role, Step
from otel_promises._text import loose_json

# Tools through which an agent only speaks. Their result is its own answer, and no evidence for it.
_ANSWER_TOOL = re.compile(r"(?:submit|give|provide|return)?(?:final(?:answer|result|response|output)|answer)")
HANDOFF_TOOL = re.compile(r"transfer_?to|hand_?(?:off|over)|escalat", re.IGNORECASE)
_CODE = re.compile(r"```[\w+-]*\n(.*?)```|<code>((?:(?!<code>).)*?)</code>", re.DOTALL)
_MIN_QUOTED_CHARS = 12
_QUOTABLE_STEPS = 50


@dataclass(frozen=True, slots=True)
class StepLocation:
    """Where a step is recorded, and in whose conversation."""

    trace_id: str
    span_id: str
    message_index: int | None = None
    agent: str | None = None
    depth: int = 0
    thread: object = None
    inherited: bool = False


def is_answer_tool(name: str | None) -> bool:
    return _ANSWER_TOOL.fullmatch(normalize_tool_name(name)) is not None


def extract_answer_text(arguments: Any) -> str:
    """The words in the arguments of an answer tool."""
    if isinstance(arguments, dict) and len(arguments) == 1 and isinstance(only := next(iter(arguments.values())), str):
        return only
    return loose_json.format_text(arguments)


def extract_code(text: str) -> str:
    return "\n".join(match[1] or match[2] or "" for match in _CODE.finditer(text))


class StepList:
    """A run's steps so far, and the calls that still lack a result. Steps are numbered from 1."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.threads: dict[int, object] = {}
        self.open_calls: list[tuple[int, Call]] = []
        self.answered: dict[str, int] = {}
        self.spoken_ids: set[str | None] = set()
        self.opaque: list[int] = []
        self.uncalled: list[int] = []
        self.hosted: set[int] = set()
        self.unknown: dict[int, str] = {}

    def __getitem__(self, number: int) -> Step:
        return self.steps[number - 1]

    def update(self, number: int, **changes: Any) -> None:
        self.steps[number - 1] = replace(self[number], **changes)

    def find_last_model_step(self) -> Step | None:
        return next((step for step in reversed(self.steps) if step.role == "model"), None)

    def add_prompt(self, place: StepLocation, message: Message, *, delegated: bool = True) -> Step:
        """A system or user message. If it may be `delegated`, an open call of another thread is what wrote it."""
        role: Role = "user" if message.role == "user" else "system"
        delegators = [number for number, _ in self.open_calls if delegated and self.threads[number] != place.thread]
        relays = self._find_quoted_step(message.text, place.thread, 0) or (delegators[-1] if delegators else None)
        return self._add(role, place, message, relays=relays if role == "user" else None)

    def add_reply(self, place: StepLocation, message: Message) -> Step:
        calls = tuple(call for call in message.calls if not is_answer_tool(call.tool))
        if answers := [call for call in message.calls if call not in calls]:
            self.spoken_ids.update(call.id for call in answers if call.id)
            message = replace(message, text="\n".join(extract_answer_text(call.arguments) for call in answers) or None)
        withheld = message.text is None and all(call.arguments is None for call in calls)
        step = self._add("model", place, replace(message, text=None if withheld else message.text or ""), calls=calls)
        self.open_calls += [(step.number, call) for call in calls]
        return step

    def add_summary(self, place: StepLocation, message: Message) -> None:
        """A model's summary of the steps before it. It is checked like its other words, and later steps relay it."""
        if message.text:
            written = self._add("model", place, message, aside=True)
            self._add("user", place, message, relays=written.number)

    def attach_call(self, number: int, call: Call) -> None:
        """Record a call that the model's own message does not show as one."""
        self.update(number, calls=(*self[number].calls, call))
        self.open_calls.append((number, call))

    def assign_call_ids(self, number: int, calls: tuple[Call, ...]) -> bool:
        """Give a step's calls the ids that a later prompt shows for them. False if they are other calls."""
        known = self[number].calls
        if not known or any(call.id for call in known) or [c.tool for c in known] != [c.tool for c in calls]:
            return False
        for old, new in zip(known, calls, strict=True):
            if (number, old) in self.open_calls:
                self.open_calls[self.open_calls.index((number, old))] = (number, new)
            elif new.id:
                self.spoken_ids.add(new.id)
        if any(entry[0] == number for entry in self.open_calls):
            self.update(number, calls=calls)
        return True

    def find_open_call(self, call_id: str | None, tool: str | None, arguments: Any = None) -> tuple[int, Call] | None:
        """Find the open call by id; without ids, by name and arguments, and then by name in order."""
        latest_first = sorted(self.open_calls, key=lambda entry: -entry[0])
        if call_id and (by_id := next((entry for entry in latest_first if entry[1].id == call_id), None)):
            return by_id
        candidates = [
            (number, call)
            for number, call in latest_first
            if not (call_id and call.id) and (not tool or normalize_tool_name(call.tool) == normalize_tool_name(tool))
        ]
        same_arguments = (entry for entry in candidates if _has_same_arguments(entry[1].arguments, arguments))
        return next(same_arguments, None) or next(iter(candidates), None)

    def add_result(
        self, place: StepLocation, message: Message, arguments: Any = None, error: str | None = None
    ) -> Step:
        caller, call = None, Call(message.name or "", arguments, message.call_id)
        if entry := self.find_open_call(message.call_id, message.name, arguments):
            self.open_calls.remove(entry)
            caller, call = entry
            if call.arguments is None and arguments is not None:
                complete = replace(call, arguments=arguments)
                self.update(caller, calls=tuple(complete if c is call else c for c in self[caller].calls))
                call = complete
            place = replace(place, agent=self[caller].agent or place.agent)
        relays = self._find_quoted_step(message.text, self.threads[caller], caller) if caller else None
        if caller and relays:
            self._mark_delegated(caller, relays, name_delegate(call.tool, call.arguments))
        if message.text and not message.cut and loose_json.is_cut_short(message.text):
            message = replace(message, cut=True)
        error = error or ("error" if message.failed else None)
        step = self._add("tool", place, message, call=call, caller=caller, relays=relays, error=error)
        if call.id:
            self.answered[call.id] = step.number
        return step

    def add_result_from_history(self, place: StepLocation, message: Message) -> Step:
        """A result known from a conversation. With no call to answer, it follows from the message before it."""
        if not self.find_open_call(message.call_id, message.name):
            if message.call_id:
                self.uncalled.append(len(self.steps) + 1)
            elif asker := self._find_caller(place):
                code = extract_code(asker.text)
                self.attach_call(asker.number, Call(message.name or "code", {"code": code} if code else None))
        return self.add_result(place, message)

    def complete(self, number: int, message: Message) -> None:
        """Fill a step whose own span lacked content from the copy that a later prompt holds."""
        step = self[number]
        better = message.text is not None and (not message.cut or len(message.text) > len(step.text))
        if step.content != "whole" and better:
            relays = step.caller and self._find_quoted_step(message.text, self.threads[step.caller], step.caller)
            self.update(number, text=message.text, content="cut" if message.cut else "whole", relays=relays or None)

    def _find_caller(self, place: StepLocation) -> Step | None:
        mine = (s for s in reversed(self.steps) if s.role == "model" and self.threads[s.number] == place.thread)
        return next(mine, None)

    def _add(self, role: Role, place: StepLocation, message: Message, **fields: Any) -> Step:
        step = Step(
            len(self.steps) + 1,
            role,
            place.trace_id,
            place.span_id,
            place.message_index,
            place.agent,
            str(message.text or ""),
            depth=place.depth,
            inherited=place.inherited,
            content="cut" if message.cut else "missing" if message.text is None and not message.opaque else "whole",
            **fields,
        )
        self.steps.append(step)
        self.threads[step.number] = place.thread
        if message.unknown:
            self.unknown[step.number] = message.unknown
        elif message.opaque:
            self.opaque.append(step.number)
        if message.hosted:
            self.hosted.add(step.number)
        return step

    def _find_quoted_step(self, text: str | None, thread: object, after: int) -> int | None:
        """The latest step of another conversation whose words the text repeats."""
        for step in reversed(self.steps[after:][-_QUOTABLE_STEPS:] if text else ()):
            if step.role != "model" or step.calls or self.threads[step.number] == thread:
                continue
            said = step.text.strip()
            escaped = loose_json.format_text([said])[2:-2]
            if (
                text
                and said
                and (said == text.strip() or (len(said) >= _MIN_QUOTED_CHARS and (said in text or escaped in text)))
            ):
                return step.number
        return None

    def _mark_delegated(self, caller: int, answer: int, name: str | None) -> None:
        """In a plain loop nothing marks a sub-agent, except that its answer comes back as a result."""
        for step in self.steps[caller:answer]:
            if self.threads[step.number] == self.threads[answer] and step.depth <= self[caller].depth:
                self.update(step.number, depth=self[caller].depth + 1, agent=step.agent or name)


def _has_same_arguments(asked: Any, recorded: Any) -> bool:
    """Some tool spans hold the bare value where the call has a single argument."""
    return bool(asked == recorded or (isinstance(asked, dict) and list(asked.values()) == [recorded]))
