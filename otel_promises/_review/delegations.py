"""The promises that a run's steps imply: each agent that is handed work, and each tool, offers its result."""

from dataclasses import dataclass

from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.review import Edge
from otel_promises._model.run import Run, Step

_UNNAMED = "agent"


@dataclass(frozen=True, slots=True)
class Delegation:
    """Work that one agent handed to another."""

    sender: str
    receiver: str
    # The sender's last step before, the receiver's task, its steps, and the result in which they came back.
    asked: Step
    task: Step | None
    work: tuple[Step, ...]
    result: Step | None


def find_delegations(run: Run) -> list[Delegation]:
    """Work goes to another agent where it speaks for the first time since a step of an agent above or beside it."""
    models = [step for step in run.steps if step.role == "model" and not step.aside and not step.inherited]
    found: dict[tuple[int, str], list[Step]] = {}
    begun: set[str | None] = set()
    current: dict[tuple[int, str | None], tuple[int, str]] = {}
    latest_at_depth: dict[int, Step] = {}
    for position, step in enumerate(models):
        above = (latest for depth, latest in latest_at_depth.items() if depth < step.depth)
        sender = max(above, key=lambda latest: latest.number, default=None)
        latest_at_depth[step.depth] = step
        previous = models[position - 1]
        if position and previous.depth == step.depth and step.agent not in begun and not sender:
            sender = previous
        begun.add(step.agent)
        if sender:
            current[step.depth, step.agent] = sender.number, step.agent or f"sub-{_UNNAMED}"
        if key := current.get((step.depth, step.agent)):
            found.setdefault(key, []).append(step)
    return [_make_delegation(run, run.step(number), receiver, work) for (number, receiver), work in found.items()]


def _make_delegation(run: Run, asked: Step, receiver: str, work: list[Step]) -> Delegation:
    between = reversed(run.steps[asked.number : work[0].number])
    task = next((step for step in between if step.role == "user" and step.depth == work[0].depth), None)
    numbers = {step.number for step in work}
    result = next(
        (step for step in run.steps[work[-1].number :] if step.role == "tool" and step.relays in numbers), None
    )
    return Delegation(asked.agent or _UNNAMED, receiver, asked, task, tuple(work), result)


def infer_edges(run: Run, delegations: list[Delegation], diagnosis: Diagnosis) -> list[Edge]:
    """Return the implied promises, one for each pair of parties."""
    faults = {fault.step for fault in (diagnosis.poisoned_step, *diagnosis.other_poisoned_steps) if fault}
    used = {source.step for claim in diagnosis.claims for source in claim.sources}
    failed = {step.step for step in diagnosis.failed_steps if not step.recovered}
    found: dict[tuple[str, str], Edge] = {}

    def add(step: Step, name: str, promiser: str, promisee: str, state: str, body: str | None = None) -> None:
        earlier = found.get((promiser, promisee))
        if not earlier or (earlier.state != "broken" and state != "offered"):
            found[promiser, promisee] = Edge(
                f"{step.trace_id}-{step.span_id}", name, promiser, promisee, "inferred", state, body
            )

    if run.answer:
        answer = run.step(run.answer)
        state = {"poisoned": "broken", "grounded": "kept"}.get(diagnosis.verdict, "offered")
        add(answer, "answer", answer.agent or _UNNAMED, "human", state, run.task)
    for delegation in delegations:
        is_broken = any(step.number in faults for step in delegation.work)
        state = "broken" if is_broken else "accepted" if delegation.result else "offered"
        body = delegation.task.text if delegation.task else None
        add(delegation.work[-1], "task", delegation.receiver, delegation.sender, state, body)
    for step in run.steps:
        if step.call and not step.relays:
            state = "broken" if step.number in failed else "accepted" if step.number in used else "offered"
            add(step, "result", step.call.tool or "tool", step.agent or _UNNAMED, state)
    return list(found.values())
