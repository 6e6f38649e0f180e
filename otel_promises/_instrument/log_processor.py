"""The log processor, for frameworks that send content as log records."""

import copy
from collections.abc import Iterable, Iterator
from typing import Any

from otel_promises._instrument.drops import DropCounter
from otel_promises._instrument.privacy import Privacy, Redact


class PromiseLogProcessor:
    """Hands `downstream`, a log record processor, a copy of each record under the same rules as for spans.

    It subclasses nothing, because the SDK's base class has moved and changed between the releases that we support.
    """

    def __init__(
        self,
        downstream: Any,
        *,
        capture_content: bool = True,
        redact: Redact = True,
        keep_attributes: Iterable[str] = (),
    ) -> None:
        if not hasattr(downstream, "on_emit"):
            raise TypeError("downstream must be a log record processor, such as BatchLogRecordProcessor(exporter)")
        self._downstream = downstream
        self._privacy = Privacy(capture_content, redact, keep_attributes)
        self._drops = DropCounter()

    @property
    def dropped(self) -> dict[str, int]:
        """How much was given up so far, by cause."""
        return dict(self._drops.counts)

    def on_emit(self, log_record: Any) -> None:
        try:
            self._downstream.on_emit(self._copy_for_export(log_record))
        except Exception as error:
            self._drops.add("downstream_failed", error=error)

    def enabled(self, **context: Any) -> bool:
        return True

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        try:
            return self._downstream.force_flush(timeout_millis) is not False
        except Exception as error:
            self._drops.add("downstream_failed", error=error)
            return False

    def shutdown(self, *args: Any, **kwargs: Any) -> None:
        try:
            self._downstream.shutdown(*args, **kwargs)
        except Exception as error:
            self._drops.add("downstream_failed", error=error)

    def _copy_for_export(self, emitted: Any) -> Any:
        original = emitted.log_record
        attributes = original.attributes or {}
        withhold, trace_id = self._privacy.must_withhold(_list_names(original)), original.trace_id or 0
        kept = self._privacy.filter_attributes(trace_id, attributes, withhold=withhold)
        body = None if withhold else self._privacy.scrub(trace_id, original.body)
        if kept is attributes and body is original.body:
            return emitted
        record = copy.copy(original)
        record.attributes, record.body = kept, body
        wrapper = copy.copy(emitted)
        wrapper.log_record = record
        return wrapper


def is_agent_record(emitted: Any) -> bool:
    return any(name.startswith("gen_ai.") for name in _list_names(emitted.log_record))


def _list_names(record: Any) -> Iterator[str]:
    attributes = record.attributes or {}
    yield from (record.event_name or "", str(attributes.get("event.name", "")), *attributes)
