"""The claim rests on a value that a later step replaced."""

import re

from otel_promises._analysis import cues
from otel_promises._analysis.checks.inquiry import Inquiry
from otel_promises._analysis.claims import Claim, Fault, same_value
from otel_promises._analysis.records import Fact


def check(inquiry: Inquiry, fact: Fact) -> Fault | None:
    claim, newer = inquiry.claim, fact.replaced_by
    while newer and newer.replaced_by:
        newer = newer.replaced_by
    if newer is None or same_value(newer.value, fact.value) or newer in inquiry.matches:
        return None
    # Telling of a change takes the old value, and is no use of it.
    gives_both = any(same_value(other.value, newer.value) and _close(other, inquiry) for other in inquiry.fellows)
    if gives_both or cues.PAST.search(claim.spot.label) or re.search(r"(?i)\bfrom\W*$", claim.spot.before):
        return None
    if re.match(r"(?i)\W*(?:previous|original|old|before|earlier)", claim.spot.above):
        return None
    # The user may well ask for an old value to be put back, but not before they have seen the new one.
    acts_on_it = claim.place == "action" and newer.step > inquiry.case.turn_start and claim.value.kind != "number"
    if claim.layout is None and not inquiry.is_required_argument and not acts_on_it:
        return None
    return Fault(
        "stale_value",
        f"{fact.value.text} was read at step {fact.step}, but step {newer.step} replaced it with {newer.value.text}.",
        fact.step,
        fact.excerpt,
    )


def _close(other: Claim, inquiry: Inquiry) -> bool:
    return other.layout is inquiry.claim.layout and abs(other.value.start - inquiry.claim.value.start) < 200
