"""The bold words and the code in a model's Markdown."""

import re
from bisect import bisect_right

from otel_promises._report.html.locating import Range

_FENCE = re.compile(r"^[ \t]*+```++[^`\n]{0,40}(?:\n|$)", re.MULTILINE)
_CODE = re.compile(r"(?<!`)(`{1,3})(?!`)[^\n]{1,300}?(?<!`)\1(?!`)")
_BOLD = re.compile(r"\*\*(?=[^\s*])[^*\n]{1,300}(?<=\S)\*\*")


class Ranges:
    """Ranges of a text that do not overlap."""

    def __init__(self, ranges: list[Range]) -> None:
        self.edges = sorted(edge for pair in ranges for edge in pair)

    def __contains__(self, offset: int) -> bool:
        return bisect_right(self.edges, offset) % 2 == 1


class Styles:
    """Where a text is fenced, code or bold, and where the signs that say so stand."""

    def __init__(self, text: str) -> None:
        fences = [found.span() for found in _FENCE.finditer(text)]
        closings = [*(end for _, end in fences[1::2]), len(text)]
        self.fenced = Ranges([(start, end) for (start, _), end in zip(fences[::2], closings, strict=False)])
        code = [found for found in _CODE.finditer(text) if found.start() not in self.fenced]
        self.code = Ranges([found.span() for found in code])
        bold = [
            found.span()
            for found in _BOLD.finditer(text)
            if not any(at in self.fenced or at in self.code for at in (found.start(), found.end() - 1))
        ]
        self.bold = Ranges(bold)
        wrapped = [*((*found.span(), len(found[1])) for found in code), *((*span, 2) for span in bold)]
        signs = [pair for start, end, size in wrapped for pair in ((start, start + size), (end - size, end))]
        self.signs = Ranges([*fences, *signs])


def strip_signs(text: str) -> str:
    """For a line of plain text, which may be cut from anywhere."""
    return text.replace("**", "").replace("`", "")
