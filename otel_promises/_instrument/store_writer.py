"""Spans and log records on their way to a local store, off the agent's thread."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from otel_promises._instrument import forks
from otel_promises._instrument.drops import Drops
from otel_promises._model.span import Record, Span
from otel_promises._store.store import Store

MAX_QUEUED_RECORDS = 20_000
_BATCH_RECORDS = 512
_DELAY_SECONDS = 1.0
_EXIT_CHECK_SECONDS = 0.05


class StoreWriter:
    """Its thread lives only while there is work, and is no daemon.

    So Python waits for the last batch at exit, even in a `multiprocessing` worker, where `atexit` does not run.
    """

    def __init__(self, store: Store, drops: Drops) -> None:
        self.store = store
        self._drops = drops
        self.reset()
        forks.reset_in_children(self)

    def reset(self) -> None:
        self._queue: deque[tuple[Callable[[Any], Record], Any]] = deque()
        self._running = threading.Lock()
        self._writing = threading.Lock()
        self._hurry = threading.Event()

    def put(self, convert: Callable[[Any], Record], item: Any) -> None:
        if len(self._queue) >= MAX_QUEUED_RECORDS:
            self._drops.add("store_queue_full")
            return
        self._queue.append((convert, item))
        if len(self._queue) >= _BATCH_RECORDS:
            self._hurry.set()
        self._start()

    def flush(self, timeout_seconds: float) -> bool:
        """Whether all that was queued is now on disk. The timeout bounds the wait for a write already under way."""
        failures = self._drops.counts["store_failed"]
        if not self._writing.acquire(timeout=timeout_seconds):
            return False
        try:
            self._write()
        finally:
            self._writing.release()
        self._hurry.set()
        return self._drops.counts["store_failed"] == failures

    def _start(self) -> None:
        if self._running.acquire(blocking=False):
            try:
                threading.Thread(target=self._work, name="otel-promises-store", daemon=False).start()
            except RuntimeError:  # the interpreter is exiting, and the provider's shutdown will flush
                self._running.release()

    def _work(self) -> None:
        try:
            due = time.monotonic() + _DELAY_SECONDS
            while time.monotonic() < due and threading.main_thread().is_alive():
                if self._hurry.wait(_EXIT_CHECK_SECONDS):
                    break
            self._hurry.clear()
            with self._writing:
                self._write()
        finally:
            self._running.release()
        if self._queue:
            self._start()

    def _write(self) -> None:
        records = list(self._take(len(self._queue)))
        try:
            self.store.add(records)
        except Exception as error:
            self._drops.add("store_failed", len(records), error)

    def _take(self, count: int) -> Iterator[Record]:
        for _ in range(count):
            convert, item = self._queue.popleft()
            try:
                yield _storable(convert(item))
            except Exception as error:
                self._drops.add("store_failed", error=error)


def _storable(record: Record) -> Record:
    """One time that does not fit its column would fail the whole batch."""
    times = (record.start_ns, record.end_ns) if isinstance(record, Span) else (record.time_ns, record.observed_ns)
    events = (event.time_ns for event in getattr(record, "events", ()))
    if not all(isinstance(ns, int) and 0 <= ns < 2**63 for ns in (*times, *events)):
        raise ValueError(f"{record.name!r} has a time that is no count of nanoseconds")
    return record
