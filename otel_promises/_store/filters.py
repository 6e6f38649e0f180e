"""The filters that choose stored runs, and the SQL that they come to."""

import re
from datetime import UTC, datetime, timedelta
from typing import Any

from otel_promises._model.errors import InputError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_CONDITIONS = {"since": "start_time >= ?", "until": "start_time < ?"}


def moment_of(text: str) -> datetime:
    """A time in UTC, given as an age or in ISO 8601."""
    try:
        if age := re.fullmatch(r"(\d+)([smhdw])", text):
            moment = datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
        else:
            moment = datetime.fromisoformat(text)
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        raise InputError(f"{text!r} is neither an age such as 2h or 7d nor a time such as 2026-03-01T09:00") from None


def where(filters: dict[str, Any]) -> tuple[str, list[Any]]:
    """A condition on the view `runs`, and its parameters. Each filter is named after its column."""
    given = {name: value for name, value in filters.items() if value is not None}
    return " AND ".join(_CONDITIONS.get(name, f"{name} = ?") for name in given) or "true", list(given.values())
