"""Merges many small segments into a few sorted files, while other processes go on writing and reading."""

import math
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
# Sizes are unpacked, since repeated history packs 140 to 1. Whoever writes or reads a file holds all of it in memory.
FILE_BYTES = 32 * 2**20
_SMALL_FILE_BYTES = FILE_BYTES // 4
_MAX_SMALL_FILES = 8
_ABANDONED_DRAFT_SECONDS = 24 * 3600


def is_due(table: Table, segments: int | None = None) -> bool:
    return len(table.list_segments(manifest.read(table.folder))) >= (segments or SEGMENTS_BEFORE_COMPACTION)


def compact(table: Table) -> bool:
    """Compact the table. Return False if another process is already doing so."""
    with disk.lock_exclusive(table.lock_path, wait=False) as held:
        if not held:
            return False
        current = manifest.read(table.folder)
        waiting = table.list_segments(current)
        sizes = _measure_unpacked(table, waiting)
        while waiting:
            taken = _take_batch(waiting, sizes)
            current = _merge(table, current, taken, sum(map(sizes.__getitem__, taken)))
            waiting = waiting[len(taken) :]
        sweep(table, _merge_small_files(table, current))
        return True


def commit(
    table: Table, current: Manifest, inputs: Sequence[Path], outputs: Sequence[Path], *, removes_rows: bool = False
) -> Manifest:
    """Atomically replace `inputs` with `outputs`, which are in `base`. The caller holds the table's lock."""
    version, replaced = current.version + 1, set(map(get_relative_name, inputs))
    following = replace(
        current,
        version=version,
        base=[*(name for name in current.base if name not in replaced), *map(get_relative_name, outputs)],
        dead=current.dead | dict.fromkeys(sorted(replaced), version),
        removed_at=version if removes_rows else current.removed_at,
    )
    manifest.write(table.folder, following)
    return following


def _merge(table: Table, current: Manifest, files: Sequence[Path], size: int) -> Manifest:
    base = [table.folder / name for name in current.base]
    rewritten = _find_outranked(table, base, [path for path in files if path not in base])
    inputs = [*files, *rewritten]
    kept = [path for path in base if path not in inputs]
    parts = math.ceil((size + sum(_measure_unpacked(table, rewritten).values())) / FILE_BYTES) or 1
    return commit(table, current, inputs, [_write_part(table, kept, inputs, part, parts) for part in range(parts)])


def _merge_small_files(table: Table, current: Manifest) -> Manifest:
    candidates = _read_footer_sizes([table.folder / name for name in current.base])
    sizes = _measure_unpacked(table, [path for path, size in candidates.items() if size < _SMALL_FILE_BYTES])
    small = [path for path, size in sizes.items() if size < _SMALL_FILE_BYTES]
    while len(small) >= _MAX_SMALL_FILES:
        taken = _take_batch(small, sizes)
        current = _merge(table, current, taken, sum(map(sizes.__getitem__, taken)))
        small = small[len(taken) :]
    return current


def _write_part(table: Table, kept: Sequence[Path], inputs: Sequence[Path], part: int, parts: int) -> Path:
    """Write one sorted file to `base`: the winning rows of one hash partition of `inputs`, unless `kept` has them."""
    layout, key = table.layout, ", ".join(table.layout.key)
    source = engine.scan(inputs, layout.columns, named=True, numbered=True)
    # Choosing by the narrow columns keeps the wide ones out of every step but the sort.
    narrow = ", ".join(dict.fromkeys((*layout.key, *layout.rank, "stored_ns", "filename", "file_row_number")))
    standing = layout.sql_winners(f"(SELECT {narrow} FROM {source} WHERE hash({key}) % {parts} = {part})")
    choice = (
        f"CREATE TABLE chosen AS SELECT filename, file_row_number FROM {standing} m "
        f"ANTI JOIN {engine.scan(kept, layout.columns)} k ON {layout.sql_same_key('m', 'k')}"
    )
    query = (
        f"SELECT * EXCLUDE (filename, file_row_number) FROM {source} "
        "WHERE (filename, file_row_number) IN (FROM chosen) ORDER BY trace_id"
    )

    def write(draft: Path) -> None:
        with engine.open_database(threads=1, temp_directory=str(draft.with_suffix(".spill"))) as connection:
            connection.execute(choice)
            # Left to itself, DuckDB may build the join's table from the wide rows.
            connection.execute("SET disabled_optimizers = 'build_side_probe_side'")
            engine.copy_to_parquet(connection, query, draft)

    return table.append(write, "base")


def _take_batch(files: list[Path], sizes: dict[Path, int]) -> list[Path]:
    """Return as many of the first files as fill one output file, and at least one."""
    return files[: max(sum(total <= FILE_BYTES for total in accumulate(sizes[path] for path in files)), 1)]


def _measure_unpacked(table: Table, files: Sequence[Path]) -> dict[Path, int]:
    if table.layout.weight is None:
        return _read_footer_sizes(files)
    rows = engine.scan(files, table.layout.columns, named=True)
    return _query_sizes(files, f"SELECT filename, sum({table.layout.weight}) FROM {rows} GROUP BY 1")


def _read_footer_sizes(files: Sequence[Path]) -> dict[Path, int]:
    """Return the sizes that the Parquet footers state. These count a repeated value once."""
    listed = ", ".join(engine.quote(engine.escape_glob(path)) for path in files)
    return _query_sizes(
        files, f"SELECT file_name, sum(total_uncompressed_size) FROM parquet_metadata([{listed}]) GROUP BY 1"
    )


def _query_sizes(files: Sequence[Path], query: str) -> dict[Path, int]:
    if not files:
        return {}
    with engine.open_database(threads=1) as connection:
        found = {Path(name).name: size for name, size in connection.execute(query).fetchall()}
    return {path: found.get(path.name) or 0 for path in files}


def _find_outranked(table: Table, base: list[Path], segments: Sequence[Path]) -> list[Path]:
    """Return the base files with a row of which `segments` have a better copy."""
    if not (base and segments):
        return []
    layout = table.layout
    with engine.open_database(threads=1) as connection:
        found = connection.execute(
            f"SELECT DISTINCT b.filename FROM {engine.scan(base, layout.columns, named=True)} b "
            f"SEMI JOIN {engine.scan(segments, layout.columns)} t ON {layout.sql_outranks('t', 'b')}"
        )
        names = {Path(name).name for (name,) in found.fetchall()}
    return [path for path in base if path.name in names]


def sweep(table: Table, current: Manifest) -> None:
    """Delete what no reader can need any more, and what a killed process left behind."""
    versions = (int(path.name) for path in (table.folder / "leases").iterdir() if path.name.isdecimal())
    older = sorted(version for version in versions if version < current.version)
    held = [version for version in older if not disk.remove_unless_held(manifest.get_lease_path(table.folder, version))]
    oldest_read = min(held, default=current.version)
    gone = [name for name, version in current.dead.items() if version <= oldest_read]
    for name in gone:
        (table.folder / name).unlink(missing_ok=True)
    for path in disk.list_own_files(table.folder / "base"):
        if get_relative_name(path) not in current.base and get_relative_name(path) not in current.dead:
            path.unlink()
    for path in disk.list_own_files(table.folder / "tmp"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > _ABANDONED_DRAFT_SECONDS:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
    if gone:
        dead = {name: version for name, version in current.dead.items() if version > oldest_read}
        manifest.write(table.folder, replace(current, dead=dead))


def get_relative_name(path: Path) -> str:
    return f"{path.parent.name}/{path.name}"
