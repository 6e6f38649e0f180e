"""The command line: parse, call, render. Each command imports what it needs, so that `--help` stays quick."""

import sys
from contextlib import suppress

import click

from otel_promises._cli import (
    check,
    demo,
    diagnose,
    diff,
    doctor,
    eval_,
    export,
    import_,
    judge,
    label,
    mcp,
    promises,
    prune,
    publish,
    pull,
    runs,
    serve,
    show,
    spark,
    sql,
    stats,
)
from otel_promises._cli.common import CommandGroup
from otel_promises._model.version import __version__


@click.group(cls=CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.option("--store", metavar="FOLDER", help="The store, for any command.")
@click.version_option(__version__, prog_name="otel-promises")
def cli(store: str | None) -> None:
    """Find the step that poisoned an LLM agent's answer, from its trace.

    A RUN is a run or trace id, a unique prefix of one, a transcript's id, `last`, or a file, a folder or `-`, which are
    read without being stored.

    \b
    Start with:
      otel-promises demo
      otel-promises diagnose trace.json
    """


for _module in (
    demo,
    diagnose,
    judge,
    show,
    promises,
    diff,
    runs,
    stats,
    check,
    label,
    eval_,
    import_,
    pull,
    serve,
    publish,
    export,
    sql,
    doctor,
    prune,
    spark,
    mcp,
):
    cli.add_command(_module.command)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(AttributeError):
            stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    cli(prog_name="otel-promises")
