"""Compaction in a process of its own, so that it takes none of an agent's memory."""

import logging
import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from otel_promises import _workers
from otel_promises._store import compaction
from otel_promises._store.store import Store

_RETRY_SECONDS = 10

_log = logging.getLogger("otel_promises")


class Compactor:
    """Starts a compaction when one is due, at most one at a time."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._running = threading.Lock()
        self._not_before = 0.0

    def start_if_due(self) -> None:
        """Start a compaction if one is due. Its thread is no daemon, so a short-lived program waits for it."""
        if time.monotonic() < self._not_before or not self._running.acquire(blocking=False):
            return
        with suppress(OSError, ValueError, RuntimeError):  # RuntimeError: the interpreter is exiting
            if compaction.is_due(self._store.table):
                threading.Thread(target=self._compact, name="otel-promises-compactor", daemon=False).start()
                return
        self._running.release()

    def _compact(self) -> None:
        try:
            if not _can_start_python():
                self._store.compact_if_due()
            elif problem := _compact_in_child(self._store.table.folder):
                _log.warning("%s (while compacting)", problem)
            if compaction.is_due(self._store.table):  # it failed, or another process is compacting
                self._not_before = time.monotonic() + _RETRY_SECONDS
        except (OSError, ValueError) as error:
            _log.warning("%s (while compacting)", error)
            self._not_before = time.monotonic() + _RETRY_SECONDS
        finally:
            self._running.release()


def compact_named_store() -> None:
    """Run in the child process: read the store's folder from stdin, and write any error to stdout."""
    store = Store(os.fsdecode(sys.stdin.buffer.readline()[:-1]))
    try:
        store.read_with_repair(lambda: compaction.compact(store.table))
    except ValueError as error:
        sys.stdout.buffer.write(str(error).encode(errors="replace"))


def _compact_in_child(folder: Path) -> str:
    child = _workers.start_python(__name__, "compact_named_store")
    return child.communicate(os.fsencode(folder) + b"\n")[0].decode(errors="replace")


def _can_start_python() -> bool:
    """In a bundled program, or a server that embeds Python, `sys.executable` is something else."""
    return not getattr(sys, "frozen", False) and Path(sys.executable or "").name.lower().startswith("python")
