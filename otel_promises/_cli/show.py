import click

from otel_promises._cli.common import Job, page_width, show, with_job
from otel_promises._cli.turns import head_turn, number_turns


@click.command("show")
@click.argument("name", metavar="RUN")
@click.option("--full", is_flag=True, help="Print each step's whole text.")
@with_job
def command(job: Job, name: str, full: bool) -> None:
    """Print a run step by step, or each turn of a conversation.

    \b
    Example:
      otel-promises show last
    """
    from otel_promises._report import tree

    groups = job.groups([name])
    turns = number_turns(groups)
    for position, (run, diagnosis) in enumerate(job.diagnosed([name], groups=groups)):
        is_later_turn = position > 0 and run.run_id in turns
        steps = tree.render(run, diagnosis, page_width(), full=full, history=not is_later_turn)
        show(("\n" if position else "") + head_turn(run, turns) + steps)
