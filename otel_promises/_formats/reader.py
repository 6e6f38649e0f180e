"""Reads records from files, folders and streams, in any known format."""

import io
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from itertools import chain
from pathlib import Path
from typing import IO, Any

from otel_promises._formats import clickhouse, console, jaeger, logs, otlp_json, replies, streams, transcript, zipkin
from otel_promises._formats.json_stream import read_documents
from otel_promises._formats.problems import (
    EXAMPLE,
    MALFORMED,
    NotTracesError,
    Problem,
    Report,
    explain_malformed,
    raise_if_fatal,
)
from otel_promises._formats.sessions import inspect_log
from otel_promises._formats.source import Source
from otel_promises._model.errors import InputError
from otel_promises._model.span import Record

# Each has `recognises(document)` and `read(document)`.
JSON_FORMATS: tuple[Any, ...] = (otlp_json, jaeger, zipkin, console, clickhouse, transcript)

STDIN = "-"
_MAX_LAYERS = 4
_MAX_PROBLEMS_PER_FILE = 5
_UNKNOWN = re.compile("in no known trace format|neither JSON nor")
_FOREIGN = {b"%PDF": "a PDF", b"\x89PNG": "an image"}


def list_files(path: Path) -> list[Path]:
    """The file itself, or a folder's files in name order, leaving out hidden ones."""
    if not path.is_dir():
        return [path]
    found = (file for file in path.rglob("*") if file.is_file())
    return sorted(file for file in found if not any(part.startswith(".") for part in file.relative_to(path).parts))


def read(paths: Iterable[str], report: Report, advance: Callable[[int], None] | None = None) -> Iterator[Record]:
    """Yield every readable record. Each problem goes to `report` with its file's name, and reading goes on."""
    for path in paths:
        in_folder, found = path != STDIN and Path(path).is_dir(), False
        for name in map(str, list_files(Path(path))) if in_folder else [path]:
            for record in read_file(name, in_folder, report, advance):
                found = True
                yield record
        if in_folder and not found:
            report(Problem(f"{path}: the folder holds no trace files"))


def read_bytes(content: bytes) -> list[Record]:
    """Return all records in `content`, or raise `InputError` at the first problem."""
    problems: list[Problem] = []
    records = list(_read_stream(io.BytesIO(content), Source(problems.append)))
    if problems:
        raise InputError(problems[0].message)
    return records


def read_document(document: Any, report: Report = raise_if_fatal) -> list[Record]:
    """Return the records of one parsed JSON document."""
    if (log_format := _find_log_format(document)) is None:
        return _read_trace_document(document)
    if log_format in logs.SELF_CONTAINED and isinstance(document, list) and not logs.is_conversation(document):
        return [record for item in document for record in read_document(item, report)]
    return list(logs.read(log_format, [document], Source(report)))


def _find_log_format(document: Any) -> Any:
    """Return the document's log format, if any.

    Logs go before Zipkin, console output and transcripts, whose keys they share.
    """
    is_exact = any(f.recognises(document) for f in JSON_FORMATS if f not in (zipkin, console, transcript))
    return None if is_exact else logs.find_format(document)


def _read_trace_document(document: Any) -> list[Record]:
    for format_ in JSON_FORMATS:
        if format_.recognises(document):
            try:
                return list(format_.read(document))
            except MALFORMED as error:
                name = format_.__name__.rpartition(".")[2].replace("_", "/")
                raise InputError(explain_malformed(name, error)) from None
    if isinstance(document, list) and document and all(map(otlp_json.recognises, document)):
        return [record for request in document for record in _read_trace_document(request)]
    raise replies.explain(document)


def read_file(
    name: str, in_folder: bool, report: Report, advance: Callable[[int], None] | None = None
) -> Iterator[Record]:
    problems: list[Problem] = []
    found, foreign = False, False
    source = Source(problems.append, None if name == STDIN else Path(name), in_folder)
    try:
        with nullcontext(sys.stdin.buffer) if name == STDIN else open(name, "rb") as stream:
            for record in _read_stream(stream, source, advance):
                found = True
                yield record
    except OSError as error:
        problems = [*problems, Problem((error.strerror or str(error)).lower())]
    except InputError as error:
        foreign = isinstance(error, NotTracesError)
        problems = [*problems, Problem(str(error))] if found else [Problem(str(error))]

    shown = "standard input" if name == STDIN else name
    if not found:
        cause = problems[0].message if problems else "empty: it holds no spans"
        passed_over = in_folder and (foreign or not problems)
        cause += f"; {EXAMPLE}" if _UNKNOWN.search(cause) and not in_folder else ""
        report(Problem(f"{shown}: {'skipped, ' if passed_over else ''}{cause}", fatal=not passed_over))
        return
    for problem in problems[:_MAX_PROBLEMS_PER_FILE]:
        report(Problem(f"{shown}: {problem.message}", problem.fatal))
    if rest := problems[_MAX_PROBLEMS_PER_FILE:]:
        report(Problem(f"{shown}: and {len(rest)} more problems", any(problem.fatal for problem in rest)))


def _read_stream(
    stream: IO[bytes], source: Source, advance: Callable[[int], None] | None = None, layer: int = 0
) -> Iterator[Record]:
    if layer > _MAX_LAYERS:
        raise InputError(f"more than {_MAX_LAYERS} layers of compression or framing")
    (head, stream), report = streams.peek_head(stream, advance), source.report
    if head.startswith(streams.GZIP_MAGIC):
        yield from _read_stream(streams.open_gzip(stream, report), source, layer=layer + 1)
    elif head.startswith(streams.ZSTD_MAGIC):
        yield from _read_stream(streams.open_zstd(stream, report), source, layer=layer + 1)
    elif head.startswith(b"PAR1"):
        from otel_promises._formats import parquet

        yield from parquet.read(stream, source)
    elif head.startswith(b"PK\x03\x04"):
        yield from inspect_log.read_archive(stream, source)
    elif head[:4] in _FOREIGN:
        raise NotTracesError(f"not a trace file: {_FOREIGN[head[:4]]}")
    elif encoding := streams.detect_encoding(head):
        yield from _read_json(streams.decode_chunks(stream, encoding), source)
    elif head[0] == 0x0A:
        from otel_promises._formats import otlp_proto

        for message in streams.split_protobuf(stream, report):
            yield from otlp_proto.read(message)
    elif head[0] <= 0x10 and head[4:].startswith((b"\n", b"{", streams.ZSTD_MAGIC, streams.GZIP_MAGIC)):
        for message in streams.split_length_prefixed(stream, report):
            yield from _read_stream(io.BytesIO(message), source, layer=layer + 1)
    else:
        raise NotTracesError(_explain_binary(head))


def _explain_binary(head: bytes) -> str:
    if head[8:12] == b"DUCK":
        return "a DuckDB file is for queries; to import runs again, export them as .parquet or .json"
    return "not a trace file: binary data that is neither OTLP protobuf, gzip, zstd nor Parquet"


def _read_json(chunks: Iterator[str], source: Source) -> Iterator[Record]:
    numbered = read_documents(chunks, source.report)
    opening = []
    for line, document in numbered:
        opening.append((line, document))
        if (log_format := _find_log_format(document)) in logs.WHOLE_FILE:
            yield from logs.read(log_format, (document for _, document in chain(opening, numbered)), source)
            return
        is_known = log_format or any(format_.recognises(document) for format_ in JSON_FORMATS)
        if (is_known and not transcript.is_message(document)) or len(opening) > logs.MAX_OPENING_ITEMS:
            break
    yield from _read_documents(chain(opening, numbered), source.report)


def _read_documents(numbered: Iterable[tuple[int, Any]], report: Report) -> Iterator[Record]:
    loose_messages: list[Any] = []
    recognised, refusal = False, None
    for line, document in numbered:
        if transcript.is_message(document) and "messages" not in document:
            loose_messages.append(document)
            continue
        try:
            yield from read_document(document, report)
            recognised = True
        except NotTracesError as error:
            refusal = refusal or NotTracesError(str(error))
            # One file of the Collector can hold metrics, or an empty request, between the traces.
            if document and not (isinstance(document, dict) and "resourceMetrics" in document):
                report(Problem(f"line {line}: {str(error).removeprefix('not a trace file: ')}"))
        except InputError as error:
            report(Problem(f"line {line}: {error}" if line > 1 else str(error)))
    if loose_messages:
        yield from read_document(loose_messages)
    elif refusal and not recognised:
        raise refusal
