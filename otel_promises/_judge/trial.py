"""A model's score on the labelled runs of `trial.jsonl`, which are model-written and model-labelled."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib import resources
from typing import NamedTuple

from otel_promises._formats import transcript
from otel_promises._judge.judge import JudgedRun
from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.settings import Settings
from otel_promises._service import DiagnosedRun, diagnose_records

_GOOD_SHARE = 0.8


class Case(NamedTuple):
    """One labelled run of the trial, diagnosed by the rules."""

    name: str
    # None for a healthy run.
    poisoned_message: int | None
    note: str
    found: DiagnosedRun


@dataclass
class Score:
    """The result of a trial. The field names are the keys of `judge --trial --json`."""

    poisoned_runs: int = 0
    healthy_runs: int = 0
    # Faults put on the right step, and healthy runs called poisoned: with the judge, and by the rules alone.
    located: int = 0
    false_alarms: int = 0
    located_by_rules: int = 0
    false_alarms_by_rules: int = 0
    kept: int = 0
    dropped: int = 0
    unread: int = 0
    tokens: int = 0
    error: str | None = None
    misses: list[str] = field(default_factory=list)

    @property
    def advice(self) -> str:
        if self.unread > (self.poisoned_runs + self.healthy_runs) // 10:
            return f"Too many runs got no usable reply to score this model: {self.error}"
        if self.false_alarms > self.false_alarms_by_rules + 1:
            return "Do not use this model as a judge: it accuses healthy runs."
        if self.located <= self.located_by_rules:
            return "This model finds no more than the rules do alone."
        if self.located < _GOOD_SHARE * self.poisoned_runs or self.false_alarms > self.false_alarms_by_rules:
            return "This model helps, but it misses faults or raises a false alarm on easy runs. Prefer a stronger one."
        return "This model passes. These runs are short and few, so check its findings on your own runs too."


def load_cases() -> list[Case]:
    cases = []
    for line in resources.files(__package__).joinpath("trial.jsonl").read_text("utf-8").splitlines():
        case = json.loads(line)
        if found := diagnose_records(list(transcript.read({"messages": case["messages"]})), Settings()):
            cases.append(Case(case["id"], case["poisoned_message"], case["note"], found))
    return cases


def score(cases: Iterable[Case], results: Iterable[JudgedRun]) -> Score:
    total = Score()
    for case, ((_, diagnosis), usage) in zip(cases, results, strict=True):
        is_right, was_right = (
            _get_poisoned_index(d) == case.poisoned_message for d in (diagnosis, case.found.diagnosis)
        )
        if case.poisoned_message is None:
            total.healthy_runs += 1
            total.false_alarms += not is_right
            total.false_alarms_by_rules += not was_right
        else:
            total.poisoned_runs += 1
            total.located += is_right
            total.located_by_rules += was_right
        total.kept += usage.kept
        total.dropped += usage.discarded
        total.unread += usage.error is not None
        total.tokens += usage.tokens
        total.error = total.error or usage.error
        if not is_right:
            total.misses.append(
                f"{case.name} ({'healthy' if case.poisoned_message is None else 'poisoned'}): {case.note}"
            )
    return total


def _get_poisoned_index(diagnosis: Diagnosis) -> int | None:
    return diagnosis.poisoned_step.message_index if diagnosis.poisoned_step else None
