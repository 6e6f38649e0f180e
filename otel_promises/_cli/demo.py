"""The `demo` command."""

import os
import shlex
import shutil
import sys

import click

from otel_promises._cli.common import CommandState, get_page_width, say, show, with_state
from otel_promises._model.errors import InputError


@click.command("demo")
@with_state
def command(state: CommandState) -> None:
    """Run an example agent, and diagnose it.

    A shop agent with a scripted model runs ten times through the real SDK and processor, into the store. It needs no
    key and no network.

    \b
    Example:
      otel-promises demo
    """
    from otel_promises._demo.agent import run_all
    from otel_promises._report import answer, tables
    from otel_promises._report.text import ID_CHARS

    stories = run_all(state.store.name)
    found = list(state.diagnose(list(stories)))
    if len(found) != len(stories):
        raise InputError("the demo's spans were not recorded; is OTEL_SDK_DISABLED set?")
    say(f"A shop agent with a scripted model ran {len(found)} times. Every run finished with no error.")
    rows = []
    for run, diagnosis in found:
        fault = diagnosis.poisoned_step
        cause = f"step {fault.step}, {fault.kind}" if fault else ""
        rows.append((run.run_id[:ID_CHARS], diagnosis.verdict, cause, stories[run.run_id]))
    show(
        "\n" + tables.format_table(("run", "verdict", "cause", "what happened"), rows, get_page_width(), fixed=3) + "\n"
    )
    show(answer.render(*found[-1], get_page_width()) + "\n")
    store = f" --store {shlex.quote(state.store_name)}" if state.store_name else ""
    say(f"The runs are in {state.store.name}. Next, try:")
    for following in (
        "serve",
        "show last",
        f"diagnose {rows[2][0]}",
        'sql "SELECT verdict, count(*) FROM runs GROUP BY 1"',
    ):
        click.echo(f"  {_get_program_name()} {following}{store}", err=True)


def _get_program_name() -> str:
    """Return the program as it was typed, which matters in an environment that is not activated."""
    was_typed_in_full = os.path.basename(sys.argv[0]) == "otel-promises" and not shutil.which("otel-promises")
    return shlex.quote(sys.argv[0]) if was_typed_in_full else "otel-promises"
