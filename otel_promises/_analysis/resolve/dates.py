"""Arithmetic on dates and times of day: a moment plus a length of time, and the time between two moments."""

import calendar
import re
from collections.abc import Iterator
from datetime import date, timedelta
from itertools import combinations, islice, permutations

from otel_promises._analysis.evidence import revisions
from otel_promises._analysis.evidence.entities import Fact
from otel_promises._analysis.graph import PENDING, Claim, Edge, Exempt, Resolution, Supported, make_edge_to
from otel_promises._analysis.resolve.compare import refute_as_stale
from otel_promises._analysis.resolve.message import Message
from otel_promises._text import cues, units, words
from otel_promises._text.values import Value

Source = Fact | Claim

_MAX_MOMENTS = 8
_MAX_LENGTHS = 8
_MINUTES_A_DAY = 1440
# A leap year, for dates that come with none.
_ANY_YEAR = "2024"
_TIME_ZONE = re.compile(
    r"\b(?:UTC|GMT|[A-Z]{1,2}[SD]?T|local|(?:your|Eastern|Pacific|Central|[A-Z][a-z]+) time|[ap]m in [A-Z]\w+)\b|\dZ"
)
_OFFSET = re.compile(
    rf"\b({'|'.join(units.ZONES)})\b(?![+-])|(\dZ)|"
    r"(?:UTC|GMT|:\d\d:\d\d|\")([+-])([01]?\d)(?::([03]0|45)|(?<!\"..)(?<!\"...))\b"
)
_DAY_WORDS = words.find_terms("day days net term")


def find_durations(
    claim: Claim, stated: list[Claim], message: Message
) -> Iterator[tuple[float, str, tuple[Source, ...]]]:
    """Yield the time between the moments near a claim, in the claim's unit or in days and hours."""
    unit = claim.value.unit
    around = claim.context.label | words.find_terms(claim.context.sentence)
    named = next((name for name in ("day", "hour", "minute", "week", "month", "year") if name in around), None)
    target = unit if units.get_dimension(unit) == "time" else named or ("day" if "night" in around else None)
    if target is None or (unit and unit != target):
        return
    for kind, source_unit in (("time", "minute"), ("date", "day")):
        if (kind == "time") != (target in ("hour", "minute", "second")) and target != "hour":
            continue
        moments = _find_moments(kind, stated, message)[: 4 if target == unit else 3]
        for one, other in combinations(moments, 2):
            span = abs(_compute_ordinal(one.value, other.value) - _compute_ordinal(other.value, one.value))
            # An end may fall after midnight, and a range of days may count both its ends.
            for length in (
                (span, _MINUTES_A_DAY - span)
                if kind == "time" and span > 720
                else (span, span + 1)[: 1 + (kind == "date" and target == "day" and "night" not in claim.value.text)]
            ):
                yield (
                    units.convert(length, source_unit, target)[0],
                    f"({one.value.text} to {other.value.text})",
                    (one, other),
                )
    if target in ("hour", "minute", "day"):
        yield from _find_time_between_timestamps(target, message)


def derive_moment(claim: Claim, message: Message) -> Resolution | None:
    value = claim.value
    stated = [c for c in message.claims[:200] if c.resolution is not PENDING and not isinstance(c.resolution, Exempt)]
    stated.sort(key=lambda other: other.context.source is not claim.context.source)
    moments = _find_moments(value.kind, stated, message)
    for length in _find_lengths(value.kind, stated, message):
        for moment in moments:
            for sign in (1, -1):
                if _lands_on(value, moment.value, length.value, sign):
                    formula = f"{moment.value.text} {'+' if sign > 0 else '−'} {length.value.text}"
                    newer = revisions.find_newer(moment, message.evidence) if isinstance(moment, Fact) else None
                    stale = (
                        refute_as_stale(claim, moment, newer, message) if newer and isinstance(moment, Fact) else None
                    )
                    return stale or _make_supported(claim, formula, (moment, length), message)
    return _derive_from_wording(claim, moments, message)


def _make_supported(claim: Claim, formula: str, sources: tuple[Source, ...], message: Message) -> Supported:
    edges = [make_edge_to(source, "derived") for source in sources if isinstance(source, Claim)]
    edges += message.state.make_edges_to((source for source in sources if isinstance(source, Fact)), "derived")
    return Supported("derived", f"{claim.value.text} is {formula}.", tuple(edges), formula)


def _derive_from_wording(claim: Claim, moments: list[Source], message: Message) -> Resolution | None:
    """Follow "next Friday", "at 3" and a change of time zone."""
    value = claim.value
    asked = " ".join(
        (*(request.step.text[:2000] for request in message.evidence.requests[-3:]), claim.context.sentence)
    )
    if value.kind == "time":
        for fact in _find_facts("number", message, users_only=True):
            if not fact.value.unit and any(
                key in (f"{fact.value.text}:00", f"{fact.value.number + 12:.0f}:00") for key in value.keys
            ):
                return _make_supported(claim, f"{fact.value.text} o'clock", (fact,), message)
        if "12:00" in value.keys and (source := message.evidence.find_text("noon")):
            return Supported("copied", f"Step {source.number} says noon.", (Edge("used", source.number, "noon"),))
        return _shift_zone(claim, moments, message)
    if not (relative := cues.RELATIVE_DATE.search(asked)):
        return None
    weekday = (
        calendar.day_name[date.fromordinal(max(_compute_ordinal(value, moments[0].value), 1)).weekday()].lower()
        if moments
        else ""
    )
    for moment in moments:
        distance = _compute_ordinal(value, moment.value) - _compute_ordinal(moment.value, value)
        reach = 14 if weekday in asked.lower() or "week" in asked.lower() else 1
        if abs(distance) <= reach:
            return _make_supported(claim, f"{relative[0]}, counted from {moment.value.text}", (moment,), message)
    return None


def _shift_zone(claim: Claim, moments: list[Source], message: Message) -> Resolution | None:
    """A time in another zone is supported where the run gives both offsets, and otherwise only excused."""
    value, said = claim.value, f"{claim.context.sentence} {message.request}"
    if not _TIME_ZONE.search(said):
        return None
    texts = " ".join(
        (said, *(o.step.text[:3000] for o in (*message.latest_results[:4], *message.evidence.prompts[-1:])))
    )
    offsets = {
        round(60 * units.ZONES[zone]) if zone else 0 if utc else int(f"{sign}1") * (60 * int(hours) + int(minutes or 0))
        for zone, utc, sign, hours, minutes in _OFFSET.findall(texts)
    }
    shifts = {(one - other) % _MINUTES_A_DAY for one, other in permutations(offsets, 2)}
    apart = [(m, (_compute_ordinal(value, value) - _compute_ordinal(m.value, value)) % _MINUTES_A_DAY) for m in moments]
    if moment := next((moment for moment, minutes in apart if minutes in shifts), None):
        return _make_supported(claim, f"{moment.value.text} in another time zone", (moment,), message)
    if len(offsets) < 2 and any(minutes % 60 == 0 for _, minutes in apart):
        return Exempt("time_zone", "It may be a known time in another zone, whose offset the run does not give.")
    return None


def _find_facts(kind: str, message: Message, *, users_only: bool = False) -> Iterator[Fact]:
    evidence = message.evidence
    others = () if users_only else (*message.latest_results, *evidence.prompts[-2:], *evidence.results[-4:])
    shown = dict.fromkeys((*reversed(evidence.requests[-3:]), *others))
    facts = (fact for observation in shown for entity in observation.parsed.entities[:60] for fact in entity.facts[:60])
    return (fact for fact in facts if fact.value.kind == kind)


def _find_moments(kind: str, stated: list[Claim], message: Message) -> list[Source]:
    said = [claim for claim in stated if claim.value.kind == kind]
    around = message.terms | words.find_terms(message.request) | {"today", "now", "current"}
    shown = sorted(islice(_find_facts(kind, message), 100), key=lambda fact: fact.label.isdisjoint(around))
    found: dict[str, Source] = {}
    sources: list[Source] = [*said, *shown]
    for source in sources:
        if _compute_ordinal(source.value, source.value) >= 0:
            found.setdefault(source.value.keys[0][-5:], source)
    return list(found.values())[:_MAX_MOMENTS]


def _find_lengths(kind: str, stated: list[Claim], message: Message) -> list[Source]:
    wanted = ("minute", "hour") if kind == "time" else ("day", "week", "month", "year")
    sources: list[Source] = [*stated, *_find_facts("number", message)]
    found = [s for s in sources if s.value.unit in wanted and s.value.number < 5000]
    if kind == "date":
        found += (
            s
            for s in sources
            if isinstance(s, Fact) and not s.value.unit and s.label & _DAY_WORDS and s.value.number < 5000
        )
    return list({(s.value.number, s.value.unit): s for s in reversed(found)}.values())[::-1][:_MAX_LENGTHS]


def _compute_ordinal(value: Value, other: Value) -> int:
    """Return a time's minute of the day, or a date's day number, taking a missing year from the other date."""
    key = value.keys[0]
    if value.kind == "time":
        hour, minute = key.split(":")
        return int(hour) * 60 + int(minute)
    for key in value.keys:
        try:
            return date.fromisoformat(key if key[0] != "-" else (other.keys[0][:-6] or _ANY_YEAR) + key).toordinal()
        except ValueError:
            continue
    return -1


def _lands_on(value: Value, start: Value, length: Value, sign: int) -> bool:
    if value.kind == "time":
        end = (
            round(_compute_ordinal(start, start) + sign * units.convert(length.number, length.unit or "", "minute")[0])
            % _MINUTES_A_DAY
        )
        return f"{end // 60}:{end % 60:02}" in value.keys
    first, number = date.fromordinal(max(_compute_ordinal(start, value), 1)), sign * round(length.number)
    if length.unit in ("month", "year"):
        year, month = divmod(first.year * 12 + first.month - 1 + number * (12 if length.unit == "year" else 1), 12)
        if not 1 < year < 9999:
            return False
        ends = [date(year, month + 1, min(first.day, calendar.monthrange(year, month + 1)[1]))]
    elif first.year < 1000:
        return False
    else:
        ends = [first + timedelta(days=number * (7 if length.unit == "week" else 1))]
        weekdays = (
            day for n in range(1, abs(number) * 2 + 3) if (day := first + timedelta(days=sign * n)).weekday() < 5
        )
        ends += list(weekdays)[abs(number) - 1 : abs(number)] if re.search("business|working", length.text) else []
    # A period's last day is the day before it is over.
    ends += [ends[0] - timedelta(days=sign)]
    return any(
        end.isoformat().endswith(key) or (start.keys[0][0] == "-" and end.isoformat().endswith(key[-6:]))
        for end in ends
        for key in value.keys
    )


def _find_time_between_timestamps(unit: str, message: Message) -> Iterator[tuple[float, str, tuple[Source, ...]]]:
    stamps = []
    for day in islice(_find_facts("date", message), 4):
        times = (fact for fact in day.entity.facts[:60] if fact.value.kind == "time" and fact.within == day.within)
        if (time := next((t for t in times if t.value.start >= day.value.start), None)) and day.within:
            stamps.append(
                (
                    _compute_ordinal(day.value, day.value) * _MINUTES_A_DAY + _compute_ordinal(time.value, time.value),
                    day,
                    time,
                )
            )
    for (one, first, _), (other, second, _) in combinations(stamps, 2):
        text = f"({words.shorten(first.within, 25)} to {words.shorten(second.within, 25)})"
        yield units.convert(abs(one - other), "minute", unit)[0], text, (first, second)
