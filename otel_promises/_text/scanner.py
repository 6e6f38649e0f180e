"""Finds the values in a text: numbers, dates, times, ids, addresses and paths."""

import re
from collections.abc import Iterator
from itertools import pairwise

from otel_promises._text import cues, units
from otel_promises._text.quantities import read_number
from otel_promises._text.values import MAX_DIGITS, Value, ValueKind

_MONTH_NUMBER = {name: number for number, names in enumerate(cues.LISTS["months"], 1) for name in names.split()}
_MONTH = "(?i:" + "|".join(sorted(_MONTH_NUMBER, key=len, reverse=True)) + r")\b"
# Letters that a pattern ignoring case takes for i and s, and `lower` does not.
_ODD_CASES = str.maketrans("\u0130\u0131\u017f", "iis")
_CURRENCY_CODES = "|".join(code.upper() for code in units.CURRENCIES if len(code) == 3)
_EDGE = r"(?<![A-Za-z0-9_])"
_END = r"(?![A-Za-z0-9_])"
_YEAR = r"(?:1[5-9]|2[01])\d\d"

_VALUE = re.compile(
    rf"""
    (?P<skip>\[redacted:\w+\] | https?://(?:localhost|127\.0\.0\.1):?)
    | {_EDGE}(?:
        (?P<url>(?:[a-z][a-z0-9]{{1,9}}://|www\.)[^\s<>"'`|\\\])]+)
      | (?P<email>(?<![.+-])[\w.+-]{{1,64}}+@[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{{2,}})
      | (?P<path>(?<![/.:<*)\]])(?:~|\.{{1,2}})?(?:/[\w.@+-]+){{2,}} | [A-Z]:(?:\\{{1,2}}[\w.@+-]+)+)
      | (?P<month>(?=[A-Z]){_MONTH})\.?\ {{1,2}}(?P<day>\d\d?)(?:st|nd|rd|th)?(?!:?\d|[.,]\d|\ ?%)
        (?:(?:[-–]|\ (?:–|to|and)\ )(?P<last>\d\d?)(?:st|nd|rd|th)?(?![\d:%]|[.,]\d|\ ?[ap]m))?
        (?:,?\ (?P<year>{_YEAR}))?{_END}
      | (?P<dotted>(?:v|(?=\d))\d+(?:\.\d+){{2,}}(?<!\.\d{{3}})(?<!\.{_YEAR})(?!,?\d)(?:-(?:rc|alpha|beta)\.?\d*)?)
      | (?=[\d+(])(?:
          (?P<doi>10\.\d{{4,9}}/[^\s"'<>,;\])]+)
        | (?P<iy>{_YEAR})(?:[-/年]|(?<=\(\d{{4}}),\ )(?P<im>\d\d?)(?:[-/月]|,\ )(?P<id_>\d\d?)(?!\d)(?:日|T(?=\d))?
        | (?P<year_only>{_YEAR})(?:-[01]\d{_END}(?!-)|年\d\d?月(?!\d))
        | (?P<cm>\d\d?)月(?P<cd>\d\d?)[日号]
        | (?:(?P<from>\d\d?)\.?(?:[-–]|\ (?:–|to|and)\ ))?
          (?P<day2>\d\d?)(?:st|nd|rd|th|er|\.)?[ -](?:of\ |de\ )?(?P<month2>{_MONTH})(?<!\ may)
          (?:,?[ -](?:de\ )?(?P<year2>{_YEAR}){_END})?
        | (?P<first>\d\d?)(?P<mark>[/.-])(?P<second>\d\d?)(?P=mark)(?P<year3>{_YEAR}|(?<=/)\d\d){_END}
        | (?=0\d/|\d\d/0)(?P<first2>[0-3]\d)/(?P<second2>[0-3]\d)(?![\d/])
        | (?:(?<=[aA]m\ )|(?<=den\ )|(?<=bis\ )|(?<=[uo]m\ ))(?P<day4>\d\d?)\.(?P<month4>[01]\d)\.(?!\d)
        | (?P<phone>\+\d{{1,3}}(?:[\ .-]?\(?\d{{1,4}}\)?)(?:[\ -]\d{{2,8}}){{1,4}} | \+\d{{9,15}}
          | (?:\(\d{{3}}\)\ ?|\d{{3}}-)\d{{3}}-\d{{4}} | 0\d{{2,4}}\ \d{{3,4}}\ ?\d{{3,4}})(?![\d%]|[.,]\d)
      )
    )
    | (?:{_EDGE}|(?<=\dT))(?P<time>(?P<hour>[0-2]?\d)
        (?:(?::|h|\ h\ |\.(?=\d\d\ ?(?:[ap]m|uur|Uhr)))(?P<minute>[0-5]\d)(?!\ ?m)(?::\d\d(?:\.\d+)?)?
           (?:Z|[+-]\d\d:\d\d(?<=:[03]0)(?<=\d:\d\d:\d\d.{{6}}))?
          | (?=\ ?[AaPp]\.?[Mm]\b|\ Uhr) | (?=\ ?[-–]\ ?\d\d?(?::\d\d)?\ ?[AaPp]\.?[Mm]\b))
        (?:\ ?(?P<half>[AaPp])\.?[Mm]\b)?)(?!\d)
    | (?P<currency>[$€£¥₹₩]|{_EDGE}(?:{_CURRENCY_CODES})(?=\ ?\d))\ ?[-−]?(?=\.?\d)
    | {_EDGE}(?P<word>\#?[A-Za-z0-9]++(?:[-_](?!{_YEAR}-\d\d-\d\d)[A-Za-z0-9]++)*+)
    | (?P<fraction>(?<![\w.])(?=\.\d))
    """,
    re.VERBOSE,
)
# "10-inch", "750ml", "5-7" and "1h30m" start with a number; "8C8K4E" and "0042" only look as if they did.
_NUMBER_WITH_WORD = re.compile(
    r"\d+(?:[A-Za-z]{1,4}|(?:-[A-Za-z]+)+|[A-Za-z]{1,3}(?:-[a-z]+)+|(?:-\d+)?[a-z]*|h\d+m(?:in)?|[eE][-+]?\d\d?)"
)
_DIGITS_OF_AN_ID = re.compile(
    r"0\d{3}|\d{7,}(?<!00)(?![\d.])|(?!(?:19|20)\d\d-(?:19|20)\d\d$)\d{2,}-\d{4,}|\d+(?:[A-Z]{3,}|[A-FH-J])$"
)
_DURATION = re.compile(r"(?i)(?:PT|(?=\d+[hm]\d+[ms]))(?:(\d{1,3})H)?(?:(\d{1,3})M)?(?:(\d{1,3})S)?")
_RANGE = re.compile(r" ?[-–] ?| (?:to|and|or) ")
# Every value holds one of these, so the slow pattern is only tried on the words that do.
_SIGN_OF_A_VALUE = re.compile(r"[\d@]|/[\w/.]|:\\|www\.|\[redacted")
_LEADS_A_VALUE = re.compile(r"(?:[A-Z][A-Za-zà-ž]{2,9}\.?|[$€£¥₹₩]) {1,2}\Z")
_LONGEST_MONTH = 13


def find_values(text: str) -> list[Value]:
    found: list[Value] = []
    at = 0
    while sign := _SIGN_OF_A_VALUE.search(text, at):
        if not (match := _VALUE.search(text, _find_start(text, at, sign.start()))):
            break
        values = list(_read(match, text))
        at = max(
            values[-1].end if values else 0, match.end() if not match["word"] or not values else 0, match.start() + 1
        )
        # In "A.5.18" and "A260/280" the number is part of a name.
        is_a_tail = match.start() > 1 and text[match.start() - 1] in "./" and text[match.start() - 2].isalnum()
        is_a_tail = is_a_tail and (
            text[match.start() - 2].isupper()
            or bool(found and found[-1].kind == "id" and found[-1].end + 1 == match.start())
        )
        found += [] if is_a_tail and values and values[0].kind == "number" else values
    for low, high in pairwise(found):
        # In "5 to 7 days" the unit is given once.
        if high.unit and not low.unit and low.kind == "number" and _RANGE.fullmatch(text, low.end, high.start):
            low.unit, low.currency = high.unit, high.currency
            high.negative &= text[low.end : high.start].count("-") > 1
    return found


def _find_start(text: str, earliest: int, sign: int) -> int:
    """Return where a value that holds `sign` may begin: at its word, or at a month or a currency before that."""
    start = max(text.rfind(" ", earliest, sign), text.rfind("\n", earliest, sign), earliest - 1) + 1
    return (
        max(start - _LONGEST_MONTH, earliest)
        if start == sign and _LEADS_A_VALUE.search(text, max(start - 13, 0), start)
        else start
    )


def _read(match: re.Match[str], text: str) -> Iterator[Value]:
    value: Value | None = None
    if match["word"]:
        value = _read_word(match, text)
    elif match["currency"]:
        value = read_number(text, match.start(), match.end(), units.CURRENCIES[match["currency"].lower()])
    elif match["fraction"] is not None:
        value = read_number(text, match.start(), match.start())
    elif match["year_only"]:
        year, start = match["year_only"], match.start()
        value = Value("number", year, start, start + 4, (year,), ((float(year), 0.5),))
    elif match["time"]:
        value = _read_time(match)
    elif not match["skip"] and not (value := _read_address(match)):
        yield from _read_dates(match)
    if value:
        yield value


def _make(match: re.Match[str], kind: ValueKind, *keys: str, trim: str = "") -> Value:
    written = match[0].rstrip(trim)
    return Value(kind, written, match.start(), match.start() + len(written), keys)


def _read_word(match: re.Match[str], text: str) -> Value | None:
    word, start, end = match[0], match.start(), match.end()
    if not any(map(str.isdigit, word)):
        return None
    if span := _DURATION.fullmatch(word):
        minutes, seconds = int(span[1] or 0) * 60 + int(span[2] or 0), int(span[3] or 0)
        number, unit = (minutes * 60 + seconds, "second") if seconds else (minutes, "minute")
        return Value("number", word, start, end, (), ((float(number), 0.5),), unit)
    has_decimals = text[end : end + 1] == "." and text[end + 1 : end + 2].isdigit()
    if _NUMBER_WITH_WORD.fullmatch(word) and (has_decimals or not _DIGITS_OF_AN_ID.match(word)):
        return read_number(text, start, start)
    value = _make(match, "id", word.replace("#", "").replace("-", "").replace("_", "").lower())
    if word.lstrip("#").isdigit() and len(word) < MAX_DIGITS:
        value.readings = ((float(value.keys[0]), 0.5),)
    return value


def _read_time(match: re.Match[str]) -> Value:
    hour, minute = int(match["hour"]), match["minute"] or "00"
    if match["half"]:
        return _make(match, "time", f"{hour % 12 + 12 * (match['half'] in 'Pp')}:{minute}")
    afternoon = [f"{hour + 12}:{minute}"] if hour < 12 and match["hour"][0] != "0" else []
    return _make(match, "time", f"{hour % 24}:{minute}", *afternoon)


def _read_address(match: re.Match[str]) -> Value | None:
    if match["phone"]:
        # A number with a country code equals the same one without.
        return _make(match, "phone", "phone " + re.sub(r"\D", "", match[0])[-9:])
    if match["url"]:
        address = re.sub(r"^(?:https?://)?(?:www\.)?", "", match[0].rstrip(".,;:!?*/")).partition("#")[0]
        return _make(match, "url", address.lower(), trim=".,;:!?*")
    kinds: dict[str, ValueKind] = {"email": "email", "path": "path", "doi": "id", "dotted": "id"}
    for group, kind in kinds.items():
        if match[group]:
            key = match[0].rstrip(".*").lower().replace("\\\\", "\\")
            return _make(match, kind, key.removeprefix("v") if group == "dotted" else key, trim=".*")
    return None


def _read_dates(match: re.Match[str]) -> Iterator[Value]:
    """A date's key is `2026-03-09`, or `-03-09` with no year. "March 9-11" is two dates."""

    def key(year: str | None, month: str | int, day: str) -> str:
        return f"{'20' if year and len(year) == 2 else ''}{year or ''}-{int(month):02}-{int(day):02}"

    if name := match["month"] or match["month2"]:
        year, month = match["year"] or match["year2"], _MONTH_NUMBER[name.translate(_ODD_CASES).lower()]
        days = [group for group in ("from", "day", "day2", "last") if match[group]]
        edges = [match.start(), *(match.start(group) for group in days[1:])]
        for group, start in zip(days, edges, strict=True):
            end = match.end() if group == days[-1] else match.end(group)
            yield Value("date", match.string[start:end], start, end, (key(year, month, match[group]),))
    elif first := match["first"] or match["first2"]:
        second, year = match["second"] or match["second2"], match["year3"]
        yield _make(match, "date", key(year, first, second), key(year, second, first))
    else:
        month_digits, day = match["im"] or match["cm"] or match["month4"], match["id_"] or match["cd"] or match["day4"]
        yield _make(match, "date", key(match["iy"], month_digits, day), trim="T")
