"""Ways in which runs commonly go wrong. Each is a finding with a fix, and none changes the verdict."""

from otel_promises._analysis.case import Case
from otel_promises._analysis.patterns import calls, endings, outputs, refusals
from otel_promises._analysis.patterns.catalogue import FIXES

_PATTERNS = (
    refusals.of_tools,
    refusals.of_the_model,
    refusals.exhausted_retries,
    calls.loops,
    calls.duplicates,
    calls.malformed,
    calls.mispaired,
    outputs.runaway,
    outputs.placeholders,
    outputs.distractors,
    endings.budget,
    endings.unfinished,
)
_MAX_STEPS_NAMED = 20


def note(case: Case) -> None:
    """A pattern that recurs is one finding with several steps."""
    merged: dict[tuple[str, str], tuple[list[int], str]] = {}
    found = [hit for pattern in _PATTERNS for hit in pattern(case)]
    for hit in found:
        merged.setdefault((hit.code, hit.severity), ([], hit.message))[0].extend(hit.steps)
    for hit in {(hit.code, hit.severity): hit for hit in found}.values():
        steps, message = merged[hit.code, hit.severity]
        case.warn(hit.code, hit.severity, sorted(set(steps))[:_MAX_STEPS_NAMED], message, FIXES[hit.code])
