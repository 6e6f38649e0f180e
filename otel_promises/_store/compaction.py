"""Many small segments merged into few sorted files, while others go on writing and reading."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from otel_promises._store import disk, engine, manifest
from otel_promises._store.manifest import Manifest
from otel_promises._store.table import Table

SEGMENTS_BEFORE_COMPACTION = 100
# A round holds its rows in memory, at about ten times their size on disk.
_ROUND_BYTES = 32 * 2**20
_SMALL_FILE_BYTES = 4 * 2**20
_MAX_SMALL_FILES = 8
_ABANDONED_DRAFT_SECONDS = 24 * 3600


def is_due(table: Table) -> bool:
    return len(table.tail(manifest.read(table.folder))) >= SEGMENTS_BEFORE_COMPACTION


def compact(table: Table) -> bool:
    """False when another process is at it already."""
    with disk.exclusive(table.lock_path, wait=False) as held:
        if not held:
            return False
        current = manifest.read(table.folder)
        waiting = table.tail(current)
        while waiting:
            sizes = accumulate(path.stat().st_size for path in waiting)
            taken = max(sum(size <= _ROUND_BYTES for size in sizes), 1)
            current = _merge(table, current, waiting[:taken])
            waiting = waiting[taken:]
        _sweep(table, current)
        return True


def _merge(table: Table, current: Manifest, segments: Sequence[Path]) -> Manifest:
    layout, base = table.layout, [table.folder / name for name in current.base]
    draft = table.draft()
    try:
        with engine.open_database(threads=1, temp_directory=str(draft.with_suffix(".spill"))) as connection:
            rewritten = _outranked(connection, table, base, segments)
            small = [path for path in base if path not in rewritten and path.stat().st_size < _SMALL_FILE_BYTES]
            inputs = [*segments, *rewritten, *(small if len(small) >= _MAX_SMALL_FILES else ())]
            kept = [path for path in base if path not in inputs]
            merged = layout.winners(engine.scan(inputs, layout.columns))
            query = (
                f"SELECT m.* FROM {merged} m ANTI JOIN {engine.scan(kept, layout.columns)} k "
                f"ON {layout.same_key('m', 'k')} ORDER BY m.trace_id"
            )
            engine.copy_to_parquet(connection, query, draft)
        target = table.folder / "base" / draft.name
        disk.publish(draft, target)
    finally:
        draft.unlink(missing_ok=True)
    version = current.version + 1
    following = replace(
        current,
        version=version,
        base=[_name(path) for path in (*kept, target)],
        dead=current.dead | {_name(path): version for path in inputs},
    )
    manifest.write(table.folder, following)
    return following


def _outranked(connection: engine.Connection, table: Table, base: list[Path], segments: Sequence[Path]) -> list[Path]:
    """The base files that hold a row of which a better copy has come."""
    if not base:
        return []
    layout = table.layout
    found = connection.execute(
        f"SELECT DISTINCT b.filename FROM {engine.scan(base, layout.columns, named=True)} b "
        f"SEMI JOIN {engine.scan(segments, layout.columns)} t ON {layout.outranks('t', 'b')}"
    )
    names = {Path(name).name for (name,) in found.fetchall()}
    return [path for path in base if path.name in names]


def _sweep(table: Table, current: Manifest) -> None:
    """Delete what no reader can need any more, and what a killed process left behind."""
    versions = (int(path.name) for path in (table.folder / "leases").iterdir() if path.name.isdecimal())
    older = sorted(version for version in versions if version < current.version)
    held = [version for version in older if not disk.remove_unless_held(manifest.lease_path(table.folder, version))]
    oldest_read = min(held, default=current.version)
    gone = [name for name, version in current.dead.items() if version <= oldest_read]
    for name in gone:
        (table.folder / name).unlink(missing_ok=True)
    for path in disk.our_files(table.folder / "base"):
        if _name(path) not in current.base and _name(path) not in current.dead:
            path.unlink()
    for path in disk.our_files(table.folder / "tmp"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_DRAFT_SECONDS:
                path.unlink()
    if gone:
        dead = {name: version for name, version in current.dead.items() if version > oldest_read}
        manifest.write(table.folder, replace(current, dead=dead))


def _name(path: Path) -> str:
    return f"{path.parent.name}/{path.name}"
