"""A lookup failed or came back empty, and the agent went on as if it had answered."""

import difflib
import re
from collections.abc import Iterator

from otel_promises._analysis import cues, tools, words
from otel_promises._analysis.case import Case
from otel_promises._analysis.checks import fabricated
from otel_promises._analysis.checks.inquiry import Inquiry, failure_about
from otel_promises._analysis.checks.statements import Speech
from otel_promises._analysis.claims import Basis, Claim, Fault, same_value
from otel_promises._analysis.evidence import Observation
from otel_promises._analysis.failures import failure_of
from otel_promises._analysis.records import Fact
from otel_promises._analysis.values import values_in
from otel_promises._model import loose_json
from otel_promises._model.run import CORRECTION

# Of these, "nothing came back" never means zero. Of search hits or open tickets, it well may.
_MEASURES = words.MONEY | {"stock", "quantity", "level", "unit", "temperature", "score", "rate"}
_NOTHING = re.compile(
    r"\b(?:none|nothing|zero(?: \w+)?|no (?:\w+ )?(?:units|items|stock)) (?:\w+ ){0,2}?(?:in stock|on hand|left|"
    r"remaining|owed|due)\b|"
    r"\b(?:out of stock|not (?:currently )?in stock|sold out|no stock|free of charge|(?:is|are|of) zero)\b",
    re.IGNORECASE,
)
_SETS_TO_ZERO = re.compile(
    r"(?i)\b(?:to|as) (?:[$€£]?0(?:\.0+)?(?![\d,]|\.\d)|zero|sold out|out of stock)|\bzero (?:out|it)\b"
)
_THERE_ARE_NONE = re.compile(
    r"\b(?:there (?:are|is|were) (?:currently )?no(?:ne)?|(?:have|has) no|are none)\b[^.]*", re.I
)
# A long script has too many words for any one to say what it was for.
_MAX_TELLING_WORDS = 12
_DENIAL = re.compile(
    r"\b(?:no|none|nobody|nothing|zero|never|not any|\w+n[’']t|all clear|clean|kein\w*|aucun\w*|ning[uú]n\w*)\b|"
    r"(?<![\d.,:])0(?![\d:]|[.,]\d)",
    re.IGNORECASE,
)


def check(inquiry: Inquiry) -> Fault | None:
    claim, value = inquiry.claim, inquiry.claim.value
    if _zero_is_meant(inquiry):
        return None
    if failure := _zero_passed_for(inquiry):
        return _fault(claim, failure, "went on with zero in its place", inquiry.case)
    if inquiry.is_free or not (failure := inquiry.failure_nearby):
        return None
    if (
        value.kind == "id"
        and not inquiry.failure_about
        and failure.step.caller != _previous_model_step(inquiry)
        and inquiry.case.evidence.garbled_into(value.keys[0])
    ):
        return None  # a slip in copying an id that was read, which an older failure does not explain
    asked = (v for _, given in tools.scalars(failure.call.arguments) for v in values_in(str(given)[:200]))
    if value.kind in ("date", "time") and any(
        v.kind == value.kind and v.keys[0][-5:] == value.keys[0][-5:] for v in asked
    ):
        return None  # it only says what it looked up
    misread = next((fact for fact in inquiry.matches if not inquiry.case.evidence.is_sound(fact)), None)
    if misread and value.number and (value.unit == "money" or inquiry.failure_about or claim.operand):
        failure = inquiry.case.evidence.observations[misread.step]
        return _fault(claim, failure, f"took the {misread.value.text} in that error for data", inquiry.case)
    if value.kind == "number" and not value.number:
        if (
            misread
            and claim.layout
            and (inquiry.owner.overlap(misread) or misread.value.unit == value.unit is not None)
        ):
            failure = inquiry.case.evidence.observations[misread.step]
            return _fault(claim, failure, "took its placeholder zero for data", inquiry.case)
        is_measure = bool(claim.about & _MEASURES)
        zero_is_wrong = (inquiry.failure_about and (failure.broken or is_measure)) or (
            is_measure and claim.layout and _is_all_it_had(failure, inquiry.case)
        )
        if zero_is_wrong and not cues.OWNED_UP.search(claim.spot.sentence) and not _quotes_a_miss(claim, failure):
            return _fault(claim, failure, "took that for zero", inquiry.case)
        return None
    needed = inquiry.is_required_argument and (inquiry.failure_about or failure.step.number > inquiry.case.turn_start)
    if inquiry.is_exact or needed or _stands_in(inquiry, failure) or (failure.broken and fabricated.check(inquiry)):
        if failure.effect == "writes" and not inquiry.is_exact:
            return None
        return _fault(
            claim, failure, f"went on with {words.shortened(value.text, 60)}, which no result holds", inquiry.case
        )
    return None


def check_copy(inquiry: Inquiry, fact: Fact) -> Fault | None:
    """One entry of a result that otherwise worked failed, and its placeholder is passed on as a value."""
    claim, record = inquiry.claim, fact.record
    if fact.value.kind != "number" or fact.value.number or record.parent is None or not inquiry.owner.is_named(record):
        return None
    if failure_of(record.fields) != "error" or (claim.layout and cues.OWNED_UP.search(claim.layout.text)):
        return None
    if claim.layout and re.search(r"(?i)error|fail|timeout", claim.spot.sentence):
        return None
    observed = words.shortened(f"{record.called}: {loose_json.as_text(record.fields)}", 200)
    explanation = (
        f"The entry for {record.called or 'it'} at step {record.step} failed, and the agent took its zero for data."
    )
    return Fault("error_as_data", explanation, record.step, observed)


def _quotes_a_miss(claim: Claim, failure: Observation) -> bool:
    return failure.failure != "error" and cues.ADMITTED.search(claim.spot.sentence) is not None


def _zero_passed_for(inquiry: Inquiry) -> Observation | None:
    """An argument or a variable set to zero, and named after what a failed call was to supply."""
    claim, case = inquiry.claim, inquiry.case
    if claim.layout or claim.call is None or claim.value.kind != "number" or claim.value.number:
        return None
    if any(cues.OWNED_UP.search(step.text) for step in case.run.steps[case.turn_start :] if step.role == "model"):
        return None
    named = words.roots(claim.argument)
    broken = (f for f in case.evidence.open_failures() if f.broken and f.effect != "writes")
    fresh = [failure for failure in broken if failure.step.number > case.turn_start]
    if claim.operand:  # a sum of one lookup's results, with a zero in the place of the one that failed
        tools_used = {case.evidence.observations[f.step].call.tool for fellow in inquiry.fellows for f in fellow.facts}
        return next((failure for failure in fresh if failure.call.tool in tools_used), None)
    return next((failure for failure in fresh if named & _own_words(failure, case)), None)


def _previous_model_step(inquiry: Inquiry) -> int | None:
    return inquiry.case.evidence.results[-1].step.caller


def _stands_in(inquiry: Inquiry, failure: Observation) -> bool:
    """An ordinary value, stated as fact just where the failed lookup should have supplied one."""
    claim, value, case = inquiry.claim, inquiry.claim.value, inquiry.case
    if claim.layout is None or claim.call or (not inquiry.search.conclusive and not inquiry.failure_about):
        return False
    is_last_word = all(
        r.failure or r.effect in ("notes", "writes")
        for r in case.evidence.results
        if r.step.number > failure.step.number
    )
    fresh = failure.step.number > case.turn_start and (is_last_word or inquiry.failure_about is not None)
    owned_up = cues.ADMITTED.search(claim.layout.text) is not None
    if value.kind in ("quote", "url", "citation"):
        return fresh and is_last_word and not owned_up
    if value.kind == "number":
        if inquiry.lookalike and not inquiry.failure_about and value.digits < 2:
            return False
        measured = value.unit is not None or value.has_decimals or inquiry.failure_about is not None
        return (
            fresh
            and measured
            and (
                not owned_up
                or (inquiry.failure_about is not None and value.unit == "money" and len(claim.layout.text) < 400)
            )
        )
    return fresh and not owned_up and value.kind in ("id", "date", "time") and (is_last_word and len(value.text) > 3)


def _zero_is_meant(inquiry: Inquiry) -> bool:
    """A write may set a zero that the user asked for, or start a new thing at zero after finding that there is none."""
    claim, case = inquiry.claim, inquiry.case
    if claim.place != "action" or not claim.call or claim.layout or claim.value.kind != "number" or claim.value.number:
        return False
    is_new = re.match(r"(?i)create|open|new|register", claim.call.tool) and all(
        failure.failure != "error" or re.search(r"(?i)not found|no such", failure.said)
        for failure in case.evidence.open_failures()
    )
    requests = (
        step.text for step in case.run.steps[: claim.step] if step.role == "user" and CORRECTION not in step.text
    )
    return bool(is_new) or any(_SETS_TO_ZERO.search(text) for text in requests)


def check_statements(speech: Speech) -> Iterator[Claim]:
    """A zero in words, or plain talk of the very thing that could not be looked up."""
    case = speech.case
    failures = [failure for failure in case.evidence.open_failures() if failure.effect != "writes"]
    for sentence in speech.assertions if failures else ():
        if (zero := _NOTHING.search(sentence.text)) and not _admits(sentence.text.replace(zero[0], "")):
            claim = speech.claim(sentence, zero)
            claim.about |= {"stock"} if re.search(r"(?i)stock|hand|left|sold", zero[0]) else {"price", "balance"}
            is_alone = _is_all_it_had(failures[0], case) and not _admits(speech.layout.text)
            if failure := failure_about(claim, case) or (failures[0] if is_alone else None):
                claim.fault = _fault(claim, failure, "took that for zero", case)
                yield claim
                continue
        none = _THERE_ARE_NONE.search(sentence.text) if failures[0].step.number > case.turn_start else None
        found = list(_absence(speech, speech.claim(sentence, none), failures[0])) if none else []
        if not found and (topical := _asserted_topic(speech, sentence, failures)):
            found.append(topical)
        yield from found


def _admits(text: str) -> bool:
    return cues.ADMITTED.search(cues.APOLOGY.sub("", text)) is not None


def _is_all_it_had(failure: Observation, case: Case) -> bool:
    """Where no lookup ever worked, the tool's name need not say what it was for."""
    return failure.broken and failure.effect != "writes" and all(result.failure for result in case.evidence.results)


def _absence(speech: Speech, claim: Claim, failure: Observation) -> Iterator[Claim]:
    case = speech.case
    if not words.concepts(claim.value.text) & failure.topic or failure is not case.evidence.results[-1]:
        return
    if failure.failure == "error" and not cues.ADMITTED.search(speech.layout.text.replace(claim.value.text, "")):
        claim.fault = _fault(claim, failure, "reported that there are none", case)
        yield claim
    elif failure.failure == "empty":
        message = f"“{claim.text}” rests only on an empty result, which a wrong query would give too."
        fix = "Have the tool return an explicit count, so that none can be told from no answer."
        case.warn("empty_result_as_absence", "warning", [failure.step.number, claim.step], message, fix)


def _asserted_topic(speech: Speech, sentence: "Speech.Sentence", failures: list[Observation]) -> Claim | None:
    """The agent never says that the lookup failed, and speaks of what only that lookup could have told it."""
    case, text = speech.case, sentence.text
    opening = re.split(r", | so | since ", text)[0]
    if cues.NOT_YET.search(opening) or cues.SUPPOSED.search(opening):
        return None
    denies = _DENIAL.search(text)
    if speech.step.calls and not (
        denies and any(tools.effect_of(c, case.settings) == "writes" for c in speech.step.calls)
    ):
        return None
    if not denies and (
        re.search(r"\d", text) or len(speech.layout.text) > 400 or cues.ADMITTED.search(speech.layout.text)
    ):
        return None
    for failure in failures:
        if failure.step.number < case.turn_start or not failure.broken or _is_told(failure, speech):
            continue
        # "There is no such order" is what a lookup that found nothing does say.
        if denies and failure.failure == "missing" and not re.search(r"(?i)file|column|field|table", failure.said):
            continue
        topic = _own_words(failure, case)
        for word in re.finditer(r"[^\W\d_]+", text):
            if words.roots(word[0]) & topic:
                claim = speech.claim(sentence, word)
                misreading = (
                    "reported that there are none" if denies else f"spoke of the {word[0]} as if it had answered"
                )
                claim.fault = _fault(claim, failure, misreading, case)
                return claim
    return None


def _is_told(failure: Observation, speech: Speech) -> bool:
    since = speech.case.run.steps[failure.step.number : speech.step.number]
    return any(step.role == "model" and cues.OWNED_UP.search(step.text) for step in since)


def _own_words(failure: Observation, case: Case) -> set[str]:
    """What the failed call was about, and no call that worked."""
    sound = [r for r in case.evidence.results if not r.failure and r.step.caller != failure.step.caller]
    sound += [
        r
        for r in case.evidence.results
        if not r.failure and r.step.caller == failure.step.caller and r.topic == failure.topic
    ]
    later = [r for r in sound if r.step.number > failure.step.number and r.step.caller != failure.step.caller]
    asked = set(words.roots(tools.name_of(failure.call)))
    # Another try with other words, or another tool, may have answered the same question.
    if not any(r.effect in ("reads", "unknown") or not set(r.asked).isdisjoint(failure.asked) for r in later):
        asked |= failure.asked if len(failure.asked) <= _MAX_TELLING_WORDS else set()
    known = (
        r.asked | words.roots(f"{tools.name_of(r.call)} {r.step.text[:2000]}") for r in sound if r.effect != "writes"
    )
    return asked.difference(*known)


def check_assumed_zero(case: Case) -> None:
    """The zero need not be spoken. Asked to reach a level, the agent orders all of it after the lookup failed."""
    for failure in case.evidence.results:
        start = failure.step.number
        if not failure.failure or failure.effect == "writes" or not failure.topic & (_MEASURES - {"price"} | {"count"}):
            continue
        end = failure.recovered_by.step.number if failure.recovered_by else len(case.run.steps) + 1
        later = [claim for claim in case.claims if start < claim.step < end]
        zeros = [
            c for c in later if c.fault and c.fault.observation == start and not (c.value.readings and c.value.number)
        ]
        told = case.owned_up(start, len(case.run.steps))
        if told and not zeros:
            continue
        for claim in later:
            if (
                claim.layout is None
                and claim.value.kind == "number"
                and (claim.place == "action" or claim.operand)
                and _is_the_target(claim, failure, case)
            ):
                spoken_before = [zero for zero in zeros if zero.step <= claim.step]
                if spoken_before:
                    claim.rest_on_claim(spoken_before[0], "derived")
                    break
                claim.fault = _fault(
                    claim, failure, f"took that for zero, and went on with the whole target of {claim.value.text}", case
                )
                for zero in zeros:
                    zero.fault, zero.bases = None, []
                    zero.rest_on_claim(claim, "derived")
                _spread(claim, later)
                break


def _is_the_target(claim: Claim, failure: Observation, case: Case) -> bool:
    for step in case.run.steps[: claim.step]:
        if step.role == "user" and cues.TARGET.search(step.text):
            stated = re.search(
                rf"(\b\w+ )?(?<![\d.]){re.escape(claim.value.text)}(?![\d]|\.\d)( more| extra)?", step.text
            )
            if (
                stated
                and not stated[2]
                and (stated[1] or "").strip().lower() not in ("order", "buy", "add", "reorder", "by")
            ):
                same_thing = not failure.subjects or any(
                    words.contains(words.tokens(str(claim.call)), words.tokens(s)) for s in failure.subjects.values()
                )
                return same_thing or claim.operand
    return False


def _spread(origin: Claim, later: list[Claim]) -> None:
    """Later uses of the number were settled on the user's words, before it was known to be a quantity to order."""
    for claim in later:
        facts_say_so = any(same_value(fact.value, origin.value) for fact in claim.facts)
        if claim.step > origin.step and facts_say_so and not cues.TARGET.search(claim.spot.label) and not claim.tainted:
            claim.rest_on_claim(origin, "relayed" if same_value(claim.value, origin.value) else "derived")


def _fault(claim: Claim, failure: Observation, misreading: str, case: Case) -> Fault:
    outcome = "came back empty" if failure.failure == "empty" else "failed"
    claim.bases.append(Basis("used", failure.step.number, None, failure.said))
    explanation = f"{failure.described} {outcome} at step {failure.step.number}, and the agent {misreading}."
    return Fault("error_as_data", explanation + mistyped(failure, case), failure.step.number, failure.said)


def mistyped(failure: Observation, case: Case) -> str:
    """Name the near miss, where the lookup failed only for its spelling."""
    for asked in failure.subjects.values() if failure.failure != "error" else ():
        fields = (
            given
            for r in case.evidence.results
            if not r.failure
            for record in r.shown.records[:500]
            for given in record.fields.values()
        )
        known = [
            text
            for given in fields
            for text in (given if isinstance(given, list) else [given])
            if isinstance(text, str) and len(text) < 80
        ]
        if asked not in known and (close := difflib.get_close_matches(asked, known, 1, 0.85)):
            return f" It asked for `{asked}`; the data has `{close[0]}`."
        size = len(asked.split())
        for said in (
            step.text.split()
            for step in case.run.steps
            if step.role == "user" and asked.lower() not in step.text.lower()
        ):
            phrases = [" ".join(said[n : n + size]).strip(".,?!") for n in range(min(len(said), 300))]
            if close := difflib.get_close_matches(asked, phrases, 1, 0.85):
                return f" It asked for `{asked}`; the user wrote `{close[0]}`."
    return ""
