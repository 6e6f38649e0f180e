"""Takes back what the rules found, where the settings switch that rule or its kind off."""

from collections.abc import Iterable

from otel_promises._analysis.faults import ASSESSED, KIND_OF_RULE, OPEN_RULES
from otel_promises._analysis.graph import Claim, Refuted, Unverified
from otel_promises._analysis.state import AnalysisState
from otel_promises._analysis.walk import Graph
from otel_promises._model.diagnosis import FAULT_KINDS

SWITCHED_OFF = "switched_off"
SWITCHABLE = (*FAULT_KINDS, *(rule for rule in KIND_OF_RULE if not rule.startswith(ASSESSED)), *OPEN_RULES)


def switch_off(graph: Graph, state: AnalysisState) -> None:
    """Such a claim is left unchecked, and so is all that rests on it. Neither may pass for supported."""
    if not state.settings.off and not any(tool.off for tool in state.settings.tools):
        return
    for claim in graph.claims:
        found = graph.resolutions[claim]
        if isinstance(found, Refuted) or (isinstance(found, Unverified) and found.open):
            names = (found.rule, KIND_OF_RULE[found.rule]) if isinstance(found, Refuted) else (found.rule,)
            if name := find_off(names, claim, (found.observation, *(edge.step for edge in found.edges)), state):
                explanation = f"The settings switch `{name}` off. It would say: {found.explanation}"
                graph.resolutions[claim] = Unverified(SWITCHED_OFF, explanation, None, edges=found.edges)


def find_off(names: Iterable[str], claim: Claim, steps: Iterable[int | None], state: AnalysisState) -> str | None:
    """The name that is off everywhere, for the tool that the claim is passed to, or for one at `steps`."""
    calls = (claim.call, *(state.run.step(number).call for number in steps if number))
    off = {*state.settings.off, *(name for call in calls if call for name in state.settings.list_off(call.tool))}
    return next((name for name in names if name in off), None)
