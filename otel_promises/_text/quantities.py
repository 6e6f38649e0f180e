"""Numbers as people write them, with their sign, scale, unit and currency."""

import math
import re
import unicodedata
from collections.abc import Iterator

from otel_promises._text import cues, units
from otel_promises._text.values import MAX_DIGITS, Value

_SCALES = {"k": 1e3, "K": 1e3, "M": 1e6, "MM": 1e6, "mn": 1e6, "B": 1e9, "bn": 1e9, "T": 1e12, "万": 1e4, "亿": 1e8}
_SCALE_WORDS = {"thousand": 1e3, "million": 1e6, "mio": 1e6, "billion": 1e9, "mrd": 1e9, "trillion": 1e12}
_NUMBER = re.compile(
    r"\d{1,3}(?:(?:,\d\d)*,\d{3})+(?:\.\d+)?(?!\d)|\d{1,3}(?:[.'’\u00a0\u202f\u2009]\d{3})+(?:[.,]\d+)?(?!\d)|"
    r"\d{1,3}(?: \d{3})+(?:,\d\d?(?!\d)|(?= ?€))|\d+,\d+(?![\d.]|,\d)|\d*\.?\d+(?:[eE][-+]?\d{1,3}(?!\w))?"
)
_POWER_OF_TEN = re.compile(r" ?[×x*·] ?10(?:\^\(?([-−]?\d{1,3})\)?|(⁻?[⁰¹²³⁴-⁹]{1,3}))")
_SUFFIX = re.compile(
    r"\*{0,2}[ \u00a0\u202f-]?(?:(?:business|working|calendar|more|full|extra) )?"
    r"([$€£%％℃℉¢×万亿元円分秒天]|時間|小时|° ?[CF]\b|km/h|m/s|[A-Za-zµμß-ž]+)"
)
_MINUTES = re.compile(r",? ?(?:and )?([0-5]?\d) ?(?:m(?:in(?:ute)?s?)?\b|分)")
_SPELLED = {word: number for number, word in enumerate(cues.LISTS["numbers"])}
_SPELLED |= {word: 20 + 10 * place for place, word in enumerate(cues.LISTS["tens"])}
_SPELLED_NUMBER = re.compile(rf"\b({'|'.join(_SPELLED)})(?:-({'|'.join(cues.LISTS['numbers'][1:10])}))?\b")


def read_number(text: str, start: int, digits_at: int, currency: str | None = None) -> Value | None:
    """Read the number whose digits begin at `digits_at`. Its currency sign, if any, begins at `start`."""
    # Without an end, each group in "1,11,11,…" would be read to the end of them all.
    match = _NUMBER.match(text, digits_at, digits_at + 4 * MAX_DIGITS)
    if not match or len(match[0]) > MAX_DIGITS:
        return None
    value = Value("number", "", start, match.end(), readings=_read_digits(match[0]), currency=currency)
    value.keys = (match[0],) if match[0].isdigit() and len(match[0]) > 3 else ()
    _add_scale(value, text)
    if not math.isfinite(value.number):
        return None
    _add_unit(value, text)
    before = text[max(start - 2, 0) : start]
    value.negative = text[digits_at - 1 : digits_at] in ("-", "−") and digits_at > start
    value.negative |= before[-1:] in ("-", "−") and not before[:-1].isalnum() and before[:-1] != "%"
    value.text = text[start : value.end]
    return value


def find_spelled_numbers(text: str) -> Iterator[Value]:
    """Find the numbers from zero to ninety-nine that are written as words."""
    lowered = text.lower()
    for match in _SPELLED_NUMBER.finditer(lowered) if len(lowered) == len(text) else ():
        number = float(_SPELLED[match[1]] + _SPELLED.get(match[2], 0))
        value = Value("number", "", match.start(), match.end(), readings=((number, 0.5),))
        _add_scale(value, text)
        _add_unit(value, text)
        value.text = text[value.start : value.end]
        yield value


def _add_scale(value: Value, text: str) -> None:
    readings = value.readings
    if power := _POWER_OF_TEN.match(text, value.end):
        size = float("1e" + unicodedata.normalize("NFKC", power[1] or power[2]).replace("−", "-"))
        value.readings, value.end = ((readings[0][0] * size, readings[0][1] * size),), power.end()
    elif suffix := _SUFFIX.match(text, value.end):
        word = suffix[1]
        scale = _SCALE_WORDS.get(word.lower().removesuffix("s").removesuffix("en"))
        if suffix.start(1) == value.end or value.currency or word in "万亿":
            scale = scale or _SCALES.get(word) or (_SCALES.get(word.upper()) if value.currency else None)
        if scale:
            # "4K" may be a screen and "1.4M" a column already in millions, so the bare reading stays.
            value.readings = (*((number * scale, half * scale) for number, half in readings), readings[0])
            value.end = suffix.end()


def _add_unit(value: Value, text: str) -> None:
    value.unit = "money" if value.currency else None
    if not (suffix := _SUFFIX.match(text, value.end)):
        return
    word, following = suffix[1].lower().replace(" ", ""), text[suffix.end() : suffix.end() + 1]
    # After many decimals, a dollar sign closes a formula in LaTeX.
    if word in units.CURRENCIES and not following.isdigit() and (word != "$" or value.readings[0][1] > 0.001):
        value.unit, value.currency, value.end = "money", units.CURRENCIES[word], suffix.end()
    elif word in "x×" and suffix.start(1) == value.end and not following.isdigit():
        value.unit, value.end = "factor", suffix.end()
    elif suffix[0] == "s" and value.end - value.start == 4 and value.number % 10 == 0:
        return  # a decade
    elif suffix[0] == "G" and value.number > 6:
        value.unit, value.end = "gb", suffix.end()
    elif suffix[0] == "p" and value.number < 200:
        value.unit, value.end = "cent", suffix.end()
    elif (
        not value.currency
        and suffix[1] not in ("G", "D", "T")
        and following not in ("²", "³")
        and word in units.SPELLINGS
    ):
        value.unit, value.end = units.SPELLINGS[word], suffix.end()
        if value.unit == "hour" and (minutes := _MINUTES.match(text, value.end)):
            value.readings = ((value.number * 60 + int(minutes[1]), 0.5),)
            value.unit, value.end = "minute", minutes.end()


def _read_digits(written: str) -> tuple[tuple[float, float], ...]:
    def read(whole: str, fraction: str = "") -> tuple[float, float]:
        return float(f"{re.sub(r'[^0-9]', '', whole) or 0}.{fraction or 0}"), 0.5 / 10 ** len(fraction)

    if written.isdecimal():
        return ((float(written), 0.5),)
    if not written.isascii():
        written = "".join(str(unicodedata.decimal(char, char)) for char in written)
    if "e" in written.lower():
        mantissa, _, exponent = written.lower().partition("e")
        return ((float(written), _read_digits(mantissa)[0][1] * float(f"1e{exponent}")),)
    mark = max(written.rfind("."), written.rfind(","))
    if mark < 0 or written.count(written[mark]) > 1:
        return (read(written),)
    whole, fraction = written[:mark], written[mark + 1 :]
    decimal = read(whole, fraction)
    # "1,234" and "1.234" are each a thousand or so in one language and a little over one in another.
    if len(fraction) == 3 and whole.isdigit() and len(whole) <= 3 and whole[0] != "0":
        return (read(written), decimal) if written[mark] == "," else (decimal, read(written))
    return (decimal,)
