"""The options that choose stored runs."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import click

from otel_promises._model.errors import InputError
from otel_promises._store.filters import parse_time


class TimeType(click.ParamType):  # type: ignore[type-arg,unused-ignore]
    """An option's type for an age such as 2h, or a time in ISO 8601."""

    name = "time"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> datetime:
        try:
            return parse_time(str(value))
        except InputError as error:
            self.fail(str(error), param, ctx)


def with_run_filters(function: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--search",
            metavar="WORDS",
            multiple=True,
            help='Only runs that hold all these words or "quoted phrases", in any step.',
        ),
        click.option(
            "--attribute",
            metavar="KEY=VALUE",
            multiple=True,
            help="Only runs with this attribute on a span, a log record or the resource.",
        ),
        click.option("--model", metavar="NAME", help="Only runs that called this model."),
        click.option("--conversation", metavar="ID", help="Only the turns of this conversation or session."),
        click.option("--user", metavar="ID", help="Only this user's runs."),
        click.option("--until", type=TimeType(), help="Only runs that started before this."),
        click.option("--since", type=TimeType(), help="An age (30m, 2h, 7d) or a time (2026-03-01T09:00, UTC)."),
        click.option("--version", metavar="TEXT", help="Only runs with this service.version."),
        click.option("--agent", metavar="NAME", help="Only this agent's runs."),
        click.option("--service", metavar="NAME", help="Only this service's runs."),
    ):
        function = option(function)
    return function
