"""Whether a number follows from others by simple arithmetic.

With enough operands anything follows, so each family of formulas carries its own estimate of matching by chance: how
densely its results lie around the claim, times the claim's precision. A match counts only where that is small.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import groupby

from otel_promises._analysis import formulas, words
from otel_promises._analysis.claims import Claim
from otel_promises._analysis.evidence import Evidence
from otel_promises._analysis.formulas import Candidate
from otel_promises._analysis.operands import Operand, Operands, merged, of_fact
from otel_promises._analysis.records import Fact

CONVINCING = 0.12
HOPELESS = 0.5
_MAX_SUBSET_COLUMN = 9
_MAX_COLUMNS = 60


@dataclass(frozen=True, slots=True)
class Derivation:
    formula: str
    operands: Sequence[Operand]
    chance: float


@dataclass(frozen=True, slots=True)
class Search:
    found: Derivation | None = None
    # False when the claim is so imprecise that even nearby numbers would explain it by chance.
    conclusive: bool = True


class Reach(IntEnum):
    # The claim reads as a copy of one field: at most converted, or multiplied by a count.
    COPY = 0
    NEAR = 1
    # The claim calls itself a total, a difference or the like.
    FAR = 2


def search(claim: Claim, operands: Operands, evidence: Evidence, tolerance: float, reach: Reach) -> Search:
    target, conclusive = claim.value.number, True
    tried: set[float] = set()
    for is_basic, candidates in _families(claim, operands, evidence, reach):
        nearby = [candidate for candidate in candidates if target / 2 <= candidate[0] <= target * 2]
        results = tried | {round(candidate[0], 6) for candidate in nearby}
        chance = max(len(results) - 1, 0) * 2 * tolerance / (1.5 * target)
        if chance > (HOPELESS if reach == Reach.FAR else CONVINCING):
            conclusive = conclusive and not is_basic
            continue
        tried = results
        hits = [candidate for candidate in nearby if abs(candidate[0] - target) <= tolerance * 1.0001]
        if hits:
            _, formula, used = min(
                hits, key=lambda hit: (abs(hit[0] - target) > 1e-6, sum(o.is_withdrawn for o in hit[2]))
            )
            return Search(Derivation(formula.format(*(o.text for o in used)), used, chance))
    return Search(None, conclusive)


def _families(
    claim: Claim, near: Operands, evidence: Evidence, reach: Reach
) -> Iterator[tuple[bool, Iterable[Candidate]]]:
    """The narrowest first. True marks the basic ones, without which failing to find a formula means nothing."""
    unit = claim.value.unit
    yield (
        True,
        formulas.converted(
            unit, near.owned if reach == Reach.COPY and near.owned else merged(near.owned, near.close, near.labelled)
        ),
    )
    if reach == Reach.COPY:
        fields = [list(group) for _, group in groupby(sorted(near.owned, key=_field), key=_field)]
        legs = [c for group in fields if group[0].unit == unit for c in formulas.sums(group[:4], signed=False)]
        yield False, legs
        yield (
            False,
            formulas.scaled_results(
                [*((o.number, "{}", (o,)) for o in near.owned[:6] if o.unit == unit), *legs], near.counts
            ),
        )
        yield False, formulas.pairs([o for o in near.beside[:4] if unit in (o.unit, "percent")], unit)
        return
    yield True, formulas.pairs(near.close[:5], unit)
    yield True, formulas.pairs(near.close, unit)
    columns = _columns(claim, evidence)
    yield True, _aggregates(columns, mean=bool(claim.about & {"mean", "median"}))
    yield True, _runs(near.beside, unit)
    same_unit = [o for o in near.close if formulas.addable(o, unit)]
    yield False, formulas.sums(same_unit[:_MAX_SUBSET_COLUMN], signed=False)
    yield False, formulas.triples(near.close[:8], unit)
    yield (
        False,
        formulas.scaled(
            [o for o in merged(near.close, near.owned, near.earlier) if formulas.addable(o, unit)], near.multipliers
        ),
    )
    for circle in (near.owned, near.earlier[:12], near.labelled, near.earlier):
        yield False, formulas.pairs(merged(near.close[:6], circle), unit)
    if reach == Reach.NEAR or (claim.value.digits < 3 and unit != "money"):
        return
    yield (
        False,
        (c for column in columns if len(column) <= _MAX_SUBSET_COLUMN for c in formulas.sums(column, signed=False)),
    )
    yield False, formulas.sums(same_unit[:8], signed=True)
    alike = [o for o in merged(near.beside, near.owned, near.earlier) if o.unit == unit]
    yield False, formulas.sums(alike[:12], signed=False)
    yield False, formulas.sums(alike[:8], signed=True)
    totals = list(_aggregates(columns, mean=False))
    yield (
        False,
        formulas.scaled_results(
            [*formulas.sums(alike[:6], signed=True), *formulas.pairs(alike[:8], unit), *totals], near.multipliers
        ),
    )
    if unit == "money" and claim.value.has_decimals:
        prices = [of_fact(fact) for fact in evidence.amounts[-150:] if fact.value.has_decimals]
        yield False, ((abs(a.number - b.number), "{} − {}", (a, b)) for a in merged(alike[:6]) for b in prices)
        yield False, (c for total in totals for c in formulas.offset(total, alike[:8]))


def _field(operand: Operand) -> str:
    return operand.source.field if isinstance(operand.source, Fact) else ""


def _runs(beside: list[Operand], unit: str | None) -> Iterator[Candidate]:
    """Sums of amounts that stand one after another in the message, as a list above its total does."""
    alike = sorted(
        (o for o in beside if o.unit == unit and o.source), key=lambda o: o.source.value.start if o.source else 0
    )
    for start in range(len(alike)):
        for end in range(start + 3, len(alike) + 1):
            yield formulas.total(alike[start:end])


def _columns(claim: Claim, evidence: Evidence) -> list[list[Operand]]:
    """Numbers that belong together: one field of one list, of a filtered list, or of one tool's results."""
    unit = claim.value.unit
    said = set(words.tokens(f"{claim.spot.sentence} {claim.spot.above}"))
    columns: list[list[Fact]] = []
    for facts in reversed(evidence.columns.values()):
        if len(facts) < 2 or (unit and facts[0].value.unit and facts[0].value.unit != unit):
            continue
        groups: dict[object, list[Fact]] = defaultdict(list)
        for fact in facts:
            groups[fact.record.parent if fact.record.parent and not fact.record.prose else None].append(fact)
            for field, given in fact.record.fields.items():
                if given is True or (
                    isinstance(given, str) and len(given) < 30 and said.issuperset(words.tokens(given))
                ):
                    groups[fact.step, field, given].append(fact)
        groups["all"] = [fact for fact in facts if not fact.replaced_by]
        columns += {tuple(map(id, group)): group for group in reversed(groups.values()) if len(group) > 1}.values()
    return [[of_fact(fact) for fact in column] for column in columns[:_MAX_COLUMNS]]


def _aggregates(columns: list[list[Operand]], *, mean: bool) -> Iterator[Candidate]:
    for column in columns:
        total = formulas.total(column)
        yield total
        if mean:
            ordered = sorted(operand.number for operand in column)
            yield total[0] / len(column), f"the mean of {len(column)} values", column
            yield (ordered[len(column) // 2] + ordered[(len(column) - 1) // 2]) / 2, "the median", column
        counts = [_quantity_beside(operand) for operand in column]
        if column[0].unit == "money" and all(counts):
            lines = [(price, count) for price, count in zip(column, counts, strict=True) if count]
            used = [operand for line in lines for operand in line]
            yield sum(price.number * count.number for price, count in lines), "the sum of price × quantity", used


def _quantity_beside(price: Operand) -> Operand | None:
    facts = price.source.record.facts if isinstance(price.source, Fact) else []
    counts = (f for f in facts if f.about & {"quantity", "count", "unit", "stock", "share"} and f.value.unit is None)
    return next((of_fact(fact) for fact in counts if fact.value.kind == "number"), None)
