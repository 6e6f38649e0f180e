"""Step 3: could anyone have noticed a breach, and did they?"""

from collections.abc import Iterator, Sequence

from otel_promises._model.review import Breach, EvidenceRef
from otel_promises._review.catalogue import make_breach
from otel_promises._review.promise_index import PromiseHistory, PromiseIndex


def _check_coverage(index: PromiseIndex) -> Iterator[Breach]:
    replaced = {successor: promise for promise in index.promises for successor in promise.successors}
    for promise in index.promises:
        if not promise.is_standing or not index.is_relied_on(promise) or promise.independent_assessments:
            continue
        # Where the fault is this promiser's, the missing check is what let it through.
        let_through = any(s.number in index.poisoned_steps for s in index.steps_by.get(promise.promiser, ()))
        earlier = replaced[promise].independent_assessments if promise in replaced else []
        if earlier:
            code, said, acts = (
                "stale_assessment",
                "was checked only in an earlier version",
                [earlier[-1], promise.offer],
            )
        elif promise.list_acts("assess"):
            code, said, acts = (
                "self_assessment_only",
                "was checked by nobody but its promiser",
                promise.list_acts("assess"),
            )
        else:
            code, said, acts = (
                "unassessed",
                "was relied on, and nobody checked it",
                [promise.offer, *promise.list_acts("accept")],
            )
        yield make_breach(
            code, promise.id, f"{promise.title} {said}.", map(index.cite_act, acts), "error" if let_through else None
        )


def _check_undeclared(index: PromiseIndex) -> Iterator[Breach]:
    """With nothing declared, only the handoffs and the result through which the fault passed are worth a word."""
    fault, run = index.diagnosis.poisoned_step, index.run
    if fault is None:
        return
    promisers = {promise.promiser for promise in index.promises}
    for delegation in index.delegations:
        result = delegation.result
        if result and result.number in index.poisoned_steps and delegation.receiver not in promisers:
            message = (
                f"{delegation.sender} passed on what {delegation.receiver} reported, and no check caught the fault in "
                "it."
            )
            yield make_breach("unassessed", None, message, map(index.cite_step, (delegation.work[-1], result)), "error")
    if fault.kind == "error_as_data" and fault.observation:
        seen, poisoned = run.step(fault.observation.step), run.step(fault.step)
        message = f"{fault.agent or 'The agent'} accepted a result that had failed, and nothing checked it first."
        yield make_breach("unassessed", None, message, map(index.cite_step, (seen, poisoned)), "error")


def _check_missed_faults(index: PromiseIndex) -> Iterator[Breach]:
    """A promise that was last found kept, although a fault had begun in its promiser's work by then."""
    faults = [fault for fault in (index.diagnosis.poisoned_step, *index.diagnosis.other_poisoned_steps) if fault]
    for promise in index.promises:
        checks = [act for act in promise.independent_assessments if act.outcome in ("kept", "broken")]
        if not promise.is_standing or not checks or checks[-1].outcome != "kept":
            continue
        # An agent that promises several times answers, each time, for the work since that offer.
        since = promise.offer.time_ns if sum(p.promiser == promise.promiser for p in index.promises) > 1 else 0
        steps = (index.run.step(fault.step) for fault in faults if fault.agent == promise.promiser)
        if step := next((step for step in steps if since <= step.end_ns <= checks[-1].time_ns), None):
            message = f"{checks[-1].assessor} found {promise.title} kept, and missed the fault at step {step.number}."
            yield make_breach("missed_fault", promise.id, message, [index.cite_step(step), index.cite_act(checks[-1])])


def find_uncaught_fault(index: PromiseIndex, found: Sequence[Breach]) -> Iterator[Breach]:
    """Report that a delivered fault got past every check, unless another breach already says so."""
    fault = index.diagnosis.poisoned_step
    if fault is None or any(b.category == "missing_assessment" and b.severity == "error" for b in found):
        return
    step = index.run.step(fault.step)
    later = [act for act in index.run.acts if act.act == "assess" and act.time_ns >= step.end_ns]
    if passed := [act for act in later if act.outcome == "kept"]:
        names = ", ".join(dict.fromkeys(act.assessor or "someone" for act in passed))
        message = f"The fault at step {fault.step} got past the checks by {names}."
        yield make_breach("missed_fault", None, message, [index.cite_step(step), *map(index.cite_act, passed[:5])])
    else:
        message = f"Nothing checked step {fault.step} against its sources before the answer went out."
        message = f"No check stopped the fault at step {fault.step}." if later else message
        yield make_breach("unassessed", None, message, [index.cite_step(step)], "error")


def _check_assessments(index: PromiseIndex) -> Iterator[Breach]:
    for promise in index.promises:
        for act in promise.list_acts("assess"):
            if not (act.criterion or "").strip():
                message = f"{act.assessor} assessed {promise.title} against no stated criterion."
                yield make_breach("no_criterion", promise.id, message, [index.cite_act(act)])
        if promise.is_standing and promise.independent_assessments:
            yield from _check_latest_assessment(promise, index)
    answer = index.run.step(index.run.answer) if index.run.answer else None
    for guard in {act.assessor: act for act in index.guards}.values():
        if (
            guard.outcome == "broken"
            and answer
            and answer.end_ns <= guard.time_ns
            and index.run.termination == "completed"
        ):
            message = f"The check “{guard.assessor}” failed on the final answer, which went out all the same."
            yield make_breach("ignored_assessment", None, message, [index.cite_step(answer), index.cite_act(guard)])


def _check_latest_assessment(promise: PromiseHistory, index: PromiseIndex) -> Iterator[Breach]:
    check, work = promise.independent_assessments[-1], index.find_last_step(promise.promiser)
    redone = work if work and work.start_ns > check.time_ns else None
    is_offered_anew = any(p.name == promise.name and p.offer.time_ns > check.time_ns for p in index.promises)
    # The same agent may have gone on to keep another promise.
    has_other_work = sum(p.promiser == promise.promiser and not p.successors for p in index.promises) > 1
    if is_offered_anew or any(refusal.time_ns > check.time_ns for refusal in promise.list_acts("refuse")):
        return
    if redone and not has_other_work:
        message = (
            f"{promise.title} was last checked before step {redone.number}, in which its promiser went on with it."
        )
        yield make_breach("stale_assessment", promise.id, message, [index.cite_act(check), index.cite_step(redone)])
    # A check made after the run ended came too late for the run to act on.
    elif (
        check.outcome == "broken"
        and not redone
        and index.run.termination == "completed"
        and check.time_ns <= index.run.end_ns
    ):
        message = f"{check.assessor} found {promise.title} broken, and nothing was redone, refused or withdrawn."
        yield make_breach("ignored_assessment", promise.id, message, [index.cite_act(check)])


def _check_expectations(index: PromiseIndex) -> Iterator[Breach]:
    manifest = index.manifest
    for expectation in manifest.expectations if manifest else ():
        promises = [promise for promise in index.promises if promise.name == expectation.about]
        verifier = expectation.verifier
        latest = promises[-1].independent_assessments if promises else []
        checks = [act for act in latest if verifier in (None, act.assessor)]
        if promises and not (checks and checks[-1].outcome == "kept"):
            unchecked = f"{verifier} never checked it" if verifier else "nobody else checked it"
            found = f"it was found {checks[-1].outcome}" if checks else unchecked
            message = f"“{expectation.id}” expects {promises[-1].title} to be kept, and {found}."
            evidence = [EvidenceRef(f"line {expectation.line} of the manifest"), *map(index.cite_act, checks[-1:])]
            yield make_breach("unmet_expectation", promises[-1].id, message, evidence, expectation.severity)


CHECKS = (_check_coverage, _check_undeclared, _check_missed_faults, _check_assessments, _check_expectations)
