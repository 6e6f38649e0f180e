"""The output of `diff`: where two runs first differ, then their steps side by side."""

import click
from rich.cells import set_cell_size

from otel_promises._diff import Comparison, describe_step
from otel_promises._model.run import Run
from otel_promises._report.fault_summary import describe_outcome
from otel_promises._report.text import ID_CHARS, TerminalPage, fit_line, wrap
from otel_promises._service import DiagnosedRun

STAGES = {
    "pipeline": "pipeline and tools",
    "input": "configuration and input",
    "model": "provider, model, temperature",
    "prompt": "prompt",
    "tool_results": "results of the same calls",
    "steps": "steps",
    "decision": "decision",
}
_LINES_OF_A_CHANGE = 3


def render(comparison: Comparison, one: DiagnosedRun, other: DiagnosedRun, width: int) -> str:
    a, b = one.run, other.run
    page, first = TerminalPage(width), comparison.first_difference
    if first:
        page.add(f"{first.drift.upper()} DRIFT: the runs first differ in {first.what}", bold=True)
        page.add(first.a or "(none)", "  A: ", limit=3)
        page.add(first.b or "(none)", "  B: ", limit=3)
    else:
        page.add("No difference in anything that the traces record", bold=True)
    page.add(f"A is {describe_outcome(one.diagnosis)}; B is {describe_outcome(other.diagnosis)}", dim=True)
    page.lines.append("")
    for number, stage in enumerate(comparison.stages, 1):
        whats = ", ".join(d.what for d in comparison.differences if d.stage == stage.name)
        page.add(stage.state + (f": {whats}" if whats else ""), f"  {number}. {STAGES[stage.name]:<30}", limit=2)

    room = (width - 13) // 2
    titles = [f"{name}: {run.label or run.run_id[:ID_CHARS]}" for name, run in (("A", a), ("B", b))]
    page.lines += [
        "",
        click.style(
            f"      {set_cell_size(fit_line(titles[0], room), room)} |     {fit_line(titles[1], room)}", bold=True
        ),
    ]
    for pair in comparison.steps:
        count = 1 if pair.same else _LINES_OF_A_CHANGE
        left, right = _wrap_step(a, pair.step_a, room, count), _wrap_step(b, pair.step_b, room, count)
        for row in range(max(len(left), len(right))):
            of_a, of_b = (side[row] if row < len(side) else "" for side in (left, right))
            line = f"{' ' if pair.same or row else '*'} {set_cell_size(of_a, room + 4)} | {of_b}".rstrip()
            page.lines.append(line if pair.same else click.style(line, fg="yellow"))
    return str(page)


def _wrap_step(run: Run, number: int | None, room: int, count: int) -> list[str]:
    if number is None:
        return []
    step = run.step(number)
    text = f"{step.call.tool if step.call else step.role}: {describe_step(step)}"
    lines = wrap(fit_line(text, room * count), room)
    lines[count - 1 :] = [fit_line(" ".join(lines[count - 1 :]), room)] if len(lines) >= count else []
    return [f"{number if not row else '':>3} {line}" for row, line in enumerate(lines)]
