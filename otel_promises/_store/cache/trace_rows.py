"""Stored traces in, rows of the cache out. This is what a worker, or a Spark executor, runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import orjson

from otel_promises._dialects import joining
from otel_promises._model.settings import Settings
from otel_promises._model.span import Record, group_by_trace
from otel_promises._service import DiagnosedRun, IncrementalAnalysis, diagnose_records, diagnose_too_large
from otel_promises._store.cache import cache_files, run_rows
from otel_promises._store.reading import Stored, decoded, digest_of, fingerprint_of


@dataclass(frozen=True, slots=True)
class Version:
    """A trace as it was when it was read."""

    trace_id: str
    start_ns: int
    fingerprint: str


@dataclass(frozen=True, slots=True)
class Trace:
    trace_id: str
    start_ns: int
    stored: list[Stored]

    @property
    def version(self) -> Version:
        return Version(self.trace_id, self.start_ns, fingerprint_of(map(digest_of, self.stored)))


@dataclass(frozen=True, slots=True)
class Fragment(Version):
    """A trace that may be only part of a run."""

    ties: joining.Ties
    # A hash of the run's fragments as they were when it was last diagnosed.
    joined: str | None = None


def of_traces(settings: Settings, stamp: int, traces: Iterable[Trace]) -> list[bytes | Fragment]:
    """A fragment has to wait until the others of its run are known."""
    return [of_records(settings, stamp, (trace.version, decoded(trace.stored))) for trace in traces]


def of_records(
    settings: Settings, stamp: int, trace: tuple[Version, list[Record]], progress: IncrementalAnalysis | None = None
) -> bytes | Fragment:
    version, records = trace
    if joining.is_fragment(records):
        return fragment_of(version, records)
    return row_of(version, records, diagnose_records(records, settings, progress=progress), stamp)


def fragment_of(version: Version, records: Sequence[Record]) -> Fragment:
    return Fragment(version.trace_id, version.start_ns, version.fingerprint, joining.ties_of(records))


def changed_runs(fragments: Iterable[Fragment]) -> list[list[Fragment]]:
    """The fragments of each run that is new, has changed, or joins differently now."""
    in_order = {f.trace_id: f for f in sorted(fragments, key=lambda f: (f.start_ns, f.trace_id))}
    runs: dict[str, list[Fragment]] = {}
    for trace_id, first in joining.first_of((f.trace_id, f.ties) for f in in_order.values()).items():
        runs.setdefault(first, []).append(in_order[trace_id])
    return [members for members in runs.values() if {f.joined for f in members} != {_joined(members)}]


def of_joined(settings: Settings, stamp: int, run: tuple[list[Fragment], Mapping[str, list[Stored]]]) -> list[bytes]:
    members, stored = run
    return of_joined_records(settings, stamp, members, [r for m in members for r in decoded(stored[m.trace_id])])


def of_joined_records(
    settings: Settings,
    stamp: int,
    members: list[Fragment],
    records: list[Record],
    progress: IncrementalAnalysis | None = None,
) -> list[bytes]:
    found, joined, by_trace = (
        diagnose_records(records, settings, progress=progress),
        _joined(members),
        group_by_trace(records),
    )
    return [
        row_of(m, by_trace[m.trace_id], found, stamp, gives=m.ties.gives, takes=m.ties.takes, joined=joined)
        for m in members
    ]


def of_unread(trace_id: str, fingerprint: str, start_ns: int, stamp: int) -> bytes:
    row = {"trace_id": trace_id, "fingerprint": fingerprint, "start_ns": start_ns, "stored_ns": stamp}
    return orjson.dumps(row | {"run_id": trace_id} | run_rows.of_run(*diagnose_too_large(trace_id)))


def row_of(trace: Version, records: Sequence[Record], found: DiagnosedRun | None, stamp: int, **more: object) -> bytes:
    row = {"trace_id": trace.trace_id, "fingerprint": trace.fingerprint, "start_ns": trace.start_ns}
    row |= {"stored_ns": stamp, "run_id": found and found.run.run_id, **more, **run_rows.of_acts(records)}
    return orjson.dumps(row | run_rows.of_run(*found) if found and found.run.run_id == trace.trace_id else row)


def _joined(members: Iterable[Fragment]) -> str:
    return cache_files.digest(*(f"{member.trace_id} {member.fingerprint}" for member in members))
