"""Calls that are repeated, garbled or answered with another's result."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, pairwise

from otel_promises._analysis.evidence import tools
from otel_promises._analysis.evidence.index import Observation
from otel_promises._analysis.findings.catalogue import Hit
from otel_promises._analysis.state import AnalysisState
from otel_promises._text import words

_REPEATS = 3
_MAX_PARALLEL = 20
_CALL_AS_TEXT = re.compile(
    r"""<\|?(?:tool_call|function_call|function=|invoke name)|\[TOOL_CALLS\]|"""
    r"""^\s*\{\s*"(?:name|tool)"\s*:\s*"\w+"\s*,\s*"(?:arguments|parameters|args)\""""
)


def _make_request_key(result: Observation) -> tuple[object, ...]:
    return result.step.agent, result.call.tool, repr(sorted(tools.list_scalars(result.call.arguments), key=str))


def find_loops(state: AnalysisState) -> Iterator[Hit]:
    """Within one turn. Across turns, the user has asked again."""
    same: dict[tuple[object, ...], list[int]] = defaultdict(list)
    turn = 0
    for step in state.run.steps:
        turn += step.role == "user" and not step.depth
        result = state.evidence.observations.get(step.number)
        if step.role == "tool" and result and not result.has_failed and result.call.arguments is not None:
            same[turn, f"{result.description} gave the same result", _make_request_key(result), step.text].append(
                step.number
            )
        elif step.role == "model" and len(step.text) > 20 and not step.calls and not step.inherited:
            same[turn, "The agent said the same thing", step.agent, step.text].append(step.number)
    for key, steps in same.items():
        if len(steps) >= _REPEATS and all(state.run.step(number).content == "whole" for number in steps):
            yield Hit("loop", "warning", steps, f"{key[1]} {len(steps)} times.")


def find_duplicates(state: AnalysisState) -> Iterator[Hit]:
    done: dict[tuple[object, ...], list[Observation]] = defaultdict(list)
    results = state.evidence.results
    for result in results:
        if not result.shortfall and result.call.arguments is not None and not result.step.inherited:
            done[_make_request_key(result)].append(result)
    for first, second in (pair for repeats in done.values() for pair in pairwise(repeats)):
        steps = [first.step.number, second.step.number]
        between = state.run.steps[steps[0] : steps[1] - 1]
        writes = first.effect == "writes"
        if any(
            (first.step.caller or steps[0]) <= pause < (second.step.caller or steps[1]) for pause in state.run.pauses
        ):
            message = f"{first.description} ran before a pause, and again after it."
            yield Hit("repeated_after_resume", "error" if writes else "warning", steps, message)
        elif first.step.caller == second.step.caller:
            yield Hit(
                "duplicate_call", "warning" if writes else "info", steps, f"One reply made {first.description} twice."
            )
        # Switching a thing off and on again, or doing it at the user's word, is meant.
        elif writes and not any(step.role in ("user", "tool") for step in between):
            yield Hit("duplicate_call", "warning", steps, f"{first.description} was made twice, and worked both times.")


def find_malformed(state: AnalysisState) -> Iterator[Hit]:
    for step in (step for step in state.run.steps if step.role == "model" and step.content == "whole"):
        for call in step.calls:
            if isinstance(call.arguments, str) and call.arguments.lstrip().startswith('{"'):
                message = f"The arguments of {call.tool} are not valid JSON: {words.shorten(call.arguments, 60)}"
                yield Hit("malformed_call", "warning", [step.number], message)
        if step.number == state.run.answer and _CALL_AS_TEXT.search(step.text.partition("```")[0]):
            yield Hit("malformed_call", "error", [step.number], "The answer is a tool call written out as text.")


def find_mispaired(state: AnalysisState) -> Iterator[Hit]:
    together: dict[tuple[int | None, str], list[Observation]] = defaultdict(list)
    for result in state.evidence.results:
        together[result.step.caller, result.call.tool].append(result)
    for results in together.values():
        for one, other in combinations(results[:_MAX_PARALLEL], 2):
            if _answers(one, other) and _answers(other, one):
                message = (
                    f"The results of {one.description} and {other.description} are each about the other's subject."
                )
                yield Hit("mispaired_results", "error", [one.step.number, other.step.number], message)


def _answers(result: Observation, other: Observation) -> bool:
    """The result repeats, under the argument's own name, what the other call asked for."""
    fields = result.parsed.root.fields
    return any(fields.get(name) == asked != result.subjects.get(name) for name, asked in other.subjects.items())
