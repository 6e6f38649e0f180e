"""Headings for runs that were named by their conversation."""

from collections.abc import Iterable, Mapping

import click

from otel_promises._cli.common import get_page_width
from otel_promises._model.run import Run
from otel_promises._model.span import Record


def number_turns(groups: Iterable[list[Record]]) -> dict[str, tuple[int, int]]:
    """By a run's id: which turn it is, and of how many."""
    return {record.trace_id: turn for group in groups if (turn := getattr(group, "turn", None)) for record in group}


def format_turn_heading(run: Run, turns: Mapping[str, tuple[int, int]]) -> str:
    from otel_promises._report.text import fit_line

    if run.run_id not in turns:
        return ""
    number, count = turns[run.run_id]
    heading = f"Turn {number} of {count}" + (f": {run.task}" if run.task else "")
    return click.style(fit_line(heading, get_page_width()), bold=True) + "\n"
