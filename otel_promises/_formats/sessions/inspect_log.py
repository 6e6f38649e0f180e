"""Inspect's logs, as JSON or as the zip archive of an `.eval` file. Each sample is a run."""

import copy
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from typing import IO, Any

from otel_promises._formats import fields, streams
from otel_promises._formats.json_stream import read_documents
from otel_promises._formats.problems import NotTracesError, Problem
from otel_promises._formats.sessions.session import Session, make_tool_use, to_parts
from otel_promises._formats.source import Source
from otel_promises._model.errors import InputError
from otel_promises._model.span import Record, Span
from otel_promises._usage import parse_usage

NAME = "Inspect"
Item = dict[str, Any]

_HEADERS = ("header.json", "_journal/start.json")
_ZIP_ZSTANDARD = 93


def recognises(item: Item) -> bool:
    return isinstance(item.get("eval"), dict) and "task" in item["eval"]


def read(items: Iterable[Item], source: Source) -> Iterator[Record]:
    for log in items:
        if not log.get("samples"):
            raise InputError("an Inspect log with no samples; run the task without --no-log-samples")
        yield from _read_samples(log, log["samples"], source)


def read_archive(stream: IO[bytes], source: Source) -> Iterator[Record]:
    # A zip archive is read from its end, and the stream may be a pipe.
    with tempfile.TemporaryFile() as file:
        shutil.copyfileobj(stream, file)
        try:
            with zipfile.ZipFile(file) as archive:
                names = dict.fromkeys(archive.namelist())
                if not (header := next((name for name in _HEADERS if name in names), None)):
                    raise NotTracesError("not a trace file: a zip archive; unpack it first")
                members = [name for name in names if name.startswith("samples/") and name.endswith(".json")]
                if any(name.endswith("/sample.json") for name in members):
                    source.report(Problem("chunked samples are not read; use `inspect log convert --to json`"))
                samples = (s for name in members if name.count("/") == 1 for s in _read_member(archive, name, source))
                for log in _read_member(archive, header, source):
                    yield from _read_samples(log, samples, source)
        except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError):
            raise NotTracesError(
                "not a trace file: a zip archive that is damaged or encrypted; unpack it first"
            ) from None


def _read_member(archive: zipfile.ZipFile, name: str, source: Source) -> Iterator[Any]:
    member = copy.copy(archive.getinfo(name))
    # Before Python 3.14 `zipfile` has no Zstandard, so it is asked for the member's bytes as they are stored.
    if is_zstd := member.compress_type == _ZIP_ZSTANDARD:
        member.compress_type, member.file_size = zipfile.ZIP_STORED, member.compress_size
        del member.CRC
    with archive.open(member) as stream:
        plain = streams.open_zstd(stream, source.report) if is_zstd else stream
        yield from (document for _, document in read_documents(streams.decode_chunks(plain, "utf-8"), source.report))


def _read_samples(log: Item, samples: Iterable[Item], source: Source) -> Iterator[Record]:
    return source.read_each(samples, lambda sample: _read_sample(log["eval"], sample), NAME)


def _read_sample(spec: Item, sample: Item) -> Iterator[Span]:
    session = Session(
        str(spec["task"]), f"{spec.get('eval_id') or spec.get('run_id')}/{sample['id']}/{sample.get('epoch', 1)}"
    )
    attachments = {f"attachment://{key}": text for key, text in (sample.get("attachments") or {}).items()}
    events = sample.get("events") or ()
    calls = [event for event in events if event.get("event") == "model" and event.get("output", {}).get("choices")]
    by_message = {event["output"]["choices"][0]["message"].get("id"): event for event in calls}
    by_call = {event.get("id"): event for event in events if event.get("event") == "tool"}
    session.tools = _resolve_attachments(
        next((event["tools"] for event in calls if event.get("tools")), None), attachments
    )
    for message in _resolve_attachments(sample["messages"], attachments):
        role, content = message["role"], message.get("content")
        if role == "assistant":
            event = by_message.get(message.get("id") or "", {})
            asked = [
                make_tool_use(call["id"], call["function"], call.get("arguments"))
                for call in message.get("tool_calls") or ()
            ]
            parts, usage = [*map(_convert_part, to_parts(content)), *asked], event.get("output", {}).get("usage") or {}
            reply = session.add(role, parts, _get_end_ns(event), model=message.get("model") or spec.get("model"))
            reply.usage = parse_usage(usage, usage.get("total_cost"))
        elif role == "tool":
            call_id, error = message.get("tool_call_id"), message.get("error")
            if isinstance(content, list):
                content = [{key: part[key] for key in ("type", "text") if key in part} for part in content]
            shown = error["message"] if error else content
            session.add_result(call_id, shown, _get_end_ns(by_call.get(call_id, {})), failed=bool(error))
        else:
            role = "summary" if (message.get("metadata") or {}).get("summary") else role
            session.add(role, content, fields.guess_time(events[0].get("timestamp")) if events else 0)
    if limit := sample.get("limit"):
        session.error = f"usage limit: {limit.get('type')}"
    elif sample.get("error") and not (session.entries and session.entries[-1].message["role"] == "assistant"):
        session.error = sample["error"].get("message")
    return session.to_spans()


def _get_end_ns(event: Item) -> int:
    return fields.guess_time(event.get("completed") or event.get("timestamp"))


def _convert_part(part: Item) -> Item:
    if part.get("type") != "tool_use":
        return part
    outcome = {"arguments": part.get("arguments"), "output": part.get("result") or None, "error": part.get("error")}
    return {"type": "server_tool_call", "id": part.get("id"), "name": part.get("name"), "server_tool_call": outcome}


def _resolve_attachments(value: Any, attachments: dict[str, str]) -> Any:
    """Replace each `attachment://` reference with its text."""
    if isinstance(value, list):
        return [_resolve_attachments(item, attachments) for item in value]
    if isinstance(value, dict):
        return {key: _resolve_attachments(item, attachments) for key, item in value.items()}
    return attachments.get(value, value) if isinstance(value, str) else value
