"""The output of `stats`: rates and causes over many runs."""

from typing import Any

from otel_promises._report import tables
from otel_promises._report.text import ID_CHARS, TerminalPage, fit_line, pluralize

_SHOWN_ROWS = 15
_FEW_STEPS = 100


def render(stats: dict[str, Any], width: int) -> str:
    page = TerminalPage(width)

    def add_table(title: str, names: tuple[str, ...], rows: list[tuple[Any, ...]]) -> None:
        if rows:
            page.add_heading(title)
            cells = [["" if cell is None else str(cell) for cell in row] for row in rows[:_SHOWN_ROWS]]
            page.lines += (f"  {line}" for line in tables.format_table(names, cells, width - 2).split("\n"))
            page.lines += [f"  … and {len(rows) - _SHOWN_ROWS} more; --json lists all"] if rows[_SHOWN_ROWS:] else []

    verdicts = ", ".join(f"{row['runs']:,} {row['verdict']} ({row['rate']:.0%})" for row in stats["verdicts"])
    page.add(pluralize(stats["runs"], "run") + (f": {verdicts}" if verdicts else ""), bold=True)
    if stats["runs"]:
        page.add("Ended: " + ", ".join(f"{row['runs']:,} {row['termination']}" for row in stats["terminations"]))
    for row in stats.get("readers", ())[:_SHOWN_ROWS]:
        name, runs = fit_line(row["name"], 60), pluralize(row["runs"], "run")
        if row["role"] == "person":
            page.add(f"{name} has labelled {runs}, {row['found']:,} of them wrong")
        else:
            page.add(f"The {row['role']} {name} has read {runs}, and found the fault in {row['found']:,}")
    causes = [(row["runs"], row["kind"], row["tool"], row["example"][:ID_CHARS]) for row in stats["causes"]]
    add_table("Causes", ("runs", "kind", "misread tool", "example"), causes)
    leads = [(row["runs"], row["open"], row["tool"], row["example"][:ID_CHARS]) for row in stats["open_items"]]
    add_table("Open in suspect runs (leads, not faults)", ("runs", "open", "tool", "example"), leads)
    findings = [(row["runs"], row["code"], row["example"][:ID_CHARS]) for row in stats["findings"]]
    add_table("Findings", ("runs", "code", "example"), findings)
    rates = [
        (name.replace("_", " "), f"{row['rate']:.1%}", f"{row['count']:,} of {row['total']:,} {row['unit']}")
        for name, row in stats["rates"].items()
        if row["total"]
    ]
    add_table("Rates", ("rate", "share", "of"), rates)
    if steps := stats["step_accuracy"]:
        page.add_heading(f"Per-step accuracy: {steps['accuracy']:.1%} over {pluralize(steps['steps'], 'model step')}")
        lengths = ", ".join(f"{row['sound']:.0%} at {pluralize(row['steps'], 'step')}" for row in steps["predicted"])
        page.add(f"If steps fail independently, the share of sound runs is {lengths}.", "  ")
        few = " The sample is too small to rely on." if steps["steps"] < _FEW_STEPS else ""
        page.add(
            f"The median run has {pluralize(steps['median_steps'], 'model step')}, and {steps['observed']:.0%} of the "
            f"grounded or poisoned runs are sound.{few}",
            "  ",
        )
    trust = [
        (
            f"{row['promiser'] or '?'}: {row['name'] or '?'}",
            f"{row['kept']}/{row['broken']}",
            f"{row['self_kept']}/{row['self_broken']}",
            f"{row['estimate']:.0%} ({row['low']:.0%}-{row['high']:.0%})",
            row["reading"],
        )
        for row in stats["trust"]
    ]
    observed = [
        (
            f"{row['role']} {row['promiser']}",
            row["name"],
            f"{row['kept']:,}/{row['broken']:,}",
            f"{row['estimate']:.0%} ({row['low']:.0%}-{row['high']:.0%})",
            row["reading"],
        )
        for row in stats["analyzer_trust"]
    ]
    add_table(
        "Ledger, as the analyzer assesses", ("promiser", "promise", "kept/broken", "estimate", "reading"), observed
    )
    add_table("Ledger (kept/broken), as declared", ("promise", "others", "self", "estimate", "reading"), trust)
    return str(page)
