"""The value is real, and belongs to something other than what the claim says."""

from otel_promises._analysis import words
from otel_promises._analysis.checks.inquiry import Inquiry
from otel_promises._analysis.claims import Fault, same_value
from otel_promises._analysis.owners import is_money
from otel_promises._analysis.records import Fact, Record

_GENERIC = frozenset(("number", "id", "total", "amount", "price", "count", "time", "date", "unit", "current", "new"))


def check(inquiry: Inquiry, fact: Fact) -> Fault | None:
    claim, evidence = inquiry.claim, inquiry.case.evidence
    is_stated = claim.layout is not None and not inquiry.is_free
    if not (is_stated or (claim.place == "action" and inquiry.is_required_argument)):
        return None
    is_asked = fact.within and fact.within in evidence.observations[fact.step].subjects.values()
    if fact.record.prose or not evidence.from_tool(fact) or (is_asked and claim.value.kind == "date"):
        return None
    if (
        any(inquiry.case.run.step(match.step).role == "user" for match in inquiry.matches)
        and claim.value.kind == "number"
    ):
        return None
    if right := _of_the_named_record(inquiry, fact):
        whose, mine = fact.record.called or "another record", right.record.called or "the one named"
        if whose == mine:
            whose = f"another {whose}"
        explanation = f"{claim.value.text} is the {fact.field} of {whose}. For {mine} it is {right.value.text}."
        return Fault("misattributed", explanation, right.step, right.excerpt)
    if right := _of_the_named_field(inquiry, fact):
        explanation = f"{claim.value.text} is the value of {fact.field}; {right.field} is {right.value.text}."
        return Fault("misattributed", explanation, right.step, right.excerpt)
    return None


def _of_the_named_record(inquiry: Inquiry, fact: Fact) -> Fact | None:
    """The same field of a record that the text points at more closely than at any record holding the value."""
    owner, value = inquiry.owner, inquiry.claim.value
    if value.kind == "number" and value.digits < 2 and not owner.overlap(fact):
        return None
    # A record's own id is how the text names it, and cannot be misplaced.
    if fact.record.title == fact.within:
        return None
    holders = {match.record for match in inquiry.matches if owner.fits(match) and match.about & fact.about}
    for record in owner.pointed_at:
        if owner.rank(record) <= owner.rank(fact.record) or record in holders:
            return None
        # A later result about the same thing has a newer value, and not another thing's.
        if record.step < fact.step and any(
            identifies and name in fact.record.names for name, identifies in record.names.items()
        ):
            return None
        peers = [
            f for f in record.facts if f.field == fact.field and f.value.kind == fact.value.kind and not f.replaced_by
        ]
        if peers and not record.prose:
            rounded = (
                inquiry.claim.approximate and value.kind == "number" and abs(peers[0].value.number - value.number) <= 1
            )
            return (
                peers[0] if not rounded and all(_outweighs(peers[0], holder, inquiry) for holder in holders) else None
            )
    return None


def _outweighs(peer: Fact, holder: Record, inquiry: Inquiry) -> bool:
    """Something singles out the peer's record, and nothing as near speaks for the record that holds the value."""
    owner, claim = inquiry.owner, inquiry.claim
    theirs, mine = owner.marks(peer.record), owner.marks(holder)
    for scope in range(owner.depth):
        naming, describing = (theirs[n] - mine[n] for n in (scope, scope + owner.depth))
        if mine[scope] - theirs[scope] or mine[scope + owner.depth] - theirs[scope + owner.depth]:
            return False
        if naming or (claim.spot.listed and scope == 0 and len(describing) > 1):
            # Where the peer has been given its own value there, two things are being compared.
            stretches = [stretch for nearer in claim.spot.scopes[: scope + 1] for stretch in nearer]
            beside = (
                c
                for c in inquiry.fellows
                if c.layout is claim.layout and any(a <= c.value.start < b for a, b in stretches)
            )
            return not any(
                peer in inquiry.case.evidence.matching(other.value) for other in beside if other is not claim
            )
    return False


def _of_the_named_field(inquiry: Inquiry, fact: Fact) -> Fact | None:
    """Another field of the same record, which the label names in full while nothing names the field it came from."""
    claim = inquiry.claim
    if claim.value.kind not in ("number", "date", "time") or claim.layout is None:
        return None
    if any(match.record is fact.record and match is not fact for match in inquiry.matches):
        return None
    for other in fact.record.fields_to_compare:
        if other.value.kind != fact.value.kind or other.value.unit != fact.value.unit or other.field == fact.field:
            continue
        if claim.value.unit == "money" and not is_money(other):
            continue
        theirs, mine = other.about - fact.about, fact.about - other.about
        if not (mine and theirs - _GENERIC and theirs <= claim.about):
            continue
        around = words.roots(f"{claim.spot.sentence} {claim.spot.label} {claim.spot.above}")
        is_named = not words.roots(" ".join(mine)) & around
        beside = (fellow for fellow in inquiry.fellows if fellow.spot.sentence == claim.spot.sentence)
        may_be_worked_out = inquiry.says_computed and claim.value.kind == "number" and claim.value.digits < 3
        if is_named and not may_be_worked_out and not any(same_value(c.value, other.value) for c in beside):
            return other
    return None
