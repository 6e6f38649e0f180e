"""What a credential looks like in a text, and what its field is called."""

import re

# In JSON text a line break is spelled with a letter, which must not hide the start of a key.
_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))"
_FIELD = (
    r"(?:pass(?:word|wd|phrase)|secret|(?:api|access|secret|private|account)[_ -]?key|"
    r"(?:access|auth|refresh|api|bearer|session|security|bot|hf|github)[_-]?token)"
)
_FIELD_WORDS = ("pass", "secret", "key", "token")
# A quote that only JSON's own punctuation follows has closed a text such as "your password:", and opens no value.
_OPENING = r"""\\*["']?[ \t]{0,16}[:=][ \t]{0,16}(?P<depth>\\*)(?P<mark>["'])(?![,}\]] ?(?:\\*["{}\[\],]|$))"""
# JSON inside JSON doubles its backslashes, so `depth` tells an escape from the closing quote.
_QUOTED = r"""(?P<secret>(?:(?P=depth)\\(?P=depth)["'\\]|(?!(?P=depth)(?P=mark)).)++)(?P=depth)(?P=mark)"""
# Each pattern runs only where one of its words or signs is in the text, since looking for one costs far less.
_BUILT_IN: tuple[tuple[tuple[str, ...], str], ...] = (
    (
        ("-",),
        r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:[\w+/=\s:,.()]|-(?!----)|\\+[nr/])*+"
        r"(?:-----END [A-Z ]+-----)?",
    ),
    (("-", "_"), _START + r"(?:g?sk[-_]|[sr]k_(?:live|test)_)(?=[\w-]{0,60}\d)[\w-]{20,}"),
    (("_",), _START + r"(?:gh[posu]|github_pat)_\w{20,}"),
    (
        ("-", "_", "aiza"),
        _START + r"(?:glpat-[\w-]{20,}|xox[a-z]-[\w-]{10,}|hf_[^\W_]{30,}|AIza[\w-]{35})",
    ),
    (("akia", "asia"), _START + r"A[KS]IA[0-9A-Z]{16}\b"),
    (("eyj",), _START + r"(?<!-)(?<!_)eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]*"),
    (("bearer ",), r"(?i)bearer +(?P<secret>(?=[\w.~+/-]{0,60}\d)[\w.~+/-]{8,}=*)"),
    (("authorization",), r"(?i)authorization\W{1,8}(?:basic|token|bearer) +(?P<secret>[\w.~+/-]{4,}=*)"),
    (("@",), r"://[^\s:/@\"'\\]{0,128}:(?P<secret>[^\s/\"'\\]{1,256})@(?=[\w\[])"),
    (
        ("token", "key", "="),
        r"(?i)[?&](?:token|key|sig|[\w-]{0,9}signature)=(?P<secret>[\w.%~+/-]{12,})",
    ),
    (_FIELD_WORDS, f"(?i){_FIELD}{_OPENING}{_QUOTED}"),
    (("cookie",), rf"(?i)cookie{_OPENING}(?=[\w.-]{{1,64}}=){_QUOTED}"),
    (("authorization",), rf"(?i)authorization{_OPENING}(?=[\w.~+/=-]{{16}})(?=[^\s\"']{{0,60}}\d){_QUOTED}"),
    (_FIELD_WORDS, rf"""(?i){_FIELD}(?P<requote>\\*["']): ?(?P<secret>\d{{4,}})(?=[,}}\s])"""),
    (
        _FIELD_WORDS,
        rf"""(?i){_FIELD}(?:=|(?:: | is | = )(?=[^\s"'\\]{{0,60}}\d))"""
        rf"""(?P<secret>[^\s"'\\&,;<>(){{}}\[\]]{{4,}}(?<!\.))""",
    ),
    (
        ("token",),
        r"""(?i)["']token\\*["']: ?\\*["'](?P<secret>(?=[\w.-]{0,60}\d)[\w.~+/=-]{10,})""",
    ),
    (_FIELD_WORDS, rf"""(?i){_FIELD}\\*["'], ?\\*["']value{_OPENING}{_QUOTED}"""),
    (_FIELD_WORDS, rf"""(?i){_FIELD}>(?P<secret>[^<>"\\]{{1,256}})<\\*/"""),
    (("=",), r"""(?i); ?pwd=(?!/)(?P<secret>[^\s;"'\\]{1,256})"""),
    (("curl ",), r"""curl (?:[^\n]{0,300}? )?(?:-u|--user) \\*["']?[\w.@-]{1,128}:(?P<secret>[^\s"'\\$]{1,256})"""),
)
_RULES = tuple((words, re.compile(pattern)) for words, pattern in _BUILT_IN)
SECRET_NAME = re.compile(rf"(?i)(?:{_FIELD}|authorization|cookie)$")
_VALUE_FOLLOWS = r"""(?:\\*+["']?[ \t]{0,16}[:=]| is |>|\\*+["'],)"""
# These are common, and count only in such a place. A pattern that opens with plain text is found quickly.
_IN_CONTEXT = {word: re.compile(word + _VALUE_FOLLOWS) for word in ("secret", "key", "token")} | {
    "pass": re.compile("pass(?:word|wd|phrase)" + _VALUE_FOLLOWS),
    "-": re.compile("-(?:----begin|(?<=sk-)|(?<=glpat-)|(?<=xox.-))"),
    "_": re.compile("_(?:live_|test_|(?<=sk_)|(?<=hf_)|(?<=gh[posu]_)|(?<=_pat_))"),
    "=": re.compile("=(?:(?<=sig=)|(?<=signature=)|(?<=pwd=))"),
    "@": re.compile(r"://[^\s/]{1,400}@"),
}
_WORDS = tuple({word: None for words, _ in _RULES for word in words})


def patterns_for(text: str) -> list[re.Pattern[str]]:
    """Those that may find something here. In most texts there are none."""
    lowered = text.lower()
    found = {w for w in _WORDS if w in lowered and (w not in _IN_CONTEXT or _IN_CONTEXT[w].search(lowered))}
    return [pattern for words, pattern in _RULES if not found.isdisjoint(words)] if found else []
