from typing import Any, get_args

import click

from otel_promises._cli.common import Job, page_width, say, show, show_json, with_job
from otel_promises._cli.filters import run_filters, where
from otel_promises._model.diagnosis import Kind, Verdict


@click.command("runs")
@click.option("--verdict", type=click.Choice(get_args(Verdict)), help="Only runs with this verdict.")
@click.option("--kind", type=click.Choice(get_args(Kind)), metavar="KIND", help="Only this kind of fault.")
@run_filters
@click.option("--limit", type=click.IntRange(0, 2**62), default=50, show_default=True, help="0 lists all.")
@click.option("--json", "as_json", is_flag=True, help="One line of JSON a run, with the columns of the view `runs`.")
@with_job
def command(job: Job, limit: int, as_json: bool, **filters: Any) -> None:
    """List the stored runs, the latest first.

    \b
    Example:
      otel-promises runs --verdict poisoned --since 2h
    """
    from otel_promises._report import run_list

    condition, parameters = where(filters)
    connection = job.connect()
    with job.store.failures():
        found = connection.execute(
            f"SELECT *, count(*) OVER () FROM runs WHERE {condition} ORDER BY start_time DESC, run_id LIMIT ?",
            [*parameters, limit or None],
        )
        names = [column[0] for column in found.description[:-1]]
        rows = found.fetchall()
    listed = [dict(zip(names, row, strict=False)) for row in rows]
    if as_json:
        for run in listed:
            show_json(run | {"start_time": run["start_time"].isoformat() + "Z"})
    elif listed:
        show(run_list.render(listed, page_width()))
    if not rows:
        say("no run fits" if parameters else "the store holds no agent run")
    elif len(rows) < rows[0][-1]:
        say(f"{len(rows)} of {rows[0][-1]:,} runs; --limit 0 lists all")
