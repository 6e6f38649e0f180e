"""The output of `show`: one run step by step, with each sub-agent indented under the call that started it."""

from typing import Any

from otel_promises._model.diagnosis import Diagnosis
from otel_promises._model.run import Run, Step
from otel_promises._queries import list_open_items
from otel_promises._report.fault_summary import describe_finder, describe_readers
from otel_promises._report.text import COLOUR_OF_VERDICT, TerminalPage, fit_line, format_call

_MAX_INDENT = 6
_NOTES = {"cut": " [cut short]", "missing": "[not recorded]", "whole": ""}
_LEGEND_OF_FAULTS = {">": "poisoned", "~": "rests on it", "?": "the result that was misread"}
_LEGEND_OF_OPEN_ITEMS = {">": "open (a lead and not a fault)", "?": "the result that it is about"}


def render(run: Run, diagnosis: Diagnosis, width: int, *, full: bool = False, history: bool = True) -> str:
    """Without `history`, steps of earlier turns are left out unless they are marked."""
    page = TerminalPage(width)
    title = ", ".join(filter(None, (f"run {run.run_id}", run.label, run.termination)))
    page.add(f"{diagnosis.verdict.upper()} {title}", fg=COLOUR_OF_VERDICT[diagnosis.verdict], bold=True)
    faults = {fault.step: fault for fault in (diagnosis.poisoned_step, *diagnosis.other_poisoned_steps) if fault}
    marks = {fault.observation.step: ("?", "yellow") for fault in faults.values() if fault.observation}
    marks |= {step.step: ("~", "magenta") for step in diagnosis.contaminated_steps}
    marks |= dict.fromkeys(faults, (">", "red"))
    items = list_open_items(diagnosis)
    marks |= {item.observation.step: ("?", "yellow") for item in items if item.observation}
    marks |= {item.step: (">", "yellow") for item in items}
    start = diagnosis.poisoned_step or next(iter(items), None)
    if diagnosis.read_by or (start and start.found_by != "rules"):
        page.add(describe_finder(diagnosis, start.found_by) if start else describe_readers(diagnosis), dim=True)
    page.lines.append("")
    hidden = set() if history else run.history - marks.keys()
    for step in (step for step in run.steps if step.number not in hidden):
        mark, colour = marks.get(step.number, (" ", None))
        style: dict[str, Any] = {"fg": colour} if colour else {}
        prefix = f"{mark} {step.number:>3} {'| ' * min(step.depth, _MAX_INDENT)}{_name_role(step, run):<7} "
        for text in _list_texts(step):
            for line in text.splitlines() if full else [text]:
                page.add(line, prefix, limit=None if full else 2, **style)
                prefix = f"      {'| ' * min(step.depth, _MAX_INDENT)}{'':<8}"
        if step.number in faults:
            page.add(f"{faults[step.number].kind}: {faults[step.number].explanation}", prefix, bold=True, **style)
        for item in (item for item in items if item.step == step.number):
            page.add(f"open {item.open}: {item.why}", prefix, bold=True, **style)
    if faults or items:
        page.lines.append("")
        legend, used = _LEGEND_OF_FAULTS if faults else _LEGEND_OF_OPEN_ITEMS, {mark for mark, _ in marks.values()}
        page.add(", ".join(f"{mark} {meaning}" for mark, meaning in legend.items() if mark in used), dim=True)
    return str(page)


def _name_role(step: Step, run: Run) -> str:
    if step.role == "model":
        return "answer" if step.number == run.answer else "aside" if step.aside else "model"
    return "task" if step.role == "user" and step.depth else step.role


def _list_texts(step: Step) -> list[str]:
    text = step.text + _NOTES[step.content]
    if step.role == "tool":
        name = step.call.tool if step.call else ""
        return [f"{name} {'FAILED' if step.error else '->'} {text or '(nothing)'}"]
    speaker = f"{fit_line(step.agent, 30)}: " if step.agent and step.depth and step.role == "model" else ""
    parts = [*([text] if text else []), *(f"calls {format_call(call)}" for call in step.calls)] or ["(nothing)"]
    return [speaker + parts[0], *parts[1:]]
