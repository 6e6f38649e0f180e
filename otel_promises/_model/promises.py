"""What agents declared they would do: acts recorded on spans, and a manifest written beforehand."""

from dataclasses import dataclass
from typing import Literal

Severity = Literal["info", "warning", "error"]

# Stands for a body, a criterion or a reason that was given and not captured.
WITHHELD = "[withheld]"


@dataclass(frozen=True, slots=True)
class Act:
    """One event in a promise's life: an offer, an accept, a refusal, an assessment or a withdrawal."""

    act: str
    promise_id: str
    time_ns: int = 0
    trace_id: str | None = None
    span_id: str | None = None
    name: str | None = None
    promiser: str | None = None
    promisee: str | None = None
    body: str | None = None
    constraint: str | None = None
    version: str | None = None
    supersedes: str | None = None
    expires_ns: int | None = None
    outcome: str | None = None
    assessor: str | None = None
    criterion: str | None = None
    reason: str | None = None
    # A guardrail's or an evaluator's span, which declared nothing.
    inferred: bool = False


@dataclass(frozen=True, slots=True)
class ManifestPromise:
    """A promise in a manifest."""

    id: str
    promiser: str
    line: int
    target: str | None = None
    body: str | None = None
    constraint: str | None = None
    # A moment, or a length of time from the start of the run.
    expires_ns: int | None = None
    lasts_ns: int | None = None


@dataclass(frozen=True, slots=True)
class Expectation:
    """A manifest's demand that the promise named in `about` is assessed as kept."""

    id: str
    about: str
    line: int
    verifier: str | None = None
    severity: Severity = "warning"


@dataclass(frozen=True, slots=True)
class Manifest:
    """The agents, promises and expectations of a system, as its manifest file declares them."""

    agents: tuple[str, ...] = ()
    promises: tuple[ManifestPromise, ...] = ()
    # Each is an agent and the id of a promise that it accepts.
    accepts: tuple[tuple[str, str], ...] = ()
    expectations: tuple[Expectation, ...] = ()
