"""An ended span cannot be changed, so what we hand on is a copy or a companion."""

from collections.abc import Sequence
from typing import Any

from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, Status

from otel_promises import semconv
from otel_promises._instrument.privacy import Privacy
from otel_promises._model.span import OWN_SCOPE, Attributes
from otel_promises._model.version import __version__

_SCOPE = InstrumentationScope(OWN_SCOPE, __version__)
# Private to the SDK. Should it rename one, every span takes the slower way.
_SWAPPED_FIELDS = {"_name", "_attributes", "_events", "_links"}


class _Copy(ReadableSpan):
    """It keeps the original's counts of what was dropped, which a rebuilt span would reset to zero."""

    def __init__(self, original: ReadableSpan, name: str, attributes: Attributes, **parts: Any) -> None:
        span_type = getattr(original, "_type_value", None)  # from SDK 1.46
        super().__init__(
            name,
            original.get_span_context(),
            original.parent,
            original.resource,
            attributes,
            kind=original.kind,
            start_time=original.start_time,
            end_time=original.end_time,
            instrumentation_scope=original.instrumentation_scope,
            **parts,
            **({"_type": span_type} if span_type else {}),
        )
        self._dropped = original.dropped_attributes, original.dropped_events, original.dropped_links

    @property
    def dropped_attributes(self) -> int:
        return self._dropped[0]

    @property
    def dropped_events(self) -> int:
        return self._dropped[1]

    @property
    def dropped_links(self) -> int:
        return self._dropped[2]


def for_export(span: ReadableSpan, attributes: Attributes, privacy: Privacy) -> ReadableSpan:
    """With these attributes in place of its own."""
    withhold = privacy.withholds(attributes)
    name, redactor = span.name, privacy.redactor
    if withhold or (redactor and not redactor.finds_nothing_in(str(name), attributes)):
        name, attributes = privacy.scrubbed(name), privacy.attributes(attributes, withhold=withhold)
    if _is_bare(span):
        copy = object.__new__(ReadableSpan)
        copy.__dict__ = span.__dict__ | {"_name": name, "_attributes": attributes, "_events": (), "_links": ()}
        return copy
    description = None if withhold else privacy.scrubbed(span.status.description)
    events: Sequence[Event] = [_event(event, privacy, withhold=withhold) for event in span.events]
    return _Copy(
        span,
        name,
        attributes,
        events=events,
        links=[_link(link, privacy, withhold=withhold) for link in span.links],
        status=span.status if description is span.status.description else Status(span.status.status_code, description),
    )


def companion(span: ReadableSpan, tags: Attributes) -> ReadableSpan:
    """A child of no duration that carries the tags which its parent could not take."""
    own = span.get_span_context()
    assert own is not None
    span_id = RandomIdGenerator().generate_span_id()
    return ReadableSpan(
        f"promise.{tags.get(semconv.PROMISE_ACT, 'shown')}",
        SpanContext(own.trace_id, span_id, False, own.trace_flags, own.trace_state),
        own,
        span.resource,
        dict(tags),
        links=[Link(own)],
        start_time=span.end_time,
        end_time=span.end_time,
        instrumentation_scope=_SCOPE,
    )


def _is_bare(span: ReadableSpan) -> bool:
    """Most spans have only a name and attributes to scrub, and nothing dropped. They need not be built anew."""
    fields = span.__dict__
    if type(span) is not ReadableSpan or not fields.keys() >= _SWAPPED_FIELDS or span.status.description:
        return False
    events, links = fields["_events"], fields["_links"]
    dropped = (
        getattr(fields["_attributes"], "dropped", 0) + getattr(events, "dropped", 0) + getattr(links, "dropped", 0)
    )
    return not (dropped or events or links)


def _event(event: Event, privacy: Privacy, *, withhold: bool) -> Event:
    attributes = event.attributes or {}
    kept = privacy.attributes(attributes, withhold=withhold or privacy.withholds({event.name: None}))
    return event if kept is attributes else Event(event.name, kept, event.timestamp)


def _link(link: Link, privacy: Privacy, *, withhold: bool) -> Link:
    attributes = link.attributes or {}
    kept = privacy.attributes(attributes, withhold=withhold)
    return link if kept is attributes else Link(link.context, kept)
