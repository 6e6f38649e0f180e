"""Escaping, cutting and wrapping of text for a terminal."""

import json
import re
from dataclasses import dataclass, field
from typing import Any

import click
from rich.cells import cell_len, chop_cells, set_cell_size

from otel_promises._model.run import Call
from otel_promises._text import loose_json

# Controls, and the marks that reverse the direction of what follows them.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
COLOUR_OF_VERDICT = {"poisoned": "red", "suspect": "yellow", "grounded": "green", "undecidable": "cyan"}
ID_CHARS = 12


def escape_controls(text: str) -> str:
    return _UNSAFE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def fit_line(text: str, width: int | None = None) -> str:
    line = escape_controls(" ".join((text if width is None else text[: width * 20]).split()))
    return line if width is None or cell_len(line) <= width else set_cell_size(line, width - 1).rstrip() + "…"


def dump_json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)


def format_call(call: Call) -> str:
    arguments = call.arguments
    if isinstance(arguments, dict):
        listed = ", ".join(f"{key}={json.dumps(v, ensure_ascii=False, default=str)}" for key, v in arguments.items())
        return f"{call.tool}({listed})"
    return f"{call.tool or 'a tool'}({loose_json.format_text(arguments)})"


def pluralize(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def wrap(text: str, width: int) -> list[str]:
    lines = [""]
    for word in fit_line(text).split(" "):
        for piece in chop_cells(word, max(width, 2)):
            if lines[-1] and cell_len(lines[-1]) + 1 + cell_len(piece) > width:
                lines.append(piece)
            else:
                lines[-1] = f"{lines[-1]} {piece}" if lines[-1] else piece
    return lines


@dataclass
class TerminalPage:
    """Builds terminal output from escaped, wrapped paragraphs. Colour must only repeat what the words say."""

    width: int = 80
    lines: list[str] = field(default_factory=list)

    def add(self, text: str, prefix: str = "", *, limit: int | None = None, **style: Any) -> None:
        """Add a wrapped paragraph after `prefix`, with a hanging indent, cut after `limit` lines."""
        room = max(self.width - cell_len(prefix), 10)
        lines = wrap(text if limit is None else fit_line(text, room * (limit + 1)), room)
        if limit and len(lines) > limit:
            lines[limit - 1 :] = [fit_line(" ".join(lines[limit - 1 :]), room)]
        for position, line in enumerate(lines):
            whole = f"{' ' * cell_len(prefix) if position else prefix}{line}".rstrip()
            self.lines.append(click.style(whole, **style) if style else whole)

    def add_heading(self, text: str) -> None:
        self.lines.append("")
        self.add(text, bold=True)

    def add_columns(self, left: tuple[str, str], right: tuple[str, str], limit: int = 6) -> None:
        """Add two columns, each given as a heading and a text."""
        room = (self.width - 5) // 2
        columns = [
            [fit_line(title, room), *wrap(fit_line(text, room * (limit - 1)), room)] for title, text in (left, right)
        ]
        self.lines.append("")
        for row in range(max(map(len, columns))):
            one, other = (column[row] if row < len(column) else "" for column in columns)
            line = f"  {set_cell_size(one, room)} | {other}".rstrip()
            self.lines.append(line if row else click.style(line, bold=True))

    def __str__(self) -> str:
        return "\n".join(self.lines)
