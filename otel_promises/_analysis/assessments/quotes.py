"""Finding quoted words in a step.

Case, spacing, quotation marks, emphasis and JSON escapes may differ. An ellipsis stands for skipped text, and a
redaction tag for the credential that it replaced.
"""

import re
from typing import NamedTuple

from otel_promises._model.assessment import Quote
from otel_promises._model.run import Run, Step
from otel_promises._text.quoting import find_quoted_steps, write_quotable_text

_FILLER = r"""(?:\\+[nrt]|[\s"'‘’“”*`\\])"""
_GAP = re.compile(r"\[redacted:\w{8}\]|⟦[^⟧]*⟧|\[?(?:\.\.\.|…)\]?")
_TOKEN = re.compile(rf"{_FILLER}+|(\w+|.)", re.DOTALL)
_DASHES = "-‐‑–—−"
_MAX_GAP_CHARS = 4000
_MAX_STARTS = 50


class Located(NamedTuple):
    """A quotation, with the step and the offsets at which it stands."""

    step: Step
    # Offsets in `write_quotable_text(step)`, and the text between them.
    start: int
    end: int
    words: str


def find_step(run: Run, quote: Quote) -> Step | None:
    steps = find_quoted_steps(run.steps, quote)
    return steps[quote.position] if 0 <= quote.position < len(steps) else next(iter(steps), None)


def locate(run: Run, quote: Quote) -> Located | None:
    """Where the words stand. An empty quotation stands only in a step that has no text."""
    if (step := find_step(run, quote)) is None:
        return None
    text = write_quotable_text(step)
    if not text.strip():
        return None if _GAP.sub("", quote.words).strip(" \"'") else Located(step, 0, 0, "")
    found = find_words(quote.words, text)
    return Located(step, *found, text[found[0] : found[1]]) if found else None


def find_words(words: str, text: str, *, whole_words: bool = False) -> tuple[int, int] | None:
    """The start and end of the first place where the words stand, and not as part of a longer figure."""
    pieces = [pattern for piece in _GAP.split(words) if (pattern := _compile(piece, whole_words=whole_words))]
    if not pieces:
        start = text.find(words) if words.strip() else -1
        return (start, start + len(words)) if start >= 0 else None
    for _, first in zip(range(_MAX_STARTS), pieces[0].finditer(text), strict=False):
        last: re.Match[str] | None = first
        for piece in pieces[1:]:
            last = piece.search(text, last.end(), last.end() + _MAX_GAP_CHARS) if last else None
        if last:
            return first.start(), last.end()
    return None


def _compile(piece: str, *, whole_words: bool) -> re.Pattern[str] | None:
    tokens = [token for token in _TOKEN.findall(piece) if token]
    if not tokens:
        return None
    body = f"{_FILLER}*+".join(f"[{_DASHES}]" if token in _DASHES else re.escape(token) for token in tokens)
    before = r"(?<!\d)(?<!\d\.)" if tokens[0][0].isdigit() else ""
    after = r"(?!\d|\.0*[1-9])" if tokens[-1][-1].isdigit() else ""
    if whole_words:
        before, after = before + r"(?<![A-Za-z0-9_])", after + r"(?![A-Za-z0-9_])"
    return re.compile(before + body + after, re.IGNORECASE)
