"""JSON documents from a stream of text: one, one a line, or pretty-printed one after another."""

import json
import re
from collections.abc import Iterator
from typing import Any

from otel_promises._formats.problems import MAX_RECORD_BYTES, TOO_LARGE, NotTracesError, Problem, Report
from otel_promises._model.errors import InputError
from otel_promises._text.loose_json import MAX_DEPTH, is_too_deep, replace_surrogates

# A document larger than this is taken apart, so that memory follows the largest element and not the file.
STREAM_FROM_CHARS = 16 * 2**20
# Each JSONDecodeError counts lines from the start of the buffer, so text before a broken record is dropped.
_MAX_PASSED_CHARS = 4096

_NOT_SPACE = re.compile(r"[^\s\ufeff\x1e\x1a]")
_RECORD_START = re.compile(r"[\r\n]\ufeff?(?=[{\[])")
_LONG_LISTS = ("resourceSpans", "resource_spans", "resourceLogs", "batches", "data", "observations")
_WRAPPERS = ("result", "trace")
_STREAMABLE = re.compile(
    r'\[(?!\s*\{\s*"(?:role|content)")|\{\s*"(?:' + "|".join((*_LONG_LISTS, *_WRAPPERS, "meta")) + ')"'
)
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_DECODER = json.JSONDecoder()


class _LargeError(Exception):
    """The document is too large to parse whole, and has a shape that can be streamed."""


class _Scanner:
    """A position in a stream of text, with a buffer that grows as needed."""

    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self._counted = 0
        self._line = 1
        self.text = ""
        self.at = 0

    @property
    def line(self) -> int:
        self._line += self.text.count("\n", self._counted, self.at)
        self._counted = self.at
        return self._line

    def fill(self) -> bool:
        """Read as much again as is held, so that retrying a long record costs linear time overall."""
        held = len(self.text) - self.at
        wanted, pieces = max(min(held, MAX_RECORD_BYTES + 1 - held), 1), []
        while wanted > 0 and (piece := next(self._chunks, None)) is not None:
            pieces.append(piece)
            wanted -= len(piece)
        if not pieces:
            return False
        self._line, self._counted = self.line, 0
        self.text, self.at = "".join([self.text[self.at :], *pieces]), 0
        return True

    def peek(self) -> str:
        while not (found := _NOT_SPACE.search(self.text, self.at)):
            self.at = len(self.text)
            if not self.fill():
                return ""
        self.at = found.start()
        return found[0]

    def take(self, expected: str) -> bool:
        if not (next_char := self.peek()):
            raise json.JSONDecodeError("Expecting more", self.text, len(self.text))
        self.at += next_char == expected
        return next_char == expected

    def read_value(self, *, may_stream: bool = False) -> Any:
        self.peek()
        while True:
            try:
                value, end = _DECODER.raw_decode(self.text, self.at)
            except RecursionError:
                raise InputError(f"line {self.line}: nested deeper than the limit of {MAX_DEPTH} levels") from None
            except json.JSONDecodeError as error:
                if not _is_truncation(error):
                    raise
                held = len(self.text) - self.at
                if may_stream and held > STREAM_FROM_CHARS and _STREAMABLE.match(self.text, self.at):
                    raise _LargeError from None
                if held > MAX_RECORD_BYTES:
                    raise InputError(f"line {self.line}: {TOO_LARGE}") from None
                if not self.fill():
                    raise
            except ValueError:
                raise InputError(f"line {self.line}: a number has thousands of digits") from None
            else:
                if is_too_deep(value):
                    raise InputError(f"line {self.line}: nested deeper than the limit of {MAX_DEPTH} levels")
                if _ESCAPED_SURROGATE.search(self.text, self.at, end):
                    value = replace_surrogates(value)
                self.at = end
                return value

    def skip_record(self) -> bool:
        """Move to the next line that could open a record."""
        while not (found := _RECORD_START.search(self.text, self.at)):
            self.at = max(self.at, len(self.text) - 2)
            if not self.fill():
                return False
        self.at = found.end()
        if self.at > max(_MAX_PASSED_CHARS, len(self.text) // 64):
            self._line, self._counted = self.line, 0
            self.text, self.at = self.text[self.at :], 0
        return True


def read_documents(chunks: Iterator[str], report: Report) -> Iterator[tuple[int, Any]]:
    """Yield each document with its line number. A damaged one is reported and skipped."""
    scanner, first = _Scanner(chunks), True
    while opening := scanner.peek():
        line = scanner.line
        try:
            if opening not in "[{":
                # The SDK's console output shares a stream with whatever else the program printed.
                if not scanner.skip_record():
                    if first:
                        raise NotTracesError("not a trace file: it is neither JSON nor OTLP protobuf")
                    report(Problem(f"line {line}: text that is not JSON was passed over", fatal=False))
                    return
                report(Problem(f"line {line}: text that is not JSON was passed over", fatal=False))
                continue
            first = False
            try:
                yield line, scanner.read_value(may_stream=True)
            except _LargeError:
                yield from ((line, part) for part in _split_document(scanner))
        except json.JSONDecodeError as error:
            ran_out, where = _is_truncation(error), scanner.line + scanner.text.count("\n", scanner.at, error.pos)
            if scanner.skip_record():
                report(Problem(f"line {where}: broken JSON ({error.msg.removesuffix(' at')}); that record is lost"))
            elif ran_out:
                report(Problem(f"cut short: the last record, from line {line}, is incomplete", fatal=False))
                return
            else:
                report(Problem(f"line {where}: broken JSON ({error.msg.removesuffix(' at')})"))
                return


def _is_truncation(error: json.JSONDecodeError) -> bool:
    rest = error.doc[error.pos : error.pos + 16]
    torn_token = len(rest) < 16 and re.fullmatch(r"[\w\\.+-]*\s*", rest) is not None
    return torn_token or error.msg.startswith("Unterminated string")


def _split_document(scanner: _Scanner) -> Iterator[Any]:
    """A huge document as many small ones of the same shape."""
    if scanner.peek() == "[":
        yield from ([element] for element in _read_elements(scanner))
        return
    scanner.take("{")
    while not scanner.take("}"):
        key = scanner.read_value()
        scanner.take(":")
        if key in _LONG_LISTS and scanner.peek() == "[":
            yield from ({key: [element]} for element in _read_elements(scanner))
        elif key in _WRAPPERS and scanner.peek() == "{":
            yield from _split_document(scanner)
        else:
            scanner.read_value()
        scanner.take(",")


def _read_elements(scanner: _Scanner) -> Iterator[Any]:
    scanner.take("[")
    while not scanner.take("]"):
        yield scanner.read_value()
        scanner.take(",")
