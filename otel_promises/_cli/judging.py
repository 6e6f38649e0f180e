"""The options that name a judge, for every command that can use one."""

import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from otel_promises._cli.common import CommandState, say

if TYPE_CHECKING:
    from otel_promises._judge.judge import Judge, JudgedRun, JudgeUsage
    from otel_promises._judge.models import Model
    from otel_promises._model.span import Record
    from otel_promises._service import DiagnosedRun

Command = Callable[..., None]

_FILE = click.Path(dir_okay=False, path_type=Path)
_WAYS = ("url", "command", "requests", "replies")
_MIN_RUN_TOKENS = 500
# What a request needs beside the run's text: the instructions, the questions, and room to reason and reply.
_OVERHEAD_TOKENS = 8000


@dataclass(frozen=True)
class JudgeOptions:
    """The values of the `--judge-*` options."""

    url: str | None
    model: str | None
    command: str | None
    requests: Path | None
    replies: Path | None
    tokens: int | None
    run_tokens: str
    request_tokens: int
    timeout: float
    jobs: int
    # A variable alone never switches the judge on.
    is_on: bool
    default_tokens: int

    @property
    def is_batch(self) -> bool:
        return bool(self.requests or self.replies)


def with_judge(default_tokens: int, *, has_flag: bool = True, is_daily: bool = False) -> Callable[[Command], Command]:
    """Adds the judge's options, and passes them as `judging`."""
    option, cap, has_batch = click.option, "a day" if is_daily else "on all runs", not is_daily
    options = [
        option("--judge", is_flag=True, help="Have the model named in the variables read each run. Sends trace text."),
        option(
            "--judge-url", metavar="URL", envvar="OTEL_PROMISES_JUDGE_URL", help="OpenAI-compatible, ending in /v1."
        ),
        option("--judge-model", metavar="NAME", envvar="OTEL_PROMISES_JUDGE_MODEL", help="The model's name."),
        option(
            "--judge-command",
            metavar="COMMAND",
            envvar="OTEL_PROMISES_JUDGE_COMMAND",
            help="A program that reads the prompt on standard input. It gets no shell.",
        ),
        option("--judge-requests", type=_FILE, help="Write unanswered requests here, as OpenAI Batch input."),
        option("--judge-replies", type=_FILE, help="Read replies from this OpenAI Batch output."),
        option(
            "--judge-tokens",
            type=click.IntRange(0),
            metavar="N",
            help=f"The most to spend {cap}. Default: {default_tokens:,}{', and none for batch files' * has_batch}.",
        ),
        option(
            "--judge-run-tokens",
            metavar="N|N%",
            default="200000",
            show_default=True,
            help="A run with more text than this is condensed.",
        ),
        option(
            "--judge-request-tokens",
            type=click.IntRange(_MIN_RUN_TOKENS),
            metavar="N",
            default=60_000,
            show_default=True,
            help="A run with more text than this is split.",
        ),
        option(
            "--judge-timeout",
            type=click.FloatRange(0.01, 3600),
            metavar="SECONDS",
            default=300,
            show_default=True,
            help="For each request.",
        ),
        option(
            "--judge-jobs", type=click.IntRange(1, 64), metavar="N", default=4, show_default=True, help="Runs at once."
        ),
    ]
    chosen = [*options[not has_flag : 4], *options[4:6] * has_batch, *options[6:]]

    def decorate(function: Command) -> Command:
        @wraps(function)
        def command(*arguments: Any, **given: Any) -> None:
            source = click.get_current_context().get_parameter_source
            typed = {name for name in (*_WAYS, "model") if source(f"judge_{name}") is ParameterSource.COMMANDLINE}
            values = {field.name: given.pop(f"judge_{field.name}", None) for field in fields(JudgeOptions)}
            if typed.intersection(_WAYS):  # an option outranks a variable that names another way
                values |= dict.fromkeys(set(_WAYS) - typed)
            values |= {"is_on": given.pop("judge", False) or bool(typed), "default_tokens": default_tokens}
            function(*arguments, judging=JudgeOptions(**values), **given)

        for add in reversed(chosen):
            command = add(command)
        return command

    return decorate


def make_judge(state: CommandState, options: JudgeOptions, model: "Model | None" = None) -> "Judge":
    from otel_promises._judge.budget import Budget
    from otel_promises._judge.judge import Judge
    from otel_promises._judge.requests import SizeLimits

    given = re.fullmatch(r"(\d{1,12}(?:\.\d+)?)(%?)", options.run_tokens.replace(",", "").strip())
    amount, is_share = (float(given[1]), bool(given[2])) if given else (0, False)
    if not (0 < amount <= 100 if is_share else amount >= _MIN_RUN_TOKENS):
        raise click.UsageError(f"--judge-run-tokens takes a number from {_MIN_RUN_TOKENS} up, or a share such as 25%")
    cap = options.default_tokens if options.tokens is None and not options.is_batch else options.tokens
    run_tokens = 2**40 if is_share else int(amount)
    # A run that could never fit the cap is condensed. A batch request must stay the same, to match its reply.
    if cap is not None and not options.is_batch:
        run_tokens = min(run_tokens, max(cap - _OVERHEAD_TOKENS, cap // 3, _MIN_RUN_TOKENS))
    size = SizeLimits(run_tokens, options.request_tokens, amount / 100 if is_share else None)
    return Judge(model or _make_model(options), state.settings, state.store, Budget(cap), size)


def assess_all(
    judge: "Judge",
    options: JudgeOptions,
    runs: "Iterable[DiagnosedRun]",
    groups: "Iterable[list[Record]]",
    complaint: str | None = None,
    focus: str | None = None,
) -> "Iterator[JudgedRun]":
    """Has the judge read each run. The readings of those that `groups` took from the store are stored."""
    from otel_promises._api.sources import stored_trace_ids
    from otel_promises._judge.concurrency import map_in_threads

    stored = stored_trace_ids(groups)

    def assess(found: "DiagnosedRun") -> "JudgedRun":
        return judge.assess(found, complaint, focus, is_stored=found.run.run_id in stored)

    return map_in_threads(assess, runs, 1 if options.is_batch else options.jobs)


def diagnose_with_judge(state: CommandState, options: JudgeOptions, names: Sequence[str]) -> "list[DiagnosedRun]":
    """Every run, with the judge's reading where one could be had. Says how many could not."""
    from otel_promises._report.text import pluralize

    judge, groups = make_judge(state, options), state.read_groups(names)
    results = list(assess_all(judge, options, state.diagnose(names, groups=groups), groups))
    errors = Counter(usage.error for _, usage in results if usage.error)
    read = len(results) - errors.total()
    say(f"judge: read {read} of {pluralize(len(results), 'run')}; {judge.budget.spent:,} tokens")
    for error, count in errors.most_common(3):
        say(f"warning: the judge did not read {pluralize(count, 'run')}, so the rules' diagnosis stands: {error}")
    report_requests(judge, options)
    return [found for found, _ in results]


def describe_usage(usage: "JudgeUsage") -> str:
    counts = f"{usage.asked} asked, {usage.cached} cached, {usage.tokens:,} tokens"
    findings = f"; {usage.kept} kept, {usage.discarded} dropped by the checks" if not usage.error else ""
    condensed = "; the run was condensed (see --judge-run-tokens and --judge-tokens)" * usage.condensed
    failure = f"; the run was not read, and the rules' diagnosis stands: {usage.error}" if usage.error else ""
    return f"judge: {counts}{findings}{condensed}{failure}"


def report_requests(judge: "Judge", options: JudgeOptions) -> None:
    from otel_promises._judge.models import Batch
    from otel_promises._report.text import pluralize

    if options.requests and isinstance(judge.model, Batch):
        count = len(judge.model.written)
        next_step = "; run the same command with --judge-replies FILE once they are answered" * bool(count)
        say(f"wrote {pluralize(count, 'request')} to {options.requests}{next_step}")


def _make_model(options: JudgeOptions) -> "Model":
    from otel_promises._judge import models

    if sum(map(bool, (options.url, options.command, options.is_batch))) > 1:
        raise click.UsageError("give one of --judge-url, --judge-command, and the batch files")
    if options.command:
        return models.Command(options.command, options.model, options.timeout)
    if not options.url and not options.is_batch:
        raise click.UsageError(
            "the judge needs --judge-url and --judge-model, or --judge-command, or --judge-requests; "
            "there is no default endpoint"
        )
    if not options.model:
        raise click.UsageError("the judge needs --judge-model, the name of the model to ask")
    if options.url:
        from otel_promises._judge.endpoint import Endpoint

        return Endpoint(options.url, options.model, os.environ.get("OTEL_PROMISES_JUDGE_KEY"), options.timeout)
    return models.Batch(options.model, options.requests, options.replies)
