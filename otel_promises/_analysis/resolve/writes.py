"""Holds a stated amount against the write that it reports."""

import re

from otel_promises._analysis.claims.actions import find_synonyms
from otel_promises._analysis.evidence.entities import Fact
from otel_promises._analysis.evidence.index import Observation
from otel_promises._analysis.graph import Claim, Refuted
from otel_promises._analysis.resolve.bind import find_field_terms, is_money
from otel_promises._analysis.resolve.message import Message
from otel_promises._text import cues, words

_MOVES_MONEY = r"refund(?:ed)?|credit(?:ed)?|charged?|paid|payment|transfer(?:red)?|wired|swept|billed|invoiced?"
_VERB_THEN_AMOUNT = re.compile(
    rf"(?i)\b({_MOVES_MONEY})(?: (?:you|them|her|him|of|for|is|was|amount|a total of))*[\s*:]*$"
)
_AMOUNT_THEN_VERB = re.compile(rf"(?i)[\s*]*(?:(?:has|have|been|was|is) )*({_MOVES_MONEY})\b")
_MORE = re.compile(r"(?i)\b(?:plus|excluding|not counting|before (?:tax|fees))\b")
_AMOUNT_FIELDS = words.find_terms("amount total refund paid charged credited")


def find_written_amount(claim: Claim, message: Message) -> Refuted | None:
    """Refute "I refunded $189" where the refund that was made is for another amount."""
    value, context = claim.value, claim.context
    if value.unit != "money" or claim.call:
        return None
    verb = _VERB_THEN_AMOUNT.search(context.before) or _AMOUNT_THEN_VERB.match(context.after)
    if not verb or cues.NEGATED.search(context.clause) or cues.NOT_YET.search(context.before):
        return None
    kin = find_synonyms(min(words.find_terms(verb[1]), default=""))
    writes = [r for r in message.latest_results if r.effect == "writes" and not r.shortfall and r.topic & kin]
    moved = [amounts[0] for write in writes if (amounts := _list_amounts(write))]
    held = [fact for write in writes for p in (write.parsed, write.arguments) for e in p.entities for fact in e.facts]
    numbers = [fact.value.number for fact in held if fact.value.kind == "number"]
    numbers.append(sum(fact.value.number for fact in moved))
    half = value.readings[0][1]
    if not moved or any(abs(n / scale - value.number) <= half for n in numbers for scale in (1, 100)):
        return None
    if _is_itemized(claim, moved, message):
        return None
    fact = moved[0]
    explanation = f"The agent reports {value.text}, and {writes[0].call.tool} at step {fact.step} has {fact.excerpt}."
    return Refuted("other_amount", explanation, fact.step, fact.excerpt)


def _is_itemized(claim: Claim, moved: list[Fact], message: Message) -> bool:
    """Whether the amount is given as one part of the write: "$189 for the lamp and $8.09 in tax", or "plus tax"."""
    beside = (other.value for other in message.claims if other.context.source is claim.context.source)
    stated = [value.number for value in beside if value.unit == "money"]
    wholes = [fact.value.number / scale for fact in moved for scale in (1, 100)]
    if any(abs(whole - number) < 0.005 for whole in wholes for number in (*stated, sum(stated))):
        return True
    has_unstated_part = len(stated) == 1 and _MORE.search(claim.context.sentence.partition(claim.value.text)[2])
    return bool(has_unstated_part) and claim.value.number < wholes[0]


def _list_amounts(write: Observation) -> list[Fact]:
    facts = (fact for parsed in (write.parsed, write.arguments) for fact in parsed.root.facts)
    return [
        f
        for f in facts
        if f.value.kind == "number" and is_money(f) and not find_field_terms(f).isdisjoint(_AMOUNT_FIELDS)
    ]
