"""Builds a `Run` from a transcript's spans. These need no assembly: each message is there once, in order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from otel_promises._dialects import configuration, ending, gap_fixes, gaps, model_calls
from otel_promises._dialects.identity import find_conversation, find_user
from otel_promises._dialects.messages import read_definitions, read_messages, read_system, to_optional_text
from otel_promises._dialects.reading import Message
from otel_promises._dialects.steps import StepList, StepLocation
from otel_promises._model.run import Run, RunGap
from otel_promises._model.span import (
    TRANSCRIPT_DELEGATED,
    TRANSCRIPT_INDEX,
    TRANSCRIPT_LABEL,
    TRANSCRIPT_MESSAGE,
    TRANSCRIPT_PARENT_CALL,
    TRANSCRIPT_PREAMBLE,
    Span,
)
from otel_promises._text import loose_json


def recognises(spans: Sequence[Span]) -> bool:
    return any(TRANSCRIPT_MESSAGE in span.attributes for span in spans)


def read(spans: Sequence[Span]) -> Run:
    root = next((span for span in spans if TRANSCRIPT_PREAMBLE in span.attributes), spans[0])
    preamble = loose_json.parse(str(root.attributes.get(TRANSCRIPT_PREAMBLE)))
    preamble = preamble if isinstance(preamble, dict) else {}
    reader = _Reader()
    steps = reader.steps
    for message in read_system(preamble.get("system") or preamble.get("instructions")):
        steps.add_prompt(StepLocation(root.trace_id, root.span_id), message)
    numbered = [
        (int(s.attributes[TRANSCRIPT_INDEX]), s) for s in spans if str(s.attributes.get(TRANSCRIPT_INDEX)).isdecimal()
    ]
    for index, span in sorted(numbered, key=lambda pair: pair[0]):
        reader.add(index, span)

    definitions, label = read_definitions(preamble), root.attributes.get(TRANSCRIPT_LABEL)
    error = root.status_message if root.status == "error" else None
    answer = None if error else ending.find_answer(steps, definitions)
    version = root.origin.resource.get("service.version")
    return Run(
        root.trace_id,
        (root.trace_id,),
        tuple(steps.steps),
        answer=answer.number if answer else None,
        termination=ending.classify_error(error) if error else ending.classify_transcript_end(steps, answer),
        gaps=(*gaps.find_step_gaps(steps, root.origin.scope_name), *reader.find_gaps()),
        tool_definitions=definitions,
        conversation_id=find_conversation([root]),
        user_id=find_user([root]),
        label=None if label is None else str(label),
        service=root.origin.service,
        start_ns=root.start_ns,
        end_ns=root.end_ns,
        configuration=configuration.read_configuration([preamble])
        | ({} if version is None else {"version": str(version)}),
        error=error,
        model_calls=model_calls.read_transcript(steps.steps, spans, preamble.get("model")),
    )


class _Reader:
    """Turns messages into steps. A sub-agent's messages are a thread, named by the id of the call that started it."""

    def __init__(self) -> None:
        self.steps = StepList()
        self._callers: dict[str | None, int] = {}
        self._last_replies: dict[object, int] = {}
        self._unseen_sub_agents: list[int] = []
        self._opens_with_summary = False

    def add(self, index: int, span: Span) -> None:
        thread, first = to_optional_text(span.attributes.get(TRANSCRIPT_PARENT_CALL)), len(self.steps.steps)
        caller = self._callers.get(thread) if thread else None
        depth = self.steps[caller].depth + 1 if caller else 1 if thread else 0
        for message in read_messages(span.attributes.get(TRANSCRIPT_MESSAGE)):
            named = message.role == "assistant" or (message.role == "tool" and not message.call_id)
            agent = to_optional_text(span.attributes.get("gen_ai.agent.name")) or (message.name if named else None)
            place = StepLocation(span.trace_id, span.span_id, index, agent, depth, thread)
            # Nothing was withheld from a transcript: null there means that the message had no words.
            message.text = message.text if message.hosted else message.text or ""
            if message.role == "assistant":
                self._last_replies[thread] = number = self.steps.add_reply(place, message).number
                self._callers.update(dict.fromkeys((call.id for call in message.calls), number))
            elif message.role == "summary":
                self._opens_with_summary |= not self._last_replies
                self.steps.add_summary(replace(place, inherited=not self._last_replies), message)
            elif message.role != "tool":
                step = self.steps.add_prompt(place, message, delegated=False)
                if caller and step.role == "user":
                    self.steps.update(step.number, relays=caller)
            elif message.call_id not in self.steps.spoken_ids:
                self._add_result(place, message, span)
        for step in self.steps.steps[first:] if span.end_ns else ():
            self.steps.update(step.number, start_ns=span.start_ns, end_ns=span.end_ns, is_timed=step.role == "tool")

    def _add_result(self, place: StepLocation, message: Message, span: Span) -> None:
        step = self.steps.add_result_from_history(place, message)
        if message.call_id and not message.failed and (reply := self._last_replies.get(message.call_id)):
            self.steps.update(step.number, relays=reply)
        elif span.attributes.get(TRANSCRIPT_DELEGATED) and not message.failed:
            self._unseen_sub_agents.append(step.number)

    def find_gaps(self) -> Iterator[RunGap]:
        if self._opens_with_summary:
            message = "The conversation opens with a summary of earlier turns, which the file does not hold."
            yield RunGap("history_elsewhere", (), message, gap_fixes.HISTORY_COMPACTED, 1)
        # A sub-agent in the background works after its call has returned.
        results = (self.steps[number] for number in self._unseen_sub_agents)
        if unseen := [step.number for step in results if not (step.call and step.call.id in self._last_replies)]:
            message = "A sub-agent's steps are not in the log, so what it reported could not be checked."
            yield RunGap("span_missing", tuple(unseen), message, gap_fixes.SUB_AGENT_MISSING)
