"""How long it is from one date or time to another."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import combinations

from otel_promises._analysis import units
from otel_promises._analysis.claims import Claim
from otel_promises._analysis.formulas import Candidate
from otel_promises._analysis.operands import Operand
from otel_promises._analysis.records import Fact
from otel_promises._analysis.values import Value

DAY_SECONDS = 86400


def between(claim: Claim, moments: Sequence[Operand]) -> Iterator[Candidate]:
    unit = claim.value.unit or ("day" if claim.about & {"night", "nuit", "noche", "nächte"} else None)
    if unit is None or units.dimension(unit) != "time":
        return
    for moment in moments:
        if moment.source and moment.source.value.kind == "time" and moment.source.value.text.count(":") == 2:
            yield from (
                (n, "{} as a length", (moment,)) for n in as_written(_seconds(moment.source.value.keys[0]), unit)
            )
    stamps = {
        moment: stamp for moment in moments if isinstance(moment.source, Fact) and (stamp := _stamp(moment.source))
    }
    for one, other in combinations(moments, 2):
        if one.source and other.source:
            dated = {abs(stamps[one] - stamps[other])} if one in stamps and other in stamps else None
            for seconds in dated or seconds_apart(one.source.value, other.source.value):
                yield from ((number, "from {} to {}", (one, other)) for number in as_written(seconds, unit))


def seconds_apart(one: Value, other: Value) -> set[float]:
    """Each way to read it: across midnight or not, and with the last day counted or not."""
    if one.kind != other.kind:
        return set()
    if one.kind == "time":
        gaps = {abs(_seconds(a) - _seconds(b)) for a in one.keys for b in other.keys}
        return gaps | {DAY_SECONDS - gap for gap in gaps}
    year = next((key[:4] for key in (*one.keys, *other.keys) if key[0] != "-"), "2001")
    days = {abs(x - y) for a in one.keys for b in other.keys if (x := _day(a, year)) and (y := _day(b, year))}
    return {float((count + inclusive) * DAY_SECONDS) for count in days for inclusive in (0, 1)}


def as_written(seconds: float, unit: str) -> set[float]:
    """The number that stands before the unit, alone or as one half of "2 hours 35 minutes"."""
    whole = units.conversions(seconds, "second", unit)[0] if unit != "second" else seconds
    carried = {"minute": 60, "second": 60, "hour": 24, "month": 12}.get(unit)
    return {whole, float(int(whole)), *([float(int(whole) % carried)] if carried else [])}


def _stamp(time: Fact) -> float | None:
    """A time with the date that stands right before it, in seconds."""
    for fact in time.record.facts if time.value.kind == "time" else ():
        if fact.value.kind == "date" and fact.within == time.within and 0 <= time.value.start - fact.value.end <= 2:
            day = _day(fact.value.keys[0], "2001")
            return day * DAY_SECONDS + _seconds(time.value.keys[0]) if day else None
    return None


def _seconds(key: str) -> float:
    hour, minute = key.split(":")
    return int(hour) * 3600 + int(minute) * 60


def _day(key: str, year: str) -> int | None:
    try:
        return date.fromisoformat(key if key[0] != "-" else year + key).toordinal()
    except ValueError:
        return None
