import os
import shlex
import shutil
import sys

import click

from otel_promises._cli.common import Job, page_width, say, show, with_job
from otel_promises._model.errors import InputError


@click.command("demo")
@with_job
def command(job: Job) -> None:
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

    stories = run_all(job.store.name)
    found = list(job.diagnosed(list(stories)))
    if len(found) != len(stories):
        raise InputError("the demo's spans were not recorded; is OTEL_SDK_DISABLED set?")
    say(f"A shop agent with a scripted model ran {len(found)} times. Every run finished with no error.")
    rows = []
    for run, diagnosis in found:
        fault = diagnosis.poisoned_step
        cause = f"step {fault.step}, {fault.kind}" if fault else ""
        rows.append((run.run_id[:ID_CHARS], diagnosis.verdict, cause, stories[run.run_id]))
    show("\n" + tables.format_table(("run", "verdict", "cause", "what happened"), rows, page_width(), fixed=3) + "\n")
    show(answer.render(*found[-1], page_width()) + "\n")
    store = f" --store {shlex.quote(job.store_name)}" if job.store_name else ""
    say(f"The runs are in {job.store.name}. Next, try:")
    for following in (
        "serve",
        "show last",
        f"diagnose {rows[2][0]}",
        'sql "SELECT verdict, count(*) FROM runs GROUP BY 1"',
    ):
        click.echo(f"  {_program()} {following}{store}", err=True)


def _program() -> str:
    """As it was typed, where it is in an environment that is not activated."""
    was_typed_in_full = os.path.basename(sys.argv[0]) == "otel-promises" and not shutil.which("otel-promises")
    return shlex.quote(sys.argv[0]) if was_typed_in_full else "otel-promises"
