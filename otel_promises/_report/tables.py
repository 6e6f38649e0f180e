"""Rows as an aligned table, as CSV or as JSON."""

import csv
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import IO

import click
from rich.cells import cell_len, set_cell_size

from otel_promises._report.text import dump_json, escape_controls, fit_line

_GAP = "  "
_NARROWEST = 6
_FORMULA = re.compile(r"\s*[=+\-@]|\t")
_NUMBER = re.compile(r"[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")


def format_table(names: Sequence[str], rows: Iterable[Sequence[str | None]], width: int | None, fixed: int = 0) -> str:
    """Align the rows. To fit `width`, the widest columns are cut, but never the first `fixed` ones."""
    cells = [[fit_line(cell or "", width) for cell in row] for row in (names, *rows)]
    widths = [max(cell_len(row[column]) for row in cells) for column in range(len(names))]
    while width and sum(widths) + len(_GAP) * (len(widths) - 1) > width and max(widths[fixed:]) > _NARROWEST:
        widths[widths.index(max(widths[fixed:]), fixed)] -= 1
    lines = [
        _GAP.join(set_cell_size(fit_line(cell, room), room) for cell, room in zip(row, widths, strict=True)).rstrip()
        for row in cells
    ]
    return "\n".join([click.style(lines[0], bold=True), *lines[1:]])


def write_csv(names: Sequence[str], rows: Iterable[Sequence[str | None]], out: IO[str]) -> None:
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_escape_cell, names))
    writer.writerows(map(_escape_cell, row) for row in rows)


def stream_json_array(objects: Iterable[str]) -> Iterator[str]:
    """Yield the text of one JSON array, piece by piece, from DuckDB's JSON objects."""
    opening = "["
    for text in objects:
        # JSON has no NaN or infinity.
        yield opening + dump_json(json.loads(text, parse_constant=lambda _: None))
        opening = ",\n "
    yield "[]\n" if opening == "[" else "]\n"


def _escape_cell(cell: str | None) -> str:
    """Escape control characters, and prefix a cell that a spreadsheet would run as a formula."""
    text = escape_controls((cell or "").replace("\r\n", "\n"))
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
