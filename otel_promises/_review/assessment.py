"""Step 3: could anyone have noticed a breach, and did they?"""

from collections.abc import Iterator, Sequence

from otel_promises._model.review import Breach, EvidenceRef
from otel_promises._review.catalogue import breach
from otel_promises._review.promise_index import Docket, Promise


def _coverage(docket: Docket) -> Iterator[Breach]:
    replaced = {successor: promise for promise in docket.promises for successor in promise.successors}
    for promise in docket.promises:
        if not promise.stands or not docket.is_relied_on(promise) or promise.independent_assessments:
            continue
        # Where the fault is this promiser's, the missing check is what let it through.
        let_through = any(s.number in docket.poisoned_steps for s in docket.steps_by.get(promise.promiser, ()))
        earlier = replaced[promise].independent_assessments if promise in replaced else []
        if earlier:
            code, said, acts = (
                "stale_assessment",
                "was checked only in an earlier version",
                [earlier[-1], promise.offer],
            )
        elif promise.acts("assess"):
            code, said, acts = "self_assessment_only", "was checked by nobody but its promiser", promise.acts("assess")
        else:
            code, said, acts = (
                "unassessed",
                "was relied on, and nobody checked it",
                [promise.offer, *promise.acts("accept")],
            )
        yield breach(
            code, promise.id, f"{promise.title} {said}.", map(docket.of_act, acts), "error" if let_through else None
        )


def _undeclared(docket: Docket) -> Iterator[Breach]:
    """With nothing declared, only the handoffs and the result through which the fault passed are worth a word."""
    fault, run = docket.diagnosis.poisoned_step, docket.run
    if fault is None:
        return
    promisers = {promise.promiser for promise in docket.promises}
    for delegation in docket.delegations:
        result = delegation.result
        if result and result.number in docket.poisoned_steps and delegation.receiver not in promisers:
            message = (
                f"{delegation.sender} passed on what {delegation.receiver} reported, and no check caught the fault in "
                "it."
            )
            yield breach("unassessed", None, message, map(docket.of_step, (delegation.work[-1], result)), "error")
    if fault.kind == "error_as_data" and fault.observation:
        seen, poisoned = run.step(fault.observation.step), run.step(fault.step)
        message = f"{fault.agent or 'The agent'} accepted a result that had failed, and nothing checked it first."
        yield breach("unassessed", None, message, map(docket.of_step, (seen, poisoned)), "error")


def _missed_faults(docket: Docket) -> Iterator[Breach]:
    """A promise that was last found kept, although a fault had begun in its promiser's work by then."""
    faults = [fault for fault in (docket.diagnosis.poisoned_step, *docket.diagnosis.other_poisoned_steps) if fault]
    for promise in docket.promises:
        checks = [act for act in promise.independent_assessments if act.outcome in ("kept", "broken")]
        if not promise.stands or not checks or checks[-1].outcome != "kept":
            continue
        # An agent that promises several times answers, each time, for the work since that offer.
        since = promise.offer.time_ns if sum(p.promiser == promise.promiser for p in docket.promises) > 1 else 0
        steps = (docket.run.step(fault.step) for fault in faults if fault.agent == promise.promiser)
        if step := next((step for step in steps if since <= step.end_ns <= checks[-1].time_ns), None):
            message = f"{checks[-1].assessor} found {promise.title} kept, and missed the fault at step {step.number}."
            yield breach("missed_fault", promise.id, message, [docket.of_step(step), docket.of_act(checks[-1])])


def find_last_resort(docket: Docket, found: Sequence[Breach]) -> Iterator[Breach]:
    """A fault that went out got past every check. Say so where no other breach does."""
    fault = docket.diagnosis.poisoned_step
    if fault is None or any(b.category == "missing_assessment" and b.severity == "error" for b in found):
        return
    step = docket.run.step(fault.step)
    later = [act for act in docket.run.acts if act.act == "assess" and act.time_ns >= step.end_ns]
    if passed := [act for act in later if act.outcome == "kept"]:
        names = ", ".join(dict.fromkeys(act.assessor or "someone" for act in passed))
        message = f"The fault at step {fault.step} got past the checks by {names}."
        yield breach("missed_fault", None, message, [docket.of_step(step), *map(docket.of_act, passed[:5])])
    else:
        message = f"Nothing checked step {fault.step} against its sources before the answer went out."
        message = f"No check stopped the fault at step {fault.step}." if later else message
        yield breach("unassessed", None, message, [docket.of_step(step)], "error")


def _assessments(docket: Docket) -> Iterator[Breach]:
    for promise in docket.promises:
        for act in promise.acts("assess"):
            if not (act.criterion or "").strip():
                message = f"{act.assessor} assessed {promise.title} against no stated criterion."
                yield breach("no_criterion", promise.id, message, [docket.of_act(act)])
        if promise.stands and promise.independent_assessments:
            yield from _after_the_last_check(promise, docket)
    answer = docket.run.step(docket.run.answer) if docket.run.answer else None
    for guard in {act.assessor: act for act in docket.guards}.values():
        if (
            guard.outcome == "broken"
            and answer
            and answer.end_ns <= guard.time_ns
            and docket.run.termination == "completed"
        ):
            message = f"The check “{guard.assessor}” failed on the final answer, which went out all the same."
            yield breach("ignored_assessment", None, message, [docket.of_step(answer), docket.of_act(guard)])


def _after_the_last_check(promise: Promise, docket: Docket) -> Iterator[Breach]:
    check, work = promise.independent_assessments[-1], docket.last_work(promise.promiser)
    redone = work if work and work.start_ns > check.time_ns else None
    is_offered_anew = any(p.name == promise.name and p.offer.time_ns > check.time_ns for p in docket.promises)
    # The same agent may have gone on to keep another promise.
    has_other_work = sum(p.promiser == promise.promiser and not p.successors for p in docket.promises) > 1
    if is_offered_anew or any(refusal.time_ns > check.time_ns for refusal in promise.acts("refuse")):
        return
    if redone and not has_other_work:
        message = (
            f"{promise.title} was last checked before step {redone.number}, in which its promiser went on with it."
        )
        yield breach("stale_assessment", promise.id, message, [docket.of_act(check), docket.of_step(redone)])
    # A check made after the run ended came too late for the run to act on.
    elif (
        check.outcome == "broken"
        and not redone
        and docket.run.termination == "completed"
        and check.time_ns <= docket.run.end_ns
    ):
        message = f"{check.assessor} found {promise.title} broken, and nothing was redone, refused or withdrawn."
        yield breach("ignored_assessment", promise.id, message, [docket.of_act(check)])


def _expectations(docket: Docket) -> Iterator[Breach]:
    manifest = docket.manifest
    for expectation in manifest.expectations if manifest else ():
        promises = [promise for promise in docket.promises if promise.name == expectation.about]
        verifier = expectation.verifier
        latest = promises[-1].independent_assessments if promises else []
        checks = [act for act in latest if verifier in (None, act.assessor)]
        if promises and not (checks and checks[-1].outcome == "kept"):
            unchecked = f"{verifier} never checked it" if verifier else "nobody else checked it"
            found = f"it was found {checks[-1].outcome}" if checks else unchecked
            message = f"“{expectation.id}” expects {promises[-1].title} to be kept, and {found}."
            evidence = [EvidenceRef(f"line {expectation.line} of the manifest"), *map(docket.of_act, checks[-1:])]
            yield breach("unmet_expectation", promises[-1].id, message, evidence, expectation.severity)


CHECKS = (_coverage, _undeclared, _missed_faults, _assessments, _expectations)
