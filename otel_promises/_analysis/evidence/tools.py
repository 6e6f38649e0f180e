"""What a call does, from its name and arguments, unless the user's settings say."""

import re
from functools import lru_cache
from typing import Any, Literal

from otel_promises._model.run import Call
from otel_promises._model.settings import Settings
from otel_promises._text import cues, words

# "runs" is a shell or a script, which may do anything. "notes" only holds the agent's own words.
Effect = Literal["reads", "writes", "computes", "runs", "notes", "delegates", "unknown"]

READS, WRITES, _COMPUTES, _NOTES, _NOUNS_TOO = (
    frozenset(cues.LISTS[name]) for name in ("reads", "writes", "computes", "notes", "nouns_too")
)
ROUTING_FIELDS = ("tool_name", "server_name", "tool", "server", "action", "operation")
ARITHMETIC = re.compile(r"(?:[\d\s.,+*/()%^×xX$;-]|round|sum|abs|print|SELECT|select)*")

_DESCRIBING = ("next", "last", "latest", "current", "recent", "pending", "upcoming", "available", "my")
_READ_NOUNS = ("status", "info", "details", "lookup", "search", "history", "report", "summary", "log", "list", "read")
_DELEGATES = re.compile(r"transfer.?to|hand.?(?:off|over)|delegat", re.IGNORECASE)
_CODE_FIELDS = words.find_terms("code script expression expr formula equation sql command cmd program statement args")
_SQL = re.compile(
    r"\s*(?:(?:with\b.*)?\bselect\b.*|((?:insert|copy|merge)\s+into|update\s+\S+\s+set|delete\s+from)\b.*)", re.I | re.S
)
_OPERATION = re.compile(r"\d\s*+\)?\s*[+*×^]\s*+\(?\s*[\d$.]|\d\)? [-/xX] \(?[\d$.]")
_WRITTEN_FIELD = re.compile(r"amount\w*|memo|notes?|comment|body|reason|evidence|rationale|verdict|new_\w+")
_COMMAND_SEPARATOR = re.compile(r"&&|\|\||[;|]")
_CHANGING_COMMANDS = WRITES - _NOUNS_TOO - {"make", "set", "open", "start", "mkdir", "touch", "add", "pay", "block"}


def get_name(call: Call) -> str:
    """Return the tool's name. A gateway tool takes the real tool's name as an argument."""
    if isinstance(call.arguments, dict):
        for key in ("tool_name", "tool", "action", "operation"):
            if isinstance(inner := call.arguments.get(key), str) and len(inner) < 60:
                return inner if key.startswith("tool") else f"{inner} {call.tool}"
    return call.tool


def classify_effect(call: Call, settings: Settings) -> Effect:
    configured = settings.tool(call.tool)
    if configured.computes:
        return "computes"
    if configured.writes is not None:
        return "writes" if configured.writes else "reads"
    guess = _guess_effect(call)
    return "reads" if guess in ("computes", "runs") and configured.computes is False else guess


def find_code(call: Call) -> str | None:
    """Return the program, query or sum that a call asks to have run."""
    for key, text in list_scalars(call.arguments):
        if isinstance(text, str) and (
            (not _CODE_FIELDS.isdisjoint(words.find_terms(key)) and re.search(r"[\s(=*+/]", text.strip()))
            or (_OPERATION.search(text[:200]) and ARITHMETIC.fullmatch(text))
            or (" " in text and _SQL.fullmatch(text) and re.search(r"(?i)\b(?:from|set|values)\b|\d", text))
        ):
            return None if re.search(r"(?i)(?:zip|postal|promo|\w_)_?code", key) else text
    return None


def list_command_words(code: str) -> list[str]:
    """Return the programs and subcommands of a command line's first line, such as `git push`."""
    line = re.sub(r"\"[^\"]*\"|'[^']*'", "", code.lstrip().partition("\n")[0][:1000])
    parts = (part.split()[:4] for part in _COMMAND_SEPARATOR.split(line))
    names = (name for part in parts for name in part if re.fullmatch(r"[A-Za-z][\w-]*", name))
    return [word for name in names for word in words.split_identifier(name)]


def is_arithmetic(call: Call) -> bool:
    """Whether the tool is named for one operation, such as `multiply`, so that its arguments are all operands."""
    return set(words.split_identifier(get_name(call))) - {"numbers", "values", "tool"} <= _COMPUTES | {"add"}


def list_scalars(arguments: Any, name: str = "") -> list[tuple[str, Any]]:
    """Return each string and number in the arguments, with the name of the field that holds it."""
    if isinstance(arguments, dict):
        return [pair for key, item in arguments.items() for pair in list_scalars(item, str(key))]
    if isinstance(arguments, list):
        return [pair for item in arguments for pair in list_scalars(item, name)]
    return [(name, arguments)] if isinstance(arguments, str | int | float) and not isinstance(arguments, bool) else []


def _guess_effect(call: Call) -> Effect:
    by_name = _guess_effect_by_name(get_name(call))
    if by_name in ("delegates", "notes", "writes") or not (code := find_code(call)):
        # A tool whose name tells nothing, and which is handed an amount or a note, keeps them.
        if by_name == "unknown" and any(_WRITTEN_FIELD.fullmatch(key) for key, _ in list_scalars(call.arguments)):
            return "writes"
        only_numbers = all(not isinstance(value, str) or len(value) < 5 for _, value in list_scalars(call.arguments))
        return "reads" if by_name == "computes" and not only_numbers else by_name
    if ARITHMETIC.fullmatch(code):
        return "computes"
    if statement := _SQL.fullmatch(code):
        return "writes" if statement[1] else "reads"
    return (
        "runs"
        if _CHANGING_COMMANDS.isdisjoint(list_command_words(code)) or "=" in code.partition(" -")[0]
        else "writes"
    )


@lru_cache(maxsize=1024)
def _guess_effect_by_name(name: str) -> Effect:
    parts = words.split_identifier(name)
    if _DELEGATES.search(name):
        return "delegates"
    if _NOTES.intersection(parts) and not READS.intersection(parts) and not WRITES.intersection(parts[:1]):
        return "notes"
    verbs = [part for part in parts if part in READS or part in WRITES]
    verb = next((verb for verb in verbs if verb not in _NOUNS_TOO), None) or next(iter(verbs), None)
    if parts == ["add"] or (_COMPUTES.intersection(parts) and verb not in WRITES):
        return "computes"
    # In `open_orders` and `next_scheduled_run` the first word describes what is listed.
    if parts and (parts[0] in _DESCRIBING or (parts[0] == "open" and parts[-1].endswith("s"))):
        return "reads"
    if parts[:1] == ["log"] and len(parts) > 1 and not verb:
        return "writes"
    if verb in READS or (parts and parts[-1] in _READ_NOUNS and verb in (None, *_NOUNS_TOO)):
        return "reads"
    return "writes" if verb and (verb not in _NOUNS_TOO or verb == parts[0]) else "unknown"
