"""`@tool`, which records each call of a function with its arguments and its result."""

import asyncio
import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, cast, overload

from otel_promises._instrument.own_span import OwnSpan, to_text

Function = TypeVar("Function", bound=Callable[..., Any])
# Starts the span of one call, given its positional and keyword arguments.
_Begin = Callable[[tuple[Any, ...], dict[str, Any]], OwnSpan]

MAX_YIELDED_ITEMS = 10_000
_RESULT = "gen_ai.tool.call.result"


@overload
def tool(function: Function, /) -> Function: ...
@overload
def tool(*, name: str | None = None) -> Callable[[Function], Function]: ...
def tool(function: Function | None = None, /, *, name: str | None = None) -> Function | Callable[[Function], Function]:
    """Record each call as a tool span. It takes plain and async functions and generators, and changes no result."""
    if function is None:
        return lambda function: _wrap(function, name)
    if not callable(function):
        raise TypeError("use @tool, or @tool(name=...) to give the tool another name")
    return _wrap(function, name)


def _wrap(function: Function, name: str | None) -> Function:
    name = name or getattr(function, "__name__", type(function).__name__)
    try:
        signature = inspect.signature(function)
    except (TypeError, ValueError):
        signature = None

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> OwnSpan:
        span = OwnSpan(f"execute_tool {name}", {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name})
        span.set("gen_ai.tool.call.arguments", _bind_arguments(signature, args, kwargs))
        return span

    async def await_result(span: OwnSpan, call: Callable[[], Any]) -> Any:
        try:
            with span.activate():
                result = await call()
        except BaseException as error:
            span.end(error)
            raise
        return _finish(span, result)

    def call_sync(*args: Any, **kwargs: Any) -> Any:
        span = begin(args, kwargs)
        try:
            with span.activate():
                result = function(*args, **kwargs)
        except BaseException as error:
            span.end(error)
            raise
        # Another decorator may hide that the function is async.
        return await_result(span, lambda: result) if inspect.iscoroutine(result) else _finish(span, result)

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        return await await_result(begin(args, kwargs), lambda: function(*args, **kwargs))

    kinds: tuple[tuple[Callable[[Any], bool], Callable[..., Any]], ...] = (
        (inspect.isasyncgenfunction, _wrap_async_generator(function, begin)),
        (inspect.isgeneratorfunction, _wrap_generator(function, begin)),
        (inspect.iscoroutinefunction, call_async),
    )
    wrapper = next((wrapper for is_kind, wrapper in kinds if is_kind(function)), call_sync)
    return cast(Function, functools.wraps(function)(wrapper))


def _wrap_generator(function: Callable[..., Any], begin: _Begin) -> Callable[..., Any]:
    # The span is current only while the generator itself runs, so a `break` leaves nothing behind in its consumer.
    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        inner = function(*args, **kwargs)
        with _Stream(begin(args, kwargs)) as stream:
            resume, given = inner.send, None
            while True:
                try:
                    with stream.span.activate():
                        item = resume(given)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, given = inner.send, (yield stream.keep(item))
                except BaseException as thrown:
                    resume, given = inner.throw, thrown

    return generator


def _wrap_async_generator(function: Callable[..., Any], begin: _Begin) -> Callable[..., Any]:
    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        inner = function(*args, **kwargs)
        with _Stream(begin(args, kwargs)) as stream:
            resume, given = inner.asend, None
            while True:
                try:
                    with stream.span.activate():
                        item = await resume(given)
                except StopAsyncIteration:
                    return
                try:
                    resume, given = inner.asend, (yield stream.keep(item))
                except (GeneratorExit, asyncio.CancelledError):  # how a loop disposes of a generator that was left
                    stream.was_left = True
                    with stream.span.activate():
                        await inner.aclose()
                    raise
                except BaseException as thrown:
                    resume, given = inner.athrow, thrown

    return async_generator


class _Stream:
    """Collects what a generator yields, and records it as the tool's result on exit."""

    def __init__(self, span: OwnSpan) -> None:
        self.span = span
        self._items: list[str] = []
        self._is_cut = False
        self.was_left = False

    def keep(self, item: Any) -> Any:
        self._is_cut = len(self._items) >= MAX_YIELDED_ITEMS
        if not self._is_cut and self.span.keeps_content:
            # Written down now, since the generator may reuse the object.
            self._items.append(to_text([item])[1:-1])
        return item

    def __enter__(self) -> "_Stream":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        # A consumer that stops early has had a sound result, as far as it read.
        error = None if self.was_left or isinstance(error, GeneratorExit) else error
        if error is None:
            # Without its closing bracket the list reads as cut short, which it is.
            self.span.set(_RESULT, f"[{', '.join(self._items)}{'' if self._is_cut else ']'}")
        self.span.end(error)


def _finish(span: OwnSpan, result: Any) -> Any:
    span.set(_RESULT, result)
    span.end()
    return result


def _bind_arguments(
    signature: inspect.Signature | None, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    try:
        bound = dict(signature.bind(*args, **kwargs).arguments) if signature else None
    except TypeError:  # the call itself will say what is wrong with it
        bound = None
    if bound is None or signature is None:
        return {"args": args, **kwargs}
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            bound |= bound.pop(parameter.name, {})
    return {name: value for name, value in bound.items() if name not in ("self", "cls")}
