"""A session of Google's Agent Development Kit, with its keys in either case."""

from collections.abc import Iterable, Iterator
from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.sessions.session import Session, make_tool_use
from otel_promises._formats.source import Source
from otel_promises._model.span import Span
from otel_promises._usage import parse_usage

NAME = "ADK"
Item = dict[str, Any]


def recognises(item: Item) -> bool:
    first = item["events"][0] if isinstance(item.get("events"), list) and item["events"] else None
    return isinstance(first, dict) and "author" in first and "invocation_id" in fields.to_snake_keys(first)


def read(items: Iterable[Item], source: Source) -> Iterator[Any]:
    return source.read_each(items, _read_session, NAME)


def _read_session(item: Item) -> Iterator[Span]:
    item = fields.to_snake_keys(item)
    session = Session(str(item.get("app_name") or "adk"), item.get("id"), user=item.get("user_id"))
    starts: dict[Any, int] = {}
    # Early releases kept each response's model and counts in a list of their own.
    responses = {log.get("event_id"): log.get("model_response") or {} for log in item.get("event_logs") or ()}
    for event in map(fields.to_snake_keys, item["events"]):
        response = responses.get(event.get("id"), event)
        actions, time_ns = fields.to_snake_keys(event.get("actions", {})), fields.guess_time(event.get("timestamp"))
        starts.setdefault(event.get("invocation_id"), len(session.entries))
        content, author = event.get("content", {}), event.get("author")
        parts = [_convert_part(fields.to_snake_keys(part)) for part in content.get("parts") or ()]
        if rewound := actions.get("rewind_before_invocation_id"):
            del session.entries[starts.get(rewound, len(session.entries)) :]
        elif compaction := actions.get("compaction"):
            summary = fields.to_snake_keys(compaction)["compacted_content"]["parts"]
            session.add("summary", list(map(fields.to_snake_keys, summary)), time_ns)
        elif parts and not event.get("partial"):
            if author == "user" or any("function_response" in part for part in parts):
                session.add("user", parts, time_ns)
                continue
            if event.get("grounding_metadata"):
                parts.insert(0, {"type": "server_tool_call", "name": "search", "server_tool_call": {}})
            reply = session.add("assistant", parts, time_ns, agent=author, model=response.get("model_version"))
            reply.usage = parse_usage(response.get("usage_metadata"))
        if parts or "error_code" in event:
            session.error = None if parts else event.get("error_message") or event["error_code"]
    return session.to_spans()


def _convert_part(part: Item) -> Item:
    if code := part.get("executable_code"):
        return make_tool_use(None, "code", {"code": code.get("code")})
    if outcome := part.get("code_execution_result"):
        failed = outcome.get("outcome") not in (None, "OUTCOME_OK")
        return {"type": "tool_result", "name": "code", "content": outcome.get("output") or "", "is_error": failed}
    return part
