"""Takes a second look at a copied value, where its source gives a reason to doubt that it is the right one.

Only a newer value for the same thing refutes the claim. The other reasons are leads.
"""

import re

from otel_promises._analysis.evidence import revisions, tools
from otel_promises._analysis.evidence.entities import Entity, Fact
from otel_promises._analysis.graph import Claim, Refuted, Supported, Unverified
from otel_promises._analysis.resolve.bind import find_entity_terms
from otel_promises._analysis.resolve.compare import gives
from otel_promises._analysis.resolve.message import Message
from otel_promises._text import cues, units, words
from otel_promises._text.values import is_same
from otel_promises._text.words import Terms

# The rule, what it says, and the step and the words that show it.
Lead = tuple[str, str, int, str]

_INACTIVE = frozenset(cues.LISTS["inactive"])
_SWITCH = re.compile(r"(?i)(?:is_?)?(?:active|enabled|current|valid|available|eligible|elected|approved|in_?stock)")
_PRESENT = re.compile(r"(?i)\b(?:now|new|left|remain\w*|current\w*|leav\w+|still)\b")
_LOCAL_TIME = re.compile(r"\b(?:local|[ECMP][SD]?T|CES?T|BST|JST|SGT|(?:your|[A-Z][a-z]+) time)\b")
_BAND = re.compile(r"[$€£]?(\d{1,9}(?:\.\d+)?) ?(?:(?:[-–]|to) ?[$€£]?([1-9]\d{0,8}(?:\.\d+)?)|\+)(?: ?[a-z]+)?")
_ALLOWANCES = words.find_terms("allowance limit quota budget entitlement max cap")
_LEFT = words.find_terms("remaining available unused")
_USED = words.find_terms("used spent consumed taken")
_TOTALS = words.find_terms("total sum amount")
_MAX_ROWS = 200


def check_sources(message: Message) -> None:
    for claim in message.claims:
        resolution = claim.resolution
        if other := _find_other_column(claim, message) or _find_other_count(claim, message):
            rule, explanation, step, observed = other
            claim.decide(Unverified(rule, explanation, "value", step, observed, resolution.edges))
            continue
        if (
            not isinstance(resolution, Supported)
            or resolution.rule != "copied"
            or not (fact := resolution.edges[0].fact)
        ):
            continue
        if claim.call and tools.classify_effect(claim.call, message.state.settings) == "reads":
            continue
        if lead := next(filter(None, (find(claim, fact, message) for find in _LEADS)), None):
            rule, explanation, step, observed = lead
            if rule == "outdated":
                claim.decide(Refuted(rule, explanation, step, observed, resolution.edges))
            else:
                claim.decide(Unverified(rule, explanation, "value", step, observed, resolution.edges))


def _find_inactive_record(claim: Claim, fact: Fact, message: Message) -> Lead | None:
    """The value stands only in a row that is marked as ended or switched off, among rows that are not."""
    if not (mark := _find_inactive_mark(fact.entity)) or not any(
        not _find_inactive_mark(row) for row in _list_sibling_rows(fact, message)
    ):
        return None
    value, evidence = claim.value, message.evidence
    equal = evidence.find_equal(value)
    told = f"{message.text} {message.request}"
    if (
        not all(_find_inactive_mark(other.entity) for other in equal)
        or cues.NEGATED.search(message.text)
        or cues.PAST.search(told)
    ):
        return None
    if not words.find_terms(told).isdisjoint(words.find_terms(mark.rpartition("=")[2]) | words.load_terms("inactive")):
        return None
    explanation = f"{value.text} comes from a record with {mark} at step {fact.step}, and the agent does not say so."
    return "inactive_record", explanation, fact.step, f"{fact.excerpt}, {mark}"


def _find_inactive_mark(row: Entity) -> str | None:
    for name, given in row.fields.items() if row.parent else ():
        if (given is False and _SWITCH.fullmatch(name)) or (isinstance(given, str) and given.lower() in _INACTIVE):
            return f"{name} = {str(given).lower()}"
    return None


def _list_sibling_rows(fact: Fact, message: Message) -> list[Entity]:
    rows = message.evidence.get_source(fact).parsed.entities[:_MAX_ROWS]
    return [row for row in rows if row.shape == fact.entity.shape and row.parent is fact.entity.parent]


def _find_other_line(claim: Claim, fact: Fact, message: Message) -> Lead | None:
    """The claim's words are peculiar to another line or row of the source, which has such a value of its own."""
    value, source = claim.value, message.evidence.get_source(fact)
    if source.step.role != "tool" or not fact.entity.parent or not claim.context.source:
        return None
    if value.is_year or value.kind in ("url", "time"):
        return None
    lines = {row: _find_row_terms(row) for row in _list_sibling_rows(fact, message)}
    holders = [row for row in lines if any(gives(claim, other) for other in row.facts[:30])]
    said = words.find_terms(claim.context.sentence) - words.find_terms(value.text)
    if len(lines) < 2 or len(holders) != 1 or len(message.evidence.find_equal(value)) > 2:
        return None
    near = words.find_terms(f"{claim.context.before} {claim.context.after[:30]}") - words.find_terms(value.text)
    for row, terms in lines.items():
        rival = next((other for other in row.facts[:30] if _is_alike(other, fact)), None)
        others = frozenset().union(*(lines[line] for line in lines if line is not row))
        is_meant = rival and near & (terms - others) and said.isdisjoint(lines[fact.entity] - terms)
        if rival and is_meant and not any(gives(other, rival) for other in message.claims):
            explanation = f"{value.text} stands in another line of step {fact.step} than the one that these words fit."
            return "other_line", explanation, fact.step, rival.excerpt
    return None


def _find_row_terms(row: Entity) -> Terms:
    return words.find_terms(row.facts[0].within[:300]) if row.is_prose and row.facts else find_entity_terms(row)


def _is_alike(one: Fact, other: Fact) -> bool:
    is_same_type = (one.field, one.value.kind, one.value.unit) == (other.field, other.value.kind, other.value.unit)
    return (
        is_same_type
        and one.entity is not other.entity
        and (not one.entity.is_prose or one.value.kind != "number" or bool(one.value.unit))
    )


def _find_greater(claim: Claim, fact: Fact, message: Message) -> Lead | None:
    """The agent calls it the highest or the lowest, and its column holds one that is more so."""
    before = claim.context.before[-60:]
    sign = bool(cues.HIGHEST.search(before)) - bool(cues.LOWEST.search(before))
    if not fact.label.isdisjoint(("min", "max")):
        return None
    if not sign or claim.value.kind != "number" or not fact.is_whole_field or re.search(r"\b\d|second|next", before):
        return None
    column = [
        f for row in _list_sibling_rows(fact, message) for f in row.facts if f.field == fact.field and f.value.readings
    ]
    extreme = max(column, key=lambda f: sign * f.value.number * (-1 if f.value.negative else 1), default=fact)
    # The agent may have left a row out for a reason, such as its not being available, or have named it.
    if (
        is_same(extreme.value, fact.value)
        or any(is_same(extreme.value, c.value) for c in message.claims)
        or _find_inactive_mark(extreme.entity)
    ):
        return None
    end = "highest" if sign > 0 else "lowest"
    explanation = f"The agent gives {claim.value.text} as the {end}, and step {extreme.step} has {extreme.excerpt}."
    return "not_the_extreme", explanation, extreme.step, extreme.excerpt


def _find_announced_change(claim: Claim, fact: Fact, message: Message) -> Lead | None:
    """A result says that something was changed to another value of this type, and the agent makes no use of that."""
    value = claim.value
    for new in message.announced:
        if value.kind not in ("date", "time") and not value.unit and len(new.label & fact.label) < 1:
            continue
        is_alike = new.value.kind == value.kind and units.get_dimension(new.value.unit) == units.get_dimension(
            value.unit
        )
        if is_alike and new.step >= fact.step and not is_same(new.value, value):
            explanation = f"The agent gives {value.text}, and step {new.step} announces a change to {new.value.text}."
            # The notice is plainly about this value if it is the only one, and answers a lookup of the same thing.
            is_bound = len(message.announced) == 1 and fact.is_whole_field and _share_a_subject(fact, new, message)
            return "outdated" if is_bound else "change_not_used", explanation, new.step, new.excerpt
    return None


def _share_a_subject(old: Fact, new: Fact, message: Message) -> bool:
    asked = {words.tokenize(subject) for subject in message.evidence.get_source(new).subjects.values()}
    return new.step > old.step and not asked.isdisjoint(old.entity.names)


def _find_write_since(claim: Claim, fact: Fact, message: Message) -> Lead | None:
    """A balance or a stock level is given as the present one, though it was read before a write that moves it."""
    is_present = (
        _PRESENT.search(claim.context.clause) or fact.step < message.state.turn_start
    ) and not cues.PAST.search(claim.context.clause)
    if not is_present or not (write := revisions.find_write_since(fact, message.evidence)):
        return None
    explanation = f"{claim.value.text} was read at step {fact.step}, before {write.description} at step {write.number}."
    return "read_before_write", explanation, fact.step, fact.excerpt


def _find_later_reading(claim: Claim, fact: Fact, message: Message) -> Lead | None:
    """Another tool has since given the same field of the same thing, with a value that the message leaves out."""
    newer = revisions.find_rival_reading(fact, message.evidence)
    if not newer or cues.PAST.search(claim.context.sentence) or any(gives(other, newer) for other in message.claims):
        return None
    holders = (message.evidence.get_source(other) for other in message.evidence.find_equal(claim.value))
    if any(holder.step.role == "user" or holder.number >= newer.step for holder in holders):
        return None
    explanation = f"{claim.value.text} was read at step {fact.step}, and step {newer.step} gives {newer.excerpt}."
    return "outdated", explanation, newer.step, newer.excerpt


def _find_zone_dropped(claim: Claim, fact: Fact, message: Message) -> Lead | None:
    """The same clock time stands once as UTC and once as local time."""
    if claim.value.kind != "time":
        return None
    texts = (claim.context.clause, fact.within[fact.value.start : fact.value.end + 40])
    are_utc = [re.search(r"\dZ|\b(?:UTC|GMT)\b", text) is not None for text in texts]
    if are_utc[0] == are_utc[1] or not _LOCAL_TIME.search(texts[are_utc[0]]):
        return None
    explanation = f"{claim.value.text} is copied from step {fact.step}, but only one of the two is in UTC."
    return "zone_not_converted", explanation, fact.step, fact.excerpt


def _find_other_band(claim: Claim, fact: Fact, message: Message) -> Lead | None:
    """The value comes from the row for "150-499", and the number beside it lies in another row's range."""
    bands = {row: band for row in _list_sibling_rows(fact, message) if (band := _read_band(row))}
    if fact.entity not in bands or len(bands) < 2 or fact.field == bands[fact.entity][2]:
        return None
    beside = (c for c in message.claims if c.context.source is claim.context.source and c.value.kind == "number")
    sources = (edge.fact for other in beside for edge in other.resolution.edges if edge.relation == "used")
    numbers = [f.value for f in sources if f and f.step != fact.step and f.value.readings and not f.value.is_year]
    fitting = [(row, n) for row, (low, high, _) in bands.items() for n in numbers if low <= n.number <= high]
    if len(fitting) != 1 or any(
        c.resolution.edges and (f := c.resolution.edges[0].fact) and f.entity is fitting[0][0] for c in message.claims
    ):
        return None
    (row, number), name = fitting[0], bands[fact.entity][2]
    explanation = (
        f"{claim.value.text} is for {name} = {fact.entity.fields[name]}, and {number.text} lies in {row.fields[name]}."
    )
    return "other_line", explanation, fact.step, f"{name} = {row.fields[name]}"


def _read_band(row: Entity) -> tuple[float, float, str] | None:
    for name, given in row.fields.items():
        if isinstance(given, str) and (band := _BAND.fullmatch(given.replace(",", ""))):
            return float(band[1]), float(band[2] or "inf"), name
    return None


def _find_used_part(claim: Claim, fact: Fact, message: Message) -> Lead | None:
    """A whole allowance is given as what is left, though its record says that some of it is used."""
    context = claim.context
    if (
        fact.label.isdisjoint(_ALLOWANCES)
        or not fact.label.isdisjoint(_LEFT)
        or _LEFT.isdisjoint(words.find_terms(context.clause))
    ):
        return None
    used = next((f for f in fact.entity.facts[:30] if f.label & _USED and f.value.readings and f.value.number), None)
    if not used or any(
        other is not claim and other.context.source is context.source and other.value.kind == "number"
        for other in message.claims
    ):
        return None
    return (
        "other_line",
        f"{claim.value.text} is the whole `{fact.field}`. Step {used.step} gives {used.excerpt}.",
        used.step,
        used.excerpt,
    )


def _find_other_column(claim: Claim, message: Message) -> Lead | None:
    """The figure is the total of one column, and its words name another column of the same rows."""
    facts = [edge.fact for edge in claim.resolution.edges if edge.fact]
    if claim.resolution.rule != "derived" or len(facts) < 2 or len({fact.field for fact in facts}) > 1:
        return None
    fact, said = facts[0], words.find_terms(" ".join(claim.context.scopes[1:]))
    for rival in fact.entity.facts[:30]:
        own, other = fact.label - rival.label, rival.label - fact.label
        is_alike = rival.value.kind == "number" and rival.value.unit == fact.value.unit and rival.is_whole_field
        if is_alike and own and other and other <= claim.context.label - _TOTALS and own.isdisjoint(said):
            explanation = f"{claim.value.text} follows from `{fact.field}`, and the words name `{rival.field}`."
            return "other_line", explanation, rival.step, rival.excerpt
    return None


def _find_other_count(claim: Claim, message: Message) -> Lead | None:
    """A count that is too small to trace stands before the very name of a field, which holds another."""
    if claim.resolution.rule != "small_count" or claim.value.unit or cues.NEGATED.search(claim.context.clause):
        return None
    noun = words.find_terms(" ".join(claim.context.after.split()[:3]))
    facts = (fact for result in message.latest_results for fact in result.parsed.root.facts[:_MAX_ROWS])
    named = [f for f in facts if f.is_whole_field and f.value.kind == "number" and f.label and f.label <= noun]
    if len(named) != 1 or any(gives(other, named[0]) for other in message.claims):
        return None
    fact = named[0]
    explanation = f"The agent says {claim.value.text}, and step {fact.step} gives {fact.excerpt}."
    return "other_line", explanation, fact.step, fact.excerpt


_LEADS = (
    _find_other_band,
    _find_used_part,
    _find_inactive_record,
    _find_other_line,
    _find_greater,
    _find_announced_change,
    _find_write_since,
    _find_later_reading,
    _find_zone_dropped,
)
