import click

from otel_promises._cli.common import Job, page_width, say, show, show_json, with_job


@click.command("diagnose")
@click.argument("names", metavar="RUN...", nargs=-1, required=True)
@click.option("--claim", metavar="TEXT", help="Start from the claims that hold this value or these words.")
@click.option("--json", "as_json", is_flag=True, help="One line of JSON a run.")
@with_job
def command(job: Job, names: tuple[str, ...], claim: str | None, as_json: bool) -> None:
    """Give the verdict, and the chain back to the poisoned step.

    \b
    Examples:
      otel-promises diagnose last
      otel-promises diagnose traces/ --json
      otel-promises diagnose 67669eb6 --claim '1,495.00'
    """
    from collections import Counter

    from otel_promises._report import answer

    verdicts: Counter[str] = Counter()
    for run, diagnosis in job.diagnosed(names, claim):
        if as_json:
            show_json(diagnosis.to_dict())
        else:
            rule = f"\n{'-' * page_width()}\n" if verdicts else ""
            show(rule + answer.render(run, diagnosis, page_width()))
        verdicts[diagnosis.verdict] += 1
    if verdicts.total() > 1 and not as_json:
        say(f"{verdicts.total()} runs: " + ", ".join(f"{count} {name}" for name, count in verdicts.most_common()))
