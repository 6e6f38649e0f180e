"""The families of simple arithmetic that answers use, each as every result that it gives for some operands."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from otel_promises._analysis import units
from otel_promises._analysis.operands import Operand
from otel_promises._analysis.records import Fact

# A result, how it is written with `{}` for each operand, and the operands.
Candidate = tuple[float, str, Sequence[Operand]]

_COUNTED = frozenset(("quantity", "count", "number", "stock", "available", "seat", "id", "zip", "year", "ending"))


def addable(operand: Operand, unit: str | None) -> bool:
    """Seats do not add to dollars. But a field such as `travel` is often money without saying so."""
    if operand.unit == unit or unit is None:
        return operand.unit != "percent" or unit == "percent"
    counted = operand.source is not None and not operand.source.about.isdisjoint(_COUNTED)
    return operand.unit is None and not counted


def converted(unit: str | None, operands: list[Operand]) -> Iterator[Candidate]:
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
                yield number // 1, f"{{}} in whole {unit}s", (operand,)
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


def pairs(operands: list[Operand], unit: str | None) -> Iterator[Candidate]:
    for a, b in combinations(operands, 2):
        if a.number < b.number:
            a, b = b, a
        x, y, both = a.number, b.number, (a, b)
        if not y:
            continue
        alike = a.unit == b.unit or not (a.unit and b.unit)
        if alike and addable(a, unit or b.unit) and addable(b, unit or a.unit):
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
        elif y != 1 and not (unit and a.unit == b.unit == unit):
            if not (a.unit == b.unit == "money"):
                yield x * y, "{} × {}", both
            if unit != "money" or b.unit != "money":
                yield x / y, "{} ÷ {}", both
            if unit != "money" or (b.unit == "money" and a.unit != "money"):
                yield y / x, "{1} ÷ {0}", both


def triples(operands: list[Operand], unit: str | None) -> Iterator[Candidate]:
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


def sums(operands: Sequence[Operand], *, signed: bool) -> Iterator[Candidate]:
    """Every sum of two or more. Signed ones set one group against another, as in new prices less old ones."""
    partial: list[Candidate] = [(0.0, "", ())]
    for operand in operands:
        grown = [(value + operand.number, f"{formula} + {{}}", (*used, operand)) for value, formula, used in partial]
        if signed:
            grown += [
                (t - operand.number, f"{f} − {{}}", (*used, operand)) for t, f, used in partial if 0 < len(used) < 6
            ]
        partial += grown
    return ((abs(value), formula[3:], used) for value, formula, used in partial if len(used) > 1)


def scaled(operands: list[Operand], multipliers: list[Operand]) -> Iterator[Candidate]:
    return scaled_results([(operand.number, "{}", (operand,)) for operand in operands], multipliers)


def scaled_results(results: list[Candidate], multipliers: list[Operand]) -> Iterator[Candidate]:
    for value, formula, used in results:
        inner = f"({formula})" if len(used) > 1 else formula
        if "{0}" not in formula:
            for by in multipliers:
                yield value * by.number, f"{inner} × {by.text}", (*used, by)


def offset(total: Candidate, operands: list[Operand]) -> Iterator[Candidate]:
    for operand in operands:
        yield abs(total[0] - operand.number), f"{total[1]} − {operand.text}", (*total[2], operand)
        yield total[0] + operand.number, f"{total[1]} + {operand.text}", (*total[2], operand)


def total(operands: Sequence[Operand]) -> Candidate:
    formula = " + ".join(["{}"] * len(operands)) if len(operands) <= 6 else f"the sum of {len(operands)} values"
    return sum(operand.number for operand in operands), formula, operands
