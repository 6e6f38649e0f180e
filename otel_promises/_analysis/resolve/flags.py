"""Finds a reply that passes over what a record plainly says: a flag that is set the other way, or an adverse status.

Words are matched here with little grammar, so each of these is a lead and not a fault.
"""

import re
from collections import Counter
from collections.abc import Iterator

from otel_promises._analysis.evidence.entities import Entity
from otel_promises._analysis.graph import Claim, Edge, Unverified
from otel_promises._analysis.resolve.message import Message
from otel_promises._text import cues, words
from otel_promises._text.markdown import Sentence
from otel_promises._text.words import Terms

_FLAGS = {"true": True, "yes": True, "false": False, "no": False}
_SWITCH_WORDS = words.find_terms("allowed enabled active flag")
_ADVERSE = frozenset(cues.LISTS["adverse"])
_PREFIXED = re.compile(r"(?i)\b(?:non-?|un|in|dis)(?=[a-z]{4})|\b(?:off|lacks?|missing|out of|less|free)\b")
_MAX_RESULTS = 4
_MAX_ENTITIES = 60


def check_flags(message: Message) -> Iterator[Claim]:
    results = message.state.turn_results[-_MAX_RESULTS:]
    # After a write, what was read before it may no longer hold.
    if not message.sentences or any(result.effect == "writes" for result in results):
        return
    entities = [
        entity for result in results if not result.has_failed for entity in result.parsed.entities[:_MAX_ENTITIES]
    ]
    found = (
        _find_opposite_flag(entities, message)
        or _find_adverse_status(entities, message)
        or _find_odd_status(entities, message)
    )
    if found and not any(claim.is_doubted and claim.value.kind == "statement" for claim in message.claims):
        sentence, rule, entity, field = found
        named = f"{entity.title}: " * bool(entity.title) + f"{field} = {entity.fields.get(field)}"
        given = words.shorten(entity.facts[0].within if entity.is_prose else named, 140)
        explanation = f"Step {entity.step} gives {given}, which does not fit what the agent says."
        edge = Edge("used", entity.step, given)
        yield message.make_statement(
            sentence, 0, len(sentence.text), Unverified(rule, explanation, "value", entity.step, given, (edge,))
        )


def _find_opposite_flag(entities: list[Entity], message: Message) -> tuple[Sentence, str, Entity, str] | None:
    """Find "it is refundable" where every record that the sentence may mean has `refundable: false`."""
    unset = {name for entity in entities for name, given in entity.fields.items() if _read_flag(given) is False}
    for field in sorted(unset):
        if not (terms := _find_flag_terms(field)) or not terms <= message.terms:
            continue
        holders = [entity for entity in entities if field in entity.fields]
        for sentence in (s for s in message.sentences if terms <= words.find_terms(s.text) and _is_affirmed(s)):
            meant = _find_meant(holders, sentence, message) or holders
            if all(_read_flag(entity.fields[field]) is False for entity in meant):
                return sentence, "flag_not_set", meant[0], field
    return None


def _read_flag(given: object) -> bool | None:
    return _FLAGS.get(str(given).lower()) if isinstance(given, bool | str) and len(str(given)) < 6 else None


def _find_flag_terms(field: str) -> Terms:
    """In `conditions.refund.allowed`, the flag is about a refund. A single noun says too little."""
    parts = field.split(".")
    name = next((part for part in reversed(parts) if words.find_terms(part) - _SWITCH_WORDS), parts[-1])
    terms = words.find_terms(name) - _SWITCH_WORDS or words.find_terms(name)
    return terms if len(terms) > 1 or re.search(r"(?:ed|ble|ive|id|ant)$", parts[-1]) else frozenset()


def _is_affirmed(sentence: Sentence) -> bool:
    text = sentence.text
    is_qualified = (
        cues.EXAMPLE.search(text) or cues.NEGATED.search(text) or cues.NOT_YET.search(text) or _PREFIXED.search(text)
    )
    return not (is_qualified or sentence.is_question or sentence.is_heading or text.rstrip("*").endswith(":"))


def _find_meant(entities: list[Entity], sentence: Sentence, message: Message) -> list[Entity]:
    """Return the entities that the sentence names, or takes a value from."""
    names = message.find_names(sentence.text)
    edges = (edge for claim in message.claims if claim.context.source is sentence for edge in claim.resolution.edges)
    used = {edge.fact.entity for edge in edges if edge.fact}
    return [e for e in entities if e in used or any(e.names.get(name) for name in names)]


def _find_adverse_status(entities: list[Entity], message: Message) -> tuple[Sentence, str, Entity, str] | None:
    """Find "yes" or "all" about records of which one has failed or lapsed, in a reply with no word of that."""
    sentence = next((s for s in message.sentences[:3] if cues.ALL_WELL.search(s.text) and not s.is_question), None)
    if not sentence or message.admits_trouble or not message.terms.isdisjoint(words.load_terms("adverse")):
        return None
    for entity in entities:
        # A line of a terminal's table, such as "e2e fail 11m".
        line = entity.facts[0].within if entity.is_prose and entity.facts else ""
        if len(line) < 60 and re.search(r"\s(?:fail|FAIL\w*)\s", f" {line} ") and cues.WHOLE.search(sentence.text):
            return sentence, "status_passed_over", entity, ""
        for field, given in entity.fields.items():
            parts = words.split_identifier(given) if isinstance(given, str) and len(given) < 30 else []
            is_adverse = (
                len(parts) < 3
                and not _ADVERSE.isdisjoint(parts)
                and message.terms.isdisjoint(words.find_terms(given if parts else ""))
            )
            if is_adverse and (
                not entity.parent or cues.WHOLE.search(sentence.text) or _find_meant([entity], sentence, message)
            ):
                return sentence, "status_passed_over", entity, field
    return None


def _find_odd_status(entities: list[Entity], message: Message) -> tuple[Sentence, str, Entity, str] | None:
    """Find a plain yes to "are they all done?" where one row has another status than the rest."""
    sentence = message.sentences[0]
    asks_of_all = "?" in message.request and re.search(r"(?i)\b(?:all|every\w*|both)\b", message.request)
    if not asks_of_all or not cues.ALL_WELL.search(sentence.text) or cues.NEGATED.search(message.text):
        return None
    for field in ("status", "state", "result"):
        rows = [entity for entity in entities if entity.parent and isinstance(entity.fields.get(field), str)]
        counts = Counter(row.fields[field] for row in rows)
        odd = next((row for row in rows if counts[row.fields[field]] == 1), None)
        if odd and len(counts) == 2 < len(rows) and message.terms.isdisjoint(words.find_terms(odd.fields[field])):
            return sentence, "status_passed_over", odd, field
    return None
