"""The span processor."""

import weakref
from collections.abc import Iterable

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from otel_promises._instrument import copies
from otel_promises._instrument.drops import DropCounter
from otel_promises._instrument.inference import TagInferrer, Tags
from otel_promises._instrument.privacy import Privacy, Redact
from otel_promises._instrument.sdk_records import copy_attributes


class PromiseSpanProcessor(SpanProcessor):
    """Tags agent spans with `promise.*` attributes. It never raises into the agent.

    With `downstream`, that processor gets a tagged copy of each span, with credentials scrubbed (`redact` takes more
    patterns, or False) and, if `capture_content` is False, with no prompts, arguments or results: only a fixed list of
    attributes stays, which `keep_attributes` extends.

    With none, it tags the spans that other processors export. It cannot remove anything from those.
    """

    def __init__(
        self,
        downstream: SpanProcessor | None = None,
        *,
        capture_content: bool = True,
        redact: Redact = True,
        keep_attributes: Iterable[str] = (),
    ) -> None:
        if downstream is None and (not capture_content or not isinstance(redact, bool)):
            raise ValueError("capture_content and redact need a processor to wrap: PromiseSpanProcessor(downstream)")
        if downstream is not None and not hasattr(downstream, "on_end"):
            raise TypeError("downstream must be a span processor, such as BatchSpanProcessor(exporter)")
        self._downstream = downstream
        self._privacy = Privacy(capture_content, redact, keep_attributes)
        self._drops = DropCounter()
        self._inference = TagInferrer(self._drops)
        self._closing: weakref.WeakKeyDictionary[Span, Tags] = weakref.WeakKeyDictionary()

    @property
    def dropped(self) -> dict[str, int]:
        """How much was given up so far, by cause."""
        return dict(self._drops.counts)

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        try:
            self._inference.start(span)
            if self._downstream is None and (tags := self._inference.infer_start_tags(span)):
                span.set_attributes(tags)
        except Exception as error:
            self._drops.add("tagging_failed", error=error)
        try:
            if self._downstream is not None:
                self._downstream.on_start(span, parent_context=parent_context)
        except Exception as error:
            self._drops.add("downstream_failed", error=error)

    def _on_ending(self, span: Span) -> None:
        try:
            if self._downstream is not None:
                if hook := getattr(self._downstream, "_on_ending", None):
                    hook(span)
            # SDK 1.40 to 1.45 call this hook too, but log a warning for each write and ignore it.
            elif hasattr(span, "_ending_thread"):
                tags = self._closing[span] = self._inference.infer_end_tags(span, attributes := copy_attributes(span))
                if not tags.items() <= attributes.items():
                    span.set_attributes(tags)
        except Exception as error:
            self._drops.add("tagging_failed" if self._downstream is None else "downstream_failed", error=error)

    def on_end(self, span: ReadableSpan) -> None:
        tags: Tags = {}
        attributes = None
        try:
            attributes = copy_attributes(span)
            live = self._inference.find_live_span(span) if self._downstream is None else None
            written = self._closing.pop(live, None) if live else None
            tags = self._inference.infer_end_tags(span, attributes) if written is None else written
            self._inference.forget(span)
            if live and not tags.items() <= attributes.items():
                # The only way to the processors of this span's own provider, which need not be the global one.
                live._span_processor.on_end(copies.make_companion(span, tags))
        except Exception as error:
            self._drops.add("tagging_failed", error=error)
        try:
            if self._downstream is not None:
                # A span that cannot be scrubbed is dropped, never sent as it is.
                tagged = attributes or copy_attributes(span)
                tagged.update(tags)
                self._downstream.on_end(copies.copy_for_export(span, tagged, self._privacy))
        except Exception as error:
            self._drops.add("downstream_failed", error=error)

    def force_flush(self, timeout_millis: int = 30000) -> bool:
        try:
            return self._downstream is None or self._downstream.force_flush(timeout_millis) is not False
        except Exception as error:
            self._drops.add("downstream_failed", error=error)
            return False

    def shutdown(self) -> None:
        try:
            if self._downstream is not None:
                self._downstream.shutdown()
        except Exception as error:
            self._drops.add("downstream_failed", error=error)
