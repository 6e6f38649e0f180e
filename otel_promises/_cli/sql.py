"""The `sql` command."""

import shutil
import sys
from typing import Any

import click

from otel_promises._cli.common import CommandState, show, with_state
from otel_promises._model.errors import InputError


# A query may open with a `--` comment.
@click.command("sql", context_settings={"ignore_unknown_options": True})
@click.argument("query")
@click.option("--format", "format_", type=click.Choice(("table", "csv", "json")), default="table", show_default=True)
@with_state
def command(state: CommandState, query: str, format_: str) -> None:
    """Query the store with DuckDB's SQL. A QUERY of `-` is read from standard input.

    The views are spans, logs, runs, steps, claims, evidence, findings, promises, ledger and trust;
    walk_back(run_id) follows a run's claims to the poisoned or suspect step.

    \b
    Examples:
      otel-promises sql "SELECT kind, tool, count(*) FROM runs GROUP BY ALL"
      otel-promises sql "FROM walk_back('last')" --format json
    """
    import duckdb

    from otel_promises._report import tables
    from otel_promises._store.cache.analyses import read_with_repair

    with state.store.translate_errors():
        try:
            text = sys.stdin.read() if query == "-" else query
            answer = read_with_repair(
                state.store, state.settings, lambda: _run_query(state.connect(), text, as_json=format_ == "json")
            )
        except (duckdb.Error, UnicodeError) as error:
            raise InputError("the query failed: " + str(error).partition("\n\nLINE")[0]) from None
    if answer is None:
        return
    columns, rows = answer
    if format_ == "json":
        for piece in tables.stream_json_array(text for (text,) in rows):
            click.echo(piece.encode(), nl=False)
    elif format_ == "csv":
        tables.write_csv(columns, rows, sys.stdout)
    else:
        show(tables.format_table(columns, rows, shutil.get_terminal_size().columns if sys.stdout.isatty() else None))


def _run_query(connection: Any, query: str, *, as_json: bool) -> tuple[list[str], list[tuple[Any, ...]]] | None:
    from otel_promises._store import prices

    if prices.are_needed_by(query):
        prices.fill(connection)
    if (result := connection.sql(query)) is None:
        return None
    # DuckDB turns the values into text itself, since some of its types have no Python form without more packages.
    if as_json:
        return result.columns, result.query("_result", "SELECT to_json(_result) FROM _result").fetchall()
    return result.columns, result.project("CAST(COLUMNS(*) AS VARCHAR)").fetchall()
