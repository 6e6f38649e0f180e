"""Step 3: could anyone have noticed a breach, and did they?"""

from collections.abc import Iterator

from otel_promises._analysis.promises.catalogue import breach
from otel_promises._analysis.promises.docket import Docket, Promise
from otel_promises._model.review import Breach, Witness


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
    poisoned = run.step(fault.step)
    is_inside = any(poisoned in d.work and d.result for d in docket.delegations)
    if fault.kind == "error_as_data" and fault.observation:
        seen = run.step(fault.observation.step)
        message = f"{fault.agent or 'The agent'} accepted a result that had failed, and nothing checked it first."
        yield breach("unassessed", None, message, map(docket.of_step, (seen, poisoned)), "error")
    elif not is_inside and not docket.declares and not docket.guards:
        message = f"Nothing checked step {fault.step} against its sources before the answer went out."
        yield breach("unassessed", None, message, [docket.of_step(poisoned)], "error")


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
        # A verifier may also be a kind of check, such as "eval", which anyone but the promiser can make.
        verifier = expectation.verifier if manifest and expectation.verifier in (*manifest.agents, "human") else None
        latest = promises[-1].independent_assessments if promises else []
        checks = [act for act in latest if verifier in (None, act.assessor)]
        if promises and not (checks and checks[-1].outcome == "kept"):
            unchecked = f"{verifier} never checked it" if verifier else "nobody else checked it"
            found = f"it was found {checks[-1].outcome}" if checks else unchecked
            message = f"“{expectation.id}” expects {promises[-1].title} to be kept, and {found}."
            evidence = [Witness(f"line {expectation.line} of the manifest"), *map(docket.of_act, checks[-1:])]
            yield breach("unmet_expectation", promises[-1].id, message, evidence, expectation.severity)


CHECKS = (_coverage, _undeclared, _assessments, _expectations)
