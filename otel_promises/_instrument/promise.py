"""Declared promises. Each act is one short span, linked to the offer."""

import base64
import inspect
import json
import uuid
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from numbers import Real
from typing import Any, Self

from opentelemetry import trace

from otel_promises import semconv
from otel_promises._instrument.drops import log
from otel_promises._instrument.emitting import emitter
from otel_promises._model.errors import InputError

_TOKEN_PREFIX = "promise1."
_OUTCOMES = {True: "kept", False: "broken", None: "unknown"}
_WORDS = dict.fromkeys(("yes", "true", "kept", "pass", "passed", "ok", "1"), True)
_WORDS |= dict.fromkeys(("no", "false", "broken", "fail", "failed", "0", ""), False)


@dataclass(frozen=True)
class Promise:
    """An offer that was made. Get one from `offer()` or `Promise.from_token()`."""

    id: str
    name: str
    _promiser: str = field(repr=False)
    _promisee: str | None = field(default=None, repr=False)
    _version: str | None = field(default=None, repr=False)
    # The trace id, span id and trace flags of the offer's span.
    _origin: tuple[int, int, int] = field(default=(0, 0, 0), repr=False)

    @property
    def token(self) -> str:
        """Text that stands for this promise in another process. It holds names and ids, and no body."""
        fields = [self.id, self.name, self._promiser, self._promisee, self._version, self._origin]
        return _TOKEN_PREFIX + base64.urlsafe_b64encode(json.dumps(fields).encode()).decode().rstrip("=")

    @classmethod
    def from_token(cls, token: str) -> Self:
        try:
            encoded = token.strip().split(_TOKEN_PREFIX, 1)[1]
            id_, name, promiser, promisee, version, (trace_id, span_id, flags) = json.loads(
                base64.urlsafe_b64decode(encoded + "==")
            )
            return cls(str(id_), str(name), str(promiser), promisee, version, (int(trace_id), int(span_id), int(flags)))
        except (ValueError, TypeError, IndexError, AttributeError):
            raise InputError("not a promise token: pass on `promise.token` unchanged") from None

    def accept(self, *, by: str, body: str | None = None) -> None:
        """`body` is what the acceptor took the offer to be, where that is worth saying."""
        self._record_act("accept", {semconv.PROMISE_PROMISEE: by, semconv.PROMISE_BODY: body})

    def refuse(self, *, by: str, reason: str | None = None) -> None:
        self._record_act("refuse", {semconv.PROMISE_PROMISEE: by, semconv.PROMISE_REASON: reason})

    def assess(self, *, kept: bool | None, by: str, criterion: str | None = None, reason: str | None = None) -> None:
        """`kept=None` records a check that could not tell."""
        self._assess(kept, by, criterion, reason)

    def withdraw(self, *, reason: str | None = None) -> None:
        self._record_act("withdraw", {semconv.PROMISE_REASON: reason})

    def _assess(self, given: object, by: str, criterion: str | None, reason: object) -> bool | None:
        kept = _read_kept(given)
        judged = {semconv.PROMISE_OUTCOME: _OUTCOMES[kept], semconv.PROMISE_ASSESSOR: by}
        self._record_act("assess", {**judged, semconv.PROMISE_CRITERION: criterion, semconv.PROMISE_REASON: reason})
        return kept

    def _record_act(self, act: str, details: dict[str, Any], time_ns: int | None = None) -> trace.SpanContext:
        trace_id, span_id, flags = self._origin
        offered = trace.SpanContext(trace_id, span_id, True, trace.TraceFlags(flags))
        # Outside any span the act joins the offer's trace, and so its run.
        adrift = offered.is_valid and not trace.get_current_span().get_span_context().is_valid
        attributes = {
            semconv.PROMISE_ACT: act,
            semconv.PROMISE_ID: self.id,
            semconv.PROMISE_NAME: self.name,
            semconv.PROMISE_PROMISER: self._promiser,
            semconv.PROMISE_PROMISEE: self._promisee,
            semconv.PROMISE_VERSION: self._version,
        } | details
        span = emitter.tracer.start_span(
            f"promise.{act} {self.name}",
            context=trace.set_span_in_context(trace.NonRecordingSpan(offered)) if adrift else None,
            attributes=emitter.filter_attributes(
                {key: str(value) for key, value in attributes.items() if value is not None}
            ),
            links=[trace.Link(offered)] if offered.is_valid else [],
            start_time=time_ns,
        )
        span.end(time_ns)
        return span.get_span_context()


def offer(
    name: str,
    *,
    by: str,
    to: str | None = None,
    body: str | None = None,
    constraint: str | None = None,
    expires: timedelta | datetime | None = None,
    version: str | None = None,
    supersedes: Promise | None = None,
) -> Promise:
    """Record that `by` promises `body` to `to`, or to anyone. A time with no zone is taken as local."""
    if not isinstance(expires, timedelta | datetime | None):
        raise TypeError("expires takes a timedelta or a datetime, such as timedelta(minutes=10)")
    deadline = datetime.now(UTC) + expires if isinstance(expires, timedelta) else expires
    details = {
        semconv.PROMISE_EXPIRES: deadline and deadline.astimezone(UTC).isoformat().replace("+00:00", "Z"),
        semconv.PROMISE_SUPERSEDES: supersedes and supersedes.id,
    }
    return offer_at(None, name, by, to, body, constraint, version, details)


def offer_at(
    time_ns: int | None,
    name: str,
    by: str,
    to: str | None,
    body: str | None,
    constraint: str | None,
    version: str | None = None,
    details: dict[str, Any] | None = None,
) -> Promise:
    promise = Promise(uuid.uuid4().hex, name, by, to, version)
    terms = {semconv.PROMISE_BODY: body, semconv.PROMISE_CONSTRAINT: constraint}
    context = promise._record_act("offer", terms | (details or {}), time_ns)
    return replace(promise, _origin=(context.trace_id, context.span_id, int(context.trace_flags)))


def _read_kept(given: object) -> bool | None:
    """The text "no", a score of 0.1 and a check that was never awaited are all true to Python, and none means kept."""
    if given is None:
        return None
    if isinstance(given, str):
        kept = _WORDS.get(given.strip(" .!\n").lower())
    elif callable(given) or inspect.isawaitable(given) or (isinstance(given, Real) and given not in (0, 1)):
        kept = None
    else:
        try:
            return bool(given)
        except Exception:  # an array of several truths
            kept = None
    _warn_of_kept(type(given).__name__, _OUTCOMES[kept])
    return kept


@cache
def _warn_of_kept(kind: str, outcome: str) -> None:
    log.warning("otel-promises takes True, False or None for `kept`. It got a %s, and recorded %s.", kind, outcome)
