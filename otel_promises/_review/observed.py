"""The promises that need no declaring, as the diagnosis assesses them: a tool delivers, and an agent's claims hold."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from otel_promises._model.diagnosis import Claim, Diagnosis
from otel_promises._model.run import Run
from otel_promises._queries import list_open_items

_REASON_CHARS = 200


class Observed(NamedTuple):
    """Whether one tool call, or one agent's claims, kept the implied promise."""

    role: Literal["tool", "agent"]
    promiser: str
    step: int
    outcome: Literal["kept", "broken", "unknown"]
    reason: str | None = None


def assess_parties(run: Run, diagnosis: Diagnosis) -> list[Observed]:
    """One assessment for each tool call, and one for each agent that spoke. Earlier turns were assessed in theirs."""
    return [*_assess_tools(run, diagnosis), *_assess_agents(run, diagnosis)]


def _assess_tools(run: Run, diagnosis: Diagnosis) -> Iterator[Observed]:
    failed = {step.step for step in diagnosis.failed_steps}
    for step in run.steps:
        if not step.call or step.inherited:
            continue
        tool = step.call.tool or "tool"
        if step.number in failed:
            yield Observed("tool", tool, step.number, "broken", (step.text or step.error or "")[:_REASON_CHARS] or None)
        elif step.content == "missing":
            yield Observed("tool", tool, step.number, "unknown", "Its result was not recorded.")
        else:
            yield Observed("tool", tool, step.number, "kept")


def _assess_agents(run: Run, diagnosis: Diagnosis) -> Iterator[Observed]:
    own = (step for step in run.steps if step.role == "model" and not step.inherited)
    agent_of = {step.number: step.agent or run.service or "agent" for step in own}
    faults = [fault for fault in (diagnosis.poisoned_step, *diagnosis.other_poisoned_steps) if fault]
    items = list_open_items(diagnosis)
    claims: dict[str | None, list[Claim]] = defaultdict(list)
    for claim in diagnosis.claims:
        claims[agent_of.get(claim.step.step)].append(claim)
    for agent, last in {agent: number for number, agent in agent_of.items()}.items():
        statuses = {claim.status for claim in claims[agent] if claim.place != "retracted"}
        if fault := next((fault for fault in faults if agent_of.get(fault.step) == agent), None):
            yield Observed("agent", agent, fault.step, "broken", fault.explanation)
        elif item := next((item for item in items if agent_of.get(item.step) == agent), None):
            yield Observed("agent", agent, item.step, "unknown", item.why)
        elif "contaminated" in statuses and faults:
            yield Observed("agent", agent, last, "unknown", "It passed on a fault that began elsewhere.")
        elif "supported" in statuses and diagnosis.verdict != "undecidable":
            yield Observed("agent", agent, last, "kept")
        else:
            yield Observed("agent", agent, last, "unknown", "Too little of what it said could be checked.")
