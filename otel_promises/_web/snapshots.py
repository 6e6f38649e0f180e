"""The connection that the pages share. It is renewed in the background, so no page waits long for analysis."""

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
    connection: engine.Connection
    # Differs whenever the store's files do.
    tag: str


class Snapshots:
    def __init__(self, store: Store, settings: Settings) -> None:
        self.store = store
        self._settings = settings
        self._lock = threading.Lock()
        self._current: Snapshot | None = None
        self._failure: str | None = None
        self._renewal: threading.Thread | None = None
        self._rests_until = 0.0
        self._release: threading.Timer | None = None
        # The traces that are done and those that are due, while a renewal lasts.
        self.progress = (0, 0)

    @property
    def is_renewing(self) -> bool:
        return bool(self._renewal and self._renewal.is_alive())

    def current(self, *, is_poll: bool = False) -> Snapshot:
        """Receiving comes first, so a page that only polls never keeps the renewal busy more than half of the time."""
        deadline = time.monotonic() + _WAIT_SECONDS
        tag = self._tag()
        # A renewal that is under way may have begun before the latest spans came.
        for _ in range(2):
            with self._lock:
                self._keep_a_while()
                if self._current and (self._current.tag == tag or (is_poll and time.monotonic() < self._rests_until)):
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

    def _tag(self) -> str:
        table = self.store.table
        self.store.require_exists()
        with self.store.translate_errors():
            return cache_files.hash_strings(*(path.name for path in table.list_files(manifest.read(table.folder))))

    def _renew(self) -> None:
        began, self.progress = time.monotonic(), (0, 0)
        try:
            tag = self._tag()
            connection = views.connect(self.store, self._settings, lambda *done: setattr(self, "progress", done))
            self._current, self._failure = Snapshot(connection, tag), None
        except Exception as error:
            self._current, self._failure = None, engine.get_first_line(error)
        self._rests_until = 2 * time.monotonic() - began
        with self._lock:
            self._keep_a_while()

    def _keep_a_while(self) -> None:
        if self._release:
            self._release.cancel()
        self._release = threading.Timer(_IDLE_SECONDS, self.forget)
        self._release.daemon = True
        self._release.start()

    def forget(self) -> None:
        with self._lock:
            self._current = None
