"""The output of `runs`: one line for each run."""

from collections.abc import Mapping, Sequence
from typing import Any

from otel_promises._report import tables
from otel_promises._report.text import ID_CHARS


def render(runs: Sequence[Mapping[str, Any]], width: int) -> str:
    has_turns = any((run["turn"] or 1) > 1 for run in runs)
    rows = [
        (
            run["run_id"][:ID_CHARS],
            f"{run['start_time']:%m-%d %H:%M}",
            run["verdict"]
            + (f" ({run['found_by'] or 'judged'})" if run["read_by"] or run["found_by"] not in (None, "rules") else ""),
            run["kind"] or (run["open"] and f"open {run['open']}") or next(iter(run["gaps"]), ""),
            run["label"] or _format_title(run, has_turns) or run["agent"] or run["service"],
        )
        for run in runs
    ]
    return tables.format_table(("run", "start (UTC)", "verdict", "cause", "task"), rows, width, fixed=4)


def _format_title(run: Mapping[str, Any], has_turns: bool) -> str | None:
    return f"#{run['turn']} {run['title'] or ''}" if has_turns and run["turn"] else run["title"]
