"""Splits a text at the edges of its highlights and Markdown styles, for the templates to draw."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

from otel_promises._report.html.inline import InlineStyles
from otel_promises._report.html.locating import Range
from otel_promises._report.html.provenance import Node

_SENTENCE_END = re.compile(r"[.!?][*_)\"”]*\s+|[。！？\n]")
_HEADING = re.compile(r"^#{1,6} +", re.MULTILINE)
_WORDS = re.compile(r"\w(?:.*\w)?", re.DOTALL)
_CHECKED = ("supported", "contaminated", "unsupported")
_MAX_MARK_CHARS = 1000


@dataclass(frozen=True, slots=True)
class Mark:
    """The range of a text that a claim or a source covers."""

    start: int
    end: int
    node: Node


@dataclass(frozen=True, slots=True)
class Piece:
    """A stretch of text with one style and one set of marks."""

    text: str = ""
    # The claims and sources that cover it, the innermost first.
    nodes: tuple[Node, ...] = ()
    # It is the last piece of its innermost node, and so carries the sign.
    closes: bool = False
    bold: bool = False
    # In place of text: how many characters are left out here.
    omitted: int = 0
    # It is model text, and no claim in its sentence was checked.
    unread: bool = False
    # Between backticks, or in a fenced block.
    code: bool = False
    fenced: bool = False


def split_passage(text: str, marks: Sequence[Mark], limit: int, *, markdown: bool = False) -> list[Piece]:
    """Split the whole text. Beyond `limit` characters, keep only its start and the marked places."""
    marks = _shorten_outer_marks(text, marks)
    windows = [(0, len(text))]
    if len(text) > limit:
        windows = [(0, limit // 2 if marks else limit), *(_find_window(text, mark, 3, 200) for mark in marks)]
    return list(_split_windows(text, marks, windows, markdown))


def split_quotation(text: str, mark: Mark, lines: int, chars: int, *, markdown: bool = False) -> list[Piece]:
    """Split only the marked words and their context: at most `lines` lines and `chars` characters on each side."""
    start, end = _find_window(text, mark, lines, chars)
    body = text[start:end]
    # Without dedenting, a deeply nested field would be shown at the far right.
    indent = min((len(line) - len(line.lstrip(" ")) for line in body.split("\n") if line.strip()), default=0)

    def dedent(part: str) -> str:
        return part.replace("\n" + " " * indent, "\n")

    before = dedent("\n" + text[start : mark.start])[1:]
    words, after = dedent(text[mark.start : min(mark.end, end)]), dedent(text[mark.end : end])
    if markdown:
        before, after = _HEADING.sub("", before), _HEADING.sub("", "." + after)[1:]
    before = ("…" if start and text[start - 1] != "\n" else "") + before
    after += "…" if text[end : end + 1] not in ("", "\n") else ""
    whole = before + words + after
    moved = Mark(len(before), len(before) + len(words), mark.node)
    return list(_split_windows(whole, [moved], [(0, len(whole))], markdown))


def _shorten_outer_marks(text: str, marks: Sequence[Mark]) -> list[Mark]:
    """Cut a supported claim that holds other claims down to its first words, so that it does not vouch for them."""
    ordered = sorted(marks, key=lambda mark: (mark.start, -mark.end))
    shortened = []
    for place, mark in enumerate(ordered):
        stop = bisect_left(ordered, mark.end, key=lambda other: other.start)
        inner = ordered[place + 1 : stop] if mark.node.status == "supported" else []
        if inner := [other for other in inner if other.end - other.start < mark.end - mark.start]:
            gaps = zip((mark.start, *(m.end for m in inner)), (*(m.start for m in inner), mark.end), strict=True)
            words = next(filter(None, (_WORDS.search(text, *gap) for gap in gaps)), None)
            mark = Mark(*(words.span() if words else (inner[0].start, inner[0].end)), mark.node)
        shortened.append(mark)
    return shortened


def _find_window(text: str, mark: Mark, lines: int, chars: int) -> Range:
    stop = min(mark.end, mark.start + _MAX_MARK_CHARS)
    before = "\n".join(text[max(mark.start - chars, 0) : mark.start].split("\n")[-lines - 1 :])
    after = "\n".join(text[stop : stop + chars].split("\n")[: lines + 1])
    # Where the limit falls inside a word, the rest of that word goes too.
    if len(before) == chars < mark.start:
        before = re.sub(r"^\S{0,20}\s", "", before)
    if len(after) == chars < len(text) - stop:
        after = re.sub(r"\s\S{0,20}$", "", after)
    return mark.start - len(before), stop + len(after)


def _split_windows(text: str, marks: Sequence[Mark], windows: list[Range], markdown: bool) -> Iterator[Piece]:
    shown_to, styles = 0, InlineStyles(text if markdown else "")
    waiting = sorted(marks, key=lambda mark: -mark.start)
    for start, end in _merge_windows(windows):
        if start > shown_to:
            yield Piece(omitted=start - shown_to)
        inside = []
        while waiting and waiting[-1].start < end:
            inside.append(waiting.pop())
        yield from _split(text, inside, (start, end), styles, markdown)
        shown_to = end
    if shown_to < len(text):
        yield Piece(omitted=len(text) - shown_to)


def _split(text: str, marks: list[Mark], window: Range, styles: InlineStyles, markdown: bool) -> Iterator[Piece]:
    (start, end), delimiters = window, styles.delimiters.edges
    edges = {start, end, *(edge for mark in marks for edge in (mark.start, min(mark.end, end)))}
    edges.update(delimiters[bisect_left(delimiters, start) : bisect_left(delimiters, end)])
    sentences = [found.end() for found in _SENTENCE_END.finditer(text, start, end)] if markdown else []
    edges.update(sentences)
    checked = {bisect_right(sentences, mark.start) for mark in marks if mark.node.status in _CHECKED}
    waiting = marks[::-1]
    active: list[Mark] = []
    for left, right in pairwise(sorted(edges)):
        while waiting and waiting[-1].start <= left:
            active.append(waiting.pop())
        active = sorted((mark for mark in active if mark.end > left), key=_rank_innermost)
        if left not in styles.delimiters:
            yield Piece(
                text[left:right],
                tuple(mark.node for mark in active),
                closes=bool(active) and not text[right : active[0].end].strip("*`"),
                bold=left in styles.bold,
                unread=markdown and bisect_right(sentences, left) not in checked,
                code=left in styles.code,
                fenced=left in styles.fenced,
            )


def _rank_innermost(mark: Mark) -> tuple[int, bool]:
    """Of two marks on the same words, a supported one must not hide the other."""
    return mark.end - mark.start, mark.node.status == "supported"


def _merge_windows(windows: list[Range]) -> list[Range]:
    merged: list[Range] = []
    for start, end in sorted(windows):
        if merged and start <= merged[-1][1] + 80:
            merged[-1] = merged[-1][0], max(merged[-1][1], end)
        else:
            merged.append((start, end))
    return merged
