"""From a run to its diagnosis: forwards to resolve each claim on what came before it, then backwards to the faults."""

from dataclasses import replace

from otel_promises import _review
from otel_promises._analysis.graph import Claim
from otel_promises._analysis.resolve import resolve_step
from otel_promises._analysis.state import AnalysisState
from otel_promises._analysis.verdict import Resolved, conclude
from otel_promises._analysis.walk import Graph
from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.run import Run, Step
from otel_promises._model.settings import Settings


def analyze(run: Run, settings: Settings | None = None, focus: str | None = None) -> Diagnosis:
    """With `focus`, the walk starts only from the claims that hold that text."""
    return Analyzer(settings or Settings()).diagnose(run, focus)


class Analyzer:
    """Diagnoses one run, or the same run again as it grows, resolving only the steps that are new."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._state: AnalysisState | None = None
        self._steps: list[Step] = []
        self._resolved: list[Resolved] = []

    def diagnose(self, run: Run, focus: str | None = None) -> Diagnosis:
        if self._state is None or run.steps[: len(self._steps)] != tuple(self._steps):
            self._state, self._steps, self._resolved = AnalysisState(run, self._settings), [], []
        state = self._state
        state.run = run
        drafts: list[Resolved] = []
        for step in run.steps[len(self._steps) :]:
            # A model step at the end may be a draft that never goes out, so it is not kept.
            if step.role == "model" and step is run.steps[-1]:
                drafts.append(_resolve(step, state))
                break
            if step.role == "model":
                self._resolved.append(_resolve(step, state))
                state.add_claims(step.number, [c for c in self._resolved[-1].claims if c.step == step.number])
            else:
                state.add_observation(step)
            self._steps.append(step)
        resolved = [*self._resolved, *drafts]
        claims: list[Claim] = sorted(
            (claim for each in resolved for claim in each.claims), key=lambda claim: claim.step
        )
        diagnosis = conclude(Graph(claims, state), resolved, state, focus)
        return replace(
            diagnosis, findings=(*diagnosis.findings, *_review.list_findings(run, diagnosis, self._settings.manifest))
        )


def _resolve(step: Step, state: AnalysisState) -> Resolved:
    message, is_overfull = resolve_step(step, state)
    return Resolved(step.number, message.claims, message.sentences, is_overfull)
