"""Diagnoses stored traces and returns rows of the cache. Workers and Spark executors run this code."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import orjson

from otel_promises._dialects import joining
from otel_promises._model.settings import Settings
from otel_promises._model.span import Record
from otel_promises._queries import group_by_trace
from otel_promises._service import DiagnosedRun, IncrementalAnalysis, diagnose_records, diagnose_too_large
from otel_promises._store.cache import cache_files, run_rows
from otel_promises._store.reading import StoredRow, compute_fingerprint, decode_rows, get_digest


@dataclass(frozen=True, slots=True)
class TraceVersion:
    """A trace's id, and a fingerprint of its records when it was read."""

    trace_id: str
    start_ns: int
    fingerprint: str


@dataclass(frozen=True, slots=True)
class StoredTrace:
    """A trace's rows, not yet decoded."""

    trace_id: str
    start_ns: int
    stored: list[StoredRow]

    @property
    def version(self) -> TraceVersion:
        return TraceVersion(self.trace_id, self.start_ns, compute_fingerprint(map(get_digest, self.stored)))


@dataclass(frozen=True, slots=True)
class Fragment(TraceVersion):
    """A trace that may be only part of a run."""

    ties: joining.JoinKeys
    # A hash of the run's fragments as they were when it was last diagnosed.
    joined: str | None = None


def diagnose_traces(settings: Settings, stamp: int, traces: Iterable[StoredTrace]) -> list[bytes | Fragment]:
    """Return a row for each trace, or a `Fragment` for one that must first be joined with others."""
    return [diagnose_trace(settings, stamp, (trace.version, decode_rows(trace.stored))) for trace in traces]


def diagnose_trace(
    settings: Settings,
    stamp: int,
    trace: tuple[TraceVersion, list[Record]],
    progress: IncrementalAnalysis | None = None,
) -> bytes | Fragment:
    version, records = trace
    if joining.is_fragment(records):
        return make_fragment(version, records)
    return make_row(version, records, diagnose_records(records, settings, progress=progress), stamp)


def make_fragment(version: TraceVersion, records: Sequence[Record]) -> Fragment:
    return Fragment(version.trace_id, version.start_ns, version.fingerprint, joining.find_join_keys(records))


def find_changed_runs(fragments: Iterable[Fragment]) -> list[list[Fragment]]:
    """The fragments of each run that is new, has changed, or joins differently now."""
    in_order = {f.trace_id: f for f in sorted(fragments, key=lambda f: (f.start_ns, f.trace_id))}
    runs: dict[str, list[Fragment]] = {}
    for trace_id, first in joining.find_first_traces((f.trace_id, f.ties) for f in in_order.values()).items():
        runs.setdefault(first, []).append(in_order[trace_id])
    return [members for members in runs.values() if {f.joined for f in members} != {_hash_members(members)}]


def diagnose_joined(
    settings: Settings, stamp: int, run: tuple[list[Fragment], Mapping[str, list[StoredRow]]]
) -> list[bytes]:
    members, stored = run
    return diagnose_joined_records(
        settings, stamp, members, [r for m in members for r in decode_rows(stored[m.trace_id])]
    )


def diagnose_joined_records(
    settings: Settings,
    stamp: int,
    members: list[Fragment],
    records: list[Record],
    progress: IncrementalAnalysis | None = None,
) -> list[bytes]:
    found, joined, by_trace = (
        diagnose_records(records, settings, progress=progress),
        _hash_members(members),
        group_by_trace(records),
    )
    return [
        make_row(m, by_trace[m.trace_id], found, stamp, gives=m.ties.gives, takes=m.ties.takes, joined=joined)
        for m in members
    ]


def make_too_large_row(trace_id: str, fingerprint: str, start_ns: int, stamp: int) -> bytes:
    row = {"trace_id": trace_id, "fingerprint": fingerprint, "start_ns": start_ns, "stored_ns": stamp}
    return orjson.dumps(row | {"run_id": trace_id} | run_rows.describe_run(*diagnose_too_large(trace_id)))


def make_row(
    trace: TraceVersion, records: Sequence[Record], found: DiagnosedRun | None, stamp: int, **more: object
) -> bytes:
    row = {"trace_id": trace.trace_id, "fingerprint": trace.fingerprint, "start_ns": trace.start_ns}
    row |= {"stored_ns": stamp, "run_id": found and found.run.run_id, **more, **run_rows.describe_acts(records)}
    return orjson.dumps(row | run_rows.describe_run(*found) if found and found.run.run_id == trace.trace_id else row)


def _hash_members(members: Iterable[Fragment]) -> str:
    return cache_files.hash_strings(*(f"{member.trace_id} {member.fingerprint}" for member in members))
