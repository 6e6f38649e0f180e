"""Calls that are repeated, garbled or answered with another's result."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, pairwise

from otel_promises._analysis import tools, words
from otel_promises._analysis.case import Case
from otel_promises._analysis.evidence import Observation
from otel_promises._analysis.patterns.catalogue import Hit

_REPEATS = 3
_MAX_PARALLEL = 20
_CALL_AS_TEXT = re.compile(
    r"""<\|?(?:tool_call|function_call|function=|invoke name)|\[TOOL_CALLS\]|"""
    r"""^\s*\{\s*"(?:name|tool)"\s*:\s*"\w+"\s*,\s*"(?:arguments|parameters|args)\""""
)


def _request(result: Observation) -> tuple[object, ...]:
    return result.step.agent, result.call.tool, repr(sorted(tools.scalars(result.call.arguments), key=str))


def loops(case: Case) -> Iterator[Hit]:
    """Within one turn. Across turns, the user has asked again."""
    same: dict[tuple[object, ...], list[int]] = defaultdict(list)
    turn = 0
    for step in case.run.steps:
        turn += step.role == "user" and not step.depth
        result = case.evidence.observations.get(step.number)
        if step.role == "tool" and result and not result.broken and result.call.arguments is not None:
            same[turn, f"{result.described} gave the same result", _request(result), step.text].append(step.number)
        elif step.role == "model" and len(step.text) > 20 and not step.calls and not step.inherited:
            same[turn, "The agent said the same thing", step.agent, step.text].append(step.number)
    for key, steps in same.items():
        if len(steps) >= _REPEATS and all(case.run.step(number).content == "whole" for number in steps):
            yield Hit("loop", "warning", steps, f"{key[1]} {len(steps)} times.")


def duplicates(case: Case) -> Iterator[Hit]:
    done: dict[tuple[object, ...], list[Observation]] = defaultdict(list)
    results = case.evidence.results
    for result in results:
        if not result.failure and result.call.arguments is not None and not result.step.inherited:
            done[_request(result)].append(result)
    for first, second in (pair for repeats in done.values() for pair in pairwise(repeats)):
        steps = [first.step.number, second.step.number]
        between = case.run.steps[steps[0] : steps[1] - 1]
        writes = first.effect == "writes"
        if any(
            (first.step.caller or steps[0]) <= pause < (second.step.caller or steps[1]) for pause in case.run.pauses
        ):
            message = f"{first.described} ran before a pause, and again after it."
            yield Hit("repeated_after_resume", "error" if writes else "warning", steps, message)
        elif first.step.caller == second.step.caller:
            yield Hit(
                "duplicate_call", "warning" if writes else "info", steps, f"One reply made {first.described} twice."
            )
        # Switching a thing off and on again, or doing it at the user's word, is meant.
        elif writes and not any(step.role in ("user", "tool") for step in between):
            yield Hit("duplicate_call", "warning", steps, f"{first.described} was made twice, and worked both times.")


def malformed(case: Case) -> Iterator[Hit]:
    for step in (step for step in case.run.steps if step.role == "model" and step.content == "whole"):
        for call in step.calls:
            if isinstance(call.arguments, str) and call.arguments.lstrip().startswith('{"'):
                message = f"The arguments of {call.tool} are not valid JSON: {words.shortened(call.arguments, 60)}"
                yield Hit("malformed_call", "warning", [step.number], message)
        if step.number == case.run.answer and _CALL_AS_TEXT.search(step.text.partition("```")[0]):
            yield Hit("malformed_call", "error", [step.number], "The answer is a tool call written out as text.")


def mispaired(case: Case) -> Iterator[Hit]:
    together: dict[tuple[int | None, str], list[Observation]] = defaultdict(list)
    for result in case.evidence.results:
        together[result.step.caller, result.call.tool].append(result)
    for results in together.values():
        for one, other in combinations(results[:_MAX_PARALLEL], 2):
            if _answers(one, other) and _answers(other, one):
                message = f"The results of {one.described} and {other.described} are each about the other's subject."
                yield Hit("mispaired_results", "error", [one.step.number, other.step.number], message)


def _answers(result: Observation, other: Observation) -> bool:
    """The result repeats, under the argument's own name, what the other call asked for."""
    fields = result.shown.root.fields
    return any(fields.get(name) == asked != result.subjects.get(name) for name, asked in other.subjects.items())
