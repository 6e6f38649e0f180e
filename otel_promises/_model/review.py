"""The promise review of one run. Field names here are the keys of `promises --json`."""

from dataclasses import dataclass
from typing import Literal

from otel_promises._model.diagnosis import Verdict
from otel_promises._model.promises import Severity

Stage = Literal["graph", "bindings", "assessment", "withdrawal"]
Category = Literal["broken_body", "failed_acceptance", "missing_assessment", "withdrawal_failure"]


@dataclass(frozen=True, slots=True)
class EvidenceRef:
    """One piece of evidence: an act, a step, or a line of the manifest."""

    text: str
    step: int | None = None
    trace_id: str | None = None
    span_id: str | None = None


@dataclass(frozen=True, slots=True)
class Breach:
    """One finding of the review."""

    code: str
    stage: Stage
    category: Category
    severity: Severity
    promise_id: str | None
    message: str
    evidence: tuple[EvidenceRef, ...]
    fix: str


@dataclass(frozen=True, slots=True)
class Edge:
    """One promise between two parties, in the promise graph."""

    promise_id: str
    name: str
    promiser: str
    promisee: str
    source: Literal["declared", "manifest", "inferred"]
    state: str
    body: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Review:
    """The promises of one run, and the breaches among them."""

    schema: int = 1
    run_id: str
    verdict: Verdict
    poisoned_step: int | None
    categories: tuple[Category, ...]
    promises: tuple[Edge, ...]
    findings: tuple[Breach, ...]
    advice: str | None
    suspect_step: int | None = None
