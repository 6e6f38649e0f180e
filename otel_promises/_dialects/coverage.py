"""What each instrumentation of each service captures, counted over many runs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from otel_promises._model.run import Run
from otel_promises._model.span import Record, Span

PARTS = ("user messages", "model replies", "tool arguments", "tool results")
_PART_OF_ROLE = {"user": "user messages", "model": "model replies", "tool": "tool results"}


@dataclass
class Coverage:
    spans: int = 0
    runs: int = 0
    # By part of a run: how many there are, and how many of those the trace holds whole.
    expected: Counter[str] = field(default_factory=Counter)
    captured: Counter[str] = field(default_factory=Counter)
    # Runs, by the code of a gap and its fix.
    gaps: Counter[tuple[str, str]] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)

    def count(self, part: str, *, whole: bool) -> None:
        self.expected[part] += 1
        self.captured[part] += whole


class Survey:
    def __init__(self) -> None:
        self.by_writer: dict[tuple[str, str], Coverage] = defaultdict(Coverage)

    def add(self, records: Sequence[Record], run: Run | None) -> None:
        spans = (record for record in records if isinstance(record, Span))
        writers = {
            (span.trace_id, span.span_id): self.by_writer[span.origin.service or "", span.origin.scope_name]
            for span in spans
        }
        for coverage in writers.values():
            coverage.spans += 1
        if run is None or not run.steps:
            return
        of_step = {step.number: writers[step.trace_id, step.span_id] for step in run.steps}
        for step in run.steps:
            if part := _PART_OF_ROLE.get(step.role):
                of_step[step.number].count(part, whole=step.content == "whole")
            if step.call:
                of_step[step.number].count("tool arguments", whole=step.call.arguments is not None)
        for coverage in {id(coverage): coverage for coverage in of_step.values()}.values():
            coverage.runs += 1
        for blank in {(blank.code, blank.fix): blank for blank in run.blanks}.values():
            coverage = of_step[blank.steps[0] if blank.steps else 1]
            coverage.gaps[blank.code, blank.fix] += 1
            coverage.examples.setdefault(blank.code, blank.message)
