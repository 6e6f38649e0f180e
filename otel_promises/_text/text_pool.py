"""Records that hold each piece of repeated text once."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from otel_promises._model.span import Attributes, Record, Span
from otel_promises._text import chunks

_MIN_POOLED_CHARS = 64
_BYTES_PER_RECORD = 4096


class Chunked(tuple[str, ...]):
    """A long text, as its chunks."""

    __slots__ = ()


class ChunkedAttributes(Mapping[str, Any]):
    """Attributes whose long texts are joined each time they are asked for."""

    __slots__ = ("stored",)

    def __init__(self, stored: dict[str, Any]) -> None:
        self.stored = stored

    def __getitem__(self, key: str) -> Any:
        value = self.stored[key]
        return "".join(value) if type(value) is Chunked else value

    def __contains__(self, key: object) -> bool:
        return key in self.stored

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self.stored else default

    def copy(self) -> dict[str, Any]:
        return {key: "".join(value) if type(value) is Chunked else value for key, value in self.stored.items()}


class TextPool:
    """Gives records one shared copy of each string, and of each chunk of a long one."""

    def __init__(self) -> None:
        self._texts: dict[str, str] = {}
        # Of the distinct text.
        self.chars = 0
        self._records = 0

    @property
    def size(self) -> int:
        """About how many bytes its records take."""
        return self.chars + _BYTES_PER_RECORD * self._records

    def share_record(self, record: Record) -> Record:
        self._records += 1
        attributes = self.share_attributes(record.attributes)
        if not isinstance(record, Span):
            return replace(record, attributes=attributes, body=self._share_value(record.body))
        events = tuple(replace(event, attributes=self.share_attributes(event.attributes)) for event in record.events)
        return replace(record, attributes=attributes, events=events)

    def share_record_if_long(self, record: Record) -> Record:
        """Pooling a record with no long attribute takes more time than it saves memory."""
        return self.share_record(record) if any(map(_is_long, get_stored_form(record.attributes).values())) else record

    def share_attributes(self, attributes: Attributes) -> Attributes:
        stored = {
            key: Chunked(map(self._share_text, chunks.split(value))) if _is_long(value) else self._share_value(value)
            for key, value in attributes.items()
        }
        return ChunkedAttributes(stored) if Chunked in map(type, stored.values()) else stored

    def _share_value(self, value: Any) -> Any:
        if (kind := type(value)) is str:
            return self._share_text(value) if len(value) >= _MIN_POOLED_CHARS else value
        if kind is dict:
            return {key: self._share_value(item) for key, item in value.items()}
        return kind(map(self._share_value, value)) if kind in (list, tuple) else value

    def _share_text(self, text: str) -> str:
        if (known := self._texts.get(text)) is None:
            self._texts[text] = known = text
            self.chars += len(text)
        return known


def get_stored_form(attributes: Attributes) -> Attributes:
    """For code that needs no long text. Where there is some, it is `Chunked`."""
    return attributes.stored if isinstance(attributes, ChunkedAttributes) else attributes


def count_chars(value: Any) -> int:
    """About how much text an attribute's value, a set of attributes or a log record's body holds."""
    if isinstance(value, str | bytes):
        return len(value)
    if type(value) is Chunked:
        return sum(map(len, value))
    if type(value) is dict:
        value = tuple(value.values())
    elif type(value) is not tuple and isinstance(value, Mapping):
        value = tuple(get_stored_form(value).values())
    if not isinstance(value, list | tuple):
        return 8
    return sum([len(item) if type(item) is str else 8 if type(item) is int else count_chars(item) for item in value])


def _is_long(value: Any) -> bool:
    return type(value) is str and len(value) >= chunks.LONG_CHARS
