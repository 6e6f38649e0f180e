"""A span of our own, around the user's code."""

import dataclasses
import json
import re
from collections import deque
from collections.abc import Iterator, KeysView, ValuesView
from contextlib import contextmanager
from typing import Any

from opentelemetry import context, trace

from otel_promises._instrument.emitting import emitter
from otel_promises._model.loose_json import well_formed
from otel_promises._model.span import Attributes


class OwnSpan:
    def __init__(self, name: str, attributes: Attributes) -> None:
        self.span = emitter.tracer.start_span(name, attributes=emitter.allowed(attributes))
        self._trace_id = self.span.get_span_context().trace_id
        self._context: context.Context | None = None

    @property
    def keeps_content(self) -> bool:
        return emitter.privacy.capture_content and self.span.is_recording()

    def set(self, key: str, value: Any) -> None:
        """The value is turned into text only where someone will keep it."""
        if self.keeps_content:
            self.span.set_attributes(emitter.allowed({key: as_text(value)}, self._trace_id))

    @contextmanager
    def current(self) -> Iterator[None]:
        before = context.get_current()
        context.attach(self._context or trace.set_span_in_context(self.span))
        try:
            yield
        finally:
            # A generator resumes inside whatever it had opened before it yielded.
            self._context = context.get_current()
            # Not `detach`, which logs an error when an abandoned generator is closed from another task.
            context.attach(before)

    def end(self, error: BaseException | None = None) -> None:
        if error is not None and not (isinstance(error, SystemExit) and not error.code):
            kind = type(error).__name__
            said = emitter.allowed({"exception.type": kind, "exception.message": as_text(error)}, self._trace_id)
            self.span.add_event("exception", said)
            self.span.set_attribute("error.type", kind)
            self.span.set_status(trace.StatusCode.ERROR, ": ".join(filter(None, said.values())))
        self.span.end()


def as_text(value: Any) -> str:
    """As a model would be shown it. A value that cannot be written down must not break the tool that gave it."""
    try:
        if isinstance(value, str | BaseException):
            return str(well_formed(str(value)))
        try:
            return str(well_formed(json.dumps(value, ensure_ascii=False, default=_plain)))
        except (TypeError, ValueError):  # keys that JSON cannot spell, or a cycle
            return str(well_formed(repr(value)))
    except Exception:
        return f"<{type(value).__name__}>"


def final_output(answer: Any) -> Any:
    """A framework's result object holds the whole run, and only its output was told to the user."""
    if re.search(r"RunResult|RunResponse", type(answer).__name__):
        return getattr(answer, "final_output", getattr(answer, "output", answer))
    return answer


def _plain(value: Any) -> Any:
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
