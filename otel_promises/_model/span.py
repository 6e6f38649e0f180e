"""Spans and log records, as OTLP defines them, whatever format they came in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

Attributes = Mapping[str, Any]

SPAN_KINDS = ("unspecified", "internal", "server", "client", "producer", "consumer")
STATUSES = ("unset", "ok", "error")

# The instrumentation scope of the spans that this package itself makes.
OWN_SCOPE = "otel_promises"

# Marks a span that carries one of our own verdicts. Analysis never looks at such a span.
VERDICT = "otel_promises.verdict"

# What scrubbing leaves in the place of a credential. A mark stands first where the credential holds a number.
PLACEHOLDER = re.compile(r"\[redacted:(\w{8})\]")
NUMBER_MARK, POINT_MARK = "n", "p"

EVALUATION_EVENT = "gen_ai.evaluation.result"

# A span of this name holds one reading of its run by a judge or a person, as JSON in this attribute.
READING_SPAN = "assess run"
READING = "otel_promises.reading"

# A chat transcript travels as spans too: a root that holds its label, and a child for each message.
TRANSCRIPT_LABEL = "otel_promises.transcript.label"
TRANSCRIPT_PREAMBLE = "otel_promises.transcript.preamble"
TRANSCRIPT_MESSAGE = "otel_promises.transcript.message"
TRANSCRIPT_INDEX = "otel_promises.transcript.index"
# On a sub-agent's message, the id of the call that started it; and on the result of such a call, that it is one.
TRANSCRIPT_PARENT_CALL = "otel_promises.transcript.parent_call"
TRANSCRIPT_DELEGATED = "otel_promises.transcript.delegated"
TRANSCRIPT_SCOPE = "otel_promises.transcript"


@dataclass(frozen=True, slots=True)
class Origin:
    """The resource and the instrumentation scope that wrote a record."""

    resource: Attributes = field(default_factory=dict)
    scope_name: str = ""
    scope_version: str = ""
    scope_attributes: Attributes = field(default_factory=dict)
    resource_schema_url: str = ""
    scope_schema_url: str = ""
    resource_dropped_attributes: int = 0
    scope_dropped_attributes: int = 0

    @property
    def service(self) -> str | None:
        name = self.resource.get("service.name")
        return None if name is None else str(name)


@dataclass(frozen=True, slots=True)
class Event:
    """An event of a span."""

    name: str
    time_ns: int = 0
    attributes: Attributes = field(default_factory=dict)
    dropped_attributes: int = 0


@dataclass(frozen=True, slots=True)
class Link:
    """A link from a span to another span."""

    trace_id: str
    span_id: str
    attributes: Attributes = field(default_factory=dict)
    trace_state: str = ""
    flags: int = 0
    dropped_attributes: int = 0


@dataclass(frozen=True, slots=True)
class Span:
    """A span. Ids are in lower-case hex, and times are Unix nanoseconds."""

    trace_id: str
    span_id: str
    parent_span_id: str | None = None
    name: str = ""
    kind: str = "unspecified"
    start_ns: int = 0
    end_ns: int = 0
    status: str = "unset"
    status_message: str = ""
    attributes: Attributes = field(default_factory=dict)
    events: tuple[Event, ...] = ()
    links: tuple[Link, ...] = ()
    origin: Origin = Origin()
    trace_state: str = ""
    flags: int = 0
    dropped_attributes: int = 0
    dropped_events: int = 0
    dropped_links: int = 0


@dataclass(frozen=True, slots=True)
class LogRecord:
    """A log record that belongs to a trace."""

    trace_id: str
    span_id: str
    name: str = ""
    time_ns: int = 0
    observed_ns: int = 0
    body: Any = None
    attributes: Attributes = field(default_factory=dict)
    origin: Origin = Origin()
    severity_number: int = 0
    severity_text: str = ""
    flags: int = 0
    dropped_attributes: int = 0


Record = Span | LogRecord
