"""The `label` command."""

from dataclasses import replace

import click

from otel_promises._cli.common import CommandState, get_page_width, say, show, show_json, with_state
from otel_promises._model.diagnosis import FAULT_KINDS


@click.command("label")
@click.argument("name", metavar="RUN")
@click.argument("verdict", metavar="wrong|sound|undo", type=click.Choice(("wrong", "sound", "undo")))
@click.option("--step", type=int, metavar="N", help="The agent's step that went wrong, as `show` numbers it.")
@click.option("--value", metavar="TEXT", help="The wrong value or words in that step. Default: the step as a whole.")
@click.option("--kind", type=click.Choice(FAULT_KINDS), metavar="KIND", help="The kind of fault.")
@click.option("--note", metavar="TEXT", help="What is wrong, or why nothing is.")
@click.option("--by", metavar="NAME", help="Who says so. Default: your login name.")
@click.option("--json", "as_json", is_flag=True, help="The new diagnosis as one line of JSON.")
@with_state
def command(
    state: CommandState,
    name: str,
    verdict: str,
    step: int | None,
    value: str | None,
    kind: str | None,
    note: str | None,
    by: str | None,
    as_json: bool,
) -> None:
    """Correct the verdict on a stored run.

    Your label outranks the rules and any judge, and `eval` scores them against it. `undo` takes back the latest one.

    \b
    Examples:
      otel-promises label last wrong --step 6 --value 189.00 --note 'the refund was 197.09'
      otel-promises label 67669eb6 sound
      otel-promises label 67669eb6 undo
    """
    from otel_promises._api.labels import add_label, find_run
    from otel_promises._report import answer
    from otel_promises._report.fault_summary import describe_outcome
    from otel_promises._report.text import ID_CHARS
    from otel_promises._service import diagnose_run

    run, before = find_run(state.store, state.settings, name)
    reading = add_label(state.store, run, verdict, step=step, kind=kind, value=value, note=note, by=by)
    run, after = diagnose_run(replace(run, readings=(*run.readings, reading)), state.settings)
    say(f"run {run.run_id[:ID_CHARS]}: {describe_outcome(before)} -> {describe_outcome(after)}")
    if as_json:
        show_json(after.to_dict())
    else:
        show(answer.render(run, after, get_page_width()))
