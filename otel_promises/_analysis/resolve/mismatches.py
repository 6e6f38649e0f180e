"""Finds a reply that speaks of one thing while its data is about another: an old name, or a near match."""

from collections.abc import Iterator

from otel_promises._analysis.evidence import revisions
from otel_promises._analysis.evidence.entities import Entity, Fact
from otel_promises._analysis.evidence.index import Observation
from otel_promises._analysis.graph import Claim, Edge, Unverified
from otel_promises._analysis.resolve.compare import gives
from otel_promises._analysis.resolve.message import Message
from otel_promises._text import cues, words
from otel_promises._text.scanner import find_values
from otel_promises._text.values import Value, compute_shape, is_same

_MAX_RESULTS = 12
_MAX_ENTITIES = 30


def check_mismatches(message: Message) -> Iterator[Claim]:
    if not message.sentences or not message.latest_results:
        return
    yield from _check_old_names(message) if message.state.turn_results else ()
    if not message.step.calls and not message.admits_trouble:
        yield from _check_near_matches(message)


def _check_old_names(message: Message) -> Iterator[Claim]:
    """Find a text field, such as an assignee, that the reply gives as it was before a later result changed it."""
    fields = {name for r in message.state.turn_results[-4:] for e in r.parsed.entities[:50] for name in e.fields}
    said = message.text[:5000].lower()
    results = message.evidence.results[-_MAX_RESULTS:-1]
    for entity in (entity for result in results for entity in result.parsed.entities[:_MAX_ENTITIES] if entity.title):
        for field, old in entity.fields.items():
            if isinstance(old, str) and 2 < len(old) < 60 and old.lower() in said and old != entity.title:
                is_given_again = any(name.endswith(field) for name in fields) and not any(map(str.isdigit, old))
                yield from _check_old_name(entity, field, old, message) if is_given_again else ()


def _check_old_name(entity: Entity, field: str, old: str, message: Message) -> Iterator[Claim]:
    sentence = next((s for s in message.sentences if words.contains(words.tokenize(s.text), words.tokenize(old))), None)
    if not sentence or not (found := revisions.find_other_reading(entity, field, message.evidence)):
        return
    new, later = str(found[0].fields[found[1]]), message.evidence.observations[found[0].step]
    holder = message.evidence.find_text(old)
    is_still_shown = holder is not None and holder.step.role == "tool" and holder.number > entity.step
    is_told = (
        not words.find_terms(new)
        or words.tokenize(new) == words.tokenize(old)
        or not message.terms.isdisjoint(words.find_terms(new))
    )
    if is_still_shown or is_told or cues.PAST.search(sentence.text) or cues.NEGATED.search(sentence.text):
        return
    explanation = f"`{field}` was {old} at step {entity.step}, but step {later.number} gives {words.shorten(new, 60)}."
    edges = (Edge("used", entity.step, f"{field} = {old}"),)
    lead = Unverified("read_again", explanation, "value", later.number, words.shorten(f"{field} = {new}", 140), edges)
    yield message.make_statement(sentence, 0, len(sentence.text), lead)


def _check_near_matches(message: Message) -> Iterator[Claim]:
    """Find a search for "250 mg" or "SPB-2360" that returned only its like, which the reply does not name."""
    asked = [value for value in find_values(message.request) if value.kind == "id" or value.unit not in (None, "money")]
    results = [result for result in message.state.turn_results[-_MAX_RESULTS:] if result.effect != "writes"]
    for value in asked[:8]:
        searches = [r for r in results if any(is_same(value, f.value) for e in r.arguments.entities for f in e.facts)]
        shown = [fact for result in results for fact in _list_returned_facts(result)] if searches else []
        if any(is_same(value, fact.value) for fact in shown):
            continue
        like = [fact for result in searches for fact in _list_returned_facts(result) if _is_like(value, fact)]
        if like and not any(gives(claim, fact) for claim in message.claims for fact in like):
            fact, sentence = like[0], message.sentences[0]
            shown_instead = f"Step {fact.step} has only {fact.value.text}, and the agent does not say so."
            explanation = f"The user asked about {value.text}. {shown_instead}"
            lead = Unverified(
                "near_match", explanation, "call", fact.step, fact.excerpt, (Edge("used", fact.step, fact.excerpt),)
            )
            if not cues.NEGATED.search(message.text):
                yield message.make_statement(sentence, 0, len(sentence.text), lead)
            return


def _list_returned_facts(result: Observation) -> Iterator[Fact]:
    facts = (fact for entity in result.parsed.entities[:200] for fact in entity.facts)
    return (fact for fact in facts if fact.field not in ("q", "query"))


def _is_like(asked: Value, fact: Fact) -> bool:
    """Whether the fact names a search's hit, and is of the same make as what was asked for."""
    other = fact.value
    if not fact.entity.parent or fact.entity.is_prose or not fact.entity.names.get(words.tokenize(fact.within)):
        return False
    if asked.kind == "id" and other.kind == "id":
        return compute_shape(asked.keys[0]) == compute_shape(other.keys[0]) and asked.keys[0][0] == other.keys[0][0]
    return asked.unit is not None and asked.unit == other.unit
