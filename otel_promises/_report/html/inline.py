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


class InlineStyles:
    """The ranges of a text that are fenced, code or bold, and the ranges of their delimiters."""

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
        delimiters = [pair for start, end, size in wrapped for pair in ((start, start + size), (end - size, end))]
        self.delimiters = Ranges([*fences, *delimiters])


def strip_markdown(text: str) -> str:
    """Remove all bold and code delimiters, paired or not, since an excerpt may hold only one of a pair."""
    return text.replace("**", "").replace("`", "")
