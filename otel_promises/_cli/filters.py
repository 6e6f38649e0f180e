"""The options that choose stored runs, and the SQL that they come to."""

import re
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Any

import click

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_CONDITIONS = {"since": "start_time >= ?", "until": "start_time < ?"}


class Moment(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """A time in UTC, given as an age or in ISO 8601."""

    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        try:
            if age := re.fullmatch(r"(\d+)([smhdw])", str(value)):
                moment = datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
            else:
                moment = datetime.fromisoformat(str(value))
            return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
        except (ValueError, OverflowError):
            self.fail(f"{value!r} is neither an age such as 2h or 7d nor a time such as 2026-03-01T09:00", param, ctx)


def run_filters(function: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--until", type=Moment(), help="Only runs that started before this."),
        click.option("--since", type=Moment(), help="An age (30m, 2h, 7d) or a time (2026-03-01T09:00, UTC)."),
        click.option("--version", metavar="TEXT", help="Only runs with this service.version."),
        click.option("--agent", metavar="NAME", help="Only this agent's runs."),
        click.option("--service", metavar="NAME", help="Only this service's runs."),
    ):
        function = option(function)
    return function


def where(filters: dict[str, Any]) -> tuple[str, list[Any]]:
    """A condition on the view `runs`, and its parameters. Each filter is named after its column."""
    given = {name: value for name, value in filters.items() if value is not None}
    return " AND ".join(_CONDITIONS.get(name, f"{name} = ?") for name in given) or "true", list(given.values())
