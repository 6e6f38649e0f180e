"""The DuckDB connection that the pages share."""

import threading
import time
from dataclasses import dataclass

from otel_promises._model.errors import InputError
from otel_promises._model.settings import Settings
from otel_promises._store import engine, manifest, views
from otel_promises._store.cache import cache_files
from otel_promises._store.store import Store

_WAIT_SECONDS = 2
# An open connection keeps merged and pruned files on disk.
_IDLE_SECONDS = 30


class NotReadyError(Exception):
    """The runs are still being diagnosed."""


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A connection to the store as it was at one moment."""

    connection: engine.Connection
    # Differs whenever the store's files do.
    tag: str


class SnapshotCache:
    """Holds the latest snapshot, and renews it in the background so that no page waits long for analysis."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self._settings = settings
        self._lock = threading.Lock()
        self._current: Snapshot | None = None
        self._failure: str | None = None
        self._renewal: threading.Thread | None = None
        self._next_poll_renewal = 0.0
        self._idle_timer: threading.Timer | None = None
        # During a renewal: the number of traces diagnosed, and the total.
        self.progress = (0, 0)

    @property
    def is_renewing(self) -> bool:
        return bool(self._renewal and self._renewal.is_alive())

    def get_current(self, *, is_poll: bool = False) -> Snapshot:
        """Return the latest snapshot. Polls renew it at most half of the time, to leave the CPU to the receiver."""
        deadline = time.monotonic() + _WAIT_SECONDS
        tag = self._compute_tag()
        # A renewal that is under way may have begun before the latest spans came.
        for _ in range(2):
            with self._lock:
                self._restart_idle_timer()
                if self._current and (
                    self._current.tag == tag or (is_poll and time.monotonic() < self._next_poll_renewal)
                ):
                    return self._current
                is_ours = not self.is_renewing
                if is_ours:
                    self._renewal = threading.Thread(target=self._renew, name="otel-promises-pages", daemon=True)
                    self._renewal.start()
                renewal = self._renewal
            assert renewal is not None
            renewal.join(max(deadline - time.monotonic(), 0))
            if is_ours or renewal.is_alive():
                break
        if self._failure:
            raise InputError(self._failure)
        if (current := self._current) is None:
            raise NotReadyError
        return current

    def _compute_tag(self) -> str:
        table = self.store.table
        self.store.require_exists()
        with self.store.translate_errors():
            return cache_files.hash_strings(*(path.name for path in table.list_files(manifest.read(table.folder))))

    def _renew(self) -> None:
        began, self.progress = time.monotonic(), (0, 0)
        try:
            tag = self._compute_tag()
            connection = views.connect(self.store, self._settings, lambda *done: setattr(self, "progress", done))
            self._current, self._failure = Snapshot(connection, tag), None
        except Exception as error:
            self._current, self._failure = None, engine.get_first_line(error)
        self._next_poll_renewal = 2 * time.monotonic() - began
        with self._lock:
            self._restart_idle_timer()

    def _restart_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        self._idle_timer = threading.Timer(_IDLE_SECONDS, self.release)
        self._idle_timer.daemon = True
        self._idle_timer.start()

    def release(self) -> None:
        with self._lock:
            self._current = None
