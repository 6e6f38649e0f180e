"""Settings from `otel-promises.toml`, or from `[tool.otel-promises]` in `pyproject.toml`."""

import difflib
import os
import re
import tomllib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from otel_promises._model.errors import InputError
from otel_promises._model.promises import Manifest
from otel_promises._model.rules import RULE_PREFIX
from otel_promises._model.settings import NO_UNIT, FieldSettings, Settings, ToolSettings
from otel_promises._text import units, words

_OWN_FILE = "otel-promises.toml"
_SCALES = {"thousands": 1e3, "millions": 1e6, "billions": 1e9}


class _UnknownWordError(InputError):
    def __init__(self, word: str, what: str, known: Iterable[str], otherwise: str) -> None:
        close = difflib.get_close_matches(word, known, 1)
        hint = f"did you mean `{close[0]}`?" if close else otherwise
        super().__init__(f"unknown {what}; {hint}")
        self.word = word


@dataclass(frozen=True)
class _Switchable:
    built_in: Collection[str]
    own_rules: Collection[str]


def load(
    path: str | os.PathLike[str] | None = None, reasons: Collection[str] = (), rules: Collection[str] = ()
) -> Settings:
    """From the file given, else from the nearest one in the working directory or above it.

    `reasons` are the built-in rules and kinds that `off` may name, and `rules` the user's own that are loaded.
    """
    switchable = _Switchable(reasons, [RULE_PREFIX + name for name in rules])
    if path is not None:
        return _settings(Path(path), _table(Path(path)), switchable)
    for folder in (Path.cwd(), *Path.cwd().parents):
        own, shared = folder / _OWN_FILE, folder / "pyproject.toml"
        if os.path.isfile(own):
            return _settings(own, _table(own), switchable)
        # Someone else's broken pyproject.toml is not our error, unless it speaks of us.
        if os.access(shared, os.R_OK) and shared.is_file() and b"tool.otel-promises" in shared.read_bytes():
            return _settings(shared, _table(shared), switchable)
    return Settings()


def _table(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {(error.strerror or 'unreadable').lower()}") from None
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML in UTF-8: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: nested too deeply") from None
    tools = document.get("tool")
    nested = tools.get("otel-promises") if isinstance(tools, dict) else None
    table: dict[str, Any] = nested if nested is not None else {} if path.name == "pyproject.toml" else document
    return table


def _settings(path: Path, table: dict[str, Any], switchable: _Switchable) -> Settings:
    try:
        if isinstance(table, dict) and "rules" in table:
            raise InputError("settings cannot name `rules`, since those are code; use --rules or OTEL_PROMISES_RULES")
        _known(table, "the settings", "tools", "ignore", "ignore_patterns", "manifest", "off")
        tools = table.get("tools", {})
        if not isinstance(tools, dict):
            raise InputError("`tools` must be a table, as in [tools.get_stock]")
        return Settings(
            tuple(_tool(name, entry, switchable) for name, entry in tools.items()),
            _texts(table, "ignore"),
            _patterns(table, "ignore_patterns"),
            manifest=_load_manifest(path, table["manifest"]) if "manifest" in table else None,
            off=_read_off(table, "the settings", switchable),
        )
    except _UnknownWordError as error:
        raise InputError(f"{path}: {_find_line(path, error.word)}{error}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _find_line(path: Path, word: str) -> str:
    """tomllib keeps no positions, so the line is named only where the word stands once."""
    whole = re.compile(rf"(?<![\w-]){re.escape(word)}(?![\w-])")
    lines = enumerate(path.read_text("utf-8-sig").split("\n"), 1)
    found = [number for number, line in lines if whole.search(line.partition("#")[0])]
    return f"line {found[0]}: " if len(found) == 1 else ""


def _load_manifest(path: Path, name: Any) -> Manifest:
    from otel_promises._config import manifest_file  # few settings name one, and YAML is slow to import

    if not isinstance(name, str) or "\0" in name:
        raise InputError("`manifest` must be the path of a file, from the settings' own folder")
    return manifest_file.load(str(path.parent / name))


def _tool(name: str, entry: Any, switchable: _Switchable) -> ToolSettings:
    _known(entry, f"[tools.{name}]", "failure", "not_failure", "writes", "computes", "fields", "off")
    for flag in ("writes", "computes"):
        if not isinstance(entry.get(flag, False), bool):
            raise InputError(f"`{flag}` of [tools.{name}] must be true or false")
    if entry.get("writes") and entry.get("computes"):
        raise InputError(f"[tools.{name}] cannot both write and only compute")
    failure, not_failure = _patterns(entry, "failure"), _patterns(entry, "not_failure")
    if not isinstance(entry.get("fields", {}), dict):
        raise InputError(f"`fields` of [tools.{name}] must be a table, as in [tools.{name}.fields]")
    fields = tuple(_read_field(name, *pair) for pair in entry.get("fields", {}).items())
    off = _read_off(entry, f"[tools.{name}]", switchable)
    return ToolSettings(name, failure, not_failure, entry.get("writes"), entry.get("computes"), fields, off)


def _read_field(tool: str, name: str, entry: Any) -> FieldSettings:
    where = f"the field `{name}` of [tools.{tool}]"
    if not isinstance(entry, dict):
        raise InputError(f'{where} must be a table, as in {name} = {{ unit = "cents" }}')
    if nested := next((key for key, item in entry.items() if isinstance(item, dict)), None):
        raise InputError(f'{where} holds a table; put a nested field\'s name in quotes, as in "{name}.{nested}"')
    _known(entry, where, "unit", "scale", "names_record", "stated_as")
    if not isinstance(entry.get("names_record", False), bool):
        raise InputError(f"`names_record` of {where} must be true or false")
    if not all(map(words.tokenize, phrases := _texts(entry, "stated_as"))):
        raise InputError(f"each phrase in `stated_as` of {where} must hold a word")
    unit, currency = _read_unit(entry["unit"], where) if "unit" in entry else (None, None)
    scale = _read_scale(entry["scale"], where) if "scale" in entry else None
    return FieldSettings(name, unit, currency, scale, entry.get("names_record"), phrases)


def _read_unit(given: Any, where: str) -> tuple[str, str | None]:
    """The unit and the currency."""
    if not isinstance(given, str):
        raise InputError(f'`unit` of {where} must be a string, such as "cents" or "kg"')
    if currency := units.CURRENCIES.get(given.lower()):
        return "money", currency
    spellings = {**units.SPELLINGS, NO_UNIT: NO_UNIT}
    if given.lower() in spellings:
        return spellings[given.lower()], None
    hint = f'give a currency, a unit of measure such as "cents", "kg" or "ms", or "{NO_UNIT}"'
    raise _UnknownWordError(given, f"unit `{given}` in {where}", [*spellings, *units.CURRENCIES], hint)


def _read_scale(given: Any, where: str) -> float:
    if isinstance(given, str) and given not in _SCALES:
        raise _UnknownWordError(given, f"scale `{given}` in {where}", _SCALES, "give a number, such as 1000")
    scale = _SCALES[given] if isinstance(given, str) else given
    if isinstance(scale, bool) or not isinstance(scale, int | float) or not 1e-18 <= scale <= 1e18:
        raise InputError(f"`scale` of {where} must be a number from 1e-18 to 1e18, such as 1000")
    return float(scale)


def _read_off(table: dict[str, Any], where: str, switchable: _Switchable) -> tuple[str, ...]:
    known = (*switchable.built_in, *switchable.own_rules)
    for name in (name for name in _texts(table, "off") if name not in known):
        if not name.startswith(RULE_PREFIX):
            hint = "give a claim's `reason`, a fault's `kind`, or rule:NAME"
            raise _UnknownWordError(name, f"rule or kind `{name}` in `off` of {where}", known, hint)
        # Any other name may be that of a rule which only other commands are given.
        own = [rule.removeprefix(RULE_PREFIX) for rule in switchable.own_rules if rule not in _texts(table, "off")]
        if close := difflib.get_close_matches(name.removeprefix(RULE_PREFIX), own, 1, 0.75):
            raise _UnknownWordError(name, f"rule `{name}` in `off` of {where}", [RULE_PREFIX + close[0]], "")
    return _texts(table, "off")


def _known(table: Any, where: str, *keys: str) -> None:
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table")
    for key in table:
        if key not in keys:
            raise _UnknownWordError(key, f"key `{key}` in {where}", keys, f"the keys are {', '.join(keys)}")


def _texts(table: dict[str, Any], key: str) -> tuple[str, ...]:
    given = table.get(key, [])
    items = given if isinstance(given, list) else [given]
    if any(isinstance(item, bool | list | dict) for item in items):
        raise InputError(f"`{key}` must be a list of strings")
    try:
        return tuple(map(str, items))
    except ValueError:
        raise InputError(f"`{key}` holds a number with thousands of digits") from None


def _patterns(table: dict[str, Any], key: str) -> tuple[re.Pattern[str], ...]:
    texts = _texts(table, key)
    try:
        return tuple(re.compile(text) for text in texts)
    except re.error as error:
        raise InputError(f"`{key}` holds a bad regular expression, {error.pattern!r}: {error.msg}") from None
    except (ValueError, OverflowError, RecursionError) as error:  # clashing flags, a huge count, deep nesting
        raise InputError(f"`{key}` holds a bad regular expression: {error}") from None
