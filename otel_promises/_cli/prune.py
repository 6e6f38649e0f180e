import re
from datetime import UTC, datetime

import click

from otel_promises._cli.common import Job, say, show, show_json, with_job
from otel_promises._cli.filters import Moment

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_MOST_PASSES = 5


def _bytes_of(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    # A bare number is refused: taken for bytes, `--max-size 500` would empty the store.
    if not (size := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?(?:([kmgt]i?)b?|b)", text.strip().lower())):
        raise click.BadParameter(f"{text!r} is not a size with a unit, such as 500MB or 2GiB")
    return min(int(float(size[1]) * _UNITS[size[2] or ""]), 2**62)


@click.command("prune")
@click.option("--older-than", type=Moment(), help="Remove runs that ended before this: an age (30d) or a time.")
@click.option(
    "--max-size", metavar="SIZE", callback=_bytes_of, help="Remove the oldest runs until the store fits: 5GB."
)
@click.option("--dry-run", is_flag=True, help="Say what would go, and remove nothing.")
@click.option("--json", "as_json", is_flag=True, help="The counts as one line of JSON.")
@with_job
def command(job: Job, older_than: datetime | None, max_size: int | None, dry_run: bool, as_json: bool) -> None:
    """Remove old runs from the store, each one whole.

    \b
    Examples:
      otel-promises prune --older-than 30d --dry-run
      otel-promises prune --max-size 5GB
    """
    from otel_promises._report.text import counted
    from otel_promises._store import pruning

    if older_than is None and max_size is None:
        raise click.UsageError("give --older-than, --max-size or both")
    before_ns = int(older_than.replace(tzinfo=UTC).timestamp() * 10**6) * 1000 if older_than else None
    plans = []
    # What a run takes on disk is an estimate, so one pass may leave the store a little too large.
    for _ in range(_MOST_PASSES):
        plans.append(plan := pruning.plan(job.store, before_ns, max_size))
        if not dry_run:
            pruning.remove(job.store, plan.trace_ids)
        after = plan.bytes_before - plan.bytes_freed if dry_run else pruning.size_of(job.store)
        if dry_run or max_size is None or after <= max_size or not plan.runs:
            break
    runs, before = sum(plan.runs for plan in plans), plans[0].bytes_before
    traces, records = sum(len(plan.trace_ids) for plan in plans), sum(plan.records for plan in plans)
    until = datetime.fromtimestamp(max(plan.until_ns or 0 for plan in plans) // 10**9, UTC)
    if as_json:
        counts = {"runs": runs, "traces": traces, "records": records, "kept_runs": plan.kept_runs}
        show_json({"schema": 1, "dry_run": dry_run, **counts, "bytes_before": before, "bytes_after": max(after, 0)})
    elif runs:
        show(
            f"{'would remove' if dry_run else 'removed'} {counted(runs, 'run')} ({counted(records, 'record')}), the "
            f"latest from {until:%Y-%m-%d %H:%M} UTC, and {'keep' if dry_run else 'kept'} {plan.kept_runs:,}: "
            f"from {_size(before)} to {'about ' * dry_run}{_size(max(after, 0))}"
        )
    else:
        show(f"nothing to remove: the store has {counted(plan.kept_runs, 'run')} in {_size(after)}")
    if not dry_run and pruning.is_held(job.store):
        say("another process, such as `serve`, still has old files open; a later compaction or `prune` deletes them")


def _size(count: int) -> str:
    unit, size = next((pair for pair in (("GB", 10**9), ("MB", 10**6)) if count >= pair[1]), ("kB", 10**3))
    return f"{count / size:,.1f} {unit}"
