"""An assessor's arithmetic, worked out again: `3 * 19.90 + 4.50 = 64.20`, or the same with dates and times."""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d):(\d\d)(?::\d\d)?Z?)?|(\d\d?):(\d\d)(?::\d\d)?")
_FIGURE = re.compile(r"\d+(?:[.,'’\u00a0\u202f]\d+)*")
_RESULT = re.compile(rf"{_MOMENT.pattern}|-?\d+(?:\.(?P<decimals>\d+))?(?P<percent> ?%)?")
_SPELLINGS = str.maketrans(
    {"×": "*", "x": "*", "÷": "/", "−": "-", "–": "-", "^": "**", "≈": "="} | dict.fromkeys("$€£¥₹")
)
_OPERATORS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {"min": min, "max": max, "abs": abs, "ceil": math.ceil, "floor": math.floor}
_MAX_COUNT = 31
_MAX_ROUNDED_COUNT = 100
_MINUTES_A_DAY = 1440
# Of time, bytes, temperature, length, weight and volume. Any power of ten times one of them counts too.
_UNIT_FACTORS = (1, 32, 52, 60, 168, 360, 365, 366, 1440, 86400, 8760, 1024, 1024**2, 1024**3, 1.8, 273.15)
_UNIT_RATIOS = (2.54, 0.3048, 1.609344, 0.45359237, 28.3495, 3.785412, 10.7639)
_MAX_CHARS = 1000


@dataclass(frozen=True, slots=True)
class Calculation:
    """An assessor's expression, with the result that we get for it."""

    result: float
    # Whether the result that the assessor wrote is the one that comes out.
    is_right: bool
    # The figures in it, without its dates and times.
    operands: tuple[float, ...]
    # The result as the assessor wrote it.
    stated: str
    is_moment: bool


def calculate(expression: str) -> Calculation | None:
    """None if the text is not a calculation with a result."""
    text = expression.replace("max", "MAX").translate(_SPELLINGS).lower().replace("t", "T")
    text = text if "(" in text and re.search("min|max", text) else re.sub(r"(?<=\d),(?=\d{3}(?!\d))", "", text)
    left, *rest = text.split("=")
    stated = _RESULT.search(re.sub(r"(?<=\d),(?=\d{3})", "", rest[-1])) if rest else None
    if stated is None or len(text) > _MAX_CHARS:
        return None
    moments: dict[str, float] = {}

    def name_moment(match: re.Match[str]) -> str:
        moments[name := f"m{len(moments)}"] = _read_moment(match)
        return name

    operands: list[float] = []
    try:
        source = re.sub(r"([\d.]+) ?%", r"(\1/100)", _MOMENT.sub(name_moment, left))
        tree = ast.parse(re.sub(r"(?<![\w.])0+(?=\d)", "", source).strip(), mode="eval")
        moment = _MOMENT.fullmatch(stated[0])
        # Beside a time of day, a figure may count minutes or hours.
        for minutes in (1, 60) if ":" in left else (1,):
            operands.clear()
            result = _evaluate(tree.body, {name: value / minutes for name, value in moments.items()}, operands)
            if is_right := _is_moment(result * minutes, moment) if moment else _is_figure(result, stated):
                break
    except (SyntaxError, ValueError, TypeError, KeyError, ArithmeticError, RecursionError):
        return None
    return Calculation(result, is_right, tuple(operands), stated[0], moment is not None)


def read_figures(text: str) -> set[float]:
    """Every figure of a text, read with a decimal point and with a decimal comma, and as a list."""
    found = set()
    for figure in set(_FIGURE.findall(text)):
        spellings = [re.sub(r"[^\d.]", "", figure), re.sub(r"[^\d,]", "", figure).replace(",", ".")]
        if not re.fullmatch(r"\d{1,3}(?:,\d{3})+(?:\.\d+)?", figure):
            spellings += figure.split(",")
        found |= {float(spelling) for spelling in spellings if re.fullmatch(r"\d{1,30}(?:\.\d+)?", spelling)}
    return found


def gives(calculation: Calculation, value: str) -> bool:
    """Whether the calculation's result is this value, to the value's own precision."""
    if calculation.is_moment:
        return calculation.stated in value
    written = _FIGURE.findall(value)
    if len(written) != 1:
        return False
    plain = re.sub(r"[,'’\u00a0\u202f](?=\d{3}(?!\d))", "", written[0]).replace(",", ".")
    if plain.count(".") > 1:
        return False
    tolerance = 0.501 * 10.0 ** -len(plain.partition(".")[2])
    scales = (1, 100) if "%" in value else (1,)
    return any(abs(abs(calculation.result) * scale - float(plain)) <= tolerance for scale in scales)


def confirms(calculation: Calculation, value: str) -> bool:
    """As `gives`, but a value may still be wrong in its sign, or in how a count was rounded."""
    has_lost_its_sign = calculation.result < 0 and not re.search("[-−–(]", value)
    is_a_rounded_count = calculation.result < _MAX_ROUNDED_COUNT and "." in calculation.stated.rstrip("0").rstrip(".")
    return (
        gives(calculation, value)
        and not has_lost_its_sign
        and not (is_a_rounded_count and not re.search("[.%]", value))
    )


def find_foreign_operand(calculation: Calculation, figures: Iterable[float]) -> float | None:
    """An operand that is no figure of the run (in any power of ten, or as a rate), no count and no unit factor."""
    known = {_read_digits(figure) for figure in (*figures, *_UNIT_FACTORS)}
    for operand in calculation.operands:
        is_count = (2 * operand).is_integer() and operand <= _MAX_COUNT
        is_rate = 0 < operand < 2 and _read_digits(abs(1 - operand)) in known
        is_ratio = any(math.isclose(operand, each, rel_tol=0.003) for r in _UNIT_RATIOS for each in (r, 1 / r))
        if not (is_count or is_rate or is_ratio or _read_digits(operand) in known):
            return operand
    return None


def _read_digits(figure: float) -> str:
    return f"{figure:.11e}".partition("e")[0]


def _evaluate(node: ast.expr, moments: dict[str, float], operands: list[float]) -> float:
    match node:
        case ast.Constant(value=int() | float() as figure):
            operands.append(float(figure))
            return float(figure)
        case ast.Name(id=name):
            return moments[name]
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return _evaluate(operand, moments, operands) * (-1 if isinstance(sign, ast.USub) else 1)
        case ast.BinOp(left=left, op=op, right=right):
            return _OPERATORS[type(op)](_evaluate(left, moments, operands), _evaluate(right, moments, operands))
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
            return float(_FUNCTIONS[name](*(_evaluate(argument, moments, operands) for argument in arguments)))
    raise ValueError(node)


def _read_moment(match: re.Match[str]) -> float:
    """A date in days. A time, with or without a date, in minutes."""
    day = date.fromisoformat(match[1]).toordinal() if match[1] else 0
    if match[1] and not match[2]:
        return day
    return day * _MINUTES_A_DAY + int(match[2] or match[4]) * 60 + int(match[3] or match[5])


def _is_moment(result: float, stated: re.Match[str]) -> bool:
    return abs((result if stated[1] else result % _MINUTES_A_DAY) - _read_moment(stated)) < 0.5


def _is_figure(result: float, stated: re.Match[str]) -> bool:
    tolerance = 0.501 * 10.0 ** -len(stated["decimals"] or "")
    scales = (1, 100) if stated["percent"] else (1,)
    return any(abs(result * scale - float(stated[0].rstrip("% "))) <= tolerance for scale in scales)
