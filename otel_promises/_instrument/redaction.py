"""Credentials replaced by a hash of themselves, so that equal values stay equal."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from otel_promises._instrument import credentials
from otel_promises._model.span import Attributes

KEY_VARIABLE = "OTEL_PROMISES_REDACTION_KEY"

_PLACEHOLDER = "[redacted:"
_ONLY_A_PLACEHOLDER = re.compile(r"(?:\w+ +)?\[redacted:\w{8}\]")
_MIN_REMEMBERED_CHARS = 8
_MAX_REMEMBERED = 64
_MAX_DEPTH = 32
_MAX_KNOWN_NAMES = 4096
_FLAT = {str, int, float, bool}


class Redactor:
    def __init__(self, patterns: Iterable[str | re.Pattern[str]] = (), remembers: int = _MAX_REMEMBERED) -> None:
        self._remembers = remembers
        self._own = [re.compile(pattern) for pattern in patterns]
        self._key = hashlib.blake2b(os.environ.get(KEY_VARIABLE, "").encode()).digest()
        # Only its field's name marks a password. Remembering it catches the model that repeats it in a sentence.
        self._remembered: tuple[str, ...] = ()
        self._plain_names: set[str] = set()

    def text(self, text: str) -> str:
        """The same object when there is nothing to hide."""
        scrubbed = text
        for pattern in credentials.patterns_for(text):
            scrubbed = pattern.sub(self._replace, scrubbed)
        for secret in self._remembered:
            if secret in scrubbed:
                scrubbed = scrubbed.replace(secret, self._placeholder(secret))
        for pattern in self._own:
            # What is already a placeholder must not be hashed again, or two hops would disagree.
            parts = re.split(r"(\[redacted:\w{8}\])", scrubbed)
            parts[::2] = [pattern.sub(self._replace, part) for part in parts[::2]]
            scrubbed = "".join(parts)
        return text if scrubbed == text else scrubbed

    def value(self, value: Any, name: str = "", depth: int = 0) -> Any:
        """An attribute's value or a log record's body. The same object when there is nothing to hide."""
        if isinstance(value, str | bytes | int) and not isinstance(value, bool) and value and _is_secret(name):
            secret = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
            # "Bearer KEY" keeps its scheme, so that the key has the same placeholder as everywhere else.
            if _ONLY_A_PLACEHOLDER.fullmatch(scrubbed := self.text(secret)):
                return value if scrubbed == value else scrubbed
            return self._hide(secret)
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, Mapping | list | tuple) and depth > _MAX_DEPTH:
            return self.text(repr(value))
        if isinstance(value, Mapping):
            fields = {key: self.value(item, str(key), depth + 1) for key, item in value.items()}
            return value if all(fields[key] is item for key, item in value.items()) else fields
        if isinstance(value, list | tuple):
            items = tuple(self.value(item, name, depth + 1) for item in value)
            return value if all(new is old for new, old in zip(items, value, strict=True)) else items
        return value

    def finds_nothing_in(self, name: str, attributes: Attributes) -> bool:
        """One look at a whole span, which is enough for most. False only means that a closer one is needed."""
        if self._own or not (attributes.keys() <= self._plain_names or self._are_plain(attributes)):
            return False
        texts = [name]
        for value in attributes.values():
            if (kind := type(value)) is str:
                texts.append(value)
            elif kind is tuple and _FLAT.issuperset(map(type, value)):
                texts += [item for item in value if type(item) is str]
            elif kind not in _FLAT:
                return False
        whole = "\n".join(texts)
        return not (credentials.patterns_for(whole) or any(map(whole.__contains__, self._remembered)))

    def _are_plain(self, names: Iterable[str]) -> bool:
        if any(map(_is_secret, names)):
            return False
        if len(self._plain_names) < _MAX_KNOWN_NAMES:
            self._plain_names.update(names)
        return True

    def _replace(self, match: re.Match[str]) -> str:
        group = "secret" if match.groupdict().get("secret") else 0
        if not match[group] or _PLACEHOLDER in match[group]:
            return match[0]
        start, end = match.span(group)
        quote = match.groupdict().get("requote") or ""  # a number in JSON becomes a string
        hidden = quote + self._hide(match[group]) + quote
        return match.string[match.start() : start] + hidden + match.string[end : match.end()]

    def _hide(self, secret: str) -> str:
        # A plain word, such as "password" or "required", would be struck from every later sentence.
        is_distinct = len(secret) >= _MIN_REMEMBERED_CHARS and re.search(r"\d", secret) and not secret.isdigit()
        if is_distinct and len(secret) <= 512 and secret not in self._remembered:
            self._remembered = (*self._remembered[1 - self._remembers :], secret)
        return self._placeholder(secret)

    def _placeholder(self, secret: str) -> str:
        digest = hashlib.blake2b(secret.encode(errors="replace"), key=self._key, digest_size=4)
        return f"{_PLACEHOLDER}{digest.hexdigest()}]"


@lru_cache(maxsize=_MAX_KNOWN_NAMES)
def _is_secret(name: str) -> bool:
    return credentials.SECRET_NAME.search(name) is not None
