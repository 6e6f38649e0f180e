"""Applies what the settings say of a tool's fields: their unit, their scale, and which of them name a record."""

from collections.abc import Iterable
from dataclasses import replace

from otel_promises._analysis.evidence.entities import Entity, ParsedResult, read_name
from otel_promises._model.settings import NO_UNIT, FieldSettings
from otel_promises._text.values import Value


def apply_to_result(parsed: ParsedResult, fields: list[FieldSettings]) -> None:
    for entity in parsed.entities if fields else ():
        for fact in entity.facts:
            if fact.is_whole_field:
                fact.value = measure(fact.value, select(fields, path_of(entity, fact.field)), keeps_digits=True)
        for name, given in entity.fields.items():
            said = (field.names_record for field in select(fields, path_of(entity, name)))
            identifies = next((each for each in said if each is not None), None)
            if identifies is not None and isinstance(given, str | int) and not isinstance(given, bool):
                _name_record(entity, name, str(given), identifies=identifies)


def path_of(entity: Entity, field: str) -> str:
    """As in `get_order.items.price`."""
    return f"{entity.shape}.{field}".replace(".[]", "").replace("[]", "").rstrip(".")


def select(fields: Iterable[FieldSettings], path: str) -> list[FieldSettings]:
    """The entries that fit, those without a wildcard first."""
    return sorted((field for field in fields if field.matches(path)), key=lambda field: "*" in field.name)


def scale_of(fields: list[FieldSettings]) -> float:
    return next((field.scale for field in fields if field.scale), 1)


def measure(value: Value, fields: list[FieldSettings], *, keeps_digits: bool = False) -> Value:
    """The number in its declared unit and scale. With `keeps_digits`, it can also be found by the unscaled figure."""
    declared, scale = next((field for field in fields if field.unit), None), scale_of(fields)
    if not value.readings or (declared is None and scale == 1):
        return value
    value = replace(value, kind="number")
    if declared:
        value.unit = None if declared.unit == NO_UNIT else declared.unit
        value.currency = declared.currency or (value.currency if value.unit in ("money", "cent") else None)
    if scale != 1:
        number, half = value.readings[0]
        value.readings = ((float(f"{number * scale:.15g}"), half * scale), *value.readings[:keeps_digits])
    return value


def _name_record(entity: Entity, field: str, text: str, *, identifies: bool) -> None:
    # A small number names its record only with the field's name: "bay 3".
    title = text if read_name(text) else f"{field.rpartition('.')[2].replace('_', ' ')} {text}"
    name = read_name(title)
    if name and identifies:
        entity.add_name(title, name, identifies=True)
        entity.title = title
    elif name in entity.names:
        entity.names[name] = False
        entity.title = "" if entity.title == title else entity.title
