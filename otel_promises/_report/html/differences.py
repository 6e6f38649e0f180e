"""Two texts with the words that differ marked."""

import difflib
import re
from os.path import commonprefix

from otel_promises._report.text import fit_line

# Each stretch of text, and whether it differs.
Marked = list[tuple[str, bool]]

_SAME_CHARS, _DIFFERING_CHARS, _LEAD_CHARS = 120, 400, 80


def mark_differences(one: str, other: str, *, are_same: bool) -> tuple[Marked, Marked]:
    if are_same or not (one and other):
        width = _SAME_CHARS if are_same else _DIFFERING_CHARS
        return [(fit_line(one, width), False)], [(fit_line(other, width), False)]
    shared = len(commonprefix([one, other]))  # noqa: RUF071 - these are no paths
    start = shared - _LEAD_CHARS if shared > 2 * _LEAD_CHARS else 0
    a, b = (
        re.findall(r"\w+(?:[.,]\d+)*|\W", ("…" if start else "") + fit_line(text[start:], _DIFFERING_CHARS))
        for text in (one, other)
    )
    # Spaces count as junk, or unrelated sentences would match on them.
    changes = difflib.SequenceMatcher(str.isspace, a, b, autojunk=False).get_opcodes()
    return (
        [("".join(a[begin:end]), kind != "equal") for kind, begin, end, _, _ in changes if begin < end],
        [("".join(b[begin:end]), kind != "equal") for kind, _, _, begin, end in changes if begin < end],
    )
