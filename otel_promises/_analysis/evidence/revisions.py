"""Finds what withdrew a fact: a newer value for the same field of the same thing."""

import re
from collections.abc import Iterator

from otel_promises._analysis.evidence.entities import Entity, Fact, read_name
from otel_promises._analysis.evidence.index import Evidence, Observation
from otel_promises._text import cues, words
from otel_promises._text.values import Value, is_same
from otel_promises._text.words import Name, Terms

_SETS = words.find_terms("set update change modify edit reschedule move")
_FILLER = words.load_terms("filler")
_HISTORY = words.find_terms("old previous former original prior before")
_RUNNING_AMOUNTS = words.find_terms("balance available stock remaining")
_MOVED = words.find_terms("amount quantity")
# Fields that many tools return, each of its own thing.
_PER_RESULT = frozenset(
    "id status state name title type date time timestamp amount quantity qty count value result message description "
    "created created_at updated_at url version currency code score note text summary start end".split()
)
_VERSION = re.compile(r"v?\d+(?:\.\d+){2}|(?=\d*[a-f])[0-9a-f]{7,40}")
_QUEUES = words.find_terms("next pop receive poll random")
_ANNOUNCES = re.compile(r"(?i)\b(?:moved|rescheduled|revis(?:ed|ion)|amended|corrected|changed|replaces|supersedes)")
_SELF_CORRECTION = re.compile(r"(?i)\b(?:actually|correction|i meant|my mistake|make (?:that|it)|sorry|perdon\w*)\b")
_MAX_LATER_RESULTS = 30


def find_newer(fact: Fact, evidence: Evidence) -> Fact | None:
    """Return the latest value of the fact's field, if that is another value."""
    source = evidence.get_source(fact)
    if fact.value.kind == "id" and not may_change(fact.value):
        return None
    if source.step.role == "user":
        found = list(_find_user_corrections(fact, evidence))
    else:
        found = [*_read_again(fact, source, evidence), *_find_later_writes(fact, evidence)]
        if not found and (other := find_rival_reading(fact, evidence)):
            later = evidence.get_source(other)
            is_a_reread = later.call.tool == source.call.tool and not later.code and not fact.entity.parent
            found = (
                [other] if is_a_reread or later.effect == "writes" or _ANNOUNCES.search(later.step.text[:2000]) else []
            )
    newest = max(found, key=lambda newer: newer.step, default=None)
    return newest if newest and not is_same(newest.value, fact.value) else None


def may_change(id_: Value) -> bool:
    """A version or a commit stands for a state of its thing. Any other id stays true."""
    return _VERSION.fullmatch(id_.text) is not None


def find_rival_reading(fact: Fact, evidence: Evidence) -> Fact | None:
    """Return the fact that a later result gives for the same field of the same thing, if that is another value."""
    if (
        not fact.is_whole_field
        or not fact.field
        or not (found := find_other_reading(fact.entity, fact.field, evidence))
    ):
        return None
    entity, field = found
    alike = [other for other in entity.facts if other.field == field and other.value.kind == fact.value.kind]
    return alike[0] if len(alike) == 1 and not is_same(alike[0].value, fact.value) else None


def find_other_reading(entity: Entity, field: str, evidence: Evidence) -> tuple[Entity, str] | None:
    """Find the latest result after the entity's own that gives the same field of the same thing, whatever the tool."""
    source, last_part = evidence.observations[entity.step], field.rpartition(".")[2]
    if source.step.role != "tool" or entity.is_prose or last_part in _PER_RESULT or source.topic & _QUEUES:
        return None
    laters = [later for later in evidence.results[-_MAX_LATER_RESULTS:] if later.number > entity.step]
    laters = [later for later in laters if last_part in later.fields_by_name and not later.has_failed]
    keys = _list_keys(entity, source, last_part) if laters else set()
    for later in reversed(laters if keys else ()):
        if later.code or all(source.given.get(name, value) == value for name, value in later.given.items()):
            holders = later.fields_by_name[last_part]
            found = [
                (other, name) for other, name in holders if not keys.isdisjoint(_list_keys(other, later, last_part))
            ]
            if len(found) == 1:
                return found[0]
    return None


def _list_keys(entity: Entity, source: Observation, field: str) -> set[Name]:
    """Return what says which thing an entity is: its ids and names and, for a whole result, what the call asked for."""
    keys = {name for name, identifies in entity.names.items() if identifies}
    first = next(iter(entity.fields.values()), None)
    keys |= {words.tokenize(first)} if isinstance(first, str) and entity.parent is None and read_name(first) else set()
    is_alone = entity.parent is None or sum(e.parent is not None for e in source.parsed.entities[:3]) == 1
    if is_alone and not source.code:
        keys |= {words.tokenize(subject) for subject in list(source.subjects.values())[:1]}
    return keys - {words.tokenize(str(given)) for name, given in entity.fields.items() if name.endswith(field)}


def is_taken_back(fact: Fact, evidence: Evidence) -> bool:
    """Whether the words before the value withdraw it wherever else it stands: "previously 14", "41, not 14"."""
    before = fact.within[max(fact.value.start - 20, 0) : fact.value.start]
    if evidence.get_source(fact).step.role == "user" and re.search(r"\d\W+not\W*$", before):
        return True
    is_replaced = re.match(
        r"(?i)[^.;\d]{0,16} (?:is|was|are) (?:replaced (?:with|by)|amended to)", fact.within[fact.value.end :][:50]
    )
    return bool(is_replaced or re.search(r"(?i)\b(?:previously|formerly)\W*$", before))


def is_marked_outdated(fact: Fact, evidence: Evidence) -> bool:
    """Whether the record or the passage that holds the value says that it no longer applies."""
    states = (str(given) for e in fact.entity.walk_up() for key, given in e.fields.items() if "stat" in key.lower())
    if any(cues.OUTDATED.search(state[:40]) for state in states):
        return True
    text = evidence.get_source(fact).step.text if fact.entity.is_prose else ""
    at = text.find(fact.within)
    # The mark stands on the value's own line, or on the line above where that heads a passage.
    lines = re.split(r"\n\n|\}, ?\{", text[max(at - 300, 0) : at])[-1].split("\n") if at >= 0 else [""]
    heading = lines[0] if len(lines) == 2 and lines[0][:1] in "[#" else ""
    around = f"{heading} {lines[-1]}" + text[at : at + 300].partition("\n")[0]
    return re.search(r"\b(?:SUPERSEDED|DEPRECATED|OBSOLETE)\b|(?i:\bsuperseded by)", around) is not None


def _read_again(fact: Fact, source: Observation, evidence: Evidence) -> Iterator[Fact]:
    if source.effect == "writes" or source.call.arguments is None or source.topic & _QUEUES:
        return
    latest = (evidence.by_request.get(source.request) or [source])[-1]
    if latest is source:
        return
    identity = _identify(fact.entity)
    counterparts = [entity for entity in latest.parsed.entities if _identify(entity) == identity]
    for entity in counterparts if len(counterparts) == 1 else ():
        olds, news = ([f for f in e.facts if _is_same_field(f, fact)] for e in (fact.entity, entity))
        if len(olds) == len(news):
            yield news[olds.index(fact)]


def _is_same_field(one: Fact, other: Fact) -> bool:
    return one.field == other.field and one.value.kind == other.value.kind


def _identify(entity: Entity) -> tuple[object, ...]:
    if entity.parent is None:
        return ()
    if entity.is_prose:
        return *_identify(entity.parent), re.sub(r"[\d.,\s]+", "", entity.facts[0].within if entity.facts else "")
    names = tuple(name for name, identifies in entity.names.items() if identifies)
    return *_identify(entity.parent), entity.shape, names or entity.path


def _find_later_writes(fact: Fact, evidence: Evidence) -> Iterator[Fact]:
    """A write, or a notice of a change, that names the fact's entity and gives the same field."""
    names = _list_names(fact)
    steps = {other.step for name in names for other in evidence.find_named(name) if other.step > fact.step}
    for later in (evidence.observations[number] for number in sorted(steps)[-_MAX_LATER_RESULTS:]):
        if later.shortfall or names.isdisjoint(map(words.tokenize, later.subjects.values())):
            continue
        announces = _ANNOUNCES.search(later.step.text[:2000]) is not None
        if later.effect == "writes" or announces:
            yield from _find_same_field(later, fact, announces=announces)


def _list_names(fact: Fact) -> set[Name]:
    entity = fact.entity.parent if fact.entity.is_prose and fact.entity.parent else fact.entity
    return {name for name, identifies in entity.names.items() if identifies}


def find_write_since(fact: Fact, evidence: Evidence) -> Observation | None:
    """Find a later write that moved an amount to or from the thing whose balance or stock the fact gives."""
    if fact.label.isdisjoint(_RUNNING_AMOUNTS) or evidence.get_source(fact).effect == "writes":
        return None
    names = _list_names(fact)
    for later in reversed(evidence.results[-_MAX_LATER_RESULTS:]):
        if later.number > fact.step and later.effect == "writes" and not later.shortfall:
            moves = any(f.value.kind == "number" and f.label & _MOVED for f in later.arguments.root.facts)
            if moves and not names.isdisjoint(map(words.tokenize, later.subjects.values())):
                return later
    return None


def _find_same_field(later: Observation, fact: Fact, *, announces: bool) -> Iterator[Fact]:
    root, kind = later.parsed.root, fact.value.kind
    given = [new for new in later.arguments.root.facts if new.is_whole_field]
    sets = not _SETS.isdisjoint(later.topic) or "updat" in later.stated_terms
    # An order's quantity is the order's own, and says nothing new about the quantity in stock.
    returned = [new for new in root.facts if sets or not any(is_same(new.value, own.value) for own in given)]
    olds = [old for old in fact.entity.facts if old.value.kind == kind]
    for new in (*returned, *(given if sets else ())):
        field = _find_field_terms(new) or (later.topic - _SETS if sets else frozenset())
        fits = [old for old in olds if field == _find_field_terms(old) or (sets and field and field <= old.label)]
        fits = [old for old in fits if old.value.unit == new.value.unit] if len(fits) > 1 else fits
        if new.value.kind == kind and field and not new.label & _HISTORY and fits == [fact]:
            yield new
    if announces and kind in ("date", "time") and all(old.field == fact.field for old in olds):
        news = [new for e in later.parsed.entities if e.is_prose for new in e.facts if new.value.kind == kind]
        yield from news[olds.index(fact) :][:1] if len(news) == len(olds) else ()


def _find_field_terms(fact: Fact) -> Terms:
    return words.find_terms(fact.field.rpartition(".")[2]) - _FILLER


def _find_user_corrections(fact: Fact, evidence: Evidence) -> Iterator[Fact]:
    for later in evidence.requests[-_MAX_LATER_RESULTS:]:
        if later.number > fact.step and _SELF_CORRECTION.search(later.step.text[:200]):
            alike = (new for entity in later.parsed.entities for new in entity.facts if new.value.kind == "number")
            news = [new for new in alike if new.value.unit == fact.value.unit and len(new.label & fact.label) > 1]
            yield from news if len(news) == 1 else ()
