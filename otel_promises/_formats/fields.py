"""Parses ids, times and enumerations in the spellings that the formats share."""

import base64
import binascii
import hashlib
import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from otel_promises._model.errors import InputError
from otel_promises._model.span import SPAN_KINDS, STATUSES

_HEX = re.compile(r"[0-9a-fA-F]+")
_FRACTION = re.compile(r"(?<=:\d\d)\.(\d+)")
_UUID = re.compile(r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_MAX_NS = 2**63 - 1
_UNITS = (1, 10**3, 10**6, 10**9)


def parse_trace_id(value: Any) -> str:
    return _parse_id(value, 32, "trace")


def parse_span_id(value: Any) -> str:
    return _parse_id(value, 16, "span")


def parse_parent_id(value: Any) -> str | None:
    """Return None for a root, whose parent some back ends write as empty and some as all zeros."""
    if not value:
        return None
    identifier = parse_span_id(value)
    return identifier if identifier.strip("0") else None


def derive_id(*parts: object, digits: int = 16) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=digits // 2).hexdigest()


def coerce_id(value: Any, digits: int) -> str:
    """An id in any spelling. Hex, a UUID, base64 and an integer keep their value if it fits; others are hashed."""
    if isinstance(value, int) and 0 <= value < 16**digits:
        return f"{value:0{digits}x}"
    text = str(value or "").strip()
    try:
        return _parse_id(
            text.replace("-", "") if _UUID.fullmatch(text) else text, digits, "trace" if digits == 32 else "span"
        )
    except InputError:
        if not text:
            raise
        return derive_id(text, digits=digits)


def coerce_parent_id(value: Any) -> str | None:
    return parse_parent_id(coerce_id(value, 16)) if value else None


def to_snake_keys(item: dict[str, Any]) -> dict[str, Any]:
    """The object's own keys in snake case, without those that are null."""
    return {_to_snake_case(key): value for key, value in item.items() if value is not None}


@lru_cache(maxsize=1024)
def _to_snake_case(key: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", "_", key).lower()


def guess_time(value: Any) -> int:
    """An ISO 8601 time, or a Unix time in whichever unit puts it between 1973 and 2262. 0 for anything else."""
    try:
        if isinstance(value, str) and not _NUMBER.fullmatch(value):
            return parse_timestamp(value)
        number = value if isinstance(value, int | float) else float(value) if "." in value else int(value)
        return next((to_nanoseconds(number, unit) for unit in _UNITS if 10**17 <= number * unit <= _MAX_NS), 0)
    except (ValueError, TypeError, OverflowError):
        return 0


def to_nanoseconds(value: Any, per_unit: int = 1) -> int:
    """A count of time units, as a number or as its digits."""
    if not value:
        return 0
    try:
        count = int(value) * per_unit if not isinstance(value, float) else round(value * per_unit)
    except (ValueError, OverflowError):
        raise InputError(f"{str(value)[:40]!r} is not a time") from None
    if not 0 <= count <= _MAX_NS:
        raise InputError(f"the time {str(value)[:40]} is out of range")
    return count


def parse_timestamp(value: Any) -> int:
    """An ISO 8601 time to the nanosecond, which `datetime` alone would round. No zone means UTC."""
    if not isinstance(value, str) or value.isdigit():
        return to_nanoseconds(value)
    fraction = _FRACTION.search(value)
    try:
        moment = datetime.fromisoformat(_FRACTION.sub("", value))
    except ValueError:
        raise InputError(f"{value[:40]!r} is not an ISO 8601 time") from None
    seconds = int((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())
    return to_nanoseconds(seconds * 10**9 + (int(fraction[1][:9].ljust(9, "0")) if fraction else 0))


def parse_count(value: Any) -> int:
    """A dropped count or a set of flags: 32 bits without a sign."""
    number = int(value or 0)
    if not 0 <= number < 2**32:
        raise InputError(f"the count {number} is out of range")
    return number


def parse_span_kind(value: Any) -> str:
    return _parse_enum(value, SPAN_KINDS)


def parse_status(value: Any) -> str:
    return _parse_enum(value, STATUSES)


def _parse_enum(value: Any, names: tuple[str, ...]) -> str:
    """From 3, "3", "SPAN_KIND_CLIENT", "SpanKind.CLIENT" or "Client"."""
    if isinstance(value, int) or str(value).isdigit():
        return names[int(value)] if 0 <= int(value) < len(names) else names[0]
    name = re.split(r"[._]", str(value))[-1].lower()
    return name if name in names else names[0]


def _parse_id(value: Any, digits: int, what: str) -> str:
    if isinstance(value, str):
        text = value.strip().removeprefix("0x")
        # Hex is valid base64 too, but a padded base64 id is never valid hex. Back ends strip leading zeros.
        if len(text) <= digits and _HEX.fullmatch(text):
            return text.lower().zfill(digits)
        try:
            raw = base64.b64decode(value.strip() + "==", altchars=b"-_")
        except (binascii.Error, ValueError):
            raw = b""
        if len(raw) * 2 == digits:
            return raw.hex()
    if not value:
        raise InputError(f"a span has no {what} id")
    raise InputError(f"{str(value)[:40]!r} is not a {what} id ({digits} hex digits, or base64)")
