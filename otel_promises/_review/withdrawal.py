"""Step 4: did each promise still stand when it was relied on?"""

from collections.abc import Iterator

from otel_promises._model.review import Breach, EvidenceRef
from otel_promises._review.catalogue import breach
from otel_promises._review.promise_index import Docket, Promise


def _reliance(docket: Docket) -> Iterator[Breach]:
    for promise in docket.promises:
        for withdrawn in promise.acts("withdraw")[:1]:
            if used := _use_after(withdrawn.time_ns, promise, docket):
                message = f"{used[0]} went on relying on {promise.title} after it was withdrawn."
                yield breach("reliance_after_withdrawal", promise.id, message, [docket.of_act(withdrawn), used[1]])
        expires_ns = promise.offer.expires_ns
        if expires_ns and not promise.acts("withdraw") and (used := _use_after(expires_ns, promise, docket)):
            message = f"{used[0]} went on relying on {promise.title} after it had expired."
            yield breach("reliance_after_expiry", promise.id, message, [docket.of_act(promise.offer), used[1]])


def _use_after(end_ns: int, promise: Promise, docket: Docket) -> tuple[str, EvidenceRef] | None:
    """Who relied on the promise after that moment, and how. Its work was not done and checked by then."""
    accepts = promise.acts("accept")
    if late := next((act for act in accepts if act.time_ns > end_ns), None):
        return late.promisee or "Someone", docket.of_act(late)
    if any(act.outcome == "kept" and act.time_ns <= end_ns for act in promise.independent_assessments):
        return None
    others = (p for p in docket.promises if p is not promise and (p.name == promise.name or p in promise.lineage()))
    moved_on = {act.promisee for p in others for act in p.acts("accept") if act.time_ns >= promise.offer.time_ns}
    moved_on |= {act.promisee for act in promise.acts("refuse")}
    for act in (act for act in accepts if act.promisee not in moved_on):
        work = docket.last_work(act.promisee)
        if work and work.end_ns > end_ns and docket.run.termination == "completed":
            return act.promisee or "Someone", docket.of_step(work)
    return None


def _dropped(docket: Docket) -> Iterator[Breach]:
    run = docket.run
    if run.termination != "completed" or not run.steps:
        return
    for promise in docket.promises:
        accepts = promise.acts("accept")
        # Work in a process that records no steps, or in another trace, cannot be missed.
        is_visible = promise.pledge is not None or promise.promiser in docket.steps_by
        work = docket.last_work(promise.promiser)
        is_done = promise.acts("assess") or (work and work.end_ns >= promise.offer.time_ns)
        if accepts and promise.stands and is_visible and not is_done:
            message = f"{promise.title} was accepted, and {promise.promiser} neither did it nor withdrew it."
            yield breach("dropped_task", promise.id, message, map(docket.of_act, (promise.offer, accepts[0])))
    for delegation in docket.delegations:
        last = delegation.work[-1]
        is_silent = last.content == "whole" and (last.calls or not last.text.strip())
        went_on = run.answer and run.answer > last.number and last.depth > run.step(run.answer).depth
        has_no_report = not any(
            s.role == "tool" and s.caller == delegation.asked.number and s.text.strip() and not s.error
            for s in run.steps
        )
        if is_silent and went_on and has_no_report:
            message = f"{delegation.receiver} stopped with no report, and {delegation.sender} answered without it."
            yield breach("dropped_task", None, message, map(docket.of_step, (delegation.asked, last)))


def _superseded(docket: Docket) -> Iterator[Breach]:
    for promise in docket.promises:
        for newer in promise.successors[:1]:
            for act in (act for act in promise.acts("accept") if act.time_ns > newer.offer.time_ns):
                message = f"{act.promisee} accepted {promise.title} in a version that had already been replaced."
                yield breach("superseded_accept", promise.id, message, map(docket.of_act, (newer.offer, act)))


CHECKS = (_reliance, _dropped, _superseded)
