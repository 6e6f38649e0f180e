"""The `show` command."""

import click

from otel_promises._cli.common import CommandState, get_page_width, show, with_state
from otel_promises._cli.turns import format_turn_heading, number_turns


@click.command("show")
@click.argument("name", metavar="RUN")
@click.option("--full", is_flag=True, help="Print each step's whole text.")
@with_state
def command(state: CommandState, name: str, full: bool) -> None:
    """Print a run step by step, or each turn of a conversation.

    \b
    Example:
      otel-promises show last
    """
    from otel_promises._report import tree

    groups = state.read_groups([name])
    turns = number_turns(groups)
    for position, (run, diagnosis) in enumerate(state.diagnose([name], groups=groups)):
        is_later_turn = position > 0 and run.run_id in turns
        steps = tree.render(run, diagnosis, get_page_width(), full=full, history=not is_later_turn)
        show(("\n" if position else "") + format_turn_heading(run, turns) + steps)
