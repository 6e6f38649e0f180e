"""The `diagnose` command."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otel_promises._cli.common import CommandState, get_page_width, say, show, show_json, with_state, write_file
from otel_promises._cli.judging import (
    JudgeOptions,
    assess_all,
    describe_usage,
    make_judge,
    report_requests,
    with_judge,
)
from otel_promises._cli.turns import format_turn_heading, number_turns
from otel_promises._model.errors import InputError

if TYPE_CHECKING:
    from otel_promises._judge.judge import JudgeUsage
    from otel_promises._service import DiagnosedRun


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
@click.option("--complaint", metavar="TEXT", help="What went wrong. The judge then ranks the likeliest root causes.")
@with_judge(default_tokens=20_000)
@with_state
def command(
    state: CommandState,
    names: tuple[str, ...],
    claim: str | None,
    as_json: bool,
    report: Path | None,
    complaint: str | None,
    judging: JudgeOptions,
) -> None:
    """Give the verdict, and the chain back to the poisoned step.

    \b
    Examples:
      otel-promises diagnose last
      otel-promises diagnose traces/ --json
      otel-promises diagnose 67669eb6 --claim '1,495.00'
      otel-promises diagnose last --html report.html
      otel-promises diagnose last --judge-url http://127.0.0.1:11434/v1 --judge-model NAME
      otel-promises diagnose last --judge --complaint 'the refund should have been 197.09'
    """
    from collections import Counter

    from otel_promises._report import answer
    from otel_promises._report.fault_summary import ASK_A_JUDGE, NAME_A_JUDGE
    from otel_promises._service import DiagnosedRun

    verdicts: Counter[str] = Counter()
    is_unread = False
    judge = make_judge(state, judging) if judging.is_on or complaint else None
    if report and report.is_file() and not _is_our_report(report):
        raise InputError(f"{report}: exists, and is no report of ours; --html does not replace such a file")
    groups = state.read_groups(names)
    turns = number_turns(groups)
    results: Iterable[DiagnosedRun] = state.diagnose(names, claim, groups)
    if report:
        results = list(islice(results, 2))
        if len(results) != 1 and (results or not state.failed):
            cause = "several; import them, and give a run's id" if results else "none"
            raise InputError(f"--html writes one run, and here there {'are' if results else 'is'} {cause}")
    judged: Iterable[tuple[DiagnosedRun, JudgeUsage | None]] = (
        assess_all(judge, judging, results, groups, complaint, claim) if judge else ((found, None) for found in results)
    )
    for (run, diagnosis), usage in judged:
        if report:
            records = next((group for group in groups if any(record.trace_id == run.run_id for record in group)), [])
            write_file(report, _render_page(state, names, records, DiagnosedRun(run, diagnosis), claim))
            say(f"wrote {report}")
        if as_json:
            show_json(diagnosis.to_dict() | ({"judge": asdict(usage)} if usage else {}))
        else:
            rule = f"\n{'-' * get_page_width()}\n" if verdicts else ""
            show(rule + format_turn_heading(run, turns) + answer.render(run, diagnosis, get_page_width()))
        if usage and (judging.replies or not judging.requests):
            say(describe_usage(usage))
        verdicts[diagnosis.verdict] += 1
        is_unread |= not judge and not diagnosis.read_by and diagnosis.verdict in ("suspect", "grounded")
    if verdicts.total() > 1 and not as_json:
        say(f"{verdicts.total()} runs: " + ", ".join(f"{count} {name}" for name, count in verdicts.most_common()))
    if is_unread and not as_json:
        is_named = judging.command or (judging.url and judging.model)
        show(click.style(f"\n{ASK_A_JUDGE}{'--judge' if is_named else NAME_A_JUDGE}", dim=True))
    if judge:
        report_requests(judge, judging)


def _is_our_report(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        return not (head := file.read(200)) or b'<meta name="generator" content="otel-promises">' in head
    return False


def _render_page(
    state: CommandState, names: tuple[str, ...], records: list[Any], found: "DiagnosedRun", claim: str | None
) -> str:
    from otel_promises._api.reports import one_file_report
    from otel_promises._dialects.assessment_spans import read_spans, write_span
    from otel_promises._service import diagnose_records

    stored = cache(lambda: state.sources.stored_acts(names))
    known = read_spans(records)
    records = [*records, *(write_span(found.run, reading) for reading in found.run.readings if reading not in known)]
    return one_file_report(
        records, found, lambda _: stored(), lambda clean, focus: diagnose_records(clean, state.settings, focus), claim
    )
