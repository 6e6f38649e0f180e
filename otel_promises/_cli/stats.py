"""The `stats` command."""

from typing import Any

import click

from otel_promises._cli.common import CommandState, get_page_width, show, show_json, with_state
from otel_promises._cli.filters import with_run_filters
from otel_promises._store.filters import build_condition


@click.command("stats")
@with_run_filters
@click.option("--json", "as_json", is_flag=True, help="All the figures as one line of JSON.")
@with_state
def command(state: CommandState, as_json: bool, **filters: Any) -> None:
    """Give rates, causes and the ledger over the stored runs.

    \b
    Example:
      otel-promises stats --since 7d --service demo-shop
    """
    from otel_promises._report.stats import render
    from otel_promises._store.stats import compute

    stats = state.query_store(lambda connection: compute(connection, *build_condition(filters)))
    if as_json:
        show_json(stats)
    else:
        show(render(stats, get_page_width()))
