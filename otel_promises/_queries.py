"""Small queries over the model's types, which several packages share."""

from collections.abc import Iterable

from otel_promises._model.assessment import Reading
from otel_promises._model.diagnosis import Diagnosis, Suspect
from otel_promises._model.run import Step
from otel_promises._model.span import Record


def group_by_trace(records: Iterable[Record]) -> dict[str, list[Record]]:
    traces: dict[str, list[Record]] = {}
    for record in records:
        traces.setdefault(record.trace_id, []).append(record)
    return traces


def locate(step: Step) -> tuple[int, str, str, int | None, str | None]:
    """Return the leading fields of a `StepRef`, or of any type that extends it."""
    return step.number, step.trace_id, step.span_id, step.message_index, step.agent


def find_label(readings: Iterable[Reading]) -> Reading | None:
    """Return the latest label that was not undone. A person's reading with no assessment undoes the label before it."""
    labels: list[Reading] = []
    for reading in (reading for reading in readings if reading.role == "person"):
        labels = [*labels, reading] if reading.assessments else labels[:-1]
    return labels[-1] if labels else None


def list_open_items(diagnosis: Diagnosis) -> list[Suspect]:
    """Return what makes a run suspect, the first lead first. Empty for any other verdict."""
    return [suspect for suspect in diagnosis.suspects if suspect.open and diagnosis.verdict == "suspect"]
