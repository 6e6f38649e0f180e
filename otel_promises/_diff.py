"""Compares two runs. Possible causes (input, model, prompt, tool results) are compared before their effects."""

import difflib
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from otel_promises._analysis.evidence import tools
from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.run import Run, Step
from otel_promises._model.settings import Settings
from otel_promises._text import words

_MODEL_SETTINGS = ("provider", "model", "temperature")
_EXCERPT = 200
_SETTINGS = Settings()
# The calls that cannot change what a later call returns.
_HARMLESS = ("reads", "computes", "notes")

State = Literal["same", "differs", "not recorded", "not compared"]


@dataclass(frozen=True, slots=True)
class Difference:
    """One thing that differs between the runs, with an excerpt of each side."""

    stage: str
    drift: str
    what: str
    a: str | None
    b: str | None
    step_a: int | None = None
    step_b: int | None = None


@dataclass(frozen=True, slots=True)
class Stage:
    """One aspect of the runs, such as the prompt, and whether it differs."""

    name: str
    state: State


@dataclass(frozen=True, slots=True)
class Pair:
    """Two aligned steps. A side is None where that run has no counterpart."""

    step_a: int | None
    step_b: int | None
    same: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class Comparison:
    """The differences between two runs. The field names are the keys of `diff --json`."""

    schema: int = 1
    run_a: str
    run_b: str
    first_difference: Difference | None
    differences: tuple[Difference, ...]
    stages: tuple[Stage, ...]
    steps: tuple[Pair, ...]


def compare(a: Run, b: Run, of_a: Diagnosis, of_b: Diagnosis) -> Comparison:
    pairs = _align_steps(a, b)
    model_a, model_b = ({k: v for k, v in run.configuration.items() if k in _MODEL_SETTINGS} for run in (a, b))
    prompt_a, prompt_b = ({"the system prompt": text} if (text := _get_system_prompt(run)) else {} for run in (a, b))
    causes, effects = _compare_results(a, b)
    has_calls = any(step.call for step in (*a.steps, *b.steps))
    # Each stage: its name, whether the traces hold anything to compare, and the differences.
    stages = (
        ("pipeline", bool(a.agent or b.agent or a.tool_definitions or b.tool_definitions), _compare_pipelines(a, b)),
        ("input", True, _compare_inputs(a, b)),
        ("model", bool(model_a and model_b), _list_changes("model", "model", model_a, model_b)),
        ("prompt", bool(prompt_a or prompt_b), _list_changes("prompt", "prompt", prompt_a, prompt_b)),
        ("tool_results", has_calls, causes or ()),
        ("steps", True, (*_find_divergence(a, b, pairs), *effects)),
        (
            "decision",
            True,
            _list_changes("decision", "decision", _describe_decision(a, of_a), _describe_decision(b, of_b)),
        ),
    )
    differences = tuple(difference for _, is_recorded, some in stages if is_recorded for difference in some)

    def get_state(name: str, is_recorded: bool) -> State:
        if any(difference.stage == name for difference in differences):
            return "differs"
        if not is_recorded:
            return "not recorded"
        return "not compared" if name == "tool_results" and causes is None else "same"

    return Comparison(
        run_a=a.run_id,
        run_b=b.run_id,
        first_difference=next(iter(differences), None),
        differences=differences,
        stages=tuple(Stage(name, get_state(name, is_recorded)) for name, is_recorded, _ in stages),
        steps=pairs,
    )


def _list_changes(
    stage: str, drift: str, a: Mapping[str, str | None], b: Mapping[str, str | None]
) -> Iterator[Difference]:
    for key in dict.fromkeys((*a, *b)):
        if a.get(key) != b.get(key):
            yield Difference(stage, drift, key, *_cut_excerpts(a.get(key), b.get(key)))


def _cut_excerpts(a: str | None, b: str | None) -> tuple[str | None, str | None]:
    """Return an excerpt of each text, starting a little before the first character that differs."""
    same = next(
        (n for n, (x, y) in enumerate(zip(a or "", b or "", strict=False)) if x != y), min(len(a or ""), len(b or ""))
    )
    start = max(same - 40, 0) if same > 60 else 0
    one, other = (text and ("…" if start else "") + words.shorten(text[start:], _EXCERPT) for text in (a, b))
    return one, other


def _compare_pipelines(a: Run, b: Run) -> Iterator[Difference]:
    yield from _list_changes("pipeline", "pipeline", {"the agent": a.agent}, {"the agent": b.agent})
    # A tool's own span defines only that tool, so there a missing definition means only that it was not called.
    called = [{step.call.tool for step in run.steps if step.call} for run in (a, b)]
    lists_all = all(run.tool_definitions for run in (a, b)) and any(
        run.tool_definitions.keys() - names for run, names in zip((a, b), called, strict=True)
    )
    names = (
        a.tool_definitions.keys() | b.tool_definitions.keys()
        if lists_all
        else a.tool_definitions.keys() & b.tool_definitions.keys()
    )
    of_a, of_b = ({f"the tool {name}": run.tool_definitions.get(name) for name in sorted(names)} for run in (a, b))
    yield from _list_changes("pipeline", "pipeline", of_a, of_b)


def _compare_inputs(a: Run, b: Run) -> Iterator[Difference]:
    of_a, of_b = ({k: v for k, v in run.configuration.items() if k not in _MODEL_SETTINGS} for run in (a, b))
    if a.configuration and b.configuration:
        yield from _list_changes("input", "configuration", of_a, of_b)
    yield from _list_changes("input", "input", {"the task": a.task}, {"the task": b.task})


def _get_system_prompt(run: Run) -> str:
    """Return the main agent's system prompt. Those of sub-agents depend on what it does, so they are effects."""
    return next((step.text for step in run.steps if step.role == "system" and not step.depth and not step.aside), "")


def _make_request_key(step: Step) -> tuple[str, str]:
    return (step.call.tool, repr(sorted(tools.list_scalars(step.call.arguments), key=str))) if step.call else ("", "")


def _list_results(run: Run) -> dict[tuple[tuple[str, str], int], tuple[Step, int]]:
    """Each result by its request and its place among such requests, with a hash of the possible writes before it."""
    seen: Counter[tuple[str, str]] = Counter()
    results, writes = {}, 0
    for step in (step for step in run.steps if step.role == "tool"):
        seen[request := _make_request_key(step)] += 1
        results[request, seen[request]] = step, writes
        if not (step.call and tools.classify_effect(step.call, _SETTINGS) in _HARMLESS):
            writes = hash((writes, request))
    return results


def _compare_results(a: Run, b: Run) -> tuple[list[Difference] | None, list[Difference]]:
    """The first same call with another result: after the same writes, and after other writes, which may explain it.

    The first list is None where the runs have no call in common.
    """
    of_a, of_b = _list_results(a), _list_results(b)
    shared = [(of_a[key], of_b[key]) for key in of_a if key in of_b]
    causes: list[Difference] = []
    effects: list[Difference] = []
    for (one, writes_a), (other, writes_b) in shared:
        found = causes if writes_a == writes_b else effects
        if not found and not one.relays and (texts := (_describe_result(one), _describe_result(other)))[0] != texts[1]:
            what = f"the result of {one.call.tool if one.call else 'a tool'}"
            found.append(Difference("tool_results", "data", what, *_cut_excerpts(*texts), one.number, other.number))
    return causes if shared else None, effects


def _describe_result(step: Step) -> str:
    return step.text if not step.error or step.error in step.text else f"{step.text} (failed: {step.error})".strip()


def describe_step(step: Step) -> str:
    calls = (
        f"{call.tool}({', '.join(f'{k}={v!r}' for k, v in sorted(tools.list_scalars(call.arguments), key=str))})"
        for call in step.calls
    )
    return " ".join(filter(None, (step.text.strip(), *calls)))


def _align_steps(a: Run, b: Run) -> tuple[Pair, ...]:
    """Align the steps by role, agent and tool, so that a reworded step still matches its counterpart."""
    keys_a, keys_b = [
        [(s.role, s.agent, s.call and s.call.tool, tuple(c.tool for c in s.calls)) for s in run.steps] for run in (a, b)
    ]
    pairs = []
    for _, start_a, end_a, start_b, end_b in difflib.SequenceMatcher(
        None, keys_a, keys_b, autojunk=False
    ).get_opcodes():
        for offset in range(max(end_a - start_a, end_b - start_b)):
            one = a.steps[start_a + offset] if start_a + offset < end_a else None
            other = b.steps[start_b + offset] if start_b + offset < end_b else None
            same = (
                one is not None
                and other is not None
                and (one.role, describe_step(one)) == (other.role, describe_step(other))
            )
            pairs.append(Pair(one.number if one else None, other.number if other else None, same))
    return tuple(pairs)


def _find_divergence(a: Run, b: Run, pairs: tuple[Pair, ...]) -> Iterator[Difference]:
    for pair in (pair for pair in pairs if not pair.same):
        steps = [run.step(number) if number else None for run, number in ((a, pair.step_a), (b, pair.step_b))]
        is_the_answer = (pair.step_a, pair.step_b) == (a.answer, b.answer)
        if not is_the_answer and any(step and step.role == "model" for step in steps):
            one, other = (describe_step(step) if step else None for step in steps)
            yield Difference(
                "steps", "sampling", "what the model did", *_cut_excerpts(one, other), pair.step_a, pair.step_b
            )
            return


def _describe_decision(run: Run, diagnosis: Diagnosis) -> dict[str, str | None]:
    answer = run.step(run.answer).text if run.answer else None
    return {
        "the answer": answer,
        "the verdict": diagnosis.verdict,
        "termination": run.termination,
        "the stop reason": run.stop_reason,
    }
