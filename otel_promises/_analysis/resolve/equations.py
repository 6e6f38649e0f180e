"""Recomputes arithmetic that is written out, as in "$118.40 + $62.15 = $180.55"."""

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import groupby

from otel_promises._analysis.graph import PENDING, Claim, Refuted, Resolution, Supported, make_edge_to
from otel_promises._analysis.resolve.compare import compute_tolerance
from otel_promises._text.values import format_number

_OPERATORS = str.maketrans("×x·÷−–", "***/--")
_NOUN = r"(?:/[a-z]+|(?: [A-Za-z]+){0,2}(?: \([^()\d]*\))?)"
_BETWEEN_OPERANDS = re.compile(rf"{_NOUN}(\)*)\s*?( x | [-–] |[+*×·÷/−])\s*(\(*)")
_BEFORE_RESULT = re.compile(rf"{_NOUN}(\)*)\s*[=≈]\s*[-−]?")
_OPERATIONS: dict[type, Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_MAX_OPERANDS = 40


@dataclass(frozen=True)
class Equation:
    """Arithmetic that the agent wrote out, with the claims for its operands and its result."""

    operands: list[Claim]
    expression: str
    result: Claim

    def check(self) -> Resolution | None:
        """Return None while an operand is unresolved, and where one can be read in two ways."""
        if any(operand.resolution is PENDING for operand in self.operands):
            return None
        right, stated = abs(evaluate(self.expression) or 0), self.result.value
        # The operands may themselves be rounded.
        is_exact = set(self.expression).isdisjoint("*/")
        slack = 2 * compute_tolerance(self.result) * is_exact or max(2 * compute_tolerance(self.result), right / 1000)
        edges = tuple(make_edge_to(operand, "derived") for operand in self.operands)
        scales = (1, 100) if stated.unit == "percent" else (1,)
        if any(abs(right * scale - stated.number) < slack * 0.999 for scale in scales):
            return Supported("equation", f"{self.expression} is {stated.text}.", edges, self.expression)
        # "3.160 kWh × 33,5 ct" is right in a reading that its digits do not settle.
        values = [operand.value for operand in self.operands]
        if any((len(value.readings) > 1 and value.has_decimals) or value.unit == "cent" for value in values):
            return None
        explanation = f"{self.expression} is {format_number(right * scales[-1])}, and the agent says {stated.text}."
        return Refuted("wrong_equation", explanation, edges=edges)


def evaluate(expression: str) -> float | None:
    """Compute an expression of numbers and `+ - * /`. Return None for anything else."""

    def compute(node: ast.expr) -> float:
        if isinstance(node, ast.BinOp):
            return _OPERATIONS[type(node.op)](compute(node.left), compute(node.right))
        return float(ast.literal_eval(node))

    try:
        return compute(ast.parse(expression, mode="eval").body)
    except (SyntaxError, KeyError, ValueError, TypeError, ArithmeticError, RecursionError):
        return None


def find_equations(claims: list[Claim]) -> dict[Claim, Equation]:
    """Return each equation by the claim that is its result."""
    found = {}
    stated = (c for c in claims if c.context.source and ("=" in c.context.sentence or "≈" in c.context.sentence))
    for _, group in groupby(stated, lambda claim: id(claim.context.source)):
        values = [claim for claim in group if claim.value.kind == "number"]
        for index in range(2, len(values)):
            if equation := _read_backwards(values, index):
                found[equation.result] = equation
    return found


def _read_backwards(values: list[Claim], index: int) -> Equation | None:
    sentence = values[index].context.source
    assert sentence

    def gap(after: int) -> str:
        start = values[after].value.end - sentence.start if after >= 0 else 0
        end = values[after + 1].value.start - sentence.start if after + 1 < len(values) else None
        return sentence.text[start:end].replace("**", "").replace("\\", "")

    if not (closing := _BEFORE_RESULT.fullmatch(gap(index - 1))) or _BETWEEN_OPERANDS.fullmatch(gap(index)):
        return None
    first, expression = index - 1, _format_operand(values[index - 1]) + closing[1]
    while first and index - first < _MAX_OPERANDS and (between := _BETWEEN_OPERANDS.fullmatch(gap(first - 1))):
        first -= 1
        sign = between[2].strip().translate(_OPERATORS)
        expression = f"{_format_operand(values[first])}{between[1]} {sign} {between[3]}{expression}"
    expression = "(" * (expression.count(")") - expression.count("(")) + expression
    operands = values[first:index]
    # "$100 + 8%" and "3 h + 20 min" do not mean what their digits do, and a longer sum may begin further back.
    is_mixed = (
        " * " not in expression and " / " not in expression and len({c.value.unit for c in operands} - {None}) > 1
    )
    is_cut = first > 0 and re.search(r"[+*×÷/−]", gap(first - 1))
    if len(operands) < 2 or is_mixed or is_cut or evaluate(expression) is None:
        return None
    return Equation(operands, expression, values[index])


def _format_operand(claim: Claim) -> str:
    value = claim.value
    return f"{'-' * value.negative}{value.number / (100 if value.unit == 'percent' else 1):.12g}"
