"""The `export` command."""

from pathlib import Path

import click

from otel_promises._cli.common import CommandState, say, with_state
from otel_promises._model.errors import InputError

_FORMAT_OF_SUFFIX = {".duckdb": "duckdb", ".parquet": "parquet", ".json": "otlp-json", ".jsonl": "otlp-json"}


@click.command("export")
@click.argument("path", type=click.Path(path_type=Path))
@click.argument("names", metavar="[RUN]...", nargs=-1)
@click.option(
    "--format",
    "format_",
    type=click.Choice(("duckdb", "parquet", "otlp-json", "cases")),
    help="Default: by PATH's suffix.",
)
@click.option("--force", is_flag=True, help="Replace PATH if it exists.")
@with_state
def command(state: CommandState, path: Path, names: tuple[str, ...], format_: str | None, force: bool) -> None:
    """Write the store, or some stored runs, to one file.

    A .duckdb file has the views and walk_back, and needs only DuckDB. A .parquet or .json file can be imported again,
    and Jaeger's UI loads the .json. With `--format cases`, the labelled runs are added to the folder PATH, for `eval`.

    \b
    Examples:
      otel-promises export runs.duckdb
      otel-promises export bug.json last
      otel-promises export cases --format cases
    """
    from otel_promises._report.text import pluralize
    from otel_promises._store.export import export
    from otel_promises._store.lookup import Lookup

    if str(path) == "-":
        raise InputError("export writes a file, and not standard output; give the file's name")
    if format_ == "cases":
        _export_cases(state, path, names)
        return
    if path.is_dir():
        raise InputError(f"{path}: is a directory; give a file's name, or --format cases")
    if not (format_ := format_ or _FORMAT_OF_SUFFIX.get(path.suffix.lower())):
        raise InputError(f"{path}: end the name in .duckdb, .parquet or .json, or give --format")
    if path.exists() and not force:
        raise InputError(f"{path}: exists already; --force replaces it")
    lookup = Lookup(state.store, state.settings)
    runs = [run for name in names for run in lookup.find_all(name)]
    chosen = sorted({trace_id for run in runs for trace_id in run.trace_ids}) if names else None
    say(f"exported {pluralize(export(state.store, state.settings, path, format_, chosen), 'trace')} to {path}")


def _export_cases(state: CommandState, folder: Path, names: tuple[str, ...]) -> None:
    from otel_promises._report.text import pluralize
    from otel_promises._store.lookup import Lookup
    from otel_promises._testing import cases

    lookup = Lookup(state.store, state.settings)
    named = ((run, found) for name in names for run in lookup.find_all(name) if (found := run.diagnose()))
    runs = named if names else cases.list_labelled_runs(state.store, state.settings)
    if not (made := [case for records, found in runs if (case := cases.make_case(records, found))]):
        raise InputError(f"no run {'of those ' * bool(names)}has a label; use `otel-promises label` first")
    say(f"exported {pluralize(len(made), 'case')} to {folder}, which now holds {cases.write_cases(made, folder):,}")
