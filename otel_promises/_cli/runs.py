"""The `runs` command."""

import secrets
from typing import Any, get_args

import click

from otel_promises._cli.common import CommandState, get_page_width, say, show, show_json, with_state
from otel_promises._cli.filters import with_run_filters
from otel_promises._model.diagnosis import FAULT_KINDS, OpenItem, Verdict
from otel_promises._store.filters import build_condition

# It was not called poisoned, but something slipped, failed or could not be traced on the way.
_NEAR_MISS = """run_id IN (
    SELECT run_id FROM internal.runs
    WHERE verdict = 'suspect' OR (verdict <> 'poisoned' AND (finding_codes <> [] OR failed_calls > 0)))
"""


class _Count(click.IntRange):
    def _describe_range(self) -> str:
        return f"x>={self.min}"  # the upper bound is only DuckDB's


@click.command("runs")
@click.option("--verdict", type=click.Choice(get_args(Verdict)), help="Only runs with this verdict.")
@click.option("--kind", type=click.Choice(FAULT_KINDS), metavar="KIND", help="Only this kind of fault.")
@click.option("--open", type=click.Choice(get_args(OpenItem)), help="Only suspect runs whose first lead is this.")
@with_run_filters
@click.option("--limit", type=_Count(0, 2**62), metavar="N", default=50, show_default=True, help="0 lists all.")
@click.option("--sample", type=_Count(1, 2**62), metavar="N", help="Draw N runs to review, near misses first.")
@click.option("--seed", type=int, help="Make the draw repeatable.")
@click.option("--json", "as_json", is_flag=True, help="One line of JSON a run, with the columns of the view `runs`.")
@with_state
def command(
    state: CommandState, limit: int, sample: int | None, seed: int | None, as_json: bool, **filters: Any
) -> None:
    """List the stored runs, the latest first.

    \b
    Examples:
      otel-promises runs --verdict poisoned --since 2h
      otel-promises runs --user cus_1001 --search 'refund 99.07' --since 2d
      otel-promises runs --sample 10
    """
    from otel_promises._report import run_list
    from otel_promises._store.engine import fetch_dicts

    condition, parameters = build_condition(filters)
    draw = secrets.randbits(32) if seed is None else seed
    order = f"{_NEAR_MISS} DESC, md5(run_id || '{draw}')" if sample else "start_time DESC, run_id"
    query = f"SELECT *, count(*) OVER () AS fitting FROM runs WHERE {condition} ORDER BY {order} LIMIT ?"
    listed = state.query_store(
        lambda connection: fetch_dicts(connection, query, [*parameters, sample or limit or None])
    )
    fitting = max((run.pop("fitting") for run in listed), default=0)
    if as_json:
        for run in listed:
            show_json(run | {"start_time": run["start_time"].isoformat() + "Z"})
    elif listed:
        show(run_list.render(listed, get_page_width()))
    if not listed:
        say("no run fits" if parameters else "the store holds no agent run")
    elif len(listed) < fitting and not sample:
        say(f"{len(listed)} of {fitting:,} runs; --limit 0 lists all")
