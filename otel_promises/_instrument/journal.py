"""The records of one open trace, in little memory: repeated text is held once, and all of it is compressed."""

import io
import pickle
from collections.abc import Callable, Iterator
from typing import Any

import zstandard

from otel_promises._model.span import Record
from otel_promises._text import chunks

# A short run ends before it has this much, and so never pays for packing.
_UNPACKED_BYTES = 48 * 2**10
_BLOCK_BYTES = 64 * 2**10
_BYTES_PER_RECORD = 2048
_BYTES_PER_HASH = 100
_MIN_SHARED_CHARS = 256


class Journal:
    """An append-only list of one trace's records. It is not thread-safe."""

    def __init__(self) -> None:
        self._unpacked: list[Callable[[], Record]] = []
        self._unpacked_bytes = 0
        # Pickles, one after another. The full blocks are compressed.
        self._blocks: list[bytes] = []
        self._blocks_bytes = 0
        self._open_block = io.BytesIO()
        # By its hash, the place of each chunk of text in the order in which they first came.
        self._chunk_numbers: dict[int, int] = {}
        self._is_packing = False

    @property
    def size(self) -> int:
        """About how many bytes it takes."""
        packed = self._blocks_bytes + self._open_block.tell() + _BYTES_PER_HASH * len(self._chunk_numbers)
        return packed + self._unpacked_bytes

    def append(self, make: Callable[[], Record], chars: int) -> None:
        self._unpacked.append(make)
        self._unpacked_bytes += chars + _BYTES_PER_RECORD
        if self._unpacked_bytes > _UNPACKED_BYTES:
            self._pack()

    def get_blocks(self, first: int) -> tuple[list[bytes], bytes]:
        """The compressed blocks from this one on, and the open block."""
        self._pack()
        return self._blocks[first:], self._open_block.getvalue()

    def _pack(self) -> None:
        if self._is_packing:  # the garbage collector has ended a span in the middle of this
            return
        self._is_packing = True
        try:
            waiting, self._unpacked, self._unpacked_bytes = self._unpacked, [], 0
            for make in waiting:
                _Pickler(self._open_block, self._chunk_numbers).dump(make())
            if self._open_block.tell() > _BLOCK_BYTES:
                # Sliced, since the compressor's result keeps the room that it reserved.
                self._blocks.append(bytes(memoryview(zstandard.compress(self._open_block.getvalue(), 1))))
                self._blocks_bytes += len(self._blocks[-1])
                self._open_block = io.BytesIO()
        finally:
            self._is_packing = False


class JournalReader:
    """Reads a growing journal, and yields each record once."""

    def __init__(self) -> None:
        self.block = 0
        self._offset = 0
        self._chunks: list[str] = []

    def read(self, blocks: list[bytes], open_block: bytes) -> Iterator[Record]:
        """Yield the new records, given the result of `journal.get_blocks(reader.block)`."""
        for block in blocks:
            yield from self._read_block(zstandard.decompress(block))
            self.block, self._offset = self.block + 1, 0
        yield from self._read_block(open_block)

    def _read_block(self, content: bytes) -> Iterator[Record]:
        stream = io.BytesIO(content)
        while self._offset < len(content):
            stream.seek(self._offset)
            record = _Unpickler(stream, self._chunks).load()
            self._offset = stream.tell()
            yield record


class _Pickler(pickle.Pickler):
    def __init__(self, file: io.BytesIO, numbers: dict[int, int]) -> None:
        super().__init__(file)
        self._numbers = numbers

    def persistent_id(self, value: Any) -> "_Text | None":
        if type(value) is not str or len(value) < _MIN_SHARED_CHARS:
            return None
        parts: list[int | bytes] = []
        for chunk in chunks.split(value):
            count = len(self._numbers)
            number = self._numbers.setdefault(hash(chunk), count)
            parts.append(chunk.encode() if number == count else number)
        return parts


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, known: list[str]) -> None:
        super().__init__(file)
        self._known = known

    def persistent_load(self, parts: "_Text") -> str:
        known = self._known
        pieces = []
        for part in parts:
            if isinstance(part, bytes):
                known.append(part.decode())
            pieces.append(known[part if isinstance(part, int) else -1])
        return "".join(pieces)


# Each chunk of a text: its number where it came before, and else its bytes.
_Text = list[int | bytes]
