"""A check of an answer, or of a call's arguments, while the run can still put it right."""

import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.trace import Span as LiveSpan

from otel_promises import semconv
from otel_promises._analysis.analyze import analyze
from otel_promises._api import settings_file
from otel_promises._dialects.runs import run_of
from otel_promises._formats import transcript
from otel_promises._guard.drafts import with_draft
from otel_promises._guard.objections import Objections
from otel_promises._instrument import sdk_records
from otel_promises._instrument.drops import log
from otel_promises._instrument.emitting import emitter
from otel_promises._instrument.inference import promise_id
from otel_promises._instrument.own_span import as_text, final_output
from otel_promises._model import loose_json
from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.run import CORRECTION, Call, Run
from otel_promises._model.settings import Settings

_MAX_OBJECTIONS = 4
_SUBJECT = "otel_promises.verify.subject"


@dataclass(frozen=True)
class Check:
    """What `verify` and `verify_call` return."""

    # False only where something is wrong or, with `strict`, open. `diagnosis.verdict` says what could be checked.
    ok: bool
    # Whether to send `correction` back to the model. False once `max_retries` corrections have been given.
    retry: bool = False
    correction: str | None = None
    diagnosis: Diagnosis | None = None
    # Why the check could not be made. The agent is then let through.
    error: str | None = None
    # What is open and was let through. With `strict` it would be in `correction`.
    warning: str | None = None

    def __bool__(self) -> bool:
        return self.ok


@dataclass(frozen=True)
class _SoFar:
    run: Run | None
    rejections: int
    promise_id: str | None = None


@dataclass(frozen=True)
class _Judgement:
    diagnosis: Diagnosis
    faults: list[str]
    open_items: list[str]


def verify(answer: Any, *, messages: Sequence[Any] | None = None, max_retries: int = 2, strict: bool = False) -> Check:
    """Check an answer against the run that is open, or against a list of chat messages. It never raises.

    With `strict`, a suspect answer is refused too.
    """

    def judge(so_far: _SoFar, settings: Settings) -> _Judgement:
        run = with_draft(so_far.run, as_text(final_output(answer)))
        diagnosis = analyze(run, settings)
        objections = Objections(run, diagnosis, run.step(run.answer or len(run.steps)))
        # What was done cannot be taken back, so it is brought up once.
        past = () if so_far.rejections else objections.to_the_past()
        silence = objections.to_silence(is_first_try=not so_far.rejections)
        faults = [*objections.to_claims(), *past, *silence, *objections.to_citations()]
        return _Judgement(diagnosis, faults, list(objections.to_open_items(is_first_try=not so_far.rejections)))

    return _checked("answer", messages, max_retries, judge, "Then give your answer again.", strict=strict)


def verify_call(
    tool: str,
    arguments: Mapping[str, Any] | str,
    *,
    messages: Sequence[Any] | None = None,
    max_retries: int = 2,
    strict: bool = False,
) -> Check:
    """Check the arguments of a write before it is made. It never raises.

    With `strict`, arguments that rest on something open are refused too.
    """

    def judge(so_far: _SoFar, settings: Settings) -> _Judgement:
        run = with_draft(so_far.run, "", Call(tool, loose_json.decoded(as_text(arguments))))
        writing = replace(settings.tool(tool), name=tool, writes=True, computes=None)
        diagnosis = analyze(run, replace(settings, tools=(writing, *settings.tools)))
        objections = Objections(run, diagnosis, run.steps[-1])
        return _Judgement(diagnosis, list(objections.to_claims(tool)), list(objections.to_open_items(tool)))

    return _checked(tool, messages, max_retries, judge, f"{tool} was not run.", strict=strict)


def _checked(
    subject: str,
    messages: Sequence[Any] | None,
    max_retries: int,
    judge: Callable[[_SoFar, Settings], _Judgement],
    closing: str,
    *,
    strict: bool,
) -> Check:
    promise = None
    try:
        so_far = _from_spans(subject) if messages is None else _from_messages(messages, subject)
        promise = so_far.promise_id
        found = judge(so_far, _settings(os.getcwd()))
        objections = dict.fromkeys((*found.faults, *(found.open_items if strict else ())))
        said = list(objections)[:_MAX_OBJECTIONS]
        allowed = [item for item in dict.fromkeys(found.open_items) if item not in objections][:_MAX_OBJECTIONS]
        correction = " ".join((CORRECTION, *said, closing)) if said else None
        retry = bool(said) and so_far.rejections < max_retries
        check = Check(not said, retry, correction, found.diagnosis, warning=" ".join(allowed) or None)
    except Exception as error:
        check = Check(True, error=str(error) if isinstance(error, LookupError | ValueError) else repr(error))
        log.warning("otel-promises could not verify the %s, and let it through: %s", subject, check.error)
    try:
        _record(check, subject, promise)
    except Exception as error:
        log.warning("otel-promises could not record a check: %r", error)
    return check


def _from_spans(subject: str) -> _SoFar:
    current = trace.get_current_span()
    if emitter.open_runs is None or not isinstance(current, LiveSpan):
        raise LookupError(
            "no recorded run is open here; call instrument() and verify inside the run, or pass messages="
        )
    if (found := emitter.open_runs.around(current)) is None:
        raise LookupError("this run is not wholly in memory: it began before instrument(), or outgrew the buffer")
    scope, spans = found
    now = time.time_ns()
    records = [sdk_records.span_of(span) for span in spans]
    # A sub-agent's checks are under this agent too, and have a count of their own.
    ours = {_SUBJECT: subject, semconv.PROMISE_ID: promise_id(scope)}
    checks = [record.attributes for record in records if all(record.attributes.get(key) == ours[key] for key in ours)]
    # A call that passed starts the count afresh, since the next call of that tool is another matter.
    passed = max((n for n, check in enumerate(checks, 1) if check.get(semconv.PROMISE_OUTCOME) != "broken"), default=0)
    # The scope is the root here, and of the spans still open only agents have anything to say yet.
    closed = [
        replace(record, parent_span_id=None, end_ns=now)
        if span is scope
        else record
        if record.end_ns
        else _while_open(record, now)
        for span, record in zip(spans, records, strict=True)
    ]
    return _SoFar(run_of([*closed, *emitter.open_runs.logs_of(scope)]), len(checks) - passed, promise_id(scope))


def _while_open(record: Any, now: int) -> Any:
    is_agent = record.attributes.get("gen_ai.operation.name") == "invoke_agent"
    return replace(record, end_ns=now, attributes=record.attributes if is_agent else {})


def _from_messages(messages: Sequence[Any], subject: str) -> _SoFar:
    run = run_of(list(transcript.read({"messages": loose_json.as_json(messages)}))) if messages else None
    rejections = 0
    for step in reversed(run.steps if run else ()):
        is_about = step.role == "user" if subject == "answer" else step.call is not None and step.call.tool == subject
        if is_about and CORRECTION not in step.text:
            break
        rejections += is_about
    return _SoFar(run, rejections)


@lru_cache(maxsize=8)
def _settings(folder: str) -> Settings:
    return settings_file.load()


def _record(check: Check, subject: str, promise: str | None) -> None:
    is_checked = check.diagnosis is not None and (check.diagnosis.verdict == "grounded" or not check.ok)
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
        f"promise.assess {subject}", attributes=emitter.allowed(attributes) | {_SUBJECT: subject}
    ).end()
