"""The judge of `serve`: it reads settled runs on threads of its own, within a daily budget."""

import logging
import queue
import threading
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from otel_promises._judge.budget import Budget
from otel_promises._judge.judge import CACHE_FOLDER, Judge
from otel_promises._model.errors import InputError
from otel_promises._service import DiagnosedRun
from otel_promises._store.store import Store

MAX_WAITING_RUNS = 200
_MAX_REMEMBERED_FAILURES = 10_000

_log = logging.getLogger("otel_promises")


class DailyBudget(Budget):
    """Starts afresh at midnight UTC. What was spent is kept in a file, so a restart does not renew it."""

    def __init__(self, tokens: int | None, store: Store) -> None:
        super().__init__(tokens)
        self._path = Path(store.table.folder, CACHE_FOLDER, "spent")
        self._day = _get_today()
        with suppress(OSError, ValueError):
            day, spent = self._path.read_text().split()
            self.spent = int(spent) if day == self._day else 0

    def reserve(self, least: int, most: int) -> int:
        with self._changed:
            if self._day != _get_today():
                self._day, self.spent = _get_today(), 0
        return super().reserve(least, most)

    def settle(self, reserved: int, spent: int) -> None:
        super().settle(reserved, spent)
        with self._changed, suppress(OSError):
            self._path.parent.mkdir(exist_ok=True)
            (draft := self._path.with_suffix(".new")).write_text(f"{self._day} {self.spent}")
            draft.replace(self._path)


def _get_today() -> str:
    return datetime.now(UTC).date().isoformat()


class BackgroundJudge:
    """A queue of runs for the judge. `which` is "all", "suspect", "none", or the share of runs to sample."""

    def __init__(self, judge: Judge, which: str | float) -> None:
        self.name = judge.model.name
        self._judge = judge
        self._which = which
        self._lock = threading.Lock()
        # A run that someone asked for by hand goes first.
        self._queue: queue.PriorityQueue[tuple[int, int, str]] = queue.PriorityQueue()
        self._count = 0
        self._waiting: dict[str, tuple[DiagnosedRun, str | None]] = {}
        # Why a run was not read, and how many steps it had then.
        self._failures: OrderedDict[str, tuple[int, str]] = OrderedDict()
        self._last_logged: str | None = None

    def start(self, jobs: int, done: Callable[[set[str]], None]) -> None:
        """Start the threads. `done` is called with the traces of each run, whether or not it could be read."""
        for _ in range(jobs):
            threading.Thread(target=self._work, args=(done,), name="otel-promises-judge", daemon=True).start()

    def take(self, settled: Iterable[DiagnosedRun]) -> list[DiagnosedRun]:
        """Queues the runs that are to be read, and returns the others."""
        return [found for found in settled if not (self._is_due(found) and self._enqueue(found, None, priority=1))]

    def request(self, found: DiagnosedRun, complaint: str | None) -> None:
        if not self._enqueue(found, complaint, priority=0):
            raise InputError(f"The judge has {MAX_WAITING_RUNS} runs waiting. Try again later.")

    def is_waiting(self, run_id: str) -> bool:
        return run_id in self._waiting

    def find_failure(self, run_id: str) -> str | None:
        return self._failures.get(run_id, (0, None))[1]

    def list_waiting(self) -> list[DiagnosedRun]:
        with self._lock:
            return [found for found, _ in self._waiting.values()]

    def _is_due(self, found: DiagnosedRun) -> bool:
        run, diagnosis = found
        if isinstance(self._which, float):
            is_chosen = zlib.crc32(run.run_id.encode()) < self._which * 2**32
        else:
            is_chosen = self._which in ("all", diagnosis.verdict)
        has_failed = self._failures.get(run.run_id, (None, ""))[0] == len(run.steps)
        has_ended = run.termination not in ("incomplete", "paused")
        return is_chosen and has_ended and not has_failed and self._judge.find_reading(run) is None

    def _enqueue(self, found: DiagnosedRun, complaint: str | None, priority: int) -> bool:
        run_id = found.run.run_id
        with self._lock:
            if run_id in self._waiting:
                return True
            if len(self._waiting) >= MAX_WAITING_RUNS + 20 * (priority == 0):
                self._warn(f"{MAX_WAITING_RUNS} runs are waiting; `otel-promises judge` reads those that were skipped")
                return False
            self._waiting[run_id] = (found, complaint)
            self._failures.pop(run_id, None)
            self._count += 1
            self._queue.put((priority, self._count, run_id))
        return True

    def _work(self, done: Callable[[set[str]], None]) -> None:
        while True:
            run_id = self._queue.get()[2]
            found, complaint = self._waiting[run_id]
            try:
                error = self._judge.assess(found, complaint, is_stored=True).usage.error
            except Exception as failure:  # the thread must outlive a full disk or a bug
                error = str(failure) or repr(failure)
            with self._lock:
                if error:
                    self._failures[run_id] = (len(found.run.steps), error)
                    if len(self._failures) > _MAX_REMEMBERED_FAILURES:
                        self._failures.popitem(last=False)
                    self._warn(f"a run was not read, and the rules' diagnosis stands: {error}")
                del self._waiting[run_id]
            done(set(found.run.trace_ids))

    def _warn(self, message: str) -> None:
        if message != self._last_logged:
            _log.warning("judge: %s", message)
        self._last_logged = message
