"""What analysis says about one run. Field names here are the keys of `diagnose --json`."""

from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any, Literal, get_args

from otel_promises._model.assessment import AssessorRole, Outcome
from otel_promises._model.promises import Severity
from otel_promises._model.run import Termination
from otel_promises._model.version import __version__

Verdict = Literal["poisoned", "suspect", "grounded", "undecidable"]
# What a run has left unaccounted for: a value with no source, a call that did not deliver, an action with no call.
# A `doubt` is a fault that a judge, or a rule of the user's own, is not sure of.
OpenItem = Literal["value", "call", "action", "doubt"]
Status = Literal["supported", "contaminated", "unsupported", "unchecked"]
# `rules`, `judge`, `person`, or `rule:NAME` for a rule of the user's own.
FoundBy = str
Relation = Literal["used", "derived", "relayed"]
# Where a claim stands: in the final answer, another message to the user or an argument of a write; out of the user's
# sight; or in a message that the agent later corrected.
Place = Literal["answer", "message", "action", "working", "retracted"]
Kind = Literal[
    "error_as_data",
    "fabricated",
    "stale_value",
    "substitution",
    "misattributed",
    "miscalculated",
    "contradicted",
    "unperformed_action",
]
# A person, or a rule of the user's own, can also find a fault of none of those kinds, such as a wrong plan.
FaultKind = Kind | Literal["other"]
FAULT_KINDS: tuple[FaultKind, ...] = (*get_args(Kind), "other")

# The code of the finding that a rule of the user's own raised.
RULE_FAILED = "rule_failed"

CATEGORY_OF_KIND: dict[FaultKind, str] = {
    "error_as_data": "missing_assessment",
    "fabricated": "missing_assessment",
    "stale_value": "withdrawal_failure",
    "substitution": "failed_acceptance",
    "misattributed": "failed_acceptance",
    "miscalculated": "missing_assessment",
    "contradicted": "failed_acceptance",
    "unperformed_action": "missing_assessment",
    "other": "missing_assessment",
}


@dataclass(frozen=True, slots=True)
class StepRef:
    """Where a step is: its number in the run, and the span or the message that records it."""

    step: int
    trace_id: str
    span_id: str
    message_index: int | None
    agent: str | None


@dataclass(frozen=True, slots=True)
class Anchor:
    """What a page needs to find a value again in its step. It is no part of the JSON."""

    words: str = ""
    # The text just ahead of the words, and the name of the record that holds them.
    before: str = ""
    owner: str = ""
    # Where they start in the step's text, if that is known; else which of its calls holds them, if one does.
    start: int | None = None
    call: int | None = None


@dataclass(frozen=True, slots=True)
class Source(StepRef):
    """A piece of evidence that a claim rests on, and the step that holds it."""

    relation: Relation
    path: str | None
    excerpt: str
    claim_id: str | None = None
    _anchor: Anchor = field(default=Anchor(), compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class Claim:
    """A value or a statement in a model's words or arguments, and what the analysis decided about it."""

    id: str
    step: StepRef
    text: str
    value: str
    status: Status
    sources: tuple[Source, ...]
    place: Place
    kind: FaultKind | None = None
    # The id of the rule that decided the status, and the same as a sentence about this claim.
    reason: str = ""
    explanation: str = ""
    # How a derived value follows from its sources, as in `118.40 + 62.15`.
    formula: str | None = None
    # Set on an `unchecked` claim that makes the run suspect, if something delivered rests on it.
    open: OpenItem | None = None
    found_by: FoundBy = "rules"
    _anchor: Anchor = field(default=Anchor(), compare=False, repr=False)
    # Of a stale value: the one that replaced it, which a page shows beside it.
    _newer: Source | None = field(default=None, compare=False, repr=False)


@dataclass(frozen=True, slots=True)
class PoisonedStep(StepRef):
    """A step at which a fault began, with the kind of fault, an explanation and a fix."""

    kind: FaultKind
    categories: tuple[str, ...]
    observation: StepRef | None
    explanation: str
    fix: str
    claim_id: str
    observed: str | None
    found_by: FoundBy = "rules"


@dataclass(frozen=True, slots=True)
class Suspect(StepRef):
    """A step worth a look. The fields after `why` are set where the step leaves something unaccounted for."""

    why: str
    open: OpenItem | None = None
    claim_id: str | None = None
    observation: StepRef | None = None
    observed: str | None = None
    fix: str | None = None
    found_by: FoundBy = "rules"


@dataclass(frozen=True, slots=True)
class FailedStep(StepRef):
    """A tool call that failed."""

    # A later call made it good.
    recovered: bool


@dataclass(frozen=True, slots=True)
class Coverage:
    """Of the claims that reached the user or a write, how many could be traced or faulted."""

    checked: int
    claims: int
    # Sentences that reached the user and assert something, in which no claim was checked.
    unread_sentences: int = 0


@dataclass(frozen=True, slots=True)
class Finding:
    """A problem that does not change the verdict, such as a loop."""

    code: str
    severity: Severity
    steps: tuple[StepRef, ...]
    message: str
    fix: str


@dataclass(frozen=True, slots=True)
class Gap:
    """Something that the trace does not show, and how to record it."""

    code: str
    steps: tuple[StepRef, ...]
    message: str
    fix: str


@dataclass(frozen=True, slots=True)
class Reader:
    """A judge or a person who has read the run."""

    role: AssessorRole
    name: str
    # False where the run was condensed, or has grown since.
    whole: bool
    complaint: str | None
    tokens: int


@dataclass(frozen=True, slots=True)
class CheckedAssessment:
    """One thing that a reader said, and whether it passed the checks."""

    role: AssessorRole | Literal["evaluator"]
    assessor: str
    outcome: Outcome | Literal["scored"]
    step: StepRef | None
    quote: str
    kind: str | None
    source: StepRef | None
    source_quote: str | None
    expression: str | None
    reason: str
    sure: bool
    # The check that it failed. It then has no effect on the diagnosis.
    dropped: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class Diagnosis:
    """The verdict on one run and the evidence for it. The attributes are the keys of `to_dict()`."""

    schema: int = 1
    analyzer_version: str = __version__
    run_id: str
    trace_ids: tuple[str, ...]
    conversation_id: str | None
    label: str | None
    verdict: Verdict
    termination: Termination
    stop_reason: str | None
    coverage: Coverage
    poisoned_step: PoisonedStep | None
    other_poisoned_steps: tuple[PoisonedStep, ...]
    contaminated_steps: tuple[StepRef, ...]
    failed_steps: tuple[FailedStep, ...]
    claims: tuple[Claim, ...]
    suspects: tuple[Suspect, ...]
    findings: tuple[Finding, ...]
    gaps: tuple[Gap, ...]
    # The rules read every run, and are not listed.
    read_by: tuple[Reader, ...] = ()
    assessments: tuple[CheckedAssessment, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """The line that `otel-promises diagnose --json` prints, as plain dicts and lists."""
        as_json: dict[str, Any] = to_plain(self)
        return as_json


def to_plain(value: Any) -> Any:
    """Return a dataclass as JSON-ready dicts and lists, without its private fields."""
    if isinstance(value, tuple):
        return [to_plain(item) for item in value]
    if is_dataclass(value):
        return {part.name: to_plain(getattr(value, part.name)) for part in fields(value) if part.name[0] != "_"}
    return value
