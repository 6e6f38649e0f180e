"""Stored traces in, rows of the cache out. This is what a worker, or a Spark executor, runs."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import xor

import orjson

from otel_promises._dialects import joining
from otel_promises._formats import rows
from otel_promises._model.settings import Settings
from otel_promises._model.span import Record
from otel_promises._pipeline import Diagnosed, diagnosed, too_large
from otel_promises._store import cache, run_rows
from otel_promises._store.reading import Stored, decoded

_DIGEST = list(rows.COLUMNS).index("digest")


@dataclass(frozen=True, slots=True)
class Trace:
    trace_id: str
    start_ns: int
    stored: list[Stored]


@dataclass(frozen=True, slots=True)
class Fragment:
    """A trace that may be only part of a run."""

    trace_id: str
    start_ns: int
    fingerprint: str
    ties: joining.Ties
    # A hash of the run's fragments as they were when it was last diagnosed.
    joined: str | None = None


def fingerprint_of(stored: Sequence[Stored]) -> str:
    """The same as `analyses.FINGERPRINT`."""
    return f"{len(stored)}:{reduce(xor, (row[_DIGEST] for row in stored))}"


def of_traces(settings: Settings, stamp: int, traces: Iterable[Trace]) -> list[bytes | Fragment]:
    """A fragment has to wait until the others of its run are known."""
    results: list[bytes | Fragment] = []
    for trace in traces:
        records = decoded(trace.stored)
        if joining.is_fragment(records):
            results.append(fragment_of(trace, records))
        else:
            results.append(row_of(trace, records, diagnosed(records, settings), stamp))
    return results


def fragment_of(trace: Trace, records: Sequence[Record]) -> Fragment:
    return Fragment(trace.trace_id, trace.start_ns, fingerprint_of(trace.stored), joining.ties_of(records))


def changed_runs(fragments: Iterable[Fragment]) -> list[list[Fragment]]:
    """The fragments of each run that is new, has changed, or joins differently now."""
    in_order = {f.trace_id: f for f in sorted(fragments, key=lambda f: (f.start_ns, f.trace_id))}
    runs: dict[str, list[Fragment]] = {}
    for trace_id, first in joining.first_of((f.trace_id, f.ties) for f in in_order.values()).items():
        runs.setdefault(first, []).append(in_order[trace_id])
    return [members for members in runs.values() if {f.joined for f in members} != {_joined(members)}]


def of_joined(settings: Settings, stamp: int, run: tuple[list[Fragment], Mapping[str, list[Stored]]]) -> list[bytes]:
    members, stored = run
    records = {member.trace_id: decoded(stored[member.trace_id]) for member in members}
    found, joined = diagnosed([record for some in records.values() for record in some], settings), _joined(members)
    return [
        row_of(
            Trace(member.trace_id, member.start_ns, stored[member.trace_id]),
            records[member.trace_id],
            found,
            stamp,
            gives=member.ties.gives,
            takes=member.ties.takes,
            joined=joined,
        )
        for member in members
    ]


def of_unread(trace_id: str, fingerprint: str, start_ns: int, stamp: int) -> bytes:
    row = {"trace_id": trace_id, "fingerprint": fingerprint, "start_ns": start_ns, "stored_ns": stamp}
    return orjson.dumps(row | {"run_id": trace_id} | run_rows.of_run(*too_large(trace_id)))


def row_of(trace: Trace, records: Sequence[Record], found: Diagnosed | None, stamp: int, **more: object) -> bytes:
    row = {"trace_id": trace.trace_id, "fingerprint": fingerprint_of(trace.stored), "start_ns": trace.start_ns}
    row |= {"stored_ns": stamp, "run_id": found and found.run.run_id, **more, **run_rows.of_acts(records)}
    return orjson.dumps(row | run_rows.of_run(*found) if found and found.run.run_id == trace.trace_id else row)


def _joined(members: Iterable[Fragment]) -> str:
    return cache.digest(*(f"{member.trace_id} {member.fingerprint}" for member in members))
