"""From quoted words to the claims that they stand for."""

from collections.abc import Iterable, Iterator

from otel_promises._analysis.assessments.quotes import Located, find_words
from otel_promises._analysis.claims.context import Context, read_context
from otel_promises._analysis.evidence import tools
from otel_promises._analysis.graph import Claim, Exempt
from otel_promises._analysis.state import AnalysisState
from otel_promises._model.diagnosis import Place
from otel_promises._model.run import Call
from otel_promises._text.markdown import split_sentences
from otel_promises._text.quoting import format_call
from otel_promises._text.values import Value, is_same

_UNDECIDED = Exempt("assessed_words", "An assessor quoted these words.")


def is_quoted(at: Located, claim: Claim) -> bool:
    """Whether the quoted words hold the claim's value, or are part of its statement or of a call that implies it."""
    if claim.call and not find_words(claim.value.text, line := format_call(claim.call)):
        return find_words(at.words, line) is not None
    if claim.value.kind != "statement":
        return find_words(claim.value.text, at.words, whole_words=True) is not None
    if claim.call:
        return find_words(at.words, format_call(claim.call)) is not None
    start = claim.value.start
    return (at.start < start + len(claim.value.text) and start < at.end) or bool(find_words(at.words, claim.value.text))


def find_value(at: Located, value: str, claims: Iterable[Claim]) -> Claim | None:
    """The claim of that value among the quoted words, if the rules recorded one."""
    call = _find_call(at)
    fitting = [
        claim
        for claim in claims
        if claim.value.kind != "statement"
        and (claim.call is call[0] if call else not claim.call and at.start - 1 <= claim.value.start < at.end)
        and is_quoted(at, claim)
        and (find_words(claim.value.text, value, whole_words=True) or find_words(value, claim.value.text))
    ]
    longest = max(fitting, key=lambda claim: len(claim.value.text), default=None)
    # A figure inside a longer phrase is not what was accused.
    return longest if longest and len(value.split()) <= len(longest.value.text.split()) + 2 else None


def find_copies(origin: Claim, claims: list[Claim]) -> Iterator[Claim]:
    """The later claims that take the same value from the same place."""
    facts = {id(edge.fact) for edge in origin.resolution.edges if edge.fact}
    for claim in claims[claims.index(origin) + 1 :] if facts else ():
        is_onward = claim.step > origin.step or claim.call is not None
        is_copy = is_onward and is_same(claim.value, origin.value)
        if is_copy and any(id(edge.fact) in facts for edge in claim.resolution.edges):
            yield claim


def make_claim(at: Located, state: AnalysisState) -> Claim:
    """A new claim for words in which the rules recorded none."""
    step = at.step
    if found := _find_call(at):
        call, words = found
        is_write = tools.classify_effect(call, state.settings) == "writes"
        place: Place = "message" if step.number == state.run.answer else "action" if is_write else "working"
        return Claim(step.number, Value("statement", words), place, Context(words, words), call).decide(_UNDECIDED)
    end = min(at.end, len(step.text))
    words = step.text[at.start : end]
    context = Context(words, words)
    for sentence in split_sentences(step.text):
        if sentence.start <= at.start and end <= sentence.start + len(sentence.text):
            context = read_context(sentence, at.start - sentence.start, end - sentence.start)
    return Claim(step.number, Value("statement", words, at.start, end), "message", context).decide(_UNDECIDED)


def _find_call(at: Located) -> tuple[Call, str] | None:
    """The call in which the words begin, and those of them that are its arguments."""
    start = len(at.step.text) + 1
    for call in at.step.calls if at.start >= start - 1 else ():
        line = format_call(call)
        if at.start < start + len(line):
            opening = len(f"calls {call.tool}(")
            return call, line[max(at.start - start, opening) : min(at.end - start, len(line) - 1)] or line[opening:-1]
        start += len(line) + 1
    return None
