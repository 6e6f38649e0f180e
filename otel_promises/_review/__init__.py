"""The promise review: who promised what, who accepted it, who checked it, and what was taken back."""

from typing import get_args

from otel_promises._model.diagnosis import Diagnosis, Finding, StepRef
from otel_promises._model.promises import Manifest
from otel_promises._model.review import Breach, Category, Review, Stage
from otel_promises._model.run import Run
from otel_promises._queries import list_open_items, locate
from otel_promises._review import assessment, bindings, graph, withdrawal
from otel_promises._review.promise_index import PromiseIndex

_STAGES = (graph, bindings, assessment, withdrawal)
_ADVICE = (
    "This run declares no promises, so only what bears on its outcome is reported. With promises.offer(), accept() and "
    "assess() around each delegation, or with --manifest, the review could also tell whether a task was agreed, by "
    "what criterion it was checked and by whom, and whether it still stood when it was relied on."
)


def review(run: Run, diagnosis: Diagnosis, manifest: Manifest | None = None) -> Review:
    index = PromiseIndex(run, diagnosis, manifest)
    breaches = _find_breaches(index)
    found = {breach.category for breach in breaches}
    return Review(
        run_id=run.run_id,
        verdict=diagnosis.verdict,
        poisoned_step=diagnosis.poisoned_step.step if diagnosis.poisoned_step else None,
        categories=tuple(category for category in get_args(Category) if category in found),
        promises=index.list_edges(),
        findings=breaches,
        advice=None if index.declares else _ADVICE,
        suspect_step=next((item.step for item in list_open_items(diagnosis)), None),
    )


def list_findings(run: Run, diagnosis: Diagnosis, manifest: Manifest | None = None) -> tuple[Finding, ...]:
    """The review's breaches, as findings of the diagnosis."""
    return tuple(
        Finding(
            breach.code,
            breach.severity,
            tuple(StepRef(*locate(run.step(n))) for n in sorted({w.step for w in breach.evidence if w.step})),
            breach.message,
            breach.fix,
        )
        for breach in _find_breaches(PromiseIndex(run, diagnosis, select_manifest(run, manifest)))
    )


def select_manifest(run: Run, manifest: Manifest | None) -> Manifest | None:
    """A manifest of the settings holds only for the runs that one of its agents takes part in."""
    if manifest is None:
        return None
    parties = {*(step.agent for step in run.steps), *(act.promiser for act in run.acts)}
    return None if parties.isdisjoint(manifest.agents) else manifest


def _find_breaches(index: PromiseIndex) -> tuple[Breach, ...]:
    found = [breach for stage in _STAGES for check in stage.CHECKS for breach in check(index)]
    found = [breach for breach in found if _is_about_run(index.run, breach)]
    found += assessment.find_uncaught_fault(index, found)
    return tuple(sorted(dict.fromkeys(found), key=lambda breach: get_args(Stage).index(breach.stage)))


def _is_about_run(run: Run, breach: Breach) -> bool:
    """Whether the breach involves this run. Runs can share a promise, and each answers only for its own acts."""
    traces = {ref.trace_id for ref in breach.evidence}
    return None in traces or not traces.isdisjoint(run.trace_ids)
