"""One keyed table on disk. Writers add segments with no lock; readers pin a version and see each key once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from otel_promises._model.errors import InputError
from otel_promises._store import disk, engine, manifest
from otel_promises._store.manifest import Manifest


@dataclass(frozen=True, slots=True)
class Layout:
    """A table's columns, its key, and which of several rows with one key wins."""

    columns: engine.Columns
    key: tuple[str, ...]
    # Of rows with one key, the greatest by these columns wins; of equal rows, the one stored first.
    rank: tuple[str, ...]
    # SQL for the bytes that a row takes in memory, where Parquet's own count can be far too low.
    weight: str | None = None

    def sql_winners(self, relation: str) -> str:
        order = ", ".join(f"{column} DESC" for column in self.rank)
        place = f"row_number() OVER (PARTITION BY {', '.join(self.key)} ORDER BY {order}, stored_ns)"
        return f"(SELECT * FROM {relation} QUALIFY {place} = 1)"

    def sql_same_key(self, one: str, other: str) -> str:
        return " AND ".join(f"{one}.{column} = {other}.{column}" for column in self.key)

    def sql_outranks(self, one: str, other: str) -> str:
        mine, theirs = (", ".join(f"{alias}.{column}" for column in self.rank) for alias in (one, other))
        return f"{self.sql_same_key(one, other)} AND [{mine}] > [{theirs}]"


@dataclass(frozen=True, slots=True)
class Snapshot:
    """The files of one version of a table. They stay on disk until `release` is called."""

    layout: Layout
    base: Sequence[Path] = ()
    tail: Sequence[Path] = ()
    lease: IO[bytes] | None = None
    version: int = 0
    removed_at: int = 0

    @property
    def files(self) -> list[Path]:
        return [*self.base, *self.tail]

    @property
    def query(self) -> str:
        layout = self.layout
        base, tail = (engine.scan(files, layout.columns) for files in (self.base, self.tail))
        if not (self.base and self.tail):
            return f"SELECT * FROM {layout.sql_winners(tail) if self.tail else base}"
        return (
            f"SELECT b.* FROM {base} b ANTI JOIN {tail} t ON {layout.sql_outranks('t', 'b')} UNION ALL "
            f"SELECT t.* FROM {layout.sql_winners(tail)} t ANTI JOIN {base} b "
            f"ON {layout.sql_same_key('t', 'b')} AND NOT ({layout.sql_outranks('t', 'b')})"
        )

    def release(self) -> None:
        if self.lease:
            self.lease.close()


@dataclass(frozen=True, slots=True)
class Table:
    """A folder of Parquet files: new segments in `seg`, compacted files in `base`, and a manifest."""

    folder: Path
    layout: Layout
    # Damaged files that could not be moved away.
    passed_over: set[Path] = field(default_factory=set)

    @property
    def exists(self) -> bool:
        return (self.folder / manifest.NAME).is_file()

    @property
    def lock_path(self) -> Path:
        return self.folder / "compaction.lock"

    def create(self) -> None:
        if not self.exists:
            self.folder.mkdir(parents=True, exist_ok=True)
            with disk.lock_exclusive(self.lock_path, wait=True):
                if not self.exists:
                    # A new manifest would make these files orphans, and the next compaction would delete them.
                    if disk.list_own_files(self.folder / "base"):
                        raise InputError(
                            f"{self.folder}: the store has lost its {manifest.NAME}; "
                            "import its base and seg folders into a new store"
                        )
                    manifest.write(self.folder, Manifest())
        manifest.read(self.folder)

    def make_draft_path(self) -> Path:
        (self.folder / "tmp").mkdir(exist_ok=True)
        return self.folder / "tmp" / disk.make_name("parquet")

    def append(self, write: Callable[[Path], None], folder: str = "seg") -> Path:
        """Call `write` with a draft's path, then publish that file durably.

        New snapshots see a file in `seg` at once.
        """
        draft = self.make_draft_path()
        target = self.folder / folder / draft.name
        try:
            write(draft)
            disk.publish(draft, target)
        finally:
            draft.unlink(missing_ok=True)
        return target

    def list_segments(self, current: Manifest) -> list[Path]:
        return [path for path in disk.list_own_files(self.folder / "seg") if f"seg/{path.name}" not in current.dead]

    def list_files(self, current: Manifest) -> list[Path]:
        return [*(self.folder / name for name in current.base), *self.list_segments(current)]

    def take_snapshot(self) -> Snapshot:
        while True:
            current = manifest.read(self.folder)
            lease = disk.lock_shared(manifest.get_lease_path(self.folder, current.version))
            listed = [self.folder / name for name in current.base], self.list_segments(current)
            base, tail = ([path for path in paths if path not in self.passed_over] for paths in listed)
            snapshot = Snapshot(self.layout, base, tail, lease, current.version, current.removed_at)
            # Any change of the manifest meanwhile may have raced with the lease or with the listing.
            if manifest.read(self.folder) == current:
                return snapshot
            snapshot.release()
