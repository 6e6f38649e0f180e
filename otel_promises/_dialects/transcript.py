"""A stored chat transcript as steps. It needs no assembly: its messages are already in order, each once."""

from collections.abc import Sequence

from otel_promises._dialects import blanks, configuration, ending
from otel_promises._dialects.messages import read_definitions, read_messages, read_system
from otel_promises._dialects.steps import Place, StepList
from otel_promises._model import loose_json
from otel_promises._model.run import Run
from otel_promises._model.span import TRANSCRIPT_INDEX, TRANSCRIPT_LABEL, TRANSCRIPT_MESSAGE, TRANSCRIPT_PREAMBLE, Span


def recognises(spans: Sequence[Span]) -> bool:
    return any(TRANSCRIPT_MESSAGE in span.attributes for span in spans)


def read(spans: Sequence[Span]) -> Run:
    root = next((span for span in spans if TRANSCRIPT_PREAMBLE in span.attributes), spans[0])
    preamble = loose_json.parse(str(root.attributes.get(TRANSCRIPT_PREAMBLE)))
    preamble = preamble if isinstance(preamble, dict) else {}
    steps = StepList()
    for message in read_system(preamble.get("system") or preamble.get("instructions")):
        steps.prompt(Place(root.trace_id, root.span_id), message)

    numbered = [
        (int(s.attributes[TRANSCRIPT_INDEX]), s) for s in spans if str(s.attributes.get(TRANSCRIPT_INDEX)).isdecimal()
    ]
    for index, span in sorted(numbered, key=lambda pair: pair[0]):
        for message in read_messages(span.attributes.get(TRANSCRIPT_MESSAGE)):
            named = message.role == "assistant" or (message.role == "tool" and not message.call_id)
            place = Place(span.trace_id, span.span_id, index, message.name if named else None)
            # Nothing was withheld from a transcript: null there means that the message had no words.
            message.text = message.text or ""
            if message.role == "assistant":
                steps.model(place, message)
            elif message.role != "tool":
                steps.prompt(place, message)
            elif message.call_id not in steps.spoken_ids:
                steps.shown_result(place, message)

    definitions = read_definitions(preamble)
    answer, label = ending.answer_of(steps, definitions), root.attributes.get(TRANSCRIPT_LABEL)
    return Run(
        root.trace_id,
        (root.trace_id,),
        tuple(steps.steps),
        answer=answer.number if answer else None,
        termination=ending.of_transcript(steps, answer),
        blanks=tuple(blanks.of_steps(steps, root.origin.scope_name)),
        tool_definitions=definitions,
        label=None if label is None else str(label),
        service=root.origin.service,
        configuration=configuration.of_calls([preamble]),
    )
