"""Finds a run's user id and conversation id. Applications put them on any span, often only on the outermost."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from otel_promises._model.span import TRANSCRIPT_PREAMBLE, Attributes, Span
from otel_promises._text import loose_json
from otel_promises._text.text_pool import get_stored_form

_USER_KEYS = (
    *("user.id", "enduser.id", "langfuse.user.id", "mlflow.trace.user", "langsmith.metadata.user_id"),
    *("traceloop.association.properties.user_id", "ai.telemetry.metadata.userId", "ai.telemetry.metadata.user_id"),
    *("metadata.user_api_key_end_user_id", "gen_ai.request.user", "gen_ai.user", "llm.user", "user_id"),
    "enduser.pseudo.id",
)
_CONVERSATION_KEYS = (
    *("gen_ai.conversation.id", "session.id", "langfuse.session.id", "mlflow.trace.session"),
    *("traceloop.association.properties.thread_id", "traceloop.association.properties.session_id"),
    *("langsmith.metadata.thread_id", "langsmith.metadata.session_id", "gcp.vertex.agent.session_id"),
)
# Attributes that hold a JSON object of the application's own fields, or of a request's parameters.
_OBJECTS = ("metadata", "llm.invocation_parameters", TRANSCRIPT_PREAMBLE)
_USER_FIELDS = ("user_id", "userId", "langfuse_user_id", "user")
_CONVERSATION_FIELDS = ("thread_id", "session_id", "conversation_id", "sessionId", "langfuse_session_id")


def find_user(spans: Sequence[Span]) -> str | None:
    return _find(spans, _USER_KEYS, _USER_FIELDS)


def find_conversation(spans: Sequence[Span]) -> str | None:
    return _find(spans, _CONVERSATION_KEYS, _CONVERSATION_FIELDS)


def _find(spans: Sequence[Span], keys: Sequence[str], fields: Sequence[str]) -> str | None:
    """Take the best key that any span has, from the earliest such span."""
    ordered = sorted(spans, key=lambda span: (span.start_ns, -span.end_ns, span.span_id))
    holders = [*(span.attributes for span in ordered), *(span.origin.resource for span in ordered[:1])]
    present = [(keys.index(key), holder[key]) for holder in holders for key in get_stored_form(holder).keys() & keys]
    found = _pick_id(value for _, value in sorted(present, key=lambda pair: pair[0]))
    return found or _pick_id(given.get(field) for given in _parse_objects(holders, fields) for field in fields)


def _parse_objects(holders: Iterable[Attributes], fields: Sequence[str]) -> Iterator[dict[str, Any]]:
    for text in (holder[key] for holder in holders for key in _OBJECTS if key in holder):
        is_worth_parsing = not isinstance(text, str) or any(f'"{field}"' in text for field in fields)
        if is_worth_parsing and isinstance(given := loose_json.decode(text), dict):
            yield given
            if isinstance(given.get("metadata"), dict):
                yield given["metadata"]


def _pick_id(values: Iterable[Any]) -> str | None:
    # MLflow writes each value as JSON, and some instrumentations write a missing one as "None".
    texts = (str(value).strip('"') for value in values if isinstance(value, str) or type(value) is int)
    return next((text for text in texts if text not in ("", "None", "null")), None)
