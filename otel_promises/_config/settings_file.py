"""Settings from `otel-promises.toml`, or from `[tool.otel-promises]` in `pyproject.toml`."""

import difflib
import os
import re
import tomllib
from pathlib import Path
from typing import Any

from otel_promises._model.errors import InputError
from otel_promises._model.promises import Manifest
from otel_promises._model.settings import Settings, ToolSettings

_OWN_FILE = "otel-promises.toml"


def load(path: str | os.PathLike[str] | None = None) -> Settings:
    """From the file given, else from the nearest one in the working directory or above it."""
    if path is not None:
        return _settings(Path(path), _table(Path(path)))
    for folder in (Path.cwd(), *Path.cwd().parents):
        own, shared = folder / _OWN_FILE, folder / "pyproject.toml"
        if os.path.isfile(own):
            return _settings(own, _table(own))
        # Someone else's broken pyproject.toml is not our error, unless it speaks of us.
        if os.access(shared, os.R_OK) and shared.is_file() and b"tool.otel-promises" in shared.read_bytes():
            return _settings(shared, _table(shared))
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


def _settings(path: Path, table: dict[str, Any]) -> Settings:
    try:
        _known(table, "the settings", "tools", "ignore", "ignore_patterns", "manifest")
        tools = table.get("tools", {})
        if not isinstance(tools, dict):
            raise InputError("`tools` must be a table, as in [tools.get_stock]")
        return Settings(
            tuple(_tool(name, entry) for name, entry in tools.items()),
            _texts(table, "ignore"),
            _patterns(table, "ignore_patterns"),
            manifest=_load_manifest(path, table["manifest"]) if "manifest" in table else None,
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _load_manifest(path: Path, name: Any) -> Manifest:
    from otel_promises._config import manifest_file  # few settings name one, and YAML is slow to import

    if not isinstance(name, str) or "\0" in name:
        raise InputError("`manifest` must be the path of a file, from the settings' own folder")
    return manifest_file.load(str(path.parent / name))


def _tool(name: str, entry: Any) -> ToolSettings:
    _known(entry, f"[tools.{name}]", "failure", "not_failure", "writes", "computes")
    for flag in ("writes", "computes"):
        if not isinstance(entry.get(flag, False), bool):
            raise InputError(f"`{flag}` of [tools.{name}] must be true or false")
    if entry.get("writes") and entry.get("computes"):
        raise InputError(f"[tools.{name}] cannot both write and only compute")
    failure, not_failure = _patterns(entry, "failure"), _patterns(entry, "not_failure")
    return ToolSettings(name, failure, not_failure, entry.get("writes"), entry.get("computes"))


def _known(table: Any, where: str, *keys: str) -> None:
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table")
    for key in table:
        if key not in keys:
            close = difflib.get_close_matches(key, keys, 1)
            hint = f"did you mean `{close[0]}`?" if close else f"the keys are {', '.join(keys)}"
            raise InputError(f"unknown key `{key}` in {where}; {hint}")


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
