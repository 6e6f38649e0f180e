"""The headings, tables and fenced code of a model's Markdown, found in text that is already cut into marked pieces."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, takewhile
from typing import Literal

from otel_promises._report.html.passages import Piece

Line = list[Piece]

_HEADING = re.compile(r"#{1,6} +")
_RULE = re.compile(r"\|(?: *+:?-++:? *+\|)++")
_CELL_EDGE = re.compile(r"(?<!\\)\|")
_MAX_COLUMNS = 30


@dataclass(frozen=True, slots=True)
class Block:
    """One Markdown block: running text, a heading, a table or fenced code."""

    kind: Literal["text", "heading", "table", "code"]
    pieces: Sequence[Piece] = ()
    # A table's rows, the header first.
    rows: Sequence[Sequence[Line]] = ()


def split_blocks(pieces: Sequence[Piece]) -> list[Block]:
    blocks = []
    for is_fenced, members in groupby(pieces, lambda piece: piece.fenced):
        part = list(members)
        blocks += [Block("code", part)] if is_fenced else _split_prose(part)
    return blocks


def _split_prose(pieces: Sequence[Piece]) -> list[Block]:
    lines = _split_at(pieces, re.compile("\n"))
    texts = ["".join(piece.text for piece in line).strip() for line in lines]
    blocks: list[Block] = []
    plain: Line = []
    at = 0
    while at < len(lines):
        block, used = _read_block(lines, texts, at)
        if block:
            blocks += [Block("text", _trim(plain)), block]
            plain = []
        else:
            plain += [*lines[at], Piece("\n")]
        at += used
    return [block for block in (*blocks, Block("text", _trim(plain))) if block.pieces or block.rows]


def _read_block(lines: list[Line], texts: list[str], at: int) -> tuple[Block | None, int]:
    """Return the heading or table that starts at line `at`, if any, and the number of lines read."""
    line = lines[at]
    if line and not (line[0].nodes or line[0].code) and (hashes := _HEADING.match(line[0].text)):
        return Block("heading", [replace(line[0], text=line[0].text[hashes.end() :]), *line[1:]]), 1
    if _is_row(texts[at]) and at + 1 < len(lines) and _RULE.fullmatch(texts[at + 1]):
        body = takewhile(lambda number: _is_row(texts[number]), range(at + 2, len(lines)))
        rows = [[_trim(cell) for cell in _split_at(lines[number], _CELL_EDGE)[1:-1]] for number in (at, *body)]
        return Block("table", rows=rows), len(rows) + 1
    return None, 1


def _is_row(text: str) -> bool:
    return text.startswith("|") and text.endswith("|") and text[-2:] != "\\|" and 1 < text.count("|") <= _MAX_COLUMNS


def _split_at(pieces: Sequence[Piece], edge: re.Pattern[str]) -> list[Line]:
    parts: list[Line] = [[]]
    for piece in pieces:
        if piece.omitted:
            parts += [[piece], []]
            continue
        texts = edge.split(piece.text)
        last = max((place for place, text in enumerate(texts) if text.strip()), default=0)
        for place, text in enumerate(texts):
            parts += [[]] if place else []
            parts[-1] += [replace(piece, text=text, closes=piece.closes and place == last)] if text else []
    return parts


def _trim(line: Line) -> Line:
    """Drop the blank pieces at both ends."""
    filled = [place for place, piece in enumerate(line) if piece.omitted or piece.text.strip()]
    return line[filled[0] : filled[-1] + 1] if filled else []
