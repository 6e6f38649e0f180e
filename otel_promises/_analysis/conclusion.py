"""A finished case written up as a `Diagnosis`."""

import re

from otel_promises._analysis import suspects, walk, words
from otel_promises._analysis.case import Case
from otel_promises._analysis.claims import Claim
from otel_promises._analysis.records import Fact
from otel_promises._model import diagnosis as out
from otel_promises._model.diagnosis import CATEGORY_OF_KIND, Diagnosis, Gap, Kind, PoisonedStep, Status, Verdict, locate
from otel_promises._model.limits import MAX_STEP_VALUES

_FIXES: dict[Kind, str] = {
    "error_as_data": "Make the tool fail in a way that cannot pass for data, and have the agent retry or say that the "
    "lookup failed.",
    "fabricated": "Give the agent a tool that supplies this value, and have it say so when none does.",
    "stale_value": "Have the write return the new value, and have the agent read again after any change.",
    "substitution": "Have the lookup say when a match is not exact, and the agent ask before it uses another.",
    "misattributed": "Return fewer records at a time, and have the agent give each value with its record's id.",
    "miscalculated": "Have a calculator or a query do the arithmetic and the counting.",
    "contradicted": "Have the agent quote the field that it reports, and return only the fields that it needs.",
    "unperformed_action": "Let the agent report a deed only from the result of a call that succeeded.",
}
_FIX_OF_A_MISCOPY = "Have the agent copy the value as the result gives it, and check the answer before it goes out."
_MAX_UNSOURCED_SHOWN = 5
_ANCHOR_CHARS = 32
_TOLD_BY_OTHER_GAPS = Gap("", (), "", "")


def conclude(case: Case, focus: str | None) -> Diagnosis:
    run, claims = case.run, list(case.claims)
    ids = {claim: f"c{number}" for number, claim in enumerate(claims, 1)}
    starts = [c for c in claims if (c.place in walk.DELIVERED if focus is None else _holds(c, focus))]
    origins = sorted(walk.origins(starts), key=lambda claim: int(ids[claim][1:]))
    tainted = walk.tainted(claims)
    # Of several faults in one step, the misread result and the exact value say the most.
    telling = sorted(
        origins, key=lambda c: (c.fault is None or c.fault.kind != "error_as_data", c.value.kind in ("date", "time"))
    )
    firsts = {claim.step: claim for claim in reversed(telling)}.values()
    poisoned = [_poisoned_step(claim, ids, case) for claim in sorted(firsts, key=lambda claim: claim.step)]

    gaps = [Gap(b.code, tuple(map(case.ref, b.steps)), b.message, b.fix) for b in run.blanks]
    doubt = None if poisoned else _doubt(case, starts, focus)
    verdict: Verdict = "poisoned" if poisoned else "undecidable" if doubt else "grounded"
    _note_slips(case, claims, origins, focus)
    failed = (result for result in case.evidence.results if result.broken)
    return Diagnosis(
        run_id=run.run_id,
        trace_ids=run.trace_ids,
        conversation_id=run.conversation_id,
        label=run.label,
        verdict=verdict,
        termination=run.termination,
        stop_reason=run.stop_reason,
        coverage=out.Coverage(sum(claim.checked or claim in tainted for claim in starts), len(starts)),
        failed_steps=tuple(out.FailedStep(*locate(r.step), r.recovered_by is not None) for r in failed),
        poisoned_step=next(iter(poisoned), None),
        other_poisoned_steps=tuple(poisoned[1:]),
        contaminated_steps=tuple(map(case.ref, _contaminated(case, origins, tainted))),
        claims=tuple(
            _claim(claim, ids, tainted, case)
            for claim in (claims if focus is None else _with_ancestors(starts, claims))
        ),
        suspects=suspects.rank(case, poisoned),
        findings=tuple(case.findings),
        gaps=(*gaps, *([doubt] if doubt and doubt is not _TOLD_BY_OTHER_GAPS else [])),
    )


def _holds(claim: Claim, focus: str) -> bool:
    """A figure picks out that value; words pick out every claim in the sentences that hold them."""
    wanted, value = (re.sub(r"[\s,$€£¥*#]", "", text).lower() for text in (focus, claim.value.text))
    if wanted == value or (
        claim.value.readings and re.fullmatch(r"\d+(\.\d+)?", wanted) and float(wanted) == claim.value.number
    ):
        return True
    if re.fullmatch(r"[\d.]*", wanted):
        return False
    sentence = re.sub(r"[\s,$€£¥*#]", "", claim.spot.sentence or claim.text).lower()
    if (start := sentence.find(wanted)) < 0 or not re.search(r"\d", wanted):
        return start >= 0
    return any(m.start() < start + len(wanted) and start < m.end() for m in re.finditer(re.escape(value), sentence))


def _with_ancestors(starts: list[Claim], claims: list[Claim]) -> list[Claim]:
    wanted = {ancestor for claim in starts for ancestor in claim.ancestry()}
    return [claim for claim in claims if claim in wanted]


def _doubt(case: Case, starts: list[Claim], focus: str | None) -> Gap | None:
    """Why a run with no fault is still no pass."""
    run = case.run
    answer = run.step(run.answer) if run.answer else None
    hidden = [claim for claim in starts if claim.unsourced and case.is_blind(claim.step)]
    if any(blank.code in ("run_too_large", "analysis_failed") for blank in run.blanks):
        return _TOLD_BY_OTHER_GAPS
    if case.overfull_steps:
        return Gap(
            "too_many_values",
            tuple(map(case.ref, case.overfull_steps)),
            f"A step states or passes more than {MAX_STEP_VALUES:,} values, and the rest of them were not checked.",
            "Have a tool write bulk data, and the agent refer to it.",
        )
    if focus is not None and not starts:
        return Gap(
            "claim_not_found",
            (),
            f"No claim in this run holds “{focus}”.",
            "Give a value or a few words just as the agent wrote them.",
        )
    if run.termination != "completed" and focus is None:
        message = f"The run ended as {run.termination}, with no final answer to check."
        fix = (
            "This is a tool call on its own. In a thread pool, submit it through contextvars.copy_context().run."
            if len({step.span_id for step in run.steps}) == 1 and run.steps[-1].role == "tool"
            else "Flush spans before the process exits, and import the whole trace."
            if run.termination == "incomplete"
            else "Diagnose it again once it has an answer."
        )
        return Gap("no_final_answer", (), message, fix)
    if (answer and answer.content != "whole") or (hidden and run.blanks):
        return _TOLD_BY_OTHER_GAPS
    if hidden:
        message = "Values from an earlier turn are repeated, and that turn's tool results are not in the trace."
        return Gap(
            "history_elsewhere",
            tuple(case.ref(n) for n in sorted({c.step for c in hidden})),
            message,
            "Keep tool results in the history.",
        )
    if not any(step.role == "model" and step.text for step in run.steps) and not any(c.checked for c in starts):
        fix = "Record the model's replies. In a `record` block with no instrumented model, call `run.answer(text)`."
        return Gap("no_final_answer", (), "The run holds no words of the agent.", fix)
    # Repeating the user's own figures back does not make up for others that came from nowhere.
    has_results = any(not result.failure and result.call.arguments is not None for result in case.evidence.results)
    final = [claim for claim in starts if claim.place == "answer"]
    mostly_loose = sum(claim.unsourced for claim in final) > sum(claim.checked for claim in final)
    unsourced = mostly_loose or (not has_results and any(claim.unsourced for claim in starts))
    if unsourced or not any(claim.checked and not (has_results and _is_an_echo(claim, case)) for claim in starts):
        message = (
            "The answer rests on values that cannot be traced, and none is exact enough to call invented."
            if unsourced
            else "The agent stated no value, status or deed of its own that can be checked."
        )
        return Gap(
            "answer_untraced" if unsourced else "nothing_to_check",
            (case.ref(answer.number),) if answer else (),
            message,
            "If you know that the run went wrong, read its steps with `otel-promises show`.",
        )
    return None


def _is_an_echo(claim: Claim, case: Case) -> bool:
    """An id from the question only says what the answer is about, and nothing of whether it is right."""
    is_named = claim.place == "answer" and claim.value.kind == "id"
    return is_named and words.contains(case.user_words, words.tokens(claim.value.text))


def _note_slips(case: Case, claims: list[Claim], origins: list[Claim], focus: str | None) -> None:
    for claim in claims if focus is None else ():
        if claim.fault and claim not in origins:
            fate = (
                "The agent corrected it."
                if claim.place == "retracted"
                else "Nothing that reached the user rests on it."
            )
            case.warn(
                "harmless_slip", "info", [claim.step], f"{claim.fault.explanation} {fate}", _FIXES[claim.fault.kind]
            )
    loose = [
        c for c in claims if c.unsourced and not c.bases and c.place in walk.DELIVERED and not case.is_blind(c.step)
    ]
    loose = [c for c in loose if c.value.kind != "number" or c.value.digits > 1 or c.value.unit]
    if loose and case.evidence.results:
        values = list(dict.fromkeys(claim.value.text[:40] for claim in loose))
        more = f" and {len(values) - _MAX_UNSOURCED_SHOWN} more" if len(values) > _MAX_UNSOURCED_SHOWN else ""
        message = (
            f"No source was found for {', '.join(values[:_MAX_UNSOURCED_SHOWN])}{more}. The model may know or have "
            "chosen such values."
        )
        case.warn(
            "unsourced_value",
            "warning",
            sorted({c.step for c in loose}),
            message,
            "Check them by hand, or list them under `ignore` in the settings.",
        )


def _contaminated(case: Case, origins: list[Claim], tainted: set[Claim]) -> list[int]:
    """Model steps that use a poisoned value, and the calls that were made with one."""
    sources = set(origins)
    affected = {claim for claim in tainted if not sources.isdisjoint(claim.ancestry())}
    steps = {claim.step for claim in affected} - {claim.step for claim in origins[:1]}
    steps -= {c.step for c in origins if not any(a.step == c.step and a not in sources for a in affected)}
    calls = (r.step for r in case.evidence.results if not affected.isdisjoint(case.claims_of_call(r.step)))
    relays = (
        step
        for step in case.run.steps
        if step.role == "tool" and any(c in affected for c in case.claims_at.get(step.relays or 0, ()))
    )
    return sorted(steps | {step.number for step in (*calls, *relays)})


def _poisoned_step(claim: Claim, ids: dict[Claim, str], case: Case) -> PoisonedStep:
    fault = claim.fault
    assert fault is not None
    return PoisonedStep(
        *locate(case.run.step(claim.step)),
        kind=fault.kind,
        categories=(CATEGORY_OF_KIND[fault.kind],),
        observation=case.ref(fault.observation) if fault.observation else None,
        explanation=fault.explanation,
        fix=_FIX_OF_A_MISCOPY if fault.kind == "fabricated" and fault.observation else _FIXES[fault.kind],
        claim_id=ids[claim],
        observed=fault.observed,
    )


def _claim(claim: Claim, ids: dict[Claim, str], tainted: set[Claim], case: Case) -> out.Claim:
    status: Status = (
        "unsupported"
        if claim.fault
        else "contaminated"
        if claim in tainted
        else "supported"
        if claim.checked
        else "unchecked"
    )
    value = claim.value
    written = value.text
    if value.kind == "number":
        decimals = next(n for n in range(13) if value.readings[0][1] * 10**n >= 0.4999 or n == 12)
        written = f"{'-' if value.negative else ''}{value.number:.{decimals}f}"
    sources = tuple(
        out.Source(
            *locate(case.run.step(b.step)),
            b.relation,
            b.path,
            b.excerpt,
            ids.get(b.claim) if b.claim else None,
            _anchor_of_fact(b.fact),
        )
        for b in dict.fromkeys(claim.bases)
    )
    kind = claim.fault.kind if claim.fault else None
    anchor = _anchor_of_claim(claim, case)
    return out.Claim(
        ids[claim], case.ref(claim.step), claim.text, written, status, sources, claim.place, kind, _anchor=anchor
    )


def _anchor_of_claim(claim: Claim, case: Case) -> out.Anchor:
    value, calls = claim.value, case.run.step(claim.step).calls
    ahead = claim.layout.text[max(value.start - _ANCHOR_CHARS, 0) : value.start] if claim.layout else claim.argument
    if claim.call in calls:
        return out.Anchor(value.text, "" if claim.operand else ahead, call=calls.index(claim.call))
    return out.Anchor(value.text, ahead, start=value.start)


def _anchor_of_fact(fact: Fact | None) -> out.Anchor:
    if fact is None:
        return out.Anchor()
    ahead = fact.within[max(fact.value.start - _ANCHOR_CHARS, 0) : fact.value.start]
    return out.Anchor(fact.value.text, ahead or fact.field.rpartition(".")[2], fact.record.called)
