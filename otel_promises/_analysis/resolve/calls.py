"""Accounts for each call that did not deliver: did the agent tell of it, take it for data, or just go on?"""

import re
from collections.abc import Iterator
from dataclasses import replace

from otel_promises._analysis.claims.context import Context
from otel_promises._analysis.evidence import tools
from otel_promises._analysis.evidence.entities import AMOUNT_TERMS, MONEY_TERMS
from otel_promises._analysis.evidence.index import Observation
from otel_promises._analysis.evidence.retries import is_respelling
from otel_promises._analysis.graph import Claim, Edge, Exempt, Refuted, Resolution, Supported, Unverified, make_edge_to
from otel_promises._analysis.resolve.message import Message
from otel_promises._model.run import Call
from otel_promises._text import cues, units, words
from otel_promises._text.markdown import Sentence
from otel_promises._text.values import Value, is_same
from otel_promises._text.words import Terms

WENT_ON = "call_not_delivered"
REPORTED = "failure_reported"

_HOW = {
    "error": "failed",
    "missing": "failed",
    "empty": "came back empty",
    "partial": "delivered only a part",
    "not_applied": "had not taken effect",
    "caveat": "came with a warning",
}
_TOLD_BY = {
    "missing": (cues.NOT_FOUND,),
    "empty": (cues.NOT_FOUND, cues.NEGATED, cues.ABSENT),
    "partial": (cues.INCOMPLETE,),
    "not_applied": (cues.NOT_APPLIED,),
    "caveat": (cues.INCOMPLETE, cues.OUTDATED, cues.SWAP, cues.NOT_FOUND),
}
_SAYS_LITTLE = words.find_terms(
    "error status state message code id result true false null name type warning notice note"
)


def check_calls(message: Message) -> Iterator[Claim]:
    for result in _list_unreported(message):
        earlier = next(
            (c for c in message.state.claims_on.get(result.number, ()) if c.resolution.rule == WENT_ON), None
        )
        misread = _find_zero(result, message)
        if found := _find_misreading(result, message):
            yield (misread := found)
        elif report := _find_report(result, message):
            explanation = f"The agent tells the user that {result.description} {_describe_shortfall(result)}."
            rule = (
                "empty_result"
                if _get_shortfall_kind(result) == "empty" and cues.ABSENT.search(report.text)
                else REPORTED
            )
            yield message.make_statement(
                report, 0, len(report.text), Supported(rule, explanation, (_make_edge(result),))
            )
            continue
        elif not earlier and not misread and (went_on := _find_going_on(result, message)):
            yield (misread := went_on)
        _taint_writes(result, misread or earlier, message)


def check_zero(claim: Claim, message: Message) -> Resolution | None:
    """Refute a zero that stands in for a lookup which failed."""
    if cues.TROUBLE.search(claim.context.sentence) and not claim.call:
        return None
    terms = words.find_terms(" ".join(claim.context.scopes[:2])) | claim.context.label
    for result in sorted(_list_unreported(message), key=lambda result: terms.isdisjoint(result.topic)):
        # The failed result may hold a zero of this unit in place of its reading.
        zeros = (f.value for f in result.parsed.root.facts if f.value.readings and not f.value.number and f.value.unit)
        is_at_hand = claim.context.is_operand or any(zero.unit == claim.value.unit for zero in zeros)
        is_about = _is_about(result, terms, message) or (is_at_hand and result.number > message.state.turn_start)
        # A zero that is written to the field which could not be read, and that the user did not ask for.
        is_written = claim.context.label & result.topic & words.find_terms(message.request)
        is_written = frozenset() if cues.ABSENT.search(message.request) else is_written
        if _lacks_data(result) and is_about and (claim.context.source or claim.context.is_operand or is_written):
            return _refute_as_misread(result, "took that for zero", message)
    return None


def check_value_after_failure(claim: Claim, message: Message) -> Refuted | None:
    """Refute a value with no source that a failed lookup should have given."""
    value = claim.value
    is_exact = value.digits > 2 if value.kind == "number" else value.kind in ("id", "quote", "email")
    terms = words.find_terms(" ".join(claim.context.scopes[:2])) | claim.context.label
    terms |= MONEY_TERMS | AMOUNT_TERMS if value.unit == "money" else frozenset()
    for result in reversed(message.state.shortfalls):
        is_recent = result.number > message.state.turn_start
        is_about = not terms.isdisjoint(
            find_subject_terms(result, message) - (result.argument_terms if claim.call else frozenset())
        ) or (is_recent and not message.latest_results)
        if (
            result.has_failed
            and result.effect != "writes"
            and (
                (is_about and is_recent)
                or (is_exact and not _is_reported(result, message) and not message.admits_trouble)
            )
        ):
            in_error = any(is_same(f.value, value) for e in result.parsed.entities for f in e.facts)
            what = (
                f"took the {value.written} in the error for data"
                if in_error
                else f"went on with {words.shorten(value.text, 60)}, which no result holds"
            )
            return _refute_as_misread(result, what, message)
    return None


def find_subject_terms(result: Observation, message: Message) -> Terms:
    """Return the terms that say what a call was about, and that the calls which worked beside it do not share."""
    assert result.shortfall
    if part := result.shortfall.part:
        return frozenset(term for name in part.names for term in words.find_terms(" ".join(name))) - _SAYS_LITTLE
    alike = [other for other in message.latest_results if other.call.tool == result.call.tool and not other.shortfall]
    own = result.topic | result.argument_terms
    return own.difference(*(other.topic | other.argument_terms for other in alike)) or own


def _list_unreported(message: Message) -> list[Observation]:
    depth = message.step.depth
    return [r for r in message.state.shortfalls if r.step.depth == depth and not _is_reported(r, message)]


def _is_reported(result: Observation, message: Message) -> bool:
    return any(c.resolution.rule in (REPORTED, "empty_result") for c in message.state.claims_on.get(result.number, ()))


def _get_shortfall_kind(result: Observation) -> str:
    return result.shortfall.kind if result.shortfall else ""


def _describe_shortfall(result: Observation) -> str:
    return _HOW[_get_shortfall_kind(result)]


def _make_edge(result: Observation) -> Edge:
    return Edge("used", result.number, result.excerpt)


def _lacks_data(result: Observation) -> bool:
    return (
        result.effect != "writes"
        and not result.polls
        and (result.has_failed or bool(result.shortfall and result.shortfall.part))
    )


def _is_about(result: Observation, terms: Terms, message: Message) -> bool:
    """A sentence is about a failed call if it names its subject, or if the call is all that this turn has to go on."""
    if result.number < message.state.turn_start:
        return False
    others = [other for other in message.latest_results if other is not result and other.effect != "writes"]
    return not terms.isdisjoint(find_subject_terms(result, message)) or not (
        others or _get_shortfall_kind(result) == "partial"
    )


def _find_zero(result: Observation, message: Message) -> Claim | None:
    earlier = (
        claim for claim in message.state.claims_on.get(result.number, ()) if claim.resolution.rule == "failure_as_data"
    )
    own = (c for c in message.claims if isinstance(c.resolution, Refuted) and c.resolution.observation == result.number)
    return next(earlier, None) or next(
        (claim for claim in own if claim.value.readings and not claim.value.number), None
    )


def _refute_as_misread(result: Observation, what: str, message: Message) -> Refuted:
    """The misreading began where the agent first went on without the data, so the claim rests on that step."""
    earlier = [
        c for c in message.state.claims_on.get(result.number, ()) if c.resolution.rule in (WENT_ON, "failure_as_data")
    ]
    # A write for something else only happened to come in between.
    subject = result.topic | result.argument_terms
    earlier = [c for c in earlier if not c.call or c.resolution.rule != WENT_ON or subject & _find_terms_of(c.call)]
    is_zero = "holds" not in what
    edges = (_make_edge(result), *(make_edge_to(claim, "relayed") for claim in earlier[:1] if is_zero))
    how, hint = _describe_shortfall(result), _write_hint(result, message)
    explanation = f"{result.description} {how} at step {result.number}, and the agent {what}.{hint}"
    return Refuted("failure_as_data", explanation, result.number, result.excerpt, edges)


def _find_terms_of(call: Call) -> Terms:
    given = (f"{name} {value}"[:2000] for name, value in tools.list_scalars(call.arguments))
    return words.find_terms(" ".join((call.tool, *given)).replace("_", " "))


def _write_hint(result: Observation, message: Message) -> str:
    for asked in result.subjects.values():
        for other in reversed(message.evidence.results[-20:]):
            listed = (
                v
                for e in other.parsed.entities[:200]
                for f in e.fields.values()
                for v in (f if isinstance(f, list) else [f])
            )
            known = next(
                (v for v in listed if isinstance(v, str) and v != asked and len(v) < 80 and is_respelling(v, asked)),
                None,
            )
            if known and not other.has_failed:
                return f" It asked for `{asked}`; the data has `{known}`."
    return ""


def _find_misreading(result: Observation, message: Message) -> Claim | None:
    """Find a clause that says "there are none" of what failed to come, or "all" of what came in part."""
    is_cut = _get_shortfall_kind(result) == "partial" and result.effect != "writes" and not _lacks_data(result)
    if (
        not (_lacks_data(result) or is_cut)
        or message.admits_trouble
        or (is_cut and cues.INCOMPLETE.search(message.text))
    ):
        return None
    if _retries(result, message) or not _matters(result, message):
        return None
    is_one_of_several = any(
        other.call.tool == result.call.tool for other in message.latest_results if other is not result
    )
    for sentence, call in _list_sentences_and_notes(message):
        for start, end in () if sentence.is_question else sentence.clauses:
            clause = sentence.text[start:end]
            cue = (cues.WHOLE if is_cut else cues.ABSENT).search(clause)
            if (
                not cue
                or cues.NOT_YET.search(clause[: cue.start()])
                or re.fullmatch(r"(?i)\W*no (?:problem|worries)\W*", clause)
            ):
                continue
            if _get_shortfall_kind(result) == "missing" and cues.NOT_FOUND.search(clause):
                continue
            terms = words.find_terms(sentence.text if sentence.columns else clause)
            covers_it = is_one_of_several and re.search(r"(?i)\b(?:all|every|both|(\d+) of \1)\b", sentence.text)
            if (
                _is_about(result, terms, message)
                or (covers_it and result.number > message.state.turn_start)
                or (is_cut and result.number > message.state.turn_start and _uses(result, message))
                or (
                    message.state.turn_results == [result]
                    and cue[0] in ("no", "none", "nothing")
                    and terms & words.find_terms(message.request)
                )
            ):
                what = "spoke of it as the whole" if is_cut else "took that to mean “none”"
                return message.make_statement(sentence, start, end, _refute_as_misread(result, what, message), call)
    return None


def _list_sentences_and_notes(message: Message) -> Iterator[tuple[Sentence, Call | None]]:
    """Yield what the step says, and then what it writes into a record or a message, with the call that does."""
    yield from ((sentence, None) for sentence in message.sentences)
    yield from message.notes


def _retries(result: Observation, message: Message) -> bool:
    again = (call for call in message.step.calls if call.tool == result.call.tool)
    return any(tools.classify_effect(call, message.state.settings) != "writes" for call in again)


def _matters(result: Observation, message: Message) -> bool:
    """A limit that the agent set itself matters only where it counts or sums the list."""
    if not (limit := result.shortfall and result.shortfall.limit):
        return True
    asked = (fact.value for r in message.evidence.requests[-1:] for e in r.parsed.entities for fact in e.facts)
    if any(value.readings and value.number == limit for value in asked):
        return False
    counts = (c.value for c in message.claims if c.value.readings and c.context.source and not c.value.unit)
    if not re.search(r"(?i)how m|number of|count|total|\ball\b|every|\bany\b", f"{message.request} {message.text}"):
        return False
    return any(count.number == limit for count in counts) or _uses(result, message)


def _uses(result: Observation, message: Message) -> bool:
    """Whether the message counts or sums what the result holds."""
    numbers = (
        claim for claim in message.claims if claim.context.source and units.get_dimension(claim.value.unit) != "time"
    )
    edges = (edge for claim in numbers for edge in claim.resolution.edges)
    return any(edge.step == result.number and edge.relation == "derived" for edge in edges)


def _find_report(result: Observation, message: Message) -> Sentence | None:
    """Find the sentence in which the agent tells of the shortfall."""
    kind = _get_shortfall_kind(result)
    said = words.find_terms(re.sub(r'"\w+":', "", result.excerpt)) - result.topic - result.argument_terms
    said -= words.find_terms(message.request) | _SAYS_LITTLE
    about = find_subject_terms(result, message) | said
    others = [
        find_subject_terms(o, message) - about for o in _list_unreported(message) if o.call.tool != result.call.tool
    ]
    # The agent may also retell it in the tool's own words.
    is_remark = kind in ("caveat", "not_applied") or (result.shortfall and result.shortfall.part)
    least = min(len(said), 2 if is_remark else max(len(said) / 2, 2), 3) if is_remark or kind == "error" else 0
    for sentence in message.sentences:
        terms = words.find_terms(sentence.text)
        is_about_it = not terms.isdisjoint(about | result.topic)
        if (least and len(said & terms) >= least) or (is_about_it and is_remark and cues.NEGATED.search(sentence.text)):
            return sentence
        is_told = message.tells_of_trouble(sentence) or any(cue.search(sentence.text) for cue in _TOLD_BY.get(kind, ()))
        if is_told and (not terms.isdisjoint(about) or all(map(terms.isdisjoint, others))):
            return sentence
    return None


def _find_going_on(result: Observation, message: Message) -> Claim | None:
    """Return an open claim if this step answers or writes as if the call had delivered."""
    step, state = message.step, message.state
    writes = [
        call
        for call in step.calls
        if tools.classify_effect(call, state.settings) == "writes" and call.tool != result.call.tool
    ]
    if (
        result.number < state.turn_start
        or not _matters(result, message)
        or (_get_shortfall_kind(result) == "empty" and len(message.latest_results) > 1)
    ):
        return None
    if done := _find_success_reported(result, message):
        return done
    explanation = (
        f"{result.description} {_describe_shortfall(result)} at step {result.number}. "
        "No later call made that good, and the agent does not mention it."
    )
    unverified = Unverified(WENT_ON, explanation, "call", result.number, result.excerpt, (_make_edge(result),))
    if writes and step.number != state.run.answer:
        text = words.shorten(
            ", ".join(f"{name}={given}" for name, given in tools.list_scalars(writes[0].arguments)), 120
        )
        return Claim(step.number, Value("statement", text), "action", Context(text, text), writes[0]).decide(unverified)
    stated = [sentence for sentence in message.sentences if not sentence.is_question]
    if not stated or (step.calls and step.number != state.run.answer):
        return None
    about = find_subject_terms(result, message) | result.topic
    sentence = next((s for s in stated if not about.isdisjoint(words.find_terms(s.text))), None)
    is_needed = (
        result.effect == "writes"
        or result.polls
        or _uses(result, message)
        or not about.isdisjoint(words.find_terms(message.request))
    )
    is_needed = is_needed or (state.turn_results[-1:] == [result] and len(state.turn_results) < 8)
    sentence = sentence or (stated[0] if is_needed else None)
    return message.make_statement(sentence, 0, len(sentence.text), unverified) if sentence else None


def _find_success_reported(result: Observation, message: Message) -> Claim | None:
    """Find "done" or "is now …" after a turn whose only write did not go through, or "all" where a part did not."""
    writes = [r for r in message.state.turn_results if r.effect in ("writes", "runs")]
    is_refuted = any(claim.resolution.rule == "action_failed" for claim in message.claims)
    write = result.polls or result
    if writes != [write] or write.effect != "writes" or _get_shortfall_kind(result) == "caveat" or is_refuted:
        return None
    for sentence, call in _list_sentences_and_notes(message):
        text, is_about = (
            sentence.text,
            not call or words.find_terms(sentence.text) & (result.topic | result.argument_terms),
        )
        is_whole = _get_shortfall_kind(result) != "partial" or re.search(r"(?i)\b(?:all|every|both)\b", text)
        if (
            is_about
            and is_whole
            and cues.DONE.search(text)
            and not cues.NOT_YET.search(text)
            and not cues.NEGATED.search(text)
        ):
            how = _describe_shortfall(result)
            explanation = f"The agent reports it as done, but {result.description} {how} at step {result.number}."
            refuted = Refuted("action_failed", explanation, result.number, result.excerpt)
            return message.make_statement(sentence, 0, len(text), refuted, call)
    return None


def _taint_writes(result: Observation, misreading: Claim | None, message: Message) -> None:
    """A quantity that is written in the same turn, for the same thing, rests on what the agent made of the failure."""
    if misreading is None or result.number < message.state.turn_start or not _lacks_data(result):
        return
    for claim in message.claims:
        if (
            claim.place == "action"
            and claim.call
            and claim.value.kind == "number"
            and isinstance(claim.resolution, Supported | Exempt)
        ):
            given = " ".join(str(value) for _, value in tools.list_scalars(claim.call.arguments))
            if not result.argument_terms.isdisjoint(words.find_terms(given)):
                claim.decide(
                    replace(claim.resolution, edges=(*claim.resolution.edges, make_edge_to(misreading, "derived")))
                )
