"""Holds a step's amounts against what the settings declare of fields: their scale, and the words that state them."""

import re

from otel_promises._analysis.evidence import declared_fields
from otel_promises._analysis.evidence.entities import AMOUNT_TERMS, Fact
from otel_promises._analysis.evidence.index import MAX_CANDIDATES
from otel_promises._analysis.graph import Claim, Refuted, Resolution, Supported, Unverified, make_edge_to
from otel_promises._analysis.resolve.bind import find_field_terms
from otel_promises._analysis.resolve.compare import compute_tolerance
from otel_promises._analysis.resolve.message import Message
from otel_promises._model.settings import NO_UNIT, FieldSettings, ToolSettings
from otel_promises._text import cues, units, words
from otel_promises._text.values import format_number

MUST_EQUAL = "must_equal"

_NOT_ASSERTED = ("ignored", "denied", "example")
_WORDS_AFTER = 2
_NAMES_A_SCALE = re.compile(r"(?i)\bin (?:\S+ )?(?:thousands|millions|billions|cents)\b|\b000s\b")


def measure_arguments(message: Message) -> None:
    """Give each argument its declared unit and scale, before its source is sought."""
    for claim in message.claims if message.state.settings.tools else ():
        if claim.call and claim.context.argument and claim.context.source is None:
            fields = declared_fields.select(message.state.settings.list_fields(claim.call.tool), claim.context.argument)
            claim.value = declared_fields.measure(claim.value, fields)


def check_amounts(message: Message) -> None:
    declared = [(tool, field) for tool in message.state.settings.tools for field in tool.fields]
    amounts = [claim for claim in message.claims if claim.value.kind == "number"] if declared else []
    for claim in amounts:
        if fault := _find_lost_scale(claim, message):
            claim.decide(fault)
    for tool, field in declared:
        if field.stated_as:
            _check_stated(amounts, tool, field, message)


def _find_lost_scale(claim: Claim, message: Message) -> Refuted | None:
    """Refute "$8,640" from a field that is in thousands. A calculator may be given the figure as it stands."""
    found = claim.resolution
    fact = found.edges[0].fact if isinstance(found, Supported) and found.rule == "copied" and found.edges else None
    if fact is None or not fact.is_whole_field or (claim.call and claim.place == "working"):
        return None
    fields = message.state.settings.list_fields(message.evidence.get_source(fact).call.tool)
    scale = declared_fields.scale_of(declared_fields.select(fields, declared_fields.path_of(fact.entity, fact.field)))
    number = claim.value.number
    if scale == 1 or abs(number - fact.value.number) <= abs(number - fact.value.number / scale):
        return None
    if not claim.call and (_NAMES_A_SCALE.search(message.text) or claim.value.unit == "cent"):
        return None
    explanation = (
        f"Step {fact.step} gives {fact.excerpt}, which at the field's scale is {format_number(fact.value.number)}. "
        f"The agent gives {claim.value.text}."
    )
    return Refuted("wrong_unit", explanation, fact.step, fact.excerpt)


def _check_stated(amounts: list[Claim], tool: ToolSettings, field: FieldSettings, message: Message) -> None:
    named = [(claim, phrase) for claim in amounts if (phrase := _find_phrase(claim, tool, field))]
    facts = _find_facts(tool, field, message) if named else []
    unit = field.unit or next((fact.value.unit for fact in facts if fact.value.unit), "money")
    for claim, phrase in named:
        # "The refund for the $189.00 lamp is $170.10" gives the right amount beside another.
        beside = (c for c in amounts if c.call is claim.call and c.context.source is claim.context.source)
        is_decided = isinstance(claim.resolution, Refuted) or claim.resolution.rule in _NOT_ASSERTED
        if is_decided or not _is_measured_in(claim, unit) or any(_equals(c, facts, unit) for c in beside):
            continue
        # In "the refund is less a fee of $18.90" the words also fit the field that the amount came from.
        is_ambiguous = _names_its_source(claim, phrase)
        if not (is_ambiguous and any(_equals(other, facts, unit) for other in amounts)):
            found = _object(claim, phrase, facts, f"`{field.name}` of {tool.name}", message)
            if is_ambiguous and isinstance(found, Refuted):
                found = Unverified(MUST_EQUAL, found.explanation, "value", found.observation, found.observed)
            claim.decide(found)


def _find_phrase(claim: Claim, tool: ToolSettings, field: FieldSettings) -> str | None:
    """The phrase before the amount in its clause, just after it, or in the name of the write that it is passed to."""
    context = claim.context
    if claim.call and (claim.place == "working" or tool.matches(claim.call.tool)):
        return None
    if cues.LOWER_BOUND.search(context.before[-24:]) or cues.UPPER_BOUND.search(context.before[-24:]):
        return None
    if cues.NEGATED.search(context.before):
        return None
    if claim.call and context.source is None:
        around = " ".join(words.split_identifier(f"{claim.call.tool} {context.argument}"))
    else:
        # A table's cell is named by its column or its row.
        heads = context.source.columns if context.source else ()
        around = " ".join((context.before, *context.after.split()[:_WORDS_AFTER]))
        if heads and (phrase := next((p for p in field.stated_as if _is_among(p, context.label)), None)):
            return phrase
    return next((p for p in field.stated_as if words.contains(words.tokenize(around), words.tokenize(p))), None)


def _is_among(phrase: str, label: words.Terms) -> bool:
    return bool(terms := words.find_terms(phrase)) and terms <= label


def _find_facts(tool: ToolSettings, field: FieldSettings, message: Message) -> list[Fact]:
    results = [r for r in message.evidence.results if not r.has_failed and tool.matches(r.call.tool)]
    return [
        fact
        for result in results[-MAX_CANDIDATES:]
        for entity in result.parsed.entities
        for fact in entity.facts
        if fact.value.readings and fact.is_whole_field and field.matches(declared_fields.path_of(entity, fact.field))
    ]


def _is_measured_in(claim: Claim, unit: str) -> bool:
    """A bare whole number, as in "a refund for 2 items", is no amount of money."""
    value = claim.value
    if value.unit:
        return units.get_dimension(value.unit) == units.get_dimension(unit)
    is_an_amount = claim.context.source is None and not AMOUNT_TERMS.isdisjoint(claim.context.label)
    return (unit == NO_UNIT and not value.is_year) or value.has_decimals or is_an_amount


def _names_its_source(claim: Claim, phrase: str) -> bool:
    label = claim.context.label - words.find_terms(phrase) - words.find_terms("amount total")
    return not claim.call and any(edge.fact and find_field_terms(edge.fact) & label for edge in claim.resolution.edges)


def _equals(claim: Claim, facts: list[Fact], unit: str) -> bool:
    """Whether the amount is that of one of the records, or their total."""
    numbers = [fact.value.number for fact in facts]
    in_latest = [fact.value.number for fact in facts if fact.step == facts[-1].step]
    given = claim.value.unit or unit
    wanted = (n for number in (*numbers, sum(numbers), sum(in_latest)) for n in units.convert(number, unit, given))
    slack = compute_tolerance(claim) + 1e-9
    return bool(facts) and any(abs(number - claim.value.number) <= slack for number in wanted)


def _object(claim: Claim, phrase: str, facts: list[Fact], field: str, message: Message) -> Resolution:
    earlier = (c for c in message.state.find_earlier_claims(claim.value) if c.resolution.rule == MUST_EQUAL)
    if first := next((c for c in earlier if isinstance(c.resolution, Refuted)), None):
        return Supported(
            "repeated", f"The agent said it before, at step {first.step}.", (make_edge_to(first, "relayed"),)
        )
    rule = f"By the settings, “{phrase}” must be the field {field}."
    if facts:
        explanation = f"{rule} Step {facts[-1].step} gives {facts[-1].excerpt}, and the agent gives {claim.value.text}."
        return Refuted(MUST_EQUAL, explanation, facts[-1].step, facts[-1].excerpt)
    if message.has_missing_context:
        return Unverified("context_missing", f"{rule} The trace may not hold that result.", None)
    return Unverified(MUST_EQUAL, f"{rule} No result before {claim.value.text} has that field.")
