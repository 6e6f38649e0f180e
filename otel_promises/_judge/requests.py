"""A run as the requests that a judge is sent: one if it fits, else condensed, split, or both."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import Any

from otel_promises._judge import prompt
from otel_promises._judge.condensing import condense, strip_formatting
from otel_promises._judge.questions import Question, list_questions
from otel_promises._judge.scrubbing import Scrubber
from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.run import CORRECTION, Run, Step
from otel_promises._text.quoting import format_call, write_quotable_text

# Low enough for JSON and figures. Budgets apply before the provider has counted.
BYTES_PER_TOKEN = 3

_MIN_RUN_BYTES = 1500
_HEADER_CHARS = 200
_MAX_QUESTIONS = 50
_MIN_REPEAT_CHARS = 200
_DEFINITION_CHARS = 1200
_COMPLAINT_CHARS = 4000
# The share of a split request that goes to the steps it audits. The rest is context.
_AUDITED_SHARE = 0.6


@dataclass(frozen=True, slots=True)
class SizeLimits:
    """Limits on the tokens of a run's text. The instructions and the rules' questions come on top."""

    run_tokens: int = 200_000
    request_tokens: int = 60_000
    # A limit such as "25% of each run".
    run_share: float | None = None


@dataclass(frozen=True, slots=True)
class Request:
    """One prompt for the judge."""

    model: str
    # The run, and the complaint if there is one.
    subject: str
    questions: str
    # False where text was left out that no other request of this run shows.
    whole: bool

    @property
    def text(self) -> str:
        return "\n\n".join(filter(None, (self.subject, self.questions, "⟦Now reply with the JSON object.⟧")))

    @property
    def prompt(self) -> str:
        """For a model that takes one text."""
        return f"{prompt.INSTRUCTIONS}\n\n{self.text}"

    @property
    def id(self) -> str:
        """A hash in two parts. The first leaves out the rules' questions, which an upgrade may change."""
        return f"{_hash(self.model, prompt.INSTRUCTIONS, self.subject)[:32]}-{_hash(self.questions)[:8]}"

    @property
    def tokens(self) -> int:
        return estimate_tokens(self.prompt)

    def build_body(self) -> dict[str, Any]:
        """A chat completion request. It sets no temperature, since reasoning models refuse one."""
        form = {"name": "assessment", "strict": True, "schema": prompt.SCHEMA}
        return {
            "model": self.model,
            "messages": [{"role": "system", "content": prompt.INSTRUCTIONS}, {"role": "user", "content": self.text}],
            "response_format": {"type": "json_schema", "json_schema": form},
        }


def estimate_tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def build_requests(
    run: Run, by_rules: Diagnosis, model: str, size: SizeLimits, complaint: str | None = None
) -> list[Request]:
    raw = [write_quotable_text(step) for step in run.steps]
    scrubber = Scrubber([*raw, complaint or ""])
    texts = _shorten_repeats(run, [scrubber.scrub(text) for text in raw])
    headers = [f"⟦{' '.join(scrubber.scrub(_describe(run, step)).split())[:_HEADER_CHARS]}⟧" for step in run.steps]
    weights = _measure_steps(headers, texts)
    tools = _list_tools(run, scrubber)
    total = sum(weights) + len(tools.encode())
    allowed = size.run_tokens * BYTES_PER_TOKEN
    if size.run_share:
        allowed = min(allowed, max(int(total * size.run_share), _MIN_RUN_BYTES))
    per_request = size.request_tokens * BYTES_PER_TOKEN
    if total > min(allowed, per_request):
        texts = [strip_formatting(step, text) for step, text in zip(run.steps, texts, strict=True)]
        weights = _measure_steps(headers, texts)
        total = sum(weights) + len(tools.encode())
    if min(total, allowed) <= per_request:
        count = 1
    else:
        count = min(math.ceil(total / (per_request * _AUDITED_SHARE)), math.ceil(allowed / per_request))
    parts = _divide(weights, count)
    budget = min(per_request, allowed // len(parts))
    closing = [prompt.COMPLAINT.format(complaint=scrubber.scrub(complaint)[:_COMPLAINT_CHARS])] if complaint else []
    questions = list_questions(run, by_rules, scrubber)

    requests = []
    for audited in parts:
        shown, opening = texts, [tools]
        if total > budget:
            listed = tools if len(tools.encode()) <= budget // 10 else ""
            shown = condense(run, texts, headers, budget - len(listed.encode()), audited)
            part = prompt.PART.format(first=audited[0], last=audited[-1]) if len(parts) > 1 else ""
            opening = [prompt.CONDENSED, part, listed]
        steps = _render_steps(headers, shown, is_condensed=total > budget)
        subject = "\n\n".join(filter(None, (*opening, *steps, _describe_ending(run), *closing)))
        is_whole = all(shown[number - 1].strip() == texts[number - 1].strip() for number in audited)
        asked = _render_questions([question for question in questions if question.step in audited])
        requests.append(Request(model, subject, asked, is_whole))
    return requests


def _shorten_repeats(run: Run, texts: Sequence[str]) -> list[str]:
    """Refer back for a step that repeats an earlier one, and for a call that only passes the code of its own step."""
    firsts: dict[str, int] = {}
    shown = []
    for step, text in zip(run.steps, texts, strict=True):
        first = firsts.setdefault(text, step.number)
        if first < step.number and len(text) > _MIN_REPEAT_CHARS:
            text = f"⟦the same text as step {first}⟧"
        for call in step.calls:
            match list(call.arguments.values()) if isinstance(call.arguments, dict) else None:
                case [str(code)] if len(code) > _MIN_REPEAT_CHARS and _has_lines(step.text, code):
                    text = text.replace(format_call(call), f"calls {call.tool}(⟦the text above⟧)")
        shown.append(text)
    return shown


def _has_lines(text: str, lines: str) -> bool:
    return set(map(str.strip, lines.splitlines())) <= {"", *map(str.strip, text.splitlines())}


def _measure_steps(headers: Sequence[str], texts: Sequence[str]) -> list[int]:
    return [len(f"{header}\n{text}\n\n".encode()) for header, text in zip(headers, texts, strict=True)]


def _divide(weights: Sequence[int], count: int) -> list[range]:
    """The step numbers in at most `count` ranges of about equal weight."""
    total = sum(weights)
    part_of = [(end - weight) * count // total for end, weight in zip(accumulate(weights), weights, strict=True)]
    groups = [list(numbers) for _, numbers in groupby(range(1, len(weights) + 1), lambda n: part_of[n - 1])]
    return [range(numbers[0], numbers[-1] + 1) for numbers in groups]


def _describe(run: Run, step: Step) -> str:
    notes = [{"model": "agent", "system": "system prompt", "tool": "tool result"}.get(step.role, step.role)]
    if step.role == "model":
        notes[0] += f" {step.agent[:60]}" if step.agent else ""
        notes += ["a sub-agent"] * bool(step.depth) + ["beside the conversation"] * step.aside
        notes += ["final answer"] * (step.number == run.answer)
    elif step.call:
        calls = run.step(step.caller).calls if step.caller else ()
        # Results of parallel calls are told apart by their arguments.
        is_plain = [call.tool for call in calls].count(step.call.tool) == 1 or step.call.arguments is None
        notes[0] += f" of {step.call.tool if is_plain else format_call(step.call).removeprefix('calls ')}"
    elif step.agent and step.role == "tool":
        notes[0] += f" of {step.agent}"
    notes += ["an automatic correction, which is no evidence"] * (step.role != "model" and CORRECTION in step.text)
    notes += [f"passes on the words of step {step.relays}"] * bool(step.relays)
    notes += {"cut": ["the recording cut its text"], "missing": ["its text was not recorded"]}.get(step.content, [])
    return f"step {step.number}: {', '.join(notes)}"


def _render_steps(headers: Sequence[str], shown: Sequence[str], *, is_condensed: bool) -> list[str]:
    pairs = zip(headers, shown, strict=True)
    return [f"{header}\n{text.strip() or '⟦empty⟧'}" for header, text in pairs if text or not is_condensed]


def _list_tools(run: Run, scrubber: Scrubber) -> str:
    if not run.tool_definitions:
        return ""
    called = {call.tool for step in run.steps for call in step.calls}
    lines = [
        scrubber.scrub(f"{name}: {definition}").replace(f'"name": "{name}", ', "").replace('"', "")[:_DEFINITION_CHARS]
        for name, definition in run.tool_definitions.items()
        if name in called
    ]
    if others := [name for name in run.tool_definitions if name not in called]:
        lines.append(scrubber.scrub(f"Never called: {', '.join(others)}")[:_DEFINITION_CHARS])
    return "\n".join(["⟦the agent's tools; this is no step, and cannot be quoted⟧", *lines])


def _describe_ending(run: Run) -> str:
    hidden = min((gap.hides_from for gap in run.gaps if gap.hides_from), default=None)
    gap = f" From step {hidden} on, the agent may have seen text that was not recorded." if hidden else ""
    earlier = max((step.number for step in run.steps if step.inherited and step.role == "model"), default=None)
    history = f" {prompt.HISTORY.format(last=earlier)}" if earlier else ""
    return f"⟦End of the run.{gap}{history}⟧"


def _render_questions(questions: Sequence[Question]) -> str:
    lines = ["⟦Questions from the rule-based checker⟧"] if questions else []
    for question in questions[:_MAX_QUESTIONS]:
        label = "ACCUSED" if question.is_accused else "OPEN" if question.why else "NO SOURCE"
        why = f" ⟦why:⟧ {question.why}" if question.why else ""
        lines.append(f"⟦{label}, step {question.step}:⟧ {question.quote}{why}")
    return "\n".join(lines)


def _hash(*texts: str) -> str:
    return hashlib.sha256("\0".join(texts).encode(errors="replace")).hexdigest()
