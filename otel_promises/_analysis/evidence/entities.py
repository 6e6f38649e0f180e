"""Turns a parsed result into entities: things with names, whose fields hold facts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from otel_promises._text import units, words
from otel_promises._text.quantities import find_spelled_numbers
from otel_promises._text.scanner import find_values
from otel_promises._text.values import Value, read_json_number
from otel_promises._text.words import Name, Terms

MONEY_TERMS = words.load_terms("money")
AMOUNT_TERMS = words.load_terms("amount")
ID_TERMS = words.load_terms("identifier")

_MAX_NAME_WORDS = 7
_MAX_FIELD_CHARS = 80
_MAX_CACHED_CHARS = 20_000
_NAMING_WORDS = frozenset("id name title number sku code key symbol ticker label item product file".split())
_MEASURED = words.find_terms("amount quantity reading dose weight")
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+(?=[^a-z\d])|\n|。")
_PROSE_REACH = 48
_TIMESTAMP_CHARS = 25
_EPOCH_SECONDS = range(10**9, 3 * 10**9)


@dataclass(eq=False, slots=True)
class Entity:
    """An object, a table's row, or a sentence of prose."""

    step: int
    path: str
    # The same for entities that came from the same place in the same tool's results.
    shape: str
    parent: "Entity | None" = None
    is_prose: bool = False
    # Phrases that point at it: True for those that identify it, False for those that only describe it.
    names: dict[Name, bool] = field(default_factory=dict)
    # Scalar fields as they were written, including those that hold no checkable value.
    fields: dict[str, Any] = field(default_factory=dict)
    facts: list["Fact"] = field(default_factory=list)
    title: str = ""

    def walk_up(self) -> Iterator["Entity"]:
        entity: Entity | None = self
        while entity:
            yield entity
            entity = entity.parent

    def add_name(self, text: str, name: Name | None, *, identifies: bool) -> None:
        if name and not self.names.get(name):
            self.names[name] = identifies
            if identifies and (not self.title or (text[:1].isalpha() and " " in text and " " not in self.title)):
                self.title = text


@dataclass(eq=False, slots=True)
class Fact:
    """One value that was shown."""

    value: Value
    entity: Entity
    field: str
    # The terms of the field's name or, in prose, of the words beside the value.
    label: Terms
    # The string that holds the value, if it stood in one.
    within: str = ""

    @property
    def step(self) -> int:
        return self.entity.step

    @property
    def owner(self) -> str:
        return next((entity.title for entity in self.entity.walk_up() if entity.title), "")

    @property
    def path(self) -> str | None:
        return f"{self.entity.path}.{self.field}" if self.field else None

    @property
    def is_whole_field(self) -> bool:
        is_a_timestamp = self.value.kind in ("date", "time") and len(self.within) <= _TIMESTAMP_CHARS
        return not self.entity.is_prose and (len(self.within) <= len(self.value.text) + 4 or is_a_timestamp)

    @property
    def currency(self) -> str | None:
        named = (entity.fields.get("currency") for entity in self.entity.walk_up())
        return self.value.currency or units.CURRENCIES.get(str(next(filter(None, named), "")).lower())

    @property
    def excerpt(self) -> str:
        if len(self.within) > len(self.value.text) + 12 or not self.field:
            start = max(self.value.start - 60, 0)
            return words.shorten(("…" if start else "") + (self.within[start:] or self.value.text), 140)
        owner = f"{self.owner}: " if self.owner not in ("", self.within) else ""
        return words.shorten(f"{owner}{self.field} = {self.within or self.value.text}", 140)


@dataclass(slots=True)
class Collection:
    """One list in a result, for counts and sums."""

    step: int
    path: str
    label: Terms
    size: int
    members: list[Entity]


@dataclass(slots=True)
class ParsedResult:
    """The entities and lists of one result or message."""

    root: Entity
    entities: list[Entity]
    collections: list[Collection] = field(default_factory=list)


class _Field(NamedTuple):
    label: Terms
    unit: str | None
    currency: str | None
    identifies: bool


def read_entities(data: Any, step: int, tool: str) -> ParsedResult:
    root = Entity(step, "$", tool)
    result = ParsedResult(root, [root])
    # A table of one row is about one thing, as a lone object is.
    if isinstance(data, list) and len(data) == 1 and isinstance(data[0], dict):
        result.collections.append(Collection(step, "$", frozenset(), 1, [root]))
        data = data[0]
    _add(result, root, "", data)
    # An object that opens with an id is about that thing, whatever the field is called.
    if not root.title and root.facts and root.facts[0].value.kind == "id" and root.facts[0].is_whole_field:
        root.add_name(root.facts[0].value.text, read_name(root.facts[0].value.text), identifies=True)
    return result


def read_name(text: str) -> Name | None:
    """Return the tokens of a phrase that could name a thing."""
    name = words.tokenize(text) if len(text) <= _MAX_FIELD_CHARS else ()
    is_telling = any(word not in words.STOP and (len(word) > 1 or len(name) > 1) for word in name) or text.endswith(
        "ing"
    )
    is_short_number = len(name) == 1 and len(name[0]) < 4 and name[0].isdigit()
    is_amount = len(name) == 1 and "." in name[0] and name[0].replace(".", "", 1).isdigit()
    return (
        name if name and is_telling and len(name) <= _MAX_NAME_WORDS and not is_short_number and not is_amount else None
    )


@lru_cache(maxsize=4096)
def describe_field(name: str) -> _Field:
    parts = words.split_identifier(name.rpartition(".")[2])
    label = words.find_terms(name)
    currency = next((units.CURRENCIES[part] for part in parts if part in units.CURRENCIES), None)
    unit = "percent" if "%" in name else units.find_field_unit(parts)
    is_money = currency or words.find_terms(" ".join(parts[-1:] if "per" not in parts else parts)) & MONEY_TERMS
    identifies = name.count(".") < 2 and bool(parts) and parts[-1] in _NAMING_WORDS and parts[0] not in ("zip", "error")
    return _Field(label, unit or ("money" if is_money else None), currency, identifies)


def _add(result: ParsedResult, entity: Entity, name: str, data: Any) -> None:
    if isinstance(data, dict):
        if _is_keyed_by_name(data):
            _add_members(result, entity, name, list(data.items()))
        else:
            known, rows = len(entity.facts), len(result.entities)
            for key, item in data.items():
                _add(result, entity, f"{name}.{key}" if name else str(key), item)
            if unit := units.SPELLINGS.get(str(data.get("unit") or data.get("units") or data.get("uom"))[:20].lower()):
                _apply_unit([*entity.facts[known:], *(f for row in result.entities[rows:] for f in row.facts)], unit)
    elif isinstance(data, list):
        _add_members(result, entity, name, list(enumerate(data)))
    else:
        entity.fields[name] = data
        _add_scalar(result, entity, name, data, names=True)


def _apply_unit(facts: list[Fact], unit: str) -> None:
    """In `{"value": 1540, "unit": "lb"}`, the unit stands in a field of its own."""
    bare = [fact for fact in facts if fact.value.kind == "number" and fact.is_whole_field and not fact.value.unit]
    for fact in bare:
        is_a_reading = fact.field.endswith("value") or (fact.value.has_decimals and not fact.label & AMOUNT_TERMS)
        if len(bare) == 1 or is_a_reading or not fact.label.isdisjoint(_MEASURED):
            fact.value = replace(fact.value, unit=unit)


def _is_keyed_by_name(data: dict[str, Any]) -> bool:
    if not data or not all(type(item) is dict for item in data.values()):
        return False
    first, *others = (item.keys() for item in data.values())
    are_alike = bool(others) and all(first <= keys or keys <= first for keys in others)
    return are_alike or any(map(str.isdigit, "".join(map(str, data))))


def _add_members(result: ParsedResult, entity: Entity, name: str, items: list[tuple[Any, Any]]) -> None:
    path, shape = f"{entity.path}.{name}" if name else entity.path, f"{entity.shape}.{name}[]"
    members = []
    for key, item in items:
        if not isinstance(item, dict | list):
            _add_scalar(result, entity, name, item, names=False)
            continue
        member = Entity(entity.step, f"{path}[{key}]" if isinstance(key, int) else f"{path}.{key}", shape, entity)
        members.append(member)
        result.entities.append(member)
        if isinstance(key, str):
            _add_scalar(result, member, "id", key, names=True)
        is_row = isinstance(item, list) and not any(isinstance(cell, dict | list) for cell in item)
        _add(result, member, "", {str(column): cell for column, cell in enumerate(item)} if is_row else item)
    _identify_by_first_column(members)
    entity.fields.setdefault(name, members or [item for _, item in items])
    result.collections.append(Collection(entity.step, path, words.find_terms(name), len(items), members))


def _add_scalar(result: ParsedResult, entity: Entity, name: str, data: Any, *, names: bool) -> None:
    if data is None or data is True or data is False:
        return
    is_text = not isinstance(data, int | float)
    text = str(data) if is_text else ""
    if is_text and (len(text) > _MAX_FIELD_CHARS or (not name and " " in text.strip())):
        read = _read_prose if len(text) <= _MAX_CACHED_CHARS else _read_prose.__wrapped__
        for sentence, labelled in read(text):
            _add_sentence(result, entity, name, sentence, labelled)
        return
    given_name, identifies, labelled = _read_field(name, text if is_text else data)
    if given_name and names:
        entity.add_name(text or str(data), given_name, identifies=identifies)
    for value, label in labelled:
        entity.facts.append(Fact(value, entity, name, label, text))


def _add_sentence(
    result: ParsedResult, parent: Entity, name: str, sentence: str, labelled: tuple[tuple[Value, Terms], ...]
) -> None:
    entity = Entity(parent.step, parent.path, f"{parent.shape}.{name}.text", parent, is_prose=True)
    result.entities.append(entity)
    for value, label in labelled:
        entity.facts.append(Fact(value, entity, name, label, sentence))
        if value.kind == "id":
            entity.add_name(value.text, read_name(value.text), identifies=True)


@lru_cache(maxsize=16384, typed=True)
def _read_field(name: str, data: str | float) -> tuple[Name | None, bool, tuple[tuple[Value, Terms], ...]]:
    label, unit, currency, identifies = describe_field(name)
    if isinstance(data, str):
        found = find_values(data)
    else:
        found = list(filter(None, [read_json_number(data)]))
        data = found[0].text if found else ""
    for value in found:
        is_whole = len(value.text) + 1 >= len(data)
        # In a column of amounts, a long run of digits is an amount too.
        if value.kind == "id" and value.readings and value.text[0] not in "0#" and label.isdisjoint(ID_TERMS):
            value.kind = "number"
        if value.kind == "number" and is_whole and not value.unit:
            value.unit, value.currency = unit, currency
    labelled = [
        (value, label if len(value.text) + 4 >= len(data) else label | words.find_terms(data)) for value in found
    ]
    labelled += [(moment, label) for value in found[:1] for moment in _read_timestamp(value)]
    is_amount = len(found) == 1 and found[0].kind in ("number", "time") and found[0].text == data and not identifies
    return None if is_amount or not name else read_name(data), identifies, tuple(labelled)


def _read_timestamp(value: Value) -> Iterator[Value]:
    """A number of seconds or milliseconds since 1970 also shows a date and a time of day."""
    seconds = int(value.number / (1000 if value.number > 1e12 else 1)) if value.kind == "number" else 0
    if seconds in _EPOCH_SECONDS:
        moment = datetime.fromtimestamp(seconds, UTC)
        yield Value("date", value.text, value.start, value.end, (moment.date().isoformat(),))
        yield Value("time", value.text, value.start, value.end, (f"{moment.hour}:{moment.minute:02}",))


@lru_cache(maxsize=64)
def _read_prose(text: str) -> tuple[tuple[str, tuple[tuple[Value, Terms], ...]], ...]:
    """Return each sentence that holds a value. The words beside a value stand in for a field's name."""
    sentences = []
    for sentence in _SENTENCE_END.split(text):
        found = sorted([*find_values(sentence), *find_spelled_numbers(sentence)], key=lambda value: value.start)
        ends, starts = [0, *(value.end for value in found)], [*(value.start for value in found[1:]), len(sentence)]
        labelled = []
        for value, left, right in zip(found, ends, starts, strict=False):
            before = sentence[max(left, value.start - _PROSE_REACH) : value.start]
            labelled.append((value, words.find_terms(f"{before} {sentence[value.end : min(right, value.end + 24)]}")))
        if labelled:
            sentences.append((sentence, tuple(labelled)))
    return tuple(sentences)


def _identify_by_first_column(rows: list[Entity]) -> None:
    """Whatever it is called, a first column with another word in each row says which row is which."""
    if len(rows) < 2 or any(row.title for row in rows):
        return
    cells = [next(iter(row.fields.values()), None) for row in rows]
    if all(isinstance(cell, str | int) for cell in cells) and len(set(cells)) == len(rows):
        for row, cell in zip(rows, map(str, cells), strict=True):
            # A small number names its row only with its column's name: "bin 3".
            title = f"{next(iter(row.fields))} {cell}" if cell.isdigit() and len(cell) < 4 else cell
            row.add_name(title, read_name(title), identifies=True)
