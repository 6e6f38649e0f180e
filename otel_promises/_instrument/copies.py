"""Scrubbed and tagged copies of SDK spans, which cannot be changed once they have ended."""

import re
from collections.abc import Iterator
from typing import Any

from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, Status

from otel_promises import semconv
from otel_promises._instrument.privacy import Privacy
from otel_promises._model.span import OWN_SCOPE, Attributes
from otel_promises._model.version import __version__
from otel_promises._text.text_pool import TextPool

_SCOPE = InstrumentationScope(OWN_SCOPE, __version__)
_EVENT_NAME = re.compile(r"exception|(?:gen_ai|ai|llm|promise)(?:\.\w+)+")


class _Copy(ReadableSpan):
    """A copy of a span that keeps the original's dropped counts, which a rebuilt span would reset to zero."""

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


def copy_for_export(span: ReadableSpan, attributes: Attributes, privacy: Privacy) -> ReadableSpan:
    """Return a copy with these attributes in place of its own, and with `privacy` applied."""
    context, name = span.get_span_context(), span.name
    trace_id = context.trace_id if context else 0
    withhold = not privacy.capture_content and privacy.must_withhold(_list_names(span, attributes))
    if withhold or not privacy.is_clean(trace_id, str(name), attributes):
        attributes = privacy.filter_attributes(trace_id, attributes, withhold=withhold)
        name = privacy.scrub(trace_id, name)
    if name is span.name and _is_bare(span):
        copy = object.__new__(ReadableSpan)
        copy.__dict__ = span.__dict__.copy()
        copy._attributes, copy._events, copy._links = attributes, (), ()
    else:
        description = None if withhold else privacy.scrub(trace_id, span.status.description)
        copy = _Copy(
            span,
            name,
            attributes,
            events=[_scrub_event(event, trace_id, privacy, withhold=withhold) for event in span.events],
            links=[_scrub_link(link, trace_id, privacy, withhold=withhold) for link in span.links],
            status=span.status
            if description is span.status.description
            else Status(span.status.status_code, description),
        )
    if span.parent is None:
        privacy.end_trace(trace_id)
    return copy


def copy_into_pool(span: ReadableSpan, attributes: Attributes, pool: TextPool) -> ReadableSpan:
    """A copy whose text is held in the pool."""
    events = [
        Event(event.name, pool.share_attributes(event.attributes or {}), event.timestamp) for event in span.events
    ]
    return _Copy(
        span, span.name, pool.share_attributes(attributes), events=events, links=span.links, status=span.status
    )


def make_companion(span: ReadableSpan, tags: Attributes) -> ReadableSpan:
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
    """Whether the span has no events, links, status text or dropped data, so that a shallow copy will do."""
    given: Any = span
    try:
        # Private to the SDK. Should it rename one, every span takes the slower way.
        events, links = given._events, given._links
        dropped = given._attributes.dropped or events.dropped or links.dropped
        return type(span) is ReadableSpan and not (dropped or events._dq or links._dq or given._status.description)
    except AttributeError:
        return False


def _list_names(span: ReadableSpan, attributes: Attributes) -> Iterator[str]:
    yield from attributes
    for event in span.events:
        yield event.name
        yield from event.attributes or ()


def _scrub_event(event: Event, trace_id: int, privacy: Privacy, *, withhold: bool) -> Event:
    attributes = event.attributes or {}
    kept = privacy.filter_attributes(trace_id, attributes, withhold=withhold)
    # Logging bridges use the message as the event's name.
    is_prose = withhold and not _EVENT_NAME.fullmatch(event.name)
    name = "event" if is_prose else privacy.scrub(trace_id, event.name)
    return event if kept is attributes and name is event.name else Event(name, kept, event.timestamp)


def _scrub_link(link: Link, trace_id: int, privacy: Privacy, *, withhold: bool) -> Link:
    attributes = link.attributes or {}
    kept = privacy.filter_attributes(trace_id, attributes, withhold=withhold)
    return link if kept is attributes else Link(link.context, kept)
