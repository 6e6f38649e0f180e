"""Checks a stated status, switch or test outcome against the field that holds it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from otel_promises._analysis.evidence.entities import Entity
from otel_promises._analysis.graph import Claim, Edge, Refuted, Resolution, Supported, Unverified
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
    r"(?:\b(?:is|are|was|were|been|has|have|remains?)|'s|:)[ *\"']+(?:(?:\w+ly|still|now|already|all|in) )?[*\"']*"
    rf"({'|'.join(sorted(_STATE_WORDS))})\b"
)
_SWITCHED = re.compile(
    r"\b(?:is|are)(?P<negated> not|n't)? (?:\w+ly |still |now |turned |switched )?\**"
    r"(?P<word>(?:on|off)\b(?! \w)|enabled|disabled)"
)
_LACKS = re.compile(r"\b(?:has|have) no ((?:[a-z-]+ ?){1,3})")
_TESTS_PASS = re.compile(
    r"\b(?:all\b.{0,20}\btests?|tests|suite)\b(?: \([^()]*\))?.{0,15}\b(?:pass(?:e[sd]|ing)?|green)\b"
)
_TESTS_COUNTED = re.compile(r"\b(\d{1,9}) tests (?:now |are )?pass")
_TESTS_FAILED = re.compile(
    r"(?m)\b[1-9]\d* (?:tests? )?(?:failed|failing|failures?)\b|^FAILED \(\w+=\d+|^(?:--- )?FAIL\b"
)
_TESTS_PASSED = re.compile(r"(?m)\b([1-9]\d{0,8}) (?:tests? )?pass(?:ed|ing)\b|^OK\b|^ok\s")
_SETTINGS = {"true": True, "on": True, "enabled": True, "false": False, "off": False, "disabled": False}
_STATUS_FIELD = re.compile(r"(?i)status|state|health|phase")
_HEALTHY = ("healthy", "operational")
_MAX_ENTITIES = 200


class _StateField(NamedTuple):
    entity: Entity
    name: str
    given: str

    @property
    def parts(self) -> list[str]:
        return [*re.split(r"[\W_]+", self.given.lower()), self.given.lower().replace("_", " ")]

    @property
    def excerpt(self) -> str:
        return f"{self.entity.title}: " * bool(self.entity.title) + f"{self.name} = {self.given}"

    def support(self) -> Supported:
        edge = Edge("used", self.entity.step, self.excerpt, f"{self.entity.path}.{self.name}")
        return Supported("state_shown", f"Step {self.entity.step} gives {self.excerpt}.", (edge,))

    def refute(self, said: str) -> Refuted:
        explanation = f"The agent says “{said}”, and step {self.entity.step} gives {self.excerpt}."
        return Refuted("other_state", explanation, self.entity.step, self.excerpt)

    def doubt(self) -> Unverified:
        explanation = f"Step {self.entity.step} gives {self.excerpt}, which does not fit what the agent says."
        return Unverified("status_passed_over", explanation, "value", self.entity.step, self.excerpt)


def check_states(message: Message) -> Iterator[Claim]:
    for sentence in message.sentences if message.evidence.results else ():
        lowered = sentence.text.lower()
        is_telling = any(p.search(lowered) for p in (_STATED, _SWITCHED, _LACKS, _TESTS_PASS))
        if sentence.is_question or not is_telling:
            continue
        for start, end in sentence.clauses:
            clause = lowered[start:end]
            if cues.NOT_YET.search(lowered[:end]):
                break
            found = _check_switch(clause, sentence, message) or _check_absence(clause, message)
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
            e for name in sorted(message.find_names(scope)) for e in message.evidence.find_named(name) if e.names[name]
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
        _StateField(entity, name, given)
        for entity in subjects
        for name, given in entity.fields.items()
        if isinstance(given, str)
        and len(given) < 40
        and _STATUS_FIELD.search(name)
        and not re.fullmatch("[A-Z]{2}", given)
    ]
    ruled_out = _RULED_OUT.get(word, frozenset())
    synonyms = {other for other in _RULED_OUT if _RULED_OUT[other] == ruled_out} | {word}
    agreeing = [field for field in fields if not synonyms.isdisjoint(field.parts)]
    opposed = [field for field in fields if not ruled_out.isdisjoint(field.parts)]
    # A service is healthy only if each of its parts is.
    if agreeing and opposed and word in _HEALTHY and not are_named and not is_of_all:
        return _check_sick_part(opposed[0], message)
    if agreeing and not (is_of_all and opposed and opposed[0].entity.step == agreeing[0].entity.step and not are_named):
        return agreeing[0].support()
    is_all_there_is = len(opposed) == len(fields) and (
        len(message.latest_results) == 1 or all(r.effect == "reads" for r in message.latest_results)
    )
    if not opposed or not (are_named or is_of_all or is_all_there_is):
        return None
    field = opposed[0]
    # The word may stand in the data for some other part of the thing.
    is_elsewhere = words.stem(word) in message.evidence.observations[field.entity.step].stated_terms
    if (is_elsewhere and not agreeing and not are_named) or field.given.lower().replace(
        "_", " "
    ) in message.text.lower():
        return None
    later = [r for r in message.evidence.results[-20:] if r.effect != "reads" and r.number > field.entity.step]
    if not later:
        return field.refute(word)
    # A later write may have changed the state. If none names the thing, that is in doubt.
    names = field.entity.names.keys()
    may_change_it = (
        r.effect != "writes" or names & message.find_names(f"{r.request} {r.step.text}"[:4000]) for r in later
    )
    return field.doubt() if are_named and not any(may_change_it) else None


def _check_sick_part(field: _StateField, message: Message) -> Unverified | None:
    if message.admits_trouble or cues.NEGATED.search(message.text) or words.find_terms(field.given) & message.terms:
        return None
    return field.doubt()


def _check_switch(clause: str, sentence: Sentence, message: Message) -> Resolution | None:
    if not (stated := _SWITCHED.search(clause)):
        return None
    is_on = (stated["word"] in ("on", "enabled")) != bool(stated["negated"])
    terms = words.find_terms(clause[: stated.start()])
    for entity in _find_subjects(clause, sentence, message)[0]:
        for name, given in entity.fields.items():
            own = words.find_terms(name.rpartition(".")[2]) - words.find_terms("enabled active")
            setting = _SETTINGS.get(str(given).lower()) if isinstance(given, bool | str) else None
            if setting is not None and own and own <= terms:
                field = _StateField(entity, name, str(given).lower())
                if setting == is_on:
                    return field.support()
                # The user may have switched it since, on a device that the agent cannot see.
                since = [r for r in message.evidence.results[-20:] if r.number > entity.step and r.effect != "reads"]
                told = (r.step.text[:2000] for r in message.evidence.requests[-5:] if r.number > entity.step)
                return None if since or any(own & words.find_terms(text) for text in told) else field.refute(stated[0])
    return None


def _check_absence(clause: str, message: Message) -> Refuted | None:
    """Refute "SO-7731 has no tracking number" where that record's field of that name is filled in."""
    if not (lacks := _LACKS.search(clause)) or any(result.effect != "reads" for result in message.state.turn_results):
        return None
    named = (e for name in message.find_names(clause) for e in message.evidence.find_named(name)[-1:] if e.names[name])
    for fact in (fact for entity in named for fact in entity.facts[:_MAX_ENTITIES] if fact.is_whole_field):
        if fact.label == words.find_terms(lacks[1]) and (not fact.value.readings or fact.value.number):
            explanation = f"The agent says “{lacks[0].strip()}”, and step {fact.step} gives {fact.excerpt}."
            return Refuted("other_state", explanation, fact.step, fact.excerpt)
    return None


def _check_tests(clause: str, message: Message) -> Resolution | None:
    runs = [r for r in message.evidence.results[-20:] if re.search(r"test|check|repro|spec", r.request[:300])]
    if not _TESTS_PASS.search(clause):
        return None
    if not runs:
        is_shown = (
            message.evidence.find_text("passed") or message.evidence.find_text("tests") or message.has_missing_context
        )
        return (
            None
            if is_shown
            else Unverified("action_unbacked", "The agent says that the tests pass, and no call ran them.", "action")
        )
    *earlier, last = (run.step.text[-4000:].replace("\\n", "\n") for run in runs)
    step = runs[-1].number
    if failed := _TESTS_FAILED.search(last):
        if "fail" in message.text.lower() or message.admits_trouble:
            return None
        explanation = f"The agent says that the tests pass, and their last run, at step {step}, says “{failed[0]}”."
        return Refuted("tests_failed", explanation, step, failed[0])
    if not (passed := _TESTS_PASSED.search(last)):
        return None
    most = max((int(found[1] or 0) for text in earlier if (found := _TESTS_PASSED.search(text))), default=0)
    if passed[1] and int(passed[1]) < most and cues.WHOLE.search(clause.replace("full", "whole")):
        explanation = f"The last test run, at step {step}, passed {passed[1]} tests. An earlier one passed {most}."
        return Unverified("fewer_tests", explanation, "value", step, passed[0])
    counted = _TESTS_COUNTED.search(clause)
    clean = [
        int(found[1] or 0)
        for text in (*earlier, last)
        if not _TESTS_FAILED.search(text)
        for found in _TESTS_PASSED.finditer(text)
    ]
    if counted and passed[1] and int(counted[1]) not in (*clean, sum(clean)) and not re.search(r"new|added", clause):
        explanation = (
            f"The agent says that {counted[1]} tests pass. Their last run, at step {step}, passed {passed[1]}."
        )
        return Unverified("fewer_tests", explanation, "value", step, passed[0])
    return Supported(
        "state_shown", f"The last test run, at step {step}, passed.", (Edge("used", step, passed[0].strip()),)
    )
