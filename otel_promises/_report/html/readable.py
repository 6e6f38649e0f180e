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
    """None where the text is no JSON. Every number stays spelled as it was."""
    try:
        if not isinstance(data := _open(text), dict | list):
            return None
        indented = orjson.dumps(data, option=orjson.OPT_INDENT_2).decode()
    except (RecursionError, orjson.JSONEncodeError):
        return None
    return _STRING_LINE.sub(_unescape_line, indented) if "\\" in indented else indented


def open_strings(text: str) -> str:
    """For a result that does not parse: JSON that was cut short, or an MCP result as Python prints it."""

    def open_field(found: re.Match[str]) -> str:
        name, opening, escaped, closing = found.groups()
        inner = _unescape(escaped)
        return name + (indent_json(inner) or opening + _open_cut_json(inner) + closing)

    return _open_cut_json(text) if _JSON_START.match(text) else _TEXT_FIELD.sub(open_field, text)


def _open_cut_json(text: str) -> str:
    if "\\" not in text or not _JSON_START.match(text):
        return text
    return _STRING_OR_ITS_START.sub(lambda found: f'"{_open_cut_json(_unescape(found[1]))}{found[2]}', text)


def _open(value: Any) -> Any:
    """The value, with each string that holds JSON parsed in its place."""
    if isinstance(value, list):
        return [_open(item) for item in value]
    if not (isinstance(value, str) and value.lstrip().startswith(("{", "[", '"{', '"['))):
        return value
    exact = orjson.Fragment
    try:
        parsed = json.loads(value, parse_float=exact, parse_int=exact, parse_constant=exact, object_pairs_hook=_fields)
    except ValueError:
        return value
    return value if isinstance(opened := _open(parsed), str) else opened


def _fields(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = {key: _open(value) for key, value in pairs}
    if len(fields) < len(pairs):
        raise ValueError("indenting would hide a field")
    return fields


def _unescape_line(found: re.Match[str]) -> str:
    """A string's further lines stand deeper than its field, so that none can pass for a field beside it."""
    margin, key, string, comma = found.groups()
    lines = _open_cut_json(_unescape(string[1:-1])).replace("\n", "\n" + margin + " " * INDENT)
    return f'{margin}{key}"{lines}"{comma}'


def _unescape(text: str) -> str:
    return _ESCAPE.sub(lambda found: _ESCAPED.get(found[0][-1], found[0][-1]), text)
