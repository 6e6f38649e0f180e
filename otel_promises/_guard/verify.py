"""A check of an answer, or of a call's arguments, while the run can still put it right."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from opentelemetry import trace

from otel_promises import semconv
from otel_promises._config.rule_loading import Rules
from otel_promises._formats import transcript
from otel_promises._guard.corrections import CorrectionWriter
from otel_promises._guard.drafts import add_draft
from otel_promises._guard.live_runs import open_live_run
from otel_promises._instrument.drops import log
from otel_promises._instrument.emitting import emitter
from otel_promises._instrument.own_span import get_final_output, to_text
from otel_promises._model.diagnosis import RULE_FAILED, Diagnosis
from otel_promises._model.run import CORRECTION, Call, Run
from otel_promises._model.settings import Settings
from otel_promises._service import NOT_ANALYZED, DiagnosedRun, IncrementalAnalysis, assemble_run, load_settings
from otel_promises._text import loose_json

if TYPE_CHECKING:
    from otel_promises._judge.models import JudgeFunction

_MAX_OBJECTIONS = 4
_SUBJECT = "otel_promises.verify.subject"


@dataclass(frozen=True)
class Check:
    """What `verify` and `verify_call` return."""

    # False only where something is wrong, open with `strict`, or unchecked with `fail_closed`.
    # `diagnosis.verdict` says what could be checked.
    ok: bool
    # Whether to send `correction` back to the model. False once `max_retries` corrections have been given.
    retry: bool = False
    correction: str | None = None
    diagnosis: Diagnosis | None = None
    # Why the check could not be made, or was made without the judge or a rule. Only `fail_closed` refuses for that.
    error: str | None = None
    # What is open and was let through. With `strict` it would be in `correction`.
    warning: str | None = None

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class _Options:
    max_retries: int
    strict: bool
    fail_closed: bool
    settings: str | os.PathLike[str] | None
    rules: Rules | None


@dataclass
class _RunState:
    """The run before the draft, and what earlier checks of it found."""

    run: Run | None
    rejections: int
    progress: IncrementalAnalysis
    # The corrections given so far, and the objections to faults that the agent has admitted.
    settled: set[str]
    promise_id: str | None = None


@dataclass(frozen=True)
class _Objections:
    """What one check found, in words for the model."""

    diagnosis: Diagnosis
    faults: list[str]
    open_items: list[str]
    error: str | None


def verify(
    answer: Any,
    *,
    messages: Sequence[Any] | None = None,
    max_retries: int = 2,
    strict: bool = False,
    fail_closed: bool = False,
    settings: str | os.PathLike[str] | None = None,
    rules: Rules | None = None,
    judge: "JudgeFunction | None" = None,
) -> Check:
    """Check an answer against the run that is open, or against a list of chat messages. It never raises.

    With `strict`, a suspect answer is refused too, and with `fail_closed`, one that could not be checked.
    `judge` takes a prompt and returns the reply of a model, which then reviews the run with a fresh context.
    """

    def examine(state: _RunState, settings: Settings) -> _Objections:
        run = add_draft(state.run, to_text(get_final_output(answer)))
        diagnosis, error = _diagnose(run, settings, state, judge)
        writer = CorrectionWriter(run, diagnosis, run.step(run.answer or len(run.steps)))
        # A past fault cannot be undone, so it is raised only once.
        past = list(writer.describe_past_faults(state.settled))
        past = [] if state.rejections else past
        silence = writer.describe_unreported_failures(is_first_try=not state.rejections)
        faults = [*writer.describe_faults(), *past, *silence, *writer.describe_bad_citations()]
        return _Objections(
            diagnosis, faults, list(writer.describe_open_items(is_first_try=not state.rejections)), error
        )

    options = _Options(max_retries, strict, fail_closed, settings, rules)
    return _run_check("answer", messages, options, examine, "Then give your answer again.")


def verify_call(
    tool: str,
    arguments: Mapping[str, Any] | str,
    *,
    messages: Sequence[Any] | None = None,
    max_retries: int = 2,
    strict: bool = False,
    fail_closed: bool = False,
    settings: str | os.PathLike[str] | None = None,
    rules: Rules | None = None,
    judge: "JudgeFunction | None" = None,
) -> Check:
    """Check the arguments of a write before it is made. It never raises.

    With `strict`, arguments that rest on something open are refused too.
    """

    def examine(state: _RunState, settings: Settings) -> _Objections:
        run = add_draft(state.run, "", Call(tool, loose_json.decode(to_text(arguments))))
        writing = replace(settings.tool(tool), name=tool, writes=True, computes=None)
        diagnosis, error = _diagnose(run, replace(settings, tools=(writing, *settings.tools)), state, judge)
        writer = CorrectionWriter(run, diagnosis, run.steps[-1])
        return _Objections(diagnosis, list(writer.describe_faults(tool)), list(writer.describe_open_items(tool)), error)

    options = _Options(max_retries, strict, fail_closed, settings, rules)
    return _run_check(tool, messages, options, examine, f"{tool} was not run.")


async def verify_async(
    answer: Any,
    *,
    messages: Sequence[Any] | None = None,
    max_retries: int = 2,
    strict: bool = False,
    fail_closed: bool = False,
    settings: str | os.PathLike[str] | None = None,
    rules: Rules | None = None,
    judge: "JudgeFunction | None" = None,
) -> Check:
    """As `verify`, in a thread, so that the event loop goes on. An async `judge` runs on the caller's loop."""
    import asyncio

    from otel_promises._judge.models import bind_to_running_loop

    return await asyncio.to_thread(
        verify,
        answer,
        messages=messages,
        max_retries=max_retries,
        strict=strict,
        fail_closed=fail_closed,
        settings=settings,
        rules=rules,
        judge=judge and bind_to_running_loop(judge),
    )


def _diagnose(
    run: Run, settings: Settings, state: _RunState, judge: "JudgeFunction | None"
) -> tuple[Diagnosis, str | None]:
    """The diagnosis, and why the judge or a rule of the user's own had no part in it, if one failed.

    Raises `LookupError` for a run that is too large, or on which the analyzer failed.
    """
    diagnosis = state.progress.diagnose(run, settings).diagnosis
    if reason := next((gap.message for gap in diagnosis.gaps if gap.code in NOT_ANALYZED), None):
        raise LookupError(reason)
    failure = next((finding.message for finding in diagnosis.findings if finding.code == RULE_FAILED), None)
    if failure:
        log.warning("otel-promises checked without one of your rules. %s", failure)
    if judge is None:
        return diagnosis, failure
    from otel_promises._judge.judge import Judge
    from otel_promises._judge.models import Function

    found, usage = Judge(Function(judge), settings).assess(DiagnosedRun(run, diagnosis))
    error = usage.error and f"the judge did not read the run: {usage.error}"
    if error:
        log.warning("otel-promises checked by its rules alone; %s", error)
    return found.diagnosis, error or failure


def _run_check(
    subject: str,
    messages: Sequence[Any] | None,
    options: _Options,
    examine: Callable[[_RunState, Settings], _Objections],
    closing: str,
) -> Check:
    promise = hidden = None
    try:
        with (
            _open_span_state(subject)
            if messages is None
            else nullcontext(_read_message_state(messages, subject)) as state
        ):
            promise = state.promise_id
            found = examine(state, load_settings(options.settings, options.rules))
            objections = dict.fromkeys((*found.faults, *(found.open_items if options.strict else ())))
            said = list(objections)[:_MAX_OBJECTIONS]
            allowed = [item for item in dict.fromkeys(found.open_items) if item not in objections][:_MAX_OBJECTIONS]
            correction = " ".join((CORRECTION, *said, closing)) if said else None
            retry = bool(said) and state.rejections < options.max_retries
            check = Check(not said, retry, correction, found.diagnosis, found.error, " ".join(allowed) or None)
            # An answer with nothing in it to check is undecidable too, but then the trace hides nothing.
            if found.diagnosis.verdict == "undecidable" and state.run and state.run.gaps:
                hidden = state.run.gaps[0].message
            # A check that passed starts the count afresh, since the next call of that tool is another matter.
            state.rejections = state.rejections + 1 if said else 0
            state.settled.update(said)
    except Exception as error:
        check = Check(True, error=str(error) if isinstance(error, LookupError | ValueError) else repr(error))
        fate = "refused it" if options.fail_closed else "let it through"
        log.warning("otel-promises could not verify the %s, and %s: %s", subject, fate, check.error)
    if options.fail_closed and check.ok and (reason := check.error or hidden):
        check = replace(check, ok=False, error=reason)
    try:
        _record(check, subject, promise)
    except Exception as error:
        log.warning("otel-promises could not record a check: %r", error)
    return check


@contextmanager
def _open_span_state(subject: str) -> Iterator[_RunState]:
    with open_live_run() as live:
        # A sub-agent's checks have a count of their own.
        scope, key = live.scope, (live.scope.span_id, subject)
        run = live.progress.assemble(live.records)
        state = _RunState(
            run, live.rejections.get(key, 0), live.progress, live.settled, f"{scope.trace_id}-{scope.span_id}"
        )
        yield state
        live.rejections[key] = state.rejections


def _read_message_state(messages: Sequence[Any], subject: str) -> _RunState:
    run = assemble_run(list(transcript.read({"messages": loose_json.convert_to_json(messages)}))) if messages else None
    rejections = 0
    for step in reversed(run.steps if run else ()):
        is_about = step.role == "user" if subject == "answer" else step.call is not None and step.call.tool == subject
        if is_about and CORRECTION not in step.text:
            break
        rejections += is_about
    corrections = {step.text for step in (run.steps if run else ()) if CORRECTION in step.text}
    return _RunState(run, rejections, IncrementalAnalysis(), corrections)


def _record(check: Check, subject: str, promise: str | None) -> None:
    is_checked = check.diagnosis is not None and (check.diagnosis.verdict == "grounded" or check.correction is not None)
    outcome = "unknown" if not is_checked else "kept" if check.ok else "broken"
    context = trace.get_current_span().get_span_context()
    attributes = {
        semconv.PROMISE_ACT: "assess",
        semconv.PROMISE_ID: promise or f"{context.trace_id:032x}-{context.span_id:016x}",
        semconv.PROMISE_NAME: subject,
        semconv.PROMISE_ASSESSOR: "verify",
        semconv.PROMISE_OUTCOME: outcome,
        semconv.PROMISE_CRITERION: "each claim traces to a sound source",
        semconv.PROMISE_REASON: check.correction or check.error or check.warning,
        "gen_ai.evaluation.name": "verify",
        "gen_ai.evaluation.score.label": {"kept": "pass", "broken": "fail"}.get(outcome, outcome),
    }
    emitter.tracer.start_span(
        f"promise.assess {subject}", attributes=emitter.filter_attributes(attributes) | {_SUBJECT: subject}
    ).end()
