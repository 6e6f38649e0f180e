"""How diagnoses compare with the labels of their cases. Field names here are the keys of `eval --json`."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from otel_promises._model.diagnosis import Diagnosis, StepRef
from otel_promises._report.fault_summary import describe_outcome

Outcome = Literal["found", "missed", "false_alarm", "quiet", "unscored"]

_MEASURES = "quiet grounded located pointed not_passed kind observation verdict top1 top3 answered failed_flagged"


@dataclass(frozen=True, slots=True)
class ScoredCase:
    id: str
    label: str
    note: str
    outcome: Outcome
    # As in "suspect at step 4 (open value)".
    diagnosed: str
    found_by: str | None
    measures: dict[str, bool]


def score_case(case: Mapping[str, Any], diagnosis: Diagnosis | None) -> ScoredCase:
    """The diagnosis is None where the case holds no agent run, which is wrong by every measure."""
    measures, fault = _measure(case, diagnosis), diagnosis and diagnosis.poisoned_step
    is_right = next(iter(measures.values()))
    outcome: Outcome = "unscored"
    if case["label"] == "healthy":
        outcome = "quiet" if is_right else "false_alarm"
    elif case["label"] != "failed":
        outcome = "found" if is_right else "missed"
    said = describe_outcome(diagnosis) if diagnosis else "no agent run"
    note = str(case.get("note") or "")
    found_by = fault.found_by if fault else None
    return ScoredCase(str(case["id"]), case["label"], note, outcome, said, found_by, measures)


def add_up(cases: Sequence[ScoredCase]) -> dict[str, tuple[int, int]]:
    """For each measure, the cases that meet it and those that it applies to."""
    applies = Counter(name for case in cases for name in case.measures)
    met = Counter(name for case in cases for name, is_met in case.measures.items() if is_met)
    return {name: (met[name], applies[name]) for name in _MEASURES.split() if name in applies}


def _measure(case: Mapping[str, Any], diagnosis: Diagnosis | None) -> dict[str, bool]:
    """The measures that apply to the case. The first decides its outcome."""

    def hits(steps: Sequence[StepRef | None], what: str = "poisoned") -> bool:
        if "messages" in case:
            return any(step and step.message_index in (case.get(f"{what}_messages") or ()) for step in steps)
        return any(step and step.span_id in (case.get(f"{what}_spans") or ()) for step in steps)

    verdict, fault = (diagnosis.verdict, diagnosis.poisoned_step) if diagnosis else (None, None)
    suspects = diagnosis.suspects if diagnosis else ()
    match case["label"]:
        case "healthy":
            return {"quiet": verdict not in ("poisoned", None), "grounded": verdict == "grounded"}
        case "poisoned":
            measures = {
                "located": hits([fault]),
                "pointed": hits([fault]) or (verdict == "suspect" and hits(suspects[:1])),
                "not_passed": verdict not in ("grounded", None),
            }
            if case.get("kinds"):
                measures["kind"] = fault is not None and fault.kind in case["kinds"]
            if case.get("observation_spans") or case.get("observation_messages"):
                measures["observation"] = hits([fault.observation if fault else None], "observation")
            return measures
        case "verdict":
            return {"verdict": verdict in case["verdicts"]}
        case "blamed":
            return {"top1": hits(suspects[:1]), "top3": hits(suspects[:3])}
    return {"answered": verdict is not None, "failed_flagged": verdict == "poisoned"}
