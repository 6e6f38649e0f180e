"""Why a run with no fault may still be `undecidable`."""

from otel_promises._analysis.graph import Claim
from otel_promises._analysis.state import AnalysisState
from otel_promises._analysis.walk import Graph
from otel_promises._model.diagnosis import Gap, StepRef
from otel_promises._model.limits import MAX_STEP_VALUES
from otel_promises._model.run import Run
from otel_promises._queries import locate
from otel_promises._text import words

TOLD_BY_OTHER_GAPS = Gap("", (), "", "")


def find_doubt(
    state: AnalysisState,
    graph: Graph,
    starts: list[Claim],
    checked: list[Claim],
    overfull: list[int],
    focus: str | None,
    *,
    has_open: bool,
) -> Gap | None:
    run = state.run
    if any(blank.code in ("run_too_large", "analysis_failed") for blank in run.gaps):
        return TOLD_BY_OTHER_GAPS
    if overfull:
        message = (
            f"A step states or passes more than {MAX_STEP_VALUES:,} values, and the rest of them were not checked."
        )
        return _make_gap(
            run, "too_many_values", overfull, message, "Have a tool write bulk data, and the agent refer to it."
        )
    if focus is not None and not starts:
        fix = "Give a value or a few words just as the agent wrote them."
        return Gap("claim_not_found", (), f"No claim in this run holds “{focus}”.", fix)
    if run.termination != "completed" and focus is None:
        return _make_unfinished_gap(run)
    reached = graph.walk_back(starts)
    hidden = sorted({c.step for c in reached if graph.resolutions[c].rule == "context_missing"})
    if (run.answer and run.step(run.answer).content != "whole") or (hidden and run.gaps):
        return TOLD_BY_OTHER_GAPS
    if hidden:
        message = "Values from an earlier turn are repeated, and that turn's tool results are not in the trace."
        return _make_gap(run, "history_elsewhere", hidden, message, "Keep tool results in the history.")
    if not has_open and (scrubbed := sorted({c.step for c in reached if graph.resolutions[c].rule == "scrubbed"})):
        message = "A value has no source in the trace, and may come from text that was scrubbed as a credential."
        return _make_gap(
            run, "content_scrubbed", scrubbed, message, "Check it with `verify`, which sees what the agent saw."
        )
    if has_open or any(not _is_subject_id(claim, state) for claim in checked):
        return None
    if not any(step.role == "model" and step.text for step in run.steps):
        fix = "Record the model's replies. In a `record` block with no instrumented model, call `run.answer(text)`."
        return Gap("no_final_answer", (), "The run holds no words of the agent.", fix)
    message = "The agent stated no value, status or action of its own that can be checked."
    fix = "If you know that the run went wrong, read its steps with `otel-promises show`."
    return _make_gap(run, "nothing_to_check", [run.answer] if run.answer else [], message, fix)


def _make_gap(run: Run, code: str, steps: list[int], message: str, fix: str) -> Gap:
    return Gap(code, tuple(StepRef(*locate(run.step(number))) for number in steps), message, fix)


def _make_unfinished_gap(run: Run) -> Gap:
    if len({step.span_id for step in run.steps}) == 1 and run.steps[-1].role == "tool":
        fix = "This is a tool call on its own. In a thread pool, submit it through contextvars.copy_context().run."
    elif run.termination == "incomplete":
        fix = "Flush spans before the process exits, and import the whole trace."
    else:
        fix = "Diagnose it again once it has an answer."
    return Gap("no_final_answer", (), f"The run ended as {run.termination}, with no final answer to check.", fix)


def _is_subject_id(claim: Claim, state: AnalysisState) -> bool:
    """An id from the question says what the answer is about, and nothing of whether it is right."""
    if claim.value.kind != "id" or claim.call or not state.evidence.results:
        return False
    return any(
        words.contains(words.tokenize(r.step.text), words.tokenize(claim.value.text)) for r in state.evidence.requests
    )
