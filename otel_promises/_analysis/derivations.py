"""Whether a number follows from others by simple arithmetic.

With enough operands anything follows, so each family of formulas carries its own estimate of matching by chance: how
densely its results lie around the claim, times the claim's precision. A match counts only where that is small.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

from otel_promises._analysis import cues, units, words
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


def search(claim: Claim, operands: Operands, evidence: Evidence, tolerance: float, *, narrow: bool = False) -> Search:
    """`narrow` is for a claim that looks like a plain copy of one field, which only a close operand should explain."""
    target, conclusive = claim.value.number, True
    for distance, candidates in _families(claim, operands, evidence, narrow):
        nearby = [candidate for candidate in candidates if target / 2 <= candidate[0] <= target * 2]
        chance = len({candidate[0] for candidate in nearby[1:]}) * 2 * tolerance / (1.5 * target) if target else 0
        if chance > HOPELESS:
            conclusive = conclusive and distance > 0
            continue
        hits = [candidate for candidate in nearby if abs(candidate[0] - target) <= tolerance * 1.0001]
        if hits:
            _, formula, used = min(hits, key=lambda hit: (abs(hit[0] - target) > 1e-6, sum(map(_is_withdrawn, hit[2]))))
            return Search(Derivation(formula.format(*(o.text for o in used)), used, chance))
    return Search(None, conclusive)


def _is_withdrawn(operand: Operand) -> bool:
    return isinstance(operand.source, Fact) and operand.source.replaced_by is not None


def _families(claim: Claim, near: Operands, evidence: Evidence, narrow: bool) -> Iterator[tuple[int, Iterable[Candidate]]]:
    unit, about = claim.value.unit, claim.about
    yield 0, _converted(unit, merged(near.owned, near.close, near.labelled))
    if narrow:
        yield 0, _scaled(near.owned[:6], near.multipliers)
        yield 0, _pairs(near.beside[:4], unit)
        return
    yield 0, _pairs(near.close[:5], unit)
    yield 0, _pairs(near.close, unit)
    columns = _columns(claim, evidence)
    yield 0, _aggregates(columns, mean=bool(about & {"mean", "median"}))
    same_unit = [o for o in near.close if o.unit == unit or not (o.unit and unit)]
    yield 0, _runs(near.beside, unit)
    yield 1, _sums(same_unit[:_MAX_SUBSET_COLUMN], signed=False)
    yield 1, _triples(near.close[:8], unit)
    yield 1, _scaled(merged(near.close, near.owned, near.earlier), near.multipliers)
    for circle in (near.owned, near.earlier[:12], near.labelled, near.earlier):
        yield 1, _pairs(merged(near.close[:6], circle), unit)
    if claim.value.digits < 3 and not (unit == "money" and cues.TOTAL.search(claim.spot.label)):
        return
    yield 2, (c for column in columns if len(column) <= _MAX_SUBSET_COLUMN for c in _sums(column, signed=False))
    yield 2, _sums(same_unit[:8], signed=True)
    alike = [o for o in merged(near.beside, near.owned, near.earlier) if o.unit == unit]
    yield 2, _sums(alike[:12], signed=False)
    yield 2, _sums(alike[:8], signed=True)
    yield 2, _scaled_results([*_sums(alike[:6], signed=True), *_pairs(alike[:8], unit), *_aggregates(columns, mean=False)], near.multipliers)
    if unit == "money" and claim.value.has_decimals:
        prices = [of_fact(fact) for fact in evidence.amounts[-150:] if fact.value.has_decimals]
        yield 2, ((abs(a.number - b.number), "{} − {}", (a, b)) for a in merged(alike[:6]) for b in prices)
        yield 2, (c for total in _aggregates(columns, mean=False) for c in _offset(total, alike[:8]))


def _converted(unit: str | None, operands: list[Operand]) -> Iterator[Candidate]:
    for operand in operands:
        if unit == "percent" and operand.unit in (None, "percent") and operand.number <= 100:
            yield 100 - operand.number * (100 if operand.number < 1 else 1), "100% − {}", (operand,)
        for number in units.conversions(operand.number, operand.unit, unit) if unit else ():
            yield number, f"{{}} in {unit}s", (operand,)
            # The two halves of "1 h 49 min".
            if unit in ("hour", "minute", "day") and number > 1:
                yield float(int(number)), f"{{}} in whole {unit}s", (operand,)
        if unit == operand.unit and unit in ("minute", "second") and operand.number > 60:
            yield operand.number % 60, f"what is left of {{}} in {unit}s", (operand,)
        if unit == "money" and operand.number >= 100 and isinstance(operand.source, Fact) and "cent" in operand.source.about:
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
        alike = a.unit == b.unit or not (a.unit and b.unit)
        if alike and (a.unit or b.unit or unit) == (unit or a.unit or b.unit):
            yield x + y, "{} + {}", both
            yield x - y, "{} − {}", both
        if not y:
            continue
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
            grown += [(t - operand.number, f"{f} − {{}}", (*used, operand)) for t, f, used in partial if 0 < len(used) < 6]
        partial += grown
    return ((abs(total), formula[3:], used) for total, formula, used in partial if len(used) > 1)


def _runs(beside: list[Operand], unit: str | None) -> Iterator[Candidate]:
    """Sums of amounts that stand one after another in the message, as a list above its total does."""
    alike = sorted((o for o in beside if o.unit == unit and o.source), key=lambda o: o.source.value.start if o.source else 0)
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
                if given is True or (isinstance(given, str) and len(given) < 30 and said.issuperset(words.tokens(given))):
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
