"""What the terminal and the page both tell of a fault: its name in words, its chain, and what was done on it."""

from otel_promises._model.diagnosis import Claim, Diagnosis, Source
from otel_promises._model.run import Run, Step

KIND_IN_WORDS = {
    "error_as_data": "took a failure for data",
    "fabricated": "made up a value",
    "stale_value": "used an outdated value",
    "substitution": "switched to something that was not asked for",
    "misattributed": "gave one thing's value for another",
    "miscalculated": "got the arithmetic wrong",
    "contradicted": "said the opposite of the data",
    "unperformed_action": "reported a deed that no step did",
}
# The most visible first.
PLACES = ("answer", "message", "action", "working", "retracted")
VERDICT_IN_WORDS = {
    "suspect": "something is open, which is a lead and not a finding of fault",
    "grounded": "every claim that could be checked traces to a sound source",
    "undecidable": "the trace cannot show whether the answer is sound",
}


def chain_to(origin: Claim, diagnosis: Diagnosis) -> list[tuple[Claim, Source | None]]:
    """From the most visible claim that rests on `origin` down to it, each with its source on the way."""
    users: dict[str | None, list[tuple[Claim, Source]]] = {}
    for claim in diagnosis.claims:
        for source in claim.sources:
            users.setdefault(source.claim_id, []).append((claim, source))
    paths: dict[str, list[tuple[Claim, Source | None]]] = {origin.id: [(origin, None)]}
    waiting = [origin.id]
    for reached in waiting:
        for claim, source in users.get(reached, ()):
            if claim.id not in paths:
                paths[claim.id] = [(claim, source), *paths[reached]]
                waiting.append(claim.id)
    # Of claims as visible as each other, the one furthest from the fault is the one that a reader could not catch.
    return min(paths.values(), key=lambda path: (PLACES.index(path[0][0].place), -_steps_in(path)))


def actions_on(run: Run, diagnosis: Diagnosis) -> list[Step]:
    """The writes that were made with a poisoned value."""
    bad = [c for c in diagnosis.claims if c.place == "action" and c.status in ("unsupported", "contaminated")]
    calls = {(claim.step.step, claim.text.partition("(")[0]) for claim in bad}
    steps = (run.step(ref.step) for ref in diagnosis.contaminated_steps)
    return [step for step in steps if step.call and (step.caller, step.call.tool) in calls]


def _steps_in(path: list[tuple[Claim, Source | None]]) -> int:
    return len({claim.step.step for claim, _ in path})
