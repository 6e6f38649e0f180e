"""Runs that stop before the work is done."""

import re
from collections.abc import Iterator

from otel_promises._analysis.findings.catalogue import Hit
from otel_promises._analysis.state import AnalysisState
from otel_promises._text import cues, words

_BUDGETS = (
    ("money", r"money|cost|spend|usd|\$"),
    ("tokens", r"token|length"),
    ("time", r"\btime|seconds|deadline"),
    ("iterations", r""),
)
_ANNOUNCES = re.compile(
    r"(?i)\b(?:let me(?! know)|I(?:[’']ll| will|[’']m going to|[’']d(?= call))) (?:now |first |just |quickly )*"
    r"(?:call|check|look|search|fetch|run|query|retrieve|find|use the)\b[^?\n]{0,120}$"
)
_PAGING = re.compile(r"(?i)has.?more|next.?(?:page|cursor|token|link)|^next$|truncated|incomplete")
_WHOLE = re.compile(r"(?i)\b(?:all|every|only|in total|total of|none|no other|there are \d+)\b")
_PARTIAL = re.compile(r"(?i)\b(?:more|first|so far|page|partial\w*|at least|further|top|some)\b")


def find_budget_exhausted(state: AnalysisState) -> Iterator[Hit]:
    run = state.run
    if run.termination == "budget":
        said = run.error or run.stop_reason or ""
        what = next(name for name, pattern in _BUDGETS if re.search(pattern, said, re.IGNORECASE))
        message = f"The run used up its budget of {what}: {words.shorten(said, 120)}"
        yield Hit("budget_exhausted", "error", [step.number for step in run.steps[-1:]], message)


def find_unfinished(state: AnalysisState) -> Iterator[Hit]:
    run = state.run
    answer = run.step(run.answer) if run.answer else None
    if answer is None or run.termination != "completed" or answer.content != "whole":
        return
    turn = max((s.number for s in run.steps[: answer.number] if s.role == "user" and not s.depth), default=0)
    fresh = [result for result in state.evidence.results if result.step.number > turn]
    if not answer.text.strip():
        stopped = f" Its stop reason is {run.stop_reason}." if run.stop_reason else ""
        yield Hit("silent_agent", "error", [answer.number], f"The last reply has no words and no call.{stopped}")
    elif (announced := _ANNOUNCES.search(answer.text.strip()[-300:])) and answer is run.steps[-1]:
        if not re.search(r"(?i)\b(?:if|once|when|after|provide|tell me|send me)\b", answer.text.strip()[-300:]):
            message = f"The run ends on “{words.shorten(announced[0], 80)}”, and no call follows."
            yield Hit("announced_call", "warning", [answer.number], message)
    elif fresh and not cues.TROUBLE.search(answer.text):
        last = fresh[-1]
        fields = last.parsed.root.fields.items()
        more = next((name for name, given in fields if given and _PAGING.search(name)), None)
        if more and _WHOLE.search(answer.text) and not _PARTIAL.search(answer.text):
            message = (
                f"The answer speaks of the whole, but the last result has `{more}` set, so there was more to read."
            )
            yield Hit("premature_conclusion", "warning", [last.step.number, answer.number], message)
        elif (
            last.shortfall
            and last.shortfall.kind == "error"
            and not cues.TROUBLE.search(answer.text)
            and "?" not in answer.text
        ):
            message = f"The agent answers right after {last.description} failed, with no retry and no word of it."
            yield Hit("premature_conclusion", "warning", [last.step.number, answer.number], message)
