"""What Jaeger and Zipkin share: OTLP's own fields folded into tags and annotations, and span ids used twice."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from otel_promises._formats import fields
from otel_promises._model.span import Event, Link, Span
from otel_promises._text import loose_json


def lift_tags(span: Span) -> Span:
    """The span with status, kind, scope, links and dropped counts moved from its tags back to their fields."""
    tags = dict(span.attributes)
    tags.pop("internal.span.format", None)
    status, message = fields.parse_status(tags.pop("otel.status_code", span.status)), span.status_message
    if (error := tags.pop("error", False)) not in (False, "false"):
        status = "error"
        message = message if error in (True, "true") else str(error)
    message = str(tags.pop("otel.status_description", message))
    scope = {
        part: str(tags.pop(f"otel.scope.{part}", None) or old)
        for part, known in (("name", span.origin.scope_name), ("version", span.origin.scope_version))
        for old in [tags.pop(f"otel.library.{part}", known)]
    }
    links = [_parse_link(tags.pop(key)) for key in list(tags) if key.startswith("otlp.link.")]
    return replace(
        span,
        kind=fields.parse_span_kind(tags.pop("span.kind", span.kind)),
        trace_state=str(tags.pop("w3c.tracestate", span.trace_state)),
        dropped_attributes=fields.parse_count(tags.pop("otel.dropped_attributes_count", span.dropped_attributes)),
        dropped_events=fields.parse_count(tags.pop("otel.dropped_events_count", span.dropped_events)),
        dropped_links=fields.parse_count(tags.pop("otel.dropped_links_count", span.dropped_links)),
        status=status,
        status_message=message,
        attributes=tags,
        links=(*span.links, *links),
        origin=replace(span.origin, scope_name=scope["name"], scope_version=scope["version"]),
    )


def parse_annotation(text: str, time_ns: int) -> Event:
    """The SDK writes `{"name": {attributes}}`; the Collector writes `name|{attributes}|dropped`."""
    packed = loose_json.parse(text)
    if isinstance(packed, dict) and len(packed) == 1:
        [(name, attributes)] = packed.items()
        if isinstance(attributes, dict):
            return Event(name, time_ns, attributes)
    name, _, rest = text.partition("|")
    body, _, dropped = rest.rpartition("|")
    if isinstance(attributes := loose_json.parse(body), dict) and dropped.isdigit():
        return Event(name, time_ns, attributes, fields.parse_count(dropped))
    return Event(text, time_ns)


def separate_shared_ids(spans: list[Span]) -> list[Span]:
    """Give its own id to a different span under a used id, such as the server half of a Zipkin call.

    Left alone, it would be taken for a re-sent copy and dropped.
    """
    holders = defaultdict(set)
    for span in spans:
        holders[span.trace_id, span.span_id].add(_identify(span))
    servers = {
        (*key, identity[1]): fields.derive_id(key, identity)
        for key, identities in holders.items()
        for identity in sorted(identities)[1:]
        if identity[0]
    }
    separated = []
    for span in spans:
        key, identity = (span.trace_id, span.span_id), _identify(span)
        if identity != min(holders[key]):
            parent = span.span_id if span.kind == "server" else span.parent_span_id
            span = replace(span, span_id=fields.derive_id(key, identity), parent_span_id=parent)
        elif span.parent_span_id and (server := servers.get((span.trace_id, span.parent_span_id, identity[1]))):
            span = replace(span, parent_span_id=server)
        separated.append(span)
    return separated


def _identify(span: Span) -> tuple[bool, str, int, str]:
    return span.kind == "server", span.origin.service or "", span.start_ns, span.name


def _parse_link(packed: Any) -> Link:
    trace, span, state, rest = str(packed).split("|", 3)
    attributes = loose_json.parse(rest.rpartition("|")[0])
    return Link(
        fields.parse_trace_id(trace),
        fields.parse_span_id(span),
        attributes if isinstance(attributes, dict) else {},
        state,
    )
