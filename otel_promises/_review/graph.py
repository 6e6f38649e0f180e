"""Step 1: could the promises, as they stand, have worked at all?"""

from collections.abc import Iterator
from itertools import combinations

from otel_promises._model.review import Breach, EvidenceRef
from otel_promises._review import bodies
from otel_promises._review.catalogue import make_breach
from otel_promises._review.promise_index import PromiseIndex


def _check_impositions(index: PromiseIndex) -> Iterator[Breach]:
    promisers = {promise.promiser for promise in index.promises}
    for delegation in {d.receiver: d for d in reversed(index.delegations) if d.receiver not in promisers}.values():
        if index.declares:
            message = f"{delegation.sender} handed work to {delegation.receiver}, which had offered nothing."
            yield make_breach("imposition", None, message, map(index.cite_step, (delegation.asked, delegation.work[0])))


def _check_empty_bodies(index: PromiseIndex) -> Iterator[Breach]:
    for promise in index.promises:
        if bodies.is_empty(promise.offer.body):
            message = f"{promise.title} does not say what is promised, so nothing could count as breaking it."
            yield make_breach("empty_body", promise.id, message, [index.cite_act(promise.offer)])
    for delegation in index.delegations:
        if (task := delegation.task) and task.content == "whole" and bodies.is_empty(task.text):
            message = f"{delegation.sender} gave {delegation.receiver} an empty task."
            yield make_breach("empty_body", None, message, map(index.cite_step, (delegation.asked, task)))


def _check_contradictions(index: PromiseIndex) -> Iterator[Breach]:
    def join_terms(promise_body: str | None, constraint: str | None) -> str:
        return f"{promise_body or ''}. {constraint or ''}"

    sound = []
    for promise in index.promises:
        if clash := bodies.find_contradiction(join_terms(promise.offer.body, promise.offer.constraint)):
            message = f"{promise.title} demands both “{clash[0]}” and “{clash[1]}”."
            yield make_breach("contradictory_body", promise.id, message, [index.cite_act(promise.offer)])
        elif promise.is_standing and not promise.list_acts("assess"):
            sound.append(promise)
    for one, other in combinations(sound[:200], 2):
        is_same = all(getattr(one.offer, key) == getattr(other.offer, key) for key in ("promiser", "promisee", "name"))
        if is_same and (clash := bodies.find_contradiction(join_terms(one.offer.constraint, other.offer.constraint))):
            message = f"{one.title} stands twice, with “{clash[0]}” and with “{clash[1]}”."
            yield make_breach("contradictory_body", other.id, message, map(index.cite_act, (one.offer, other.offer)))
    for delegation in index.delegations:
        if delegation.task and (clash := bodies.find_contradiction(delegation.task.text[:2000])):
            message = f"The task for {delegation.receiver} demands both “{clash[0]}” and “{clash[1]}”."
            yield make_breach("contradictory_body", None, message, [index.cite_step(delegation.task)], "warning")


def _check_capacity(index: PromiseIndex) -> Iterator[Breach]:
    for promise in index.promises:
        limit = bodies.parse_capacity(promise.offer.constraint)
        accepts = {act.promisee: act for act in promise.list_acts("accept")}
        if limit is not None and len(accepts) > limit:
            message = f"{promise.title} has a capacity of {limit}, and {len(accepts)} parties accepted it."
            yield make_breach("over_capacity", promise.id, message, map(index.cite_act, accepts.values()))


def _check_handoffs(index: PromiseIndex) -> Iterator[Breach]:
    for delegation in index.delegations:
        asked, task = delegation.asked, delegation.task
        has_record = (
            asked.text
            or any(call.arguments is not None for call in asked.calls)
            or (task and task.content != "missing")
        )
        matters = index.declares or any(step.number in index.poisoned_steps for step in delegation.work)
        if matters and not has_record:
            message = (
                f"Work passed from {delegation.sender} to {delegation.receiver}, and nothing records what was passed."
            )
            yield make_breach("unrecorded_handoff", None, message, map(index.cite_step, (asked, delegation.work[0])))


def _check_manifest(index: PromiseIndex) -> Iterator[Breach]:
    if index.manifest is None:
        return
    speakers = {step.agent: step for step in reversed(index.run.steps) if step.role == "model" and step.agent}
    for agent, step in reversed(speakers.items()):
        if agent not in index.manifest.agents:
            yield make_breach(
                "manifest_drift", None, f"{agent} ran, and the manifest does not list it.", [index.cite_step(step)]
            )
    for promise in index.promises:
        manifest_entry, offered = promise.manifest_entry, index.cite_act(promise.offer)
        if manifest_entry is None:
            yield make_breach("manifest_drift", promise.id, f"{promise.title} is not in the manifest.", [offered])
        elif manifest_entry.promiser != promise.promiser or not bodies.may_overlap(
            manifest_entry.body, promise.offer.body
        ):
            written = EvidenceRef(
                f"line {manifest_entry.line} of the manifest: {manifest_entry.promiser} promises {manifest_entry.body}"
            )
            yield make_breach(
                "manifest_drift", promise.id, f"{promise.title} is not what the manifest says.", [offered, written]
            )


CHECKS = (
    _check_impositions,
    _check_empty_bodies,
    _check_contradictions,
    _check_capacity,
    _check_handoffs,
    _check_manifest,
)
