"""Serializes a diagnosis for the cache, as nested JSON lists. Unlike a pickle, loading it runs no code."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from operator import attrgetter
from types import UnionType
from typing import Any, cast, get_args, get_origin

import orjson

from otel_promises._model.diagnosis import Diagnosis


def pack(diagnosis: Diagnosis) -> str:
    return orjson.dumps(diagnosis, default=_to_tuple, option=orjson.OPT_PASSTHROUGH_DATACLASS).decode()


def unpack(text: str) -> Diagnosis:
    diagnosis: Diagnosis = _make_builder(Diagnosis)(orjson.loads(text))
    return diagnosis


def _to_tuple(item: Any) -> Any:
    return _make_getter(item.__class__)(item)


@cache
def _make_getter(kind: Any) -> Callable[[Any], Any]:
    return attrgetter(*(field.name for field in fields(kind)))


@cache
def _make_builder(kind: Any) -> Callable[[Any], Any]:
    if get_origin(kind) is UnionType:
        present = _make_builder(get_args(kind)[0])
        return lambda value: None if value is None else present(value)
    if get_origin(kind) is tuple:
        item = _make_builder(get_args(kind)[0])
        return lambda values: tuple(map(item, values))
    if isinstance(kind, type) and is_dataclass(kind):
        parts = [(field.name, _make_builder(cast(Any, field.type))) for field in fields(kind)]
        return lambda values: kind(**{name: build(value) for (name, build), value in zip(parts, values, strict=True)})
    return lambda value: value
