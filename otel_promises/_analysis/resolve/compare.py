"""Holds a claim against the facts of the same value: is one of them its source?"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from otel_promises._analysis.evidence import revisions
from otel_promises._analysis.evidence.entities import ID_TERMS, Fact
from otel_promises._analysis.graph import (
    Claim,
    Edge,
    Exempt,
    Refuted,
    Resolution,
    Supported,
    list_ancestors,
    make_edge_to,
)
from otel_promises._analysis.resolve.bind import Binder, find_field_terms, is_money
from otel_promises._analysis.resolve.message import Message
from otel_promises._analysis.resolve.writes import find_written_amount
from otel_promises._text import cues, units, words
from otel_promises._text.values import Value, compute_precision, format_number, is_same

# A match is a source when its ties to the claim, and the claim's own rarity, add up to this.
_LEAST_SCORE = 2
_BOUND_REACH = 0.12
# A field with such a name says how long to wait, and holds even in a failure.
_WAITING = words.find_terms("eta progress")

_FRACTIONS = words.find_terms("probability fraction confidence")
_LETTERED_NUMBER = re.compile(r"(?:[A-Z]{1,4}[-_]?)?(\d+)[A-Z]?")


class Match(NamedTuple):
    """A fact whose value equals the claim's."""

    fact: Fact
    # Set where the unit was converted.
    formula: str | None = None


def compute_tolerance(claim: Claim) -> float:
    """Return how far a number may be from its source: half its last digit, or of its last round one after "about"."""
    number, half = claim.value.readings[0]
    if number and cues.APPROXIMATE.search(claim.context.before[-24:]):
        return max(half, min(compute_precision(number) / 2, number / 10), number / 100)
    return half


def find_source(claim: Claim, message: Message) -> Resolution | None:
    """Return None where nothing that the agent was shown bears on the claim."""
    value, binder = claim.value, Binder(claim, message)
    if value.kind in ("name", "quote"):
        return _find_words(claim, message)
    found = list(_match_number(claim, message)) if value.kind == "number" else _match_key(claim, message)
    # The figures in an error message are only a source for telling of it, or for trying again.
    is_usable = value.kind != "number" or message.admits_trouble or (claim.call and value.number)
    is_usable = is_usable or (not value.unit and value.text in ("401", "403", "404", "429", "502", "503", "504"))
    found = [match for match in found if is_usable or not _is_in_a_failure(match.fact, message)]
    scored = [(_score_match(match, claim, binder, message), match) for match in found]
    tied = [
        match for tie, match in sorted(scored, key=lambda pair: (-pair[0], -pair[1].fact.step)) if tie >= _LEAST_SCORE
    ]
    if not tied:
        return (
            _find_earlier_claim(claim, message)
            or _find_wrong_unit(claim, binder, message)
            or _find_part(claim, message)
        )
    facts = [match.fact for match in tied]
    objection = (
        _find_stale(claim, facts, message)
        or _find_lost_sign(claim, tied)
        or _find_lost_scale(claim, facts, message)
        or _find_misattribution(claim, facts, binder, message)
        or find_written_amount(claim, message)
    )
    if objection:
        return objection
    fact, formula = _choose_source(tied[:8], message)
    rule = "converted" if formula else "copied"
    shown = f"gives {fact.excerpt}." if fact.field and not fact.entity.is_prose else f"says “{fact.excerpt}”"
    return Supported(rule, f"Step {fact.step} {shown}", message.state.make_edges_to([fact]), formula)


def _is_in_a_failure(fact: Fact, message: Message) -> bool:
    source = message.evidence.get_source(fact)
    is_a_placeholder = source.shortfall and source.shortfall.part is fact.entity and not fact.value.number
    return (source.has_failed and fact.label.isdisjoint(_WAITING)) or bool(is_a_placeholder)


def _choose_source(tied: list[Match], message: Message) -> Match:
    """A lookup counts before an echo of the agent's own doubtful value.

    What a write did counts before what the user asked for, and a calculator's result before an operand that equals it.
    """
    echoes = [match for match in tied if any(c.is_doubted for c in message.state.find_relayed_claims(match.fact))]
    best = next((match for match in tied if match not in echoes), tied[0])
    was_asked = message.evidence.get_source(best.fact).step.role == "user"
    for echo in (echo for echo in echoes if echo.fact.step > best.fact.step):
        effect = message.evidence.get_source(echo.fact).effect
        if (effect == "writes" and was_asked) or (effect in ("computes", "runs") and echo.fact.is_whole_field):
            return echo
    return best


def _compute_range(claim: Claim, number: float, half: float) -> tuple[float, float]:
    before = claim.context.before[-24:]
    slack = max(half, compute_tolerance(claim)) if number == claim.value.number else half
    if claim.value.digits < 4 and before:
        if cues.LOWER_BOUND.search(before):
            return number, number + min(compute_precision(number), number * _BOUND_REACH) + slack
        if cues.UPPER_BOUND.search(before):
            return number - min(compute_precision(number), number * _BOUND_REACH) - slack, number
    # An argument is copied exactly. In a sentence, people also cut decimals off where they should round.
    if not number and half >= 0.5:
        return 0, 0
    return number - slack, number + (slack * 1.999 if half < 0.5 and not claim.call else slack)


def _match_number(claim: Claim, message: Message) -> Iterator[Match]:
    value, evidence = claim.value, message.evidence
    yield from (Match(fact) for fact in evidence.find_by_key(value) if fact.value.kind != "number" and not value.unit)
    if value.unit == "minute" and value.number >= 60:
        yield from _match_hours_and_minutes(value, message)
    for number, half in value.readings:
        low, high = _compute_range(claim, number, half)
        yield from (Match(fact) for fact in evidence.find_between(low, high) if _has_same_unit(value, fact))
        if value.unit == "percent" or (not value.unit and number < 1):
            scale, unit = (0.01, None) if value.unit else (100, "percent")
            fractions = evidence.find_between(low * scale, high * scale)
            yield from (Match(fact) for fact in fractions if fact.value.unit in (unit, "percent") and number)
        for unit in (
            sorted({*evidence.units, *units.USUAL, "money"} - {None, value.unit}, key=str)
            if value.unit and number
            else ()
        ):
            yield from _match_converted(value, low, high, str(unit), message)


def _match_hours_and_minutes(value: Value, message: Message) -> Iterator[Match]:
    hours, minutes = divmod(value.number, 60)
    for fact in message.evidence.find_between(minutes, minutes):
        if fact.value.unit == "minute" and any(
            (f.value.unit, f.value.readings[:1]) == ("hour", ((hours, 0.5),)) for f in fact.entity.facts[:60]
        ):
            yield Match(fact, f"{hours:.0f} hours + {minutes:.0f} minutes")


def _match_converted(value: Value, low: float, high: float, unit: str, message: Message) -> Iterator[Match]:
    assert value.unit
    # A temperature's sign matters to its conversion.
    ends = (units.convert(-end if value.negative else end, value.unit, unit) for end in (low, high))
    for start, end in zip(*ends, strict=True):
        for fact in message.evidence.find_between(*sorted((abs(start), abs(end)))):
            # Payment services give amounts in cents, beside a currency and with no unit.
            is_usual = unit in units.USUAL and not fact.value.unit and fact.value.digits > 2
            is_cents = (
                unit == "cent"
                and is_money(fact)
                and fact.currency not in (None, "¥", "₩")
                and "." not in fact.value.text
            )
            is_dollars = unit == "money" and is_money(fact) and not fact.value.unit
            if value.currency and fact.currency and value.currency != fact.currency:
                continue
            if fact.value.unit == unit or is_cents or is_dollars or (is_usual and unit != "cent"):
                yield Match(fact, f"{format_number(fact.value.number)} {unit} in {value.currency or value.unit}")


def _has_same_unit(value: Value, fact: Fact) -> bool:
    other = fact.value
    if other.kind != "number":
        return not value.unit and is_same(value, other)
    if value.currency and fact.currency and value.currency != fact.currency:
        return False
    if value.unit and fact.is_whole_field and not other.unit and words.split_identifier(fact.field)[-1:] == ["id"]:
        return False
    if value.unit == "cent" and not other.unit and is_money(fact) and "." in other.text:
        return False
    if value.unit == "percent" and not other.unit and 0 < other.number < 1 and fact.label & _FRACTIONS:
        return False
    # Without a currency, "money" is only a guess from the field's name.
    is_a_guess = other.unit == "money" and not fact.currency and value.unit != "cent"
    return not value.unit or not other.unit or is_a_guess or value.unit == other.unit


def _match_key(claim: Claim, message: Message) -> list[Match]:
    value = claim.value
    facts = message.evidence.find_by_key(value)
    if value.readings:
        facts += message.evidence.find_between(value.number, value.number)
    return [Match(fact) for fact in dict.fromkeys(facts) if value.kind != "id" or _may_be_an_id(fact, value)]


def _may_be_an_id(fact: Fact, value: Value) -> bool:
    return fact.value.kind == "id" or fact.entity.is_prose or value.digits > 2 or not ID_TERMS.isdisjoint(fact.label)


def _score_match(match: Match, claim: Claim, binder: Binder, message: Message) -> float:
    """Score what ties a fact of equal value to the claim. Equal digits alone are enough only when there are many."""
    value, fact = claim.value, match.fact
    tie = binder.rank(fact)
    if value.kind != "number" or value.is_year:
        return tie + _LEAST_SCORE
    source = message.evidence.get_source(fact)
    tie += (
        (value.digits > 1 or value.number >= 10)
        + (value.digits > 3)
        + bool(value.unit and value.unit == fact.value.unit)
    )
    is_exact = is_same(value, fact.value)
    is_at_hand = source.number >= message.state.turn_start or source.step.role == "user"
    tie += (
        is_at_hand
        and (is_exact or value.digits > 1)
        and (source.step.role == "user" or fact.is_whole_field or value.digits > 1)
    )
    # An argument has no words around it but its name.
    tie += is_exact and claim.call is not None and claim.context.source is None and source.step.role != "system"
    return tie + is_exact / 10


def _find_stale(claim: Claim, facts: list[Fact], message: Message) -> Refuted | None:
    evidence = message.evidence
    is_an_id = claim.value.kind == "id" and not revisions.may_change(claim.value)
    if is_an_id or (not claim.call and _tells_of_the_past(claim)):
        return None
    originals = [fact for fact in facts[:8] if not message.state.find_relayed_claims(fact)] or facts[:1]
    marked = next((fact for fact in originals if revisions.is_taken_back(fact, evidence)), None)
    if not marked and all(revisions.is_marked_outdated(fact, evidence) for fact in originals):
        marked = originals[0]
    if marked and claim.value.kind != "id":
        if cues.OUTDATED.search(message.text) or cues.PAST.search(claim.context.sentence):
            return None
        explanation = f"Step {marked.step} gives {claim.value.text} as a value that no longer holds."
        return Refuted("outdated", explanation, marked.step, marked.excerpt)
    newer = None
    for fact in originals:
        if not (newer := revisions.find_newer(fact, evidence)):
            return None
    return refute_as_stale(claim, originals[-1], newer, message) if newer else None


def _tells_of_the_past(claim: Claim) -> bool:
    return cues.PAST.search(claim.context.clause) is not None


def refute_as_stale(claim: Claim, old: Fact, newer: Fact, message: Message) -> Refuted | None:
    """An old value beside the new one is a comparison."""
    if any(gives(other, newer) for other in message.claims):
        return None
    explanation = (
        f"{old.value.text} was read at step {old.step}, but step {newer.step} replaced it with {newer.value.text}."
    )
    replacement = Edge("used", newer.step, newer.excerpt, newer.path, newer)
    return Refuted("replaced", explanation, old.step, old.excerpt, message.state.make_edges_to([old]), replacement)


def gives(claim: Claim, fact: Fact) -> bool:
    """Whether the claim states the fact's value, perhaps rounded or in another unit."""
    value, other = claim.value, fact.value
    if value.kind != "number" or other.kind != "number":
        return is_same(value, other) or (
            value.kind == other.kind == "date" and value.keys[0][-6:] == other.keys[0][-6:]
        )
    numbers = units.convert(other.number, other.unit, value.unit) if other.unit and value.unit else []
    slack = compute_tolerance(claim) if value.digits > 1 else 1e-9
    return any(abs(number - value.number) <= slack for number in (other.number, *numbers))


def _find_lost_sign(claim: Claim, matches: list[Match]) -> Refuted | None:
    facts = [match.fact for match in matches]
    fact, context = facts[0], claim.context
    # -2 °C is 28 °F.
    if matches[0].formula and units.get_dimension(claim.value.unit) == "temperature":
        return None
    if claim.value.negative or claim.call or not all(other.value.negative and other.is_whole_field for other in facts):
        return None
    # In a list of transactions, the sign only says which way the money went.
    if (fact.entity.parent and find_field_terms(fact).isdisjoint(context.label)) or "(" in context.before[-2:]:
        return None
    if cues.NEGATIVE_AMOUNT.search(
        " ".join((*context.scopes[1:3], *(context.source.columns if context.source else ())))
    ):
        return None
    return Refuted("lost_sign", f"Step {fact.step} gives {fact.excerpt}, which is negative.", fact.step, fact.excerpt)


def _find_lost_scale(claim: Claim, facts: list[Fact], message: Message) -> Refuted | None:
    """Refute "$8,640" from a table that is in thousands."""
    value, fact = claim.value, facts[0]
    if value.unit != "money" or not is_same(value, fact.value) or re.search(r"(?i)\d ?[kmb]", value.text):
        return None
    scales = {message.evidence.get_source(other).scale for other in facts}
    if None in scales or (scale := str(scales.pop())[:-1]) in message.text.lower() or "000" in message.text:
        return None
    explanation = f"Step {fact.step} gives {fact.excerpt} in {scale}s, and the agent says {value.text}."
    return Refuted("wrong_unit", explanation, fact.step, fact.excerpt)


def _find_misattribution(claim: Claim, facts: list[Fact], binder: Binder, message: Message) -> Refuted | None:
    originals = [fact for fact in facts if message.evidence.get_source(fact).effect != "computes"]
    if len(originals) < len(facts) or any(message.evidence.get_source(fact).step.role != "tool" for fact in facts):
        return None
    fact, value = facts[0], claim.value
    # An id that identifies a record only says which record is meant.
    is_subject = any(
        f.entity.title == f.value.text or (claim.call and f.entity.names.get(words.tokenize(f.value.text)))
        for f in facts
    )
    # A rough figure equals some other record's by chance, and a past value belongs to the thing as it was.
    is_rough = value.kind == "number" and value.digits < 3 and cues.APPROXIMATE.search(claim.context.before[-24:])
    is_small = value.kind == "number" and value.number < 10 and claim.call and claim.context.argument != fact.field
    is_past = not claim.call and re.search(r"(?i)\b(?:original|previous|old|former)", claim.context.sentence)
    # Where the sentence gives both values, the words between them may label either.
    beside = [other for other in message.claims if other.context.source is claim.context.source is not None]
    rival = None if is_subject or is_rough or is_small or is_past else binder.find_rival_entity(facts)
    if rival and (
        claim.context.source is None or claim.context.source.columns or not any(gives(other, rival) for other in beside)
    ):
        explanation = (
            f"{value.text} belongs to {fact.owner or 'another record'}. Step {rival.step} gives {rival.excerpt}."
        )
        return Refuted("other_entity", explanation, rival.step, rival.excerpt, _link_to_write(claim, message))
    rival = binder.find_rival_field(facts) if value.kind in ("number", "date", "time") else None
    used = (edge.fact.field for other in beside for edge in other.resolution.edges if edge.fact)
    if rival and not any(gives(other, rival) for other in beside) and rival.field not in used:
        explanation = f"{value.text} is the field `{fact.field}`. Step {rival.step} gives {rival.excerpt}."
        return Refuted("other_field", explanation, rival.step, rival.excerpt, _link_to_write(claim, message))
    return None


def _link_to_write(claim: Claim, message: Message) -> tuple[Edge, ...]:
    """Where the agent has just written this value, the mix-up began at that write."""
    earlier = (c for c in message.state.find_earlier_claims(claim.value) if c.step > message.state.turn_start)
    return tuple(make_edge_to(written, "relayed") for written in earlier if written.place == "action")[:1]


def _find_wrong_unit(claim: Claim, binder: Binder, message: Message) -> Refuted | None:
    value = claim.value
    if value.kind != "number" or not value.unit or value.digits < 2:
        return None
    said = f"passes it as `{claim.context.argument}`" if claim.call else f"says {value.text}"
    in_cents = (
        message.evidence.find_between(100 * value.number, 100 * value.number + 99) if value.unit == "cent" else ()
    )
    if fact := next((fact for fact in in_cents if fact.value.unit == "cent" and value.digits > 2), None):
        explanation = f"Step {fact.step} gives {fact.excerpt}. The agent drops the cents, and {said}."
        return Refuted("wrong_unit", explanation, fact.step, fact.excerpt)
    half = value.readings[0][1] if value.digits > 2 and value.has_decimals else 0
    for fact in message.evidence.find_between(value.number - half, value.number + half):
        is_alike = units.get_dimension("money" if is_money(fact) else fact.value.unit) == units.get_dimension(
            value.unit
        )
        if is_alike and not _has_same_unit(value, fact) and (value.digits > 2 or binder.rank(fact) >= 1):
            unit = fact.currency if fact.value.unit in (value.unit, None, "money") else f"{fact.value.unit}s"
            explanation = (
                f"Step {fact.step} gives {fact.excerpt}, which is in {unit or 'whole units'}, and the agent {said}."
            )
            return Refuted("wrong_unit", explanation, fact.step, fact.excerpt)
    return None


def _find_earlier_claim(claim: Claim, message: Message) -> Resolution | None:
    """A value that the agent stated before is as sound as it was then."""
    value = claim.value
    for earlier in message.state.find_earlier_claims(value):
        other = earlier.value
        fits = not value.unit or not other.unit or units.get_dimension(value.unit) == units.get_dimension(other.unit)
        is_related = not words.find_terms(claim.context.sentence).isdisjoint(earlier.context.label)
        is_rare = not value.readings or value.digits > 2 or value.number >= 10
        if not fits or not (is_related or is_rare):
            continue
        edges = (make_edge_to(earlier, "relayed"),)
        if isinstance(earlier.resolution, Exempt):
            if claim.call or earlier.call:
                return Exempt("choice", f"The agent chose it at step {earlier.step}.", edges)
            continue
        used = (edge.fact for c in list_ancestors([earlier])[:20] for edge in c.resolution.edges if edge.fact)
        for fact in () if earlier.is_doubted or _tells_of_the_past(claim) else used:
            if fact.value.kind != value.kind:
                continue
            newer = revisions.find_newer(fact, message.evidence)
            if newer and newer.step > earlier.step and (stale := refute_as_stale(claim, fact, newer, message)):
                return stale
        return Supported("repeated", f"The agent said it before, at step {earlier.step}.", edges)
    return None


def _find_words(claim: Claim, message: Message) -> Resolution | None:
    """A name or a quotation has a source if its words stand in something that the agent was shown."""
    text = claim.value.text
    named = message.evidence.find_named(words.tokenize(text))
    source = message.evidence.observations[named[-1].step] if named else None
    if source is None and (claim.place != "working" or claim.value.kind == "quote"):
        source = message.evidence.find_text(text)
    if source is None:
        return None
    echoed = [c for c in message.state.list_call_claims(source.step) if c.is_doubted and c.value.text == text]
    edge = Edge(
        "relayed" if echoed else "used", source.number, words.shorten(text, 140), claim=next(iter(echoed), None)
    )
    return Supported("copied", f"These words stand in step {source.number}.", (edge,))


def _find_part(claim: Claim, message: Message) -> Resolution | None:
    """A short commit id, a card's last digits or a path may be part of a longer value."""
    value = claim.value
    is_ending = value.kind == "number" and value.keys and "end" in words.find_terms(claim.context.before)
    if value.kind in ("date", "time"):
        return None
    if value.kind == "number" and not is_ending:
        return _find_number_of_id(claim, message)
    text = value.keys[0].removeprefix("phone ") if value.kind in ("url", "phone") else value.text
    source = message.evidence.find_text(text, whole_words=len(text) < (4 if is_ending else 6))
    if source is None and value.kind == "id":
        source = message.evidence.find_text(re.sub(r"(?<=[A-Za-z])(?=\d)", " ", text))
    if source is None and value.kind in ("url", "path"):
        # An address may be put together from a base and the names in a listing.
        pieces = [message.evidence.find_text(piece) for piece in value.keys[0].split("/")[:20] if words.tokenize(piece)]
        source = pieces[-1] if pieces and all(pieces) else None
    if source is None:
        return None
    echoed = [c for c in message.state.list_call_claims(source.step) if c.is_doubted and text in c.value.text.lower()]
    edge = Edge("relayed" if echoed else "used", source.number, value.text, claim=next(iter(echoed), None))
    return Supported("part_of", f"It is part of a longer value in step {source.number}.", (edge,))


def _find_number_of_id(claim: Claim, message: Message) -> Supported | None:
    """ "Flight 283" gives the digits of `flight: BA283`, after the name of its field."""
    named = words.find_terms(" ".join(claim.context.before.split()[-1:]))
    for fact in reversed(message.evidence.by_kind["id"][-200:] if named and not claim.value.unit else ()):
        digits = _LETTERED_NUMBER.fullmatch(fact.value.text) if named <= fact.label else None
        if digits and digits[1] == claim.value.text:
            return Supported("part_of", f"Step {fact.step} gives {fact.excerpt}.", message.state.make_edges_to([fact]))
    return None
