"""Ways in which runs commonly go wrong. Each is a finding with a fix, and none changes the verdict."""

from otel_promises._analysis.findings import calls, claims, endings, outputs, refusals
from otel_promises._analysis.findings.catalogue import FIXES, Hit
from otel_promises._analysis.graph import Claim
from otel_promises._analysis.state import AnalysisState
from otel_promises._analysis.walk import Graph
from otel_promises._model.diagnosis import Finding, StepRef
from otel_promises._queries import locate

_PATTERNS = (
    refusals.find_tool_refusals,
    refusals.find_model_refusals,
    refusals.find_exhausted_retries,
    calls.find_loops,
    calls.find_duplicates,
    calls.find_malformed,
    calls.find_mispaired,
    outputs.find_runaway_output,
    outputs.find_placeholders,
    endings.find_budget_exhausted,
    endings.find_unfinished,
)
_MAX_STEPS_NAMED = 20


def find_all(state: AnalysisState, graph: Graph, reached: list[Claim] | None) -> tuple[Finding, ...]:
    """`reached` holds the claims that something delivered rests on. It is None when the walk had a focus."""
    hits = [hit for pattern in _PATTERNS for hit in pattern(state)]
    hits += (*claims.find_absences(graph), *claims.find_distractors(state, graph))
    # A pattern that recurs is one finding with several steps.
    merged: dict[tuple[str, str], Hit] = {}
    for hit in hits:
        merged.setdefault((hit.code, hit.severity), hit._replace(steps=[])).steps.extend(hit.steps)
    found = [*merged.values(), *claims.find_unsourced(state, graph), *claims.find_slips(state, graph, reached)]
    return tuple(
        Finding(
            hit.code,
            hit.severity,
            tuple(StepRef(*locate(state.run.step(n))) for n in sorted(set(hit.steps))[:_MAX_STEPS_NAMED]),
            hit.message,
            hit.fix or FIXES[hit.code],
        )
        for hit in found
    )
