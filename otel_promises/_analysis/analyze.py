"""From a run to its diagnosis: forwards to settle each claim on what came before it, then backwards to the faults."""

from dataclasses import replace
from itertools import chain, islice

from otel_promises._analysis import extraction, matching, patterns, promises, tools, walk, words
from otel_promises._analysis.case import Case
from otel_promises._analysis.checks import HINDSIGHT_CHECKS, STATEMENT_CHECKS
from otel_promises._analysis.checks.statements import Speech
from otel_promises._analysis.claims import Basis, Claim
from otel_promises._analysis.conclusion import conclude
from otel_promises._analysis.owners import Pointing
from otel_promises._analysis.values import Value
from otel_promises._model.diagnosis import Diagnosis, Place
from otel_promises._model.limits import MAX_STEP_VALUES
from otel_promises._model.run import Run, Step
from otel_promises._model.settings import Settings

_MAX_NAMES_PER_MESSAGE = 3


def analyze(run: Run, settings: Settings | None = None, focus: str | None = None) -> Diagnosis:
    """With `focus`, the walk starts only from the claims that hold that text."""
    case = Case(run, settings or Settings())
    for step in run.steps:
        if step.role == "model":
            case.remember(_claims_of(step, case))
        else:
            case.observe(step)
    for check in HINDSIGHT_CHECKS:
        check(case)
    walk.retract_corrected(case)
    patterns.note(case)
    diagnosis = conclude(case, focus)
    return replace(diagnosis, findings=(*diagnosis.findings, *promises.findings(run, diagnosis)))


def _claims_of(step: Step, case: Case) -> list[Claim]:
    is_private = step.depth > case.run.step(case.run.answer or step.number).depth or step.aside
    place: Place = (
        "answer"
        if step.number == case.run.answer
        else "working"
        if is_private or (step.depth and not case.run.answer)
        else "message"
    )
    layout, said = extraction.from_text(step.text, step.number, place)
    given = (extraction.from_call(call, tools.effect_of(call, case.settings), step.number) for call in step.calls)
    passed = list(islice(chain.from_iterable(given), MAX_STEP_VALUES + 1))
    if max(len(said), len(passed)) > MAX_STEP_VALUES:
        case.overfull_steps.append(step.number)
    said = [claim for claim in said if not _is_part_of_a_name(claim, case)]
    matching.settle([*said, *passed], pointing := Pointing(case.evidence), case)
    if step.text:
        speech = Speech(step, layout, place, said, pointing, case)
        said += [claim for check in STATEMENT_CHECKS for claim in check(speech)]
        if not any(claim.checked for claim in said):
            said += _names_repeated(speech)
    for claim in said:
        _trace_to_first_zero(claim, case)
    # An argument with no source that the agent was free to choose is no claim at all.
    kept = [claim for claim in passed if claim.settled or claim.unsourced]
    return [*sorted(said, key=lambda claim: claim.value.start), *kept]


def _trace_to_first_zero(claim: Claim, case: Case) -> None:
    """Saying "none left" and, later, "0 in stock" are one misreading of one failure."""

    def misread(other: Claim) -> int | None:
        is_zero = other.value.kind == "statement" or (other.value.kind == "number" and not other.value.number)
        return other.fault.observation if is_zero and other.fault and other.fault.kind == "error_as_data" else None

    if misread(claim) and (first := next((c for c in case.claims if misread(c) == misread(claim)), None)):
        claim.fault = None
        claim.rest_on_claim(first, "relayed")


def _is_part_of_a_name(claim: Claim, case: Case) -> bool:
    value, spot = claim.value, claim.spot
    if (
        value.kind not in ("number", "id")
        or value.unit == "money"
        or len(value.text) > 6
        or not (own := words.tokens(value.text))
    ):
        return False
    lead = words.tokens(spot.before)
    around = (*lead[-3:], *own, *words.tokens(spot.after)[:3])
    return any(
        len(name) > len(own) and words.contains(name, own) and words.contains(around, name) and owners[-1].names[name]
        for name, owners in case.evidence.named_in(f"{spot.before}{value.text}{spot.after}")
    )


def _names_repeated(speech: Speech) -> list[Claim]:
    """Words that the message can only have from a tool's result, such as a department or a supplier."""
    claims: dict[object, Claim] = {}
    for sentence in speech.assertions:
        for name, owners in speech.case.evidence.named_in(sentence.text):
            record = owners[-1]
            field = next(
                (key for key, given in record.fields.items() if isinstance(given, str) and words.tokens(given) == name),
                None,
            )
            if field is None or words.contains(speech.case.user_words, name) or len(claims) == _MAX_NAMES_PER_MESSAGE:
                continue
            text = record.fields[field]
            start = sentence.start + max(sentence.text.lower().find(text.lower()), 0)
            claim = Claim(
                speech.step.number,
                Value("name", text, start, start + len(text)),
                speech.place,
                speech.layout,
                checked=True,
            )
            claim.bases.append(Basis("used", record.step, f"{record.path}.{field}", f"{field} = {text}"))
            claims.setdefault(name, claim)
    return list(claims.values())
