"""A figure with no source: whether it has an excuse, or stands out enough to be called wrong."""

import re

from otel_promises._analysis import tools, words
from otel_promises._analysis.case import Case
from otel_promises._analysis.checks.inquiry import Inquiry
from otel_promises._analysis.extraction import CONSTANTS
from otel_promises._analysis.values import Value, values_in

# "Python 3.12", "HTTP 429" and "port 5432" are names that a model knows, and no measurements.
_NAMED_NUMBER = re.compile(
    r"(?:(?<=[a-z,] )[A-Z][A-Za-z]+|\b[A-Z]{2,}|\b(?i:port|v|version|status|error|exit code)) ?$"
)
_REASONED = re.compile(r"(?i)\b(?:so(?= )|therefore|that[’']s|which is|works? out|means|equals?)\b")
# HTTP statuses, ports and emergency numbers.
_WELL_KNOWN = frozenset(
    (201, 204, 301, 302, 304, 401, 403, 404, 409, 422, 429, 443, 502, 503, 504, 8080, 112, 911, 999)
)
_LIKELY_ENOUGH = 0.4
_MAX_STRAYS = 2
_MAX_AMOUNTS_FOR_STRAYS = 5


def has_an_excuse(inquiry: Inquiry) -> bool:
    """No source that we would vouch for, but one likely enough that calling the value wrong would be rash."""
    claim, value, case = inquiry.claim, inquiry.claim.value, inquiry.case
    if value.kind != "number" or not value.number:
        return False
    luck = inquiry.second_look.luck
    if (luck is not None and luck <= _LIKELY_ENOUGH) or (value.unit != "money" and _in_words(value, case)):
        return True
    if value.unit != "money" and _is_part_of_a_moment(value, case):
        return True
    # A write that was refused is tried again with a figure that suits the refusal.
    if claim.call and any(r.broken and r.call.tool == claim.call.tool for r in case.evidence.results[-1:]):
        return claim.place == "action"
    # The agent chose it for a lookup, as the days to look back, and the result is for just that.
    lookups = (r for r in case.evidence.results if r.effect in ("reads", "unknown") and not r.failure)
    is_chosen = any(given == value.number for r in lookups for _, given in tools.scalars(r.call.arguments))
    return is_chosen and value.unit != "money" and not any(c.fault for c in case.said_before(claim.value))


def is_amid_arithmetic(inquiry: Inquiry) -> bool:
    """The message works figures out in ways that we cannot follow, so one more with no source shows nothing."""
    derives = any(b.relation == "derived" for fellow in inquiry.fellows if not fellow.tainted for b in fellow.bases)
    has_material = len(inquiry.case.evidence.amounts) > 1
    return inquiry.claim.layout is not None and has_material and inquiry.strays + derives > _MAX_STRAYS


def is_lone_stray(inquiry: Inquiry) -> bool:
    """A figure stated as fact, in a report whose other values all trace, that no arithmetic comes near.

    An answer that draws on what the model knows has many such figures, and none of them stands out.
    """
    claim, value, case = inquiry.claim, inquiry.claim.value, inquiry.case
    if value.kind != "number" or claim.layout is None or claim.call or inquiry.is_free or claim.approximate:
        return False
    if not value.number or inquiry.matches or inquiry.second_look.luck is not None or inquiry.strays > _MAX_STRAYS:
        return False
    # Retrieval comes before the prompt that holds the question.
    spoken = max((s.number for s in case.run.steps[: case.turn_start] if s.role == "model"), default=0)
    if (
        not any(r.step.number > spoken for r in case.evidence.results[-1:])
        or len(case.evidence.amounts) > _MAX_AMOUNTS_FOR_STRAYS
    ):
        return False
    if not value.unit and (
        value.digits < 2 or value.number in _WELL_KNOWN or (1900 <= value.number <= 2100 and not value.has_decimals)
    ):
        return False
    # Beside other figures, or after a "so", it is most likely worked out in a way that we do not follow.
    beside = (c for c in inquiry.fellows if c is not claim and c.settled and c.spot.sentence == claim.spot.sentence)
    has_company = any(c.value.kind == "number" and c.value.digits > 1 for c in beside)
    if _REASONED.search(claim.spot.sentence) or (has_company and len(case.evidence.amounts) > 2):
        return False
    traced = sum(fellow.checked for fellow in inquiry.fellows)
    return (
        (traced >= inquiry.strays or len(case.evidence.amounts) < 5)
        and value.number not in CONSTANTS
        and not _NAMED_NUMBER.search(claim.spot.before)
    )


def _is_part_of_a_moment(value: Value, case: Case) -> bool:
    """The 17 of "17 maggio" or of "17h": a date or a time, in a spelling that we do not read."""
    if value.unit not in (None, "hour") or value.number > 31:
        return False
    written = re.sub(r"[^\d.]", "", value.text).replace(".", ":")
    facts = (fact for o in case.evidence.observations.values() for fact in o.shown.facts())
    asked = (
        v for r in case.evidence.results for _, given in tools.scalars(r.call.arguments) for v in values_in(str(given))
    )
    keys = (key for v in (*(f.value for f in facts), *asked) if v.kind in ("date", "time") for key in v.keys)
    return any(written in (key, key.partition(":")[0], key[-2:].lstrip("0") if "-" in key else "") for key in keys)


def _in_words(value: Value, case: Case) -> bool:
    """Whether something that the agent was shown spells the number out, as in "fourteen days"."""
    spelled = words.SPELLED.get(value.number)
    return spelled is not None and any(o.mentions(spelled) for o in case.evidence.observations.values())
