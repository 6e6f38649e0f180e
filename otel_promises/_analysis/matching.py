"""Settling the claims of one model step: by a fact, by an earlier claim, by arithmetic, or not at all."""

import re

from otel_promises._analysis import cues, derivations, second_look
from otel_promises._analysis.case import Case
from otel_promises._analysis.checks import COPY_CHECKS, UNSOURCED_CHECKS, equations, misattributed, stale_value
from otel_promises._analysis.checks.inquiry import Inquiry
from otel_promises._analysis.checks.strays import has_an_excuse
from otel_promises._analysis.claims import Basis, Claim, same_value
from otel_promises._analysis.owners import Pointing
from otel_promises._analysis.records import Fact

# Past this many in one step, claims are only looked up: the search for a formula is the costly part.
_MAX_DERIVATIONS_PER_STEP = 120
_MAX_SECOND_LOOKS = 24
_MAX_ROUNDS = 4


def settle(claims: list[Claim], pointing: Pointing, case: Case) -> None:
    inquiries = [Inquiry(claim, claims, pointing, case) for claim in claims if not _is_ignored(claim, case)]
    worked = equations.find(claims)
    results = {equation.result for equation in worked}
    for inquiry in inquiries:
        inquiry.is_operand = any(
            inquiry.claim in e.operands and (e.only_adds or inquiry.claim.value.unit == "money") for e in worked
        )
    waiting = [inquiry for inquiry in inquiries if not _copied(inquiry) and inquiry.claim not in results]

    # A total may stand above the amounts that it adds up, so what fails waits for the rest and is tried again.
    for _ in range(2):
        before = len(waiting)
        for equation in worked:
            equations.judge(equation, case)
        waiting = [
            inquiry for n, inquiry in enumerate(waiting) if n >= _MAX_DERIVATIONS_PER_STEP or not _derived(inquiry)
        ]
        if len(waiting) == before and not worked:
            break
    for _ in range(_MAX_ROUNDS):
        before = len(waiting)
        waiting = [i for n, i in enumerate(waiting) if n >= _MAX_SECOND_LOOKS or not _derived_on_second_look(i)]
        if len(waiting) < before:
            waiting = [i for n, i in enumerate(waiting) if n >= _MAX_SECOND_LOOKS or not _derived(i)]
        for equation in worked:
            equations.judge(equation, case)
        if len(waiting) == before:
            break
    strays = sum(
        i.claim.value.kind == "number" and (i.claim.value.digits > 1 or i.claim.value.number > 9) for i in waiting
    )
    for n, inquiry in enumerate(waiting):
        inquiry.strays = strays
        # What follows from a wrong value is contaminated, and no second fault.
        tainted = n < _MAX_SECOND_LOOKS and any(claim.fault for claim in claims)
        if not (tainted and (_derived(inquiry) or _derived_on_second_look(inquiry))):
            _judge_unsourced(inquiry)
    for equation in worked:
        equations.judge(equation, case, finally_=True)
    for claim in claims:
        _trace_to_first_slip(claim, case)


def _trace_to_first_slip(claim: Claim, case: Case) -> None:
    """The same wrong value again is the earlier fault spreading, and no new one."""
    for earlier in case.said_before(claim.value) if claim.fault and claim.value.kind != "statement" else ():
        if (
            claim.fault
            and earlier.fault
            and (earlier.fault.kind, earlier.fault.observation) == (claim.fault.kind, claim.fault.observation)
        ):
            claim.fault = None
            claim.rest_on_claim(earlier, "relayed")


def _is_ignored(claim: Claim, case: Case) -> bool:
    text, settings = claim.value.text, case.settings
    bare = re.sub(r"^[$€£¥#]|%$", "", text)
    return (
        text in settings.ignore or bare in settings.ignore or any(p.fullmatch(text) for p in settings.ignore_patterns)
    )


def _copied(inquiry: Inquiry) -> bool:
    claim, case = inquiry.claim, inquiry.case
    if claim.value.kind == "quote":
        return _quoted(inquiry)
    best = inquiry.best_match
    if best and not _convinces(inquiry, best):
        # An argument may come straight from the user, though some result happens to hold the same number.
        asked = (fact for fact in inquiry.matches if case.run.step(fact.step).role == "user" and claim.layout is None)
        best = next((fact for fact in asked if _convinces(inquiry, fact)), None)
    if best:
        _rest_on(inquiry, best)
        claim.fault = next(filter(None, (check(inquiry, best) for check in COPY_CHECKS)), None)
        # What looks misplaced may simply have been worked out, and happen to equal something else.
        if (
            claim.fault
            and claim.fault.kind == "misattributed"
            and claim.value.kind == "number"
            and inquiry.says_computed
        ):
            claim.fault, claim.bases, claim.facts, claim.checked = None, [], [], False
            inquiry.misplaced = best
            return False
        return True
    for earlier in case.said_before(claim.value):
        units_agree = earlier.value.unit == claim.value.unit or not (earlier.value.unit and claim.value.unit)
        is_distinct = claim.value.kind != "number" or claim.value.digits >= 3 or bool(earlier.about & claim.about)
        if earlier.place == "working" and earlier.call and cues.ADMITTED.search(claim.spot.sentence):
            return True  # it only tells of a call that did not work
        if (
            units_agree
            and (is_distinct or earlier.value.unit == claim.value.unit == "money")
            and (earlier.settled or earlier.layout)
        ):
            claim.rest_on_claim(earlier, "relayed")
            claim.checked, claim.unsourced = earlier.checked, earlier.unsourced
            if len(earlier.facts) == 1 and same_value(earlier.facts[0].value, claim.value) and not earlier.tainted:
                claim.fault = stale_value.check(inquiry, earlier.facts[0])
            return True
    return False


def _convinces(inquiry: Inquiry, fact: Fact) -> bool:
    """Small numbers are everywhere, so one counts as a copy only where its owner or its label agrees too."""
    claim, owner = inquiry.claim, inquiry.owner
    if not owner.fits(fact):
        return False
    if claim.value.kind != "number":
        return True
    named, labelled = owner.is_named(fact.record), owner.overlap(fact) > 0
    if not claim.value.number:
        return (labelled or named or claim.value.unit == "money") and not inquiry.failure_about
    if owner.slot in inquiry.matches:
        return True
    source = inquiry.case.evidence.observations[fact.step]
    is_fresh_result = fact.via and source.effect == "computes" and source is inquiry.case.evidence.results[-1]
    if source.step.role == "user" or is_fresh_result:
        return True
    if (
        owner.slot
        and owner.slot.record is not fact.record
        and not labelled
        and owner.rank(fact.record) < owner.rank(owner.slot.record)
    ):
        return claim.value.digits >= 4
    exact = any(number == fact.value.number for number, _ in claim.value.readings)
    # Among a handful of numbers, the same two digits are no accident.
    is_rare = claim.value.digits >= 2 or claim.value.number >= 20
    if (
        exact
        and is_rare
        and len(inquiry.case.evidence.amounts) <= 8
        and source.step.role == "tool"
        and not inquiry.says_computed
    ):
        return True
    is_large = claim.value.number >= 100 if claim.operand else claim.value.digits >= 2 and claim.value.number >= 1000
    return claim.value.digits >= 3 or labelled or (exact and (named or is_large))


def _rest_on(inquiry: Inquiry, fact: Fact) -> None:
    claim = inquiry.claim
    claim.rest_on_fact(fact)
    claim.checked = _vouches(fact, inquiry.case)
    # The figure was read somewhere, but a calculation has just given it again, and that is what the agent reports.
    latest = inquiry.case.evidence.results[-1:]
    for other in inquiry.matches if latest and latest[0].effect == "computes" and claim.layout else ():
        if other is not fact and other.step == latest[0].step.number and any(c.fault for c in other.via):
            claim.rest_on_fact(other)


def _vouches(fact: Fact, case: Case) -> bool:
    """A write confirms even a value that the agent chose. A calculator or a relay adds nothing to what went in."""
    return case.evidence.observations[fact.step].effect == "writes" or all(claim.checked for claim in fact.via)


def _quoted(inquiry: Inquiry) -> bool:
    """Each part of a quotation, between its ellipses, has to stand in one observation."""
    claim, evidence = inquiry.claim, inquiry.case.evidence
    sources = [
        evidence.quoting(part) for part in re.split(r"…|\.\.\.|\[[^\]]*\]", claim.value.text) if len(part.split()) > 2
    ]
    if sources and all(sources):
        claim.bases += [
            Basis("used", source.step.number, None, claim.value.text[:140]) for source in sources[:1] if source
        ]
        claim.checked = True
    return claim.checked


def _derived(inquiry: Inquiry) -> bool:
    claim, case = inquiry.claim, inquiry.case
    if claim.settled or claim.value.kind != "number" or not claim.value.number or not inquiry.wants_derivation:
        return claim.settled
    operands = inquiry.operands()
    inquiry.search = derivations.search(claim, operands, case.evidence, inquiry.slack, inquiry.reach)
    found = inquiry.search.found
    if found is None or (found.chance > derivations.CONVINCING and inquiry.best_match and not inquiry.misplaced):
        return False
    _rest_on_derivation(inquiry, found)
    return True


def _derived_on_second_look(inquiry: Inquiry) -> bool:
    claim = inquiry.claim
    if claim.settled or claim.value.kind != "number" or not claim.value.number or not inquiry.wants_derivation:
        return claim.settled
    is_copy = bool(inquiry.misplaced or inquiry.reads_as_a_copy)
    inquiry.second_look = second_look.search(
        claim, inquiry.operands(), inquiry.case.evidence, inquiry.slack, is_copy=is_copy
    )
    if found := inquiry.second_look.found:
        _rest_on_derivation(inquiry, found)
    return found is not None


def _rest_on_derivation(inquiry: Inquiry, found: derivations.Derivation) -> None:
    claim, case = inquiry.claim, inquiry.case
    claim.checked = found.chance <= derivations.CONVINCING
    for operand in (part for used in found.operands for part in used.parts or (used,)):
        if isinstance(operand.source, Claim):
            claim.rest_on_claim(operand.source, "derived")
            claim.checked = claim.checked and operand.source.checked
        elif operand.source:
            claim.rest_on_fact(operand.source, "derived")
            claim.checked = claim.checked and _vouches(operand.source, case)
    if claim.value.digits < 2 and _mixes_in_a_stranger(inquiry):
        claim.checked = False
    if claim.checked or claim.tainted:
        faults = (stale_value.check(inquiry, fact) for fact in claim.facts if fact.replaced_by not in claim.facts)
        claim.fault = next(filter(None, faults), None) if not cues.COMPUTED.search(claim.spot.sentence) else None


def _mixes_in_a_stranger(inquiry: Inquiry) -> bool:
    """The claim names one record's field, and follows only with that field of a record that it does not name."""
    owner, slot = inquiry.owner, inquiry.owner.slot
    if slot is None or slot.record.prose or not owner.is_identified(slot.record):
        return False
    return any(fact.field == slot.field and not owner.is_named(fact.record) for fact in inquiry.claim.facts)


def _shown_all_the_same(inquiry: Inquiry) -> bool:
    """Where evidence may be hidden, a fault stands only on what can be seen: the failed lookup, or the true value."""
    slot = inquiry.owner.slot
    return inquiry.failure_about is not None or (
        slot is not None
        and not inquiry.says_computed
        and inquiry.owner.overlap(slot) > 0
        and inquiry.case.run.step(inquiry.claim.step).inherited is False
        and inquiry.case.run.step(slot.step).content != "missing"
        and _is_latest(slot, inquiry.case)
    )


def _is_latest(fact: Fact, case: Case) -> bool:
    """No later result of the same tool, which might have replaced the value, is out of sight."""
    source = case.evidence.observations[fact.step]
    later = (result for result in case.evidence.results if result.step.number > fact.step)
    return all(r.step.content == "whole" or (r.topic != source.topic and r.effect != "computes") for r in later)


def _judge_unsourced(inquiry: Inquiry) -> None:
    claim = inquiry.claim
    if claim.settled:
        return
    # An exact copy that only lacked a telling label is better explained than any fault would be.
    if inquiry.is_operand and inquiry.best_match and claim.value.number:
        _rest_on(inquiry, inquiry.best_match)
        return
    if inquiry.misplaced:
        _rest_on(inquiry, inquiry.misplaced)
        claim.fault = (
            misattributed.check(inquiry, inquiry.misplaced)
            if inquiry.search.conclusive
            or claim.value.digits > 3
            or (claim.value.digits > 2 and inquiry.second_look.luck is None)
            else None
        )
        # Too weak for a fault, but another thing's value vouches for nothing.
        claim.checked = claim.checked and claim.fault is not None
        return
    if part := inquiry.part_of:
        claim.bases.append(Basis("used", part.step.number, None, claim.value.text))
        claim.checked = True
        return
    if not has_an_excuse(inquiry):
        claim.fault = next(filter(None, (check(inquiry) for check in UNSOURCED_CHECKS)), None)
    if claim.fault and inquiry.case.is_blind(claim.step) and not _shown_all_the_same(inquiry):
        claim.fault = None
    if claim.fault:
        return
    if inquiry.lookalike:
        _rest_on(inquiry, inquiry.lookalike)
    else:
        claim.unsourced = not inquiry.is_free
