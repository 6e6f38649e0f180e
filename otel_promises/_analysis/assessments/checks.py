"""The checks of an assessment that need only the run's text. `apply` adds those that need the claims."""

import re
from dataclasses import dataclass, field
from typing import cast, get_args

from otel_promises._analysis.assessments.arithmetic import (
    Calculation,
    calculate,
    confirms,
    find_foreign_operand,
    read_figures,
)
from otel_promises._analysis.assessments.quotes import Located, find_step, find_words, locate
from otel_promises._model.assessment import Assessment, Quote, Reading
from otel_promises._model.diagnosis import FaultKind, Kind
from otel_promises._model.run import CORRECTION, Run, Step
from otel_promises._queries import find_label
from otel_promises._text.quoting import format_call, has_read_to_the_end, write_quotable_text

# These say that something is absent, so there may be no words to quote against them.
_NEED_NO_SOURCE = ("fabricated", "unperformed_action")
_MIN_DISTINCT_CHARS = 4
_FIELD_NAME = re.compile(r"""["']\w{1,60}\\*["']\s?:""")


@dataclass(slots=True)
class Checked:
    """An assessment with its quotations located. `dropped` says why it failed a check."""

    reading: Reading
    said: Assessment
    at: Located | None = None
    source: Located | None = None
    calculation: Calculation | None = None
    # Whether an operand of it is a figure of the run, and not only counts and unit factors.
    uses_figures: bool = False
    uses: list[Located] = field(default_factory=list)
    kind: FaultKind | None = None
    sure: bool = True
    # The check that failed.
    dropped: str | None = None


def list_latest_readings(run: Run) -> list[Reading]:
    """The latest reading of each judge, oldest first, and then the label."""
    latest = {reading.assessor: reading for reading in run.readings if reading.role == "judge"}
    return [*sorted(latest.values(), key=lambda reading: reading.time_ns), *filter(None, [find_label(run.readings)])]


def is_whole(run: Run, reading: Reading) -> bool:
    return reading.whole and has_read_to_the_end(run, reading.last)


def is_evidence(step: Step) -> bool:
    return step.role != "model" and not step.relays and CORRECTION not in step.text


def is_echo(step: Step, value: str) -> bool:
    """Whether the step is the result of a call that was passed this value."""
    return step.call is not None and find_words(value, format_call(step.call), whole_words=True) is not None


def check_readings(run: Run) -> list[Checked]:
    judged = (reading for reading in list_latest_readings(run) if reading.role == "judge")
    found = [Checked(reading, said) for reading in judged for said in reading.assessments]
    for item in found:
        item.dropped = _check_quotations(run, item) or _check_arithmetic(run, item)
        if item.said.outcome == "fault" and not item.dropped:
            item.dropped = _check_fault(run, item)
    return found


def _check_quotations(run: Run, item: Checked) -> str | None:
    said = item.said
    if (step := find_step(run, said.at)) is None:
        return "the step does not exist"
    is_helper = step.role == "tool" and step.agent is not None and not (step.call and step.call.arguments)
    if step.role != "model" and not (is_helper and said.outcome == "cause"):
        return "the step is not the agent's"
    if (at := locate(run, said.at)) is None or not (at.words or said.outcome == "cause"):
        return "the quoted words are not in the step"
    item.at, item.sure = at, said.sure
    if said.source and not _names_only_a_step(run, said.source):
        if (source := locate(run, said.source)) is None:
            return "the source's words are not in its step"
        # What a call came to can show that it did no harm.
        is_own_result = said.outcome == "sound" and source.step.caller == step.number
        if source.step.number > step.number and not is_own_result:
            return "the source comes after the step"
        item.source = source
    uses = filter(None, (locate(run, use) for use in said.uses))
    item.uses = [
        use
        for use in uses
        if use.step.role == "model" and (use.step.number, use.start) > (step.number, at.end) and use.words
    ]
    return None


def _names_only_a_step(run: Run, quote: Quote) -> bool:
    step = find_step(run, quote)
    return step is not None and not quote.words and bool(write_quotable_text(step).strip())


def _check_arithmetic(run: Run, item: Checked) -> str | None:
    said = item.said
    if not said.expression or item.at is None:
        return None
    # What is no calculation, such as a comparison, is not wrong. The assessment must then stand without it.
    if (calculation := calculate(said.expression)) is None:
        return None
    if not calculation.is_right:
        return "the expression does not give its result"
    # The agent's own figures can show that it added them up wrongly, but cannot vouch for themselves.
    shown = [step for step in run.steps[: item.at.step.number] if said.outcome == "fault" or is_evidence(step)]
    figures = read_figures("\n".join(map(write_quotable_text, shown)))
    if (foreign := find_foreign_operand(calculation, figures)) is not None:
        return f"the operand {foreign:g} is not in the run" if said.kind == "miscalculated" else None
    item.calculation = calculation
    item.uses_figures = (
        calculation.is_moment or not calculation.operands or not figures.isdisjoint(calculation.operands)
    )
    return None


def _check_fault(run: Run, item: Checked) -> str | None:
    said = item.said
    if said.kind not in get_args(Kind) or item.at is None:
        return "the kind is not one of the kinds of fault"
    item.kind = cast(Kind, said.kind)
    if item.kind == "miscalculated" and item.calculation and confirms(item.calculation, said.value or item.at.words):
        return "the expression gives the value that it accuses"
    if not (item.source or item.calculation or item.kind in _NEED_NO_SOURCE):
        return "no source is quoted"
    if item.kind in _NEED_NO_SOURCE and not item.source:
        hidden = any(blank.hides_from and blank.hides_from <= item.at.step.number for blank in run.gaps)
        # Only a value can be looked for in the text that the assessor was not shown.
        item.sure &= not hidden and (item.reading.whole or (item.kind == "fabricated" and said.value is not None))
    return None


def find_mention(run: Run, value: str, before: int) -> Step | None:
    """A step that offered this value to the agent. A tool's echo of an argument offers nothing, nor a field's name."""
    if sum(map(str.isalnum, value)) < _MIN_DISTINCT_CHARS:
        return None
    for step in run.steps[: before - 1]:
        text = (
            write_quotable_text(step)
            if any(map(str.isdigit, value))
            else _FIELD_NAME.sub("", write_quotable_text(step))
        )
        if is_evidence(step) and not is_echo(step, value) and find_words(value, text, whole_words=True):
            return step
    return None
