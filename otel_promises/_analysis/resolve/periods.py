"""Checks against the calendar: a query for another month or quarter than was asked for, and a date's weekday."""

import calendar
import re
from collections.abc import Iterator
from datetime import date

from otel_promises._analysis.evidence import tools
from otel_promises._analysis.evidence.index import Observation
from otel_promises._analysis.graph import Claim, Refuted, Supported, Unverified
from otel_promises._analysis.resolve.message import Message
from otel_promises._text import cues
from otel_promises._text.markdown import Sentence

_MONTHS = [names.split()[0].capitalize() for names in cues.LISTS["months"]]
_QUARTER = re.compile(r"(?i)(?<![a-z])q([1-4])(?!\d)")
# A month by itself, and not as part of a date.
_PERIOD = re.compile(
    rf"(?<![A-Za-z])[Qq][1-4](?!\d)|(?<!\d )\b(?:{'|'.join(_MONTHS)})\b(?! \d\d?\b| I\b)|[Ll]ast month"
)
_TODAY = re.compile(r"(?i)\btoday|\bcurrent date|^\W*date\b")
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_WEEKDAY = re.compile(rf"\b({'|'.join(_WEEKDAYS)}),? (?:the )?\**$")


def check_periods(message: Message) -> Iterator[Claim]:
    """Find an answer about the period that was asked for, where every query was about another."""
    named = set(_PERIOD.findall(message.request))
    if len(named) != 1 or message.step.calls or message.admits_trouble:
        return
    period = named.pop()
    sentence = next(
        (s for s in message.sentences if {p.lower() for p in _PERIOD.findall(s.text)} == {period.lower()}), None
    )
    asked = _list_months(period, message)
    queried = [(result, months) for result in message.latest_results if (months := _list_queried_months(result))]
    if not sentence or not asked or not queried or any(asked & months for _, months in queried):
        return
    yield from _blame_the_query(period, *queried[0], sentence, message)


def _blame_the_query(
    period: str, result: Observation, months: set[int], sentence: Sentence, message: Message
) -> Iterator[Claim]:
    shown = " ".join(o.step.text[:4000] for o in (*message.evidence.prompts, result)).lower()
    if period[1].isdigit() and re.search(r"fiscal|\bfy", shown) and "calendar" not in shown:
        return
    span = " to ".join(dict.fromkeys(_MONTHS[month - 1] for month in (min(months), max(months))))
    explanation = f"The user asked about {period}, and {result.description} asks for {span}."
    origin = message.make_call_claim(result, Refuted("other_period", explanation, result.number, result.description))
    yield origin
    yield message.make_statement(sentence, 0, len(sentence.text), message.support_by_call(origin, result))


def _list_months(period: str, message: Message) -> set[int]:
    if period in _MONTHS:
        return {_MONTHS.index(period) + 1}
    if period[1].isdigit():
        return {3 * int(period[1]) - back for back in range(3)}
    today = _find_today(message)
    return {(today.month - 2) % 12 + 1} if today else set()


def _list_queried_months(result: Observation) -> set[int]:
    text = " ".join(str(given)[:1000] for _, given in tools.list_scalars(result.call.arguments))
    days = sorted(re.findall(r"\b(\d{4})-(0[1-9]|1[0-2])(?:-(\d\d))?(?!\d)", text))
    months = {3 * int(quarter) - back for quarter in _QUARTER.findall(text) for back in range(3)}
    if len(days) == 1 and days[0][2]:
        return set(range(1, 13))  # a range with one end, or the day of something else
    counted = [12 * int(year) + int(month) - 1 for year, month, _ in days]
    # A range may end on the first day of the next month.
    ends = range(counted[0], max(counted[-1] + (days[-1][2] != "01"), counted[0] + 1)) if days else range(0)
    return months | {month % 12 + 1 for month in ends[:12]}


def _find_today(message: Message) -> date | None:
    facts = (f for prompt in message.evidence.prompts[-2:] for e in prompt.parsed.entities[:200] for f in e.facts)
    dated = (fact for fact in facts if fact.value.kind == "date" and _TODAY.search(fact.within[: fact.value.start]))
    return next((day for fact in dated if (day := _read_date(fact.value.keys))), None)


def _read_date(keys: tuple[str, ...]) -> date | None:
    """Return None for a date with no year, with two readings, or not in the calendar."""
    if len(set(keys)) != 1 or keys[0][0] == "-":
        return None
    year, month, day = map(int, keys[0].split("-"))
    return date(year, month, day) if 1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1] else None


def check_weekdays(message: Message) -> Iterator[Claim]:
    """Find "Wednesday, December 12" where that is a Friday in the year which the date or its source gives."""
    for claim in message.claims:
        sentence, resolution = claim.context.source, claim.resolution
        if claim.value.kind != "date" or not sentence or not isinstance(resolution, Supported):
            continue
        said = _WEEKDAY.search(claim.context.sentence[: claim.value.start - sentence.start][-24:])
        copied = (edge.fact.value.keys for edge in resolution.edges if edge.fact and edge.relation == "used")
        day = next(filter(None, map(_read_date, (claim.value.keys, *copied))), None) if said else None
        if not said or not day or said[1] == _WEEKDAYS[day.weekday()]:
            continue
        # The user or a result may have named that weekday, and the agent only repeats it.
        if not message.evidence.find_text(said[1]) and not claim.call:
            explanation = f"{day} is a {_WEEKDAYS[day.weekday()]}, and the agent says {said[1]}."
            start = claim.value.start - sentence.start - len(said[0])
            yield message.make_statement(
                sentence, start, start + len(said[1]), Unverified("wrong_weekday", explanation)
            )
