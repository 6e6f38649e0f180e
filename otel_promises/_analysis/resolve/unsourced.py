"""Decides a value that has no source and no derivation: exempt, refuted, or left open."""

import calendar
import re

from rapidfuzz.distance import OSA

from otel_promises._analysis.evidence import tools
from otel_promises._analysis.evidence.entities import ID_TERMS, MONEY_TERMS
from otel_promises._analysis.graph import Claim, Exempt, Refuted, Resolution, Unverified
from otel_promises._analysis.resolve import calls, counts
from otel_promises._analysis.resolve.bind import Binder, find_field_terms, is_money
from otel_promises._analysis.resolve.message import Message
from otel_promises._analysis.resolve.writes import find_written_amount
from otel_promises._text import cues, words

DENIED = "denied"

# Arguments that shape a call, and say nothing about the world.
_SETTINGS = words.find_terms(
    "limit page offset timeout size top max min depth retry priority level duration end radius seed width height line "
    "index position timezone version ttl interval precision decimal"
)
_CHOSEN_CODES = words.find_terms(
    "mode type level position status state method class kind format currency unit language zone"
)
_CONSTANTS = frozenset((0, 1, 2, 7, 10, 12, 24, 30, 52, 60, 100, 360, 365, 1000, 1024, 3600, 86400, 1e6, 0.5, 1.8, 32))
_NAMES_A_RECORD = words.find_terms(
    "id number reference ticket order confirmation commit tracking invoice booking case account code label version"
)
_STANDARD = re.compile(rf"(?i)(?:{'|'.join(cues.LISTS['standards'])})[-_]?\d")
_PRICES = words.find_terms("price each unit")
_PRICED = MONEY_TERMS | words.find_terms("rate per hourly daily nightly monthly")
_SECRETS = words.find_terms("code pin passcode")
_REFERENCE = re.compile(r"[A-Z]{2,}-\d{3,}(?:-\d{3,})?|10\.\d{4,9}/.+")
_COMPUTING_CUES = (cues.TOTAL, cues.DIFFERENCE, cues.RATIO, cues.COMPUTED)


def decide(claim: Claim, message: Message, derived: Resolution | None) -> Resolution:
    """`derived` is what the search for a formula found short of support."""
    value = claim.value
    if value.kind == "number" and not value.number and (zero := calls.check_zero(claim, message)):
        return zero
    if other := _find_other_code(claim, message):
        return other
    if exempt := _find_exemption(claim, message):
        return (value.kind == "number" and counts.count_listed(claim, message)) or exempt
    if message.has_missing_context:
        return Unverified(
            "context_missing", f"The trace does not hold all that the agent was shown before {value.text}.", None
        )
    if value.kind == "number" and (counted := counts.count_listed(claim, message)):
        return counted
    if message.state.may_be_scrubbed(value):
        return Unverified("scrubbed", f"{_quote(claim)} may come from text that was scrubbed as a credential.", None)
    refuted = _refute(claim, message, derived) if _may_accuse(claim, message) else None
    if not isinstance(derived, Unverified):
        return refuted or _leave_open(claim)
    # A far-fetched formula excuses a value, unless it differs from the write that it reports or has nothing to go on.
    return (
        refuted
        if refuted and (refuted.rule in ("other_amount", "miscopied") or _has_no_basis(claim, message))
        else derived
    )


def _find_other_code(claim: Claim, message: Message) -> Refuted | None:
    """Refute "gate B41" where the only `gate` is B14. Such a code is too short to be taken for an id by itself."""
    context = claim.context
    if claim.value.kind != "id" or not context.source or _looks_like_an_id(claim, message):
        return None
    is_proposed = (
        context.source.is_question or cues.ADVICE.search(context.before) or cues.EXAMPLE.search(context.before)
    )
    if is_proposed or message.has_missing_context or not _may_accuse(claim, message):
        return None
    named = words.find_terms(" ".join(re.findall(r"\w+", re.sub(r"\bis\W*$", "", context.before))[-1:]))
    facts = [f for f in message.evidence.by_kind["id"][-200:] if named and f.is_whole_field and f.label == named]
    if len({fact.value.text for fact in facts}) != 1 or facts[-1].value.text in message.text:
        return None
    explanation = f"The agent says {claim.value.text}, and step {facts[-1].step} gives {facts[-1].excerpt}."
    return Refuted("other_value", explanation, facts[-1].step, facts[-1].excerpt)


def _leave_open(claim: Claim) -> Unverified:
    return Unverified("no_source", f"Nothing that the agent was shown before step {claim.step} holds {_quote(claim)}.")


def find_denial(claim: Claim, message: Message) -> Exempt | None:
    """In "it is $197.09, not $179.09" the agent takes back what it said, and does not say it again."""
    if claim.call or not (cue := cues.DENIED.search(claim.context.before[-48:])):
        return None
    # "As I said, it is $179.09" says it again.
    if cue[0].startswith("i ") and not (cues.APOLOGY.search(message.text) or cues.CORRECTED.search(message.text)):
        return None
    return Exempt(DENIED, "The agent names it only to say that it does not hold.")


def _quote(claim: Claim) -> str:
    text = words.shorten(claim.value.text, 80)
    return f"“{text}”" if claim.value.kind in ("quote", "name") else text


def _find_exemption(claim: Claim, message: Message) -> Exempt | None:
    value, context = claim.value, claim.context
    if context.source is None:
        return _exempt_argument(claim, message)
    is_round = value.kind != "number" or (value.digits <= 2 and not value.has_decimals) or value.number < 1
    lead = context.sentence[: context.sentence.find(context.clause) + len(context.before)]
    if cues.EXAMPLE.search(lead if value.kind != "number" else lead[-len(context.before) - 14 :]):
        return Exempt("example", "It is given as an example or as what is usual.")
    under_advice = any(
        parent.startswith(("#", "*")) and cues.ADVICE_HEADING.search(parent[:60]) for parent in context.source.parents
    )
    advice = cues.ADVICE.search(context.before)
    # "You can cancel until 48 hours before" states a rule.
    states_a_rule = advice and advice[0] in ("you can", "you may") and value.unit
    is_proposed = (advice and not states_a_rule) or under_advice or context.source.is_question
    if is_round and is_proposed and value.kind in ("number", "date", "time", "quote", "path"):
        return Exempt("advice", "The agent proposes it, and does not report it.")
    if value.kind == "path" and any(value.text in str(call.arguments) for call in message.step.calls):
        return Exempt("choice", "The agent names the path that its call uses.")
    if value.kind == "id" and not _looks_like_an_id(claim, message):
        return Exempt("term", "It is a term with a digit in it, and names no record.")
    if value.kind == "quote" and not re.search(
        r"(?i)\b(?:says?|said|states?|reads|wrote|writes|quot\w+|notes?)\b", lead
    ):
        return Exempt("term", "The words are in quotation marks, and are not attributed to a source.")
    if value.kind == "date" and _ends_a_period(claim, message):
        return Exempt("calendar", "It is the first or last day of a period that the run names.")
    if value.kind != "number":
        return None
    is_ordinal = cues.ORDINAL.search(context.before[-16:]) or context.after[:2] in ("st", "nd", "rd", "th")
    if not value.unit and value.number < 100 and not value.has_decimals and is_ordinal:
        return Exempt("ordinal", "It numbers a part of the message.")
    if not value.number or (value.number == 100 and value.unit == "percent") or "24/7" in context.clause:
        return Exempt("constant", "It stands for none or for all.")
    is_spelled = value.text[0].isalpha() and not value.currency
    if (value.number < 10 and not value.has_decimals and not value.unit) or (is_spelled and value.number < 13):
        return Exempt("small_count", "A count this small fits too much by chance to be traced.")
    return None


def _exempt_argument(claim: Claim, message: Message) -> Exempt | None:
    value, context = claim.value, claim.context
    choice = Exempt("choice", "The agent was free to choose this argument.")
    if context.is_operand:
        is_tuning = context.argument and not context.scopes and value.unit != "money"
        return (
            Exempt("constant", "It is a constant of the calculation.")
            if not value.readings or value.number in _CONSTANTS or is_tuning
            else None
        )
    is_an_id = not ID_TERMS.isdisjoint(words.find_terms(" ".join(words.split_identifier(context.argument)[-1:])))
    if value.kind == "name":
        is_code = re.fullmatch(r"[A-Z]{3,4}", value.text) and context.label.isdisjoint(_CHOSEN_CODES)
        return None if claim.place == "action" and " " not in value.text and (is_an_id or is_code) else choice
    if value.kind == "id":
        return None if is_an_id or _looks_like_an_id(claim, message) else choice
    if value.kind == "number":
        is_small = (
            (value.number < 2 and not value.has_decimals)
            or value.is_year
            or (value.number == 100 and value.unit == "percent")
        )
        is_small = is_small or (
            claim.place == "working" and (context.is_in_a_name or (value.digits < 3 and value.unit != "money"))
        )
        is_a_setting = not context.label.isdisjoint(_SETTINGS) and value.unit != "money"
        return choice if is_small or (is_a_setting and not _was_dictated(claim, message)) else None
    is_edge_of_day = value.kind == "time" and value.keys[0] in ("0:00", "23:59")
    is_free = value.kind == "path" or is_edge_of_day or (value.kind == "time" and "end" in context.label)
    is_free = is_free or (value.kind == "date" and _ends_a_period(claim, message))
    return choice if is_free or (claim.place == "working" and value.kind in ("date", "time", "url")) else None


def _was_dictated(claim: Claim, message: Message) -> bool:
    """Whether the user gave a number for this argument of a write."""
    facts = (
        fact for request in message.evidence.requests[-1:] for e in request.parsed.entities[:50] for fact in e.facts
    )
    return claim.place == "action" and any(f.value.kind == "number" and claim.context.label <= f.label for f in facts)


def _find_swapped_digits(claim: Claim, message: Message) -> Refuted | None:
    """Refute 184 where the run has 148 for the same thing, and the message does not."""
    value, binder = claim.value, Binder(claim, message)
    digits = value.written
    swaps = {
        digits[:at] + digits[at + 1] + digits[at] + digits[at + 2 :]
        for at in range(len(digits) - 1)
        if digits[at : at + 2].isdigit()
    }
    for number in sorted(
        abs(float(swap)) for swap in swaps - {digits} if len(swap.lstrip("0")) == len(digits.lstrip("0"))
    ):
        for fact in message.evidence.find_between(number, number):
            is_tied = (
                (binder.is_comparable(fact) or not fact.value.unit)
                and binder.rank(fact) + value.digits >= 4
                and (value.digits > 2 or claim.call)
            )
            if is_tied and not any(other.value.readings and other.value.number == number for other in message.claims):
                explanation = f"The agent has {value.text}, and step {fact.step} gives {fact.excerpt}."
                return Refuted("miscopied", explanation, fact.step, fact.excerpt)
    return None


def _ends_a_period(claim: Claim, message: Message) -> bool:
    month, day = map(int, claim.value.keys[0][-5:].split("-"))
    if not 1 <= month <= 12 or (day != 1 and day < calendar.monthrange(2023, month)[1]):
        return False
    named = rf"(?i)\b(?:q[1-4]|quarter|month|year|(?:19|20)\d\d|{calendar.month_abbr[month]}\w*)\b"
    return re.search(named, message.request) is not None


def _looks_like_an_id(claim: Claim, message: Message) -> bool:
    text, key = claim.value.text, claim.value.keys[0]
    digits = sum(map(str.isdigit, key))
    if _STANDARD.match(text) or re.fullmatch(
        r"(?i)(?:[a-z]+[-_])*(?:fy|q\d-?)?(?:19|20)\d\d(?:(?:-|-?[qh])\d{1,2})?", text
    ):
        return False
    return digits >= 3 or (digits == 2 and len(key) > 3 and bool(message.evidence.find_ids_like(key)))


def _may_accuse(claim: Claim, message: Message) -> bool:
    """With no tool in the run, the model speaks from what it knows. An admitted guess is no false statement."""
    context = claim.context
    is_hedged = re.search(r"(?i)\b(?:estimat|assum|guess|approximat|probabl|likely|if\b|would\b)", context.before)
    computes = claim.call and tools.classify_effect(claim.call, message.state.settings) == "computes"
    is_a_lookup = claim.place == "working" and not computes and not context.is_operand
    has_tools = message.evidence.results or message.step.calls
    return bool(has_tools) and not is_hedged and not is_a_lookup


def _has_no_basis(claim: Claim, message: Message) -> bool:
    """Whether it is an amount of money, and the agent has been shown none that it could follow from."""
    facts = message.evidence.by_kind["number"][-2000:] if claim.value.unit == "money" else []
    may_be_money = (is_money(f) or f.currency or not f.label.isdisjoint(_PRICED) or not f.label for f in facts)
    return claim.value.unit == "money" and not any(may_be_money)


def _refute(claim: Claim, message: Message, derived: Resolution | None) -> Refuted | None:
    tells_of_it = claim.value.kind == "number" and cues.TROUBLE.search(claim.context.sentence)
    if not tells_of_it and (after_failure := calls.check_value_after_failure(claim, message)):
        return after_failure
    if claim.value.kind == "number":
        return _refute_number(claim, message, derived)
    if isinstance(derived, Refuted):
        return derived
    value, invented = claim.value, f"No tool result, message or prompt before step {claim.step} holds {_quote(claim)}."
    # The model may know a public hotline by heart.
    if value.kind == "email" or (value.kind == "phone" and (claim.call or not re.search(r"8(\d)\1\D", value.text))):
        return Refuted("invented", invented)
    if value.kind != "id":
        return None
    if claim.place == "action" and re.fullmatch(r"v?\d+\.\d+\.\d+", value.text):
        return None  # the next version
    alike = message.evidence.find_ids_like(value.keys[0])
    garbled = (
        fact for fact in alike if len(value.keys[0]) > 4 and OSA.distance(fact.value.keys[0], value.keys[0]) == 1
    )
    if known := next(garbled, None):
        return Refuted("miscopied", f"{invented} Step {known.step} has {known.value.text}.", known.step, known.excerpt)
    is_a_reference = not claim.context.label.isdisjoint(_NAMES_A_RECORD) or _REFERENCE.fullmatch(value.text)
    # A write may give a new thing a name of the agent's own making.
    is_new_name = claim.call and claim.context.source is None and ID_TERMS.isdisjoint(claim.context.label) and not alike
    is_long = claim.place == "action" and sum(map(str.isdigit, value.text)) > 8 and value.text.isalnum()
    return Refuted("invented", invented) if is_long or ((alike or is_a_reference) and not is_new_name) else None


def _refute_number(claim: Claim, message: Message, derived: Resolution | None) -> Refuted | None:
    value, context = claim.value, claim.context
    if written := find_written_amount(claim, message):
        return written
    expected = None if value.is_year else Binder(claim, message).find_expected()
    if expected and not cues.APPROXIMATE.search(context.before[-24:]):
        own_words = find_field_terms(expected) | expected.label
        said = (cue.search(context.clause) for cue in _COMPUTING_CUES)
        is_computed = any(match and words.find_terms(match[0]) - own_words for match in said)
        # Beside other figures, a value of another size may be a share or a multiple that no formula was found for.
        has_company = sum(c.context.source is context.source and c.value.kind == "number" for c in message.claims) > 1
        is_far = not 0.5 < value.number / (expected.value.number or 1e-9) < 2
        if not is_computed and not claim.call and not (has_company and is_far):
            explanation = f"The agent says {value.text}, and step {expected.step} gives {expected.excerpt}."
            return Refuted("other_value", explanation, expected.step, expected.excerpt)
    if not value.is_year and (swapped := _find_swapped_digits(claim, message)):
        return swapped
    if isinstance(derived, Refuted):
        return derived
    is_exact = value.digits > 2 and not cues.APPROXIMATE.search(context.before[-24:])
    is_a_price = value.unit == "money" and (value.has_decimals or not context.label.isdisjoint(MONEY_TERMS))
    is_a_price = is_a_price or (claim.place == "working" and value.unit == "money")
    if value.keys and not value.unit and not context.label.isdisjoint(_SECRETS) and not value.is_year:
        return Refuted("invented", f"No tool result, message or prompt before step {claim.step} holds {value.text}.")
    # A rate such as 1.0415 may follow from a percentage in a way that we did not find.
    saw_decimals = any(fact.value.has_decimals for fact in message.evidence.by_kind["number"][-2000:])
    is_a_new_operand = context.is_operand and value.has_decimals and (value.readings[0][1] == 0.005 or not saw_decimals)
    # A sum or a balance may follow from the amounts shown in a way that we did not find. A price is copied.
    is_a_copied_price = is_a_price and value.has_decimals and (claim.call or not context.label.isdisjoint(_PRICES))
    if (is_exact and (is_a_new_operand or is_a_copied_price)) or (is_a_price and _has_no_basis(claim, message)):
        return Refuted("invented", f"No tool result, message or prompt before step {claim.step} holds {value.text}.")
    return None
