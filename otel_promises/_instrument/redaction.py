"""Credentials replaced by a hash of themselves, so that equal values stay equal."""

import hashlib
import os
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import accumulate, groupby
from typing import Any

import re2

from otel_promises._instrument import credentials
from otel_promises._model.span import NUMBER_MARK, PLACEHOLDER, POINT_MARK, Attributes
from otel_promises._text import chunks

KEY_VARIABLE = "OTEL_PROMISES_REDACTION_KEY"

# Where a match starts, the start and end of the secret in it, and what takes the secret's place.
Edit = tuple[int, int, int, str]

_ONLY_A_PLACEHOLDER = re.compile(rf"(?:\w+ +)?{PLACEHOLDER.pattern}")
# A plain word, such as "postgres", would be struck from every later sentence.
_DISTINCTIVE = re.compile(r"(?=.*[\d!@#$%^&*+=]).{6,512}|\S{16,512}")
_WHOLE_WORD_START = re.compile(r"(?<![A-Za-z0-9\\])|(?<=\\[nrt])")
_NUMBER = re.compile(r"[\d.eE+-]+")
# Elsewhere a number may be a value of JSON, which the placeholder would break.
_NUMBER_IN_WORDS = re.compile(r"""(?<=[A-Za-z] )|(?<=["'`*])""")
_NUMBER_IN_A_SECRET = re.compile(r"(?:(?<![A-Za-z0-9])\d[\d.,]+\d|(?<![^\s=])[$£€]?\d+)(?![A-Za-z0-9])")
_MAX_REMEMBERED = 64
_MAX_DEPTH = 32
_MAX_KNOWN_NAMES = 4096
_MAX_SEARCHED = 8192
# Shorter text is searched sooner than it is looked up.
_MIN_CACHED_CHARS = 256
_SCALARS = frozenset((int, float, bool))
_FLAT = _SCALARS | {str}

_plain_names: set[str] = set()


class Redactor:
    """Replaces credentials, and later repeats of one that it has found. Use one for each run."""

    def __init__(self, patterns: Iterable[str | re.Pattern[str]] = (), remembers: int = _MAX_REMEMBERED) -> None:
        self._remembers = remembers
        self._own = [re.compile(pattern) for pattern in patterns]
        self._key = hashlib.blake2b(os.environ.get(KEY_VARIABLE, "").encode()).digest()
        # Only its field's name marks a password. Remembering it catches the model that repeats it in a sentence.
        self._remembered: dict[str, None] = {}
        self._repeat_searcher: Any = None
        self.forget_searches()

    @property
    def remembers_secrets(self) -> bool:
        return bool(self._remembered)

    def forget_searches(self) -> None:
        self._found, self._repeated = _SearchCache(), _SearchCache()

    def scrub_text(self, text: str) -> str:
        """Return the text without credentials; the same object if it has none."""
        pieces = chunks.split(text)
        edits = self._found.find_edits(text, pieces, self._find)
        if self._remembered:
            edits += self._repeated.find_edits(text, pieces, self._find_repeats)
        parts: list[str] = []
        position = 0
        for _, start, end, replacement in sorted(edits, key=lambda edit: (edit[1], edit[0], -edit[2])):
            if start >= position:
                parts += text[position:start], replacement
            position = max(position, end)
        return "".join((*parts, text[position:])) if parts else text

    def scrub_value(self, value: Any, name: str = "", depth: int = 0) -> Any:
        """Scrub an attribute's value or a log record's body. Return the same object if it has no credentials."""
        if isinstance(value, str | bytes | int) and not isinstance(value, bool) and value and _is_secret(name):
            secret = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
            # "Bearer KEY" keeps its scheme, so that the key has the same placeholder as everywhere else.
            if _ONLY_A_PLACEHOLDER.fullmatch(scrubbed := self.scrub_text(secret)):
                return value if scrubbed == value else scrubbed
            return self._hide(secret)
        if isinstance(value, str):
            return self.scrub_text(value)
        if isinstance(value, Mapping | list | tuple) and depth > _MAX_DEPTH:
            return self.scrub_text(repr(value))
        if isinstance(value, Mapping):
            fields = {key: self.scrub_value(item, str(key), depth + 1) for key, item in value.items()}
            return value if all(fields[key] is item for key, item in value.items()) else fields
        if isinstance(value, list | tuple):
            items = tuple(self.scrub_value(item, name, depth + 1) for item in value)
            return value if all(new is old for new, old in zip(items, value, strict=True)) else items
        return value

    def _find(self, text: str, start: int, end: int) -> Iterator[Edit]:
        matches = list(credentials.find(text, start, end))
        for pattern in self._own:
            matches += _find_matches(pattern, text, start, end)
        return filter(None, map(self._make_edit, matches))

    def _make_edit(self, match: re.Match[str]) -> Edit | None:
        groups = match.groupdict()
        start, end = match.span("secret" if groups.get("secret") else 0)
        # What is already a placeholder must not be hashed again, or two hops would disagree.
        nearby = PLACEHOLDER.finditer(match.string, max(start - 19, 0), end + 19)
        if start == end or any(other.start() < end and start < other.end() for other in nearby):
            return None
        quote = groups.get("requote") or ""  # a number in JSON becomes a string
        return match.start(), start, end, quote + self._hide(match.string[start:end]) + quote

    def _find_repeats(self, text: str, start: int, end: int) -> Iterator[Edit]:
        secrets = sorted(self._remembered, key=len, reverse=True)
        searcher = self._repeat_searcher = self._repeat_searcher or credentials.compile_bytes(
            b"|".join(re2.escape(credentials.to_bytes(secret)) for secret in secrets)
        )
        for at in credentials.find_starts(searcher, text, start, end):
            if secret := next((secret for secret in secrets if text.startswith(secret, at)), None):
                place = _NUMBER_IN_WORDS if _NUMBER.fullmatch(secret) else _WHOLE_WORD_START
                if place.match(text, at) and not text[at + len(secret) : at + len(secret) + 1].isalnum():
                    yield at, at, at + len(secret), self._make_placeholder(secret)

    def _hide(self, secret: str) -> str:
        if secret not in self._remembered and _DISTINCTIVE.fullmatch(secret):
            self._remembered = dict.fromkeys((*list(self._remembered)[1 - self._remembers :], secret))
            self._repeat_searcher, self._repeated = None, _SearchCache()
        return self._make_placeholder(secret)

    def _make_placeholder(self, secret: str) -> str:
        digest = hashlib.blake2b(secret.encode(errors="replace"), key=self._key, digest_size=4)
        # So that the analyzer knows whether an amount with no source may have come from here.
        numbers = "".join(_NUMBER_IN_A_SECRET.findall(secret))
        mark = POINT_MARK if "." in numbers or "," in numbers else NUMBER_MARK if numbers else ""
        return f"[redacted:{mark}{digest.hexdigest()[len(mark) :]}]"


class _SearchCache:
    """What a search found in each chunk of text, so that repeated history is not searched again."""

    def __init__(self) -> None:
        # By the hash of a chunk and its neighbours, the edits whose match starts in it.
        self._edits: dict[int, tuple[Edit, ...]] = {}

    def find_edits(
        self, text: str, pieces: tuple[str, ...], search: Callable[[str, int, int], Iterable[Edit]]
    ) -> list[Edit]:
        if len(text) < _MIN_CACHED_CHARS:
            return list(search(text, 0, len(text)))
        if len(self._edits) > _MAX_SEARCHED:
            self._edits = {}
        hashes = [0, *map(hash, pieces), 0]
        keys = list(map(hash, zip(hashes, hashes[1:], hashes[2:], strict=False)))
        starts, known = [0, *accumulate(map(len, pieces)), len(text)], list(map(self._edits.get, keys))
        edits = [_shift(edit, starts[n]) for n, cached in enumerate(known) if cached for edit in cached]
        for is_new, group in groupby(range(len(pieces)), lambda n: known[n] is None):
            if not is_new:
                continue
            numbers = list(group)
            found = sorted(search(text, starts[numbers[0]], starts[numbers[-1] + 1]))
            edits += found
            for n in numbers:
                own = found and found[bisect_left(found, (starts[n],)) : bisect_left(found, (starts[n + 1],))]
                if not own:
                    self._edits[keys[n]] = ()
                elif all(edit[2] <= starts[n + 2] for edit in own):  # the key covers no more text than that
                    self._edits[keys[n]] = tuple(_shift(edit, -starts[n]) for edit in own)
        return edits


def _shift(edit: Edit, by: int) -> Edit:
    return edit[0] + by, edit[1] + by, edit[2] + by, edit[3]


def is_plainly_clean(name: str, attributes: Attributes) -> bool:
    """One search of a whole short span by the built-in rules. False only means that a closer look is needed."""
    if not (_plain_names.issuperset(attributes) or _are_plain(attributes)):
        return False
    texts = [name]
    for value in attributes.values():
        if type(value) is str:
            texts.append(value)
        elif type(value) in _SCALARS:
            continue
        elif type(value) is tuple and _FLAT.issuperset(map(type, value)):
            texts += map(str, value)
        else:
            return False
    return len(whole := "\n".join(texts)) < chunks.LONG_CHARS and not credentials.may_contain(whole)


def _find_matches(pattern: re.Pattern[str], text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    for match in pattern.finditer(text, start):
        if match.start() >= end:
            return
        yield match


def _are_plain(names: Iterable[str]) -> bool:
    if any(map(_is_secret, names)):
        return False
    if len(_plain_names) < _MAX_KNOWN_NAMES:
        _plain_names.update(names)
    return True


@lru_cache(maxsize=_MAX_KNOWN_NAMES)
def _is_secret(name: str) -> bool:
    return credentials.SECRET_NAME.search(name) is not None
