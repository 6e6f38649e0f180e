"""Avoids parsing twice the messages that each prompt repeats, and the spans of a growing run."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import fields, replace
from operator import attrgetter
from typing import Any

import orjson

from otel_promises._dialects.reading import Message, SpanReading, SpanRole
from otel_promises._model.span import LogRecord, Span
from otel_promises._text import chunks, loose_json
from otel_promises._text.text_pool import Chunked, ChunkedAttributes, get_stored_form

# As many conversations as may take turns within one run.
_RECENT_LISTS = 4

_get_fields = attrgetter(*(field.name for field in fields(SpanReading)))
_active: "ContextVar[ReadingCache | None]" = ContextVar("otel_promises.reading_cache", default=None)


class ReadingCache:
    """The parsed spans and messages of one run."""

    def __init__(self) -> None:
        self._readings: dict[tuple[str, str], tuple[Span, SpanRole | None, Sequence[LogRecord], SpanReading]] = {}
        self._longest: dict[tuple[str, str], tuple[Span, int]] = {}
        self._items: dict[tuple[str, int], list[Message]] = {}
        # The text of a list without its closing bracket, the default role, and the list's messages.
        self._lists: deque[tuple[str, str, list[Message]]] = deque(maxlen=_RECENT_LISTS)

    def read_span(
        self, span: Span, role: SpanRole | None, logs: Sequence[LogRecord], read: Callable[[Span], SpanReading]
    ) -> SpanReading:
        """Return a copy of the span's reading, which the caller may change. `read` is called if it is not cached."""
        known = self._readings.get(key := (span.trace_id, span.span_id))
        if known is None or known[0] is not span or known[1:3] != (role, logs):
            is_chunked = isinstance(attributes := span.attributes, ChunkedAttributes)
            token = _active.set(self)
            try:
                reading = read(replace(span, attributes={**attributes}) if is_chunked else span)
            finally:
                _active.reset(token)
            known = self._readings[key] = span, role, logs, reading
        return SpanReading(*_get_fields(known[3]))

    def measure_longest_string(self, span: Span) -> int:
        """Return the length of the longest string among the attributes of the span and its events."""
        known = self._longest.get(key := (span.trace_id, span.span_id))
        if known is None or known[0] is not span:
            holders = (span.attributes, *(event.attributes for event in span.events))
            values = [value for attributes in holders for value in get_stored_form(attributes).values()]
            lengths = [len(value) for value in values if type(value) is str]
            lengths += [sum(map(len, value)) for value in values if type(value) is Chunked]
            known = self._longest[key] = span, max(lengths, default=0)
        return known[1]

    def read_messages(self, text: str, role: str, items: "_Items", split: "_Split") -> list[Message] | None:
        earlier, rest = self._pop_prefix(text, role)
        if (value := [] if rest is None else loose_json.parse(rest)) is None:
            return None
        found = earlier + [message for item in items(value, role) for message in self._split(item, role, split)]
        if found and text[0] + text[-1] == "[]":
            self._lists.append((text[:-1], role, found))
        return list(found)

    def _pop_prefix(self, text: str, role: str) -> tuple[list[Message], str | None]:
        """Return the messages of an earlier list that is a prefix of this one, and the rest as a JSON list."""
        for place, (opening, its_role, messages) in enumerate(self._lists):
            if its_role == role and text[len(opening) : len(opening) + 1] in (",", "]") and text.startswith(opening):
                del self._lists[place]
                return messages, None if text[len(opening) :] == "]" else "[" + text[len(opening) + 1 :]
        return [], text

    def _split(self, item: Any, role: str, split: "_Split") -> list[Message]:
        try:
            key = role, hash(orjson.dumps(item))
        except TypeError:  # a Python literal may hold what JSON cannot
            return split(item, role)
        if (known := self._items.get(key)) is None:
            known = self._items[key] = split(item, role)
        return known


_Items = Callable[[Any, str], Iterable[Any]]
_Split = Callable[[Any, str], list[Message]]


def read_long_text(value: Any, role: str, items: _Items, split: _Split) -> list[Message] | None:
    """The messages of a long prompt, shared with the prompts before it. None where it has to be read the plain way."""
    cache = _active.get() if type(value) is str and len(value) >= chunks.LONG_CHARS else None
    return cache.read_messages(value, role, items, split) if cache else None
