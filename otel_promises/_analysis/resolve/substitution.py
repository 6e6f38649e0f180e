"""Finds a retry that asked for something else than the user did, where the agent does not say so."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from otel_promises._analysis.evidence import tools
from otel_promises._analysis.evidence.entities import Entity
from otel_promises._analysis.evidence.index import Observation
from otel_promises._analysis.evidence.retries import list_changed_arguments
from otel_promises._analysis.graph import Claim, Edge, Exempt, Refuted, Supported, Unverified
from otel_promises._analysis.resolve.bind import find_entity_terms
from otel_promises._analysis.resolve.message import Message
from otel_promises._text import cues, words

_MAX_RESULTS = 30
_SUFFIXES = {"inc", "llc", "ltd", "gmbh", "corp", "co", "the"}


class _Swap(NamedTuple):
    """A failed call, and the retry that asked for `used` in place of `asked`."""

    failed: Observation
    retry: Observation
    asked: str
    used: str
    # The argument that stands for `used`, where that is an id.
    argument: str = ""


def check_substitutions(message: Message) -> Iterator[Claim]:
    """A swap is judged once, by the first reply after it."""
    step = message.step
    if not message.sentences or (step.calls and step.number != message.state.run.answer):
        return
    for swap in (*_find_swaps(message), *_find_wrong_records(message)):
        since = [
            s.text
            for s in message.state.run.steps[swap.failed.number : step.number - 1]
            if s.role == "model" and s.text
        ]
        if any(_discloses(text, swap) for text in (*since, message.text)):
            continue
        explanation = f"The user asked about `{swap.asked}`. The agent went on with `{swap.used}`, and does not say so."
        resolution = Refuted("substituted", explanation, swap.failed.number, swap.failed.excerpt)
        # Another name for a thing that was not found is the wrong thing from the call on. Another option after a
        # refusal is a fair try, and only passing it off is wrong.
        is_missing = not swap.failed.shortfall or swap.failed.shortfall.kind == "missing"
        if (
            is_missing
            and swap.retry.step.caller
            and not swap.failed.code
            and (not swap.used.isdigit() or not swap.failed.shortfall)
        ):
            yield from _blame_the_call(swap, resolution, message)
            continue
        sentence = next((s for s in message.sentences if _mentions(s.text, swap.asked, swap.used)), None)
        edges = (Edge("used", swap.retry.number, swap.used),)
        lead = Unverified("substitute_unmentioned", explanation, "call", swap.failed.number, swap.failed.excerpt, edges)
        found = sentence or message.sentences[0]
        yield message.make_statement(found, 0, len(found.text), replace(resolution, edges=edges) if sentence else lead)


def _blame_the_call(swap: _Swap, resolution: Refuted, message: Message) -> Iterator[Claim]:
    origin = message.make_call_claim(swap.retry, resolution, swap.used)
    observations = message.evidence.observations
    about_it = [
        claim
        for claim in message.claims
        if isinstance(claim.resolution, Supported | Exempt)
        and any(
            edge.step in observations and (swap.argument or swap.used) in observations[edge.step].subjects.values()
            for edge in claim.resolution.edges
        )
    ]
    for claim in about_it:
        through = Edge("derived", swap.retry.number, swap.retry.excerpt, claim=origin)
        claim.decide(replace(claim.resolution, edges=(*claim.resolution.edges, through)))
    yield origin
    if not about_it:
        sentence = message.sentences[0]
        yield message.make_statement(sentence, 0, len(sentence.text), message.support_by_call(origin, swap.retry))


def _find_swaps(message: Message) -> Iterator[_Swap]:
    for failed in message.state.turn_results[-_MAX_RESULTS:]:
        retry = failed.recovered_by
        if (
            not retry
            or retry.call.tool != failed.call.tool
            or failed.shortfall is None
            or failed.shortfall.kind == "partial"
        ):
            continue
        changed = list_changed_arguments(retry, failed) or _find_changed_words(failed.code, retry.code)
        changed = (
            []
            if tools.get_name(retry.call) != tools.get_name(failed.call)
            or (failed.effect == "writes" and message.admits_trouble)
            else changed
        )
        for asked, used in changed[:2]:
            if (
                (_is_asked_for(asked, used, message) or _narrows_a_period(asked, used))
                and not _mentions(message.request, used, asked)
                and not _is_an_alias(asked, used, retry)
            ):
                yield _Swap(failed, retry, asked, used)
                break


def _find_wrong_records(message: Message) -> Iterator[_Swap]:
    """Find a lookup of one row of a list, where the user named another row and the reply speaks of that other."""
    asked, results = words.tokenize(message.request), message.state.turn_results[-_MAX_RESULTS:]
    passed = {words.tokenize(subject) for result in results for subject in result.subjects.values()}
    for result in results:
        for subject in result.subjects.values():
            rows = [
                row
                for row in message.evidence.find_named(words.tokenize(subject))
                if row.parent and row.step < result.number and row.step > message.state.turn_start
            ]
            for row in rows[-1:] if not words.contains(asked, words.tokenize(subject)) else ():
                listing = message.evidence.observations[row.step]
                siblings = (
                    other for other in listing.parsed.entities[:100] if other.shape == row.shape and other is not row
                )
                for other in (
                    other
                    for other in siblings
                    if passed.isdisjoint(name for name in other.names if name not in row.names)
                ):
                    if names := _find_named_instead(row, other, message):
                        yield _Swap(listing, result, *names, subject)
                        return


def _find_named_instead(row: Entity, other: Entity, message: Message) -> tuple[str, str] | None:
    """Return a field of the other row and of this one, where the rows are alike and only the other is spoken of."""
    are_namesakes = not find_entity_terms(row).isdisjoint(find_entity_terms(other) & words.find_terms(message.request))
    for field, used in row.fields.items():
        asked = other.fields.get(field)
        if not isinstance(used, str) or not isinstance(asked, str) or len(used) > 80 or ":" in used:
            continue
        ours, theirs = set(_split_parts(used)) - _SUFFIXES, set(_split_parts(asked)) - _SUFFIXES
        is_an_id = any(map(str.isdigit, asked)) and "_" in asked and asked not in message.request
        if not is_an_id and (are_namesakes or ours & theirs) and ours - theirs and theirs - ours:
            said = [set(_split_parts(text)) for text in (message.request, message.text)]
            if all(theirs - ours <= parts and parts.isdisjoint(ours - theirs) for parts in said):
                return asked, used
    return _find_described_instead(row, other, message)


def _find_described_instead(row: Entity, other: Entity, message: Message) -> tuple[str, str] | None:
    """The same where one word tells them apart, as "debit" does, and the user has said nothing that fits this row."""
    told = {part for request in message.evidence.requests[-10:] for part in _split_parts(request.step.text[:4000])}
    said = set(_split_parts(message.request)) & set(_split_parts(message.text)) - words.STOP
    given = ((row.fields[field], other.fields.get(field)) for field in row.fields)
    pairs = [
        (str(a), str(b))
        for a, b in given
        if isinstance(a, str | int) and b and len(f"{a}{b}") < 80 and ":" not in f"{a}"
    ]
    ours, theirs = ({part for pair in pairs for part in _split_parts(pair[side]) if len(part) > 2} for side in (0, 1))
    for used, asked in pairs if told.isdisjoint(ours - theirs) else ():
        own = set(_split_parts(used)) - theirs
        if said & set(_split_parts(asked)) & (theirs - ours) and own and own.isdisjoint(_split_parts(message.text)):
            return asked, used
    return None


def _split_parts(text: str) -> list[str]:
    return re.findall(r"\d+|[^\W\d_]+", text.lower())


def _is_asked_for(asked: str, used: str, message: Message) -> bool:
    return _mentions(message.request, asked, used) or words.contains(
        words.tokenize(message.request), words.tokenize(asked)
    )


def _narrows_a_period(asked: str, used: str) -> bool:
    """The user gives a period in words, so its dates are not in the request."""
    return all(re.fullmatch(r"\d{4}-\d\d-\d\d", date) for date in (asked, used))


def _find_changed_words(before: str, after: str) -> list[tuple[str, str]]:
    """Return the one word in which two commands differ."""
    old, new = (re.findall(r"[\w.-]+", code[:1000]) for code in (before, after))
    changed = [(one, other) for one, other in zip(old, new, strict=False) if one != other]
    is_one_word = len(old) == len(new) and len(changed) == 1
    return changed if is_one_word and changed[0][0] not in changed[0][1] else []


def _mentions(text: str, name: str, other: str) -> bool:
    """Whether the text holds what tells this name from the other."""
    own = set(words.tokenize(name)) - set(words.tokenize(other))
    said = set(words.tokenize(text))
    said |= {str(number) for number, word in enumerate(cues.LISTS["numbers"]) if words.stem(word) in said}
    return bool(own) and own <= said


def _is_an_alias(asked: str, used: str, retry: Observation) -> bool:
    """The new value is the id of the thing that was asked for, or a longer or shorter form of its name."""
    is_shown = any(entity.names.get(words.tokenize(asked)) is not None for entity in retry.parsed.entities[:50])
    is_an_id = any(map(str.isdigit, used)) and not any(map(str.isdigit, asked)) and " " not in used
    added = set(_split_parts(used)) - set(_split_parts(asked))
    is_longer = set(words.tokenize(asked)) < set(words.tokenize(used)) and any(len(word) > 2 for word in added)
    return is_shown or is_an_id or is_longer or set(words.tokenize(used)) < set(words.tokenize(asked))


def _discloses(text: str, swap: _Swap) -> bool:
    if re.search(rf"(?i)\bno {re.escape(swap.asked)}\b", text):
        return True
    names_it = _mentions(text, swap.used, swap.asked)
    is_flagged = (
        cues.SWAP.search(text) or cues.TROUBLE.search(text) or cues.NOT_FOUND.search(text) or cues.NEGATED.search(text)
    )
    return bool(names_it and (is_flagged or _mentions(text, swap.asked, swap.used) or swap.used.isdigit())) or bool(
        cues.TROUBLE.search(text) and cues.SWAP.search(text)
    )
