"""Infers `promise.*` tags for spans that declare none: a tool or an agent offers, and the next model call accepts."""

import sys
import threading
import weakref
from collections import OrderedDict
from dataclasses import dataclass
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan, Span

from otel_promises import semconv
from otel_promises._dialects.roles import find_guard_outcome, find_role
from otel_promises._instrument import forks, open_agents, outcomes
from otel_promises._instrument.drops import DropCounter
from otel_promises._instrument.sdk_records import copy_attributes
from otel_promises._model.span import Attributes

Tags = dict[str, Any]
Key = tuple[int, int]
# An open agent or tool, and its name.
_Scope = tuple[Key, str]

MAX_WAITING_SCOPES = 4096
MAX_OFFERS_PER_SCOPE = 128

_PROMISERS = ("tool", "agent")
_NAME_KEYS = {
    "tool": ("gen_ai.tool.name", "tool.name", "ai.toolCall.name"),
    "agent": ("gen_ai.agent.name", "agent.name", "ai.telemetry.functionId"),
    "guard": ("gen_ai.evaluation.name",),
}


@dataclass(slots=True)
class _Offer:
    id: str
    end_ns: int
    sound: bool


class _OpenSpan(weakref.ref[Span]):
    """A weak reference, so that a span that never ends costs nothing once the agent drops it."""

    key: Key
    # Set once the span has shown that it is an agent or a tool, and what its name is.
    scope: _Scope | None = None
    started_in_cleanup = False


class TagInferrer:
    """Tracks the open spans and the results that no model call has accepted yet."""

    def __init__(self, drops: DropCounter) -> None:
        self._drops = drops
        self._open: dict[Key, _OpenSpan] = {}
        self.reset()
        forks.reset_in_children(self)
        open_agents.watchers.add(self)

    def reset(self) -> None:
        # Reentrant, because the garbage collector may end a span in the middle of another's ending.
        self._lock = threading.RLock()
        # Results that no model call has been shown yet, by the agent or tool within which they came.
        self._waiting: OrderedDict[Key, list[_Offer]] = OrderedDict()

    def find_live_span(self, span: ReadableSpan) -> Span | None:
        return self.find_open(get_key(span))

    def find_open(self, key: Key) -> Span | None:
        entry = self._open.get(key)
        return entry() if entry else None

    def start(self, span: Span) -> None:
        entry = _OpenSpan(span, self._abandon)
        entry.key = key = get_key(span)
        self._open[key] = entry
        if (watched := open_agents.started.get()) is not None and len(watched) < open_agents.MAX_WATCHED_SPANS:
            watched.append(span)
        if (raised := sys.exception()) and isinstance(raised, outcomes.CANCELLATIONS):
            entry.started_in_cleanup = True

    def _abandon(self, entry: _OpenSpan) -> None:
        if self._open.get(entry.key) is entry:
            self._open.pop(entry.key, None)

    def infer_start_tags(self, span: Span) -> Tags:
        """Return the tags that are known at the start. Some instrumentations give a span's role only at its end."""
        role = _find_taggable_role(attributes := copy_attributes(span))
        if role == "model":
            return self._make_accept_tags(span, self._find_scope(span), take=False)
        return (
            _make_offer_tags(span, _get_name(span, attributes, role), role, self._find_scope(span))
            if role in _PROMISERS
            else {}
        )

    def infer_end_tags(self, span: ReadableSpan, attributes: Attributes) -> Tags:
        """Return the tags of a span that is ending. This updates the state, so call it once for each span."""
        role = _find_taggable_role(attributes)
        if role is None or role == "chain":
            return {}
        scope, error = self._find_scope(span), outcomes.find_error(span, attributes)
        if role == "model":
            # A call that failed is tried again, and the next one is the first to go on from the results.
            return self._make_accept_tags(span, scope, take=True) if error is None else {}
        if role == "guard":
            return self._make_assess_tags(span, attributes, scope, error)
        tags = _make_offer_tags(span, _get_name(span, attributes, role), role, scope)
        if (error and outcomes.is_cancelled(error)) or (sys.exception() and self._is_being_cancelled(span)):
            return tags | {semconv.PROMISE_ACT: "withdraw", semconv.PROMISE_REASON: "cancelled"}
        broken = outcomes.is_broken(span, attributes, error, is_tool=role == "tool")
        if span.parent:
            self._queue_offer(
                _get_scope_key(span, scope), _Offer(tags[semconv.PROMISE_ID], span.end_time or 0, not broken)
            )
        return tags | {semconv.PROMISE_OUTCOME: "broken"} if broken else tags

    def forget(self, span: ReadableSpan) -> None:
        key = get_key(span)
        self._open.pop(key, None)
        is_root = (parent := span.parent) is None or parent.is_remote
        if is_root or key in self._waiting:
            with self._lock:
                self._waiting.pop(key, None)
                if is_root:
                    self._waiting.pop((key[0], 0), None)

    def _is_being_cancelled(self, span: ReadableSpan) -> bool:
        entry = self._open.get(get_key(span))
        return isinstance(sys.exception(), outcomes.CANCELLATIONS) and not (entry and entry.started_in_cleanup)

    def _find_scope(self, span: ReadableSpan) -> _Scope | None:
        """The nearest open agent or tool above the span."""
        parent, seen = span.parent, []
        while parent and (entry := self._open.get(key := parent[:2])) and (above := entry()):
            if entry.scope:
                return entry.scope
            if (role := find_role(attributes := copy_attributes(above))) in _PROMISERS:
                scope = key, _get_name(above, attributes, role)
                entry.scope = scope if any(name in attributes for name in _NAME_KEYS[role]) else None
                return scope
            # A program that seeds `random` again repeats span ids, and so can make a span its own ancestor.
            if key in seen:
                break
            seen.append(key)
            parent = above.parent
        return None

    def _make_accept_tags(self, span: ReadableSpan, scope: _Scope | None, *, take: bool) -> Tags:
        started, shown, sound = span.start_time or 0, [], []
        with self._lock:
            waiting, later = self._waiting.get(_get_scope_key(span, scope), []), []
            for offer in waiting:
                if offer.end_ns > started:
                    later.append(offer)
                    continue
                shown.append(offer.id)
                if offer.sound:
                    sound.append(offer.id)
            if take:
                waiting[:] = later
        if not shown:
            return {}
        tags: Tags = _make_act_tags("accept", sound[0]) if sound else {semconv.PROMISE_INFERRED: True}
        tags[semconv.PROMISE_SHOWN] = tuple(shown)
        if sound and scope:
            tags[semconv.PROMISE_PROMISEE] = scope[1]
        if len(sound) > 1:
            tags[semconv.PROMISE_ACCEPTED] = tuple(sound[1:])
        return tags

    def _make_assess_tags(
        self, span: ReadableSpan, attributes: Attributes, scope: _Scope | None, error: str | None
    ) -> Tags:
        with self._lock:
            latest = self._waiting.get(_get_scope_key(span, scope), [])[-1:]
        tags = _make_act_tags("assess", latest[0].id if latest else _format_id(scope[0] if scope else get_key(span)))
        outcome = find_guard_outcome(attributes, error)
        return tags | {semconv.PROMISE_ASSESSOR: _get_name(span, attributes, "guard"), semconv.PROMISE_OUTCOME: outcome}

    def _queue_offer(self, key: Key, offer: _Offer) -> None:
        with self._lock:
            waiting = self._waiting.setdefault(key, [])
            waiting.append(offer)
            self._waiting.move_to_end(key)
            lost = 0
            if len(waiting) > MAX_OFFERS_PER_SCOPE:
                del waiting[0]
                lost = 1
            if len(self._waiting) > MAX_WAITING_SCOPES:
                lost += len(self._waiting.popitem(last=False)[1])
        if lost:  # normal in a loop that records no model calls, so not worth a warning
            self._drops.counts["accept_tags"] += lost


def get_key(span: ReadableSpan) -> Key:
    context = span.get_span_context()
    return context[:2] if context else (0, 0)


def _format_id(key: Key) -> str:
    return f"{key[0]:032x}-{key[1]:016x}"


def _find_taggable_role(attributes: Attributes) -> str | None:
    """Return the span's role, or None if it has none or declares an act of its own."""
    is_declared = semconv.PROMISE_ACT in attributes and not attributes.get(semconv.PROMISE_INFERRED)
    return None if is_declared else find_role(attributes)


def _get_scope_key(span: ReadableSpan, scope: _Scope | None) -> Key:
    return scope[0] if scope else (get_key(span)[0], 0)


def _get_name(span: ReadableSpan, attributes: Attributes, role: str) -> str:
    for key in _NAME_KEYS[role]:
        if key in attributes:
            return str(attributes[key])
    return str(span.name)


def _make_offer_tags(span: ReadableSpan, name: str, role: str, scope: _Scope | None) -> Tags:
    tags = _make_act_tags("offer", _format_id(get_key(span)))
    tags[semconv.PROMISE_NAME] = tags[semconv.PROMISE_PROMISER] = name
    if scope:
        tags[semconv.PROMISE_PROMISEE] = scope[1]
    elif role == "agent" and span.parent is None:
        tags[semconv.PROMISE_PROMISEE] = "human"
    return tags


def _make_act_tags(act: str, promise: str) -> Tags:
    return {semconv.PROMISE_ACT: act, semconv.PROMISE_ID: promise, semconv.PROMISE_INFERRED: True}
