"""Credentials replaced by a hash of themselves, so that equal values stay equal."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

KEY_VARIABLE = "OTEL_PROMISES_REDACTION_KEY"

_PLACEHOLDER = "[redacted:"
# In JSON text a line break is spelled with a letter, which must not hide the start of a key.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_FIELD = (
    r"(?:pass(?:word|wd|phrase)|secret|(?:api|access|secret|private|account)[_ -]?key|"
    r"(?:access|auth|refresh|api|bearer|session|security|bot|hf|github)[_-]?token)"
)
# A quote that only JSON's own punctuation follows has closed a text such as "your password:", and opens no value.
_OPENING = r"""\\*["']?[ \t]{0,16}[:=][ \t]{0,16}(?P<depth>\\*)(?P<mark>["'])(?![,}\]] ?(?:\\*["{}\[\],]|$))"""
# JSON inside JSON doubles its backslashes, so `depth` tells an escape from the closing quote.
_QUOTED = r"""(?P<secret>(?:(?P=depth)\\(?P=depth)["'\\]|(?!(?P=depth)(?P=mark)).)++)(?P=depth)(?P=mark)"""
# Each pattern runs only where one of its words is in the text, since looking for a word costs far less.
_BUILT_IN: tuple[tuple[tuple[str, ...], str], ...] = (
    (
        ("private key-", "private key block-"),
        r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:[\w+/=\s:,.()]|-(?!----)|\\+[nr/])*+"
        r"(?:-----END [A-Z ]+-----)?",
    ),
    (("sk-", "k_live_", "k_test_", "gsk_"), _START + r"(?:g?sk[-_]|[sr]k_(?:live|test)_)(?=[\w-]{0,60}\d)[\w-]{20,}"),
    (("ghp_", "gho_", "ghs_", "ghu_", "github_pat_"), _START + r"(?:gh[posu]|github_pat)_\w{20,}"),
    (
        ("glpat-", "xox", "hf_", "aiza"),
        _START + r"(?:glpat-[\w-]{20,}|xox[a-z]-[\w-]{10,}|hf_[^\W_]{30,}|AIza[\w-]{35})",
    ),
    (("akia", "asia"), _START + r"A[KS]IA[0-9A-Z]{16}\b"),
    (("eyj",), _START + r"(?<!-)(?<!_)eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*"),
    (("bearer ",), r"(?i)bearer +(?P<secret>(?=[\w.~+/-]{0,60}\d)[\w.~+/-]{8,}=*)"),
    (("authorization",), r"(?i)authorization\W{1,8}(?:basic|token|bearer) +(?P<secret>[\w.~+/-]{4,}=*)"),
    (("://",), r"://[^\s:/@\"'\\]{0,128}:(?P<secret>[^\s/\"'\\]{1,256})@(?=[\w\[])"),
    (
        ("token=", "key=", "sig=", "signature="),
        r"(?i)[?&](?:token|key|sig|[\w-]{0,9}signature)=(?P<secret>[\w.%~+/-]{12,})",
    ),
    (("pass", "secret", "key", "token"), f"(?i){_FIELD}{_OPENING}{_QUOTED}"),
    (("cookie",), rf"(?i)cookie{_OPENING}(?=[\w.-]{{1,64}}=){_QUOTED}"),
    (("authorization",), rf"(?i)authorization{_OPENING}(?=[\w.~+/=-]{{16}})(?=[^\s\"']{{0,60}}\d){_QUOTED}"),
    (("pass", "secret", "key", "token"), rf"""(?i){_FIELD}(?P<requote>\\*["']): ?(?P<secret>\d{{4,}})(?=[,}}\s])"""),
    (
        ("pass", "secret", "key", "token"),
        rf"""(?i){_FIELD}(?:=|(?:: | is | = )(?=[^\s"'\\]{{0,60}}\d))"""
        rf"""(?P<secret>[^\s"'\\&,;<>(){{}}\[\]]{{4,}}(?<!\.))""",
    ),
    (
        ('token"', "token'", "token\\"),
        r"""(?i)["']token\\*["']: ?\\*["'](?P<secret>(?=[\w.-]{0,60}\d)[\w.~+/=-]{16,})""",
    ),
)
_RULES = tuple((words, re.compile(pattern)) for words, pattern in _BUILT_IN)
_SECRET_NAME = re.compile(rf"(?i)(?:{_FIELD}|authorization|cookie)$")
_ONLY_A_PLACEHOLDER = re.compile(r"(?:\w+ +)?\[redacted:\w{8}\]")
_MIN_REMEMBERED_CHARS = 8
_MAX_REMEMBERED = 64
_MAX_DEPTH = 32


class Redactor:
    def __init__(self, patterns: Iterable[str | re.Pattern[str]] = (), remembers: int = _MAX_REMEMBERED) -> None:
        self._remembers = remembers
        self._own = [re.compile(pattern) for pattern in patterns]
        self._key = hashlib.blake2b(os.environ.get(KEY_VARIABLE, "").encode()).digest()
        # Only its field's name marks a password. Remembering it catches the model that repeats it in a sentence.
        self._remembered: tuple[str, ...] = ()

    def text(self, text: str) -> str:
        """The same object when there is nothing to hide."""
        lowered, scrubbed = text.lower(), text
        for words, pattern in _RULES:
            for word in words:
                if word in lowered:
                    scrubbed = pattern.sub(self._replace, scrubbed)
                    break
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
        if isinstance(value, str | bytes | int) and not isinstance(value, bool) and value and _SECRET_NAME.search(name):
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
