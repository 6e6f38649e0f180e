"""What a credential looks like in a text, and what its field is called.

RE2 searches for all the rules at once, at the same speed on any text. Python's `re` then takes each hit apart, so
every `_Rule.pattern` keeps to the syntax that the two share.
"""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import re2

# In JSON text a line break is spelled with a letter, which must not hide the start of a word.
_START = r"(?:\b|\\[nrt]|_)"
_QUOTE = r"""\\*["']"""
_EQUALS = rf"(?:{_QUOTE})?[ \t]*(?::|=|=>|:=)[ \t]*"

_PASSWORD = r"(?:(?i:pass(?:word|wd|phrase)|(?:db|sql|smtp|mail|ftp|redis|admin|root|user|proxy)[_.-]?(?:pass|pwd)))"
_SECRET = (
    r"(?:(?i:(?:api|access|secret|private|signing|encryption|master|subscription)[_ -]?key(?:_base)?|"
    r"(?:access|auth|refresh|api|bearer|session|security|private|bot|hf|github|gitlab|npm|slack|vault)[_-]?token)|"
    rf"{_START}(?:id_token|idToken)|secret|SECRET|[a-z]Secret)"
)
# These also name things that are no secret, so only a random-looking value counts.
_MAYBE_SECRET = r"(?:(?:\b|\\[nrt])(?i:token)|TOKEN|_KEY|_PASS|_PWD|CREDENTIALS?|(?i:account_?key)|_auth(?:Token)?)"
_VARIABLE_NAME = r"(?:PASS(?:WORD|WD|PHRASE)|(?:DB|SQL|SMTP|REDIS|ADMIN)_(?:PASS|PWD)|SECRET(?:_KEY)?|API_?KEY)"
_FLAG = r"--(?:[a-z]+-)*(?:password|passphrase|pass|token|secret|api-?key)[ =]"

_KEY_CHAR = r"[\w.~+/=-]"
_BARE_CHAR = r"""[^\s"'`\\&,;<>(){}\[\]]"""
_BARE_FIRST = r"""[^\s"'`\\&,;<>(){}\[\]$%*=:]"""
_BARE_LAST = r"""[^\s"'`\\&,;<>(){}\[\].]"""
# Not before a bracket, which would make it a call or a subscript.
_BARE_END = r"""\.*(?:[\s"'`\\&,;<>)}\]]|$)"""
_WORD_END = r"""(?:[\s"'`\\&;]|$)"""
_MIXED = r"(?:[A-Za-z]\d|\d[A-Za-z])"


def _make_run_pattern(part: str, char: str, others: int) -> str:
    """A run of `char` that holds `part` and at least this many other characters. RE2 has no lookahead."""
    early = (f"{char}{{{before}}}{part}{char}{{{others - before},}}" for before in range(others))
    return f"(?:{'|'.join(early)}|{char}{{{others},}}{part}{char}*)"


_RANDOM = rf"(?:{_make_run_pattern(_MIXED, '[A-Za-z0-9]', 6)}|[A-Za-z0-9]{{24,}})"
_RANDOM_KEY = rf"{_KEY_CHAR}*{_RANDOM}(?:{_KEY_CHAR}*[\w=+/-])?"
_WITH_A_DIGIT = rf"{_BARE_CHAR}*[\d!@#^]{_BARE_CHAR}*"

# A quote that only JSON's own punctuation follows has closed a text such as "your password:", and opens no value.
# JSON inside JSON doubles its backslashes, so `depth` tells an escape from the closing quote.
_QUOTED = (
    r"""(?P<depth>\\*)(?P<mark>["'])(?![,}\]] ?(?:\\*["{}\[\],]|$))"""
    r"""(?P<secret>(?:(?P=depth)\\(?P=depth)["'\\]|(?!(?P=depth)(?P=mark)).){1,8192}+)(?P=depth)(?P=mark)"""
)
_OPENS = rf"""{_QUOTE}(?:[^\s"'\\{{<,}}\]$]|\\+[^\\"']|\$[^{{(A-Z]|[{{<,}}\]][^\s"'\\{{}}\[\],a-z_])"""

# What stands in for a secret in code, a schema, a template or a message.
_STAND_IN = re.compile(
    r"(?i:none|null|nil|true|false|undefined|str|string|text|password|secret|token|required|optional|yes|no|"
    r"option|argument|instead|prompt|switch|missing|invalid|expired|hidden|redacted|[x*.•]+|(?:sk-)?\.\.\.|"
    r"(?:your|my)[_ -][a-z_ -]+|0x[0-9a-f]{40}|"
    r"(?:enter|invalid|wrong|incorrect|confirm|the|your) [a-z ]*(?:password|key)\W*|"
    r"(?:password |api key |this field )?(?:is|must|can't|cannot|should) .*)|"
    r"\$\{.*|\$[A-Z_]+|\{\{.*|\{\w+\}|<[\w -]+>|%(?:s.*|\(\w+\)s|\w+%)|[A-Z_]*(?:KEY|TOKEN|SECRET|PASSWORD)"
)
# Without quotes these are a variable, a type, an amount or a path.
_CODE = re.compile(r"[a-z_]+(?:\.[A-Za-z_]\w*)+|[A-Z_]+|[$£€]?\d+\.\d+|\d{4}-\d\d-\d\d.*|[.~]?(?:/[a-z_.-]+)+")
# So are these, except in an environment variable or a flag.
_VARIABLE = re.compile(r"(?i:[a-z_]*(?:pass|pw|secret|token|key)[a-z_]*)|[a-z]+(?:_[a-z]+)+\d?")
_SHELL_NAME = re.compile(r"[A-Z_]+=|--.*")
_NAMES_NO_SECRET = re.compile(r"(?i)(?:public|idempotency|partition|primary|sort|cache|object|s3|page|next|host)_?$")


@dataclass(frozen=True)
class _Rule:
    """One shape of credential, as patterns for the secret and for the text before and after it."""

    before: str
    secret: str
    after: str = ""
    # Whether the value has no quotes, and so may be code.
    is_bare: bool = False
    # Python's pattern for what follows `before`, where `secret` only finds the start of it.
    exact: str | None = None

    @property
    def pattern(self) -> str:
        return f"{self.before}(?:{self.secret}){self.after}"

    @cached_property
    def parts(self) -> re.Pattern[str]:
        return re.compile(self.before + (self.exact or f"(?P<secret>{self.secret}){self.after}"), re.ASCII)


_KNOWN_KEYS = (
    r"g?sk[-_](?:[\w-]*[-_])?[A-Za-z0-9]{16}[\w-]*",
    r"sk-lf-[0-9a-f-]{36}",
    r"[sr]k_(?:live|test)_\w{10,}",
    r"(?:gh[posur]|github_pat)_\w{20,}",
    r"(?:npm|hf|r8|whsec|shpat|dop_v1|lsv2_[ps][tk])_[A-Za-z0-9]{30}\w*",
    r"(?:xai|pplx|tvly(?:-dev)?)-[A-Za-z0-9]{30,}",
    r"(?:glpat-|pypi-AgE|GOCSPX-|ya29\.|hvs\.)[\w-]{20,}",
    r"xox[a-z]-[\w-]{10,}",
    r"AIza[\w-]{35,}",
    r"SG\.[\w-]{22}\.[\w-]{20,}",
    r"A[KS]IA[0-9A-Z]{16}\b",
    r"eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*",
)
_NAME = f"(?:{_PASSWORD}|{_SECRET})"
_RULES = (
    _Rule(
        "",
        r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----",
        exact=r"(?P<secret>-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----"
        r"(?:[\w+/=\s:,.()]|-(?!----)|\\+[nr/])*+(?:-----END [A-Z ]+-----)?)",
    ),
    _Rule(_START, "|".join(_KNOWN_KEYS)),
    _Rule(r"(?i:bearer) +", _make_run_pattern(r"\d", _KEY_CHAR, 7)),
    _Rule(r"(?i:authorization\W{1,8}(?:basic|token|bearer)) +", _KEY_CHAR + "{4,}"),
    _Rule(rf"(?i:authorization){_EQUALS}(?:{_QUOTE})?", _RANDOM_KEY),
    _Rule(r"""://[^\s:/@"'\\]*:""", r"""[^\s/"'\\${<][^\s/"'\\]*""", r"@[\w\[]"),
    _Rule(r"[?&](?i:token|key|sig|[\w-]*signature)=", r"[\w.%~+/-]{12,}"),
    _Rule(r"hooks\.slack\.com/services/", r"T\w+/B\w+/\w+"),
    _Rule(_NAME + _EQUALS, _OPENS, exact=_QUOTED),
    _Rule(rf"{_NAME}{_QUOTE}, ?{_QUOTE}value{_EQUALS}", _OPENS, exact=_QUOTED),
    _Rule(_FLAG, _OPENS, exact=_QUOTED),
    _Rule(f"(?i:cookie){_EQUALS}", rf"{_QUOTE}[\w.-]+=", exact=_QUOTED),
    _Rule(r"(?i:cookie): ", r"""[\w.-]+=[^\s"'\\;]+(?:; ?[\w.-]+=[^\s"'\\;]*)*"""),
    _Rule(
        _PASSWORD,
        rf"{_QUOTE}: ?\d{{4,}}[,}}\s]",
        exact=rf"(?P<requote>{_QUOTE}): ?(?P<secret>\d+)",
    ),
    _Rule(f"{_NAME}>", r"""[^<>"\\]+""", r"<\\*/"),
    _Rule(
        rf"{_PASSWORD}(?:[ \t]*=[ \t]*|: +| is )",
        rf"(?:{_BARE_FIRST}{_BARE_CHAR}{{2,}})?[\d!@#^](?:{_BARE_CHAR}*{_BARE_LAST})?|{_BARE_FIRST}{_WITH_A_DIGIT}\w",
        _BARE_END,
        is_bare=True,
    ),
    # Letters alone are a variable's name before a comma or a bracket.
    _Rule(f"(?:{_PASSWORD}|; ?(?i:pwd))=", r"[A-Za-z0-9-]{4,}", _WORD_END, is_bare=True),
    _Rule(f"(?:{_VARIABLE_NAME}=|; ?(?i:pwd)=|{_FLAG})", rf"{_BARE_FIRST}{_BARE_CHAR}{{3,}}", _WORD_END, is_bare=True),
    _Rule(rf"(?:{_SECRET}|{_MAYBE_SECRET})(?:{_EQUALS}| is )(?:{_QUOTE})?", _RANDOM_KEY, r"(?:[^\w(\[]|$)", True),
    _Rule(rf"curl (?:[^\n\\]* |[^\n]{{0,2}})?(?:-u|--user) (?:{_QUOTE})?[\w.@-]+:", r"""[^\s"'\\$]+"""),
    _Rule(r"""(?:mysql(?:dump)? (?:[^\s"'\\]+ )*-p|sshpass -p ?)""", rf"{_BARE_FIRST}{_BARE_CHAR}{{3,}}"),
)
_MIN_BARE_CHARS = 4
# How far past the range that is searched a match may need to read.
REACH_CHARS = 2048

SECRET_NAME = re.compile(rf"(?:{_NAME}|(?i:authorization|cookie))$")


def find(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """The credentials whose match starts in this range. Each has the group `secret`."""
    position = start
    for at in find_starts(_compile_searcher(), text, start, end):
        if at >= position and (match := _match_credential(text, at)):
            position = match.end("secret")
            yield match


def may_contain(text: str) -> bool:
    return bool(_compile_tester()(text.encode("latin-1", "replace")))


def find_starts(searcher: Any, text: str, start: int, end: int) -> Iterator[int]:
    """Where an RE2 pattern's matches start. They may reach a little beyond the range."""
    offset = max(start - 1, 0)
    for hit in searcher.finditer(to_bytes(text[offset : end + REACH_CHARS]), start - offset):
        if (at := offset + hit.start()) >= end:
            return
        yield at


def to_bytes(text: str) -> bytes:
    """One byte for each character, so that positions carry over."""
    return text.encode("latin-1", "replace")


def compile_bytes(pattern: bytes) -> Any:
    return re2.compile(pattern, _make_options())


def _match_credential(text: str, at: int) -> re.Match[str] | None:
    if _NAMES_NO_SECRET.search(text, max(at - 12, 0), at) and text.startswith(("_KEY", "TOKEN"), at):
        return None
    for rule in _RULES:
        match = rule.parts.match(text, at)
        if match and not _STAND_IN.fullmatch(match["secret"]) and not (rule.is_bare and _is_code(match)):
            return match
    return None


def _is_code(match: re.Match[str]) -> bool:
    value = match["secret"]
    if len(value) < _MIN_BARE_CHARS or _CODE.fullmatch(value):
        return True
    return bool(_VARIABLE.fullmatch(value)) and not _SHELL_NAME.fullmatch(
        match.string, match.start(), match.start("secret")
    )


def _make_options() -> Any:
    options = re2.Options()
    options.encoding, options.never_capture, options.log_errors = re2.Options.Encoding.LATIN1, True, False
    # RE2 caches patterns by their options. A forked child needs its own, since it may inherit a held lock.
    options.max_mem = 2**24 + os.getpid()
    return options


@cache
def _compile_searcher() -> Any:
    return compile_bytes("|".join(rule.pattern for rule in _RULES).encode())


@cache
def _compile_tester() -> Callable[[bytes], object]:
    """A set of one pattern answers in half the time, since it does not say where."""
    patterns = re2.Set.SearchSet(_make_options())
    patterns.Add(_compile_searcher().pattern)
    patterns.Compile()
    return patterns.Match  # type: ignore[no-any-return]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_compile_searcher.cache_clear)
    os.register_at_fork(after_in_child=_compile_tester.cache_clear)
