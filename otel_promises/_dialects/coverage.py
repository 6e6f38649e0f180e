"""Counts what each instrumentation of each service captures, for `doctor`."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from otel_promises._model.run import Run
from otel_promises._model.span import Record, Span

PARTS = ("user messages", "model replies", "tool arguments", "tool results")
_PART_OF_ROLE = {"user": "user messages", "model": "model replies", "tool": "tool results"}
_TOKENS = re.compile(r"(?:completion|output)[._]?tokens|tokens?[._](?:completion|output)", re.IGNORECASE)
_MESSAGES = re.compile(r"""["']role\\?["']: ?\\?["'](?:system|user|assistant)\b""")


@dataclass
class CaptureCounts:
    """What one instrumentation of one service has captured."""

    spans: int = 0
    runs: int = 0
    # By part of a run: how many there are, and how many of those the trace holds whole.
    expected: Counter[str] = field(default_factory=Counter)
    captured: Counter[str] = field(default_factory=Counter)
    # Runs, by the code of a gap and its fix.
    gaps: Counter[tuple[str, str]] = field(default_factory=Counter)
    examples: dict[str, str] = field(default_factory=dict)
    # Spans that look like model calls and are in no convention that we read, and the attributes that show it.
    unread_calls: int = 0
    unread_keys: dict[str, None] = field(default_factory=dict)

    def count(self, part: str, *, whole: bool) -> None:
        self.expected[part] += 1
        self.captured[part] += whole


class CaptureSurvey:
    """The counts over many runs, by service and instrumentation scope."""

    def __init__(self) -> None:
        self.by_writer: dict[tuple[str, str], CaptureCounts] = defaultdict(CaptureCounts)

    def add(self, records: Sequence[Record], run: Run | None) -> None:
        spans = [record for record in records if isinstance(record, Span)]
        writers = {
            (span.trace_id, span.span_id): self.by_writer[span.origin.service or "", span.origin.scope_name]
            for span in spans
        }
        for coverage in writers.values():
            coverage.spans += 1
        for span in spans if run is None else ():
            if keys := _find_model_attributes(span):
                coverage = writers[span.trace_id, span.span_id]
                coverage.unread_calls += 1
                coverage.unread_keys.update(dict.fromkeys(keys))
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
        for gap in {(gap.code, gap.fix): gap for gap in run.gaps}.values():
            coverage = of_step[gap.steps[0] if gap.steps else 1]
            coverage.gaps[gap.code, gap.fix] += 1
            coverage.examples.setdefault(gap.code, gap.message)


def _find_model_attributes(span: Span) -> list[str]:
    """The attributes that hold chat messages or a count of generated tokens, or that name both a model and a prompt."""
    values = {key: value for event in span.events for key, value in event.attributes.items()} | dict(span.attributes)
    signs = [key for key, value in values.items() if _TOKENS.search(key) or _MESSAGES.search(str(value)[:2000])]
    models, prompts = ([key for key in values if word in key.lower()] for word in ("model", "prompt"))
    return signs or (models + prompts if models and prompts else [])
