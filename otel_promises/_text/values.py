"""A checkable value in a normal form."""

import math
import re
import string
from dataclasses import dataclass
from typing import Literal

ValueKind = Literal["number", "id", "email", "url", "path", "phone", "date", "time", "quote", "name", "statement"]

MAX_DIGITS = 40
_SHAPES = str.maketrans(string.ascii_lowercase + string.digits, "a" * 26 + "9" * 10)


@dataclass(slots=True)
class Value:
    """Values are cached and shared, so nothing changes one once the scanner has returned it."""

    kind: ValueKind
    text: str
    start: int = 0
    end: int = 0
    # The forms under which anything but a number is looked up. More than one where the text is ambiguous.
    keys: tuple[str, ...] = ()
    # Each way to read a number, without its sign, with half a unit of its last digit. The likeliest is first.
    readings: tuple[tuple[float, float], ...] = ()
    unit: str | None = None
    negative: bool = False
    currency: str | None = None

    @property
    def number(self) -> float:
        return self.readings[0][0]

    @property
    def digits(self) -> int:
        """The count of significant digits: 2 for 1,500 and 5 for 149.95."""
        return len(f"{self.number:.12g}".partition("e")[0].replace(".", "").strip("0"))

    @property
    def has_decimals(self) -> bool:
        return self.readings[0][1] < 0.5

    @property
    def is_year(self) -> bool:
        return len(self.text) == 4 and self.text.isdigit() and self.text[:2] in ("19", "20")

    @property
    def written(self) -> str:
        """The value as JSON gives it: a number without its separators and unit, and anything else as it stands."""
        if self.kind != "number":
            return self.text
        decimals = next(n for n in range(13) if self.readings[0][1] * 10**n >= 0.4999 or n == 12)
        return f"{'-' if self.negative else ''}{self.number:.{decimals}f}"


def read_json_number(number: float, unit: str | None = None, currency: str | None = None) -> Value | None:
    """Return None for a number that is infinite or absurdly long."""
    text = "" if isinstance(number, int) and abs(number) > 10**MAX_DIGITS else repr(number)
    if not text or not math.isfinite(number):
        return None
    decimals = len(text.partition(".")[2].rstrip("0")) if "e" not in text else 12
    keys = (text,) if isinstance(number, int) and number > 999 else ()
    readings = ((abs(float(number)), 0.5 / 10**decimals),)
    return Value("number", text, 0, len(text), keys, readings, unit, number < 0, currency)


def is_same(one: Value, other: Value) -> bool:
    if one.readings and other.readings:
        return abs(one.number - other.number) < 1e-9 * max(one.number, 1)
    return not set(one.keys).isdisjoint(other.keys)


def compute_shape(key: str) -> str:
    """Return an id's pattern of letters and digits: `aa9999` for `so7731`."""
    return key.translate(_SHAPES)


def compute_precision(number: float) -> float:
    """Return the place of the last digit that is not zero: 100 for 1,500 and 0.01 for 149.95."""
    mantissa, _, exponent = f"{number:.11e}".partition("e")
    return 10.0 ** max(int(exponent) - len(mantissa.rstrip("0").partition(".")[2]), -300) if exponent else 1.0


def format_number(number: float) -> str:
    return re.sub(r"\.?0+$", "", f"{number:,.4f}") if 0.01 <= abs(number) < 1e15 else f"{number:.4g}"
