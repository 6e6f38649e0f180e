"""Rows of the view `runs`, one line each."""

from collections.abc import Mapping, Sequence
from typing import Any

from otel_promises._report import tables
from otel_promises._report.text import ID_CHARS


def render(runs: Sequence[Mapping[str, Any]], width: int) -> str:
    rows = [
        (
            run["run_id"][:ID_CHARS],
            f"{run['start_time']:%m-%d %H:%M}",
            run["verdict"],
            run["kind"] or (run["open"] and f"open {run['open']}") or next(iter(run["gaps"]), ""),
            run["label"] or run["task"] or run["agent"] or run["service"],
        )
        for run in runs
    ]
    return tables.table(("run", "start (UTC)", "verdict", "cause", "task"), rows, width, fixed=4)
