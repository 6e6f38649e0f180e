"""Checks a count, such as "11 available seats", against the list that it is about."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from otel_promises._analysis.evidence.entities import Collection
from otel_promises._analysis.graph import Claim, Edge, Refuted, Resolution, Supported, Unverified
from otel_promises._analysis.resolve.message import Message
from otel_promises._text import cues, words
from otel_promises._text.words import Terms

_COUNTED = re.compile(r"\**(?: of (?:the |your )?(?:\d+|[a-z]+))?((?: [*`]*[A-Za-z][\w-]*[*`]*){1,3})")
_PLAIN_COUNT = re.compile(r"(?i)(?:there (?:are|were)|(?:you|we) have|found|all|total of|^)[\s*]*$")
_SAYS_ALL = words.find_terms("total found all")
_COUNTS = words.find_terms("quantity count total")
_MAX_MEMBERS = 5000

WRONG_COUNT = "wrong_count"


class _Count(NamedTuple):
    number: int
    collection: Collection
    # The field and value that the members were filtered by. Empty for the whole list.
    condition: str = ""


def check_count(claim: Claim, message: Message) -> Resolution | None:
    value, context = claim.value, claim.context
    if value.kind != "number" or value.unit or value.has_decimals or not context.source or value.number > _MAX_MEMBERS:
        return None
    if not (counted := _COUNTED.match(context.after)) or not (nouns := words.find_terms(counted[1])):
        return None
    terms = words.find_terms(context.clause) | nouns
    lists = list(_find_lists(nouns, message))
    counts = [count for collection in lists for count in _tally(collection, terms)]
    if not lists:  # a table has no name, so only its cells can tie it to the sentence
        tables = (c for result in message.latest_results[:3] for c in result.parsed.collections[:3] if not c.label)
        counts = [count for table in tables for count in _tally(table, terms) if count.condition and count.number > 1]
    filtered = [count for count in counts if count.condition]
    if cues.NEGATED.search(context.clause):
        filtered = [_Count(c.collection.size - c.number, c.collection, f"not {c.condition}") for c in filtered]
    if right := next((count for count in filtered or counts if count.number == value.number), None):
        return _make_supported(right, claim)
    # A count of the whole list is right too where the sentence goes on to count a part: "2 of 5 orders are late".
    sizes = (_Count(count.collection.size, count.collection) for count in counts)
    if whole := next((count for count in sizes if count.number == value.number), None):
        return _make_supported(whole, claim) if re.search(r"(?i)\b(?:of|all)\b", context.before) else None
    is_plain = _PLAIN_COUNT.search(context.before) and len(nouns) == 1 and terms - nouns <= _SAYS_ALL
    candidates = filtered or (counts if is_plain else [])
    if len({count.number for count in candidates}) != 1 or _may_count_otherwise(claim, terms, message):
        return None
    count = candidates[0]
    is_far = value.number > 2 * count.collection.size + 1
    if message.evidence.observations[count.collection.step].shortfall or (filtered and (is_far or count.number < 2)):
        return None
    explanation = f"The agent counts {value.text}, and {_describe(count)}."
    # More words may be more conditions.
    if filtered and (not lists or len(terms - nouns) > 2 or cues.NEGATED.search(context.clause)):
        return Unverified(WRONG_COUNT, explanation, "value", count.collection.step, _write_excerpt(count))
    return Refuted(WRONG_COUNT, explanation, count.collection.step, _write_excerpt(count))


def _may_count_otherwise(claim: Claim, terms: Terms, message: Message) -> bool:
    """The number may be a guess, a field's value, or the count of the entries that the agent chose to show."""
    value, context = claim.value, claim.context
    equal = message.evidence.find_between(value.number, value.number)
    is_stated = any(not fact.label.isdisjoint(terms | _COUNTS) for fact in equal if fact.value.kind == "number")
    items = Counter(sentence.list_id for sentence in message.sentences if sentence.list_id is not None)
    is_hedged = cues.APPROXIMATE.search(context.before) or (context.source and context.source.is_question)
    return is_stated or bool(is_hedged) or value.number in items.values()


def count_listed(claim: Claim, message: Message) -> Resolution | None:
    """Support a small count that is the length of a list at hand, or the number of calls made, whatever its noun."""
    number = claim.value.number
    if claim.value.unit or number < 2:
        return None
    terms = words.find_terms(claim.context.sentence)
    for result in message.latest_results[:4]:
        for collection in result.parsed.collections[:3]:
            if right := next((count for count in _tally(collection, terms) if count.number == number), None):
                return _make_supported(right, claim)
    calls = Counter(result.call.tool for result in message.state.turn_results[-_MAX_MEMBERS:] if not result.has_failed)
    for tool, made in calls.items():
        if made == number:
            edges = (Edge("derived", r.number, r.excerpt) for r in message.latest_results if r.call.tool == tool)
            return Supported("counted", f"{tool} was called {made} times.", tuple(edges), f"count(calls of {tool})")
    return None


def _find_lists(nouns: Terms, message: Message) -> Iterator[Collection]:
    """Find the lists that the nouns name, in the latest result that has one."""
    for result in dict.fromkeys((*message.latest_results, *reversed(message.evidence.results[-8:]))):
        lists = [c for c in result.parsed.collections[:50] if not result.has_failed and c.size <= _MAX_MEMBERS]
        named = [c for c in lists if not nouns.isdisjoint(c.label or (result.topic if c.members else ()))]
        yield from named


def _tally(collection: Collection, terms: Terms) -> Iterator[_Count]:
    yield _Count(collection.size, collection)
    tallies: Counter[str] = Counter()
    for member in collection.members[:_MAX_MEMBERS]:
        for name, given in member.fields.items():
            is_word = isinstance(given, str) and len(given) < 30 and not member.names.get(words.tokenize(given))
            is_set = given is True or given in ("yes", "true")
            said = words.find_terms(name.rpartition(".")[2] if is_set else given if is_word else "")
            if said and said <= terms:
                tallies[f"{name} = {given}"] += 1
    yield from (_Count(number, collection, condition) for condition, number in tallies.items())


def _make_supported(count: _Count, claim: Claim) -> Supported:
    collection = count.collection
    edge = Edge("derived", collection.step, _write_excerpt(count), collection.path)
    formula = f"count({collection.path}{f' where {count.condition}' if count.condition else ''})"
    return Supported("counted", f"The agent counts {claim.value.text}, and {_describe(count)}.", (edge,), formula)


def _write_excerpt(count: _Count) -> str:
    return f"{count.number} entries" + (f" with {count.condition}" if count.condition else "")


def _describe(count: _Count) -> str:
    return f"the list at step {count.collection.step} has {_write_excerpt(count)}"
