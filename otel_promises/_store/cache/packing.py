"""A diagnosis as nested lists and back, so that the store can keep it. Unlike a pickle, this runs nothing."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from operator import attrgetter
from types import UnionType
from typing import Any, cast, get_args, get_origin

import orjson

from otel_promises._model.diagnosis import Diagnosis


def pack(diagnosis: Diagnosis) -> str:
    return orjson.dumps(diagnosis, default=_as_tuple, option=orjson.OPT_PASSTHROUGH_DATACLASS).decode()


def unpack(text: str) -> Diagnosis:
    diagnosis: Diagnosis = _builder(Diagnosis)(orjson.loads(text))
    return diagnosis


def _as_tuple(item: Any) -> Any:
    return _getter(item.__class__)(item)


@cache
def _getter(kind: Any) -> Callable[[Any], Any]:
    return attrgetter(*(field.name for field in fields(kind)))


@cache
def _builder(kind: Any) -> Callable[[Any], Any]:
    if get_origin(kind) is UnionType:
        present = _builder(get_args(kind)[0])
        return lambda value: None if value is None else present(value)
    if get_origin(kind) is tuple:
        item = _builder(get_args(kind)[0])
        return lambda values: tuple(map(item, values))
    if isinstance(kind, type) and is_dataclass(kind):
        parts = [(field.name, _builder(cast(Any, field.type))) for field in fields(kind)]
        return lambda values: kind(**{name: build(value) for (name, build), value in zip(parts, values, strict=True)})
    return lambda value: value
