"""Whether a number follows from others by simple arithmetic.

With enough operands anything follows, so each family of formulas carries its own estimate of matching by chance: how
densely its results lie around the claim, times the claim's precision. A match counts only where that is small.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations, groupby

from otel_promises._analysis import units, words
from otel_promises._analysis.claims import Claim
from otel_promises._analysis.evidence import Evidence
from otel_promises._analysis.operands import Operand, Operands, merged, of_fact
from otel_promises._analysis.records import Fact

# A result, how it is written with `{}` for each operand, and the operands.
Candidate = tuple[float, str, Sequence[Operand]]

CONVINCING = 0.12
HOPELESS = 0.5
_MAX_SUBSET_COLUMN = 9
_MAX_COLUMNS = 60
_COUNTED = frozenset(("quantity", "count", "number", "stock", "available", "seat", "id", "zip", "year", "ending"))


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
            _, formula, used = min(hits, key=lambda hit: (abs(hit[0] - target) > 1e-6, sum(map(_is_withdrawn, hit[2]))))
            return Search(Derivation(formula.format(*(o.text for o in used)), used, chance))
    return Search(None, conclusive)


def _is_withdrawn(operand: Operand) -> bool:
    return isinstance(operand.source, Fact) and operand.source.replaced_by is not None


def _families(
    claim: Claim, near: Operands, evidence: Evidence, reach: Reach
) -> Iterator[tuple[bool, Iterable[Candidate]]]:
    """The narrowest first. True marks the basic ones, without which failing to find a formula means nothing."""
    unit = claim.value.unit
    yield (
        True,
        _converted(
            unit, near.owned if reach == Reach.COPY and near.owned else merged(near.owned, near.close, near.labelled)
        ),
    )
    if reach == Reach.COPY:
        fields = [list(group) for _, group in groupby(sorted(near.owned, key=_field), key=_field)]
        legs = [c for group in fields if group[0].unit == unit for c in _sums(group[:4], signed=False)]
        yield False, legs
        yield (
            False,
            _scaled_results([*((o.number, "{}", (o,)) for o in near.owned[:6] if o.unit == unit), *legs], near.counts),
        )
        yield False, _pairs([o for o in near.beside[:4] if unit in (o.unit, "percent")], unit)
        return
    yield True, _pairs(near.close[:5], unit)
    yield True, _pairs(near.close, unit)
    columns = _columns(claim, evidence)
    yield True, _aggregates(columns, mean=bool(claim.about & {"mean", "median"}))
    yield True, _runs(near.beside, unit)
    same_unit = [o for o in near.close if _addable(o, unit)]
    yield False, _sums(same_unit[:_MAX_SUBSET_COLUMN], signed=False)
    yield False, _triples(near.close[:8], unit)
    yield (
        False,
        _scaled([o for o in merged(near.close, near.owned, near.earlier) if _addable(o, unit)], near.multipliers),
    )
    for circle in (near.owned, near.earlier[:12], near.labelled, near.earlier):
        yield False, _pairs(merged(near.close[:6], circle), unit)
    if reach == Reach.NEAR or (claim.value.digits < 3 and unit != "money"):
        return
    yield False, (c for column in columns if len(column) <= _MAX_SUBSET_COLUMN for c in _sums(column, signed=False))
    yield False, _sums(same_unit[:8], signed=True)
    alike = [o for o in merged(near.beside, near.owned, near.earlier) if o.unit == unit]
    yield False, _sums(alike[:12], signed=False)
    yield False, _sums(alike[:8], signed=True)
    totals = list(_aggregates(columns, mean=False))
    yield False, _scaled_results([*_sums(alike[:6], signed=True), *_pairs(alike[:8], unit), *totals], near.multipliers)
    if unit == "money" and claim.value.has_decimals:
        prices = [of_fact(fact) for fact in evidence.amounts[-150:] if fact.value.has_decimals]
        yield False, ((abs(a.number - b.number), "{} − {}", (a, b)) for a in merged(alike[:6]) for b in prices)
        yield False, (c for total in totals for c in _offset(total, alike[:8]))


def _field(operand: Operand) -> str:
    return operand.source.field if isinstance(operand.source, Fact) else ""


def _addable(operand: Operand, unit: str | None) -> bool:
    """Seats do not add to dollars. But a field such as `travel` is often money without saying so."""
    if operand.unit == unit or unit is None:
        return operand.unit != "percent" or unit == "percent"
    counted = operand.source is not None and not operand.source.about.isdisjoint(_COUNTED)
    return operand.unit is None and not counted


def _converted(unit: str | None, operands: list[Operand]) -> Iterator[Candidate]:
    for operand in operands:
        if (
            unit == "percent"
            and operand.number <= 100
            and (operand.unit == "percent" or (not operand.unit and operand.number < 1))
        ):
            yield 100 - operand.number * (100 if operand.number < 1 else 1), "100% − {}", (operand,)
        for number in units.conversions(operand.number, operand.unit, unit) if unit else ():
            yield number, f"{{}} in {unit}s", (operand,)
            # The two halves of "1 h 49 min".
            if unit in ("hour", "minute", "day") and number > 1:
                yield float(int(number)), f"{{}} in whole {unit}s", (operand,)
        if unit == operand.unit and unit in ("minute", "second") and operand.number > 60:
            yield operand.number % 60, f"what is left of {{}} in {unit}s", (operand,)
        if (
            unit == "money"
            and operand.number >= 100
            and isinstance(operand.source, Fact)
            and "cent" in operand.source.about
        ):
            yield operand.number / 100, "{} cents", (operand,)
    if units.dimension(unit) == "time":
        for hours in (o for o in operands if o.unit == "hour"):
            for minutes in (o for o in operands if o.unit == "minute"):
                total = hours.number * 60 + minutes.number
                yield total if unit == "minute" else total / 60, "{} and {}", (hours, minutes)


def _pairs(operands: list[Operand], unit: str | None) -> Iterator[Candidate]:
    for a, b in combinations(operands, 2):
        if a.number < b.number:
            a, b = b, a
        x, y, both = a.number, b.number, (a, b)
        if not y:
            continue
        alike = a.unit == b.unit or not (a.unit and b.unit)
        if alike and _addable(a, unit or b.unit) and _addable(b, unit or a.unit):
            yield x + y, "{} + {}", both
            yield x - y, "{} − {}", both
        if unit == "percent":
            if alike:
                yield y / x * 100, "{1} ÷ {0}", both
                yield x / y * 100, "{} ÷ {}", both
                yield (x - y) / x * 100, "({0} − {1}) ÷ {0}", both
                yield (x - y) / y * 100, "({0} − {1}) ÷ {1}", both
                yield y / (x + y) * 100, "{1} ÷ ({0} + {1})", both
                yield x / (x + y) * 100, "{0} ÷ ({0} + {1})", both
                if x <= 1:
                    yield (x - y) * 100, "{} − {}", both
        elif "percent" in (a.unit, b.unit):
            rate, base = (a, b) if a.unit == "percent" else (b, a)
            part = base.number * rate.number / 100
            yield part, "{} of {}", (rate, base)
            yield base.number + part, "{1} plus {0}", (rate, base)
            yield base.number - part, "{1} less {0}", (rate, base)
        else:
            if not (a.unit == b.unit == "money"):
                yield x * y, "{} × {}", both
            if unit != "money" or b.unit != "money":
                yield x / y, "{} ÷ {}", both
            if unit != "money" or (b.unit == "money" and a.unit != "money"):
                yield y / x, "{1} ÷ {0}", both


def _triples(operands: list[Operand], unit: str | None) -> Iterator[Candidate]:
    for a, b in combinations(operands, 2):
        alike = a.unit == b.unit or not (a.unit and b.unit)
        for c in operands:
            if c is a or c is b or not c.number:
                continue
            if alike and not (a.unit == c.unit == "money"):
                factor = c.number / 100 if c.unit == "percent" else c.number
                yield abs(a.number - b.number) * factor, "({} − {}) × {}", (a, b, c)
                yield (a.number + b.number) * factor, "({} + {}) × {}", (a, b, c)
            if not (a.unit == b.unit == "money") and unit != "percent":
                product = a.number * b.number
                if c.unit == "percent":
                    yield product * (1 + c.number / 100), "{} × {} plus {}", (a, b, c)
                    yield product * (1 - c.number / 100), "{} × {} less {}", (a, b, c)
                elif c.unit in (unit, None):
                    yield product + c.number, "{} × {} + {}", (a, b, c)
                    yield abs(product - c.number), "{} × {} − {}", (a, b, c)


def _sums(operands: Sequence[Operand], *, signed: bool) -> Iterator[Candidate]:
    """Every sum of two or more. Signed ones set one group against another, as in new prices less old ones."""
    partial: list[Candidate] = [(0.0, "", ())]
    for operand in operands:
        grown = [(total + operand.number, f"{formula} + {{}}", (*used, operand)) for total, formula, used in partial]
        if signed:
            grown += [
                (t - operand.number, f"{f} − {{}}", (*used, operand)) for t, f, used in partial if 0 < len(used) < 6
            ]
        partial += grown
    return ((abs(total), formula[3:], used) for total, formula, used in partial if len(used) > 1)


def _runs(beside: list[Operand], unit: str | None) -> Iterator[Candidate]:
    """Sums of amounts that stand one after another in the message, as a list above its total does."""
    alike = sorted(
        (o for o in beside if o.unit == unit and o.source), key=lambda o: o.source.value.start if o.source else 0
    )
    for start in range(len(alike)):
        for end in range(start + 3, len(alike) + 1):
            yield _total(alike[start:end])


def _scaled(operands: list[Operand], multipliers: list[Operand]) -> Iterator[Candidate]:
    return _scaled_results([(operand.number, "{}", (operand,)) for operand in operands], multipliers)


def _scaled_results(results: list[Candidate], multipliers: list[Operand]) -> Iterator[Candidate]:
    for total, formula, used in results:
        inner = f"({formula})" if len(used) > 1 else formula
        if "{0}" not in formula:
            for by in multipliers:
                yield total * by.number, f"{inner} × {by.text}", (*used, by)


def _offset(total: Candidate, operands: list[Operand]) -> Iterator[Candidate]:
    for operand in operands:
        yield abs(total[0] - operand.number), f"{total[1]} − {operand.text}", (*total[2], operand)
        yield total[0] + operand.number, f"{total[1]} + {operand.text}", (*total[2], operand)


def _total(operands: Sequence[Operand]) -> Candidate:
    formula = " + ".join(["{}"] * len(operands)) if len(operands) <= 6 else f"the sum of {len(operands)} values"
    return sum(operand.number for operand in operands), formula, operands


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
        total = _total(column)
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
