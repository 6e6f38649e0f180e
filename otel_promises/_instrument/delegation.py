"""`delegate()`: the offer, the accept and the assessment of one piece of delegated work."""

import functools
import inspect
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from types import TracebackType
from typing import Any, Self, TypeVar, cast

from opentelemetry import trace
from opentelemetry.sdk.trace import Span

from otel_promises._dialects.roles import PAUSE
from otel_promises._instrument import open_agents, outcomes
from otel_promises._instrument.drops import log
from otel_promises._instrument.own_span import to_text
from otel_promises._instrument.promise import Promise, offer_at

Function = TypeVar("Function", bound=Callable[..., Any])
Result = TypeVar("Result")

_UNNAMED = "delegation"
_NOTHING: Any = object()


@dataclass(frozen=True)
class _Terms:
    """The arguments of `delegate()`."""

    name: str | None
    by: str | None
    to: str | None
    body: str | None
    constraint: str | None
    assess: Callable[[Any], Any] | None
    criterion: str | None


class Delegation:
    """One piece of delegated work. Use it with `with` or `async with`, or as a decorator."""

    def __init__(self, terms: _Terms) -> None:
        self._terms = terms
        self._promise: Promise | None = None
        self._result = _NOTHING
        self._start_ns = 0
        # What the assessment found, once the block has ended. None where there was none, or it could not tell.
        self.kept: bool | None = None

    @property
    def promise(self) -> Promise:
        """The offer, for its token or for further acts. Asking for it inside the block settles who the parties are."""
        if not self._start_ns:
            raise RuntimeError("a delegation has a promise only once its `with` block has begun")
        if self._promise is None:
            self._promise = self._record_agreement()
        return self._promise

    def deliver(self, result: Result) -> Result:
        """Hand over what `assess` is to look at, and get it back."""
        self._result = result
        return result

    def __enter__(self) -> Self:
        self._promise, self._result, self.kept, self._start_ns = None, _NOTHING, None, time.time_ns()
        self._parent = open_agents.find_current_span()
        self._outer, self._started = open_agents.started.get(), list[Span]()
        open_agents.started.set(self._started)
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        if check := self._end(error):
            try:
                verdict = check(self._result)
            except Exception as raised:
                verdict = raised
            self._record_assessment(verdict)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if check := self._end(error):
            try:
                verdict = check(self._result)
                verdict = await verdict if inspect.isawaitable(verdict) else verdict
            except Exception as raised:
                verdict = raised
            except outcomes.CANCELLATIONS as cancelled:
                self._record_failure(cancelled)
                raise
            self._record_assessment(verdict)

    def __call__(self, function: Function) -> Function:
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("a generator has no one result to assess; use `with delegate(...)` around its consumer")
        name = self._terms.name or getattr(function, "__name__", _UNNAMED)
        terms = replace(self._terms, name=name, body=self._terms.body or _summarize(function))

        async def await_result(call: Callable[[], Any]) -> Any:
            async with Delegation(terms) as work:
                return work.deliver(await call())

        async def call_async(*args: Any, **kwargs: Any) -> Any:
            return await await_result(lambda: function(*args, **kwargs))

        def call_sync(*args: Any, **kwargs: Any) -> Any:
            with Delegation(terms) as work:
                result = work.deliver(function(*args, **kwargs))
            # Another decorator may hide that the function is async. The work is then still to be done.
            return await_result(lambda: result) if inspect.iscoroutine(result) else result

        return cast(
            Function, functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call_sync)
        )

    def _record_agreement(self) -> Promise:
        """Record the offer and the accept, dated to the block's start.

        Which agent did the work is known only at its end.
        """
        terms, name = self._terms, self._terms.name or _UNNAMED
        around, promiser = [], terms.by
        with suppress(Exception):  # an odd span must not break the work
            around = open_agents.list_agents_around(self._parent)
            promiser = promiser or open_agents.find_first_agent(self._started)
        if promiser is None:
            # With two agents open and none started, the block is in the one that does the work.
            promiser = around[0] if around[1:] and around[0] != terms.to else name
        self._promisee = terms.to or next((agent for agent in around if agent != promiser), "human")
        body = terms.body or name
        with self._use_parent_span():
            promise = offer_at(self._start_ns, name, promiser, self._promisee, body, terms.constraint)
            promise._record_act("accept", {}, self._start_ns + 1000)
        return promise

    def _end(self, error: BaseException | None) -> Callable[[Any], Any] | None:
        """Close the block, and return the check that is still to be made."""
        # Not `reset`, which fails where a generator around the block is closed from another task.
        open_agents.started.set(self._outer)
        if inspect.iscoroutine(self._result) and self._promise is None:
            return None
        self._promise = self.promise
        if error is not None:
            self._record_failure(error)
        elif self._terms.assess and self._result is _NOTHING:
            log.warning("otel-promises cannot assess “%s”: pass its result to deliver().", self._promise.name)
        return self._terms.assess if error is None and self._result is not _NOTHING else None

    def _record_failure(self, error: BaseException) -> None:
        """Record a withdrawal or a breach, and the caller's refusal, which tells the review that it relies on no
        result.
        """
        kind = type(error).__name__
        with self._use_parent_span():
            if not isinstance(error, Exception) or outcomes.is_cancelled(kind) or PAUSE.search(kind):
                self.promise.withdraw(reason="paused" if PAUSE.search(kind) else "cancelled")
            else:
                self.kept, reason = False, f"{kind}: {to_text(error)}"
                self.promise.assess(kept=False, by=self._promisee, criterion="it returns a result", reason=reason)
            self.promise.refuse(by=self._promisee, reason="no result")

    def _record_assessment(self, verdict: Any) -> None:
        terms, reason = self._terms, None
        if isinstance(verdict, AssertionError):
            verdict, reason = False, to_text(verdict) or None
        elif isinstance(verdict, Exception):
            log.warning("otel-promises could not assess “%s”: %s", self.promise.name, type(verdict).__name__)
            verdict, reason = None, f"the check raised {type(verdict).__name__}: {to_text(verdict)}"
        elif type(verdict) is tuple and len(verdict) == 2:
            verdict, reason = verdict
        criterion = terms.criterion or _summarize(terms.assess) or _name_check(terms.assess) or terms.body
        with self._use_parent_span():
            self.kept = self.promise._assess(verdict, self._promisee, criterion, reason)

    def _use_parent_span(self) -> Any:
        return trace.use_span(self._parent, record_exception=False, set_status_on_exception=False)


def delegate(
    name: str | None = None,
    *,
    by: str | None = None,
    to: str | None = None,
    body: str | None = None,
    constraint: str | None = None,
    assess: Callable[[Any], Any] | None = None,
    criterion: str | None = None,
) -> Delegation:
    """Record delegated work as a promise: offered by the agent that does it, accepted and assessed by its caller.

    `by` and `to` default to the agents of the spans in and around the work. `assess` gets the result, and returns True,
    False or None, or one of those and a reason. Cancellation withdraws the promise, and any other exception breaks it.
    """
    if callable(name):
        raise TypeError("use @delegate(), with the parentheses")
    if assess is not None and not callable(assess):
        raise TypeError("assess takes a function of the result, such as assess=lambda notes: 'doi:' in notes")
    return Delegation(_Terms(name, by, to, body, constraint, assess, criterion))


def _summarize(function: object) -> str | None:
    """The first line of a function's own docstring."""
    text = function.__doc__ if inspect.isfunction(function) or inspect.ismethod(function) else None
    return text.strip().partition("\n")[0] if text else None


def _name_check(function: object) -> str | None:
    name = getattr(function, "__name__", "")
    return name.replace("_", " ").strip() if name.isidentifier() else None
