"""Diagnoses runs in the background, once their spans have stopped coming."""

import logging
import threading
import time
from collections.abc import Callable

from otel_promises._model.diagnosis import RULE_FAILED
from otel_promises._model.settings import Settings
from otel_promises._service import DiagnosedRun
from otel_promises._store import engine
from otel_promises._store.cache import stored_runs
from otel_promises._store.cache.analyses import open_analyzed
from otel_promises._store.store import Store

MAX_WAITING_TRACES = 200_000
_TRACES_AT_ONCE = 2000
_RETRY_SECONDS = 10

_log = logging.getLogger("otel_promises")


class BackgroundAnalyzer:
    """Diagnoses each run after a quiet period, and passes it to `settled`.

    A trace that it has no room to track is not lost: the spans are stored, and the next query diagnoses them.
    """

    def __init__(
        self,
        store: Store,
        settings: Settings,
        quiet_seconds: float,
        settled: Callable[[list[DiagnosedRun]], None],
        *,
        only_problems: bool,
    ) -> None:
        self._only_problems = only_problems
        self._store = store
        self._settings = settings
        self._quiet_seconds = quiet_seconds
        self._settled = settled
        self._lock = threading.Lock()
        # When each trace last grew, the longest quiet first.
        self._waiting: dict[str, float] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._work, name="otel-promises-analyzer", daemon=True)

    def start(self) -> None:
        self._thread.start()
        # On a thread of its own, since a long backlog of runs to diagnose must not let the segments pile up.
        threading.Thread(target=self._compact, name="otel-promises-compactor", daemon=True).start()

    def note_arrival(self, trace_ids: set[str]) -> None:
        with self._lock:
            for trace_id in trace_ids:
                if self._waiting.pop(trace_id, None) or len(self._waiting) < MAX_WAITING_TRACES:
                    self._waiting[trace_id] = time.monotonic()

    def stop(self, timeout_seconds: float) -> None:
        """Stop, after one last pass over the waiting traces if that fits in the time."""
        self._stopping.set()
        self._thread.join(timeout_seconds)

    def _compact(self) -> None:
        pause = 1
        while not self._stopping.wait(pause):
            pause = 1 if self._store.compact_if_due() else _RETRY_SECONDS

    def _work(self) -> None:
        pause = tick = min(max(self._quiet_seconds / 2, 0.05), 1)
        while not self._stopping.wait(pause):
            began = time.monotonic()
            worked = self._diagnose_due(began - self._quiet_seconds)
            # Receiving comes first, so this never takes more than half of the time.
            pause = max(tick, time.monotonic() - began) if worked else _RETRY_SECONDS
        self._diagnose_due(time.monotonic())

    def _diagnose_due(self, quiet_since: float) -> bool:
        with self._lock:
            due = [trace_id for trace_id, grew in self._waiting.items() if grew <= quiet_since][:_TRACES_AT_ONCE]
            for trace_id in due:
                del self._waiting[trace_id]
        try:
            if due:
                self._settled(self._diagnose_traces(due))
        except Exception as error:
            _log.error("%s; trying again in %d s", engine.get_first_line(error), _RETRY_SECONDS)
            self.note_arrival(set(due))
            return False
        return True

    def _diagnose_traces(self, trace_ids: list[str]) -> list[DiagnosedRun]:
        connection = open_analyzed(self._store, self._settings)
        members = connection.execute(
            "SELECT run_id, list(trace_id), bool_or(verdict = 'poisoned' OR list_contains(finding_codes, ?)) "
            "FROM internal.analyses WHERE run_id IN "
            "(SELECT run_id FROM internal.analyses WHERE trace_id IN (SELECT unnest(?))) GROUP BY run_id",
            [RULE_FAILED, trace_ids],
        ).fetchall()
        with self._lock:  # another trace of the same run may still be growing
            quiet = [(run_id, is_bad) for run_id, ids, is_bad in members if self._waiting.keys().isdisjoint(ids)]
        wanted = [run_id for run_id, is_bad in quiet if is_bad or not self._only_problems]
        return [found for _, found in stored_runs.load(connection, wanted)]
