"""A tool's result laid out for reading: JSON a field a line, and strings without their escapes."""

import json
import re
from typing import Any

import orjson

INDENT = 2

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_STRING_LINE = re.compile(rf"^( *+)((?:{_STRING}: )?+)({_STRING})(,?)$", re.MULTILINE)
# As Python prints an MCP result: `TextContent(type='text', text='…')`, or a dict of the same.
_TEXT_FIELD = re.compile(r"""(\btext=|'text': )(['"])((?:(?!\2)[^\\]|\\.)*+)(\2?)""")
_JSON_START = re.compile(r'[\s\[]*+\{\s*+"')
_STRING_OR_ITS_START = re.compile(r'"((?:[^"\\]|\\.)*+)("?)')
_ESCAPE = re.compile(r"""\\r\\n|\\[nt"'\\]""")
_ESCAPED = {"n": "\n", "t": "\t"}


def indent_json(text: str) -> str | None:
    """Indent a JSON object or array, keeping the spelling of its numbers. Return None for any other text."""
    try:
        if not isinstance(data := _parse_nested(text), dict | list):
            return None
        indented = orjson.dumps(data, option=orjson.OPT_INDENT_2).decode()
    except (RecursionError, orjson.JSONEncodeError):
        return None
    return _STRING_LINE.sub(_unescape_line, indented) if "\\" in indented else indented


def unescape_strings(text: str) -> str:
    """Unescape the strings of a result that does not parse: truncated JSON, or a printed MCP result."""

    def unescape_field(found: re.Match[str]) -> str:
        name, opening, escaped, closing = found.groups()
        inner = _unescape(escaped)
        return name + (indent_json(inner) or opening + _unescape_cut_json(inner) + closing)

    return _unescape_cut_json(text) if _JSON_START.match(text) else _TEXT_FIELD.sub(unescape_field, text)


def _unescape_cut_json(text: str) -> str:
    if "\\" not in text or not _JSON_START.match(text):
        return text
    return _STRING_OR_ITS_START.sub(lambda found: f'"{_unescape_cut_json(_unescape(found[1]))}{found[2]}', text)


def _parse_nested(value: Any) -> Any:
    """Return the value with each string that holds JSON replaced by its parsed form."""
    if isinstance(value, list):
        return [_parse_nested(item) for item in value]
    if not (isinstance(value, str) and value.lstrip().startswith(("{", "[", '"{', '"['))):
        return value
    exact = orjson.Fragment
    try:
        parsed = json.loads(
            value, parse_float=exact, parse_int=exact, parse_constant=exact, object_pairs_hook=_parse_fields
        )
    except ValueError:
        return value
    return value if isinstance(opened := _parse_nested(parsed), str) else opened


def _parse_fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {key: _parse_nested(value) for key, value in pairs}
    if len(fields) < len(pairs):
        raise ValueError("indenting would hide a field")
    return fields


def _unescape_line(found: re.Match[str]) -> str:
    """Unescape one string, and indent its later lines so that none looks like a sibling field."""
    margin, key, string, comma = found.groups()
    lines = _unescape_cut_json(_unescape(string[1:-1])).replace("\n", "\n" + margin + " " * INDENT)
    return f'{margin}{key}"{lines}"{comma}'


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda found: _ESCAPED.get(found[0][-1], found[0][-1]), text)
