"""Every breach that the review can find."""

from collections.abc import Iterable
from typing import NamedTuple

from otel_promises._model.promises import Severity
from otel_promises._model.review import Breach, Category, EvidenceRef, Stage


class Entry(NamedTuple):
    """How one kind of breach is classified, and the advice for it."""

    stage: Stage
    category: Category
    severity: Severity
    fix: str


BREACHES = {
    "imposition": Entry(
        "graph", "failed_acceptance", "warning", "Have the agent offer what it can do before work is sent to it."
    ),
    "empty_body": Entry(
        "graph", "broken_body", "warning", "Say what will be delivered, in terms that the receiver can check."
    ),
    "contradictory_body": Entry(
        "graph",
        "broken_body",
        "error",
        "Drop one of the two demands, or let the newer offer supersede the older.",
    ),
    "over_capacity": Entry(
        "graph", "broken_body", "warning", "Refuse work beyond the capacity, or add a second promiser."
    ),
    "unrecorded_handoff": Entry(
        "graph",
        "failed_acceptance",
        "warning",
        "Record what each handoff passes on, as you would a remote call.",
    ),
    "manifest_drift": Entry("graph", "broken_body", "warning", "Bring the manifest and the code back into line."),
    "no_response": Entry(
        "bindings",
        "failed_acceptance",
        "warning",
        "Have the receiver accept or refuse before work starts; silence is not consent.",
    ),
    "dangling_accept": Entry(
        "bindings",
        "failed_acceptance",
        "warning",
        "Pass on the offer's token, and export the offering process's spans too.",
    ),
    "self_acceptance": Entry(
        "bindings", "failed_acceptance", "warning", "Let the party that relies on the promise accept it."
    ),
    "no_overlap": Entry(
        "bindings",
        "failed_acceptance",
        "warning",
        "Have the receiver restate the task, and the promiser confirm that wording.",
    ),
    "unresolved_refusal": Entry(
        "bindings",
        "failed_acceptance",
        "warning",
        "Answer a refusal with a new offer or a withdrawal before going on.",
    ),
    "disagreement_loop": Entry(
        "bindings",
        "failed_acceptance",
        "warning",
        "Agree the form of the handoff in advance, and escalate after a second refusal.",
    ),
    "unassessed": Entry(
        "assessment",
        "missing_assessment",
        "warning",
        "Have the receiver or a separate verifier check it before anything rests on it.",
    ),
    "self_assessment_only": Entry(
        "assessment", "missing_assessment", "warning", "Add a check by someone other than the promiser."
    ),
    "missed_fault": Entry(
        "assessment", "missing_assessment", "error", "Have the check compare the work with its sources, value by value."
    ),
    "no_criterion": Entry(
        "assessment",
        "missing_assessment",
        "info",
        "Record what the work was held against, so that the check can be repeated.",
    ),
    "stale_assessment": Entry(
        "assessment", "missing_assessment", "warning", "Run the check last, on what is really delivered."
    ),
    "ignored_assessment": Entry(
        "assessment", "missing_assessment", "error", "Let a failed check stop the run, or send the work back."
    ),
    "unmet_expectation": Entry(
        "assessment", "missing_assessment", "warning", "Have the verifier assess this promise on every run."
    ),
    "reliance_after_withdrawal": Entry(
        "withdrawal",
        "withdrawal_failure",
        "error",
        "Tell every acceptor of a withdrawal, and stop or find another promiser.",
    ),
    "reliance_after_expiry": Entry(
        "withdrawal",
        "withdrawal_failure",
        "error",
        "Renew the promise before it expires, or stop relying on it.",
    ),
    "dropped_task": Entry(
        "withdrawal",
        "withdrawal_failure",
        "warning",
        "Have an agent that cannot finish withdraw its promise, with the reason.",
    ),
    "superseded_accept": Entry(
        "withdrawal",
        "withdrawal_failure",
        "warning",
        "Send the new version's token to everyone who holds the old one.",
    ),
}


def make_breach(
    code: str, promise_id: str | None, message: str, evidence: Iterable[EvidenceRef], severity: Severity | None = None
) -> Breach:
    entry = BREACHES[code]
    return Breach(
        code, entry.stage, entry.category, severity or entry.severity, promise_id, message, tuple(evidence), entry.fix
    )
