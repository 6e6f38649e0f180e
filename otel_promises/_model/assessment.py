"""What a judge or a person says about a run. It is stored as said, and checked again by every analysis.

A place is named by span, message and quoted words. Step numbers and claim ids may change between releases.
"""

from dataclasses import dataclass
from typing import Literal

AssessorRole = Literal["rule", "judge", "person"]
# `fault` accuses the quoted words, `sound` clears them, and `cause` names a likely root cause of a complaint.
Outcome = Literal["fault", "sound", "cause"]


@dataclass(frozen=True, slots=True)
class Quote:
    """Words of one step. The ids are empty where the assessor named a step that does not exist."""

    trace_id: str = ""
    span_id: str = ""
    message_index: int | None = None
    role: str = ""
    # One span can hold several steps of one role. This counts them from 0.
    position: int = 0
    words: str = ""


@dataclass(frozen=True, slots=True)
class Assessment:
    """One thing that a judge or a person says about some quoted words, before it is checked."""

    outcome: Outcome
    at: Quote
    reason: str = ""
    kind: str | None = None
    # The wrong value among the quoted words, where there is one.
    value: str | None = None
    source: Quote | None = None
    # The right arithmetic and its result, as in `118.40 + 62.15 = 180.55`.
    expression: str | None = None
    sure: bool = True
    # Later words of the agent that repeat the fault or act on it.
    uses: tuple[Quote, ...] = ()


@dataclass(frozen=True, slots=True)
class Reading:
    """One assessor's pass over a run. A later reading by the same assessor replaces it."""

    role: AssessorRole
    assessor: str
    assessments: tuple[Assessment, ...] = ()
    # The last step that the run had then.
    last: Quote = Quote()
    # False where the run was condensed to fit a budget.
    whole: bool = True
    complaint: str | None = None
    tokens: int = 0
    time_ns: int = 0


@dataclass(frozen=True, slots=True)
class Evaluation:
    """Another evaluator's result. It quotes nothing, and may be about tone or safety, so it changes no verdict."""

    name: str
    # `scored` where its label is neither a pass nor a failure.
    outcome: Literal["fault", "sound", "scored"]
    step: int | None
    result: str
