"""Loads the user's own rules: from installed packages, from files that the user names, and from functions.

Nothing here looks in the working directory or in a settings file, so no code runs that the user did not ask for.
"""

import hashlib
import os
import pickle
import sys
import traceback
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from otel_promises._config.fingerprint import fingerprint_of
from otel_promises._model.errors import InputError
from otel_promises._model.rules import RuleFunction, RunView, is_marked

ENTRY_POINTS = "otel_promises.rules"
RULES_VARIABLE = "OTEL_PROMISES_RULES"

_Given = RuleFunction | str | os.PathLike[str]
Rules = _Given | Iterable[_Given]


@dataclass(frozen=True)
class LoadedRule:
    name: str
    function: RuleFunction
    # A digest of the file that it was loaded from.
    version: str = ""
    # A function and its arguments, with which another process gets the same rule.
    recipe: tuple[Callable[..., "LoadedRule"], tuple[Any, ...]] | None = None

    @cached_property
    def fingerprint(self) -> str:
        return f"{self.name} {self.version} {fingerprint_of(self.function)}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LoadedRule) and self.function == other.function

    def __hash__(self) -> int:
        return hash(self.name)

    def __reduce__(self) -> tuple[Callable[..., "LoadedRule"], tuple[Any, ...]]:
        if self.recipe is None:  # a worker would have to import the caller's script, and so run it again
            raise pickle.PicklingError(f"the rule {self.name} was given as a function, so it stays in this process")
        return self.recipe


def load(given: Rules | None = None) -> tuple[LoadedRule, ...]:
    """The rules of installed packages, then those of the files in the variable, then those given."""
    named = [path for path in os.environ.get(RULES_VARIABLE, "").split(os.pathsep) if path]
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    rules = list(_load_installed())
    for each in (*named, *(given if is_several else [given] if given is not None else [])):  # type: ignore[misc]
        if isinstance(each, str | os.PathLike):
            rules += _load_file(os.fspath(each))
        elif callable(each):
            rules.append(LoadedRule(_name_of(each), each))
        else:
            raise InputError(f"`rules` takes functions and the paths of Python files, and not {each!r}")
    return tuple(dict.fromkeys(rules))


def _load_file(path: str) -> tuple[LoadedRule, ...]:
    try:
        source = Path(path).read_bytes()
    except (OSError, ValueError) as error:
        cause = (getattr(error, "strerror", None) or "unreadable").lower()
        raise InputError(f"{path}: {cause}; rules are given as the path of a Python file") from None
    try:
        return _run_source(os.path.abspath(path), source)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


@cache
def _run_source(path: str, source: bytes) -> tuple[LoadedRule, ...]:
    """Other processes are sent the source, so they need no copy of the file and never see a later edit."""
    version = hashlib.sha256(source).hexdigest()
    module = sys.modules[f"_rules_{version[:16]}"] = ModuleType(f"_rules_{version[:16]}")
    module.__file__ = path
    try:
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        raise InputError(f"line {error.lineno or 1}: not valid Python: {error.msg}") from None
    except (Exception, SystemExit) as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        raise InputError(f"line {lines[-1] if lines else 1}: {type(error).__name__}: {error}") from None
    return tuple(
        LoadedRule(_name_of(function), function, version, (_pick_from_source, (path, source, position)))
        for position, function in enumerate(_list_marked(module))
    )


def _pick_from_source(path: str, source: bytes, position: int) -> LoadedRule:
    try:
        return _run_source(path, source)[position]
    except InputError as error:
        raise InputError(f"an executor cannot load the rules in {path}: {error}") from None


@cache
def _load_installed() -> tuple[LoadedRule, ...]:
    """A package that cannot be loaded gives a rule that fails, so that each diagnosis says so and still stands."""
    rules: list[LoadedRule] = []
    for point in sorted(entry_points(group=ENTRY_POINTS), key=lambda point: (point.name, point.value)):
        try:
            rules += _import(point.value)
        except (Exception, SystemExit) as error:
            rules.append(_make_failing(point.name, f"{point.value} cannot be loaded: {type(error).__name__}: {error}"))
    return tuple(rules)


@cache
def _import(reference: str) -> tuple[LoadedRule, ...]:
    point = EntryPoint("", reference, ENTRY_POINTS)
    found = point.load()
    version = hashlib.sha256(Path(import_module(point.module).__file__ or os.devnull).read_bytes()).hexdigest()
    return tuple(
        LoadedRule(_name_of(function), function, version, (_pick_from_import, (reference, version, position)))
        for position, function in enumerate(_list_marked(found) if isinstance(found, ModuleType) else [found])
    )


def _pick_from_import(reference: str, version: str, position: int) -> LoadedRule:
    try:
        rules = _import(reference)
    except ImportError:
        raise InputError(f"an executor lacks the rules in {reference}; install their package there") from None
    if rules[0].version != version:
        raise InputError(f"an executor has another version of the rules in {reference} than the driver")
    return rules[position]


def _make_failing(name: str, why: str) -> LoadedRule:
    return LoadedRule(name, partial(_fail, why), why, (_make_failing, (name, why)))


def _fail(why: str, run: RunView) -> NoReturn:
    raise ImportError(why)


def _list_marked(module: ModuleType) -> list[RuleFunction]:
    if found := list(filter(is_marked, list(vars(module).values()))):
        return found
    raise InputError("it holds no rule; put @otel_promises.rule above each function that is one")


def _name_of(function: object) -> str:
    named = getattr(function, "__name__", None) or getattr(getattr(function, "func", None), "__name__", None)
    return str(named or type(function).__name__)
