"""Spans and log records as flat rows that lose nothing: the layout of the store and of the Parquet export."""

import base64
import hashlib
import math
from collections.abc import Iterable, Mapping
from dataclasses import fields, replace
from operator import itemgetter
from typing import Any
from zlib import crc32

import orjson

from otel_promises._model.span import Event, Link, LogRecord, Origin, Record, Span
from otel_promises._text.text_pool import ChunkedAttributes

Row = dict[str, Any]

COLUMNS = {
    "signal": "VARCHAR",
    "trace_id": "VARCHAR",
    # The span id; for a log record, which has no id, a hash of its content.
    "record_id": "VARCHAR",
    "span_id": "VARCHAR",
    "parent_span_id": "VARCHAR",
    "name": "VARCHAR",
    "kind": "VARCHAR",
    "start_ns": "BIGINT",
    "end_ns": "BIGINT",
    "status": "VARCHAR",
    "status_message": "VARCHAR",
    "service": "VARCHAR",
    # JSON text. Left as VARCHAR because other engines each read Parquet's JSON type in their own way.
    "attributes": "VARCHAR",
    "events": "VARCHAR",
    "links": "VARCHAR",
    "body": "VARCHAR",
    "origin": "VARCHAR",
    "details": "VARCHAR",
    # Of two copies of one record the larger wins, then the one with the larger digest.
    "size": "BIGINT",
    "digest": "BIGINT",
}

_BESIDE_ATTRIBUTES = itemgetter(*(name for name in COLUMNS if name != "attributes"))
_SPAN_DETAILS = ("trace_state", "flags", "dropped_attributes", "dropped_events", "dropped_links")
_LOG_DETAILS = ("severity_number", "severity_text", "flags", "dropped_attributes")
# A trace's digests are combined by XOR, in which like changes to two plain checksums would cancel.
_MIXER, _MODULUS = 0x1E3779B97F4A7C15, 2**63 - 25
_TAGS = ("$bytes", "$double", "$map")


def to_row(record: Record) -> Row:
    row: Row = dict.fromkeys(COLUMNS)
    row.update(trace_id=record.trace_id, span_id=record.span_id, name=record.name, service=record.origin.service)
    row.update(attributes=_dumps(record.attributes), origin=_dumps(_to_dict(record.origin)))
    if isinstance(record, Span):
        row.update(signal="span", parent_span_id=record.parent_span_id, kind=record.kind, status=record.status)
        row.update(start_ns=record.start_ns, end_ns=record.end_ns, status_message=record.status_message)
        row.update(events=_dumps([_to_dict(event) for event in record.events]))
        row.update(links=_dumps([_to_dict(link) for link in record.links]))
        details: tuple[str, ...] = _SPAN_DETAILS
    else:
        row.update(signal="log", start_ns=record.time_ns, end_ns=record.observed_ns, body=_dumps(record.body))
        details = _LOG_DETAILS
    row["details"] = _dumps({name: value for name in details if (value := getattr(record, name))})
    return add_derived_columns(row)


def add_derived_columns(row: Row, encoded_attributes: bytes = b"") -> Row:
    """Fill in `record_id`, `digest` and `size`, which follow from the other columns."""
    if row["signal"] == "span":
        # The receiver pays for this on every span. It only has to tell copies of one span apart.
        sums = crc32(encoded_attributes or row["attributes"].encode()) << 32 | crc32(
            orjson.dumps(_BESIDE_ATTRIBUTES(row))
        )
        # Negative, so that a copy with the positive digest of an earlier release stands when it is added again.
        row["record_id"], row["digest"] = row["span_id"], ~(sums * _MIXER % _MODULUS)
    else:  # stored log records are known by this hash, so it can never change
        digest = hashlib.blake2b(orjson.dumps(row), digest_size=12).digest()
        row["record_id"], row["digest"] = digest.hex(), int.from_bytes(digest[:8]) >> 1
    # Content decides before bookkeeping, so a copy that a back end has cut never replaces the whole one.
    row["size"] = len(row["attributes"]) + len(row["events"] or "")
    return row


def from_row(row: Mapping[str, Any]) -> Record:
    shared = {"attributes": _loads(row["attributes"]), "origin": Origin(**_loads(row["origin"]))}
    shared.update(_loads(row["details"]))
    texts, times = (row["trace_id"], row["span_id"], row["name"]), (row["start_ns"], row["end_ns"])
    if [*map(type, (shared["attributes"], *texts, *times))] != [dict, str, str, str, int, int]:
        raise TypeError("a column has the wrong type")
    if row["signal"] == "log":
        log = LogRecord(row["trace_id"], row["span_id"], row["name"], row["start_ns"], row["end_ns"])
        return replace(log, body=_loads(row["body"]), **shared)
    plain = ("trace_id", "span_id", "parent_span_id", "name", "kind", "start_ns", "end_ns", "status", "status_message")
    return Span(
        **{name: row[name] for name in plain},
        events=tuple(Event(**event) for event in _loads(row["events"])),
        links=tuple(Link(**link) for link in _loads(row["links"])),
        **shared,
    )


def deduplicate(records: Iterable[Record]) -> list[Record]:
    """One copy of each record: the same one that the store would keep."""
    kept: dict[tuple[str, str], Record] = {}
    for record in records:
        key = record.trace_id, record.span_id if isinstance(record, Span) else to_row(record)["record_id"]
        earlier = kept.setdefault(key, record)
        if earlier is not record:
            kept[key] = max(earlier, record, key=_get_rank)
    return list(kept.values())


def _get_rank(record: Record) -> tuple[int, int]:
    row = to_row(record)
    return row["size"], row["digest"]


def _to_dict(item: Origin | Event | Link) -> dict[str, Any]:
    return {field.name: getattr(item, field.name) for field in fields(item)}


def _dumps(value: Any) -> str:
    return orjson.dumps(tag_value(value)).decode()


def tag_value(value: Any) -> Any:
    """JSON has no bytes, NaN or infinity, so each goes in an object with one `$` key."""
    kind = type(value)
    if kind is dict:
        inner = {key: item if type(item) is str else tag_value(item) for key, item in value.items()}
        return {"$map": list(inner.items())} if len(inner) == 1 and next(iter(inner)) in _TAGS else inner
    if kind is ChunkedAttributes:
        return tag_value(value.copy())
    if kind is list:
        return [tag_value(item) for item in value]
    if kind is bytes:
        return {"$bytes": base64.b64encode(value).decode()}
    if kind is float and not math.isfinite(value):
        return {"$double": repr(value)}
    if kind is int and not -(2**63) <= value < 2**64:
        return str(value)
    return value


def _loads(text: str) -> Any:
    value = orjson.loads(text)
    return _untag_value(value) if '{"$' in text else value


def _untag_value(value: Any) -> Any:
    match value:
        case list():
            return [_untag_value(item) for item in value]
        case {"$bytes": text} if len(value) == 1:
            return base64.b64decode(text)
        case {"$double": text} if len(value) == 1:
            return float(text)
        case {"$map": pairs} if len(value) == 1:
            return {key: _untag_value(item) for key, item in pairs}
        case dict():
            return {key: _untag_value(item) for key, item in value.items()}
    return value
