"""The parts of a verdict that the terminal and the page share: its wording, its chain and the affected writes."""

from otel_promises._model.diagnosis import Claim, Diagnosis, Source
from otel_promises._model.run import Run, Step
from otel_promises._queries import list_open_items
from otel_promises._report.text import fit_line, pluralize

KIND_IN_WORDS = {
    "error_as_data": "took a failure for data",
    "fabricated": "made up a value",
    "stale_value": "used an outdated value",
    "substitution": "switched to something that was not asked for",
    "misattributed": "gave one thing's value for another",
    "miscalculated": "got the arithmetic wrong",
    "contradicted": "said the opposite of the data",
    "unperformed_action": "reported an action that did not happen",
    "other": "got something wrong",
}
OPEN_IN_WORDS = {
    "value": "gave a value that is not accounted for",
    "call": "went on after a call that did not deliver",
    "action": "reported an action that no call backs",
    "doubt": "may have got something wrong",
}
ONLY_A_LEAD = "This is a lead, not a finding of fault: the answer may still be right."
ASK_A_JUDGE = "Rules cannot read meaning. A model can: add "
NAME_A_JUDGE = "--judge-url URL --judge-model NAME"
# Where a claim can appear, the most visible to the user first.
PLACES = ("answer", "message", "action", "working", "retracted")


def describe_scope(diagnosis: Diagnosis) -> str:
    """How much a verdict covers, as in "3 of 4 values traced, 2 sentences not read"."""
    coverage = diagnosis.coverage
    if diagnosis.verdict == "undecidable":
        return "the trace cannot show whether the answer is sound"
    if label := next((r for r in diagnosis.read_by if r.role == "person" and r.whole), None):
        return f"labelled {'wrong' if diagnosis.poisoned_step else 'sound'} by {fit_line(label.name, 60)}"
    share = f"{coverage.checked:,} of " if coverage.checked < coverage.claims else ""
    rest = (
        describe_readers(diagnosis)
        if diagnosis.read_by
        else f"{pluralize(coverage.unread_sentences, 'sentence')} not read"
    )
    return f"{share}{pluralize(coverage.claims, 'value')} traced, {rest}"


def describe_readers(diagnosis: Diagnosis) -> str:
    """As in "read by the rules and the judge NAME"."""
    names = [
        f"the {'labeller' if r.role == 'person' else r.role} {fit_line(r.name, 60)}{'' if r.whole else ' (in part)'}"
        for r in diagnosis.read_by
    ]
    return f"read by {' and '.join(['the rules', *names])}"


def describe_finder(diagnosis: Diagnosis, found_by: str) -> str:
    """As in "found by the judge; read by the rules and the judge NAME"."""
    return f"found by {name_finder(found_by)}" + (f"; {describe_readers(diagnosis)}" if diagnosis.read_by else "")


def name_finder(found_by: str) -> str:
    return "a person" if found_by == "person" else f"the {found_by.replace(':', ' ', 1)}"


def list_causes(diagnosis: Diagnosis) -> list[tuple[int, str]]:
    """The steps that a reader ranked as root causes of a complaint, with its reasons."""
    held = (item for item in diagnosis.assessments if item.outcome == "cause" and not item.dropped)
    return [(item.step.step, item.reason) for item in held if item.step]


def describe_outcome(diagnosis: Diagnosis) -> str:
    """The verdict with its step, as in "suspect at step 4 (open value)"."""
    if fault := diagnosis.poisoned_step:
        return f"poisoned at step {fault.step} ({fault.kind})"
    if leads := list_open_items(diagnosis):
        return f"suspect at step {leads[0].step} (open {leads[0].open})"
    return diagnosis.verdict


def find_open_claims(diagnosis: Diagnosis) -> set[str]:
    """The ids of the open claims, and of the unchecked claims that rest on them."""
    users: dict[str | None, list[str]] = {}
    for claim in diagnosis.claims:
        for source in claim.sources if claim.status == "unchecked" else ():
            users.setdefault(source.claim_id, []).append(claim.id)
    found: set[str] = set()
    waiting = [claim.id for claim in diagnosis.claims if claim.open]
    while waiting:
        found.add(reached := waiting.pop())
        waiting += users.pop(reached, ())
    return found


def find_chain(origin: Claim, diagnosis: Diagnosis) -> list[tuple[Claim, Source | None]]:
    """Return the claims from the most visible one that depends on `origin` back to it, each with its source."""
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
    # On a tie, take the claim furthest from the fault: it is the hardest for a reader to catch.
    return min(paths.values(), key=lambda path: (PLACES.index(path[0][0].place), -_count_steps(path)))


def find_actions(run: Run, diagnosis: Diagnosis) -> list[Step]:
    """The writes that were made with a poisoned value or, in a suspect run, with an open one."""
    if diagnosis.verdict == "suspect":
        ids, steps = find_open_claims(diagnosis), run.steps
    else:
        ids = {claim.id for claim in diagnosis.claims if claim.status in ("unsupported", "contaminated")}
        steps = tuple(run.step(ref.step) for ref in diagnosis.contaminated_steps)
    writes = (claim for claim in diagnosis.claims if claim.place == "action" and claim.id in ids)
    calls = {(claim.step.step, claim.text.partition("(")[0]) for claim in writes}
    return [step for step in steps if step.call and (step.caller, step.call.tool) in calls]


def _count_steps(path: list[tuple[Claim, Source | None]]) -> int:
    return len({claim.step.step for claim, _ in path})
