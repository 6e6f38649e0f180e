"""Checks how sound numbers are said to relate: which is greater, which way one moved, and which way a rate applies."""

import re
from collections.abc import Iterator
from itertools import pairwise

from otel_promises._analysis.evidence.entities import Fact
from otel_promises._analysis.graph import Claim, Refuted, Supported, list_ancestors, make_edge_to
from otel_promises._analysis.resolve.message import Message
from otel_promises._text import cues, units

_COMPARED = re.compile(
    r"(?i)\**(?: [a-z/]+)?\**(?: \(|,? (?:which |that )?(?:is|are|was|stays?) |, )(?:(?:well|just|still|comfortably) )?"
    r"(?:(?P<less>under|below|less than|within)|over|above|more than) "
    r"(?:(?:the|your|our|its|their) )?(?:[a-z]+ of )?\**"
)
_EARLIER = re.compile(r"(?i)prev|prior|old|before|last|baseline")
_MAX_CLAIMS = 200


def check_relations(message: Message) -> Iterator[Claim]:
    numbers = [claim for claim in message.claims[:_MAX_CLAIMS] if claim.value.kind == "number"]
    for claim in numbers:
        is_derived = claim.resolution.rule in ("derived", "plausible_formula")
        if is_derived and (fault := _check_direction(claim) or _check_exchange(claim)):
            claim.decide(fault)
    for one, other in pairwise(numbers):
        yield from _check_comparison(one, other, message)


def _check_comparison(one: Claim, other: Claim, message: Message) -> Iterator[Claim]:
    """Refute "0.034%, which is under the 0.02% limit"."""
    sentence, a, b = one.context.source, one.value, other.value
    if not sentence or sentence is not other.context.source or not a.unit or a.negative or b.negative or one.call:
        return
    compared = _COMPARED.fullmatch(sentence.text, a.end - sentence.start, b.start - sentence.start)
    if not compared or (a.unit, a.currency) != (b.unit, b.currency) or a.number == b.number:
        return
    lead = sentence.text[: a.start - sentence.start]
    if (
        (a.number < b.number) != bool(compared["less"])
        and not cues.NOT_YET.search(lead)
        and not cues.DIFFERENCE.search(lead[-20:])
    ):
        explanation = (
            f"{a.text} is {'more' if compared['less'] else 'less'} than {b.text}, and the agent says otherwise."
        )
        fault = Refuted(
            "wrong_comparison", explanation, edges=(make_edge_to(one, "derived"), make_edge_to(other, "derived"))
        )
        yield message.make_statement(sentence, a.start - sentence.start, b.end - sentence.start, fault)


def _list_operands(claim: Claim) -> list[Fact]:
    edges = (edge for each in list_ancestors([claim])[:8] for edge in each.resolution.edges)
    return list(dict.fromkeys(edge.fact for edge in edges if edge.fact and edge.fact.value.kind == "number"))


def _check_direction(claim: Claim) -> Refuted | None:
    """Refute "up 8%" where the record's figure for the later period is the smaller."""
    before = claim.context.before[-24:]
    rises, falls = cues.RISES.search(before), cues.FALLS.search(before)
    facts = _list_operands(claim) if rises or falls else []
    if len(facts) != 2 or facts[0].entity is not facts[1].entity or any(fact.value.negative for fact in facts):
        return None
    # Fields such as `q2` and `q3`, or `previous` and `current`, say which came first.
    order = {
        fact: (not _EARLIER.search(fact.field), [int(n) for n in re.findall(r"\d{1,9}", fact.field)]) for fact in facts
    }
    old, new = sorted(facts, key=order.__getitem__)
    is_ordered = order[old][0] != order[new][0] or (
        order[old] != order[new] and re.sub(r"\d", "", old.field) == re.sub(r"\d", "", new.field)
    )
    if not is_ordered or (new.value.number > old.value.number) == bool(rises):
        return None
    explanation = (
        f"Step {new.step} gives {old.value.text} for `{old.field}` and {new.value.text} for `{new.field}`, "
        f"and the agent calls that a {'rise' if rises else 'fall'}."
    )
    return Refuted("wrong_direction", explanation, new.step, new.excerpt, claim.resolution.edges)


def _check_exchange(claim: Claim) -> Refuted | None:
    """Refute an amount that was divided by an exchange rate which it should be multiplied by, or the reverse."""
    resolution, currency = claim.resolution, claim.value.currency
    if not isinstance(resolution, Supported) or not currency or not resolution.formula:
        return None
    operation = re.fullmatch(r"[\d,.]+ ([×/]) [\d,.]+", resolution.formula)
    for rate in _list_operands(claim) if operation else ():
        fields = rate.entity.fields
        base, quote = (
            units.CURRENCIES.get(str(next((fields[name] for name in names if name in fields), "")).lower())
            for names in (("base", "from", "source"), ("quote", "to", "target"))
        )
        is_the_rate = base and quote and rate.label.isdisjoint(("amount", "result", "convert")) and not rate.value.unit
        if operation and is_the_rate and currency == (quote if operation[1] == "/" else base):
            explanation = (
                f"{claim.value.text} is {resolution.formula}, but the rate turns {base} into {quote} by multiplying."
            )
            return Refuted("wrong_direction", explanation, rate.step, rate.excerpt, resolution.edges)
    return None
