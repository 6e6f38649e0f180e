"""The one entry to the analysis: records in, a diagnosis out.

It applies the size limits, and turns an exception into a gap, so that one bad run does not hide the others.
"""

import logging
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from otel_promises._analysis.analyze import Analyzer, analyze
from otel_promises._analysis.switched_off import SWITCHABLE
from otel_promises._config import rule_loading, settings_file
from otel_promises._dialects import joining, shared_acts, turns
from otel_promises._dialects.repeats import ReadingCache
from otel_promises._dialects.runs import build_run
from otel_promises._model import limits
from otel_promises._model.diagnosis import CheckedAssessment, Diagnosis, StepRef
from otel_promises._model.run import Run, RunGap, Step
from otel_promises._model.settings import Settings
from otel_promises._model.span import Record
from otel_promises._queries import locate

_TOO_LARGE = RunGap(
    "run_too_large",
    (),
    f"The run was not analyzed: it passes a limit of {limits.MAX_RUN_STEPS:,} steps, {limits.MAX_RUN_CHARS:,} "
    f"characters in them, {limits.MAX_RUN_RECORDS:,} records or {limits.MAX_RUN_BYTES // 2**30} GiB of attributes.",
    "Start a new trace for each task or turn.",
)

# The codes of the gaps that stand in for a whole run.
NOT_ANALYZED = ("run_too_large", "analysis_failed")

# The guard has settings of its own for each tool whose calls it checks.
_MAX_ANALYZERS = 4
# A step with no text takes as much memory as this much text does.
_CHARS_PER_STEP = 200

_log = logging.getLogger("otel_promises")


class DiagnosedRun(NamedTuple):
    """A run with its diagnosis."""

    run: Run
    diagnosis: Diagnosis


def load_settings(path: str | os.PathLike[str] | None = None, rules: rule_loading.Rules | None = None) -> Settings:
    """The settings of that file or of the nearest one, with the user's own rules."""
    loaded = rule_loading.load(rules)
    return replace(settings_file.load(path, SWITCHABLE, [rule.name for rule in loaded]), rules=loaded)


def assemble_run(records: Sequence[Record], cache: ReadingCache | None = None) -> Run | None:
    """Build the run in these records, or return None if no span is an agent's step."""
    trace_ids = (record.trace_id for record in records)
    if len(records) > limits.MAX_RUN_RECORDS:
        return _make_empty_run(trace_ids, _TOO_LARGE)
    try:
        run = build_run(records, cache)
    except Exception as error:
        return _make_empty_run(trace_ids, _make_failure_gap(error))
    if run and (len(run.steps) > limits.MAX_RUN_STEPS or sum(map(_count_chars, run.steps)) > limits.MAX_RUN_CHARS):
        return _drop_steps(run, _TOO_LARGE)
    return run


def diagnose_records(
    records: Sequence[Record],
    settings: Settings,
    focus: str | None = None,
    progress: "IncrementalAnalysis | None" = None,
) -> DiagnosedRun | None:
    """Assemble and diagnose one run, or return None if no span is an agent's step."""
    run = (progress.assemble if progress else assemble_run)(records)
    return (progress.diagnose if progress else diagnose_run)(run, settings, focus) if run else None


def diagnose_run(run: Run, settings: Settings, focus: str | None = None) -> DiagnosedRun:
    try:
        return DiagnosedRun(run, _add_evaluations(analyze(run, settings, focus), run))
    except Exception as error:
        return _diagnose_failed(run, error)


class IncrementalAnalysis:
    """The cached analysis of a run that is still growing, so that only its new steps are resolved."""

    def __init__(self) -> None:
        self._readings = ReadingCache()
        self._chars = 0
        # Least recently used first, each with the run context that it assumed.
        self._analyzers: dict[Settings, tuple[object, Analyzer]] = {}

    @property
    def size(self) -> int:
        """About how many bytes it takes, as measured on source code."""
        return (1 + 10 * len(self._analyzers)) * self._chars

    def assemble(self, records: Sequence[Record]) -> Run | None:
        return assemble_run(records, self._readings)

    def diagnose(self, run: Run, settings: Settings, focus: str | None = None) -> DiagnosedRun:
        context, self._chars = _get_run_context(run), sum(len(step.text) + _CHARS_PER_STEP for step in run.steps)
        known, analyzer = self._analyzers.pop(settings, (None, None))
        analyzer = analyzer if analyzer and known == context else Analyzer(settings)
        try:
            diagnosis = analyzer.diagnose(run, focus)
        except Exception as error:
            return _diagnose_failed(run, error)
        self._analyzers = dict([*self._analyzers.items(), (settings, (context, analyzer))][-_MAX_ANALYZERS:])
        return DiagnosedRun(run, _add_evaluations(diagnosis, run))


def _get_run_context(run: Run) -> object:
    """Return what resolving a step depends on, besides the steps up to it. The last step is always resolved anew."""
    hidden_from = min((gap.hides_from for gap in run.gaps if gap.hides_from is not None), default=None)
    return run.tool_definitions, hidden_from, None if run.answer == len(run.steps) else run.answer


def add_earlier_turns(records: list[Record], earlier: Iterable[list[Record]]) -> list[Record]:
    """A run's records, and one that holds the conversation of the runs before it, which are given oldest first."""
    previous = None
    for turn in filter(None, earlier):
        previous = assemble_run([*turn, turns.write_record(turn[0].trace_id, previous)] if previous else turn)
    return [*records, turns.write_record(records[0].trace_id, previous)] if previous else records


def link_turns(groups: list[list[Record]]) -> list[list[Record]]:
    """The same groups, each with the earlier turns that the others hold."""
    if len(groups) < 2 or not any(map(has_earlier_turn, groups)):
        return groups
    runs = {number: run for number, records in enumerate(groups) if (run := assemble_run(records)) and run.steps}
    in_order = sorted(runs.items(), key=lambda pair: (pair[1].start_ns, pair[1].run_id))
    linked = turns.link(turns.Turn(str(number), run.continues, run.continued_by) for number, run in in_order)
    return [
        add_earlier_turns(records, (groups[int(before)] for before in linked.get(str(number), ())))
        for number, records in enumerate(groups)
    ]


def link_acts(groups: list[list[Record]]) -> list[list[Record]]:
    """The same groups, each with what the others declare on its promises."""
    mentions = {n: said for n, group in enumerate(groups) if (said := shared_acts.list_mentions(group)).ids}
    linked = shared_acts.link(dict(sorted(mentions.items(), key=lambda pair: joining.get_start_ns(groups[pair[0]]))))
    return [
        shared_acts.add_acts(group, (record for other in linked[n] for record in groups[other]))
        if n in linked
        else group
        for n, group in enumerate(groups)
    ]


def has_earlier_turn(records: Sequence[Record]) -> bool:
    return bool(turns.may_continue(records) and (run := assemble_run(records)) and run.continues)


def diagnose_too_large(trace_id: str) -> DiagnosedRun:
    """Return the diagnosis of a stored trace that is too large to load."""
    run = _make_empty_run([trace_id], _TOO_LARGE)
    return DiagnosedRun(run, analyze(run))


def _add_evaluations(diagnosis: Diagnosis, run: Run) -> Diagnosis:
    added = [
        CheckedAssessment(
            role="evaluator",
            assessor=evaluation.name,
            outcome=evaluation.outcome,
            step=StepRef(*locate(run.step(evaluation.step))) if evaluation.step else None,
            quote="",
            kind=None,
            source=None,
            source_quote=None,
            expression=None,
            reason=evaluation.result,
            sure=False,
            dropped="it quotes nothing that can be checked",
        )
        for evaluation in run.evaluations
    ]
    return replace(diagnosis, assessments=(*diagnosis.assessments, *added)) if added else diagnosis


def _make_empty_run(trace_ids: Iterable[str], why: RunGap) -> Run:
    ordered = tuple(sorted(set(trace_ids)))
    return Run(ordered[0], ordered, (), gaps=(why,))


def _drop_steps(run: Run, why: RunGap) -> Run:
    return replace(run, steps=(), answer=None, acts=(), pauses=(), readings=(), evaluations=(), gaps=(why,))


def _count_chars(step: Step) -> int:
    return len(step.text) + sum(len(str(call.arguments)) for call in step.calls)


def _diagnose_failed(run: Run, error: Exception) -> DiagnosedRun:
    return DiagnosedRun(run, analyze(_drop_steps(run, _make_failure_gap(error))))


def _make_failure_gap(error: Exception) -> RunGap:
    _log.debug("analysis failed", exc_info=error)
    message = f"The analyzer failed on this run ({type(error).__name__}: {str(error)[:200]})."
    return RunGap("analysis_failed", (), message, "This is a bug in otel-promises; please report it with the trace.")
