"""The earlier turns of a conversation that the provider keeps, taken from the runs that recorded them.

They reach a later run as one more record, which is never stored. It is read as if the run's first prompt had repeated
them.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from otel_promises._dialects.genai import find_provider_conversation
from otel_promises._dialects.messages import read_messages
from otel_promises._dialects.reading import Message
from otel_promises._dialects.tree import Node, Tree
from otel_promises._model.run import Run
from otel_promises._model.span import LogRecord, Record

MAX_EARLIER_TURNS = 20
_RECORD = "otel_promises.earlier_turns"
# A run's answer is among its last replies, though a call that writes a title may come after it.
_LAST_REPLIES = 3
_SIGNS = ("previous_response", '"conversation"', "interaction.sequence")
_OPENAI_CONVERSATION = "conv_"


class Turn(NamedTuple):
    """A run, and the ids that link it to the turns before and after it."""

    run_id: str
    continues: str | None
    continued_by: Sequence[str]


def may_continue(records: Sequence[Record]) -> bool:
    """Whether the run may continue another. This is a quick filter that parses no message."""
    texts = (text for record in records for pair in record.attributes.items() for text in pair if isinstance(text, str))
    is_marked = any(find_provider_conversation(record.attributes) for record in records)
    return is_marked or any(sign in text for text in texts for sign in _SIGNS)


def find_keys(tree: Tree, conversation_id: str | None) -> tuple[str | None, tuple[str, ...]]:
    """The id by which the run continues an earlier turn, and those by which a later turn can continue it."""
    continues = opening.reading.continues if (opening := _find_opening(tree)) else None
    keys = [node.reading.response_id for node in tree.select("model")[-_LAST_REPLIES:]]
    keys += [conversation_id, continues if continues and continues.startswith(_OPENAI_CONVERSATION) else None]
    return continues, tuple(dict.fromkeys(filter(None, keys)))


def link(turns: Iterable[Turn]) -> dict[str, list[str]]:
    """For turns in the order in which they started: the ids of the runs before each, oldest first."""
    latest: dict[str, str] = {}
    earlier: dict[str, list[str]] = {}
    for turn in turns:
        if previous := latest.get(turn.continues or ""):
            earlier[turn.run_id] = [*earlier.get(previous, ()), previous][-MAX_EARLIER_TURNS:]
        latest.update(dict.fromkeys(turn.continued_by, turn.run_id))
    return earlier


def write_record(trace_id: str, previous: Run) -> LogRecord:
    """Return the conversation up to the end of `previous`, as a record of the trace `trace_id`."""
    is_whole = previous.steps and all(gap.hides_from is None for gap in previous.gaps)
    is_whole = is_whole and all(step.content == "whole" for step in previous.steps)
    # A response's id proves that no turn is missing in between. A conversation's id does not.
    responses = [key for key in previous.continued_by if key not in (previous.conversation_id, previous.continues)]
    body = {
        "system": list(dict.fromkeys(step.text for step in previous.steps if step.role == "system" and not step.depth)),
        "messages": list(_write_messages(previous)),
        "whole_after": responses if is_whole else [],
    }
    return LogRecord(trace_id, "", _RECORD, body=body)


def restore(tree: Tree, records: Sequence[Record]) -> None:
    """Put the earlier turns among the records into the prompt that continues them."""
    match next((r.body for r in reversed(records) if isinstance(r, LogRecord) and r.name == _RECORD), None):
        case {"system": list(told), "messages": list(messages), "whole_after": list(responses)}:
            if not (opening := _find_opening(tree)):
                return
            reading = opening.reading
            system = [message for message in reading.inputs if message.role == "system"]
            context = [Message("context", str(text)) for text in told if all(text != m.text for m in system)]
            rest = [message for message in reading.inputs if message.role != "system"]
            reading.inputs = [*system, *context, *read_messages(messages), *rest]
            reading.continues = None if reading.continues in responses else reading.continues


def _find_opening(tree: Tree) -> Node | None:
    own = {None, *(node.reading.response_id for node in tree.select("model"))}
    return next((n for n in tree.select("model", "agent") if n.reading.continues not in own and n.reading.inputs), None)


def _write_messages(run: Run) -> Iterator[dict[str, Any]]:
    """Answered calls get new ids, since a later turn may use the old ones again."""
    steps = [step for step in run.steps if not (step.depth or step.aside)]
    for step in steps:
        if step.role == "user":
            yield {"role": "user", "content": step.text}
        elif step.role == "tool":
            call_id = f"earlier-{step.number}" if step.caller else None
            yield {"role": "tool", "tool_call_id": call_id, "content": step.text, "is_error": bool(step.error)}
        elif step.role == "model":
            results = [result for result in steps if result.caller == step.number] if step.calls else []
            answered = [(f"earlier-{result.number}", result.call) for result in results if result.call]
            waiting = [(call.id, call) for call in step.calls if all(call != result.call for result in results)]
            calls = [{"id": key, "name": call.tool, "arguments": call.arguments} for key, call in answered + waiting]
            yield {"role": "assistant", "content": step.text, "tool_calls": calls}
