"""Promise reviews, with the acts that other processes recorded in traces of their own."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache

from otel_promises import _review
from otel_promises._analysis.analyze import analyze
from otel_promises._dialects.acts import read_acts
from otel_promises._dialects.shared_acts import select_related
from otel_promises._model.promises import Act, Manifest
from otel_promises._model.review import Review
from otel_promises._model.run import Run
from otel_promises._model.span import Record, Span
from otel_promises._service import DiagnosedRun
from otel_promises.semconv import PROMISE_ACT

# Gives the spans that declare acts on these promises. It may give more.
StoredActs = Callable[[Sequence[str]], Sequence[Record]]


def review_of(
    found: DiagnosedRun, stored: StoredActs, manifest: Manifest | None = None, usual: Manifest | None = None
) -> Review:
    """`stored` is asked only where the run declares promises. `usual` is the manifest of the settings."""
    run, asked = found.run, set[str]()
    while ids := _promise_ids(run.acts) - asked:
        asked |= ids
        pool = [act for act in read_acts(stored(sorted(ids))) if not act.inferred]
        acts = dict.fromkeys((*run.acts, *select_related(run.acts, pool)))
        run = replace(run, acts=tuple(sorted(acts, key=lambda act: act.time_ns)))
    return _review.review(run, found.diagnosis, manifest or _review.select_manifest(run, usual))


def reviews(
    groups: Sequence[Sequence[Record]],
    results: Iterable[DiagnosedRun | None],
    stored: Callable[[], Sequence[Record]],
    manifest: Manifest | None,
    usual: Manifest | None,
) -> Iterator[Review]:
    """`results` has the diagnosis of each group. The groups' own acts count beside the stored ones."""
    everything = cache(lambda: [*stored(), *(r for group in groups for r in group if PROMISE_ACT in r.attributes)])
    for records, result in zip(groups, results, strict=True):
        if found := result or _without_steps(records):
            yield review_of(found, lambda _: everything(), manifest, usual)


def _promise_ids(acts: Iterable[Act]) -> set[str]:
    return {
        promise_id for act in acts if not act.inferred for promise_id in (act.promise_id, act.supersedes) if promise_id
    }


def _without_steps(records: Sequence[Record]) -> DiagnosedRun | None:
    """Parties that are no LLM agents can promise too."""
    acts = read_acts(records)
    if not any(act.act == "offer" for act in acts):
        return None
    spans = [record for record in records if isinstance(record, Span)]
    start_ns, end_ns = min(span.start_ns for span in spans), max(span.end_ns for span in spans)
    run = Run(spans[0].trace_id, (spans[0].trace_id,), (), acts=acts, start_ns=start_ns, end_ns=end_ns)
    return DiagnosedRun(run, analyze(run))
