"""The promise tags of a span that declared none."""

import sys
import threading
import weakref
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan, Span

from otel_promises import semconv
from otel_promises._dialects.roles import outcome_of_guard, role_of
from otel_promises._instrument import forks, outcomes
from otel_promises._instrument.drops import Drops

Tags = dict[str, Any]
Key = tuple[int, int]

MAX_WAITING_SCOPES = 4096
MAX_OFFERS_PER_SCOPE = 128

_NAME_KEYS = {
    "tool": ("gen_ai.tool.name", "tool.name", "ai.toolCall.name"),
    "agent": ("gen_ai.agent.name", "agent.name", "ai.telemetry.functionId"),
    "guard": ("gen_ai.evaluation.name",),
}


@dataclass(frozen=True, slots=True)
class _Offer:
    id: str
    end_ns: int
    sound: bool


class Inference:
    def __init__(self, drops: Drops) -> None:
        self._drops = drops
        # Weak, so a span that never ends costs nothing once the agent lets go of it.
        self._open: weakref.WeakValueDictionary[Key, Span] = weakref.WeakValueDictionary()
        self._started_in_cleanup: weakref.WeakSet[Span] = weakref.WeakSet()
        self.reset()
        forks.reset_in_children(self)

    def reset(self) -> None:
        # Reentrant, because the garbage collector may end a span in the middle of another's ending.
        self._lock = threading.RLock()
        # Results that no model call has been shown yet, by the agent or tool within which they came.
        self._waiting: OrderedDict[Key, list[_Offer]] = OrderedDict()

    def live(self, span: ReadableSpan) -> Span | None:
        return self._open.get(key_of(span))

    def start(self, span: Span) -> None:
        self._open[key_of(span)] = span
        if isinstance(sys.exception(), outcomes.CANCELLATIONS):
            self._started_in_cleanup.add(span)

    def opening_tags(self, span: Span) -> Tags:
        """What is known already. Some instrumentations say what a span is only when it ends."""
        role = _role(span)
        if role == "model":
            return self._acceptance(span, self._scope(span), take=False)
        return self._offer(span, role, self._scope(span)) if role in ("tool", "agent") else {}

    def closing_tags(self, span: ReadableSpan) -> Tags:
        """Call this once for each span."""
        role = _role(span)
        if role is None or role == "chain":
            return {}
        scope, error = self._scope(span), outcomes.error_of(span)
        if role == "model":
            # A call that failed is tried again, and the next one is the first to go on from the results.
            return self._acceptance(span, scope, take=True) if error is None else {}
        if role == "guard":
            return self._assessment(span, scope, error)
        tags = self._offer(span, role, scope)
        in_flight = isinstance(sys.exception(), outcomes.CANCELLATIONS)
        if outcomes.is_cancelled(error) or (in_flight and self.live(span) not in self._started_in_cleanup):
            return tags | {semconv.PROMISE_ACT: "withdraw", semconv.PROMISE_REASON: "cancelled"}
        broken = outcomes.is_broken(span, error, is_tool=role == "tool")
        if span.parent:
            self._wait(_scope_key(span, scope), _Offer(promise_id(span), span.end_time or 0, not broken))
        return tags | ({semconv.PROMISE_OUTCOME: "broken"} if broken else {})

    def forget(self, span: ReadableSpan) -> None:
        key = key_of(span)
        self._open.pop(key, None)
        if self._waiting:
            with self._lock:
                self._waiting.pop(key, None)
                if span.parent is None or span.parent.is_remote:
                    self._waiting.pop((key[0], 0), None)

    def _scope(self, span: ReadableSpan) -> Span | None:
        """The nearest open agent or tool above the span."""
        parent, seen = span.parent, set()
        # A program that seeds `random` again repeats span ids, and so can make a span its own ancestor.
        while parent and parent.span_id not in seen and (above := self._open.get((parent.trace_id, parent.span_id))):
            seen.add(parent.span_id)
            if role_of(above.attributes or {}) in ("tool", "agent"):
                return above
            parent = above.parent
        return None

    def _offer(self, span: ReadableSpan, role: str, scope: Span | None) -> Tags:
        name = _name(span, role)
        tags = _act("offer", promise_id(span)) | {semconv.PROMISE_NAME: name, semconv.PROMISE_PROMISER: name}
        if scope:
            tags[semconv.PROMISE_PROMISEE] = _name(scope)
        elif role == "agent" and span.parent is None:
            tags[semconv.PROMISE_PROMISEE] = "human"
        return tags

    def _acceptance(self, span: ReadableSpan, scope: Span | None, *, take: bool) -> Tags:
        key, started = _scope_key(span, scope), span.start_time or 0
        with self._lock:
            waiting = self._waiting.get(key, [])
            shown = [offer for offer in waiting if offer.end_ns <= started]
            if take:
                waiting[:] = [offer for offer in waiting if offer.end_ns > started]
        if not shown:
            return {}
        tags: Tags = {semconv.PROMISE_SHOWN: tuple(offer.id for offer in shown), semconv.PROMISE_INFERRED: True}
        if sound := [offer.id for offer in shown if offer.sound]:
            tags |= _act("accept", sound[0]) | ({semconv.PROMISE_PROMISEE: _name(scope)} if scope else {})
            tags |= {semconv.PROMISE_ACCEPTED: tuple(sound[1:])} if sound[1:] else {}
        return tags

    def _assessment(self, span: ReadableSpan, scope: Span | None, error: str | None) -> Tags:
        with self._lock:
            latest = self._waiting.get(_scope_key(span, scope), [])[-1:]
        tags = _act("assess", latest[0].id if latest else promise_id(scope or span))
        outcome = outcome_of_guard(span.attributes or {}, error)
        return tags | {semconv.PROMISE_ASSESSOR: _name(span, "guard"), semconv.PROMISE_OUTCOME: outcome}

    def _wait(self, key: Key, offer: _Offer) -> None:
        with self._lock:
            waiting = self._waiting.setdefault(key, [])
            waiting.append(offer)
            self._waiting.move_to_end(key)
            lost = len(waiting[:-MAX_OFFERS_PER_SCOPE])
            del waiting[:-MAX_OFFERS_PER_SCOPE]
            if len(self._waiting) > MAX_WAITING_SCOPES:
                lost += len(self._waiting.popitem(last=False)[1])
        if lost:  # normal in a loop that records no model calls, so not worth a warning
            self._drops.counts["accept_tags"] += lost


def key_of(span: ReadableSpan) -> Key:
    context = span.get_span_context()
    return (context.trace_id, context.span_id) if context else (0, 0)


def promise_id(span: ReadableSpan) -> str:
    return "{:032x}-{:016x}".format(*key_of(span))


def _role(span: ReadableSpan) -> str | None:
    """None too where the span declares an act of its own."""
    attributes = span.attributes or {}
    is_declared = semconv.PROMISE_ACT in attributes and not attributes.get(semconv.PROMISE_INFERRED)
    return None if is_declared else role_of(attributes)


def _scope_key(span: ReadableSpan, scope: Span | None) -> Key:
    return key_of(scope) if scope else (key_of(span)[0], 0)


def _name(span: ReadableSpan, role: str | None = None) -> str:
    attributes = span.attributes or {}
    keys = _NAME_KEYS.get(role or role_of(attributes) or "", ())
    return str(next((attributes[key] for key in keys if key in attributes), span.name))


def _act(act: str, promise: str) -> Tags:
    return {semconv.PROMISE_ACT: act, semconv.PROMISE_ID: promise, semconv.PROMISE_INFERRED: True}
