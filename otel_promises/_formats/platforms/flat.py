"""Spans as plain JSON objects, in any spelling: Phoenix, MLflow, any-agent, strands-evals, CloudWatch."""

from collections.abc import Iterable, Iterator
from typing import Any

from otel_promises._formats import fields
from otel_promises._formats.otlp_json import read_any_value, to_camel_keys
from otel_promises._formats.platforms.times import Clock
from otel_promises._formats.source import Source
from otel_promises._model.span import Event, LogRecord, Origin, Record, Span
from otel_promises._text import loose_json

NAME = "span"
Row = dict[str, Any]

_STARTS = ("start_time", "start_time_unix_nano", "start_time_ns", "start_timestamp")
_ENDS = ("end_time", "end_time_unix_nano", "end_time_ns", "end_timestamp")
_MOMENTS = ("timestamp", "time_unix_nano", "time", "observed_time_unix_nano")
# Phoenix nests these attributes by their dots, down to the keys whose values are the user's own data.
_NESTED = "llm retrieval tool tool_call input output openinference gen_ai agent graph session user".split()
_DATA = ("value", "parameters", "invocation_parameters", "json_schema", "arguments", "metadata", "result", "content")
_MLFLOW_IDS = {"mlflow.trace.session": "session.id", "mlflow.trace.user": "user.id"}


def recognises(item: Row) -> bool:
    row = next(_iter_rows(item), None)
    if not isinstance(row, dict):
        return False
    row = _normalise(row)
    # The SDK's console output has a reader of its own, since it shares a stream with logs and other text.
    if isinstance(row.get("start_time"), str) and isinstance(row.get("status"), dict) and "context" in item:
        return False
    is_log = isinstance(row.get("body"), dict) and "time_unix_nano" in row
    return "trace_id" in row and "span_id" in row and (is_log or any(key in row for key in _STARTS))


def read(items: Iterable[Row], source: Source) -> Iterator[Record]:
    clock = Clock(source.report)
    rows = (row for item in items for row in _iter_rows(item))
    return source.read_each(rows, lambda row: _read_row(_normalise(row), clock), NAME)


def _iter_rows(item: Row) -> Iterator[Any]:
    match item:
        case {"data": {"spans": list(spans)}}:
            info = item.get("info") or {}
            metadata = info.get("trace_metadata") or info.get("request_metadata") or {}
            ids = {ours: metadata[theirs] for theirs, ours in _MLFLOW_IDS.items() if theirs in metadata}
            yield from (span | {"attributes": ids | (span.get("attributes") or {})} for span in spans)
        case (
            {"spans": list(rows)}
            | {"data": list(rows)}
            | {"traces": list(rows)}
            | {"events": list(rows), "searchedLogStreams": _}
        ):
            yield from (inner for row in rows for inner in (_iter_rows(row) if isinstance(row, dict) else [row]))
        case {"@message": text} | {"message": str(text), "logStreamName": _}:
            yield loose_json.decode(text)
        case _:
            yield item


def _normalise(given: Row) -> Row:
    """With snake-case keys, and the ids at the top."""
    row = fields.to_snake_keys({key: value for key, value in given.items() if not key.startswith("attributes.")})
    columns = {key[11:]: value for key, value in given.items() if key.startswith("attributes.") and value is not None}
    context = row.get("context") or row.get("span_context")
    ids = fields.to_snake_keys(context) if isinstance(context, dict) else {}
    ids |= {key[8:]: value for key, value in row.items() if key.startswith("context.")}
    return row | {key: ids[key] for key in ("trace_id", "span_id") if key in ids} | {"columns": columns}


def _get_first(row: Row, *keys: str) -> Any:
    return next((row[key] for key in keys if key in row), None)


def _read_row(row: Row, clock: Clock) -> Iterator[Record]:
    ids = fields.coerce_id(row["trace_id"], 32), fields.coerce_id(row["span_id"], 16)
    scope, resource = row.get("scope") or row.get("instrumentation_scope") or {}, row.get("resource") or {}
    resource = _read_attributes(resource.get("attributes", resource))
    origin = Origin(resource, str(scope.get("name") or ""), str(scope.get("version") or ""))
    attributes = _read_attributes(row.get("attributes")) | _read_attributes(row["columns"])
    if "body" in row and not any(key in row for key in _STARTS):
        yield _read_log(ids, row, attributes, origin)
        return
    if (
        isinstance(kind := row.get("span_kind"), str)
        and kind.isupper()
        and fields.parse_span_kind(kind) == "unspecified"
    ):
        attributes.setdefault("openinference.span.kind", kind)
    parent = row["parent"] if isinstance(row.get("parent"), dict) else {}
    status = fields.to_snake_keys(row["status"]) if isinstance(row.get("status"), dict) else {"code": row.get("status")}
    span = Span(
        *ids,
        parent_span_id=fields.coerce_parent_id(_get_first(row, "parent_span_id", "parent_id") or parent.get("span_id")),
        name=str(row.get("name", "")),
        kind=fields.parse_span_kind(row.get("kind")),
        status=fields.parse_status(row.get("status_code") or _get_first(status, "status_code", "code")),
        status_message=str(row.get("status_message") or _get_first(status, "message", "description") or ""),
        attributes=attributes,
        events=tuple(_read_event(fields.to_snake_keys(event)) for event in loose_json.decode(row.get("events")) or ()),
        origin=origin,
    )
    yield clock.add_times(span, _get_first(row, *_STARTS), _get_first(row, *_ENDS))
    for event in map(fields.to_snake_keys, row.get("span_events") or ()):
        yield _read_log(ids, event, _read_attributes(event.get("attributes")), origin)


def _read_event(event: Row) -> Event:
    return Event(
        str(event.get("name", "")),
        fields.guess_time(_get_first(event, *_MOMENTS)),
        _read_attributes(event.get("attributes")),
    )


def _read_log(ids: tuple[str, str], row: Row, attributes: Row, origin: Origin) -> LogRecord:
    time_ns, name = fields.guess_time(_get_first(row, *_MOMENTS)), str(row.get("event_name", ""))
    return LogRecord(*ids, name, time_ns, body=row.get("body"), attributes=attributes, origin=origin)


def _read_attributes(given: Any) -> Row:
    given = loose_json.decode(given)
    if isinstance(given, list):
        return {pair["key"]: read_any_value(to_camel_keys(pair.get("value"))) for pair in given}
    flat: Row = {}
    for key, value in (given or {}).items():
        if key.partition(".")[0] in _NESTED:
            _flatten(key, value, flat)
        else:
            flat[key] = value
    return flat


def _flatten(key: str, value: Any, flat: Row) -> None:
    is_list = (
        isinstance(value, list) and value and isinstance(value[0], dict) and key.startswith(("llm.", "retrieval."))
    )
    if (is_list or isinstance(value, dict)) and key.rpartition(".")[2] not in _DATA:
        for name, inner in enumerate(value) if is_list else value.items():
            _flatten(f"{key}.{name}", inner, flat)
    elif value is not None:
        flat[key] = value
