"""Builds the frozen view of a run that the user's own rules are given."""

from collections import defaultdict
from types import MappingProxyType
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from otel_promises._analysis.evidence.index import Observation
from otel_promises._analysis.graph import Claim
from otel_promises._analysis.state import AnalysisState
from otel_promises._model.rules import CallView, RunView, StepView, ValueView
from otel_promises._model.run import CORRECTION, Call
from otel_promises._text import loose_json

# The guard views a run again at each check, and should parse each result once.
_results: WeakKeyDictionary[Observation, Any] = WeakKeyDictionary()


class View(NamedTuple):
    run: RunView
    # What each part of it stands for.
    claims: dict[ValueView, Claim]
    calls: dict[CallView, Call]


def view_run(claims: list[Claim], state: AnalysisState) -> View:
    run = state.run
    steps = tuple(StepView(step.number, step.role, step.text, step.agent) for step in run.steps)
    values = {_view_value(claim): claim for claim in claims if not claim.call and claim.value.kind != "statement"}
    answers = defaultdict(list)
    for result in state.evidence.results:
        answers[result.step.caller].append(result)
    calls = {}
    for step in run.steps:
        waiting = answers[step.number]
        for call in step.calls:
            answer = next((result for result in waiting if result.call == call), None)
            waiting = [result for result in waiting if result is not answer]
            calls[_view_call(step.number, call, answer)] = call
        # A trace may hold a tool's own span, and not the model's request for it.
        if step.role == "tool" and step.call and not (step.caller and step.call in run.step(step.caller).calls):
            result = state.evidence.observations[step.number]
            calls[_view_call(step.caller or step.number, step.call, result)] = step.call
    last = steps[run.answer - 1] if run.answer else None
    return View(RunView(steps, tuple(calls), tuple(values), last, run.user_id), values, calls)


def _view_value(claim: Claim) -> ValueView:
    value = claim.value
    number = (-value.number if value.negative else value.number) if value.kind == "number" else None
    return ValueView(claim.step, value.text, value.kind, number, value.unit, claim.context.sentence)


def _view_call(step: int, call: Call, answer: Observation | None) -> CallView:
    arguments = _freeze({} if call.arguments is None else loose_json.decode(call.arguments))
    if answer is None or answer.step.content == "missing":
        return CallView(step, call.tool, arguments, None, None, False)
    if answer not in _results:
        _results[answer] = _freeze(loose_json.decode(answer.step.text))
    has_failed = answer.has_failed or CORRECTION in answer.step.text
    return CallView(step, call.tool, arguments, _results[answer], answer.number, has_failed)


def _freeze(data: Any) -> Any:
    if isinstance(data, dict):
        return MappingProxyType({key: _freeze(item) for key, item in data.items()})
    return tuple(map(_freeze, data)) if isinstance(data, list | tuple) else data
