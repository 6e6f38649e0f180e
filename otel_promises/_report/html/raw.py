"""The raw attributes of a step's span and logs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from otel_promises._model.run import Step
from otel_promises._model.span import LogRecord, Record
from otel_promises._text import loose_json

_MIN_VALUE_CHARS = 120


class RawFields:
    """A run's spans and logs, indexed by span."""

    def __init__(self, records: Sequence[Record]) -> None:
        self._by_span: dict[tuple[str, str], list[Record]] = defaultdict(list)
        for record in sorted(records, key=lambda record: isinstance(record, LogRecord)):
            self._by_span[record.trace_id, record.span_id].append(record)

    def get_records(self, step: Step) -> list[Record]:
        return self._by_span.get((step.trace_id, step.span_id), [])

    def list_fields(self, step: Step, chars: int) -> list[tuple[str, str, int]]:
        """Return (name, value, characters cut) for each field, in about `chars` characters in all."""
        fields = [pair for record in self.get_records(step) for pair in _read_fields(record)]
        most = max(chars // _MIN_VALUE_CHARS, 30)
        texts = [
            (name, value if isinstance(value, str) else loose_json.format_text(value)) for name, value in fields[:most]
        ]
        room = max(chars // max(sum(len(text) > _MIN_VALUE_CHARS for _, text in texts), 1), _MIN_VALUE_CHARS)
        shown = [(name[:300], text[:room], max(len(text) - room, 0)) for name, text in texts]
        return [*shown, ("…", f"{len(fields) - most:,} more fields", 0)] if fields[most:] else shown


def _read_fields(record: Record) -> Iterator[tuple[str, Any]]:
    if isinstance(record, LogRecord):
        yield f"log {record.name}", record.body
        yield from ((f"log {record.name}: {name}", value) for name, value in record.attributes.items())
        return
    yield from (("span", record.name), ("trace id", record.trace_id), ("span id", record.span_id))
    yield "status", f"{record.status} {record.status_message}".strip()
    yield from record.attributes.items()
    for event in record.events:
        yield from ((f"event {event.name}: {name}", value) for name, value in event.attributes.items())
    yield "scope", f"{record.origin.scope_name} {record.origin.scope_version}".strip()
    yield from ((f"resource: {name}", value) for name, value in record.origin.resource.items())
