"""The value is stated as fact, and nothing that the agent was shown offers it."""

from otel_promises._analysis.checks.inquiry import Inquiry
from otel_promises._analysis.claims import Fault
from otel_promises._analysis.owners import is_money
from otel_promises._analysis.records import Fact
from otel_promises._analysis.values import shape


def check(inquiry: Inquiry) -> Fault | None:
    claim, case = inquiry.claim, inquiry.case
    # With no tool in sight the model is answering from what it knows, and the trace cannot tell whether it does.
    if inquiry.is_free or not (case.evidence.results or case.run.tool_definitions):
        return None
    truth = _expected(inquiry)
    if not (truth or _had_to_be_read(inquiry)):
        return None
    explanation = f"No tool result, message or prompt before step {claim.step} holds {claim.value.text}."
    if truth is None:
        return Fault("fabricated", explanation)
    return Fault("fabricated", f"{explanation} Step {truth.step} gives {truth.value.text}.", truth.step, truth.excerpt)


def _expected(inquiry: Inquiry) -> Fact | None:
    """What the evidence has in the claim's place."""
    claim, value = inquiry.claim, inquiry.claim.value
    if value.kind == "id":
        kin = inquiry.case.evidence.id_shapes.get(shape(value.keys[0]), ()) if inquiry.is_exact else ()
        return next((f for f in kin if sum(a != b for a, b in zip(f.value.keys[0], value.keys[0], strict=True)) <= 2), None)
    if claim.layout is None or value.kind not in ("number", "date", "time", "email", "phone"):
        return None
    if value.kind == "number" and inquiry.says_computed and not inquiry.search.conclusive:
        return None
    return inquiry.owner.slot or _only_such_field(inquiry)


def _only_such_field(inquiry: Inquiry) -> Fact | None:
    """With no owner named, a label that spells out one field of the results still says which value is meant."""
    claim, owner = inquiry.claim, inquiry.owner
    if claim.value.kind != "number" or not inquiry.search.conclusive or inquiry.says_computed:
        return None
    facts = {fact: None for concept in claim.about for fact in inquiry.case.evidence.by_concept.get(concept, ())[-50:]}
    named = [f for f in facts if not f.record.prose and f.field and f.about <= claim.about and owner.overlap(f) and owner.could_fill(f) and not f.replaced_by]
    return max(named, key=lambda fact: fact.step) if len({fact.value.number for fact in named}) == 1 else None


def _had_to_be_read(inquiry: Inquiry) -> bool:
    claim, value = inquiry.claim, inquiry.claim.value
    if inquiry.is_exact:
        return True
    if value.kind != "number" or not value.number or not inquiry.search.conclusive or inquiry.best_match:
        return False
    if inquiry.is_required_argument:
        return claim.operand or claim.value.digits >= 2
    # A round sum of money counts where the sentence is about something that the tools priced.
    priced = any(is_money(fact) for record in inquiry.owner.pointed_at[:8] for fact in record.facts)
    return claim.layout is not None and value.unit == "money" and priced and not claim.approximate
