"""Splits a message into sentences and table rows, each with the list items and headings that it stands under."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from markdown_it import MarkdownIt

from otel_promises._text import cues

# Only the block structure is wanted. Models indent freely, so indentation does not mean code.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable("table").disable(["code", "lheading", "reference", "inline"])
_BLOCK_MARKER = re.compile(r"^[ \t]*(?:[-*+#>|]|\d+[.)] |```|~~~)|\|.*\n[ :|-]+$", re.MULTILINE)
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n|$)")
_LINE_PREFIX = re.compile(r"[ \t>]*(?:(?:[-*+•]|#{1,6}|\**\d{1,3}[.)]\**)[ \t]+)*")
_SENTENCE_END = re.compile(
    r"(?<![.!?])[.!?]++(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)(?<!(?<!°)\b[A-Z]\.)(?<!\b[DMS][rst]\.)(?<!\bNo\.)"
    rf"[*_)\"”]*+\s++(?=[^a-z\d])(?!(?<=\d\. )(?i:{'|'.join(' '.join(cues.LISTS['months']).split())})\b)|[。！？]"
)
_CLAUSE_END = re.compile(
    r"[;|，；、]|,\s|\s[—–-]\s(?!\d)|—|\s(?:and|but|so|while|whereas|because|though|although|which)\s"
)
_COLOUR_CODE = re.compile(r"\x1b\[[\d;]{0,20}m")
_PRIVATE_TAGS = ("think", "thinking", "code")
_FIELD = re.compile(r"\s*[-*+] [*_]*[^\W\d][\w ()/]{1,40}[*_]*:")
_MAX_FIELDS = 12
_MAX_SENTENCE_CHARS = 2000


@dataclass(slots=True)
class Sentence:
    """A sentence, a list item's line or a table's row."""

    text: str
    start: int
    # The text around it, from the nearest outwards: its line, the items that it is nested in, lead-ins and headings.
    parents: tuple[str, ...] = ()
    # For a row, the names of its table's columns.
    columns: tuple[str, ...] = ()
    is_heading: bool = False
    # The same for the items of one list or the rows of one table.
    list_id: int | None = None
    _clauses: list[tuple[int, int]] = field(default_factory=list)

    @property
    def is_question(self) -> bool:
        return self.text.rstrip('*_ )"”').endswith(("?", "？"))

    @property
    def clauses(self) -> list[tuple[int, int]]:
        """The start and end of each clause within `text`. A row's clauses are its cells."""
        if not self._clauses:
            marks = list((re.compile(r"\|") if self.columns else _CLAUSE_END).finditer(self.text))
            starts, ends = [0, *(mark.end() for mark in marks)], [*(mark.start() for mark in marks), len(self.text)]
            self._clauses = list(zip(starts, ends, strict=True))
        return self._clauses


def split_sentences(text: str) -> list[Sentence]:
    """Code and the model's private reasoning are left out."""
    text = _COLOUR_CODE.sub(lambda code: " " * len(code[0]), _blank_private_parts(text))
    lines = [(line.start(), line[0].rstrip()) for line in _LINE.finditer(text)]
    if not _BLOCK_MARKER.search(text):
        return [sentence for start, line in lines for sentence in _split_line(start, line, (), None)]
    return list(_BlockReader(lines).read(text))


def _blank_private_parts(text: str) -> str:
    for tag in _PRIVATE_TAGS if "</" in text else ():
        pieces = text.split(f"</{tag}>")
        for index, piece in enumerate(pieces[:-1]):
            before, opening, inside = piece.partition(f"<{tag}>")
            pieces[index] = before + " " * len(opening + inside)
        text = (" " * len(f"</{tag}>")).join(pieces)
    return text


def _split_line(start: int, line: str, parents: tuple[str, ...], list_id: int | None) -> Iterator[Sentence]:
    prefix = _LINE_PREFIX.match(line)
    at = prefix.end() if prefix else 0
    ends = [*(end.end() for end in _SENTENCE_END.finditer(line, at)), len(line)]
    around = (line[:_MAX_SENTENCE_CHARS], *parents) if len(ends) > 1 else parents
    for end in ends:
        while at < end:
            cut = end if end - at <= _MAX_SENTENCE_CHARS else line.rfind(" ", at + 1, at + _MAX_SENTENCE_CHARS)
            cut = cut if cut > at else at + _MAX_SENTENCE_CHARS
            if piece := line[at:cut].rstrip():
                yield Sentence(piece, start + at, around, list_id=list_id)
            at = cut


class _BlockReader:
    def __init__(self, lines: list[tuple[int, str]]) -> None:
        self._lines = lines
        self._headings: dict[str, str] = {}
        # The last line of the paragraph before a list or a table.
        self._lead_in = ""
        # For each open list item: its list's first line, and its own.
        self._items: list[tuple[int, int]] = []
        # The text of each open list, by its first line.
        self._lists: dict[int, str] = {}

    def read(self, text: str) -> Iterator[Sentence]:
        lists: list[int] = []
        for token in _PARSER.parse(text):
            first, last = token.map or (0, 0)
            if token.type.endswith("list_open"):
                lists.append(first)
                self._lists[first] = "\n".join(line for _, line in self._lines[first : min(last, first + _MAX_FIELDS)])
            elif token.type.endswith("list_close"):
                lists.pop()
            elif token.type == "list_item_open":
                self._items.append((lists[-1], first))
            elif token.type == "list_item_close":
                self._items.pop()
            elif token.type == "heading_open":
                yield from self._read_heading(token.tag, first)
            elif token.type == "paragraph_open":
                yield from self._read_paragraph(first, last)
            elif token.type == "table_open":
                yield from self._read_table(first, last)

    def _find_parents(self, line_number: int) -> tuple[str, ...]:
        items = (self._lines[first][1] for _, first in reversed(self._items) if first != line_number)
        # The items of a list such as "- Flight: BA117", "- Price: $140" are the fields of one thing.
        is_a_field = (
            self._items and _FIELD.match(self._lines[line_number][1]) and line_number < self._items[-1][0] + _MAX_FIELDS
        )
        around = (
            self._lists[self._items[-1][0]] if is_a_field else "",
            *items,
            self._lead_in,
            *reversed(self._headings.values()),
        )
        return tuple(text[:_MAX_SENTENCE_CHARS] for text in around if text)

    def _read_heading(self, tag: str, number: int) -> Iterator[Sentence]:
        self._headings, self._lead_in = {level: text for level, text in self._headings.items() if level < tag}, ""
        for sentence in _split_line(*self._lines[number], self._find_parents(number), None):
            sentence.is_heading = True
            yield sentence
        self._headings[tag] = self._lines[number][1]

    def _read_paragraph(self, first: int, last: int) -> Iterator[Sentence]:
        self._lead_in = self._lead_in if self._items else ""
        for number in range(first, last):
            list_id = self._items[-1][0] if self._items and self._items[-1][1] == number else None
            yield from _split_line(*self._lines[number], self._find_parents(number), list_id)
        self._lead_in = self._lead_in if self._items else self._lines[last - 1][1]

    def _read_table(self, first: int, last: int) -> Iterator[Sentence]:
        columns = tuple(cell.strip() for cell in self._lines[first][1].strip().strip("|").split("|"))
        for start, line in self._lines[first + 2 : last]:
            row = line.strip().strip("|")
            yield Sentence(
                row[:_MAX_SENTENCE_CHARS], start + line.find(row), self._find_parents(first), columns, False, first
            )
