"""Adds to a diagnosis who read the run, what they said, and the causes that they ranked."""

from dataclasses import replace

from otel_promises._analysis.assessments.checks import Checked, is_whole, list_latest_readings
from otel_promises._analysis.assessments.labels import LABELLED_SOUND
from otel_promises._analysis.assessments.quotes import find_step
from otel_promises._model.assessment import Quote
from otel_promises._model.diagnosis import CheckedAssessment, Diagnosis, Finding, Reader, StepRef, Suspect
from otel_promises._model.run import Run
from otel_promises._queries import locate
from otel_promises._text import words

_MAX_CAUSES = 3
_MAX_SUSPECTS = 5
_FIX = "This is a model's reading, and its quotations are in the trace. Read the steps to confirm it."
_FIX_OF_OVERRULED = "Change the settings so that such runs pass with no label. `otel-promises eval` lists them."


def is_read_whole(run: Run, items: list[Checked]) -> bool:
    """Whether someone read all of the run, and had no accusation dropped that may have been right."""
    failed = {id(item.reading) for item in items if item.dropped and item.said.outcome == "fault"}
    return any(is_whole(run, reading) and id(reading) not in failed for reading in list_latest_readings(run))


def add_readings(diagnosis: Diagnosis, run: Run, items: list[Checked]) -> Diagnosis:
    if not run.readings and not items:
        return diagnosis
    held = [item for item in items if not item.dropped and item.reading.role == "judge"]
    if overruled := [claim for claim in diagnosis.claims if claim.reason == LABELLED_SOUND]:
        held = [item for item in held if item.said.outcome != "fault"]
        steps = tuple(dict.fromkeys(claim.step for claim in overruled))
        note = Finding("overruled", "info", steps, overruled[0].explanation, _FIX_OF_OVERRULED)
        diagnosis = replace(diagnosis, findings=(*diagnosis.findings, note))
    return replace(
        diagnosis,
        suspects=_put_causes_first(diagnosis.suspects, held),
        findings=(*diagnosis.findings, *(_write_finding(item) for item in held if item.said.outcome != "cause")),
        read_by=tuple(
            Reader(reading.role, reading.assessor, is_whole(run, reading), reading.complaint, reading.tokens)
            for reading in list_latest_readings(run)
        ),
        assessments=tuple(_write_assessment(run, item) for item in items),
    )


def _put_causes_first(suspects: tuple[Suspect, ...], held: list[Checked]) -> tuple[Suspect, ...]:
    """The latest reader's causes lead. A step that is also an open item stays one."""
    known, causes = {suspect.step: suspect for suspect in suspects}, dict[int, Suspect]()
    for item in sorted(held, key=lambda item: -item.reading.time_ns):
        if item.said.outcome == "cause" and item.at and len(causes) < _MAX_CAUSES:
            step, why = item.at.step, words.shorten(item.said.reason, 500)
            same = known.get(step.number)
            causes.setdefault(
                step.number, same if same and same.open else Suspect(*locate(step), why, found_by=item.reading.role)
            )
    return (*causes.values(), *(suspect for suspect in suspects if suspect.step not in causes))[:_MAX_SUSPECTS]


def _write_finding(item: Checked) -> Finding:
    steps = tuple(StepRef(*locate(place.step)) for place in (item.at, item.source) if place)
    said = item.said
    verb = "supported" if said.outcome == "sound" else "contradicted" if item.sure else "doubtful"
    evidence = f" by “{words.shorten(said.source.words, 160)}”" if said.source and said.source.words else ""
    message = f"The model {item.reading.assessor} finds “{words.shorten(said.at.words, 100)}” {verb}{evidence}."
    if said.outcome == "sound":
        return Finding("model_supported", "info", steps, message, _FIX)
    return Finding("model_contradicted", "warning", steps, message, _FIX)


def _write_assessment(run: Run, item: Checked) -> CheckedAssessment:
    def refer(quote: Quote | None) -> StepRef | None:
        step = quote and find_step(run, quote)
        return StepRef(*locate(step)) if step else None

    said = item.said
    return CheckedAssessment(
        role=item.reading.role,
        assessor=item.reading.assessor,
        outcome=said.outcome,
        step=refer(said.at),
        quote=said.at.words,
        kind=item.kind or said.kind,
        source=refer(said.source),
        source_quote=said.source.words if said.source else None,
        expression=said.expression,
        reason=said.reason,
        sure=item.sure and said.sure,
        dropped=item.dropped,
    )
