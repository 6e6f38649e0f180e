"""Calls that were turned away, by what turned them away."""

import re
from collections import defaultdict
from collections.abc import Iterator

from otel_promises._analysis.evidence import tools
from otel_promises._analysis.evidence.index import Observation
from otel_promises._analysis.findings.catalogue import Hit
from otel_promises._analysis.state import AnalysisState
from otel_promises._model.promises import Severity
from otel_promises._text import words

# The first that fits names the failure.
_CAUSES = tuple(
    (code, what, re.compile(pattern, re.IGNORECASE))
    for code, what, pattern in (
        ("retries_exhausted", "ran out of retries", r"retr(?:y|ies)\W+(?:\w+ )?(?:exhausted|exceeded)|max\w* ?retries"),
        ("rate_limited", "hit a rate limit", r"rate.?limit|too many requests|\b429\b|throttl|rate exceeded"),
        ("timeout", "timed out", r"timed?.?out|deadline.?exceeded|did not (?:answer|respond) in"),
        (
            "unknown_tool",
            "named a tool that does not exist",
            r"(?:unknown|no such|invalid|unrecogni[sz]ed) (?:tool|function)\b|not a valid tool|"
            r"\btool\b[^.\n]{0,60}(?:not found|does not exist|not registered)",
        ),
        (
            "policy_denial",
            "was denied",
            r"policy.?(?:denied|violat)|(?:permission|access).?(?:denied|error)|forbidden|\b403\b|"
            r"not (?:authori|permitt)|"
            r"blocked by|content.?filter|guardrail",
        ),
        (
            "unparsable_arguments",
            "had arguments that could not be used",
            r"(?:invalid|malformed|pars\w+|decod\w+)[^.\n]{0,30}(?:json|argument|args)|(?:args|arguments) pars|"
            r"validation error|missing \d* ?required|unexpected keyword argument|field required",
        ),
    )
)
_NO_SUCH_NAME = re.compile(
    r"""(?i)(?:no such (?:column|table)|unknown (?:column|field)|invalid column(?: name)?|KeyError)"""
    r"""[: ]+["'`\\]*([\w.]++)(?!-\w)|"""
    r"""(?:column|relation|table|field) ["'`\\]*([\w.]+)["'`\\]* (?:does not exist|not found)"""
)
_TRIES = 3


def find_tool_refusals(state: AnalysisState) -> Iterator[Hit]:
    for result in (result for result in state.evidence.results if result.has_failed):
        said = f"{result.step.error or ''} {result.step.text[:300]} {result.step.text[-300:]}"
        cause = next(((code, what) for code, what, pattern in _CAUSES if pattern.search(said)), None)
        if guessed := _find_guessed_name(said, result, state):
            cause = "acted_before_looking", f"used the name `{guessed}`, which nothing had shown"
        elif result.call.arguments == {} and cause and cause[0] == "unparsable_arguments":
            cause = "empty_arguments", "was made with no arguments, and needs some"
        if cause:
            mended = " A retry worked." if result.recovered_by else ""
            message = f"The call {result.description} {cause[1]}.{mended}"
            yield Hit(cause[0], "info" if mended else "warning", [result.step.number], message)


def find_model_refusals(state: AnalysisState) -> Iterator[Hit]:
    for error in state.run.model_errors:
        if cause := next(((code, what) for code, what, pattern in _CAUSES if pattern.search(error)), None):
            severity: Severity = "info" if state.run.termination == "completed" else "error"
            yield Hit(cause[0], severity, [], f"A model call {cause[1]}: {words.shorten(error, 120)}")


def find_exhausted_retries(state: AnalysisState) -> Iterator[Hit]:
    tries: dict[tuple[str, str], list[Observation]] = defaultdict(list)
    for failure in state.shortfalls:
        if failure.shortfall and failure.shortfall.kind == "error":
            tries[failure.call.tool, repr(tools.list_scalars(failure.call.arguments))].append(failure)
    for failures in (failures for failures in tries.values() if len(failures) >= _TRIES):
        message = f"{failures[0].description} failed {len(failures)} times and never worked."
        yield Hit("retries_exhausted", "warning", [failure.step.number for failure in failures], message)


def _find_guessed_name(said: str, result: Observation, state: AnalysisState) -> str | None:
    if not (match := _NO_SUCH_NAME.search(said)):
        return None
    name = (match[1] or match[2]).rpartition(".")[2]
    earlier = (
        o for number, o in state.evidence.observations.items() if number < result.step.number and not o.has_failed
    )
    # The user's everyday word for a thing is no sight of the schema.
    was_shown = any(name in o.step.text for o in earlier if o.step.role != "user")
    is_defined = any(name in text for text in state.run.tool_definitions.values())
    return name if name in str(result.call.arguments) and not was_shown and not is_defined else None
