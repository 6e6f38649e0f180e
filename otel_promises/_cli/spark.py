"""The `spark` command."""

from pathlib import Path

import click

from otel_promises._cli.common import CommandState, say, with_state


@click.command("spark")
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--master", metavar="URL", required=True, help="The cluster, such as spark://host:7077, yarn or local[*]."
)
@click.option("--conf", "options", metavar="KEY=VALUE", multiple=True, help="A Spark property.")
@with_state
def command(state: CommandState, paths: tuple[Path, ...], master: str, options: tuple[str, ...]) -> None:
    """Diagnose the store's new runs on a Spark cluster, after importing any PATHs there.

    The results go where `sql`, `stats` and the web page read them. Every executor needs this package, and the store
    and the PATHs mounted at the same place.

    \b
    Examples:
      otel-promises spark --master spark://head:7077 --store /shared/traces
      otel-promises spark otel_traces.parquet --master 'local[*]'
    """
    from otel_promises._report.text import pluralize
    from otel_promises._spark import session
    from otel_promises._spark.executors import SparkExecutor
    from otel_promises._spark.importing import import_files
    from otel_promises._store.cache.analyses import open_analyzed

    if unfinished := [option for option in options if "=" not in option]:
        raise click.BadParameter(f"{unfinished[0]!r} is not KEY=VALUE", param_hint="--conf")
    store, settings = state.store, state.settings
    store.create() if paths else store.require_exists()
    properties = dict(option.split("=", 1) for option in options)
    with (
        store.translate_errors(),
        session.open_session(master, properties) as spark,
        session.open_shared_folder(spark, store) as scratch,
    ):
        if paths:
            say(f"imported {pluralize(import_files(spark, paths, store, scratch, state.report), 'record')}")
        analyzed = open_analyzed(store, settings, executor=(executors := SparkExecutor(spark, scratch)))
        state.warn_of_failed_rules(analyzed)
        ((runs, poisoned),) = analyzed.execute(
            "SELECT count(verdict), count(*) FILTER (verdict = 'poisoned') FROM internal.analyses"
        ).fetchall()
    say(
        f"diagnosed {pluralize(executors.traces_read, 'new or changed trace')}; "
        f"{store.name} has {pluralize(runs, 'run')}, {poisoned:,} poisoned"
    )
