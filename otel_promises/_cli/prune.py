"""The `prune` command."""

import re
from datetime import UTC, datetime

import click

from otel_promises._cli.common import CommandState, say, show, show_json, with_state
from otel_promises._cli.filters import TimeType

_UNITS = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9, "t": 10**12, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}


def _parse_size(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    if text is None:
        return None
    # A bare number is refused: taken for bytes, `--max-size 500` would empty the store.
    if not (size := re.fullmatch(r"(\d{1,12}(?:\.\d+)?) ?(?:([kmgt]i?)b?|b)", text.strip().lower())):
        raise click.BadParameter(f"{text!r} is not a size with a unit, such as 500MB or 2GiB")
    return min(int(float(size[1]) * _UNITS[size[2] or ""]), 2**62)


@click.command("prune")
@click.option("--older-than", type=TimeType(), help="Remove runs that ended before this: an age (30d) or a time.")
@click.option(
    "--max-size", metavar="SIZE", callback=_parse_size, help="Remove the oldest runs until the store fits: 5GB."
)
@click.option("--dry-run", is_flag=True, help="Say what would go, and remove nothing.")
@click.option("--json", "as_json", is_flag=True, help="The counts as one line of JSON.")
@with_state
def command(
    state: CommandState, older_than: datetime | None, max_size: int | None, dry_run: bool, as_json: bool
) -> None:
    """Remove old runs from the store, each one whole. Labelled runs stay.

    \b
    Examples:
      otel-promises prune --older-than 30d --dry-run
      otel-promises prune --max-size 5GB
    """
    from otel_promises._report.text import pluralize
    from otel_promises._store import pruning

    if older_than is None and max_size is None:
        raise click.UsageError("give --older-than, --max-size or both")
    before_ns = int(older_than.replace(tzinfo=UTC).timestamp() * 10**6) * 1000 if older_than else None
    done = pruning.prune(state.store, state.settings, before_ns, max_size, dry_run=dry_run)
    records, before, after = sum(trace.records for trace in done.removed), done.bytes_before, done.bytes_after
    if as_json:
        counts = {"runs": done.runs, "traces": len(done.removed), "records": records, "kept_runs": done.kept_runs}
        show_json({"schema": 1, "dry_run": dry_run, **counts, "bytes_before": before, "bytes_after": after})
    elif done.removed:
        until = datetime.fromtimestamp(max(trace.active_ns for trace in done.removed) // 10**9, UTC)
        show(
            f"{'would remove' if dry_run else 'removed'} {pluralize(done.runs, 'run')} "
            f"({pluralize(records, 'record')}), "
            f"the latest from {until:%Y-%m-%d %H:%M} UTC, and {'keep' if dry_run else 'kept'} {done.kept_runs:,}: "
            f"from {_format_size(before)} to {'about ' * dry_run}{_format_size(after)}"
        )
    else:
        show(f"nothing to remove: the store has {pluralize(done.kept_runs, 'run')} in {_format_size(after)}")
    if not dry_run and pruning.has_dead_files(state.store):
        say("another process, such as `serve`, still has old files open; a later compaction or `prune` deletes them")


def _format_size(count: int) -> str:
    unit, size = next((pair for pair in (("GB", 10**9), ("MB", 10**6)) if count >= pair[1]), ("kB", 10**3))
    return f"{count / size:,.1f} {unit}"
