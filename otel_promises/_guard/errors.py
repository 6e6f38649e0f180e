"""`explicit_errors`, which makes a tool's failure impossible to mistake for data."""

import functools
import inspect
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeVar, cast, overload

from otel_promises._analysis.evidence import payloads, tools
from otel_promises._analysis.evidence.failures import find_failure
from otel_promises._dialects.roles import PAUSE
from otel_promises._instrument.own_span import to_text
from otel_promises._instrument.redaction import Redactor
from otel_promises._model.run import Call
from otel_promises._model.settings import Settings

Function = TypeVar("Function", bound=Callable[..., Any])

_NEXT = "Check the arguments and call it again, or tell the user that this could not be done."
_MAX_FAILURE_CHARS = 20_000
_PLAINLY_FAILED = re.compile(
    r"(?i)error|exception|fail|not found|no such|timed out|denied|unavailable|cannot|could not|unable|^\W*[\w ]{1,30}:"
)
# Frameworks steer a run by raising these.
_CONTROL_FLOW = re.compile(r"ModelRetry|ParentCommand|GraphBubbleUp|Tripwire")


@overload
def explicit_errors(function: Function, /) -> Function: ...
@overload
def explicit_errors(*, hint: str | None = None, allow_empty: bool | None = None) -> Callable[[Function], Function]: ...
def explicit_errors(
    function: Function | None = None, /, *, hint: str | None = None, allow_empty: bool | None = None
) -> Function | Callable[[Function], Function]:
    """Turn a tool's exception, error text or empty result into `{"error": ...}`, which says what to do next.

    `hint` replaces the general advice. Zero and False are data. An empty result passes where `allow_empty` is True,
    which is the default for a tool whose name says that it writes.
    """
    if function is None:
        return lambda function: _wrap(function, hint, allow_empty)
    return _wrap(function, hint, allow_empty)


def _wrap(function: Function, hint: str | None, allow_empty: bool | None) -> Function:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise TypeError("explicit_errors takes a function that returns its result, not a generator")
    name = getattr(function, "__name__", "the tool")
    may_be_empty = tools.classify_effect(Call(name), Settings()) == "writes" if allow_empty is None else allow_empty

    def make_error(what: str) -> dict[str, str]:
        scrubbed = Redactor().scrub_text(what).rstrip(".")
        return {"error": f"{name} {scrubbed}. This is not a value, and not zero. {hint or _NEXT}"}

    def convert_exception(exception: Exception) -> dict[str, str]:
        if any(PAUSE.search(kind.__name__) or _CONTROL_FLOW.search(kind.__name__) for kind in type(exception).__mro__):
            raise exception
        return make_error(f"failed with {type(exception).__name__}: {to_text(exception)[:1000]}")

    def check_result(result: Any) -> Any:
        text = "" if result is None else to_text(result)
        failure = find_failure(payloads.parse_payload(text)) if len(text) <= _MAX_FAILURE_CHARS else None
        if failure in ("error", "missing") and _is_only_an_error(result, text):
            return make_error(f"failed: {text[:1000]}")
        # An object that says `"items": []` is an answer. Only a result with nothing at all in it is none.
        return make_error("returned nothing") if text.strip() in ("", "[]", "{}") and not may_be_empty else result

    async def call_async(*args: Any, **kwargs: Any) -> Any:
        try:
            result = await function(*args, **kwargs)
        except Exception as exception:
            return convert_exception(exception)
        return check_result(result)

    def call_sync(*args: Any, **kwargs: Any) -> Any:
        try:
            result = function(*args, **kwargs)
        except Exception as exception:
            return convert_exception(exception)
        return check_result(result)

    return cast(Function, functools.wraps(function)(call_async if inspect.iscoroutinefunction(function) else call_sync))


def _is_only_an_error(result: Any, text: str) -> bool:
    """Whether the result may be replaced. This is stricter than a diagnosis: a failed payment's record is data."""
    is_record = isinstance(result, Mapping) and "id" in result and len(result) > 3
    return not is_record and _PLAINLY_FAILED.search(text) is not None
