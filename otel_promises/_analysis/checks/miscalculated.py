"""A total or a difference whose operands are all in plain sight, and that does not follow from them."""

from otel_promises._analysis import cues
from otel_promises._analysis.checks.inquiry import Inquiry
from otel_promises._analysis.checks.strays import is_amid_arithmetic, is_lone_stray
from otel_promises._analysis.claims import Claim, Fault
from otel_promises._analysis.operands import Operand


def check(inquiry: Inquiry) -> Fault | None:
    claim, value = inquiry.claim, inquiry.claim.value
    if value.kind != "number" or not value.number or claim.layout is None or inquiry.is_free or inquiry.is_operand:
        return None
    if (
        inquiry.original
        or not inquiry.says_computed
        or not (inquiry.search.conclusive or is_lone_stray(inquiry))
        or claim.approximate
    ):
        return None
    if is_amid_arithmetic(inquiry):
        return None
    operands = [o for o in inquiry.operands().close if (o.source.settled if isinstance(o.source, Claim) else o.source)]
    # Where one of the amounts above it is unexplained, the total cannot be checked.
    above = (c for c in inquiry.fellows if c.value.kind == "number" and c.value.unit == value.unit and c.spot.listed)
    if any(c is not claim and c.unsourced for c in above):
        return None
    few_numbers = len(inquiry.case.evidence.amounts) <= 12
    alike = [o for o in operands if o.unit == value.unit]
    is_total = cues.TOTAL.search(claim.spot.clause) is not None
    if len(operands) < 2 or not (
        inquiry.is_exact
        or is_lone_stray(inquiry)
        or (few_numbers and (value.unit == "money" or (is_total and value.number > 9)))
        or (is_total and value.unit == "money" and len(alike) > 1)
    ):
        return None
    if inquiry.best_match and inquiry.owner.fits(inquiry.best_match) and not inquiry.is_exact and not few_numbers:
        return None
    shown = (alike if len(alike) > 1 else operands)[:6]
    for operand in shown:
        _rest_on(claim, operand)
    listed = ", ".join(operand.text for operand in shown)
    return Fault("miscalculated", f"{value.text} is no sum, difference or product of the figures at hand ({listed}).")


def _rest_on(claim: Claim, operand: Operand) -> None:
    if isinstance(operand.source, Claim):
        claim.rest_on_claim(operand.source, "derived")
    elif operand.source:
        claim.rest_on_fact(operand.source, "derived")
