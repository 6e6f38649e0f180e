"""The value that a claim stands in place of, known from the words around it alone."""

from itertools import takewhile

from otel_promises._analysis import words
from otel_promises._analysis.claims import Claim
from otel_promises._analysis.evidence import Evidence
from otel_promises._analysis.records import Fact

_CANDIDATES_PER_WORD = 40
_NEIGHBOURS = 4


def find(claim: Claim, fellows: list[Claim], evidence: Evidence, *, by_field: bool) -> Fact | None:
    """A sentence that was read with the same words around another number, or the one field that the label names."""
    value = claim.value
    if claim.layout is None or value.kind != "number":
        return None
    label = claim.about - {value.unit}
    near = {fact: None for word in sorted(label) for fact in evidence.by_concept.get(word, ())[-_CANDIDATES_PER_WORD:]}
    alike = [f for f in near if f.value.unit == value.unit or (not f.value.unit and not f.record.prose)]
    found = [fact for fact in alike if fact.within and _is_retold(claim, fact)]
    if not found and by_field and value.unit:
        found = [fact for fact in alike if not fact.record.prose and _is_labelled(claim, fact)]
    stated = (fellow.value for fellow in fellows)
    is_one = len({fact.value.number for fact in found}) == 1
    return found[-1] if is_one and not any(found[0] in evidence.matching(other) for other in stated) else None


def _is_retold(claim: Claim, fact: Fact) -> bool:
    source = fact.within
    before = _shared(claim.spot.before, source[max(fact.value.start - 60, 0) : fact.value.start], backwards=True)
    after = _shared(claim.spot.after, source[fact.value.end : fact.value.end + 60], backwards=False)
    telling = [word for word in (*before, *after) if word not in words.STOP]
    return bool(before and after) and len(telling) >= 2


def _shared(mine: str, theirs: str, *, backwards: bool) -> list[str]:
    step = -1 if backwards else 1
    pairs = zip(words.tokens(mine)[::step][:_NEIGHBOURS], words.tokens(theirs)[::step], strict=False)
    return [word for word, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)]


def _is_labelled(claim: Claim, fact: Fact) -> bool:
    """The words right before the value name the field: two of its words, or the noun that it ends with."""
    leaf = words.tokens(fact.field.rpartition(".")[2].replace("_", " "))
    lead = words.tokens(claim.spot.before)[-1:]
    ratio = fact.value.number / (claim.value.number or 1)
    names_it = len(words.concepts(fact.field.rpartition(".")[2]) & words.concepts(claim.spot.before[-24:])) >= 2
    is_tag = claim.spot.before.rstrip("* ")[-1:] in (":", "(") and (names_it or (lead == leaf[-1:] and len(leaf) > 1))
    return is_tag and 1 / 2 < ratio < 2
