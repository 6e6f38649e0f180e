"""The value is stated as fact, and nothing that the agent was shown offers it."""

import re

from otel_promises._analysis import words
from otel_promises._analysis.checks.inquiry import Inquiry
from otel_promises._analysis.checks.strays import is_amid_arithmetic, is_lone_stray
from otel_promises._analysis.claims import Fault
from otel_promises._analysis.owners import is_money
from otel_promises._analysis.records import Fact

# A model that was told the form of a tool loop may write the tool's part as well.
_PLAYS_THE_TOOL = re.compile(r"^\W*Observation:")


def check(inquiry: Inquiry) -> Fault | None:
    claim, case = inquiry.claim, inquiry.case
    # With no tool in sight the model is answering from what it knows, and the trace cannot tell whether it does.
    is_free = inquiry.is_free and not (inquiry.original and inquiry.original.record.prose and claim.spot.listed)
    has_tools = case.evidence.results or case.run.tool_definitions or case.run.step(claim.step).calls
    if is_free or not (has_tools or _PLAYS_THE_TOOL.search(claim.spot.before)):
        return None
    truth = _expected(inquiry)
    if not (truth or _had_to_be_read(inquiry) or is_lone_stray(inquiry)):
        return None
    if truth is None and claim.value.kind == "number" and is_amid_arithmetic(inquiry):
        return None
    explanation = f"No tool result, message or prompt before step {claim.step} holds {claim.value.text}."
    if truth is None:
        return Fault("fabricated", explanation)
    return Fault("fabricated", f"{explanation} Step {truth.step} gives {truth.value.text}.", truth.step, truth.excerpt)


def _expected(inquiry: Inquiry) -> Fact | None:
    """What the evidence has in the claim's place."""
    claim, value = inquiry.claim, inquiry.claim.value
    if value.kind == "id":
        return inquiry.case.evidence.garbled_into(value.keys[0]) if inquiry.is_exact else None
    if claim.layout is None or value.kind not in ("number", "date", "time", "email", "phone"):
        return None
    if inquiry.original and not inquiry.lookalike:
        return inquiry.original
    if value.kind == "number" and inquiry.says_computed and not inquiry.is_exact:
        return None
    truth = inquiry.owner.slot or _only_such_field(inquiry)
    if (
        truth
        and value.kind == "date"
        and value.keys[0][-2:].lstrip("0") in {re.sub(r"\D", "", w) for w in inquiry.case.user_words}
    ):
        return None  # the user named the day in some other way
    if truth and value.kind == "number" and _shares_only_its_unit(inquiry, truth):
        return None
    if truth and value.kind == "number" and value.unit != "money":
        ratio = truth.value.number / (value.number or 1)
        # Far off, it is a figure for something else. Within a hair, it is the same figure by another method.
        if (not 1 / 4 < ratio < 4 and inquiry.owner.overlap(truth) < 2 and value.unit) or (
            value.has_decimals and abs(ratio - 1) < 0.005
        ):
            return None
        if not 1 / 20 < ratio < 20 and value.number:
            return None
    return truth


def _shares_only_its_unit(inquiry: Inquiry, truth: Fact) -> bool:
    """A figure among worked-out ones is no garbled copy of a field just because both are money, or minutes."""
    claim = inquiry.claim
    beside = [c for c in inquiry.fellows if c is not claim and c.layout is claim.layout and c.value.kind == "number"]
    worked_out = [c for c in beside if not c.tainted and any(basis.relation == "derived" for basis in c.bases)]
    # In "18 ha: 4 t" the unit of the one figure is no label of the other.
    others_units = {word for c in beside for word in words.tokens(c.spot.after)[:1]}
    is_labelled = bool(truth.about & claim.about - {claim.value.unit} - others_units)
    is_alone = not any(c.spot.sentence == claim.spot.sentence for c in beside)
    return not is_labelled and bool(worked_out) and (claim.approximate or not is_alone)


def _only_such_field(inquiry: Inquiry) -> Fact | None:
    """With no owner named, a label that points at one field of the results still says which value is meant."""
    claim, owner, index = inquiry.claim, inquiry.owner, inquiry.case.evidence.by_concept
    if claim.value.kind != "number" or not inquiry.search.conclusive or inquiry.says_computed or inquiry.lookalike:
        return None
    facts = {fact: None for concept in claim.about for fact in index.get(concept, ())[-50:]}
    # A sentence has many words, so it takes two in common to mean the same thing.
    fitting = [f for f in facts if owner.could_fill(f) and not f.replaced_by and owner.overlap(f) > f.record.prose]
    closest = max(map(owner.overlap, fitting), default=0)
    named = [
        f for f in fitting if owner.overlap(f) == closest and (closest > 1 or f.about <= claim.about or len(facts) <= 2)
    ]
    return max(named, key=lambda fact: fact.step) if len({fact.value.number for fact in named}) == 1 else None


def _had_to_be_read(inquiry: Inquiry) -> bool:
    claim, value = inquiry.claim, inquiry.claim.value
    if inquiry.is_exact or _PLAYS_THE_TOOL.search(claim.spot.before):
        return True
    if value.kind != "number" or not value.number or not inquiry.search.conclusive or inquiry.lookalike:
        return False
    if inquiry.is_required_argument:
        if value.has_decimals and value.digits < 3 and value.number >= 0.01:
            return False  # a factor such as 1.5 or 0.15 is as likely the agent's own
        return claim.operand or inquiry.is_operand or (value.digits >= 2 and len(inquiry.case.evidence.amounts) <= 12)
    if claim.layout is None or inquiry.says_computed:
        return False
    # A round sum of money counts where the sentence is about something that the tools priced.
    if value.unit == "money":
        priced = any(is_money(fact) for record in inquiry.owner.pointed_at[:8] for fact in record.facts)
        return priced and not claim.approximate
    # Likewise a measurement, where the tools have just been giving measurements in that unit.
    measured = value.unit not in (None, "percent") and any(
        f.value.unit == value.unit and f.step > inquiry.case.turn_start and not f.record.prose
        for f in inquiry.case.evidence.amounts[-300:]
    )
    return bool(measured) and (value.has_decimals or (value.digits >= 2 and not claim.approximate))
