"""A span of our own, around the user's code."""

import dataclasses
import json
import re
from collections import deque
from collections.abc import Iterator, KeysView, ValuesView
from contextlib import contextmanager
from typing import Any

from opentelemetry import context, trace

from otel_promises._dialects.roles import find_role
from otel_promises._instrument.emitting import emitter
from otel_promises._model.span import Attributes
from otel_promises._text.loose_json import replace_surrogates

# The trace id of an own span that was not sampled, and the private span that stands in for it.
_STAND_IN = context.create_key("otel_promises.stand_in")


class OwnSpan:
    """A span for `record` or `@tool`. If it is not sampled, a private stand-in records it for `verify`."""

    def __init__(self, name: str, attributes: Attributes) -> None:
        self.span = emitter.tracer.start_span(name, attributes=emitter.filter_attributes(attributes))
        self._trace_id = self.span.get_span_context().trace_id
        self._context: context.Context | None = None
        self._stand_in = None if self.span.is_recording() else _start_stand_in(name, attributes)
        open_runs = emitter.open_runs
        self._originals = open_runs.get_originals(self._stand_in or self.span) if open_runs else None

    @property
    def keeps_content(self) -> bool:
        return self._originals is not None or self._exports_content

    @property
    def _exports_content(self) -> bool:
        return emitter.privacy.capture_content and self.span.is_recording()

    def set(self, key: str, value: Any) -> None:
        """Set an attribute. The value is turned into text only if it will be kept."""
        if not self.keeps_content:
            return
        text = to_text(value)
        if self._originals is not None:
            self._originals[key] = text
        if self._exports_content:
            self.span.set_attributes(emitter.filter_attributes({key: text}, self._trace_id))

    @contextmanager
    def activate(self) -> Iterator[None]:
        before = context.get_current()
        context.attach(self._context or self._make_context())
        try:
            yield
        finally:
            # A generator resumes inside whatever it had opened before it yielded.
            self._context = context.get_current()
            # Not `detach`, which logs an error when an abandoned generator is closed from another task.
            context.attach(before)

    def end(self, error: BaseException | None = None) -> None:
        if error is not None and not (isinstance(error, SystemExit) and not error.code):
            said = {"exception.type": type(error).__name__, "exception.message": to_text(error)}
            _mark_failed(self.span, emitter.filter_attributes(said, self._trace_id))
            if self._stand_in:
                _mark_failed(self._stand_in, said)
        self.span.end()
        if self._stand_in:
            self._stand_in.end()

    def _make_context(self) -> context.Context:
        inside = trace.set_span_in_context(self.span)
        return context.set_value(_STAND_IN, (self._trace_id, self._stand_in), inside) if self._stand_in else inside


def find_recorded_span() -> trace.Span:
    """The current span or, where sampling left that out, the one that stands in for the nearest own span."""
    current = trace.get_current_span()
    found: Any = None if current.is_recording() else context.get_value(_STAND_IN)
    span: trace.Span = found[1] if found and found[0] == current.get_span_context().trace_id else current
    return span


def _start_stand_in(name: str, attributes: Attributes) -> trace.Span | None:
    """Start a private span, but only inside a run that is recorded, or for an agent, which starts one."""
    parent = find_recorded_span()
    if emitter.open_runs is None or not (parent.is_recording() or find_role(attributes) == "agent"):
        return None
    above = trace.set_span_in_context(parent if parent.is_recording() else trace.INVALID_SPAN)
    given = {key: value for key, value in attributes.items() if value is not None}
    return emitter.open_runs.private_tracer.start_span(name, above, attributes=given)


def _mark_failed(span: trace.Span, said: dict[str, str]) -> None:
    span.add_event("exception", said)
    span.set_attribute("error.type", said["exception.type"])
    span.set_status(trace.StatusCode.ERROR, ": ".join(filter(None, said.values())))


def to_text(value: Any) -> str:
    """Return the value as a model would be shown it. This never raises, so that no value can break its tool."""
    try:
        if isinstance(value, str | BaseException):
            return str(replace_surrogates(str(value)))
        try:
            return str(replace_surrogates(json.dumps(value, ensure_ascii=False, default=_to_json_value)))
        except (TypeError, ValueError):  # keys that JSON cannot spell, or a cycle
            return str(replace_surrogates(repr(value)))
    except Exception:
        return f"<{type(value).__name__}>"


def get_final_output(answer: Any) -> Any:
    """Return the output of a framework's result object, which holds the whole run; any other value as it is."""
    if re.search(r"RunResult|RunResponse", type(answer).__name__):
        return getattr(answer, "final_output", getattr(answer, "output", answer))
    return answer


def _to_json_value(value: Any) -> Any:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    # A database row, such as sqlite3's, has keys and is no Mapping.
    if callable(getattr(value, "keys", None)) and hasattr(value, "__getitem__"):
        return dict(value)
    if isinstance(value, set | frozenset | deque | ValuesView | KeysView):
        return list(value)
    # Pydantic models, NumPy values, and dates.
    for method in ("model_dump", "tolist", "isoformat"):
        if callable(convert := getattr(value, method, None)):
            return convert()
    has_no_text = str(value) == object.__repr__(value)
    fields = {name: given for name, given in getattr(value, "__dict__", {}).items() if not name.startswith("_")}
    return fields if has_no_text and fields else str(value)
