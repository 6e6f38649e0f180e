import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

import click

from otel_promises._cli.common import Job, page_width, say, show, show_json, with_job, write_file
from otel_promises._cli.turns import head_turn, number_turns
from otel_promises._model.errors import InputError


@click.command("diagnose")
@click.argument("names", metavar="RUN...", nargs=-1, required=True)
@click.option("--claim", metavar="TEXT", help="Start from the claims that hold this value or these words.")
@click.option("--json", "as_json", is_flag=True, help="One line of JSON a run.")
@click.option(
    "--html",
    "report",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Also write the run as one page that works offline, with credentials scrubbed.",
)
@click.option("--judge", is_flag=True, help="Ask a model about what the rules could not settle. Sends trace text.")
@click.option("--judge-url", metavar="URL", envvar="OTEL_PROMISES_JUDGE_URL", help="OpenAI-compatible, ending in /v1.")
@click.option("--judge-model", metavar="NAME", envvar="OTEL_PROMISES_JUDGE_MODEL", help="The model there.")
@click.option(
    "--judge-tokens",
    type=click.IntRange(0),
    metavar="N",
    default=20_000,
    show_default=True,
    help="The most to spend on all runs.",
)
@click.option(
    "--judge-timeout",
    type=click.FloatRange(0.01, 3600),
    metavar="SECONDS",
    default=60,
    show_default=True,
    help="For each request.",
)
@with_job
def command(
    job: Job, names: tuple[str, ...], claim: str | None, as_json: bool, report: Path | None, judge: bool, **judging: Any
) -> None:
    """Give the verdict, and the chain back to the poisoned step.

    \b
    Examples:
      otel-promises diagnose last
      otel-promises diagnose traces/ --json
      otel-promises diagnose 67669eb6 --claim '1,495.00'
      otel-promises diagnose last --html report.html
    """
    from collections import Counter

    from otel_promises._pipeline import Diagnosed
    from otel_promises._report import answer

    verdicts: Counter[str] = Counter()
    reviewer = _judge(job, **judging) if judge else None
    if report and report.is_file() and not _is_our_report(report):
        raise InputError(f"{report}: exists, and is no report of ours; --html does not replace such a file")
    groups = job.groups(names)
    turns = number_turns(groups)
    results: Iterable[Diagnosed] = job.diagnosed(names, claim, groups)
    if report:
        results = list(islice(results, 2))
        if len(results) != 1 and (results or not job.failed):
            cause = "several; import them, and give a run's id" if results else "none"
            raise InputError(f"--html writes one run, and here there {'are' if results else 'is'} {cause}")
    for run, plain in results:
        diagnosis, usage = reviewer.review(run, plain) if reviewer else (plain, None)
        if report:
            records = next((group for group in groups if any(record.trace_id == run.run_id for record in group)), [])
            write_file(report, _page(job, names, records, Diagnosed(run, diagnosis), claim, reviewer))
            say(f"wrote {report}")
        if as_json:
            show_json(diagnosis.to_dict() | ({"judge": usage} if usage else {}))
        else:
            rule = f"\n{'-' * page_width()}\n" if verdicts else ""
            show(rule + head_turn(run, turns) + answer.render(run, diagnosis, page_width()))
        if usage:
            counts = "judge: {asked} asked, {cached} cached, {discarded} replies thrown away, {tokens} tokens"
            left = f"; {usage['unasked']} not asked: {usage['error'] or 'the cap of --judge-tokens was reached'}"
            say(counts.format(**usage) + (left if usage["unasked"] else ""))
        verdicts[diagnosis.verdict] += 1
    if verdicts.total() > 1 and not as_json:
        say(f"{verdicts.total()} runs: " + ", ".join(f"{count} {name}" for name, count in verdicts.most_common()))


def _is_our_report(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return not (head := file.read(200)) or b'<meta name="generator" content="otel-promises">' in head
    return False


def _page(job: Job, names: tuple[str, ...], records: list[Any], found: Any, claim: str | None, reviewer: Any) -> str:
    from otel_promises._api.reports import one_file_report
    from otel_promises._pipeline import diagnosed

    def diagnose(scrubbed: list[Any], focus: str | None) -> Any:
        again = diagnosed(scrubbed, job.settings, focus)
        return again._replace(diagnosis=reviewer.review(*again)[0]) if again and reviewer else again

    stored = cache(lambda: job.sources.stored_acts(names))
    return one_file_report(records, found, lambda _: stored(), diagnose, claim)


def _judge(job: Job, judge_url: str | None, judge_model: str | None, judge_tokens: int, judge_timeout: float) -> Any:
    from otel_promises._backends.http_client import Client, parse_headers
    from otel_promises._backends.judge import Judge

    if not judge_url or not judge_model:
        raise click.UsageError("--judge needs --judge-url and --judge-model; there is no default endpoint")
    key = os.environ.get("OTEL_PROMISES_JUDGE_KEY")
    headers = parse_headers([f"Authorization: Bearer {key}"] if key else [])
    client = Client(judge_url.rstrip("/").removesuffix("/chat/completions"), headers, judge_timeout, retries_slow=False)
    return Judge(client, judge_model, judge_tokens, job.store)
