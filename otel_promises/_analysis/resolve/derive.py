"""Finds a formula that gives a number from its operands, and weighs the chance that it fits by luck.

A formula's cost is roughly how many formulas are as plausible: it grows with each operand's distance from the claim,
and with each operation that the words do not call for. Cost times the claim's relative precision is the chance of luck.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations_with_replacement, pairwise
from operator import itemgetter
from typing import NamedTuple

from otel_promises._analysis.evidence import revisions
from otel_promises._analysis.evidence.entities import Fact
from otel_promises._analysis.graph import Claim, Edge, Refuted, Resolution, Supported, Unverified, make_edge_to
from otel_promises._analysis.resolve.bind import Binder
from otel_promises._analysis.resolve.compare import compute_tolerance, refute_as_stale
from otel_promises._analysis.resolve.message import Message
from otel_promises._analysis.resolve.operands import Operand, find_operands, normalize
from otel_promises._text import cues, units
from otel_promises._text.values import compute_precision, format_number, is_same

# Up to this chance of luck, a formula supports the claim. Up to the second it is plausible, and the claim is no lead.
# Up to the third it still keeps us from accusing. The chance is an expected count of fits, and so may pass 1.
_SUPPORTS, _PLAUSIBLE, _EXCUSES = 0.07, 1.25, 4.0
PLAUSIBLE = "plausible_formula"
# Each operation after the first multiplies the number of formulas.
_NESTED = 3
_UNCALLED_FOR = 2.5
_MAX_PAIRS_COMBINED = 80
_MEASURES = ("mass", "length", "volume")
_NUMBER = itemgetter(0)
_AFTER_A_SPAN = re.compile(r"(?i)\b(?:from|between)\b\D*\d.*(?:to|and|until)\b.*\d\D*(?:\(|is|or|for|:)\W*$")


class Formula(NamedTuple):
    """One operation on two terms. `cost` grows with the number of formulas that are as simple as this one."""

    number: float
    cost: float
    dimension: str | None
    grain: float
    sign: str
    left: "Formula | Operand"
    right: "Formula | Operand"


Term = Formula | Operand


def derive_number(claim: Claim, message: Message) -> Resolution | None:
    """Return `Unverified` for a formula that may fit by luck, and `Refuted` where the plain one gives otherwise."""
    value = claim.value
    if not value.number or value.is_year or (claim.place == "working" and claim.call and value.digits < 2):
        return None
    if wrong_base := _check_base_of_change(claim, message):
        return wrong_base
    search = _Search(claim, find_operands(claim, message))
    chance, found = search.find(search.target)
    chance *= _weigh_rival(claim, found, search, message) if found else 1
    if found and chance <= _PLAUSIBLE and (stale := _find_stale_operand(claim, found, message)):
        return stale if chance <= _PLAUSIBLE / 3 else None
    if found and chance <= _SUPPORTS:
        formula = _format_formula(found)
        return Supported("derived", f"{value.text} is {formula}.", _make_edges(found, message), formula)
    if chance > 0.4 and (slip := search.find_slip()):
        right = format_number(slip.number * (100 if value.unit in ("percent", "cent") else 1))
        explanation = f"{_format_formula(slip)} is {right}, and the agent says {value.text}."
        edges = _make_edges(slip, message)
        read = next((edge for edge in edges if edge.fact), None)
        return Refuted("wrong_result", explanation, read.step if read else None, read.excerpt if read else None, edges)
    if found and chance <= _PLAUSIBLE:
        explanation = f"{value.text} equals {_format_formula(found)}, though that may be luck."
        return Unverified(PLAUSIBLE, explanation, None, edges=_make_edges(found, message))
    # Among many numbers, some long formula always fits.
    operands = _list_operands(found) if found else []
    is_short = len(operands) < 3 and not any(operand.is_aggregate for operand in operands)
    if found and chance <= _EXCUSES and (is_short or (_has_visible_operands(found) and search.is_called_for(found))):
        return Unverified("no_source", f"No source or likely formula was found for {value.text}.")
    return None


def _find_stale_operand(claim: Claim, term: Term, message: Message) -> Refuted | None:
    """A formula may use a value that was replaced only together with the new one, as a change does."""
    used = [source for operand in _list_operands(term) if not operand.is_aggregate for source in operand.sources]
    for old in (source for source in used if isinstance(source, Fact)):
        newer = revisions.find_newer(old, message.evidence)
        if newer and not any(is_same(source.value, newer.value) for source in used):
            return refute_as_stale(claim, old, newer, message)
    return None


def _weigh_rival(claim: Claim, term: Term, search: "_Search", message: Message) -> float:
    """A formula counts for less where the words point at a fact of about that size, which the message leaves out."""
    binder, value = Binder(claim, message), claim.value
    stated = {other.value.number for other in message.claims if other.value.readings}
    # Any changed value is its right one plus or minus something.
    is_a_shift = isinstance(term, Formula) and term.sign in "+−" and not search.is_called_for(term)
    used = [] if is_a_shift else _list_operands(term)
    others = (o.sources[0] for o in search.operands if len(o.sources) == 1 and o not in used and claim.context.source)
    facts = (f for f in others if isinstance(f, Fact) and f.value.number not in stated and binder.is_comparable(f))
    rank = max((binder.rank(fact) for fact in facts if 0.1 < fact.value.number / value.number < 10), default=0)
    return 12 if rank >= 3.5 else 3 if rank >= 2 else 1


def _check_base_of_change(claim: Claim, message: Message) -> Refuted | None:
    """A change "from A to B" is a share of A. Refute a percentage that takes it as a share of B."""
    if claim.value.unit != "percent" or not cues.DIFFERENCE.search(claim.context.sentence):
        return None
    numbers = [c for c in message.claims[:200] if c.value.kind == "number" and c.value.unit != "percent"]
    for old, new in pairwise(numbers):
        leads = (old.context.before.rstrip(" *")[-4:].lower(), new.context.before.rstrip(" *")[-3:])
        a, b = old.value.number, new.value.number
        if leads == ("from", " to") and old.context.source is new.context.source and a and b:
            right, wrong = 100 * abs(b - a) / a, 100 * abs(b - a) / b
            if abs(wrong - claim.value.number) <= compute_tolerance(claim) < abs(right - claim.value.number) / 2:
                explanation = f"From {old.value.text} to {new.value.text} is {right:.1f}%, not {claim.value.text}."
                return Refuted(
                    "wrong_result", explanation, edges=(make_edge_to(old, "derived"), make_edge_to(new, "derived"))
                )
    return None


class _Search:
    """Searches the formulas of up to four operands for one that gives the claimed number."""

    def __init__(self, claim: Claim, operands: list[Operand]) -> None:
        value, context = claim.value, claim.context
        self.target, self._dimension = normalize(value)
        if not value.unit and context.after.lstrip(" *").startswith(("point", "pp")):
            self.target, self._dimension = self.target / 100, "percent"
        self._digits, self._source = value.digits, context.source
        lead = context.sentence[: context.sentence.find(context.clause) + len(context.before)]
        self._follows_moments = _AFTER_A_SPAN.search(lead[-120:]) is not None
        self._counts_nights = "night" in value.text
        self._slack = compute_tolerance(claim) * self.target / value.number
        # An argument is exact, but for the cents.
        self._slack = (
            min(self._slack, 0.00501)
            if claim.call and not context.source and self._dimension not in _MEASURES
            else self._slack * 1.0001
        )
        self.operands = operands
        self._is_operand = context.is_operand
        self._is_a_digit = value.number < 10 and not value.has_decimals
        words = " ".join((context.clause, context.argument.replace("_", " "), *context.label))
        self._says_total = cues.TOTAL.search(words) is not None
        is_ratio = self._dimension == "percent" or cues.RATIO.search(words)
        is_product = self._says_total or self._dimension == "money" or cues.RATIO.search(context.sentence)
        called_for = {"+": self._says_total, "−": cues.DIFFERENCE.search(words), "×": is_product, "/": is_ratio}
        self._costs: dict[str, float] = {
            sign: 1 if is_called_for else _UNCALLED_FOR for sign, is_called_for in called_for.items()
        }
        if context.source is None:  # an argument has no words to call for one operation over another
            self._costs = dict.fromkeys(self._costs, 1.5) | {"/": _UNCALLED_FOR}
        # A short number that is only the rounding of a result says so.
        self._may_be_rounded = (
            value.digits > 2 or value.has_decimals or self._dimension == "percent" or compute_tolerance(claim) > 0.5
        )
        self._may_be_rounded |= cues.APPROXIMATE.search(context.before[-24:]) is not None
        self._most = max(self.target / (2 * self._slack), 25) if self._slack else 0

    def find(self, target: float, *, longest: int = 4) -> tuple[float, Term | None]:
        """Return the formula that is least likely to fit by luck, and that chance."""
        best: tuple[float, Term | None] = (float("inf"), None)
        for depth in (self._find_single, self._find_with_three, self._find_with_four)[: longest - 1]:
            for term in depth(target):
                if abs(term.number - target) <= self._slack and self._fits(term) and not _reuses_an_operand(term):
                    best = min(best, (self._weigh(term, target), term), key=_NUMBER)
            if best[0] <= _SUPPORTS * (1 if self._digits > 3 else 5):
                break
        return best

    def is_called_for(self, term: Term) -> bool:
        return isinstance(term, Operand) or self._costs.get(term.sign, 1) < _UNCALLED_FOR

    def _weigh(self, term: Term, target: float) -> float:
        """Estimate the chance that a changed number would fit a formula as plain as this one."""
        is_exact = abs(term.number - target) < 1e-9 * target
        if not is_exact and not self._may_be_rounded:
            return float("inf")
        width = max(2 * self._slack, min(term.grain, compute_precision(target)) if is_exact else 0)
        chance = term.cost * min(width / target, 1 / 25)
        if isinstance(term, Operand):
            return chance * 0.15
        # The factors come from changing right answers at random, and counting the formulas that still fit.
        operands = [operand for operand in _list_operands(term) if operand.sources]
        extra = max(len(operands) - 2, 0)
        chance *= (0.4 * 5**extra if is_exact else 0.7 * 8**extra) * 4 ** sum(o.is_aggregate for o in operands)
        chance *= 8 if _adds_unlike_things(term) else 1
        if self._source and not _has_visible_operands(term):
            # Some sum or difference gives nearly any single digit.
            chance *= 1.5 if _has_visible_operands(term, or_one_record=True) else 6 if self._is_a_digit else 2
        return float(chance * (1 if self.is_called_for(term) else _UNCALLED_FOR))

    def find_slip(self) -> Term | None:
        """Find the plain formula whose result the claim just misses: by one digit or, for a total, by a third."""
        if self._dimension == "time":
            return self._find_stated_span() if self._follows_moments or self._counts_nights else None
        if self._digits < 2:
            return None
        variants = list(_change_one_digit(self.target)) if self._digits > 2 else []
        variants += (self.target * 10, self.target / 10)
        found = [self.find(variant, longest=3 if self._digits > 3 else 2) for variant in variants]
        # Some product of two scattered numbers is ten times nearly any figure.
        found[-2:] = [fit for fit in found[-2:] if fit[1] and _has_visible_operands(fit[1])]
        chance, term = min(found, key=_NUMBER, default=(0, None))
        if (
            term
            and chance * len(variants)
            <= _SUPPORTS * (1 if self._digits > 2 or (_has_visible_operands(term) and term.cost < 5) else 0.2)
            and _is_plain(term)
        ):
            return term
        plain = (
            t for t in self._terms if t.cost <= 3.5 and self._fits(t) and _is_a_total(t) and _has_visible_operands(t)
        )
        near = [t for t in plain if 0.02 < abs(t.number / self.target - 1) < 1 / 3 and not _reuses_an_operand(t)]
        near = [term for term in near if _is_plain(term) and not _sums_one_record(term)]
        return min(near, key=lambda term: term.cost) if near and self._says_total else None

    def _find_stated_span(self) -> Operand | None:
        """Find the time between the two moments that the claim's own sentence gives."""
        spans = [o for o in self.operands if o.is_aggregate and " to " in o.text and 1 / 3 < o.number / self.target < 3]
        spans = [o for o in spans if all(isinstance(s, Claim) for s in o.sources)]
        if not self._counts_nights:
            spans = [
                o for o in spans if all(isinstance(s, Claim) and s.context.source is self._source for s in o.sources)
            ]
        return spans[0] if len({span.text for span in spans}) == 1 else None

    def _fits(self, term: Term) -> bool:
        if self._dimension == "percent":
            return term.dimension == "percent"
        # A calculator takes a rate as a fraction.
        return (term.dimension != "percent" or self._is_operand) and (
            not self._dimension or term.dimension in (self._dimension, None)
        )

    @cached_property
    def _terms(self) -> list[Term]:
        """The operands and every formula of two, by their result."""
        found: list[Term] = [*self.operands]
        for one, other in combinations_with_replacement(self.operands, 2):
            if one is other and one.dimension == "percent":
                whole = Operand(1, "percent", "100%", (), 1)
                found += filter(None, (self._combine("+", whole, one), self._combine("−", whole, one)))
            elif one is not other and one.cost * other.cost <= self._most:
                high, low = (one, other) if one.number > other.number else (other, one)
                tried = [("+", one, other), ("−", high, low), ("×", one, other), ("/", one, other), ("/", other, one)]
                tried += [("Δ", one, other), ("Δ", other, one)] if self._dimension == "percent" else []
                found += filter(None, (self._combine(*operation) for operation in tried))
        return sorted(found, key=_NUMBER)

    def _combine(self, sign: str, left: Term, right: Term) -> Formula | None:
        a, b, one, other = left.number, right.number, left.dimension, right.dimension
        nested = _is_nested(left) + _is_nested(right)
        cost = left.cost * right.cost * self._costs.get(sign, 1) * _NESTED**nested
        if sign in "+−":
            if one != other and ((one and other) or "percent" in (one, other)):
                return None
            is_idle = min(a, b) < self._slack or any(isinstance(s, Operand) and not s.sources for s in (left, right))
            if is_idle and "percent" not in (one, other):
                return None
            number, dimension, grain = a + b if sign == "+" else a - b, one or other, min(left.grain, right.grain)
        elif sign == "×":
            if one == other == "money":
                return None
            plain = next((d for d in (one, other) if d != "percent"), "percent")
            dimension = "money" if "money" in (one, other) else plain if "percent" in (one, other) else None
            # Four times 550 lb is in pounds.
            dimension = dimension or (
                plain or other if None in (one, other) and units.get_dimension(one or other) in _MEASURES else None
            )
            number, grain = a * b, left.grain * right.grain
        else:
            is_share = self._dimension == "percent" and (one == other or not one or not other)
            if sign == "Δ" and not is_share:
                return None
            dimension = "percent" if is_share else one if other == "percent" or one == "money" != other else None
            number, grain = (abs(a - b) if sign == "Δ" else a) / b, float("inf")
        return Formula(number, cost, dimension, grain, sign, left, right) if 1e-300 < number < 1e300 else None

    def _look_up(self, number: float, slack: float) -> list[Term]:
        start = bisect_left(self._terms, number - slack, key=_NUMBER)
        return [term for term in self._terms[start : start + 30] if term.number <= number + slack]

    def _find_single(self, target: float) -> Iterator[Term]:
        return (
            t for t in self._look_up(target, self._slack) if isinstance(t, Formula) or t.is_aggregate or " " in t.text
        )

    def _find_with_three(self, target: float) -> Iterator[Term]:
        return (formula for known in self.operands for formula in self._complete(known, target, self._most))

    def _find_with_four(self, target: float) -> Iterator[Term]:
        most = self._most / 5
        pairs = [term for term in self._terms if isinstance(term, Formula) and (term.cost * _NESTED) ** 2 <= most]
        plainest = sorted(pairs, key=lambda term: term.cost)[:_MAX_PAIRS_COMBINED]
        return (formula for known in plainest for formula in self._complete(known, target, most))

    def _complete(self, known: Term, target: float, most: float) -> Iterator[Formula]:
        """Find the terms that give the target together with a known one, at a cost of up to `most`."""
        k, slack, room = known.number, self._slack, most / known.cost / _NESTED
        if room < 1.5:
            return
        wanted = [("+", target - k, slack, True), ("−", k - target, slack, True), ("−", target + k, slack, False)]
        wanted += [("×", target / k, slack / k, True), ("/", target * k, slack * k, False)]
        wanted += [("/", k / target, slack * k / target / target, True)]
        for sign, number, reach, is_first in wanted:
            for other in self._look_up(number, reach) if number > 0 else ():
                if isinstance(other, Formula) and other.cost <= room:
                    formula = self._combine(sign, known, other) if is_first else self._combine(sign, other, known)
                    yield from filter(None, [formula])


def _is_nested(term: Term) -> bool:
    """`100% + 8%` counts as one operand."""
    return isinstance(term, Formula) and (isinstance(term.left, Formula) or bool(term.left.sources))


def _adds_unlike_things(term: Term) -> bool:
    """Whether a number with a unit is added to one without."""
    if isinstance(term, Operand):
        return False
    is_mixed = term.sign in "+−" and term.left.dimension != term.right.dimension
    return is_mixed or _adds_unlike_things(term.left) or _adds_unlike_things(term.right)


def _is_a_total(term: Term) -> bool:
    return term.sign in "+×" if isinstance(term, Formula) else term.is_aggregate


def _sums_one_record(term: Term) -> bool:
    """The fields of one object may be a price list, which nobody adds up."""
    sums = (operand.sources for operand in _list_operands(term) if operand.is_aggregate)
    return any(len({each.entity if isinstance(each, Fact) else each for each in sources}) == 1 for sources in sums)


def _is_plain(term: Term) -> bool:
    """Whether no operand is nearly the whole result, as in `5,432 × 1`."""
    operands = _list_operands(term)
    return len(operands) == 1 or all(abs(o.number / term.number - 1) > 0.02 for o in operands)


def _has_visible_operands(term: Term, *, or_one_record: bool = False) -> bool:
    """Whether the operands are a list, or stand in the message. Two facts out of many may just happen to fit."""
    sources = (source for o in _list_operands(term) if not o.is_aggregate for source in o.sources)
    return len({source.entity for source in sources if isinstance(source, Fact)}) <= or_one_record


def _change_one_digit(number: float) -> Iterator[float]:
    """Yield what a wrong carry, or two digits swapped, could have turned into this number."""
    grain = compute_precision(number)
    digits = str(round(number / grain))
    for place in range(len(digits)):
        size = grain * 10 ** (len(digits) - 1 - place)
        yield from (number + step * size for step in (-2, -1, 1, 2) if size < number / 3 and size >= 10 * grain)
        if place and digits[place] != digits[place - 1]:
            yield int(digits[: place - 1] + digits[place] + digits[place - 1] + digits[place + 1 :]) * grain


def _list_operands(term: Term) -> list[Operand]:
    return [*_list_operands(term.left), *_list_operands(term.right)] if isinstance(term, Formula) else [term]


def _reuses_an_operand(term: Term) -> bool:
    """`a × b / b` says nothing. A value may stand beside a sum that holds it, as in a share."""
    sources = [operand.sources for operand in _list_operands(term) if operand.sources]
    return len(set(sources)) < len(sources) or (len(sources) > 1 and sum(len(each) > 2 for each in sources) > 2)


def _format_formula(term: Term, *, is_nested: bool = False) -> str:
    if isinstance(term, Operand):
        is_bracketed = term.text.count("(") == 1 and term.text[0] + term.text[-1] == "()"
        return term.text[1:-1] if is_bracketed and not is_nested else term.text
    left, right = (_format_formula(side, is_nested=True) for side in (term.left, term.right))
    text = f"({left} − {right}) / {right}" if term.sign == "Δ" else f"{left} {term.sign} {right}"
    return f"({text})" if is_nested else text


def _make_edges(term: Term, message: Message) -> tuple[Edge, ...]:
    sources = dict.fromkeys(source for operand in _list_operands(term) for source in operand.sources)
    claims = (make_edge_to(source, "derived") for source in sources if isinstance(source, Claim))
    return (
        *claims,
        *message.state.make_edges_to((source for source in sources if isinstance(source, Fact)), "derived"),
    )
