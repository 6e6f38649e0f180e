"""From what a user calls a run to its stored records."""

import re
from functools import cached_property

from otel_promises._dialects import joining
from otel_promises._model.errors import InputError
from otel_promises._model.settings import Settings
from otel_promises._model.span import Record
from otel_promises._pipeline import assembled
from otel_promises._store import engine
from otel_promises._store.analyses import open_analyzed
from otel_promises._store.store import Store, latest_traces, records_of

LAST = "last"
_SHOWN_CANDIDATES = 4
_RECENT_TRACES = 20


class Lookup:
    """A whole trace is read directly. Only a fragment, a label or a doubtful prefix needs every run to be known."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings

    def find(self, name: str) -> list[Record]:
        if not self._store.table.exists:
            raise InputError(f"{name}: no such file, and no store at {self._store.name} to look it up in")
        with self._store.failures():
            return self._last() if name == LAST else self._named(name)

    @cached_property
    def _records(self) -> engine.Connection:
        return self._store.open()

    @cached_property
    def _analyzed(self) -> engine.Connection:
        return open_analyzed(self._store, self._settings)

    def _last(self) -> list[Record]:
        for (trace_id,) in self._records.execute(latest_traces(_RECENT_TRACES)).fetchall():
            records = records_of(self._records, [trace_id])
            if joining.is_fragment(records):
                break
            if assembled(records):
                return records
        if not (runs := self._runs("trace_id = run_id")):
            raise InputError(f"{self._store.name}: the store holds no agent run")
        return self._run(runs[0])

    def _named(self, name: str) -> list[Record]:
        prefix = name.lower().removeprefix("0x")
        is_id = re.fullmatch(r"[0-9a-f]{1,32}", prefix) is not None
        # Jaeger leaves out an id's leading zeros.
        has_id = f"(trace_id LIKE '{prefix}%' OR trace_id = '{prefix.zfill(32)}')" if is_id else "false"
        found = self._records.execute(f"SELECT DISTINCT trace_id FROM internal.records WHERE {has_id}").fetchall()
        if len(found) == 1 and len(prefix) >= 8:
            records = records_of(self._records, [found[0][0]])
            if not joining.is_fragment(records):
                return records
        runs = self._runs(f"label = {engine.literal(name)}") or self._runs(has_id)
        if len(runs) > 1:
            shown = ", ".join(run_id[:12] for run_id in runs[:_SHOWN_CANDIDATES])
            more = ", …" if len(runs) > _SHOWN_CANDIDATES else ""
            raise InputError(f"{name}: ambiguous, it fits {len(runs)} runs ({shown}{more})")
        if runs:
            return self._run(runs[0])
        if found:
            return records_of(self._records, [found[0][0]])
        raise InputError(f"{name}: no such file, and no run with that id in {self._store.name}")

    def _runs(self, condition: str) -> list[str]:
        found = self._analyzed.execute(
            f"SELECT run_id FROM internal.analyses WHERE run_id IS NOT NULL AND {condition} "
            "GROUP BY 1 ORDER BY min(start_ns) DESC, 1"
        )
        return [run_id for (run_id,) in found.fetchall()]

    def _run(self, run_id: str) -> list[Record]:
        members = self._analyzed.execute("SELECT trace_id FROM internal.analyses WHERE run_id = ?", [run_id])
        return records_of(self._analyzed, [trace_id for (trace_id,) in members.fetchall()])
