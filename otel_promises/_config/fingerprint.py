"""A digest of what a function would do: its code, and the helpers and data that it refers to.

It is taken from the objects in memory. A file may have been edited since it was imported, and a closure has no file.
"""

import hashlib
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_INSTALLED = re.compile(r"[/\\](?:site|dist)-packages[/\\]")
_SCALARS = (str, bytes, int, float, type(None))


def fingerprint_of(function: object) -> str:
    """Code of the standard library, and of installed packages other than the function's own, counts by name only."""
    digest, seen = hashlib.sha256(), dict[int, tuple[int, object]]()
    own, waiting = _package_of(function), [function]
    while waiting:
        item = waiting.pop()
        if isinstance(item, _SCALARS):
            text = repr(item)
        elif id(item) in seen:
            text = f"#{seen[id(item)][0]}"
        else:
            seen[id(item)] = len(seen), item  # held, so that no other object gets its id
            text, parts = _take_apart(item, own)
            text += f"/{len(parts)}"
            waiting += parts
        digest.update(f"{text}\0".encode(errors="backslashreplace"))
    return digest.hexdigest()


def _take_apart(item: Any, own: str) -> tuple[str, list[object]]:
    kind = type(item).__qualname__
    if isinstance(item, list | tuple):
        return kind, list(item)
    if isinstance(item, set | frozenset):
        return kind, sorted(item, key=repr)
    if isinstance(item, Mapping):
        return kind, [part for pair in list(item.items()) for part in pair]
    if isinstance(item, CodeType):
        return kind, [item.co_code, *item.co_names, *item.co_consts]
    if isinstance(item, re.Pattern):
        return kind, [item.pattern, item.flags]
    if isinstance(item, partial):
        return kind, [item.func, item.args, item.keywords]
    if isinstance(item, MethodType):
        return kind, [item.__func__, item.__self__]
    if isinstance(item, property):
        return kind, [item.fget]
    wrapped = [item.__wrapped__] if callable(item) and hasattr(item, "__wrapped__") else []
    if isinstance(item, FunctionType) and _is_followed(item.__globals__.get("__name__", ""), own):
        return kind, [item.__code__, item.__defaults__, item.__kwdefaults__, *_list_referred(item, own)]
    if isinstance(item, type) and _is_followed(item.__module__, own):
        members = {name: member for name, member in vars(item).items() if name[:2] != "__" or callable(member)}
        return item.__qualname__, [members, item.__bases__]
    if not isinstance(item, type) and _is_followed(type(item).__module__, own):
        return kind, [type(item), object.__getstate__(item)]
    with suppress(Exception):  # a lazy proxy may refuse to be shown
        kind += item.__name__ if isinstance(item, ModuleType) else _ADDRESS.sub("", repr(item))
    return kind, wrapped


def _list_referred(function: FunctionType, own: str) -> list[object]:
    """The closure's values and the globals that the code names, with the named attributes of the modules among them."""
    names = sorted(set(_find_names(function.__code__)))
    found: list[object] = [function.__globals__[name] for name in names if name in function.__globals__]
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            found.append(cell.cell_contents)
    opened = set()
    for module in found:  # it grows by the submodules that are named
        if isinstance(module, ModuleType) and module not in opened and _is_followed(module.__name__, own):
            opened.add(module)
            found += (vars(module)[name] for name in names if name in vars(module))
    return found


def _find_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _find_names(constant)


def _package_of(function: object) -> str:
    inner = function.func if isinstance(function, partial) else function
    return str(getattr(inner, "__module__", "")).partition(".")[0]


def _is_followed(module: str, own: str) -> bool:
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names or package == "otel_promises":
        return False
    return package == own or not _INSTALLED.search(getattr(sys.modules.get(module), "__file__", None) or "")
