"""JSON as traces hold it: whole, cut off in the middle, or written as a Python repr."""

import ast
import json
import re
import warnings
from collections.abc import Mapping
from typing import Any

import orjson

from otel_promises._model.errors import InputError

MAX_DEPTH = 200
# Python's own parser needs about a hundred bytes of memory for each byte of a repr.
_MAX_REPR_CHARS = 1_000_000
# Python refuses to print an integer of more than 4,300 digits, though it reads one in hex.
_MAX_INT_BITS = 14_000

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+("?)|[\[\]{},:]', re.DOTALL)
_TORN_ESCAPE = re.compile(r"(?:\\u[dD][89abAB][0-9a-fA-F]{2})?(?:\\u[0-9a-fA-F]{0,3})?$")
_OPENS_LIKE_JSON = re.compile(r'\s*(?:\[\s*)*\{\s*"|\s*\[\s*["\d\[]')
REPR_START = re.compile(r"\s*\[?(?:[A-Za-z_][\w.]*\()?\w+=")
_REPR_STRING = re.compile(r"""=(?:'(?:[^'\\]|\\.)*+|"(?:[^"\\]|\\.)*+)(['"]?)""", re.DOTALL)
_SURROGATE = re.compile("[\ud800-\udfff]")


def parse(text: str) -> Any:
    """The list or dict that the text spells in JSON or as a Python literal; None when it is neither."""
    stripped = text.strip()
    if len(stripped) < 2 or stripped[0] not in "[{(" or stripped[-1] not in "]})":
        return None
    try:
        value = orjson.loads(stripped)
    except orjson.JSONDecodeError:
        value = _parse_leniently(stripped)
    if stripped.count("[") + stripped.count("{") > MAX_DEPTH and is_too_deep(value):
        return None
    return value if isinstance(value, list | dict) else None


def parse_prefix(text: str) -> Any:
    """What can be read of a JSON document that was cut short; None when the text is not one."""
    if not _OPENS_LIKE_JSON.match(text):
        return None
    closers: list[str] = []
    safe_end, safe_closers = 0, ""
    for token in _TOKEN.finditer(text):
        first = token[0][0]
        if first == '"':
            if not token[1]:
                closed = _TORN_ESCAPE.sub("", text[: token.end()]) + '"' + "".join(reversed(closers))
                if (value := parse(closed)) is not None:
                    return value
                break
        elif first in "[{":
            closers.append("]" if first == "[" else "}")
            if len(closers) > MAX_DEPTH:
                return None
            safe_end, safe_closers = token.end(), "".join(closers)
        elif first != ":":
            if first != "," and closers:
                closers.pop()
            if not closers:
                return None
            safe_end, safe_closers = token.start() if first == "," else token.end(), "".join(closers)
    return parse(text[:safe_end] + safe_closers[::-1])


def close_repr(text: str) -> str | None:
    """An object's repr that was cut inside a string, with that string closed; None for any other text."""
    for string in _REPR_STRING.finditer(text) if REPR_START.match(text) else ():
        if not string[1]:
            return re.sub(r"\\[xuU][0-9a-fA-F]{0,7}$", "", text[: string.end()]) + string[0][1]
    return None


def is_cut_short(text: str) -> bool:
    return parse(text) is None and (parse_prefix(text) is not None or close_repr(text) is not None)


def decode(value: Any) -> Any:
    """The structure inside a string, or the value itself."""
    if isinstance(value, str) and (parsed := parse(value)) is not None:
        return parsed
    return value


def format_text(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, str):
        return value
    try:
        return json.dumps(value, ensure_ascii=False, default=str)
    except TypeError:  # keys that JSON cannot spell
        return repr(value)


def convert_to_json(value: Any, depth: int = 0) -> Any:
    """A conversation often holds the provider's own message objects among its dicts."""
    if depth > MAX_DEPTH:
        raise InputError(f"nested more than {MAX_DEPTH} levels deep")
    if callable(dump := getattr(value, "model_dump", None)):
        value = dump(mode="json")
    if isinstance(value, Mapping):
        return {str(key): convert_to_json(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [convert_to_json(item, depth + 1) for item in value]
    return replace_surrogates(value if value is None or isinstance(value, int | float) else str(value))


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        containers = [item.values() if isinstance(item, dict) else item for item in level if type(item) in (dict, list)]
        if not containers:
            return False
        level = [child for container in containers for child in container]
    return True


def replace_surrogates(value: Any) -> Any:
    """The value with U+FFFD for each half of a surrogate pair, which JSON can spell and UTF-8 cannot."""
    if isinstance(value, str):
        if value.isascii() or not _SURROGATE.search(value):
            return value
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if isinstance(value, list | tuple | set):
        return [replace_surrogates(item) for item in (sorted(value, key=repr) if isinstance(value, set) else value)]
    if isinstance(value, dict):
        return {replace_surrogates(str(key)): replace_surrogates(item) for key, item in value.items()}
    return hex(value) if isinstance(value, int) and value.bit_length() > _MAX_INT_BITS else value


def _parse_leniently(text: str) -> Any:
    try:
        return replace_surrogates(json.loads(text, strict=False))
    except (ValueError, RecursionError):
        if len(text) > _MAX_REPR_CHARS:
            return None
    try:
        with warnings.catch_warnings(action="ignore"):  # odd escapes in a repr are not the user's concern
            return replace_surrogates(ast.literal_eval(text))
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
