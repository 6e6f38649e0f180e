"""Arithmetic that the agent writes out, such as `4400 + 155 + 20 = 4655`. It can simply be done again."""

import re
from dataclasses import dataclass
from itertools import groupby

from otel_promises._analysis import cues
from otel_promises._analysis.case import Case
from otel_promises._analysis.claims import Claim, Fault

# Between two operands: a short remark or unit, then the sign.
_JOINT = re.compile(
    r"[*\s]*(?:[^\W\d_]+[ /]?){0,3}?(?:\([^()\d]{0,40}\))?\s*(?P<close>\)?)\s*(?P<sign>[-+−–×*/÷=≈@]|\bx\b|\\times)"
    r"[*\s]*(?P<open>\(?)\s*-?"
)
_SIGNS = {"−": "-", "–": "-", "×": "*", "x": "*", "\\times": "*", "@": "*", "÷": "/", "≈": "="}


@dataclass(frozen=True, slots=True)
class Equation:
    operands: tuple[Claim, ...]
    result: Claim
    # Each way to read the left side, with how far rounding in its operands could move it.
    outcomes: tuple[tuple[float, float], ...]
    written: str
    only_adds: bool


def find(claims: list[Claim]) -> list[Equation]:
    equations = []
    for layout, group in groupby(claims, key=lambda claim: claim.layout):
        if layout is None or not re.search("[=≈]", layout.text):
            continue
        numbers = [claim for claim in group if claim.value.kind == "number"]
        chain: list[Claim] = []
        signs: list[str] = []
        for claim, following in zip(numbers, [*numbers[1:], None], strict=False):
            chain.append(claim)
            joint = following and _JOINT.fullmatch(layout.text[claim.value.end : following.value.start][:80])
            sign = _SIGNS.get(joint["sign"], joint["sign"]) if joint else None
            if joint and sign and "\n" not in joint[0]:
                signs.append(f"{joint['close']}{sign}{joint['open']}")
                continue
            equations += _split(chain, signs, layout.text)
            chain, signs = [], []
    return equations


def _split(chain: list[Claim], signs: list[str], text: str) -> list[Equation]:
    """The first side that is a calculation, set against the side that is one number."""
    sides: list[tuple[list[Claim], list[str]]] = [([chain[0]], [])]
    for claim, sign in zip(chain[1:], signs, strict=True):
        if "=" in sign:
            sides.append(([claim], []))
        else:
            sides[-1][0].append(claim)
            sides[-1][1].append(sign)
    worked = next((side for side in sides if len(side[0]) > 1), None)
    result = next((side[0][0] for side in reversed(sides) if len(side[0]) == 1), None)
    if worked is None or result is None:
        return []
    operands, joints = worked
    # Algebra, powers and functions are beyond this reading, and show as symbols next to the numbers.
    edges = (
        text[max(chain[0].value.start - 3, 0) : chain[0].value.start]
        + text[chain[-1].value.end : chain[-1].value.end + 2]
    )
    if re.search(r"[\^²³√!+*/×{}_]", edges.replace("**", "")) or len(operands) > 40:
        return []
    outcomes = [outcome for percent in (0.01, 1.0) if (outcome := _evaluate(operands, joints, percent))]
    written = text[operands[0].value.start : operands[-1].value.end]
    return (
        [Equation(tuple(operands), result, tuple(outcomes), written, not {"*", "/"} & set("".join(joints)))]
        if outcomes
        else []
    )


def _evaluate(operands: list[Claim], joints: list[str], percent: float) -> tuple[float, float] | None:
    def outcome(nudged: Claim | None) -> float:
        numbers = [
            (c.value.number + (c.value.readings[0][1] if c is nudged else 0))
            * (percent if c.value.unit == "percent" else 1)
            for c in operands
        ]
        tokens: list[float | str] = [-numbers[0] if operands[0].value.negative else numbers[0]]
        for joint, number in zip(joints, numbers[1:], strict=True):
            tokens += [*joint, number]
        return _sum(["("] * max(tokens.count(")") - tokens.count("("), 0) + tokens)

    try:
        exact = outcome(None)
        rounded = [c for c in operands if c.value.has_decimals and c.value.unit != "money"]
        return abs(exact), sum(abs(outcome(claim) - exact) for claim in rounded)
    except (ZeroDivisionError, IndexError, OverflowError):
        return None


def _sum(tokens: list[float | str]) -> float:
    total = _product(tokens)
    while tokens and tokens[0] in ("+", "-"):
        total += _product(tokens) if tokens.pop(0) == "+" else -_product(tokens)
    return total


def _product(tokens: list[float | str]) -> float:
    def factor() -> float:
        token = tokens.pop(0)
        if not isinstance(token, str):
            return token
        inner = _sum(tokens)
        del tokens[:1]
        return inner

    total = factor()
    while tokens and tokens[0] in ("*", "/"):
        total *= factor() if tokens.pop(0) == "*" else 1 / factor()
    return total


def judge(equation: Equation, case: Case, *, finally_: bool = False) -> None:
    """Settle the result once its operands are settled; with `finally_`, whether they are or not."""
    result = equation.result
    if any(basis.claim in equation.operands for basis in result.bases):
        return
    if not finally_ and not all(operand.settled for operand in equation.operands):
        return
    number, precision = result.value.readings[0]
    slack = max(precision * 2, number * 0.02 if result.approximate or "≈" in result.spot.before else 0)
    in_cents = re.search(r"\d ?(?:¢|p\b|c\b|ct\b|cents?\b)", result.spot.sentence)
    scales = (1, 100) if result.value.unit == "percent" else (1, 0.01) if in_cents else (1,)
    right = any(abs(n * scale - number) <= slack + drift * scale for n, drift in equation.outcomes for scale in scales)
    mixed_units = len({c.value.unit for c in (*equation.operands, result)} - {None, "money", "percent"}) > 1
    if not right and (
        mixed_units or (cues.ADMITTED.search(result.spot.sentence) and cues.CORRECTED.search(result.spot.sentence))
    ):
        return
    # A result that the evidence holds by itself is sound, whatever is written before it.
    if not right and result.checked and result.value.digits >= 3:
        return
    result.bases, result.facts, result.fault = [], [], None
    for operand in equation.operands:
        result.rest_on_claim(operand, "derived")
    result.checked = any(operand.checked for operand in equation.operands) and not any(
        o.unsourced and o.value.digits > 1 for o in equation.operands
    )
    if not right and not result.tainted:
        correct = f"{equation.outcomes[0][0]:,.4f}".rstrip("0").rstrip(".")
        result.fault = Fault("miscalculated", f"{equation.written} is {correct}, not {result.value.text}.")
