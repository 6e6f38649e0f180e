"""What a reviewer model is asked about: only what the rules left open, each with the evidence nearest to it."""

import re
from dataclasses import dataclass

from otel_promises._instrument.redaction import Redactor
from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.run import Run, Step
from otel_promises._text import words

MAX_CLAIMS = 6
MAX_SUSPECTS = 2
_PASSAGES = 4
_PASSAGE_CHARS = 400
_STATEMENT_CHARS = 500
_SEARCHED_CHARS = 200_000


@dataclass(frozen=True)
class Question:
    step: int
    statement: str
    # Each passage with the number of its step.
    evidence: tuple[tuple[int, str], ...]


def of(run: Run, diagnosis: Diagnosis) -> list[Question]:
    redactor = Redactor()
    # Whole steps first: a key that a passage cut in two would no longer be recognised.
    shown = [(step, redactor.text(step.text[:_SEARCHED_CHARS])) for step in run.steps if _is_evidence(step)]
    open_claims = [
        c for c in reversed(diagnosis.claims) if c.status == "unchecked" and c.place in ("answer", "message", "action")
    ]
    statements = list(dict.fromkeys((claim.step.step, claim.text) for claim in open_claims))[:MAX_CLAIMS]
    settled = {fault.step for fault in (diagnosis.poisoned_step, *diagnosis.other_poisoned_steps) if fault}
    suspects = [run.step(suspect.step) for suspect in diagnosis.suspects if suspect.step not in settled]
    statements += [(step.number, _said(step)) for step in suspects if step.role == "model"][:MAX_SUSPECTS]
    questions = []
    for number, statement in dict.fromkeys(statements):
        scrubbed = words.shorten(redactor.text(statement), _STATEMENT_CHARS)
        if evidence := _nearest(scrubbed, [(step, text) for step, text in shown if step.number < number]):
            questions.append(Question(number, scrubbed, evidence))
    return questions


def _is_evidence(step: Step) -> bool:
    return step.role != "model" and not step.relays


def _said(step: Step) -> str:
    return " ".join((step.text, *(f"{call.tool}({call.arguments})" for call in step.calls))).strip()


def _nearest(statement: str, shown: list[tuple[Step, str]]) -> tuple[tuple[int, str], ...]:
    wanted = set(words.tokens(statement)) - words.STOP
    scored = [
        (len(wanted.intersection(words.tokens(passage))) + (step.role == "tool"), step.number, passage)
        for step, text in shown
        for passage in re.findall(rf"\S.{{0,{_PASSAGE_CHARS}}}(?:\s|$)|\S{{{_PASSAGE_CHARS}}}", " ".join(text.split()))
    ]
    best = sorted((entry for entry in scored if entry[0]), key=lambda entry: entry[:2], reverse=True)[:_PASSAGES]
    return tuple(sorted((number, passage.strip()) for _, number, passage in best))
