"""Finds a stored run by an id, a prefix, a label, a conversation's id or `last`."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from otel_promises._dialects import joining
from otel_promises._model.errors import InputError
from otel_promises._model.run import CONVERSATION_PREFIX
from otel_promises._model.settings import Settings
from otel_promises._model.span import Record
from otel_promises._service import DiagnosedRun, diagnose_too_large, has_earlier_turn
from otel_promises._store import engine
from otel_promises._store.cache import stored_runs
from otel_promises._store.cache.analyses import open_analyzed
from otel_promises._store.loaded_runs import LoadedRun
from otel_promises._store.reading import is_too_large, read_records, sql_latest_traces
from otel_promises._store.shared_acts import has_shared_promises
from otel_promises._store.store import Store

LAST = "last"
_SHOWN_CANDIDATES = 4
_RECENT_TRACES = 20


class StoredRun(list[Record]):
    """A stored run's records. `diagnose()` returns its diagnosis, from the cache if that has it."""

    def __init__(
        self, trace_ids: Sequence[str], records: list[Record], diagnose: Callable[[], DiagnosedRun | None]
    ) -> None:
        """There are no records where the run is too large to be read."""
        super().__init__(records)
        self.trace_ids = trace_ids
        self.diagnose = diagnose
        # Where the run was named by its conversation: which turn it is, and of how many.
        self.turn: tuple[int, int] | None = None


class Lookup:
    """Finds runs in one store.

    A trace that is a whole run is read directly. A fragment, a later turn, a label or a short prefix needs the whole
    store diagnosed first.
    """

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._analyzed: engine.Connection | None = None

    def find(self, name: str) -> StoredRun:
        first, *others = self.find_all(name)
        if others:
            raise InputError(f"{name}: a conversation of {len(others) + 1} runs; give the id of one")
        return first

    def find_all(self, name: str) -> list[StoredRun]:
        """One run, or the turns of a conversation in their order."""
        if not self._store.table.exists:
            raise InputError(f"{name}: no such file, and no store at {self._store.name}; name yours with --store")
        with self._store.translate_errors():
            found = self._store.read_with_repair(lambda: self._find_directly(name))
            return self._find_in_cache(name) if found is None else [found]

    def _find_directly(self, name: str) -> StoredRun | None:
        connection = self._store.open()
        if name == LAST:
            candidates = [trace_id for (trace_id,) in connection.execute(sql_latest_traces(_RECENT_TRACES)).fetchall()]
        else:
            candidates = _find_traces(connection, name) if len(name.removeprefix("0x")) >= 8 else []
        for trace_id in candidates if name == LAST or len(candidates) == 1 else ():
            if is_too_large(connection, trace_id):
                return StoredRun([trace_id], [], partial(diagnose_too_large, trace_id))
            (held := LoadedRun()).load(connection, [trace_id])
            if (
                joining.is_fragment(records := held.records)
                or has_earlier_turn(records)
                or has_shared_promises(connection, records)
            ):
                break
            if name != LAST or held.progress.assemble(records):
                alone = partial(stored_runs.diagnose_trace, self._store, self._settings, trace_id, held)
                return StoredRun([trace_id], records, partial(self._store.read_with_repair, alone))
        return None

    def _find_in_cache(self, name: str) -> list[StoredRun]:
        analyzed = self._analyzed = self._analyzed or open_analyzed(self._store, self._settings)
        turns = find_turns(analyzed, name)
        runs = turns or find_runs(analyzed, name)
        if len(runs) > 1 and not turns:
            shown = ", ".join(run_id[:12] for run_id in runs[:_SHOWN_CANDIDATES])
            more = ", …" if len(runs) > _SHOWN_CANDIDATES else ""
            raise InputError(f"{name}: ambiguous, it fits {len(runs)} runs ({shown}{more})")
        loaded = [_make_stored_run(*pair) for pair in stored_runs.load(analyzed, runs)]
        for number, stored in enumerate(loaded if len(loaded) > 1 else (), 1):
            stored.turn = number, len(loaded)
        if loaded:
            return loaded
        if name == LAST:
            raise InputError(f"{self._store.name}: the store holds no agent run")
        if traces := _find_traces(analyzed, name):
            return [StoredRun(traces[:1], read_records(analyzed, traces[:1]), lambda: None)]
        raise InputError(f"{name}: no such file, and no run with that id in {self._store.name}, nor a conversation")


def _make_stored_run(records: list[Record], found: DiagnosedRun) -> StoredRun:
    return StoredRun(found.run.trace_ids, records, lambda: found)


def find_turns(analyzed: engine.Connection, name: str) -> list[str]:
    """Return the ids of this conversation's runs, oldest first. `last` and a transcript's id take precedence."""
    labelled = f"SELECT count(*) FROM internal.analyses WHERE label = {engine.quote(name)}"
    if name == LAST or analyzed.execute(labelled).fetchone() == (1,):
        return []
    wanted = engine.quote(name.removeprefix(CONVERSATION_PREFIX))
    found = analyzed.execute(
        f"SELECT run_id FROM internal.analyses WHERE conversation_id = {wanted} ORDER BY start_ns, 1"
    )
    return [run_id for (run_id,) in found.fetchall()]


def find_runs(analyzed: engine.Connection, name: str) -> list[str]:
    """Return the ids of the runs that this name fits, latest first."""

    def select(condition: str, limit: str = "") -> list[str]:
        found = analyzed.execute(
            f"SELECT run_id FROM internal.analyses WHERE run_id IS NOT NULL AND {condition} "
            f"GROUP BY 1 ORDER BY min(start_ns) DESC, 1 {limit}"
        )
        return [run_id for (run_id,) in found.fetchall()]

    if name == LAST:
        return select("trace_id = run_id", "LIMIT 1")
    return select(f"label = {engine.quote(name)}") or select(_sql_has_id(name))


def _find_traces(connection: engine.Connection, name: str) -> list[str]:
    found = connection.execute(f"SELECT DISTINCT trace_id FROM internal.copies WHERE {_sql_has_id(name)} LIMIT 2")
    return [trace_id for (trace_id,) in found.fetchall()]


def _sql_has_id(name: str) -> str:
    prefix = name.lower().removeprefix("0x")
    if not re.fullmatch(r"[0-9a-f]{1,32}", prefix):
        return "false"
    # Jaeger leaves out an id's leading zeros.
    return f"(trace_id BETWEEN '{prefix}' AND '{prefix}g' OR trace_id = '{prefix.zfill(32)}')"
