"""The `eval` command."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from otel_promises._cli.common import CommandState, get_page_width, say, show, show_json, with_state
from otel_promises._cli.judging import JudgeOptions, assess_all, make_judge, report_requests, with_judge
from otel_promises._model.diagnosis import RULE_FAILED
from otel_promises._model.errors import InputError

if TYPE_CHECKING:
    from otel_promises._testing.cases import Case
    from otel_promises._testing.scoring import ScoredCase

_HEADINGS = {"found": "Found", "missed": "Missed", "false_alarm": "False alarms"}


@click.command("eval")
@click.argument("paths", metavar="[CASES]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--strict", is_flag=True, help="Exit with 1 on a miss, a false alarm or a rule that raises.")
@click.option("--totals", is_flag=True, help="Only the figures, and no case.")
@click.option("--json", "as_json", is_flag=True, help="One line of JSON a set.")
@with_judge(default_tokens=1_000_000)
@with_state
def command(
    state: CommandState, paths: tuple[Path, ...], strict: bool, totals: bool, as_json: bool, judging: JudgeOptions
) -> None:
    """Score the rules, or a judge, on labelled runs.

    CASES is a cases.jsonl, a folder with one, or a folder of such folders. With none, the store's labels are the cases.
    Each run is diagnosed anew, with no sight of its label.

    \b
    Examples:
      otel-promises eval
      otel-promises eval cases/ --strict
      otel-promises eval cases/ --judge-url http://127.0.0.1:11434/v1 --judge-model NAME
    """
    from otel_promises._testing.scoring import add_up, score_case

    judge = make_judge(state, judging) if judging.is_on else None
    has_errors = False
    for position, (name, cases) in enumerate(_load_sets(state, paths)):
        runs = list(state.sources.diagnosed(case.records for case in cases))
        errors: Counter[str] = Counter()
        if judge:
            judged = list(assess_all(judge, judging, filter(None, runs), ()))
            errors.update(usage.error for _, usage in judged if usage.error)
            results = (found for found, _ in judged)
            runs = [found and next(results) for found in runs]
        scored = [
            score_case(c.fields, found.diagnosis if found else None) for c, found in zip(cases, runs, strict=True)
        ]
        counts = Counter(case.outcome for case in scored)
        findings = (finding for found in runs if found for finding in found.diagnosis.findings)
        failures = Counter(finding.message for finding in findings if finding.code == RULE_FAILED)
        has_errors |= bool(counts["missed"] or counts["false_alarm"] or failures)
        if as_json:
            figures = {"found": counts["found"], "missed": counts["missed"], "false_alarms": counts["false_alarm"]}
            head = {"schema": 1, "set": name, "judge": judge and judge.model.name, "unread": errors.total()}
            listed = {} if totals else {"cases": list(map(asdict, scored))}
            show_json({**head, **figures, "measures": add_up(scored), **listed})
        else:
            show("\n" * bool(position) + _render(name, scored, totals=totals))
        for error, count in errors.most_common(3):
            say(f"warning: {name}: the judge did not read {count:,} of the runs, so the rules alone count: {error}")
        for failure, count in failures.most_common(3):
            say(f"warning: {name}: in {count:,} of the runs: {failure}")
    if judge:
        report_requests(judge, judging)
    if strict and has_errors:
        click.get_current_context().exit(1)


def _load_sets(state: CommandState, paths: tuple[Path, ...]) -> "Iterator[tuple[str, list[Case]]]":
    from otel_promises._testing import cases

    for path in [index for given in paths for index in cases.find_sets(given)]:
        yield path.absolute().parent.name if path.name == cases.INDEX else path.name, cases.read_cases(path)
    if not paths:
        labelled = (cases.make_case(*pair) for pair in cases.list_labelled_runs(state.store, state.settings))
        if not (found := list(filter(None, labelled))):
            raise InputError(
                f"{state.store.name}: no run has a label; use `otel-promises label`, or name a file of cases"
            )
        yield "the store's labels", found


def _render(name: str, cases: "list[ScoredCase]", *, totals: bool) -> str:
    from otel_promises._report.text import TerminalPage, pluralize
    from otel_promises._testing.scoring import add_up

    page, counts = TerminalPage(get_page_width()), Counter(case.outcome for case in cases)
    outcomes = (
        f"{counts['found']:,} found, {counts['missed']:,} missed, {pluralize(counts['false_alarm'], 'false alarm')}"
    )
    page.add(f"{name}: {outcomes} in {pluralize(len(cases), 'case')}", bold=True)
    page.add(", ".join(f"{measure} {met}/{count}" for measure, (met, count) in add_up(cases).items()), "  ")
    for outcome, heading in () if totals else _HEADINGS.items():
        if some := [case for case in cases if case.outcome == outcome]:
            page.add_heading(heading)
        for case in some:
            finder = f", by {case.found_by}" if case.found_by not in (None, "rules") else ""
            page.add(f"{case.id}: {case.diagnosed}{finder}", "  ")
            if case.note and outcome != "found":
                page.add(case.note, "    ", limit=2, dim=True)
    return str(page)
