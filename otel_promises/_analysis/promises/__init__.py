"""The promise review: who promised what, who accepted it, who checked it, and what was taken back."""

from typing import get_args

from otel_promises._analysis.promises import assessment, bindings, graph, withdrawal
from otel_promises._analysis.promises.catalogue import BREACHES
from otel_promises._analysis.promises.docket import Docket
from otel_promises._model.diagnosis import Diagnosis, Finding, StepRef, locate, open_items
from otel_promises._model.promises import Manifest
from otel_promises._model.review import Breach, Category, Review
from otel_promises._model.run import Run

_STAGES = (graph, bindings, assessment, withdrawal)
_ADVICE = (
    "This run declares no promises, so only what bears on its outcome is reported. With promises.offer(), accept() and "
    "assess() around each delegation, or with --manifest, the review could also tell whether a task was agreed, by "
    "what criterion it was checked and by whom, and whether it still stood when it was relied on."
)


def review(run: Run, diagnosis: Diagnosis, manifest: Manifest | None = None) -> Review:
    docket = Docket(run, diagnosis, manifest)
    breaches = _breaches(docket)
    found = {breach.category for breach in breaches}
    return Review(
        run_id=run.run_id,
        verdict=diagnosis.verdict,
        poisoned_step=diagnosis.poisoned_step.step if diagnosis.poisoned_step else None,
        categories=tuple(category for category in get_args(Category) if category in found),
        promises=docket.edges(),
        findings=breaches,
        advice=None if docket.declares else _ADVICE,
        suspect_step=next((item.step for item in open_items(diagnosis)), None),
    )


def findings(run: Run, diagnosis: Diagnosis) -> tuple[Finding, ...]:
    """The breaches that this run's own spans prove. That an act is missing, only a look at other traces can tell."""
    proven = (b for b in _breaches(Docket(run, diagnosis, None)) if BREACHES[b.code].is_proven) if run.acts else ()
    return tuple(
        Finding(
            breach.code,
            breach.severity,
            tuple(StepRef(*locate(run.step(n))) for n in sorted({w.step for w in breach.evidence if w.step})),
            breach.message,
            breach.fix,
        )
        for breach in proven
    )


def _breaches(docket: Docket) -> tuple[Breach, ...]:
    return tuple(dict.fromkeys(breach for stage in _STAGES for check in stage.CHECKS for breach in check(docket)))
