"""Finds the agents whose spans are open around a piece of code, or start inside it."""

import sys
import weakref
from collections.abc import Iterable
from contextvars import ContextVar
from typing import Protocol

from opentelemetry import trace
from opentelemetry.sdk.trace import Span

from otel_promises._dialects.roles import find_role
from otel_promises._dialects.tree import Node
from otel_promises._instrument.sdk_records import convert_span

MAX_WATCHED_SPANS = 32
_MAX_DEPTH = 200
_LANGCHAIN = "openinference.instrumentation.langchain"


class Watcher(Protocol):
    """A processor that can find an open span by its trace id and span id."""

    def find_open(self, key: tuple[int, int]) -> Span | None: ...


watchers: weakref.WeakSet[Watcher] = weakref.WeakSet()
# Where it is set, the first spans that start in this context are added to it.
started: ContextVar[list[Span] | None] = ContextVar("otel_promises.started", default=None)


def find_current_span() -> trace.Span:
    """OpenInference's LangChain spans never become the current one, so that package is asked too."""
    current = trace.get_current_span()
    ask = getattr(sys.modules.get(_LANGCHAIN), "get_current_span", None)
    theirs = ask() if ask else None
    is_inner = isinstance(theirs, Span) and (theirs.start_time or 0) > (getattr(current, "start_time", 0) or 0)
    return theirs if is_inner and theirs else current


def list_agents_around(current: trace.Span) -> list[str]:
    """The names of the open agents at and above a span, the nearest first."""
    above = [current] if isinstance(current, Span) else []
    while above and len(above) < _MAX_DEPTH and (parent := above[-1].parent):
        found = next(filter(None, (watcher.find_open(parent[:2]) for watcher in list(watchers))), None)
        if found is None:
            break
        above.append(found)
    names = [_name_agent(span) for span in above if find_role(span.attributes or {}) == "agent"]
    # OpenInference's LangChain spans have no attributes until they end. The outermost is named after its graph.
    graphs = [
        span.name for span in above if span.instrumentation_scope and span.instrumentation_scope.name == _LANGCHAIN
    ]
    return list(dict.fromkeys(filter(None, names or graphs[-1:])))


def find_first_agent(spans: Iterable[Span]) -> str | None:
    """The name of the first agent among these spans, else the agent that a graph or a model call among them names."""
    roles = [(find_role(span.attributes or {}), span) for span in spans]
    ranked = (span for wanted in ("agent", "chain", "model") for role, span in roles if role == wanted)
    return next(filter(None, map(_name_agent, ranked)), None)


def _name_agent(span: Span) -> str | None:
    """Return the name that the analyzer will give this span's agent."""
    record = convert_span(span)
    return Node(record, find_role(record.attributes), []).reading.agent
