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
    columns: engine.Columns
    key: tuple[str, ...]
    # Of rows with one key, the greatest by these columns stands; of equal rows, the one stored first.
    rank: tuple[str, ...]
    # SQL for the bytes that a row takes in memory, where Parquet's own count can be far too low.
    weight: str | None = None

    def winners(self, relation: str) -> str:
        order = ", ".join(f"{column} DESC" for column in self.rank)
        place = f"row_number() OVER (PARTITION BY {', '.join(self.key)} ORDER BY {order}, stored_ns)"
        return f"(SELECT * FROM {relation} QUALIFY {place} = 1)"

    def same_key(self, one: str, other: str) -> str:
        return " AND ".join(f"{one}.{column} = {other}.{column}" for column in self.key)

    def outranks(self, one: str, other: str) -> str:
        mine, theirs = (", ".join(f"{alias}.{column}" for column in self.rank) for alias in (one, other))
        return f"{self.same_key(one, other)} AND [{mine}] > [{theirs}]"


@dataclass(frozen=True, slots=True)
class Snapshot:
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
            return f"SELECT * FROM {layout.winners(tail) if self.tail else base}"
        return (
            f"SELECT b.* FROM {base} b ANTI JOIN {tail} t ON {layout.outranks('t', 'b')} UNION ALL "
            f"SELECT t.* FROM {layout.winners(tail)} t ANTI JOIN {base} b "
            f"ON {layout.same_key('t', 'b')} AND NOT ({layout.outranks('t', 'b')})"
        )

    def release(self) -> None:
        if self.lease:
            self.lease.close()


@dataclass(frozen=True, slots=True)
class Table:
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
            with disk.exclusive(self.lock_path, wait=True):
                if not self.exists:
                    # A new manifest would make these files orphans, and the next compaction would delete them.
                    if disk.our_files(self.folder / "base"):
                        raise InputError(
                            f"{self.folder}: the store has lost its {manifest.NAME}; "
                            "import its base and seg folders into a new store"
                        )
                    manifest.write(self.folder, Manifest())
        manifest.read(self.folder)

    def draft(self) -> Path:
        (self.folder / "tmp").mkdir(exist_ok=True)
        return self.folder / "tmp" / disk.new_name("parquet")

    def append(self, write: Callable[[Path], None], folder: str = "seg") -> Path:
        """When this returns, what `write` wrote is on disk. In `seg`, every new snapshot has it."""
        draft = self.draft()
        target = self.folder / folder / draft.name
        try:
            write(draft)
            disk.publish(draft, target)
        finally:
            draft.unlink(missing_ok=True)
        return target

    def tail(self, current: Manifest) -> list[Path]:
        return [path for path in disk.our_files(self.folder / "seg") if f"seg/{path.name}" not in current.dead]

    def files(self, current: Manifest) -> list[Path]:
        return [*(self.folder / name for name in current.base), *self.tail(current)]

    def snapshot(self) -> Snapshot:
        while True:
            current = manifest.read(self.folder)
            lease = disk.hold(manifest.lease_path(self.folder, current.version))
            listed = [self.folder / name for name in current.base], self.tail(current)
            base, tail = ([path for path in paths if path not in self.passed_over] for paths in listed)
            snapshot = Snapshot(self.layout, base, tail, lease, current.version, current.removed_at)
            # Any change of the manifest meanwhile may have raced with the lease or with the listing.
            if manifest.read(self.folder) == current:
                return snapshot
            snapshot.release()
