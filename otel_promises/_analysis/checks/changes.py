"""Two well-known slips in working out a change: growth taken over the new value, and a wrong length of time."""

import re
from collections.abc import Iterator

from otel_promises._analysis import spans_of_time, units
from otel_promises._analysis.checks.statements import Speech
from otel_promises._analysis.claims import Claim, Fault

_UP = re.compile(r"(?i)\b(?:gr[eo]w\w*|increas\w+|r[io]se|up|gain\w*|higher|more)\b")
_DOWN = re.compile(r"(?i)\b(?:f[ae]ll|decreas\w+|declin\w+|drop\w*|down|lower|less|fewer|cheaper|sav\w+|reduc\w+)\b")
_NOT_A_CHANGE = re.compile(r"(?i)\b(?:margin|share|of (?:the|all|total|its|your)|makes? up|up to)\b")
_FROM_TO = re.compile(r"\W*(?:to|until|till|through|[-–—→])\W*")
_LEADS_TO_LENGTH = re.compile(
    r"(?i)[\s,*(]*(?:UTC\W*)?(?:which is|that[’']s|that is|so|for|a total of|lasting|=)?[\s*(]*"
)


def check(speech: Speech) -> Iterator[Claim]:
    """It adds no claims, and only judges those that there are."""
    said = sorted(speech.claims, key=lambda claim: claim.value.start)
    for claim in said:
        if claim.value.unit == "percent" and not claim.fault and not claim.facts:
            _check_base(claim, said)
    for position in range(len(said) - 2):
        _check_length(said[position : position + 4], speech)
    yield from ()


def _check_base(claim: Claim, said: list[Claim]) -> None:
    sentence = (
        claim.spot.clause if _UP.search(claim.spot.clause) or _DOWN.search(claim.spot.clause) else claim.spot.sentence
    )
    rises, falls = bool(_UP.search(sentence)), bool(_DOWN.search(sentence))
    if rises == falls or _NOT_A_CHANGE.search(claim.spot.sentence) or claim.value.number < 10:
        return
    number, precision = claim.value.readings[0]
    amounts = [c for c in said if c.value.kind == "number" and c.value.unit != "percent" and c.facts and c.value.number]
    pairs = [(a, b) for a in amounts[:8] for b in amounts[:8] if a.value.number < b.value.number]

    def change(low: Claim, high: Claim, *, over_low: bool) -> float:
        return (high.value.number - low.value.number) / (low if over_low else high).value.number * 100

    if any(abs(change(*pair, over_low=rises) - number) <= 2 * precision for pair in pairs):
        return
    for low, high in pairs:
        same_field = low.facts[0].field == high.facts[0].field or low.value.unit == high.value.unit is not None
        if same_field and abs(change(low, high, over_low=not rises) - number) <= precision:
            start, end = (low, high) if rises else (high, low)
            right = f"{change(low, high, over_low=rises):.1f}%"
            explanation = (
                f"From {start.value.text} to {end.value.text} is {right}. {claim.value.text} divides by the new value."
            )
            claim.fault = Fault("miscalculated", explanation)
            return


def _check_length(claims: list[Claim], speech: Speech) -> None:
    start, end, length, *rest = claims
    text = speech.layout.text
    if start.value.kind != "time" or end.value.kind != "time" or units.dimension(length.value.unit) != "time":
        return
    if not _FROM_TO.fullmatch(text[start.value.end : end.value.start]) or length.facts or length.approximate:
        return
    if not _LEADS_TO_LENGTH.fullmatch(text[end.value.end : length.value.start]) or length.value.unit not in (
        "hour",
        "minute",
    ):
        return
    parts = [length, *(c for c in rest if c.value.unit == "minute" and c.value.start - length.value.end < 6)]
    stated = sum(part.value.number * (3600 if part.value.unit == "hour" else 60) for part in parts)
    slack = parts[-1].value.readings[0][1] * (3600 if parts[-1].value.unit == "hour" else 60) * 2
    actual = spans_of_time.seconds_apart(start.value, end.value)
    # Travel crosses time zones, and a shift has breaks.
    is_elastic = re.search(r"(?i)flight|fl[iy]|depart|arriv|land|local|break|lunch|paid", text)
    if not is_elastic and all(abs(seconds - stated) >= max(slack, 120) for seconds in actual):
        minutes = round(min(actual, key=lambda seconds: abs(seconds - stated)) / 60)
        explanation = f"From {start.value.text} to {end.value.text} is {minutes // 60} h {minutes % 60} min."
        length.bases = []
        length.rest_on_claim(start, "derived")
        length.rest_on_claim(end, "derived")
        length.fault = Fault("miscalculated", explanation)
