"""What a step showed the agent, as records: things with names, whose fields hold values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from otel_promises._analysis import units, words
from otel_promises._analysis.values import Value, of_number, values_in

if TYPE_CHECKING:
    from otel_promises._analysis.claims import Claim

Name = tuple[str, ...]
# With the words that say what it is.
_Labelled = tuple[Value, frozenset[str]]

_MAX_NAME_WORDS = 7
_IDENTITY_FIELD = re.compile(
    r"(?i)(?:^|[\W_]|(?-i:(?<=[a-z])(?=[A-Z])))(?:id|name|title|number|sku|code|key|symbol|ticker|label|item|product)$"
)
_SENTENCE_END = re.compile(r"(?<=[.!?;])\s+(?=[^a-z\d])|\n")
_LABELS = words.concepts("id number no code key ref reference sku phone zip account card serial tracking item order")
_PROSE_REACH = 48
_SENTENCE_WORDS = 7
_MAX_FACTS_TO_COMPARE = 2000
_MAX_REMEMBERED_CHARS = 500


@dataclass(eq=False, slots=True)
class Record:
    step: int
    path: str
    # The same for records that came from the same place in the same tool's results.
    shape: str
    parent: "Record | None" = None
    prose: bool = False
    # Phrases that point at this record. True for those that identify it, False for those that only describe it.
    names: dict[Name, bool] = field(default_factory=dict)
    # Scalar fields as they were written, including those that hold no checkable value.
    fields: dict[str, Any] = field(default_factory=dict)
    facts: list["Fact"] = field(default_factory=list)
    children: list["Record"] = field(default_factory=list)
    title: str = ""

    def lineage(self) -> Iterator["Record"]:
        record: Record | None = self
        while record:
            yield record
            record = record.parent

    @property
    def fields_to_compare(self) -> list["Fact"]:
        """None of a long list of bare values: no label picks out one of those, and every claim would try them all."""
        return self.facts if len(self.facts) <= _MAX_FACTS_TO_COMPARE else []

    @property
    def called(self) -> str:
        return next((record.title for record in self.lineage() if record.title), "")


@dataclass(eq=False, slots=True)
class Fact:
    value: Value
    record: Record
    field: str
    about: frozenset[str]
    # The string that holds the value, if it stood in one.
    within: str = ""
    # The claims that this value only repeats or was computed from.
    via: tuple["Claim", ...] = ()
    replaced_by: "Fact | None" = None

    @property
    def step(self) -> int:
        return self.record.step

    @property
    def path(self) -> str | None:
        return f"{self.record.path}.{self.field}" if self.field else None

    @property
    def excerpt(self) -> str:
        if len(self.within) > len(self.value.text) + 12 or not self.field:
            start = max(self.value.start - 60, 0)
            return words.shortened(("…" if start else "") + (self.within[start:] or self.value.text), 140)
        owner = f"{self.record.called}: " if self.record.called not in ("", self.within) else ""
        return words.shortened(f"{owner}{self.field} = {self.within or self.value.text}", 140)


@dataclass(slots=True)
class Collection:
    """The members of one list, for counts and sums."""

    step: int
    path: str
    about: frozenset[str]
    size: int
    members: list[Record]


@dataclass(slots=True)
class Shown:
    root: Record
    records: list[Record] = field(default_factory=list)
    collections: list[Collection] = field(default_factory=list)

    def facts(self) -> Iterator[Fact]:
        return (fact for record in self.records for fact in record.facts)


def read(data: Any, step: int, source: str) -> Shown:
    """`source` is the tool's name. It says what a bare value is about: `get_price` returns a price."""
    shown = Shown(Record(step, "$", source))
    shown.records.append(shown.root)
    # A table of one row is about one thing, as a lone object is.
    if isinstance(data, list) and len(data) == 1 and isinstance(data[0], dict):
        shown.collections.append(Collection(step, "$", words.concepts(source), 1, [shown.root]))
        data = data[0]
    _Reader(shown, words.concepts(source)).add(shown.root, "", data)
    return shown


def name_of(text: str) -> Name | None:
    return _name_of(text) if len(text) <= 80 else None


@lru_cache(maxsize=8192)
def _name_of(text: str) -> Name | None:
    name = words.tokens(text)
    telling = any(word not in words.STOP and (len(word) > 1 or len(name) > 1) for word in name)
    short_number = len(name) == 1 and len(name[0]) < 5 and name[0].replace(".", "").isdigit()
    return name if telling and len(name) <= _MAX_NAME_WORDS and not short_number else None


def give_name(record: Record, text: str, *, identifies: bool) -> None:
    if name := name_of(text):
        record.names[name] = identifies or record.names.get(name, False)
        if identifies and (
            not record.title or (any(map(str.isdigit, record.title)) and text.replace(" ", "").isalpha())
        ):
            record.title = text


@lru_cache(maxsize=4096)
def _field_traits(name: str) -> tuple[frozenset[str], str | None, bool]:
    leaf = name.rpartition(".")[2]
    parts = [part.lower() for part in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|%", leaf)]
    about = words.concepts(name)
    unit = "money" if about & words.MONEY - {"total", "amount", "credit"} else units.of_field(parts)
    return about, unit, "." not in name and _IDENTITY_FIELD.search(leaf) is not None


class _Reader:
    def __init__(self, shown: Shown, topic: frozenset[str]) -> None:
        self._shown = shown
        self._topic = topic

    def add(self, record: Record, name: str, data: Any) -> None:
        if isinstance(data, dict):
            keyed = data and all(isinstance(item, dict) for item in data.values())
            if keyed and (_alike(list(data.values())) or any(map(str.isdigit, "".join(data)))):
                self._add_members(record, name, list(data.items()))
            else:
                for key, item in data.items():
                    self.add(record, f"{name}.{key}" if name else key, item)
        elif isinstance(data, list):
            self._add_members(record, name, list(enumerate(data)))
        else:
            record.fields[name] = data
            self._add_scalar(record, name, data)

    def _child(self, parent: Record, name: str, key: str | int) -> Record:
        path = f"{parent.path}.{name}" if name else parent.path
        child = Record(
            parent.step,
            f"{path}[{key}]" if isinstance(key, int) else f"{path}.{key}",
            f"{parent.shape}.{name}[]",
            parent,
        )
        parent.children.append(child)
        self._shown.records.append(child)
        return child

    def _add_members(self, record: Record, name: str, items: list[tuple[Any, Any]]) -> None:
        members = []
        for key, item in items:
            if isinstance(item, dict | list):
                members.append(member := self._child(record, name, key))
                if isinstance(key, str):
                    give_name(member, key, identifies=True)
                    self._add_text(member, "id", key, frozenset())
                is_row = isinstance(item, list) and not any(isinstance(cell, dict | list) for cell in item)
                self.add(member, "", {str(n): cell for n, cell in enumerate(item)} if is_row else item)
            else:
                self._add_scalar(record, name, item, listed=True)
        _identify_by_first_column(members)
        record.fields.setdefault(name, [item for _, item in items if not isinstance(item, dict | list)] or members)
        path = f"{record.path}.{name}" if name else record.path
        self._shown.collections.append(
            Collection(record.step, path, words.concepts(name) or self._topic, len(items), members)
        )

    def _add_scalar(self, record: Record, name: str, data: Any, *, listed: bool = False) -> None:
        about, unit, identifies = _field_traits(name)
        if isinstance(data, bool) or data is None:
            return
        if isinstance(data, int | float):
            if value := of_number(data, unit):
                record.facts.append(Fact(value, record, name, about or self._topic))
                if identifies:
                    give_name(record, str(data), identifies=True)
            return
        text = str(data)
        if name and len(text) <= 80:
            if not listed:
                give_name(record, text, identifies=identifies)
            self._add_text(record, name, text, about or self._topic, unit)
        elif not name and (only := next(values_in(text[:60]), None)) and only.text == text.strip().lstrip("-"):
            self._add_text(record, name, text, self._topic)
        else:
            self._add_prose(record, name, text, about)

    def _add_text(self, record: Record, name: str, text: str, about: frozenset[str], unit: str | None = None) -> None:
        read = _values_of_field if len(text) <= _MAX_REMEMBERED_CHARS else _values_of_field.__wrapped__
        for value, topic in read(text, name == "id", about, unit):
            record.facts.append(Fact(value, record, name, topic, text))

    def _add_prose(self, parent: Record, name: str, text: str, about: frozenset[str]) -> None:
        """Each sentence with a value in it is a record, and the words beside the value stand in for a field."""
        for sentence in _SENTENCE_END.split(text):
            read = _values_of_sentence if len(sentence) <= _MAX_REMEMBERED_CHARS else _values_of_sentence.__wrapped__
            if not (found := read(sentence)):
                continue
            record = Record(parent.step, parent.path, f"{parent.shape}.{name}.text", parent, prose=True)
            self._shown.records.append(record)
            parent.children.append(record)
            for value, beside in found:
                record.facts.append(Fact(value, record, name, beside | about | self._topic, sentence))
                if value.kind == "id":
                    give_name(record, value.text, identifies=True)


# Results repeat their fields, and runs their prompts. Facts then share a value, so nothing may change one later.
@lru_cache(maxsize=4096)
def _values_of_field(text: str, is_key: bool, about: frozenset[str], unit: str | None) -> tuple[_Labelled, ...]:
    found = list(values_in(text))
    for value in found:
        # In a column of amounts, a long run of digits is an amount too.
        if value.kind == "id" and value.readings and value.text[0] != "0" and not is_key and about.isdisjoint(_LABELS):
            value.kind = "number"
        if value.kind == "number" and len(value.text) + 1 >= len(text):
            value.unit = value.unit or unit
    return tuple((value, about | beside if (beside := _beside(text, value)) else about) for value in found)


@lru_cache(maxsize=2048)
def _values_of_sentence(sentence: str) -> tuple[_Labelled, ...]:
    found = list(values_in(sentence))
    ends = [0, *(value.end for value in found)]
    starts = [*(value.start for value in found[1:]), len(sentence)]
    labelled = []
    for value, left, right in zip(found, ends, starts, strict=False):
        before = sentence[max(left, value.start - _PROSE_REACH) : value.start]
        labelled.append((value, words.concepts(f"{before} {sentence[value.end : min(right, value.end + 24)]}")))
    return tuple(labelled)


def _identify_by_first_column(rows: list[Record]) -> None:
    """Whatever it is called, a first column with another word in each row says which row is which."""
    if len(rows) < 2 or any(row.title for row in rows):
        return
    cells = [next(iter(row.fields.values()), None) for row in rows]
    if all(isinstance(cell, str) and re.search(r"[^\W\d]{2}|[A-Z]-\d", cell) for cell in cells) and len(
        set(cells)
    ) == len(rows):
        for row, cell in zip(rows, cells, strict=True):
            give_name(row, str(cell), identifies=True)


def _beside(text: str, value: Value) -> frozenset[str]:
    """In "Suite 995", or in a sentence, the words say more than the field's name does."""
    count = len(text.split())
    is_telling = value.kind == "number" and ((count == 2 and not value.unit) or count >= _SENTENCE_WORDS)
    return words.concepts(text) if is_telling else frozenset()


def _alike(items: list[dict[str, Any]]) -> bool:
    return len(items) > 1 and all(items[0].keys() <= item.keys() or item.keys() <= items[0].keys() for item in items)
