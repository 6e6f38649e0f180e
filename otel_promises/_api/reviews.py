"""Promise reviews, with the acts that other processes recorded in traces of their own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from otel_promises._analysis import promises
from otel_promises._analysis.analyze import analyze
from otel_promises._dialects.acts import acts_of
from otel_promises._model.promises import Act, Manifest
from otel_promises._model.review import Review
from otel_promises._model.run import Run
from otel_promises._model.settings import Settings
from otel_promises._model.span import Record, Span
from otel_promises._pipeline import Diagnosed, diagnosed


def reviews(
    groups: Sequence[Sequence[Record]],
    stored: Callable[[], Sequence[Record]],
    settings: Settings,
    manifest: Manifest | None,
) -> Iterator[Review]:
    """`stored` gives the store's declared acts. It is asked only where a run declares some."""
    pool: list[Act] | None = None
    for records in groups:
        found = diagnosed(records, settings) or _without_steps(records)
        if found is None:
            continue
        run = found.run
        if any(not act.inferred for act in run.acts):
            pool = pool or [a for a in acts_of([*stored(), *(r for group in groups for r in group)]) if not a.inferred]
            run = replace(run, acts=_related(run.acts, pool))
        yield promises.review(run, found.diagnosis, manifest)


def _without_steps(records: Sequence[Record]) -> Diagnosed | None:
    """Parties that are no LLM agents can promise too."""
    acts = acts_of(records)
    if not any(act.act == "offer" for act in acts):
        return None
    spans = [record for record in records if isinstance(record, Span)]
    start_ns, end_ns = min(span.start_ns for span in spans), max(span.end_ns for span in spans)
    run = Run(spans[0].trace_id, (spans[0].trace_id,), (), acts=acts, start_ns=start_ns, end_ns=end_ns)
    return Diagnosed(run, analyze(run))


def _related(own: Sequence[Act], pool: Sequence[Act]) -> tuple[Act, ...]:
    """Every act on this run's promises, and on their earlier and later versions."""
    ids = {act.promise_id for act in own}
    versions = [{act.promise_id, act.supersedes} for act in pool if act.supersedes]
    while more := {promise_id for pair in versions if pair & ids for promise_id in pair} - ids:
        ids |= more
    others = [act for act in pool if act.promise_id in ids]
    return tuple(sorted(dict.fromkeys((*own, *others)), key=lambda act: act.time_ns))
