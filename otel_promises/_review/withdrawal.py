"""Step 4: did each promise still stand when it was relied on?"""

from collections.abc import Iterator

from otel_promises._model.review import Breach, EvidenceRef
from otel_promises._review.catalogue import make_breach
from otel_promises._review.promise_index import PromiseHistory, PromiseIndex


def _check_reliance(index: PromiseIndex) -> Iterator[Breach]:
    for promise in index.promises:
        for withdrawn in promise.list_acts("withdraw")[:1]:
            if used := _find_use_after(withdrawn.time_ns, promise, index):
                message = f"{used[0]} went on relying on {promise.title} after it was withdrawn."
                yield make_breach(
                    "reliance_after_withdrawal", promise.id, message, [index.cite_act(withdrawn), used[1]]
                )
        expires_ns = promise.offer.expires_ns
        if expires_ns and not promise.list_acts("withdraw") and (used := _find_use_after(expires_ns, promise, index)):
            message = f"{used[0]} went on relying on {promise.title} after it had expired."
            yield make_breach("reliance_after_expiry", promise.id, message, [index.cite_act(promise.offer), used[1]])


def _find_use_after(end_ns: int, promise: PromiseHistory, index: PromiseIndex) -> tuple[str, EvidenceRef] | None:
    """Who relied on the promise after that moment, and how. Its work was not done and checked by then."""
    accepts = promise.list_acts("accept")
    if late := next((act for act in accepts if act.time_ns > end_ns), None):
        return late.promisee or "Someone", index.cite_act(late)
    if any(act.outcome == "kept" and act.time_ns <= end_ns for act in promise.independent_assessments):
        return None
    others = (p for p in index.promises if p is not promise and (p.name == promise.name or p in promise.list_lineage()))
    moved_on = {act.promisee for p in others for act in p.list_acts("accept") if act.time_ns >= promise.offer.time_ns}
    moved_on |= {act.promisee for act in promise.list_acts("refuse")}
    for act in (act for act in accepts if act.promisee not in moved_on):
        work = index.find_last_step(act.promisee)
        if work and work.end_ns > end_ns and index.run.termination == "completed":
            return act.promisee or "Someone", index.cite_step(work)
    return None


def _check_dropped(index: PromiseIndex) -> Iterator[Breach]:
    run = index.run
    if run.termination != "completed" or not run.steps:
        return
    for promise in index.promises:
        accepts = promise.list_acts("accept")
        # Work in a process that records no steps, or in another trace, cannot be missed.
        is_visible = promise.manifest_entry is not None or promise.promiser in index.steps_by
        work = index.find_last_step(promise.promiser)
        is_done = promise.list_acts("assess") or (work and work.end_ns >= promise.offer.time_ns)
        if accepts and promise.is_standing and is_visible and not is_done:
            message = f"{promise.title} was accepted, and {promise.promiser} neither did it nor withdrew it."
            yield make_breach("dropped_task", promise.id, message, map(index.cite_act, (promise.offer, accepts[0])))
    for delegation in index.delegations:
        last = delegation.work[-1]
        is_silent = last.content == "whole" and (last.calls or not last.text.strip())
        went_on = run.answer and run.answer > last.number and last.depth > run.step(run.answer).depth
        has_no_report = not any(
            s.role == "tool" and s.caller == delegation.asked.number and s.text.strip() and not s.error
            for s in run.steps
        )
        if is_silent and went_on and has_no_report:
            message = f"{delegation.receiver} stopped with no report, and {delegation.sender} answered without it."
            yield make_breach("dropped_task", None, message, map(index.cite_step, (delegation.asked, last)))


def _check_superseded(index: PromiseIndex) -> Iterator[Breach]:
    for promise in index.promises:
        for newer in promise.successors[:1]:
            for act in (act for act in promise.list_acts("accept") if act.time_ns > newer.offer.time_ns):
                message = f"{act.promisee} accepted {promise.title} in a version that had already been replaced."
                yield make_breach("superseded_accept", promise.id, message, map(index.cite_act, (newer.offer, act)))


CHECKS = (_check_reliance, _check_dropped, _check_superseded)
