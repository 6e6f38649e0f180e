"""Spans and log records on their way to a local store, off the agent's thread."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from opentelemetry.sdk.trace import ReadableSpan

from otel_promises._instrument import copies, forks, sdk_records
from otel_promises._instrument.drops import DropCounter
from otel_promises._model.span import Record, Span
from otel_promises._store import background
from otel_promises._store.store import Store
from otel_promises._text.text_pool import TextPool, count_chars

MAX_QUEUED_RECORDS = 20_000
MAX_QUEUED_CHARS = 32 * 2**20
# Behind a backlog of this size, spans wait with their repeated history held once.
_BACKLOG_CHARS = 6 * 2**20
_BATCH_RECORDS = 512
# Writing a batch takes about five times its size in memory.
_BATCH_CHARS = 2 * 2**20
_DELAY_SECONDS = 1.0
# A run is written as it ends, unless another just was.
_PAUSE_SECONDS = 0.2
_TICK_SECONDS = 0.02


class _Queued(NamedTuple):
    convert: Callable[[Any], Record]
    item: Any
    chars: int
    # What it adds to the queue's memory.
    held_chars: int


class StoreWriter:
    """A bounded queue of records, and the thread that writes them to the store in batches.

    The thread lives only while there is work, and is no daemon. So Python waits for the last batch at exit, even in a
    `multiprocessing` worker, where `atexit` does not run.
    """

    def __init__(self, store: Store, drops: DropCounter) -> None:
        self.store = store
        self._drops = drops
        self.reset()
        forks.reset_in_children(self)

    def reset(self) -> None:
        self._queue: deque[_Queued] = deque()
        self._held_chars = 0
        self._pool = TextPool()
        # Reentrant, because the garbage collector may end a span in the middle of another's ending.
        self._counting = threading.RLock()
        self._running = threading.Lock()
        self._writing = threading.Lock()
        self._hurry = threading.Event()
        self._run_has_ended = False
        self._written_at = 0.0
        self._compactor = background.Compactor(self.store)

    def put_span(self, convert: Callable[[ReadableSpan], Record], span: ReadableSpan) -> None:
        attributes = sdk_records.copy_attributes(span)
        in_events = sum(count_chars(event.attributes) for event in span.events)
        chars = held_chars = count_chars(attributes) + in_events
        if _BACKLOG_CHARS < self._held_chars < MAX_QUEUED_CHARS:
            pool = self._pool
            before = pool.chars
            span = copies.copy_into_pool(span, attributes, pool)
            held_chars = min(pool.chars - before, chars)
        self._put(_Queued(convert, span, chars, held_chars))

    def put_log(self, record: Record) -> None:
        chars = held_chars = count_chars((record.attributes, getattr(record, "body", None)))
        if _BACKLOG_CHARS < self._held_chars < MAX_QUEUED_CHARS:
            pool = self._pool
            before = pool.chars
            record = pool.share_record(record)
            held_chars = min(pool.chars - before, chars)
        self._put(_Queued(lambda record: record, record, chars, held_chars))

    def end_run(self) -> None:
        self._run_has_ended = True

    def flush(self, timeout_seconds: float) -> bool:
        """Write the queue, and return whether all of it is on disk.

        The timeout bounds the wait for a write under way.
        """
        failures = self._drops.counts["store_failed"]
        if not self._writing.acquire(timeout=timeout_seconds):
            return False
        try:
            self._write()
        finally:
            self._writing.release()
        self._hurry.set()
        return self._drops.counts["store_failed"] == failures

    def flush_within(self, timeout_seconds: float) -> None:
        """As `flush`, but a disk that hangs cannot hold the caller for longer."""
        thread = threading.Thread(target=self.flush, args=[timeout_seconds], name="otel-promises-flush")
        thread.start()
        thread.join(timeout_seconds)

    def _put(self, queued: _Queued) -> None:
        if len(self._queue) >= MAX_QUEUED_RECORDS or self._held_chars >= MAX_QUEUED_CHARS:
            self._drops.add("store_queue_full")
            return
        with self._counting:
            self._held_chars += queued.held_chars
        self._queue.append(queued)
        if len(self._queue) >= _BATCH_RECORDS or self._held_chars >= _BATCH_CHARS:
            self._hurry.set()
        self._start()

    def _start(self) -> None:
        if self._running.acquire(blocking=False):
            try:
                threading.Thread(target=self._work, name="otel-promises-store", daemon=False).start()
            except RuntimeError:  # the interpreter is exiting, and the provider's shutdown will flush
                self._running.release()

    def _work(self) -> None:
        try:
            # One thread does a whole backlog, since the allocator keeps freed memory for each thread.
            while self._queue:
                self._wait_until_due()
                with self._writing:
                    self._write()
        finally:
            self._running.release()
        if self._queue:
            self._start()

    def _wait_until_due(self) -> None:
        began = time.monotonic()
        while threading.main_thread().is_alive() and not self._hurry.wait(_TICK_SECONDS):
            due = self._written_at + _PAUSE_SECONDS if self._run_has_ended else began + _DELAY_SECONDS
            if time.monotonic() >= due:
                break
        self._hurry.clear()

    def _write(self) -> None:
        self._run_has_ended, waiting = False, len(self._queue)
        while waiting:
            batch = self._take(waiting)
            waiting -= len(batch)
            self._write_batch(batch)
        self._written_at = time.monotonic()

    def _take(self, most: int) -> list[_Queued]:
        batch: list[_Queued] = []
        chars = 0
        while len(batch) < most and chars < _BATCH_CHARS:
            batch.append(self._queue.popleft())
            chars += batch[-1].chars
        return batch

    def _write_batch(self, batch: list[_Queued]) -> None:
        records = list(self._convert(batch))
        try:
            self.store.add(records, compact=False)
            self._compactor.start_if_due()
        except Exception as error:
            self._drops.add("store_failed", len(records), error)
        with self._counting:
            self._held_chars -= sum(queued.held_chars for queued in batch)
        # The pool also holds the text of spans that are written by now.
        if not self._queue or self._pool.chars > self._held_chars + _BACKLOG_CHARS:
            self._pool = TextPool()

    def _convert(self, batch: list[_Queued]) -> Iterator[Record]:
        for queued in batch:
            try:
                yield _require_valid_times(queued.convert(queued.item))
            except Exception as error:
                self._drops.add("store_failed", error=error)


def _require_valid_times(record: Record) -> Record:
    """Return the record, or raise: one time that does not fit its column would fail the whole batch."""
    times = (record.start_ns, record.end_ns) if isinstance(record, Span) else (record.time_ns, record.observed_ns)
    events = (event.time_ns for event in getattr(record, "events", ()))
    if not all(isinstance(ns, int) and 0 <= ns < 2**63 for ns in (*times, *events)):
        raise ValueError(f"{record.name!r} has a time that is no count of nanoseconds")
    return record
