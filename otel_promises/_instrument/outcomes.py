"""How a span plainly came out, from a glance at it. Whatever takes judgement is left to the analyzer."""

import asyncio
import re

from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import StatusCode

from otel_promises._analysis.evidence import payloads
from otel_promises._analysis.evidence.failures import failure_of
from otel_promises._dialects.roles import CANCELLED, PAUSE
from otel_promises._dialects.tree import Node
from otel_promises._instrument.sdk_records import span_of
from otel_promises._model.span import Attributes

# The SDK records none of these on a span, since they are not `Exception`s.
CANCELLATIONS = (asyncio.CancelledError, GeneratorExit, KeyboardInterrupt)

_RESULT_KEYS = ("gen_ai.tool.call.result", "output.value", "ai.toolCall.result", "traceloop.entity.output")
_MAX_FAILURE_CHARS = 4096
# Looking for plain words takes a tenth of the time that the pattern does.
_WORDS = ("error", "exception", "fail", "found", "out", "unavailable", "denied", "no such", "unable", "limit")
_MAY_BE_A_FAILURE = re.compile(r"error|exception|fail|not.found|timed?.?out|unavailable|denied|no such|unable|limit")


def error_of(span: ReadableSpan, attributes: Attributes) -> str | None:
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
    if not isinstance(result, str) or len(result) > _MAX_FAILURE_CHARS:
        return False
    if not (any(map((lowered := result.lower()).__contains__, _WORDS)) and _MAY_BE_A_FAILURE.search(lowered)):
        return False
    reading = Node(span_of(span), "tool", []).reading
    if reading.result is None:
        return False
    shown = failure_of(payloads.parse_payload(reading.result.text or ""), reading.arguments)
    return reading.result.failed or shown in ("error", "missing")
