"""The `check` command."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from otel_promises._cli.common import CommandState, get_page_width, say, show, with_state, write_file
from otel_promises._cli.judging import JudgeOptions, diagnose_with_judge, with_judge
from otel_promises._model.promises import Severity

if TYPE_CHECKING:
    from otel_promises._service import DiagnosedRun
    from otel_promises._testing.gate import Result

_FAILED = 1
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("check")
@click.argument("names", metavar="RUN...", nargs=-1, required=True)
@click.option(
    "--suspect",
    type=click.Choice(("pass", "fail")),
    default="pass",
    show_default=True,
    help="What a run that leaves a value, a call or an action open does.",
)
@click.option(
    "--undecidable",
    type=click.Choice(("pass", "fail")),
    default="pass",
    show_default=True,
    help="What a run that cannot be judged does.",
)
@click.option(
    "--fail-on",
    "severity",
    type=click.Choice(("error", "warning", "info")),
    help="Also fail a run that has a finding or a breached promise of this severity, or a higher one.",
)
@click.option("--manifest", metavar="FILE", help="Hold the runs against these agents, promises and expectations.")
@click.option(
    "--max",
    "most",
    metavar="RATE=SHARE",
    multiple=True,
    help="Such as loop=5%. A bound on `poisoned` or `suspect` replaces the rule that none may be.",
)
@click.option("--min", "least", metavar="RATE=SHARE", multiple=True, help="Such as grounding=0.9.")
@click.option("--baseline", type=_FILE, help="Faults listed in this file do not fail.")
@click.option("--update-baseline", is_flag=True, help="First write today's faults to it.")
@click.option("--junit", type=_FILE, help="Also write the results as JUnit XML.")
@with_judge(default_tokens=1_000_000)
@with_state
def command(
    state: CommandState,
    names: tuple[str, ...],
    suspect: str,
    undecidable: str,
    severity: Severity | None,
    manifest: str | None,
    most: tuple[str, ...],
    least: tuple[str, ...],
    baseline: Path | None,
    update_baseline: bool,
    junit: Path | None,
    judging: JudgeOptions,
) -> None:
    """Exit with 1 if a run is poisoned, or if there is no run at all.

    To check a whole store, give its folder as the RUN.

    \b
    Examples:
      otel-promises check traces --junit report.xml
      otel-promises check traces --suspect fail
      otel-promises check traces --fail-on error --manifest promises.yaml
      otel-promises check traces --max poisoned=2% --undecidable fail
    """
    from otel_promises._testing import baseline as baselines
    from otel_promises._testing import gate

    bounds = [_parse_bound(side, text, gate.RATES) for side, texts in (("max", most), ("min", least)) for text in texts]
    if update_baseline and not baseline:
        raise click.UsageError("--update-baseline needs --baseline FILE")
    if manifest:
        from otel_promises._config import manifest_file

        state.settings = replace(state.settings, manifest=manifest_file.load(manifest))
        severity = severity or "error"
    runs = diagnose_with_judge(state, judging, names) if judging.is_on else list(state.diagnose(names))
    if baseline and update_baseline and runs and not state.failed:
        write_file(baseline, baselines.render(entry for run in runs for entry in gate.list_entries(run, severity)))
    refused = ("poisoned", "suspect") if suspect == "fail" else ("poisoned",)
    failing = [verdict for verdict in refused if not any(bound[:2] == ("max", verdict) for bound in bounds)]
    failing += ["undecidable"] if undecidable == "fail" else []
    known = baselines.read(baseline) if baseline else baselines.Baseline()
    if known.has_old_entries:
        say(
            f"warning: {baseline} has entries with no values, and each excuses any one fault in its run; "
            "--update-baseline renews it"
        )
    results = gate.of_runs(runs, known, failing=failing, severity=severity)
    if not runs:
        results.append(gate.Result("at least one run", "failed", "no agent run was found"))
    elif bounds:
        from otel_promises._store import stats

        allowed = [found.diagnosis for found in runs if found.diagnosis.verdict == "suspect" and suspect == "pass"]
        results += gate.of_rates(stats.compute_for_runs(runs), bounds, allowed)

    _show_results(results, junit)
    has_failed = any(result.state == "failed" for result in results)
    _summarize(results, runs, has_failed=has_failed or state.failed, allows_suspect=suspect == "pass")
    if has_failed and not state.failed:
        click.get_current_context().exit(_FAILED)


def _show_results(results: "list[Result]", junit: Path | None) -> None:
    from otel_promises._report import answer
    from otel_promises._testing import gate

    screens = {
        n: answer.render(*r.found, get_page_width()) for n, r in enumerate(results) if r.found and r.state != "passed"
    }
    for position, result in enumerate(results):
        if result.found is None:
            show(f"{result.state}: {result.name}: {result.summary}")
        elif result.state == "failed":
            show(screens[position] + "\n")
    if junit:
        write_file(
            junit, gate.junit(results, {position: click.unstyle(screen) for position, screen in screens.items()})
        )


def _summarize(results: "list[Result]", runs: "list[DiagnosedRun]", *, has_failed: bool, allows_suspect: bool) -> None:
    from otel_promises._report.text import pluralize

    summaries = [result.summary for result in results if result.found]
    counts = "; ".join(f"{count} {summary}" for summary, count in Counter(summaries).most_common())
    broken = sum(result.state == "failed" and result.found is None for result in results) if runs else 0
    counts += f"; {pluralize(broken, 'bound')} broken" if broken else ""
    say(f"{'FAILED' if has_failed else 'passed'}: {pluralize(len(runs), 'run')}{': ' if counts else ''}{counts}")
    if crashed := sum(gap.code == "analysis_failed" for found in runs for gap in found.diagnosis.gaps):
        say(f"warning: the analyzer failed on {pluralize(crashed, 'run')}; `diagnose` gives the error")
    if "suspect, allowed" in summaries and allows_suspect:
        say("a suspect run leaves something open; --suspect fail refuses it, and `diagnose` says what it is")
    if "undecidable, allowed" in summaries:
        say("an undecidable run was not checked; --undecidable fail refuses it, and `doctor` says what it lacks")


def _parse_bound(side: str, text: str, rates: tuple[str, ...]) -> tuple[str, str, float]:
    name, _, share = text.partition("=")
    try:
        bound = float(share.removesuffix("%")) / (100 if share.endswith("%") else 1)
    except ValueError:
        bound = -1
    if name.replace("-", "_") not in rates or not 0 <= bound <= 1:
        raise click.UsageError(
            f"--{side} takes RATE=SHARE, such as loop=5% or loop=0.05; the rates are {', '.join(rates)}"
        )
    return side, name.replace("-", "_"), bound
