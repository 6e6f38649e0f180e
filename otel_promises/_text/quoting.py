"""Steps as an assessor reads them, and quotations of them."""

import json
import re
from collections.abc import Sequence

from otel_promises._model.assessment import Quote
from otel_promises._model.run import Call, Run, Step

_ESCAPES = re.compile(r"(?<!\\)(?:\\u(?!00[01])[0-9a-fA-F]{4})+")


def write_quotable_text(step: Step) -> str:
    """All that can be quoted from a step. A model step's own text comes first and is unchanged."""
    if step.role == "model":
        return "\n".join([step.text, *map(format_call, step.calls)])
    error = [f"error: {step.error}"] if step.error and step.error not in step.text else []
    return "\n".join([_ESCAPES.sub(_unescape, step.text), *error])


def format_call(call: Call) -> str:
    arguments = call.arguments
    if not isinstance(arguments, str):
        arguments = "" if arguments is None else json.dumps(arguments, ensure_ascii=False, default=str)
    return f"calls {call.tool}({arguments})"


def quote_step(run: Run, number: int, words: str = "") -> Quote:
    if not 1 <= number <= len(run.steps):
        return Quote(words=words)
    step = run.step(number)
    place = (step.trace_id, step.span_id, step.message_index, step.role)
    return Quote(*place, len(find_quoted_steps(run.steps[: number - 1], Quote(*place))), words)


def find_quoted_steps(steps: Sequence[Step], quote: Quote) -> list[Step]:
    """The steps with the quotation's span, message and role."""
    place = (quote.span_id, quote.message_index, quote.role, quote.trace_id)
    return [step for step in steps if (step.span_id, step.message_index, step.role, step.trace_id) == place]


def has_read_to_the_end(run: Run, last: Quote) -> bool:
    return bool(run.steps) and last == quote_step(run, len(run.steps))


def _unescape(match: re.Match[str]) -> str:
    return str(json.loads(f'"{match[0]}"')).encode(errors="replace").decode()
