"""Step 1: could the promises, as they stand, have worked at all?"""

from collections.abc import Iterator
from itertools import combinations

from otel_promises._model.review import Breach, EvidenceRef
from otel_promises._review import bodies
from otel_promises._review.catalogue import breach
from otel_promises._review.promise_index import Docket


def _impositions(docket: Docket) -> Iterator[Breach]:
    promisers = {promise.promiser for promise in docket.promises}
    for delegation in {d.receiver: d for d in reversed(docket.delegations) if d.receiver not in promisers}.values():
        if docket.declares:
            message = f"{delegation.sender} handed work to {delegation.receiver}, which had offered nothing."
            yield breach("imposition", None, message, map(docket.of_step, (delegation.asked, delegation.work[0])))


def _empty_bodies(docket: Docket) -> Iterator[Breach]:
    for promise in docket.promises:
        if bodies.is_empty(promise.offer.body):
            message = f"{promise.title} does not say what is promised, so nothing could count as breaking it."
            yield breach("empty_body", promise.id, message, [docket.of_act(promise.offer)])
    for delegation in docket.delegations:
        if (task := delegation.task) and task.content == "whole" and bodies.is_empty(task.text):
            message = f"{delegation.sender} gave {delegation.receiver} an empty task."
            yield breach("empty_body", None, message, map(docket.of_step, (delegation.asked, task)))


def _contradictions(docket: Docket) -> Iterator[Breach]:
    def wording(promise_body: str | None, constraint: str | None) -> str:
        return f"{promise_body or ''}. {constraint or ''}"

    sound = []
    for promise in docket.promises:
        if clash := bodies.find_contradiction(wording(promise.offer.body, promise.offer.constraint)):
            message = f"{promise.title} demands both “{clash[0]}” and “{clash[1]}”."
            yield breach("contradictory_body", promise.id, message, [docket.of_act(promise.offer)])
        elif promise.stands and not promise.acts("assess"):
            sound.append(promise)
    for one, other in combinations(sound[:200], 2):
        is_same = all(getattr(one.offer, key) == getattr(other.offer, key) for key in ("promiser", "promisee", "name"))
        if is_same and (clash := bodies.find_contradiction(wording(one.offer.constraint, other.offer.constraint))):
            message = f"{one.title} stands twice, with “{clash[0]}” and with “{clash[1]}”."
            yield breach("contradictory_body", other.id, message, map(docket.of_act, (one.offer, other.offer)))
    for delegation in docket.delegations:
        if delegation.task and (clash := bodies.find_contradiction(delegation.task.text[:2000])):
            message = f"The task for {delegation.receiver} demands both “{clash[0]}” and “{clash[1]}”."
            yield breach("contradictory_body", None, message, [docket.of_step(delegation.task)], "warning")


def _over_capacity(docket: Docket) -> Iterator[Breach]:
    for promise in docket.promises:
        limit = bodies.parse_capacity(promise.offer.constraint)
        accepts = {act.promisee: act for act in promise.acts("accept")}
        if limit is not None and len(accepts) > limit:
            message = f"{promise.title} has a capacity of {limit}, and {len(accepts)} parties accepted it."
            yield breach("over_capacity", promise.id, message, map(docket.of_act, accepts.values()))


def _unrecorded_handoffs(docket: Docket) -> Iterator[Breach]:
    for delegation in docket.delegations:
        asked, task = delegation.asked, delegation.task
        has_record = (
            asked.text
            or any(call.arguments is not None for call in asked.calls)
            or (task and task.content != "missing")
        )
        matters = docket.declares or any(step.number in docket.poisoned_steps for step in delegation.work)
        if matters and not has_record:
            message = (
                f"Work passed from {delegation.sender} to {delegation.receiver}, and nothing records what was passed."
            )
            yield breach("unrecorded_handoff", None, message, map(docket.of_step, (asked, delegation.work[0])))


def _drift(docket: Docket) -> Iterator[Breach]:
    if docket.manifest is None:
        return
    speakers = {step.agent: step for step in reversed(docket.run.steps) if step.role == "model" and step.agent}
    for agent, step in reversed(speakers.items()):
        if agent not in docket.manifest.agents:
            yield breach(
                "manifest_drift", None, f"{agent} ran, and the manifest does not list it.", [docket.of_step(step)]
            )
    for promise in docket.promises:
        pledge, offered = promise.pledge, docket.of_act(promise.offer)
        if pledge is None:
            yield breach("manifest_drift", promise.id, f"{promise.title} is not in the manifest.", [offered])
        elif pledge.promiser != promise.promiser or not bodies.may_overlap(pledge.body, promise.offer.body):
            written = EvidenceRef(f"line {pledge.line} of the manifest: {pledge.promiser} promises {pledge.body}")
            yield breach(
                "manifest_drift", promise.id, f"{promise.title} is not what the manifest says.", [offered, written]
            )


CHECKS = (_impositions, _empty_bodies, _contradictions, _over_capacity, _unrecorded_handoffs, _drift)
