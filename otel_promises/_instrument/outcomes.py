"""A quick test of whether a span failed, for the processor. Doubtful cases are left to the analyzer."""

import asyncio
import re

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import StatusCode

from otel_promises._dialects.roles import CANCELLED, PAUSE
from otel_promises._dialects.tree import Node
from otel_promises._instrument.sdk_records import convert_span
from otel_promises._model.run import Call, Step
from otel_promises._model.settings import Settings
from otel_promises._model.span import Attributes
from otel_promises._text import loose_json

# The SDK records none of these on a span, since they are not `Exception`s.
CANCELLATIONS = (asyncio.CancelledError, GeneratorExit, KeyboardInterrupt)

_RESULT_KEYS = ("gen_ai.tool.call.result", "output.value", "ai.toolCall.result", "traceloop.entity.output")
_MAX_FAILURE_CHARS = 4096
_EDGE_CHARS = 600
_OPENING_CHARS = 200
_FIELD_OPENING_CHARS = 40
# Only a result with one of these is worth the analyzer's time. Looking for plain words is far quicker than a pattern.
_ANYWHERE = ("error", "err!", "exception", "fail", "fatal", "traceback", "reject", "denied", "refused", "no such")
_IN_THE_OPENING = (
    *("not ", "not_", "n't", "no ", "unable", "unavailable", "unreachable", "unauthori", "unknown", "invalid", "sorry"),
    *("timeout", "timed", "limit", "exceed", "declin", "forbid", "insufficient", "expired", "blocked", "browser"),
)
_MARKED = ("false", "status", "code", "http", "exit")
_MARK = re.compile(
    r"(?:success|ok|found)\W{1,5}false|(?:status|code|http)[\W\d]{1,8}[45]\d\d\b|"
    r"(?:exit|return)[a-z _]{0,14}\W{1,5}[1-9]"
)
_HTTP_FAILURE = re.compile(r"\W{0,2}[45]\d\d ")
_EXIT_CODE = re.compile(r"(?i)(?:exit|return)[a-z _]{0,14}\W{1,5}[1-9]")


def find_error(span: ReadableSpan, attributes: Attributes) -> str | None:
    """All that the span says about having failed; None when it says nothing of the kind."""
    kind = attributes.get("error.type")
    if span.status.status_code is not StatusCode.ERROR and not kind:
        return None
    raised = ((event.attributes or {}).get("exception.type") for event in span.events)
    return " ".join(str(part) for part in (kind, *raised, (span.status.description or "")[:300]) if part)


def is_cancelled(error: str | None) -> bool:
    return bool(error and CANCELLED.search(error))


def is_broken(span: ReadableSpan, attributes: Attributes, error: str | None, *, is_tool: bool) -> bool:
    if error is not None:
        return PAUSE.search(error) is None
    result = attributes.get(next(filter(attributes.__contains__, _RESULT_KEYS), "")) if is_tool else None
    if not isinstance(result, str) or not _may_be_a_failure(result):
        return False
    reading = Node(convert_span(span), "tool", []).reading
    if reading.result is None:
        return False
    call = Call(reading.tool or span.name, reading.arguments)
    return reading.result.failed or _has_failed(call, reading.result.text or "")


def _may_be_a_failure(result: str) -> bool:
    if len(result) > _MAX_FAILURE_CHARS:  # a program's long output fails by the exit code at one of its ends
        return _EXIT_CODE.search(_take_edges(result)) is not None
    return _has_failure_word(result) and _has_failure_word(_shorten_fields(result))


def _shorten_fields(result: str) -> str:
    """Further into a long field, such as a file's content, a word like "error" is data."""
    fields = loose_json.parse(result) if result[:1] == "{" and len(result) > _OPENING_CHARS else None
    if not isinstance(fields, dict) or _EXIT_CODE.search(_take_edges(result)):
        return result
    long = (key for key, text in fields.items() if isinstance(text, str) and len(text) > _OPENING_CHARS)
    return str(fields | {key: fields[key][:_FIELD_OPENING_CHARS] for key in long if fields[key][0] not in "{["})


def _has_failure_word(result: str) -> bool:
    edges = (result if len(result) <= 2 * _EDGE_CHARS else _take_edges(result)).lower()
    return bool(
        any(map(edges.__contains__, _ANYWHERE))
        or any(map(edges[:_OPENING_CHARS].__contains__, _IN_THE_OPENING))
        or _HTTP_FAILURE.match(edges)
        or (any(map(edges.__contains__, _MARKED)) and _MARK.search(edges))
    )


def _has_failed(call: Call, text: str) -> bool:
    """By the analyzer's own rules, so that the tag and `failed` agree."""
    # Loaded at the first doubtful result, so that importing the processor stays quick.
    from otel_promises._analysis.evidence.index import observe

    step = Step(1, "tool", "", "", text=_take_edges(text) if len(text) > _MAX_FAILURE_CHARS else text, call=call)
    return observe(step, Settings()).has_failed


def _take_edges(text: str) -> str:
    return f"{text[:_EDGE_CHARS]}\n{text[-_EDGE_CHARS:]}"
