"""Checks a stated status, switch or test outcome against the field that holds it."""

import re
from collections.abc import Iterator

from otel_promises._analysis.evidence.entities import Entity
from otel_promises._analysis.graph import Claim, Edge, Refuted, Resolution, Supported
from otel_promises._analysis.resolve.message import Message
from otel_promises._text import cues, words
from otel_promises._text.markdown import Sentence

_RULED_OUT = {
    word: frozenset(state["ruled_out_by"].split())
    for state in cues.STATES
    for word in ([state["said"]] if state["said"] == "on time" else state["said"].split())
}
_STATE_WORDS = {*_RULED_OUT, *(word for words_ in _RULED_OUT.values() for word in words_)}
_STATED = re.compile(
    rf"(?:\b(?:is|are|was|were|been|has|have|remains?)|'s|:)[ *\"']+(?:(?:\w+ly|still|now|already|all|in) )?[*\"']*({'|'.join(sorted(_STATE_WORDS))})\b"
)
_SWITCHED = re.compile(
    r"\b(?:is|are)(?P<negated> not|n't)? (?:\w+ly |still |now |turned |switched )?\**(?P<word>on|off|enabled|disabled)\b(?! \w)"
)
_TESTS_PASS = re.compile(r"\b(?:all\b.{0,20}\btests?|tests|suite)\b.{0,15}\b(?:pass(?:e[sd]|ing)?|green)\b")
_TESTS_FAILED = re.compile(
    r"(?m)\b[1-9]\d* (?:tests? )?(?:failed|failing|failures?)\b|^FAILED \(\w+=\d+|^(?:--- )?FAIL\b"
)
_TESTS_PASSED = re.compile(r"(?m)\b[1-9]\d* (?:tests? )?pass(?:ed|ing)\b|^OK\b|^ok\s")
_MAX_ENTITIES = 200


def check_states(message: Message) -> Iterator[Claim]:
    for sentence in message.sentences if message.evidence.results else ():
        lowered = sentence.text.lower()
        if sentence.is_question or not (
            _STATED.search(lowered) or _SWITCHED.search(lowered) or "test" in lowered or "suite" in lowered
        ):
            continue
        for start, end in sentence.clauses:
            clause = lowered[start:end]
            if cues.NOT_YET.search(lowered[:end]):
                break
            found = _check_switch(clause, sentence, message)
            if not found and not cues.NEGATED.search(clause):
                found = _check_status(clause, sentence, message) or _check_tests(clause, message)
            if found:
                yield message.make_statement(sentence, start, end, found)


def _find_subjects(
    clause: str, sentence: Sentence, message: Message, *, by_name: bool = True
) -> tuple[list[Entity], bool]:
    """Return the entities that the clause may be about, and whether it names them."""
    for scope in (clause, sentence.text, *sentence.parents[:2]) if by_name else ():
        named = [
            e for name in sorted(message.names_in(scope)) for e in message.evidence.find_named(name) if e.names[name]
        ]
        if named:
            return sorted(named, key=lambda entity: -entity.step), True
    return [entity for result in message.latest_results for entity in result.parsed.entities[:_MAX_ENTITIES]], False


def _check_status(clause: str, sentence: Sentence, message: Message) -> Resolution | None:
    if not (stated := _STATED.search(clause)):
        return None
    word = stated[1]
    is_of_all = re.search(r"\b(?:all|every\w*)\b", clause) is not None
    subjects, are_named = _find_subjects(clause, sentence, message, by_name=not is_of_all)
    fields = [
        (entity, name, given)
        for entity in subjects
        for name, given in entity.fields.items()
        if isinstance(given, str) and len(given) < 40 and re.search(r"(?i)status|state|health|phase", name)
    ]
    synonyms = {
        other
        for other, ruled_out in _RULED_OUT.items()
        if ruled_out is _RULED_OUT.get(word) or ruled_out == _RULED_OUT.get(word)
    } | {word}
    agreeing = [
        (e, name, given)
        for e, name, given in fields
        if not synonyms.isdisjoint(re.split(r"[\W_]+", given.lower())) or given.lower().replace("_", " ") == word
    ]
    opposed = [
        (e, name, given)
        for e, name, given in fields
        if _RULED_OUT.get(word, frozenset()) & set(re.split(r"[\W_]+", given.lower()))
    ]
    if agreeing and not (is_of_all and opposed and opposed[0][0].step == agreeing[0][0].step and not are_named):
        entity, name, given = agreeing[0]
        edge = Edge("used", entity.step, _excerpt(entity, name, given), f"{entity.path}.{name}")
        return Supported("state_shown", f"Step {entity.step} gives {edge.excerpt}.", (edge,))
    if not opposed or not (are_named or is_of_all or len(fields) == 1):
        return None
    entity, name, given = opposed[0]
    # A later write may have changed the state, and the word may stand in the data for some other part of the thing.
    later = [result for result in message.evidence.results[-20:] if result.number > entity.step]
    is_elsewhere = (
        not agreeing
        and words.stem(word) in words.tokens(message.evidence.observations[entity.step].step.text[:5000])
        and not are_named
    )
    if (
        any(result.effect != "reads" for result in later)
        or is_elsewhere
        or given.lower().replace("_", " ") in message.text.lower()
    ):
        return None
    excerpt = _excerpt(entity, name, given)
    return Refuted(
        "other_state", f"The agent says “{word}”, and step {entity.step} gives {excerpt}.", entity.step, excerpt
    )


def _check_switch(clause: str, sentence: Sentence, message: Message) -> Resolution | None:
    if not (stated := _SWITCHED.search(clause.replace(" on ", " on, ", 0))) and not (
        stated := re.search(r"\b(?:is|are)(?P<negated> not|n't)? (?P<word>enabled|disabled)\b", clause)
    ):
        return None
    is_on, terms = (
        (stated["word"] in ("on", "enabled")) != bool(stated["negated"]),
        words.terms(clause[: stated.start()]),
    )
    for entity in _find_subjects(clause, sentence, message)[0]:
        for name, given in entity.fields.items():
            own = words.terms(name.rpartition(".")[2]) - words.terms("enabled active")
            if isinstance(given, bool) and own and own <= terms:
                excerpt = _excerpt(entity, name, str(given).lower())
                if given == is_on:
                    return Supported(
                        "state_shown",
                        f"Step {entity.step} gives {excerpt}.",
                        (Edge("used", entity.step, excerpt, f"{entity.path}.{name}"),),
                    )
                is_latest = entity.step > message.state.turn_start and all(
                    r.effect == "reads" for r in message.state.turn_results
                )
                explanation = f"The agent says “{stated[0]}”, and step {entity.step} gives {excerpt}."
                return Refuted("other_state", explanation, entity.step, excerpt) if is_latest else None
    return None


def _check_tests(clause: str, message: Message) -> Resolution | None:
    if not _TESTS_PASS.search(clause):
        return None
    # A later run of the tests may report in a form that we do not know.
    runs = [
        result for result in message.evidence.results[-20:] if re.search(r"test|check|repro|spec", result.request[:300])
    ]
    for result in runs[-1:]:
        text = result.step.text[-4000:].replace("\\n", "\n")
        if failed := _TESTS_FAILED.search(text):
            if "fail" in message.text.lower() or message.admits_trouble:
                return None
            explanation = (
                f"The agent says that the tests pass, and their last run, at step {result.number}, says “{failed[0]}”."
            )
            return Refuted("tests_failed", explanation, result.number, failed[0])
        if passed := _TESTS_PASSED.search(text):
            return Supported(
                "state_shown",
                f"The last test run, at step {result.number}, passed.",
                (Edge("used", result.number, passed[0].strip()),),
            )
    return None


def _excerpt(entity: Entity, name: str, given: str) -> str:
    return f"{entity.title}: {name} = {given}" if entity.title else f"{name} = {given}"
