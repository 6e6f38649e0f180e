"""Where a value stands in a message. In a list or a table, its owner may be a heading, a parent item or a row."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field
from functools import cached_property

from otel_promises._analysis import words
from otel_promises._analysis.values import Value, values_in

Range = tuple[int, int]

_CODE = re.compile(
    r"```.*?(?:```|\Z)|<code>.*?(?:</code>|\Z)|<think(?:ing)?>(?:(?!<think(?:ing)?>).)*?</think(?:ing)?>|"
    r"\\[\[(][^\n]{0,300}?\\frac[^\n]{0,400}?\\[\])]",
    re.DOTALL,
)
_MARKER = re.compile(r"[ \t]*(?:(?P<heading>#{1,6}) +(?:\**\d+[.)] )?|(?P<item>(?:[-*•+]|\**\d{1,3}[.)]) +))?")
_BOLD_LINE = re.compile(r"\*\*[^*]+\*\*:?\s*")
_ATTRIBUTE = re.compile(r"\**([^:\n]{1,40}):")
_SENTENCE_END = re.compile(
    r"[.!?。！？](?:(?<=[。！？])|(?<!\be\.g.)(?<!\bi\.e.)(?<!\bvs.)(?<!\bca.)(?<!approx.)(?!(?<=\bNo\.) \d)"
    r"[*\"”)]*\s+(?=[^a-z]))"
)
_CLAUSE_END = re.compile(r";|,? (?:and|while|whereas|but|versus|vs\.?|compared (?:to|with)|und|et) |(?<!day), ")
_DECIMAL_COMMA = re.compile(r"(?<![\d,.])\d[\d.]*,\d\d?(?![\d,]| \d)")
_CELL = re.compile(r"[^|]+")
_LABEL_REACH = 70
_MAX_ATTRIBUTE_LINES = 16


@dataclass(eq=False, slots=True)
class Line:
    start: int
    end: int
    # Headings are negative, plain text is 0, and list items grow with their indent.
    level: int
    parent: "Line | None" = None
    children: list["Line"] = field(default_factory=list)
    header: "Line | None" = None


@dataclass(frozen=True, slots=True)
class Spot:
    # From the nearest outwards: the stretches of text that may name the value's owner.
    scopes: tuple[tuple[Range, ...], ...]
    # The words right beside the value, which say what it is.
    label: str
    before: str
    after: str
    clause: str
    sentence: str
    # The parent items and headings.
    above: str
    listed: bool


class Layout:
    def __init__(self, text: str) -> None:
        # Masking keeps every offset in place. Code is read on its own terms, and `\$` is Markdown for `$`.
        self.text = _CODE.sub(lambda block: re.sub(r"[^\n]", " ", block[0]), text).replace("\\$", " $")
        self.lines = self._lines()
        self._starts = [line.start for line in self.lines]
        self._sentences: dict[Line, list[Range]] = {}
        self._cells: dict[Line, list[Range]] = {}

    @cached_property
    def values(self) -> list[Value]:
        found = []
        for value in values_in(self.text):
            line = self._line_at(value.start)
            if line and line.start <= value.start < line.end:
                found.append(value)
        # Among decimal commas, "3.160" is three thousand.
        for value in found if _DECIMAL_COMMA.search(self.text) else ():
            if len(value.readings) == 2 and re.fullmatch(r"\D*\d{1,3}\.\d{3}\b\D*", value.text):
                value.readings = tuple(sorted(value.readings, reverse=True))
        return found

    @cached_property
    def _value_starts(self) -> list[int]:
        return [value.start for value in self.values]

    def values_within(self, start: int, end: int) -> list[Value]:
        return self.values[bisect_right(self._value_starts, start - 1) : bisect_right(self._value_starts, end - 1)]

    def on_one_line(self, offset: int, other: int) -> bool:
        return self._line_at(offset) is self._line_at(other)

    def sentences(self) -> list[Range]:
        return [sentence for line in self.lines for sentence in self._sentences_of(line)]

    def spot(self, value: Value) -> Spot:
        text, line = self.text, self._line_at(value.start) or self.lines[0]
        sentences = self._sentences_of(line)
        sentence = sentences[max(bisect_right(sentences, (value.start, len(text))) - 1, 0)]
        clause = _piece(_CLAUSE_END, text, sentence, value)
        scopes: list[tuple[Range, ...]] = []
        column = ""
        if line.header:
            index = text.count("|", line.start + 1, value.start)
            heading = self._cells_of(line.header)[index : index + 1]
            column = "".join(text[a:b] for a, b in heading)
            sentence, clause = (line.start, line.end), _piece(re.compile(r"\|"), text, (line.start, line.end), value)
            scopes.append((sentence, *heading))
        else:
            if clause != sentence and self._each_clause_has_its_own(sentence, clause, value):
                scopes.append((clause,))
            scopes.append((sentence,))
            if sentence[0] > line.start:
                scopes.append(((max(line.start, sentence[0] - 600), sentence[0]),))
        above, inner = [], line
        while inner.parent or inner is line:
            group = self._fellow_attributes(inner) if inner is line else []
            if inner.parent:
                group.append(inner.parent)
                above.append(text[inner.parent.start : inner.parent.end][-200:])
            scopes.append(tuple((member.start, member.end) for member in group))
            if not inner.parent:
                break
            inner = inner.parent

        near = self.values_within(clause[0], min(clause[1], value.end + 30))
        others = [v for v in near if v.end > value.start - _LABEL_REACH and v is not value and v.kind == value.kind]
        # A number run together with letters, as in "cable 2m", is part of a name and does not end the label.
        others = [v for v in others if not re.fullmatch(r"[\d.]+[A-Za-z]+", v.text) or value.unit]
        left = max([clause[0], value.start - _LABEL_REACH, *(v.end for v in others if v.end <= value.start)])
        right = min([clause[1], value.end + 30, *(v.start for v in others if v.start >= value.end)])
        # "Total:" on a line of its own labels the lines under it, as the first cell labels a row of two.
        label = f"{text[left : value.start]} {' '.join(text[value.end : right].split()[:3])} {column}"
        if line.header:
            label += " " + text[line.start : line.end].strip("| ").partition("|")[0]
        elif not words.concepts(label) and line.parent:
            label += above[0][-_LABEL_REACH:]
        return Spot(
            tuple(scopes),
            label,
            text[max(line.start, value.start - 40) : value.start],
            text[value.end : min(line.end, value.end + 40)],
            text[max(clause[0], value.start - 300) : min(clause[1], value.end + 300)],
            text[max(sentence[0], value.start - 400) : min(sentence[1], value.end + 400)],
            " ".join(above),
            listed=line.level > 0 or line.header is not None,
        )

    def _line_at(self, offset: int) -> Line | None:
        index = bisect_right(self._starts, offset) - 1
        return self.lines[index] if index >= 0 else None

    def _sentences_of(self, line: Line) -> list[Range]:
        if line not in self._sentences:
            ends = [match.end() for match in _SENTENCE_END.finditer(self.text, line.start, line.end)]
            self._sentences[line] = [
                (a, b) for a, b in zip([line.start, *ends], [*ends, line.end], strict=True) if a < b
            ]
        return self._sentences[line]

    def _cells_of(self, line: Line) -> list[Range]:
        if line not in self._cells:
            self._cells[line] = [match.span() for match in _CELL.finditer(self.text, line.start, line.end)]
        return self._cells[line]

    def _each_clause_has_its_own(self, sentence: Range, clause: Range, value: Value) -> bool:
        """True of "A costs 5 and B costs 7", and false of "A and B cost 5 and 7"."""
        if sentence[1] - sentence[0] > 600 or "respectively" in self.text[sentence[0] : sentence[1]]:
            return False
        alike = [v for v in self.values_within(*sentence) if v.kind == value.kind and v.unit == value.unit]
        pieces = [_piece(_CLAUSE_END, self.text, sentence, v) for v in alike]
        wordy = all(len(words.concepts(self.text[a:b])) > 0 for a, b in pieces)
        return len(alike) > 1 and len(set(pieces)) == len(pieces) and wordy

    def _fellow_attributes(self, line: Line) -> list[Line]:
        """Lines such as "Flight: …" and "Price: …" describe one thing, as long as no key comes twice."""
        siblings = line.parent.children if line.parent else [other for other in self.lines[:200] if not other.parent]
        if len(siblings) > _MAX_ATTRIBUTE_LINES or line.level <= 0:
            return []
        keys = [
            key[1] if (key := _ATTRIBUTE.match(self.text, s.start, s.end)) else None
            for s in siblings
            if s.level == line.level
        ]
        if None in keys or len(set(keys)) < len(keys):
            return []
        return [other for other in siblings if other is not line and other.level == line.level]

    def _lines(self) -> list[Line]:
        lines: list[Line] = []
        stack: list[Line] = []
        header = None
        for match in re.finditer(r"[^\n]+", self.text):
            marker = _MARKER.match(match[0])
            assert marker is not None  # every part of the pattern is optional
            body = match[0][marker.end() :]
            if not body.strip() or re.fullmatch(r"[\s|:*=_-]+", body):
                continue
            indent = len(match[0]) - len(match[0].lstrip())
            if marker["heading"]:
                level = len(marker["heading"]) - 8
            elif marker["item"]:
                # Bullets under a numbered item are often not indented.
                level = 2 * indent + (1 if marker["item"].strip("* ")[:1].isdigit() else 2)
            else:
                level = 2 * indent + 1 if indent and stack else -1 if _BOLD_LINE.fullmatch(body) else 0
            line = Line(match.start() + marker.end(), match.end(), level)
            if body.count("|") >= 2:
                line.header, header = header, header or line
                line.level = max(level, 1)
            else:
                header = None
            while stack and stack[-1].level >= line.level:
                stack.pop()
            if stack:
                line.parent = stack[-1]
                stack[-1].children.append(line)
            stack.append(line)
            lines.append(line)
        return lines


def _piece(separator: re.Pattern[str], text: str, within: Range, value: Value) -> Range:
    start, end = max(within[0], value.start - 600), min(within[1], value.end + 600)
    for match in separator.finditer(text, start, end):
        if match.end() <= value.start:
            start = match.end()
        elif match.start() >= value.end:
            return start, match.start()
    return start, end
