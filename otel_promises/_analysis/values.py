"""The checkable values in a piece of text, each in a normal form."""

import math
import re
import string
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from otel_promises._analysis import units

ValueKind = Literal[
    "number", "id", "email", "url", "path", "phone", "date", "time", "citation", "quote", "name", "statement"
]


@dataclass(slots=True)
class Value:
    kind: ValueKind
    text: str
    start: int = 0
    end: int = 0
    # The forms under which anything but a number is looked up. More than one where the text is ambiguous.
    keys: tuple[str, ...] = ()
    # Each way to read a number, without its sign, with half a unit of its last digit. The likeliest is first.
    readings: tuple[tuple[float, float], ...] = ()
    # "money", or a unit of `units`.
    unit: str | None = None
    negative: bool = False

    @property
    def number(self) -> float:
        return self.readings[0][0]

    @property
    def digits(self) -> int:
        """How many digits would have to be right by chance: 2 for 1,500 and 5 for 149.95."""
        return len(f"{self.number:.12g}".partition("e")[0].replace(".", "").strip("0"))

    @property
    def has_decimals(self) -> bool:
        return self.readings[0][1] < 0.5


_MONTHS = (
    "january jan januar janvier enero gennaio janeiro januari|february feb februar février febrero febbraio fevereiro "
    "februari|march mar märz mars marzo março maart|april apr avril abril aprile|may mai mayo maggio maio mei|"
    "june jun juni juin junio giugno junho|july jul juli juillet julio luglio julho|august aug août agosto augustus|"
    "september sept sep septembre septiembre settembre setembro|october oct oktober octobre octubre ottobre outubro|"
    "november nov novembre noviembre novembro|december dec dezember décembre diciembre dicembre dezembro"
)
_MONTH_NUMBER = {name: n for n, names in enumerate(_MONTHS.split("|"), 1) for name in names.split()}
_MONTH = "(?i:" + "|".join(sorted(_MONTH_NUMBER, key=len, reverse=True)) + r")\b"
# Letters that a pattern ignoring case takes for i and s, and `lower` does not.
_ODD_CASES = str.maketrans("\u0130\u0131\u017f", "iis")
_SCALES = {"k": 1e3, "K": 1e3, "M": 1e6, "MM": 1e6, "mn": 1e6, "B": 1e9, "bn": 1e9, "T": 1e12, "万": 1e4, "亿": 1e8}
_SCALE_WORDS = {"thousand": 1e3, "million": 1e6, "mio": 1e6, "billion": 1e9, "mrd": 1e9, "trillion": 1e12}
_CURRENCY_CODES = "USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD|AUD|INR|SEK|NOK|DKK|PLN|BRL|MXN|HKD|SGD|NZD|KRW"
_EDGE = r"(?<![A-Za-z0-9_])"
_END = r"(?![A-Za-z0-9_])"
_YEAR = r"(?:1[5-9]|2[01])\d\d"

_VALUE = re.compile(
    rf"""
    (?P<skip>\[redacted:\w+\])
    | {_EDGE}(?:
        (?P<url>https?://[^\s<>"'`|\\\])]+)
      | (?P<email>(?<![.+-])[\w.+-]{{1,64}}+@[\w-]+(?:\.[\w-]+)+)
      | (?P<path>(?<![/.:<*)\]])(?:~|\.{{1,2}})?(?:/[\w.@+-]+){{2,}} | [A-Z]:(?:\\{{1,2}}[\w.@+-]+)+)
      | (?P<citation>[A-Z][a-zà-ž]{{2,30}}(?=\ et\ al\b))
      | (?P<month>(?=[A-Z]){_MONTH})\.?\ (?P<day>\d\d?)(?:st|nd|rd|th)?(?![\d:]|[.,]\d|\ ?%)
        (?:,?\ (?P<year>{_YEAR}))?{_END}
      | (?=[\d+(])(?:
          (?P<doi>10\.\d{{4,9}}/[^\s"'<>,;\])]+)
        | (?P<iso>(?P<iy>{_YEAR})[-/年](?P<im>\d\d?)[-/月](?P<id_>\d\d?))(?!\d)(?:日|T(?=\d))?
        | (?P<day2>\d\d?)(?:st|nd|rd|th|er|\.)?\ (?:of\ |de\ )?(?P<month2>{_MONTH})(?<!\ may)
          (?:,?\ (?:de\ )?(?P<year2>{_YEAR}){_END})?
        | (?P<first>\d\d?)(?P<mark>[/.])(?P<second>\d\d?)(?P=mark)(?P<year3>{_YEAR}){_END}
        | (?:(?<=[aA]m\ )|(?<=den\ )|(?<=bis\ )|(?<=[uo]m\ ))(?P<day4>\d\d?)\.(?P<month4>[01]\d)\.(?!\d)
        | (?P<phone>\+\d{{1,3}}(?:[\ .-]?\(?\d{{1,4}}\)?)(?:[\ -]\d{{2,8}}){{1,4}} | \+\d{{9,15}}
          | (?:\(\d{{3}}\)\ ?|\d{{3}}-)\d{{3}}-\d{{4}})(?![\d%]|[.,]\d)
        | (?P<dotted>\d+(?:\.\d+){{2,}})(?<!\.\d{{3}})(?!,?\d)
      )
    )
    | (?:{_EDGE}|(?<=\dT))(?P<time>(?P<hour>[0-2]?\d)
        (?::(?P<minute>[0-5]\d)(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:\d\d(?<=:[03]0)(?<=\d:\d\d:\d\d.{{6}}))?
          | (?=\ ?[AaPp]\.?[Mm]\b))(?:\ ?(?P<half>[AaPp])\.?[Mm]\b)?)(?!\d)
    | (?P<currency>[$€£¥₹₩]|{_EDGE}(?:{_CURRENCY_CODES})(?=\ ?\d))\ ?(?P<minus>[-−])?(?=\.?\d)
    | {_EDGE}(?P<word>\#?[A-Za-z0-9]++(?:[-_][A-Za-z0-9]++)*+)
    | (?P<fraction>(?<![\w.])(?=\.\d))
    """,
    re.VERBOSE,
)
_NUMBER = re.compile(
    r"\d{1,3}(?:(?:,\d\d)*,\d{3})+(?:\.\d+)?(?!\d)|\d{1,3}(?:[.'’\u00a0\u202f\u2009]\d{3})+(?:[.,]\d+)?(?!\d)|"
    r"\d{1,3}(?: \d{3})+(?:,\d\d?(?!\d)|(?= ?€))|\d+,\d+(?![\d.]|,\d)|\d*\.?\d+(?:[eE][-+]?\d{1,3}(?!\w))?"
)
_POWER_OF_TEN = re.compile(r" ?[×x*·] ?10(?:\^\(?([-−]?\d{1,3})\)?|(⁻?[⁰¹²³⁴-⁹]{1,3}))")
_SUFFIX = re.compile(r"\*{0,2}[ \u00a0\u202f-]?([$€£%％℃℉万亿元円]|° ?[CF]\b|km/h|m/s|[^\W\d_]+)")
_MONEY_WORD = re.compile(rf"[$€£元円]|{_CURRENCY_CODES}|(?i:dollars?|euros?|yuan|yen|rupees?)")
_NUMBER_WITH_WORD = re.compile(r"\d+(?:[A-Za-z]{1,4}|(?:-[A-Za-z]+)+|[A-Za-z]{1,3}(?:-[a-z]+)+|(?:-\d+)?[a-z]*)")
_DURATION = re.compile(r"\d+h\d+m(?:in)?")
_ISO_DURATION = re.compile(r"PT(?:(\d{1,3})H)?(?:(\d{1,3})M)?")
_DIGIT = re.compile(r"\d")
_WORTH_A_LOOK = re.compile(r"[\d@/\\]|et al")
# No value starts in these, and most of a sentence is made of them.
_PLAIN_WORDS = re.compile(r"(?:[a-z]*+[,.;:!?]?+\s++)++")
_SHAPES = str.maketrans(string.ascii_lowercase + string.digits, "a" * 26 + "9" * 10)
_MAX_DIGITS = 40


def values_in(text: str) -> Iterator[Value]:
    if not _WORTH_A_LOOK.search(text):
        return
    at = 0
    while match := _VALUE.search(text, passed.end() if (passed := _PLAIN_WORDS.match(text, at)) else at):
        value = _read(match, text)
        at = max(value.end if value else match.end(), match.start() + 1)
        if value:
            yield value


def of_number(number: float, unit: str | None = None) -> Value | None:
    """A number that came as a number, in JSON."""
    if (isinstance(number, int) and abs(number) > 10**_MAX_DIGITS) or not math.isfinite(number):
        return None
    text = repr(number)
    decimals = len(text.partition(".")[2].rstrip("0")) if "e" not in text else 12
    keys = (text,) if isinstance(number, int) and number > 9999 else ()
    return Value("number", text, 0, len(text), keys, ((abs(float(number)), 0.5 / 10**decimals),), unit, number < 0)


def plain(text: str) -> str:
    """Text with case, punctuation and spacing gone, for comparing quotations."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", text).lower()))


def shape(key: str) -> str:
    shaped = key.translate(_SHAPES)
    return shaped if shaped.isascii() else _DIGIT.sub("9", shaped)


def _read(match: re.Match[str], text: str) -> Value | None:
    def found(kind: ValueKind, *keys: str, trim: str = "") -> Value:
        written = match[0].rstrip(trim)
        return Value(kind, written, match.start(), match.start() + len(written), keys)

    if (word := match["word"]) is not None:
        if not _DIGIT.search(word):
            return None
        if span := _ISO_DURATION.fullmatch(word):
            minutes = int(span[1] or 0) * 60 + int(span[2] or 0)
            return Value("number", word, match.start(), match.end(), (), ((float(minutes), 0.5),), "minute")
        # "10-inch", "750ml" and "5-7" start with a number; "8C8K4E" and "0042" only look as if they did.
        numeric = (
            _NUMBER_WITH_WORD.fullmatch(word) or _DURATION.fullmatch(word) or re.fullmatch(r"\d+[eE][-+]?\d\d?", word)
        )
        if numeric and not re.match(
            r"0\d{3}|\d{7,}(?<!00)(?![\d.])|(?!(?:19|20)\d\d-(?:19|20)\d\d$)\d{3,}-\d{4,}|\d+[A-Z]{3,}$", word
        ):
            return _number(text, match.start(), match.start())
        if numeric and text[match.end() : match.end() + 1] == "." and text[match.end() + 1 : match.end() + 2].isdigit():
            return _number(text, match.start(), match.start())
        value = found("id", re.sub(r"[#_-]", "", word).lower())
        if word.isdigit() and len(word) < _MAX_DIGITS:
            value.readings = ((float(word), 0.5),)
        return value
    if match["currency"]:
        return _number(text, match.start(), match.end(), money=True, negative=bool(match["minus"]))
    if match["fraction"] is not None:
        return _number(text, match.start(), match.start())
    if match["time"]:
        hour, minute = int(match["hour"]), match["minute"] or "00"
        if match["half"]:
            return found("time", f"{hour % 12 + 12 * (match['half'] in 'Pp')}:{minute}")
        afternoon = [f"{hour + 12}:{minute}"] if hour < 12 and match["hour"][0] != "0" else []
        return found("time", f"{hour % 24}:{minute}", *afternoon)
    if month := match["month"] or match["month2"]:
        day, year = match["day"] or match["day2"], match["year"] or match["year2"]
        return found("date", _date(year, _MONTH_NUMBER[month.translate(_ODD_CASES).lower()], day))
    if match["iso"]:
        return found("date", _date(match["iy"], match["im"], match["id_"]), trim="T")
    if match["first"]:
        first, second, year = match["first"], match["second"], match["year3"]
        return found("date", _date(year, first, second), _date(year, second, first))
    if match["day4"]:
        return found("date", _date(None, match["month4"], match["day4"]))
    if match["phone"]:
        # A number with a country code equals the same one without, but not the same one under another code.
        figures = re.sub(r"\D", "", match[0])
        local = f"local {figures[-9:]}"
        return found("phone", figures, local) if match[0][0] == "+" else found("phone", local, f"abroad {figures[-9:]}")
    if match["url"]:
        address = re.sub(r"^https?://(?:www\.)?", "", match[0].rstrip(".,;:!?*/")).partition("#")[0]
        return found("url", address.lower(), trim=".,;:!?*")
    for group, kind in (
        ("email", "email"),
        ("path", "path"),
        ("citation", "citation"),
        ("doi", "id"),
        ("dotted", "id"),
    ):
        if match[group]:
            return found(kind, match[0].rstrip(".*").lower().replace("\\\\", "\\"), trim=".*")  # type: ignore[arg-type]
    return None


def _date(year: str | None, month: str | int, day: str) -> str:
    return f"{year or ''}-{int(month):02}-{int(day):02}"


def _number(text: str, start: int, digits_at: int, *, money: bool = False, negative: bool = False) -> Value | None:
    # Without an end, each group in "1,11,11,…" would be read to the end of them all.
    match = _NUMBER.match(text, digits_at, digits_at + 4 * _MAX_DIGITS)
    if not match or len(match[0]) > _MAX_DIGITS:
        return None
    readings, end, unit = _readings(match[0]), match.end(), "money" if money else None
    if power := _POWER_OF_TEN.match(text, end):
        size = float("1e" + unicodedata.normalize("NFKC", power[1] or power[2]).replace("−", "-"))
        readings, end = ((readings[0][0] * size, readings[0][1] * size),), power.end()
    if not math.isfinite(readings[0][0]):
        return None
    suffix = _SUFFIX.match(text, end)
    if suffix:
        word, attached = suffix[1], suffix.start(1) == end
        scale = _SCALE_WORDS.get(word.lower().removesuffix("s").removesuffix("en"))
        if attached or money or word in "万亿":
            scale = scale or _SCALES.get(word) or (_SCALES.get(word.upper()) if money else None)
        if scale:
            # "4K" may be a screen and "1.4M" a column already in millions, so the bare reading stays.
            readings = (*((number * scale, tolerance * scale) for number, tolerance in readings), readings[0])
            end = suffix.end()
            suffix = _SUFFIX.match(text, end)
    if suffix and _MONEY_WORD.fullmatch(suffix[1]) and not text[suffix.end() : suffix.end() + 1].isdigit():
        unit, end = "money", suffix.end()
    elif (
        suffix and not money and suffix[1] != "G" and (named := units.SPELLINGS.get(suffix[1].lower().replace(" ", "")))
    ):
        unit, end = named, suffix.end()
    before = text[max(start - 2, 0) : start]
    negative = negative or (before[-1:] in ("-", "−") and not before[:-1].isalnum() and bool(before))
    keys = (match[0],) if match[0].isdigit() and len(match[0]) > 4 else ()
    return Value("number", text[start:end], start, end, keys, readings, unit, negative)


def _readings(written: str) -> tuple[tuple[float, float], ...]:
    def reading(whole: str, fraction: str = "") -> tuple[float, float]:
        return float(f"{re.sub(r'[^0-9]', '', whole) or 0}.{fraction or 0}"), 0.5 / 10 ** len(fraction)

    if written.isdecimal():
        return ((float(written), 0.5),)
    if not written.isascii():
        written = "".join(str(unicodedata.decimal(char, char)) for char in written)
    if "e" in written.lower():
        mantissa, _, exponent = written.lower().partition("e")
        return ((float(written), _readings(mantissa)[0][1] * float(f"1e{exponent}")),)
    mark = max(written.rfind("."), written.rfind(","))
    if mark < 0 or written.count(written[mark]) > 1:
        return (reading(written),)
    whole, fraction = written[:mark], written[mark + 1 :]
    decimal = reading(whole, fraction)
    # "1,234" and "1.234" are each a thousand or so in one language and a little over one in another.
    if len(fraction) == 3 and whole.isdigit() and len(whole) <= 3 and whole[0] != "0":
        return (reading(written), decimal) if written[mark] == "," else (decimal, reading(written))
    return (decimal,)
