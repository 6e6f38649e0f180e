import os
from typing import Any

import click

from otel_promises._cli.common import Job, page_width, say, show, show_json, with_job


@click.command("diagnose")
@click.argument("names", metavar="RUN...", nargs=-1, required=True)
@click.option("--claim", metavar="TEXT", help="Start from the claims that hold this value or these words.")
@click.option("--json", "as_json", is_flag=True, help="One line of JSON a run.")
@click.option("--judge", is_flag=True, help="Ask a model about what the rules could not settle. Sends trace text.")
@click.option("--judge-url", metavar="URL", envvar="OTEL_PROMISES_JUDGE_URL", help="OpenAI-compatible, ending in /v1.")
@click.option("--judge-model", metavar="NAME", envvar="OTEL_PROMISES_JUDGE_MODEL", help="The model there.")
@click.option("--judge-tokens", type=click.IntRange(0), metavar="N", default=20_000, show_default=True, help="In all.")
@click.option("--judge-timeout", type=click.FloatRange(0.01, 3600), metavar="SECONDS", default=60, show_default=True)
@with_job
def command(job: Job, names: tuple[str, ...], claim: str | None, as_json: bool, judge: bool, **judging: Any) -> None:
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
    reviewer = _judge(job, **judging) if judge else None
    for run, plain in job.diagnosed(names, claim):
        diagnosis, usage = reviewer.review(run, plain) if reviewer else (plain, None)
        if as_json:
            show_json(diagnosis.to_dict() | ({"judge": usage} if usage else {}))
        else:
            rule = f"\n{'-' * page_width()}\n" if verdicts else ""
            show(rule + answer.render(run, diagnosis, page_width()))
        if usage:
            counts = "judge: {asked} asked, {cached} cached, {discarded} replies thrown away, {tokens} tokens"
            left = f"; {usage['unasked']} not asked: {usage['error'] or 'the cap of --judge-tokens was reached'}"
            say(counts.format(**usage) + (left if usage["unasked"] else ""))
        verdicts[diagnosis.verdict] += 1
    if verdicts.total() > 1 and not as_json:
        say(f"{verdicts.total()} runs: " + ", ".join(f"{count} {name}" for name, count in verdicts.most_common()))


def _judge(job: Job, judge_url: str | None, judge_model: str | None, judge_tokens: int, judge_timeout: float) -> Any:
    from otel_promises._backends.http_client import Client, parse_headers
    from otel_promises._backends.judge import Judge

    if not judge_url or not judge_model:
        raise click.UsageError("--judge needs --judge-url and --judge-model; there is no default endpoint")
    key = os.environ.get("OTEL_PROMISES_JUDGE_KEY")
    headers = parse_headers([f"Authorization: Bearer {key}"] if key else [])
    client = Client(judge_url.rstrip("/").removesuffix("/chat/completions"), headers, judge_timeout, retries_slow=False)
    return Judge(client, judge_model, judge_tokens, job.store)
