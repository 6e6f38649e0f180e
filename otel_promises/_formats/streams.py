"""The layers around a format: compression, text encodings and length prefixes."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Iterator
from typing import IO, Any

from otel_promises._formats.problems import MAX_RECORD_BYTES, TOO_LARGE, Problem, Report
from otel_promises._model.errors import InputError

GZIP_MAGIC = b"\x1f\x8b"
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
HEAD_BYTES = 4096
_CHUNK_BYTES = 2**20
_TORN = Problem("cut short: the last record is incomplete", fatal=False)
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8"),
)


class _Chunks(io.RawIOBase):
    """A readable stream over an iterator of byte strings."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._held = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._held:
            if (chunk := next(self._chunks, None)) is None:
                return 0
            self._held = memoryview(chunk)
        size = min(len(buffer), len(self._held))
        buffer[:size], self._held = self._held[:size], self._held[size:]
        return size


def peek_head(stream: IO[bytes], advance: Callable[[int], None] | None = None) -> tuple[bytes, IO[bytes]]:
    """The first bytes, and a stream that still starts with them."""
    head = stream.read(HEAD_BYTES)

    def read_chunks() -> Iterator[bytes]:
        chunk = head
        while chunk:
            if advance:
                advance(len(chunk))
            yield chunk
            chunk = stream.read(_CHUNK_BYTES)

    return head, io.BufferedReader(_Chunks(read_chunks()))


def open_gzip(stream: IO[bytes], report: Report) -> IO[bytes]:
    def read_chunks() -> Iterator[bytes]:
        archive = gzip.GzipFile(fileobj=stream)
        try:
            yield from iter(lambda: archive.read1(_CHUNK_BYTES), b"")
        except EOFError:
            report(Problem("cut short: the gzip stream ends early", fatal=False))
        except (zlib.error, gzip.BadGzipFile) as error:
            raise InputError(f"damaged gzip data ({error})") from None

    return io.BufferedReader(_Chunks(read_chunks()))


def open_zstd(stream: IO[bytes], report: Report) -> IO[bytes]:
    import zstandard

    def read_chunks() -> Iterator[bytes]:
        frame = None
        try:
            # Small reads bound what one call can inflate to: zstd's best ratio is about 32,000 to 1.
            while data := stream.read(1024):
                while data:
                    frame = frame or zstandard.ZstdDecompressor().decompressobj()
                    yield frame.decompress(data)
                    data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
        except zstandard.ZstdError as error:
            raise InputError(f"damaged zstd data ({error})") from None
        if frame:
            report(Problem("cut short: the zstd stream ends early", fatal=False))

    return io.BufferedReader(_Chunks(read_chunks()))


def detect_encoding(head: bytes) -> str | None:
    """Return the text encoding of a stream that starts with `head`, or None if it is not text."""
    for mark, encoding in _BYTE_ORDER_MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0:8:2], head[1:8:2]
    if all(even) and odd and not any(odd):
        return "utf-16-le"
    if all(odd) and odd and not any(even):
        return "utf-16-be"
    # Every OTLP message holds the tag 0x12 near its start. Escape codes are common in captured console output.
    return None if any(byte < 0x09 or 0x0E <= byte < 0x1A for byte in head) else "utf-8"


def decode_chunks(stream: IO[bytes], encoding: str) -> Iterator[str]:
    decoder, offset = codecs.getincrementaldecoder(encoding)(), 0
    while chunk := stream.read(_CHUNK_BYTES):
        try:
            yield decoder.decode(chunk)
        except UnicodeError as error:
            where = offset + getattr(error, "start", 0)
            raise InputError(
                f"wrong encoding: byte {where} is not valid {encoding.upper()}; save the file as UTF-8"
            ) from None
        offset += len(chunk)


def split_length_prefixed(stream: IO[bytes], report: Report) -> Iterator[bytes]:
    """The Collector's file framing: four big-endian bytes of length, then the message."""
    while prefix := stream.read(4):
        if len(prefix) < 4 or (message := _read_exactly(stream, int.from_bytes(prefix))) is None:
            report(_TORN)
            return
        yield message


def split_protobuf(stream: IO[bytes], report: Report) -> Iterator[bytes]:
    """A bare OTLP message is a run of field 1, and each of those is a valid message by itself."""
    while header := stream.read(1):
        if header != b"\n":
            raise InputError("damaged, or not OTLP: a protobuf message does not parse")
        size, shift = 0, 0
        while (byte := stream.read(1)) and shift < 64:
            header += byte
            size |= (byte[0] & 0x7F) << shift
            shift += 7
            if byte[0] < 0x80:
                break
        if not byte or (message := _read_exactly(stream, size)) is None:
            report(_TORN)
            return
        yield header + message


def _read_exactly(stream: IO[bytes], size: int) -> bytes | None:
    if size > MAX_RECORD_BYTES:
        raise InputError(TOO_LARGE)
    data = stream.read(size)
    return data if len(data) == size else None
