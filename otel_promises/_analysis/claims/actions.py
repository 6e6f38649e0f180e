"""Finds the actions that an agent says it took."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from otel_promises._text import cues, words
from otel_promises._text.markdown import Sentence
from otel_promises._text.words import Terms

_GROUPS = [words.find_terms(group) for group in cues.LISTS["actions"]]
GENERAL_VERBS = words.load_terms("general_actions")
SPECIFIC_VERBS = frozenset().union(*_GROUPS)

_MENTAL_VERBS = frozenset(map(words.stem, cues.LISTS["mental_actions"]))

_PARTICIPLE = re.compile(
    r"\b(?:[A-Za-z]{2,}ed|(?i:sent|made|paid|told|bought|swept|set|reset|frozen?|withdr[ae]wn?))\b"
)
_ADVERBS = r"(?:(?:\w+ly|just|now|also|already|then|all|both|gone ahead and|went ahead and) )*"
_BY_THE_AGENT = re.compile(rf"(?i)\b(?:I|we)(?:['’]ve| have)? {_ADVERBS}$")
_JUST_DONE = re.compile(
    rf"(?i)(?:\b(?:has|have) {_ADVERBS}been|['’]s been|\b(?:is|are) now|\bsuccessfully) {_ADVERBS}$"
)
_STATE = re.compile(rf"(?i)(?:\b(?:is|are|was|were|has|have)|['’](?:s|re)) {_ADVERBS}$")
_JOINED = re.compile(rf"(?i)(?:\band|,) {_ADVERBS}$")
# "Refunded $20." and "Record created."
_OPENS_A_REPORT = re.compile(rf"(?i)\W*(?:done\W+)?{_ADVERBS}$")
_FOLLOWS_A_REPORT = re.compile(r"(?: (?:the|a|an|it|to|your|her|his|their|all|both|you|them|as)\b| ?[$€£#`\d]|[.!]|$)")


@dataclass(frozen=True, slots=True)
class Action:
    """A clause that reports an action, such as "I have refunded the order"."""

    start: int
    end: int
    verb: str
    # The terms that may stand for this action in a tool's name. Empty for a verb such as "updated".
    kin: Terms
    # The terms of the clause, but for the verb.
    object: Terms
    # "I refunded it" and "it has been refunded" report an action. "It is refunded" may only describe a state.
    is_reported: bool
    is_first_person: bool

    @property
    def is_known(self) -> bool:
        return self.verb in SPECIFIC_VERBS or self.verb in GENERAL_VERBS


def find_synonyms(verb: str) -> Terms:
    return frozenset().union(*(group for group in _GROUPS if verb in group))


def find_actions(sentence: Sentence, *, is_a_note: bool = False) -> Iterator[Action]:
    """A note leaves out its auxiliaries: "Account unlocked"."""
    text, previous = sentence.text, None
    for match in () if sentence.is_question or sentence.is_heading else _PARTICIPLE.finditer(text):
        verb = min(words.find_terms(match[0]), default="")
        before, after = text[: match.start()].replace("*", "")[-80:], text[match.end() :].replace("*", "")
        is_first_person = _BY_THE_AGENT.search(before) is not None
        is_known = verb in SPECIFIC_VERBS or verb in GENERAL_VERBS
        if not is_known and (verb in _MENTAL_VERBS or not verb):
            previous = Action(0, 0, verb, frozenset(), frozenset(), True, True) if is_first_person else previous
            continue
        opens = _OPENS_A_REPORT.fullmatch(before) or (len(text.split()) == 2 and len(after) == 1)
        is_terse = (
            opens
            and _FOLLOWS_A_REPORT.match(after)
            and (sentence.list_id is None or re.match(r" (?:the|`|a)\b|.`", after))
        )
        if previous and _JOINED.search(before):
            is_first_person, is_reported = previous.is_first_person, previous.is_reported
        else:
            is_reported = bool(
                is_first_person
                or is_terse
                or (is_a_note and not re.search(r"\d+ \w+s are $", before))
                or _JUST_DONE.search(before)
            )
            if not is_reported and not (is_known and _STATE.search(before)):
                continue
        start, end = next((clause for clause in sentence.clauses if match.start() < clause[1]), (0, len(text)))
        lead = text[start : match.start()]
        if cues.NEGATED.search(lead) or cues.NOT_YET.search(lead if is_first_person else text[: match.start()]):
            continue
        if cues.CORRECTED.search(text[start:end]) and verb == "make":
            continue
        terms = words.find_terms(text[start:end]) - {verb}
        previous = Action(
            start,
            end,
            verb,
            find_synonyms(verb) or _find_synonyms_by_object(after),
            terms,
            is_reported,
            is_first_person,
        )
        yield previous


def _find_synonyms_by_object(after: str) -> Terms:
    """In "issued a refund" the noun names the action."""
    noun = re.match(r" (?:a|an|the|your) (?:\S+ )?(refund|credit|payment|transfer|order|reservation|booking)\b", after)
    return find_synonyms(words.stem(noun[1])) if noun else frozenset()
