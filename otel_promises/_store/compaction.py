"""Many small segments merged into few sorted files, while others go on writing and reading."""

import shutil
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


def is_due(table: Table, segments: int | None = None) -> bool:
    return len(table.tail(manifest.read(table.folder))) >= (segments or SEGMENTS_BEFORE_COMPACTION)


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
        sweep(table, current)
        return True


def commit(
    table: Table, current: Manifest, inputs: Sequence[Path], outputs: Sequence[Path], *, removes_rows: bool = False
) -> Manifest:
    """The one step at which the outputs, which lie in `base`, take the place of the inputs. The caller has the lock."""
    version, replaced = current.version + 1, set(map(name_of, inputs))
    following = replace(
        current,
        version=version,
        base=[*(name for name in current.base if name not in replaced), *map(name_of, outputs)],
        dead=current.dead | dict.fromkeys(sorted(replaced), version),
        removed_at=version if removes_rows else current.removed_at,
    )
    manifest.write(table.folder, following)
    return following


def _merged(table: Table, kept: Sequence[Path], inputs: Sequence[Path]) -> Path:
    """One sorted file in `base`, of the rows of `inputs` that stand and that no kept file has."""
    layout = table.layout
    rows = layout.winners(engine.scan(inputs, layout.columns))
    query = (
        f"SELECT m.* FROM {rows} m ANTI JOIN {engine.scan(kept, layout.columns)} k "
        f"ON {layout.same_key('m', 'k')} ORDER BY m.trace_id"
    )

    def write(draft: Path) -> None:
        with engine.open_database(threads=1, temp_directory=str(draft.with_suffix(".spill"))) as connection:
            engine.copy_to_parquet(connection, query, draft)

    return table.append(write, "base")


def _merge(table: Table, current: Manifest, segments: Sequence[Path]) -> Manifest:
    base = [table.folder / name for name in current.base]
    rewritten = _outranked(table, base, segments)
    small = [path for path in base if path not in rewritten and path.stat().st_size < _SMALL_FILE_BYTES]
    inputs = [*segments, *rewritten, *(small if len(small) >= _MAX_SMALL_FILES else ())]
    return commit(table, current, inputs, [_merged(table, [path for path in base if path not in inputs], inputs)])


def _outranked(table: Table, base: list[Path], segments: Sequence[Path]) -> list[Path]:
    """The base files that hold a row of which a better copy has come."""
    if not base:
        return []
    layout = table.layout
    with engine.open_database(threads=1) as connection:
        found = connection.execute(
            f"SELECT DISTINCT b.filename FROM {engine.scan(base, layout.columns, named=True)} b "
            f"SEMI JOIN {engine.scan(segments, layout.columns)} t ON {layout.outranks('t', 'b')}"
        )
        names = {Path(name).name for (name,) in found.fetchall()}
    return [path for path in base if path.name in names]


def sweep(table: Table, current: Manifest) -> None:
    """Delete what no reader can need any more, and what a killed process left behind."""
    versions = (int(path.name) for path in (table.folder / "leases").iterdir() if path.name.isdecimal())
    older = sorted(version for version in versions if version < current.version)
    held = [version for version in older if not disk.remove_unless_held(manifest.lease_path(table.folder, version))]
    oldest_read = min(held, default=current.version)
    gone = [name for name, version in current.dead.items() if version <= oldest_read]
    for name in gone:
        (table.folder / name).unlink(missing_ok=True)
    for path in disk.our_files(table.folder / "base"):
        if name_of(path) not in current.base and name_of(path) not in current.dead:
            path.unlink()
    for path in disk.our_files(table.folder / "tmp"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_DRAFT_SECONDS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    if gone:
        dead = {name: version for name, version in current.dead.items() if version > oldest_read}
        manifest.write(table.folder, replace(current, dead=dead))


def name_of(path: Path) -> str:
    return f"{path.parent.name}/{path.name}"
