"""A last search for arithmetic, before a number is called wrong or left with no source.

The first search goes only as far as a claim's words call for. Answers often work a figure out without saying so, and
an accusation needs more care than that: here every formula is tried whose chance of fitting by luck is small enough.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations

from otel_promises._analysis import formulas, spans_of_time
from otel_promises._analysis.claims import Claim
from otel_promises._analysis.derivations import CONVINCING, Derivation
from otel_promises._analysis.evidence import Evidence
from otel_promises._analysis.formulas import Candidate
from otel_promises._analysis.operands import Operand, Operands, merged, of_fact
from otel_promises._analysis.records import Fact

_CERTAIN = 0.01
# Marks where the near formulas end.
_FURTHER: list[Candidate] = []
_RECENT_AMOUNTS = 40
_MAX_GROUPED = 200
_PREFIXES = (1e3, 1e6, 1e9, 2**10, 2**20, 2**30)
# How many of one period go into another, where a sentence speaks of that period.
_PERIODS = (
    (re.compile(r"year|annu|/yr|jahr|jähr|\ban\b|año|anual", re.I), (12, 52, 365, 4, 26, 8760)),
    (re.compile(r"month|/mo\b|monat|mois|mensu|\bmes", re.I), (12, 30, 31, 3, 730, 720, 52 / 12)),
    (re.compile(r"quarter|quartal|trimestr", re.I), (3, 4)),
    (re.compile(r"week|woche|wöch|semain|seman", re.I), (7, 52, 5, 168)),
    (re.compile(r"\bday|daily|night|\btag|jour|\bdía", re.I), (30, 31, 28, 7, 24, 365, 86400)),
    (re.compile(r"hour|/h\b|stund|heure|hora", re.I), (60, 24, 3600)),
    (re.compile(r"minute|second", re.I), (60,)),
)


@dataclass(frozen=True, slots=True)
class Outcome:
    found: Derivation | None = None
    # Where a formula fits but may well do so by luck, how likely that was. None where nothing fits.
    luck: float | None = None


def search(claim: Claim, near: Operands, evidence: Evidence, tolerance: float, *, is_copy: bool) -> Outcome:
    """For a claim that reads as a copy of one field, far operands count only where luck is all but ruled out."""
    target = claim.value.number
    tried: set[float] = set()
    luck = None
    budget = CONVINCING
    for candidates in _families(claim, near, evidence):
        if candidates is _FURTHER:
            budget = _CERTAIN if is_copy else budget
        nearby = [candidate for candidate in candidates if target / 2 <= candidate[0] <= target * 2]
        results = tried | {round(candidate[0], 6) for candidate in nearby}
        hits = [candidate for candidate in nearby if abs(candidate[0] - target) <= tolerance * 1.0001]
        exact = [hit for hit in hits if abs(hit[0] - target) < 1e-6]
        step = max(2 * claim.value.readings[0][1], _roundness(target))
        # A result that needs no rounding is rarer than one that rounds to the claim, and only its like are rivals.
        rivals = sum(_is_multiple(r, step) for r in results) * step if exact else len(results) * 2 * tolerance
        chance = max(rivals - (0 if budget == _CERTAIN else step), 0) / (1.5 * target)
        if len(results) * 2 * tolerance <= CONVINCING * 1.5 * target:
            tried = results
        if hits and chance > budget:
            luck = luck if budget == _CERTAIN else min(luck or chance, chance)
        elif hits:
            _, formula, used = min(exact or hits, key=lambda hit: sum(operand.is_withdrawn for operand in hit[2]))
            return Outcome(Derivation(formula.format(*(operand.text for operand in used)), used, chance))
    return Outcome(None, luck)


def _is_multiple(number: float, step: float) -> bool:
    times = number / step if step else math.inf
    return not math.isfinite(times) or abs(times - round(times)) < 1e-6


def _roundness(number: float) -> float:
    """1,000 for 54,000. Round numbers come out of round operands far more often than their size suggests."""
    digits = f"{number:.0f}"
    return float(10 ** (len(digits) - len(digits.rstrip("0")))) if number.is_integer() and digits.endswith("00") else 0


def _families(claim: Claim, near: Operands, evidence: Evidence) -> Iterator[Iterable[Candidate]]:
    """First the formulas whose operands plainly belong with the claim, then those over whatever is about."""
    unit, text = claim.value.unit, f"{claim.spot.sentence} {claim.spot.label}"
    in_line = near.in_line[:6]
    recent = merged([of_fact(fact) for fact in reversed(evidence.amounts[-_RECENT_AMOUNTS:]) if fact.value.number])
    sizes = dict.fromkeys(size for cue, sizes in _PERIODS if cue.search(text) for size in sizes)
    periods = [Operand(float(size)) for size in sizes]
    totals = [total for total in _group_totals(evidence) if unit is None or total[2][0].unit in (unit, None)]
    yield spans_of_time.between(claim, near.moments)
    yield formulas.pairs(in_line, unit)
    yield formulas.converted(unit, merged(in_line, near.owned, near.beside[:6]))
    yield _rescaled(merged(near.owned, near.asked, near.prompted, recent), unit)
    yield formulas.sums(near.line_ends[:8], signed=False)
    yield totals
    yield _per_period([o for o in merged(in_line, near.owned) if formulas.addable(o, unit)], periods)
    yield formulas.triples(in_line[:5], unit)
    yield _FURTHER
    wide = merged(
        in_line, near.beside[:6], near.asked, near.owned, near.prompted, near.beside, near.earlier[:16], recent
    )
    in_cents = (o for o in recent if o.source and o.source.about & {"amount", "cent"} and o.number.is_integer())
    wide += [Operand(o.number / 100, "money", None, (o,)) for o in in_cents if unit == "money" and o.number >= 100][:6]
    alike = [operand for operand in wide if formulas.addable(operand, unit)]
    yield formulas.converted(unit, wide)
    # A unit that we do not know is most likely a thousand or a million of one that we do.
    yield ((o.number / size, "{} in larger units", (o,)) for o in merged(near.beside, recent) for size in _PREFIXES)
    yield (
        c
        for one in in_line[:2]
        for other in merged(near.asked[:3], near.owned[:4])
        for c in formulas.pairs([one, other], unit)
    )
    yield formulas.pairs(merged(near.owned[:3], near.labelled[:6]), unit)
    yield _per_period(alike, periods)
    yield (c for one in in_line[:3] for other in wide for c in formulas.pairs([one, other], unit) if one is not other)
    yield formulas.pairs(wide[:16], unit)
    yield formulas.scaled(alike, [*near.multipliers, *_day_counts(near.moments)])
    yield _weighted_totals(evidence)
    yield formulas.pairs(wide[:48], unit)
    summed = [Operand(total, used[0].unit, None, tuple(used)) for total, _, used in totals[:12]]
    yield (c for total in summed for o in wide[:12] for c in formulas.pairs([total, o], unit))
    yield (c for total in summed for c in formulas.converted(unit, [total]))
    yield (c for one, other in combinations(merged(wide[:8], recent[:12]), 2) for c in _converted_gap(one, other, unit))
    yield formulas.sums([operand for operand in alike if unit == "money" or operand.unit == unit][:7], signed=True)
    if unit != "percent":
        yield formulas.triples(merged(wide[:10], near.multipliers[:2], periods[:2]), unit)


def _weighted_totals(evidence: Evidence) -> Iterator[Candidate]:
    """One column times another, added up, where the second may be a percentage."""
    for collection in evidence.collections[-6:]:
        rows = [[f for f in member.facts if f.value.kind == "number"] for member in collection.members[:_MAX_GROUPED]]
        if len(rows) > 1 and len({len(row) for row in rows}) == 1:
            for one, other in combinations(range(min(len(rows[0]), 5)), 2):
                used = [of_fact(row[column]) for row in rows for column in (one, other)]
                total = sum(row[one].value.number * row[other].value.number for row in rows)
                weights = [sum(row[column].value.number for row in rows) for column in (one, other)]
                yield from ((total / by, "a weighted total", used) for by in (1, 100, *weights) if by)


def _rescaled(operands: list[Operand], unit: str | None) -> Iterator[Candidate]:
    """Money kept in cents, and a percentage turned into a factor."""
    for operand in operands:
        if unit == "money" and operand.unit in ("money", None) and operand.number.is_integer():
            yield operand.number / 100, "{} cents", (operand,)
        if unit is None and operand.unit in ("percent", None) and operand.number < 100:
            rate = operand.number / 100
            for factor in (rate, 1 + rate, 1 - rate, rate / 12, 1 + rate / 12):
                yield factor, "{} as a factor", (operand,)


def _day_counts(moments: list[Operand]) -> list[Operand]:
    dates = [o.source.value for o in moments if o.source and o.source.value.kind == "date"][:4]
    apart = {s for one, other in combinations(dates, 2) for s in spans_of_time.seconds_apart(one, other)}
    return [Operand(seconds / spans_of_time.DAY_SECONDS) for seconds in sorted(apart) if seconds][:4]


def _converted_gap(one: Operand, other: Operand, unit: str | None) -> Iterator[Candidate]:
    for number in (abs(one.number - other.number), one.number + other.number) if one.unit == other.unit else ():
        yield from formulas.converted(unit, [Operand(number, one.unit, None, (one, other))])


def _per_period(operands: list[Operand], periods: list[Operand]) -> Iterator[Candidate]:
    for operand in operands:
        for period in periods:
            yield operand.number * period.number, "{} × {}", (operand, period)
            yield operand.number / period.number, "{} ÷ {}", (operand, period)


def _group_totals(evidence: Evidence) -> Iterator[Candidate]:
    """Sums, means and shares of a column, of each part of it that one field's value picks out, or of one object."""
    groups: dict[object, list[Fact]] = defaultdict(list)
    for key, column in list(evidence.columns.items())[-30:]:
        for fact in (fact for fact in column[-_MAX_GROUPED:] if fact.value.number):
            groups[key, fact.value.unit].append(fact)
            groups[key, fact.step].append(fact)
            if not fact.record.prose:
                groups[fact.record, fact.field.rpartition(".")[0], fact.value.unit].append(fact)
            for field, given in fact.record.fields.items():
                if isinstance(given, bool) or (isinstance(given, str) and len(given) < 30):
                    groups[key, fact.step, field, given].append(fact)
    for facts in {tuple(map(id, facts)): facts for facts in reversed(groups.values()) if len(facts) > 1}.values():
        total = formulas.total([of_fact(fact) for fact in facts])
        yield total
        yield total[0] / len(facts), f"the mean of {len(facts)} values", total[2]
