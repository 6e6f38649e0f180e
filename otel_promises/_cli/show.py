import click

from otel_promises._cli.common import Job, page_width, show, with_job


@click.command("show")
@click.argument("name", metavar="RUN")
@click.option("--full", is_flag=True, help="Print each step's whole text.")
@with_job
def command(job: Job, name: str, full: bool) -> None:
    """Print a run step by step.

    \b
    Example:
      otel-promises show last
    """
    from otel_promises._report import tree

    for position, (run, diagnosis) in enumerate(job.diagnosed([name])):
        show(("\n" if position else "") + tree.render(run, diagnosis, page_width(), full=full))
