"""Finds the words of a claim or a source in a step's displayed text."""

import re
from itertools import islice, pairwise

import orjson

from otel_promises._model.diagnosis import Anchor
from otel_promises._report.html import readable

Range = tuple[int, int]

_MAX_CANDIDATES = 300
# A record's name may come after the field that we are looking for.
_OWNER_REACH = 400
_INDEX = re.compile(r"\[(\d+)\]")
_FIELD_EXCERPT = re.compile(r"(?:(?P<owner>.{1,80}): )?(?P<field>[^\s=]{1,80}) = (?P<words>.+)")


class ShownText:
    """A step's text as displayed. With `indent`, JSON is laid out, so offsets differ from the stored text's."""

    def __init__(self, text: str, *, indent: bool = False) -> None:
        indented = readable.indent_json(text) if indent else None
        self.text = indented or (readable.unescape_strings(text) if indent else text)
        self.is_json = indented is not None
        self._members: dict[int, list[Range]] = {}

    def find(self, anchor: Anchor, path: str | None = None, excerpt: str = "") -> Range | None:
        if anchor.start is not None and anchor.words and self.text.startswith(anchor.words, anchor.start):
            return anchor.start, anchor.start + len(anchor.words)
        whole = 0, len(self.text)
        within, is_exact = self._follow_path(path) if self.is_json and path else (whole, False)
        if not anchor.words and (parts := _FIELD_EXCERPT.fullmatch(excerpt)):
            anchor = Anchor(parts["words"].rstrip("…"), parts["field"].rpartition(".")[2], parts["owner"] or "")
        if anchor.words and (found := self._find_best(anchor, within)):
            return found
        if is_exact:  # a list that was counted, or a value that is spelled in another way
            if (end := self.text.find("\n", *within)) < 0:
                return within
            line = self.text[self.text.rfind("\n", 0, within[0]) + 1 : end]
            return end - len(line.lstrip()), end
        found = self._find_best(anchor, whole) if anchor.words else None
        # A source that is the whole document, such as a list that was counted, gets its opening bracket.
        bracket = (0, 1) if self.is_json and path == "$" else None
        return found or self._find_loosely(excerpt or anchor.words) or bracket

    def _find_best(self, anchor: Anchor, within: Range) -> Range | None:
        start, end = within
        pattern = _compile_pattern(anchor.words)
        owner_at = self.text.find(anchor.owner, start, end) if anchor.owner else -1
        lead = _keep_letters(anchor.before)

        def score(found: re.Match[str]) -> tuple[bool, int]:
            ahead = self.text[max(found.start() - 3 * len(anchor.before) - 16, 0) : found.start()]
            distance = found.start() - owner_at if owner_at >= 0 else found.start()
            return _keep_letters(ahead).endswith(lead), -distance if distance >= 0 else 4 * distance

        for begin in dict.fromkeys((max(owner_at - _OWNER_REACH, start), start)):
            alone = (found for found in pattern.finditer(self.text, begin, end) if self._is_whole_token(found))
            if best := max(islice(alone, _MAX_CANDIDATES), key=score, default=None):
                return best.span()
        return None

    def _is_whole_token(self, found: re.Match[str]) -> bool:
        """Reject a match inside a longer token, like 20 in 120 or 3.20. An escaped line break is a boundary."""
        ahead = self.text[max(found.start() - 2, 0) : found.start()]
        if not found[0][0].isalnum() or ahead in ("\\n", "\\t"):
            return True
        if re.fullmatch(r"\d,", ahead):  # a group of thousands, or the next cell of a row
            return not re.match(r"\d{3}(?!\d)", found[0])
        return not re.search(r"\d\.?\Z" if found[0][0].isdigit() else r"[A-Za-z0-9]\Z", ahead)

    def _find_loosely(self, excerpt: str) -> Range | None:
        """Find the excerpt, ignoring case and the spacing, punctuation and escapes between its words."""
        if not (wanted := excerpt.strip("…")):
            return None
        if (start := self.text.find(wanted)) >= 0 and not wanted[-1].isdigit():
            return start, start + len(wanted)
        if self.is_json:  # indenting decoded these escapes
            wanted = re.sub(r"\\u([0-9a-fA-F]{4})", lambda escape: chr(int(escape[1], 16)), wanted)
        parts = re.findall(r"[^\W_]+", re.sub(r"\\[nrt]", " ", wanted))
        pattern = r"(?:(?<![^\W_])|(?<=\\n))" + r"(?:\\[nrt]|[\W_]){1,80}+".join(map(re.escape, parts))
        found = re.search(pattern + r"(?!\d)" * (excerpt[-1] != "…"), self.text, re.IGNORECASE) if parts else None
        return found.span() if found else None

    def _follow_path(self, path: str) -> tuple[Range, bool]:
        """Return the range of the deepest value found along the JSON path, and whether the whole path matched."""
        (start, end), rest, depth = (0, len(self.text)), path.removeprefix("$"), 0
        while rest and self.text[start] in "{[":
            depth += 1
            members = self._list_members(start, end, depth)
            if self.text[start] == "{":
                field = self._find_field(members, rest)
                if field is None:
                    break
                (start, end), rest = field
            elif (index := _INDEX.match(rest)) and int(index[1]) < len(members):
                (start, end), rest = members[int(index[1])], rest[index.end() :]
            elif depth == len(members) == 1:  # analysis reads a table of one row as that row
                start, end = members[0]
            else:
                break
        return (start, end), not rest and depth > 0

    def _find_field(self, members: list[Range], rest: str) -> tuple[Range, str] | None:
        if not members:
            return None
        # A key may itself hold a dot, so each way to cut the path is tried.
        for cut in re.finditer(r"(?=[.\[])|$", rest[1:]):
            key = orjson.dumps(rest[1 : cut.start() + 1]).decode() + ": "
            if member := next((m for m in members if self.text.startswith(key, m[0])), None):
                return (member[0] + len(key), member[1]), rest[cut.start() + 1 :]
        return None

    def _list_members(self, start: int, end: int, depth: int) -> list[Range]:
        if start not in self._members:
            openings = re.compile(rf"\n {{{depth * readable.INDENT}}}(?![ \]}}])").finditer(self.text, start, end)
            edges = [*((found.start(), found.end()) for found in openings), (self.text.rfind("\n", start, end), 0)]
            self._members[start] = [
                (begin, stop - (self.text[stop - 1] == ",")) for (_, begin), (stop, _) in pairwise(edges)
            ]
        return self._members[start]


def _compile_pattern(words: str) -> re.Pattern[str]:
    # A number from JSON has lost its trailing zeros, or gained one.
    if number := re.fullmatch(r"(-?\d+)\.(\d*)", words):
        decimals = number[2].rstrip("0")
        spelled = rf"{number[1]}\.{decimals}0*" if decimals else rf"{number[1]}(?:\.0+)?"
        return re.compile(spelled + r"(?!\.?\d)")
    return re.compile(re.escape(words) + (r"(?!\.?\d)" if words[-1].isdigit() else ""))


def _keep_letters(text: str) -> str:
    return re.sub(r"\\[nt]|[\W_]", "", text).lower()
