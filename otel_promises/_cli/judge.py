"""The `judge` command."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from itertools import takewhile
from typing import TYPE_CHECKING, Any, get_args

import click

from otel_promises._cli.common import CommandState, open_progress_bar, say, show, show_json, with_state
from otel_promises._cli.filters import with_run_filters
from otel_promises._cli.judging import JudgeOptions, make_judge, report_requests, with_judge
from otel_promises._model.diagnosis import Verdict
from otel_promises._store.filters import build_condition

if TYPE_CHECKING:
    from otel_promises._judge.judge import Judge, JudgedRun
    from otel_promises._judge.trial import Score
    from otel_promises._service import DiagnosedRun

_RUNS_IN_A_READ = 50
_INTERRUPTED = 130
_ORDER = "list_position(['suspect', 'grounded', 'undecidable', 'poisoned'], verdict), start_time DESC, run_id"


@click.command("judge")
@click.option("--verdict", type=click.Choice(get_args(Verdict)), help="Only runs that have this verdict now.")
@with_run_filters
@click.option("--limit", type=click.IntRange(1, 2**62), metavar="N", help="Read at most N runs.")
@click.option("--again", is_flag=True, help="Also read runs that this model has read, and pay for them again.")
@click.option("--dry-run", is_flag=True, help="Count the runs and estimate the tokens. Sends nothing.")
@click.option("--trial", is_flag=True, help="Score the model on labelled runs that ship in the package.")
@click.option("--json", "as_json", is_flag=True, help="One line of JSON a run.")
@with_judge(default_tokens=1_000_000, has_flag=False)
@with_state
def command(
    state: CommandState,
    limit: int | None,
    again: bool,
    dry_run: bool,
    trial: bool,
    as_json: bool,
    judging: JudgeOptions,
    **filters: Any,
) -> None:
    """Have a model read the stored runs, suspects first, and store what it finds.

    This sends trace text to the model. Runs that it has read are skipped, so the command resumes where it stopped.

    \b
    Examples:
      otel-promises judge --since 1d --dry-run
      otel-promises judge --trial --judge-url http://127.0.0.1:11434/v1 --judge-model NAME
      otel-promises judge --verdict suspect --judge-command 'llm -m NAME'
    """
    from otel_promises._judge import trial as labelled
    from otel_promises._judge.models import Batch

    # A dry run needs no endpoint, and must leave a file of requests as it is.
    is_unnamed = not (judging.url or judging.command)
    judge = make_judge(state, judging, Batch(judging.model or "", None, None) if dry_run and is_unnamed else None)
    if trial and not dry_run:
        _run_trial(judge, judging, as_json, again)
    elif trial:
        _estimate(judge, [case.found for case in labelled.load_cases()], as_json)
    else:
        count, runs = _select_runs(state, None if again else judge.model.name, filters, limit)
        if dry_run:
            _estimate(judge, runs, as_json)
        else:
            _judge_runs(state, judge, judging, count, runs, as_json, again)
    if not dry_run:
        report_requests(judge, judging)


def _select_runs(
    state: CommandState, unread_by: str | None, filters: dict[str, Any], limit: int | None
) -> "tuple[int, Iterator[DiagnosedRun]]":
    from otel_promises._store.cache import stored_runs

    condition, parameters = build_condition(filters)
    query = (
        f"SELECT run_id FROM internal.runs WHERE {condition} AND model_steps > 0 "
        f"AND list_contains(judged_by, ?::VARCHAR) IS NOT TRUE ORDER BY {_ORDER} LIMIT ?"
    )
    connection, rows = state.query_store(
        lambda opened: (opened, opened.execute(query, [*parameters, unread_by, limit]).fetchall())
    )
    ids = [run_id for (run_id,) in rows]

    def load() -> "Iterator[DiagnosedRun]":
        for start in range(0, len(ids), _RUNS_IN_A_READ):
            some = ids[start : start + _RUNS_IN_A_READ]
            with state.store.translate_errors():
                loaded = {found.run.run_id: found for _, found in stored_runs.load(connection, some)}
            yield from (loaded[run_id] for run_id in some if run_id in loaded)

    return len(ids), load()


def _estimate(judge: "Judge", runs: "Iterable[DiagnosedRun]", as_json: bool) -> None:
    from otel_promises._report.text import pluralize

    total = {"runs": 0, "requests": 0, "condensed": 0, "prompt_tokens": 0}
    for found in runs:
        requests = judge.plan(found)
        total["runs"] += bool(requests)
        total["requests"] += len(requests)
        total["condensed"] += not all(request.whole for request in requests)
        total["prompt_tokens"] += sum(request.tokens for request in requests)
    if as_json:
        show_json(total)
    else:
        show(
            f"{pluralize(total['runs'], 'run')} to read ({total['condensed']:,} condensed), in "
            f"{pluralize(total['requests'], 'request')}: about {total['prompt_tokens']:,} prompt tokens, "
            "plus replies and reasoning"
        )
    if judge.budget.cap is not None and total["prompt_tokens"] > judge.budget.cap:
        say(f"that passes the cap of {judge.budget.cap:,}; --judge-tokens raises it")


def _judge_runs(
    state: CommandState,
    judge: "Judge",
    options: JudgeOptions,
    count: int,
    runs: "Iterator[DiagnosedRun]",
    as_json: bool,
    again: bool,
) -> None:
    from otel_promises._judge.concurrency import map_in_threads
    from otel_promises._judge.judge import OVER_BUDGET
    from otel_promises._report.fault_summary import describe_outcome
    from otel_promises._report.text import ID_CHARS, pluralize

    verdicts, errors = Counter[str](), Counter[str]()

    def assess(found: "DiagnosedRun") -> "tuple[DiagnosedRun, JudgedRun]":
        return found, judge.assess(found, is_stored=True, again=again)

    wanted = takewhile(lambda _: not judge.has_given_up and OVER_BUDGET not in errors, runs)
    try:
        with open_progress_bar("Judging") as draw:
            draw(0, count, 1)
            for before, ((run, after), usage) in map_in_threads(
                assess, wanted, 1 if options.is_batch else options.jobs
            ):
                (errors if usage.error else verdicts)[usage.error or after.verdict] += 1
                draw(verdicts.total() + errors.total(), count, 1)
                old, new = describe_outcome(before.diagnosis), describe_outcome(after)
                if as_json:
                    show_json(after.to_dict() | {"judge": asdict(usage)})
                elif old != new:
                    show(f"{run.run_id[:ID_CHARS]}  {old} -> {new}")
    except KeyboardInterrupt:
        say("interrupted; what was read is stored, and the same command resumes")
        click.get_current_context().exit(_INTERRUPTED)
    tally = "".join(f", {number:,} {verdict}" for verdict, number in verdicts.most_common())
    if not count:
        say(f"no run fits that {judge.model.name} has not read")
    elif options.replies or not options.requests:
        say(f"read {verdicts.total():,} of {pluralize(count, 'run')}{tally}; {judge.budget.spent:,} tokens")
        for error, number in errors.most_common(3):
            say(f"{pluralize(number, 'run')} not read: {error}")
    state.failed |= judge.has_given_up or (judge.failures > 0 and not verdicts)


def _run_trial(judge: "Judge", options: JudgeOptions, as_json: bool, again: bool) -> None:
    from otel_promises._judge import trial
    from otel_promises._judge.concurrency import map_in_threads

    cases, results = trial.load_cases(), list["JudgedRun"]()
    with open_progress_bar("Judging") as draw:
        jobs = 1 if options.is_batch else options.jobs
        for result in map_in_threads(lambda case: judge.assess(case.found, again=again), cases, jobs):
            results.append(result)
            draw(len(results), len(cases), 1)
    score = trial.score(cases, results)
    if as_json:
        show_json({"model": judge.model.name, **asdict(score), "advice": score.advice})
    elif options.replies or not options.requests:
        show(_describe_score(judge.model.name, score))


def _describe_score(name: str, score: "Score") -> str:
    from otel_promises._report.text import fit_line

    lines = [
        f"{name}, on {score.poisoned_runs + score.healthy_runs} labelled runs",
        f"  faults put on the right step: {score.located} of {score.poisoned_runs} "
        f"(the rules alone: {score.located_by_rules})",
        f"  healthy runs called poisoned: {score.false_alarms} of {score.healthy_runs} "
        f"(the rules alone: {score.false_alarms_by_rules})",
        f"  {score.kept} assessments kept, {score.dropped} dropped by the checks, {score.unread} runs not read, "
        f"{score.tokens:,} tokens",
        *(f"  wrong on {miss}" for miss in score.misses),
        fit_line(score.advice),
    ]
    return "\n".join(lines)
