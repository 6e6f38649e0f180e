"""The backward walk: from what reached the user, along the evidence, to the claims where faults began."""

from otel_promises._analysis import cues, words
from otel_promises._analysis.case import Case
from otel_promises._analysis.claims import Claim, same_value

DELIVERED = ("answer", "message", "action")


def origins(starts: list[Claim]) -> list[Claim]:
    """The faulty claims that any of `starts` rests on, the earliest first."""
    reached: dict[Claim, None] = {}
    waiting = list(reversed(starts))
    while waiting:
        if (claim := waiting.pop()) not in reached:
            reached[claim] = None
            waiting += (basis.claim for basis in claim.bases if basis.claim)
    return sorted((claim for claim in reached if claim.fault), key=lambda claim: claim.step)


def tainted(claims: list[Claim]) -> set[Claim]:
    """The faulty claims and all that rest on them."""
    dependents: dict[Claim, list[Claim]] = {}
    for claim in claims:
        for basis in claim.bases:
            if basis.claim:
                dependents.setdefault(basis.claim, []).append(claim)
    found: set[Claim] = set()
    waiting = [claim for claim in claims if claim.fault]
    while waiting:
        if (claim := waiting.pop()) not in found:
            found.add(claim)
            waiting += dependents.get(claim, ())
    return found


def retract_corrected(case: Case) -> None:
    """A slip that the agent takes back in so many words, before anything was done on it, poisons nothing."""
    claims = list(case.claims)
    if not any(claim.fault for claim in claims):
        return
    corrections = [
        s.number for s in case.run.steps if s.role == "model" and not s.depth and cues.CORRECTED.search(s.text)
    ]
    for slip in (claim for claim in claims if claim.fault and claim.place == "message") if corrections else ():
        resting = [claim for claim in claims if slip in claim.ancestry()]
        for number in (n for n in corrections if n > slip.step):
            mended = any(_mends(claim, slip) for claim in case.claims_at[number])
            if mended and all(c.place != "action" and c.step <= number for c in resting):
                for claim in resting:
                    claim.place = "retracted"
                break


def _mends(claim: Claim, slip: Claim) -> bool:
    is_new = not same_value(claim.value, slip.value)
    same_matter = claim.value.kind == slip.value.kind and claim.value.unit == slip.value.unit
    shared_words = words.concepts(claim.spot.sentence) & words.concepts(slip.spot.sentence) - {"total"}
    return claim.checked and not claim.tainted and is_new and same_matter and bool(shared_words)
